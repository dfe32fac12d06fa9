"""Tables with a row for each token, as tables with a row for each sequence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.formats.table import Piece, Plan, Table
from evalcli.inputs.cursor import Cursor
from evalcli.inputs.roles import ID, LENGTH, Side, loose
from evalcli.inputs.shapes import checked_lengths
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Ragged, Strings, offsets_of

SENTENCE_KEYS = (
    "sentenceid",
    "sentid",
    "sentenceidx",
    "sentenceno",
    "sentence",
    "sent",
    "sequenceid",
    "seqid",
)


class TokenRows(Table):
    """Sequence i is rows `offsets[i]` to `offsets[i + 1]`. The `key` column becomes its id."""

    def __init__(self, table: Table, offsets: Array, key: str | None = None) -> None:
        self.table, self.offsets, self.rows = table, offsets, len(offsets) - 1
        self.name, self.files, self.format, self.nbytes = table.name, table.files, table.format, table.nbytes
        self.fields = {
            name: replace(field, shape=(None, *field.shape)) for name, field in table.fields.items()
        }
        self._scalars: dict[str, str] = {}
        if key:
            del self.fields[key]
            self.fields["id"], self._scalars["id"] = replace(table.fields[key], name="id"), key

    def per_sequence(self, name: str) -> None:
        """Take a column's value from each sequence's first row."""
        self._scalars.setdefault(name, name)

    def pieces(
        self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int | None = None
    ) -> Iterator[Piece]:
        offsets = self.offsets[start : None if stop is None else stop + 1]
        if len(offsets) < 2:
            return
        inner = list(dict.fromkeys(self._scalars.get(name, name) for name in columns))
        cursor = Cursor(self.table.pieces(inner, replace(plan, rows=None), int(offsets[0]), int(offsets[-1])))
        while len(offsets) > 1:
            count = max(1, int(np.searchsorted(offsets, offsets[0] + cursor.available(), side="right")) - 1)
            bounds, offsets = offsets[: count + 1] - offsets[0], offsets[count:]
            tokens = cursor.take(int(bounds[-1]))
            piece = Piece(count, tokens.nbytes, partial(self._read, columns, tokens, bounds))
            yield from piece.split(plan.rows)

    def _read(self, columns: Sequence[str], tokens: Piece, bounds: Array, start: int, stop: int) -> Columns:
        first, last = int(bounds[start]), int(bounds[stop])
        offsets = bounds[start : stop + 1] - first
        if first == last:
            return dict.fromkeys(columns, Ragged(np.zeros(0), offsets))
        read = tokens.read(first, last)
        return {
            name: read[self._scalars[name]][offsets[:-1]]
            if name in self._scalars
            else Ragged(read[name], offsets)
            for name in columns
        }

    def locate(self, row: int) -> str:
        return self.table.locate(int(self.offsets[row]))


def sentence_key(table: Table) -> str | None:
    """The column that says which sentence a token is in."""
    names = {loose(name): name for name, field in table.fields.items() if ID.fits(field)}
    return next((names[key] for key in SENTENCE_KEYS if key in names), None)


def by_key(table: Table, key: str) -> Table:
    """A sequence ends where the key changes. An empty cell continues it, as in a spreadsheet."""
    starts, row, last = [np.zeros(1, np.int64)], 0, None
    for piece in table.pieces([key], Plan()):
        keys = piece.load()[key]
        given = np.flatnonzero(keys.lengths if isinstance(keys, Strings) else keys == keys)
        if len(given):
            digests = digest(keys[given])
            before = np.append(digests[:1] if last is None else last, digests[:-1])
            starts.append(row + given[digests != before])
            last = digests[-1:]
        row += piece.rows
    return TokenRows(table, np.append(np.concatenate(starts), row), key)


def by_lengths(table: Table, lengths: Side) -> Table:
    """Sequences laid end to end."""
    name, rows = lengths.require(LENGTH).name, table.count_rows()
    column = lengths.table.read([name])[name]
    offsets = offsets_of(checked_lengths(column, np.full(len(column), rows), lengths.table.locate))
    if offsets[-1] != rows:
        raise InputError(
            f"{table.name} has a row for each of {rows:,} tokens, but the lengths in {lengths.table.name} "
            f"add up to {offsets[-1]:,}."
        )
    return TokenRows(table, offsets)
