"""Matching detections to objects, for every IoU threshold and size range at once.

A set of size ranges is four bits: all, small, medium and large. Boxes are (N, 4) float64 xywh.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evalcli.kernels import detection
from evalcli.kernels.detection.ordering import places_in_runs, run_starts
from evalcli.ragged import Array, ranges

RANGES = 4
EVERY_RANGE = 0b1111

_PAIRS = 1 << 16  # compared at a time
_MANY_OBJECTS, _MANY_BOXES = 256, 1024  # that meet each other, from which a tree beats trying every pair


class Pairs(NamedTuple):
    detection: Array  # (P,) int64
    object: Array  # (P,) int64
    iou: Array  # (P,) float64

    def take(self, rows: Array) -> "Pairs":
        return Pairs(*(part[rows] for part in self))


def box_iou(boxes: Array, objects: Array, crowd: Array | bool = False) -> Array:
    """Row by row. Against a crowd, the overlap is divided by the detection's area alone."""
    (x, y, w, h), (ox, oy, ow, oh) = np.moveaxis(boxes, -1, 0), np.moveaxis(objects, -1, 0)
    with np.errstate(all="ignore"):
        width = np.minimum(x + w, ox + ow) - np.maximum(x, ox)
        height = np.minimum(y + h, oy + oh) - np.maximum(y, oy)
        shared = width * height
        iou = shared / np.where(crowd, w * h, w * h + ow * oh - shared)
    return np.where((width > 0) & (height > 0), iou, 0)


def overlapping(
    boxes: Array, order: Array, objects: Array, crowd: Array, starts: Array, counts: Array, least: float
) -> Pairs:
    """The pairs with an IoU of at least `least`, which is above 0, object by object.

    Object i meets the `counts[i]` boxes from `order[starts[i]]` on. Detections are places in `order`.
    """
    many = np.flatnonzero(counts >= _MANY_BOXES)
    runs = starts[many] * (len(order) + 1) + counts[many]
    by_run = np.argsort(runs, kind="stable")
    groups = [
        group for group in np.split(many[by_run], run_starts(runs[by_run])[1:]) if len(group) >= _MANY_OBJECTS
    ]
    if not groups:
        return _every_pair(boxes, order, objects, crowd, starts, counts, least)
    from evalcli.kernels.detection.nearby import LEAF, Tree

    rest = counts.copy()
    rest[np.concatenate(groups)] = 0
    parts = [_every_pair(boxes, order, objects, crowd, starts, rest, least)]
    for group in groups:
        start, count = int(starts[group[0]]), int(counts[group[0]])
        tree = Tree(own := boxes[order[start : start + count]])
        own, places = own[tree.order], np.arange(count)
        for owners, firsts in tree.near(objects[group]):
            rows, lengths = group[owners], np.minimum(count - firsts, LEAF)
            pairs = _every_pair(own, places, objects[rows], crowd[rows], firsts, lengths, least)
            parts.append(Pairs(start + tree.order[pairs.detection], rows[pairs.object], pairs.iou))
    pairs = joined(parts)
    return pairs.take(np.argsort(pairs.object, kind="stable"))


def _every_pair(
    boxes: Array, order: Array, objects: Array, crowd: Array, starts: Array, counts: Array, least: float
) -> Pairs:
    if detection.native:
        return Pairs(*detection.native.overlapping(boxes, order, objects, crowd, starts, counts, least))
    parts = []
    for places, owners in meetings(starts, counts, _PAIRS):
        pairs = Pairs(places, owners, box_iou(boxes[order[places]], objects[owners], crowd[owners]))
        parts.append(pairs.take(np.flatnonzero(pairs.iou >= least)))
    return joined(parts)


def meetings(starts: Array, counts: Array, most: int) -> Iterator[tuple[Array, Array]]:
    """The detection's place and the object of every pair, in at least one block of about `most`."""
    for block in np.split(np.arange(len(starts)), run_starts(np.cumsum(counts) // most)[1:]):
        yield ranges(starts[block], counts[block]), np.repeat(block, counts[block])


def joined(parts: Sequence[Pairs]) -> Pairs:
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def assign(pairs: Pairs, shared: Array | None = None) -> Pairs:
    """Those that stand when each detection in turn takes the first free object among its pairs.

    A detection's pairs are adjacent. An object that is flagged `shared` is never used up.
    """
    shared = np.zeros(int(pairs.object.max(initial=-1)) + 1, bool) if shared is None else shared
    if detection.native:
        return pairs.take(detection.native.assign(pairs.detection, pairs.object, shared))
    chosen, used, served = [], set(), -1
    for place, (who, what) in enumerate(zip(pairs.detection.tolist(), pairs.object.tolist(), strict=True)):
        if who != served and (what not in used or shared[what]):
            chosen.append(place)
            used.add(what)
            served = who
    return pairs.take(np.array(chosen, np.int64))


def claim(
    offsets: Array, pairs: Pairs, groups: Array, counted: Array, shared: Array, thresholds: Array
) -> Array:
    """Let each detection in turn claim the first free object among its pairs, `offsets[i]:offsets[i + 1]`.

    In each size range it prefers the objects that are `counted` there; a `shared` one is never used up.
    `groups` is each object's image and class. The result is (detections, thresholds) uint8: in the low
    bits, the ranges where it claimed a counted object, and in the high bits those where it claimed another.
    """
    if detection.native:
        claims: Array = detection.native.claim(offsets, pairs.object, pairs.iou, counted, shared, thresholds)
        return claims
    claims = np.zeros((len(offsets) - 1, len(thresholds)), np.uint8)
    used = np.zeros((len(counted), len(thresholds)), np.uint8)
    # A detection tries its pairs twice, for counted objects and for the rest. Groups take turns together.
    owners = np.tile(np.repeat(np.arange(len(claims)), np.diff(offsets)), 2)
    tries = np.argsort(owners, kind="stable")
    turns = places_in_runs(groups[pairs.object[tries % max(len(pairs.iou), 1)]])
    by_turn = np.argsort(turns, kind="stable")
    for turn in np.split(tries[by_turn], run_starts(turns[by_turn])[1:]):
        second, pair = np.divmod(turn, max(len(pairs.iou), 1))
        who, what, shift = owners[turn], pairs.object[pair], (4 * second[:, None]).astype(np.uint8)
        wanted = np.where(second, ~counted[what], counted[what])[:, None] & EVERY_RANGE
        won = wanted & ~(claims[who] | claims[who] >> 4 | used[what])
        won *= pairs.iou[pair, None] >= thresholds
        claims[who] |= won << shift
        used[what] |= won * ~shared[what, None]
    return claims
