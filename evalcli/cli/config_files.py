"""How the files of a run's jobs bear on each other."""

import os
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from evalcli.api.jobs import Job
from evalcli.api.targets import check_targets, is_device
from evalcli.cli.config import Config
from evalcli.errors import InputError
from evalcli.formats.listing import list_files, split_member
from evalcli.reports.settings import STDOUT, ReportSettings, is_step_summary
from evalcli.urls import STANDARD_STREAM, is_url, real_path


def check_files(config: Config) -> None:
    """No file is written twice, and none is written once it has been read. Later jobs may read it."""
    writers: dict[str, str] = {}
    reads = {config.path: "this file"}
    jobs = [(planned.place, f"job {planned.name!r}", planned.job) for planned in config.jobs]
    steps = [(place, who, job.reads, job.writes, job[ReportSettings]) for place, who, job in jobs]
    reports = [path for path in config.reports.targets().values() if path != STDOUT]
    steps.append((config.path, "the whole run", [], reports, config.reports))
    for place, who, inputs, outputs, settings in steps:
        reads |= dict.fromkeys(inputs, f"an input of {who}")
        try:
            check_targets(outputs, [])
            for path in [*outputs, *{STDOUT} & set(settings.targets().values())]:
                if is_device(path) or is_step_summary(path):
                    continue
                first = writers.setdefault(path if path == STDOUT else real_path(path), who)
                if first != who:
                    target = "to standard output" if path == STDOUT else path
                    raise InputError(f"{first} and {who} both write {target}; give each its own file.")
                for source, what in reads.items():
                    if _replaces(path, source):
                        raise InputError(f"{who} would overwrite {path}, {what}. Choose another path.")
        except InputError as error:
            raise InputError(f"{place}: {error}") from None


def handed_over(earlier: Job, later: Job) -> Iterator[str]:
    """The outputs of one job that the other reads."""
    return (path for path in earlier.writes if any(_covers(source, path) for source in later.reads))


def missing_inputs(job: Job, earlier: list[Job]) -> Iterator[str]:
    """Those that are not there now, and that no earlier job will write."""
    for source in (source for source in job.reads if source != STANDARD_STREAM):
        try:
            split_member(source)[0].files()
        except InputError:
            if not any(_covers(source, path) for other in earlier for path in other.writes):
                yield source


def _covers(source: str, path: str) -> bool:
    """Whether a file, a folder or a glob takes in this path, which need not exist yet."""
    if source == STANDARD_STREAM:
        return False
    source, path = real_path(split_member(source)[0].name), real_path(path)
    shorter, longer = sorted((os.path.join(source, ""), os.path.join(path, "")), key=len)
    return longer.startswith(shorter) or fnmatchcase(path, source)


def _replaces(path: str, source: str) -> bool:
    if STANDARD_STREAM in (path, source) or is_url(path) != is_url(source):
        return False
    file = split_member(source)[0].name
    if real_path(path) == real_path(file):
        return True
    with suppress(InputError, OSError):  # an input that cannot be listed fails its own job
        if is_url(path) and _covers(source, path):
            return real_path(path) in (found.url for found in list_files(file).files)
        if os.path.isfile(path) and (os.path.isfile(file) or _covers(source, path)):
            return any(os.path.samefile(path, found.path) for found in list_files(file).files)
    return False
