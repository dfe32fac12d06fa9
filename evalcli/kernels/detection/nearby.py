"""Which of very many boxes can overlap each object, so that a huge image costs as many small ones do.

The boxes are ordered so that neighbours lie together, and a tree holds the hull of each run of them.
"""

from collections.abc import Iterator

import numpy as np

from evalcli.ragged import Array

LEAF = 32  # boxes
_FAN = 4
_OBJECTS = 1 << 12  # that descend the tree together
_BITS = 24


class Tree:
    def __init__(self, boxes: Array) -> None:
        """`boxes` are xywh, and at least one."""
        self.order = np.argsort(_curve_keys(boxes))
        hulls = _joined(_corners(boxes[self.order]), LEAF)
        self.levels = [hulls]  # each is (4, nodes, _FAN), padded with hulls that hold nothing
        while hulls.shape[1] > 1:
            self.levels.append(hulls := _joined(hulls.reshape(4, -1), _FAN))

    def near(self, objects: Array) -> Iterator[tuple[Array, Array]]:
        """Objects, and for each the start in `order` of a run of LEAF boxes whose hull it touches."""
        for first in range(0, len(objects), _OBJECTS):
            limits = -_corners(objects[first : first + _OBJECTS])[[2, 3, 0, 1]]
            owners, nodes = np.arange(limits.shape[1]), np.zeros(limits.shape[1], np.intp)
            for hulls in reversed(self.levels):
                touching = (hulls.take(nodes, axis=1) <= limits.take(owners, axis=1)[..., None]).all(axis=0)
                rows, children = np.divmod(np.flatnonzero(touching), _FAN)
                owners, nodes = owners[rows], nodes[rows] * _FAN + children
            yield first + owners, nodes * LEAF


def _corners(boxes: Array) -> Array:
    """(4, boxes): left, top, and the other two negated, so that a hull is the least of each."""
    x, y, w, h = boxes.T
    return np.stack([x, y, -(x + w), -(y + h)])


def _joined(corners: Array, size: int) -> Array:
    padded = np.pad(corners, ((0, 0), (0, -corners.shape[1] % (size * _FAN))), constant_values=np.inf)
    return np.asarray(np.minimum.reduceat(padded, np.arange(0, padded.shape[1], size), axis=1)).reshape(
        4, -1, _FAN
    )


def _curve_keys(boxes: Array) -> Array:
    """By size, since one large box would widen its neighbours' hull, and then along a Z-order curve."""
    sides = boxes[:, 2:].max(axis=1)
    typical = np.partition(sides, len(sides) // 2)[len(sides) // 2] or 1.0
    keys = np.clip(np.log2(np.maximum(sides / typical, 1)) / 2, 0, 255).astype(np.int64) << 2 * _BITS
    for axis in (0, 1):
        # Ranks in place of coordinates, which a far outlier would squeeze together.
        places = np.empty(len(boxes), np.int64)
        places[np.argsort(boxes[:, axis])] = (np.arange(len(boxes)) << _BITS) // len(boxes)
        for shift in (16, 8, 4, 2, 1):
            places = (places | places << shift) & (2**64 - 1) // (2**shift + 1)
        keys |= places << axis
    return np.asarray(keys)
