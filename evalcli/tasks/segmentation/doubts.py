"""What the whole input's counts say against the way that it was read."""

from collections.abc import Iterator

from evalcli.doubts import doubt
from evalcli.ragged import Array
from evalcli.result import Doubt
from evalcli.samples import Spec

_CITYSCAPES_LOW = 6  # its classes whose label ids could be train ids too


def about_ids(spec: Spec, counts: Array, ignored: int, renumbered: str) -> Iterator[Doubt]:
    settings, (correct, predicted, true) = spec.settings, counts.T
    if renumbered or (true.any() and not correct.any()):
        message = renumbered if correct.any() else "No pixel matches its label."
        advice = "See --label-map, --prediction-map, --reduce-zero-label, or with --preset, --prediction-ids."
        yield doubt("class-order", f"{message} {advice}", "--prediction-map OLD=NEW")
    as_stored = settings["label_ids"] != "dataset" and not settings["reduce_zero_label"]
    if as_stored and settings["ignore_index"] == 255 and ignored and not true[1:].any():
        message = (
            "The labels hold only 0 and an ignored 255, so no gate passes. If 255 is the object, pass "
            "--preset binary or --label-map 255=1; if it is void, --ignore-index 255."
        )
        yield doubt("ignored-255", message, "--label-map 255=1 --prediction-map 255=1")
    if settings["ignore_index"] == 255 and predicted.sum() < true.sum() and not predicted[1:].any():
        remedy, message = "--prediction-map 255=1", "The predictions hold only 0 and an ignored 255."
        yield doubt(
            "predicted-255", f"{message} If 255 is the object, pass --preset binary or {remedy}.", remedy
        )
    from_low_ids = true.any() and ignored and not true[_CITYSCAPES_LOW:].any()
    if settings["preset"] == "cityscapes" and settings["label_ids"] == "dataset" and from_low_ids:
        message = "No scored label is above 18. If the labels are train ids, pass --label-ids train."
        yield doubt("class-order", message, "--label-ids train")


def about_scores(spec: Spec, levels: Array) -> Iterator[Doubt]:
    """For a binary run, from the pixels at each level of the sweep."""
    half = spec.facts["thresholds"].index(0.5)
    if spec.facts["score_type"] == "grey" and levels.any() and not levels[half + 1 : -1].any():
        message = (
            "The predictions were read as probabilities from 0 to 255, and none lies between 127 and 255. If "
            "they are class ids, pass --prediction-map with the class of each; if percentages, save "
            "fractions."
        )
        yield doubt("mask-scores", message, "--prediction-map OLD=NEW")
    if spec.facts["score_type"] == "logits" and levels.any() and not levels[:half].any():
        message = "No logit is well below 0. If they are probabilities, pass --score-type probabilities."
        yield doubt("mask-scores", message, "--score-type probabilities")
