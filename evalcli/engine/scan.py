"""One pass over a shard: batches are scored on threads, and their states and rows gathered in order."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from evalcli.columns import Columns, take
from evalcli.engine.settings import Execution
from evalcli.engine.stream import Progress, in_order, usable_cores
from evalcli.engine.totals import COUNTS, FINGERPRINT, IDS, LABELLED_IDS, SUMMARIES, WHOLE, Totals
from evalcli.formats.table import Plan
from evalcli.inputs.batch import Pending, Shard
from evalcli.inputs.reading import Reading
from evalcli.inputs.slices import Slicer
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Strings
from evalcli.samples import Output, Samples
from evalcli.state import Kept, Keyed, State, Total
from evalcli.tasks.task import Task

# What is kept of each sample: nothing, what the bootstrap needs, or that and what `compare` pairs it by.
Keep = Literal["nothing", "summaries", "identified"]
ID, POSITION, LABELS = "<id>", "<position>", "<labels>"
Writers = Sequence[Callable[[Columns], None]]


class Scored(NamedTuple):
    samples: int
    totals: Totals
    rows: list[Columns]  # for each output


class Scan(Struct, frozen=True):
    reading: Reading
    task: Task
    execution: Execution
    slicer: Slicer | None = None
    keep: Keep = "nothing"
    outputs: Sequence[Output] = ()
    draws: bool = False  # whether a report wants the worst images

    @property
    def workers(self) -> int:
        return self.execution.workers or usable_cores()

    def run(self, shard: Shard, writers: Writers, progress: Progress | None) -> Totals:
        """`writers` take the rows of `outputs`."""
        totals, done = Totals(), 0
        expected = self.reading.source.count(quick=True)
        with closing(self._scored(shard)) as results:
            for scored in results:
                totals.update(scored.totals)
                for write, rows in zip(writers, scored.rows, strict=False):
                    write(rows)
                done += scored.samples
                if progress:
                    progress(done, expected and -(-expected // shard.parts))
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
            return self._score_here(pending)

    def _score_here(self, pending: Pending) -> Scored:
        batch, totals = pending.load(), Totals()
        for key, _ in self.slicer.split(batch.dropped, scored=False) if self.slicer and batch.dropped else ():
            totals[key].update(State())  # so that a slice without a scored sample is seen
        if batch.counts:
            totals[WHOLE].add(COUNTS, Keyed(Strings.of(batch.counts), np.array(list(batch.counts.values()))))
        samples = self.task.observe(batch) if len(batch) else {}
        totals.doubt((doubt, ()) for doubt in batch.doubts)
        if not len(batch):
            return Scored(pending.samples, totals, [])
        totals[WHOLE].update(self._tally(samples))
        digests = self.task.label_digests(batch, samples)
        if digests is not None:
            totals[WHOLE].update(_fingerprints(batch, digests))
        if self.keep == "identified":
            totals[WHOLE].add(SUMMARIES, Kept(self.task.summarise(samples) | _identity(batch, digests)))
        for key, rows in self.slicer.split(batch) if self.slicer else ():
            totals[key].update(self._tally(take(samples, rows)))
        return Scored(pending.samples, totals, [output.rows(batch, samples) for output in self.outputs])

    def _tally(self, samples: Columns) -> State:
        state = self.task.tally(samples)
        if self.keep == "summaries" and not self.task.is_tallied_whole(samples):
            state.add(SUMMARIES, Kept(self.task.summarise(samples)))
        return state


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
