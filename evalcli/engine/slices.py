"""Samples on their way to the states of slices.

A tally has a price however few its rows, so the rows of many slices wait, and each is tallied about once.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from evalcli.columns import Column, Columns, concat, concat_column, factorize, take, to_host
from evalcli.errors import EvalError
from evalcli.formats.spill import Spill
from evalcli.inputs.slices import Membership
from evalcli.kernels.digest import digest
from evalcli.kernels.groups import members
from evalcli.ragged import Array, Ragged, offsets_of

FEW = 16  # slices, which are tallied with each batch
HELD_BYTES = 8 << 20  # for each column to slice on; the rest wait on disk
SHARES = 64  # of the slices, which come back from the disk one after another


class Sliced(NamedTuple):
    samples: Columns
    positions: Array | None  # where a comparison needs them
    membership: Membership

    @property
    def nbytes(self) -> int:
        return sum(own.nbytes for own in (*self.samples.values(), *self.membership[1:]))

    @property
    def form(self) -> list[Any]:
        """The same for batches that can be joined without changing a slice's name."""
        return [*self.samples, str(getattr(self.membership.values, "dtype", "text"))]

    def on_host(self) -> "Sliced":
        return self._replace(samples={name: _on_host(own) for name, own in self.samples.items()})

    def shares(self) -> dict[int, "Sliced"]:
        """Each slice's samples go to the same share, whichever batch they are of."""
        (column, values, codes), found = self.membership, {}
        of_value = (digest(values) % np.uint64(SHARES)).astype(np.int32)
        places = np.empty(len(values), np.int32)
        for share, (own, rows) in enumerate(
            zip(members(of_value, SHARES), members(of_value[codes], SHARES), strict=True)
        ):
            if len(rows):
                places[own] = np.arange(len(own))
                positions = None if self.positions is None else self.positions[rows]
                found[share] = Sliced(
                    take(self.samples, rows), positions, Membership(column, values[own], places[codes[rows]])
                )
        return found


class Backlog:
    """The samples of one column's slices. Both methods yield whatever is to be tallied now."""

    def __init__(self) -> None:
        self._held, self._spill = _Held(HELD_BYTES), Spill()

    def add(self, part: Sliced) -> Iterator[Sliced]:
        for joined in self._held.add(part):
            yield from self._put_aside(joined)

    def rest(self) -> Iterator[Sliced]:
        for joined in self._held.rest():
            yield from self._put_aside(joined) if self._spill.numbers else [joined]
        for share in self._spill.numbers:
            held = _Held(4 * HELD_BYTES)
            for part in self._spill.pop(share):
                yield from held.add(part)
            yield from held.rest()

    def _put_aside(self, joined: Sliced) -> Iterator[Sliced]:
        if len(joined.membership.values) > SHARES:
            with suppress(EvalError):  # without a disk it only takes longer
                self._spill.add(joined.shares())
                return
        yield joined


class _Held:
    """Joins batches until they fill its room."""

    def __init__(self, room: int) -> None:
        self._room, self._bytes = room, 0
        self._parts: list[Sliced] = []

    def add(self, part: Sliced) -> Iterator[Sliced]:
        if self._parts and self._parts[0].form != part.form:
            yield from self.rest()
        self._parts.append(part)
        self._bytes += part.nbytes
        if self._bytes > self._room:
            yield from self.rest()

    def rest(self) -> Iterator[Sliced]:
        if self._parts:
            joined, self._parts, self._bytes = _joined(self._parts), [], 0
            yield joined


def _joined(parts: Sequence[Sliced]) -> Sliced:
    samples, positions, memberships = zip(*parts, strict=True)
    codes, values = factorize(concat_column([own.values for own in memberships]))
    starts = offsets_of(np.array([len(own.values) for own in memberships]))
    recoded = [codes[start:].take(own.codes) for start, own in zip(starts, memberships, strict=False)]
    return Sliced(
        concat(samples),
        None if positions[0] is None else np.concatenate(positions),
        Membership(memberships[0].column, values, np.concatenate(recoded)),
    )


def _on_host(column: Column) -> Column:
    return (
        type(column)(_on_host(column.values), column.offsets, column.missing)
        if isinstance(column, Ragged)
        else to_host(column)
    )
