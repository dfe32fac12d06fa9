"""Columns that should hold numbers, but were read as text."""

from evalcli.errors import InputError, shorten
from evalcli.formats.table import Plan, Table


def require_numbers(table: Table, column: str) -> None:
    """One stray cell makes a column of CSV or JSON text. The error names that cell."""
    if table.fields[column].kind != "text":
        return
    row, first = 0, None
    for piece in table.pieces([column], Plan()):
        for index, cell in enumerate(piece.load()[column].tolist()):
            first = first or (row + index, cell)
            if not _is_numeric(cell):
                raise _not_a_number(table, column, row + index, cell)
        row += piece.rows
    raise _not_a_number(table, column, *(first or (0, "")))


def _is_numeric(cell: object) -> bool:
    if isinstance(cell, list):
        return all(map(_is_numeric, cell))
    try:
        [float(word) for word in str(cell).strip("[]").replace(",", " ").split()]
    except ValueError:
        return False
    return True


def _not_a_number(table: Table, column: str, row: int, cell: object) -> InputError:
    return InputError(
        f"{table.locate(row)}: column {column!r} holds the text {shorten(repr(cell))}; expected numbers, "
        "written alike in every row."
    )
