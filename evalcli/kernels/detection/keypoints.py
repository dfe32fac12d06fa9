"""COCO's object keypoint similarity (OKS). Points are (N, K, 2) float64."""

from typing import NamedTuple

import numpy as np

from evalcli.kernels.detection.matching import Pairs, joined, meetings
from evalcli.ragged import Array

_POINTS = 1 << 15  # compared at a time
_FAR = (
    700.0  # exp is slow once its result is subnormal, and such terms change no sum that reaches a threshold
)


class Poses(NamedTuple):
    points: Array  # NaN where they are not labelled
    boxes: Array  # xywh
    areas: Array


def similar(
    points: Array, order: Array, objects: Poses, sigmas: Array, starts: Array, counts: Array, least: float
) -> Pairs:
    """As `overlapping` does for boxes. An object with no labelled point is the room around its box."""
    labelled, variances = ~np.isnan(objects.points[..., 0]), (2 * sigmas) ** 2
    blank, (x, y) = (
        np.asarray(~labelled.any(axis=1)),
        np.ascontiguousarray(np.nan_to_num(objects.points).transpose(2, 0, 1)),
    )
    labelled[blank] = True
    totals, parts = labelled.sum(axis=1), []
    for places, owners in meetings(starts, counts, 1 + _POINTS // len(sigmas)):
        own = points.take(order[places], axis=0)
        squares = (own[..., 0] - x[owners]) ** 2 + (own[..., 1] - y[owners]) ** 2
        if len(rows := np.flatnonzero(blank[owners])):
            squares[rows] = _squares_to_room(own[rows], objects.boxes[owners[rows]])
        exponents = squares / variances / (objects.areas[owners, None] + np.spacing(1)) / 2
        oks = (np.exp(-np.minimum(exponents, _FAR)) * labelled[owners]).sum(axis=1) / totals[owners]
        parts.append(Pairs(places, owners, oks).take(np.flatnonzero(oks >= least)))
    return joined(parts)


def _squares_to_room(points: Array, boxes: Array) -> Array:
    """The squared distances to boxes that are grown by their own size on every side."""
    corner, sides = boxes[:, None, :2], boxes[:, None, 2:]
    beyond = np.maximum(corner - sides - points, 0) + np.maximum(points - (corner + sides * 2), 0)
    return np.asarray((beyond**2).sum(axis=2))
