"""A task's state: named tallies whose merge is commutative and associative, with the empty state as its unit.

That law is all that streaming, threads, slices, shards and saved states rely on.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy
from fractions import Fraction
from typing import Any, Self

import numpy as np

from evalcli.columns import Column, Columns, concat, concat_column, row_count, sort_keys, take
from evalcli.ragged import Array, Strings


class Tally(ABC):
    @abstractmethod
    def update(self, other: Self) -> None:
        """Absorb `other`, which must not be used again."""

    @abstractmethod
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments that rebuild it, as a state file stores them."""


class Total(Tally):
    """One exact number: a count, or a sum of floats that rounds only when it is read."""

    def __init__(self, value: int | Fraction | str = 0) -> None:
        self.value = Fraction(value) if isinstance(value, str | Fraction) else int(value)

    @classmethod
    def of_floats(cls, values: Array) -> Self:
        """The sum of finite `values`."""
        total = Fraction()
        for start in range(0, len(values), 1 << 24):
            mantissas, exponents = np.frexp(values[start : start + (1 << 24)].astype(np.float64))
            # Each half of a mantissa has 27 bits at most, so float64 adds 2**24 of them exactly.
            low, high = np.modf(mantissas * 2.0**26)
            least = int(exponents.min())
            highs, lows = (np.bincount(exponents - least, half) for half in (high, low * 2.0**27))
            halves = enumerate(zip(highs, lows, strict=True))
            whole = sum(((int(upper) << 27) + int(lower)) << shift for shift, (upper, lower) in halves)
            total += whole * Fraction(2) ** (least - 53)
        return cls(total)

    def update(self, other: Self) -> None:
        self.value += other.value

    def arguments(self) -> dict[str, Any]:
        return {"value": str(self.value)}


class Counts(Tally):
    """A dense int64 array of a fixed shape."""

    def __init__(self, counts: Array) -> None:
        self.counts = np.array(counts, np.int64)

    def update(self, other: Self) -> None:
        self.counts += other.counts

    def arguments(self) -> dict[str, Any]:
        return {"counts": self.counts}


class Keyed(Tally):
    """Sparse int64 counts, (n,) or (n, k), by integer or text key. Keys may repeat."""

    def __init__(self, keys: Column, counts: Array) -> None:
        self._parts = [(keys, np.asarray(counts, np.int64))]
        self._size, self._compact = len(keys), 0

    def update(self, other: Self) -> None:
        self._parts += other._parts
        self._size += other._size
        if self._size > 2 * self._compact + 256 or len(self._parts) > 256:  # there is one for each slice
            self.items()

    def parts(self) -> list[tuple[Column, Array]]:
        """Keys and their counts as they came, for a reader that adds them up itself."""
        return self._parts

    def items(self) -> tuple[Column, Array]:
        """The distinct keys in ascending order, and their summed counts."""
        keys, counts = (concat_column(parts) for parts in zip(*self._parts, strict=True))
        if len(keys) > self._compact:
            ranks = sort_keys(keys)
            order = np.argsort(ranks)
            ranks = ranks[order]
            starts = np.flatnonzero(np.concatenate([[True], ranks[1:] != ranks[:-1]]))
            keys, counts = keys[order[starts]], np.add.reduceat(counts[order], starts)
        self._parts, self._size, self._compact = [(keys, counts)], len(keys), len(keys)
        return keys, counts

    def arguments(self) -> dict[str, Any]:
        return dict(zip(("keys", "counts"), self.items(), strict=True))


class Kept(Tally):
    """Rows, in no particular order: whoever reads them sorts them. It grows with the input."""

    def __init__(self, columns: Columns) -> None:
        self._parts = [dict(columns)]

    def update(self, other: Self) -> None:
        self._parts += other._parts

    def parts(self) -> list[Columns]:
        """The rows in pieces, for a reader that has no room to join them."""
        return self._parts

    def rows(self) -> Columns:
        if len(self._parts) > 1:
            # A column at a time, letting go of its parts, so that the rows are never held twice.
            # A column that an earlier release did not keep is of no use for the rest.
            names = [name for name in self._parts[0] if all(name in part for part in self._parts)]
            self._parts = [{name: concat_column([part.pop(name) for part in self._parts]) for name in names}]
        return self._parts[0]

    def arguments(self) -> dict[str, Any]:
        return {"columns": self.rows()}


class Lowest(Tally):
    """The `limit` rows that sort first, by the first column and then by the others. All are scalars."""

    def __init__(self, columns: Columns, limit: int) -> None:
        self.limit = limit
        self._keep(columns)

    def update(self, other: Self) -> None:
        self._keep(concat([self._rows, other._rows]))

    def rows(self) -> Columns:
        return self._rows

    def _keep(self, columns: Columns) -> None:
        if row_count(columns) > self.limit:
            first = sort_keys(next(iter(columns.values())))
            columns = take(columns, np.flatnonzero(first <= np.partition(first, self.limit)[self.limit]))
        order = np.lexsort([sort_keys(column) for column in reversed(columns.values())])
        self._rows = take(columns, order[: self.limit])

    def arguments(self) -> dict[str, Any]:
        return {"columns": self._rows, "limit": self.limit}


class State:
    """Tallies by name. The readers treat a name that no batch gave as empty."""

    def __init__(self, tallies: Mapping[str, Tally] | None = None) -> None:
        self.tallies: dict[str, Any] = dict(tallies or {})

    def update(self, other: "State") -> None:
        """Absorb `other`, which must not be used again."""
        for name, tally in other.tallies.items():
            self.add(name, tally)

    def add(self, name: str, tally: Tally) -> None:
        if name in self.tallies:
            self.tallies[name].update(tally)
        else:
            self.tallies[name] = tally

    def detach(self) -> None:
        """Copy the kept rows, which may be views of arrays that their owner will overwrite."""
        self.tallies |= {name: deepcopy(own) for name, own in self.tallies.items() if isinstance(own, Kept)}

    def shift(self, names: Collection[str], offset: int) -> None:
        """Add `offset` to the columns of these names in all the rows that it keeps."""
        for tally in self.tallies.values():
            if isinstance(tally, Kept | Lowest):
                rows = tally.rows()
                rows |= {name: rows[name] + offset for name in names if name in rows}

    def note(self, name: str, texts: Iterable[str]) -> None:
        """Add to a set of texts."""
        if texts := list(texts):
            self.add(name, Keyed(Strings.of(texts), np.ones(len(texts), np.int64)))

    def notes(self, name: str) -> list[str]:
        return list(self.keyed(name)[0].tolist())

    def total(self, name: str) -> int:
        return int(self.tallies.get(name, Total()).value)

    def mean(self, name: str, count: int | Fraction) -> float | None:
        """A `Total` divided by `count`, rounded once."""
        return float(self.tallies.get(name, Total()).value / count) if count else None

    def counts(self, name: str, shape: int | tuple[int, ...]) -> Array:
        counts: Array = self.tallies.get(name, Counts(np.zeros(shape))).counts
        return counts

    def keyed(self, name: str, *width: int) -> tuple[Column, Array]:
        tally: Keyed = self.tallies.get(name) or Keyed(np.zeros(0, np.int64), np.zeros((0, *width)))
        return tally.items()

    def keyed_parts(self, name: str) -> list[tuple[Column, Array]]:
        return self.tallies[name].parts() if name in self.tallies else [self.keyed(name)]

    def rows(self, name: str) -> Columns:
        """The rows of a `Kept` or a `Lowest`."""
        return dict(self.tallies[name].rows()) if name in self.tallies else {}
