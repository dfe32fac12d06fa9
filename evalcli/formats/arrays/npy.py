"""NumPy's .npy: one array, or several appended to one file."""

import ast
import math
import os
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import lru_cache
from itertools import accumulate
from typing import IO, Any

import numpy as np

from evalcli import limits
from evalcli.errors import InputError
from evalcli.formats.arrays.table import Allocate, ArrayTable, Member, Read, common_shape
from evalcli.formats.failures import damaged, pickled
from evalcli.formats.location import Location
from evalcli.formats.table import ARRAY, Request, host_bytes
from evalcli.ragged import Array

MAGIC = b"\x93NUMPY"
SLAB_BYTES = 1 << 25  # of a Fortran-ordered array, turned into rows at a time
READ_BYTES = 1 << 22
SEEK_BYTES = 1 << 14  # reading this much costs about as much as skipping it


class Stored(Member):
    """An array whose bytes lie in a file from `offset` on."""

    def __init__(
        self, path: Location, offset: int, dtype: np.dtype[Any], shape: tuple[int, ...], fortran: bool = False
    ) -> None:
        self.path, self.offset, self.dtype, self.full_shape = path, offset, dtype, shape
        self.rows = shape[0] if shape else 1
        self.shape: tuple[int, ...] = shape[1:]
        self.fortran = fortran and len(shape) > 1
        self.row_bytes = math.prod(self.shape) * dtype.itemsize
        self.nbytes = self.rows * self.row_bytes
        if not self.nbytes:  # the file's size bounds every other shape
            limits.check(math.prod(filter(None, shape)), limits.EXPANDED_VALUES, "empty places", path)

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return self.path.open()

    def read(self, start: int, stop: int, allocate: Allocate) -> Array:
        with self.open() as file:
            return self.read_rows(file, start, stop, allocate)

    def reads(self, spans: Iterator[tuple[int, int]], allocate: Allocate) -> Iterator[Read]:
        return self.read_ahead(spans, allocate) if self.fortran else super().reads(spans, allocate)

    def read_ahead(self, spans: Iterator[tuple[int, int]], allocate: Allocate) -> Iterator[Read]:
        """Read in order on this thread, where rows cannot be had cheaply on their own."""
        ahead = SLAB_BYTES // max(self.row_bytes, 1) if self.fortran else 0
        first = last = 0
        with self.open() as file:
            for start, stop in spans:
                if stop > last:
                    first, last = start, min(max(stop, start + ahead), self.rows)
                    slab = self.read_rows(file, first, last, allocate)
                yield slab[start - first : stop - first].__getitem__

    def read_rows(self, file: IO[bytes], start: int, stop: int, allocate: Allocate) -> Array:
        shape = (stop - start, *self.shape)
        size = (stop - start) * self.row_bytes
        if not size:
            return np.zeros(shape, self.dtype)
        if self.fortran:
            return self._read_columns(file, start, stop).view(self.dtype).reshape(shape[::-1]).T
        data = allocate(size)[:size]
        self._fill(file, start * self.row_bytes, data)
        return data.view(self.dtype).reshape(shape)

    def _read_columns(self, file: IO[bytes], start: int, stop: int) -> Array:
        item = self.dtype.itemsize
        stride, width = self.rows * item, (stop - start) * item
        columns = np.empty((math.prod(self.shape), width), np.uint8)
        if stride - width > SEEK_BYTES:
            for index, column in enumerate(columns):
                self._fill(file, index * stride + start * item, column)
            return columns
        step = max(READ_BYTES // stride, 1)
        for index in range(0, len(columns), step):
            block = np.empty((min(step, len(columns) - index), stride), np.uint8)
            self._fill(file, index * stride, block.reshape(-1))
            columns[index : index + step] = block[:, start * item : stop * item]
        return columns

    def _fill(self, file: Any, position: int, data: Array) -> None:
        file.seek(self.offset + position)
        if file.readinto(data.data) < len(data):
            raise damaged(self.path, "its data ends too soon")

    def first_row(self) -> "Stored":
        assert self.rows == 1
        return Stored(self.path, self.offset, self.dtype, self.shape, self.fortran)

    def whole(self) -> Array:
        return self.read(0, self.rows, host_bytes).reshape(self.full_shape)


class Appended(Member):
    """What `numpy.save` leaves when it is called on one open file for each batch."""

    def __init__(self, parts: list[Stored]) -> None:
        self.parts, first = parts, parts[0]
        self.starts = [0, *accumulate(part.rows for part in parts)]
        self.rows, self.shape, self.dtype = self.starts[-1], first.shape, first.dtype
        self.nbytes = sum(part.nbytes for part in parts)
        for number, part in enumerate(parts, 1):
            alike = part.dtype == first.dtype or part.dtype.kind == first.dtype.kind != "V"
            if not alike or len(part.shape) != len(first.shape):
                raise InputError(
                    f"{first.path} holds {len(parts):,} arrays that are not batches of one: the first is "
                    f"{first.dtype} {first.full_shape} and number {number} is {part.dtype} "
                    f"{part.full_shape}. Save them to separate files, or by name with numpy.savez."
                )
            self.shape = common_shape(self.shape, part.shape)
        forms = [(part.shape, part.dtype) for part in parts]
        self.breaks = [self.starts[at] for at in range(1, len(parts)) if forms[at] != forms[at - 1]]

    def read(self, start: int, stop: int, allocate: Allocate) -> Array:
        index = min(bisect_right(self.starts, start), len(self.parts)) - 1
        arrays: list[Array] = []
        with self.parts[0].open() as file:
            while not arrays or self.starts[index] < stop:
                part, first = self.parts[index], self.starts[index]
                span = max(start - first, 0), min(stop - first, part.rows)
                arrays.append(part.read_rows(file, *span, allocate))
                index += 1
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def read_header(file: IO[bytes], where: object) -> tuple[np.dtype[Any], tuple[int, ...], bool]:
    """The type, the shape and whether the order is Fortran's. Leaves the file at the data."""
    lead = file.read(8)
    if len(lead) < 8 or not lead.startswith(MAGIC) or lead[6] not in (1, 2, 3):
        raise damaged(where, f"no .npy header at byte {file.tell() - len(lead):,}")
    size = int.from_bytes(file.read(2 if lead[6] == 1 else 4), "little")
    limits.check(size, limits.HEADER_BYTES, "bytes of header", where)
    header = file.read(size)
    try:
        if len(header) < size:
            raise ValueError
        return _parse_header(header.decode("utf-8" if lead[6] == 3 else "latin-1"))
    except (ValueError, TypeError, LookupError, SyntaxError, MemoryError, RecursionError, Warning) as error:
        raise damaged(where, "its .npy header cannot be read") from error


@lru_cache(maxsize=64)  # the files of a folder mostly have the same one
def _parse_header(text: str) -> tuple[np.dtype[Any], tuple[int, ...], bool]:
    with warnings.catch_warnings(action="ignore"):
        header = ast.literal_eval(re.sub(r"(?<=\d)L(?=[,)])", "", text))  # Python 2 wrote 3L
        dtype = np.lib.format.descr_to_dtype(header["descr"])
    shape, fortran = header["shape"], header["fortran_order"]
    if dtype.shape or len(shape) > 32 or not all(type(size) is int and size >= 0 for size in shape):
        raise ValueError
    return dtype, tuple(shape), bool(fortran)


def check_size(array: Stored, size: int, where: object) -> None:
    if array.offset + array.nbytes > size:
        needed = f"{array.dtype} {array.full_shape} takes {array.nbytes:,} bytes"
        there = max(size - array.offset, 0)
        raise InputError(f"{where} is truncated: {needed}, and only {there:,} are there.")


def stored_arrays(path: Location) -> list[Stored]:
    arrays: list[Stored] = []
    with path.open() as file:
        size = path.size()
        while not arrays or file.tell() < size:
            dtype, shape, fortran = read_header(file, path)
            if dtype.hasobject:
                raise pickled(path)
            arrays.append(Stored(path, file.tell(), dtype, shape, fortran))
            check_size(arrays[-1], size, path)
            file.seek(arrays[-1].nbytes, os.SEEK_CUR)
    return arrays


def open_npy(path: Location, request: Request) -> ArrayTable:
    arrays = stored_arrays(path)
    arrays = [array for array in arrays if array.rows] or arrays[:1]
    return ArrayTable(path.name, "npy", {ARRAY: arrays[0] if len(arrays) == 1 else Appended(arrays)}, [path])
