"""Rows of unequal length, as one flat array and offsets into it."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from evalcli.optional import load_native

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = slice | Array  # a range without a step, or row numbers

native = load_native("evalcli._ragged")


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Array, lengths: Array) -> Array:
    """Every `arange(start, start + length)`, end to end."""
    offsets = offsets_of(lengths)
    joined: Array = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
    return joined


def _is_flat(values: Any) -> bool:
    plain = type(values) is np.ndarray and values.ndim == 1 and values.flags.c_contiguous
    return bool(plain and values.dtype.kind in "biuf")


class Ragged(Struct, frozen=True, eq=False):
    """Row i is `values[offsets[i]:offsets[i + 1]]`. The offsets run from 0 to `len(values)`."""

    values: Any  # any column, so lists nest
    offsets: Array  # (rows + 1,) int64
    missing: Array | None = None  # (rows,) True where the file held null; such rows are empty

    @classmethod
    def from_lengths(cls, values: Any, lengths: Array) -> Self:
        return cls(values, offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: Rows) -> Self:
        missing = None if self.missing is None else self.missing[rows]
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            offsets = self.offsets[start : max(start, stop) + 1]
            return type(self)(self.values[offsets[0] : offsets[-1]], offsets - offsets[0], missing)
        starts = self.offsets[:-1][rows]
        lengths = self.offsets[1:][rows] - starts
        offsets = offsets_of(lengths)
        if native and _is_flat(self.values):
            kind = self.values.dtype
            values = native.gather(self.values.view(np.uint8), starts, offsets, kind.itemsize).view(kind)
            return type(self)(values, offsets, missing)
        return type(self)(self.values[ranges(starts, lengths)], offsets, missing)

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    @property
    def nbytes(self) -> int:
        return int(self.values.nbytes + self.offsets.nbytes)

    def with_values(self, values: Any) -> "Ragged":
        return Ragged(values, self.offsets)

    def owners(self) -> Array:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def locate(self, position: int) -> tuple[int, int]:
        """The row of one value, and its place in that row."""
        row = int(np.searchsorted(self.offsets, position, side="right")) - 1
        return row, int(position - self.offsets[row])

    def sums(self, values: Array) -> Array:
        """Per row, the sum of `values`: integers or flags that line up with `self.values`."""
        running = np.zeros(len(values) + 1, np.uint64 if values.dtype == np.uint64 else np.int64)
        np.cumsum(values, out=running[1:])
        return np.diff(running[self.offsets])

    def where(self, keep: Array) -> "Ragged":
        """The same rows, with only the values flagged in `keep`."""
        return Ragged.from_lengths(self.values[np.flatnonzero(keep)], self.sums(keep))

    def tolist(self) -> list[Any]:
        values = self.values.tolist()
        return [values[start:stop] for start, stop in pairwise(self.offsets.tolist())]


class Strings(Ragged, frozen=True):
    """A column of text with no Python object per row: `values` is UTF-8 as uint8, in Arrow's layout."""

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        encoded = [text.encode(errors="backslashreplace") for text in texts]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls.from_lengths(np.frombuffer(b"".join(encoded), np.uint8), lengths)

    @classmethod
    def from_arrow(cls, array: Any) -> Self:
        """View a pyarrow string or binary array, large or not."""
        if not len(array):
            return cls.of([])
        _, index, data = array.buffers()
        kind = np.int64 if str(array.type).startswith("large") else np.int32
        offsets = np.frombuffer(index, kind, array.offset + len(array) + 1)[array.offset :].astype(np.int64)
        values = np.frombuffer(b"" if data is None else data, np.uint8)[offsets[0] : offsets[-1]]
        missing = None
        if array.null_count:
            bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
            missing = bits[array.offset : array.offset + len(array)] == 0
        return cls(values, offsets - offsets[0], missing)

    def to_arrow(self) -> Any:
        import pyarrow as pa

        buffers = [pa.py_buffer(np.ascontiguousarray(part)) for part in (self.offsets, self.values)]
        return pa.Array.from_buffers(pa.large_string(), len(self), [None, *buffers])

    def factorize(self) -> tuple[Array, "Strings"]:
        """Each row's int32 code, and the distinct texts in order of first appearance."""
        if not len(self):
            return np.zeros(0, np.int32), self
        if native:
            codes, firsts = native.factorize(self.values, self.offsets)
            return codes, Strings(self.values, self.offsets)[firsts]
        encoded = self.to_arrow().dictionary_encode()
        return np.from_dlpack(encoded.indices), Strings.from_arrow(encoded.dictionary)

    def tolist(self) -> list[str]:
        data = self.values.tobytes()
        return [data[a:b].decode(errors="replace") for a, b in pairwise(self.offsets.tolist())]


class Nullable(Struct, frozen=True, eq=False):
    """Numbers on their way to an output, some of them null."""

    values: Array
    missing: Array

    def __len__(self) -> int:
        return len(self.values)


def join_offsets(parts: Sequence[Ragged]) -> tuple[Array, Array | None]:
    """The offsets and null flags of several ragged columns laid end to end."""
    offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
    if all(part.missing is None for part in parts):
        return offsets, None
    flags = [np.zeros(len(part), bool) if part.missing is None else part.missing for part in parts]
    return offsets, np.concatenate(flags)


def flagged(flags: Array) -> Ragged:
    """The places of the true values in each row of a matrix."""
    return by_sequence(np.flatnonzero(flags), np.arange(len(flags) + 1) * flags.shape[1])


def by_sequence(places: Array, offsets: Array) -> Ragged:
    """Ascending indices among all the values, as the positions within each row."""
    rows = Ragged(places, np.searchsorted(places, offsets))
    return rows.with_values(places - offsets[rows.owners()])
