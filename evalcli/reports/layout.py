"""What a report says, as tables of plain text that the terminal, Markdown and HTML each draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from evalcli.reports.figures import class_labels, class_name, defined, is_number, lower_is_better, unlabelled
from evalcli.reports.text import cell, counted, gate_figures, number, plain
from evalcli.result import Interval, JobResult, Result, Row, RunResult, Slice

T = TypeVar("T")

PASS, FAIL, ERROR = "pass", "FAIL", "ERROR"


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]  # for each column
    note: str = ""  # what was left out
    status: bool = False  # whether the first column holds PASS, FAIL or ERROR


def tables(result: Result, classes: int | None, rows: int) -> list[Table]:
    """With at most `classes` classes and slices of a column (None for all), and `rows` rows elsewhere."""
    found = [
        metrics(result),
        per_class(result, classes),
        *(slices(result, column, classes) for column in slice_columns(result)),
        *(named(result, name, rows) for name in other_tables(result)),
        gates(result, classes),
    ]
    return [table for table in found if table.rows]


def inputs(result: Result, limit: int = 6) -> list[str]:
    """What was read, with the column chosen for each role."""
    lines = []
    for source in result.run.inputs[:limit]:
        chosen = ", ".join(f"{role}={column}" for role, column in source.columns.items())
        lines.append(plain(f"{source.path} ({chosen})" if chosen else source.path))
    more = len(result.run.inputs) - limit
    return [*lines, f"and {more:,} more"] if more > 0 else lines


def counts(result: Result) -> list[str]:
    return [f"{plain(key)} {number(value)}" for key, value in result.counts.items()]


def metrics(result: Result) -> Table:
    if name := metrics_table(result):
        table = named(result, name, None)
        if result.intervals and "low" in table.header:
            table.note = f"low to high: the {_interval_title(result.intervals)}"
        return table
    rows = [[plain(key), number(value)] for key, value in result.metrics.items()]
    if not result.intervals:
        return Table("Metrics", ["metric", "value"], rows, [False, True])
    for row, key in zip(rows, result.metrics, strict=True):
        row.append(interval(result.intervals.get(key)))
    return Table("Metrics", ["metric", "value", _interval_title(result.intervals)], rows, [False, True, True])


def metrics_table(result: Result) -> str | None:
    """A table with a row for each metric, as a comparison has, says more than the metrics alone."""
    for name, rows in result.tables.items():
        if rows and {str(row.get("metric")) for row in rows} == set(result.metrics):
            return name
    return None


def interval(bounds: Interval | None) -> str:
    return "" if bounds is None or bounds.low is None else f"{number(bounds.low)} to {number(bounds.high)}"


def _interval_title(intervals: dict[str, Interval]) -> str:
    return f"{next(iter(intervals.values())).level * 100:g}% interval"


def worst_first(items: Sequence[T], key: str, value: Callable[[T], Any]) -> list[T]:
    """Those whose value is undefined come last."""
    sign = -1 if lower_is_better(key) else 1
    return sorted(items, key=lambda item: (defined(value(item)) is None, sign * (defined(value(item)) or 0)))


def worst_classes(result: Result) -> list[Row]:
    key = result.headline.per_class
    return sorted(worst_first(result.per_class, key, lambda row: row.get(key)), key=unlabelled)


def per_class(result: Result, limit: int | None) -> Table:
    rows, key, title = result.per_class, result.headline.per_class, "Classes"
    if limit is not None and len(rows) > limit:
        rows = worst_classes(result)[:limit]
        title = f"Worst classes by {key}" if key else title
    table = from_rows(title, rows, lead=key)
    table.note = classes_note(len(rows), result)
    return table


def classes_note(shown: int, result: Result) -> str:
    total = len(result.per_class)
    return f"{shown:,} of {total:,} classes; --all-classes lists them all" if shown < total else ""


def slice_columns(result: Result) -> list[str]:
    return list(dict.fromkeys(part.column for part in result.slices))


def slices(result: Result, column: str, limit: int | None) -> Table:
    parts, lead, note = [part for part in result.slices if part.column == column], headline(result), ""
    if limit is not None and len(parts) > limit:
        note = f"the {limit:,} worst of {len(parts):,} slices by {lead}; --all-classes lists them all"
        parts = worst_first(parts, lead, lambda part: part.metrics.get(lead))[:limit]

    def figures(part: Slice) -> Row:
        row: Row = dict(list(part.counts.items())[:1])
        if lead:
            row[lead] = part.metrics.get(lead)
        if lead in part.intervals:
            row[_interval_title(part.intervals)] = interval(part.intervals[lead])
        return row | part.metrics

    table = from_rows("", [figures(part) for part in parts])
    rows = [[plain(part.value), *row] for part, row in zip(parts, table.rows, strict=True)]
    numeric = [False] + [True] * len(table.header)
    return Table(f"By {plain(column)}", [plain(column), *table.header], rows, numeric, note)


def headline(result: Result) -> str:
    return result.headline.metric or next(iter(result.metrics), "")


def metric_title(result: Result, key: str) -> str:
    """Where it stands alone, a comparison's difference must not pass for a model's figure."""
    return plain(f"change in {key}" if metrics_table(result) else key)


def other_tables(result: Result) -> list[str]:
    """Curves are for charts alone."""
    return [name for name in result.tables if name not in ("pr_curves", metrics_table(result))]


def named(result: Result, name: str, limit: int | None) -> Table:
    rows = result.tables[name]
    if limit is not None and len(rows) <= 1.5 * limit:
        limit = None  # cutting would save little
    table = from_rows(name.replace("_", " ").capitalize(), rows[:limit])
    if len(table.rows) < len(rows):
        table.note = f"the first {len(table.rows):,} of {len(rows):,} rows; --json has them all"
    return table


def from_rows(title: str, rows: list[Row], lead: str = "") -> Table:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    keys.sort(key=lambda key: 0 if key in ("id", "name") else 1 if key == lead else 2)
    if "id" in keys and "name" in keys and all(class_name(row) == str(row.get("id")) for row in rows):
        keys.remove("name")
    # An id beside its name says nothing new, unless two classes share the name.
    paired = [key for key in keys if f"{key}_name" in keys]
    labels = sides(rows, *paired)
    keys = [key for key in keys if key in paired or key.removesuffix("_name") not in paired]
    columns, numeric = [], []
    for key in keys:
        values = [labels[row.get(key)] if key in paired else row.get(key) for row in rows]
        numeric.append(all(value is None or is_number(value) for value in values))
        columns.append([_cell(key, value) for value in values])
    return Table(plain(title), list(map(plain, keys)), list(map(list, zip(*columns, strict=True))), numeric)


def sides(rows: list[Row], *keys: str) -> dict[Any, str]:
    """The label of each class id under `keys`, from the names beside them."""
    names = {row.get(key): row.get(f"{key}_name") for row in rows for key in keys}
    labels = class_labels([{"id": class_id, "name": name} for class_id, name in names.items()])
    return {row["id"]: label for label, row in labels.items()}


def _cell(key: str, value: Any) -> str:
    if key == "p_value" and value == 0:
        return "<1e-300"  # it underflowed: no test is ever certain
    if is_number(value) and (key in ("id", "index", "image", "row", "line") or key.endswith("_id")):
        return str(value)
    return cell(value)


def gates(result: Result, limit: int | None) -> Table:
    """Failed gates come first."""
    shown = sorted(result.gates, key=lambda gate: gate.passed)[:limit]
    rows = [[PASS if gate.passed else FAIL, plain(gate.name), *gate_figures(gate)] for gate in shown]
    hidden = len(result.gates) - len(shown)
    note = f"and {counted(hidden, 'more gate')}; --all-classes lists them all" if hidden else ""
    return Table("Gates", ["", "gate", "value", "required"], rows, [False, False, True, False], note, True)


def job_status(job: JobResult) -> str:
    return ERROR if job.error is not None else FAIL if job.exit_code else PASS


def jobs(run: RunResult) -> Table:
    rows = []
    for job in run.jobs:
        row = [job_status(job), plain(job.name), plain(job.command), "", "", f"exit {job.exit_code}"]
        if job.result is not None:
            key, checks = headline(job.result), job.result.gates
            tally = f"{sum(gate.passed for gate in checks):,} of {len(checks):,}" if checks else "none"
            row[3:] = [metric_title(job.result, key), number(job.result.metrics.get(key)), tally]
        rows.append(row)
    header = ["", "job", "command", "metric", "value", "gates passed"]
    return Table("Summary", header, rows, [False, False, False, False, True, True], status=True)


def as_jobs(document: Result | RunResult) -> list[JobResult]:
    """One command's result is reported as a run's only job, named after the command."""
    if isinstance(document, RunResult):
        return document.jobs
    code = 0 if document.passed else 3
    return [JobResult(name=document.command, command=document.command, exit_code=code, result=document)]


def job_title(job: JobResult) -> str:
    return plain(job.name if job.name == job.command else f"{job.name} ({job.command})")
