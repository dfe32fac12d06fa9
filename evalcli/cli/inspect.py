"""`evalcli inspect`: what an input holds, and a command line for it."""

import sys
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from evalcli.api.options import build
from evalcli.api.targets import check_targets
from evalcli.cli.adapter import make_command
from evalcli.errors import shorten
from evalcli.formats import stores
from evalcli.options import option
from evalcli.reports import layout
from evalcli.reports.settings import STDOUT
from evalcli.reports.text import counted
from evalcli.reports.write import emit

if TYPE_CHECKING:
    from evalcli.inspect.suggestion import Suggestion
    from evalcli.inspect.survey import ColumnSurvey, Survey

ALIKE = 6  # of adjacent columns with one type and role, such as a column for each class


class InspectSettings(msgspec.Struct, kw_only=True, frozen=True):
    """Show what a file or folder holds, and suggest a command line that scores it.

    Example: evalcli inspect sample_data/classification/predictions.parquet
    """

    path: Annotated[str, option("A file, a folder or a glob.", path="read")]
    labels: Annotated[
        str | None, option("Its true labels; by default, any found in it or beside it.", path="read")
    ] = None
    json: Annotated[str | None, option("Write it as JSON; - for stdout.", "PATH|-", path="write")] = None


def command() -> Callable[..., int]:
    return make_command([InspectSettings], _run)


def _run(values: dict[str, Any]) -> int:
    from evalcli.formats.writers.atomic import replacing
    from evalcli.inspect.suggestion import inspect
    from evalcli.reports import screen

    settings = build(InspectSettings, values)
    stores.forget()
    if settings.json and settings.json != STDOUT:
        check_targets([settings.json], filter(None, (settings.path, settings.labels)))
    found, suggestion = inspect(settings.path, settings.labels)
    if settings.json:
        import json

        suggested = {"command": suggestion.line, **msgspec.to_builtins(suggestion)}
        text = json.dumps(msgspec.to_builtins(found) | {"suggestion": suggested}, indent=2) + "\n"
        if settings.json == STDOUT:
            emit(text, sys.stdout)
            return 0
        with replacing(settings.json) as file:
            file.write(text.encode())
    screen.show(_lines(found, suggestion))
    return 0


def _lines(found: "Survey", suggestion: "Suggestion") -> Iterator["str | layout.Grid"]:
    files = f"{found.files:,} files, " if found.files > 1 else ""
    yield f"{found.path}: {found.format}, {files}{counted(found.rows, 'row')}"
    yield ""
    yield layout.Grid("", ["column", "type", "shape", "role", "values"], list(_column_rows(found)))
    if 0 < found.sampled_rows < found.rows:
        yield f"Shapes and values are those of the first {counted(found.sampled_rows, 'row')}."
    for column in found.columns:
        if names := column.class_names:
            yield f"{column.name} has {len(names):,} class names: {shorten(', '.join(names))}"
    yield from ["", *layout.reading(found.reading)] if found.reading else ()
    yield from (f"doubt [{doubt.name}]: {doubt.message} Remedy: {doubt.remedy}" for doubt in found.doubts)
    yield ""
    failure = "No command line was found that works as it is. Start from:"
    yield "Score it with:" if suggestion.works else failure
    yield f"  {suggestion.line}"
    yield from suggestion.notes


def _column_rows(found: "Survey") -> Iterator[list[str]]:
    for _, alike in groupby(found.columns, lambda column: (column.type, column.shape, column.role)):
        columns = list(alike)
        cut = columns[0].role and len(columns) > ALIKE
        for column in columns[:3] if cut else columns:
            sizes = [str(found.rows), *("varying" if size is None else str(size) for size in column.shape)]
            role = column.role or "index" * column.is_index
            yield [column.name, column.type, f"({', '.join(sizes)})", role, _values(column)]
        if cut:
            yield [f"and {len(columns) - 3:,} more", "", "", "", f"up to column {columns[-1].name}"]


def _values(column: "ColumnSurvey") -> str:
    from evalcli.inspect.survey import DISTINCT

    parts = []
    if column.kind == "text":
        parts = [shorten(repr(value), 24) for value in column.values[:3]] + ["..."] * (len(column.values) > 3)
    elif column.kind != "float" and 0 < len(column.values) <= DISTINCT and not column.missing:
        parts = sorted(column.values, key=int)
    elif column.min is not None:
        ends = (f"{end:.6g}" if isinstance(end, float) else str(end) for end in (column.min, column.max))
        parts = [" to ".join(ends)]
    counts = {"missing": column.missing, "infinite": column.infinite}
    return ", ".join([*parts, *(f"{count:,} {name}" for name, count in counts.items() if count)])
