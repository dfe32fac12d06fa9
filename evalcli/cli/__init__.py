"""Flags and YAML jobs in, exit codes out."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from evalcli.cli import exits


def main() -> None:
    """The console script: sets the process up for one short job."""
    # The engine has its own threads, and starting BLAS's would only add to the start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage.
    gc.set_threshold(100_000)
    # A scheduler's or a CI runner's request to stop also removes unfinished files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code = execute(sys.argv[1:])
    gc.freeze()  # spares the collection at exit
    sys.exit(code)


def execute(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit code."""
    try:
        code = _dispatch(arguments)
        sys.stdout.flush()
    except (Exception, KeyboardInterrupt) as error:
        code, message = exits.failure(error)
        _report(message)
    return code


def _dispatch(arguments: Sequence[str]) -> int:
    from evalcli.cli import job, shortcut

    plain = shortcut.read(arguments)
    return job.run_command(*plain) if plain else run_with_typer(arguments)


def run_with_typer(arguments: Sequence[str]) -> int:
    import typer

    from evalcli.cli.app import build_app

    command = typer.main.get_command(build_app(arguments))
    try:
        # Not through Typer's main, which turns a closed pipe into exit 1.
        with command.make_context("evalcli", list(arguments)) as context:
            return int(command.invoke(context) or 0)
    except typer.Exit as stop:
        return stop.exit_code
    except typer.TyperException as error:
        error.show()  # type: ignore[attr-defined]
        return exits.BAD_INPUT


def _report(message: str) -> None:
    from evalcli.reports.terminal import show_error

    with suppress(OSError):
        show_error(message)
    try:
        sys.stdout.flush()
    except OSError:  # what is left in its buffer would fail again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
