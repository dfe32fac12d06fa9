"""Rows out to a file, a batch at a time, in the format that its ending names."""

import csv
import io
import math
import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from typing import Any, BinaryIO

import msgspec
import numpy as np

from evalcli.columns import Column, Columns, flat, is_list, row_count, to_rows
from evalcli.errors import InputError
from evalcli.formats.arrow.records import Records, concat_tables, plain_type
from evalcli.formats.failures import writing
from evalcli.formats.table import RECORD, Plan
from evalcli.formats.writers.atomic import replacing
from evalcli.ragged import Array, Ragged, Strings, offsets_of, ranges
from evalcli.urls import is_url

ENDINGS = (".parquet", ".arrow", ".feather", ".csv", ".tsv", ".jsonl", ".npy")
GROUP_BYTES = 1 << 23
TEXT_BYTES = 1 << 18  # of Arrow data turned into Python objects at a time
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
PADDING = -1
_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_JSON = msgspec.json.Encoder(enc_hook=str, decimal_format="number")


class Writer(ABC):
    """Rows out to an open file, a batch at a time."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self.file, self.path, self.started = file, path, False

    @abstractmethod
    def write(self, columns: Columns) -> None: ...

    def finish(self) -> None:  # noqa: B027
        """After the last rows."""

    def close(self) -> None:  # noqa: B027
        """After `finish`, or a failure."""

    def put(self, data: bytes) -> None:
        with writing(self.path):
            self.file.write(data)


def check_ending(path: str) -> str:
    ending = os.path.splitext(path)[1].lower()
    if ending not in ENDINGS:
        raise InputError(f"{path}: cannot tell what format to write. End the name with {', '.join(ENDINGS)}.")
    return ending


@contextmanager
def open_writer(path: str, format: str = "table") -> Iterator[Writer]:
    """A table is written as its ending says. The other formats are conll and coco."""
    kinds: dict[str, Any] = {"conll": ConllWriter, "coco": CocoWriter, ".npy": NpyWriter}
    kinds |= dict.fromkeys((".csv", ".tsv", ".jsonl"), TextWriter)
    kind = kinds.get(check_ending(path) if format == "table" else format, ArrowWriter)
    with replacing(path) as file, closing(kind(file, path)) as writer:
        yield writer
        writer.finish()


def spreadsheet_safe(text: str) -> str:
    """Text that a spreadsheet would run as a formula, with an apostrophe in front."""
    formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + text if formula and len(text) > 1 and not NUMBER.fullmatch(text) else text


class ArrowWriter(Writer):
    """Parquet or Arrow IPC, in groups of a few megabytes whatever the size of the batches."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        super().__init__(file, path)
        self.parquet = path.lower().endswith(".parquet")
        self.pending: list[Any] = []
        self.pending_bytes = 0
        self.empty: Any = None  # a table with the schema and no rows
        self.writer: Any = None

    def write(self, columns: Columns) -> None:
        table = Records.of(columns).table
        if table.num_rows:
            self.pending.append(table)
            # A slice keeps its whole buffers alive, and each array has a cost of its own.
            self.pending_bytes += table.get_total_buffer_size() + 512 * table.num_columns
        elif self.empty is None:
            self.empty = table
        if self.pending_bytes >= GROUP_BYTES:
            self._flush()

    def finish(self) -> None:
        if self.pending:
            self._flush()
        if self.writer is None:
            self._start(Records.of({}).table if self.empty is None else self.empty)
        self.writer.close()
        self.writer = None

    def close(self) -> None:
        if self.writer is not None:  # after a failure, or it would write to a closed file when collected
            with suppress(Exception):
                self.writer.close()

    def _start(self, table: Any) -> None:
        import pyarrow as pa

        self.empty = pa.Table.from_batches([], schema := table.schema)
        if self.parquet:
            import pyarrow.parquet as pq

            text = [field.name for field in schema if "string" in str(field.type)]
            self.writer = pq.ParquetWriter(self.file, schema, use_dictionary=text, write_page_checksum=True)
        else:
            self.writer = pa.ipc.new_file(self.file, schema)

    def _flush(self) -> None:
        tables = self.pending if self.parquet else list(map(_without_dictionaries, self.pending))
        table = concat_tables(tables if self.writer is None else [self.empty, *tables]).combine_chunks()
        self.pending, self.pending_bytes = [], 0
        with writing(self.path):
            if self.writer is None:
                self._start(table)
            elif table.schema != self.empty.schema:
                self._widen(table)
            self.writer.write_table(table)

    def _widen(self, table: Any) -> None:
        """Write the rows so far again, since later ones need wider types."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        self.writer.close()
        with tempfile.TemporaryFile() as old:
            self.file.seek(0)
            shutil.copyfileobj(self.file, old)
            self.file.seek(0)
            self.file.truncate()
            self._start(table)
            if self.parquet:
                source = pq.ParquetFile(old, pre_buffer=False)
                groups = (source.read_row_group(n, use_threads=False) for n in range(source.num_row_groups))
            else:
                source = pa.ipc.open_file(old)
                batches = map(source.get_batch, range(source.num_record_batches))
                groups = (pa.Table.from_batches([batch]) for batch in batches)
            for group in groups:
                self.writer.write_table(concat_tables([self.empty, group]).cast(self.empty.schema))


def _without_dictionaries(table: Any) -> Any:
    """An Arrow file allows a column only one dictionary, and each batch may bring its own."""
    import pyarrow as pa

    schema = pa.schema([field.with_type(plain_type(field.type)) for field in table.schema])
    return table if schema == table.schema else table.cast(schema)


class TextWriter(Writer):
    """CSV, TSV or JSON Lines."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        super().__init__(file, path)
        self.delimiter = {".csv": ",", ".tsv": "\t"}.get(check_ending(path))
        self.names: list[str] = []

    def write(self, columns: Columns) -> None:
        table = Records.of(columns).table
        self.names = self.names if self.started else table.column_names
        step = max(TEXT_BYTES * table.num_rows // max(table.nbytes, 1), 1)
        for start in range(0, table.num_rows, step):
            part = table.slice(start, step)
            if self.delimiter:
                self._put_rows(zip(*(_cells(part.column(name)) for name in self.names), strict=True))
            else:
                self.put(_JSON.encode_lines(part.to_pylist()))

    def finish(self) -> None:
        if self.delimiter and self.names:
            self._put_rows(())  # the header, if there were no rows

    def _put_rows(self, rows: Iterable[Any]) -> None:
        header = [] if self.started else [map(spreadsheet_safe, self.names)]
        csv.writer(text := io.StringIO(), delimiter=self.delimiter or ",").writerows(chain(header, rows))
        self.started = True
        self.put(text.getvalue().encode())


def _cells(column: Any) -> list[Any]:
    values: list[Any] = column.to_pylist()
    is_number = str(column.type).startswith(("int", "uint", "float", "double"))
    return values if is_number else list(map(_cell, values))


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict | bytes):
        return _JSON.encode(value).decode()
    return spreadsheet_safe(value) if isinstance(value, str) else value


class NpyWriter(Writer):
    """One column. The header needs the widest row, so batches wait unpadded in a nameless temporary file."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        super().__init__(file, path)
        folder = None if is_url(path) or not os.path.isfile(file.name) else os.path.dirname(file.name)
        self.spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.batches = self.rows = 0
        self.dtype: np.dtype[Any] = np.dtype(np.int64)
        self.shape: tuple[int, ...] = ()  # of one row

    def write(self, columns: Columns) -> None:
        if len(columns) != 1:
            raise InputError(f"{self.path}: .npy holds one array, not {', '.join(columns)}. Write .parquet.")
        (column,) = columns.values()
        values, lengths = flat(column), column.lengths if is_list(column) else None
        values = np.array(values.tolist(), str) if isinstance(values, Strings) else np.asarray(values)
        shape, dtype = values.shape[1:], values.dtype
        if lengths is not None or (self.rows and shape != self.shape):
            dtype = np.result_type(dtype, np.int8) if dtype.kind in "bu" else dtype  # must hold the padding
        if lengths is not None:
            shape = (int(lengths.max(initial=0)), *shape)
        if not self.rows:
            self.dtype, self.shape = dtype, shape
        if len(column):
            self.dtype = np.result_type(self.dtype, dtype)
            self.shape = tuple(map(max, zip(self.shape, shape, strict=True)))
            self.batches, self.rows = self.batches + 1, self.rows + len(column)
            with writing(self.path):
                np.save(self.spool, np.zeros(0, np.int64) if lengths is None else lengths)
                np.save(self.spool, values)

    def finish(self) -> None:
        header = {"descr": self.dtype.str, "fortran_order": False, "shape": (self.rows, *self.shape)}
        np.lib.format.write_array_header_1_0(self.file, header)
        step = Plan().rows_of(math.prod(self.shape) * self.dtype.itemsize)
        self.spool.seek(0)
        for _ in range(self.batches):
            lengths, values = np.load(self.spool), np.load(self.spool)
            column = Ragged.from_lengths(values, lengths) if len(lengths) else values
            for start in range(0, len(column), step):
                self.file.write(self._padded(column[start : start + step]).tobytes())

    def close(self) -> None:
        with suppress(OSError):
            self.spool.close()

    def _padded(self, column: Column) -> Array:
        if not is_list(column) and column.shape[1:] == self.shape:
            return np.asarray(column, self.dtype)
        padded = np.full((len(column), *self.shape), "" if self.dtype.kind == "U" else PADDING, self.dtype)
        if is_list(column):
            padded[np.arange(self.shape[0]) < column.lengths[:, None]] = column.values
        else:
            padded[tuple(map(slice, column.shape))] = column
        return padded


class CocoWriter(Writer):
    """A COCO results list, with a record for each row. The other columns replace or add keys in `RECORD`."""

    def write(self, columns: Columns) -> None:
        if not row_count(columns):
            return
        if list(columns) == [RECORD]:
            records = columns[RECORD]
            data = np.insert(records.values, records.offsets[1:-1], ord(",")).tobytes()
        else:
            rows = to_rows(columns)
            if RECORD in columns:
                rows = [_KEYS.decode(row.pop(RECORD)) | row for row in rows]
            for row in rows if "segmentation" in columns else ():  # a column of JSON
                row["segmentation"] = msgspec.Raw(row["segmentation"])
            data = msgspec.json.encode(rows)[1:-1]
        self.put((b"," if self.started else b"[") + data)
        self.started = True

    def finish(self) -> None:
        self.put(b"]\n" if self.started else b"[]\n")


class ConllWriter(Writer):
    """A token on each line, from equally long lists of text. Tabs and line breaks in them become spaces."""

    def write(self, columns: Columns) -> None:
        sentences = next(iter(columns.values()))
        fields: list[Strings] = [column.values for column in columns.values()]
        sizes = np.sum([field.lengths + 1 for field in fields], axis=0)
        sizes[sentences.offsets[1:][sentences.lengths > 0] - 1] += 1  # the blank line
        offsets = offsets_of(sizes)
        text, at = np.full(offsets[-1], ord("\n"), np.uint8), offsets[:-1]
        for index, field in enumerate(fields):
            if index:
                text[at - 1] = ord("\t")
            text[ranges(at, field.lengths)] = np.maximum(field.values, ord(" "))
            at = at + field.lengths + 1
        self.put(text.tobytes())
