"""Tables made of named arrays, on disk or in memory."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from evalcli.columns import Column, Columns
from evalcli.errors import InputError
from evalcli.formats.arrow.records import Records
from evalcli.formats.location import Location
from evalcli.formats.table import ARRAY, END, ROWS, Field, Kind, Piece, Plan, Shape, Table, host_bytes
from evalcli.ragged import Array, Ragged, Strings

Allocate: TypeAlias = Callable[[int], Array]
Read: TypeAlias = Callable[[slice], Any]

BFLOAT16 = np.dtype("V2")  # NumPy has no such type, and saves the one that JAX adds as two raw bytes
KINDS: dict[str, Kind] = {"b": "bool", "i": "int", "u": "int", "f": "float", **dict.fromkeys("USTM", "text")}


class Member(ABC):
    """One array of a table."""

    rows: int
    shape: Shape  # of one row
    dtype: np.dtype[Any]
    nbytes: int
    breaks: Sequence[int] = ()  # the rows where the shape changes

    @abstractmethod
    def read(self, start: int, stop: int, allocate: Allocate) -> Column: ...

    def reads(self, spans: Iterator[tuple[int, int]], allocate: Allocate) -> Iterator[Read]:
        """For each of a run of adjacent spans, a function that gives rows counted from its start."""
        for start, _ in spans:
            yield partial(self._read_from, start, allocate)

    def first_row(self) -> "Member":
        """As an array of its own."""
        return Held(as_column(self.read(0, 1, host_bytes)[0]))

    def _read_from(self, first: int, allocate: Allocate, rows: slice) -> Column:
        return self.read(first + rows.start, first + rows.stop, allocate)


class Held(Member):
    """A column that is already in memory, on the host or on a GPU."""

    def __init__(self, column: Column) -> None:
        self.column, self.rows, self.nbytes = column, len(column), column.nbytes
        depth = 0
        while isinstance(column, Ragged) and not isinstance(column, Strings):
            column, depth = column.values, depth + 1
        text = isinstance(column, Strings)
        self.shape = (None,) * depth + (() if text else column.shape[1:])
        self.dtype = np.dtype(str) if text else column.dtype

    def read(self, start: int, stop: int, allocate: Allocate) -> Column:
        return self.column[start:stop]


class ArrayTable(Table):
    """`rows` is the commonest length. Members of another length are an error only when asked for."""

    def __init__(
        self, name: str, format: str, members: Mapping[str, Member], files: Sequence[Location] = ()
    ) -> None:
        if not members:
            raise InputError(f"{name} holds no arrays.")
        self.name, self.format, self.members, self.files, self.fields = name, format, members, files, {}
        self.sources: dict[str, tuple[str, tuple[str, ...]]] = {}  # the member, and the way into its records
        for key, member in members.items():
            for path, dtype, shape in _leaves(member.dtype, member.shape):
                column = ".".join(path if key == ARRAY and path else (key, *path))
                kind, stored = KINDS.get(dtype.kind, "other"), dtype.name
                if dtype == BFLOAT16:
                    kind, stored = "float", "bfloat16"
                self.fields[column] = Field(column, kind, shape, stored=stored)
                self.sources[column] = key, path
        votes = Counter(member.rows for member in members.values() if member.shape or member.rows != 1)
        main = max(members.values(), key=lambda member: (votes[member.rows], member.nbytes))
        self.rows: int = main.rows
        self.nbytes = sum(member.nbytes for member in members.values())

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        self.require(columns)
        names = [name for name in columns if name in self.fields]
        aligned = (name for name, (key, _) in self.sources.items() if self.members[key].rows == self.rows)
        whole = [name for name in aligned if self.fields[name].kind != "other"] if ROWS in columns else []
        members = {self.sources[name][0]: self._usable(name) for name in (*names, *whole)}
        row_bytes = sum(member.nbytes for member in members.values()) / max(self.rows, 1)
        stop = min(stop, self.rows)
        breaks = sorted({row for member in members.values() for row in member.breaks if start < row < stop})
        step = plan.rows_of(row_bytes)

        def spans() -> Iterator[tuple[int, int]]:
            for first, last in pairwise([start, *breaks, stop]):
                yield from ((row, min(row + step, last)) for row in range(first, last, step))

        def read(reads: Sequence[Read], start: int, stop: int) -> Columns:
            arrays = {key: read(slice(start, stop)) for key, read in zip(members, reads, strict=True)}
            found = {name: self._column(arrays, name) for name in dict.fromkeys((*names, *whole))}
            if ROWS in columns:
                found[ROWS] = Records.of({name: found[name] for name in whole})
            return {name: found[name] for name in columns}

        streams = [member.reads(spans(), plan.allocate) for member in members.values()]
        for (first, last), *reads in zip(spans(), *streams, strict=True):
            yield Piece(last - first, int(row_bytes * (last - first)), partial(read, reads))

    def class_names(self) -> list[str] | None:
        """Those of an archive that keeps them beside its rows."""
        for key in ("classes", "class_names", "classnames", "label_names", "target_names"):
            field = self.fields.get(key)
            if field and field.kind == "text" and not field.shape and self.members[key].rows != self.rows:
                member = self.members[key]
                names: list[str] = self._column({key: member.read(0, member.rows, host_bytes)}, key).tolist()
                return names
        return None

    def _usable(self, name: str) -> Member:
        member = self.members[self.sources[name][0]]
        if member.rows != self.rows:
            other = next(key for key, other in self.members.items() if other.rows == self.rows)
            found = f"{name!r} has {member.rows:,} rows but {other!r} has {self.rows:,}"
            raise InputError(f"{self.name}: {found}; expected the same number.")
        if self.fields[name].kind == "other" and not member.dtype.hasobject:
            raise InputError(f"{self.name}: {name!r} holds {member.dtype}; expected real numbers or text.")
        return member

    def _column(self, arrays: Columns, name: str) -> Column:
        key, path = self.sources[name]
        array = arrays[key]
        for part in path:
            array = array[part]
        return as_column(array) if isinstance(array, np.ndarray) else array


def _leaves(dtype: np.dtype[Any], shape: Shape) -> Iterator[tuple[tuple[str, ...], np.dtype[Any], Shape]]:
    if dtype.names is None:
        yield (), dtype, shape
    for name in dtype.names or ():
        for path, leaf, inner in _leaves(dtype[name].base, shape + dtype[name].shape):
            yield (name, *path), leaf, inner


def common_shape(first: Shape, second: Shape) -> Shape:
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))


def repeated(text: str, rows: int) -> Strings:
    values = Strings.of([text]).values
    return Strings(np.tile(values, rows), np.arange(rows + 1) * len(values))


def nested(values: Column, shape: Sequence[int]) -> Column:
    """A flat column as lists within lists."""
    for axis in range(len(shape) - 1, 0, -1):
        values = Ragged(values, np.arange(math.prod(shape[:axis]) + 1) * shape[axis])
    return values


def as_column(array: Array) -> Column:
    """Any NumPy array in the form that tables promise."""
    dtype = array.dtype
    if KINDS.get(dtype.kind) == "text":
        return nested(_strings(array.reshape(-1)), array.shape)
    if dtype == BFLOAT16:
        return np.left_shift(np.ascontiguousarray(array).view("<u2"), 16, dtype=np.uint32).view(np.float32)
    return np.require(array, np.float64 if dtype.itemsize > 8 else dtype.newbyteorder("="), ["C", "A", "E"])


def _strings(array: Array) -> Strings:
    if array.dtype.kind not in "US" or not array.itemsize:
        return Strings.of(map(str, array))
    array = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
    unit = np.dtype(np.uint32 if array.dtype.kind == "U" else np.uint8)
    codes = array.view(unit).reshape(len(array), array.itemsize // unit.itemsize)
    if array.dtype.kind == "U" and codes.max(initial=0) > 127:
        valid = np.where(codes > 0x10FFFF, np.uint32(0xFFFD), codes)
        return Strings.of(valid.view(array.dtype).reshape(-1).tolist())
    lengths = np.strings.str_len(array)
    return Strings.from_lengths(codes[np.arange(codes.shape[1]) < lengths[:, None]].astype(np.uint8), lengths)
