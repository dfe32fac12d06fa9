"""What a report says, as lines and tables of text. Each format makes that text harmless as it draws it."""

from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from evalcli.figures import Scope, class_labels, class_name, defined, is_number, labelled, sign, slice_label
from evalcli.reports import changes
from evalcli.reports.text import Exact, abridged, cell, counted, gate_figures, number, threshold
from evalcli.result import Decision, Interval, Result, Row, Slice

PASS, FAIL, ERROR = "pass", "FAIL", "ERROR"
INPUTS = 6
BACKGROUND = "(background)"
STRICT_NOTE = "strict_f1 is the strict reading of tags; --strict concerns doubts"
HOLM_NOTE = "p_adjusted: the p-value after Holm's correction"
_KEYS = ("id", "name", "rank", "model", "metric")


class Grid(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    numeric: Container[int] = ()  # the columns of numbers
    notes: Sequence[str] = ()  # such as what was left out
    status: bool = False  # whether the first column holds PASS, FAIL or ERROR
    keys: int = 1  # the leading columns that say which row is which


def tables(result: Result, classes: int | None, rows: int) -> list[Grid]:
    """With at most `classes` classes and slices of a column (None for all), and `rows` rows elsewhere."""
    found = [metrics(result), per_class(result, classes), *details(result, classes, rows)]
    return [grid for grid in (*found, gates(result, classes)) if grid.rows]


def details(result: Result, slices: int | None, rows: int) -> list[Grid]:
    """The slices of each column, then the task's own tables. Curves are for charts alone."""
    columns = dict.fromkeys(part.column for part in result.slices)
    names = [name for name in result.tables if name not in ("pr_curves", "roc_curves", "differences")]
    names = [] if is_ranking(result) else names  # whose first rows would be of one model
    return [_slices(result, column, slices) for column in columns] + [_named(result, n, rows) for n in names]


def reading(decisions: Sequence[Decision]) -> list[str]:
    """A line for each input, and a last one for what concerns several."""
    lines = []
    for name in sorted(dict.fromkeys(decision.input for decision in decisions), key=lambda name: not name):
        text = "; ".join(f"{d.subject} {abridged(d.value, 76)}" for d in decisions if d.input == name)
        lines.append(f"{name}: {text}" if name else text)
    return lines


def inputs(result: Result) -> list[str]:
    """What was read: the reading, or without one, each path with the column chosen for each role."""
    lines = []
    for source in result.run.inputs[:INPUTS]:
        chosen = ", ".join(map("=".join, source.columns.items()))
        lines.append(f"{source.path} ({chosen})" if chosen else source.path)
    more = len(result.run.inputs) - INPUTS
    return reading(result.run.reading) or lines + [f"and {more:,} more"] * (more > 0)


def counts(result: Result) -> list[str]:
    before = result.earlier.counts if result.earlier else {}
    return [
        f"{key} {number(value)}"
        + (f" (was {number(before[key])})" if before.get(key, value) != value else "")
        for key, value in result.counts.items()
        if "/" not in key  # those of each of many models
    ]


def metrics(result: Result) -> Grid:
    notes = [STRICT_NOTE] if "strict_f1" in result.metrics else []
    titles = [_interval_title(result.intervals)] if result.intervals else []
    if rows := differences(result):
        notes += [f"low to high: the {title}" for title in titles]
        if is_ranking(result):
            notes += [HOLM_NOTE, "--json and --csv have each model's other differences"]
            return from_rows("Ranking, against the first model", result.tables["ranking"], notes)
        grid, key = from_rows("Differences", rows, notes), "difference"
    else:
        rows = [{"metric": name, "value": value} for name, value in result.metrics.items()]
        rows = [row | dict.fromkeys(titles, interval(result, row["metric"])) for row in rows]
        grid, key = from_rows("Metrics", rows, notes)._replace(numeric=(1, 2)), "value"
    before = [{key: result.earlier.metrics.get(row["metric"])} for row in rows] if result.earlier else None
    return _with_changes(grid, [{key: row[key]} for row in rows], before)


def _with_changes(grid: Grid, rows: Sequence[Row], earlier: Sequence[Row] | None) -> Grid:
    """With the old value and the change after each of the rows' figures but their counts."""
    if earlier is None:
        return grid
    header, numeric, table = list[str](), set[int](), [list[str]() for _ in rows]
    for place, key in enumerate(grid.header):
        values = [row.get(key) for row in (*rows, *earlier)]
        shown = place >= grid.keys and any(key in row for row in rows) and float in map(type, values)
        numeric |= set(range(len(header), len(header) + 1 + 2 * shown)) if place in grid.numeric else set()
        header += [key, *changes.TITLES] if shown else [key]
        for cells, own, row, old in zip(table, grid.rows, rows, earlier, strict=True):
            cells += [own[place], *(changes.cells(row.get(key), old.get(key)) if shown else ())]
    return grid._replace(header=header, rows=table, numeric=numeric)


def is_ranking(result: Result) -> bool:
    """Whether it compares more than two models."""
    return "ranking" in result.tables and bool(differences(result))


def differences(result: Result) -> list[Row]:
    """A comparison's table, with a row for each metric, says more than the metrics alone."""
    return result.tables.get("differences", [])


def interval(scope: Scope, key: str) -> str:
    bounds = scope.intervals.get(key)
    return "" if bounds is None or bounds.low is None else f"{number(bounds.low)} to {number(bounds.high)}"


def _interval_title(intervals: dict[str, Interval]) -> str:
    return f"{next(iter(intervals.values())).level * 100:g}% interval"


def _order(result: Result, key: str, figures: Row) -> float:
    """A key that sorts the worst first, and what is undefined last."""
    value = defined(figures.get(key))
    return float("inf") if value is None else sign(result, key) * value


def worst_classes(result: Result) -> list[Row]:
    key = result.headline.per_class
    return sorted(result.per_class, key=lambda row: (not labelled(row), _order(result, key, row)))


def worst_slices(result: Result) -> list[Slice]:
    return sorted(result.slices, key=lambda part: _order(result, slice_lead(result), part.metrics))


def per_class(result: Result, limit: int | None, ranked: bool = False) -> Grid:
    """In the order of their ids, unless `ranked` or too many."""
    rows, key, title, notes = result.per_class, result.headline.per_class, "Classes", []
    if limit is not None and len(rows) > limit:
        notes = [f"{limit:,} of {len(rows):,} classes; --all-classes lists them all"]
    if notes or ranked:
        rows, title = worst_classes(result)[:limit], f"Classes, worst {key} first" if key else title
    return _with_changes(from_rows(title, rows, notes, key), rows, changes.of_classes(result, rows))


def _slices(result: Result, column: str, limit: int | None) -> Grid:
    parts, lead, notes = [part for part in result.slices if part.column == column], slice_lead(result), []
    if limit is not None and len(parts) > limit:
        notes = [f"the {limit:,} worst of {len(parts):,} slices by {lead}; --all-classes lists them all"]
        parts = [part for part in worst_slices(result) if part.column == column][:limit]

    def figures(part: Slice) -> Row:
        row: Row = dict(list(part.counts.items())[:1])
        if part.differences:
            test = next((each for each in part.differences if each["metric"] == lead), {})
            owner = {"model": part.model} if part.model else {}
            return owner | row | {key: value for key, value in test.items() if key != "metric"}
        if lead:
            row[lead] = part.metrics.get(lead)
        if lead in part.intervals:
            row[_interval_title(part.intervals)] = interval(part, lead)
        return row | part.metrics

    grid = from_rows("", [figures(part) for part in parts])
    rows = [[part.value, *row] for part, row in zip(parts, grid.rows, strict=True)]
    keys = 1 + is_ranking(result)
    grid = Grid(f"By {column}", [column, *grid.header], rows, range(keys, len(rows[0])), notes, keys=keys)
    if differences(result):
        return grid._replace(title=f"{lead} by {column}", notes=[*notes, HOLM_NOTE])
    earlier = changes.of_slices(result, list(map(slice_label, parts)))
    return _with_changes(grid, [part.metrics for part in parts], earlier)


def slice_lead(result: Result) -> str:
    """The main metric, without the name of any model."""
    return headline(result).partition("/")[0]


def headline(result: Result) -> str:
    return result.headline.metric or next(iter(result.metrics), "")


def metric_title(result: Result, key: str) -> str:
    """Where it stands alone, a comparison's difference must not pass for a model's figure."""
    return f"change in {key}" if differences(result) else key


def _named(result: Result, name: str, limit: int) -> Grid:
    rows, notes = result.tables[name], []
    if len(rows) > (2 if name == "sweep" else 1.5) * limit:  # below that, cutting would save little
        rows, notes = rows[:limit], [f"the first {limit:,} of {len(rows):,} rows; --json has them all"]
    if "decision_threshold" in result.settings:  # one that is rounded would not give the row's figures
        rows = [
            row | {"threshold": Exact(row["threshold"])} if row.get("threshold") is not None else row
            for row in rows
        ]
    return from_rows(name.replace("_", " ").capitalize(), rows, notes)


def from_rows(title: str, rows: list[Row], notes: Sequence[str] = (), lead: str = "") -> Grid:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    keys.sort(key=lambda key: 0 if key in _KEYS else 1 if key == lead else 2)
    if "id" in keys and "name" in keys and all(class_name(row) == str(row.get("id")) for row in rows):
        keys.remove("name")
    # An id beside its name says nothing new, unless two classes share the name.
    paired = [key for key in keys if f"{key}_name" in keys]
    labels = sides(rows, *paired)
    keys = [key for key in keys if key in paired or key.removesuffix("_name") not in paired]
    values = [{key: labels[row.get(key)] if key in paired else row.get(key) for key in keys} for row in rows]
    numeric = [n for n, key in enumerate(keys) if all(r[key] is None or is_number(r[key]) for r in values)]
    cells = [[_cell(*item) for item in row.items()] for row in values]
    leading = next((place for place, key in enumerate(keys) if key not in _KEYS), 1)
    return Grid(title, keys, cells, numeric, notes, keys=max(leading, 1))


def sides(rows: list[Row], *keys: str) -> dict[Any, str]:
    """The label of each class id under `keys`, from the names beside them."""
    names = {row.get(key): row.get(f"{key}_name") for row in rows for key in keys}
    names |= {None: BACKGROUND} if None in names else {}
    labels = class_labels([{"id": class_id, "name": name} for class_id, name in names.items()])
    return {row["id"]: label for label, row in labels.items()}


def _cell(key: str, value: Any) -> str:
    if key in ("p_value", "p_adjusted") and value == 0:
        return "<1e-300"  # it underflowed: no test is ever certain
    if key == "threshold" and is_number(value):
        return threshold(value)
    if is_number(value) and (key in ("id", "index", "image", "row", "line") or key.endswith("_id")):
        return str(value)
    return cell(value)


def gates(result: Result, limit: int | None) -> Grid:
    """Failed gates come first."""
    shown = sorted(result.gates, key=lambda gate: gate.passed)[:limit]
    rows = [[PASS if gate.passed else FAIL, gate.name, *gate_figures(gate, result)] for gate in shown]
    hidden = len(result.gates) - len(shown)
    notes = [f"and {counted(hidden, 'more gate')}; --all-classes lists them all"] if hidden else []
    return Grid("Gates", ["", "gate", "value", "required"], rows, [2], notes, status=True, keys=2)
