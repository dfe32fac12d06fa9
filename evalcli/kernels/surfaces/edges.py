"""Where the objects of a class map end. Beyond the image there is no object."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from evalcli.ragged import Array


class Edges:
    """The voxels that have a face on another class or on the border, found once for all classes."""

    def __init__(self, classes: Array, with_zero: bool) -> None:
        """Those of class 0, which cover the whole border, are found only `with_zero`."""
        self.shape, self.classes = classes.shape, classes.reshape(-1)
        on_edge = np.zeros(self.shape, bool)
        flags, differs = on_edge.reshape(-1), np.empty(classes.size, bool)
        for axis, step in enumerate(self._steps()):
            # Flattened, a row's end meets the next row's start. Both lie on the border anyway.
            np.not_equal(self.classes[step:], self.classes[:-step], out=differs[step:])
            flags[step:] |= differs[step:]
            flags[:-step] |= differs[step:]
            on_edge[(slice(None),) * axis + ([0, -1],)] = True
        if not with_zero:
            flags &= np.not_equal(self.classes, 0, out=differs)
        voxels = np.flatnonzero(flags)
        self.voxels = voxels[np.argsort(self.classes[voxels], kind="stable")]
        self.owners = self.classes[self.voxels]

    def _steps(self) -> Iterator[int]:
        return (math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    def surface(self, members: Sequence[int]) -> Array:
        """Of the union of some classes, as ascending flat indices: the mask less its erosion by a cross."""
        ids = np.array(members, self.owners.dtype)
        runs = zip(self.owners.searchsorted(ids), self.owners.searchsorted(ids, "right"), strict=True)
        voxels = np.concatenate([self.voxels[start:stop] for start, stop in runs])
        if len(members) == 1:
            return voxels
        voxels.sort()
        exposed = np.zeros(len(voxels), bool)
        for size, step in zip(self.shape, self._steps(), strict=True):
            exposed |= np.isin(voxels // step % size, (0, size - 1))
            for neighbours in (voxels - step, voxels + step):
                exposed |= ~np.isin(self.classes.take(neighbours, mode="clip"), ids)
        return voxels[exposed]


def band_width(shape: Sequence[int]) -> int:
    """That of Boundary IoU (Cheng et al., 2021): 2% of the image's diagonal."""
    return max(1, round(0.02 * math.sqrt(sum(size * size for size in shape))))


def interior(classes: Array, width: int) -> Array:
    """Flags the pixels of an (H, W) map whose class fills the square that reaches `width` beyond them."""
    inside, side = np.zeros(classes.shape, bool), 2 * width + 1
    if min(classes.shape) >= side:
        even_rows = _all_of(_all_of((classes[:, 1:] == classes[:, :-1]).T, side - 1).T, side)
        middles = classes[:, width:-width]
        inside[width:-width, width:-width] = even_rows & _all_of(middles[1:] == middles[:-1], side - 1)
    return inside


def _all_of(flags: Array, length: int) -> Array:
    """For each run of `length` rows, whether all are set. The runs double at each step."""
    reach = 1
    while step := min(reach, length - reach):
        flags, reach = flags[step:] & flags[:-step], reach + step
    return flags
