"""From whatever the user names to a table."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.formats import paths
from evalcli.formats.arrays import ArrayTable
from evalcli.formats.failures import damaged, pickled, reading
from evalcli.formats.npy import MAGIC, open_npy
from evalcli.formats.table import ARRAY, Piece, Plan, Table

SIGNATURES = {
    MAGIC: "npy",
    b"PK\x03\x04": "npz",
    b"PK\x05\x06": "npz",
    b"ARROW1\0\0": "Arrow",
    b"\xff\xff\xff\xff": "Arrow",
    **{b"PAR1" + thrift: "Parquet" for thrift in (b"\x15", b"\x19", b"\x00")},
    **{bytes([0x80, protocol]): "pickle" for protocol in range(2, 6)},
}
FOREIGN = {
    b"\x89HDF": "is HDF5. Save its arrays with numpy.save",
    b"\x89PNG": "is an image, not a table",
    b"\xff\xd8\xff": "is an image, not a table",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook. Save the sheet as CSV",
    b"version https://git-lfs": "is a Git LFS pointer, not the data. Run `git lfs pull`",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd. Unpack it first",
    b"\xfd7zXZ": "is compressed with xz. Unpack it first",
    b"BZh91AY": "is compressed with bzip2. Unpack it first",
}
PLAIN_TABLES = (".txt", ".dat", ".tab")  # as numpy.savetxt writes
FORMATS = ".npy, .npz, .safetensors, Parquet, Arrow, CSV, TSV, JSON Lines or a JSON list"


def open_table(source: Any, name: str = "array", text: Sequence[str] = ()) -> Table:
    """A file, a folder, a glob or data in memory, which messages call `name`.

    The columns named in `text` stay text in formats that store no types.
    """
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike):
        from evalcli.formats.memory import open_memory

        return open_memory(source, name)
    path, member = paths.split_member(os.fspath(source))
    files = paths.expand(path)
    if files == [path]:
        table = open_file(path, text, member)
        if not table.fields:
            raise InputError(f"{path} is empty.")
        return table
    from evalcli.formats.folder import FolderTable, TextOrNumbers

    while True:
        try:
            return FolderTable(path, files, partial(open_file, text=tuple(text), member=member), text)
        except TextOrNumbers as clash:
            if clash.column in text or _format_of(files[0]) not in ("CSV", "JSON"):
                raise InputError(str(clash)) from None
            text = (*text, clash.column)


def open_file(path: str, text: Sequence[str] = (), member: str | None = None) -> Table:
    table = _open_as(_format_of(path), path, text)
    if member is None:
        return table
    table.require([member])
    if isinstance(table, ArrayTable) and member in table.members:
        table = ArrayTable(path, table.format, {member: table.members[member]})  # with its own length
    return OneColumn(table, member)


def _open_as(format: str, path: str, text: Sequence[str]) -> Table:
    # Each reader is imported when it is needed, so that a .npy job loads no pyarrow.
    match format:
        case "npy":
            return open_npy(path)
        case "npz":
            from evalcli.formats.npz import open_npz

            return open_npz(path)
        case "safetensors":
            from evalcli.formats.safetensors import open_safetensors

            return open_safetensors(path)
        case "Parquet":
            from evalcli.formats.parquet import ParquetTable

            return ParquetTable(path)
        case "Arrow":
            from evalcli.formats.ipc import IpcTable

            return IpcTable(path)
        case "CSV":
            from evalcli.formats.csv_table import CsvTable

            return CsvTable(path, text)
        case "JSON":
            from evalcli.formats.json_table import open_json

            return open_json(path, text)
    raise pickled(path)


def _format_of(path: str) -> str:
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(
            f"{path} is a pipe or a device, and tables are read more than once. Save it to a file."
        )
    with reading(path), open(path, "rb") as file:
        head = file.read(32)
    ending = paths.ending(path)
    named = paths.TABLES.get(ending)
    if head[8:9] == b"{" and head[4:8] == bytes(4):
        return "safetensors"
    for signature, format in SIGNATURES.items():
        if head.startswith(signature):
            return format
    for signature, verdict in FOREIGN.items():
        if head.startswith(signature):
            raise InputError(f"{path} {verdict}.")
    if ending in paths.PICKLES:
        return "pickle"
    if named in ("CSV", "JSON"):
        return named
    if not head and ending not in PLAIN_TABLES:
        raise InputError(f"{path} is empty.")
    if named and head.startswith(b"\x1f\x8b"):
        raise InputError(f"{path} is gzipped, and {named} is only read unpacked. Run gunzip on it first.")
    if named == "Parquet" and head.startswith(b"PAR"):
        return named
    if named:
        raise damaged(path, f"it does not begin as {named} does, but with {head[:12]!r}")
    if head.lstrip().startswith((b'{"', b"[{")):
        return "JSON"
    if ending in PLAIN_TABLES:
        return "CSV"
    raise InputError(f"{path}: not a known kind of table. Expected {FORMATS}, with its usual ending.")


class OneColumn(Table):
    """`file.npz:name`: one column as a bare array."""

    def __init__(self, table: Table, column: str) -> None:
        self.table, self.column = table, column
        self.name, self.files = f"{table.name}:{column}", table.files
        self.rows, self.format, self.nbytes = table.rows, table.format, table.nbytes
        self.fields = {ARRAY: replace(table.fields[column], name=ARRAY, is_index=False)}

    def pieces(
        self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int | None = None
    ) -> Iterator[Piece]:
        self.require(columns)
        inner = {name: self.column if name == ARRAY else name for name in columns}

        def read(piece: Piece, start: int, stop: int) -> Columns:
            found = piece.read(start, stop)
            return {name: found[key] for name, key in inner.items()}

        for piece in self.table.pieces(list(inner.values()), plan, start, stop):
            yield Piece(piece.rows, piece.nbytes, partial(read, piece))

    def locate(self, row: int) -> str:
        return self.table.locate(row)
