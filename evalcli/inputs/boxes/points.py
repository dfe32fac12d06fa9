"""From the columns of keypoints to checked points in pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from evalcli.columns import Columns, as_ragged, to_host
from evalcli.inputs.boxes.checks import beyond_bounds, side_by_side
from evalcli.inputs.boxes.geometry import Fault
from evalcli.inputs.shapes import flat_rows, row_sizes
from evalcli.kernels.detection.geometry import from_xywh, to_xywh
from evalcli.kernels.detection.keypoints import placed
from evalcli.ragged import Array

FILLED = 0.53  # the share of a person's box that stands for their area, where the labels give none


class PointReader(Struct, frozen=True):
    column: str | tuple[str, ...]
    visible: str | tuple[str, ...] | None  # a column of flags beside it
    order: Sequence[int]  # of its points, if it is not the labels'
    points: int
    width: int  # 2, or 3 with a visibility or a confidence
    truth: bool
    format: str  # of the box
    nbytes: int

    def add(self, found: Columns, read: Columns, numbers: Array, scale: Array | None) -> list[Fault]:
        """Points that are not labelled become NaN. An object without any is ignored."""
        found |= {role: to_host(column) for role, column in found.items()}
        rows, size = as_ragged(to_host(side_by_side(read, self.column))), self.points * self.width
        sizes, values = row_sizes(rows), flat_rows(rows, size).reshape(-1, self.points, self.width)
        values = values[:, self.order] if self.order else values
        miscounted, faults = sizes != size, list[Fault]()
        labelled: Any = np.ones(values.shape[:2], bool)
        with np.errstate(all="ignore"):
            if self.truth:
                labelled = values[..., 2] > 0 if self.width == 3 else (values >= 0).all(axis=2)
                if self.visible:
                    flags = flat_rows(to_host(side_by_side(read, self.visible)), self.points)
                    labelled = (labelled if self.width == 3 else True) & (flags > 0)
                    faults.append((np.isnan(flags).any(axis=1) & (sizes > 0), lambda _: _NO_FLAGS))
                count = found.pop("num_keypoints", np.full(len(values), np.nan))
                found["ignore"] = np.where(np.isnan(count), ~labelled.any(axis=1), count == 0)
                miscounted &= (sizes > 0) | ~((count == 0) | (found.get("crowd", 0) > 0))
                faults += [
                    ((values[..., 2:] > 3).any(axis=(1, 2)), lambda _: _NO_VISIBILITY),
                    self._add_area(found, scale),
                ]
            points, around = placed(values, np.ascontiguousarray(labelled))
            broken, boxless = beyond_bounds(around), np.isnan(found["box"][:, :1])
            if boxless.any():
                found["box"] = np.where(
                    boxless, from_xywh(to_xywh(around, "xyxy"), self.format), found["box"]
                )
            found["keypoints"] = points if scale is None else points * scale[:, None]
        expected = f"expected {size}: {self.width} for each of {self.points} keypoints."
        return [
            (miscounted, lambda row: f"the keypoints have {sizes[row]} numbers; {expected}"),
            (broken, lambda _: "a keypoint's x or y is missing or not finite."),
            *faults,
        ]

    def _add_area(self, found: Columns, scale: Array | None) -> Fault:
        sides = to_xywh(found["box"], self.format)[:, 2:] * (1 if scale is None else scale)
        area = found.get("area", np.nan)
        found["area"] = area = np.where(np.isnan(area), sides[:, 0] * sides[:, 1] * FILLED, area)
        return ~(area >= 0), lambda _: "the object has neither an area nor a box, to scale the distances by."


_NO_FLAGS = "the keypoints' visibilities are missing or of another number; expected one for each point."
_NO_VISIBILITY = "a keypoint's third number is above 3; expected its visibility, 0 if it is not labelled."
