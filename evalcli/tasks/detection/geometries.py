"""What differs between boxes, masks, keypoints and rotated boxes: how they overlap and are shown."""

from typing import TypeAlias

import numpy as np

from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.kernels.detection.geometry import CORNER_NAMES, NAMES, to_xyxy
from evalcli.kernels.detection.matching import Pairs, overlapping
from evalcli.kernels.digest import digest
from evalcli.pictures import Shape
from evalcli.ragged import Array
from evalcli.samples import Boxes, Instances, Spec

Runs: TypeAlias = tuple[Array, Array]  # the start and the length of the detections that each object meets
MASK_GRID = 96  # a mask is drawn from at most this many points each way
_TOUCHING = float(np.finfo(float).tiny)


class Geometry:
    """Upright boxes. The other geometries have those too, and override what goes beyond them."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    def pairs(self, batch: Instances, rows: Array, crowd: Array, runs: Runs, least: float) -> Pairs:
        """The pairs with an IoU of at least `least`, object by object. Detections are places in `rows`."""
        assert batch.truth
        return overlapping(batch.found.xywh, rows, batch.truth.xywh, crowd, *runs, least)

    def devkit_pairs(self, batch: Instances, rows: Array, runs: Runs, least: float) -> Pairs:
        """The same without crowds, and with a box's last pixel."""
        assert batch.truth
        boxes, objects = (each.xywh + np.array([0.0, 0, 1, 1]) for each in (batch.found, batch.truth))
        return overlapping(boxes, rows, objects, np.zeros(len(objects), bool), *runs, least)

    def signature(self, truth: Boxes, steps: int) -> list[Array]:
        """What tells objects apart beside their boxes, with coordinates in `steps` to the unit."""
        return []

    def columns(self, boxes: Boxes, rows: Array) -> Columns:
        """Where some of them are, for a table."""
        return dict(zip(NAMES["xyxy"], to_xyxy(boxes.xywh[rows], "xywh").T, strict=True))

    def shape(self, boxes: Boxes, row: int) -> Shape:
        if "mask" not in boxes.columns or not boxes.values("mask_area")[row]:
            return Shape(boxes.xywh[row].tolist())
        from evalcli.kernels.detection.masks import sampled

        box, mask = boxes.values("mask_box")[row], boxes.columns["mask"].values[row : row + 1]
        return Shape(box.tolist(), sampled(mask, int(boxes.values("mask_shape")[row, 0]), box, MASK_GRID))


class Masks(Geometry):
    def pairs(self, batch: Instances, rows: Array, crowd: Array, runs: Runs, least: float) -> Pairs:
        from evalcli.kernels.detection.masks import shared_pixels

        found, truth = batch.found, batch.truth
        assert truth
        hulls = [np.asarray(each.values("mask_box"), np.float64).reshape(-1, 4) for each in (found, truth)]
        pairs = overlapping(hulls[0], rows, hulls[1], crowd, *runs, _TOUCHING)
        if not len(own := rows[pairs.detection]):
            return pairs
        shapes, others = found.values("mask_shape")[own], truth.values("mask_shape")[pairs.object]
        if (differs := (shapes != others).any(axis=1)).any():
            place = int(differs.argmax())
            raise InputError(
                f"{batch.where(int(found.images[own[place]]))}: a mask's height and width are "
                f"{shapes[place].tolist()}; expected those of the labels' masks, {others[place].tolist()}."
            )
        area, other = found.values("mask_area")[own], truth.values("mask_area")[pairs.object]
        most = np.minimum(area, other) / np.where(crowd[pairs.object], area, np.maximum(area, other))
        possible = np.flatnonzero(most >= least)
        pairs, own, area, other = pairs.take(possible), own[possible], area[possible], other[possible]
        shared = shared_pixels(found.columns["mask"].values, own, truth.columns["mask"].values, pairs.object)
        pairs = pairs._replace(iou=shared / np.where(crowd[pairs.object], area, area + other - shared))
        return pairs.take(np.flatnonzero(pairs.iou >= least))

    def signature(self, truth: Boxes, steps: int) -> list[Array]:
        return [truth.values("mask_area")]


class Keypoints(Geometry):
    """Object keypoint similarity stands in for the IoU."""

    def pairs(self, batch: Instances, rows: Array, crowd: Array, runs: Runs, least: float) -> Pairs:
        from evalcli.kernels.detection.keypoints import Poses, similar

        assert batch.truth
        objects = Poses(self._points(batch.truth), batch.truth.xywh, batch.truth.areas)
        sigmas = np.array(self.spec.settings["oks_sigmas"])
        return similar(self._points(batch.found), rows, objects, sigmas, *runs, least)

    def signature(self, truth: Boxes, steps: int) -> list[Array]:
        """One weighted sum of the coordinates' bits, which costs less than a digest of each."""
        points = self._points(truth).reshape(len(truth.images), 2 * len(self.spec.settings["oks_sigmas"]))
        bits = np.fmax(np.rint(points * steps) + 0.0, -np.inf).view(np.uint64)  # one zero, and no NaN
        return [(bits ^ bits >> np.uint64(32)) @ (digest(np.arange(bits.shape[1])) | np.uint64(1))]

    def shape(self, boxes: Boxes, row: int) -> Shape:
        points = self._points(boxes)[row]
        limbs, labelled = (
            points[np.array(self.spec.facts["limbs"], int).reshape(-1, 2)],
            ~np.isnan(points[:, 0]),
        )
        if not labelled.any():
            return Shape(boxes.xywh[row].tolist())
        whole = ~np.isnan(limbs).any(axis=(1, 2))
        return Shape(boxes.xywh[row].tolist(), points=points[labelled], limbs=limbs[whole])

    def _points(self, boxes: Boxes) -> Array:
        return np.ascontiguousarray(boxes.values("keypoints"), np.float64).reshape(
            -1, len(self.spec.settings["oks_sigmas"]), 2
        )


class Rotated(Geometry):
    def pairs(self, batch: Instances, rows: Array, crowd: Array, runs: Runs, least: float) -> Pairs:
        from evalcli.kernels.detection.quads import paired_iou

        assert batch.truth
        pairs, quads = super().pairs(batch, rows, crowd, runs, _TOUCHING), batch.found.corners
        iou = paired_iou(quads, rows[pairs.detection], batch.truth.corners, pairs.object, crowd)
        return pairs._replace(iou=iou).take(np.flatnonzero(iou >= least))

    def devkit_pairs(self, batch: Instances, rows: Array, runs: Runs, least: float) -> Pairs:
        return self.pairs(batch, rows, np.zeros(len(runs[0]), bool), runs, least)

    def signature(self, truth: Boxes, steps: int) -> list[Array]:
        """Whichever corner comes first, and whichever way they go round."""
        x, y = np.rint(truth.corners * steps).reshape(-1, 4, 2).T
        return [np.sort(x * (1 << 24) + y, axis=0).T]

    def columns(self, boxes: Boxes, rows: Array) -> Columns:
        return dict(zip(CORNER_NAMES, boxes.corners[rows].T, strict=True))

    def shape(self, boxes: Boxes, row: int) -> Shape:
        return Shape(boxes.xywh[row].tolist(), corners=boxes.corners[row].reshape(4, 2))


_GEOMETRIES = {"bbox": Geometry, "segm": Masks, "keypoints": Keypoints, "rotated": Rotated}


def geometry_of(spec: Spec) -> Geometry:
    return _GEOMETRIES[spec.settings["iou_type"]](spec)
