"""A text file for each image and a line for each box: its class, four numbers and perhaps a score.

YOLO's numbers are the centre and the size as fractions of the image, with the score last. Other tools write
corners in pixels, with the score first. The numbers themselves tell which it is.
"""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from evalcli import limits
from evalcli.errors import InputError, shorten
from evalcli.formats.boxes.table import FilePerImage, place_in
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.table import Request
from evalcli.formats.text.decoding import read_utf8
from evalcli.ragged import Array

FRACTION = 1.5  # normalised boxes can reach somewhat beyond the image
NUMBERS = ("2", "3", "4", "5", "6")  # fields go by their place on the line
SEPARATOR = re.compile(r"\s*[;\t]\s*|,\s+")


class BoxTextTable(FilePerImage):
    format = "box text"

    def __init__(self, listing: Listing, request: Request) -> None:
        first = next((fields for file in listing.files for _, fields in _lines(_read(file))), None)
        self.width = min(max(len(_split(first)[1]), 4), 5) if first else 4 + request.scored
        numbers, score_position = NUMBERS[: self.width], request.score_position
        super().__init__(listing, (*numbers, "difficult"))
        large, misfits, fractional = np.zeros(self.width, np.int64), np.zeros(2, np.int64), False
        for columns in self.parse_all():
            self.add(columns)
            values = np.nan_to_num([columns[key] for key in numbers], posinf=0, neginf=0)
            large += (abs(values) > FRACTION).sum(axis=1)
            misfits += [_outside(*values[-4:]), _outside(*values[:4])]
            fractional |= bool((values[1:4] % 1).any())
        self.relative = fractional and not large.any()
        self.guessed = False  # the score's position
        if self.width == 5 and score_position is None:
            first_worse, last_worse = misfits.tolist() if self.relative else large[[0, -1]].tolist()
            score_position = "last" if first_worse > last_worse else "first"
            self.guessed = first_worse == last_worse
            if self.relative and max(misfits) <= 2 * min(misfits):
                score_position, self.guessed = "last", True
        self.score = None if self.width == 4 else numbers[0 if score_position == "first" else -1]
        self.box = tuple(key for key in numbers if key != self.score)

    def parse_file(self, index: int) -> tuple[list[str], ArrayLike]:
        text = _read(self.files[index])
        if text.count(b"\n") > 4 and not text.isspace() and b"," not in text and b";" not in text:
            with suppress(ValueError):  # one word and the numbers on each line: NumPy reads that faster
                line_type = np.dtype([("class", object), ("numbers", np.float64, (self.width,))])
                rows = np.loadtxt(io.BytesIO(text), line_type, comments=None, ndmin=1, encoding="utf-8")
                return rows["class"].tolist(), np.hstack([rows["numbers"], np.zeros((len(rows), 1))])
        names: list[str] = []
        numbers: list[Sequence[float]] = []
        for line, fields in _lines(text):
            name, values, difficult = _split(fields)
            if len(values) != self.width:
                where, found = f"{self.files[index]}, line {line}", shorten(" ".join(fields))
                expected = f"a class and {self.width}: a box{' with its score' * (self.width == 5)}"
                raise InputError(f"{where}: {found!r} ends with {len(values)} numbers; expected {expected}.")
            names.append(name)
            numbers.append([*values, difficult])
        return names, numbers

    def locate(self, row: int) -> str:
        index, place = place_in(self.file_rows, row)
        lines = list(_lines(_read(self.files[index])))
        return f"{self.files[index]}, line {lines[place][0]}"


def is_box_text(listing: Listing, request: Request) -> bool:
    """Not if there is a header, or the lines begin with a box as numpy.savetxt writes (N, 4 to 6)."""
    heads = ([fields for _, fields in islice(_lines(_read(file)), 64)] for file in listing.files)
    head = next(filter(None, heads), [])
    if head and len(head[0]) >= 4 and all(name.isidentifier() for name in head[0]) and not _split(head[0])[1]:
        return False
    try:
        rows = np.array(head, np.float64)
    except ValueError:
        return True
    if rows.ndim != 2 or not 4 <= rows.shape[1] <= 6 or not np.isfinite(rows).all():
        return True
    if rows.shape[1] == 4 or (rows[:, 0] % 1).any():
        return False
    # After a class, the fifth number would be a coordinate, and no fraction among pixels.
    is_score = (rows[:, 4] % 1).any() and (abs(rows[:, 4]) <= 1).all()
    return not (is_score and (rows[:, 2:4] > FRACTION).any(1).all())


def _read(file: Location) -> bytes:
    return read_utf8(file, limits.TEXT_FILE_BYTES)


def _lines(text: bytes) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that is not blank."""
    for number, line in enumerate(map(bytes.decode, io.BytesIO(text)), 1):
        if "," in line or ";" in line:
            line = SEPARATOR.sub(" ", line)
            line = line.replace(",", "." if len(line.split()) >= 5 else " ")
        if fields := line.split():
            yield number, fields


def _split(fields: list[str]) -> tuple[str, list[float], bool]:
    """The class, which may hold spaces, the numbers after it, and whether the line ends with `difficult`."""
    difficult = fields[-1] == "difficult"
    stop = len(fields) - difficult
    for start in range(1, min(stop, 16)):
        try:
            return " ".join(fields[:start]), list(map(float, fields[start:stop])), difficult
        except ValueError:
            continue
    return "", [], difficult


def _outside(x: Array, y: Array, width: Array, height: Array) -> int:
    """How many boxes, given by their centres, reach well beyond the image."""
    return int(np.count_nonzero(np.maximum(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) > 0.52))
