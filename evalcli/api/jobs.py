"""A job: one command with its settings checked. Flags, YAML and the Python functions all become one."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from msgspec import Struct

from evalcli import kernels
from evalcli.api.options import Option, OptionError, build, options_in, paths_in, with_inputs
from evalcli.api.targets import check_targets
from evalcli.api.tensors import with_host_arrays
from evalcli.doubts import Strictness
from evalcli.engine.settings import Analysis, CompareSettings, Execution, MergeSettings, Scaling
from evalcli.engine.stream import Progress
from evalcli.errors import BaselineError, EvalError, InputError, nearest
from evalcli.reports import check_available, write_reports
from evalcli.reports.settings import STDOUT, GateSettings, ReportSettings
from evalcli.result import Result
from evalcli.tasks import task_type
from evalcli.tasks.task import Task
from evalcli.version import __version__

__all__ = ["Job", "Option", "OptionError", "options_of", "parse_job", "run_job", "structs_of"]

S = TypeVar("S", bound=Struct)


def structs_of(command: str) -> list[type[Struct]]:
    """The Structs whose fields are a command's options. `command` can be `merge` or `compare accuracy`."""
    if command == "merge":
        return [MergeSettings, Strictness, GateSettings, ReportSettings]
    if compared := _compared(command):
        return [
            CompareSettings,
            task_type(compared).Settings,
            Strictness,
            GateSettings,
            ReportSettings,
            Execution,
        ]
    return [
        task_type(command).Settings,
        Strictness,
        GateSettings,
        Analysis,
        ReportSettings,
        Execution,
        Scaling,
    ]


def options_of(command: str) -> dict[str, Option]:
    first, *others = structs_of(command)
    options = dict(options_in(first))
    for struct in others:
        # In a comparison, A and B stand for the task's argument, and neither model's rows are written.
        is_compared = _compared(command) and struct is others[0]
        for name, option in options_in(struct).items():
            if not (is_compared and (option.is_argument or option.path == "write")):
                options[name] = option
    return options


def _compared(command: str) -> str | None:
    verb, _, task = command.partition(" ")
    if verb == "compare" and not task:
        raise OptionError("compare needs the command to compare with, as in `compare accuracy`.", "command")
    return task.strip() if verb == "compare" else None


@dataclass(frozen=True)
class Job:
    command: str
    settings: list[Struct]  # a comparison has the task's twice, for A and for B
    name: str | None = None

    def __getitem__(self, struct: type[S]) -> S:
        return next(settings for settings in self.settings if type(settings) is struct)

    @property
    def reads(self) -> list[str]:
        return list(dict.fromkeys(paths_in(self.settings, "data", "read")))

    @property
    def writes(self) -> list[str]:
        return [path for path in paths_in(self.settings, "write") if path != STDOUT]


def parse_job(command: str, values: Mapping[str, Any], name: str | None = None) -> Job:
    """Check the settings, without opening a file. Values may be typed, or text as on the command line."""
    options = options_of(command)
    for key in values:
        if key not in options:
            raise OptionError(f"{command} has no setting {key!r}. {nearest(key, options)}", key)
    settings: list[Struct] = []
    for index, struct in enumerate(structs_of(command)):
        if _compared(command) and index == 1:
            argument = next(iter(options_in(struct)))
            shared = {key: value for key, value in values.items() if key != "output"}
            settings += [build(struct, shared | {argument: values[model]}) for model in "ab"]
        else:
            settings.append(build(struct, values))
    job = Job(command, settings, name)
    if values.get("shard") and job[GateSettings].limits():
        raise InputError("A gate on one shard says nothing of the whole: give it to evalcli merge instead.")
    return job


def run_job(job: Job, progress: Progress | None = None) -> Result:
    """Score, apply the gates and write the job's files. A failed gate is in the result, not an error."""
    started = time.perf_counter()
    check_targets(job.writes, job.reads)
    check_available(job[ReportSettings])
    gates = None
    if job[GateSettings].limits():
        from evalcli.reports.gates import Gates

        gates = Gates(job[GateSettings], job.name)
    result = _compute(job, progress)
    refusal = None
    try:
        result.gates += gates.check(result) if gates else []
    except BaselineError as error:
        refusal, error.result = error, result
    job[Strictness].settle(result)
    result.run.version = __version__
    result.run.seconds = time.perf_counter() - started
    write_reports(result, job[ReportSettings])
    if refusal:
        raise refusal
    return result


def _compute(job: Job, progress: Progress | None) -> Result:
    if job.command == "merge":
        from evalcli.engine.saved import merge_states, state_files

        files = state_files(job[MergeSettings].states)
        check_targets(job.writes, files)
        return merge_states(files, job[MergeSettings])
    if _compared(job.command):
        from evalcli.engine.compare import compare

        a, b = (_open(job, settings) for settings in job.settings[1:3])
        wishes = job[CompareSettings]
        result = compare(a, b, wishes, job[Execution], progress)
        if wishes.fail_if_worse:
            from evalcli.reports.gates import not_worse

            result.gates = not_worse(result, wishes.metric, wishes.confidence_level)
        return result
    return _score_on_cluster(job, progress) if job[Scaling].scheduler else _score(job, progress)


def _score(job: Job, progress: Progress | None) -> Result:
    from evalcli.engine.run import run

    reads = paths_in([job.settings[0], job[Analysis]], "data", "read")
    files = [path for path in dict.fromkeys(reads) if os.path.isfile(path)]
    return run(_open(job, job.settings[0]), job[Analysis], job[Execution], job[Scaling], files, progress)


def _score_on_cluster(job: Job, progress: Progress | None) -> Result:
    from evalcli.engine.anchor import anchored, unanchored

    try:
        result = _score(replace(job, settings=[with_inputs(s, anchored) for s in job.settings]), progress)
    except EvalError as error:
        error.args = (unanchored(str(error)),)
        raise
    result.warnings = list(map(unanchored, result.warnings))
    for given in result.run.inputs:
        given.path = unanchored(given.path)
    return result


def _open(job: Job, settings: Struct) -> Task:
    device = job[Execution].device
    backend = kernels.select(device)
    with backend.current():
        settings = settings if backend.name.startswith("cuda") else with_host_arrays(settings)
        task = task_type(_compared(job.command) or job.command)(settings, device)
    check_targets(job.writes, task.source.files)
    return task
