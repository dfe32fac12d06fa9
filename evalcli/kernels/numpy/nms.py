"""Greedy suppression. Boxes are held as (4, N): x1, y1, x2, y2. Another `iou` may read further rows."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from evalcli.ragged import Array, ranges

Iou: TypeAlias = Callable[[Array, Array], Array]

SMALL_GROUP = 256  # up to this many boxes, groups advance together
BLOCK = 1 << 15  # boxes of small groups at a time
PAIRS = 1 << 13  # up to this many, comparing every pair beats splitting further


def box_iou(a: Array, b: Array) -> Array:
    width = np.maximum(np.minimum(a[2], b[2]) - np.maximum(a[0], b[0]), 0)
    height = np.maximum(np.minimum(a[3], b[3]) - np.maximum(a[1], b[1]), 0)
    shared = width * height
    return np.asarray(shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared))


def nms(
    boxes: Array,
    scores: Array | None,
    classes: Array | None,
    offsets: Array,
    threshold: float,
    iou: Iou = box_iou,
) -> Array:
    image = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    ranking = np.arange(len(boxes))  # image by image, best first
    if scores is not None:  # a stable rising sort of the reversed input, reversed: no score is negated
        ranking = len(boxes) - 1 - np.lexsort((scores[::-1], -image[::-1]))[::-1]

    # Positions in the ranking, group by group.
    grouped = np.arange(len(boxes))
    opens = np.diff(image, prepend=-1) != 0
    if classes is not None:
        grouped = np.lexsort((classes[ranking], image))
        ordered = classes[ranking[grouped]]
        opens[1:] |= ordered[1:] != ordered[:-1]
    starts = np.flatnonzero(opens)
    sizes = np.diff(starts, append=len(boxes))

    def corners(positions: Array) -> Array:
        return np.ascontiguousarray(boxes[ranking[positions]].T, np.float64)

    keep = np.zeros(len(boxes), bool)
    small, large = np.flatnonzero(sizes <= SMALL_GROUP), np.flatnonzero(sizes > SMALL_GROUP)
    with np.errstate(all="ignore"):  # 0/0 is NaN, which exceeds no threshold: zero-area boxes stay
        for block in np.split(small, 1 + np.flatnonzero(np.diff(np.cumsum(sizes[small]) // BLOCK))):
            members = grouped[ranges(starts[block], sizes[block])]
            keep[members] = _small_groups(corners(members), np.repeat(block, sizes[block]), threshold, iou)
        for group in large:
            members = grouped[starts[group] : starts[group] + sizes[group]]
            keep[members] = _large_group(corners(members), threshold, iou)
    return ranking[keep]


def _small_groups(boxes: Array, group: Array, threshold: float, iou: Iou) -> Array:
    """Each round keeps the best box left in every group, and drops the boxes that it overlaps."""
    keep = np.zeros(len(group), bool)
    left = np.arange(len(group))
    while len(left):
        leaders = np.flatnonzero(np.diff(group[left], prepend=-1))
        keep[left[leaders]] = True
        rivals = np.repeat(boxes[:, leaders], np.diff(leaders, append=len(left)), axis=1)
        stays = ~(iou(rivals, boxes) > threshold)
        stays[leaders] = False
        left, boxes = left[stays], boxes.compress(stays, axis=1)
    return keep


def _large_group(boxes: Array, threshold: float, iou: Iou) -> Array:
    """Settle the better half, drop what its survivors overlap from the other half, and settle the rest."""
    count = boxes.shape[1]
    keep = np.ones(count, bool)
    if count * count <= PAIRS:
        beats = np.triu(iou(boxes[:, :, None], boxes[:, None, :]) > threshold, 1)
        for box in np.flatnonzero(beats.any(axis=1)):
            if keep[box]:
                keep[beats[box]] = False
        return keep
    half = count // 2
    keep[:half] = _large_group(boxes[:, :half], threshold, iou)
    keep[half:] = ~_overlapped(boxes[:, half:], boxes[:, :half].compress(keep[:half], axis=1), threshold, iou)
    rest = half + np.flatnonzero(keep[half:])
    keep[rest] = _large_group(boxes.take(rest, axis=1), threshold, iou)
    return keep


def _overlapped(boxes: Array, kept: Array, threshold: float, iou: Iou) -> Array:
    """Which boxes a kept one suppresses. They are split as in a k-d tree, so that far pairs never meet."""
    low, high = boxes.min(axis=1), boxes.max(axis=1)
    near = (kept[0] < high[2]) & (kept[1] < high[3]) & (kept[2] > low[0]) & (kept[3] > low[1])
    kept = kept.compress(near, axis=1)
    count = boxes.shape[1]
    if count == 1 or count * kept.shape[1] <= PAIRS:
        return np.asarray((iou(kept[:, :, None], boxes[:, None, :]) > threshold).any(axis=0))
    order = np.argpartition(boxes[np.argmax(high - low)], count // 2)
    found = np.empty(count, bool)
    for side in (order[: count // 2], order[count // 2 :]):
        found[side] = _overlapped(boxes.take(side, axis=1), kept, threshold, iou)
    return found
