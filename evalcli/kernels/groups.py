"""Grouping rows by several integer keys."""

import math
from itertools import pairwise

import numpy as np

from evalcli.ragged import Array


def order_by(*keys: Array) -> Array:
    """A stable order by the first key, then by the others. Small keys are sorted faster as one."""
    if all(len(key) and key.dtype == np.int64 and key.min() >= 0 for key in keys):
        sizes = [int(key.max()) + 1 for key in keys]
        if math.prod(sizes) < 1 << 63:
            return np.argsort(np.ravel_multi_index(keys, sizes), kind="stable")
    return np.lexsort(keys[::-1])


def group(*keys: Array) -> tuple[Array, Array]:
    """The first row of each group, in ascending order of the keys, and each row's group."""
    order = order_by(*keys)
    opens = np.arange(len(order)) == 0
    for key in keys:
        opens[1:] |= key[order[1:]] != key[order[:-1]]
    groups = np.empty(len(order), np.int64)
    groups[order] = np.cumsum(opens) - 1
    return order[opens], groups


def members(groups: Array, count: int) -> list[Array]:
    """The rows of each of `count` groups, in their order."""
    order = np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable")  # a radix sort, to 16 bits
    ends = np.bincount(groups, minlength=count).cumsum().tolist()
    return [order[start:stop] for start, stop in pairwise([0, *ends])]


def sums(groups: Array, values: Array, count: int) -> Array:
    """Of the rows of each of `count` groups, in the values' own type, so that integers stay exact."""
    totals = np.zeros((count, *values.shape[1:]), values.dtype)
    np.add.at(totals, groups, values)
    return totals
