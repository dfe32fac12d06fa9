"""Rows as Parquet or Arrow IPC."""

import shutil
import tempfile
from contextlib import suppress
from typing import Any, BinaryIO

from evalcli.columns import Columns
from evalcli.formats.arrow.records import Records, concat_tables, plain_type
from evalcli.formats.failures import writing
from evalcli.formats.writers.writer import Writer

GROUP_BYTES = 1 << 23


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
