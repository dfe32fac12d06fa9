"""What a report says of a run of several jobs."""

from evalcli.reports.layout import ERROR, FAIL, PASS, Grid, headline, metric_title
from evalcli.reports.text import number
from evalcli.result import JobResult, Result, RunResult


def job_status(job: JobResult) -> str:
    return ERROR if job.error is not None else FAIL if job.exit_code else PASS


def summaries(run: RunResult) -> list[Grid]:
    """A table for each matrix, and one for the other jobs."""
    matrices: dict[str, list[JobResult]] = {}
    for job in run.jobs:
        matrices.setdefault(job.matrix.job if job.matrix else "", []).append(job)
    return [_matrix(name, jobs) if name else _jobs(jobs) for name, jobs in matrices.items()]


def _matrix(name: str, jobs: list[JobResult]) -> Grid:
    """The main figure, with a column for each value of the last key, and a row for each of the others'."""
    cells: dict[tuple[str, ...], dict[str, JobResult]] = {}
    titles = [metric_title(job.result, headline(job.result)) if job.result else "" for job in jobs]
    mixed = len(shown := dict.fromkeys(filter(None, titles))) > 1
    for job in jobs:
        assert job.matrix
        keys, values = list(job.matrix.values), tuple(job.matrix.values.values())
        row, column = (values[:-1], values[-1]) if values[1:] else (values, "value")
        cells.setdefault(row, {})[column] = job
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    rows = [
        [*row, *(_main_figure(own.get(column), mixed) for column in columns)] for row, own in cells.items()
    ]
    leading, by = keys[:-1] or keys, " and ".join(keys)
    title = f"Summary of {name}: {', '.join(shown) or 'no figure'} by {by}"
    return Grid(title, [*leading, *columns], rows, range(len(leading), len(rows[0])), keys=len(leading))


def _main_figure(job: JobResult | None, named: bool) -> str:
    """Empty for a job that --only left out."""
    if job is None or job.result is None:
        return ERROR if job else ""
    key = headline(job.result)
    parts = [job_status(job)] * bool(job.exit_code) + [key] * named
    return " ".join([*parts, number(job.result.metrics.get(key))])


def _jobs(jobs: list[JobResult]) -> Grid:
    rows = []
    for job in jobs:
        row = [job_status(job), job.name, job.command, "", "", f"exit {job.exit_code}"]
        if job.result is not None:
            key, checks = headline(job.result), job.result.gates
            tally = f"{sum(gate.passed for gate in checks):,} of {len(checks):,}" if checks else "none"
            row[3:] = [metric_title(job.result, key), number(job.result.metrics.get(key)), tally]
        rows.append(row)
    header = ["", "job", "command", "metric", "value", "gates passed"]
    return Grid("Summary", header, rows, [4, 5], status=True, keys=2)


def as_jobs(document: Result | JobResult | RunResult) -> list[JobResult]:
    """One command's result is reported as a run's only job, named after the command."""
    if not isinstance(document, Result):
        return document.jobs if isinstance(document, RunResult) else [document]
    code = 0 if document.passed else 3
    return [JobResult(name=document.command, command=document.command, exit_code=code, result=document)]


def job_title(job: JobResult) -> str:
    return job.name if job.name == job.command else f"{job.name} ({job.command})"
