"""Tables with one row per sample, read side by side as they were paired."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalcli.columns import Column, Columns, concat_column
from evalcli.errors import InputError
from evalcli.formats.cursor import Cursor
from evalcli.formats.location import Location
from evalcli.formats.subset import gathered
from evalcli.formats.table import END, Piece, Plan, Table
from evalcli.formats.values import scalars
from evalcli.inputs import ids
from evalcli.inputs.batch import Batch, Pending, Shard
from evalcli.inputs.roles import Chosen, columns_in
from evalcli.ragged import Array, Ragged, Strings

SCALED_BYTES = 1 << 23  # to which a plan is scaled up, at most


class Paired(NamedTuple):
    table: Table
    chosen: Chosen
    rows: Array | None  # its row for each of the first table's; None if they line up

    def cursor(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Cursor:
        if self.rows is None:
            return Cursor(self.table.pieces(columns, plan, start, stop))
        return Cursor(gathered(self.table, columns, self.rows[start:stop], plan))

    def locate(self, position: int) -> str:
        return self.table.locate(position if self.rows is None else int(self.rows[position]))


class Sizing(NamedTuple):
    """What a batch grows to once the task has it."""

    sample_bytes: int = 0  # more for each sample
    growth: float = 1  # times the bytes that were read
    batch_bytes: int = 0  # more, whatever its size
    scale: float = 1  # of the bytes that the plan asks for
    rows: int | None = None  # at most


class RowSource(Struct, frozen=True):
    """In the row order of the first table."""

    tables: Sequence[Paired]
    repeats: Array | None  # rows to drop and count; None if they were refused
    sizing: Sizing
    unequal: Callable[[Table, Table], InputError]

    def count(self, quick: bool = False) -> int | None:
        first = self.tables[0].table
        for table, _, rows in () if quick else self.tables:
            if rows is None and table.count_rows() != first.count_rows():
                raise self.unequal(first, table)
        return first.rows

    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        start, stop = (0, END) if shard.parts == 1 else shard.bounds(self.count() or 0)
        sample_bytes, growth, batch_bytes, scale, most = self.sizing
        plan = replace(plan, bytes=int(min(scale * plan.bytes, max(plan.bytes, SCALED_BYTES))))
        plan = replace(plan, rows=min(most, plan.rows or most)) if most else plan
        plan = replace(plan, rows=plan.rows_of(sample_bytes)) if sample_bytes else plan
        cursors = [
            each.cursor(columns_in(each.chosen, "" if each.rows is None else "id"), plan, start, stop)
            for each in self.tables
        ]
        while count := min(cursor.available() for cursor in cursors):
            pieces = [cursor.take(count) for cursor in cursors]
            size = (sum(piece.nbytes for piece in pieces) + count * sample_bytes) * growth + batch_bytes
            yield Pending(count, int(size), partial(self._load, pieces, start))
            start += count
        for each, cursor in zip(self.tables, cursors, strict=True):
            if bool(cursor.available()) != bool(cursors[0].available()):
                raise self.unequal(self.tables[0].table, each.table)

    def side_by_side(self, *columns: str) -> Iterator[list[Column]]:
        """A column of the first table and one of the second, piece by piece."""
        cursors = {
            each.cursor([name], Plan()): name for each, name in zip(self.tables, columns, strict=False)
        }
        while count := min(cursor.available() for cursor in cursors):
            yield [cursor.take(count).load()[name] for cursor, name in cursors.items()]

    def _load(self, pieces: Sequence[Piece], start: int) -> Batch:
        columns: Columns = {}
        origins = {}
        for each, piece in zip(self.tables, pieces, strict=True):
            read = piece.load()
            for role, names in each.chosen.items():
                if role not in columns:
                    column = read[names] if isinstance(names, str) else _stacked([read[n] for n in names])
                    columns[role], origins[role] = (
                        ids.printable(column) if role == "id" else column,
                        each.locate,
                    )
        batch = Batch(columns, np.arange(start, start + pieces[0].rows), origins)
        if self.repeats is None:
            return batch
        dropped = self.repeats[slice(*np.searchsorted(self.repeats, [start, start + len(batch)]))]
        if len(dropped):
            batch = batch.take(np.delete(np.arange(len(batch)), dropped - start))
        return batch.counting("duplicates", len(dropped))


class RowGallery(NamedTuple):
    """For samples that are drawn from their own rows, and have no picture's file."""

    source: RowSource

    def find(self, keys: Sequence[Any]) -> list[tuple[int, Location | str]]:
        for table, chosen, rows in (each for each in self.source.tables if "id" in each.chosen):
            own = ids.printable(table.read([name := str(chosen["id"])])[name])
            own = own if isinstance(own, Strings) else own.reshape(len(own))
            return [
                (position, "")
                for position in ids.lookup(scalars(keys), own if rows is None else own[rows]).tolist()
            ]
        return [(position, "") for position in keys]


def _stacked(columns: Sequence[Column]) -> Column:
    """Side by side, on a new last axis."""
    if not any(isinstance(column, Strings) for column in columns):
        return np.stack(columns, -1)
    rows, width = len(columns[0]), len(columns)
    by_row = np.arange(rows * width).reshape(width, rows).T.reshape(-1)
    return Ragged(concat_column(columns)[by_row], np.arange(rows + 1) * width)
