"""Sorting and numbering, fast enough for millions of boxes."""

import numpy as np

from evalcli.kernels import detection
from evalcli.ragged import Array, ranges

_TABLE = 1 << 20  # keys that span less than this are looked up in a table


def best_first(groups: Array, scores: Array, runs: tuple[Array, Array] | None = None) -> Array:
    """The order by group, a whole number from 0, and then by falling score, a float.

    Equals keep their order, or follow `runs`: the offsets of runs of rows, and an order of those runs.
    """
    offsets, turns = runs or (np.array([0, len(scores)]), np.array([0]))
    if not detection.native:
        rows = ranges(offsets[turns], np.diff(offsets)[turns])
        return rows[np.lexsort((-scores[rows], groups[rows]))]
    count = int(groups.max(initial=0)) + 1
    if count > _TABLE + len(groups):  # too sparse to count
        distinct, groups = np.unique(groups, return_inverse=True)
        count = len(distinct)
    order: Array = detection.native.best_first(
        np.ascontiguousarray(groups, np.int32), np.ascontiguousarray(scores), count, offsets, turns
    )
    return order


def groups_of(offsets: Array, classes: Array | None) -> tuple[Array, Array]:
    """Each box's image, and a number for its class in that image."""
    images = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    if classes is None:
        return images, images
    keys = count_keys(classes)[0]
    return images, images * len(keys) + code_keys(classes, keys)


def run_starts(values: Array) -> Array:
    """Where each run of equal values begins."""
    opens = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=opens[1:])
    return np.flatnonzero(opens)


def places_in_runs(values: Array) -> Array:
    """For each value, how many equal ones come directly before it."""
    starts = run_starts(values)
    firsts: Array = np.repeat(starts, np.diff(starts, append=len(values)))
    return np.arange(len(values)) - firsts


def count_keys(keys: Array) -> tuple[Array, Array]:
    """The distinct integer keys in rising order, and how often each occurs."""
    if len(keys) and keys.min() >= 0 and keys.max() < _TABLE:
        counts = np.bincount(keys)
        distinct = np.flatnonzero(counts)
        return distinct, counts[distinct]
    distinct, counts = np.unique(keys, return_counts=True)
    return distinct.astype(np.int64), counts


def distinct_keys(*keys: Array) -> Array:
    """The rising union of integer keys. `np.union1d` would import `numpy.ma`, which takes longer."""
    return count_keys(np.concatenate([count_keys(each)[0] for each in keys]))[0]


def code_keys(keys: Array, distinct: Array) -> Array:
    """Each key's int32 place among the rising `distinct`, or -1."""
    if not len(keys) or not len(distinct):
        return np.full(len(keys), -1, np.int32)
    if keys.min() >= 0 and (top := int(keys.max())) < _TABLE:
        table = np.full(top + 1, -1, np.int32)
        within = np.flatnonzero((distinct >= 0) & (distinct <= top))
        table[distinct[within]] = within
        return table.take(keys)
    places = np.searchsorted(distinct[:-1], keys).astype(np.int32)
    places[distinct[places] != keys] = -1
    return places
