"""Parquet. Small row groups are decoded on the workers; large ones are streamed."""

import re
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import IO, Any

import numpy as np
import pyarrow as pa

from evalcli.columns import Columns
from evalcli.formats.arrow.columns import to_column
from evalcli.formats.arrow.table import ArrowTable
from evalcli.formats.failures import damaged, reading, writing
from evalcli.formats.location import Location
from evalcli.formats.table import END, ROWS, Piece, Plan, Request
from evalcli.ragged import Array

try:  # the public module also imports every cloud file system, which takes longer than a small job
    from pyarrow._parquet import ParquetReader, ParquetSchema
except ImportError:
    from pyarrow.parquet import ParquetReader, ParquetSchema

OPTIONS = {"page_checksum_verification": True}
if int(pa.__version__.split(".")[0]) >= 21:  # as `ParquetFile` does, so that UUIDs arrive as such
    OPTIONS["arrow_extensions_enabled"] = True
GROUP_BYTES = 1 << 23  # decoding a row group whole takes several times its size
THREADED_ROWS = 1 << 16  # from which the columns of a file that is one piece are decoded side by side
MOST_STREAMED = 48  # columns at once
BUFFER_BYTES = 1 << 20
MIN_BATCH_BYTES = 1 << 16  # below this, a call into pyarrow costs more than its decoding
WIDTHS = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8}


class ParquetTable(ArrowTable):
    format = "Parquet"

    def __init__(self, path: Location, request: Request) -> None:
        self.name, self.files, self.metadata = path.name, [path], None
        with self._open(1) as file:
            super().__init__(path.name, file.schema_arrow)
            self.metadata = metadata = file.metadata
            groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
            self.group_rows: list[int] = [group.num_rows for group in groups]
            self.rows: int = metadata.num_rows
            if sum(self.group_rows) != self.rows or min(self.group_rows, default=0) < 0:
                raise damaged(path, "its row groups do not add up to its rows")
            columns = list(ParquetSchema(metadata))  # `metadata.schema` makes a cycle, and so lingers
            self.widths = [WIDTHS.get(column.physical_type, 16) for column in columns]
            flat = (index for index, column in enumerate(columns) if not column.max_repetition_level)
            self.plain = {index for index in flat if columns[index].physical_type in WIDTHS}  # a number a row
            if any(group.num_columns != len(columns) for group in groups):
                raise damaged(path, "a row group lacks some of its columns")
            if groups:  # from the first group alone, since a footer can describe millions of chunks
                first = self._decoded_bytes(0, range(metadata.num_columns), ())
                self.nbytes = first * self.rows // max(self.group_rows[0], 1)

    @contextmanager
    def _open(self, columns: int) -> Iterator[Any]:
        # Without a buffer size, or with pre-buffering, pyarrow reads each column of a row group whole.
        buffer = max(BUFFER_BYTES // max(columns // 8, 1), 1 << 12)
        with reading(self.files[0]), self.files[0].open_for_arrow() as source:
            yield self._reader(source, buffer)

    def _reader(self, source: Any, buffer: int) -> Any:
        reader = ParquetReader()
        reader.open(source, metadata=self.metadata, pre_buffer=False, buffer_size=buffer, **OPTIONS)
        return reader

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        self.require(columns)
        leaves = [self.leaves[name] for name in (self.leaves if ROWS in columns else columns)]
        decoded = leaves or list(self.leaves.values())[:1]  # at least one, to count rows by
        indices = sorted({index for leaf in decoded for index in leaf.parquet})
        vector_sizes = [leaf.parquet[1] for leaf in leaves if leaf.field.stored == "Spark vector"]
        for groups, first, rows, nbytes in self._runs(indices, vector_sizes, plan, start, stop):
            if nbytes <= max(plan.bytes, GROUP_BYTES):
                piece = Piece.deferred(rows, nbytes, partial(self._decode, groups, rows, indices, columns))
                yield from piece.split(plan.rows, start - first, stop - first)
            elif ROWS not in columns and len(numbers := self._numbers(columns)) > MOST_STREAMED:
                others = [name for name in columns if name not in numbers]
                rest = self.pieces(others, plan, max(start, first), min(stop, first + rows))
                yield from self._spilled(groups, numbers, rest, plan, max(start - first, 0))
            else:
                step = max(plan.rows_of(nbytes / rows), MIN_BATCH_BYTES * rows // nbytes)
                batches = self._stream(groups, rows, indices, step)
                yield from self.batch_pieces(batches, columns, plan, start - first, stop - first)

    def _numbers(self, columns: Sequence[str]) -> dict[str, int]:
        """The columns with one number a row, and their places in the file."""
        numbers = (name for name in columns if self.fields[name].kind in ("int", "float"))
        places = {name: self.leaves[name].parquet[0] for name in numbers if not self.fields[name].shape}
        return {name: place for name, place in places.items() if place in self.plain}

    def _spilled(
        self, groups: list[int], numbers: dict[str, int], others: Iterator[Piece], plan: Plan, offset: int
    ) -> Iterator[Piece]:
        """The groups' `numbers` from row `offset` on, beside the pieces of the other columns.

        Streaming holds a page and a dictionary of every column, so many are decoded in turn instead.
        """
        spill = _ByColumn()
        with self._open(1) as file:
            for name, index in numbers.items():
                data = file.read_row_groups(groups, column_indices=[index], use_threads=False)
                self._check_rows(data.num_rows, sum(self.group_rows[group] for group in groups))
                spill.add(name, self.convert(data, [name])[name])

        def read(piece: Piece, offset: int, start: int, stop: int) -> Columns:
            return spill.read(offset + start, offset + stop) | piece.read(start, stop)

        row_bytes = sum(self.widths[index] for index in numbers.values())
        for whole in others:
            for piece in whole.split(plan.rows_of(row_bytes)):
                yield Piece(piece.rows, piece.nbytes + piece.rows * row_bytes, partial(read, piece, offset))
                offset += piece.rows

    def _runs(
        self, indices: Sequence[int], vector_sizes: Sequence[int], plan: Plan, start: int, stop: int
    ) -> Iterator[tuple[list[int], int, int, int]]:
        """Adjacent row groups that together fit the plan, with their first row, rows and bytes."""
        run: list[int] = []
        row = rows = nbytes = 0
        for group, count in enumerate(self.group_rows):
            if row >= stop:
                break
            if count and row + count > start:
                with reading(self.files[0]):
                    size = self._decoded_bytes(group, indices, vector_sizes)
                if run and nbytes + size > plan.bytes:
                    yield run, row - rows, rows, nbytes
                    run, rows, nbytes = [], 0, 0
                run.append(group)
                rows, nbytes = rows + count, nbytes + size
            row += count
        if run:
            yield run, row - rows, rows, nbytes

    def _decoded_bytes(self, group: int, indices: Sequence[int], vector_sizes: Sequence[int]) -> int:
        assert self.metadata is not None
        rows, total = self.group_rows[group], 0
        for index in indices:
            if index in self.plain:
                total += rows * self.widths[index]
                continue
            self._check_chunk(group, index)
            chunk = self.metadata.row_group(group).column(index)
            total += max(max(chunk.num_values, rows) * self.widths[index], chunk.total_uncompressed_size)
        for index in vector_sizes:  # sparse vectors grow to their full size
            for batch in self._stream([group], rows, [index], 1 << 16):
                sizes = batch.column(0)
                while pa.types.is_nested(sizes.type):
                    sizes = sizes.flatten()[0] if pa.types.is_struct(sizes.type) else sizes.flatten()
                total += 8 * int(np.nansum(to_column(sizes).clip(0)))
        return total

    def _check_chunk(self, group: int, index: int) -> None:
        """Asking for a chunk whose size statistics are spoilt aborts the process, but reading it only raises.

        Reading from an empty file stops just after those statistics are checked.
        """
        try:
            empty = self._reader(pa.BufferReader(b""), 0)
            empty.read_row_groups([group], column_indices=[index], use_threads=False)
        except (OSError, pa.ArrowException) as error:
            if re.search("histogram|unencoded|statistics|decrypt", str(error), re.IGNORECASE):
                raise damaged(self.name, error) from error

    def _decode(self, groups: list[int], rows: int, indices: list[int], columns: Sequence[str]) -> Columns:
        with self._open(len(indices)) as file:
            # One piece keeps only one worker busy.
            alone = rows == self.rows and rows > THREADED_ROWS
            data = file.read_row_groups(groups, column_indices=indices, use_threads=alone)
        self._check_rows(data.num_rows, rows)
        return self.convert(data, columns)

    def _stream(self, groups: list[int], rows: int, indices: list[int], step: int) -> Iterator[Any]:
        found = 0
        with self._open(len(indices)) as file:
            for batch in file.iter_batches(step, groups, column_indices=indices, use_threads=False):
                found += batch.num_rows
                yield batch
        self._check_rows(found, rows)

    def _check_rows(self, found: int, promised: int) -> None:
        if found != promised:
            raise damaged(self.name, f"{found:,} rows were found where its footer lists {promised:,}")


class _ByColumn:
    """Columns of numbers that arrive one at a time, kept on disk to be read a few rows at a time."""

    def __init__(self) -> None:
        import tempfile

        self._where = tempfile.gettempdir()
        with writing(self._where):
            self._file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)  # pieces are read after their iterator has moved on
        self._places: dict[str, tuple[int, np.dtype[Any]]] = {}
        self._lock = Lock()

    def add(self, name: str, values: Array) -> None:
        with writing(self._where):
            self._places[name] = self._file.tell(), values.dtype
            self._file.write(values.data)
            self._file.flush()

    def read(self, start: int, stop: int) -> Columns:
        columns = {}
        with self._lock:
            for name, (offset, dtype) in self._places.items():
                self._file.seek(offset + start * dtype.itemsize)
                columns[name] = np.frombuffer(self._file.read((stop - start) * dtype.itemsize), dtype)
        return columns
