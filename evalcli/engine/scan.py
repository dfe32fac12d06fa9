"""One pass over a shard: batches are scored on threads, and their states and rows gathered in order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from functools import partial
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from evalcli.columns import Columns, concat, concat_column, take
from evalcli.engine.settings import Execution
from evalcli.engine.slices import FEW, Backlog, Sliced
from evalcli.engine.totals import COUNTS, FINGERPRINT, IDS, LABELLED_IDS, SUMMARIES, WHOLE, Totals
from evalcli.formats.table import Plan
from evalcli.inputs.batch import Pending, Shard
from evalcli.inputs.reading import Reading
from evalcli.inputs.slices import Slicer
from evalcli.kernels.digest import digest
from evalcli.kernels.groups import members
from evalcli.ragged import Array, Strings
from evalcli.samples import Output, Samples
from evalcli.state import Kept, Keyed, State, Total
from evalcli.stream import Progress, in_order, usable_cores
from evalcli.tasks.task import Task

# What is kept of each sample: nothing, what the bootstrap needs, or that and what `compare` pairs it by.
Keep = Literal["nothing", "summaries", "identified"]
ID, POSITION, LABELS = "<id>", "<position>", "<labels>"
Writers = Sequence[Callable[[Columns], None]]


class Observed(NamedTuple):
    batch: Samples
    samples: Columns
    digests: Array | None  # of the labels

    def take(self, rows: Array) -> "Observed":
        own = self.batch
        labelled, digests = (None if each is None else each[rows] for each in (own.labelled, self.digests))
        batch = Samples(
            positions=own.positions[rows],
            carried=take(own.carried, rows),
            labelled=labelled,
            doubts=own.doubts,
        )
        return Observed(batch, take(self.samples, rows), digests)

    def detached(self) -> "Observed":
        """For samples without ids or slices: what a tally needs, in arrays that are no one else's."""
        batch = Samples(
            positions=self.batch.positions, carried={}, counts=self.batch.counts, doubts=self.batch.doubts
        )
        copies = {
            k: own.copy() if type(own) is np.ndarray else deepcopy(own) for k, own in self.samples.items()
        }
        return Observed(batch, copies, self.digests)

    @classmethod
    def joined(cls, parts: Sequence["Observed"]) -> "Observed":
        """Detached ones, which take hardly longer to tally together than one does alone."""
        counts, filled = Counter[str](), [part for part in parts if part.samples]
        for part in parts:
            counts.update(part.batch.counts)
        positions = np.concatenate([part.batch.positions for part in parts])
        doubts = [doubt for part in parts for doubt in part.batch.doubts]
        batch = Samples(positions=positions, carried={}, counts=counts, doubts=doubts)
        if not filled:
            return cls(batch, {}, None)
        return cls(
            batch, concat([part.samples for part in filled]), concat_column([part.digests for part in filled])
        )


class Scored(NamedTuple):
    samples: int
    totals: Totals
    rows: list[Columns]  # for each output
    waiting: list[Sliced]  # samples whose slices are not in the totals yet


class Scan(Struct, frozen=True):
    reading: Reading
    task: Task
    execution: Execution
    slicer: Slicer | None = None
    keep: Keep = "nothing"
    outputs: Sequence[Output] = ()
    draws: bool = False  # whether a report wants the worst images
    left_out: Array | None = None  # the positions of samples that a comparison does not count

    @property
    def workers(self) -> int:
        return self.execution.workers or usable_cores()

    def run(self, shard: Shard, writers: Writers, progress: Progress | None) -> Totals:
        """`writers` take the rows of `outputs`."""
        totals, backlogs, done = Totals(), defaultdict[str, Backlog](Backlog), 0
        expected = self.reading.source.count(quick=True)
        with self.task.backend.current(), closing(self._scored(shard)) as results:
            for scored in results:
                totals.update(scored.totals)
                for part in scored.waiting:
                    self._tally_slices(backlogs[part.membership.column].add(part), totals)
                for write, rows in zip(writers, scored.rows, strict=False):
                    write(rows)
                done += scored.samples
                if progress:
                    progress(done, expected and -(-expected // shard.parts))
        for backlog in backlogs.values():
            self._tally_slices(backlog.rest(), totals)
        return totals

    def _scored(self, shard: Shard) -> Generator[Scored, None, None]:
        backend, most = self.task.backend, 2 * self.workers + 2
        budget = max(self.task.budget, 4 * backend.batch_bytes)
        size = min(backend.batch_bytes, budget // self.workers)
        plan = Plan(size, self.execution.batch_size, backend.allocate)
        batches: Iterator[Pending] = self.reading.batches(plan, shard)
        first = list(islice(batches, 2))
        if len(first) < 2:
            yield from (self.score(pending) for pending in first)
            return
        calls = ((pending.nbytes, partial(self.score, pending)) for pending in chain(first, batches))
        with ThreadPoolExecutor(self.workers) as threads:
            yield from in_order(threads, calls, most, budget)

    def score(self, pending: Pending) -> Scored:
        with self.task.backend.current():
            observed = self.observe(pending.load())
            outputs = self.outputs if len(observed.batch) else ()
            rows = [output.rows(observed.batch, observed.samples) for output in outputs]
            totals, waiting = self.tally(observed), []
            for part in self._sliced(observed):
                if len(part.membership.values) > FEW:
                    waiting.append(part.on_host())
                else:
                    self._tally_slices([part], totals)
            return Scored(pending.samples, totals, rows, waiting)

    def observe(self, batch: Samples) -> Observed:
        """Whatever is wrong with a batch's values is refused here."""
        if not len(batch):
            return Observed(batch, {}, None)
        samples = self.task.observe(batch)
        observed = Observed(batch, samples, self.task.label_digests(batch, samples))
        if self.left_out is None:
            return observed
        return observed.take(np.flatnonzero(~np.isin(batch.positions, self.left_out)))

    def tally(self, observed: Observed) -> Totals:
        """Without the samples' part in any slice."""
        (batch, samples, digests), totals = observed, Totals()
        for key in self.slicer.unscored(batch.dropped) if self.slicer and batch.dropped else ():
            totals[key].update(State())  # so that a slice without a scored sample is seen
        if batch.counts:
            totals[WHOLE].add(COUNTS, Keyed(Strings.of(batch.counts), np.array(list(batch.counts.values()))))
        totals.doubt((doubt, ()) for doubt in batch.doubts)
        if not len(batch):
            return totals
        totals[WHOLE].update(self.task.tally(samples))
        if self._resamples(samples):
            totals[WHOLE].add(SUMMARIES, Kept(self.task.summarise(samples)))
        if digests is not None:
            totals[WHOLE].update(_fingerprints(batch, digests))
        if self.keep == "identified":
            totals[WHOLE].add(SUMMARIES, Kept(self.task.summarise(samples) | _identity(batch, digests)))
        return totals

    def _resamples(self, samples: Columns) -> bool:
        return self.keep == "summaries" and not self.task.is_tallied_whole(samples)

    def _sliced(self, observed: Observed) -> list[Sliced]:
        batch, samples, _ = observed
        positions = batch.positions if self.keep == "identified" else None
        return (
            [Sliced(samples, positions, own) for own in self.slicer.split(batch)]
            if self.slicer and len(batch)
            else []
        )

    def _tally_slices(self, ready: Iterable[Sliced], totals: Totals) -> None:
        for samples, positions, membership in ready:
            states, codes = [totals[key] for key in membership.names()], membership.codes
            for state, more in zip(states, self.task.tally_slices(samples, codes, len(states)), strict=True):
                state.update(more)
            kept = self.task.summarise(samples) if self._resamples(samples) else {}
            kept |= {} if positions is None else {POSITION: positions}
            for state, rows in zip(states, members(codes, len(states)), strict=True) if kept else ():
                state.add(SUMMARIES, Kept(take(kept, rows)))


def _fingerprints(batch: Samples, labels: Array) -> State:
    digests = {FINGERPRINT: labels}
    if "id" in batch.carried:
        ids = digest(batch.ids)
        digests |= {IDS: ids, LABELLED_IDS: digest(ids ^ labels)}
    rows = slice(None) if batch.labelled is None else batch.labelled  # what only a model named is no label
    return State({name: Total(int(column[rows].sum())) for name, column in digests.items()})


def _identity(batch: Samples, digests: Array | None) -> Columns:
    columns = {ID: batch.carried.get("id"), POSITION: batch.positions, LABELS: digests}
    return {name: column for name, column in columns.items() if column is not None}
