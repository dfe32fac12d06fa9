"""Each image as one integer for each pixel, which tells its segments apart."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from evalcli.columns import is_list, to_host
from evalcli.errors import InputError
from evalcli.inputs.batch import Batch
from evalcli.inputs.shapes import dense, squeezed
from evalcli.ragged import Array, Ragged
from evalcli.samples import Where

_INT32 = np.iinfo(np.int32)


class Codes(NamedTuple):
    """A run of equally shaped images."""

    values: Array  # (images, ...) integers
    where: Where  # by image
    channel: np.dtype[np.integer] | None = None  # each value is two of these side by side; None for ids
    instances: Array | None = None  # the instance numbers that the second of the two stands for

    def split(self, values: Array) -> tuple[Array, Array]:
        """Some of the values as int64 classes and instance numbers, or as zeros and segment ids."""
        if self.channel is None:
            return np.zeros_like(values), values
        classes, numbers = values.astype(self.values.dtype).view(self.channel).reshape(-1, 2).T
        numbers = numbers if self.instances is None else self.instances[numbers]
        return classes.astype(np.int64), numbers.astype(np.int64)


class Pngs(Struct, frozen=True):
    role: str

    def stacks(self, batch: Batch) -> bool:
        return False

    def read(self, batch: Batch) -> Codes:
        from evalcli.formats.images.masks import read_segment_ids

        (file,) = batch[f"{self.role}:png"]
        return Codes(read_segment_ids(file)[None], lambda _: str(file))


class Arrays(Struct, frozen=True):
    role: str
    axes: int  # the spatial ones of a sample
    in_files: bool = False  # whether each row is the location of an image's file
    member: str | None = None  # of each .npz

    def stacks(self, batch: Batch) -> bool:
        """Whether all of a batch can be read as one array."""
        return not (self.in_files or isinstance(batch[self.role], Ragged))

    def read(self, batch: Batch) -> Codes:
        column, where = batch[self.role], partial(batch.where, self.role)
        if self.in_files:
            from evalcli.formats.images.masks import read_mask

            values = read_mask(column[0], self.member)[None]
        else:
            values = to_host(dense(column, where, "values") if is_list(column) else column)
        if not isinstance(values, np.ndarray) or not values.size:
            raise InputError(f"{where(0)}: the {self.role} has no pixels.")
        shape = values.shape[1:]
        if shape[-1:] != (2,) or len(squeezed(shape[: -1 - self.axes])):
            raise shape_error(where(0), shape, self.axes)
        return _paired(_whole(values, where, self.role), where)


def shape_error(where: str, shape: tuple[int | None, ...], axes: int) -> InputError:
    expected = ("points", "height, width", "depth, height, width")[axes - 1]
    advice = "See --spatial-axes." if shape[-1:] == (2,) else "For masks of classes alone, use mean-iou."
    if shape[-1:] != (2,) and 2 in shape[:1]:
        advice = "Move that axis last, as numpy.moveaxis(array, -3, -1) does."
    found = str(shape).replace("None", "any")
    return InputError(
        f"{where}: a sample has shape {found}; expected ({expected}, 2) of class and instance. {advice}"
    )


def _whole(values: Array, where: Where, role: str) -> Array:
    if values.dtype.kind == "b":
        return values.view(np.uint8)
    if values.dtype.kind != "f":
        return values
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    if (bad := whole != values).any():
        place = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(
            f"{where(int(place[0]))}, pixel {tuple(map(int, place[1:-1]))}: the {role} holds "
            f"{values[place]:.6g}; expected whole numbers, a class and an instance."
        )
    return whole


def _paired(values: Array, where: Where) -> Codes:
    """Each pixel's two numbers as one of twice the width, which up to 32 bits needs no copy."""
    instances = None
    if values.itemsize == 8:
        if values.min() < _INT32.min or values.max() > _INT32.max:
            instances, places = np.unique(values[..., 1], return_inverse=True)
            classes = values[..., 0].astype(np.float64).clip(_INT32.min, _INT32.max)  # no class is so large
            values = np.stack([classes, places.reshape(classes.shape)], axis=-1)
        values = values.astype(np.int32)
    joined = np.ascontiguousarray(values).view(f"i{2 * values.itemsize}")[..., 0]
    return Codes(joined, where, values.dtype, instances)


def runs(batch: Batch, *readers: Pngs | Arrays) -> Iterator[tuple[int, Codes, Codes]]:
    """Runs of equally shaped images, decoded one at a time: the first one's row, and each reader's codes."""
    together = all(reader.stacks(batch) for reader in readers)
    for start in [0] if together else range(len(batch)):
        part = batch if together else batch.take(slice(start, start + 1))
        labels, predictions = (reader.read(part) for reader in readers)
        true, predicted = labels.values.shape[1:], predictions.values.shape[1:]
        if squeezed(true) != squeezed(predicted):
            raise InputError(
                f"{predictions.where(0)} has shape {predicted} but {labels.where(0)} has {true}. "
                "Resize the predictions to the labels' size before saving them."
            )
        yield start, labels, predictions
