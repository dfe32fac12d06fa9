"""CSV with one figure a row, at full precision, so that any command's results stack and pivot alike."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from evalcli.figures import Scope, class_keys, class_name, finder, slice_label
from evalcli.formats.writers.text import spreadsheet_safe
from evalcli.reports import layout, runs
from evalcli.reports.text import plain, warnings
from evalcli.result import JobResult, Result, Row, RunResult

COLUMNS = (
    *("job", "kind", "slice_column", "slice_value", "class_id", "class_name"),
    *("name", "value", "low", "high", "limit", "baseline", "passed"),
)


def render(document: Result | RunResult, _all_classes: bool) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for job in runs.as_jobs(document):
        for row in _rows(job):
            writer.writerow({key: _cell(value) for key, value in (row | {"job": job.name}).items()})
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return spreadsheet_safe(plain(value)) if isinstance(value, str) else value


def _rows(job: JobResult) -> Iterator[Row]:
    if job.error is not None:
        yield {"kind": "error", "name": job.error, "value": job.exit_code, "passed": False}
    if (result := job.result) is None:
        return
    yield from _figures(result, result.earlier)
    yield from _tests(layout.differences(result))
    earlier = {slice_label(part): part for part in result.earlier.slices} if result.earlier else {}
    for part in result.slices:
        place = {"slice_column": part.column, "slice_value": part.value}
        model = f"/{part.model}" if part.model else ""
        for row in (*_figures(part, earlier.get(slice_label(part))), *_tests(part.differences or [])):
            yield row | place | {"name": row["name"] + model}
    for gate in result.gates:
        figures = {"value": gate.value, "limit": gate.limit, "baseline": gate.baseline}
        yield {"kind": f"gate_{gate.kind}", "name": gate.name, "passed": gate.passed, **figures}
    # Sentences go under `name`, so that `value` stays a column of numbers.
    yield from ({"kind": "warning", "name": text} for text in warnings(result, job.error))
    yield from ({"kind": "reading", "name": line} for line in layout.inputs(result))


def _tests(differences: list[Row]) -> Iterator[Row]:
    for row in differences:
        name = row["metric"] + (f"/{row['model']}" if "model" in row else "")
        yield from ({"kind": key, "name": name, "value": row[key]} for key in class_keys([row]))


def _figures(scope: Scope, earlier: Scope | None) -> Iterator[Row]:
    earlier = earlier or Result()
    for name, value in scope.metrics.items():
        interval = scope.intervals.get(name)
        bounds = {} if interval is None else {"low": interval.low, "high": interval.high}
        yield {
            "kind": "metric",
            "name": name,
            "value": value,
            "baseline": earlier.metrics.get(name),
            **bounds,
        }
    for name, count in scope.counts.items():
        yield {"kind": "count", "name": name, "value": count, "baseline": earlier.counts.get(name)}
    keys, find = class_keys(scope.per_class), finder(earlier.per_class)
    for row in scope.per_class:
        owner, old = {"kind": "class", "class_id": row.get("id"), "class_name": class_name(row)}, find(row)
        yield from (owner | {"name": key, "value": row.get(key), "baseline": old.get(key)} for key in keys)
