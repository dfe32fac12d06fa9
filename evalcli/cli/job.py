"""One job from the command line: run with a progress bar, and shown."""

from contextlib import nullcontext
from typing import Any

from evalcli.api.jobs import parse_job, run_job
from evalcli.cli import exits
from evalcli.reports import terminal
from evalcli.reports.settings import ReportSettings


def run_command(command: str, values: dict[str, Any]) -> int:
    job = parse_job(command, values)
    settings = job[ReportSettings]
    with nullcontext() if settings.quiet else terminal.progress(command) as progress:
        result = run_job(job, progress)
    terminal.show(result, settings)
    return 0 if result.passed else exits.GATE_FAILED
