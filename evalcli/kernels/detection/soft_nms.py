"""Soft-NMS (Bodla et al., 2017): a box that overlaps a better one loses score instead of going."""

import numpy as np

from evalcli.kernels import detection
from evalcli.kernels.detection.ordering import run_starts
from evalcli.kernels.detection.quads import framed_iou
from evalcli.kernels.numpy.nms import box_iou
from evalcli.ragged import Array


def soft_nms(
    boxes: Array, scores: Array, offsets: Array, threshold: float, sigma: float, floor: float
) -> Array:
    """The new scores of float64 xyxy boxes, group by group; NaN for those that fell below `floor`.

    With a `sigma` above 0 a score is multiplied by exp(-IoU^2 / sigma), and otherwise by 1 - IoU where the
    IoU exceeds `threshold`. Among equal scores the earlier box goes first. Rotated boxes have their
    eight coordinates after the four of their extent.
    """
    if detection.native:
        decayed: Array = detection.native.soft_nms(boxes, scores, offsets, threshold, sigma, floor)
        return decayed
    decayed = np.full(len(scores), np.nan)
    left, corners = np.arange(len(scores)), boxes.T
    iou = box_iou if len(corners) == 4 else framed_iou
    groups = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    while len(left):  # each round settles the best box left in every group
        starts = run_starts(groups[left])
        sizes = np.diff(starts, append=len(left))
        best = np.flatnonzero(scores == np.repeat(np.maximum.reduceat(scores, starts), sizes))
        leaders = best[np.searchsorted(best, starts)]
        decayed[left[leaders]] = scores[leaders]
        with np.errstate(all="ignore"):
            overlap = np.nan_to_num(iou(np.repeat(corners[:, leaders], sizes, axis=1), corners))
        factor = np.exp(-(overlap**2) / sigma) if sigma else np.where(overlap > threshold, 1 - overlap, 1)
        scores = scores * factor
        stays = (scores >= floor) | (factor == 1)
        stays[leaders] = False
        left, corners, scores = left[stays], corners.compress(stays, axis=1), scores[stays]
    return decayed
