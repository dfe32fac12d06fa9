"""Drawing polygons and compressing pixels into COCO's run-length encoding, by rlemasklib."""

import json
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from evalcli import limits
from evalcli.errors import InputError
from evalcli.ragged import Array

FAR = 1 << 20  # no polygon reaches beyond this; drawing one takes memory for each step along its outline


@cache
def library() -> Any:
    try:
        from rlemasklib import RLEMask
    except ImportError as error:  # it comes with evalcli only on the platforms that it has wheels for
        message = "Polygons, dense masks and uncompressed RLE need rlemasklib. Install evalcli[masks]."
        raise InputError(message) from error
    return RLEMask


def checked_shape(size: Any) -> tuple[int, int]:
    height, width = map(int, size)
    if min(height, width) < 1 or height * width > limits.PIXELS_PER_IMAGE:
        raise ValueError(f"{height} by {width} pixels is not between 1 and {limits.PIXELS_PER_IMAGE:,}")
    return height, width


def drawn(polygons: Sequence[Sequence[float]], shape: tuple[int, int]) -> Any:
    """The union of polygons, each x, y, x, y and so on."""
    parts = []
    for points in polygons:
        if len(points) % 2 or math.isnan(sum(points)) or max(map(abs, points), default=0) >= FAR:
            raise ValueError("a polygon must be pairs of finite pixel coordinates")
        if len(points) >= 6:  # fewer points enclose nothing
            parts.append(library().from_polygon(np.array(points, np.float64), shape))
    return parts[0] if len(parts) == 1 else library().union(parts) if parts else library().zeros(shape)


def placed(pixels: Array, corner: Array, shape: tuple[int, int]) -> Any:
    """A patch of flags in an empty image. What lies beyond the edges is cut off."""
    left, top = map(int, corner)
    pixels = pixels[max(-top, 0) : max(shape[0] - top, 0), max(-left, 0) : max(shape[1] - left, 0)]
    if not pixels.size:
        return library().zeros(shape)
    left, top = max(left, 0), max(top, 0)
    below, right = shape[0] - top - pixels.shape[0], shape[1] - left - pixels.shape[1]
    return library().from_array(np.ascontiguousarray(pixels, np.uint8)).pad(top, below, left, right)


def as_json(mask: Any) -> str:
    """As COCO's `segmentation` holds it."""
    return json.dumps({"size": list(map(int, mask.shape)), "counts": mask.to_dict()["counts"].decode()})
