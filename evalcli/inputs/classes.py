"""Class names, and labels of any type as checked class ids."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np

from evalcli import limits
from evalcli.columns import Column, to_host, value_at
from evalcli.errors import InputError, nearest
from evalcli.inputs.roles import loose
from evalcli.ragged import Array, Strings

Where: TypeAlias = Callable[[int], str]  # a value's place in a column -> its file and row

IGNORED = -1
MISSING = -2  # an empty cell, a null or a NaN
_UNKNOWN = -3
# LABEL_3 is Hugging Face's name for class 3.
_NUMBERED = re.compile(r"(?:LABEL_|class_)?([0-9]{1,18})(?:\.0*)?")


def load_class_names(setting: Any) -> list[str] | None:
    """The names in a --classes setting: a file, a list, or a mapping from ids."""
    if setting is None:
        return None
    if isinstance(setting, str | os.PathLike):
        from evalcli.formats.class_names import read_class_names

        return read_class_names(os.fspath(setting))
    if isinstance(setting, Mapping):
        by_id = {str(key): name for key, name in setting.items()}
        if by_id.keys() != {str(index) for index in range(len(by_id))}:
            raise InputError("classes: expected a mapping whose keys are the ids from 0, with no gaps.")
        setting = [by_id[str(index)] for index in range(len(by_id))]
    names = [str(name) for name in setting]
    if not names:
        raise InputError("classes: the list is empty.")
    limits.check(len(names), limits.CLASSES, "classes", "classes")
    return names


def class_name(names: Sequence[str] | None, index: int) -> str:
    return names[index] if names else str(index)


@dataclass(frozen=True)
class ClassSet:
    count: int | None = None  # None: as many as occur
    names: Sequence[str] | None = None
    numbers_are_names: bool = False  # the label 5 is the class named "5", not class 5
    any_case: bool = False  # the names are column headers, which spreadsheets restyle

    @cached_property
    def by_loose_name(self) -> dict[str, int]:
        return ClassSet(None, [loose(name) for name in self.names or ()]).by_name if self.any_case else {}

    @cached_property
    def by_name(self) -> dict[str, int]:
        uses = Counter(self.names or ())
        return {name: index for index, name in enumerate(self.names or ()) if uses[name] == 1}

    @cached_property
    def has_numbered_names(self) -> bool:
        matches = map(_NUMBERED.fullmatch, self.names or ())
        return any(match and int(match[1]) != index for index, match in enumerate(matches))


def class_ids(
    values: Column,
    classes: ClassSet,
    where: Where,
    what: str = "label",
    *,
    ignore: int | None = None,
    missing_ok: bool = False,
) -> Array:
    """One int64 id for each name, integer, whole float or flag in a flat column.

    `ignore` becomes IGNORED and, with `missing_ok`, an absent value MISSING. Anything else is an error.
    """
    values = to_host(values)
    count = limits.CLASSES if classes.count is None else classes.count
    if isinstance(values, Strings) or classes.numbers_are_names:
        ids = _from_names(values, classes, ignore)
    else:
        if (
            values.dtype.kind in "iub"
            and not (ignore is not None and 0 <= ignore < count)
            and _within(values, count)
        ):
            return np.asarray(values, np.int64)
        ids = _from_numbers(values, count, ignore)
    bad = (ids >= count) | (ids < (MISSING if missing_ok else IGNORED))
    if bad.any():
        index = int(bad.argmax())
        raise InputError(f"{where(index)}: {_explain(values, ids, index, classes, what)}")
    return ids


def _within(values: Array, count: int) -> bool:
    return not len(values) or (int(values.min()) >= 0 and int(values.max()) < count)


def _from_numbers(values: Array, count: int, ignore: int | None) -> Array:
    if values.dtype.kind != "i" or values.dtype.itemsize < 8:
        values = values.astype(np.float64)
    usable = (values >= 0) & (values < count)
    if values.dtype.kind == "f":
        usable &= values == np.floor(values)
    ids = np.where(usable, values, _UNKNOWN).astype(np.int64)
    ids[values != values] = MISSING
    if ignore is not None:
        ids[values == ignore] = IGNORED
    return ids


def _from_names(values: Column, classes: ClassSet, ignore: int | None) -> Array:
    if isinstance(values, Strings):
        codes, distinct = values.factorize()
        texts = distinct.tolist()
    else:
        numbers, codes = np.unique(values.astype(np.float64), return_inverse=True)
        texts = ["" if np.isnan(number) else f"{number:.17g}" for number in numbers]

    # R writes NA for a missing number.
    among_numbers = not classes.names and all(
        text in ("NA", "") or _NUMBERED.fullmatch(text) for text in texts
    )

    def find(text: str) -> int:
        if text.strip() == str(ignore) and ignore is not None:
            return IGNORED
        # macOS stores the accents in a folder's name apart from their letters.
        for name in (text, bare := text.strip(), normalize("NFC", bare), normalize("NFD", bare)):
            if name in classes.by_name:
                return classes.by_name[name]
        if not text.strip() or (text == "NA" and among_numbers):
            return MISSING
        if classes.any_case and loose(text) in classes.by_loose_name:
            return classes.by_loose_name[loose(text)]
        numbered = _NUMBERED.fullmatch(text.strip())
        return int(numbered[1]) if numbered and not classes.has_numbered_names else _UNKNOWN

    return np.array([find(text) for text in texts], np.int64)[codes]


def _explain(values: Column, ids: Array, index: int, classes: ClassSet, what: str) -> str:
    value = value_at(values, index)
    if ids[index] == MISSING:
        advice = " Pass --on-invalid skip to leave out and count such rows." if what == "label" else ""
        return f"the {what} is missing.{advice}"
    if isinstance(value, str) or classes.numbers_are_names:
        if not classes.names:
            return (
                f"the {what} {value!r} is a name, not a class id. Give the names in id order with --classes."
            )
        if value in classes.names:
            return f"the {what} {value!r} names several classes. Use ids, or distinct names in --classes."
        return f"the {what} {value!r} is not one of the classes. {nearest(str(value), classes.names)}"
    if isinstance(value, float) and not value.is_integer():
        return f"the {what} {value} is not a whole number; expected a class id."
    count = classes.count or limits.CLASSES
    if value == count and not (values == 0).any():
        advice = f" The {what}s look 1-based; class ids start at 0."
    else:
        advice = (
            f" If it marks what is not to be scored, pass --ignore-index {value:.0f}."
            if what == "label"
            else ""
        )
    bounds = "of 0 or more" if classes.count is None and value < 0 else f"from 0 to {count - 1}"
    return f"the {what} is {value}; expected a class id {bounds}.{advice}"
