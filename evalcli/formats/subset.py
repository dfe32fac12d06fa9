"""Some of a table's rows, as a table."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from evalcli.columns import Columns, concat, row_count, take
from evalcli.formats.table import END, Field, Piece, Plan, Table, View
from evalcli.ragged import Array

ROW_NUMBER = "<row>"  # a further column, if it is `numbered`: each row's place in the whole table


class Subset(View):
    """Rows in ascending order are streamed; in any other, held in memory."""

    def __init__(self, table: Table, rows: Array, numbered: bool = False) -> None:
        super().__init__(table, len(rows), [*table.fields.values(), *[Field(ROW_NUMBER, "int")] * numbered])
        self.numbers = rows

    def per_sample(self, name: str) -> None:
        self.table.per_sample(name)

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        rows, own = self.numbers[start:stop], [name for name in columns if name != ROW_NUMBER]
        if not own:
            yield from Piece.of({ROW_NUMBER: rows}).split(plan.rows_of(8))
            return
        is_sorted = (np.diff(rows) > 0).all()
        for piece in (_streamed if is_sorted else gathered)(self.table, own, rows, plan):
            here, rows = rows[: piece.rows], rows[piece.rows :]
            numbered = Piece(piece.rows, piece.nbytes, partial(_numbered, piece, here))
            yield numbered if ROW_NUMBER in columns else piece

    def locate(self, row: int) -> str:
        return self.table.locate(int(self.numbers[row]))


def subset(table: Table, rows: Array) -> Table:
    """A table that is held in memory keeps its own type."""
    if not hasattr(table, "keep"):
        return Subset(table, rows)
    table.keep(rows)
    return table


def _numbered(piece: Piece, numbers: Array, start: int, stop: int) -> Columns:
    return piece.read(start, stop) | {ROW_NUMBER: numbers[start:stop]}


def _streamed(table: Table, columns: Sequence[str], rows: Array, plan: Plan) -> Iterator[Piece]:
    """For distinct, ascending `rows`."""

    def read(piece: Piece, places: Array, start: int, stop: int) -> Columns:
        first, last = int(places[start]), int(places[stop - 1])
        return take(piece.read(first, last + 1), places[start:stop] - first)

    if not len(rows):
        return
    start = int(rows[0])
    for piece in table.pieces(columns, replace(plan, rows=None), start, int(rows[-1]) + 1):
        if len(here := rows[slice(*np.searchsorted(rows, [start, start + piece.rows]))]):
            yield from Piece(len(here), piece.nbytes, partial(read, piece, here - start)).split(plan.rows)
        start += piece.rows


def gathered(table: Table, columns: Sequence[str], rows: Array, plan: Plan) -> Iterator[Piece]:
    """The table's `rows` in that order, held in memory."""
    if not len(rows):
        return
    if 2 * len(rows) > table.count_rows():
        held = table.read(columns)
    else:  # a shard holds only its own
        wanted, rows = np.unique(rows, return_inverse=True)
        held = concat([piece.load() for piece in _streamed(table, columns, wanted, Plan())])
    step = plan.rows_of(sum(column.nbytes for column in held.values()) / row_count(held))
    for first in range(0, len(rows), step):
        yield Piece.of(take(held, rows[first : first + step]))
