"""Average precision of ranked detections, with a weight for each image."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evalcli.kernels import detection
from evalcli.kernels.detection.matching import RANGES
from evalcli.ragged import Array

PAIRED = 1 << RANGES  # the flag of a detection that has a row of outcomes
DRAWS = 8  # the native loop takes this many draws, or one


class Ranked(NamedTuple):
    """Detections by class and then best first. Most overlap no object, and one byte tells their outcome."""

    offsets: Array  # (classes + 1,) int64
    images: Array  # (N,) int32
    flags: Array  # (N,) uint8: PAIRED, or in the low bits the size ranges where it is a false positive
    outcomes: Array  # (paired, thresholds) uint8: the ranges where it is a true (low bits) or false positive


def average_precision(ranked: Ranked, weights: Array, objects: Array, levels: Array) -> Array:
    """(draws, classes, ranges, thresholds), for whole float64 weights (draws, images).

    `objects` (draws, classes, ranges) are weighted too. The interpolated precision is averaged over the
    rising recall `levels`, or over all recalls if there are none. It is NaN where there are no objects.
    """
    if not detection.native:
        return np.stack([_of_one_draw(ranked, *draw, levels) for draw in zip(weights, objects, strict=True)])
    cuts = [*range(0, len(weights) - len(weights) % DRAWS, DRAWS)]
    cuts += range(DRAWS * len(cuts), len(weights) + 1)
    blocks = ((weights[a:b].T.copy(), objects[a:b]) for a, b in pairwise(cuts))
    return np.concatenate([detection.native.average_precision(*ranked, *block, levels) for block in blocks])


def _of_one_draw(ranked: Ranked, weights: Array, objects: Array, levels: Array) -> Array:
    figures = np.full((*objects.shape, ranked.outcomes.shape[1]), np.nan)
    paired = np.flatnonzero(ranked.flags & PAIRED)
    bounds = np.searchsorted(paired, ranked.offsets)
    for index in np.flatnonzero(objects.any(axis=1)):
        rows, own = slice(*ranked.offsets[index : index + 2]), slice(*bounds[index : index + 2])
        weight, places = weights[ranked.images[rows]], paired[own] - rows.start
        for size in np.flatnonzero(objects[index]).tolist():
            outcomes = ranked.outcomes[own].T >> size
            true = np.cumsum((outcomes & 1) * weight[places], axis=1)
            false = np.cumsum((outcomes >> RANGES & 1) * weight[places], axis=1)
            false += np.cumsum((ranked.flags[rows] >> size & 1) * weight)[places]
            figures[index, size] = [
                _area(*curve, objects[index, size], levels) for curve in zip(true, false, strict=True)
            ]
    return figures


def interpolated(true: Array, false: Array, objects: float, levels: Array) -> Array:
    """The best precision at each recall level or beyond, from running counts of true and false positives."""
    return np.append(_envelope(true, false), 0)[np.searchsorted(true / objects, levels)]


def _envelope(true: Array, false: Array) -> Array:
    precision = np.divide(true, true + false, out=np.zeros(len(true)), where=true > 0)
    return np.maximum.accumulate(precision[::-1])[::-1]


def _area(true: Array, false: Array, objects: float, levels: Array) -> float:
    if len(levels):
        terms, total = interpolated(true, false, objects, levels), float(len(levels))
    else:
        terms, total = _envelope(true, false) * np.diff(true, prepend=0), objects
    return float(np.cumsum(terms[::-1])[-1] / total) if len(terms) else 0.0  # in the native loop's order
