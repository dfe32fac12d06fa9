"""Keypoints: how many there are, each one's spread, and which columns hold them in which order."""

import re
from collections import Counter
from collections.abc import Sequence
from string import digits
from typing import Any

import numpy as np

from evalcli.columns import as_ragged, to_host
from evalcli.errors import InputError, examples
from evalcli.formats.boxes.table import BoxTable, Skeleton
from evalcli.formats.boxes.yolo_lines import FRACTION
from evalcli.formats.table import ARRAY
from evalcli.inputs.boxes import roles
from evalcli.inputs.boxes.checks import side_by_side
from evalcli.inputs.boxes.geometry import Geometry
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.boxes.points import FILLED, PointReader
from evalcli.inputs.roles import NUMERIC, Role, one_number
from evalcli.inputs.shapes import HEAD_ROWS, flat_rows, row_shape, row_sizes
from evalcli.names import folded
from evalcli.ragged import Array

_PAIRED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
COCO_NAMES = ["nose", *(side + part for part in _PAIRED for side in ("left", "right"))]
COCO_SIGMAS = np.array([0.26, *np.repeat([0.25, 0.35, 0.79, 0.72, 0.62, 1.07, 0.87, 0.89], 2)]) / 10
COCO_LIMBS = [[0, 1], [0, 2], [1, 3], [2, 4], [5, 6], [5, 11], [6, 12], [11, 12]]
COCO_LIMBS += [[joint, joint + 2] for joint in (5, 6, 7, 8, 11, 12, 13, 14)]
LABELLED = one_number("num_keypoints", "num_keypoints")
_VISIBLE = ("v", "vis", "visibility", "visible")
_NUMBERED = re.compile(r"(?!b?box)(\D*)x(\d+)")  # x0, kp_x_0
_NAMED = (
    re.compile(r"(?!b?box|cent(?:er|re))(.+)x()"),
    re.compile(r"()x(?!min|max|cent)(\D{3,})"),
)  # nose_x, x_nose


class Keypoints(Geometry):
    role = "keypoints"
    lists = {"keypoints": ("keypoints",), "visible": ("keypoints_visible",)}  # noqa: RUF012
    numbers = {"num_keypoints": ("num_keypoints",)}  # noqa: RUF012
    names: Sequence[str] = ()  # of the labels' points, if they say

    def find(self, boxes: BoxSide) -> None:
        side = boxes.side
        if listed := roles.listed(side, "keypoints"):
            side.bind("keypoints", listed, "flag", "+".join(listed))
        elif not side.find(roles.KEYPOINTS) and ARRAY in boxes.file.fields:
            side.only(roles.KEYPOINTS)
        self._find_wide(boxes, _NUMBERED)  # before x1, y1, x2, y2 are taken for a box
        boxes.find_box()
        for pattern in _NAMED:
            self._find_wide(boxes, pattern)
        if "keypoints" not in side.chosen and boxes.file.count_rows():
            raise side.missing(roles.KEYPOINTS, ", or score the boxes with --iou-type bbox")

    def _find_wide(self, boxes: BoxSide, pattern: re.Pattern[str]) -> None:
        """A column for each number. The pattern's groups are the parts of a name before and after its x."""
        free = {folded(field.name): field.name for field in boxes.side.scalars(*NUMERIC, "text")}
        matches = filter(None, map(pattern.fullmatch, () if "keypoints" in boxes.side.chosen else free))
        parts = {match[1] + match[2]: match.groups() for match in matches if "y".join(match.groups()) in free}
        if len(parts) < (3 if pattern is _NUMBERED else 1):
            return
        points = self._in_order(boxes, list(parts))
        flags = [axis for axis in _VISIBLE if all(axis.join(each) in free for each in parts.values())]
        columns = [free[axis.join(parts[point])] for point in points for axis in ("x", "y", *flags[:1])]
        for column in columns:
            boxes.side.require_numbers(column)
        boxes.side.bind("keypoints", columns, "name", "+".join(columns))

    def _in_order(self, boxes: BoxSide, points: list[str]) -> list[str]:
        """That of the labels' names, or of COCO's, or of their own numbers; or else as they are."""
        order, stems = list(map(folded, self.names)) or COCO_NAMES, {point.rstrip(digits) for point in points}
        if set(points) == set(order):
            if points != order and not self.names:
                message = f"AP is low, and the {boxes.name}' keypoints were put in COCO's order. For another,"
                self.resolver.doubt("keypoints", message, boxes.side.asking("keypoints", "COLUMNS"), "poor")
            points = order
        elif len(stems) == 1 and stems.isdisjoint(points):
            points = sorted(points, key=lambda point: (len(point), point))
        elif not boxes.truth and len(points) > 1:
            fault = f"The labels do not name their keypoints as the {boxes.name} do: {examples(points, 3)}"
            self.resolver.doubt("keypoints", f"{fault}. They were paired by position.")
        if boxes.truth:
            self.names = points
        return points

    def roles(self, boxes: BoxSide) -> list[Role]:
        return [LABELLED, roles.VISIBLE] * boxes.truth

    def reader(self, boxes: BoxSide) -> PointReader | None:
        column = boxes.side.chosen.get("keypoints")
        head = _head(boxes) if column and boxes.table.count_rows() else None
        if boxes.truth:
            self._settle_sigmas(boxes, head)
        if column is None or head is None:
            return None
        points = len(self.resolved["oks_sigmas"])
        width = 2 if head.shape[1] == 2 * points else 3
        if (stacked := _stacked_points(boxes)) not in (None, points):
            fault = f"each object has {stacked} keypoints; expected {points}, as in the labels."
            raise InputError(f"{boxes.file.name}: {fault}")
        if boxes.truth:
            self.after_box = points * width
            self._note_area(boxes)
        if head.shape[1] == points * width:
            self._doubt(boxes, head.reshape(-1, width))
        visible, order = boxes.side.chosen.get("visible"), self._places(boxes, points)
        return PointReader(column, visible, order, points, width, boxes.truth, boxes.format, 8 * points)

    def _places(self, boxes: BoxSide, points: int) -> list[int]:
        """Where detections that declare the labels' points in another order have each."""
        own = list(map(folded, boxes.file.skeleton.names)) if isinstance(boxes.file, BoxTable) else []
        wanted = list(map(folded, self.names)) or COCO_NAMES
        if boxes.truth or own == wanted or sorted(own) != sorted(wanted) or len(set(own)) != points:
            return []
        self.resolver.decide(boxes.name, "keypoints", "paired by name", "file", "--column keypoints=NAME")
        return list(map(own.index, wanted))

    def _settle_sigmas(self, truth: BoxSide, head: Array | None) -> None:
        declared = truth.file.skeleton if isinstance(truth.file, BoxTable) else Skeleton()
        self.names, given = self.names or declared.names, self.settings.oks_sigmas
        points = _stacked_points(truth) or len(self.names) or declared.points
        if head is not None and points and head.shape[1] not in (2 * points, 3 * points) and declared.names:
            points = 0  # the categories were copied from another data set
        if not points:
            points = _count_points(head, len(given or COCO_SIGMAS))
        if given and points != len(given):
            found = (
                f"{points} keypoints" if points or head is None else f"{head.shape[1]} numbers of keypoints"
            )
            raise InputError(
                f"--oks-sigmas has {len(given)} values, but {truth.file.name} has {found} for each object."
            )
        if given or declared.sigmas:
            sigmas, source = list(given or declared.sigmas), "as given" if given else "the data set's"
        elif points == len(COCO_SIGMAS):
            sigmas, source = COCO_SIGMAS.tolist(), "COCO's"
            self._doubt_names()
        elif declared.points:
            sigmas, source = [1 / points] * points, f"1/{points} each, as in Ultralytics"
        else:
            found = (
                f"{points} keypoints" if points or head is None else f"{head.shape[1]} numbers of keypoints"
            )
            fault = f"each object has {found}, and COCO's sigmas are for 17 keypoints"
            raise InputError(
                f"{truth.file.name}: {fault}. Give one for each with --oks-sigmas.", "--oks-sigmas SIGMAS"
            )
        by = "flag" if given else "file" if declared.sigmas else "default"
        self.resolver.decide("labels", "sigmas", f"{points}, {source}", by, "--oks-sigmas SIGMA,...")  # type: ignore[arg-type]
        self.resolved["oks_sigmas"] = sigmas
        self.facts["limbs"] = _limbs(declared.limbs, points) or COCO_LIMBS * (source == "COCO's")

    def _doubt_names(self) -> None:
        """Other data sets have 17 points too. Names that say nothing, such as kp0, are no evidence."""
        names = list(map(folded, self.names))
        for name, usual in zip(self.names, COCO_NAMES, strict=False):
            parts = [part for part in ("nose", *_PAIRED) if part in folded(name)]
            if len(names) == len(COCO_NAMES) and parts and not usual.endswith(parts[0]):
                fault = f"The sigmas are for COCO's people, but the labels have {name!r} for {usual!r}."
                self.resolver.doubt("keypoints", f"{fault} For their own,", "--oks-sigmas SIGMAS")
                return

    def _note_area(self, truth: BoxSide) -> None:
        if truth.has("area") or truth.has("mask"):
            return
        if not truth.has("box"):
            raise truth.side.missing(roles.AREA, ", or give boxes: the object's size scales each distance")
        self.resolver.decide(
            "labels", "area", f"{FILLED} of the box's", "default", "--labels-column area=NAME"
        )

    def _doubt(self, boxes: BoxSide, points: Array) -> None:
        places = np.nan_to_num(points[:, :2], posinf=0, neginf=0)
        if not boxes.relative and (abs(places) <= FRACTION).all() and (places % 1).any():
            message = (
                f"The {boxes.name}' keypoints look normalised, and were read as pixels. With --image-sizes,"
            )
            self.resolver.doubt(
                "box-units", message, f"--normalized {'labels' if boxes.truth else 'detections'}"
            )
        if (
            boxes.truth
            and not boxes.has("visible")
            and points.shape[1] == 2
            and (points == 0).all(axis=1).any()
        ):
            message = "The labels have keypoints at 0, 0, which were scored. If those are not labelled,"
            self.resolver.doubt(
                "keypoints", f"{message} save them as -1, -1, or add each point's visibility."
            )

    def needs_pixels(self, both: Sequence[BoxSide]) -> str:
        return "Keypoints are compared by their distance in pixels"


def _head(boxes: BoxSide) -> Array:
    """(rows, numbers) of the first rows that have the commonest count of numbers."""
    column = boxes.side.chosen["keypoints"]
    read = boxes.table.read([column] if isinstance(column, str) else column, HEAD_ROWS)
    rows = as_ragged(to_host(side_by_side(read, column)))
    sizes = row_sizes(rows)
    size = max(Counter(sizes[sizes > 0].tolist()).items(), key=lambda item: item[::-1], default=(0, 0))[0]
    return flat_rows(rows, size)[sizes == size] if size else np.zeros((0, 0))


def _stacked_points(boxes: BoxSide) -> int | None:
    """How many there are, if each has an axis of its own."""
    column = boxes.side.chosen.get("keypoints")
    if not isinstance(column, str) or not boxes.table.count_rows():
        return None
    shape = row_shape(boxes.table, boxes.table.fields[column])
    if len(shape) > 2 or (len(shape) == 2 and shape[1] not in (2, 3, None)):
        fault = f"an object's keypoints have the shape {shape}; expected (points, 2) or (points, 3)."
        raise InputError(f"{boxes.file.name}: {fault}")
    return shape[0] if len(shape) == 2 else None


def _count_points(head: Array | None, expected: int) -> int:
    """Of a flat list; 0 if its length does not say. Every third number may be a visibility."""
    if head is None or not head.size or head.shape[1] == 3 * expected:
        return expected
    if head.shape[1] % 3 == 0 and np.isin(head[:, 2::3], (0, 1, 2)).all():
        return int(head.shape[1] // 3)
    return expected if head.shape[1] == 2 * expected else 0


def _limbs(skeleton: Any, points: int) -> list[list[int]]:
    """Counted from 0, if the skeleton is one of these points. COCO's counts from 1."""
    try:
        limbs = np.array(skeleton, np.int64).reshape(-1, 2)
    except (TypeError, ValueError, OverflowError):
        return []
    limbs -= limbs.min(initial=1) > 0
    return limbs.tolist() if ((limbs >= 0) & (limbs < points)).all() else []
