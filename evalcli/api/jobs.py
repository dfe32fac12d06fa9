"""A job: one command with its settings checked. Flags, YAML and the Python functions all become one."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from evalcli import kernels
from evalcli.api.options import Option, OptionError, build, options_in, paths_in
from evalcli.api.targets import check_reachable, check_targets
from evalcli.api.tensors import reads_on_card, with_host_arrays
from evalcli.doubts import Strictness
from evalcli.engine.run import Judge, run
from evalcli.engine.scan import Keep, Scan
from evalcli.engine.settings import Analysis, CompareSettings, Execution, MergeSettings, Scaling, Slicing
from evalcli.errors import BaselineError, InputError, nearest
from evalcli.formats import stores
from evalcli.formats.location import Location, stamps_of
from evalcli.inputs import resolve
from evalcli.inputs.reading import Resolver
from evalcli.options import flag
from evalcli.reports import check_available, write_reports
from evalcli.reports.settings import GateSettings, ReportSettings
from evalcli.result import Result
from evalcli.stream import Progress, reuse_memory
from evalcli.tasks import task_type
from evalcli.urls import STANDARD_STREAM
from evalcli.version import __version__

S = TypeVar("S", bound=Struct)


def structs_of(command: str) -> list[type[Struct]]:
    """The Structs whose fields are a command's options. `command` can be `merge` or `compare accuracy`."""
    checks = Strictness, GateSettings
    if command == "merge":
        return [MergeSettings, *checks, ReportSettings]
    if compared := _compared(command):
        return [CompareSettings, task_type(compared).Settings, *checks, ReportSettings, Execution]
    return [task_type(command).Settings, *checks, Analysis, ReportSettings, Execution, Scaling]


def options_of(command: str) -> dict[str, Option]:
    first, *others = structs_of(command)
    options = dict(options_in(first))
    for struct in others:
        # In a comparison, A and B stand for the task's argument, and neither model's rows are written.
        is_compared = _compared(command) and struct is others[0]
        of_one_model = getattr(struct, "of_one_model", ())
        for name, option in options_in(struct).items():
            if not (is_compared and (option.is_argument or option.path == "write" or name in of_one_model)):
                options[name] = option
    return options


def _compared(command: str) -> str | None:
    verb, _, task = command.partition(" ")
    if verb == "compare" and not task:
        raise OptionError("compare needs the command to compare with, as in `compare accuracy`.", "command")
    return task.strip() if verb == "compare" else None


class Job(Struct, frozen=True):
    command: str
    settings: list[Struct]  # a comparison has the task's once for each model
    name: str | None = None

    def __getitem__(self, struct: type[S]) -> S:
        return next(settings for settings in self.settings if type(settings) is struct)

    @property
    def reads(self) -> list[str]:
        return list(dict.fromkeys(paths_in(self.settings, "data", "read")))

    @property
    def writes(self) -> list[str]:
        return [path for path in paths_in(self.settings, "write") if path != STANDARD_STREAM]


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
            models = cast(CompareSettings, settings[0]).models
            settings += [build(struct, shared | {argument: model}) for model in models]
            if models[2:] and values.get("baseline") is not None:
                raise InputError("--baseline is for a comparison of two models.")
        else:
            settings.append(build(struct, values))
    job = Job(command, settings, name)
    _check_piped(command, values)
    if values.get("shard") and job[GateSettings].any:
        raise InputError("A gate on one shard says nothing of the whole: give it to evalcli merge instead.")
    return job


def _check_piped(command: str, values: Mapping[str, Any]) -> None:
    """Standard input is one file, on this machine, and another in each run."""
    options, piped = options_of(command), []
    for name, value in values.items():
        if options[name].path in ("data", "read"):
            listed = value if options[name].repeatable and isinstance(value, list | tuple) else [value]
            piped += [name for path in listed if isinstance(path, str) and path == STANDARD_STREAM]
    for name in {"classes", "label_classes", "palette"}.intersection(piped):
        raise InputError(f"{flag(name)} is read by its file's ending, so it cannot be standard input.")
    if len(piped) > 1:
        raise InputError(f"Only one input can be standard input, and {' and '.join(piped)} are both -.")
    if piped and (values.get("checkpoint") or values.get("scheduler") not in (None, "local")):
        raise InputError("A checkpoint or a cluster needs files, not standard input. Save it to one.")


def run_job(job: Job, progress: Progress | None = None, on_page: bool = False) -> Result:
    """Score, apply the gates and write the job's files. A failed gate is in the result, not an error.

    `on_page` says that an HTML report other than the job's own will show it.
    """
    draws = on_page or job[ReportSettings].html is not None
    return judged(job, lambda judge: _compute(job, judge, progress, draws))


def judged(job: Job, compute: Callable[[Judge], Result]) -> Result:
    """The computed result, with the job's gates applied and its reports written."""
    started = time.perf_counter()
    stores.forget()
    check_targets(job.writes, job.reads)
    check_reachable(job.writes)
    check_available(job[ReportSettings])
    gates = None
    if job[GateSettings].any:
        from evalcli.reports.gates import Gates

        gates = Gates(job[GateSettings], job.name)
    refusals: list[BaselineError] = []

    def check(result: Result) -> None:
        try:
            result.gates += gates.check(result) if gates else []
        except BaselineError as error:
            error.result = result
            refusals.append(error)
        if _compared(job.command) and (test := job[CompareSettings]).fail_if_worse:
            from evalcli.reports.gates import not_worse

            result.gates[:0] = not_worse(result, test.metric, test.confidence_level)
        result.drop_doubts(job[Strictness].accept)
        job[Strictness].check(result.doubts)

    result = compute(Judge(check, job[Strictness].accept))
    result.run.version = __version__
    result.run.seconds = time.perf_counter() - started
    write_reports(result, job[ReportSettings])
    if refusals:
        raise refusals[0]
    return result


def _compute(job: Job, judge: Judge, progress: Progress | None, draws: bool) -> Result:
    if job.command == "merge":
        from evalcli.engine.saved import merge_states, state_files

        files = state_files(job[MergeSettings].states)
        check_targets(job.writes, files)
        return merge_states(files, job[MergeSettings], judge)
    if _compared(job.command):
        from evalcli.engine.compare import compare

        models = job.settings[1 : 1 + len(job[CompareSettings].models)]
        return compare(
            [partial(_model_scan, job, own) for own in models], job[CompareSettings], judge, progress
        )
    return run(_sliced_scan(job, draws), job[Analysis], job[Scaling], judge, progress)


def _model_scan(job: Job, settings: Struct, ids: Sequence[str] | None) -> Scan:
    return open_scan(job, replace(settings, ids=ids) if ids else settings, job[CompareSettings])


def _sliced_scan(job: Job, draws: bool) -> Scan:
    """Its reading also lists the files that no reader streams, such as --classes and --by-table."""
    named = map(Location.of, paths_in([job.settings[0], job[Analysis]], "data", "read"))
    stamps = stamps_of(named, regular=True)
    scan = open_scan(job, job.settings[0], job[Analysis], draws)
    files = list(dict.fromkeys([*scan.reading.files, *(scan.slicer.files if scan.slicer else ()), *stamps]))
    return replace(scan, reading=replace(scan.reading, files=files, stamps={**scan.reading.stamps, **stamps}))


def open_scan(job: Job, settings: Struct, analysis: Slicing = Slicing(), draws: bool = False) -> Scan:  # noqa: B008
    """Resolve the reading, and make the task from its spec. A doubt that stands already is refused now."""
    reuse_memory()
    command, device = _compared(job.command) or job.command, job[Execution].device
    on_cluster = any(isinstance(each, Scaling) and each.scheduler for each in job.settings)
    with (backend := kernels.select("cpu" if on_cluster else device)).current():
        own: Any = settings if reads_on_card(command, backend) else with_host_arrays(settings)
        resolver, slicer = Resolver(command, own, analysis.by_table), None
        resolver.draws = draws
        if analysis.by:
            from evalcli.inputs.slices import Slicer

            slicer = Slicer(resolver, analysis.by)
        reading = resolve(resolver)
    if slicer:
        slicer.check(reading)
    check_targets(job.writes, map(str, reading.files))
    job[Strictness].check(doubt for doubt, outcomes in reading.doubts.items() if not outcomes)
    task = task_type(command)(reading.spec, device)
    outputs = [*reading.outputs, *task.outputs(settings)]
    keep: Keep = "summaries" if isinstance(analysis, Analysis) and analysis.confidence_interval else "nothing"
    return Scan(reading, task, job[Execution], slicer, keep, outputs, draws)
