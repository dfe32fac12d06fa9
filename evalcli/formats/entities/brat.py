"""brat's standoff files: the entities of NAME.txt are lines of NAME.ann."""

import codecs
import io
import json
import re
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial

import numpy as np

from evalcli import limits
from evalcli.columns import Columns
from evalcli.errors import InputError, shorten
from evalcli.formats.folder import FILES_PER_PIECE
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location, without_ending
from evalcli.formats.table import END, Field, Piece, Plan, Request, Table
from evalcli.formats.text.decoding import line_chunks, read_text
from evalcli.formats.values import flattened, texts
from evalcli.ragged import Strings

Entity = tuple[int, int, str, str | None]
KEYS = ("entities.start", "entities.end", "entities.label", "entities.text")
_ENTITY = re.compile(r"T\S*\s+([^\t]+?) +(\d{1,15}) +(\d{1,15})(;[^\t]*)?(?:\s(.*))?")
_OTHER = re.compile(r"[REAMN]\d\S*\s|[#*]|$")  # relations, events, attributes, references and notes


def is_brat(listing: Listing, request: Request) -> bool:
    """Unless it begins with a token and its tag: CoNLL has been saved under this ending too."""
    first = next(line_chunks(listing.files[0], 1 << 12), b"").lstrip().partition(b"\n")[0].decode()
    return bool(
        _ENTITY.fullmatch(first) or _OTHER.match(first) or not re.search(r"\s(O|[A-Z]-\S+)\s*$", first)
    )


class BratTable(Table):
    """A row for each .ann file."""

    format = "brat"

    def __init__(self, listing: Listing, request: Request) -> None:
        self.name, self.files, self.rows = listing.source.name, listing.files, len(listing.files)
        self._ids = dict(zip(self.files, listing.stems(), strict=True))
        beside = {file: file._replace(name=without_ending(file.name) + ".txt") for file in self.files}
        self.texts = {file: text for file, text in beside.items() if text.is_file()}
        fields = [Field("id", "text")] * listing.several + [Field("text", "text")] * bool(self.texts)
        fields += [Field(key, "int" if key in KEYS[:2] else "text", (None,)) for key in KEYS]
        self.fields = {field.name: field for field in fields}

    def ordered(self, files: Sequence[Location]) -> Table:
        table = copy(self)
        table.files = files
        return table

    def locate(self, row: int) -> str:
        return self.files[row].name

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        self.require(columns)
        run, size = [], 0
        for place, file in enumerate(files := self.files[start:stop], 1):
            run.append(file)
            size += file.size() + (self.texts[file].size() if file in self.texts else 0)
            if (
                size >= plan.bytes
                or len(run) == min(plan.rows or END, FILES_PER_PIECE)
                or place == len(files)
            ):
                yield Piece(len(run), size, partial(self._read, run, columns))
                run, size = [], 0

    def _read(self, run: Sequence[Location], columns: Sequence[str], start: int, stop: int) -> Columns:
        files = run[start:stop]
        found: Columns = {"id": Strings.of(map(self._ids.__getitem__, files))}
        if set(columns) - {"id"}:
            rows = flattened(entities := list(map(_entities, files)))
            for at, key in enumerate(KEYS):
                values = [entity[at] for entity in rows.values]
                found[key] = rows.with_values(np.array(values, np.int64) if at < 2 else texts(values))
            if "text" in columns:
                found["text"] = texts(list(map(_text, map(self.texts.get, files), entities)))
        return {name: found[name] for name in columns}


def _entities(file: Location) -> list[Entity]:
    entities: list[Entity] = []
    for number, line in enumerate(read_text(file, limits.TEXT_FILE_BYTES).split("\n"), 1):
        found = _ENTITY.fullmatch(line := line.lstrip())
        if found and found[4]:
            raise InputError(
                f"{file}, line {number}: the entity is discontinuous, in the fragments "
                f"{shorten(f'{found[2]} {found[3]}{found[4]}')}. Save it as one span, or as an entity for "
                "each."
            )
        if found:
            entities.append((int(found[2]), int(found[3]), found[1], found[5] or None))
        elif not _OTHER.match(line):
            raise InputError(
                f"{file}, line {number}: found {shorten(repr(line))}; expected T1, TYPE START END and the "
                "text."
            )
    return entities


def _text(file: Location | None, entities: Sequence[Entity]) -> str | None:
    """With its own line endings, since offsets count them. So does a BOM, if the first entity shows that."""
    if file is None:
        return None
    limits.check(file.size(), limits.TEXT_FILE_BYTES, "bytes", file)
    with file.open() as stream:
        head = stream.peek(4)[:4]
        try:
            with io.TextIOWrapper(stream, json.detect_encoding(head), newline="") as decoded:
                text = decoded.read()
        except UnicodeError as error:
            raise InputError(f"{file} is not text ({error}). Save the file as UTF-8.") from None
    counted = head.startswith(codecs.BOM_UTF8) and any(
        text[a - 1 : b - 1] == own for a, b, _, own in entities[:1]
    )
    return "\ufeff" * counted + text
