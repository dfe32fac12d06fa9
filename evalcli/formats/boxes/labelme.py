"""LabelMe's JSON: a file for each image, with its shapes."""

import base64
import math
import re
from functools import partial

import numpy as np
from msgspec import Struct

from evalcli import limits
from evalcli.errors import InputError
from evalcli.formats.boxes import shapes
from evalcli.formats.boxes.table import FilePerImage, Objects, place_in
from evalcli.formats.listing import Listing
from evalcli.formats.table import Request
from evalcli.formats.text.decoding import parse_json, read_utf8, utf8_chunks
from evalcli.ragged import Array

IGNORE = "__ignore__"  # the label that its own converters leave out
_ROTATED = ("rotation", "oriented_rectangle")
_LEAST_POINTS = {"rectangle": 2, "circle": 2, "mask": 2, "polygon": 1} | dict.fromkeys(_ROTATED, 4)


class Drawn(Struct):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    score: float | None = None
    difficult: bool | int | None = None
    mask: str | None = None  # a PNG in base64


class Document(Struct, rename="camel"):
    shapes: list[Drawn]
    image_path: str | None = None
    image_width: float | str | None = None
    image_height: float | str | None = None


class LabelMeTable(FilePerImage):
    format = "LabelMe JSON"
    lists_empty = False  # it saves no file for an image that nothing was drawn on

    def __init__(self, listing: Listing, request: Request) -> None:
        super().__init__(listing.source.name, listing.files, listing.stems(), shapes.numbers_for(request))
        self.request, self.images = request, [{"id": stem} for stem in self.stems]
        shapes.declare_masks(self, request)
        self._others: dict[int, list[str]] = {}  # of each file, the kinds of shape that are no objects
        for columns in self.parse_all():
            self.add(columns)
            if request.scored and len(columns["score"]) and np.isnan(columns["score"]).all():
                raise InputError(
                    f"{self.name}: its shapes have no score, so they are labels, and no detections."
                )
        self.passed_over.update(f"{kind} shapes" for kinds in self._others.values() for kind in kinds)

    def parse_file(self, index: int) -> Objects:
        return shapes.objects_of(self._objects(index), self.images[index], self.request)

    def _objects(self, index: int) -> list[list[shapes.Shape]]:
        file = self.files[index]
        document: Document = parse_json(read_utf8(file, limits.JSON_BYTES), file, Document)
        name = (document.image_path or "").replace("\\", "/").rpartition("/")[2]
        self.images[index] |= {
            "file_name": name,
            "width": document.image_width,
            "height": document.image_height,
        }
        kinds = [
            IGNORE if each.label == IGNORE else (each.shape_type or "polygon").lower()
            for each in document.shapes
        ]
        if others := [kind for kind in kinds if kind not in _LEAST_POINTS]:
            self._others[index] = others
        listed = enumerate(zip(document.shapes, kinds, strict=True))
        return shapes.grouped(
            [
                self._shape(*each, f"{file}, shape {place}")
                for place, each in listed
                if each[1] in _LEAST_POINTS
            ]
        )

    def _shape(self, drawn: Drawn, kind: str, where: str) -> shapes.Shape:
        points = np.array(drawn.points, np.float64)
        if len(points) < _LEAST_POINTS[kind]:
            raise InputError(f"{where}: the {kind} has {len(points)} points; expected {_LEAST_POINTS[kind]}.")
        if kind == "rectangle":  # from any corner to the opposite one
            points = shapes.rectangle(points)
        elif kind == "circle":
            points = shapes.ellipse(points[0], [math.dist(*drawn.points[:2])] * 2)
        elif kind == "mask":  # its first and last pixels
            points = shapes.rectangle(np.floor(points[:2]) + np.array([[0], [1]]))
        elif kind in _ROTATED:
            self.note_rotation()
        return shapes.Shape(
            str(drawn.label).strip(),
            where,
            points,
            is_box=kind == "rectangle",
            group=drawn.group_id,
            score=math.nan if drawn.score is None else drawn.score,
            difficult=bool(drawn.difficult),
            pixels=partial(_pixels, drawn.mask or "", where) if kind == "mask" else None,
        )

    def locate(self, row: int) -> str:
        index, place = place_in(self.file_rows, row)
        return self._objects(index)[place][0].place


def is_labelme(listing: Listing, request: Request) -> bool:
    head = next(filter(None, (next(utf8_chunks(file), b"").lstrip() for file in listing.files)), b"")
    return head.startswith(b"{") and bool(re.search(rb'"shapes"\s*:\s*\[|"imageData"\s*:', head))


def _pixels(text: str, where: str) -> Array:
    from evalcli.formats.images.masks import decode_raster

    pixels = decode_raster(base64.b64decode(text), f"{where}: its mask").values > 0
    return np.asarray(pixels.any(axis=2) if pixels.ndim == 3 else pixels)
