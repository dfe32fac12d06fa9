"""Tables drawn with rich, fitted to the terminal's width without ever cutting a number."""

import sys
from collections.abc import Iterator
from textwrap import wrap

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from evalcli.reports import layout
from evalcli.reports.text import passed, verdict
from evalcli.result import JobResult, Result, RunResult

CLASSES = 20
ROWS = 10
GAP = 2
NARROWEST_TEXT = 14  # text is folded down to this width before a column is left out


def draw(document: Result | JobResult | RunResult, all_classes: bool) -> None:
    console = Console(highlight=False)
    with console.capture() as capture:
        for part in _parts(document, None if all_classes else CLASSES, console.width):
            console.print(part, soft_wrap=isinstance(part, Text))
    text = "".join(line.rstrip(" ") + "\n" for line in capture.get().splitlines())
    # A class name may lie outside the terminal's encoding.
    sys.stdout.write(text.encode(console.encoding, "backslashreplace").decode(console.encoding))
    sys.stdout.flush()


def _parts(
    document: Result | JobResult | RunResult, classes: int | None, width: int
) -> Iterator[RenderableType]:
    if isinstance(document, JobResult):
        if document.result is not None:
            yield from _result(layout.job_title(document), document.result, classes, width)
            yield Text()
        return
    if isinstance(document, Result):
        yield from _result(document.command, document, classes, width)
    else:
        yield from _table(layout.jobs(document), width)
    if outcome := verdict(document):
        yield Text()
        yield Text(outcome, "bold green" if passed(document) else "bold red")


def _result(title: str, result: Result, classes: int | None, width: int) -> Iterator[RenderableType]:
    yield Text(title, "bold underline")
    for line in layout.inputs(result):  # a long path stays whole, so that it can be copied
        parts = wrap(line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
        yield Text("\n".join(parts), "dim")
    yield from map(Text, _pack(layout.counts(result), width))
    for table in layout.tables(result, classes, ROWS):
        yield Text()
        yield from _table(table, width)


def _pack(items: list[str], width: int) -> list[str]:
    """Lines that break between items only."""
    lines: list[str] = []
    for item in items:
        if lines and cell_len(lines[-1] + item) + 3 <= width:
            lines[-1] += "   " + item
        else:
            lines.append(item)
    return lines


def _table(table: layout.Table, width: int) -> Iterator[RenderableType]:
    widths = _fit(table, width)
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, GAP - 1, 0, 0))
    for title, numeric, size in zip(table.header, table.numeric, widths, strict=False):
        drawn.add_column(Text(title), justify="right" if numeric else "left", width=size, overflow="fold")
    for row in table.rows:
        cells = [Text(value) for value in row[: len(widths)]]
        if table.status:
            cells[0].stylize("green" if row[0] == layout.PASS else "bold red")
        drawn.add_row(*cells)
    yield Text(table.title, "bold")
    yield drawn
    if table.note:
        yield Text(table.note, "dim")
    if hidden := table.header[len(widths) :]:
        words = f"too wide, but in --json: {', '.join(hidden)}"
        yield from Text(words, "dim").wrap(Console(), width)


def _fit(table: layout.Table, width: int) -> list[int]:
    """The widths of as many leading columns as fit."""
    full = [max(1, *map(cell_len, column)) for column in zip(table.header, *table.rows, strict=True)]
    widths = [
        size if numeric else min(size, NARROWEST_TEXT)
        for size, numeric in zip(full, table.numeric, strict=True)
    ]
    while len(widths) > 2 and sum(widths) + GAP * (len(widths) - 1) > width:
        widths.pop()
    for _ in range(width - sum(widths) - GAP * (len(widths) - 1)):
        if short := [column for column, size in enumerate(widths) if size < full[column]]:
            widths[min(short, key=widths.__getitem__)] += 1
    return widths
