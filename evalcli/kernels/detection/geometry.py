"""The ways to write a box as four numbers. Boxes are (N, 4), on the host or on a GPU."""

from typing import Literal, TypeAlias

import numpy as np

from evalcli.columns import to_host
from evalcli.ragged import Array

BoxFormat: TypeAlias = Literal["xyxy", "xywh", "cxcywh", "yxyx", "xxyy"]

NAMES = {
    "xyxy": ("x1", "y1", "x2", "y2"),
    "xywh": ("x", "y", "w", "h"),
    "cxcywh": ("cx", "cy", "w", "h"),
    "yxyx": ("y1", "x1", "y2", "x2"),
    "xxyy": ("x1", "x2", "y1", "y2"),
}
CORNER_NAMES = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")  # of a rotated box
_CACHED = 1 << 12  # rows that stay in the cache while they are turned into columns
_CORNERS = {"xyxy": [0, 1, 2, 3], "yxyx": [1, 0, 3, 2], "xxyy": [0, 2, 1, 3]}  # where x1, y1, x2, y2 stand


def sides(boxes: Array, format: str) -> tuple[Array, Array]:
    """Widths and heights, in the boxes' own precision."""
    if format not in _CORNERS:
        return boxes[:, 2], boxes[:, 3]
    x1, y1, x2, y2 = (boxes[:, axis] for axis in _CORNERS[format])
    with np.errstate(all="ignore"):
        return x2 - x1, y2 - y1


def to_xyxy(boxes: Array, format: str) -> Array:
    """Corners stay as they are; sums are taken in float64."""
    if format in _CORNERS:
        return boxes if format == "xyxy" else boxes[:, _CORNERS[format]]
    x, y, w, h = (boxes[:, axis].astype(np.float64) for axis in range(4))
    corners = (x, y, x + w, y + h) if format == "xywh" else (x - w / 2, y - h / 2, x + w / 2, y + h / 2)
    return np.stack(corners, axis=1)


def to_xywh(boxes: Array, format: str) -> Array:
    """As contiguous float64 on the host."""
    boxes = to_host(boxes)
    if format == "xywh":
        return np.ascontiguousarray(boxes, np.float64)
    result = np.array(to_xyxy(boxes, format) if format in _CORNERS else boxes, np.float64, order="C")
    for axis in (0, 1):
        if format == "cxcywh":
            result[:, axis] -= result[:, axis + 2] / 2
        else:
            result[:, axis + 2] -= result[:, axis]
    return result


def from_xywh(boxes: Array, format: str) -> Array:
    x, y, w, h = boxes.T
    parts = {"x": x, "y": y, "w": w, "h": h, "cx": x + w / 2, "cy": y + h / 2}
    parts |= {"x1": x, "y1": y, "x2": x + w, "y2": y + h}
    return np.stack([parts[name] for name in NAMES[format]], axis=1)


def extents(quads: Array) -> Array:
    """The upright boxes around (N, 8) rotated ones, as xyxy."""
    boxes = np.empty((len(quads), 4))
    for start in range(0, len(quads), _CACHED):
        corners = quads[start : start + _CACHED].T.copy().reshape(4, 2, -1)
        boxes[start : start + _CACHED] = np.vstack([corners.min(axis=0), corners.max(axis=0)]).T
    return boxes
