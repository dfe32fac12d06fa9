"""Each image as one integer for each pixel, which tells its segments apart."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from evalcli.columns import is_list, to_host
from evalcli.errors import InputError
from evalcli.formats.images.masks import read_raster
from evalcli.formats.images.segment_ids import read_segment_ids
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
    numbers: Array | None = None  # the ids or instance numbers, where the values only index them

    def split(self, values: Array) -> tuple[Array, Array]:
        """Some of the values as int64 classes and instance numbers, or as zeros and segment ids."""
        classes = np.zeros(len(values), np.int64)
        if self.channel is not None:
            classes[:], values = values.astype(self.values.dtype).view(self.channel).reshape(-1, 2).T
        return classes, (values if self.numbers is None else self.numbers[values]).astype(np.int64)


class Pngs(Struct, frozen=True):
    role: str

    def stacks(self, batch: Batch) -> bool:
        return False

    def read(self, batch: Batch, rows: slice) -> Codes:
        (file,) = batch[f"{self.role}:png"][rows]
        pixels, ids = read_segment_ids(file)
        return Codes(pixels[None], lambda _: str(file), None, ids)


class Arrays(Struct, frozen=True):
    role: str
    axes: int  # the spatial ones of a sample
    in_files: bool = False  # whether each row is the location of an image's file
    member: str | None = None  # of each .npz

    def stacks(self, batch: Batch) -> bool:
        """Whether all of a batch can be read as one array."""
        return not (self.in_files or isinstance(batch[self.role], Ragged))

    def read(self, batch: Batch, rows: slice) -> Codes:
        def where(image: int) -> str:
            return batch.where(self.role, rows.start + image)

        column = batch[self.role][rows]
        if self.in_files:
            values = read_raster(column[0], self.member).values[None]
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
            classes = values[..., 0]
            for place in np.argwhere(classes != classes.astype(np.int32))[:1]:
                raise InputError(
                    f"{where(int(place[0]))}: a class is {classes[*place]}; expected 32 bits at most."
                )
            instances, places = np.unique(values[..., 1], return_inverse=True)
            values = np.stack([classes, places.reshape(classes.shape)], axis=-1)
        values = values.astype(np.int32)
    joined = np.ascontiguousarray(values).view(f"i{2 * values.itemsize}")[..., 0]
    return Codes(joined, where, values.dtype, instances)


def runs(batch: Batch, *readers: Pngs | Arrays) -> Iterator[tuple[int, Codes, Codes]]:
    """Runs of equally shaped images, decoded one at a time: the first one's row, and each reader's codes."""
    together = all(reader.stacks(batch) for reader in readers)
    for start in [0] if together else range(len(batch)):
        rows = slice(start, len(batch) if together else start + 1)
        labels, predictions = (reader.read(batch, rows) for reader in readers)
        true, predicted = labels.values.shape[1:], predictions.values.shape[1:]
        if squeezed(true) != squeezed(predicted):
            raise InputError(
                f"{predictions.where(0)} has shape {predicted} but {labels.where(0)} has {true}. "
                "Resize the predictions to the labels' size before saving them."
            )
        yield start, labels, predictions
