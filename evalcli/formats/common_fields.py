"""The columns that a folder's files have in common, and each file's values in those types."""

import numpy as np
from msgspec.structs import replace

from evalcli.columns import Column, is_list
from evalcli.errors import InputError, examples
from evalcli.formats.arrays.table import common_shape
from evalcli.formats.table import Field, Table
from evalcli.ragged import Ragged, Strings

NUMBERS = ("bool", "int", "float")  # each holds those before it


class TextOrNumbers(InputError):
    """A column is text in one file and numbers in another. Where types were guessed, it is text."""

    column: str


def agree(common: dict[str, Field], model: Table, table: Table) -> None:
    """Widen the `common` fields, which began as the model's, to hold the table's too."""
    own = dict(table.fields)
    for ours, theirs in ((common, own), (own, common)):
        empties = [field for field in ours.values() if field.stored == "null" and field.name not in theirs]
        for empty in empties:
            if keys := {name: field for name, field in theirs.items() if _stands_for(empty, name)}:
                del ours[empty.name]
                ours |= keys
    for lacking, known, having, names in ((table, own, model, common), (model, common, table, own)):
        if absent := [name for name in names if name not in known]:
            raise InputError(
                f"{lacking.name} has no column {examples(absent)}, but {having.name} has. "
                "The files of a folder must have the same columns; choose some with a quoted glob."
            )
    for name, new in own.items():
        old = common[name]
        if old == new and "null" not in (old.stored, new.stored):
            continue
        if _is_blank(new, old) or _is_blank(old, new):
            common[name] = old if _is_blank(new, old) else new
            continue
        numeric = old.kind in NUMBERS and new.kind in NUMBERS
        if len(old.shape) != len(new.shape) or (old.kind != new.kind and not numeric):
            fault = f"{table.name}: {name!r} holds {_kind(new)}, but in {model.name} {_kind(old)}."
            if old.shape or new.shape or "text" not in (old.kind, new.kind):
                raise InputError(fault)
            error = TextOrNumbers(fault)
            error.column = name
            raise error
        if old.class_names and new.class_names and old.class_names != new.class_names:
            raise InputError(f"{table.name}: {name!r} has other class names than in {model.name}.")
        wider = max(old, new, key=lambda field: NUMBERS.index(field.kind)) if numeric else old
        shape = common_shape(old.shape, new.shape)
        common[name] = replace(wider, shape=shape, class_names=old.class_names or new.class_names)


def _kind(field: Field) -> str:
    return field.kind + (f" of shape {field.shape} a row".replace("None", "any") if field.shape else "")


def _stands_for(field: Field, name: str) -> bool:
    """Whether `name` would be a key of the objects in a column, if this file had any."""
    return field.stored == "null" and name.startswith(f"{field.name}.")


def source_of(table: Table, name: str) -> str:
    fields = () if name in table.fields else table.fields.values()
    return next((field.name for field in fields if _stands_for(field, name)), name)


def _is_blank(field: Field, other: Field) -> bool:
    """Only nulls or empty lists, which say nothing against the other file's type."""
    return field.stored == "null" and len(field.shape) <= len(other.shape)


def blank(field: Field, depth: int, rows: int) -> Column:
    """Nulls of a field's type, `depth` levels within its lists."""
    offsets, missing = np.zeros(rows + 1, np.int64), np.ones(rows, bool)
    if None in field.shape[depth:] or (field.kind not in NUMBERS and depth < len(field.shape)):
        return Ragged(blank(field, depth + 1, 0), offsets, missing)
    if field.kind not in NUMBERS:
        return (Strings if field.kind == "text" else Ragged)(np.zeros(0, np.uint8), offsets, missing)
    shape = [rows, *(size or 0 for size in field.shape[depth:])]
    return np.zeros(shape, np.int64) if field.kind == "int" and not rows else np.full(shape, np.nan)


def conform(column: Column, own: Field, common: Field, depth: int = 0) -> Column:
    """One file's column with the kind of value that the folder's field has."""
    if own.kind == common.kind and own.stored != "null":
        return column
    if is_list(column):
        return Ragged(conform(column.values, own, common, depth + 1), column.offsets, column.missing)
    if own.stored == "null":
        return blank(common, depth, len(column))
    return column.astype(np.result_type(column.dtype, np.float64 if common.kind == "float" else np.int64))
