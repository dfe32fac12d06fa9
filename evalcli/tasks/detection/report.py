"""From the state of mean-ap, or of nms with labels, to its figures, tables and warnings."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from evalcli.doubts import SPELT_ALIKE, doubt
from evalcli.errors import examples
from evalcli.kernels.detection.ordering import run_starts
from evalcli.names import near_misses, spelt_alike
from evalcli.ragged import Array
from evalcli.result import Headline, Result, Row
from evalcli.samples import NAMED, Spec, name_keys
from evalcli.state import State
from evalcli.stats.counts import defined
from evalcli.tasks.detection import confusions, errors, mistakes, thresholds
from evalcli.tasks.detection.curves import ALL_CLASSES, Curves
from evalcli.tasks.detection.ranking import Ranking
from evalcli.tasks.detection.scoring import CAPPED, UNSEARCHED

MATCHES, CLUES, NAMES = "matches", "clues", "class_names"
_MANY = 100_000  # detections, which are worth a second thread
CLUE_TALLIES = {CLUES: mistakes.CLUES, "fitting": mistakes.FITTING, "mirrored": mistakes.MIRRORED}


def clue_counts(state: State) -> Array:
    return np.concatenate([state.counts(name, len(flags)) for name, flags in CLUE_TALLIES.items()])


def skip_warnings(state: State) -> list[str]:
    message = "invalid boxes were skipped. Leave out --on-invalid skip to see the first."
    return [f"{skipped:,} {message}"] if (skipped := state.total("skipped")) else []


def class_rows(spec: Spec, state: State, keys: Array) -> dict[int, Row]:
    """The id and name of each declared class and of `keys`, by id. Undeclared names take the next ids."""
    declared = dict(zip(spec.facts["class_ids"], spec.classes or (), strict=True))
    numbered = sorted({*declared, *keys[keys >= NAMED].tolist()})
    rows = {key: {"id": key, "name": declared.get(key, str(key))} for key in numbered}
    names = state.notes(NAMES)
    first = numbered[-1] + 1 if numbered else 0
    for place, (key, name) in enumerate(zip(name_keys(names), names, strict=True)):
        rows[key] = {"id": first + place, "name": name}
    return rows


def report_ap(ranking: Ranking, state: State, classes: dict[int, Row]) -> Result:
    """`classes` has the id and name of each key."""
    (precision, recall), curves = _side_by_side(ranking)
    result = Result(metrics=defined(ranking.metrics(precision, recall)), headline=Headline("ap", "ap"))
    result.counts = {
        "images": len(ranking.ids),
        "objects": len(ranking.object_ranges),
        "ignored_objects": int(np.count_nonzero(~curves.counted)),
        "detections": len(ranking.scores),
        "capped": int(np.count_nonzero(ranking.ranked.flags == CAPPED)),
    }
    if ranking.protocol.federated:
        result.counts["unsearched"] = int(np.count_nonzero(ranking.ranked.flags == UNSEARCHED))
    places = {key: place for place, key in enumerate(ranking.keys.tolist())}
    detections, at_50 = np.diff(ranking.ranked.offsets), ranking.named_thresholds.get("ap50")
    best_f1, pr_curves = [ALL_CLASSES | curves.best_f1], []
    ranked_rows = {}
    for key, named in classes.items():
        row = named | {"objects": 0, "detections": 0, "ap": None, "ap50": None}
        if (place := places.get(key)) is not None:
            own, ranked_rows[place] = precision[place, 0], row
            row |= {"objects": int(curves.objects[place]), "detections": int(detections[place])}
            row |= defined({"ap": own.mean(), "ap50": np.nan if at_50 is None else own[at_50]})
            if row["objects"]:
                curve, best = curves.by_class[place]
                pr_curves.append(named | curve)
                best_f1.append(named | best)
        result.per_class.append(row)
    if ranking.settings.get("errors"):
        _add_errors(curves, result, classes)
    thresholds.add_figures(curves, result, ranked_rows)
    result.tables |= {"best_f1": best_f1, "worst_images": curves.worst_images(), "pr_curves": pr_curves}
    clues = clue_counts(state)
    sized = result.metrics.get("ap_small") is not None
    result.doubt(*mistakes.doubts(clues, sized))
    if len(curves.true) and np.ptp(ranking.scores) == 0 and curves.is_mixed():
        message = "All scores are equal, so AP rests on the order that breaks their ties."
        result.doubt(doubt("equal-scores", message))
    _warn(ranking, result, clues)
    _doubt_spellings(result, state.notes(NAMES))
    return result


def _side_by_side(ranking: Ranking) -> tuple[tuple[Array, Array], Curves]:
    """Each class's AP and recall, and the curves: two passes over all the detections."""

    def traced() -> Curves:
        curves = Curves(ranking)
        curves.best_f1, curves.by_class  # noqa: B018
        return curves

    if len(ranking.scores) < _MANY:
        return next(ranking.per_class()), traced()
    with ThreadPoolExecutor(1) as thread:
        figures, curves = thread.submit(next, ranking.per_class()), traced()
        return figures.result(), curves


def _add_errors(curves: Curves, result: Result, classes: dict[int, Row]) -> None:
    result.tables["errors"], beyond = errors.table(curves)
    result.tables["confusions"] = confusions.table(curves, classes)
    if beyond:
        result.warnings.append(
            f"--errors takes the best {curves.ranking.caps[-1]:,} detections of each image, as TIDE does, "
            f"and left out {beyond:,}. Raise that with --recall-at."
        )


def _doubt_spellings(result: Result, undeclared: Sequence[str]) -> None:
    """Classes that the labels both declare and use are meant to differ, however alike their names."""
    true, detected = (
        {row["name"] for row in result.per_class if row[key]} for key in ("objects", "detections")
    )
    suspects = {*undeclared, *(detected - true)}
    alike = [names for names in spelt_alike(true | detected) if suspects.intersection(names)]
    if alike := alike or near_misses(detected, true):
        result.doubt(doubt("class-names", SPELT_ALIKE.format(examples(alike[0]))))


def _warn(ranking: Ranking, result: Result, clues: Array) -> None:
    counts = result.counts
    if not counts["detections"]:
        result.warnings.append("There are no detections, so AP is 0 for every class with objects.")
    elif 2 * clues[0] < (occupied := len(run_starts(ranking.object_images))):
        message = f"Only {clues[0]:,} of the {occupied:,} images with objects have detections."
        result.doubt(doubt("missing-images", f"{message} Is some input missing?"))
    if counts["objects"] == counts["ignored_objects"]:
        result.warnings.append("The labels hold no objects to find, so AP is undefined.")
    elif unused := [row["name"] for row in result.per_class if row["detections"] and not row["objects"]]:
        result.warnings.append(
            f"The labels have no objects of {len(unused):,} detected classes, whose AP is null and left out "
            f"of the mean: {examples(unused, 8)}."
        )
    if counts["capped"]:
        group = "image" if ranking.protocol.federated else "image and class"
        result.warnings.append(
            f"{counts['capped']:,} detections were beyond the cap of {ranking.caps[-1]:,} for each {group}, "
            "and did not count. Raise it with --recall-at."
        )
    if repeats := len(ranking.ids) - int(ranking.id_ranks.max(initial=-1)) - 1:
        result.warnings.append(
            f"{repeats:,} image ids occur in more than one of the merged states, and count once for each."
        )
