"""The results of the devkits and of darknet: a file for each class, with lines of image, score and box."""

import os
import re
from collections.abc import Sequence

import numpy as np

from evalcli.columns import Columns
from evalcli.errors import InputError, shorten
from evalcli.formats.boxes.lines import first_numbers, line_of, lines, plain_rows, read, split
from evalcli.formats.boxes.table import CORNERS, BoxTable, corner_names, corner_values, place_in
from evalcli.formats.boxes.yolo_lines import FRACTION
from evalcli.formats.listing import Listing
from evalcli.formats.table import Field, Request
from evalcli.ragged import Strings

_PREFIX = re.compile(
    r"comp\d[\w-]*?_det_[^_]+_(?=.)|det_(trainval|train|val|test)_(?=\D+$)|[Tt]ask[12]_(?=\D)"
)


class PerClassTable(BoxTable):
    format = "a file for each class"

    def __init__(self, listing: Listing, request: Request) -> None:
        super().__init__(listing.source.name, listing.files)
        self.fields = {key: Field(key, "text") for key in ("image_id", "class")}
        first = first_numbers(self.files)
        self.request, self.rotated = request, request.rotated if first is None else len(first) > 7
        self.numbers = ("score", *(corner_names(request) if self.rotated else CORNERS))
        self.fields |= {key: Field(key, "float") for key in self.numbers}
        if self.rotated:
            self.note_rotation()
        names = (stem.rpartition("/")[2] for stem in listing.stems())
        self.classes = [name[match.end() :] if (match := _PREFIX.match(name)) else name for name in names]
        for index, name in enumerate(self.classes):
            if (earlier := self.classes.index(name)) < index:
                files = f"{self.files[earlier]} and {self.files[index]}"
                advice = f"Choose one run's with {request.flag('files', 'PATTERN')}."
                raise InputError(f"{files} both hold the class {name!r}. {advice}")
            self.add(self.parse(index, ()))

    def parse(self, chunk: int, columns: Sequence[str]) -> Columns:
        text, width = read(self.files[chunk]), 9 if self.rotated else 5
        images, numbers = plain_rows(text, width) or self._rows(chunk, text, width)
        values = np.asarray(numbers, np.float64).reshape(-1, width)
        if self.rotated:
            values = np.hstack([values[:, :1], corner_values(values[:, 1:], self.request)])
        texts = {"image_id": Strings.of(images), "class": Strings.of([self.classes[chunk]] * len(images))}
        return texts | dict(zip(self.numbers, values.T.copy(), strict=True))

    def _rows(self, index: int, text: bytes, width: int) -> tuple[list[str], list[list[float]]]:
        images, numbers = [], []
        for line, fields in lines(text):
            image, values, _ = split(fields)
            if len(values) != width:
                found = f"{shorten(' '.join(fields))!r} ends with {len(values)} numbers"
                expected = f"an image and {width}: its score, then the box's corners"
                raise InputError(f"{self.files[index]}, line {line}: {found}; expected {expected}.")
            images.append(image)
            numbers.append(values)
        return images, numbers

    def locate(self, row: int) -> str:
        index, place = place_in(self.chunk_rows, row)
        return f"{self.files[index]}, line {line_of(self.files[index], place)}"


def fits(listing: Listing, request: Request) -> bool:
    """Whether the files are named as a devkit asks, such as comp4_det_test_cat.txt or Task1_ship.txt."""
    names = (os.path.basename(file.name) for file in listing.files)
    if not (request.scored and all(map(_PREFIX.match, names))):
        return False
    # An image can be named task1_a too, but its lines then hold fractions, or no score first.
    first = os.path.basename(listing.files[0].name).lower().startswith("task") and first_numbers(
        listing.files
    )
    return not first or (abs(first[0]) <= 1 and max(first) > FRACTION)
