"""Two models on the same samples: B's metrics minus A's, each with a paired interval and a p-value."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from evalcli import figures
from evalcli.columns import Columns, take, to_rows
from evalcli.doubts import doubt
from evalcli.engine.compare.models import Model
from evalcli.engine.resample import Models, bootstrap_interval, draw, permutation_test
from evalcli.engine.scan import ID
from evalcli.engine.settings import CompareSettings, Resampling
from evalcli.errors import InputError, examples
from evalcli.figures import Scope
from evalcli.result import Headline, Interval, Metrics, Result, Row, Run, Scale, Slice
from evalcli.samples import Spec
from evalcli.stats import normal
from evalcli.stats.proportions import mcnemar, newcombe
from evalcli.tasks.task import CLASS_FIGURES, COUNT, MISTAKES, Task

LISTED = 20
_Values = dict[str, tuple[float | None, float | None]]  # by name: A's and B's
_ClassFigures = dict[str, tuple[str, Row, Row]]  # by name: the key, and the class's row for A and for B


class Tests(NamedTuple):
    """How differences are tested."""

    settings: CompareSettings
    permutations: int  # as many as a correction needs, for where the usual number finds a small p-value
    workers: int


def compare_pair(a: Model, b: Model, tests: Tests) -> tuple[Result, Columns]:
    """The result, and the samples that got worse."""
    settings, values = tests.settings, _side_by_side(a.result.metrics, b.result.metrics)
    scales, of_classes = dict(a.result.scales), _class_figures(a, b, settings.metric)
    for name, (key, ours, theirs) in of_classes.items():
        values[name], scales[name] = (ours.get(key), theirs.get(key)), scales[key]
    readings = a.scan.reading, b.scan.reading
    result = Result(
        command="compare",
        counts={"samples": len(a.ids)},
        settings={"command": a.task.name, **b.task.spec.settings, **settings.resampling()},
        fingerprint=a.result.fingerprint,
        headline=Headline(a.result.headline.metric),
        run=Run(
            backend=a.task.backend.name,
            workers=tests.workers,
            inputs=[*readings[0].inputs, *(x for x in readings[1].inputs if x not in readings[0].inputs)],
            reading=[
                structs.replace(each, input=f"{label} {each.input}".strip())
                for label, reading in zip("AB", readings, strict=True)
                for each in reading.decisions
            ],
        ),
    )
    result.counts |= {"only_in_a": a.left_out, "only_in_b": b.left_out} if settings.shared_ids else {}
    _carry_doubts(a, b, result)
    models = [
        (_asking(model.task.spec, of_classes, side), model.summaries) for side, model in enumerate((a, b))
    ]
    result.tables["differences"] = _tested(type(a.task), models, values, tests, result)
    result.tables["moved_classes"] = _moved_classes(a.result, b.result)
    result.slices = list(_slices(a, b, tests))
    worse = _list_worse(a, b, result)
    result.scales = dict.fromkeys(result.counts, COUNT) | {"worse": MISTAKES}
    result.scales |= {name: _of_differences(scales[name]) for name in values}
    return result, worse


def _side_by_side(a: Metrics, b: Metrics) -> _Values:
    return {name: (value, b[name]) for name, value in a.items() if name in b}


def _slices(a: Model, b: Model, tests: Tests) -> Iterator[Slice]:
    """Those that have scored samples."""
    rows, theirs = a.rows_by_slice(), {(part.column, part.value): part for part in b.result.slices}
    for ours in a.result.slices:
        if (key := (ours.column, ours.value)) in rows:
            part = Slice(*key, metrics={}, counts={"samples": len(rows[key])})
            models = [(model.task.spec, take(model.summaries, rows[key])) for model in (a, b)]
            values = _side_by_side(ours.metrics, theirs[key].metrics)
            part.differences = _tested(type(a.task), models, values, tests, part)
            yield part


def _tested(task: type[Task], models: Models, values: _Values, tests: Tests, scope: Scope) -> list[Row]:
    """A row for each metric. The differences, their intervals and the discordant counts go into `scope`."""
    scope.metrics = {name: _difference(*pair) for name, pair in values.items()}
    p_values = _test(task, models, tests, scope)
    return [
        {
            "metric": name,
            "a": before,
            "b": after,
            "difference": scope.metrics[name],
            "low": scope.intervals[name].low if name in scope.intervals else None,
            "high": scope.intervals[name].high if name in scope.intervals else None,
            "p_value": p_values.get(name),
        }
        for name, (before, after) in values.items()
    ]


def _carry_doubts(a: Model, b: Model, result: Result) -> None:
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


def _class_figures(a: Model, b: Model, names: Sequence[str]) -> _ClassFigures:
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


def _test(task: type[Task], models: Models, tests: Tests, result: Scope) -> Metrics:
    """The p-values of the differences in `result`."""
    settings, permutations, workers = tests
    level = settings.confidence_level
    hits_a, hits_b = (task.hits(*model) for model in models)
    terms_a, terms_b = (task.delong_terms(*model) for model in models)
    errors = {
        name: normal.standard_error(terms_b[name] - own) for name, own in terms_a.items() if name in terms_b
    }
    draws_a, draws_b = draw(task, models, settings, workers)
    p_values = permutation_test(task, models, settings, workers)
    small = max(1 - level, 3 / settings.resamples)
    if permutations > settings.resamples and any(p is not None and p <= small for p in p_values.values()):
        p_values = permutation_test(
            task, models, Resampling(resamples=permutations, seed=settings.seed), workers
        )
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


def _list_worse(a: Model, b: Model, result: Result) -> Columns:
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
