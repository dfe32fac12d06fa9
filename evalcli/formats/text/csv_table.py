"""CSV and TSV, as programs and spreadsheets write them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from msgspec.structs import replace

from evalcli import limits
from evalcli.doubts import doubt
from evalcli.errors import InputError, shorten
from evalcli.formats.arrow.records import to_arrow
from evalcli.formats.failures import reading
from evalcli.formats.location import Location
from evalcli.formats.table import ARRAY, Request
from evalcli.formats.text import plain
from evalcli.formats.text import table as text_table
from evalcli.formats.text.csv_cells import NUMBERS, TEXT, Abbreviated, Cells, number_kinds
from evalcli.formats.text.csv_layout import DELIMITER_NAMES, NUMBER, find_layout
from evalcli.formats.text.csv_rows import Splitter
from evalcli.formats.text.decoding import count_lines, line_chunks
from evalcli.formats.text.table import Block, TextTable, cut_blocks
from evalcli.stream import on_threads

HEAD_BYTES = 1 << 16
HEAD_LINES = 12
PLAIN_KINDS = {pa.int64(): plain.INTEGER, pa.float64(): plain.FLOAT, TEXT: plain.TEXT}
INDEX_NAME = re.compile(r"Unnamed: 0(\.[0-9]+)?|")  # what pandas makes of an index that it reads back


class CsvTable(TextTable):
    format = "CSV"
    nbytes: int

    def __init__(self, file: Location, request: Request) -> None:
        self.name, self.files, self.fields, self.request = file.name, [file], {}, request
        self.rows, self.nbytes, self.block_rows, self.cuts = 0, 0, [], []
        self._small: list[Any] = []  # the cells of a small file, which is then split only once
        head = b""
        for chunk in line_chunks(file, HEAD_BYTES):
            head += chunk
            if head.count(b"\n") >= HEAD_LINES or len(head) > limits.LINE_BYTES:
                break
        layout = find_layout(head.decode(), file.name, request.given)
        if layout is None:
            return
        self.layout, self.first_line = layout, layout.first_line
        self.splitter, titled = Splitter(file.name, head, layout, request), layout.titled
        choices = {"header": "yes" if titled else "no"} | ({"ids": "yes"} if layout.keyed else {})
        choices |= {"delimiter": DELIMITER_NAMES.get(layout.delimiter, layout.delimiter)}
        self.choices = {key: (value, "values") for key, value in choices.items()}
        self.skipped_lines = layout.skipped - titled
        names = layout.names or self.splitter.keys
        unnamed = not layout.names and not {ARRAY, "value"}.isdisjoint(request.text)
        self.cells = [Cells({"text"} if unnamed or name in request.text else set()) for name in names]
        with reading(file):
            self._scan_all()
        self.rows = sum(self.block_rows)
        super().__init__(file.name, self._schema())
        for name, index in self.positions.items():
            if INDEX_NAME.fullmatch(names[index]) and (index == 0 or names[index]):
                self.fields[name] = replace(self.fields[name], is_index=True)

    def _schema(self) -> Any:
        seen = set().union(*(cells.seen for cells in self.cells))
        comma = "comma" in seen or (
            self.splitter.delimiter == ";" and "1,234" in seen and "float" not in seen
        )
        self.types = [cells.type(comma) for cells in self.cells]
        names, keyed = self.layout.names, self.layout.keyed
        if names is None:
            self.positions = {str(at): at for at in range(keyed, len(self.cells)) if self.cells[at].seen}
            found = {self.types[index] for index in self.positions.values()}
            self.common = found.pop() if len(found) == 1 else TEXT if TEXT in found else pa.float64()
            width = len(self.positions)
            values = pa.list_(self.common, width) if width > 1 else self.common
            key = "index" if self.types[0] == pa.int64() else "id"
            return pa.schema([(key, self.types[0]), ("value", values)] if keyed else [(ARRAY, values)])
        self.positions = {
            name or f"column {at + 1}": at for at, name in enumerate(names) if name or self.cells[at].seen
        }
        if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
            where = f"{self.name}, line {self.layout.skipped}"
            raise InputError(f"{where}: two columns are named {repeated[0]!r}.")
        return pa.schema([(name, self.types[index]) for name, index in self.positions.items()])

    def blocks(self) -> Iterator[Block]:
        width, size = self.layout.width, text_table.BLOCK_BYTES
        size = max(size, min(width << 12, 1 << 22)) if width > 128 else size
        chunks = self._below(line_chunks(self.files[0], size, crlf=self.splitter.verbatim is not None))
        first = self.layout.skipped + 1
        for data, line in cut_blocks(chunks, self.name, first, self.splitter.last_record, self.cuts):
            if self.layout.delimiter == " ":
                data = b"\n".join(b"\t".join(text.split()) for text in data.split(b"\n"))
            yield Block(data, line)

    def _below(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Without the lines above the data."""
        left = self.layout.skipped
        for chunk in chunks:
            *above, rest = chunk.split(b"\n", left) if left else [chunk]
            left -= len(above)
            yield rest

    def lines(self, block: Block) -> Sequence[int]:
        return [line for line, _ in self.splitter.records(block)]

    def _split(self, block: Block, keys: Sequence[str]) -> list[Any]:
        return [self._small[int(key)] for key in keys] if self._small else self.splitter.split(block, keys)

    def _scan_all(self) -> None:
        """The first block shows what the columns hold. A later one that plainly holds the same is counted."""
        blocks, kinds, cells = self.blocks(), list[str](), []

        def glance(block: Block) -> tuple[Block, int | None]:
            return block, found.rows if (found := self.splitter.plain(block, kinds)) else None

        for block, rows in chain(map(glance, islice(blocks, 1)), on_threads(glance, blocks)):
            if rows is None:
                rows = len((cells := self._scan(block))[0])
                kinds = [each.plain_kind() for each in self.cells]
                if self.layout.names is None and plain.UNREAD in kinds[self.layout.keyed :]:
                    kinds = []  # each of those texts must still look like a number
            self.block_rows.append(rows)
            self.nbytes += len(block.data)
            if b'"' in block.data:
                self.choices = {
                    **self.choices,
                    "quotes": ("yes" if self.splitter.quoted else "no", "default"),
                }
        if len(self.block_rows) == 1 and self.nbytes < HEAD_BYTES:
            self._small = cells

    def _scan(self, block: Block) -> list[Any]:
        """Note what each column holds. Gives the cells."""
        columns = self._split(block, self.splitter.keys)
        if count_lines(block.data) > len(columns[0]):
            self._account(block)
        # Columns of scores can number thousands, so those that have only held floats are tried together.
        floats = [index for index, cells in enumerate(self.cells) if "float" in cells.seen <= NUMBERS]
        together = pa.concat_arrays([columns[index] for index in floats]).drop_null() if floats else []
        settled = set(floats) if len(together) and number_kinds(together) == {"float"} else set()
        is_matrix = self.layout.names is None and len(columns) > 1 + self.layout.keyed
        for index, (cells, column) in enumerate(zip(self.cells, columns, strict=True)):
            try:
                if index not in settled:
                    cells.see(column)
            except Abbreviated as error:
                line = self.lines(block)[column.to_pylist().index(str(error))]
                raise InputError(
                    f"{self.name}, line {line}: {shorten(str(error))!r} was abbreviated with '...' when it "
                    "was saved, so its values are lost. Save array.tolist() in each cell, or save as Parquet."
                ) from error
            if is_matrix and index >= self.layout.keyed and "text" in cells.seen:
                self._refuse_text(block, column)
        return columns

    def _account(self, block: Block) -> None:
        """Count the lines that hold no row, and doubt a quoted cell whose lines are each a whole row."""
        records = [(line, record.splitlines()) for line, record in self.splitter.records(block)]
        self.skipped_lines += count_lines(block.data) - sum(len(lines) for _, lines in records)
        long = [(line, lines) for line, lines in records if len(lines) > 1]
        widths = {text.count(self.splitter.delimiter.encode()) + 1 for _, lines in long for text in lines}
        if widths == {self.layout.width} and not self.doubts and "quotes" not in self.request.given:
            (line, lines), remedy = long[0], self.request.flag("quotes", "no")
            message = (
                f"{self.name}, line {line}: a quote makes one row of {len(lines):,} lines that would each be "
                f"a row. If quotes are plain text, pass {remedy}."
            )
            self.doubts = [doubt("quotes", message, remedy)]

    def _refuse_text(self, block: Block, column: Any) -> None:
        for line, cell in zip(self.lines(block), column.to_pylist(), strict=True):
            if cell is not None and not NUMBER.fullmatch(cell):
                fault = f"found {shorten(cell)!r}; expected a number, since the file has no header"
                raise InputError(f"{self.name}, line {line}: {fault}. Add a line of column names.")

    def parse(self, block: Block, names: Sequence[str]) -> Any:
        if self.layout.names is None:
            return self._parse_bare(block).select(list(names))
        indices = [self.positions[name] for name in names]
        return pa.Table.from_arrays(
            self._arrays(block, {at: self.types[at] for at in indices}), names=list(names)
        )

    def _arrays(self, block: Block, types: Mapping[int, Any]) -> list[Any]:
        """Some columns, by their places, in these types."""
        kinds = [
            PLAIN_KINDS.get(types[at], "") if at in types else cells.plain_kind() or plain.UNREAD
            for at, cells in enumerate(self.cells)
        ]
        if not self._small and (found := self.splitter.plain(block, kinds)):
            arrays = (to_arrow(found.columns[at]) for at in types)
            return [own.cast(TEXT) if own.type == pa.large_string() else own for own in arrays]
        columns = zip(
            types.items(), self._split(block, [self.splitter.keys[at] for at in types]), strict=True
        )
        return [self.cells[at].convert(column, type) for (at, type), column in columns]

    def _parse_bare(self, block: Block) -> Any:
        keyed = {0: self.types[0]} if self.layout.keyed else {}
        arrays = self._arrays(block, keyed | dict.fromkeys(self.positions.values(), self.common))
        keys, arrays = arrays[: len(keyed)], arrays[len(keyed) :]
        values = arrays[0]
        if len(arrays) > 1:
            by_row = np.arange(len(arrays) * len(values)).reshape(len(arrays), -1).T.reshape(-1)
            flat = pa.concat_arrays(arrays).take(to_arrow(by_row))
            values = pa.FixedSizeListArray.from_arrays(flat, len(arrays))
        return pa.Table.from_arrays([*keys, values], names=self.schema.names)
