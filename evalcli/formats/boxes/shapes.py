"""From what people draw in annotation tools to objects, each with a box and perhaps a mask."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from evalcli.errors import InputError
from evalcli.formats.boxes import rle
from evalcli.formats.boxes.table import MASKS, BoxTable, Objects, corner_names
from evalcli.formats.table import Field, Request
from evalcli.ragged import Array, Strings

_ROUND = np.linspace(0, 2 * np.pi, 64, endpoint=False)


class Shape(Struct):
    label: str
    place: str  # in its file
    points: Array  # (n, 2): its outline, or the corners of its pixels
    is_box: bool = False
    has_mask: bool = True
    group: int | str | None = None  # the parts of one object share this and their label
    score: float = math.nan
    crowd: bool = False
    difficult: bool = False
    pixels: Callable[[], Array] | None = None  # flags from the first point on, if it is painted


def numbers_for(request: Request) -> tuple[str, ...]:
    return (*corner_names(request), *(["score"] if request.scored else ["iscrowd", "difficult"]))


def declare_masks(table: BoxTable, request: Request) -> None:
    if request.masks:
        table.fields[MASKS] = Field(MASKS, "text")


def rectangle(points: Array) -> Array:
    """The upright one around some points."""
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def ellipse(centre: Sequence[float] | Array, radii: Sequence[float]) -> Array:
    return np.asarray(np.stack([np.cos(_ROUND), np.sin(_ROUND)], axis=1) * radii + centre)


def grouped(shapes: Sequence[Shape]) -> list[list[Shape]]:
    """The shapes of each object. A group of boxes alone stays several objects."""
    outlined = {
        (shape.label, shape.group) for shape in shapes if shape.group is not None and not shape.is_box
    }
    objects: dict[object, list[Shape]] = {}
    for index, shape in enumerate(shapes):
        objects.setdefault(key if (key := (shape.label, shape.group)) in outlined else index, []).append(
            shape
        )
    return list(objects.values())


def objects_of(objects: Sequence[Sequence[Shape]], image: dict[str, Any], request: Request) -> Objects:
    """With the numbers that `numbers_for` names."""
    numbers = []
    for first, *others in objects:
        points = np.vstack([shape.points for shape in (first, *others)])
        own = [first.score] if request.scored else [first.crowd, first.difficult]
        if request.rotated and (len(points) != 4 or first.pixels):
            raise InputError(
                f"{first.place}: the shape is no box and has no four corners, so it is no rotated box."
            )
        numbers.append(
            [*(points.ravel() if request.rotated else (*points.min(axis=0), *points.max(axis=0))), *own]
        )
    masks = Strings.of(_mask(shapes, image) for shapes in objects) if request.masks else None
    return Objects([shapes[0].label for shapes in objects], numbers, masks)


def _mask(shapes: Sequence[Shape], image: dict[str, Any]) -> str:
    """As COCO's JSON. A box that is grouped with outlines only frames them."""
    parts = [shape for shape in shapes if not shape.is_box] or [shape for shape in shapes if shape.has_mask]
    polygons = [shape.points.ravel().tolist() for shape in parts if not shape.pixels]
    if len(polygons) == len(parts):
        return json.dumps(polygons)
    try:
        size = rle.checked_shape((image["height"], image["width"]))
        patches = [(shape.pixels(), shape.points[0]) for shape in parts if shape.pixels]
        return rle.as_json(size, patches, polygons)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{parts[0].place}: the mask cannot be read: {error}.") from error
