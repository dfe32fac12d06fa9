"""Two models on the same samples: B's metrics minus A's, each with a paired interval and a p-value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from evalcli import figures
from evalcli.columns import Column, Columns, take, to_rows, value_at
from evalcli.doubts import doubt
from evalcli.engine.resample import Models, bootstrap_interval, draw, permutation_test
from evalcli.engine.run import Judge, unchanged
from evalcli.engine.scan import ID, LABELS, POSITION, Scan
from evalcli.engine.settings import CompareSettings
from evalcli.engine.stream import Progress
from evalcli.engine.totals import SUMMARIES, WHOLE
from evalcli.errors import InputError, examples
from evalcli.inputs.batch import Shard
from evalcli.inputs.ids import lookup
from evalcli.inputs.reading import Reading
from evalcli.ragged import Array
from evalcli.result import Headline, Interval, Metrics, Result, Row, Run, Scale
from evalcli.samples import Spec
from evalcli.stats import normal
from evalcli.stats.proportions import mcnemar, newcombe
from evalcli.tasks.task import CLASS_FIGURES, COUNT, MISTAKES, Task

LISTED = 20
_ClassFigures = dict[str, tuple[str, Row, Row]]  # by name: the key, and the class's row for A and for B


class _Model(NamedTuple):
    task: Task
    reading: Reading
    result: Result
    samples: Columns  # its summaries, and what identifies each

    @property
    def name(self) -> str:
        return self.reading.inputs[0].path

    @property
    def ids(self) -> Column:
        return self.samples.get(ID, self.samples[POSITION])

    @property
    def summaries(self) -> Columns:
        return {name: column for name, column in self.samples.items() if name not in (ID, LABELS, POSITION)}


def compare(scans: list[Scan], settings: CompareSettings, judge: Judge, progress: Progress | None) -> Result:
    """The scans are A's and B's, and keep identified samples."""
    with unchanged(scans[0].reading), unchanged(scans[1].reading):
        a, b = (_scored(scan, progress) for scan in scans)
    b = b._replace(samples=take(b.samples, _partners(a, b)))
    _check_labels(a, b)
    values = {
        name: (value, b.result.metrics[name])
        for name, value in a.result.metrics.items()
        if name in b.result.metrics
    }
    scales, of_classes = dict(a.result.scales), _class_figures(a, b, settings.metric)
    for name, (key, ours, theirs) in of_classes.items():
        values[name], scales[name] = (ours.get(key), theirs.get(key)), scales[key]
    result = Result(
        command="compare",
        metrics={name: _difference(*pair) for name, pair in values.items()},
        counts={"samples": len(a.ids)},
        settings={"command": a.task.name, **b.task.spec.settings, **settings.resampling()},
        fingerprint=a.result.fingerprint,
        headline=Headline(a.result.headline.metric),
        run=Run(
            backend=a.task.backend.name,
            workers=scans[0].workers,
            inputs=[*a.reading.inputs, *(x for x in b.reading.inputs if x not in a.reading.inputs)],
            reading=[
                structs.replace(each, input=f"{label} {each.input}".strip())
                for label, model in (("A", a), ("B", b))
                for each in model.reading.decisions
            ],
        ),
    )
    _carry_doubts(a, b, result)
    models = [
        (_asking(model.task.spec, of_classes, side), model.summaries) for side, model in enumerate((a, b))
    ]
    p_values = _test(type(a.task), models, settings, scans[0].workers, result)
    result.tables["differences"] = [
        {
            "metric": name,
            "a": before,
            "b": after,
            "difference": result.metrics[name],
            "low": result.intervals[name].low if name in result.intervals else None,
            "high": result.intervals[name].high if name in result.intervals else None,
            "p_value": p_values.get(name),
        }
        for name, (before, after) in values.items()
    ]
    result.tables["moved_classes"] = _moved_classes(a.result, b.result)
    worse = _list_worse(a, b, result)
    result.scales = dict.fromkeys(result.counts, COUNT) | {"worse": MISTAKES}
    result.scales |= {name: _of_differences(scales[name]) for name in values}
    judge.check(result)
    if settings.output:
        from evalcli.formats.writers.tables import open_writer

        with open_writer(settings.output) as writer:
            writer.write(worse)
    return result


def _scored(scan: Scan, progress: Progress | None) -> _Model:
    task, totals = scan.task, scan.run(Shard(), [], progress)
    totals.note(scan.reading)
    task.verify(task.spec, totals[WHOLE])
    if not (samples := totals[WHOLE].rows(SUMMARIES)):
        raise InputError(f"{scan.reading.inputs[0].path} has no {task.sample} to compare.")
    return _Model(task, scan.reading, totals.result(task.spec), samples)


def _partners(a: _Model, b: _Model) -> Array:
    """B's row for each of A's: by id if both have ids, and else by position."""
    key, what = (ID, "ids") if ID in a.samples and ID in b.samples else (POSITION, "positions")
    for one, other in ((b, a), (a, b)):
        rows = lookup(one.samples[key], other.samples[key])
        if len(unpaired := np.flatnonzero(rows < 0)):
            raise InputError(
                f"{len(unpaired):,} of {len(rows):,} {a.task.sample} in {one.name} have no partner in "
                f"{other.name}, with the {what} {examples(one.samples[key][unpaired[:6]].tolist())}. "
                "Both models must be scored on the same samples."
            )
    return rows


def _check_labels(a: _Model, b: _Model) -> None:
    if (LABELS in a.samples) != (LABELS in b.samples):
        raise InputError(f"Only one of {a.name} and {b.name} has labels. Give both the same with --labels.")
    if LABELS in a.samples and len(rows := np.flatnonzero(a.samples[LABELS] != b.samples[LABELS])):
        what = "labels or weights" if a.task.spec.settings.get("weights") else "labels"
        raise InputError(
            f"{a.name} and {b.name} have different {what} for {len(rows):,} of {len(a.ids):,} "
            f"{a.task.sample}; the first is {value_at(a.ids, int(rows[0]))!r}. Both must hold the same "
            "samples, with ids or in the same order, and number the classes alike (--classes)."
        )


def _carry_doubts(a: _Model, b: _Model, result: Result) -> None:
    """With the warnings. What only one model has is marked as its own."""
    for label, one, other in (("A", a, b), ("B", b, a)):
        common = other.result.warnings
        texts = {text: text if text in common else f"{label}: {text}" for text in one.result.warnings}
        result.warnings += texts.values()
        result.doubt(*(structs.replace(each, message=texts[each.message]) for each in one.result.doubts))
    ours, theirs = a.task.spec.settings, b.task.spec.settings
    for key in (key for key in ours if theirs.get(key, ours[key]) != ours[key]):
        values = f"{ours[key]!r} for A and {theirs[key]!r} for B"
        result.doubt(doubt("unlike-settings", f"The models were scored with different {key}: {values}."))


def _of_differences(scale: Scale) -> Scale:
    if scale.low is None or scale.high is None:
        return Scale(None, None, scale.lower_is_better)
    return Scale(scale.low - scale.high, scale.high - scale.low, scale.lower_is_better)


def _difference(a: float | None, b: float | None) -> float | None:
    return None if a is None or b is None else b - a


def _class_figures(a: _Model, b: _Model, names: Sequence[str]) -> _ClassFigures:
    """Those of `names` that are a class's figure, such as recall[fraud] or recall[*]."""
    found, find = {}, figures.finder(b.result.per_class)
    for name in (name for name in names if "[" in name):
        try:
            key, wanted, classes, _ = figures.select(a.result, name, None)
        except InputError as error:
            raise InputError(f"--metric {name}: {error}") from None
        if key not in a.task.tested_by_class:
            tested = examples(a.task.tested_by_class, 9) or "none"
            raise InputError(f"--metric {name}: of a class's figures, compare {a.task.name} tests {tested}.")
        for label, row in classes.items():
            if wanted != "*" or (figures.labelled(row) and row[key] is not None):
                found[f"{key}[{label}]"] = key, row, find(row)
    return found


def _asking(spec: Spec, of_classes: _ClassFigures, side: int) -> Spec:
    asked = {name: (key, rows[side].get("id", -1)) for name, (key, *rows) in of_classes.items()}
    return structs.replace(spec, facts=spec.facts | {CLASS_FIGURES: asked})


def _test(
    task: type[Task], models: Models, settings: CompareSettings, workers: int, result: Result
) -> Metrics:
    """The p-values. The intervals and the discordant counts go into `result`."""
    level = settings.confidence_level
    hits_a, hits_b = (task.hits(*model) for model in models)
    terms_a, terms_b = (task.delong_terms(*model) for model in models)
    errors = {
        name: normal.standard_error(terms_b[name] - own) for name, own in terms_a.items() if name in terms_b
    }
    draws_a, draws_b = draw(task, models, settings, workers)
    p_values = permutation_test(task, models, settings, workers)
    for name, difference in result.metrics.items():
        if difference is None:
            continue
        if name in hits_a and name in hits_b and len(hits_a[name]):
            ours, theirs = hits_a[name], hits_b[name]
            both, only_a, only_b = (int(x.sum()) for x in (ours & theirs, ours & ~theirs, ~ours & theirs))
            result.counts |= {f"only_a_{name}": only_a, f"only_b_{name}": only_b}
            low, high = newcombe(both, only_a, only_b, len(ours), level)
            result.intervals[name] = Interval(low, high, level, "newcombe")
            p_values[name] = mcnemar(only_a, only_b)
        elif name in errors and (errors[name] or not difference):  # or the test would be certain on any rows
            error = errors[name]
            result.intervals[name] = Interval(
                *normal.interval(difference, error, level, -1.0, 1.0), level, "delong"
            )
            p_values[name] = normal.p_value(difference, error)
        elif name in draws_a and name in draws_b:
            result.intervals[name] = bootstrap_interval(draws_b[name] - draws_a[name], settings)
    return {name: p_values.get(name) for name in result.intervals}


def _moved_classes(a: Result, b: Result) -> list[Row]:
    """A class is found by its name where ids differ, as they do when each model brings its own vocabulary."""
    key = a.headline.per_class
    by_name = {row["name"]: row for row in b.per_class}
    by_both = {(row["id"], row["name"]): row for row in b.per_class}
    rows = []
    for row in a.per_class:
        other = by_both.get((row["id"], row["name"])) or by_name.get(row["name"], {})
        if difference := _difference(row.get(key), other.get(key)):
            figures = {f"{key}_a": row[key], f"{key}_b": other[key], "difference": difference}
            rows.append({"id": row["id"], "name": row["name"], **figures})
    return sorted(rows, key=lambda row: -abs(row["difference"]))[:LISTED]


def _list_worse(a: _Model, b: _Model, result: Result) -> Columns:
    before, after = (model.task.sample_scores(model.task.spec, model.summaries) for model in (a, b))
    worse = np.flatnonzero(after < before)
    result.counts |= {"better": int((after > before).sum()), "worse": len(worse)}
    ids = a.ids if ID in a.samples else b.ids
    columns = take({"id": ids, "a": before, "b": after, "difference": after - before}, worse)
    for side, model in (("a", a), ("b", b)):
        answers = model.task.answers(take(model.summaries, worse))
        columns |= {name if name == "label" else f"{name}_{side}": rows for name, rows in answers.items()}
    order = np.argsort(columns["difference"], kind="stable")
    result.tables["worse_samples"] = to_rows(take(columns, order[:LISTED]))
    return columns
