"""evalcli's own files, for states and unfinished outputs: versioned, checksummed and free of pickle.

    magic, version (uint32), then frames, then a frame whose two sizes are 0
    frame: JSON size, data size (uint64), JSON, data, SHA-256 of the frame so far

Numbers are little-endian. The JSON is a tree in which each column points into the data.
"""

import hashlib
import math
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np

from evalcli.errors import InputError
from evalcli.formats.arrow.records import Records
from evalcli.formats.failures import damaged
from evalcli.formats.location import AnyPath, Location
from evalcli.formats.writers.atomic import replacing
from evalcli.ragged import Array, Nullable, Ragged, Strings

MAGIC = b"evalcli state\n"
VERSION = 1
_SIZES = struct.Struct("<QQ")
_ALIGNMENT = 8


@contextmanager
def frame_writer(path: str, make_folder: bool = True) -> Iterator[Callable[[Any], None]]:
    """Gives a function that writes one tree of dicts, lists, scalars and columns."""
    with replacing(path, make_folder) as file:

        def write(tree: Any) -> None:
            encoder, checksum = _Encoder(), hashlib.sha256()
            text = msgspec.json.encode(encoder.node(tree))
            for part in (_SIZES.pack(len(text), encoder.size), text, *encoder.buffers):
                checksum.update(part)
                file.write(part)
            file.write(checksum.digest())

        file.write(MAGIC + struct.pack("<I", VERSION))
        yield write
        file.write(_SIZES.pack(0, 0))


class _Encoder:
    def __init__(self) -> None:
        self.buffers: list[Any] = []
        self.size = 0

    def node(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {"dict": {key: self.node(item) for key, item in value.items()}}
        if isinstance(value, list | tuple):
            return [self.node(item) for item in value]
        if isinstance(value, Ragged):
            kind = "strings" if isinstance(value, Strings) else "ragged"
            return {kind: self.node([value.values, value.offsets, value.missing])}
        if isinstance(value, Nullable):
            return {"nullable": self.node([value.values, value.missing])}
        if isinstance(value, Records):
            import pyarrow as pa

            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), value.table.schema) as stream:
                stream.write_table(value.table)
            return {"records": self.node(np.frombuffer(sink.getvalue(), np.uint8))}
        if isinstance(value, np.ndarray):
            array = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
            place = {"array": [array.dtype.str, value.shape, self.size]}
            padding = bytes(-array.nbytes % _ALIGNMENT)
            self.buffers += [array.reshape(-1).view(np.uint8).data, padding]
            self.size += array.nbytes + len(padding)
            return place
        return value


def read_frames(path: AnyPath) -> Iterator[Any]:
    with Location.of(path).open() as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        head = file.read(len(MAGIC) + 4)
        if not head.startswith(MAGIC) or len(head) < len(MAGIC) + 4:
            fault = "is not an evalcli state file, or is damaged"
            raise InputError(f"{path} {fault}. Such files are made with --save-state.")
        if (version := int.from_bytes(head[-4:], "little")) != VERSION:
            fault = f"has format {version}, and this evalcli reads format {VERSION}"
            raise InputError(f"{path} {fault}. Upgrade it, unless the file is damaged.")
        while (sizes := file.read(_SIZES.size)) != _SIZES.pack(0, 0):
            if len(sizes) < _SIZES.size or sum(_SIZES.unpack(sizes)) > size - file.tell():
                raise damaged(path, "it ends early")
            text, data = file.read(_SIZES.unpack(sizes)[0]), np.empty(_SIZES.unpack(sizes)[1], np.uint8)
            file.readinto(data.data)
            checksum = hashlib.sha256(sizes + text)
            checksum.update(data.data)
            if file.read(checksum.digest_size) != checksum.digest():
                raise damaged(path, "its checksum does not match")
            try:
                tree = _decoded(msgspec.json.decode(text), data)
            except (ValueError, TypeError, KeyError, RecursionError) as error:
                raise damaged(path, error) from None
            yield tree
        if file.read(1):
            raise damaged(path, "it goes on after its end")


def _decoded(node: Any, data: Array) -> Any:
    if isinstance(node, list):
        return [_decoded(item, data) for item in node]
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    if kind == "dict":
        return {key: _decoded(item, data) for key, item in content.items()}
    if kind == "array":
        dtype, shape, start = content
        return np.frombuffer(data, dtype, math.prod(shape), start).reshape(shape)
    if kind == "records":
        import pyarrow as pa

        return Records(pa.ipc.open_stream(pa.py_buffer(_decoded(content, data))).read_all())
    return {"strings": Strings, "ragged": Ragged, "nullable": Nullable}[kind](*_decoded(content, data))
