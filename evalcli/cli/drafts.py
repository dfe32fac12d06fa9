"""A YAML file's jobs on the way to their settings: matrices, defaults and overrides."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from msgspec import UNSET, UnsetType

from evalcli.api.jobs import options_of
from evalcli.api.options import Option
from evalcli.cli.config_values import Entries, Entry, key_name, with_item
from evalcli.cli.matrix import axes_of, check_distinct, filled, named_cells
from evalcli.errors import nearest
from evalcli.result import Cell
from evalcli.tasks import COMMANDS

JOB_COMMANDS = (*COMMANDS, "merge", *(f"compare {command}" for command in COMMANDS))


@dataclass(eq=False)
class Draft:
    head: Entry  # the job's first line
    command: str
    entries: Entries
    matrix: Entry | None = None
    cell: Cell | UnsetType = UNSET  # if it is one of the matrix's jobs

    @property
    def options(self) -> dict[str, Option]:
        return options_of(self.command)


def settled(
    drafts: dict[str, Draft], defaults: Entries, changes: Sequence[tuple[str, Entry]]
) -> dict[str, Draft]:
    """Every job with all its settings. `changes` are those of --set."""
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
    return drafts


def is_setting(key: str) -> bool:
    return key == "command" or any(key in options_of(command) for command in JOB_COMMANDS)


def set_in_matrix(drafts: dict[str, Draft], key: str, entry: Entry) -> bool:
    """Whether it is `matrix.KEY` or `JOB.matrix.KEY`, which replaces that list."""
    match = re.fullmatch(r"(?:(?:jobs\.)?(.+)\.)?matrix\.([^.]+)", key)
    if not match or (not match[1] and "matrix" in drafts):  # a job may have that name
        return False
    matrices = [(own, own.matrix) for name, own in drafts.items() if own.matrix and match[1] in (None, name)]
    if match[1] and not matrices:
        return False
    if not (takers := [(draft, matrix) for draft, matrix in matrices if match[2] in axes_of(matrix)]):
        raise entry.error(f"no matrix has a key {match[2]!r}.")
    for draft, matrix in takers:
        draft.matrix = replace(entry, value=matrix.value | {match[2]: entry.value})
    return True


def _expanded(drafts: dict[str, Draft]) -> dict[str, Draft]:
    """With a matrix's jobs in its place."""
    every: dict[str, Draft] = {}
    for name, draft in drafts.items():
        for own, values in named_cells(name, draft.matrix) if draft.matrix else [(name, {})]:
            if own in every or (values and own in drafts):
                raise draft.head.error(f"two jobs would be named {own!r}. Rename one.")
            every[own] = replace(
                draft, entries=dict(draft.entries), cell=Cell(name, dict(values)) if values else UNSET
            )
    return every


def _apply_defaults(drafts: dict[str, Draft], defaults: Entries) -> None:
    for key, entry in defaults.items():
        takers = [draft for draft in drafts.values() if key in draft.options]
        if key == "matrix":
            raise entry.error("a matrix goes in a job. To share one, give it an anchor.")
        if not takers and not is_setting(key):
            raise entry.error(f"no command has a setting {key!r}. {nearest(key, _keys(drafts))}")
        for draft in (draft for draft in takers if key != "by" or not _is_comparison(draft)):
            draft.entries.setdefault(key, entry)


def _apply_override(drafts: dict[str, Draft], key: str, entry: Entry) -> None:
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
    drafts: dict[str, Draft], key: str, meant: Callable[[Draft], bool], optional: Entries | None = None
) -> None:
    """A shared value goes only to the jobs that it is `meant` for, if any has it or it is `optional`."""
    used = [draft.entries.get(key) for draft in drafts.values() if meant(draft)] + [(optional or {}).get(key)]
    for draft in drafts.values():
        if not meant(draft) and any(draft.entries.get(key) is entry for entry in used):
            draft.entries.pop(key, None)


def _is_comparison(draft: Draft) -> bool:
    return draft.command.startswith("compare")


def _compares(draft: Draft) -> bool:
    return "max_drop" in draft.entries and bool(draft.entries["max_drop"].value)


def _takes_scores(draft: Draft) -> bool:
    preset = (filled(draft.entries, draft.cell.values) if draft.cell else draft.entries).get("preset")
    return not draft.command.endswith("mean-iou") or bool(preset and str(preset.value).lower() == "binary")


def _fill(drafts: dict[str, Draft]) -> None:
    """Put each matrix's values into its jobs."""
    for _, group in groupby(drafts.values(), lambda draft: draft.cell and draft.cell.job):
        jobs = [(draft, draft.cell.values) for draft in group if draft.cell]
        for draft, values in jobs:
            draft.entries = filled(draft.entries, values)
        if jobs and (first := jobs[0][0]).matrix:
            check_distinct(first.matrix, ((values, draft.entries) for draft, values in jobs), first.options)


def _keys(drafts: dict[str, Draft]) -> list[str]:
    return list(dict.fromkeys(key for draft in drafts.values() for key in draft.options))
