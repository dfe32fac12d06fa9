"""Text with a line for each box: a word, which may hold spaces, and then numbers."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from evalcli import limits
from evalcli.columns import Column
from evalcli.formats.location import Location
from evalcli.formats.text import plain
from evalcli.formats.text.decoding import read_utf8
from evalcli.ragged import Array, offsets_of

PLAIN_BYTES = 1 << 17  # in a file that is read together with others
SEPARATOR = re.compile(r"\s*[;\t]\s*|,\s+")


def read(file: Location) -> bytes:
    return read_utf8(file, limits.TEXT_FILE_BYTES)


def lines(text: bytes) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that is not blank."""
    for number, line in enumerate(map(bytes.decode, io.BytesIO(text)), 1):
        if "," in line or ";" in line:
            line = SEPARATOR.sub(" ", line)
            line = line.replace(",", "." if len(line.split()) >= 5 else " ")
        if fields := line.split():
            yield number, fields


def line_of(file: Location, place: int) -> int:
    """The number of the line that holds a file's box."""
    return next(islice(lines(read(file)), place, None))[0]


def first_numbers(files: Sequence[Location]) -> list[float] | None:
    """Those of the first line, if there is one."""
    return next((split(fields)[1] for file in files for _, fields in lines(read(file))), None)


def split(fields: list[str]) -> tuple[str, list[float], bool]:
    """The word, the numbers after it, and whether the line ends with `difficult`."""
    difficult = fields[-1] == "difficult"
    stop = len(fields) - difficult
    for start in range(1, min(stop, 16)):
        try:
            return " ".join(fields[:start]), list(map(float, fields[start:stop])), difficult
        except ValueError:
            continue
    return "", [], difficult


def plain_files(files: Sequence[Location], width: int) -> tuple[Array, list[Column]] | None:
    """Each file's lines, and the columns of all, if every line is plainly one word and `width` numbers."""
    if not plain.native:
        return None
    texts = [file.head(PLAIN_BYTES) for file in files]
    if max(map(len, texts)) == PLAIN_BYTES:
        return None
    texts = [text if text[-1:] in b"\n" else text + b"\n" for text in texts]
    data = b"".join(texts)
    is_plain = data.isascii() and b"," not in data and b";" not in data
    if not (is_plain and (found := plain.read_plain(data, plain.TEXT + plain.FLOAT * width, " "))):
        return None
    ends = plain.filled_lines(data, 1)[1]
    return np.diff(np.searchsorted(ends, offsets_of(np.array([*map(len, texts)])))), found.columns


def plain_rows(text: bytes, width: int) -> tuple[list[str], Array] | None:
    """The words and their numbers, if every line is plainly one word and `width` numbers. This is faster."""
    if text.count(b"\n") > 4 and not text.isspace() and b"," not in text and b";" not in text:
        with suppress(ValueError):
            line_type = np.dtype([("word", object), ("numbers", np.float64, (width,))])
            rows = np.loadtxt(io.BytesIO(text), line_type, comments=None, ndmin=1, encoding="utf-8")
            return rows["word"].tolist(), rows["numbers"]
    return None
