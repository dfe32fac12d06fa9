"""The distances between true and predicted surfaces, as MONAI defines them."""

from collections.abc import Sequence

import numpy as np

from evalcli.kernels.surfaces.edges import Edges
from evalcli.kernels.surfaces.nearest import nearest
from evalcli.ragged import Array
from evalcli.tasks.segmentation.maps import ClassMaps
from evalcli.tasks.segmentation.structures import Structures

ONE_SIDE_EMPTY = np.inf, np.inf, 0.0


def measure(
    maps: ClassMaps, structures: Structures, spacing: Sequence[float], tolerance: float
) -> dict[int, tuple[float, float, float]]:
    """The hd95, assd and surface Dice of each foreground class and region that either side has."""
    regions = range(structures.classes, structures.size)
    with_zero = not structures.first_foreground or any(0 in members for _, members in structures.regions)
    sides = [Edges(each, with_zero) for each in maps]
    present = np.union1d(*(np.unique(side.owners) for side in sides)).tolist()
    found = {}
    for number in (*(id for id in present if structures.first_foreground <= id < regions.start), *regions):
        true, predicted = (side.surface(structures.members(number)) for side in sides)
        if len(true) and len(predicted):
            pairs = (true, predicted), (predicted, true)
            found[number] = _figures([nearest(*pair, maps.truth.shape, spacing) for pair in pairs], tolerance)
        elif len(true) or len(predicted):
            found[number] = ONE_SIDE_EMPTY
    return found


def _figures(directed: Sequence[Array], tolerance: float) -> tuple[float, float, float]:
    both = np.concatenate(directed)
    # In float32, as headers store spacings: a voxel of 0.8 lies within a tolerance of 0.8.
    within = np.count_nonzero(both.astype(np.float32) <= np.float32(tolerance))
    return max(float(np.percentile(each, 95)) for each in directed), float(both.mean()), within / len(both)
