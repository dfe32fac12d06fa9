"""Masks as typed batches. Their values become class ids only once counted, which spares a pass."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalcli.errors import InputError
from evalcli.formats.table import Plan
from evalcli.inputs.batch import Batch, Pending, Shard
from evalcli.inputs.classes import IGNORED
from evalcli.inputs.masks.pixels import VOID, PixelReader, Stack
from evalcli.inputs.rows import RowSource
from evalcli.ragged import Array
from evalcli.samples import MaskPair, Masks, Pixels


class Numbering(Struct, frozen=True):
    role: str
    classes: int
    ignore: int | None
    mapping: Mapping[int, int]  # the user's, which overrides the data set's
    dataset: Mapping[int, int] | None  # every value that the data set has -> its class or VOID
    ids: str | None  # which of a preset's numberings it is

    def pixels(self, stack: Stack) -> Pixels:
        return Pixels(stack.values, partial(self._classes, stack))

    def _classes(self, stack: Stack, values: Array) -> Array:
        """The maps apply all at once, and before ignoring."""
        dataset, mapped = None if stack.are_classes else self.dataset, values
        if self.mapping or dataset:
            distinct, places = np.unique(values, return_inverse=True)
            unlisted = {value: VOID if value == self.ignore else self.classes for value in distinct.tolist()}
            known = {**(unlisted if dataset else {}), **(dataset or {}), **self.mapping}
            mapped = np.array([known.get(value, value) for value in unlisted], np.int64)[places]
        ignored = (mapped == VOID) | (mapped == self.ignore)
        if (unknown := ~ignored & ((mapped < 0) | (mapped >= self.classes))).any():
            raise self._out_of_range(stack, int(values[unknown.argmax()]))
        return np.where(ignored, IGNORED, mapped)

    def _out_of_range(self, stack: Stack, value: int) -> InputError:
        role, image = self.role, int((stack.values == value).any(axis=1).argmax())
        advice = f"Renumber it with --{role}-map {value}=CLASS"
        if value in self.mapping:
            advice = f"--{role}-map makes it {self.mapping[value]}"
        elif self.ids:
            advice = f"They were read as {self.ids} ids: see --{role}-ids"
        elif role == "label":
            advice += f", leave it out with --ignore-index {value}, or use a --preset"
            advice += "; if 0 is unlabelled, pass --reduce-zero-label" if value == self.classes else ""
        ignored = "" if self.ignore is None else f", or the ignored {self.ignore}"
        expected = "an id of the data set" if self.dataset else f"a class id from 0 to {self.classes - 1}"
        return InputError(
            f"{stack.where(image)}: a {role} is {value}; expected {expected}{ignored}. {advice}."
        )


class MaskReader(Struct, frozen=True):
    pixels: PixelReader
    labels: Numbering
    predictions: Numbering
    usual_values: int

    def __call__(self, batch: Batch) -> Masks:
        return batch.typed(Masks, pairs=partial(self._pairs, batch), usual_values=self.usual_values)

    def _pairs(self, batch: Batch) -> Iterator[MaskPair]:
        for first, labels, predictions in self.pixels.pairs(batch):
            yield MaskPair(first, self.labels.pixels(labels), self.predictions.pixels(predictions))


class OneImage(Struct, frozen=True):
    """A 1-D or 2-D array is one image, however large, and is read a few of its own rows at a time."""

    rows: RowSource

    def count(self, quick: bool = False) -> int:
        return 1

    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        if shard.bounds(1) == (0, 1):
            slabs = partial(self.rows.batches, replace(plan, rows=None), Shard())
            yield Pending(1, plan.bytes, lambda: Batch({"slabs": slabs}, np.zeros(1, np.int64), {}))
