"""Each model scored, with its samples in the first one's order."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec.structs import replace

from evalcli.columns import Column, Columns, take, value_at
from evalcli.engine.run import unchanged
from evalcli.engine.scan import ID, LABELS, POSITION, Scan
from evalcli.engine.totals import SUMMARIES, WHOLE
from evalcli.errors import InputError, examples
from evalcli.inputs.batch import Shard
from evalcli.inputs.ids import lookup
from evalcli.inputs.spellings import Unpaired
from evalcli.ragged import Array
from evalcli.result import Result
from evalcli.stream import Progress
from evalcli.tasks.task import Task

Opener: TypeAlias = Callable[[Sequence[str] | None], Scan]  # from any ids that alone are to be read


class Model(NamedTuple):
    scan: Scan
    result: Result
    samples: Columns  # its summaries, and what identifies each
    slices: dict[tuple[str, str], Array]  # the positions of each one's samples
    left_out: int = 0  # predictions that are not shared

    @property
    def task(self) -> Task:
        return self.scan.task

    @property
    def name(self) -> str:
        return self.scan.reading.inputs[0].path

    @property
    def ids(self) -> Column:
        return self.samples.get(ID, self.samples[POSITION])

    @property
    def summaries(self) -> Columns:
        return {name: column for name, column in self.samples.items() if name not in (ID, LABELS, POSITION)}

    def rows_by_slice(self) -> dict[tuple[str, str], Array]:
        order = np.argsort(positions := self.samples[POSITION])
        ordered = positions[order]
        return {key: np.sort(order[ordered.searchsorted(own)]) for key, own in self.slices.items()}


def score_all(openers: Sequence[Opener], shared_ids: bool, progress: Progress | None) -> list[Model]:
    opened = [_opened(opener, shared_ids) for opener in openers]  # so that bad input costs no scoring
    with ExitStack() as stack:
        for scan, _ in opened:
            stack.enter_context(unchanged(scan.reading))
        models = [_scored(scan, progress) for scan, _ in opened]
        if shared_ids:
            models = _on_shared_ids(models, [unpaired for _, unpaired in opened], progress)
    first, *others = models
    others = [model._replace(samples=take(model.samples, _partners(first, model))) for model in others]
    for model in others:
        _check_labels(first, model)
        _check_slices(first, model)
    return [first, *others]


def _opened(opener: Opener, shared_ids: bool) -> tuple[Scan, Unpaired | None]:
    """With shared ids, a model need not have every label, nor the labels its every sample."""
    try:
        return opener(None), None
    except Unpaired as error:
        if not len(error.ids):
            raise
        if not shared_ids:
            raise InputError(f"{error} To compare on the samples that all have, pass --shared-ids.") from None
        try:
            return opener(list(dict.fromkeys(map(str, error.ids.tolist())))), error
        except InputError:
            raise error from None


def _scored(scan: Scan, progress: Progress | None) -> Model:
    task, totals = scan.task, replace(scan, keep="identified").run(Shard(), [], progress)
    totals.note(scan.reading)
    task.verify(task.spec, totals[WHOLE])
    kept = {key: state.rows(SUMMARIES) for key, state in totals.states.items()}
    if not (samples := kept.pop(WHOLE)):
        raise InputError(f"{scan.reading.inputs[0].path} has no {task.sample} to compare.")
    slices = {key: rows[POSITION] for key, rows in kept.items() if rows}
    return Model(scan, totals.result(task.spec), samples, slices)


def _on_shared_ids(
    models: list[Model], unpaired: list[Unpaired | None], progress: Progress | None
) -> list[Model]:
    """A model that has further samples is scored again without them."""
    for model in (model for model in models if ID not in model.samples or model.scan.reading.numbered):
        raise InputError(f"--shared-ids needs ids, and {model.name} has none. See --column id=NAME.")
    shared = reduce(
        lambda ids, own: ids[np.flatnonzero(lookup(ids, own) >= 0)], (each.ids for each in models)
    )
    if not len(shared):
        firsts = "; ".join(f"{model.name} has {examples(model.ids[:4].tolist(), 3)}" for model in models[:3])
        raise InputError(f"--shared-ids: the models share no id: {firsts}.")
    narrowed = []
    for model, error in zip(models, unpaired, strict=True):
        others = np.flatnonzero(lookup(model.ids, shared) < 0)
        notes = [f"{error.problems}. They were left out."] if error else []
        left_out = len(others) + (error.lacking.get(model.name, 0) if error else 0)
        if len(others):
            count = f"{len(others):,} of {len(model.ids):,} {model.task.sample}"
            notes.append(
                f"{count} are not shared, and were left out: {examples(model.ids[others[:6]].tolist())}."
            )
            model = _scored(replace(model.scan, left_out=np.sort(model.samples[POSITION][others])), progress)
        notes += _without_ordered_figures(model)
        if not model.task.lists_every_sample:
            notes.append(
                "Every image of the labels is shared: files of detections do not say which images a model "
                "has seen. To leave some out, pass --ids."
            )
        model.result.warnings += notes
        narrowed.append(model._replace(left_out=left_out))
    return narrowed


def _without_ordered_figures(model: Model) -> list[str]:
    """Any warning that they were dropped: a name that only left-out samples have still takes a place."""
    absent = [row for row in model.result.per_class if row.get("support") == row.get("predicted") == 0]
    if not (
        absent and model.scan.reading.rests_on_values("classes") and (names := model.task.by_class_order)
    ):
        return []
    for metrics in (model.result.metrics, *(part.metrics for part in model.result.slices)):
        metrics |= dict.fromkeys(metrics.keys() & names)
    return [
        f"{examples(names)} is left out, since some classes are in no shared sample. List them with "
        "--classes."
    ]


def _partners(a: Model, b: Model) -> Array:
    """B's row for each of A's: by id if both have ids, and else by position."""
    key, what = (ID, "ids") if ID in a.samples and ID in b.samples else (POSITION, "positions")
    for one, other in ((b, a), (a, b)):
        rows = lookup(one.samples[key], other.samples[key])
        if len(unpaired := np.flatnonzero(rows < 0)):
            raise InputError(
                f"{len(unpaired):,} of {len(rows):,} {a.task.sample} in {one.name} have no partner in "
                f"{other.name}, with the {what} {examples(one.samples[key][unpaired[:6]].tolist())}. "
                "Both models must be scored on the same samples"
                + ("; or to compare on those that both have, pass --shared-ids." if key == ID else ".")
            )
    return rows


def _check_labels(a: Model, b: Model) -> None:
    if (LABELS in a.samples) != (LABELS in b.samples):
        raise InputError(f"Only one of {a.name} and {b.name} has labels. Give both the same with --labels.")
    if LABELS in a.samples and len(rows := np.flatnonzero(a.samples[LABELS] != b.samples[LABELS])):
        what = "labels or weights" if a.task.spec.settings.get("weights") else "labels"
        raise InputError(
            f"{a.name} and {b.name} have different {what} for {len(rows):,} of {len(a.ids):,} "
            f"{a.task.sample}; the first is {value_at(a.ids, int(rows[0]))!r}. Both must hold the same "
            "samples, with ids or in the same order, and number the classes alike (--classes)."
        )


def _check_slices(a: Model, b: Model) -> None:
    ours, theirs = a.rows_by_slice(), b.rows_by_slice()
    for key in ours | theirs:
        if len(rows := np.setxor1d(ours.get(key, []), theirs.get(key, []))):
            raise InputError(
                f"--by {key[0]}: {a.name} and {b.name} differ on whether {value_at(a.ids, int(rows[0]))!r} "
                f"is in {key[1]!r}. A sample needs one slice for both: give them with --by-table."
            )
