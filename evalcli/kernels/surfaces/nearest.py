"""The exact distance from each voxel of one set to the nearest of another."""

from collections.abc import Sequence

import numpy as np

from evalcli.optional import load_native
from evalcli.ragged import Array

_PAIRS = 1 << 15  # that are compared at once


def nearest(voxels: Array, targets: Array, shape: Sequence[int], spacing: Sequence[float]) -> Array:
    """Both are ascending indices into a flattened image of 2 or 3 axes. There must be a target."""
    apart = np.flatnonzero(targets[np.searchsorted(targets[:-1], voxels)] != voxels)
    distances, flat = np.zeros(len(voxels)), (1,) * (3 - len(shape))
    if len(apart):
        points, others = (
            np.stack(np.unravel_index(each, (*flat, *shape)), axis=1).astype(np.int32)
            for each in (voxels[apart], targets)
        )
        native = load_native("evalcli.kernels.surfaces._nearest")
        search = native.squared_distances if native else _squared_distances
        distances[apart] = np.sqrt(search(points, others, np.array([*flat, *spacing], np.float64)))
    return distances


def _squared_distances(points: Array, targets: Array, spacing: Array) -> Array:
    """The points are halved again and again, each half keeping only the targets that could be nearest."""

    def squared(steps: Array) -> Array:  # (3, ...)
        total: Array = sum(np.square(steps[axis] * spacing[axis]) for axis in range(3))  # type: ignore[assignment]
        return total

    found, waiting = np.empty(len(points)), [(np.arange(len(points)), np.ascontiguousarray(targets.T))]
    while waiting:
        rows, near = waiting.pop()
        own = points[rows].T
        low, high = own.min(axis=1, keepdims=True), own.max(axis=1, keepdims=True)
        reach = squared(np.maximum(near - low, high - near)).min()
        near = near[:, squared(near - np.clip(near, low, high)) <= reach]
        if len(rows) * near.shape[1] <= _PAIRS or (low == high).all():
            found[rows] = squared(own[:, :, None] - near[:, None]).min(axis=1)
            continue
        axis = ((high - low)[:, 0] * spacing).argmax()
        is_low = own[axis] <= low[axis] + (high[axis] - low[axis]) // 2
        waiting += [(rows[is_low], near), (rows[~is_low], near)]
    return found
