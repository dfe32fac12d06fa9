"""DOTA's labelTxt: a file for each image, with lines of four corners, a class and whether it is difficult."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from evalcli.errors import InputError, shorten
from evalcli.formats.boxes.lines import lines, read
from evalcli.formats.boxes.table import FilePerImage, Objects, corner_names, corner_values, place_in
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.table import Request

_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?) ?:", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|[-+]?inf", re.IGNORECASE)


class DotaTable(FilePerImage):
    """Detections have their score in place of the flag."""

    format = "DOTA text"

    def __init__(self, listing: Listing, request: Request) -> None:
        numbers = (*corner_names(request), "score" if request.scored else "difficult")
        super().__init__(listing.source.name, listing.files, listing.stems(), numbers)
        self.request = request
        self.note_rotation()
        for columns in self.parse_all():
            self.add(columns)

    def parse_file(self, index: int) -> Objects:
        names, numbers = [], []
        for line, fields in _objects(self.files[index]):
            closed = len(fields) > 9 and _NUMBER.fullmatch(fields[-1])
            name = fields[8 : -1 if closed else None]
            sound = (
                name and not (name[1:] and _NUMBER.fullmatch(name[0])) and (closed or not self.request.scored)
            )
            if not (sound and all(map(_NUMBER.fullmatch, fields[:8]))):
                last = "its score" if self.request.scored else "perhaps 0 or 1 for difficult"
                fault = (
                    f"{shorten(' '.join(fields))!r}; expected x and y of four corners, a class and {last}."
                )
                raise InputError(f"{self.files[index]}, line {line}: found {fault}")
            names.append(" ".join(name))
            numbers.append([*map(float, fields[:8]), float(fields[-1]) if closed else 0])
        rows = np.reshape(numbers, (-1, 9))
        return Objects(names, np.hstack([corner_values(rows[:, :8], self.request), rows[:, 8:]]))

    def locate(self, row: int) -> str:
        index, place = place_in(self.file_rows, row)
        return f"{self.files[index]}, line {next(islice(_objects(self.files[index]), place, None))[0]}"


def _objects(file: Location) -> Iterator[tuple[int, list[str]]]:
    return ((line, fields) for line, fields in lines(read(file)) if not _HEADER.match(" ".join(fields)))


def is_dota(listing: Listing, request: Request) -> bool:
    first = next((fields for file in listing.files for _, fields in lines(read(file))), [])
    numbers = [bool(_NUMBER.fullmatch(field)) for field in first[:9]]
    if request.rotated and not request.scored and len(first) == 10 and all(numbers):  # with class ids
        return first[8].isdecimal() and first[9] in ("0", "1", "2")
    return bool(_HEADER.match(" ".join(first))) or numbers == [True] * 8 + [False]
