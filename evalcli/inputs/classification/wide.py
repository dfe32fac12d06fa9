"""A column for each class, such as prob_cat and prob_dog, or pandas' get_dummies."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from os.path import commonprefix
from typing import NamedTuple

from evalcli.errors import InputError, examples, nearest
from evalcli.inputs.roles import NUMERIC, Side, loose

SCORE_PREFIXES = r"(?:(?:pred|predicted|class)[ _.])?(?:probability|probabilities|proba|prob|score|logit|pred|prediction|output|confidence|class|p)s?"
LABEL_PREFIXES = r"(?:true_label|label|y_true|target|gold|true|is|y)s?"


class Wide(NamedTuple):
    columns: list[str]
    names: list[str]  # what is left of each column's name: its class

    @property
    def numbered(self) -> bool:
        return all(name.isdecimal() for name in self.names)

    def in_order_of(self, names: Sequence[str]) -> "Wide | None":
        """The columns in the order of `names`, if those are their classes."""
        for spelling in (str, loose):
            places = {spelling(name): column for column, name in zip(self.columns, self.names, strict=True)}
            wanted = [spelling(name) for name in names]
            if len(places) == len(self.columns) and sorted(places) == sorted(wanted):
                return Wide([places[name] for name in wanted], list(names))
        return None


def find_wide(side: Side, role: str, prefixes: str) -> Wide | None:
    """The user's list or pattern of columns for the role, or else the one group with a usual prefix."""
    numeric = [
        field.name
        for field in side.free()
        if field.kind in NUMERIC and not field.shape and not field.is_index
    ]
    if role in side.overrides:
        return _listed(side, role, numeric)
    groups: dict[str, list[tuple[str, str]]] = defaultdict(list)
    pattern = re.compile(rf"({prefixes})(?:[ _.:\-(\[]+(.+?)[)\]]?|(\d+))|()(\d+)", re.IGNORECASE)
    for column in numeric:
        if match := pattern.fullmatch(column):
            name = match[2] or match[3] or match[5]
            groups[(match[1] or "").lower()].append(
                (column, column[match.start(2) :] if _unbracketed(match) else name)
            )
    found = [group for group in groups.values() if len(group) > 1]
    if len(found) > 1:
        raise InputError(
            f"{side.table.name}: the groups of columns that start at {examples(group[0][0] for group in found)} "
            f"could each be the {role}. Choose one with {side.flag} '{role}=PREFIX*'."
        )
    return _sorted(Wide(*map(list, zip(*found[0], strict=True)))) if found else None


def _unbracketed(match: re.Match[str]) -> bool:
    """Whether a closing bracket at the end belongs to the class, as in `p_crane (bird)`."""
    return bool(match[2]) and match.string[match.start(2) - 1] not in "(["


def named_columns(side: Side, names: Sequence[str]) -> Wide | None:
    """Columns that are simply named after the classes."""
    wanted = {loose(name) for name in names}
    columns = [f.name for f in side.free() if f.kind in NUMERIC and not f.shape and loose(f.name) in wanted]
    return Wide(columns, columns).in_order_of(names) if len(columns) > 1 else None


def _listed(side: Side, role: str, numeric: Sequence[str]) -> Wide | None:
    wanted = side.overrides[role]
    if side.named(wanted) or not ("," in wanted or "*" in wanted):
        return None
    columns = []
    for pattern in map(str.strip, wanted.split(",")):
        matches = [column for column in numeric if column == pattern or fnmatchcase(column, pattern)]
        if not matches:
            raise InputError(f"{side.table.name}: no numeric column {pattern!r}. {nearest(pattern, numeric)}")
        columns += matches
    shared = commonprefix(columns)
    cut = (
        wanted.index("*")
        if wanted.endswith("*") and "," not in wanted
        else len(re.sub(r"[^\W_]*$", "", shared))
    )
    wide = Wide(columns, [column[cut:] for column in columns])
    return wide if "," in wanted else _sorted(wide)


def _sorted(wide: Wide) -> Wide:
    """Numbered columns go by their numbers: sorting as text puts 10 before 2."""
    if not wide.numbered:
        return wide
    order = sorted(range(len(wide.names)), key=lambda index: int(wide.names[index]))
    return Wide([wide.columns[index] for index in order], [str(int(wide.names[index])) for index in order])
