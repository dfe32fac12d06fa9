"""A column as a .npy array, with its lists padded."""

import math
import os
import tempfile
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np

from evalcli.columns import Column, Columns, flat, is_list
from evalcli.errors import InputError
from evalcli.formats.failures import writing
from evalcli.formats.table import Plan
from evalcli.formats.writers.writer import Writer
from evalcli.ragged import Array, Ragged, Strings
from evalcli.urls import is_url

PADDING = -1


class NpyWriter(Writer):
    """One column. The header needs the widest row, so batches wait unpadded in a nameless temporary file."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        super().__init__(file, path)
        folder = None if is_url(path) or not os.path.isfile(file.name) else os.path.dirname(file.name)
        self.spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.batches = self.rows = 0
        self.dtype: np.dtype[Any] = np.dtype(np.int64)
        self.shape: tuple[int, ...] = ()  # of one row

    def write(self, columns: Columns) -> None:
        if len(columns) != 1:
            raise InputError(f"{self.path}: .npy holds one array, not {', '.join(columns)}. Write .parquet.")
        (column,) = columns.values()
        values, lengths = flat(column), column.lengths if is_list(column) else None
        values = np.array(values.tolist(), str) if isinstance(values, Strings) else np.asarray(values)
        shape, dtype = values.shape[1:], values.dtype
        if lengths is not None or (self.rows and shape != self.shape):
            dtype = np.result_type(dtype, np.int8) if dtype.kind in "bu" else dtype  # must hold the padding
        if lengths is not None:
            shape = (int(lengths.max(initial=0)), *shape)
        if not self.rows:
            self.dtype, self.shape = dtype, shape
        if len(column):
            self.dtype = np.result_type(self.dtype, dtype)
            self.shape = tuple(map(max, zip(self.shape, shape, strict=True)))
            self.batches, self.rows = self.batches + 1, self.rows + len(column)
            with writing(self.path):
                np.save(self.spool, np.zeros(0, np.int64) if lengths is None else lengths)
                np.save(self.spool, values)

    def finish(self) -> None:
        header = {"descr": self.dtype.str, "fortran_order": False, "shape": (self.rows, *self.shape)}
        np.lib.format.write_array_header_1_0(self.file, header)
        step = Plan().rows_of(math.prod(self.shape) * self.dtype.itemsize)
        self.spool.seek(0)
        for _ in range(self.batches):
            lengths, values = np.load(self.spool), np.load(self.spool)
            column = Ragged.from_lengths(values, lengths) if len(lengths) else values
            for start in range(0, len(column), step):
                self.file.write(self._padded(column[start : start + step]).tobytes())

    def close(self) -> None:
        with suppress(OSError):
            self.spool.close()

    def _padded(self, column: Column) -> Array:
        if not is_list(column) and column.shape[1:] == self.shape:
            return np.asarray(column, self.dtype)
        padded = np.full((len(column), *self.shape), "" if self.dtype.kind == "U" else PADDING, self.dtype)
        if is_list(column):
            padded[np.arange(self.shape[0]) < column.lengths[:, None]] = column.values
        else:
            padded[tuple(map(slice, column.shape))] = column
        return padded
