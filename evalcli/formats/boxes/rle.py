"""One mask at a time, from polygons and patches of pixels to COCO's run-length encoding."""

import json
import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from evalcli import limits
from evalcli.kernels.detection.drawing import FAR, draw, spans_of, united
from evalcli.kernels.detection.masks import filled
from evalcli.ragged import Array, Ragged

Polygons = Sequence[Sequence[float]]  # each x, y, x, y and so on


def checked_shape(size: Any) -> tuple[int, int]:
    height, width = map(int, size)
    if min(height, width) < 1 or height * width > limits.PIXELS_PER_IMAGE:
        raise ValueError(f"{height} by {width} pixels is not between 1 and {limits.PIXELS_PER_IMAGE:,}")
    return height, width


def checked_polygons(polygons: Polygons) -> Polygons:
    for points in polygons:
        if len(points) % 2 or math.isnan(sum(points)) or max(map(abs, points), default=0) >= FAR:
            raise ValueError("a polygon must be pairs of finite pixel coordinates")
    return polygons


def as_column(masks: Sequence[Polygons]) -> Ragged:
    """As `draw` takes them."""
    parts = list(chain.from_iterable(masks))
    numbers = np.fromiter(chain.from_iterable(parts), np.float64)
    polygons = Ragged.from_lengths(numbers, np.fromiter(map(len, parts), np.int64))
    return Ragged.from_lengths(polygons, np.fromiter(map(len, masks), np.int64))


def as_json(shape: tuple[int, int], patches: Sequence[tuple[Array, Any]], polygons: Polygons = ()) -> str:
    """The union of patches, each flags and their (left, top), and of polygons, as COCO's `segmentation`."""
    spans = [_placed(pixels, corner, shape) for pixels, corner in patches]
    if polygons:
        spans.append(filled(draw(as_column([checked_polygons(polygons)]), np.array([shape])))[0].values)
    joined = np.concatenate(spans)
    (counts,) = united(Ragged(joined, np.array([0, len(joined)])), np.array([math.prod(shape)])).tolist()
    return json.dumps({"size": list(shape), "counts": counts})


def _placed(pixels: Array, corner: Any, shape: tuple[int, int]) -> Array:
    """What lies beyond the image's edges is cut off."""
    left, top = map(int, corner)
    pixels = pixels[max(-top, 0) : max(shape[0] - top, 0), max(-left, 0) : max(shape[1] - left, 0)]
    return spans_of(pixels, max(left, 0), max(top, 0), shape[0])
