"""Choosing the boxes to keep in one batch."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from evalcli.columns import to_host
from evalcli.errors import InputError
from evalcli.kernels.backend import Backend
from evalcli.kernels.detection.ordering import best_first, code_keys, count_keys, run_starts
from evalcli.kernels.detection.soft_nms import soft_nms
from evalcli.ragged import Array, Ragged, ranges
from evalcli.samples import Boxes


class Survivors(NamedTuple):
    rows: Ragged  # for each image, places among the batch's boxes, best first
    scores: Array | None  # their new scores, if the method is soft


def thresholds_of(settings: dict[str, Any]) -> Sequence[float]:
    thresholds = settings.get("iou_threshold", 0.0)
    return thresholds if isinstance(thresholds, list) else [thresholds]


def suppress(found: Boxes, settings: dict[str, Any], backend: Backend) -> Iterator[Survivors]:
    """What each threshold leaves."""
    boxes, offsets = found.xyxy, found.rows.offsets
    scores = found.columns["scores"].values if "scores" in found.columns else None
    by_class = "class" in found.columns and not settings["class_agnostic"]
    classes = found.columns["class"].values if by_class else None
    soft, floor = settings["method"] != "hard" and scores is not None, settings["score_threshold"]
    if soft and scores is not None and (negative := scores < 0).any():
        row = int(negative.argmax())
        raise InputError(
            f"{found.where(row)}: the score is {scores[row]}; soft NMS multiplies scores, so expected 0 or "
            "more. Turn logits into probabilities, or use --method hard."
        )
    candidates, sigma = None, settings.get("sigma", 0.0)
    if floor is not None and scores is not None:
        with np.errstate(over="ignore"):  # compared in the scores' own precision, so that 0.7 reaches 0.7
            candidates = to_host(np.flatnonzero(scores >= floor))
        boxes, scores, offsets = boxes[candidates], scores[candidates], np.searchsorted(candidates, offsets)
        classes = None if classes is None else classes[candidates]

    for threshold in thresholds_of(settings):
        if soft and scores is not None:
            kept, decayed = _soft(boxes, scores, classes, offsets, (threshold, sigma, floor))
        else:
            kept, decayed = backend.nms(boxes, scores, classes, offsets, threshold), None
        bounds = np.searchsorted(kept, offsets)  # they come image by image, which is all that this needs
        lengths = np.diff(bounds)
        if settings["max_detections"]:
            lengths = np.minimum(lengths, settings["max_detections"])
            kept = kept[ranges(bounds[:-1], lengths)]
        rows = Ragged.from_lengths(kept if candidates is None else candidates[kept], lengths)
        yield Survivors(rows, None if decayed is None else decayed[kept])


def _soft(
    boxes: Array, scores: Array, classes: Array | None, offsets: Array, decay: tuple[float, float, float]
) -> tuple[Array, Array]:
    """The rows kept, as hard NMS orders them, and every row's new score. `decay` is for `soft_nms`."""
    groups = images = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    if classes is not None:
        keys = count_keys(classes := to_host(classes))[0]
        groups = images * len(keys) + code_keys(classes, keys)
    order = np.argsort(groups, kind="stable")
    boxes, scores = (np.ascontiguousarray(to_host(values)[order], np.float64) for values in (boxes, scores))
    decayed = np.empty(len(order))
    decayed[order] = soft_nms(boxes, scores, np.append(run_starts(groups[order]), len(order)), *decay)
    kept = np.flatnonzero(~np.isnan(decayed))
    return kept[best_first(images[kept], decayed[kept])], decayed
