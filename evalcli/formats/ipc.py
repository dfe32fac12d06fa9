"""Arrow IPC, as a file (Feather) or as a stream (what Hugging Face's `save_to_disk` writes)."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from evalcli.formats.arrow_table import ArrowTable
from evalcli.formats.failures import reading
from evalcli.formats.table import Piece, Plan


class IpcTable(ArrowTable):
    format = "Arrow"

    def __init__(self, path: str) -> None:
        # A map lets counting skip the data; reading uses none, since it would stay resident.
        with reading(path), pa.memory_map(path) as source:
            super().__init__(path, _reader(source, []).schema)
            self.batch_rows: list[int] = []
            first = 0
            for batch in _batches(_reader(source, [0])):
                batch.validate()
                self.batch_rows.append(batch.num_rows)
                first += batch.get_total_buffer_size()
            self.rows = sum(self.batch_rows)
            self.nbytes = max(source.size(), first)

    def pieces(
        self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int | None = None
    ) -> Iterator[Piece]:
        wanted = set(self.sources(columns))
        fields = [index for index, name in enumerate(self.schema.names) if name in wanted]
        skipped = row = 0
        while skipped < len(self.batch_rows) and row + self.batch_rows[skipped] <= start:
            row, skipped = row + self.batch_rows[skipped], skipped + 1
        stop = None if stop is None else stop - row
        return self.batch_pieces(self._checked(fields, skipped), columns, plan, start - row, stop)

    def _checked(self, fields: list[int], skipped: int) -> Iterator[Any]:
        with reading(self.name), pa.OSFile(self.name) as source:
            for batch in _batches(_reader(source, fields), skipped):
                batch.validate(full=True)  # pyarrow trusts a file's offsets otherwise
                yield batch


def _reader(source: Any, fields: list[int]) -> Any:
    is_file = source.read_at(6, 0) == b"ARROW1"
    source.seek(0)
    options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(source, options=options)


def _batches(reader: Any, skipped: int = 0) -> Iterator[Any]:
    if hasattr(reader, "num_record_batches"):
        return map(reader.get_batch, range(skipped, reader.num_record_batches))
    return (batch for index, batch in enumerate(reader) if index >= skipped)
