"""A binary run's figures at each threshold, from the pixels that lie between one threshold and the next."""

from collections.abc import Sequence

import numpy as np

from evalcli.columns import to_rows
from evalcli.kernels.backend import Confusion
from evalcli.ragged import Array
from evalcli.result import Row
from evalcli.stats.counts import nullable, ratio
from evalcli.tasks.segmentation.counts import dice, iou


def count_levels(cells: Confusion, images: int, thresholds: Sequence[float]) -> Array:
    """(images, label, level), from cells whose prediction is the number of thresholds that it exceeds.

    A grey of 255 has one more.
    """
    shape, scored = (images, 2, len(thresholds) + 2), cells.label >= 0
    places = np.ravel_multi_index([column[scored] for column in cells[:3]], shape)
    return np.bincount(places, cells.count[scored], np.prod(shape)).astype(np.int64).reshape(shape)


def _above(levels: Array) -> Array:
    """(label, threshold): the pixels that exceed it."""
    return np.asarray(levels.sum(axis=1, keepdims=True) - levels.cumsum(axis=1)[:, :-2])


def table(levels: Array, thresholds: Sequence[float]) -> list[Row]:
    (false, correct), true = _above(levels), levels[1].sum()
    shares = {
        "foreground_iou": iou(correct, correct + false, true),
        "foreground_dice": dice(correct, correct + false, true),
        "precision": ratio(correct, correct + false),
        "recall": ratio(correct, true),
    }
    counts = {"tp": correct, "fp": false, "fn": true - correct}
    return to_rows(
        {"threshold": np.array(thresholds), **{k: nullable(v) for k, v in shares.items()}, **counts}
    )
