"""`evalcli run`: the jobs of a YAML file, in order, and one set of reports for them all."""

import sys
from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Struct

from evalcli.api.jobs import run_job
from evalcli.api.targets import check_reachable
from evalcli.cli import exits
from evalcli.cli.adapter import make_command
from evalcli.cli.config import Config, PlannedJob, load_config
from evalcli.cli.config_files import check_files, handed_over, missing_inputs
from evalcli.errors import BaselineError, InputError, nearest
from evalcli.formats import stores
from evalcli.options import option
from evalcli.reports import check_available, terminal, write_reports
from evalcli.reports.settings import STDOUT, ReportSettings
from evalcli.reports.text import counted, plain
from evalcli.reports.write import emit
from evalcli.result import JobResult, RunResult
from evalcli.urls import check_typed

# A failed gate means little while something could not be scored at all.
WORST_FIRST = (exits.BUG, exits.ENVIRONMENT, exits.BAD_INPUT, exits.GATE_FAILED, 0)


class RunSettings(Struct, kw_only=True, frozen=True):
    """Run the jobs of a YAML file, and report them together.

    Example: evalcli run configs/demo.yaml --set confidence_interval=true --html report.html
    """

    config: Annotated[str, option("The YAML file. Paths in it are relative to it.", path="read")]
    set: Annotated[
        tuple[str, ...], option("Override a setting in every job that has it, or in one.", "[JOB.]KEY=VALUE")
    ] = ()
    only: Annotated[tuple[str, ...], option("Run just this job or matrix; can be repeated.", "JOB")] = ()
    dry_run: Annotated[bool, option("Check the file and list each job's files; run nothing.")] = False


def command() -> Callable[..., int]:
    return make_command([RunSettings, ReportSettings], _run)


def _run(values: dict[str, Any]) -> int:
    flags = {key: value for key, value in values.items() if key in ReportSettings.__struct_fields__}
    stores.forget()
    check_typed(values["config"])
    config = load_config(values["config"], values.get("set", ()), flags)
    check_files(config)
    check_reachable(config.reports.targets().values())
    jobs = _chosen(config, values.get("only", ()))
    reports = [config.reports, *(planned.job[ReportSettings] for planned in jobs)]
    for settings in reports:
        check_available(settings)
    if values.get("dry_run"):
        return _dry_run(config, jobs)

    whole = config.reports
    quiet = whole.quiet or any(STDOUT in settings.targets().values() for settings in reports)
    done: list[JobResult] = []
    closed: OSError | None = None
    for planned in jobs:
        own = planned.job[ReportSettings]
        broken = [job for job, outcome in zip(jobs, done, strict=False) if outcome.result is None]
        done.append(_run_one(planned, broken, whole.quiet or own.quiet, whole.html is not None))
        done[-1].matrix = planned.cell
        # A matrix is shown as its summary.
        display = ReportSettings(
            quiet=quiet or own.quiet or (bool(planned.cell) and len(jobs) > 1),
            all_classes=whole.all_classes or own.all_classes,
        )
        try:
            terminal.show(done[-1], display)
        except OSError as error:  # a closed pipe must not cost the other jobs or the reports
            closed = error
    run = RunResult(exit_code=min((job.exit_code for job in done), key=WORST_FIRST.index), jobs=done)
    write_reports(run, whole)
    if closed:
        raise closed
    terminal.show(run, ReportSettings(quiet=quiet))
    return run.exit_code


def _chosen(config: Config, only: list[str]) -> list[PlannedJob]:
    own = [[planned.name, *([planned.cell.job] if planned.cell else [])] for planned in config.jobs]
    names = list(dict.fromkeys(name for each in own for name in each))
    wanted = [name for text in only for name in ([text] if text in names else text.split(","))]
    for name in wanted:
        if name not in names:
            raise InputError(f"--only: {config.path} has no job {name!r}. {nearest(name, names)}")
    return [
        planned for planned, each in zip(config.jobs, own, strict=True) if not wanted or {*each} & {*wanted}
    ]


def _run_one(planned: PlannedJob, broken: list[PlannedJob], quiet: bool, on_page: bool) -> JobResult:
    name, job = planned.name, planned.job
    try:
        for earlier in broken:
            # What lies at that path now is from an older run, and would be scored in silence.
            if path := next(handed_over(earlier.job, job), None):
                raise InputError(
                    f"not run, since it reads {path}, which job {earlier.name!r} failed to write."
                )
        with terminal.progress(name, quiet) as progress:
            result = run_job(job, progress, on_page)
    except Exception as error:
        code, message = exits.failure(error)
        kept = error.result if isinstance(error, BaselineError) else None
        return JobResult(name=name, command=job.command, exit_code=code, result=kept, error=message)
    code = 0 if result.passed else exits.GATE_FAILED
    return JobResult(name=name, command=job.command, exit_code=code, result=result)


def _dry_run(config: Config, jobs: list[PlannedJob]) -> int:
    lines, problems = [], []
    for index, planned in enumerate(jobs):
        lines.append(f"{planned.name} ({planned.job.command})")
        lines += [f"  reads  {path}" for path in planned.job.reads]
        lines += [f"  writes {path}" for path in planned.job.writes]
        for path in missing_inputs(planned.job, [earlier.job for earlier in jobs[:index]]):
            problems.append(f"{planned.place}: job {planned.name!r}: {path}: no such file or folder.")
    lines += [f"The whole run writes {path}" for path in config.reports.targets().values()]
    emit("".join(f"{plain(line)}\n" for line in lines), sys.stdout)
    if problems:
        raise InputError("\n".join(problems))
    emit(f"{counted(len(jobs), 'job')} checked; nothing was run.\n", sys.stdout)
    return 0
