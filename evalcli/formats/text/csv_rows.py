"""Cutting a block of CSV into rows, and those into cells."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from evalcli.errors import InputError, shorten
from evalcli.formats.arrow.columns import contiguous
from evalcli.formats.table import Request
from evalcli.formats.text import plain
from evalcli.formats.text.csv_cells import TEXT
from evalcli.formats.text.csv_layout import TITLE, CsvLayout
from evalcli.formats.text.plain import Plain, read_plain
from evalcli.formats.text.table import Block


class Splitter:
    def __init__(self, name: str, head: bytes, layout: CsvLayout, request: Request) -> None:
        self.name, self.layout, self.request = name, layout, request
        self.delimiter = "\t" if layout.delimiter == " " else layout.delimiter
        self.quoted = request.given.get("quotes") != "no"
        # Appending repeats the header. In a single column, only a usual one can be told from a value.
        repeats = layout.titled and layout.names and (layout.width > 1 or TITLE.fullmatch(layout.names[0]))
        self.header = head.split(b"\n", layout.skipped)[layout.skipped - 1].strip() if repeats else None
        # A quote opens a quoted cell only as its first character.
        inside = b"(?<=[^" + re.escape(self.delimiter.encode()) + b'\\n])"'
        self.record = b'(?:[^"\\n]++|' + inside + b'|"(?:[^"]++|"")*+")*+\\n'
        self.record = self.record if self.quoted else b"[^\\n]*+\\n"
        self.keys = [str(index) for index in range(layout.width)]
        names = layout.names or self.keys
        # Where the header has spaces after its delimiters, the cells' are padding too.
        is_padded = f"{self.delimiter} ".encode() in (self.header or b"")
        self.verbatim = (
            str(names.index(request.verbatim)) if request.verbatim in names and not is_padded else None
        )

    def last_record(self, data: bytes) -> int:
        if b'"' not in data:
            return data.rfind(b"\n") + 1
        whole = re.match(b"(?:" + self.record + b")*+", data)
        return whole.end() if whole else 0

    def records(self, block: Block) -> Iterator[tuple[int, bytes]]:
        """Each row and its line, without empty rows and the headers that appending repeats."""
        pattern = re.compile(b"\\n++|" + self.record)  # a run of empty lines in one step
        blanks = b" \t\r\n" + self.delimiter.encode()
        line, position = block.line, 0
        while position < len(block.data):
            match = pattern.match(block.data, position)
            if match is None:
                found = shorten(block.data[position : position + 100].decode(errors="replace").split("\n")[0])
                raise InputError(
                    f"{self.name}, line {line}: a quote is never closed in {found!r}. "
                    f"If quotes are plain text, pass {self.request.flag('quotes', 'no')}."
                )
            record = match[0]
            if record.strip(blanks + b'"' * (self.layout.width > 1)) and record.strip() != self.header:
                yield line, record
            line, position = line + record.count(b"\n"), match.end()

    def _read(self, data: bytes, keys: Sequence[str]) -> list[Any]:
        if not data.strip():
            return [pa.nulls(0, TEXT) for _ in keys]
        whole = pa.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=self.keys)
        quote = self.quoted and '"'
        parsing = pa.csv.ParseOptions(delimiter=self.delimiter, quote_char=quote, newlines_in_values=True)
        as_text = pa.csv.ConvertOptions(check_utf8=False, null_values=[""], strings_can_be_null=True)
        as_text.column_types, as_text.include_columns = dict.fromkeys(keys, TEXT), keys
        table = pa.csv.read_csv(pa.BufferReader(data), whole, parsing, as_text)
        columns = list(map(contiguous, table.columns))
        padded = b" " in data or (b"\t" in data and self.delimiter != "\t")
        return [
            _stripped(each) if padded and key != self.verbatim else each
            for key, each in zip(keys, columns, strict=True)
        ]

    def split(self, block: Block, keys: Sequence[str]) -> list[Any]:
        """The cells of some columns as text, or null where empty."""
        data = block.data
        if self.last_record(data) == len(data) and not (self.header and self.header in data):
            try:
                columns = self._read(data, keys)
                if not all(column.null_count for column in columns):  # so no row is empty
                    return columns
            except pa.ArrowInvalid:
                pass
        records = list(self.records(block))
        try:
            return self._read(b"".join(record for _, record in records), keys)
        except pa.ArrowInvalid as error:
            for line, record in records:
                cells = re.sub(rb'"[^"]*"', b"", record).count(self.delimiter.encode()) + 1
                if cells != self.layout.width:
                    where, shown = f"{self.name}, line {line}", shorten(record.decode().strip())
                    message = f"{where}: found {cells} cells in {shown!r}; expected {self.layout.width}."
                    raise InputError(message) from error
            raise

    def plain(self, block: Block, kinds: Sequence[str]) -> Plain | None:
        """Only with a kind for each column, and a number among them, which shows that no row is empty."""
        known = all(kinds) and not {plain.INTEGER, plain.FLOAT}.isdisjoint(kinds)
        if not known or (self.header and self.header in block.data):
            return None
        return read_plain(block.data, "".join(kinds), self.delimiter, self.quoted)


def _stripped(cells: Any) -> Any:
    cells = pc.ascii_trim_whitespace(cells)
    return pc.if_else(pc.binary_length(cells).cast(pa.bool_()), cells, pa.nulls(len(cells), TEXT))
