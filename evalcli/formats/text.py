"""Text files as UTF-8, whatever they were saved as."""

import codecs
import io
import os
import re
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any, BinaryIO

import numpy as np

from evalcli import limits
from evalcli.errors import InputError
from evalcli.formats.failures import reading
from evalcli.formats.paths import AnyPath
from evalcli.ragged import Array

GZIP = b"\x1f\x8b"
CHUNK = 1 << 18


def open_utf8(path: AnyPath) -> BinaryIO:
    """UTF-8 bytes without a BOM, from UTF-8 or UTF-16, gzipped or not."""
    return io.BufferedReader(_Chunks(_utf8_chunks(path)))


def read_utf8(path: AnyPath, limit: int) -> bytes:
    with reading(path):
        limits.check(os.path.getsize(path), limit, "bytes", path)
    data = io.BytesIO()
    for chunk in _utf8_chunks(path):
        data.write(chunk)
        limits.check(data.tell(), limit, "bytes or more", path)
    return data.getvalue()


def read_text(path: AnyPath, limit: int) -> str:
    """A whole file of at most `limit` bytes, with every line ending as a newline."""
    return read_utf8(path, limit).decode().replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: AnyPath, type: Any = Any) -> Any:
    return parse_json(read_utf8(path, limits.JSON_BYTES), path, type)


def parse_json(data: bytes, where: object, type: Any = Any) -> Any:
    import msgspec

    if not data or data.isspace():
        raise InputError(f"{where} is empty; expected JSON.")
    if type is Any:  # any other type bounds the depth of what is built
        limits.check(int(json_brackets(data)[1].max(initial=0)), limits.NESTING, "levels of nesting", where)
    with reading(where):
        try:
            return msgspec.json.decode(data, type=type)
        except msgspec.ValidationError as error:
            raise InputError(f"{where}: {error}.") from error
        except msgspec.DecodeError as error:
            byte = re.search(r"\(byte (\d+)\)", str(error))
            at = int(byte[1]) if byte else len(data.rstrip())
            line = data.count(b"\n", 0, at) + 1
            near = data[max(at - 20, 0) : at + 20].decode(errors="replace")
            raise InputError(f"{where}, line {line}: not valid JSON near {near!r}: {error}.") from error


_STEPS = bytes(
    1 if byte in b"[{" else 255 if byte in b"]}" else 2 * (byte == ord('"')) for byte in range(256)
)


def json_brackets(data: bytes) -> tuple[Array, Array]:
    """The position of each bracket outside strings, and the depth just after it."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    steps = np.frombuffer(data.translate(_STEPS), np.int8)
    positions = np.flatnonzero(steps != 0)
    quotes = steps[positions] == 2
    positions = positions[~(np.logical_xor.accumulate(quotes) | quotes)]
    return positions, np.cumsum(steps[positions], dtype=np.int64)


def _encoding(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    zeros = [byte == 0 for byte in head[:4]]
    if zeros in ([False, True] * 2, [True, False] * 2):
        return "utf-16-be" if zeros[0] else "utf-16-le"
    return "utf-8"


def _utf8_chunks(path: AnyPath) -> Generator[bytes, None, None]:
    with reading(path), ExitStack() as stack:
        raw = stack.enter_context(open(path, "rb"))
        file: io.BufferedIOBase = raw
        if raw.peek(2).startswith(GZIP):
            import gzip

            file = stack.enter_context(gzip.GzipFile(fileobj=raw))
        chunk = file.read(CHUNK).removeprefix(codecs.BOM_UTF8)
        encoding = _encoding(chunk)
        decoder = codecs.getincrementaldecoder(encoding)()
        line = 1
        while True:
            last = not chunk
            if encoding != "utf-8" or not chunk.isascii() or decoder.getstate()[0]:
                try:
                    chunk = decoder.decode(chunk, last).encode()
                except UnicodeDecodeError as error:
                    line += error.object[: error.start].decode(encoding, "replace").count("\n")
                    raise InputError(
                        f"{path}, line {line}: byte {error.object[error.start]:#04x} is not "
                        f"{encoding.upper()} text. Save the file as UTF-8."
                    ) from error
            if last:
                return
            if chunk:
                yield chunk
            line += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            chunk = file.read(CHUNK)


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Generator[bytes, None, None]) -> None:
        self.chunks = chunks
        self.left = memoryview(next(chunks, b""))  # so that a missing file fails on opening

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.left = self.left or memoryview(next(self.chunks, b""))
        size = min(len(buffer), len(self.left))
        buffer[:size] = self.left[:size]
        self.left = self.left[size:]
        return size

    def close(self) -> None:
        self.chunks.close()
        super().close()
