"""The longer lines that YOLO writes: a polygon, a rotated box or a pose, then any score and tracker's id."""

from collections.abc import Sequence

import numpy as np

from evalcli.formats.table import Request
from evalcli.ragged import Array

FRACTION = 1.5  # normalised boxes can reach somewhat beyond the image
UNSCORED = "Ultralytics writes scores only with save_conf=True: run it again with that, or save_json=True."


class LineShapes:
    """Turns each line's numbers into a box, and notes what the polygons among them look like."""

    def __init__(self, first: list[float] | None, request: Request) -> None:
        """`first` is the input's first line."""
        self.scored, self.posed = request.scored, request.geometry == "keypoints"
        self.keypoints = request.keypoints  # how many numbers follow a pose's box
        if self.posed and not (self.keypoints or self.scored):
            self.keypoints = max(len(first or ()) - 4, 0)
        self.length = 8 if request.rotated else 4  # of a box
        self.fraction = FRACTION * (3 if request.rotated else 1)  # corners reach further than centres
        self.polygon_sizes: set[int] = set()  # how many numbers they have
        self.has_boxes = False
        self.slanted = False  # whether some polygon is no upright rectangle
        self.pose_like = True  # whether every polygon begins with what could be a box
        given = self.length + self.scored if first is None else len(first)
        self.width = self.length + (
            given > self.length and (self.scored or self.length == 4)
        )  # with any score
        if first and self.length == 4 and len(first) > 5 and _are_fractions(first[:4]):
            self.width = 4 + (self.scored and (len(self._untracked(first)) - self.keypoints) % 2)

    def box(self, values: list[float]) -> tuple[list[float], list[float]] | None:
        """`width` numbers, and any keypoints or the polygon whose extent they are. None if it is no box."""
        if self.length == 8:
            tracked = len(values) == 10 and self.width == 9 and values[-1] >= 1 and not values[-1] % 1
            return (values[: self.width], []) if len(values) == self.width + tracked else None
        points: list[float] = []
        if len(values) != self.width:
            values = self._untracked(values) if self.width == 5 else values
            points, score = (values[:-1], values[-1:]) if self.width == 5 else (values, [])
            if len(points) not in (4, 4 + self.keypoints):
                fits = len(points) >= 6 and len(points) % 2 == 0 and _are_fractions(points)
                return (self._extent(points) + score, points) if fits and not self.keypoints else None
            values = points[:4] + score
        self.has_boxes = True
        return values, points[4:] if self.posed else []

    def expected(self) -> str:
        score = " with its score" * (self.width > self.length)
        if self.length == 8:
            return f"a class and {self.width}: the four corners of a rotated box{score}"
        if self.keypoints:
            return f"a class and {self.width + self.keypoints}: a box and the labels' keypoints{score}"
        return f"a class and {self.width}: a box{score}; or a polygon{score}, in fractions of the image"

    def _untracked(self, values: list[float]) -> list[float]:
        if not self.scored or len(values) < 6 or values[-1] < 1 or values[-1] % 1:
            return values
        spare = len(values) == 6 or (len(values) - self.keypoints) % 2 == 0
        return values[:-1] if spare and _are_fractions([*values[:4], values[-2]]) else values

    def _extent(self, points: list[float]) -> list[float]:
        xs, ys = points[::2], points[1::2]
        self.polygon_sizes.add(len(points))
        self.slanted = self.slanted or len(set(xs)) > 2 or len(set(ys)) > 2
        self.pose_like = self.pose_like and not outside(*np.array(points[:4]))
        left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
        return [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]


def outside(x: Array, y: Array, width: Array, height: Array) -> int:
    """How many boxes, given by their centres, reach well beyond the image."""
    return int(np.count_nonzero(np.maximum(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) > 0.52))


def _are_fractions(values: Sequence[float]) -> bool:
    total = sum(values)
    return total == total and min(values) >= -FRACTION and max(values) <= FRACTION
