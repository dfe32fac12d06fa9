"""Columns of numbers that arrive one at a time, kept on disk to be read a few rows at a time."""

from threading import Lock
from typing import IO, Any

import numpy as np

from evalcli.columns import Columns
from evalcli.formats.failures import writing
from evalcli.ragged import Array


class Spill:
    def __init__(self) -> None:
        import tempfile
        import weakref

        self._where = tempfile.gettempdir()
        with writing(self._where):
            self._file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)  # pieces are read after their iterator has moved on
        self._places: dict[str, tuple[int, np.dtype[Any]]] = {}
        self._lock = Lock()

    def add(self, name: str, values: Array) -> None:
        with writing(self._where):
            self._places[name] = self._file.tell(), values.dtype
            self._file.write(values.data)
            self._file.flush()

    def read(self, start: int, stop: int) -> Columns:
        columns = {}
        with self._lock:
            for name, (offset, dtype) in self._places.items():
                self._file.seek(offset + start * dtype.itemsize)
                columns[name] = np.frombuffer(self._file.read((stop - start) * dtype.itemsize), dtype)
        return columns
