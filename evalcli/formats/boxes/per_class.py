"""The results of the VOC devkit and darknet: a file for each class, with lines of image, score and box."""

import os
import re
from collections.abc import Sequence

import numpy as np

from evalcli.columns import Columns
from evalcli.errors import InputError, shorten
from evalcli.formats.boxes.lines import line_of, lines, plain_rows, read, split
from evalcli.formats.boxes.table import CORNERS, BoxTable, place_in
from evalcli.formats.listing import Listing
from evalcli.formats.table import Field, Request
from evalcli.ragged import Strings

NUMBERS = ("score", *CORNERS)
_PREFIX = re.compile(r"comp\d[\w-]*?_det_[^_]+_(?=.)|det_(trainval|train|val|test)_(?=\D+$)")


class PerClassTable(BoxTable):
    format = "a file for each class"

    def __init__(self, listing: Listing, request: Request) -> None:
        super().__init__(listing.source.name, listing.files)
        self.fields = {key: Field(key, "text") for key in ("image_id", "class")}
        self.fields |= {key: Field(key, "float") for key in NUMBERS}
        names = (stem.rpartition("/")[2] for stem in listing.stems())
        self.classes = [name[match.end() :] if (match := _PREFIX.match(name)) else name for name in names]
        for index, name in enumerate(self.classes):
            if (first := self.classes.index(name)) < index:
                files = f"{self.files[first]} and {self.files[index]}"
                advice = f"Choose one run's with {request.flag('files', 'PATTERN')}."
                raise InputError(f"{files} both hold the class {name!r}. {advice}")
            self.add(self.parse(index, ()))

    def parse(self, chunk: int, columns: Sequence[str]) -> Columns:
        text = read(self.files[chunk])
        images, numbers = plain_rows(text, len(NUMBERS)) or self._rows(chunk, text)
        values = np.asarray(numbers, np.float64).reshape(-1, len(NUMBERS)).T.copy()
        texts = {"image_id": Strings.of(images), "class": Strings.of([self.classes[chunk]] * len(images))}
        return texts | dict(zip(NUMBERS, values, strict=True))

    def _rows(self, index: int, text: bytes) -> tuple[list[str], list[list[float]]]:
        images, numbers = [], []
        for line, fields in lines(text):
            image, values, _ = split(fields)
            if len(values) != len(NUMBERS):
                found = f"{shorten(' '.join(fields))!r} ends with {len(values)} numbers"
                expected = "an image and 5: its score, then the box's corners"
                raise InputError(f"{self.files[index]}, line {line}: {found}; expected {expected}.")
            images.append(image)
            numbers.append(values)
        return images, numbers

    def locate(self, row: int) -> str:
        index, place = place_in(self.chunk_rows, row)
        return f"{self.files[index]}, line {line_of(self.files[index], place)}"


def fits(listing: Listing, request: Request) -> bool:
    """Whether the files are named as the devkit asks, such as comp4_det_test_cat.txt."""
    names = (os.path.basename(file.name) for file in listing.files)
    return request.scored and all(map(_PREFIX.match, names))
