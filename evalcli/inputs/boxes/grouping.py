"""Which image each box belongs to, and reading a table image by image in any order."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from msgspec import Struct

from evalcli.columns import Column, Columns, concat, factorize, take, to_host
from evalcli.errors import InputError
from evalcli.formats.cursor import Cursor
from evalcli.formats.spill import Spill
from evalcli.formats.table import END, Plan, Table
from evalcli.inputs.shapes import scalars
from evalcli.kernels.detection.ordering import run_starts
from evalcli.ragged import Array, Strings, offsets_of
from evalcli.samples import INDEX
from evalcli.stream import on_threads

ImageId: TypeAlias = int | str

HELD_BYTES = 16 << 20  # rows that are brought together in memory at a time; the rest wait on disk

_SLOT = "<slot>"


class Grouping(Struct, frozen=True, dict=True):
    """The images of a table of boxes, in order of first appearance. Their places here are their numbers."""

    ids: Sequence[ImageId]
    counts: Array  # the boxes of each
    scattered: str | None = None  # the column of ids, if some image's rows are not adjacent

    @classmethod
    def by_column(cls, table: Table, column: str, lengths: Array | None = None) -> "Grouping":
        """From a pass over the ids. `lengths` are the boxes in each row, where that is not one."""
        numbers: dict[ImageId, int] = {}
        counts, adjacent, row = np.zeros(0, np.int64), True, 0
        for piece in table.pieces([column], Plan()):
            last = len(numbers) - 1
            found, starts = _runs(piece.load()[column], numbers, table, row)
            adjacent = adjacent and bool((np.diff(found, prepend=last) >= 0).all())
            if lengths is None:
                sizes = np.diff(starts, append=piece.rows)
            else:
                sizes = np.add.reduceat(lengths[row : row + piece.rows], starts)
            if len(counts) < len(numbers):
                counts = np.pad(counts, (0, len(numbers)))
            np.add.at(counts, found, sizes)
            row += piece.rows
        return cls(list(numbers), counts[: len(numbers)], None if adjacent else column)

    @cached_property
    def offsets(self) -> Array:
        return offsets_of(self.counts)

    def counts_of(self, numbers: Array) -> Array:
        """An image that is not here has the number -1, and no boxes."""
        return np.append(self.counts, 0)[numbers]

    def numbered(
        self, table: Table, columns: Sequence[str], start: int = 0, stop: int = END
    ) -> Iterator[tuple[Columns, Array]]:
        """A table's rows as they come, with their INDEX, and the number of each one's image."""
        numbers = {key: number for number, key in enumerate(self.ids)} if self.scattered else {}
        wanted = list(dict.fromkeys([*columns, *filter(None, [self.scattered])]))
        pieces = table.pieces(wanted, Plan(), start, stop)
        # Arrays in memory need no decoding, and may be on this thread's GPU.
        for count, read in (on_threads if table.files else map)(
            lambda piece: (piece.rows, piece.load()), pieces
        ):
            end = start + count
            if self.scattered:
                found, starts = _runs(read[self.scattered], numbers, table, start)
            else:
                found = np.arange(
                    self.offsets.searchsorted(start, "right") - 1, self.offsets.searchsorted(end)
                )
                starts = np.maximum(self.offsets[found] - start, 0)
            rows = {name: read[name] for name in columns} | {INDEX: np.arange(start, end)}
            yield rows, np.repeat(found, np.diff(starts, append=count))
            start = end

    def read(
        self, table: Table, columns: Sequence[str], numbers: Array, cuts: Array, plan: Plan, box_bytes: int
    ) -> Iterator[Callable[[], Columns]]:
        """For each run of the images `numbers` between two `cuts`, a function that gives its boxes.

        They come image by image, in file order within each. A run without boxes gives no columns.
        """
        counts = self.counts_of(numbers)
        bounds, present = offsets_of(counts)[cuts], numbers[counts > 0]
        starts, stops = self.offsets[present], self.offsets[present + 1]
        if not len(present):
            return (dict for _ in cuts[1:])
        if self.scattered:
            return self._gathered(self.numbered(table, columns), numbers, cuts, bounds * box_bytes, bounds)
        if np.array_equal(starts[1:], stops[:-1]):
            return _streamed(table, columns, (starts[0] + bounds).tolist(), plan)
        rows = self.numbered(table, columns, int(starts.min()), int(stops.max()))
        return self._gathered(rows, numbers, cuts, bounds * box_bytes, bounds)

    def _gathered(
        self, rows: Iterator[tuple[Columns, Array]], numbers: Array, cuts: Array, nbytes: Array, bounds: Array
    ) -> Iterator[Callable[[], Columns]]:
        # Consecutive runs share a bucket. An image's slot is its place in `numbers`, or else one beyond them.
        firsts = np.append(run_starts(nbytes[:-1] // HELD_BYTES), len(cuts) - 1)
        slots = np.full(len(self.ids) + 1, len(numbers), np.min_scalar_type(len(numbers)))
        slots[numbers] = np.arange(len(numbers))
        buckets = _Buckets(cuts[firsts])
        for columns, images in rows:
            buckets.add(columns | {_SLOT: slots[images]})
        for bucket, (first, last) in enumerate(pairwise(firsts)):
            held = buckets.pop(bucket)
            order = np.argsort(held.pop(_SLOT, np.zeros(0)), kind="stable")
            for start, stop in pairwise(bounds[first : last + 1] - bounds[first]):
                yield partial(take, held, order[start:stop]) if start < stop else dict


class _Buckets:
    """Rows by the range of slots that they fall in. With several ranges they wait on disk."""

    def __init__(self, edges: Array) -> None:
        self.edges, self.held, self.spill = edges, list[Columns](), Spill()

    def add(self, columns: Columns) -> None:
        slots = columns[_SLOT]
        if len(self.edges) == 2:
            wanted = slots < self.edges[-1]
            self.held.append(columns if wanted.all() else take(columns, np.flatnonzero(wanted)))
            return
        order = np.argsort(slots, kind="stable")
        bounds = enumerate(pairwise(np.searchsorted(slots[order], self.edges)))
        self.spill.add({bucket: take(columns, order[a:b]) for bucket, (a, b) in bounds if a < b})

    def pop(self, bucket: int) -> Columns:
        parts, self.held = [*self.held, *self.spill.pop(bucket)], []
        return concat(parts) if parts else {}


def _streamed(
    table: Table, columns: Sequence[str], bounds: list[int], plan: Plan
) -> Iterator[Callable[[], Columns]]:
    def load(read: Callable[[], Columns], start: int, stop: int) -> Columns:
        return read() | {INDEX: np.arange(start, stop)}

    cursor = Cursor(
        table.pieces(columns, Plan(2 * plan.bytes, allocate=plan.allocate), bounds[0], bounds[-1])
    )
    for start, stop in pairwise(bounds):
        piece = cursor.take(stop - start)
        if piece.rows != stop - start:
            raise InputError(f"{table.name} changed while it was being read.")
        yield partial(load, piece.load, start, stop) if piece.rows else dict


def _runs(column: Column, numbers: dict[ImageId, int], table: Table, row: int) -> tuple[Array, Array]:
    """The image number and the start of each run of equal ids. New ids are added to `numbers`."""
    ids = scalars(column, lambda index: table.locate(row + index), "image id")
    if isinstance(ids, Strings):
        codes, distinct = ids.factorize()
        starts = run_starts(codes)
        codes = codes[starts]
    else:
        ids = to_host(ids)
        starts = run_starts(ids)
        codes, distinct = factorize(ids[starts])
    keys = distinct.tolist()
    if not isinstance(distinct, Strings) and distinct.dtype.kind == "f":
        keys = list(map(image_id, keys))
    if "" in keys:
        place = table.locate(row + int(starts[np.argmax(codes == keys.index(""))]))
        raise InputError(f"{place}: the image id is missing; expected a number or text.")
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])[codes], starts


def image_id(value: float | str) -> ImageId:
    """A whole number as an integer, NaN as empty text, and anything else as text."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else "" if value != value else str(value)
    return value


def id_column(ids: Sequence[ImageId]) -> Column:
    if all(isinstance(key, int) and abs(key) < 1 << 63 for key in ids):
        return np.array(ids, np.int64)
    return Strings.of(map(str, ids))
