"""safetensors: a JSON header, then the bytes of each named tensor."""

from typing import Annotated

import msgspec
import numpy as np

from evalcli import limits
from evalcli.errors import InputError
from evalcli.formats.arrays.npy import Stored, check_size
from evalcli.formats.arrays.table import BFLOAT16, ArrayTable
from evalcli.formats.failures import damaged
from evalcli.formats.location import Location
from evalcli.formats.table import Request

DTYPES = {
    "BOOL": np.dtype(bool),
    "BF16": BFLOAT16,
    **{f"F{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
    **{f"{kind}{bits}": np.dtype(f"<{kind.lower()}{bits // 8}") for kind in "IU" for bits in (8, 16, 32, 64)},
}
Size = Annotated[int, msgspec.Meta(ge=0)]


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
