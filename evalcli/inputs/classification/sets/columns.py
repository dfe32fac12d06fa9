"""Which columns hold each row's true and predicted classes, and in what form."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from evalcli.columns import as_ragged, is_list
from evalcli.errors import InputError
from evalcli.inputs.classification.columns import LABEL, PREDICTION, SCORES, SUBMITTED, no_labels
from evalcli.inputs.classification.found import Found
from evalcli.inputs.classification.ranked import find_pairs
from evalcli.inputs.classification.sets.cells import spelt_flags
from evalcli.inputs.classification.wide import Wide, find_wide, named_columns
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import NUMERIC, Role, Side
from evalcli.ragged import Ragged

# A score for each class; classes with their scores; 0 or 1 for each class; lists of ids or names; one cell.
Kind = Literal["scores", "pairs", "flags", "lists", "cells"]
_ROWS = 256
_ANY_NAME = "genres genre topics topic categories classes tags codes"


def _roomy(role: Role) -> Role:
    """A column of empty lists has no type."""
    return role._replace(
        fits=lambda field: (
            role.fits(field) or field.stored == "null" or (field.kind == "other" and bool(field.shape))
        )
    )


def find_columns(side: Side, labels_side: Side, names: Sequence[str] | None) -> tuple[Found, Found, bool]:
    """The predictions and the labels, and whether the predictions are classes with their scores."""
    separate, pairs = side is not labels_side, find_pairs(side)
    found = pairs or _named_predictions(side)
    labels = _labels(labels_side, names or (found.wide.names if found and found.wide else None), separate)
    names = names or (labels.wide.names if labels.wide else labels.class_names)
    return found or _other_predictions(side, names, separate), labels, bool(pairs)


def _asked(side: Side, role: Role) -> Found | None:
    if role.name not in side.overrides:
        return None
    if wide := find_wide(side, role.name):
        return Found.columns(side, role.name, wide)
    return Found.column(side, role.name, side.require(_roomy(role)))


def _named_predictions(side: Side) -> Found | None:
    if found := _asked(side, SCORES) or _asked(side, PREDICTION):
        return found
    if field := side.find(SCORES):
        return Found.column(side, "scores", field)
    if wide := find_wide(side, "scores"):
        return Found.columns(side, "scores", wide)
    if field := side.find(_roomy(PREDICTION)):
        return Found.column(side, "prediction", field)
    wide = find_wide(side, "prediction")
    return Found.columns(side, "prediction", wide) if wide else None


def _other_predictions(side: Side, names: Sequence[str] | None, separate: bool) -> Found:
    if wide := named_columns(side, names or ()):
        return _scores_or_flags(side, wide)
    numbers = _spare(side, *NUMERIC) if separate else _spare(side, "float")
    submitted = side.find(_apart_from(numbers, SUBMITTED)) if separate else None
    if field := submitted or side.only(_roomy(PREDICTION)):
        return Found.column(side, "prediction", field)
    if wide := (find_wide(side, "label") if separate else None) or _several(numbers):
        return _scores_or_flags(side, wide)
    raise side.missing(
        SCORES, ", 'scores=PREFIX*' for a column per class, or prediction=NAME for predicted sets"
    )


def _apart_from(columns: Sequence[str], role: Role) -> Role:
    """Among several columns of one kind, one that is named as the role, such as `target`, is a class."""
    fits = _roomy(role).fits
    return role._replace(fits=lambda field: fits(field) and not (columns[1:] and field.name in columns))


def _scores_or_flags(side: Side, wide: Wide) -> Found:
    whole = all(side.table.fields[column].kind in ("int", "bool") for column in wide.columns)
    return Found.columns(side, "prediction" if whole and _are_flags(side, *wide.columns) else "scores", wide)


def _spare(side: Side, *kinds: str) -> list[str]:
    return [field.name for field in side.spare() if field.kind in kinds and not field.shape]


def _several(columns: list[str]) -> Wide | None:
    return Wide(columns, columns) if columns[1:] else None


def _are_flags(side: Side, *columns: str) -> bool:
    """By most of their first values, so that a stray or unknown one is an error and not another reading."""
    heads = [side.head(name, _ROWS) for name in columns if side.table.fields[name].kind != "text"]
    values = np.concatenate(heads or [[]]).astype(float)
    values = values[~np.isnan(values)]
    return 2 * int(np.isin(values, (0, 1, -1, -100)).sum()) > len(values)


def _labels(side: Side, names: Sequence[str] | None, separate: bool) -> Found:
    if found := _asked(side, LABEL):
        return found
    if (wide := named_columns(side, names or ())) and _are_flags(side, *wide.columns):
        return Found.columns(side, "label", wide)
    flags = [name for name in _spare(side, *NUMERIC) if _are_flags(side, name)]
    role = _apart_from(flags, LABEL._replace(usual=(*LABEL.usual, _ANY_NAME)))
    if field := side.find(role) or (side.only(role) if separate else None):
        return Found.column(side, "label", field)
    if (wide := find_wide(side, "label")) and _are_flags(side, *wide.columns):
        return Found.columns(side, "label", wide)
    if separate and (wide := _several(flags)):
        return Found.columns(side, "label", wide)
    expected = LABEL._replace(expects="a list of classes, or 0 or 1 for each")
    raise no_labels(side, expected, separate, ", or 'label=PREFIX*' for a column per class")


def find_kind(resolver: Resolver, found: Found) -> tuple[Kind, int]:
    """With the number of classes, where each has a place in the row."""
    if found.wide:
        return "scores" if found.role == "scores" else "flags", len(found.chosen)
    field, fractions = found.side.column(found.role), found.role != "label" and found.kind == "float"
    if len(found.shape) > 1:
        raise InputError(f"{found.name}: each row has several axes; --multi-label takes one, of the classes.")
    if not field.shape and (found.role == "scores" or (fractions and not found.is_whole())):
        raise InputError(f"{found.name} has one score a row; --multi-label needs one for each class.")
    asked, padding = resolver.given(found.side.name).get("sets"), resolver.sources["ignore_index"]
    if found.kind == "text" and asked != "lists" and (width := _spelt_width(found, asked == "flags")):
        return "flags", width
    if not field.shape or found.kind not in NUMERIC:
        return "lists" if field.shape else "cells", 0
    rows = as_ragged(found.side.head(field.name, _ROWS))
    rows = rows if rows.missing is None else rows[np.flatnonzero(~rows.missing)]
    width = int(np.prod([size or _commonest_length(rows) for size in found.shape]))
    if fractions and not asked and found.is_whole():  # such floats are ids only where their number varies
        fractions = None not in found.shape and width > 0 and padding not in found.head()
    if found.role == "scores" or (fractions and not asked):
        return "scores", width
    if asked == "flags" or (not asked and (found.kind == "bool" or _is_flagged(rows, found, padding))):
        return "flags", width
    return "lists", 0


def _spelt_width(found: Found, asked: bool) -> int:
    """The classes, if most rows are text of equally many flags; else 0."""
    rows = found.side.head(found.chosen[0], _ROWS).tolist()
    widths = [
        len(spelt_flags(row if isinstance(row, str) else " ".join(map(str, row))) or ()) for row in rows
    ]
    width = int(np.bincount(widths).argmax())
    return width if width > 1 and (asked or widths.count(width) > 0.9 * len(widths)) else 0


def _commonest_length(rows: Ragged) -> int:
    return int(np.bincount(rows.lengths, minlength=1).argmax())


def _is_flagged(rows: Ragged, found: Found, padding: int | None) -> bool:
    """Rows of one length are lists only if none names a class twice, and some class is above 1."""
    if is_list(rows.values) or rows.values.ndim > 1:
        return True
    commonest = _commonest_length(rows)
    if commonest < 2:
        return False
    listed = [[value for value in row if value != padding] for row in rows.tolist()]
    if any(len(set(row)) < len(row) for row in listed):
        return bool(np.mean(rows.lengths == commonest) > 0.9)
    return None not in found.shape and bool(np.isin(found.head(), (0, 1)).all())
