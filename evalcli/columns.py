"""Named columns, the form in which data passes between layers.

A column has one entry per row along its first axis: a NumPy array, a `Ragged`, `Strings`, or a
format's own type. Each has `len`, `nbytes`, and indexing by a slice or by row numbers.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from evalcli.ragged import Array, Ragged, Rows, Strings, join_offsets

Column: TypeAlias = Any
Columns: TypeAlias = dict[str, Column]
C = TypeVar("C")


def row_count(columns: Mapping[str, Column]) -> int:
    return len(next(iter(columns.values()))) if columns else 0


def take(columns: Mapping[str, Column], rows: Rows) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def concat(parts: Sequence[Mapping[str, Column]]) -> Columns:
    return {name: concat_column([part[name] for part in parts]) for name in parts[0]}


def concat_column(parts: Sequence[Column]) -> Column:
    parts = [part for part in parts if len(part)] or parts[:1]
    first = parts[0]
    if len(parts) == 1:
        return first
    if hasattr(first, "concat"):
        return first.concat(parts)
    if any(isinstance(part, Strings) for part in parts):
        parts = [as_strings(part) for part in parts]
    elif any(isinstance(part, Ragged) or part.shape[1:] != first.shape[1:] for part in parts):
        parts = [as_ragged(part) for part in parts]
    else:
        return np.concatenate(parts)
    return type(parts[0])(concat_column([part.values for part in parts]), *join_offsets(parts))


def as_ragged(column: Column) -> Ragged:
    """A (rows, n, ...) array as lists of n; a ragged column as it is."""
    if isinstance(column, Ragged):
        return column
    rows, width = column.shape[:2] if column.ndim > 1 else (len(column), 1)
    return Ragged(column.reshape(rows * width, *column.shape[2:]), np.arange(rows + 1) * width)


def as_strings(column: Column) -> Strings:
    """Text as it is, and numbers as text, with whole floats written as integers."""
    if isinstance(column, Strings):
        return column
    return Strings.of(
        str(int(value) if isinstance(value, float) and value.is_integer() else value)
        for value in column.tolist()
    )


def is_list(column: Column) -> bool:
    return isinstance(column, Ragged) and not isinstance(column, Strings)


def flat(column: Column) -> Column:
    """The values of a list column; any other column as it is."""
    return column.values if is_list(column) else column


def map_values(column: Column, table: Column) -> Column:
    """A column of ids, or of lists of them, with each looked up in `table`."""
    return column.with_values(table[column.values]) if is_list(column) else table[column]


def innermost(column: Column) -> Column:
    return innermost(column.values) if is_list(column) else column


def value_at(column: Column, row: int) -> Any:
    """One row as a Python value, for a message."""
    return column[row : row + 1].tolist()[0]


def factorize(column: Column) -> tuple[Array, Column]:
    """Each row's code, and the distinct values in order of first appearance."""
    if isinstance(column, Strings):
        return column.factorize()
    if (
        len(column)
        and column.dtype.kind in "iu"
        and int(column.max()) - int(low := column.min()) < len(column)
    ):
        places = np.subtract(column, low, dtype=np.int64, casting="unsafe")  # few enough to need no sorting
        firsts = np.full(len(column), len(column))
        np.minimum.at(firsts, places, np.arange(len(column)))
        rows = np.sort(firsts[firsts < len(column)])
        firsts[places[rows]] = np.arange(len(rows))
        return firsts[places], column[rows]
    values, first, codes = np.unique(column, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return np.argsort(order)[codes], values[order]


def sort_keys(column: Column) -> Array:
    """Numbers that sort as the column does."""
    if not isinstance(column, Strings):
        return np.asarray(column)
    texts = column.tolist()
    ranks = {text: rank for rank, text in enumerate(sorted(set(texts)))}
    return np.fromiter((ranks[text] for text in texts), np.int64, len(texts))


def to_rows(columns: Mapping[str, Column]) -> list[dict[str, Any]]:
    """A few rows as Python values, for a result's tables."""
    lists = [column.tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def to_host(column: C) -> C:
    """A CuPy array as a NumPy one; any other column as it is."""
    return column.get() if hasattr(column, "get") else column
