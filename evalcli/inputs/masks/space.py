"""Where a pair's pixels lie: the axes that are spatial, their spacing, and whether the two files agree."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.formats.images.raster import Header
from evalcli.inputs.masks.stacks import Stack
from evalcli.inputs.shapes import squeezed
from evalcli.ragged import Array
from evalcli.result import Doubt

AFFINE_TOLERANCE = 1e-3


class Space(Struct, frozen=True):
    volumes: bool
    surface: bool
    boundary: bool
    check_affines: bool
    spacing: tuple[float, ...]  # the user's
    unit: str  # of the spacing that every pair must declare

    def placed(
        self, labels: Stack, predictions: Stack, doubts: list[Doubt]
    ) -> tuple[Stack, Stack, tuple[int, ...], tuple[float, ...]]:
        """Both in one order of axes, with an image's shape and spacing in that order."""
        self._compare(labels, predictions, doubts)
        stored = max(
            (side.values.shape[1:] for side in (labels, predictions)), key=lambda own: len(squeezed(own))
        )
        axes = self._spatial_axes(stored)
        shape, spacing = tuple(stored[axis] for axis in axes), tuple[float, ...]()
        if self.volumes and len(squeezed(shape)) > 3:
            raise InputError(
                f"{labels.where(0)} has shape {stored}: more than three axes, and not one-hot. Save a case "
                "for each time point, or overlapping structures as class ids with --region."
            )
        if self.boundary and len(squeezed(shape)) > 2:
            raise InputError(f"{labels.where(0)} has shape {stored}; --boundary is for masks of two axes.")
        if (self.surface or self.boundary) and len(shape) not in (2, 3):
            flag = (
                "--surface needs masks of two or three" if self.surface else "--boundary needs masks of two"
            )
            raise InputError(f"{labels.where(0)} has shape {stored}; {flag} axes.")
        if self.surface:
            spacing = self._spacing(labels if labels.header.spacing else predictions, stored, axes, doubts)
        if not labels.header.is_nifti:
            return labels, predictions, shape, spacing
        # Reversed, the voxels lie in the order of their memory, and the slices come first.
        turned = [
            side._replace(values=side.values[0].reshape(shape).T[None]) for side in (labels, predictions)
        ]
        return turned[0], turned[1], shape[::-1], spacing[::-1]

    def _spatial_axes(self, shape: Sequence[int]) -> list[int]:
        """Axes of size 1 go, down to as many as a sample should have."""
        wanted = 3 if self.volumes and self.surface and not self.boundary else 2
        wanted = len(self.spacing) if self.spacing[1:] and self.surface and not self.boundary else wanted
        spare = [axis for axis, size in enumerate(shape) if size == 1][: max(len(shape) - wanted, 0)]
        return [axis for axis in range(len(shape)) if axis not in spare]

    def _spacing(
        self, source: Stack, stored: Sequence[int], axes: Sequence[int], doubts: list[Doubt]
    ) -> tuple[float, ...]:
        where, header = source.where(0), source.header
        if len(axes) == 3 and any(stored[axis] == 1 for axis in axes) and not self.spacing[1:]:
            message = (
                "Some volumes are one slice thick, so all of an object lies on its surface. To measure "
                "outlines in the plane, pass --spacing with two values; otherwise, with three."
            )
            doubts.append(doubt("spacing", message, "--spacing A,B"))
        if self.volumes and len(axes) == 2 and not (header.is_nifti or self.spacing[1:]):
            message = (
                "Some cases have two axes, despite --volumes. If they are one volume's slices, stack them."
            )
            doubts.append(doubt("image-axes", message))
        if self.spacing:
            if len(self.spacing) not in (1, len(axes)):
                fault = f"--spacing has {len(self.spacing)} values, but {where} has shape {tuple(stored)}"
                raise InputError(f"{fault}. Give one for each axis; a stack is one case with --volumes.")
            return self.spacing * (len(axes) // len(self.spacing))
        if header.unit != self.unit:
            fault = f"has its spacing in {header.unit}, and the first file in {self.unit}"
            raise InputError(f"{where} {fault}, so their distances cannot be averaged. Pass --spacing.")
        if not header.spacing:
            if len(axes) == 3:
                message = "The volumes declare no spacing, so distances are in voxels. For true lengths, pass"
                doubts.append(
                    doubt(
                        "spacing",
                        f"{message} --spacing, in the order of the array's axes.",
                        "--spacing A,B,C",
                    )
                )
            return (1.0,) * len(axes)
        sizes = source.values.shape[1:]
        own = [
            step
            for size, step in zip(sizes, header.spacing, strict=False)
            if size > 1 or len(axes) == len(sizes)
        ]
        if len(own) != len(axes) or not all(1e-9 <= step <= 1e9 for step in own):
            raise InputError(
                f"{where} declares the spacing {_listed(header.spacing)}. Give it with --spacing."
            )
        if header.is_nifti and not _fits_affine(header):
            message = "In some NIfTI files the affine implies another spacing than pixdim, which was used."
            doubts.append(doubt("spacing", f"{message} To choose, pass --spacing.", "--spacing A,B,C"))
        return tuple(own)

    def _compare(self, labels: Stack, predictions: Stack, doubts: list[Doubt]) -> None:
        true, found, shape = labels.header, predictions.header, squeezed(labels.values.shape[1:])
        if true.is_nifti != found.is_nifti and shape == shape[::-1] and len(shape) > 1:
            message = (
                "Only one side is NIfTI, which is read as (i, j, k), and the shape does not show whether the "
                "other has its axes in that order. SimpleITK and nnU-Net give arrays as (k, j, i)."
            )
            doubts.append(doubt("axis-order", message))
        if not self.check_affines or true.affine is None or found.affine is None:
            return
        if true.is_nifti == found.is_nifti and not _coincide(true, found.affine, shape):
            raise InputError(
                f"{predictions.where(0)} has the affine {_matrix(found.affine)} but {labels.where(0)} has "
                f"{_matrix(true.affine)}, so their pixels lie in different places. Resample the prediction "
                "onto the label's grid; or if only its header is wrong, pass --no-check-affines."
            )


def _coincide(true: Header, affine: Array, shape: Sequence[int | None]) -> bool:
    """A map's units can be metres or degrees, so there it is a tenth of a pixel anywhere in the image."""
    own = np.asarray(true.affine)
    tenth = 0.1 * abs(own[:, :-1]).max()
    if true.is_nifti:
        return np.allclose(own, affine, 0, min(AFFINE_TOLERANCE, tenth), equal_nan=True)
    side = max(filter(None, shape), default=1)
    return bool((abs(own - affine) @ [side, side, 1]).max() <= tenth)


def _fits_affine(header: Header) -> bool:
    lengths = np.linalg.norm(np.asarray(header.affine)[:, : len(header.spacing)], axis=0)
    return all(math.isclose(*pair, rel_tol=1e-2) for pair in zip(lengths, header.spacing, strict=True))


def _listed(values: Sequence[float]) -> str:
    return ", ".join(f"{value + 0.0:.9g}" for value in values)


def _matrix(affine: Array) -> str:
    return f"[{', '.join(f'[{_listed(row)}]' for row in affine.round(7).tolist())}]"
