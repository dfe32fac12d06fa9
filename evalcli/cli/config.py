"""A YAML file of jobs, checked as a whole before any of them starts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Any

from msgspec import UnsetType

from evalcli.api.jobs import Job, parse_job
from evalcli.api.options import OptionError, build, options_in
from evalcli.cli.config_values import ConfigFile, Entries, Entry, key_name, parse_override, resolve
from evalcli.cli.drafts import JOB_COMMANDS, Draft, is_setting, set_in_matrix, settled
from evalcli.errors import InputError, nearest, shorten
from evalcli.formats.text.yaml import read_yaml
from evalcli.reports.settings import ReportSettings
from evalcli.result import Cell
from evalcli.tasks import COMMANDS


@dataclass(frozen=True)
class PlannedJob:
    name: str
    place: str
    job: Job
    cell: Cell | UnsetType


@dataclass(frozen=True)
class Config:
    path: str
    jobs: list[PlannedJob]
    reports: ReportSettings  # of the whole run


def load_config(path: str, overrides: Sequence[str], flags: Mapping[str, Any]) -> Config:
    """`overrides` are the texts of --set, and `flags` the report options given on the command line."""
    file = ConfigFile(path, read_yaml(path))
    reports = _top_level(file)
    content = file.document.value or {}
    defaults = file.entries(("defaults",), content.get("defaults"), "defaults")
    drafts = _drafts(file, content.get("jobs"), defaults.pop("command", None))
    changes = []
    for key, entry in map(parse_override, overrides):
        if key_name(key) in options_in(ReportSettings):
            reports[key_name(key)] = entry
        elif key.startswith("defaults.") and "defaults" not in drafts:
            defaults[key_name(key.removeprefix("defaults."))] = entry
        elif not set_in_matrix(drafts, key, entry):
            changes.append((key, entry))
    reports |= {key: Entry(value, "the command line") for key, value in flags.items()}
    return Config(path, _jobs(settled(drafts, defaults, changes)), _reports(reports, path))


def _top_level(file: ConfigFile) -> Entries:
    """The report options there. Any other key but `jobs` and `defaults` is refused."""
    entries, options = file.entries((), file.document.value, "the file"), options_in(ReportSettings)
    known = ["jobs", "defaults", *options]
    for key, entry in entries.items():
        if key not in known:
            hint = "It goes in a job, or under defaults." if is_setting(key) else nearest(key, known)
            raise entry.error(f"unknown key {key!r}. {hint}")
    return {key: entry for key, entry in entries.items() if key in options}


def _drafts(file: ConfigFile, jobs: Any, default_command: Entry | None) -> dict[str, Draft]:
    if not (jobs and isinstance(jobs, dict | list)):
        raise file.entry(("jobs",), None).error("expected `jobs:` with at least one job under it, by name.")
    drafts: dict[str, Draft] = {}
    for key, body in jobs.items() if isinstance(jobs, dict) else enumerate(jobs):
        head = file.entry(("jobs", key), None)
        entries = file.entries(("jobs", key), body, "a job")
        name = key if isinstance(key, str) else entries.pop("name", head).value
        if not (name and isinstance(name, str)):
            raise head.error("this job has no name; give it `name: ...`.")
        if name in drafts:
            raise head.error(f"the job {name!r} is given twice; it is also at {drafts[name].head.place}.")
        command = entries.pop("command", default_command)
        if command is None:
            raise _no_command(name, head, entries)
        matrix = entries.pop("matrix", None)
        drafts[name] = Draft(head, _command(command), entries, matrix)
    return drafts


def _no_command(name: str, head: Entry, entries: Entries) -> InputError:
    for key in get_close_matches("command", entries, n=1):
        return entries[key].error(f"unknown key {key!r}. Did you mean 'command'?")
    return head.error(f"the job {name!r} needs a `command`: {', '.join(COMMANDS)}, merge or compare COMMAND.")


def _command(entry: Entry) -> str:
    command = " ".join(str(entry.value).replace("_", "-").split())
    if command == "compare":
        raise entry.error("compare needs the command to compare with, as in `command: compare accuracy`.")
    if command not in JOB_COMMANDS:
        raise entry.error(f"unknown command {shorten(repr(entry.value))}. {nearest(command, JOB_COMMANDS)}")
    return command


def _jobs(drafts: dict[str, Draft]) -> list[PlannedJob]:
    """Every job's first fault is told at once."""
    jobs, problems = [], dict[tuple[str, str], str]()
    for name, draft in drafts.items():
        values, place = resolve(draft.entries, draft.options), draft.head.place
        try:
            jobs.append(PlannedJob(name, place, parse_job(draft.command, values, name), draft.cell))
        except InputError as error:
            entry = draft.entries.get(_culprit(error, values, partial(parse_job, draft.command)), draft.head)
            # The jobs of a matrix mostly share their faults.
            problems.setdefault(
                (draft.cell.job if draft.cell else name, str(error)), f"{entry.place}: job {name!r}: {error}"
            )
    if problems:
        raise InputError("\n".join(problems.values()))
    return jobs


def _reports(entries: Entries, path: str) -> ReportSettings:
    values = resolve(entries, options_in(ReportSettings))
    try:
        return build(ReportSettings, values)
    except InputError as error:
        key = _culprit(error, values, partial(build, ReportSettings))
        raise InputError(f"{entries[key].place if key in entries else path}: {error}") from None


def _culprit(error: InputError, values: Mapping[str, Any], parse: Callable[[Any], object]) -> str:
    """The key that an error carries, or else the first one without which it is gone; empty if none is."""
    if isinstance(error, OptionError):
        return error.key
    for key in values:
        try:
            parse({other: value for other, value in values.items() if other != key})
        except InputError as rest:
            if isinstance(rest, OptionError) or rest.args == error.args:
                continue
        return key
    return ""
