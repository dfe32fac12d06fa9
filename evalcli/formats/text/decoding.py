"""Text files as UTF-8, whatever they were saved as."""

import io
import json
import re
from collections.abc import Generator, Iterator
from typing import Any

import msgspec
import numpy as np

from evalcli import limits
from evalcli.errors import InputError
from evalcli.formats.failures import reading
from evalcli.formats.location import AnyPath, Location
from evalcli.ragged import Array

CHUNK = 1 << 18
_PASTED = re.compile(r"\r(?=[ \t])")  # `paste` leaves the first file's CR in mid-line
_STEPS = bytes(1 if byte in b"[{" else 255 if byte in b"]}" else 2 * (byte in b'"') for byte in range(256))


def utf8_chunks(file: Location, size: int = CHUNK, crlf: bool = False) -> Generator[bytes, None, None]:
    """A text file, gzipped or not, as UTF-8, `size` characters at a time. `crlf` keeps carriage returns."""
    with file.open() as raw:
        stream: Any = raw
        if raw.peek(2).startswith(b"\x1f\x8b"):
            import gzip

            stream = gzip.GzipFile(fileobj=raw)
        encoding = json.detect_encoding((head := stream.peek(CHUNK))[:4])
        line, held = 1, ""
        with io.TextIOWrapper(stream, encoding, "surrogateescape", newline="") as text:
            while chunk := held + (new := text.read(size)):
                if "\r" in chunk and not (crlf and b"\n" in head):
                    # Python's csv module on Windows ends lines with two.
                    end = len(chunk.removesuffix("\r").removesuffix("\r") if new else chunk)
                    chunk, held = chunk[:end], chunk[end:]  # a newline may follow these
                    parts = (_PASTED.sub("", chunk) if b"\n" in head else chunk).split("\r\r\n")
                    chunk = "\n".join(part.replace("\r\n", "\n").replace("\r", "\n") for part in parts)
                try:
                    data = chunk.encode()
                except UnicodeEncodeError as error:
                    line, byte = line + chunk.count("\n", 0, error.start), ord(chunk[error.start]) & 0xFF
                    message = f"{file}, line {line}: byte {byte:#04x} is not text. Save the file as UTF-8."
                    raise InputError(message) from None
                line += count_lines(data)
                yield data


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def line_chunks(file: Location, size: int, crlf: bool = False) -> Generator[bytes, None, None]:
    """The same, cut after whole lines. An overlong one is refused before it is all read."""
    parts: list[bytes | memoryview] = []
    for chunk in utf8_chunks(file, size, crlf):
        if end := chunk.rfind(b"\n") + 1:
            yield b"".join([*parts, memoryview(chunk)[:end]])
            parts = []
        parts.append(chunk[end:])
        limits.check(sum(map(len, parts)), limits.LINE_BYTES, "bytes or more in one line", file)
    if last := b"".join(parts):
        yield last + b"\n"


def read_utf8(path: AnyPath, limit: int) -> bytes:
    file, data = Location.of(path), io.BytesIO()
    limits.check(size := file.size(), limit, "bytes", file)
    limit = min(limit, max(limits.TEXT_FILE_BYTES, limits.GZIP_RATIO * size))
    for chunk in utf8_chunks(file):
        data.write(chunk)
        limits.check(data.tell(), limit, "bytes or more", file)
    return data.getvalue()


def read_text(path: AnyPath, limit: int) -> str:
    return read_utf8(path, limit).decode()


def read_json(path: AnyPath) -> Any:
    return parse_json(read_utf8(path, limits.JSON_BYTES), path)


def parse_json(data: bytes, where: object, type: Any = Any) -> Any:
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


def without_escapes(data: bytes) -> bytes:
    """JSON of the same length, in which every quote opens or closes a string."""
    return data.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in data else data


def json_brackets(data: bytes) -> tuple[Array, Array]:
    """The positions of the brackets round each outermost value, and the depth just after each.

    It ends soon after any that is nested too deeply, which it also gives. A chunk is looked at at a time,
    since the data can be one huge record.
    """
    found = [(np.zeros(0, np.int64),) * 2]
    depth, quoted, text = 0, False, data[:0]
    for start in range(0, len(data), CHUNK):
        escaped, text = text.endswith(b"\\"), data[start : start + CHUNK]
        text = without_escapes(b"_" + text[1:] if escaped else text)
        steps = np.frombuffer(text.translate(_STEPS), np.int8)
        positions = np.flatnonzero(steps != 0)
        quotes = steps[positions] == 2
        positions = positions[(np.logical_xor.accumulate(quotes) == quoted) & ~quotes]
        depths = depth + np.cumsum(steps := steps[positions], dtype=np.int64)
        kept = (depths == 0) | (depths == steps) | (depths > limits.NESTING)
        found.append((start + positions[kept], depths[kept]))
        depth, quoted = depth + int(steps.sum()), quoted ^ bool(np.count_nonzero(quotes) % 2)
        if depths.max(initial=0) > limits.NESTING:
            break
    positions, depths = map(np.concatenate, zip(*found, strict=True))
    return positions, depths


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
            near, fault = text[max(at - 20, 0) : at + 20], getattr(error, "msg", error)
            raise InputError(f"{where}, line {line}: not valid JSON near {near!r}: {fault}.") from error
        yield line, value


def check_nesting(data: bytes, line: int, where: object) -> int:
    """How many values end in the data, once none is known to be nested too deeply."""
    positions, depths = json_brackets(data)
    if depths.max(initial=0) > limits.NESTING:
        line += data.count(b"\n", 0, positions[np.argmax(depths > limits.NESTING)])
        fault = f"values nested more than {limits.NESTING} deep, or not closed"
        raise InputError(f"{where}, line {line}: too many levels of nesting: {fault}.")
    return int(np.count_nonzero(depths == 0))
