"""Flags and YAML jobs in, exit codes out."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from evalcli.cli import exits
from evalcli.reports.terminal import show_error


def main() -> None:
    """Set the process up for one short job, run it, and exit."""
    # The engine has its own threads, and starting BLAS's would only add to the start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # With an allocator of its own, Arrow would hold on to memory that NumPy could have used.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports make many objects and no garbage.
    gc.set_threshold(300_000)
    # A request to stop, or a hang-up outside nohup, also removes unfinished files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    # CPython maps and unmaps a block whenever the depth of calls crosses the end of one, as imports do a
    # thousand times. A frame that claims just over half of a large block leaves the rest to those below it.
    execute.__code__ = execute.__code__.replace(co_stacksize=(1 << 13) + 1)
    code = execute(sys.argv[1:])
    gc.freeze()  # spares the collection at exit
    sys.exit(code)


def script() -> None:
    """The installed command: `main`, and then out without taking the modules apart, which is slow."""
    codes: list[int] = []
    atexit.register(_leave, codes)  # so that it runs once the job's threads and exit handlers have ended
    try:
        main()
    except SystemExit as stop:
        codes += [stop.code] if isinstance(stop.code, int) else []
        raise


def _leave(codes: list[int]) -> None:
    for code in codes:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(code)


def execute(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit code."""
    sys.stdout, sys.stderr = sys.stdout or _closed_pipe(), sys.stderr or _closed_pipe()
    try:
        from evalcli.api import shortcut
        from evalcli.cli import job

        plain = shortcut.read(arguments)
        code = job.run_command(*plain) if plain else run_with_typer(arguments)
        sys.stdout.flush()
    except (Exception, KeyboardInterrupt) as error:
        code, message = exits.failure(error)
        show_error(message)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # what is left in its buffer would fail again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return code


def _closed_pipe() -> io.TextIOWrapper:
    """A stream that fails when written to, in place of one that the process was started without."""
    reader, writer = os.pipe()
    os.dup2(writer, reader)  # closes the reading end, and keeps files off the stream's number
    return open(reader, "w", encoding="utf-8")


def run_with_typer(arguments: Sequence[str]) -> int:
    import typer

    from evalcli.cli.app import build_app

    command = typer.main.get_command(build_app(arguments))
    try:
        if os.environ.get("_EVALCLI_COMPLETE"):  # the shell asks what may follow
            command.main([], prog_name="evalcli")
        # Not through Typer's main, which turns a closed pipe into exit 1.
        with command.make_context("evalcli", list(arguments)) as context:
            return int(command.invoke(context) or 0)
    except typer.Exit as stop:
        return stop.exit_code
    except typer.TyperException as error:
        error.show(usage := io.StringIO())  # type: ignore[attr-defined]
        show_error(usage.getvalue().rstrip(), "")
        return exits.BAD_INPUT
