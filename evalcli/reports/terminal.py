"""What the terminal shows: tables on stdout; progress, warnings and errors on stderr.

rich is imported only for tables and the bar, since it takes longer than a small job does.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from evalcli.reports.settings import STDOUT, ReportSettings
from evalcli.reports.text import counted, gate_sentence, plain, warnings
from evalcli.reports.write import emit
from evalcli.result import JobResult, Result, RunResult
from evalcli.urls import without_secrets

FAILED_GATES = 20
BAR_DELAY = 0.5  # seconds


def show(document: Result | JobResult | RunResult, settings: ReportSettings, error: str = "") -> None:
    """The tables, if wanted; then the warnings other than `error`, the failed gates and a job's error.

    A run's jobs are shown one by one as they end, so the run itself is shown as its summary.
    """
    if not settings.quiet and STDOUT not in settings.targets().values():
        from evalcli.reports import screen

        screen.show(screen.report(document, settings.all_classes))
    if isinstance(document, Result):
        _show_problems(document, "", error)
    elif isinstance(document, JobResult):
        _show_problems(document.result or Result(), f"{document.name}: ", document.error)
        if document.error is not None:
            show_error(f"{document.name}: {document.error}")


def _show_problems(result: Result, prefix: str, error: str | None) -> None:
    for warning in [*warnings(result, error), *result.run.notes]:
        _say("warning: ", prefix + warning)
    failed = [gate_sentence(gate, result) for gate in result.gates if not gate.passed]
    if len(failed) > FAILED_GATES:
        failed[FAILED_GATES:] = [f"and {counted(len(failed) - FAILED_GATES, 'more gate')}"]
    for sentence in failed:
        _say("gate failed: ", prefix + sentence)


def show_error(message: str, kind: str = "error: ") -> None:
    _say(kind, *without_secrets(message).split("\n"))


def _say(kind: str, *lines: str) -> None:
    """Lines are never wrapped, so that paths can be copied and logs searched."""
    if sys.stderr.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        kind = f"\x1b[{'33' if kind == 'warning: ' else '1;31'}m{kind}\x1b[0m"  # yellow, or bold red
    with suppress(OSError):  # a closed stderr leaves the exit code as it is
        emit(kind + "\n".join(map(plain, lines)) + "\n", sys.stderr)


@contextmanager
def progress(name: str, quiet: bool = False) -> Iterator[Callable[[int, int | None], None]]:
    """Gives a function of the work done and its total, if known. Only long work on a terminal gets a bar."""
    due = time.monotonic() + BAR_DELAY if sys.stderr.isatty() and not quiet else float("inf")
    bar = None

    def update(done: int, total: int | None) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= due:
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            stack.enter_context(bar).add_task(escape(f"Scoring {plain(name)}"), total=None)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total)

    with ExitStack() as stack:
        yield update
