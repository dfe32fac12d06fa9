"""CVAT's XML for images: one file, with the shapes of each image inside its element."""

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from evalcli.columns import Columns
from evalcli.errors import InputError, shorten
from evalcli.formats.boxes import shapes
from evalcli.formats.boxes.rle import checked_shape
from evalcli.formats.boxes.table import FILES_PER_CHUNK, BoxTable, Objects, joined
from evalcli.formats.boxes.xml import FLAGS, LINE, number, read_xml
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.table import Field, Request
from evalcli.names import folded
from evalcli.ragged import Array, Strings

_KEYS = {
    "box": ("xtl", "ytl", "xbr", "ybr"),
    "ellipse": ("cx", "cy", "rx", "ry"),
    "mask": ("left", "top", "width", "height"),
    "polygon": (),
}


class CvatTable(BoxTable):
    """Its objects are held whole, since a part of the file cannot be parsed by itself."""

    format = "CVAT XML"

    def __init__(self, listing: Listing, request: Request) -> None:
        super().__init__(listing.source.name, listing.files)
        self.request = request
        self.fields = {key: Field(key, "text") for key in ("image_id", "class")}
        self.fields |= {key: Field(key, "float") for key in shapes.numbers_for(request)}
        shapes.declare_masks(self, request)
        self.chunks: list[Columns] = []
        self.places: list[str] = []
        self._named: dict[str, str] = {}  # where each image is
        self._waiting: list[tuple[str, Objects]] = []
        for file in self.files:
            if (tag := read_xml(file, partial(self._closed, file)).tag) != "annotations":
                raise InputError(f"{file}: the outer element is <{tag}>; expected CVAT's <annotations>.")
        self._flush()

    def _closed(self, file: Location, element: Element) -> None:
        where, name = f"{file}, line {element.get(LINE)}", element.get("name", "").strip()
        if element.tag == "track":
            raise InputError(f"{where}: <track> is CVAT's format for video. Export as CVAT for images.")
        if element.tag != "image":
            return
        if not name or name in self._named:
            fault = f"{name!r} is also that of the one at {self._named[name]}" if name else "is missing"
            raise InputError(f"{where}: the image's name {fault}; expected one of its own for each.")
        self._named[name] = where
        image: dict[str, Any] = {
            key: element.get(key) for key in ("width", "height", "subset") if key in element.attrib
        }
        self.images.append({"id": name, "file_name": name} | image)
        self.passed_over.update(f"<{child.tag}>" for child in element if child.tag not in _KEYS)
        objects = shapes.grouped([self._shape(file, child) for child in element if child.tag in _KEYS])
        self.places += [parts[0].place for parts in objects]
        self._waiting.append((name, shapes.objects_of(objects, image, self.request)))
        element.clear()
        if len(self._waiting) == FILES_PER_CHUNK:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            ids = Strings.of(name for name, objects in self._waiting for _ in objects.names)
            names = list(self.fields)[2:]
            self.chunks.append({"image_id": ids} | joined([each for _, each in self._waiting], names))
            self.add(self.chunks[-1])
        self._waiting = []

    def _shape(self, file: Location, element: Element) -> shapes.Shape:
        kind, where = element.tag, f"{file}, line {element.get(LINE)}"
        values = [number(element.get(key), key, where) for key in _KEYS[kind]]
        if kind == "polygon":
            points = _points(element.get("points", ""), where)
        elif kind == "ellipse":
            points = shapes.ellipse(values[:2], values[2:])
        else:
            corners = np.reshape(values, (2, 2))
            points = shapes.rectangle(corners.cumsum(axis=0) if kind == "mask" else corners)
        if (degrees := number(element.get("rotation", "0"), "rotation", where)) % 360 > 0:
            points = _rotated(points, math.radians(degrees))
            if kind == "box" and degrees % 90:
                self.note_rotation()
        own = {
            folded(each.get("name", "")): (each.text or "").strip() for each in element.findall("attribute")
        }
        group, score = element.get("group_id", "0"), own.get("score") or own.get("confidence")
        return shapes.Shape(
            element.get("label", "").strip(),
            where,
            points,
            is_box=kind == "box",
            has_mask=kind != "box",
            group=None if group == "0" else group,
            score=number(score, "the score", where) if self.request.scored else math.nan,
            crowd=bool(FLAGS.get(own.get("iscrowd", "").lower())),
            difficult=bool(FLAGS.get(own.get("difficult", "").lower())),
            pixels=partial(_pixels, element.get("rle", ""), values[:1:-1]) if kind == "mask" else None,
        )

    def parse(self, chunk: int, columns: Sequence[str]) -> Columns:
        return self.chunks[chunk]

    def locate(self, row: int) -> str:
        return self.places[row]


def is_cvat(listing: Listing, request: Request) -> bool:
    with listing.files[0].open() as file:
        outer = re.search(rb"<(\w+)", file.read(4096).replace(b"\0", b""))
    return bool(outer and outer[1] == b"annotations")


def _points(text: str, where: str) -> Array:
    try:
        return np.array([point.split(",") for point in text.strip("; ").split(";")], np.float64).reshape(
            -1, 2
        )
    except ValueError:
        raise InputError(f"{where}: points is {shorten(text)!r}; expected x,y;x,y and so on.") from None


def _rotated(points: Array, angle: float) -> Array:
    """Clockwise on the screen, about the centre."""
    centre, cos, sin = points.mean(axis=0), math.cos(angle), math.sin(angle)
    return np.asarray((points - centre) @ np.array([[cos, sin], [-sin, cos]]) + centre)


def _pixels(text: str, size: Sequence[float]) -> Array:
    """From runs of empty and filled pixels in turn, along the rows of the mask's own box."""
    runs, (height, width) = [int(run) for run in text.split(",")], checked_shape(size)
    if min(runs) < 0 or sum(runs) != height * width:
        raise ValueError(f"its rle is not the runs of {height} by {width} pixels")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
