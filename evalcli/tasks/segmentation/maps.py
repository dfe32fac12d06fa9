"""Whole images as class ids, for the figures that depend on where the pixels are."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from evalcli.columns import to_host
from evalcli.kernels.backend import Confusion
from evalcli.ragged import Array
from evalcli.samples import MaskPair, Pixels


class ClassMaps(NamedTuple):
    """In the image's shape. The number of classes stands for none, on both sides of an ignored label."""

    truth: Array
    prediction: Array


def class_maps(pair: MaskPair, cells: Confusion, classes: int) -> Iterator[ClassMaps]:
    """For each image of a pair, whose `cells` say which values occur."""
    truths = _mapper(pair.labels, np.unique(cells.label), classes)
    predictions = _mapper(pair.predictions, np.unique(cells.prediction), classes)
    any_ignored = (pair.labels.classes(cells.label) < 0).any()
    for labels, found in zip(to_host(pair.labels.values), to_host(pair.predictions.values), strict=True):
        truth, prediction = truths(labels), predictions(found)
        if any_ignored:
            prediction = np.where(truth == classes, truth, prediction)
        yield ClassMaps(truth.reshape(pair.shape), prediction.reshape(pair.shape))


def _mapper(side: Pixels, distinct: Array, classes: int) -> Callable[[Array], Array]:
    """From an image's stored values, all among `distinct`, to its classes."""
    ids, stored = side.classes(distinct), side.values.dtype
    ids = np.where(ids < 0, classes, ids).astype(np.min_scalar_type(classes))
    if np.array_equal(ids, distinct):
        return lambda values: np.asarray(values, ids.dtype)
    if stored.itemsize > 2:
        return lambda values: ids[np.searchsorted(distinct, values)]
    table = np.zeros(1 << 8 * stored.itemsize, ids.dtype)
    table[distinct] = ids  # negative values count from the end, here and below
    return lambda values: table[values.view(np.uint8) if stored.kind == "b" else values]
