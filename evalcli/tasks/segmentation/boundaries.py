"""Boundary IoU: that of the bands along the inside of each mask's outline, pooled over the images."""

from collections.abc import Sequence

import numpy as np

from evalcli.columns import Columns
from evalcli.kernels.surfaces.edges import band_width, interior
from evalcli.ragged import Array, Ragged
from evalcli.stats.counts import mean_where
from evalcli.tasks.segmentation.counts import iou
from evalcli.tasks.segmentation.maps import ClassMaps
from evalcli.tasks.segmentation.structures import Structures


def count_bands(maps: ClassMaps, structures: Structures) -> tuple[Array, Array]:
    """The structures that an image has, and their bands' shared, predicted and true pixels."""
    counts = [_by_class(maps, structures.classes)]
    for number in range(structures.classes, structures.size):
        inside = structures.flags(number).view(np.uint8)
        counts.append(_by_class(ClassMaps(inside[maps.truth], inside[maps.prediction]), 2)[1:])
    present = np.flatnonzero((every := np.concatenate(counts)).any(axis=1))
    return present, every[present]


def _by_class(maps: ClassMaps, classes: int) -> Array:
    true, predicted = (~interior(side, band_width(side.shape)) for side in maps)
    shared = true & predicted & (maps.truth == maps.prediction)
    bands = maps.truth[shared], maps.prediction[predicted], maps.truth[true]
    return np.stack([np.bincount(band, minlength=classes)[:classes] for band in bands], axis=1)


def columns(images: Sequence[tuple[Array, Array]]) -> Columns:
    numbers, counts = zip(*images, strict=True)
    present = Ragged.from_lengths(np.concatenate(numbers), np.array(list(map(len, numbers))))
    return {"banded": present, "band_counts": present.with_values(np.concatenate(counts))}


def mean_iou(counts: Sequence[Array], is_class: Array) -> dict[str, Array]:
    """From shared, predicted and true pixels, with structures along the last axis."""
    shares = iou(*counts)
    return {"mean_boundary_iou": mean_where(shares, is_class & ~np.isnan(shares))}
