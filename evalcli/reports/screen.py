"""Tables fitted to the terminal's width without ever cutting a number."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from textwrap import wrap

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evalcli.reports import layout
from evalcli.reports.text import passed, plain, verdict
from evalcli.reports.write import emit
from evalcli.result import JobResult, Result, RunResult

CLASSES = 20
ROWS = 10
GAP = 2
NARROWEST_TEXT = 14  # text is folded down to this width before a column is left out
Part = str | Text | layout.Grid


def show(parts: Iterable[Part]) -> None:
    """Print tables, and lines that stay whole so that they can be copied. Any string can be users' text."""
    # Not straight to stdout, where rich would turn a closed pipe into exit 1.
    text, coloured = io.StringIO(), sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR"))
    console = Console(file=text, force_terminal=coloured, width=sys.maxsize, height=1)
    for part in parts:
        if isinstance(part, layout.Grid):
            _draw(part, console)
        else:
            console.print(Text(plain(part)) if isinstance(part, str) else part)
    emit("".join(line.rstrip(" ") + "\n" for line in text.getvalue().splitlines()), sys.stdout)


def report(document: Result | JobResult | RunResult, all_classes: bool) -> Iterator[Part]:
    """The parts to `show`."""
    if isinstance(document, RunResult):
        yield layout.jobs(document)
    elif result := (job := layout.as_jobs(document)[0]).result:
        yield Text(plain(layout.job_title(job)), "bold underline")
        yield from map(_note, layout.inputs(result))
        counts = "   ".join(count.replace(" ", "\xa0") for count in layout.counts(result))  # no break within
        yield from (line.replace("\xa0", " ") for line in _wrapped(counts, ""))
        for grid in layout.tables(result, None if all_classes else CLASSES, ROWS):
            yield from ("", grid)
    if isinstance(document, JobResult):
        yield from [""] if document.result else []
    elif outcome := verdict(document):
        yield from ("", Text(outcome, "bold green" if passed(document) else "bold red"))


def _width() -> int:
    return Console(file=io.StringIO()).width or 80


def _wrapped(text: str, indent: str) -> list[str]:
    return wrap(
        plain(text), _width(), subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _note(text: str) -> Text:
    return Text("\n".join(_wrapped(text, "  ")), "dim")


def _draw(grid: layout.Grid, console: Console) -> None:
    """The title, as many leading columns as fit, and the notes."""
    header, *rows = ([Text(plain(value)) for value in row] for row in (grid.header, *grid.rows))
    rule = box.SIMPLE_HEAD if (sys.stdout.encoding or "utf").lower().startswith("utf") else box.ASCII
    table = Table(box=rule, show_edge=False, pad_edge=False, padding=(0, GAP - 1, 0, 0))  # the box adds 1
    width, needed, shown = _width(), -GAP, 0
    for column in zip(header, *rows, strict=True):
        size, numeric = max(text.cell_len for text in column), shown in grid.numeric
        least = GAP + (size if numeric else min(size, NARROWEST_TEXT))
        if shown >= 2 and needed + least > width:
            break
        table.add_column(column[0], justify="right" if numeric else "left", overflow="fold", no_wrap=numeric)
        needed, shown = needed + least, shown + 1
    for row in rows:
        if grid.status:
            row[0].stylize("green" if row[0].plain == layout.PASS else "bold red")
        table.add_row(*row[:shown])
    if grid.title:
        console.print(Text(plain(grid.title), "bold"))
    console.print(table, width=max(width, needed))
    hidden = ", ".join(grid.header[shown:])
    for note in [*grid.notes, f"too wide, but in --json: {hidden}"] if hidden else grid.notes:
        console.print(_note(note))
