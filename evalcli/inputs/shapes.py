"""List columns as matrices, and padded rows as sequences."""

from typing import TypeAlias

import numpy as np

from evalcli.columns import Column, innermost, is_list, to_host, value_at
from evalcli.errors import InputError
from evalcli.formats.table import Field, Table
from evalcli.ragged import Array, Ragged, Strings
from evalcli.samples import Where

Shape: TypeAlias = tuple[int | None, ...]  # of one row; None where it varies

HEAD_ROWS = 32


def row_shape(table: Table, field: Field) -> Shape:
    """A column's shape, with each list's length where the first rows agree on it."""
    if None not in field.shape:
        return field.shape
    column = table.read([field.name], HEAD_ROWS).get(field.name)
    if column is None:
        raise InputError(f"{table.name} has no rows.")
    shape: list[int | None] = []
    while is_list(column) and len(shape) < len(field.shape):
        lengths = set(
            (column.lengths if column.missing is None else column.lengths[~column.missing]).tolist()
        )
        shape.append(lengths.pop() if len(lengths) == 1 else None)
        column = column.values
    return (*shape, *(() if isinstance(column, Ragged) else column.shape[1:]))


def squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def within(rows: Ragged, where: Where, unit: str = "position") -> Where:
    """Turns a `where` for rows into one for their values."""

    def place(index: int) -> str:
        row, position = rows.locate(index)
        return f"{where(row)}, {unit} {position}"

    return place


def dense(column: Column, where: Where, what: str, width: int | None = None) -> Column:
    """Nested lists as an array, without a copy. The lists of a level must be equally long.

    `width` is the length expected of the outermost ones; by default, the first row's.
    """
    if not is_list(column):
        return column
    lengths = column.lengths
    if width is None:
        width = int(lengths[0]) if len(lengths) else 0
    if (uneven := lengths != width).any():
        row = int(uneven.argmax())
        found = "null" if column.missing is not None and column.missing[row] else f"{lengths[row]:,}"
        raise InputError(f"{where(row)}: expected {width:,} {what}, as in other rows, but found {found}.")
    values = dense(column.values, lambda index: where(index // max(width, 1)), what)
    if isinstance(values, Strings):
        return column
    return values.reshape(len(column), width, *values.shape[1:])


def matrix(column: Column, width: int, where: Where, what: str) -> Column:
    """A column with `width` values in each row, as (rows, width), whatever axes of size 1 it has.

    Text stays flat, row after row.
    """
    rows = len(column)
    if is_list(column):
        sizes = row_sizes(column)
        if (uneven := sizes != width).any():
            row = int(uneven.argmax())
            found = "null" if column.missing is not None and column.missing[row] else f"{sizes[row]:,}"
            raise InputError(f"{where(row)}: expected {width:,} {what} but found {found}.")
        column = innermost(column)
    if isinstance(column, Strings):
        return column
    if column.size != rows * width:
        raise InputError(f"{where(0)}: expected {width:,} {what} but found {column.size // rows:,}.")
    return column.reshape(rows, width)


def scalars(column: Column, where: Where, what: str) -> Column:
    """A column with one value in each row, whatever axes of size 1 it has."""
    values = matrix(column, 1, where, what)
    return values if isinstance(values, Strings) else values.reshape(len(values))


def row_sizes(rows: Ragged) -> Array:
    """The number of innermost values in each row."""
    if is_list(rows.values):
        return rows.sums(row_sizes(rows.values))
    return rows.lengths * (1 if isinstance(rows.values, Strings) else int(np.prod(rows.values.shape[1:])))


def flat_rows(column: Column, width: int) -> Array:
    """Each row's numbers as (rows, width) float32 or float64, with NaN for a row that has another count."""
    count = len(column)
    if is_list(column):
        fits = row_sizes(column) == width
        if fits.all():
            column = innermost(column)
        else:
            values, column = innermost(column[np.flatnonzero(fits)]), np.full((count, width), np.nan)
            column[fits] = values.reshape(-1, width)
    elif column.size != count * width:
        column = np.full((count, width), np.nan)
    numbers: Array = column.reshape(count, width).astype(np.result_type(column.dtype, np.float32), copy=False)
    return numbers


def checked_lengths(lengths: Column, available: Array, where: Where) -> Array:
    """Lengths as int64, each a whole number from 0 to what its row has room for."""
    lengths = to_host(scalars(lengths, where, "length"))
    good = (lengths >= 0) & (lengths <= available) & (lengths == np.floor(lengths))
    if not good.all():
        row = int(good.argmin())
        raise InputError(
            f"{where(row)}: the length is {value_at(lengths, row)}; expected a whole number from 0 to "
            f"{available[row]}."
        )
    return np.asarray(lengths, np.int64)
