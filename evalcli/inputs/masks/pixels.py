"""Each image's prediction and label as integer pixels: decoded, without colours and without a class axis."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from evalcli.columns import Column, is_list, to_host
from evalcli.errors import InputError
from evalcli.formats.registry import IMAGES
from evalcli.inputs.batch import Batch
from evalcli.inputs.masks.channels import Channels, could_be_colours, is_binary, is_grey, is_one_hot, packed
from evalcli.inputs.shapes import dense, squeezed
from evalcli.ragged import Array, Ragged
from evalcli.samples import Where

Colours: TypeAlias = Sequence[tuple[int, int]]  # (0xRRGGBB, class id)

VOID = 1 << 22  # a colour's class where it marks what is not scored; above any real class


class Stack(NamedTuple):
    values: Array  # (images, ...)
    where: Where  # by image
    are_classes: bool = False  # class ids from colours or logits, not the file's own numbers


class PixelReader(Struct, frozen=True):
    channels: Channels
    encoded: Mapping[str, str | None]  # the roles whose rows are files, as paths or bytes -> the .npz member

    def pairs(self, batch: Batch) -> Iterator[tuple[int | None, Stack, Stack]]:
        """Runs of equally shaped images: the first one's row, their labels and their predictions.

        The row is None for a slab of an image, all of whose rows belong to the batch's only sample.
        """
        if "slabs" in batch:
            for pending in batch["slabs"]():
                for _, labels, predictions in self.pairs(pending.load()):
                    yield None, labels, predictions
            return
        together = not any(
            role in self.encoded or isinstance(batch[role], Ragged) for role in ("label", "prediction")
        )
        for start in [0] if together else range(len(batch)):
            part = batch if together else batch.take(slice(start, start + 1))
            labels, predictions = (self._read(part, role) for role in ("label", "prediction"))
            labels = self._without_one_hot(labels)
            predictions = self._without_class_axis(predictions, labels)
            yield start, _integers(labels, "label"), _integers(predictions, "prediction")

    def _read(self, batch: Batch, role: str) -> Stack:
        column, where = batch[role], partial(batch.where, role)
        if isinstance(column, Ragged) and column.missing is not None and column.missing.any():
            raise InputError(f"{where(0)}: the {role} mask is null.")
        if role in self.encoded:
            values, is_picture = self._decoded(column, self.encoded[role], where(0))
        else:
            values, is_picture = dense(column, where, "pixels") if is_list(column) else column, False
        if not values.size:
            raise InputError(f"{where(0)}: the {role} mask has no pixels.")
        has_palette = bool(self.channels.colours) and self.channels.class_axis != "last"
        has_channels = values.ndim > 3 if is_picture else has_palette and len(squeezed(values.shape[1:])) > 2
        if has_channels and could_be_colours(values):
            return self._from_colours(values.astype(np.uint8, copy=False), where)
        return Stack(values, where)

    def _decoded(self, column: Column, member: str | None, where: str) -> tuple[Array, bool]:
        """A column's only mask as (1, ...), and whether it came from a picture rather than an array."""
        from evalcli.formats.images.masks import decode_mask, read_mask

        known = {colour for colour, _ in self.channels.colours}
        if not isinstance(column, Ragged):
            return read_mask(column[0], member, known)[None], column[0].ending in IMAGES
        return decode_mask(column.values.tobytes(), where, known)[None], True

    def _without_one_hot(self, labels: Stack) -> Stack:
        """Read as class ids, one-hot labels would pass for two classes. A pixel with no 1 is not scored."""
        values, shape, classes = labels.values, labels.values.shape[1:], self.channels.classes
        axes = [axis + 1 for axis in self.channels.axes(shape) if shape[axis] == classes]
        if len(squeezed(shape)) <= 2 or not axes or not is_binary(values):
            return labels
        told = self.channels.class_axis != "auto"
        for axis in axes:
            hot = values.sum(axis=axis, dtype=np.int32)
            if is_one_hot(hot, classes) or (told and hot.max() <= 1):
                return Stack(np.where(hot, _argmax(labels, axis), np.int32(VOID)), labels.where, True)
        if told or (classes > 2 and values.any()):
            image = int(values.reshape(len(values), -1).any(axis=1).argmax())
            raise InputError(
                f"{labels.where(image)}: the label of shape {shape} holds a 0 or 1 for each of {classes} "
                "classes, but is not one-hot; expected one class a pixel. If pixels with no class are to be "
                "left out, pass --class-axis first or last; if these are class ids, --class-axis none."
            )
        return labels

    def _from_colours(self, values: Array, where: Where) -> Stack:
        values = to_host(values)
        unknown = None
        if self.channels.colours:
            classes = _colour_table(self.channels.colours)[packed(values)]
            if classes.min() > 0:
                return Stack(classes - 1, where, are_classes=True)
            unknown = classes <= 0
        if is_grey(values):
            return Stack(values[..., 0], where)
        if unknown is None:
            raise InputError(
                f"{where(0)} is a colour mask. Say which class each colour is with --palette or --preset.",
                *(f"--preset {name}" for name in ("voc", "cityscapes", "ade20k")),
            )
        place = np.unravel_index(unknown.argmax(), unknown.shape)
        cause = "stands for several classes" if classes[place] else "is not in the palette"
        raise InputError(
            f"{where(int(place[0]))}, pixel {tuple(map(int, place[1:]))}: the colour "
            f"{tuple(values[place].tolist())} {cause}. Check --palette; blended colours come from resizing "
            "without nearest-neighbour, or from JPEG."
        )

    def _without_class_axis(self, predictions: Stack, labels: Stack) -> Stack:
        shape, wanted = predictions.values.shape[1:], squeezed(labels.values.shape[1:])
        flattened = 1 in (len(squeezed(shape)), len(wanted)) and math.prod(shape) == labels.values[0].size
        if flattened or squeezed(shape) == wanted:
            return predictions
        ends = self.channels.axes(shape)
        fitting = [axis for axis in ends if squeezed(shape[:axis] + shape[axis + 1 :]) == wanted]
        matching = [axis for axis in fitting if shape[axis] == self.channels.classes]
        if len(matching) == 1:
            return self._from_logits(predictions, matching[0] + 1)
        advice = "Resize the predictions to the labels' size before saving them."
        if matching:
            advice = "Say where the classes are with --class-axis first or last."
        elif fitting:
            advice = f"As logits, it has {shape[fitting[0]]} classes, not {self.channels.classes}."
        raise InputError(
            f"{predictions.where(0)} has shape {shape} but {labels.where(0)} has "
            f"{labels.values.shape[1:]}. {advice}"
        )

    def _from_logits(self, logits: Stack, axis: int) -> Stack:
        """With three classes, an RGB mask has the shape of logits."""
        values = logits.values
        if self.channels.class_axis == "auto" and axis == values.ndim - 1 and could_be_colours(values):
            if is_grey(values):
                return Stack(values[..., 0], logits.where)
            if values.max() > 1:
                raise InputError(
                    f"{logits.where(0)} has three whole numbers from 0 to 255 for each pixel. If they are "
                    "colours, pass --palette; if they are the classes' scores, --class-axis last."
                )
        return Stack(_argmax(logits, axis), logits.where, are_classes=True)


@lru_cache(maxsize=2)
def _colour_table(colours: Colours) -> Array:
    """Class + 1 by colour; 0 if unknown and -1 if shared. Only the pages that are used take memory."""
    table = np.zeros(1 << 24, np.int32)
    for colour, index in colours:
        table[colour] = index + 1 if table[colour] in (0, index + 1) else -1
    return table


def _argmax(logits: Stack, axis: int) -> Array:
    values = logits.values
    best = values.max(axis=axis)
    if (best != best).any():
        image = int((best != best).reshape(len(best), -1).any(axis=1).argmax())
        raise InputError(f"{logits.where(image)}: a logit is NaN.")
    kind = np.min_scalar_type(values.shape[axis])
    if axis == values.ndim - 1:
        return values.argmax(axis=axis).astype(kind)  # type: ignore[no-any-return]
    # A class at a time, since argmax would copy the whole array to bring that axis last.
    classes = np.zeros_like(best, dtype=kind)
    for index in reversed(range(values.shape[axis])):
        np.copyto(classes, kind.type(index), where=values[(slice(None),) * axis + (index,)] == best)
    return classes


def _integers(masks: Stack, role: str) -> Stack:
    values = masks.values.reshape(len(masks.values), -1)
    if values.dtype.kind == "f" or values.dtype == np.uint64:
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int32)
        if (bad := whole != values).any():
            image = int(bad.any(axis=1).argmax())
            raise InputError(
                f"{masks.where(image)}: the {role} {float(values[image][bad[image]][0]):.6g} is not a class "
                "id. Save whole numbers, or logits with an axis for the classes."
            )
        values = whole
    return masks._replace(values=values)
