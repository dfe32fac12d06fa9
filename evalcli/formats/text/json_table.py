"""JSON Lines and JSON lists of records, streamed; other JSON that holds a table, whole."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from evalcli import limits
from evalcli.errors import InputError, shorten
from evalcli.formats.arrays.memory import members_of
from evalcli.formats.arrays.table import ArrayTable
from evalcli.formats.arrow.columns import contiguous, to_column
from evalcli.formats.entities.values import as_records
from evalcli.formats.failures import reading
from evalcli.formats.location import Location
from evalcli.formats.table import ARRAY, Request, Table
from evalcli.formats.text import json_blocks
from evalcli.formats.text import table as text_table
from evalcli.formats.text.decoding import check_nesting, json_brackets, json_values, read_utf8, utf8_chunks
from evalcli.formats.text.table import Block, TextTable, cut_blocks

DIGITS = bytes(ord("0") if byte in b"0123456789" else byte if byte == ord(".") else 32 for byte in range(256))
ID_LIKE = re.compile(r"[0-9/]|\.[A-Za-z]{3,4}$")
HELD_IDS = 1 << 20  # up to so many are kept, which spares pairing two passes over the file
SHAPES = 'Expected JSON Lines, a list, or an object of equally long lists such as {"label": [...]}.'


def open_json(file: Location, request: Request) -> Table:
    head = next(utf8_chunks(file, text_table.BLOCK_BYTES), b"")
    start = re.match(rb"\s*(\[\s*[{\]]|\{|$)", head)
    several = bool(start) and (json_brackets(head)[1][:-1] == 0).any()  # values, as in JSON Lines
    is_list, is_document = bool(start and start[1].startswith(b"[")), file.ending == ".json"
    if is_list and not is_document:  # the first line can be longer than the head
        several = several or any(b"]\n[" in chunk for chunk in utf8_chunks(file, text_table.BLOCK_BYTES))
    if is_list and not several:
        return JsonTable(file, request.text, listed=True)
    if start and not is_list and (not start[1] or not is_document or several):
        return JsonTable(file, request.text, listed=False)
    values = [value for _, value in json_values(read_utf8(file, limits.RECORD_BYTES), 1, file)]
    if (
        "entities" in request.contents
        and len(values) == 1
        and (rows := as_records(values[0])) is not values[0]
    ):
        if isinstance(values[0], dict) and rows[0] is values[0]:
            return JsonTable(file, request.text, listed=False)
        return ArrayTable(file.name, "JSON", members_of(rows, file.name), [file])
    columns = _columns(values[0], file.name) if len(values) == 1 and is_document else {ARRAY: values}
    if columns is None or (len(values) > 1 and start and not is_list):
        return JsonTable(file, request.text, listed=False)
    return ArrayTable(file.name, "JSON", members_of(columns, file.name), [file])


def _columns(value: Any, path: str) -> Any:
    """The table in a whole document, or None if it is one record."""
    if isinstance(value, list):
        return {ARRAY: value}
    if not isinstance(value, dict) or not value:
        raise InputError(f"{path} holds {shorten(json.dumps(value))}. {SHAPES}")
    columns = list(value.values())
    if _is_by_id(value):
        if all(isinstance(row, dict) for row in columns):
            return [{_key_column(value): key} | row for key, row in value.items()]
        return {_key_column(value): list(value), "value": columns}
    alike = all(isinstance(column, dict) and list(column) == list(columns[0]) for column in columns)
    if alike and _are_ids(columns[0]):  # pandas' default
        by_name = {name: list(column.values()) for name, column in value.items()}
        return {_key_column(columns[0]): list(columns[0])} | by_name
    names, rows = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [dict(zip(map(str, names), row, strict=False)) for row in rows]  # pandas' "split"
    lists = {name: column for name, column in value.items() if isinstance(column, list)}
    records = [rows for rows in lists.values() if rows and all(isinstance(row, dict) for row in rows)]
    if len(records) == 1 and sum(len(column) == len(records[0]) for column in lists.values()) == 1:
        return records[0]
    if len(lists) < len(value) and len({len(column) for column in lists.values()}) == len(lists):
        limits.check(len(value), limits.COLUMNS, "columns", path)
        return None
    return lists


def _are_ids(keys: Collection[str]) -> bool:
    """Numbers and file names, as against the names of columns."""
    return bool(keys) and all(ID_LIKE.search(key) for key in keys)


def _is_by_id(value: dict[str, Any]) -> bool:
    """Whether the keys name rows. Columns can be numbered too, but are fewer than their rows."""
    first = next(iter(value.values()))
    if isinstance(first, dict):
        return _are_ids(value) and (not _are_ids(first) or len(value) > len(first))
    return _are_ids(value) and len(value) > (len(first) if isinstance(first, list) else 1)


def _key_column(keys: Collection[str]) -> str:
    return "index" if all(map(str.isdigit, keys)) else "id"


class JsonTable(TextTable):
    format = "JSON"

    def __init__(self, file: Location, text: Sequence[str], listed: bool) -> None:
        self.name, self.files, self.listed = file.name, [file], listed
        self.block_rows, self.cuts, self.nbytes, self.fields = [], [], 0, {}
        record, ids, total = pa.struct([]), list[Any](), 0
        with reading(file):
            for block in self.blocks():
                rows, found, own = self._scan(block)
                ids.append(own if (total := total + rows) <= HELD_IDS else None)
                record = json_blocks.unify(record, found)
                limits.check(record.num_fields, limits.COLUMNS, "columns", file)
                self.block_rows.append(rows)
                self.nbytes += len(block.data)
        self.rows = total
        types = {field.name: field.type for field in record}
        types |= {name: json_blocks.TEXT for name in text if name in types and not types[name].num_fields}
        if self.rows:
            super().__init__(file.name, pa.schema(types.items()))
            if types.get("id") == pa.int64() and all(own is not None for own in ids):
                self.held = {"id": ids}

    def blocks(self) -> Iterator[Block]:
        chunks, line, closed = utf8_chunks(self.files[0], text_table.BLOCK_BYTES), 1, not self.listed
        before, _, first = next(chunks).partition(b"[") if self.listed else (b"", b"", next(chunks, b""))
        line += before.count(b"\n")
        for block in cut_blocks(chain([first], chunks), self.name, line, _last_object, self.cuts):
            if self.listed:
                closed = block.data.strip() == b"]"
                block = Block(b"", block.line) if closed else _without_commas(block)
            if block.data.strip():
                yield block
        if not closed:
            raise InputError(f"{self.name} is truncated: its list is never closed with ].")

    def _scan(self, block: Block) -> tuple[int, Any, Any]:
        """The number of its records, their struct type, and their ids if those are whole numbers."""
        objects = check_nesting(*block, self.name)
        # pyarrow would round an integer too long for 64 bits.
        if block.data.lstrip().startswith(b"{") and b" " + b"0" * 19 not in block.data.translate(DIGITS):
            with suppress(pa.ArrowInvalid):
                if (table := json_blocks.read_objects(block.data)).num_rows == objects:
                    ids = table["id"] if "id" in table.column_names else None
                    whole = ids is not None and ids.type == pa.int64() and not ids.null_count
                    own = to_column(contiguous(ids)).copy() if whole else None
                    return objects, json_blocks.without_dates(pa.struct(list(table.schema))), own
        records = self._records(block)
        return len(records), json_blocks.type_of(records), None

    def _records(self, block: Block) -> list[dict[str, Any]]:
        records = []
        for line, value in json_values(*block, self.name):
            if not isinstance(value, dict):
                where, found = f"{self.name}, line {line}", shorten(json.dumps(value))
                raise InputError(f"{where}: found {found}; expected an object, as on the lines before.")
            records.append(value)
        return records

    def parse(self, block: Block, names: Sequence[str]) -> Any:
        fields = [self.schema.field(name) for name in names]
        try:
            return json_blocks.read_objects(block.data, pa.schema(fields))
        except pa.ArrowInvalid:  # such as numbers in a column that is text elsewhere
            rows = json_blocks.from_python(self._records(block), pa.struct(fields))
            return pa.Table.from_struct_array(rows)

    def lines(self, block: Block) -> Sequence[int]:
        return [line for line, _ in json_values(*block, self.name)]


def _last_object(data: bytes) -> int:
    positions, depths = json_brackets(data)
    ends = positions[depths == 0]
    if len(ends):
        return int(ends[-1]) + 1
    return len(data) if len(data) > 1 << 16 and depths.max(initial=0) > limits.NESTING else 0


def _without_commas(block: Block) -> Block:
    """Part of a list, with blanks for the comma before each of its items."""
    data = np.frombuffer(block.data, np.uint8).copy()
    positions, depths = json_brackets(block.data)
    commas = np.flatnonzero(data == ord(","))
    data[commas[np.append(0, depths)[np.searchsorted(positions, commas)] == 0]] = ord(" ")
    return Block(data.tobytes(), block.line)
