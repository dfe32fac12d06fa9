"""Detections, and perhaps their truth, as batches of whole images."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from msgspec import Struct

from evalcli.columns import Columns, take, value_at
from evalcli.formats.table import Plan
from evalcli.inputs.batch import Pending, Shard
from evalcli.inputs.boxes.checks import BoxInput, checked
from evalcli.inputs.boxes.ensemble import pooled
from evalcli.inputs.roles import columns_in
from evalcli.kernels.detection.ordering import run_starts
from evalcli.ragged import Array, Ragged, offsets_of
from evalcli.samples import INDEX, Boxes, Instances, Searched

OWN = "own:"  # the prefix of the detections' columns that are passed on as they are
BOX_BYTES = 32
Read = Callable[[], Columns]


class BoxSource(Struct, frozen=True):
    """The images come in the detections' order, so that the larger input is the one that streams."""

    inputs: Sequence[BoxInput]  # each model's detections, and any truth
    images: Columns  # the id of each, and the columns to slice on
    labelled: Array  # flags the images that the truth has
    sizes: Array | None  # width and height, NaN where unknown; None for boxes that stay normalised
    names: Mapping[int, str]
    skip: bool  # invalid boxes
    searched: Searched | None = None
    models: Sequence[str] = ()  # the names of an ensemble's

    def count(self, quick: bool = False) -> int:
        return len(self.labelled)

    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        start, stop = shard.bounds(self.count())
        each = (
            boxes.grouping.counts_of(boxes.numbers[start:stop]) * boxes.box_bytes for boxes in self.inputs
        )
        nbytes = offsets_of(sum(each, np.full(stop - start, BOX_BYTES)))
        cuts = np.append(run_starts(nbytes[:-1] // plan.bytes), stop - start)
        if plan.rows:
            cuts = np.union1d(cuts, np.arange(0, stop - start, plan.rows))
        streams = []
        for boxes in self.inputs:
            columns = list(dict.fromkeys([*columns_in(boxes.chosen, "image", "length"), *boxes.passed]))
            numbers = boxes.numbers[start:stop]
            streams.append(boxes.grouping.read(boxes.table, columns, numbers, cuts, plan, boxes.box_bytes))
        for (first, last), *reads in zip(pairwise(cuts.tolist()), *streams, strict=True):
            size = int(nbytes[last] - nbytes[first])
            yield Pending(last - first, size, partial(tuple, (slice(start + first, start + last), reads)))

    def __call__(self, batch: tuple[slice, Sequence[Read]]) -> Instances:
        rows, reads = batch
        skipped, carried = np.zeros(rows.stop - rows.start, np.int64), take(self.images, rows)
        models = [self._boxes(*each, rows, skipped) for each in zip(self.inputs, reads, strict=True)]
        truth = models.pop() if self.inputs[-1].truth else None
        return Instances(
            positions=np.arange(rows.start, rows.stop),
            carried=carried,
            counts={"skipped": int(skipped.sum())} if self.skip else {},
            labelled=self.labelled[rows],
            found=pooled(models) if self.models else models[0],
            truth=truth,
            models=dict(zip(self.models, models, strict=False)),
            searched=self.searched and Searched(*(classes[rows] for classes in self.searched)),
            skipped=skipped,
            sizes=None if self.sizes is None else self.sizes[rows],
            names=self.names,
            where=lambda row: f"{self.inputs[0].table.name}, image {value_at(carried['id'], row)!r}",
        )

    def _boxes(self, boxes: BoxInput, read: Read, rows: slice, skipped: Array) -> Boxes:
        """Each image's invalid boxes are added to `skipped`."""
        counts, own = boxes.grouping.counts_of(boxes.numbers[rows]), read()
        sizes = np.full((len(counts), 2), np.nan) if self.sizes is None else self.sizes[rows]
        found: Columns = {"box": np.zeros((0, 4)), INDEX: np.zeros(0, np.int64)}
        roles = {*boxes.chosen, *boxes.packed}
        found |= {
            role: np.zeros(0, kind) for role, kind in (("scores", float), ("class", int)) if role in roles
        }
        if own:
            found, valid = checked(boxes, own, partial(np.repeat, sizes, counts, axis=0), self.skip)
            passed = {OWN + name: own[name] for name in boxes.passed}
            found |= passed if valid is None else take(passed, np.flatnonzero(valid))
            if valid is not None:
                skipped += (dropped := Ragged.from_lengths(valid, counts).sums(~valid))
                counts = counts - dropped
        if len(self.inputs) > 1 and boxes.classes.constant is not None:
            found["class"] = np.full(counts.sum(), boxes.classes.constant)
        offsets, scale = offsets_of(counts), sizes if boxes.relative and self.sizes is not None else None
        columns = {role: Ragged(values, offsets) for role, values in found.items()}
        return Boxes(
            columns,
            boxes.format,
            boxes.stated,
            scale,
            lambda row: boxes.table.locate(int(found[INDEX][row])),
            boxes.derived,
        )
