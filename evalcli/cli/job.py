"""One job from the command line: run with a progress bar, and shown."""

from typing import Any

from evalcli.api.jobs import parse_job, run_job
from evalcli.cli import exits
from evalcli.errors import BaselineError
from evalcli.reports import terminal
from evalcli.reports.settings import ReportSettings


def run_command(command: str, values: dict[str, Any]) -> int:
    job = parse_job(command, values)
    settings = job[ReportSettings]
    try:
        with terminal.progress(command, settings.quiet) as progress:
            result = run_job(job, progress)
    except BaselineError as error:
        terminal.show(error.result, settings, str(error))
        raise
    terminal.show(result, settings)
    return 0 if result.passed else exits.GATE_FAILED
