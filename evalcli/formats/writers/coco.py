"""Detections out to a COCO results list."""

import msgspec
import numpy as np

from evalcli.columns import Columns, row_count, to_rows
from evalcli.formats.table import RECORD
from evalcli.formats.writers.base import Writer

_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])


class CocoWriter(Writer):
    """Each row becomes a record. The other columns replace or add keys in that of a `RECORD` column."""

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
        self.put((b"," if self.started else b"[") + data)
        self.started = True

    def finish(self) -> None:
        self.put(b"]\n" if self.started else b"[]\n")
