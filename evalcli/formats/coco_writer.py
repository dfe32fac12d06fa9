"""Detections out to a COCO results list."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import msgspec
import numpy as np

from evalcli.columns import Columns, row_count, to_rows
from evalcli.formats.atomic import replacing
from evalcli.formats.coco import RECORD
from evalcli.formats.failures import writing

_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])


class CocoWriter:
    """Each row becomes a record. The other columns replace or add keys in that of a `RECORD` column."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self.file, self.path, self.started = file, path, False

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
            data = msgspec.json.encode(rows)[1:-1]
        self.put((b"," if self.started else b"") + data)
        self.started = True

    def put(self, data: bytes) -> None:
        with writing(self.path):
            self.file.write(data)


@contextmanager
def open_coco_writer(path: str) -> Iterator[CocoWriter]:
    with replacing(path) as file:
        writer = CocoWriter(file, path)
        writer.put(b"[")
        yield writer
        writer.put(b"]\n")
