"""The states of a run, for the whole input and for each slice, and the result that they give."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import msgspec

from evalcli.doubts import NAMES, Outcome
from evalcli.engine.settings import Resampling
from evalcli.inputs.reading import Reading
from evalcli.result import Doubt, Result, Slice
from evalcli.samples import Spec
from evalcli.state import State
from evalcli.tasks import task_type

WHOLE = ("", "")  # any other key is a slice's column and value

# The engine's own tallies, beside the task's.
COUNTS = "<counts>"
FINGERPRINT = "<fingerprint>"
IDS, LABELLED_IDS = "<ids>", "<labelled ids>"
SUMMARIES = "<summaries>"
WARNINGS, DOUBTS, SETTLED = "<warnings>", "<doubts>", "<settled>"
_Raised = tuple[Doubt, tuple[Outcome, ...]]


class Totals:
    def __init__(self) -> None:
        self.states: dict[tuple[str, str], State] = defaultdict(State)

    def __getitem__(self, key: tuple[str, str]) -> State:
        return self.states[key]

    def update(self, other: "Totals") -> None:
        for key, state in other.states.items():
            self.states[key].update(state)

    def doubt(self, doubts: Iterable[_Raised]) -> None:
        self[WHOLE].note(DOUBTS, (msgspec.json.encode(raised).decode() for raised in doubts))

    def _doubts(self) -> list[_Raised]:
        return [msgspec.json.decode(text, type=_Raised) for text in self[WHOLE].notes(DOUBTS)]

    def accept(self, names: Collection[str]) -> None:
        """Drop the doubts of these names, so that they reach no later merge."""
        standing = [raised for raised in self._doubts() if raised[0].name not in names]
        self[WHOLE].tallies.pop(DOUBTS, None)
        self.doubt(standing)

    def note(self, reading: Reading, accepted: Collection[str] = ()) -> None:
        """Add what was found outside any batch."""
        self.doubt(reading.doubts.items())
        self.accept(accepted)
        self[WHOLE].note(WARNINGS, reading.warnings)
        self[WHOLE].note(SETTLED, reading.settled)

    def result(
        self, spec: Spec, resampling: Resampling | None = None, workers: int = 1, complete: bool = True
    ) -> Result:
        """With intervals, if `resampling` is given. Only `complete` figures can raise a doubt."""
        whole = self[WHOLE]
        task = task_type(spec.command)
        result = _with_intervals(task.report(spec, whole), spec, whole, resampling, workers)
        result.command, result.settings = spec.command, spec.settings | result.settings
        names, counts = whole.keyed(COUNTS)
        result.counts |= dict(zip(names.tolist(), counts.tolist(), strict=True))
        result.scales, outcome = task.scales_in(result), task.outcome(result) if complete else None
        result.drop_doubts(whole.notes(SETTLED) if complete else NAMES)
        own, texts = result.doubts, result.warnings
        result.doubts, result.warnings = [], whole.notes(WARNINGS)
        result.doubt(*(doubt for doubt, outcomes in self._doubts() if not outcomes or outcome in outcomes))
        result.warnings += texts
        result.doubt(*own)
        if FINGERPRINT in whole.tallies:
            result.fingerprint = _hexadecimal(whole.total(FINGERPRINT))
        if IDS in whole.tallies:
            result.id_fingerprint = ":".join(_hexadecimal(whole.total(name)) for name in (IDS, LABELLED_IDS))
        keys = sorted(self.states.keys() - {WHOLE}, key=_natural)
        states = [self.states[key] for key in keys]
        for key, state, part in zip(keys, states, task.report_slices(spec, states), strict=True):
            _with_intervals(part, spec, state, resampling, workers)
            result.slices.append(Slice(*key, part.metrics, part.counts, part.per_class, part.intervals))
        return result


def _hexadecimal(digests: int) -> str:
    return f"{digests % (1 << 64):016x}"


def _natural(key: tuple[str, str]) -> tuple[str, bool, int, str]:
    """Whole numbers in their order, then text."""
    column, value = key
    return column, not value.isdecimal(), len(value) if value.isdecimal() else 0, value


def _with_intervals(
    result: Result, spec: Spec, state: State, resampling: Resampling | None, workers: int
) -> Result:
    if resampling:
        from evalcli.engine.intervals import add_intervals

        add_intervals(result, spec, state, state.rows(SUMMARIES), resampling, workers)
    return result
