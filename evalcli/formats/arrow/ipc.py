"""Arrow IPC, as a file (Feather) or as a stream (what Hugging Face's `save_to_disk` writes).

A record batch can be as large as its file, so the file is mapped, and its pages are given back after each
piece. A compressed batch can only be unpacked whole, and one in a store only fetched whole.
"""

import mmap
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from evalcli.formats.arrow.records import size_of
from evalcli.formats.arrow.table import ArrowTable
from evalcli.formats.failures import reading
from evalcli.formats.location import Location
from evalcli.formats.table import END, Piece, Plan, Request


class IpcTable(ArrowTable):
    format = "Arrow"

    def __init__(self, path: Location, request: Request) -> None:
        self.name, self.files = path.name, [path]
        with reading(path), path.open_for_arrow() as file:
            self.is_stream, self.nbytes = file.read(6) != b"ARROW1", path.size()
            file.seek(0)
            mapped = self._map()
            whole = None if mapped is None else pa.py_buffer(mapped)
            reader = self._reader(file if whole is None else pa.BufferReader(whole), [])
            super().__init__(path.name, reader.schema)
            first = islice(_batches(reader), 1)
            self.is_copied = whole is None or any(_lies_outside(batch, whole) for batch in first)
            _release(mapped)
            narrow = next((index for index, field in enumerate(self.schema) if not field.type.num_fields), 0)
            self.batch_rows: list[int] = []
            for batch in self._read(mapped, [narrow], 0):
                batch.validate()
                self.batch_rows.append(batch.num_rows)
                _release(mapped)
            self.rows = sum(self.batch_rows)

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        wanted = set(self.sources(columns))
        fields = [index for index, name in enumerate(self.schema.names) if name in wanted]
        skipped = row = 0
        while skipped < len(self.batch_rows) and row + self.batch_rows[skipped] <= start:
            row, skipped = row + self.batch_rows[skipped], skipped + 1
        return self.batch_pieces(self._slices(fields, skipped, plan), columns, plan, start - row, stop - row)

    def _slices(self, fields: list[int], skipped: int, plan: Plan) -> Iterator[Any]:
        with reading(self.files[0]):
            mapped = self._map()
            for batch in self._read(mapped, fields, skipped):
                batch.validate(full=True)  # pyarrow trusts a file's offsets otherwise
                step = Plan(plan.bytes).rows_of(size_of(batch) / max(batch.num_rows, 1))
                for first in range(0, batch.num_rows, step):
                    # A copy, so that no piece keeps the map, or a whole unpacked batch, in memory.
                    rows = [pa.concat_arrays([array]) for array in batch.slice(first, step).columns]
                    _release(mapped)
                    yield pa.RecordBatch.from_arrays(rows, schema=batch.schema)
                del batch

    def _read(self, mapped: mmap.mmap | None, fields: list[int], skipped: int) -> Iterator[Any]:
        if self.is_copied:
            with self.files[0].open_for_arrow() as file:
                yield from _batches(self._reader(file, fields), skipped)
            return
        # Asked for some of the columns, pyarrow would copy them out of the map.
        for batch in _batches(self._reader(pa.BufferReader(pa.py_buffer(mapped)), []), skipped):
            yield batch.select(fields)

    def _map(self) -> mmap.mmap | None:
        if self.files[0].url:
            return None
        with self.files[0].open() as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def _reader(self, source: Any, fields: list[int]) -> Any:
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        return (pa.ipc.open_stream if self.is_stream else pa.ipc.open_file)(source, options=options)


def _release(mapped: mmap.mmap | None) -> None:
    if mapped is not None and hasattr(mmap, "MADV_DONTNEED"):
        mapped.madvise(mmap.MADV_DONTNEED)


def _lies_outside(batch: Any, whole: Any) -> bool:
    batch.validate()
    buffers = (buffer for array in batch.columns for buffer in array.buffers() if buffer)
    return any(not 0 <= buffer.address - whole.address < whole.size for buffer in buffers)


def _batches(reader: Any, skipped: int = 0) -> Iterator[Any]:
    if hasattr(reader, "num_record_batches"):
        return map(reader.get_batch, range(skipped, reader.num_record_batches))
    return islice(reader, skipped, None)
