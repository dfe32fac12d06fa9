"""Choosing the boxes to keep in one batch."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from evalcli.columns import to_host
from evalcli.errors import InputError
from evalcli.kernels.backend import Backend
from evalcli.kernels.detection import quads
from evalcli.kernels.detection.geometry import extents, to_xyxy
from evalcli.kernels.detection.ordering import best_first, groups_of, run_starts
from evalcli.kernels.detection.soft_nms import soft_nms
from evalcli.ragged import Array, Ragged, ranges
from evalcli.samples import Boxes, Instances


class Survivors(NamedTuple):
    rows: Ragged  # for each image, places among the batch's boxes, best first
    scores: Array | None  # their new scores, unless the method is hard
    boxes: Array | None  # their new boxes as xyxy, if they were fused

    def applied(self, batch: Instances) -> Instances:
        """The batch with each fused box in the row of its cluster's best."""
        if self.boxes is None:
            return batch
        found, boxes = batch.found, np.zeros((len(batch.found.images), 4))
        boxes[self.rows.values] = self.boxes
        columns = {role: found.columns[role] for role in found.columns.keys() & {"class", "scores"}}
        fused = Boxes(columns | {"box": found.rows.with_values(boxes)}, "xyxy", True, None, found.where)
        return replace(batch, found=fused)


class Candidates(NamedTuple):
    boxes: Array  # xyxy, or the corners of rotated ones
    scores: Any  # None if there are none, which only the hard method allows
    classes: Any  # None if they are not told apart
    offsets: Array  # of the images

    def take(self, rows: Array) -> "Candidates":
        classes = None if self.classes is None else self.classes[rows]
        return Candidates(self.boxes[rows], self.scores[rows], classes, np.searchsorted(rows, self.offsets))

    def on_host(self) -> "Candidates":
        return Candidates(*map(to_host, self))


def thresholds_of(settings: dict[str, Any]) -> Sequence[float]:
    thresholds = settings.get("iou_threshold", 0.0)
    return thresholds if isinstance(thresholds, list) else [thresholds]


def suppress(batch: Instances, settings: dict[str, Any], backend: Backend) -> Iterator[Survivors]:
    """What each threshold leaves."""
    method, (candidates, rows) = settings["method"], _candidates(batch, settings)
    for threshold in thresholds_of(settings):
        scores = boxes = None
        if method == "wbf":
            kept, scores, boxes = _fused(candidates, threshold, settings["model_weights"])
        elif method != "hard" and candidates.scores is not None:
            kept, scores = _soft(candidates.on_host(), threshold, settings)
        elif candidates.boxes.shape[1] == 8:
            kept = quads.nms(*candidates.on_host(), threshold)
        else:
            kept = backend.nms(*candidates, threshold)
        bounds = np.searchsorted(
            kept, candidates.offsets
        )  # they come image by image, which is all this needs
        lengths = np.diff(bounds)
        if settings["max_detections"]:
            lengths = np.minimum(lengths, settings["max_detections"])
            kept = kept[ranges(bounds[:-1], lengths)]
        lists = Ragged.from_lengths(kept if rows is None else rows[kept], lengths)
        yield Survivors(lists, *(None if each is None else each[kept] for each in (scores, boxes)))


def _candidates(batch: Instances, settings: dict[str, Any]) -> tuple[Candidates, Array | None]:
    """The boxes that take part, and their rows unless they all do."""
    found, method, floor = batch.found, settings["method"], settings["score_threshold"]
    scores = found.columns["scores"].values if "scores" in found.columns else None
    by_class = "class" in found.columns and not settings["class_agnostic"]
    classes = found.columns["class"].values if by_class else None
    if method != "hard" and scores is not None and (negative := scores < 0).any():
        row, who = int(negative.argmax()), "fusion" if method == "wbf" else "soft NMS"
        raise InputError(
            f"{found.where(row)}: the score is {scores[row]}; {who} multiplies scores, so expected 0 or "
            "more. Turn logits into probabilities, or use --method hard."
        )
    with np.errstate(over="ignore"):  # compared in the scores' own precision, so that 0.7 reaches 0.7
        if floor is not None and batch.models:
            kinds = (np.result_type(each.values("scores"), 0.5) for each in batch.models.values())
            floor = np.array([kind.type(floor) for kind in kinds], np.float64)[found.values("model")]
        wanted = None if floor is None or scores is None else to_host(scores >= floor)
    if method == "wbf":
        boxes, weights = _clipped(batch), np.array(settings["model_weights"])[found.values("model")]
        scores, classes = found.values("scores") * weights, to_host(classes)
        wanted = (
            (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1]) & (True if wanted is None else wanted)
        )
    else:
        boxes = found.corners if settings.get("iou_type") == "rotated" else found.xyxy
    candidates = Candidates(boxes, scores, classes, found.rows.offsets)
    return (candidates, None) if wanted is None else (candidates.take(rows := np.flatnonzero(wanted)), rows)


def _clipped(batch: Instances) -> Array:
    """As xyxy, within their image where its size is known."""
    sizes = np.ones((len(batch), 2)) if batch.sizes is None else batch.sizes
    boxes, limits = to_xyxy(batch.found.xywh, "xywh"), np.tile(sizes, 2)[batch.found.images]
    return np.where(np.isnan(limits), boxes, np.clip(boxes, 0, limits))


def _soft(candidates: Candidates, threshold: float, settings: dict[str, Any]) -> tuple[Array, Array]:
    """The rows kept, as hard NMS orders them, and every row's new score."""
    boxes, scores, classes, offsets = candidates
    images, groups = groups_of(offsets, classes)
    order, decayed = np.argsort(groups, kind="stable"), np.empty(len(groups))
    boxes = np.hstack([extents(boxes), boxes]) if boxes.shape[1] == 8 else boxes
    boxes, scores = (np.ascontiguousarray(values[order], np.float64) for values in (boxes, scores))
    decay = threshold, settings.get("sigma", 0.0), settings["score_threshold"]
    decayed[order] = soft_nms(boxes, scores, np.append(run_starts(groups[order]), len(order)), *decay)
    kept = np.flatnonzero(~np.isnan(decayed))
    return kept[best_first(images[kept], decayed[kept])], decayed


def _fused(candidates: Candidates, threshold: float, weights: Sequence[float]) -> tuple[Array, Array, Array]:
    """The first row of each cluster, as hard NMS orders them, and by row the clusters' scores and boxes."""
    from evalcli.kernels.detection.fusion import cluster

    boxes, scores, classes, offsets = candidates
    images, groups = groups_of(offsets, classes)
    order = best_first(groups, scores)
    clusters = cluster(
        boxes[order], scores[order], np.append(run_starts(groups[order]), len(order)), threshold
    )
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    boxes, totals, sizes = (each[places] for each in clusters)
    # The mean score, lowered where the cluster has fewer boxes than there are models.
    scores, kept = (
        totals / np.maximum(sizes, 1) * np.minimum(sizes, len(weights)) / sum(weights),
        np.flatnonzero(sizes),
    )
    return kept[best_first(images[kept], scores[kept])], scores, boxes
