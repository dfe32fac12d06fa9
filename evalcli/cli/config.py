"""A YAML file of jobs, checked as a whole before any of them starts."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from itertools import groupby
from typing import Any

from msgspec import UNSET, UnsetType

from evalcli.api.jobs import Job, options_of, parse_job
from evalcli.api.options import Option, OptionError, build, options_in
from evalcli.cli.config_values import ConfigFile, Entries, Entry, key_name, parse_override, resolve, with_item
from evalcli.cli.matrix import axes_of, check_distinct, filled, named_cells
from evalcli.errors import InputError, nearest, shorten
from evalcli.formats.text.yaml import read_yaml
from evalcli.reports.settings import ReportSettings
from evalcli.result import Cell
from evalcli.tasks import COMMANDS

JOB_COMMANDS = (*COMMANDS, "merge", *(f"compare {command}" for command in COMMANDS))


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


@dataclass(eq=False)
class _Draft:
    head: Entry  # the job's first line
    command: str
    entries: Entries
    matrix: Entry | None = None
    cell: Cell | UnsetType = UNSET  # if it is one of the matrix's jobs

    @property
    def options(self) -> dict[str, Option]:
        return options_of(self.command)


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
        elif not _set_in_matrix(drafts, key, entry):
            changes.append((key, entry))
    drafts = _expanded(drafts)
    _apply_defaults(drafts, defaults)
    for key, entry in changes:
        _apply_override(drafts, key, entry)
    _narrow(drafts, "baseline", _compares)
    _narrow(drafts, "output", lambda draft: draft.command != "mean-ap")
    _narrow(drafts, "by", lambda draft: not _is_comparison(draft))
    _narrow(drafts, "by_table", lambda draft: not _is_comparison(draft) or "by" in draft.entries, defaults)
    for key in ("score_type", "decision_threshold"):
        _narrow(drafts, key, _takes_scores)
    _fill(drafts)
    reports |= {key: Entry(value, "the command line") for key, value in flags.items()}
    return Config(path, _jobs(drafts), _reports(reports, path))


def _top_level(file: ConfigFile) -> Entries:
    """The report options there. Any other key but `jobs` and `defaults` is refused."""
    entries, options = file.entries((), file.document.value, "the file"), options_in(ReportSettings)
    known = ["jobs", "defaults", *options]
    for key, entry in entries.items():
        if key not in known:
            hint = "It goes in a job, or under defaults." if _is_setting(key) else nearest(key, known)
            raise entry.error(f"unknown key {key!r}. {hint}")
    return {key: entry for key, entry in entries.items() if key in options}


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
            raise _no_command(name, head, entries)
        matrix = entries.pop("matrix", None)
        drafts[name] = _Draft(head, _command(command), entries, matrix)
    return drafts


def _set_in_matrix(drafts: dict[str, _Draft], key: str, entry: Entry) -> bool:
    """Whether it is `matrix.KEY` or `JOB.matrix.KEY`, which replaces that list."""
    if not (match := re.fullmatch(r"(?:(?:jobs\.)?(.+)\.)?matrix\.([^.]+)", key)) or (
        "matrix" in drafts and not match[1]
    ):
        return False
    matrices = [(own, own.matrix) for name, own in drafts.items() if own.matrix and match[1] in (None, name)]
    if match[1] and not matrices:
        return False
    if not (takers := [(draft, matrix) for draft, matrix in matrices if match[2] in axes_of(matrix)]):
        raise entry.error(f"no matrix has a key {match[2]!r}.")
    for draft, matrix in takers:
        draft.matrix = replace(entry, value=matrix.value | {match[2]: entry.value})
    return True


def _expanded(drafts: dict[str, _Draft]) -> dict[str, _Draft]:
    """With a matrix's jobs in its place."""
    every: dict[str, _Draft] = {}
    for name, draft in drafts.items():
        for own, values in named_cells(name, draft.matrix) if draft.matrix else [(name, {})]:
            if own in every or (values and own in drafts):
                raise draft.head.error(f"two jobs would be named {own!r}. Rename one.")
            every[own] = replace(
                draft, entries=dict(draft.entries), cell=Cell(name, dict(values)) if values else UNSET
            )
    return every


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


def _apply_defaults(drafts: dict[str, _Draft], defaults: Entries) -> None:
    for key, entry in defaults.items():
        takers = [draft for draft in drafts.values() if key in draft.options]
        if key == "matrix":
            raise entry.error("a matrix goes in a job. To share one, give it an anchor.")
        if not takers and not _is_setting(key):
            raise entry.error(f"no command has a setting {key!r}. {nearest(key, _keys(drafts))}")
        for draft in (draft for draft in takers if key != "by" or not _is_comparison(draft)):
            draft.entries.setdefault(key, entry)


def _apply_override(drafts: dict[str, _Draft], key: str, entry: Entry) -> None:
    """`KEY`, `JOB.KEY` or `jobs.JOB.KEY`, each perhaps with `.ITEM`."""
    groups = {name: {name: draft} for name, draft in drafts.items()}
    for name, draft in drafts.items():
        if draft.cell:
            groups.setdefault(draft.cell.job, {})[name] = draft
    owners = [
        (name, key.removeprefix(prefix))
        for name in sorted(groups, key=len, reverse=True)
        for prefix in (f"{name}.", f"jobs.{name}.")
        if key.startswith(prefix)
    ]
    if owners:
        name, key = owners[0]
        drafts = groups[name]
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


def _narrow(
    drafts: dict[str, _Draft], key: str, meant: Callable[[_Draft], bool], optional: Entries | None = None
) -> None:
    """A shared value goes only to the jobs that it is `meant` for, if any has it or it is `optional`."""
    used = [draft.entries.get(key) for draft in drafts.values() if meant(draft)] + [(optional or {}).get(key)]
    for draft in drafts.values():
        if not meant(draft) and any(draft.entries.get(key) is entry for entry in used):
            draft.entries.pop(key, None)


def _is_comparison(draft: _Draft) -> bool:
    return draft.command.startswith("compare")


def _compares(draft: _Draft) -> bool:
    return "max_drop" in draft.entries and bool(draft.entries["max_drop"].value)


def _takes_scores(draft: _Draft) -> bool:
    preset = (filled(draft.entries, draft.cell.values) if draft.cell else draft.entries).get("preset")
    return not draft.command.endswith("mean-iou") or bool(preset and str(preset.value).lower() == "binary")


def _fill(drafts: dict[str, _Draft]) -> None:
    """Put each matrix's values into its jobs."""
    for _, group in groupby(drafts.values(), lambda draft: draft.cell and draft.cell.job):
        jobs = [(draft, draft.cell.values) for draft in group if draft.cell]
        for draft, values in jobs:
            draft.entries = filled(draft.entries, values)
        if jobs and (first := jobs[0][0]).matrix:
            check_distinct(first.matrix, ((values, draft.entries) for draft, values in jobs), first.options)


def _keys(drafts: dict[str, _Draft]) -> list[str]:
    return list(dict.fromkeys(key for draft in drafts.values() for key in draft.options))


def _jobs(drafts: dict[str, _Draft]) -> list[PlannedJob]:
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
