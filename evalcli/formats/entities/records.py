"""JSON whose records are lists: spaCy's `[text, {"entities": ...}]`, and a pipeline's list for each input."""

import re
from collections.abc import Iterator

from evalcli.formats.folder import open_folder
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.table import Request, Table
from evalcli.formats.text import table as text_table
from evalcli.formats.text.decoding import json_brackets, utf8_chunks
from evalcli.formats.text.json_table import JsonTable
from evalcli.formats.text.table import Block

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_PAIR = re.compile(rb"\[(\s*%b\s*,\s*)(?:\{(\s*\})?|(?=\[))" % _STRING)
_EMPTY, _ENTITY = rb"(?:\[\s*\][\s,]*)*+", rb'\[\s*\{[^][{}]*?"start"\s*:'
# A text may be longer than what is looked at.
_FIRST = re.compile(rb'\s*(\[\s*)?(?:%b|\[\s*"(?:[^"\\]|\\.){4096}|%b%b)' % (_PAIR.pattern, _EMPTY, _ENTITY))


def _head(file: Location) -> bytes:
    return next(utf8_chunks(file, text_table.BLOCK_BYTES), b"")


def _start(head: bytes) -> re.Match[bytes] | None:
    found = _FIRST.match(head)
    is_one_list = re.match(rb"\s*\[\s*\{", head) and not (json_brackets(head)[1][:-1] == 0).any()
    return None if is_one_list else found


def has_listed_records(listing: Listing, request: Request) -> bool:
    """By the first file that holds more than empty lists."""
    return bool(_start(next((head for head in map(_head, listing.files) if head.strip(b"[], \n")), b"")))


def open_records(listing: Listing, request: Request) -> Table:
    return (
        open_folder(listing, ListedRecords, request)
        if listing.several
        else ListedRecords(listing.source, request)
    )


class ListedRecords(JsonTable):
    """Each list is respelt as an object on the same lines, and then read as any JSON is."""

    def __init__(self, file: Location, request: Request) -> None:
        start = _start(_head(file))
        super().__init__(file, request.text, listed=bool(start and start[1]))

    def blocks(self) -> Iterator[Block]:
        for data, line in super().blocks():
            positions, depths = json_brackets(data)
            parts, done = [], 0
            starts, ends = positions[depths == 1].tolist(), positions[depths == 0].tolist()
            for start, end in zip(starts, ends, strict=False):
                parts += [data[done:start], _as_object(data[start : end + 1])]
                done = end + 1
            yield Block(b"".join([*parts, data[done:]]), line)


def _as_object(record: bytes) -> bytes:
    if not record.startswith(b"["):
        return record
    if not (pair := _PAIR.match(record)):
        return b'{"entities":%b}' % record
    rest = record[pair.end() : -1]
    if pair[2] is not None:
        return b'{"text":%b"entities":[]%b%b' % (pair[1], pair[2], rest)
    return b'{"text":%b%b' % (pair[1], rest if pair[0].endswith(b"{") else b'"entities":%b}' % rest)
