"""Whole images as class ids, for the figures that depend on where the pixels are."""

from collections.abc import Iterator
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
    for image in range(len(pair.labels.values)):
        truth = _class_map(pair.labels, image, np.unique(cells.label), classes)
        prediction = _class_map(pair.predictions, image, np.unique(cells.prediction), classes)
        if (pair.labels.classes(cells.label) < 0).any():
            prediction = np.where(truth == classes, truth, prediction)
        yield ClassMaps(truth.reshape(pair.shape), prediction.reshape(pair.shape))


def _class_map(side: Pixels, image: int, distinct: Array, classes: int) -> Array:
    values, ids = to_host(side.values[image]), side.classes(distinct)
    ids = np.where(ids < 0, classes, ids).astype(np.min_scalar_type(classes))
    if np.array_equal(ids, distinct):
        return np.asarray(values, ids.dtype)
    if values.itemsize > 2:
        return np.asarray(ids[np.searchsorted(distinct, values)])
    table = np.zeros(1 << 8 * values.itemsize, ids.dtype)
    table[distinct] = ids  # negative values count from the end, here and below
    return np.asarray(table[values.view(np.uint8) if values.dtype == bool else values])
