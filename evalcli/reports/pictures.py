"""The worst images, as small JPEGs with the marks that the page draws over them."""

import base64
import io
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple
from unicodedata import east_asian_width

import numpy as np

from evalcli.errors import EvalError
from evalcli.formats.images.photos import thumbnail
from evalcli.pictures import Mark, Picture, Shape
from evalcli.reports.text import abridged, counted

PAGE_BYTES = 6_000_000  # for all of a page's pictures: half for the images, and half for the marks
SIDE = 960
MARKS = 300  # in one picture
LABELS, LABELS_WITH_HITS = 24, 8  # more would hide the image
VIEW = 1000  # the longer side, in the drawing's units
FONT = 28  # as the page sets it
# By verdict, from the most telling: its style, and what its label begins with.
STYLES = {
    "false_negative": ("missed", "? "),
    "false_positive": ("false", "\N{BALLOT X} "),
    "true_positive": ("hit", "\N{CHECK MARK} "),
    "found": ("truth", ""),
    "ignored": ("ignored", ""),
}
_MARK_BYTES = 400  # beside its path, which is drawn twice


class Outline(NamedTuple):
    style: str
    path: str
    dots: str  # a path of keypoints
    title: str
    label: str
    x: int = 0  # of the label
    y: int = 0
    length: int = 0


class Drawing(NamedTuple):
    caption: str
    summary: str
    source: str  # a data: URL; empty if there is no image
    width: int
    height: int
    outlines: list[Outline]  # the most telling last, and so on top
    notes: list[str]


def draw(picture: Picture, room: int) -> Drawing:
    """In at most about `room` bytes."""
    source, shown, notes = "", None, [picture.absence] * bool(picture.absence)
    if picture.file is not None:
        try:
            image, shown = thumbnail(picture.file, SIDE, picture.size)
            source = data_url(image, room // 2)
        except EvalError as error:
            notes.append(str(error))
    notes = [f"The image is not shown. {note}" for note in notes]
    marks = sorted((mark for mark in picture.marks if mark.verdict in STYLES), key=_precedence)
    size = np.array(picture.size or shown or ((4, 3) if picture.relative else _reach(marks)), float)
    if shown and abs(np.log(shown[0] * size[1] / (shown[1] * size[0]))) > 0.02:
        labelled = f"the labels say {size[0]:g} by {size[1]:g}"
        notes.append(f"The file is {shown[0]} by {shown[1]} pixels, but {labelled}: it is stretched to fit.")
    view = np.maximum(np.rint(size * VIEW / size.max()), 1)
    outlines = _outlines(marks[:MARKS], view if picture.relative else view / size, view, room // 2)
    if len(outlines) < len(marks):
        notes.append(f"{len(outlines):,} of {len(marks):,} marks are drawn, the mistakes first.")
    counts = Counter(mark.verdict for mark in marks)
    summary = f"{counts['false_negative']:,} missed, {counted(counts['false_positive'], 'false positive')}"
    summary += f", {counted(counts['true_positive'], 'hit')}"
    summary += f" in {os.path.basename(picture.file.name)}" if picture.file else ""
    return Drawing(str(picture.id), summary, source, int(view[0]), int(view[1]), outlines[::-1], notes)


def _precedence(mark: Mark) -> tuple[int, float]:
    return list(STYLES).index(mark.verdict), -(mark.score or 0)


def _reach(marks: Sequence[Mark]) -> list[float]:
    """The size that holds them all."""
    boxes = [mark.shape.box for mark in marks]
    return [max([1.0, *(box[axis] + box[axis + 2] for box in boxes)]) * 1.05 for axis in (0, 1)]


def data_url(image: Any, room: int, format: str = "JPEG") -> str:
    """Shrunk until it fits in `room` bytes. A PNG keeps its colours unblended."""
    from PIL.Image import Resampling

    while True:
        image.save(data := io.BytesIO(), format, quality=80)
        if data.tell() * 4 // 3 <= room or max(image.size) <= 64:
            return f"data:image/{format.lower()};base64," + base64.b64encode(data.getvalue()).decode()
        filter = Resampling.NEAREST if format == "PNG" else Resampling.BICUBIC
        image.thumbnail([max(image.size) * 3 // 4] * 2, filter)


def _outlines(marks: Sequence[Mark], scale: Any, view: Any, room: int) -> list[Outline]:
    outlines: list[Outline] = []
    labels: list[tuple[float, float, float]] = []  # the left, right and base of those placed
    for mark in marks:
        corner, sides = np.reshape(mark.shape.box, (2, 2)) * scale
        (path, dots), (style, sign) = _paths(mark.shape, scale), STYLES[mark.verdict]
        if (room := room - 2 * len(path + dots) - _MARK_BYTES) < 0:
            break
        score, name = "" if mark.score is None else f" {mark.score:.2f}", abridged(mark.name, 20)
        error = f" ({mark.error})" if mark.error and mark.score is not None else ""
        label = f"{sign}{name}{score}{error}"
        wanted = sign and len(labels) < (LABELS_WITH_HITS if mark.verdict == "true_positive" else LABELS)
        place = _free_place(label, corner, sides, view, labels) if wanted else None
        title = f"{mark.verdict.replace('_', ' ')}: {name}{score}{error}"
        outlines.append(Outline(style, path, dots, title, label * bool(place), *(place or ())))
    return outlines


def _free_place(
    label: str, corner: Any, sides: Any, view: Any, placed: list[tuple[float, float, float]]
) -> tuple[int, int, int] | None:
    """By a corner of its box, where it covers no other label; and its length. It is added to `placed`."""
    width = min(FONT * sum(1 if east_asian_width(letter) in "WF" else 0.56 for letter in label), view[0])
    left, top, bottom = max(min(corner[0], view[0] - width - 4), 4), corner[1], corner[1] + sides[1]
    for base in np.clip([top - 7, bottom + FONT, top + FONT, bottom - 7], FONT, view[1] - 7):
        if all(abs(base - y) >= FONT or left > end or left + width < start for start, end, y in placed):
            placed.append((left, left + width, base))
            return int(left), int(base), int(width)
    return None


def _paths(shape: Shape, scale: Any) -> tuple[str, str]:
    """SVG's paths of its lines and of its dots."""
    (corner, sides), pixels = np.reshape(shape.box, (2, 2)), shape.pixels
    if shape.points is not None:
        return _path(shape.limbs, scale, ""), _path(shape.points, scale, "h0")
    if shape.corners is not None:
        rings = [shape.corners]
    elif pixels is None or not pixels.any():
        rings = [corner + sides * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])]
    else:
        from contourpy import contour_generator

        lines: Any = contour_generator(z=np.pad(pixels, 1).astype(float), line_type="Separate").lines(0.5)
        rings = [corner + (_bends(line) - 0.5) * sides / pixels.shape[::-1] for line in lines]
    return _path(rings, scale, "Z"), ""


def _path(lines: Any, scale: Any, ending: str) -> str:
    points = (np.rint(np.clip(line * scale, -VIEW, 2 * VIEW)).astype(int).ravel().tolist() for line in lines)
    return "".join(f"M{' '.join(map(str, line))}{ending}" for line in points)


def _bends(ring: Any) -> Any:
    """The points of a closed line at which it changes direction."""
    steps = np.diff(ring, axis=0)
    return ring[:-1][(steps != np.roll(steps, 1, axis=0)).any(axis=1)]
