"""Class names, and labels of any type as checked class ids."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
from msgspec import Struct

from evalcli import limits
from evalcli.columns import Column, innermost, to_host, value_at
from evalcli.errors import InputError, examples, nearest
from evalcli.formats.table import Plan, Table
from evalcli.inputs.reading import Resolver
from evalcli.names import folded
from evalcli.ragged import Array, Strings
from evalcli.result import Evidence
from evalcli.samples import Where

IGNORED = -1
MISSING = -2  # an empty cell, a null or a NaN
_UNKNOWN = -3
# LABEL_3 is Hugging Face's name for class 3, and numpy.savetxt writes 3.0e+00.
_NUMBERED = re.compile(r"(?:LABEL_|class_)?(-?[0-9]{1,18})(?:\.0*)?|(-?[0-9]\.[0-9]+e\+0[0-9])")


def class_number(text: str) -> int | None:
    """The id that a text spells, if any."""
    if not (match := _NUMBERED.fullmatch(text.strip())):
        return None
    return int(match[1]) if match[1] else int(float(text)) if float(text).is_integer() else None


def plain_name(name: str) -> str:
    """Without outer spaces, and with accents stored in one way: macOS keeps them apart from their letters."""
    return normalize("NFC", name.strip())


def distinct_texts(table: Table, columns: Sequence[str], start: int = 0) -> set[str]:
    """Every value of some columns as text, from a pass over them."""
    texts = set[str]()
    pieces = (piece.load() for piece in table.pieces(columns, Plan(), start))
    for values in (innermost(column) for read in pieces for column in read.values()):
        if isinstance(values, Strings):
            texts.update(text.strip() for text in values.factorize()[1].tolist())
        else:
            texts.update(f"{value:.17g}" for value in np.unique(to_host(values)).tolist() if value == value)
        limits.check(len(texts), limits.CLASSES, "classes or more", table.name)
    return texts - {""}


def choose_names(resolver: Resolver, *declared: Sequence[str] | None) -> list[str] | None:
    """The names in id order: those of --classes, or else the first that a file declares."""
    given = load_class_names(resolver.settings.classes)
    names = given or list(next(filter(None, declared), ())) or None
    note_classes(resolver, names, "flag" if given else "file")
    return names


def note_classes(resolver: Resolver, names: Sequence[str] | None, by: Evidence) -> None:
    value = f"named {examples(names, 3)} ({len(names):,})" if names else "numbered, without names"
    resolver.decide("", "classes", value, by if names else "default", "--classes FILE")


def load_class_names(setting: Any) -> list[str] | None:
    """The names in a --classes setting: a file, a list, or a mapping from ids."""
    if setting is None:
        return None
    if isinstance(setting, str | os.PathLike):
        from evalcli.formats.text.class_names import read_class_names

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


class ClassSet(Struct, frozen=True, dict=True):
    count: int | None = None  # None: as many as occur
    names: Sequence[str] | None = None
    numbers_are_names: bool = False  # the label 5 is the class named "5", not class 5
    any_case: bool = False  # the names are column headers, which spreadsheets restyle

    @cached_property
    def by_folded_name(self) -> dict[str, int]:
        return ClassSet(None, [folded(name) for name in self.names or ()]).by_name if self.any_case else {}

    @cached_property
    def by_name(self) -> dict[str, int]:
        """Each name as it is and as a `plain_name`, unless that is several classes'."""
        found: dict[str, int] = {}
        for names in (list(map(plain_name, self.names or ())), self.names or ()):
            uses = Counter(names)
            found |= {name: index for index, name in enumerate(names) if uses[name] == 1}
        return found

    @cached_property
    def has_numbered_names(self) -> bool:
        return any(class_number(name) not in (None, index) for index, name in enumerate(self.names or ()))


def class_ids(
    values: Column, classes: ClassSet, where: Where, what: str, ignore: int | None = None, skip: bool = False
) -> Array:
    """One int64 id for each name, integer, whole float or flag in a flat column.

    `ignore` becomes IGNORED and, with `skip`, an absent value MISSING. Anything else is an error.
    """
    ids = ids_or_faults(values := to_host(values), classes, ignore)
    if ids.min(initial=0) < (least := MISSING if skip else IGNORED):
        message, *remedies = _explain(values, ids, index := int((ids < least).argmax()), classes, what)
        raise InputError(f"{where(index)}: {message}", *remedies)
    return ids


def ids_or_faults(values: Column, classes: ClassSet, ignore: int | None = None) -> Array:
    """As `class_ids`, with a negative number for each value that is no class."""
    count = limits.CLASSES if classes.count is None else classes.count
    if isinstance(values, Strings) or classes.numbers_are_names:
        return np.where((ids := _from_names(values, classes, ignore)) < count, ids, _UNKNOWN)
    plain = values.dtype.kind in "iub" and (ignore is None or not 0 <= ignore < count)
    if plain and int(values.min(initial=0)) >= 0 and int(values.max(initial=0)) < count:
        return np.asarray(values, np.int64)
    return _from_numbers(values, count, ignore)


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
        text in ("NA", "") or class_number(text) is not None for text in texts
    )

    def find(text: str) -> int:
        if text.strip() == str(ignore) and ignore is not None:
            return IGNORED
        for name in (text, plain_name(text)):
            if name in classes.by_name:
                return classes.by_name[name]
        if not text.strip() or (text == "NA" and among_numbers):
            return MISSING
        if classes.any_case and folded(text) in classes.by_folded_name:
            return classes.by_folded_name[folded(text)]
        number = class_number(text)
        return _UNKNOWN if number is None or number < 0 or classes.has_numbered_names else number

    return np.array([find(text) for text in texts], np.int64)[codes]


def _explain(values: Column, ids: Array, index: int, classes: ClassSet, what: str) -> list[str]:
    """The fault, and any remedies."""
    value, is_label = value_at(values, index), what == "label"
    if ids[index] == MISSING:
        advice = " Pass --on-invalid skip to leave out and count such rows." * is_label
        return [f"the {what} is missing.{advice}", *["--on-invalid skip"] * is_label]
    if isinstance(value, str) or classes.numbers_are_names:
        if not classes.names:
            advice = "Give the names in id order with --classes."
            return [f"the {what} {value!r} is a name, not a class id. {advice}", "--classes FILE"]
        if value in classes.names:
            return [f"the {what} {value!r} names several classes. Use ids, or distinct names in --classes."]
        return [f"the {what} {value!r} is not one of the classes. {nearest(str(value), classes.names)}"]
    if isinstance(value, float) and not value.is_integer():
        return [f"the {what} {value} is not a whole number; expected a class id."]
    count = classes.count or limits.CLASSES
    bounds = "of 0 or more" if classes.count is None and value < 0 else f"from 0 to {count - 1}"
    fault = f"the {what} is {value}; expected a class id {bounds}."
    if value == count and not (values == 0).any():
        return [f"{fault} The {what}s look 1-based; class ids start at 0."]
    if value == -1 and not (values == 0).any():
        return [f"{fault} If the classes are -1 and 1, write them alike on both sides, or as 0 and 1."]
    remedy = f"--ignore-index {value:.0f}"
    advice = f" If it marks what is not to be scored, pass {remedy}." * is_label
    return [fault + advice, *[remedy] * (value == -1)]
