"""From whatever the user names to a table."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from evalcli.errors import InputError
from evalcli.formats.arrays.table import ArrayTable
from evalcli.formats.listing import Listing, list_files
from evalcli.formats.location import Location
from evalcli.formats.registry import choose, format_of
from evalcli.formats.table import ARRAY, END, Piece, Plan, Request, Table, View


def open_table(source: Any, request: Request = Request()) -> Table:  # noqa: B008
    """A file, a folder, a glob, a listing of them, or data in memory."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike | Location):
        source = list_files(source, request.given.get("files"), request.only_boxes)
    if not isinstance(source, Listing):
        from evalcli.formats.arrays.memory import open_memory

        return open_memory(source, request)
    row, evidence = choose(source, request)
    table: Table
    if row.content not in ("table", "pages"):
        table = row.open(source, request)
    elif source.several:
        from evalcli.formats.folder import open_folder

        table = open_folder(source, partial(open_file, member=source.member), request)
    elif not (table := open_file(source.source, request, source.member)).fields:
        raise InputError(f"{source.source} is empty.")
    table.choices = {"format": (row.name.lower(), evidence), **table.choices}
    return table


def open_file(file: Location, request: Request, member: str | None = None) -> Table:
    table: Table = format_of(file, request)[0].open(file, request)
    if member is None:
        return table
    table.require([member])
    if member in table.members:  # it has a length of its own
        table = ArrayTable(table.name, table.format, {member: table.members[member]}, [file])
    return OneColumn(table, member)


class OneColumn(View):
    """`file.npz:name`: one column as a bare array."""

    def __init__(self, table: Table, column: str) -> None:
        super().__init__(table, table.rows, [replace(table.fields[column], name=ARRAY, is_index=False)])
        self.name, self.column = f"{table.name}:{column}", column
        self.choices, self.doubts = table.choices, table.doubts

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        self.require(columns)
        for piece in self.table.pieces([self.column], plan, start, stop):
            yield piece.mapped(lambda found: dict.fromkeys(columns, found[self.column]))

    def locate(self, row: int) -> str:
        return self.table.locate(row)
