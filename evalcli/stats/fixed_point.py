"""Floats as a few int64 each, so that sums by class are the same in any order."""

import numpy as np

from evalcli.ragged import Array

PARTS = 4  # the whole part, and three of the fraction
_BITS = 30  # of each of those, which leaves room for 2**33 terms


def split(values: Array) -> list[Array]:
    """For finite values from 0. What lies below 2**-90 is dropped."""
    parts = []
    for _ in range(PARTS):
        fraction, whole = np.modf(values)
        parts.append(whole.astype(np.int64))
        values = np.ldexp(fraction, _BITS)
    return parts


def means(sums: Array, counts: Array) -> Array:
    """From (n, PARTS) sums of `split`, each rounded once; NaN where the count is 0."""
    totals = (sum(part << _BITS * place for place, part in enumerate(row[::-1])) for row in sums.tolist())
    scaled = (count << _BITS * (PARTS - 1) for count in counts.tolist())
    return np.array([total / count if count else np.nan for total, count in zip(totals, scaled, strict=True)])
