"""COCO's polygons and run-length encodings, as masks of the rlemasklib library."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from evalcli import limits
from evalcli.columns import Column, is_list
from evalcli.errors import InputError
from evalcli.ragged import Array, Strings

try:
    from rlemasklib import RLEMask
except ImportError as error:  # it comes with evalcli only on the platforms that it has wheels for
    raise InputError("Masks need the rlemasklib package. Install evalcli[masks].") from error

FAR = 1 << 20  # no polygon reaches beyond this; drawing one takes memory for each step along its outline


class Rle(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


_DECODER = msgspec.json.Decoder(Rle | list[list[float] | float] | None)


def read_masks(column: Column, shapes: Column | None, sizes: Array) -> tuple[Array, dict[int, str]]:
    """An object array of masks, and what is wrong with each row that has none.

    `column` is COCO's `segmentation` as JSON or as polygons, or its `counts` beside their `shapes`. `sizes` is
    each row's image as (width, height), NaN where unknown.
    """
    masks, faults = np.full(len(column), None, object), {}
    known = [None if np.isnan(width) else (int(height), int(width)) for width, height in sizes.tolist()]
    given = [None] * len(column) if shapes is None else shapes.tolist()
    for row, value in enumerate(_values(column)):
        try:
            if given[row] is not None:
                masks[row] = _from_rle(Rle(tuple(given[row]), value), known[row])
            elif isinstance(value := _DECODER.decode(value) if isinstance(value, bytes) else value, Rle):
                masks[row] = _from_rle(value, known[row])
            else:
                masks[row] = _from_polygons(value, known[row])
        except (ValueError, TypeError, OverflowError, msgspec.DecodeError) as error:
            faults[row] = f"the segmentation cannot be read: {str(error).rstrip('.')}"
    return masks, faults


def _values(column: Column) -> Iterator[Any]:
    if isinstance(column, Strings) or (is_list(column) and getattr(column.values, "dtype", None) == np.uint8):
        data = column.values.tobytes()
        return (data[start:stop] for start, stop in pairwise(column.offsets.tolist()))
    return iter(column.tolist())


def _from_rle(rle: Rle, image: tuple[int, int] | None) -> RLEMask:
    height, width = rle.size
    if image not in (None, (height, width)):
        raise ValueError(
            f"its size is {[height, width]}, but the image's height and width are {list(image or ())}"
        )
    _check_size(height, width)
    if isinstance(rle.counts, list):
        return RLEMask.from_counts(rle.counts, (height, width))
    return RLEMask.from_dict({"size": (height, width), "counts": rle.counts})


def _from_polygons(polygons: list[Any] | None, image: tuple[int, int] | None) -> RLEMask:
    if not polygons:
        raise ValueError("it is missing or empty")
    if image is None:
        raise ValueError("polygons need the image's width and height. Pass --image-sizes")
    _check_size(*image)
    parts = []
    for polygon in polygons if isinstance(polygons[0], list) else [polygons]:
        points = np.array(polygon, np.float64)
        if points.ndim != 1 or len(points) % 2 or not np.abs(points).max(initial=0) < FAR:
            raise ValueError("a polygon must be pairs of finite pixel coordinates")
        if len(points) >= 6:  # fewer points enclose nothing
            parts.append(RLEMask.from_polygon(points, image))
    return parts[0] if len(parts) == 1 else RLEMask.union(parts) if parts else RLEMask.zeros(image)


def _check_size(height: int, width: int) -> None:
    if min(height, width) < 1 or height * width > limits.PIXELS_PER_IMAGE:
        raise ValueError(f"{height} by {width} pixels is not between 1 and {limits.PIXELS_PER_IMAGE:,}")


def measure(masks: Array) -> tuple[Array, Array]:
    """The area of each mask and its xywh box; 0 where there is none."""
    areas = np.array([0 if mask is None else mask.area() for mask in masks], np.float64)
    boxes = np.array([(0, 0, 0, 0) if mask is None else mask.bbox() for mask in masks], np.float64)
    return areas, boxes.reshape(-1, 4)
