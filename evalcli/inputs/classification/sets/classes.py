"""The classes of a multi-label run, and how each side's column numbers them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalcli import limits
from evalcli.errors import InputError, examples
from evalcli.inputs.classes import ClassSet, ids_or_faults, note_classes
from evalcli.inputs.classification.classes import are_names, doubt_spellings
from evalcli.inputs.classification.found import Found
from evalcli.inputs.classification.sets.batches import Form
from evalcli.inputs.classification.sets.cells import find_joining, split
from evalcli.inputs.classification.sets.columns import Kind
from evalcli.inputs.classification.wide import Wide
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Side
from evalcli.ragged import Array, Strings

_NOTHING = {"na", "n/a", "nan", "null", "none", "<na>", "-", "-1"}


class Held(NamedTuple):
    """One side's column, and the form of its rows."""

    found: Found
    kind: Kind
    width: int  # the classes, if each has a place in the row

    @property
    def lists_names(self) -> bool:
        return self.found.kind == "text" and not self.width

    @property
    def names(self) -> Sequence[str] | None:
        """Those that the file gives to its places or ids, unless they are just the ids."""
        names = self.found.wide.names if self.found.wide else self.found.class_names
        return None if not names or list(names) == list(map(str, range(len(names)))) else names


class Classes(NamedTuple):
    total: int
    names: list[str] | None
    forms: list[Form]  # of the predictions and of the labels
    stable: bool  # whether their ids are the same for any model


def find_classes(
    resolver: Resolver, predictions: Held, labels: Held, declared: Sequence[str] | None
) -> Classes:
    sides = predictions, labels
    names = list(declared or predictions.names or labels.names or ()) or None
    count = len(names or ()) or predictions.width or labels.width or None
    known = ClassSet(count, names, any_case=not declared)
    cells = [side.found.texts() if side.kind == "cells" else None for side in sides]

    def is_class(text: str) -> bool:
        return bool(ids_or_faults(Strings.of([text]), known)[0] >= 0)

    joins = [
        "no" if own is None else find_joining(resolver, side.found.side, own, is_class if count else None)
        for side, own in zip(sides, cells, strict=True)
    ]
    if count is None:
        seen = [
            side.found.texts() if own is None else {name for cell in own for name in split(cell, joined)}
            for side, own, joined in zip(sides, cells, joins, strict=True)
        ]
        names = _occurring(resolver, sides, seen)
        for side, joined, unknown in zip(sides, joins, (seen[0] - seen[1], seen[1]), strict=True):
            if side.kind == "cells" and joined == "no":
                _doubt_whole_cells(resolver, side.found.side, unknown)
        known = ClassSet(len(names), names, numbers_are_names=True)
    if not declared:
        note_classes(resolver, names, "name" if count else "values")
    limits.check(known.count or 0, limits.CLASSES, "classes", predictions.found.name)
    if not declared and labels.names and not predictions.names and not predictions.lists_names:
        _doubt_order(resolver, predictions, labels.names)
    forms = [
        _form(resolver, side, known, joined, bool(declared))
        for side, joined in zip(sides, joins, strict=True)
    ]
    by_id = forms[1].order is None and (
        bool(labels.width) or (labels.found.kind != "text" and not forms[1].classes.numbers_are_names)
    )
    return Classes(
        known.count or 0, names, forms, bool(declared) or not names or (by_id and not labels.names)
    )


def _occurring(resolver: Resolver, sides: Sequence[Held], seen: list[set[str]]) -> list[str]:
    """As scikit-learn's MultiLabelBinarizer, fitted on both sides."""
    predicted, true = (names - {str(resolver.sources["ignore_index"])} for names in seen)
    for side, own in zip(sides, (predicted, true), strict=True):
        if side.found.kind != "text":  # a number that is no id is then an error
            own -= {name for name in own if not name.isdecimal()}
    names = sorted(predicted | true)
    if all(name.removesuffix(".0").isdecimal() for name in names):
        names = sorted({name.removesuffix(".0") for name in names}, key=int)
    if not names:
        raise InputError(f"No row of {sides[1].found.name} names a class. Give the classes with --classes.")
    doubt_spellings(resolver, predicted, true)
    if nothing := [name for name in names if name.lower() in _NOTHING]:
        message = f"{nothing[0]!r} counts as a class. If it marks a row without any, leave those cells empty."
        resolver.doubt("class-names", message)
    return names


def _doubt_whole_cells(resolver: Resolver, side: Side, cells: set[str]) -> None:
    if cells and "joined" not in resolver.given(side.name):
        overrule = f"--read {side.name}.joined="
        message = f"Cells such as {max(sorted(cells), key=len)!r} were each read as one class."
        resolver.doubt(
            "class-names", f"{message} If a mark joins several, pass {overrule}MARK.", f"{overrule}no"
        )


def _doubt_order(resolver: Resolver, predictions: Held, names: Sequence[str]) -> None:
    """Sorted names are in the order that any tool would give them."""
    if list(names) != sorted(names) and not all(map(str.isdecimal, names)):
        message = f"{predictions.found.name} does not name its classes, which were taken to be in the"
        resolver.doubt(
            "class-order", f"{message} labels' order: {examples(names, 3)}. To be sure,", "--classes FILE"
        )


def _form(resolver: Resolver, side: Held, known: ClassSet, joined: str, declared: bool) -> Form:
    found, count, order = side.found, known.count or 0, _order(side, known)
    if side.width not in (0, count):
        what = "scores" if side.kind == "scores" else "0 or 1"
        advice = f" If its rows list class ids, pass --read {found.side.name}.sets=lists." * (
            side.kind == "flags" and not found.wide
        )
        raise InputError(
            f"There are {count:,} classes, but {found.name} has {what} for {side.width:,}.{advice}"
        )
    classes = known
    if order is not None and not side.lists_names:
        classes = ClassSet(len(order))
    elif known.names and not (side.width or known.numbers_are_names or found.kind == "text"):
        numbers = (
            are_names(resolver, found, known.names) if declared else all(map(str.isdecimal, known.names))
        )
        classes = ClassSet(count, known.names, numbers)
    empty_nulls = side.kind == "cells" or (side.kind == "lists" and "delimiter" in found.side.table.choices)
    return Form(found.role, side.kind, classes, None if side.lists_names else order, joined, empty_nulls)


def _order(side: Held, known: ClassSet) -> Array | None:
    """The class id of each of a side's own, if it names them in another order."""
    own, names = side.names, known.names
    if not own or not names or list(own) == list(names):
        return None
    places = list(map(str, range(len(own))))
    if ordered := Wide(places, list(own)).in_order_of(names):
        return np.argsort(list(map(int, ordered.columns)))
    if not side.found.wide and known.by_name.keys() >= set(own):
        return np.array([known.by_name[name] for name in own])
    if side.found.wide:
        strays = sorted(set(own) ^ set(names))
        raise InputError(
            f"{side.found.name} has columns for {len(own):,} classes, and there are {len(names):,}: "
            f"{examples(strays)} {'is' if len(strays) == 1 else 'are'} not in both. Choose the columns with "
            f"{side.found.side.flag} {side.found.role}=A,B,C."
        )
    return None
