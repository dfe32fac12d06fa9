"""Rotated boxes, from four corners or from a centre, a size and an angle."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from evalcli.columns import Columns, to_host, value_at
from evalcli.errors import InputError
from evalcli.formats.boxes.text import BoxTextTable
from evalcli.formats.table import ARRAY, Plan
from evalcli.inputs.boxes import roles
from evalcli.inputs.boxes.checks import beyond_bounds, box_numbers
from evalcli.inputs.boxes.geometry import Fault, Geometry
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.roles import Role, columns_in
from evalcli.inputs.shapes import Shape, flat_rows, row_shape
from evalcli.kernels.detection import quads
from evalcli.kernels.detection.geometry import extents, from_xywh, to_xywh
from evalcli.names import folded
from evalcli.options import flag
from evalcli.ragged import Array

_UNIT = re.compile(r".+(?:(deg)(?:rees)?|rad(?:ians)?)")
_CVAT = "attributes.rotation"
_TURN = 2 * np.pi + 0.01


class Rotated(Geometry):
    lengths = (4, 5, 8)
    makes_box = True
    lists = {"box": ("bbox", "poly", "rbox", "obb", "segmentation")}  # noqa: RUF012
    numbers = {"angle": ("angle", "theta", "rotation", _CVAT), "difficult": ("difficult",)}  # noqa: RUF012

    def find(self, boxes: BoxSide) -> None:
        side, fields = boxes.side, boxes.file.fields
        if "box" not in side.overrides and not isinstance(boxes.file, BoxTextTable):
            if names := roles.corner_columns(side):
                side.bind("box", names, "name", "+".join(names))
            elif not side.find(roles.ROTATED_BOX) and self._has_only_outlines(boxes):
                side.bind("box", "segmentation", "file")
            elif "box" not in side.chosen and ARRAY in fields:
                side.bind("box", ARRAY, "default")
        boxes.find_box()

    def _has_only_outlines(self, boxes: BoxSide) -> bool:
        """Whether a COCO file keeps the corners as a polygon, beside an upright box."""
        fields = boxes.file.fields
        if not boxes.own_format or "segmentation" not in fields or boxes.side.overrides.get("angle"):
            return False
        turned = "bbox" in fields and row_shape(boxes.file, fields["bbox"]) == (5,)
        return not turned and fields.keys().isdisjoint(self.numbers["angle"])

    def flattened(self, shape: Shape) -> Shape:
        return (*shape[:-2], 8) if shape[-2:] == (4, 2) else shape

    def roles(self, boxes: BoxSide) -> list[Role]:
        return [roles.ANGLE] * (boxes.length == 4)

    def reader(self, boxes: BoxSide) -> "CornerReader | None":
        side, column = boxes.side, boxes.side.chosen.get("angle")
        if not boxes.table.count_rows():
            return None
        if "box" not in side.chosen:
            roles.refuse_text(side, roles.BOX)
            raise side.missing(roles.ROTATED_BOX, ", or eight columns with box=X1+Y1+...+Y4")
        if boxes.length == 8:
            return CornerReader(8, boxes.format, 0.0)
        if boxes.length == 4 and not column:
            if side.overrides.get("angle") == "none":
                return CornerReader(4, boxes.format, 0.0)
            roles.refuse_text(side, roles.ANGLE)
            advice = ", or say with angle=none that these boxes are upright"
            raise side.missing(roles.ANGLE, advice, side.asking("angle", "none"))
        if boxes.length == 4:
            self._centre(boxes)
        box = side.chosen["box"]
        degrees = self._is_in_degrees(boxes, str(column or (box[4] if isinstance(box, tuple) else box)))
        way = "counterclockwise" if self.settings.counterclockwise else "clockwise"
        by = "flag" if self.settings.counterclockwise else "default"
        self.resolver.decide(boxes.name, "angles turn", way, by, "--counterclockwise")  # type: ignore[arg-type]
        unit = (np.pi / 180 if degrees else 1.0) * (-1 if self.settings.counterclockwise else 1)
        return CornerReader(boxes.length, boxes.format, unit)

    def _centre(self, boxes: BoxSide) -> None:
        """Beside an angle, x and y are nearly always the centre's, but for COCO's."""
        box = boxes.side.chosen["box"]
        if boxes.format_by == "file" and boxes.side.chosen["angle"] != _CVAT:
            message = f"The {boxes.name}' bbox was taken as a corner and a size, and turned about its centre."
            advice = "If it begins with that centre, pass cxcywh; to confirm,"
            self.resolver.doubt("box-format", f"{message} {advice}", f"{flag(boxes.format_key)} xywh")
        bare = boxes.format == "xywh" and isinstance(box, tuple) and folded(box[0]).endswith("x")
        if boxes.format_by == "flag" or not (bare or boxes.format_by == "default"):
            return
        if not (bare and boxes.truth and self.settings.box_format == "xywh"):
            boxes.format = "cxcywh"
        if bare and boxes.truth and self.settings.box_format in ("xywh", "cxcywh"):
            return
        message = (
            f"The {boxes.name}' boxes were taken as a centre and a size. For a corner, pass xywh; to confirm,"
        )
        self.resolver.doubt("box-format", message, f"{flag(boxes.format_key)} cxcywh")

    def _is_in_degrees(self, boxes: BoxSide, name: str) -> bool:
        match = _UNIT.fullmatch(folded(name))
        named = "degrees" if name == _CVAT else match and ("degrees" if match[1] else "radians")
        given = self.settings.angle_unit
        if not (unit := named or given):
            seen = "go beyond" if _exceeds_a_turn(boxes) else "stay within"
            fault = (
                f"the angles in {name!r} could be degrees or radians; they {seen} 2\N{GREEK SMALL LETTER PI}"
            )
            remedies = "--angle-unit degrees", "--angle-unit radians"
            raise InputError(f"{boxes.file.name}: {fault}. Pass {' or '.join(remedies)}.", *remedies)
        self.resolver.decide(boxes.name, "angle unit", unit, "name" if named else "flag", "--angle-unit UNIT")
        beyond = _exceeds_a_turn(boxes)
        if beyond is not None and beyond != (unit == "degrees"):
            other, seen = ("degrees", "some exceed") if beyond else ("radians", "none exceeds")
            message = f"The {boxes.name}' angles were read as {unit}, but {seen} 2\N{GREEK SMALL LETTER PI}."
            self.resolver.doubt(
                "rotated-boxes", f"{message} They may be {other}.", f"--angle-unit {other}" * (not named)
            )
        return unit == "degrees"

    def needs_pixels(self, both: Sequence[BoxSide]) -> str:
        turned = any(boxes.length != 8 and boxes.table.count_rows() for boxes in both)
        return "An angle holds only in pixels" * turned


def _exceeds_a_turn(boxes: BoxSide) -> bool | None:
    """Whether some angle does, as radians. None if none does and all are whole, which says nothing."""
    chosen, fractional = boxes.side.chosen, False
    role = "angle" if "angle" in chosen else "box"
    for piece in boxes.table.pieces(columns_in({role: chosen[role]}), Plan()):
        read = piece.load()
        angles = (
            flat_rows(read[str(chosen[role])], 1)
            if role == "angle"
            else box_numbers(read, chosen[role], boxes.width)[:, 4]
        )
        angles = angles[np.isfinite(angles)]
        if (abs(angles) > _TURN).any():
            return True
        fractional = fractional or bool((angles % 1).any())
    return False if fractional else None


class CornerReader(Struct, frozen=True):
    length: int  # of the box's own numbers: 4 beside any angle, 5 with one, or 8
    format: str
    radians: float  # in one unit of the angle, clockwise
    nbytes: int = 160

    def add(self, found: Columns, read: Columns, numbers: Array, scale: Array | None) -> list[Fault]:
        own = np.asarray(to_host(numbers)[:, : self.length], np.float64)
        if "angle" in found:
            own = np.column_stack([own, to_host(found.pop("angle"))])
        scale = None if scale is None else np.nan_to_num(scale, nan=1)
        with np.errstate(all="ignore"):
            corners, areas, wrong = (self._of_corners if self.length == 8 else self._of_angles)(own, scale)
            around, given = extents(corners), to_host(found.get("area", np.nan))
            found["box"] = around if scale is None else around / np.tile(scale, 2)
        found |= {"corners": corners, "area": np.where(np.isnan(given), areas, given)}
        broken = beyond_bounds(around)
        wanted, fault = "a box and its angle", f"has a negative width or height as {self.format}"
        if self.length == 8:
            wanted, fault = (
                "x and y of four corners",
                "crosses itself; expected its corners in order around it",
            )
        return [
            (
                broken,
                lambda row: f"the rotated box is {value_at(own, row)}; expected finite numbers: {wanted}.",
            ),
            (wrong, lambda row: f"the rotated box {value_at(own, row)} {fault}."),
        ]

    def _of_corners(self, own: Array, scale: Array | None) -> tuple[Array, Array, Array]:
        """Their corners and areas, and flags for those that are no shape."""
        corners = np.ascontiguousarray(own if scale is None else own * np.tile(scale, 4))
        return corners, quads.areas(corners), quads.self_crossing(corners)

    def _of_angles(self, own: Array, scale: Array | None) -> tuple[Array, Array, Array]:
        boxes = (
            own[:, :4] if self.format == "cxcywh" else from_xywh(to_xywh(own[:, :4], self.format), "cxcywh")
        )
        boxes = boxes if scale is None else boxes * np.tile(scale, 2)
        corners = quads.from_rectangles(
            boxes, own[:, 4] * self.radians if self.radians else np.zeros(len(own))
        )
        return corners, boxes[:, 2] * boxes[:, 3], (boxes[:, 2] < 0) | (boxes[:, 3] < 0)
