"""From the matched detections to a result."""

import numpy as np

from evalcli.doubts import doubt
from evalcli.errors import examples
from evalcli.kernels.detection.ordering import run_starts
from evalcli.names import folded
from evalcli.ragged import Array
from evalcli.result import Headline, Result, Row
from evalcli.state import Counts, State
from evalcli.stats.counts import defined
from evalcli.tasks.detection import mistakes
from evalcli.tasks.detection.curves import Curves
from evalcli.tasks.detection.ranking import Ranking
from evalcli.tasks.detection.scoring import CAPPED

CLUES, FITTING = "clues", "fitting"


def tally_clues(state: State, flags: Array) -> None:
    for name, counts in zip(
        (CLUES, FITTING), np.split(flags.sum(axis=0), [len(mistakes.CLUES)]), strict=True
    ):
        state.add(name, Counts(counts))


def report(ranking: Ranking, state: State, classes: dict[int, Row]) -> Result:
    """`classes` has the id and name of each key."""
    precision, recall = next(ranking.per_class())
    curves = Curves(ranking)
    result = Result(metrics=defined(ranking.metrics(precision, recall)), headline=Headline("ap", "ap"))
    result.counts = {
        "images": len(ranking.ids),
        "objects": len(ranking.object_ranges),
        "ignored_objects": int(np.count_nonzero(~curves.counted)),
        "detections": len(ranking.scores),
        "capped": int(np.count_nonzero(ranking.ranked.flags == CAPPED)),
    }
    places = {key: place for place, key in enumerate(ranking.keys.tolist())}
    detections, at_50 = np.diff(ranking.ranked.offsets), ranking.named_thresholds.get("ap50")
    best_f1, pr_curves = [{"id": None, "name": "(all classes)"} | curves.best_f1], []
    for key, named in classes.items():
        row = named | {"objects": 0, "detections": 0, "ap": None, "ap50": None}
        if (place := places.get(key)) is not None:
            own = precision[place, 0]
            row |= {"objects": int(curves.objects[place]), "detections": int(detections[place])}
            row |= defined({"ap": own.mean(), "ap50": np.nan if at_50 is None else own[at_50]})
            if row["objects"]:
                curve, best = curves.of_class(place)
                pr_curves.append(named | curve)
                best_f1.append(named | best)
        result.per_class.append(row)
    result.tables = {"best_f1": best_f1, "worst_images": curves.worst_images(), "pr_curves": pr_curves}
    clues = state.counts(CLUES, len(mistakes.CLUES))
    result.doubt(
        *mistakes.doubts(clues, state.counts(FITTING, 2), result.metrics.get("ap_small") is not None)
    )
    if len(curves.true) and np.ptp(ranking.scores) == 0 and curves.is_mixed():
        result.doubt(
            doubt("equal-scores", "All scores are equal, so AP rests on the order that breaks their ties.")
        )
    _warn(ranking, result, clues)
    return result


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
            f"The labels have no objects of {len(unused):,} detected classes, "
            "whose AP is null and left out of the "
            f"mean: {examples(unused, 8)}."
        )
        spellings = {folded(row["name"]): row["name"] for row in result.per_class if row["objects"]}
        for name in [name for name in unused if folded(name) in spellings][:1]:
            message = f"Class names must be equal to match: the labels spell {name!r} as {spellings[folded(name)]!r}."
            result.doubt(doubt("class-names", message))
    if counts["capped"]:
        result.warnings.append(
            f"{counts['capped']:,} detections were beyond the cap of {ranking.caps[-1]:,} for each "
            "image and class, "
            "and did not count. Raise it with --recall-at."
        )
    if repeats := len(ranking.ids) - int(ranking.id_ranks.max(initial=-1)) - 1:
        result.warnings.append(
            f"{repeats:,} image ids occur in more than one of the merged states, and count once for each."
        )


def skip_warnings(state: State) -> list[str]:
    skipped = state.total("skipped")
    return [f"{skipped:,} invalid boxes were skipped. Leave out --on-invalid skip to see the first."] * (
        skipped > 0
    )
