"""Quadrilaterals as (N, 8) float64: x and y of each corner, either way round. They may be concave.

One is clipped by each edge of the other in turn (Sutherland and Hodgman, 1974). Only the one that clips
must be convex, so a concave one is cut into two triangles.
"""

import numpy as np

from evalcli.kernels import detection
from evalcli.kernels.detection.geometry import extents
from evalcli.kernels.detection.ordering import best_first, groups_of, run_starts
from evalcli.ragged import Array

_PAIRS = 1 << 14  # clipped at a time


def from_rectangles(boxes: Array, radians: Array) -> Array:
    """Boxes as cxcywh, turned about their centres from the x axis towards the y axis."""
    (cx, cy, w, h), cos, sin = boxes.T, np.cos(radians), np.sin(radians)
    # A right angle in floats leaves 6e-17, which would tip an IoU of exactly one half.
    cos, sin = (np.where(abs(each) < 1e-15, 0, each) for each in (cos, sin))
    quads = np.empty((len(boxes), 8))
    for axis, (centre, along, across) in enumerate(
        [(cx, w / 2 * cos, -h / 2 * sin), (cy, w / 2 * sin, h / 2 * cos)]
    ):
        rising, falling = along + across, along - across
        for corner, step in enumerate((-rising, falling, rising, -falling)):
            np.add(centre, step, out=quads[:, 2 * corner + axis])
    return quads


def areas(quads: Array) -> Array:
    x1, y1, x2, y2, x3, y3, x4, y4 = quads.T
    return np.asarray(abs((x3 - x1) * (y4 - y2) - (y3 - y1) * (x4 - x2)) / 2)


def self_crossing(quads: Array) -> Array:
    """Flags those that turn left twice and right twice, by more than rounding can."""
    turns = _turns(quads.T[0::2], quads.T[1::2])
    left, top, right, bottom = extents(quads).T
    noise = 1e-12 * (right - left + bottom - top) ** 2
    return np.asarray(((turns > noise).sum(axis=0) == 2) & ((turns < -noise).sum(axis=0) == 2))


def paired_iou(quads: Array, rows: Array, others: Array, other_rows: Array, crowd: Array) -> Array:
    """For each pair of rows. Against a `crowd`, which flags `others`, it is the share of the first's area."""
    if detection.native:
        ious: Array = detection.native.paired_iou(quads, rows, others, other_rows, crowd)
        return ious
    ious = np.empty(len(rows))
    for block in (slice(start, start + _PAIRS) for start in range(0, len(rows), _PAIRS)):
        ious[block] = _iou(quads[rows[block]].T, others[other_rows[block]].T, crowd[other_rows[block]])
    return ious


def framed_iou(a: Array, b: Array) -> Array:
    """Of (12, ...) arrays that broadcast: each one's extent as xyxy, and then its corners."""
    a, b = np.broadcast_arrays(a, b)
    meet = (a[0] < b[2]) & (b[0] < a[2]) & (a[1] < b[3]) & (b[1] < a[3])
    ious = np.zeros(meet.shape)
    ious[meet] = _iou(a[4:, meet], b[4:, meet], False)
    return ious


def nms(quads: Array, scores: Array | None, classes: Array | None, offsets: Array, threshold: float) -> Array:
    """As a back end's `nms` does for upright boxes, on the host."""
    if not detection.native:
        from evalcli.kernels.numpy.nms import nms

        return nms(np.hstack([extents(quads), quads]), scores, classes, offsets, threshold, framed_iou)
    images, groups = groups_of(offsets, classes)
    scores = np.zeros(len(quads)) if scores is None else np.asarray(scores, np.float64)
    order = best_first(groups, scores)
    bounds = np.append(run_starts(groups[order]), len(order))
    kept = np.sort(detection.native.quad_nms(quads, order, bounds, threshold))
    return np.asarray(kept[best_first(images[kept], scores[kept])])


def _iou(a: Array, b: Array, crowd: Array | bool) -> Array:
    """Of (8, pairs) arrays. Every step is taken in the native loop's order."""
    (x, other_x), (y, other_y) = ((a[axis::2] - a[axis], b[axis::2] - a[axis]) for axis in (0, 1))
    area, signed = abs(_doubled_area(x, y)), _doubled_area(other_x, other_y)
    other_x, other_y = (np.where(signed < 0, each[::-1], each) for each in (other_x, other_y))
    turns, pairs = _turns(other_x, other_y), np.arange(len(area))
    dent, concave = turns.argmin(axis=0), turns.min(axis=0, initial=0) < 0
    # A triangle is a quadrilateral with one corner twice.
    first = np.where(concave, dent + np.array([[0], [1], [2], [2]]), np.arange(4)[:, None]) % 4
    shared = _clipped_area(x, y, other_x[first, pairs], other_y[first, pairs])
    rows = np.flatnonzero(concave)
    second = (dent[rows] + np.array([[2], [3], [0], [0]])) % 4
    shared[rows] += _clipped_area(x[:, rows], y[:, rows], other_x[second, rows], other_y[second, rows])
    shared = np.minimum(shared, np.minimum(area, abs(signed)))
    whole = np.where(crowd, area, area + abs(signed) - shared)
    return np.asarray(np.divide(shared, whole, out=np.zeros(len(area)), where=shared > 0))


def _turns(x: Array, y: Array) -> Array:
    """(4, N): at each corner, the cross product of the edge that arrives and the one that leaves."""
    across, down = (np.roll(each, -1, axis=0) - each for each in (x, y))
    return np.asarray(np.roll(across, 1, axis=0) * down - np.roll(down, 1, axis=0) * across)


def _doubled_area(x: Array, y: Array) -> Array:
    return np.asarray(np.cumsum(x * np.roll(y, -1, axis=0) - y * np.roll(x, -1, axis=0), axis=0)[-1])


def _clipped_area(x: Array, y: Array, frame_x: Array, frame_y: Array) -> Array:
    """Twice the area within convex frames that turn left. Shorter outlines repeat their last point."""
    for edge in range(4):
        (x1, x2), (y1, y2) = (each[[edge, (edge + 1) % 4]] for each in (frame_x, frame_y))
        side = (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1)
        following, shape = np.roll(side, -1, axis=0), (2 * len(side), side.shape[1])
        crosses = ((side > 0) & (following < 0)) | ((side < 0) & (following > 0))
        stays = np.stack([side >= 0, crosses], axis=1).reshape(shape)
        counts = stays.sum(axis=0)
        slots = np.minimum(np.arange(counts.max(initial=1))[:, None], np.maximum(counts - 1, 0))
        chosen = np.take_along_axis(np.argsort(~stays, axis=0, kind="stable"), slots, axis=0)
        gap = np.where(crosses, side - following, 1)
        cuts = ((each, (np.roll(each, -1, axis=0) * side - each * following) / gap) for each in (x, y))
        x, y = (np.take_along_axis(np.stack(both, axis=1).reshape(shape), chosen, axis=0) for both in cuts)
    return np.asarray(abs(_doubled_area(x, y)))
