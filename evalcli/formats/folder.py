"""Many files as one table."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from copy import copy
from functools import partial
from urllib.parse import unquote

import numpy as np
from msgspec.structs import replace

from evalcli.columns import Column, Columns, concat
from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.formats.arrays.table import repeated
from evalcli.formats.arrow.records import Records
from evalcli.formats.common_fields import TextOrNumbers, agree, blank, conform, source_of
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.table import END, ROWS, Field, Kind, Piece, Plan, Request, Table
from evalcli.ragged import Array, offsets_of

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
FILES_PER_PIECE = 64  # opening is the work in tiny files, so it is shared among the workers
HELD_BYTES = 32 << 20  # of small text files that stay open, since opening one parses it
COLUMN_BYTES = 1 << 11  # about what an open table holds for each column, beside its values


def open_folder(listing: Listing, open_file: Callable[..., Table], request: Request) -> Table:
    while True:
        try:
            return FolderTable(listing, partial(open_file, request=request), request.text)
        except TextOrNumbers as clash:
            if clash.column in request.text:
                raise
            request = replace(request, text=(*request.text, clash.column))


class FolderTable(Table):
    """Files in the order given, with `key=value` folders as columns. `open_file` must be picklable."""

    def __init__(
        self, listing: Listing, open_file: Callable[[Location], Table], text: Collection[str] = ()
    ) -> None:
        self.listing, self.open_file, files = listing, open_file, listing.files
        self.name, self.files, self.stems = listing.source.name, files, listing.stems()
        self._rows = np.empty(len(files), np.int64)  # -1 until counted
        self._bytes = np.empty(len(files), np.int64)
        self._layouts = np.empty(len(files), np.int64)  # equal where shapes and types are
        self._held: dict[Location, Table] = {}
        model: Table | None = None
        room = HELD_BYTES
        for index, path in enumerate(files):
            table = open_file(path)
            self._bytes[index] = min(path.size() if table.nbytes is None else table.nbytes, 1 << 48)
            self._account(table, path)
            cost = 4 * int(self._bytes[index]) + COLUMN_BYTES * (len(table.fields) + 1)
            if table.format in ("CSV", "JSON") and cost <= min(room, HELD_BYTES // 64):
                self._held[path], room = table, room - cost
            self._rows[index] = -1 if table.rows is None else table.rows
            self._layouts[index] = hash(frozenset((f.name, f.shape, f.stored) for f in table.fields.values()))
            if model is None or (model.rows == 0 and (table.rows != 0 or not model.fields)):
                model, self.fields, self.format = table, dict(table.fields), table.format
                self.choices, self.first_line = table.choices, table.first_line
            elif table.rows != 0:
                agree(self.fields, model, table)
        self.rows = None if (self._rows < 0).any() else int(self._rows.sum())
        self.nbytes = int(self._bytes.sum())
        self.partitions = self._find_partitions(text)
        self.fields |= self.partitions

    def _account(self, table: Table, file: Location) -> None:
        """Keep the first doubt of each kind. Spark writes empty parts, and says that it finished."""
        found = list(table.doubts)
        if not table.fields and not file.parent.child("_SUCCESS").exists():
            message = f"{file} is empty, as if its writer had died, and adds no rows."
            found.append(doubt("empty-file", message))
        self.doubts = list({each.name: each for each in (*found, *self.doubts)}.values())
        self.skipped_lines += table.skipped_lines

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_held": {}}

    @property
    def file_rows(self) -> Array:
        for index in np.flatnonzero(self._rows < 0).tolist():
            self._rows[index] = self.open_file(self.files[index]).count_rows()
        return self._rows

    def ordered(self, files: Sequence[Location]) -> "FolderTable":
        """The same files in another order."""
        places = {path: index for index, path in enumerate(self.files)}
        order, table = [places[path] for path in files], copy(self)
        table.listing, table.files = replace(self.listing, files=files), files
        table.stems, table._held = table.listing.stems(), self._held
        table._rows, table._bytes = self._rows[order], self._bytes[order]
        table._layouts = self._layouts[order]
        return table

    def count_rows(self) -> int:
        self.rows = int(self.file_rows.sum())
        return self.rows

    def locate(self, row: int) -> str:
        starts = offsets_of(self.file_rows)
        index = min(int(np.searchsorted(starts, row, side="right")), len(self.files)) - 1
        return self.open_file(self.files[index]).locate(row - int(starts[index]))

    def _partition(self, index: int) -> dict[str, str]:
        pairs = (part.partition("=") for part in self.stems[index].split("/")[:-1])
        return {unquote(key): unquote(value) for key, equals, value in pairs if key and equals}

    def _find_partitions(self, text: Collection[str]) -> dict[str, Field]:
        found: dict[str, Field] = {}
        for index, stem in enumerate(self.stems):
            for key, value in self._partition(index).items() if "=" in stem else ():
                whole = value == HIVE_NULL or re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value)
                if key not in self.fields and (key not in found or not whole):
                    kind: Kind = "int" if whole and key not in text else "text"
                    found[key] = Field(key, kind, stored="partition")
        return found

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        self.require(columns)
        counts = self.file_rows if start else self._rows
        run: list[int] = []  # small files that will be read as one piece, and end at `row`
        row = nbytes = 0

        def gathered() -> Iterator[Piece]:
            rows = int(counts[run].sum())
            piece = Piece.deferred(rows, nbytes, partial(self._load, tuple(run), columns, plan))
            return piece.split(plan.rows, start - row + rows, stop - row + rows)

        for index, (count, size) in enumerate(zip(counts.tolist(), self._bytes.tolist(), strict=True)):
            if row >= stop:
                break
            if count == 0 or (count > 0 and row + count <= start):
                row += count
                continue
            small = count > 0 and size <= plan.bytes
            fits = small and nbytes + size <= plan.bytes and len(run) < FILES_PER_PIECE
            if run and not (fits and self._layouts[index] == self._layouts[run[0]]):
                yield from gathered()
                run, nbytes = [], 0
            if small:
                run.append(index)
                row, nbytes = row + count, nbytes + size
                continue
            skipped = max(start - row, 0)
            pieces = self._file_pieces(index, columns, plan, skipped, stop - row)
            row += skipped
            for piece in pieces:
                row += piece.rows
                yield piece
        if run:
            yield from gathered()

    def _load(self, run: Sequence[int], columns: Sequence[str], plan: Plan) -> Columns:
        plan = Plan(plan.bytes, allocate=plan.allocate) if len(run) == 1 else Plan(plan.bytes)
        return concat([piece.load() for index in run for piece in self._file_pieces(index, columns, plan)])

    def _file_pieces(
        self, index: int, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END
    ) -> Iterator[Piece]:
        path = self.files[index]
        table = self._held.get(path) or self.open_file(path)
        if table.rows is not None and self._rows[index] not in (-1, table.rows):
            raise InputError(f"{path} changed while it was being read.")
        own = {name: source_of(table, name) for name in columns if name not in self.partitions}
        values = self._partition(index) if self.partitions else {}

        def read(piece: Piece, start: int, stop: int) -> Columns:
            found = piece.read(start, stop) if own else {}
            for name, source in own.items():
                if name != ROWS:
                    found[name] = conform(found[source], table.fields[source], self.fields[name])
            for name, field in self.partitions.items():
                if name in columns or ROWS in columns:
                    found[name] = _constant(values.get(name, HIVE_NULL), field, stop - start)
            if ROWS in columns and self.partitions:
                found[ROWS] = Records.of({name: found[name] for name in (ROWS, *self.partitions)})
            return {name: found[name] for name in columns}

        for piece in table.pieces(
            [*dict.fromkeys(own.values())] or list(table.fields)[:1], plan, start, stop
        ):
            yield Piece(piece.rows, piece.nbytes, partial(read, piece))


def _constant(value: str, field: Field, rows: int) -> Column:
    if value == HIVE_NULL:
        return blank(field, 0, rows)
    return np.full(rows, int(value)) if field.kind == "int" else repeated(value, rows)
