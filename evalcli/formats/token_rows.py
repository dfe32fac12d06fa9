"""Tables with a row for each token, as tables with a row for each sequence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from evalcli.columns import Columns, concat_column
from evalcli.formats.cursor import Cursor
from evalcli.formats.location import without_ending
from evalcli.formats.table import ARRAY, Field, Piece, Plan, Table
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Ragged, Strings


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

    def per_sample(self, name: str) -> None:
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


class OneSequence(Table):
    """An array with a row for each token, as a single sequence. In a folder, its name is its id."""

    def __init__(self, table: Table, named: bool = False) -> None:
        self.table, self.name, self.files, self.rows = table, table.name, table.files, 1
        self.format, self.nbytes = table.format, table.nbytes
        self.fields = {ARRAY: replace(table.fields[ARRAY], shape=(None, *table.fields[ARRAY].shape))}
        if named:
            self.fields["file"] = Field("file", "text")

    def pieces(
        self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int | None = None
    ) -> Iterator[Piece]:
        if start == 0 and stop != 0:
            yield Piece(1, self.nbytes or 0, partial(self._read, columns))

    def _read(self, columns: Sequence[str], start: int, stop: int) -> Columns:
        found: Columns = {
            "file": Strings.of([without_ending(self.name.replace("\\", "/").rpartition("/")[2])])
        }
        if ARRAY in columns:
            pieces = [piece.load()[ARRAY] for piece in self.table.pieces([ARRAY], Plan(1 << 62))]
            tokens = concat_column(pieces or [np.zeros(0)])
            found[ARRAY] = Ragged(tokens, np.array([0, len(tokens)]))
        return {name: found[name] for name in columns}

    def locate(self, row: int) -> str:
        return self.name
