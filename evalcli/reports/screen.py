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

from evalcli.reports import changes, layout, runs
from evalcli.reports.text import passed, plain, verdict
from evalcli.reports.write import emit
from evalcli.result import JobResult, Result, RunResult

CLASSES = 20
ROWS = 10
GAP = 2
NARROWEST_TEXT = 22  # text is folded down to this width before columns go on below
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
        first, *others = runs.summaries(document)
        yield from (first, *(part for grid in others for part in ("", grid)))
    elif result := (job := runs.as_jobs(document)[0]).result:
        yield Text(plain(runs.job_title(job)), "bold underline")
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
    """The title, the table and the notes. Columns that do not fit go on below, after the rows' keys."""
    header, *rows = ([Text(plain(value)) for value in row] for row in (grid.header, *grid.rows))
    rule = box.SIMPLE_HEAD if (sys.stdout.encoding or "utf").lower().startswith("utf") else box.ASCII
    sizes = [max(text.cell_len for text in column) for column in zip(header, *rows, strict=True)]
    least = [GAP + (own if at in grid.numeric else min(own, NARROWEST_TEXT)) for at, own in enumerate(sizes)]
    for row in rows if grid.status else ():
        row[0].stylize("green" if row[0].plain == layout.PASS else "bold red")
    if grid.title:
        console.print(Text("\n".join(_wrapped(grid.title, "  ")), "bold"))
    for number, shown in enumerate(_blocks(grid, least)):
        table = Table(box=rule, show_edge=False, pad_edge=False, padding=(0, GAP - 1, 0, 0))  # the box adds 1
        for at in shown:
            numeric = at in grid.numeric
            table.add_column(
                header[at], justify="right" if numeric else "left", overflow="fold", no_wrap=numeric
            )
        for row in rows:
            table.add_row(*(row[at] for at in shown))
        console.print(*[""] * bool(number), table, width=max(_width(), sum(least[at] for at in shown) - GAP))
    for note in grid.notes:
        console.print(_note(note))


def _blocks(grid: layout.Grid, least: list[int]) -> list[list[int]]:
    """The columns of each. A figure stays with its baseline and its change."""
    keys, groups = list(range(min(grid.keys, len(least)))), list[list[int]]()
    for at in range(len(keys), len(least)):
        if groups and grid.header[at] in changes.TITLES:
            groups[-1].append(at)
        else:
            groups.append([at])
    blocks, room = [list(keys)], _width() + GAP
    for group in groups:
        if blocks[-1] != keys and sum(least[at] for at in (*blocks[-1], *group)) > room:
            blocks.append(list(keys))
        blocks[-1] += group
    return blocks
