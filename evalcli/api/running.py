"""A job whose input arrives a batch at a time.

The first batches are checked as they come, and wait to be read as one. So the reading is decided on as many
rows as a function would look at, however they were cut. Later batches are held to that reading.
"""

from collections.abc import Mapping
from copy import copy, deepcopy
from typing import Any

import numpy as np
from msgspec.structs import asdict, replace

from evalcli.api.jobs import Job, open_scan
from evalcli.doubts import Strictness
from evalcli.engine.run import Judge, conclude
from evalcli.engine.scan import Observed, Scan
from evalcli.engine.settings import Analysis, Execution, Scaling
from evalcli.engine.totals import IDS, LABELLED_IDS, WHOLE, Totals
from evalcli.errors import InputError, shorten
from evalcli.formats.table import ARRAY, Plan
from evalcli.inputs import arrivals
from evalcli.inputs.arrivals import Continuation, Recipe, SeenIds, Waiting
from evalcli.inputs.batch import Shard
from evalcli.ragged import Array
from evalcli.result import Result, Run
from evalcli.samples import Spec
from evalcli.stream import usable_cores

THREADED_BYTES = 1 << 24  # a larger batch is worth starting threads for
GLANCED_BYTES = 1 << 19  # a smaller batch is copied in less time than it is scored alone
GATHERED_BYTES = 3 << 19  # with one more such batch they are still one piece, which starts no threads
MOST_OBSERVED = 256
DECIDING_BYTES = 1 << 18  # as much as the head of a file
OPEN_BYTES = 1 << 26  # while a later batch may well bring another class's name, or another kind of mask
DECIDING_MASKS = 32
_OF_MASKS = ("score type", "label ids", "prediction ids")
_PLAN = Plan()


class Running:
    """A method that raises leaves its figures as they were. A batch maps settings to tables or other data."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.totals, self.scored, self.waiting = Totals(), 0, Waiting()
        self.seen = self.waiting_ids = SeenIds()
        self.observed: list[Observed] = []  # scored, but not yet in the totals
        self.observed_bytes = 0
        self.renumbered = False  # whether a merge has shifted ids, which their fingerprint cannot follow
        self.scan: Scan | None = None  # how batches are read, without any of their data
        self.recipe: Recipe | None = None

    def __len__(self) -> int:
        return self.scored + self.waiting.rows

    def __getstate__(self) -> dict[str, Any]:
        self._tally()
        self._flush(self.waiting if self.scored else Waiting())
        return vars(self)

    def took(self, arrays: Mapping[str, Array]) -> bool:
        """Whether bare arrays were added the quick way. If not, `add` takes them, or says why it cannot."""
        scan, size = self.scan, sum([array.nbytes for array in arrays.values()])
        batch = self.recipe and self.recipe.batch_of(arrays, len(self))
        if not (scan and batch) or scan.slicer or size > THREADED_BYTES:
            return False
        if not self.scored and self.waiting.nbytes + size >= self._room(scan):
            return False
        glance, observed = scan.reading.glance, None
        if not (glance and size <= GLANCED_BYTES and glance(batch)):
            try:
                observed = scan.observe(scan.reading.convert(batch))
            except InputError:
                return False
        if self.scored and not (observed is None and self.waiting.ends_like(arrays)):
            self._flush(self.waiting)  # so that the samples stay in order
        if observed is None or not self.scored:
            self.waiting.append({name: {ARRAY: array.copy()} for name, array in arrays.items()})
            if self.scored and self.waiting.nbytes >= GATHERED_BYTES:
                self._flush(self.waiting)
            return True
        self.observed.append(observed.detached())
        self.scored, self.observed_bytes = self.scored + len(batch), self.observed_bytes + size
        if len(self.observed) >= MOST_OBSERVED or self.observed_bytes > OPEN_BYTES:
            self._tally()
        return True

    def add(self, batch: Mapping[str, Any]) -> None:
        if self.scored:
            self._flush(self.waiting)
            self._score(self._scan_of(batch), batch)
            return
        fits = self.waiting.fits(batch)
        try:
            scan, read = self._scan_of(batch), batch
            waits = arrivals.is_plain(scan.reading, batch) and (
                fits or arrivals.size_of(batch) < self._room(scan)
            )
            if waits or self.waiting:
                seen = self._checked(scan, len(self), self.waiting_ids)
        except InputError as error:
            if not fits:
                raise
            try:  # this batch may show that the earlier ones are to be read in another way
                read = self.waiting.with_batch(batch).joined()
                scan, waits = self._resolved(read), True
                seen = self._checked(scan, 0, SeenIds())
            except InputError:
                raise error from None
        if self.waiting and not (waits and fits):
            self._flush(self.waiting)
            self.add(batch)
        elif not waits:
            self._score(scan, batch)
        elif (waiting := self.waiting.with_batch(batch)).nbytes >= self._room(scan):
            self._flush(waiting)
        else:
            self._remember(scan, read)
            self.waiting, self.waiting_ids = waiting, seen

    def merged(self, other: "Running") -> "Running":
        """Both together, with the other's samples after its own. Neither changes."""
        self._check_alike(other)
        both, other = deepcopy(self), deepcopy(other)
        if other.scan and other.scored:
            if not both.scored:
                both.scan, both.recipe = other.scan, other.recipe
            both._flush(both.waiting, decide=False)
            both._absorb(other, other.scan)
        if other.waiting:
            both.add(other.waiting.joined())
        return both

    def result(self, judge: Judge) -> Result:
        self._tally()
        done = self
        if not self.scored:  # on a copy, so that the reading stays open
            done = copy(self)
            done.totals = Totals()
        done._flush(done.waiting)
        if done.scan is None:
            raise InputError("There is nothing to score: update() has been given no samples.")
        for name in (IDS, LABELLED_IDS) if self.renumbered else ():
            done.totals[WHOLE].tallies.pop(name, None)
        how = Run(workers=done.scan.workers)
        return conclude(done.scan, done.totals, self.job[Analysis], self.job[Scaling], judge, how)

    def _check_alike(self, other: "Running") -> None:
        for struct in (type(self.job.settings[0]), Analysis):
            ours, theirs = asdict(self.job[struct]), asdict(other.job[struct])
            if keys := [
                key for key in ours.keys() - {"by_table"} if not np.array_equal(ours[key], theirs[key])
            ]:
                raise InputError(
                    f"The two differ in {min(keys)}. Only metrics with one set of settings merge."
                )
        has_ids = self.seen.runs or self.waiting_ids.runs
        if self.job[Analysis].by_table is not None and len(self) and not has_ids:
            raise InputError(
                "by_table would give both metrics' first samples one slice, since they have no ids. Give "
                "each batch its ids, or the columns to slice on."
            )

    def _resolved(self, batch: Mapping[str, Any]) -> Scan:
        """Doubts are judged in the result alone: those of a few rows may not stand."""
        execution = replace(self.job[Execution], workers=self.job[Execution].workers or usable_cores())
        job = Job(self.job.command, [Strictness(), execution])
        own = self.job.settings[0]
        return open_scan(job, type(own)(**asdict(own) | {"labels": None, **batch}), self.job[Analysis])

    def _scan_of(self, batch: Mapping[str, Any]) -> Scan:
        """The batch, read as the earlier ones were."""
        if self.scan is None:
            return self._resolved(batch)
        earlier, source = self.scan.reading, self.recipe and self.recipe.source_of(batch)
        if source is None:
            own = self._resolved(batch)
            same = own.reading.spec == earlier.spec
            # A few rows can look like something else, so where the earlier reading can apply, it does.
            applies = (
                self.recipe and (not same or self.recipe.fits(batch)) and own.reading.inputs == earlier.inputs
            )
            if not (applies and arrivals.is_plain(own.reading, batch)):
                if same:
                    return own
                raise _unlike(earlier.spec, own.reading.spec, "This batch and the earlier ones")
            source = own.reading.source
        return replace(self.scan, reading=replace(earlier, source=source))

    def _checked(self, scan: Scan, start: int, seen: SeenIds) -> SeenIds:
        """Refuse what scoring would. With the ids that there are then."""
        sequel = Continuation(scan.reading, start, seen)
        with scan.task.backend.current():
            for pending in scan.reading.source.batches(_PLAN, Shard()):
                if len(batch := sequel(pending.load())):
                    scan.task.observe(batch)
                    list(scan.slicer.split(batch) if scan.slicer else ())
        return seen.adding(*sequel.digests)

    def _room(self, scan: Scan) -> int:
        """The bytes that may wait for the reading to be decided."""
        subjects = ["classes", *_OF_MASKS * (len(self) < DECIDING_MASKS)]
        return OPEN_BYTES if scan.reading.rests_on_values(*subjects) else DECIDING_BYTES

    def _tally(self) -> None:
        if self.scan and self.observed:
            self.totals.update(self.scan.tally(Observed.joined(self.observed)))
            self.observed, self.observed_bytes = [], 0

    def _flush(self, waiting: Waiting, decide: bool = True) -> None:
        if waiting:
            batch = waiting.joined()
            self._score(self._resolved(batch) if decide and not self.scored else self._scan_of(batch), batch)
            self.waiting = Waiting()

    def _score(self, scan: Scan, batch: Mapping[str, Any]) -> None:
        sequel = Continuation(scan.reading, self.scored, self.seen)
        totals = replace(scan, reading=replace(scan.reading, convert=sequel)).run(Shard(), [], None)
        if self.scan is None or scan.task is not self.scan.task or not self.scored:
            totals.note(scan.reading)
        for state in totals.states.values():
            state.detach()
        self._remember(scan, batch)
        self.totals.update(totals)
        self.scored += scan.reading.source.count() or 0
        self.seen = self.seen.adding(*sequel.digests)

    def _remember(self, scan: Scan, batch: Mapping[str, Any]) -> None:
        """Take a new reading as that of later batches, while nothing has been scored."""
        if not self.scored and (self.scan is None or scan.task is not self.scan.task):
            self.recipe = Recipe.of(scan.reading, batch)
            self.scan = replace(scan, reading=arrivals.without_data(scan.reading, self.job.settings[0]))

    def _absorb(self, other: "Running", scan: Scan) -> None:
        if self.scan and self.scan.reading.spec != scan.reading.spec:
            raise _unlike(self.scan.reading.spec, scan.reading.spec, "The two metrics")
        if repeats := sum(int(self.seen.holds(run).sum()) for run in other.seen.runs):
            raise InputError(
                f"The two metrics share {repeats:,} ids, and counts cannot be taken back. If a distributed "
                "sampler padded its batches, leave those samples out of update()."
            )
        for state in other.totals.states.values():
            state.shift(["position"] if other.seen.runs else ["position", "id"], self.scored)
        self.renumbered |= other.renumbered or not other.seen.runs
        self.totals.update(other.totals)
        self.scored += other.scored
        self.seen = self.seen.adding(*other.seen.runs)


def _unlike(first: Spec, second: Spec, subject: str) -> InputError:
    one, other = ({"classes": spec.classes} | spec.settings for spec in (first, second))
    if one == other:
        one, other = first.facts, second.facts
    key = next(key for key in one | other if one.get(key) != other.get(key))
    values = f"{shorten(repr(other.get(key)))} against {shorten(repr(one.get(key)))}"
    return InputError(f"{subject} differ in {key}: {values}. Give it as a setting, or the data in one form.")
