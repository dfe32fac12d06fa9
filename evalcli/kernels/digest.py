"""64-bit digests of rows. They are stored in results as fingerprints, so they must never change."""

from collections.abc import Iterable

import numpy as np

from evalcli.columns import Column, as_ragged
from evalcli.ragged import Array, Ragged, Strings

_ODD = np.uint64(0x9E3779B97F4A7C15)


def digest(*columns: Column) -> Array:
    """A uint64 for each row of the columns together. The width of a number's type does not matter."""
    digests = _digest(columns[0])
    for column in columns[1:]:
        digests = _mix(digests * _ODD + _digest(column))
    return digests


def digest_unordered(rows: Ragged, columns: Iterable[Column]) -> Array:
    """A uint64 for each of `rows`, from columns that line up with its values, whatever their order."""
    return _mix(rows.sums(digest(*columns)))


def _digest(column: Column) -> Array:
    if isinstance(column, Strings):
        return _digest_texts(column)
    if isinstance(column, Ragged) or column.ndim > 1:
        rows = as_ragged(column)
        places = np.arange(len(rows.values)) - np.repeat(rows.offsets[:-1], rows.lengths)
        return _mix(rows.sums(_mix(_digest(rows.values) + places.view(np.uint64) * _ODD)))
    if column.dtype.kind == "f":
        return _mix((column.astype(np.float64) + 0.0).view(np.uint64))  # adding 0 turns -0 into 0
    return _mix(column.astype(np.int64, copy=False).view(np.uint64))


def _digest_texts(texts: Strings) -> Array:
    """Each byte times a random factor for its place, which spares mixing every byte."""
    lengths = texts.lengths
    longest = int(lengths.max(initial=0))
    factors = _mix(np.arange(longest, dtype=np.uint64)) | np.uint64(1)
    if len(texts.values) == longest * len(texts):
        sums = np.einsum("ij,j->i", texts.values.reshape(len(texts), longest), factors)
    else:
        terms = factors[np.arange(len(texts.values)) - np.repeat(texts.offsets[:-1], lengths)]
        terms *= texts.values
        sums = texts.sums(terms)
    return _mix(sums + lengths.astype(np.uint64) * _ODD)


def _mix(bits: Array) -> Array:
    """SplitMix64."""
    bits = bits + _ODD
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits
