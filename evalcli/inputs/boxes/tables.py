"""Seeing boxes as a table with a row for each box however they were saved."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from evalcli.columns import Column, Columns, as_ragged
from evalcli.errors import InputError
from evalcli.formats.boxes.table import place_in
from evalcli.formats.cursor import Cursor
from evalcli.formats.table import END, Piece, Plan, Table
from evalcli.inputs.shapes import HEAD_ROWS
from evalcli.ragged import Array, offsets_of, ranges


class Beside(Table):
    """A table with further columns, each from another table that has the same rows."""

    def __init__(self, table: Table, others: Mapping[str, tuple[Table, str]]) -> None:
        self.table, self.others = table, others
        self.name, self.rows, self.nbytes = table.name, table.count_rows(), table.nbytes
        self.fields = dict(table.fields)
        for name, (other, column) in others.items():
            self.fields[name] = replace(other.fields[column], name=name)
            if other.count_rows() != self.rows:
                raise InputError(
                    f"{table.name} has {self.rows:,} rows but {other.name} has {other.rows:,}; "
                    "they are paired by position, so expected as many in each."
                )
            if table.stems and other.stems and not np.array_equal(table.file_rows, other.file_rows):
                raise InputError(f"The files of {table.name} and {other.name} do not hold equally many rows.")

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        streams = [(self.table, {name: name for name in columns if name not in self.others})]
        streams += [
            (table, {name: column}) for name, (table, column) in self.others.items() if name in columns
        ]
        streams = [(table, names) for table, names in streams if names]
        cursors = [Cursor(table.pieces(list(names.values()), plan, start, stop)) for table, names in streams]

        def read(pieces: Sequence[Piece], start: int, stop: int) -> Columns:
            found = (piece.read(start, stop) for piece in pieces)
            return {
                name: own[key]
                for own, (_, names) in zip(found, streams, strict=True)
                for name, key in names.items()
            }

        while rows := cursors[0].available():
            pieces = [cursor.take(rows) for cursor in cursors]
            yield Piece(rows, sum(piece.nbytes for piece in pieces), partial(read, pieces))

    def locate(self, row: int) -> str:
        return self.table.locate(row)


class Unnested(Table):
    """A table whose rows hold lists of boxes, as a row for each box.

    The columns in `lists` have an entry for each box, followed by padding if `padded`. The rest are repeated.
    """

    def __init__(self, table: Table, lists: set[str], lengths: Array, padded: bool) -> None:
        self.table, self.lists, self.lengths, self.padded = table, lists, lengths, padded
        self.offsets = offsets_of(lengths)
        self.name, self.rows, self.nbytes = table.name, int(self.offsets[-1]), table.nbytes
        self.fields = {
            name: replace(field, shape=field.shape[1:]) if name in lists else field
            for name, field in table.fields.items()
        }

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        stop = min(stop, int(self.offsets[-1]))
        row, last = self._rows(start, stop)
        for piece in self.table.pieces(columns, plan, row, last) if start < stop else ():
            first, end = self.offsets[[row, row + piece.rows]].tolist()
            yield from Piece(end - first, piece.nbytes, partial(self._read, piece, row)).split(
                None, start - first, stop - first
            )
            row += piece.rows

    def _rows(self, start: int, stop: int) -> tuple[int, int]:
        """The rows that hold some boxes."""
        return int(self.offsets.searchsorted(start, "right")) - 1, int(self.offsets.searchsorted(stop))

    def _read(self, piece: Piece, origin: int, start: int, stop: int) -> Columns:
        start, stop = start + self.offsets[origin], stop + self.offsets[origin]
        first, last = self._rows(start, stop)
        lengths, boxes = (
            self.lengths[first:last],
            slice(start - self.offsets[first], stop - self.offsets[first]),
        )
        return {
            name: self._values(name, column, lengths, first)[boxes]
            for name, column in piece.read(first - origin, last - origin).items()
        }

    def _values(self, name: str, column: Column, lengths: Array, first: int) -> Column:
        if name not in self.lists:
            return column[np.repeat(np.arange(len(lengths)), lengths)]
        rows = as_ragged(column)
        wrong = rows.lengths < lengths if self.padded else rows.lengths != lengths
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(
                f"{self.table.locate(first + row)}: {name!r} has {rows.lengths[row]:,} entries; "
                f"expected one for each of {lengths[row]:,} boxes."
            )
        return (
            rows.values
            if len(rows.values) == lengths.sum()
            else rows.values[ranges(rows.offsets[:-1], lengths)]
        )

    def locate(self, row: int) -> str:
        outer, place = place_in(self.lengths, row)
        return f"{self.table.locate(outer)}, box {place}"


def list_lengths(table: Table, name: str) -> Array:
    """The length of a list column in each row."""
    if (size := table.fields[name].shape[0]) is not None:
        return np.full(table.count_rows(), size)
    parts = [as_ragged(piece.load()[name]).lengths for piece in table.pieces([name], Plan())]
    return np.concatenate([np.zeros(0, np.int64), *parts])


def lists_like(table: Table, model: str) -> set[str]:
    """The columns whose lists are as long as the model's in the first rows."""
    names = [
        name for name, field in table.fields.items() if field.shape and field.kind not in ("bytes", "other")
    ]
    head = {name: as_ragged(column).lengths for name, column in table.read(names, HEAD_ROWS).items()}
    return {name for name in head if np.array_equal(head[name], head[model])}
