"""COCO's object keypoint similarity (OKS). Points are (N, K, 2) float64."""

from typing import NamedTuple

import numpy as np

from evalcli.kernels import detection
from evalcli.kernels.detection.matching import Pairs, joined, meetings
from evalcli.ragged import Array

_POINTS = 1 << 18  # compared at a time
_NOTHING = -700.0  # an exponent that adds nothing to a sum. Below it, exp is slow.


class Poses(NamedTuple):
    points: Array  # NaN where they are not labelled
    boxes: Array  # xywh
    areas: Array


def placed(values: Array, labelled: Array) -> tuple[Array, Array]:
    """From (N, K, 2 or 3): the points, NaN where not `labelled`, and the xyxy box around the others.

    A box is NaN if one of its points is, and zeros if it has none.
    """
    values = np.ascontiguousarray(values, np.float64)
    if detection.native:
        points, boxes = detection.native.placed(values, labelled)
        return points, boxes
    points, wanted = values[..., :2], labelled[..., None]
    low, high = points.min(1, where=wanted, initial=np.inf), points.max(1, where=wanted, initial=-np.inf)
    boxes = np.where(labelled.any(axis=1, keepdims=True), np.hstack([low, high]), 0)
    boxes[np.isnan(boxes).any(axis=1)] = np.nan
    return np.where(wanted, points, np.nan), boxes


def similar(
    points: Array, order: Array, objects: Poses, sigmas: Array, starts: Array, counts: Array, least: float
) -> Pairs:
    """As `overlapping` does for boxes. An object with no labelled point is the room around its box."""
    labelled = np.count_nonzero(~np.isnan(objects.points[..., 0]), axis=1)
    totals, variances, parts = np.where(labelled, labelled, len(sigmas)), (2 * sigmas) ** 2, []
    for places, owners in meetings(starts, counts, 1 + _POINTS // len(sigmas)):
        if detection.native:  # which leaves out the pairs that are plainly too far apart
            near, exponents = detection.native.exponents(
                points, order[places], *objects, owners, variances, least
            )
            places, owners = places[near], owners[near]
        else:
            exponents = _exponents(
                points[order[places]], Poses(*(each[owners] for each in objects)), variances
            )
        oks = np.exp(exponents, out=exponents).sum(axis=1) / totals[owners]  # here, so that both round alike
        parts.append(Pairs(places, owners, oks).take(np.flatnonzero(oks >= least)))
    return joined(parts)


def _exponents(points: Array, objects: Poses, variances: Array) -> Array:
    """(pairs, K)."""
    gaps = points - objects.points
    blank = np.flatnonzero(np.isnan(gaps[..., 0]).all(axis=1))
    corner, sides, own = objects.boxes[blank, None, :2], objects.boxes[blank, None, 2:], points[blank]
    gaps[blank] = np.maximum(corner - sides - own, 0) + np.maximum(own - (corner + sides * 2), 0)
    squares = gaps[..., 0] ** 2 + gaps[..., 1] ** 2
    return np.asarray(np.fmax(squares / variances / (objects.areas[:, None] + np.spacing(1)) / -2, _NOTHING))
