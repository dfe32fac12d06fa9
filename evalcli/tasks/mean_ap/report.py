"""From the matched detections to a result."""

import numpy as np

from evalcli.errors import examples
from evalcli.inputs.roles import loose
from evalcli.kernels.detection.ordering import run_starts
from evalcli.ragged import Array
from evalcli.result import Headline, Result, Row
from evalcli.state import State
from evalcli.stats.counts import defined
from evalcli.tasks.mean_ap import mistakes
from evalcli.tasks.mean_ap.curves import Curves
from evalcli.tasks.mean_ap.ranking import Ranking
from evalcli.tasks.mean_ap.scoring import CAPPED

CLUES = "clues"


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
    result.warnings = mistakes.warnings(clues, result.metrics.get("ap_small") is not None)
    result.warnings += _warnings(ranking, result, clues)
    return result


def _warnings(ranking: Ranking, result: Result, clues: Array) -> list[str]:
    counts, texts = result.counts, []
    if not counts["detections"]:
        texts.append("There are no detections, so AP is 0 for every class with objects.")
    elif 2 * clues[0] < (occupied := len(run_starts(ranking.object_images))):
        texts.append(
            f"Only {clues[0]:,} of the {occupied:,} images with objects have detections. "
            "Is some input missing?"
        )
    if counts["objects"] == counts["ignored_objects"]:
        texts.append("The labels hold no objects to find, so AP is undefined.")
    elif unused := [row["name"] for row in result.per_class if row["detections"] and not row["objects"]]:
        texts.append(
            f"The labels have no objects of {len(unused):,} detected classes, "
            "whose AP is null and left out of the "
            f"mean: {examples(unused, 8)}."
        )
        spellings = {loose(row["name"]): row["name"] for row in result.per_class if row["objects"]}
        if twins := [(name, spellings[loose(name)]) for name in unused if loose(name) in spellings]:
            texts.append(
                f"Class names must be equal to match: the labels spell {twins[0][0]!r} as {twins[0][1]!r}."
            )
    if counts["capped"]:
        texts.append(
            f"{counts['capped']:,} detections were beyond the cap of {ranking.caps[-1]:,} for each "
            "image and class, "
            "and did not count. Raise it with --recall-at."
        )
    if repeats := len(ranking.ids) - int(ranking.id_ranks.max(initial=-1)) - 1:
        texts.append(
            f"{repeats:,} image ids occur in more than one of the merged states, and count once for each."
        )
    return texts


def skip_warnings(state: State) -> list[str]:
    skipped = state.total("skipped")
    return [f"{skipped:,} invalid boxes were skipped. Leave out --on-invalid skip to see the first."] * (
        skipped > 0
    )
