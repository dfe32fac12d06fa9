"""Each image's prediction and label in one shape: decoded, without colours and without one-hot labels."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from evalcli.columns import Column, is_list, to_host
from evalcli.errors import InputError
from evalcli.formats.images.raster import Raster
from evalcli.inputs.batch import Batch
from evalcli.inputs.masks.channels import Channels, could_be_colours, is_binary, is_grey, is_one_hot, packed
from evalcli.inputs.masks.stacks import VOID, Stack, argmax
from evalcli.inputs.shapes import dense, squeezed
from evalcli.ragged import Array, Ragged

Colours: TypeAlias = Sequence[tuple[int, int]]  # (0xRRGGBB, class id)


class Aligned(NamedTuple):
    """A run of equally shaped images."""

    first: int | None  # its row; None for a slab of an image, whose rows belong to the batch's only sample
    labels: Stack
    predictions: Stack
    class_axis: int | None  # of the predictions' values, if they score each class

    def best_classes(self) -> Stack:
        scores, axis = self.predictions, self.class_axis
        return scores if axis is None else scores.as_classes(argmax(scores, axis))


class PixelReader(Struct, frozen=True):
    channels: Channels
    encoded: Mapping[str, str | None]  # the roles whose rows are files, as paths or bytes -> the .npz member
    paged: Collection[str]  # the roles whose rows are a TIFF's pages

    def pairs(self, batch: Batch) -> Iterator[Aligned]:
        if "slabs" in batch:
            for pending in batch["slabs"]():
                for pair in self.pairs(pending.load()):
                    yield pair._replace(first=None, labels=pair.labels._replace(is_slab=True))
            return
        together = not any(
            role in self.encoded or isinstance(batch[role], Ragged) for role in ("label", "prediction")
        )
        for start in [0] if together else range(len(batch)):
            part = batch if together else batch.take(slice(start, start + 1))
            labels, predictions = (self._read(part, role) for role in ("label", "prediction"))
            labels = self._without_one_hot(labels)
            if labels.bands and self.channels.class_axis != "none":
                fault = f"has {labels.values.shape[-1]} bands, which are not one-hot for the classes"
                raise InputError(
                    f"{labels.where(0)} {fault}; expected one class a pixel.{self._slices_advice()}"
                )
            if labels.header.is_stack and len(squeezed(labels.values.shape[1:])) > self.channels.spatial == 2:
                fault = "is a stack of pages where one image was expected"
                raise InputError(f"{labels.where(0)} {fault}. If each file is a case, pass --volumes.")
            yield Aligned(start, labels, *self._class_axis(predictions, labels))

    def _read(self, batch: Batch, role: str) -> Stack:
        column, where = batch[role], partial(batch.where, role)
        if isinstance(column, Ragged) and column.missing is not None and column.missing.any():
            raise InputError(f"{where(0)}: the {role} mask is null.")
        if role in self.encoded:
            values, bands, header, with_alpha = self._decoded(column, self.encoded[role], where(0))
            if with_alpha is not None and (self.channels.class_axis, role) == ("last", "prediction"):
                fits = with_alpha.shape[-1] == self.channels.classes and with_alpha[..., -1].min() < 255
                values, bands = (with_alpha, True) if fits and not self.channels.colours else (values, bands)
            if role == "label" and values.dtype.kind == "f" and header.nodata != header.nodata:
                values = np.where(np.isnan(values), np.float32(VOID), values)
            stack = Stack(values[None], where, False, bands, header)
        else:
            values = dense(column, where, "pixels") if is_list(column) else column
            stack = Stack(values, where, bands=role in self.paged and values.ndim > 3)
        if not stack.values.size:
            raise InputError(f"{where(0)}: the {role} mask has no pixels.")
        has_palette = bool(self.channels.colours) and self.channels.class_axis != "last"
        has_channels = has_palette and len(squeezed(stack.values.shape[1:])) > 2 and not stack.header.is_nifti
        if (stack.bands or has_channels) and could_be_colours(stack.values):
            return self._from_colours(stack)
        return stack

    def _decoded(self, column: Column, member: str | None, where: str) -> Raster:
        """A column's only mask."""
        from evalcli.formats.images.masks import decode_raster, read_raster

        known = {colour for colour, _ in self.channels.colours}
        if not isinstance(column, Ragged):
            return read_raster(column[0], member, known)
        return decode_raster(column.values.tobytes(), where, known)

    def _ends(self, stack: Stack) -> list[int]:
        """Where an image may have a class axis."""
        shape = stack.values.shape[1:]
        if self.channels.class_axis != "none" and (stack.bands or stack.header.is_nifti):
            return [len(shape) - 1] * (stack.bands or len(shape) > 3)
        return self.channels.axes(shape)

    def _without_one_hot(self, labels: Stack) -> Stack:
        """Read as class ids, one-hot labels would pass for two classes. A pixel with no 1 is not scored."""
        values, shape, classes = labels.values, labels.values.shape[1:], self.channels.classes
        axes = [axis + 1 for axis in self._ends(labels) if shape[axis] == classes]
        if len(squeezed(shape)) <= 2 or not axes or not is_binary(values):
            return labels
        may_be_slices = len(squeezed(shape)) <= self.channels.spatial and not labels.bands
        told = self.channels.class_axis != "auto" and not may_be_slices
        for axis in axes:
            hot = values.sum(axis=axis, dtype=np.int32)
            if is_one_hot(hot, classes) or (told and hot.max() <= 1):
                return labels.as_classes(np.where(hot, argmax(labels, axis), np.int32(VOID)))
        if told or (classes > 2 and values.any() and not may_be_slices):
            raise InputError(
                f"{labels.first(values != 0)}: the label of shape {shape} holds a 0 or 1 for each of "
                f"{classes} classes, but is not one-hot; expected one class a pixel. If pixels with no class "
                "are to be left out, pass --class-axis first or last; if these are class ids, --class-axis "
                "none."
            )
        return labels

    def _from_colours(self, stack: Stack) -> Stack:
        values, where = to_host(stack.values).astype(np.uint8, copy=False), stack.where
        unknown = None
        if self.channels.colours:
            classes = _colour_table(self.channels.colours)[packed(values)]
            if classes.min() > 0:
                return stack.as_classes(classes - 1)
            unknown = classes <= 0
        if is_grey(values):
            return stack._replace(values=values[..., 0], bands=False)
        if unknown is None and self._are_class_bands(values):
            return stack
        if unknown is None:
            raise InputError(
                f"{where(0)} is a colour mask. Say which class each colour is with --palette or --preset. If "
                f"its bands are the classes' scores, pass --class-axis last.{self._slices_advice()}",
                *(f"--preset {name}" for name in ("voc", "cityscapes", "ade20k")),
            )
        place = np.unravel_index(unknown.argmax(), unknown.shape)
        cause = "stands for several classes" if classes[place] else "is not in the palette"
        raise InputError(
            f"{where(int(place[0]))}, pixel {tuple(map(int, place[1:]))}: the colour "
            f"{tuple(values[place].tolist())} {cause}. Check --palette; blended colours come from resizing "
            "without nearest-neighbour, or from JPEG."
        )

    def _slices_advice(self) -> str:
        return " If they are slices, save them with photometric='minisblack'." * (self.channels.spatial > 2)

    def _are_class_bands(self, values: Array) -> bool:
        told = self.channels.class_axis == "last"
        return self.channels.classes == 3 and (told or is_one_hot(values.sum(axis=-1, dtype=np.int32), 3))

    def _class_axis(self, predictions: Stack, labels: Stack) -> tuple[Stack, int | None]:
        shape, wanted = predictions.values.shape[1:], squeezed(labels.values.shape[1:])
        flattened = 1 in (len(squeezed(shape)), len(wanted)) and math.prod(shape) == labels.values[0].size
        is_nifti = labels.header.is_nifti, predictions.header.is_nifti
        agree = (
            shape[:3] == labels.values.shape[1:4] or not all(is_nifti) or len(shape) != labels.values.ndim - 1
        )
        if agree and (squeezed(shape) == wanted or (flattened and not any(is_nifti))):
            return predictions, None
        fitting = [at for at in self._ends(predictions) if squeezed(shape[:at] + shape[at + 1 :]) == wanted]
        matching = [axis for axis in fitting if shape[axis] == self.channels.classes]
        if len(matching) == 1:
            return self._unless_grey(predictions, matching[0] + 1)
        advice = "Resize the predictions to the labels' size before saving them."
        if matching:
            advice = "Say where the classes are with --class-axis first or last."
        elif fitting:
            advice = f"As logits, it has {shape[fitting[0]]} classes, not {self.channels.classes}."
        elif any(is_nifti) and squeezed(shape)[::-1][: len(wanted)] == wanted:
            advice = "The axes look reversed: NIfTI is read as (i, j, k), and SimpleITK gives (k, j, i)."
        raise InputError(
            f"{predictions.where(0)} has shape {shape} but {labels.where(0)} has "
            f"{labels.values.shape[1:]}. {advice}"
        )

    def _unless_grey(self, logits: Stack, axis: int) -> tuple[Stack, int | None]:
        """With three classes, an RGB mask has the shape of logits."""
        values = logits.values
        if self.channels.class_axis == "auto" and axis == values.ndim - 1 and could_be_colours(values):
            if is_grey(values):
                return logits.channel(axis, 0), None
            if values.max() > 1:
                raise InputError(
                    f"{logits.where(0)} has three whole numbers from 0 to 255 for each pixel. If they are "
                    "colours, pass --palette; if they are the classes' scores, --class-axis last."
                )
        return logits, axis


@lru_cache(maxsize=2)
def _colour_table(colours: Colours) -> Array:
    """Class + 1 by colour; 0 if unknown and -1 if shared. Only the pages that are used take memory."""
    table = np.zeros(1 << 24, np.int32)
    for colour, index in colours:
        table[colour] = index + 1 if table[colour] in (0, index + 1) else -1
    return table
