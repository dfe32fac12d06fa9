"""Tables with a row for each token, as tables with a row for each sequence."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from evalcli.columns import Columns, concat_column
from evalcli.formats.cursor import Cursor
from evalcli.formats.location import without_ending
from evalcli.formats.table import ARRAY, END, Field, Piece, Plan, Table, View
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Ragged, Strings


class TokenRows(View):
    """Sequence i is rows `offsets[i]` to `offsets[i + 1]`. The `key` column becomes its id."""

    def __init__(self, table: Table, offsets: Array, key: str | None = None) -> None:
        super().__init__(table, len(offsets) - 1, map(_listed, table.fields.values()))
        self.offsets = offsets
        self._scalars: dict[str, str] = {}
        if key:
            del self.fields[key]
            self.fields["id"], self._scalars["id"] = replace(table.fields[key], name="id"), key

    def per_sample(self, name: str) -> None:
        """Take a column's value from each sequence's first row."""
        if name not in self._scalars:
            self._scalars[name], self.fields[name] = name, self.table.fields[name]

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        offsets = self.offsets[start : stop + 1]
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
        read, scalars = tokens.read(first, last), self._scalars
        return {
            name: read[scalars[name]][offsets[:-1]] if name in scalars else Ragged(read[name], offsets)
            for name in columns
        }

    def locate(self, row: int) -> str:
        return self.table.locate(int(self.offsets[row]))


def _listed(field: Field) -> Field:
    return replace(field, shape=(None, *field.shape))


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


class OneSequence(View):
    """An array with a row for each token, as a single sequence. In a folder, its name is its id."""

    def __init__(self, table: Table, named: bool = False) -> None:
        super().__init__(table, 1, [_listed(table.fields[ARRAY]), *[Field("file", "text")] * named])

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        if start == 0 and stop != 0:
            yield Piece(1, self.nbytes or 0, partial(self._read, columns))

    def _read(self, columns: Sequence[str], start: int, stop: int) -> Columns:
        found: Columns = {"file": Strings.of([without_ending(os.path.basename(self.name))])}
        if ARRAY in columns:
            pieces = [piece.load()[ARRAY] for piece in self.table.pieces([ARRAY], Plan(1 << 62))]
            tokens = concat_column(pieces or [np.zeros(0)])
            found[ARRAY] = Ragged(tokens, np.array([0, len(tokens)]))
        return {name: found[name] for name in columns}

    def locate(self, row: int) -> str:
        return self.name
