"""A text file for each image and a line for each object: its class, its numbers and perhaps a score.

YOLO's numbers are fractions of the image: a box's centre and size, or a polygon's points, with the score
last. Other tools write corners in pixels, with the score first. The numbers themselves tell which it is.
"""

from collections.abc import Sequence
from itertools import chain, islice

import numpy as np

from evalcli.columns import Column, Columns
from evalcli.errors import InputError, shorten
from evalcli.formats.boxes.lines import first_numbers, line_of, lines, plain_files, plain_rows, read, split
from evalcli.formats.boxes.table import KEYPOINTS, MASKS, FilePerImage, Objects, place_in
from evalcli.formats.boxes.yolo_lines import FRACTION, UNSCORED, LineShapes, outside
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.table import Field, Request
from evalcli.ragged import Array, Ragged

NUMBERS = tuple(map(str, range(2, 11)))  # fields go by their place on the line


class BoxTextTable(FilePerImage):
    format = "box text"
    declared = False  # whether a manifest says that the lines are YOLO's

    def __init__(self, name: str, files: Sequence[Location], stems: Sequence[str], request: Request) -> None:
        self.shapes = LineShapes(first_numbers(files), request)
        numbers = NUMBERS[: self.shapes.width]
        super().__init__(name, files, stems, (*numbers, "difficult"))
        self.outline = (
            MASKS if request.masks else KEYPOINTS * bool(self.shapes.posed and self.shapes.keypoints)
        )
        if self.outline:
            self.fields[self.outline] = Field(self.outline, "float", (None,))
        large, misfits = np.zeros(len(numbers), np.int64), np.zeros(2, np.int64)
        fractional = np.zeros(len(numbers), bool)
        for columns in self.parse_all():
            self.add(columns)
            values = np.array([columns[key] for key in numbers])
            values[~np.isfinite(values)] = 0
            large += (abs(values) > self.shapes.fraction).sum(axis=1)
            misfits += [outside(*values[-4:]), outside(*values[:4])]
            fractional |= (values != np.floor(values)).any(axis=1)
        self._find_layout(request, large, fractional, misfits)

    def _find_layout(self, request: Request, large: Array, fractional: Array, misfits: Array) -> None:
        """The units and the score's place.

        For each number of a line, `large` counts its values beyond a fraction and `fractional` says if any
        is not whole. `misfits` counts the boxes beyond the image, with the score first and with it last.
        """
        name, numbers, position = self.name, NUMBERS[: self.shapes.width], request.score_position
        length = self.shapes.length
        self.relative = bool(fractional[1:length].any() and not large.any())
        self.guessed = False  # the score's position
        counted = len(numbers) > length and large[-1] and not fractional[-1] and not large[:length].any()
        if counted and request.scored and fractional.any() and position is None:
            fault = "the lines end with whole numbers, such as a tracker's ids, and not with scores"
            raise InputError(f"{name}: {fault}. {UNSCORED} If they are, pass --score-position last.")
        if self.shapes.polygon_sizes and request.scored and position == "first":
            raise InputError(f"--score-position first: {name} holds polygons, whose score must come last.")
        if self.declared or self.shapes.polygon_sizes or self.outline == KEYPOINTS:
            self.relative, position = True, "last"
            if large[:length].any():
                self._refuse_pixels()
        if length == 8 and self.relative:
            position = position or "last"
        if len(numbers) > length and position is None:
            first_worse, last_worse = misfits.tolist() if self.relative else large[[0, -1]].tolist()
            position = "last" if first_worse > last_worse else "first"
            self.guessed = first_worse == last_worse
            if self.relative and max(misfits) <= 2 * min(misfits):
                position, self.guessed = "last", True
        self.score = None if len(numbers) == length else numbers[0 if position == "first" else -1]
        self.score_first = self.score == numbers[0]
        self.box = tuple(key for key in numbers if key != self.score)
        self.lists_empty = not self.relative  # YOLO writes no file for an image without boxes

    def parse(self, chunk: int, columns: Sequence[str]) -> Columns:
        own, numbers = self.files_of(chunk), NUMBERS[: self.shapes.width]
        found = None if self.outline else plain_files(self.files[own], len(numbers))
        if found is None or not self._is_usual(*found):
            return super().parse(chunk, columns)
        self.file_rows[own], (names, *values) = found
        self.shapes.has_boxes |= bool(len(names))
        return {"class": names, **dict(zip(numbers, values, strict=True)), "difficult": np.zeros(len(names))}

    def _is_usual(self, counts: Array, columns: Sequence[Column]) -> bool:
        """Whether plain files need no look at each line."""
        return True

    def parse_file(self, index: int) -> Objects:
        text, masks = read(self.files[index]), bool(self.outline)
        if not masks and (plain := plain_rows(text, self.shapes.width)):
            self.shapes.has_boxes = True
            return Objects(plain[0], np.hstack([plain[1], np.zeros((len(plain[0]), 1))]))
        names: list[str] = []
        numbers: list[list[float]] = []
        polygons: list[list[float]] = []
        for line, fields in lines(text):
            name, values, difficult = split(fields)
            row = self.shapes.box(values)
            if not row or (masks and not row[1]) or (polygons and bool(row[1]) != bool(polygons[0])):
                fault = self._wrong_shape(row[1], polygons) if row else self._wrong_count(fields, values)
                raise InputError(f"{self.files[index]}, line {line}: {fault}")
            names.append(name)
            numbers.append([*row[0], difficult])
            polygons.append(row[1])
        if not masks:
            return Objects(names, numbers)
        points, lengths = np.fromiter(chain(*polygons), np.float64), np.fromiter(map(len, polygons), np.int64)
        return Objects(names, numbers, Ragged.from_lengths(points, lengths))

    def _wrong_count(self, fields: list[str], values: list[float]) -> str:
        found = f"{shorten(' '.join(fields))!r} ends with {len(values)} numbers"
        unscored = self.shapes.scored and len(values) >= self.shapes.length and len(values) % 2 == 0
        return f"{found}; expected {self.shapes.expected()}." + f" {UNSCORED}" * unscored

    def _wrong_shape(self, polygon: list[float], above: Sequence[list[float]]) -> str:
        if self.shapes.posed:
            return "it holds a box, and no keypoints. Score the boxes with --iou-type bbox."
        if not above:
            return "it holds a box, and no polygon to be its mask. Score the boxes with --iou-type bbox."
        found, others = ("a polygon", "boxes") if polygon else ("a box", "polygons")
        advice = " An outline of two points is written as a box is: read the run's predictions.json instead."
        fault = f"it holds {found}, but the lines above hold {others}; a file cannot mix boxes and polygons."
        return fault + advice * self.shapes.scored

    def _refuse_pixels(self) -> None:
        boxes = np.nan_to_num(list(self.read(NUMBERS[: self.shapes.length]).values()), posinf=0, neginf=0)
        where = self.locate(int((abs(boxes) > self.shapes.fraction).any(axis=0).argmax()))
        raise InputError(f"{where}: the box is not in fractions of the image, from 0 to 1, as YOLO's are.")

    def locate(self, row: int) -> str:
        index, place = place_in(self.file_rows, row)
        return f"{self.files[index]}, line {self._line(index, place)}"

    def _line(self, index: int, place: int) -> int:
        return line_of(self.files[index], place)


def open_box_text(listing: Listing, request: Request) -> BoxTextTable:
    return BoxTextTable(listing.source.name, listing.files, listing.stems(), request)


def is_box_text(listing: Listing, request: Request) -> bool:
    """Not if there is a header, or the lines begin with a box as numpy.savetxt writes (N, 4 to 6)."""
    heads = ([fields for _, fields in islice(lines(read(file)), 64)] for file in listing.files)
    head = next(filter(None, heads), [])
    if head and len(head[0]) >= 4 and all(name.isidentifier() for name in head[0]) and not split(head[0])[1]:
        return False
    try:
        rows = np.array(head, np.float64)
    except ValueError:
        return True
    if request.rotated and rows.ndim == 2:
        return not (rows[:, 0] % 1).any() and (
            rows.shape[1] > 8 or abs(rows[:, 1:]).max(initial=0) <= FRACTION
        )
    if rows.ndim != 2 or not 4 <= rows.shape[1] <= 6 or not np.isfinite(rows).all():
        return True
    if rows.shape[1] == 4 or (rows[:, 0] % 1).any():
        return False
    # After a class, the fifth number would be a coordinate, and no fraction among pixels.
    is_score = (rows[:, 4] % 1).any() and (abs(rows[:, 4]) <= 1).all()
    return not (is_score and (rows[:, 2:4] > FRACTION).any(1).all())
