"""NumPy's .npz: named arrays in a zip archive, streamed so that their checksums are verified."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import IO

from evalcli.errors import InputError
from evalcli.formats.arrays.npy import Stored, check_size, read_header
from evalcli.formats.arrays.table import Allocate, ArrayTable, Read
from evalcli.formats.failures import damaged, pickled
from evalcli.formats.location import Location
from evalcli.formats.table import ARRAY, Request


class Zipped(Stored):
    def __init__(self, path: Location, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> None:
        where = f"{path}:{entry.filename.removesuffix('.npy')}"
        with archive.open(entry) as file:
            dtype, shape, fortran = read_header(file, where)
            super().__init__(path, file.tell(), dtype, shape, fortran)
        self.entry = entry
        if not dtype.hasobject:
            check_size(self, entry.file_size, where)
            if self.offset + self.nbytes < entry.file_size:
                raise damaged(where, "it holds more data than its header says")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.dtype.hasobject:
            raise pickled(self.path)
        with _archive(self.path) as archive, archive.open(self.entry) as file:
            yield file

    def first_row(self) -> Stored:
        row = copy(self)
        vars(row).update(vars(super().first_row()))
        return row

    def reads(self, spans: Iterator[tuple[int, int]], allocate: Allocate) -> Iterator[Read]:
        return self.read_ahead(spans, allocate)


@contextmanager
def _archive(path: Location) -> Iterator[zipfile.ZipFile]:
    with path.open() as file, zipfile.ZipFile(file) as archive:
        yield archive


def zipped_arrays(path: Location) -> dict[str, Zipped]:
    with _archive(path) as archive:
        entries = archive.infolist()
        if any(entry.filename.endswith("data.pkl") for entry in entries):  # torch.save
            raise pickled(path)
        if any(entry.filename.startswith("xl/") for entry in entries):
            raise InputError(f"{path} is an Excel workbook. Save the sheet as CSV.")
        if any(entry.flag_bits & 1 for entry in entries):
            raise InputError(f"{path} is encrypted.")
        arrays = {
            entry.filename.removesuffix(".npy"): Zipped(path, archive, entry)
            for entry in entries
            if entry.filename.endswith(".npy")
        }
    if not arrays:
        raise InputError(f"{path} is a zip archive with no .npy arrays. Unpack it first.")
    if all(array.dtype.hasobject for array in arrays.values()):
        raise pickled(path)
    return arrays


def open_npz(path: Location, request: Request) -> ArrayTable:
    arrays = zipped_arrays(path)
    return ArrayTable(
        path.name, "npz", {ARRAY: arrays["arr_0"]} if list(arrays) == ["arr_0"] else arrays, [path]
    )
