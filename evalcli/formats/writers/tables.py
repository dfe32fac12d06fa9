"""Rows out to a file, a batch at a time, in the format that its ending names."""

import csv
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.formats.arrow.records import Records, concat_tables
from evalcli.formats.failures import writing
from evalcli.formats.writers.atomic import replacing
from evalcli.formats.writers.base import Writer
from evalcli.formats.writers.coco import CocoWriter
from evalcli.formats.writers.conll import ConllWriter
from evalcli.formats.writers.npy import NpyWriter

ENDINGS = (".parquet", ".arrow", ".feather", ".csv", ".tsv", ".jsonl", ".npy")
GROUP_BYTES = 1 << 23
TEXT_BYTES = 1 << 18  # of Arrow data turned into Python objects at a time
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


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
    with replacing(path) as file:
        writer = kind(file, path)
        try:
            yield writer
            writer.finish()
        finally:
            writer.close()


def spreadsheet_safe(text: str) -> str:
    """Text that a spreadsheet would run as a formula, with an apostrophe in front."""
    formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + text if formula and len(text) > 1 and not NUMBER.fullmatch(text) else text


class ArrowWriter(Writer):
    """Parquet or Arrow IPC, in groups of a few megabytes whatever the size of the batches."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self.file, self.path, self.parquet = file, path, path.lower().endswith(".parquet")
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

        self.empty = pa.Table.from_batches([], table.schema)
        if self.parquet:
            import pyarrow.parquet as pq

            text = [field.name for field in table.schema if "string" in str(field.type)]
            self.writer = pq.ParquetWriter(
                self.file, table.schema, use_dictionary=text, write_page_checksum=True
            )
        else:
            self.writer = pa.ipc.new_file(self.file, table.schema)

    def _flush(self) -> None:
        tables = self.pending if self.parquet else [_without_dictionaries(table) for table in self.pending]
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
                groups = (
                    pa.Table.from_batches([source.get_batch(n)]) for n in range(source.num_record_batches)
                )
            for group in groups:
                self.writer.write_table(concat_tables([self.empty, group]).cast(self.empty.schema))


def _without_dictionaries(table: Any) -> Any:
    """An Arrow file allows a column only one dictionary, and each batch may bring its own."""
    import pyarrow as pa

    types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in table.schema.types]
    if types == table.schema.types:
        return table
    return table.cast(pa.schema(zip(table.column_names, types, strict=True)))


class TextWriter(Writer):
    """CSV, TSV or JSON Lines."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        import msgspec

        self.file, self.path = file, path
        self.delimiter = {".csv": ",", ".tsv": "\t"}.get(check_ending(path))
        self.json = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
        self.names: list[str] = []
        self.started = False

    def write(self, columns: Columns) -> None:
        table = Records.of(columns).table
        if not self.started:
            self.names = table.column_names
        step = max(TEXT_BYTES * table.num_rows // max(table.nbytes, 1), 1)
        for start in range(0, table.num_rows, step):
            part = table.slice(start, step)
            if self.delimiter is None:
                self.put(self.json.encode_lines(part.to_pylist()))
                continue
            self._begin()
            self._put_rows(zip(*(self._cells(part.column(name)) for name in self.names), strict=True))

    def finish(self) -> None:
        if self.delimiter is not None and self.names:
            self._begin()

    def _begin(self) -> None:
        if not self.started:
            self._put_rows([map(spreadsheet_safe, self.names)])
        self.started = True

    def _cells(self, column: Any) -> list[Any]:
        import pyarrow as pa

        values: list[Any] = column.to_pylist()
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return values
        return [self._cell(value) for value in values]

    def _cell(self, value: Any) -> Any:
        if isinstance(value, list | dict | bytes):
            return self.json.encode(value).decode()
        return spreadsheet_safe(value) if isinstance(value, str) else value

    def _put_rows(self, rows: Any) -> None:
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter or ",").writerows(rows)
        self.put(text.getvalue().encode())
