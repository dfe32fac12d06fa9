"""Tables with one row per sample, read side by side: joined on ids where both have them, else by position."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evalcli.columns import Column, Columns, concat, concat_column, row_count, take
from evalcli.errors import InputError
from evalcli.formats import open_table, paths
from evalcli.formats.table import Piece, Plan, Table
from evalcli.inputs import ids
from evalcli.inputs.cursor import Cursor
from evalcli.inputs.id_columns import choose_ids
from evalcli.inputs.roles import Side
from evalcli.inputs.source import SLICE, Batch, Pending, Shard, Source
from evalcli.ragged import Array, Ragged, Strings


def open_sides(
    predictions: Any, labels: Any, column: Mapping[str, str], labels_column: Mapping[str, str]
) -> tuple[Side, Side]:
    """The predictions' side and the labels'. Without `labels` they are one object."""
    if labels is None:
        side = Side(open_table(predictions, "predictions"), {**labels_column, **column})
        return side, side
    first, second = open_table(predictions, "predictions"), open_table(labels, "labels")
    first, second = _with_header(first, second), _with_header(second, first)
    # The label can only be in one of the two, so either flag may name it.
    own = {role: name for role, name in column.items() if role != "label"}
    theirs = {role: name for role, name in column.items() if role == "label"} | dict(labels_column)
    return Side(first, own), Side(second, theirs, "--labels-column")


def _with_header(table: Table, other: Table) -> Table:
    """pandas heads an unnamed column with 0. Only the other input's length tells that from a class id."""
    if not table.may_be_titled:
        return table
    if other.count_rows() == table.count_rows() - 1:
        table = table.titled()
        table.warnings = ["A first line of 0 was taken for a header, since the other input is a row shorter."]
    elif other.may_be_titled and paths.ending(table.name) == ".csv":
        table.warnings = [
            "Both inputs begin with a line 0, which was scored. If pandas wrote it as a header, name the "
            "columns."
        ]
    return table


class TableSource(Source):
    """The roles chosen in `sides`, in the row order of the first. It finds the ids itself.

    `sample_bytes` is what a row grows to once the task has it, where that is far more than was read.
    """

    def __init__(self, sides: Sequence[Side], on_duplicate: str = "error", sample_bytes: int = 0) -> None:
        self.sides = list(dict.fromkeys(sides))
        self._sample_bytes = sample_bytes
        self._on_duplicate = on_duplicate
        self._dropped = np.zeros(0, np.int64)  # rows of the first side
        self._joins: list[Array | None] = [None] * len(self.sides)
        for side in self.sides:
            if side.table.rows == 0:
                raise InputError(f"{side.table.name} has no rows.")
        warnings = [warning for side in self.sides for warning in side.table.warnings]
        warnings += choose_ids([side for side in self.sides if side.flag])
        self.warnings = list(dict.fromkeys(warnings))
        for side in self.sides:
            side.check_overrides()
        self._count_files_by_number()
        self._pair()
        self.samples = self.sides[0].table.rows
        self.inputs = [side.describe() for side in self.sides]
        self.files = [file for side in self.sides for file in side.table.files]

    def _count_files_by_number(self) -> None:
        """Against a single file, batch_10 must follow batch_9, which in name order it does not."""
        first = self.sides[0]
        by_position = [
            side for side in self.sides if side is first or not ("id" in side.chosen and "id" in first.chosen)
        ]
        if all(len(side.table.files) > 1 for side in by_position):
            return
        for side in by_position:
            if (table := side.table.in_natural_order()) is not side.table:
                side.table = table
                self.warnings = [
                    *self.warnings,
                    "A folder was paired with one file by the numbers in its files' names: 9 before 10.",
                ]

    def _pair(self) -> None:
        first = self.sides[0]
        for index, side in enumerate(self.sides):
            joined = index > 0 and "id" in side.chosen and "id" in first.chosen
            if "id" in side.chosen:
                repeated = ids.repeats(side, str(side.chosen["id"]))
                if len(repeated) and self._on_duplicate == "error":
                    raise ids.repeated_error(side, str(side.chosen["id"]), repeated)
                if not joined:
                    self._dropped = np.union1d(self._dropped, repeated)
            if joined:
                self._joins[index] = ids.join(first, side)
            elif index:
                if first.table.rows is not None and side.table.rows not in (None, first.table.rows):
                    raise self._unequal(side)
                self._warn_of_order(first, side)

    def _warn_of_order(self, *pair: Side) -> None:
        keys = [
            (side, field.name)
            for side in pair
            for field in side.table.fields.values()
            if (field.is_index and not field.shape) or field.name == side.chosen.get("id")
        ]
        asked = any(side.overrides.get("id") == "none" for side in pair)
        if pair[1].flag and not asked and any(ids.looks_shuffled(*key) for key in keys):
            self.warnings = [
                *self.warnings,
                "Only one of the predictions and the labels has ids, and they are not in order. "
                "The rows were paired by position: check that both were saved in the same order.",
            ]

    def _unequal(self, side: Side) -> InputError:
        first, second = self.sides[0].table, side.table
        turned = any(field.shape == (second.count_rows(),) for field in first.fields.values())
        return InputError(
            f"{first.name} has {first.count_rows():,} rows but {second.name} has {second.count_rows():,}; "
            "they are paired by position, so expected as many in each."
            + " It looks transposed: save a row for each sample."
            * turned
        )

    def carry(self, name: str) -> bool:
        for side in self.sides:
            if field := side.named(name):
                side.bind(SLICE + name, field.name)
                return True
        return False

    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        start, stop = (0, None) if shard.parts == 1 else shard.bounds(self.count())
        if self._sample_bytes:
            plan = replace(plan, rows=plan.rows_of(self._sample_bytes))
        cursors = [
            Cursor(
                side.table.pieces(side.columns(), plan, start, stop)
                if rows is None
                else _gathered(side.table, side.columns(but="id"), rows[start:stop], plan)
            )
            for side, rows in zip(self.sides, self._joins, strict=True)
        ]
        while count := min(cursor.available() for cursor in cursors):
            pieces = [cursor.take(count) for cursor in cursors]
            size = sum(piece.nbytes for piece in pieces) + count * self._sample_bytes
            yield Pending(count, size, partial(self._load, pieces, start))
            start += count
        for side, cursor in zip(self.sides, cursors, strict=True):
            if bool(cursor.available()) != bool(cursors[0].available()):
                raise self._unequal(side)

    def side_by_side(self, first: str, second: str) -> Iterator[tuple[Column, Column]]:
        """A column of the first side and one of the second, piece by piece, with their rows paired."""
        tables, rows, plan = [side.table for side in self.sides], self._joins[1], Plan()
        mine = Cursor(tables[0].pieces([first], plan))
        theirs = Cursor(
            tables[1].pieces([second], plan) if rows is None else _gathered(tables[1], [second], rows, plan)
        )
        while count := min(mine.available(), theirs.available()):
            yield mine.take(count).load()[first], theirs.take(count).load()[second]

    def count(self) -> int:
        rows = self.sides[0].table.count_rows()
        for side, join in zip(self.sides, self._joins, strict=True):
            if join is None and side.table.count_rows() != rows:
                raise self._unequal(side)
        return rows

    def _load(self, pieces: Sequence[Piece], start: int) -> Batch:
        columns: Columns = {}
        origins = {}
        for side, piece, rows in zip(self.sides, pieces, self._joins, strict=True):
            read = piece.load()
            for role, names in side.chosen.items():
                if role not in columns:
                    column = read[names] if isinstance(names, str) else _stacked([read[n] for n in names])
                    columns[role] = ids.printable(column) if role == "id" else column
                    origins[role] = partial(_locate, side.table, rows)
        batch = Batch(columns, np.arange(start, start + pieces[0].rows), origins)
        if self._on_duplicate == "error":
            return batch
        dropped = self._dropped[slice(*np.searchsorted(self._dropped, [start, start + len(batch)]))]
        if len(dropped):
            batch = batch.take(np.delete(np.arange(len(batch)), dropped - start))
        return batch.counting("duplicates", len(dropped))


def _stacked(columns: Sequence[Column]) -> Column:
    """Side by side, on a new last axis."""
    if not any(isinstance(column, Strings) for column in columns):
        return np.stack(columns, -1)
    rows, width = len(columns[0]), len(columns)
    by_row = np.arange(rows * width).reshape(width, rows).T.reshape(-1)
    return Ragged(concat_column(columns)[by_row], np.arange(rows + 1) * width)


def _locate(table: Table, rows: Array | None, position: int) -> str:
    return table.locate(position if rows is None else int(rows[position]))


def _gathered(table: Table, columns: Sequence[str], rows: Array, plan: Plan) -> Iterator[Piece]:
    """The table's `rows` in that order, held in memory."""
    if not len(rows):
        return
    if 2 * len(rows) > table.count_rows():
        held = table.read(columns)
    else:  # a shard holds only its own
        wanted, rows = np.unique(rows, return_inverse=True)
        parts, start = [], int(wanted[0])
        for piece in table.pieces(columns, Plan(), start, int(wanted[-1]) + 1):
            here = wanted[slice(*np.searchsorted(wanted, [start, start + piece.rows]))]
            if len(here):
                parts.append(take(piece.load(), here - start))
            start += piece.rows
        held = concat(parts)
        del parts
    step = plan.rows_of(sum(column.nbytes for column in held.values()) / row_count(held))
    for first in range(0, len(rows), step):
        yield Piece.of(take(held, rows[first : first + step]))


def open_extra(source: Any, role: str) -> Side:
    """A further input that holds one role, such as --lengths. It is paired by position."""
    return Side(open_table(source, role), flag="")
