"""Tables fitted to the terminal's width without ever cutting a number.

rich colours them on a terminal, and measures and folds unusual text. A CI log of ordinary names needs none
of that, and loading rich would add a tenth to most jobs.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from textwrap import wrap
from typing import NamedTuple

from evalcli.reports import layout
from evalcli.reports.text import passed, verdict
from evalcli.result import JobResult, Result, RunResult

CLASSES = 20
ROWS = 10
GAP = "  "
NARROWEST_TEXT = 14  # text is folded down to this width before a column is left out
DEFAULT_WIDTH = 80


class Line(NamedTuple):
    text: str = ""
    style: str = ""
    styled: int | None = None  # how many leading characters take the style; by default, all


def draw(document: Result | JobResult | RunResult, all_classes: bool) -> None:
    lines = list(_lines(document, None if all_classes else CLASSES, _width()))
    if sys.stdout.isatty() or os.environ.get("FORCE_COLOR"):
        text = _coloured(lines)
    else:
        text = "".join(line.text + "\n" for line in lines)
    # A class name may lie outside the terminal's encoding.
    sys.stdout.write(text.encode(_encoding(), "backslashreplace").decode(_encoding()))
    sys.stdout.flush()


def _encoding() -> str:
    return (getattr(sys.stdout, "encoding", None) or "utf-8").lower()


def _width() -> int:
    if os.environ.get("COLUMNS", "").isdecimal():
        return int(os.environ["COLUMNS"]) or DEFAULT_WIDTH
    for descriptor in (1, 2):
        with suppress(OSError):
            return os.get_terminal_size(descriptor).columns or DEFAULT_WIDTH
    return DEFAULT_WIDTH


def _coloured(lines: list[Line]) -> str:
    from rich.console import Console
    from rich.text import Text

    console, whole = Console(highlight=False), Text()
    for line in lines:
        styled = line.text[: line.styled]
        whole.append(styled, line.style).append(line.text[len(styled) :] + "\n")
    with console.capture() as capture:
        console.print(whole, soft_wrap=True, end="")
    return capture.get()


def _cells(text: str) -> int:
    """How many of the terminal's columns it takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _fold(text: str, width: int) -> list[str]:
    if _cells(text) <= width:
        return [text]
    from rich.console import Console
    from rich.text import Text

    return [line.plain.rstrip() for line in Text(text).wrap(Console(), width, overflow="fold")]


def _lines(document: Result | JobResult | RunResult, classes: int | None, width: int) -> Iterator[Line]:
    if isinstance(document, JobResult):
        if document.result is not None:
            yield from _result(layout.job_title(document), document.result, classes, width)
            yield Line()
        return
    if isinstance(document, Result):
        yield from _result(document.command, document, classes, width)
    else:
        yield from _table(layout.jobs(document), width)
    if outcome := verdict(document):
        yield Line()
        yield Line(outcome, "bold green" if passed(document) else "bold red")


def _result(title: str, result: Result, classes: int | None, width: int) -> Iterator[Line]:
    yield Line(title, "bold underline")
    for source in layout.inputs(result):
        yield from _note(source, width)
    yield from map(Line, _pack(layout.counts(result), width))
    for table in layout.tables(result, classes, ROWS):
        yield Line()
        yield from _table(table, width)


def _note(text: str, width: int) -> list[Line]:
    """A long path stays whole, so that it can be copied."""
    parts = wrap(text, width, subsequent_indent=GAP, break_long_words=False, break_on_hyphens=False)
    return [Line(part, "dim") for part in parts]


def _pack(items: list[str], width: int) -> list[str]:
    """Lines that break between items only."""
    lines: list[str] = []
    for item in items:
        if lines and _cells(lines[-1] + item) + 3 <= width:
            lines[-1] += "   " + item
        else:
            lines.append(item)
    return lines


def _table(table: layout.Table, width: int) -> Iterator[Line]:
    widths = _fit(table, width)
    yield Line(table.title, "bold")
    yield from (Line(text, "bold") for text in _row(table.header, widths, table.numeric))
    yield Line(("─" if _encoding().startswith("utf") else "-") * _span(widths))
    for row in table.rows:
        style = "" if not table.status else "green" if row[0] == layout.PASS else "bold red"
        yield from (Line(text, style, widths[0]) for text in _row(row, widths, table.numeric))
    yield from _note(table.note, width)
    if hidden := table.header[len(widths) :]:
        yield from _note(f"too wide, but in --json: {', '.join(hidden)}", width)


def _row(values: list[str], widths: list[int], numeric: list[bool]) -> Iterator[str]:
    """Several lines, where a cell is folded."""
    for parts in zip_longest(*map(_fold, values, widths), fillvalue=""):
        yield GAP.join(map(_pad, parts, widths, numeric)).rstrip(" ")


def _pad(text: str, width: int, right: bool) -> str:
    blank = " " * (width - _cells(text))
    return blank + text if right else text + blank


def _span(widths: list[int]) -> int:
    return sum(widths) + len(GAP) * (len(widths) - 1)


def _fit(table: layout.Table, width: int) -> list[int]:
    """The widths of as many leading columns as fit."""
    full = [max(1, *map(_cells, column)) for column in zip(table.header, *table.rows, strict=True)]
    widths = [
        size if numeric else min(size, NARROWEST_TEXT)
        for size, numeric in zip(full, table.numeric, strict=True)
    ]
    while len(widths) > 2 and _span(widths) > width:
        widths.pop()
    for _ in range(width - _span(widths)):
        if short := [column for column, size in enumerate(widths) if size < full[column]]:
            widths[min(short, key=widths.__getitem__)] += 1
    return widths
