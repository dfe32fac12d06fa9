"""Floats as a few int64 each, so that sums by class are the same in any order."""

import numpy as np

from evalcli.ragged import Array
from evalcli.state import Keyed, State

PARTS = 4  # the whole part, and three of the fraction
_BITS = 30  # of each of those, which leaves room for 2**33 terms
_SPAN = 128  # more than the magnitudes of float64, in steps of so many bits


def split(values: Array) -> list[Array]:
    """For finite values from 0. What lies below 2**-90 is dropped."""
    parts = []
    for _ in range(PARTS):
        whole = np.floor(values)
        parts.append(whole.astype(np.int64))
        values = (values - whole) * 2.0**_BITS
    return parts


def means(sums: Array, counts: Array) -> Array:
    """From (n, PARTS) sums of `split`, each rounded once; NaN where the count is 0."""
    totals = (sum(part << _BITS * place for place, part in enumerate(row[::-1])) for row in sums.tolist())
    scaled = (count << _BITS * (PARTS - 1) for count in counts.tolist())
    return np.array([total / count if count else np.nan for total, count in zip(totals, scaled, strict=True)])


def sums_by_key(keys: Array, values: Array) -> Keyed:
    """Exact for finite values from 0 of any size: each key, below 2**55, has parts for each magnitude."""
    magnitudes = (np.frexp(values)[1] - 1) // _BITS
    codes = keys.astype(np.int64) * _SPAN + _SPAN // 2 + magnitudes
    if codes.max(initial=0) <= 4 * len(codes):  # few enough to need no sorting
        used = np.bincount(codes) > 0
        cells, codes = np.flatnonzero(used), (used.cumsum() - 1)[codes]
    else:
        cells, codes = np.unique(codes, return_inverse=True)
    sums = np.zeros((PARTS, len(cells)), np.int64)
    for total, part in zip(sums, split(np.ldexp(values, -_BITS * magnitudes)), strict=True):
        np.add.at(total, codes, part)
    return Keyed(cells, sums.T)


def read_sums(state: State, name: str, keys: Array) -> Array:
    """What a tally of `sums_by_key` holds for each of some keys, which ascend and include its own."""
    cells, sums = state.keyed(name, PARTS)
    exponents = _BITS * ((cells % _SPAN - _SPAN // 2)[:, None] - np.arange(PARTS))
    values = np.ldexp(sums.astype(float), exponents.astype(np.int32)).sum(axis=1)
    return np.bincount(np.searchsorted(keys, cells // _SPAN), values, len(keys)).astype(float)
