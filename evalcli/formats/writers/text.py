"""Rows as text: CSV, TSV, JSON Lines, COCO results and CoNLL."""

import csv
import io
import os
import re
from collections.abc import Iterable
from itertools import chain
from typing import Any, BinaryIO

import msgspec
import numpy as np

from evalcli.columns import Columns, row_count, to_rows
from evalcli.formats.arrow.records import Records
from evalcli.formats.table import RECORD
from evalcli.formats.writers.writer import Writer
from evalcli.ragged import Strings, offsets_of, ranges

TEXT_BYTES = 1 << 18  # of Arrow data turned into Python objects at a time
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_JSON = msgspec.json.Encoder(enc_hook=str, decimal_format="number")


def spreadsheet_safe(text: str) -> str:
    """Text that a spreadsheet would run as a formula, with an apostrophe in front."""
    formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + text if formula and len(text) > 1 and not NUMBER.fullmatch(text) else text


class TextWriter(Writer):
    """CSV, TSV or JSON Lines."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        super().__init__(file, path)
        self.delimiter = {".csv": ",", ".tsv": "\t"}.get(os.path.splitext(path)[1].lower())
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
