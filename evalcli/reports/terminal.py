"""What the terminal shows: tables on stdout; progress, warnings and errors on stderr.

rich is imported only for a terminal, since it takes longer than a small job does.
"""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

from evalcli.reports.settings import STDOUT, ReportSettings
from evalcli.reports.text import counted, gate_sentence, plain, plain_lines
from evalcli.result import JobResult, Result, RunResult

FAILED_GATES = 20
BAR_DELAY = 0.5  # seconds


def show(document: Result | JobResult | RunResult, settings: ReportSettings) -> None:
    """The tables, unless they are unwanted; then, always, the warnings, failed gates and errors.

    A run's jobs are shown one by one as they end, so the run itself is shown as its summary.
    """
    if not settings.quiet and STDOUT not in settings.targets().values():
        from evalcli.reports.screen import draw

        draw(document, settings.all_classes)
    if isinstance(document, Result):
        _show_problems(document, "")
    elif isinstance(document, JobResult) and document.result is not None:
        _show_problems(document.result, f"{document.name}: ")
    elif isinstance(document, JobResult):
        show_error(f"{document.name}: {document.error}")


def _show_problems(result: Result, prefix: str) -> None:
    show_warnings(prefix + warning for warning in [*result.warnings, *result.run.notes])
    failed = [gate for gate in result.gates if not gate.passed]
    for gate in failed[:FAILED_GATES]:
        _say("gate failed", "bold red", prefix + gate_sentence(gate))
    if len(failed) > FAILED_GATES:
        _say("gate failed", "bold red", f"{prefix}and {counted(len(failed) - FAILED_GATES, 'more gate')}")


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        _say("warning", "yellow", plain(warning))


def show_error(message: str) -> None:
    _say("error", "bold red", message)


def _say(kind: str, style: str, message: str) -> None:
    """Lines are never wrapped, so that paths can be copied and logs searched."""
    if not sys.stderr.isatty():
        print(f"{kind}: {plain_lines(message)}", file=sys.stderr)
        return
    from rich.console import Console
    from rich.text import Text

    Console(stderr=True).print(Text.assemble((f"{kind}: ", style), plain_lines(message)), soft_wrap=True)


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int | None], None]]:
    """Gives a function of the work done and its total, if known. Only long work on a terminal gets a bar."""
    due = time.monotonic() + BAR_DELAY if sys.stderr.isatty() else float("inf")
    move: Callable[[int, int | None], None] | None = None

    def update(done: int, total: int | None) -> None:
        nonlocal move
        if time.monotonic() >= due:
            move = move or stack.enter_context(_bar(description))
            move(done, total)

    with ExitStack() as stack:
        yield update


@contextmanager
def _bar(description: str) -> Iterator[Callable[[int, int | None], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns, TimeRemainingColumn(), console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(plain(description), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=False)
