"""Named arrays in one file: NumPy's .npz, a zip archive, and safetensors, a JSON header and then bytes."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import IO, Annotated

import msgspec
import numpy as np

from evalcli import limits
from evalcli.errors import InputError
from evalcli.formats.arrays.npy import Stored, check_size, read_header
from evalcli.formats.arrays.table import BFLOAT16, Allocate, ArrayTable, Read
from evalcli.formats.failures import damaged, pickled
from evalcli.formats.location import Location
from evalcli.formats.table import ARRAY, Request

DTYPES = {
    "BOOL": np.dtype(bool),
    "BF16": BFLOAT16,
    **{f"F{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
    **{f"{kind}{bits}": np.dtype(f"<{kind.lower()}{bits // 8}") for kind in "IU" for bits in (8, 16, 32, 64)},
}
Size = Annotated[int, msgspec.Meta(ge=0)]


class Zipped(Stored):
    """Streamed, so that its checksum is verified."""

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
        with self.path.open() as raw, zipfile.ZipFile(raw) as archive, archive.open(self.entry) as file:
            yield file

    def first_row(self) -> Stored:
        row = copy(self)
        vars(row).update(vars(super().first_row()))
        return row

    def reads(self, spans: Iterator[tuple[int, int]], allocate: Allocate) -> Iterator[Read]:
        return self.read_ahead(spans, allocate)


def zipped_arrays(path: Location) -> dict[str, Zipped]:
    with path.open() as file, zipfile.ZipFile(file) as archive:
        entries = archive.infolist()
        if any(entry.filename.endswith("data.pkl") for entry in entries):  # torch.save
            raise pickled(path)
        if any(entry.filename.startswith("xl/") for entry in entries):
            raise InputError(f"{path} is an Excel workbook. Save the sheet as CSV.")
        if any(entry.flag_bits & 1 for entry in entries):
            raise InputError(f"{path} is encrypted.")
        named = {entry.filename[:-4]: entry for entry in entries if entry.filename.endswith(".npy")}
        arrays = {name: Zipped(path, archive, entry) for name, entry in named.items()}
    if not arrays:
        raise InputError(f"{path} is a zip archive with no .npy arrays. Unpack it first.")
    if all(array.dtype.hasobject for array in arrays.values()):
        raise pickled(path)
    return arrays


def open_npz(path: Location, request: Request) -> ArrayTable:
    arrays = zipped_arrays(path)
    members = {ARRAY: arrays["arr_0"]} if list(arrays) == ["arr_0"] else arrays
    return ArrayTable(path.name, "npz", members, [path])


class Tensor(msgspec.Struct):
    dtype: str
    shape: Annotated[tuple[Size, ...], msgspec.Meta(max_length=32)]
    data_offsets: tuple[Size, Size]


def open_safetensors(path: Location, request: Request) -> ArrayTable:
    with path.open() as file:
        size = path.size()
        length = int.from_bytes(file.read(8), "little")
        if 8 + length > size:
            raise damaged(path, "its safetensors header is longer than the file")
        limits.check(length, limits.HEADER_BYTES, "bytes of header", path)
        header = msgspec.json.decode(file.read(length), type=dict[str, msgspec.Raw])
        header.pop("__metadata__", None)
        tensors = {name: msgspec.json.decode(entry, type=Tensor) for name, entry in header.items()}
    members = {}
    for name, tensor in tensors.items():
        if tensor.dtype not in DTYPES:
            raise InputError(f"{path}: {name!r} is {tensor.dtype}; expected one of {', '.join(DTYPES)}.")
        begin, end = tensor.data_offsets
        members[name] = Stored(path, 8 + length + begin, DTYPES[tensor.dtype], tensor.shape)
        if members[name].nbytes != end - begin:
            raise damaged(path, f"the shape of {name!r} does not fit its {end - begin:,} bytes")
        check_size(members[name], size, path)
    return ArrayTable(path.name, "safetensors", members, [path])
