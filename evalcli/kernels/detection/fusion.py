"""Weighted box fusion (Solovyev, Wang and Gabruseva, 2021): overlapping boxes become their weighted mean."""

from typing import NamedTuple

import numpy as np

from evalcli.kernels import detection
from evalcli.kernels.detection.ordering import run_starts
from evalcli.kernels.numpy.nms import box_iou
from evalcli.ragged import Array, ranges


class Clusters(NamedTuple):
    """Each stands in the row of its first box."""

    boxes: Array
    totals: Array  # of its boxes' scores
    sizes: Array  # 0 in the other rows


def cluster(boxes: Array, scores: Array, offsets: Array, threshold: float) -> Clusters:
    """Of float64 xyxy boxes with an area, in groups that are not empty, each best first.

    A box joins the cluster whose mean so far it overlaps most, the earlier of equals, if the IoU exceeds
    `threshold`. Otherwise it starts one.
    """
    if detection.native:
        return Clusters(*detection.native.cluster(boxes, scores, offsets, threshold))
    found = Clusters(boxes.copy(), scores.copy(), np.ones(len(boxes), np.int64))
    sums, starts, lengths = boxes * scores[:, None], offsets[:-1], np.diff(offsets)
    for turn in range(1, lengths.max(initial=0)):  # the groups advance together
        starts, lengths = starts[lengths > turn], lengths[lengths > turn]
        leaders, rows = ranges(starts, np.full(len(starts), turn)), np.repeat(starts + turn, turn)
        leaders, rows = leaders[standing := found.sizes[leaders] > 0], rows[standing]
        ious = box_iou(found.boxes[leaders].T, boxes[rows].T)
        near = np.flatnonzero(ious > threshold)
        near = near[np.lexsort((-ious[near], rows[near]))]
        leaders, rows = leaders[best := near[run_starts(rows[near])]], rows[best]
        sums[leaders] += sums[rows]
        found.totals[leaders] += scores[rows]
        found.sizes[leaders] += 1
        found.sizes[rows] = 0
        moved = leaders[found.totals[leaders] > 0]
        found.boxes[moved] = sums[moved] / found.totals[moved, None]
    return found
