"""Masks as typed batches. Their values become class ids only once counted, which spares a pass."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalcli.columns import concat, to_host
from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.formats.table import Plan
from evalcli.inputs.batch import Batch, Pending, Shard
from evalcli.inputs.classes import IGNORED
from evalcli.inputs.masks.pixels import PixelReader
from evalcli.inputs.masks.space import Space
from evalcli.inputs.masks.stacks import VOID, Stack, integers
from evalcli.inputs.rows import RowSource
from evalcli.ragged import Array
from evalcli.result import Doubt
from evalcli.samples import MaskPair, Masks, Pixels

if TYPE_CHECKING:
    from evalcli.inputs.masks.thresholds import Thresholds

_FIRST = np.zeros(1, np.int64)


class Numbering(Struct, frozen=True):
    role: str
    classes: int
    ignore: int | None
    mapping: Mapping[int, int]  # the user's, which overrides the data set's
    dataset: Mapping[int, int] | None  # every value that the data set has -> its class or VOID
    ids: str | None  # which of a preset's numberings it is
    binary: bool
    ignore_asked: bool

    def pixels(self, stack: Stack, doubts: list[Doubt]) -> Pixels:
        stack = integers(stack, self.role)
        return Pixels(stack.values, partial(self._classes, stack, doubts))

    def _classes(self, stack: Stack, doubts: list[Doubt], values: Array) -> Array:
        """The maps apply all at once, and before ignoring."""
        dataset, mapped = None if stack.are_classes else self.dataset, values
        if self.mapping or dataset:
            distinct, places = np.unique(values, return_inverse=True)
            unlisted = {
                value: VOID if value in (self.ignore, VOID) else self.classes for value in distinct.tolist()
            }
            known = {**(unlisted if dataset else {}), **(dataset or {}), **self.mapping}
            mapped = np.array([known.get(value, value) for value in unlisted], np.int64)[places]
        ignored = (mapped == VOID) | (mapped == self.ignore)
        if (unknown := ~ignored & ((mapped < 0) | (mapped >= self.classes))).any():
            raise self._out_of_range(stack, int(values[unknown.argmax()]))
        if not stack.are_classes and (self.binary or stack.header.nodata is not None):
            doubts += self._doubts(stack, values[~ignored])
        return np.where(ignored, IGNORED, mapped)

    def _doubts(self, stack: Stack, scored: Array) -> Iterator[Doubt]:
        is_label, nodata = self.role == "label", stack.header.nodata
        may_be_void = is_label and self.binary and not self.mapping.keys() & {1, 255}
        if may_be_void and 1 in scored and 255 in scored and _share_an_image(stack, 1, 255):
            message = "Some labels hold both 1 and 255, and both were read as the object. If 255 is void,"
            yield doubt("object-255", f"{message} pass --ignore-index 255.", "--ignore-index 255")
        # Writers often declare the background to be no data. Only among true classes could 0 be void.
        if nodata is not None and nodata in scored and (nodata or (is_label and not self.binary)):
            message = (
                f"The {self.role}s' files say that {nodata:g} marks no data, and it was scored as a class."
            )
            remedy = f"--ignore-index {nodata:.0f}" if is_label else f"--prediction-map {nodata:.0f}=0"
            if int(nodata) not in self.mapping and not (is_label and self.ignore_asked):
                yield doubt("nodata", f"{message} If it is none, pass {remedy}.", remedy)

    def _out_of_range(self, stack: Stack, value: int) -> InputError:
        role, image = self.role, int((stack.values == value).any(axis=1).argmax())
        advice = f"Renumber it with --{role}-map {value}=CLASS"
        if value in self.mapping:
            advice = f"--{role}-map makes it {self.mapping[value]}"
        elif self.binary and role == "prediction":
            advice += ", or for grey levels pass --score-type probabilities"
        elif self.binary:
            advice += f", or leave it out with --ignore-index {value}. Greys come from resizing, or from JPEG"
        elif self.ids:
            advice = f"They were read as {self.ids} ids: see --{role}-ids"
        elif role == "label":
            advice += f", leave it out with --ignore-index {value}, or use a --preset"
            advice += "; if 0 is unlabelled, pass --reduce-zero-label" if value == self.classes else ""
        ignored = "" if self.ignore is None else f", or the ignored {self.ignore}"
        expected = "an id of the data set" if self.dataset else f"a class id from 0 to {self.classes - 1}"
        expected = "0, 1 or 255" if self.binary else expected
        return InputError(
            f"{stack.where(image)}: a {role} is {value}; expected {expected}{ignored}. {advice}."
        )


def _share_an_image(stack: Stack, *values: int) -> bool:
    return stack.is_slab or bool(
        np.all([to_host((stack.values == each).any(axis=1)) for each in values], 0).any()
    )


class MaskReader(Struct, frozen=True):
    pixels: PixelReader
    space: Space
    labels: Numbering
    predictions: Numbering
    thresholds: "Thresholds | None"  # if the predictions are one object's scores
    usual_values: int

    def __call__(self, batch: Batch) -> Masks:
        doubts: list[Doubt] = []
        pairs = partial(self._pairs, batch, doubts)
        return batch.typed(Masks, pairs=pairs, usual_values=self.usual_values, doubts=doubts)

    @property
    def is_simple(self) -> bool:
        """Whether stacks of class ids can be wrong only in the ways that `is_sound` looks for."""
        mapped = any(side.mapping or side.dataset for side in (self.labels, self.predictions))
        return not (mapped or self.pixels.channels.colours or self.space.volumes or self.space.surface)

    def is_sound(self, batch: Batch) -> bool:
        """At a glance, which may refuse a sound batch but passes no other."""
        labels, found, count = batch["label"], batch["prediction"], self.labels.classes
        if labels.shape != found.shape or labels.ndim != 3 or min(labels.shape[1:]) < 2:
            return False
        if not (
            labels.dtype.kind in "iu"
            and found.dtype.kind in "iu"
            and found.min() >= 0
            and found.max() < count
        ):
            return False
        return bool(labels.min() >= 0 and (labels[labels >= count] == self.labels.ignore).all())

    def _pairs(self, batch: Batch, doubts: list[Doubt]) -> Iterator[MaskPair]:
        for pair in self.pixels.pairs(batch):
            found = self.thresholds.scores(pair) if self.thresholds else pair.best_classes()
            labels, found, shape, spacing = self.space.placed(pair.labels, found, doubts)
            if self.thresholds:
                predicted = self.thresholds.pixels(found, labels, doubts)
            else:
                predicted = self.predictions.pixels(found, doubts)
            sides = [self.labels.pixels(labels, doubts), predicted]
            if labels.is_slab:
                shape = (len(labels.values), *shape)
                sides = [side._replace(values=side.values.reshape(1, -1)) for side in sides]
            yield MaskPair(pair.first, sides[0], sides[1], shape, spacing)


class OneImage(Struct, frozen=True):
    """An array that is one sample, however large. Unless needed `whole`, it is read a few rows at a time."""

    rows: RowSource
    whole: bool

    def count(self, quick: bool = False) -> int:
        return 1

    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        if shard.bounds(1) == (0, 1):
            slabs = partial(self.rows.batches, replace(plan, rows=None), Shard())
            load = (
                partial(self._joined, slabs) if self.whole else partial(Batch, {"slabs": slabs}, _FIRST, {})
            )
            yield Pending(1, plan.bytes, load)

    def _joined(self, slabs: Callable[[], Iterator[Pending]]) -> Batch:
        tables = {role: each.table for each in self.rows.tables for role in each.chosen if role != "id"}
        columns = concat([pending.load().columns for pending in slabs()])
        origins = {role: partial(_named, table.name) for role, table in tables.items()}
        return Batch({role: columns[role][None] for role in tables}, _FIRST, origins)


def _named(name: str, row: int) -> str:
    return name
