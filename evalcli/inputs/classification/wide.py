"""A column for each class, such as prob_cat and prob_dog, or pandas' get_dummies."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from os.path import commonprefix
from typing import NamedTuple

import numpy as np

from evalcli.errors import InputError, examples, nearest
from evalcli.inputs.roles import NUMERIC, Side, is_id_name
from evalcli.inputs.shapes import HEAD_ROWS
from evalcli.names import folded

_SCORE = "probability|probabilities|proba|prob|score|logit|confidence"
_PREFIXES = {
    "scores": rf"(?:(?:pred|predicted|class|label|y)[ _.])?(?:{_SCORE}|pred|prediction|output|class|p)s?",
    "prediction": r"(?:y_pred|predicted_label|pred_label|predicted|prediction|pred)s?",
    "label": r"(?:true_label|label|y_true|target|gold|true|is|y)s?",
}

_SUFFIXED = re.compile(rf"(.+)[ _.]({_SCORE})s?", re.IGNORECASE)
_MEANT_AS_NUMBER = re.compile(r"[-+.,0-9e% ]+|#.*|n/?a|nan", re.IGNORECASE)
_COUNTED = re.compile(r"(?:c|cls|class|col|column|field|label)[ _]?([0-9]+)", re.IGNORECASE)
# What follows the prefix in a column about the whole row, such as prob_max or pred_label.
_ABOUT_THE_ROW = (
    "max min mean sum std entropy margin top top1 pred predicted prediction label class id idx index name"
    " score prob proba probability conf confidence"
)
_SUMMARIES = set(_ABOUT_THE_ROW.split())
_POSITIVE_FIRST = [["true", "false"], ["yes", "no"], ["positive", "negative"], ["pos", "neg"]]
_BESIDE_NUMBERS = {"true", "correct", "target", "gt", "gold"}  # these can be classes too


class Wide(NamedTuple):
    columns: list[str]
    names: list[str]  # what is left of each column's name: its class

    @property
    def numbered(self) -> bool:
        return all(name.isdecimal() for name in self.names)

    @property
    def ends_positive(self) -> bool:
        """Whether it is two classes such as no and yes."""
        return [name.lower() for name in self.names[::-1]] in _POSITIVE_FIRST

    def in_order_of(self, names: Sequence[str]) -> "Wide | None":
        """The columns in the order of `names`, if those are their classes."""
        for spelling in (str, folded):
            places = {spelling(name): column for column, name in zip(self.columns, self.names, strict=True)}
            wanted = [spelling(name) for name in names]
            if len(places) == len(self.columns) and sorted(places) == sorted(wanted):
                return Wide([places[name] for name in wanted], list(names))
        return None


def find_wide(side: Side, role: str, classes: Callable[[], Iterable[str]] = list) -> Wide | None:
    """The user's list or pattern of columns for the role, or else the one group with a usual prefix.

    Columns of text are included, so that a stray word in one is an error rather than a class lost.
    `classes` gives the names that are known to be classes.
    """
    fields = {field.name: field for field in side.scalars(*NUMERIC, "text") if not field.is_index}
    if role in side.overrides:
        return _listed(side, side.overrides[role], list(fields))
    groups: dict[str, Wide] = defaultdict(lambda: Wide([], []))
    pattern = re.compile(rf"({_PREFIXES[role]})(?:[ _.:\-(\[]+(.+?)[)\]]?|(\d+))|()(\d+)", re.IGNORECASE)
    for column in fields:
        if role == "scores" and (match := _SUFFIXED.fullmatch(column)):
            group, name = "*" + match[2], match[1]
        elif match := pattern.fullmatch(column):
            group = match[1] or ""
            name = column[match.start(2) :] if _unbracketed(match) else match[2] or match[3] or match[5]
        elif role == "scores" and _COUNTED.fullmatch(column):
            group, name = column.rstrip("0123456789"), column
        else:
            continue
        if fields[column].kind == "text" and not name.isdecimal() and _holds_words(side, column):
            continue
        groups[group.lower()].columns.append(column)
        groups[group.lower()].names.append(name)
    wanted = ("float",) if role == "scores" else NUMERIC
    found = [_classes_only(side, group, classes) for group in groups.values()]
    found = [group for group in found if len(group.columns) > 1]
    found = [group for group in found if any(fields[column].kind in wanted for column in group.columns)]
    if len(found) > 1:
        raise InputError(
            f"{side.table.name}: the groups of columns that start at "
            f"{examples(group.columns[0] for group in found)} could each be the {role}. Choose one with "
            f"{side.flag} '{role}=PREFIX*'."
        )
    return _sorted(found[0]) if found else None


def _holds_words(side: Side, column: str) -> bool:
    return not any(map(_MEANT_AS_NUMBER.fullmatch, side.head(column, HEAD_ROWS).tolist()))


def add_up(side: Side, columns: Sequence[str]) -> bool:
    if any(side.table.fields[column].kind == "text" for column in columns):
        return False
    return bool(np.allclose(sum(side.table.read(columns, HEAD_ROWS).values()), 1, atol=0.01))


def _classes_only(side: Side, group: Wide, classes: Callable[[], Iterable[str]]) -> Wide:
    """Without columns such as prob_max, unless they are classes' or the row needs them to add up to 1."""
    plain = not any(
        _COUNTED.fullmatch(name) or folded(name) in _SUMMARIES | _BESIDE_NUMBERS for name in group.names
    )
    if plain or len(group.names) < 2:
        return group
    known = set(map(folded, classes()))
    counted = [_COUNTED.fullmatch(name) for name in group.names]
    if not known.issuperset(folded(match[0]) for match in counted if match):
        names = [match[1] if match else name for match, name in zip(counted, group.names, strict=True)]
        group = Wide(group.columns, names)
    numbered = all(name.isdecimal() or folded(name) in _SUMMARIES | _BESIDE_NUMBERS for name in group.names)
    others = (_SUMMARIES | _BESIDE_NUMBERS if numbered else _SUMMARIES) - known
    kept = [index for index, name in enumerate(group.names) if folded(name) not in others]
    fewer = Wide([group.columns[index] for index in kept], [group.names[index] for index in kept])
    return (
        group if fewer != group and add_up(side, group.columns) and not add_up(side, fewer.columns) else fewer
    )


def class_of_column(column: str) -> str:
    """What is left of a name such as prob_cat, p(cat) or cat_score without the word for a score."""
    match = _SUFFIXED.fullmatch(column) or re.fullmatch(
        rf"{_PREFIXES['scores']}(?:[\W_]+|(?=\d))(.+)", column, re.IGNORECASE
    )
    return match[1] if match else column


def _unbracketed(match: re.Match[str]) -> bool:
    """Whether a closing bracket at the end belongs to the class, as in `p_crane (bird)`."""
    return bool(match[2]) and match.string[match.start(2) - 1] not in "(["


def named_columns(side: Side, names: Sequence[str]) -> Wide | None:
    """Columns that are simply named after the classes."""
    wanted = {folded(name) for name in names}
    columns = [field.name for field in side.free() if not field.shape and folded(field.name) in wanted]
    return Wide(columns, columns).in_order_of(names) if len(columns) > 1 else None


def pattern_of(side: Side, role: str, wide: Wide) -> str:
    """What --column would take to give just these columns and classes; empty if nothing does."""
    start, end = commonprefix(wide.columns), commonprefix([name[::-1] for name in wide.columns])[::-1]  # noqa: RUF071
    free = [field.name for field in side.table.fields.values() if not (field.shape or field.is_index)]
    for pattern in (f"{start}*{end}", ",".join(wide.columns)):
        with suppress(InputError):
            if pattern != "*" and _listed(side, pattern, free) == wide:
                return pattern
    return ""


def _listed(side: Side, wanted: str, free: Sequence[str]) -> Wide | None:
    if side.named(wanted) or not ("," in wanted or "*" in wanted):
        return None
    columns = []
    for pattern in map(str.strip, wanted.split(",")):
        matches = [column for column in free if column == pattern or fnmatchcase(column, pattern)]
        if pattern == "*":
            fields = (side.table.fields[column] for column in matches)
            matches = [field.name for field in fields if field.kind == "float" or not is_id_name(field.name)]
        if not matches:
            raise InputError(f"{side.table.name}: no column {pattern!r}. {nearest(pattern, free)}")
        columns += matches
    if wanted.count("*") == 1 and "," not in wanted:
        before, after = wanted.split("*")
        return _sorted(Wide(columns, [column.removeprefix(before).removesuffix(after) for column in columns]))
    shared = commonprefix(columns)  # noqa: RUF071
    cut = len(re.sub(r"[^\W_]*$", "", shared))
    wide = Wide(columns, [column[cut:] for column in columns])
    return wide if "," in wanted else _sorted(wide)


def _sorted(wide: Wide) -> Wide:
    """Numbered columns go by their numbers: sorting as text puts 10 before 2. Class 1 is the positive."""
    if [name.lower() for name in wide.names] in _POSITIVE_FIRST:
        return Wide(wide.columns[::-1], wide.names[::-1])
    if not wide.numbered:
        return wide
    order = sorted(range(len(wide.names)), key=lambda index: int(wide.names[index]))
    return Wide([wide.columns[index] for index in order], [str(int(wide.names[index])) for index in order])
