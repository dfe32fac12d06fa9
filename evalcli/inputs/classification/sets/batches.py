"""A multi-label batch in one form: checked sets of class ids, or a score for each class."""

from functools import cached_property, partial

import numpy as np
from msgspec import Struct

from evalcli.columns import Column, as_ragged, as_strings, innermost, to_host
from evalcli.errors import InputError, shorten
from evalcli.inputs.batch import Batch
from evalcli.inputs.classes import IGNORED, MISSING, ClassSet, class_ids
from evalcli.inputs.classification.scores import Bounds, by_class, without_nan
from evalcli.inputs.classification.sets.cells import spelt_flags, split
from evalcli.inputs.classification.sets.columns import Kind
from evalcli.inputs.classification.unlabelled import set_aside
from evalcli.inputs.classification.weights import weights_in
from evalcli.inputs.shapes import matrix, row_sizes
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Ragged, Strings, flagged
from evalcli.samples import LabelSets, Samples, Where


class Form(Struct, frozen=True):
    """How one side's column is read."""

    role: str
    kind: Kind
    classes: ClassSet  # as the side numbers them
    order: Array | None = None  # the class id of each of those
    joined: str = "no"
    empty_nulls: bool = False  # whether a null is a row without classes, as an empty cell of CSV is

    def listed(self, column: Column, where: Where, ignore: int | None) -> Ragged:
        """Each row's class ids as they stand, with IGNORED for padding."""
        what = "label" if self.role == "label" else "prediction"
        if self.kind == "cells":
            column = as_strings(column)
            codes, cells = column.factorize()
            parts = [split(cell, self.joined) for cell in cells.tolist()]
            names = Strings.of(name for own in parts for name in own)
            rows = Ragged.from_lengths(names, np.array(list(map(len, parts)), np.int64))[codes]
        else:
            rows = Ragged.from_lengths(innermost(column := as_ragged(column)), row_sizes(column))
        if self.kind == "lists" and isinstance(rows.values, Strings):  # as "".split(",") gives
            rows = rows.where(rows.values.lengths > 0)
        if not len(rows.values):
            return rows.with_values(np.zeros(0, np.int64))
        values = rows.values if isinstance(rows.values, Strings) else rows.values.reshape(-1)
        ids = class_ids(values, self.classes, lambda at: where(rows.locate(at)[0]), what, ignore)
        return rows.with_values(
            ids if self.order is None else np.where(ids < 0, ids, self.order[ids.clip(0)])
        )

    def sets(self, column: Column, where: Where, ignore: int | None) -> Ragged:
        if self.kind == "flags":
            return flagged(self.in_order(self._flags(column, where)))
        rows = self.listed(column, where, ignore)
        rows = rows.where(rows.values != IGNORED)
        keys = np.sort(rows.owners() << 32 | rows.values)
        distinct = np.append(keys[:1] >= 0, keys[1:] != keys[:-1])
        if not (distinct.all() or isinstance(innermost(column), Strings)):
            fault = f"{where(int(keys[distinct.argmin()] >> 32))}: a class is listed twice."
            raise InputError(f"{fault} Pad lists of ids with the value of --ignore-index.")
        return rows.with_values(keys & 0xFFFFFFFF).where(distinct)

    def in_order(self, values: Array) -> Array:
        return values if self.order is None else values[:, np.argsort(self.order)]

    def _flags(self, column: Column, where: Where) -> Array:
        if isinstance(innermost(column), Strings):
            column = _from_text(column, where)
        values = matrix(column, self.classes.count or 0, where, "values of 0 or 1")
        flags: Array = values == 1
        if (bad := ~flags & (values != 0)).any():
            place = where(int(bad.any(axis=1).argmax()))
            found = "a missing value" if np.isnan(values[bad][0]) else f"{values[bad][0]:g}"
            advice = " If they are lists of ids, pad them with the value of --ignore-index." * (
                values.dtype.kind != "f"
            )
            raise InputError(f"{place}: found {found}; expected 0 or 1 for each class.{advice}")
        return flags

    def absences(self, column: Column, ignore: int | None) -> Array:
        """For each row, MISSING if it is null, IGNORED if each of its flags is `ignore`, and else 0."""
        found = np.zeros(len(column), np.int8)
        if (
            self.kind == "flags"
            and not isinstance(innermost(column), Strings)
            and len((rows := as_ragged(column)).values)
        ):
            values = innermost(rows).reshape(-1)
            rows = Ragged.from_lengths(values, row_sizes(rows))
            marks = {MISSING: values != values} | (
                {} if ignore in (None, 0, 1) else {IGNORED: values == ignore}
            )
            for mark, flags in marks.items():
                if flags.any():
                    found[(rows.sums(flags) == rows.lengths) & (rows.lengths > 0)] = mark
        if isinstance(column, Ragged) and column.missing is not None and not self.empty_nulls:
            found[column.missing] = MISSING
        return found


def _from_text(column: Column, where: Where) -> Ragged:
    cells = column.tolist()
    rows = [spelt_flags(cell if isinstance(cell, str) else " ".join(cell)) for cell in cells]
    if None in rows:
        row = rows.index(None)
        raise InputError(f"{where(row)}: found {shorten(repr(cells[row]))}; expected 0 or 1 for each class.")
    lengths = np.array([len(row or ()) for row in rows], np.int64)
    return Ragged.from_lengths(np.array([flag for row in rows for flag in row or ()], bool), lengths)


class SetReader(Struct, frozen=True, dict=True):
    labels: Form
    predictions: Form
    count: int  # of classes
    keyed_by: list[str] | None  # the names, if the ids depend on the predictions
    ignore: int | None
    skip: bool  # unlabelled rows
    bounds: Bounds | None
    complete: bool  # whether every class needs a score

    @cached_property
    def _class_keys(self) -> Array | None:
        if not self.keyed_by:
            return None
        numbers = all(name.isdecimal() and len(name) < 19 for name in self.keyed_by)
        return np.array(list(map(int, self.keyed_by))) if numbers else digest(Strings.of(self.keyed_by))

    def __call__(self, batch: Batch) -> Samples:
        absences = self.labels.absences(to_host(batch["label"]), self.ignore)
        if (missing := absences == MISSING).any() and not self.skip:
            fault = f"{batch.where('label', int(missing.argmax()))}: the labels are null, not an empty list."
            raise InputError(
                f"{fault} Pass --on-invalid skip to leave out and count such rows.", "--on-invalid skip"
            )
        batch, dropped = set_aside(batch, absences, self.skip)
        if not len(batch):
            return batch.typed(Samples, dropped=dropped)
        labels = self.labels.sets(to_host(batch["label"]), partial(batch.where, "label"), self.ignore)
        predictions = self._predictions(batch, where := partial(batch.where, self.predictions.role))
        doubts = []
        if self.bounds and not isinstance(predictions, Ragged):
            listed = (
                np.where(predictions == -np.inf, 0, predictions)
                if self.predictions.kind == "pairs"
                else predictions
            )
            doubts = self.bounds.check(listed, where)
        more = {
            "class_keys": self._class_keys,
            "weights": weights_in(batch),
            "dropped": dropped,
            "doubts": doubts,
        }
        return batch.typed(LabelSets, labels=labels, predictions=predictions, **more)

    def _predictions(self, batch: Batch, where: Where) -> Ragged | Array:
        form = self.predictions
        column = to_host(batch[form.role])
        if form.kind == "scores":
            scores = matrix(column, self.count, where, "scores")
            return without_nan(
                form.in_order(scores if scores.dtype.kind == "f" else scores.astype(np.float64)), where
            )
        if (missing := form.absences(column, None) == MISSING).any():
            raise InputError(f"{where(int(missing.argmax()))}: the prediction is null, not an empty list.")
        if form.kind != "pairs":
            return form.sets(column, where, self.ignore)
        classes, listed = form.listed(column, where, None), as_ragged(to_host(batch["scores"]))
        if (uneven := classes.lengths != listed.lengths).any():
            raise InputError(f"{where(int(uneven.argmax()))}: the classes and their scores differ in number.")
        return by_class(classes, listed.values, self.count, where, self.complete)
