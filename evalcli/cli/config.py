"""A YAML file of jobs, checked as a whole before any of them starts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalcli.api.jobs import Job, Option, options_of, parse_job
from evalcli.api.options import build, options_in
from evalcli.cli.config_values import ConfigFile, Entries, Entry, key_name, parse_override, resolve, with_item
from evalcli.errors import InputError, nearest, shorten
from evalcli.formats.yaml import read_yaml
from evalcli.reports.settings import ReportSettings
from evalcli.tasks import COMMANDS

JOB_COMMANDS = (*COMMANDS, "merge", *(f"compare {command}" for command in COMMANDS))


@dataclass(frozen=True)
class PlannedJob:
    name: str
    place: str
    job: Job


@dataclass(frozen=True)
class Config:
    path: str
    jobs: list[PlannedJob]
    reports: ReportSettings  # of the whole run


@dataclass
class _Draft:
    head: Entry  # the job's first line
    command: str
    entries: Entries

    @property
    def options(self) -> dict[str, Option]:
        return options_of(self.command)


def load_config(path: str, overrides: Sequence[str] = (), flags: Mapping[str, Any] = {}) -> Config:
    """`overrides` are the texts of --set, and `flags` the report options given on the command line."""
    file = ConfigFile(path, read_yaml(path))
    top = file.entries((), file.document.value, "the file")
    report_options = options_in(ReportSettings)
    for key, entry in top.items():
        if key not in (known := ["jobs", "defaults", *report_options]):
            hint = (
                "A job's setting goes in the job, or under defaults."
                if _is_setting(key)
                else nearest(key, known)
            )
            raise entry.error(f"unknown key {key!r}. {hint}")
    content = file.document.value or {}
    defaults = file.entries(("defaults",), content.get("defaults"), "defaults")
    drafts = _drafts(file, content.get("jobs"), defaults.pop("command", None))
    reports = {key: entry for key, entry in top.items() if key in report_options}
    shared = set()
    changes = [parse_override(text) for text in overrides]
    for key, entry in changes:
        if key.startswith("defaults.") and "defaults" not in drafts:
            defaults[key_name(key.removeprefix("defaults."))] = entry
    _apply_defaults(drafts, defaults)
    for key, entry in changes:
        if key_name(key) in report_options:
            reports[key_name(key)] = entry
        elif not key.startswith("defaults.") or "defaults" in drafts:
            shared |= _apply_override(drafts, key, entry)
    reports |= {key: Entry(value, "the command line") for key, value in flags.items()}

    jobs, problems = [], []
    for name, draft in drafts.items():
        # One baseline for the whole run is meant for the jobs that compare with it.
        baseline, drops = draft.entries.get("baseline"), draft.entries.get("max_drop")
        if not (drops and drops.value) and (baseline is defaults.get("baseline") or "baseline" in shared):
            draft.entries.pop("baseline", None)
        try:
            jobs.append(PlannedJob(name, draft.head.place, _job(name, draft)))
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    values = resolve(reports, report_options)
    try:
        return Config(path, jobs, build(ReportSettings, values))
    except InputError as error:
        raise _culprit(error, reports, Entry(None, path)).error(error) from None


def _is_setting(key: str) -> bool:
    return key == "command" or any(key in options_of(command) for command in JOB_COMMANDS)


def _drafts(file: ConfigFile, jobs: Any, default_command: Entry | None) -> dict[str, _Draft]:
    if not (jobs and isinstance(jobs, dict | list)):
        raise file.entry(("jobs",), None).error("expected `jobs:` with at least one job under it, by name.")
    drafts: dict[str, _Draft] = {}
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
            raise head.error(f"the job {name!r} has no `command`. {nearest('', JOB_COMMANDS)}")
        drafts[name] = _Draft(head, _command(command), entries)
    return drafts


def _command(entry: Entry) -> str:
    command = " ".join(str(entry.value).replace("_", "-").split())
    if command == "compare":
        raise entry.error("compare needs the command to compare with, as in `command: compare accuracy`.")
    if command not in JOB_COMMANDS:
        raise entry.error(f"unknown command {shorten(repr(entry.value))}. {nearest(command, JOB_COMMANDS)}")
    return command


def _apply_defaults(drafts: dict[str, _Draft], defaults: Entries) -> None:
    for key, entry in defaults.items():
        takers = [draft for draft in drafts.values() if key in draft.options]
        if not takers and not _is_setting(key):
            raise entry.error(f"no command has a setting {key!r}. {nearest(key, _keys(drafts))}")
        for draft in takers:
            draft.entries.setdefault(key, entry)


def _apply_override(drafts: dict[str, _Draft], key: str, entry: Entry) -> set[str]:
    """`KEY`, `JOB.KEY` or `jobs.JOB.KEY`, each perhaps with `.ITEM`. Returns the key if it is for every job."""
    owners = [
        (name, key.removeprefix(prefix))
        for name in sorted(drafts, key=len, reverse=True)
        for prefix in (f"{name}.", f"jobs.{name}.")
        if key.startswith(prefix)
    ]
    if owners:
        name, key = owners[0]
        drafts = {name: drafts[name]}
    first, dot, item = key.partition(".")
    setting = key_name(first)
    takers = [draft for draft in drafts.values() if setting in draft.options]
    if not takers and dot and not owners:
        wanted = item.partition(".")[0] if first == "jobs" else first
        raise entry.error(f"no job is named {wanted!r}. {nearest(wanted, drafts)}")
    if not takers:
        subject = f"the job {owners[0][0]!r} has no" if owners else "no job has a"
        raise entry.error(f"{subject} setting {setting!r}. {nearest(setting, _keys(drafts))}")
    for draft in takers:
        before = draft.entries.get(setting)
        draft.entries[setting] = with_item(before, draft.options[setting], item, entry) if dot else entry
    return set() if owners else {setting}


def _keys(drafts: dict[str, _Draft]) -> list[str]:
    return list(dict.fromkeys(key for draft in drafts.values() for key in draft.options))


def _job(name: str, draft: _Draft) -> Job:
    values = resolve(draft.entries, draft.options)
    try:
        return parse_job(draft.command, values, name)
    except InputError as error:
        raise _culprit(error, draft.entries, draft.head).error(f"job {name!r}: {error}") from None


def _culprit(error: InputError, entries: Entries, otherwise: Entry) -> Entry:
    """The entry that an error is about: the one that it carries, or else the first flag that it mentions."""
    keys = [getattr(error, "key", ""), *map(key_name, re.findall(r"--[a-z][a-z-]*", str(error)))]
    return next((entries[key] for key in keys if key in entries), otherwise)
