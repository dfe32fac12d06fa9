"""Masks are mostly runs of one pair of values, so the runs are counted instead of the pixels."""

import math
from collections.abc import Sequence

import numpy as np

from evalcli.kernels.backend import Confusion
from evalcli.ragged import Array

BLOCK = 1 << 18  # pixels at a time


def confusion(labels: Array, predictions: Array, classes: int, void: int | None) -> Confusion:
    if not labels.size:
        return Confusion(*np.zeros((4, 0), np.int64))
    images, pixels = labels.shape
    step = max(1, BLOCK // pixels)
    parts = []
    for image in range(0, images, step):
        for pixel in range(0, pixels, BLOCK):
            block = np.s_[image : image + step, pixel : pixel + BLOCK]
            parts.append(tally(_runs(labels[block], predictions[block], image)))
    cells = joined(parts)
    return tally(cells) if pixels > BLOCK else cells


def joined(parts: Sequence[Confusion]) -> Confusion:
    return Confusion(*map(np.concatenate, zip(*parts, strict=True)))


def _runs(labels: Array, predictions: Array, first_image: int) -> Confusion:
    opens = np.ones(labels.shape, bool)
    opens[:, 1:] = (labels[:, 1:] != labels[:, :-1]) | (predictions[:, 1:] != predictions[:, :-1])
    starts = np.flatnonzero(opens)
    return Confusion(
        first_image + starts // labels.shape[1],
        labels.ravel()[starts].astype(np.int64),
        predictions.ravel()[starts].astype(np.int64),
        np.diff(starts, append=labels.size),
    )


def tally(cells: Confusion) -> Confusion:
    """Sort one or more cells, and add up those that repeat."""
    columns = cells[:3]
    lows = [int(column.min()) for column in columns]
    spans = [int(column.max()) - low + 1 for column, low in zip(columns, lows, strict=True)]
    size = math.prod(spans)
    if size >= 1 << 63:
        order = np.lexsort(columns[::-1])
    else:
        image, label, prediction = (column - low for column, low in zip(columns, lows, strict=True))
        keys = (image * spans[1] + label) * spans[2] + prediction
        if size <= 8 * len(keys):
            counts = np.bincount(keys, cells.count)
            found = np.flatnonzero(counts)
            image, label, prediction = map(np.add, np.unravel_index(found, spans), lows)
            return Confusion(image, label, prediction, counts[found].astype(np.int64))
        order = np.argsort(keys)
    ordered = np.stack([column[order] for column in columns])  # (3, cells)
    starts = np.flatnonzero(np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)))
    image, label, prediction = ordered[:, starts]
    return Confusion(image, label, prediction, np.add.reduceat(cells.count[order], starts))
