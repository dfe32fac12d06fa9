"""Samples on their way to the states of slices. A tally has a price however few its rows, so they wait."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from evalcli.columns import Columns, concat, concat_column, factorize
from evalcli.inputs.slices import Membership
from evalcli.ragged import Array, offsets_of

FEW = 16  # slices in a batch, which are tallied at once
HELD_BYTES, BYTES_PER_SLICE = 8 << 20, 1 << 10


class Sliced(NamedTuple):
    samples: Columns
    positions: Array | None  # where a comparison needs them
    memberships: Sequence[Membership]

    @property
    def slices(self) -> int:
        return sum(len(own.values) for own in self.memberships)

    @property
    def nbytes(self) -> int:
        samples = sum(column.nbytes for column in self.samples.values())
        return int(samples + sum(own.codes.nbytes + own.values.nbytes for own in self.memberships))

    @property
    def form(self) -> list[Any]:
        """The same for batches that can be joined: a folder's files may differ in a column's type."""
        return [*self.samples, *(str(getattr(own.values, "dtype", "text")) for own in self.memberships)]


class Backlog:
    """Joins batches until each slice has enough rows. Its room grows with the slices, as their states do."""

    def __init__(self) -> None:
        self._parts: list[Sliced] = []
        self._bytes = self._slices = 0

    def add(self, part: Sliced) -> Iterator[Sliced]:
        """Whatever is ready to be tallied."""
        if self._parts and self._parts[0].form != part.form:
            yield from self.rest()
        self._parts.append(part)
        self._bytes, self._slices = self._bytes + part.nbytes, max(self._slices, part.slices)
        if self._bytes > HELD_BYTES + BYTES_PER_SLICE * self._slices:
            yield from self.rest()

    def rest(self) -> Iterator[Sliced]:
        if self._parts:
            joined = _joined(self._parts)
            self._parts, self._bytes, self._slices = [], 0, max(self._slices, joined.slices)
            yield joined


def _joined(parts: Sequence[Sliced]) -> Sliced:
    samples, positions, memberships = zip(*parts, strict=True)
    return Sliced(
        concat(samples),
        None if positions[0] is None else np.concatenate(positions),
        [_recoded(of_column) for of_column in zip(*memberships, strict=True)],
    )


def _recoded(parts: Sequence[Membership]) -> Membership:
    codes, values = factorize(concat_column([own.values for own in parts]))
    starts = offsets_of(np.array([len(own.values) for own in parts]))
    recoded = [codes[start:][own.codes] for start, own in zip(starts, parts, strict=False)]
    return Membership(parts[0].column, values, np.concatenate(recoded))
