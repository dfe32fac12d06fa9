"""Runs of equally shaped masks, on their way to integer pixels."""

from typing import NamedTuple

import numpy as np

from evalcli.errors import InputError
from evalcli.formats.images.raster import Header
from evalcli.ragged import Array
from evalcli.samples import Where

VOID = 1 << 22  # a colour's class where it marks what is not scored; above any real class


class Stack(NamedTuple):
    values: Array  # (images, ...)
    where: Where  # by image
    are_classes: bool = False  # class ids from colours or logits, not the file's own numbers
    bands: bool = False  # whether its file says that the last axis is not spatial
    header: Header = Header()
    is_slab: bool = False  # whether its first axis is some of one image's rows

    def as_classes(self, ids: Array) -> "Stack":
        return self._replace(values=ids, are_classes=True, bands=False)

    def channel(self, axis: int, index: int) -> "Stack":
        return self._replace(values=self.values[(slice(None),) * axis + (index,)], bands=False)

    def first(self, flags: Array) -> str:
        """The place of the first image with a flagged pixel."""
        return self.where(int(flags.reshape(len(flags), -1).any(axis=1).argmax()))


def argmax(logits: Stack, axis: int) -> Array:
    values = logits.values
    best = values.max(axis=axis)
    if (best != best).any():
        raise InputError(f"{logits.first(best != best)}: a logit is NaN.")
    kind = np.min_scalar_type(values.shape[axis])
    if axis == values.ndim - 1 and values.flags.c_contiguous:
        return values.argmax(axis=axis).astype(kind)  # type: ignore[no-any-return]
    # A class at a time, since argmax would copy the whole array to bring that axis last.
    classes = np.zeros_like(best, dtype=kind)
    for index in reversed(range(values.shape[axis])):
        np.copyto(classes, kind.type(index), where=logits.channel(axis, index).values == best)
    return classes


def integers(masks: Stack, role: str) -> Stack:
    """As (images, pixels)."""
    values = masks.values.reshape(len(masks.values), -1)
    if values.dtype.kind == "f" or values.dtype == np.uint64:
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int32)
        if (bad := whole != values).any():
            advice = " For the probabilities of one object, pass --preset binary." * (role == "prediction")
            raise InputError(
                f"{masks.first(bad)}: the {role} {float(values.reshape(-1)[bad.argmax()]):.6g} is not a "
                f"class id. Save whole numbers, or logits with an axis for the classes.{advice}",
                *["--preset binary"] * bool(advice),
            )
        values = whole
    return masks._replace(values=values)
