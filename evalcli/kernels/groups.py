"""Grouping rows by several integer keys."""

import numpy as np

from evalcli.ragged import Array


def group(*keys: Array) -> tuple[Array, Array]:
    """The first row of each group, in ascending order of the keys, and each row's group."""
    order = np.lexsort(keys[::-1])
    opens = np.arange(len(order)) == 0
    for key in keys:
        opens[1:] |= key[order[1:]] != key[order[:-1]]
    groups = np.empty(len(order), np.int64)
    groups[order] = np.cumsum(opens) - 1
    return order[opens], groups


def sums(groups: Array, values: Array, count: int) -> Array:
    """Of the rows of each of `count` groups, in the values' own type, so that integers stay exact."""
    totals = np.zeros((count, *values.shape[1:]), values.dtype)
    np.add.at(totals, groups, values)
    return totals
