"""Which detections overlap which objects, as boxes or as masks."""

import numpy as np

from evalcli.errors import InputError
from evalcli.kernels.detection.matching import Pairs, overlapping
from evalcli.ragged import Array
from evalcli.samples import Instances


def overlaps(
    batch: Instances, iou_type: str, rows: Array, crowd: Array, runs: tuple[Array, Array], least: float
) -> Pairs:
    """The pairs with an IoU of at least `least`, object by object. Detections are places in `rows`.

    `runs` has the start and the length of the part of `rows` that each object meets.
    """
    found, truth = batch.found, batch.truth
    assert truth
    if iou_type == "bbox":
        return overlapping(found.xywh, rows, truth.xywh, crowd, *runs, least)
    from evalcli.kernels.detection.masks import shared_pixels

    hulls = [np.asarray(each.values("mask_box"), np.float64).reshape(-1, 4) for each in (found, truth)]
    pairs = overlapping(hulls[0], rows, hulls[1], crowd, *runs, np.finfo(float).tiny)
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
