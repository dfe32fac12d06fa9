"""JSON objects, one after another, as Arrow data whose types do not depend on which objects came first."""

import json
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from evalcli.formats.arrow.records import buffer_of
from evalcli.formats.text.decoding import without_escapes
from evalcli.formats.values import flattened, texts

TEXT = pa.string()
_SPELLINGS = (b'"', b"[", b"]", b"{}", b"0123456789", b", \t\n")
_QUOTE, _OPEN, _CLOSE, _BRACE, _DIGIT, _GAP, _OTHER = range(len(_SPELLINGS) + 1)
_KINDS = bytes(
    next((kind for kind, own in enumerate(_SPELLINGS) if byte in own), _OTHER) for byte in range(256)
)
_DTYPES = {pa.bool_(): "?", pa.int64(): "i8", pa.float64(): "f8"}


def read_objects(data: bytes, schema: Any = None) -> Any:
    """With a `schema`, its keys alone. Raises ArrowInvalid where values do not fit one type."""
    others = "infer" if schema is None else "ignore"
    options = pa.json.ParseOptions(schema, newlines_in_values=True, unexpected_field_behavior=others)

    def read(data: bytes) -> Any:
        whole = pa.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        return pa.json.read_json(pa.BufferReader(data), read_options=whole, parse_options=options)

    try:
        return read(data)
    except pa.ArrowInvalid:
        if len(respelt := _as_texts(data)) == len(data):
            raise
    return read(respelt)


def _as_texts(data: bytes) -> bytes:
    """With quotes round the whole numbers in lists such as [0, 3, "PER"], so that pyarrow can take them."""
    kinds = np.frombuffer((b" %b " % without_escapes(data)).translate(_KINDS), np.uint8)
    marks = np.flatnonzero(kinds < _DIGIT)
    quotes = kinds[marks] == _QUOTE
    inside = np.logical_xor.accumulate(quotes)
    brackets = np.append(0, marks[~(inside | quotes)])
    has_text = np.diff(np.searchsorted(marks[quotes], brackets)) > 0
    is_mixed = np.append((kinds[brackets[:-1]] == _OPEN) & (kinds[brackets[1:]] == _CLOSE) & has_text, False)
    runs = np.flatnonzero(np.diff(kinds == _DIGIT)).reshape(-1, 2)  # of digits, as slices of `data`
    is_whole = (kinds[runs[:, 0]] != _OTHER) & (kinds[runs[:, 1] + 1] != _OTHER)
    is_bare = np.searchsorted(marks[quotes], runs[:, 0], side="right") % 2 == 0
    runs = runs[is_whole & is_bare & is_mixed[np.searchsorted(brackets, runs[:, 0], side="right") - 1]]
    return np.insert(np.frombuffer(data, np.uint8), runs.reshape(-1), ord('"')).tobytes()


def without_dates(type: Any) -> Any:
    """pyarrow takes text that looks like a date for a timestamp."""
    if pa.types.is_list(type):
        return pa.list_(without_dates(type.value_type))
    if pa.types.is_struct(type):
        return pa.struct([(field.name, without_dates(field.type)) for field in type])
    return TEXT if pa.types.is_timestamp(type) else type


def unify(first: Any, second: Any) -> Any:
    """The type that holds both. Text holds anything, as JSON."""
    if first == second or pa.types.is_null(second):
        return first
    if pa.types.is_null(first):
        return second
    if {first, second} == {pa.int64(), pa.float64()}:
        return pa.float64()
    if pa.types.is_list(first) and pa.types.is_list(second):
        return pa.list_(unify(first.value_type, second.value_type))
    if pa.types.is_struct(first) and pa.types.is_struct(second):
        types = {field.name: field.type for field in first}
        for field in second:
            types[field.name] = unify(types.get(field.name, field.type), field.type)
        return pa.struct(types.items())
    return TEXT


def type_of(values: list[Any]) -> Any:
    """The type that holds all these Python values."""
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    if kinds == {list}:
        return pa.list_(type_of(flattened(present).values))
    if kinds == {dict}:
        keys: dict[str, list[Any]] = {}
        for value in present:
            for key, item in value.items():
                keys.setdefault(str(key), []).append(item)
        return pa.struct([(key, type_of(items)) for key, items in keys.items()])
    if kinds == {int}:  # longer ones are ids, which float64 would make equal
        return pa.int64() if min(present) >= -(2**63) and max(present) < 2**63 else TEXT
    if kinds <= {int, float}:
        return pa.float64() if kinds else pa.null()
    return pa.bool_() if kinds == {bool} else TEXT


def from_python(values: list[Any], type: Any) -> Any:
    """An Arrow array of a type that holds them. Built from buffers: `pyarrow.array` would import pandas."""
    if pa.types.is_null(type):
        return pa.nulls(len(values))
    parts, children = [], None
    if pa.types.is_struct(type):
        children = [from_python([(row or {}).get(part.name) for row in values], part.type) for part in type]
    elif pa.types.is_list(type):
        lists = flattened(values)
        parts, children = [lists.offsets.astype(np.int32)], [from_python(lists.values, type.value_type)]
    elif type == TEXT:
        text = texts(values, partial(json.dumps, default=str))
        parts = [text.offsets.astype(np.int32), text.values]
    else:
        parts = [np.array([0 if value is None else value for value in values], _DTYPES[type])]
    valid = np.array([value is not None for value in values], bool)
    return pa.Array.from_buffers(type, len(values), list(map(buffer_of, [valid, *parts])), children=children)
