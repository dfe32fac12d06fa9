"""Text files as UTF-8, whatever they were saved as."""

import io
import json
import re
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from evalcli import limits
from evalcli.errors import InputError
from evalcli.formats.failures import reading
from evalcli.formats.location import AnyPath, Location
from evalcli.ragged import Array

CHUNK = 1 << 18


def utf8_chunks(file: Location, size: int = CHUNK) -> Generator[bytes, None, None]:
    """A text file, gzipped or not, as UTF-8 with plain newlines, `size` characters at a time."""
    with file.open() as raw:
        stream: Any = raw
        if raw.peek(2).startswith(b"\x1f\x8b"):
            import gzip

            stream = gzip.GzipFile(fileobj=raw)
        encoding = json.detect_encoding(stream.peek(4)[:4])
        line = 1
        with io.TextIOWrapper(stream, encoding, "surrogateescape", newline="") as text:
            while chunk := text.read(size):
                if "\r" in chunk:  # Python's csv module on Windows ends lines with two
                    chunk += text.read(chunk.endswith("\r"))
                    chunk += text.read(chunk.endswith("\r\r"))
                    chunk = chunk.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
                try:
                    data = chunk.encode()
                except UnicodeEncodeError as error:
                    line, byte = line + chunk.count("\n", 0, error.start), ord(chunk[error.start]) & 0xFF
                    raise InputError(
                        f"{file}, line {line}: byte {byte:#04x} is not text. Save the file as UTF-8."
                    ) from None
                line += count_lines(data)
                yield data


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def line_chunks(file: Location, size: int, limit: int) -> Generator[bytes, None, None]:
    """The same, cut after whole lines, of which none may have more than `limit` bytes."""
    parts: list[bytes] = []
    for chunk in utf8_chunks(file, size):
        whole, newline, rest = chunk.rpartition(b"\n")
        if newline:
            yield b"".join([*parts, whole, newline])
            parts = []
        parts.append(rest)
        limits.check(sum(map(len, parts)), limit, "bytes or more in one line", file)
    if last := b"".join(parts):
        yield last + b"\n"


def read_utf8(path: AnyPath, limit: int) -> bytes:
    file, data = Location.of(path), io.BytesIO()
    limits.check(file.size(), limit, "bytes", file)
    for chunk in utf8_chunks(file):
        data.write(chunk)
        limits.check(data.tell(), limit, "bytes or more", file)
    return data.getvalue()


def read_text(path: AnyPath, limit: int) -> str:
    return read_utf8(path, limit).decode()


def read_json(path: AnyPath, type: Any = Any) -> Any:
    return parse_json(read_utf8(path, limits.JSON_BYTES), path, type)


def parse_json(data: bytes, where: object, type: Any = Any) -> Any:
    import msgspec

    if not data or data.isspace():
        raise InputError(f"{where} is empty; expected JSON.")
    if type is Any:  # any other type bounds the depth of what is built
        check_nesting(data, 1, where)
    with reading(where):
        try:
            return msgspec.json.decode(data, type=type)
        except msgspec.ValidationError as error:
            raise InputError(f"{where}: {error}.") from error
        except msgspec.DecodeError as error:
            for _ in json_values(data, 1, where):  # Python's parser says where the fault is
                pass
            raise InputError(f"{where}: not valid JSON: {error}.") from error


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


def json_values(data: bytes, line: int, where: object) -> Iterator[tuple[int, Any]]:
    """Each value and its line, by Python's parser, which takes NaN and says where a fault is."""
    check_nesting(data, line, where)
    text, done = data.decode(errors="replace"), 0
    decoder, filled, position = json.JSONDecoder(), re.compile(r"\S"), 0
    while found := filled.search(text, position):
        position = found.start()
        line, done = line + text.count("\n", done, position), position
        try:
            value, position = decoder.raw_decode(text, position)
        except ValueError as error:
            at = getattr(error, "pos", position)
            if not text[at:].strip() or text[at - 1 : at + 1] == "\n{":
                at = len(text[:at].rstrip())  # the line before was cut short
            line += text.count("\n", done, at)
            raise InputError(
                f"{where}, line {line}: not valid JSON near {text[max(at - 20, 0) : at + 20]!r}: "
                f"{getattr(error, 'msg', error)}."
            ) from error
        yield line, value


def check_nesting(data: bytes, line: int, where: object) -> int:
    """How many values end in the data, once none is known to be nested too deeply."""
    positions, depths = json_brackets(data)
    if depths.max(initial=0) > limits.NESTING:
        line += data.count(b"\n", 0, positions[np.argmax(depths > limits.NESTING)])
        raise InputError(
            f"{where}, line {line}: too many levels of nesting: values nested more than {limits.NESTING} deep, or not closed."
        )
    return int(np.count_nonzero(depths == 0))
