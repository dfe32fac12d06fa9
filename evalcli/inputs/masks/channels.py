"""Telling one image with an axis of classes or colours from a stack of images, which has as many axes."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from evalcli.columns import to_host
from evalcli.formats.table import Field, Plan, Table
from evalcli.inputs.roles import NUMERIC
from evalcli.inputs.shapes import squeezed
from evalcli.ragged import Array

_FEWEST_PIXELS = 16  # fewer can be one-hot by chance
_PROBED_BYTES = 1 << 20


def packed(colours: Array) -> Array:
    """From (..., 3) to 0xRRGGBB."""
    red, green, blue = (colours[..., channel] for channel in range(3))
    return np.asarray(red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue)


def could_be_colours(values: Array) -> bool:
    if values.shape[-1] != 3 or values.dtype.kind not in "iu":
        return False
    return bool(values.dtype == np.uint8 or (values.min() >= 0 and values.max() <= 255))


def is_grey(colours: Array) -> bool:
    return all((colours[..., 0] == colours[..., channel]).all() for channel in (1, 2))


def is_binary(values: Array) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def is_one_hot(hot: Array, classes: int) -> bool:
    """From each pixel's number of ones. Beyond two classes, a minority of the pixels may have none."""
    return bool(hot.max() == 1 and (hot.min() == 1 or (classes > 2 and hot.mean() > 0.5)))


class Channels(Struct, frozen=True):
    classes: int
    colours: tuple[tuple[int, int], ...]  # (0xRRGGBB, class id)
    class_axis: str
    spatial: int = 2  # the axes of a sample, at most, in a file that holds just one

    def axes(self, shape: tuple[int, ...]) -> list[int]:
        """Where an image of this shape may have a class axis."""
        axes = [axis for axis, size in enumerate(shape) if size != 1]
        first, last = axes[:1], axes[-1:]
        return {"first": first, "last": last, "auto": sorted({*first, *last}), "none": []}[self.class_axis]

    def in_labels(self, table: Table, field: Field) -> bool:
        """Whether an array of labels with an axis to spare is a single sample, one-hot or in colour."""
        shape = tuple(size or 0 for size in squeezed((table.rows, *field.shape)))
        if field.kind not in NUMERIC or len(shape) != self.spatial + 1:
            return False

        def slabs() -> Iterator[Array]:
            for piece in table.pieces([field.name], Plan(_PROBED_BYTES)):
                yield to_host(piece.load()[field.name]).reshape(-1, *shape[1:])

        def has(axis: int, size: int) -> bool:
            return shape[axis] == size and math.prod(shape) >= _FEWEST_PIXELS * size

        if self.colours and has(self.spatial, 3) and self._in_palette(next(slabs())):
            return True
        return any(
            has(axis, self.classes) and self._one_hot_along(axis, slabs()) for axis in self.axes(shape)
        )

    def _in_palette(self, values: Array) -> bool:
        known = [colour for colour, _ in self.colours]
        return could_be_colours(values) and bool(np.isin(packed(values.astype(np.uint8)), known).all())

    def _one_hot_along(self, axis: int, slabs: Iterator[Array]) -> bool:
        hot = np.zeros((), np.int32)
        for slab in slabs:
            if not is_binary(slab):
                return False
            hot = hot + slab.sum(axis=axis, dtype=np.int32)
            if axis or hot.max() > 1:  # only along the first axis does a pixel span the slabs
                break
        return is_one_hot(hot, self.classes)
