"""JSON Lines and JSON lists of records, streamed; other JSON that holds a table, whole."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from evalcli import limits
from evalcli.errors import InputError, shorten
from evalcli.formats import json_blocks, text_table
from evalcli.formats.arrays import ArrayTable
from evalcli.formats.failures import reading
from evalcli.formats.memory import members_of
from evalcli.formats.paths import ending
from evalcli.formats.table import ARRAY, Table
from evalcli.formats.text import json_brackets, open_utf8, read_utf8
from evalcli.formats.text_table import Block, TextTable, cut_blocks
from evalcli.ragged import Array

DIGITS = bytes(ord("0") if byte in b"0123456789" else byte if byte == ord(".") else 32 for byte in range(256))
ID_LIKE = re.compile(r"[0-9/]|\.[A-Za-z]{3,4}$")
SHAPES = 'Expected JSON Lines, a list, or an object of equally long lists such as {"label": [...]}.'


def open_json(path: str, text: Sequence[str]) -> Table:
    with open_utf8(path) as file:
        head = file.read(text_table.BLOCK_BYTES)
    start = re.match(rb"\s*(\[\s*[{\]]|\{|$)", head)
    if start and start[1].startswith(b"["):
        return JsonTable(path, text, listed=True)
    if start and (not start[1] or ending(path) != ".json" or _count_values(head) > 1):
        return JsonTable(path, text, listed=False)
    data = read_utf8(path, limits.RECORD_BYTES)
    values = [value for _, value in _values(Block(data, 1), path)]
    columns = _columns(values[0], path) if len(values) == 1 and ending(path) == ".json" else {ARRAY: values}
    if columns is None or (len(values) > 1 and start):
        return JsonTable(path, text, listed=False)
    return ArrayTable(path, "JSON", members_of(columns, path))


def _count_values(data: bytes) -> int:
    depths = json_brackets(data)[1]
    return int(np.count_nonzero(depths[:-1] == 0)) + 1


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
    if all(isinstance(column, dict) and list(column) == list(columns[0]) for column in columns) and _are_ids(
        columns[0]
    ):  # pandas' default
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


def _values(block: Block, path: str) -> Iterator[tuple[int, Any]]:
    """Each value and its line, by Python's parser, which takes NaN and says where a fault is."""
    _check_nesting(block, json_brackets(block.data), path)
    text, line, done = block.data.decode(), block.line, 0
    decoder, filled, position = json.JSONDecoder(), re.compile(r"\S"), 0
    while found := filled.search(text, position):
        position = found.start()
        line, done = line + text.count("\n", done, position), position
        try:
            value, position = decoder.raw_decode(text, position)
        except ValueError as error:
            at = getattr(error, "pos", position)
            if not text[at:].strip() or text[at - 1 : at + 1] == "\n{":
                at = len(text[:at].rstrip())  # the line before was cut short
            line += text.count("\n", done, at)
            raise InputError(
                f"{path}, line {line}: not valid JSON near {text[max(at - 20, 0) : at + 20]!r}: "
                f"{getattr(error, 'msg', error)}."
            ) from error
        yield line, value


def _check_nesting(block: Block, brackets: tuple[Array, Array], path: str) -> None:
    positions, depths = brackets
    if depths.max(initial=0) > limits.NESTING:
        line = block.line + block.data.count(b"\n", 0, positions[np.argmax(depths > limits.NESTING)])
        raise InputError(
            f"{path}, line {line}: values nested more than {limits.NESTING} deep, or not closed."
        )


class JsonTable(TextTable):
    format = "JSON"

    def __init__(self, path: str, text: Sequence[str], listed: bool) -> None:
        self.name, self.listed = path, listed
        self.block_rows, self.cuts, self.nbytes = [], [], 0
        types: dict[str, Any] = {}
        with reading(path):
            for block in self.blocks():
                rows, found = self._scan(block)
                types = json_blocks.unify_keys([types, found])
                limits.check(len(types), limits.COLUMNS, "columns", path)
                self.block_rows.append(rows)
                self.nbytes += len(block.data)
        self.rows = sum(self.block_rows)
        if not types and not self.rows:
            self.fields, self.files = {}, [path]
            return
        types |= {name: json_blocks.TEXT for name in text if name in types and not types[name].num_fields}
        super().__init__(path, pa.schema(types.items()))

    def blocks(self) -> Iterator[Block]:
        with open_utf8(self.name) as file:
            line = 1
            while self.listed and (byte := file.read(1)) not in (b"[", b""):
                line += byte == b"\n"
            closed = not self.listed
            for block in cut_blocks(file, self.name, line, text_table.BLOCK_BYTES, _last_object, self.cuts):
                if self.listed:
                    closed = block.data.strip() == b"]"
                    block = Block(b"", block.line) if closed else _without_commas(block)
                if block.data.strip():
                    yield block
        if not closed:
            raise InputError(f"{self.name} is truncated: its list is never closed with ].")

    def _scan(self, block: Block) -> tuple[int, dict[str, Any]]:
        brackets = json_brackets(block.data)
        _check_nesting(block, brackets, self.name)
        objects = int(np.count_nonzero(brackets[1] == 0))
        # pyarrow would round an integer too long for 64 bits.
        plain = block.data.lstrip().startswith(b"{") and b" " + b"0" * 19 not in block.data.translate(DIGITS)
        try:
            table = json_blocks.read_objects(block.data) if plain else None
        except pa.ArrowInvalid:
            table = None
        if table is not None and table.num_rows == objects:
            return objects, {field.name: json_blocks.without_dates(field.type) for field in table.schema}
        records = self._records(block)
        return len(records), json_blocks.fields_of(json_blocks.type_of(records))

    def _records(self, block: Block) -> list[dict[str, Any]]:
        records = []
        for line, value in _values(block, self.name):
            if not isinstance(value, dict):
                found = shorten(json.dumps(value))
                raise InputError(
                    f"{self.name}, line {line}: found {found}; expected an object, as on the lines before."
                )
            records.append(value)
        return records

    def parse(self, block: Block, names: Sequence[str]) -> Any:
        types = {name: self.schema.field(name).type for name in names}
        try:
            return json_blocks.read_objects(block.data, types)
        except pa.ArrowInvalid:  # such as numbers in a column that is text elsewhere
            return json_blocks.from_python(self._records(block), types)

    def lines(self, block: Block) -> Sequence[int]:
        return [line for line, _ in _values(block, self.name)]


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
