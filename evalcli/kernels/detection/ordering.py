"""Sorting and numbering, fast enough for millions of boxes."""

import numpy as np

from evalcli.ragged import Array, ranges

_TABLE = 1 << 20  # keys that span less than this are looked up in a table


def best_first(groups: Array, scores: Array) -> Array:
    """The stable order by group, a small whole number, and then by falling score.

    Group, the score's leading bits and the row share one word, because sorting words is many times faster
    than an argsort. Scores that differ only in the bits left out are put right afterwards.
    """
    row_bits, group_bits = len(scores).bit_length(), int(groups.max(initial=1)).bit_length()
    signed = np.subtract(0.0, scores, dtype=np.float64).view(np.int64)
    signed ^= (signed >> 63) | np.iinfo(np.int64).min  # as unsigned words, these rise as the floats do
    words = signed.view(np.uint64)
    words >>= row_bits + group_bits
    words <<= row_bits
    words |= np.arange(len(words), dtype=np.uint64)
    words |= np.left_shift(groups, 64 - group_bits, dtype=np.uint64, casting="unsafe")
    words.sort()
    order: Array = (words & np.uint64((1 << row_bits) - 1)).view(np.int64)
    words >>= row_bits
    ranked = scores[order]
    clashes = words[1:][(words[1:] == words[:-1]) & (ranked[1:] > ranked[:-1])]
    if len(clashes):
        clashes = clashes[run_starts(clashes)]
        starts = np.searchsorted(words, clashes)
        places = ranges(starts, np.searchsorted(words, clashes, "right") - starts)
        order[places] = order[places][np.lexsort((-ranked[places].astype(np.float64), words[places]))]
    return order


def run_starts(values: Array) -> Array:
    """Where each run of equal values begins."""
    opens = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=opens[1:])
    return np.flatnonzero(opens)


def places_in_runs(values: Array) -> Array:
    """For each value, how many equal ones come directly before it."""
    starts = run_starts(values)
    return np.arange(len(values)) - np.repeat(starts, np.diff(starts, append=len(values)))


def count_keys(keys: Array) -> tuple[Array, Array]:
    """The distinct integer keys in rising order, and how often each occurs."""
    if len(keys) and keys.min() >= 0 and keys.max() < _TABLE:
        counts = np.bincount(keys)
        distinct = np.flatnonzero(counts)
        return distinct, counts[distinct]
    distinct, counts = np.unique(keys, return_counts=True)
    return distinct.astype(np.int64), counts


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
