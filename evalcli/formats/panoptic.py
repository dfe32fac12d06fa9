"""COCO's panoptic JSON, as a table with a row for each image. The pixels are in the PNGs that it names."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct

from evalcli import limits
from evalcli.columns import Column, Columns, as_strings, concat_column, take
from evalcli.errors import InputError, examples
from evalcli.formats.boxes.coco_records import NULL, decode
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.table import END, Field, Piece, Plan, Request, Table
from evalcli.formats.text.decoding import read_utf8, utf8_chunks
from evalcli.formats.values import scalars
from evalcli.ragged import Array, Ragged, Strings

SEGMENTS, PNG = "segments_info", "<png>"
SEGMENT = np.dtype([("id", np.int64), ("category", np.int64), ("crowd", bool), ("area", np.float64)])
LAST_ID = (1 << 24) - 1  # white
_CHUNK = 1 << 9  # annotations that are Python objects at one time
_FIRST_KEY = re.compile(rb'"(segments_info|category_id)"')
_OUTSIDE = re.compile(r"$|/|[A-Za-z]:|(.*/)?\.\.(/|$)|.*\0", re.DOTALL)

T = TypeVar("T")
Whole = Annotated[int, Meta(ge=-(1 << 31), lt=1 << 31)]
Flag = bool | Annotated[int, Meta(ge=0, le=1)]


class Category(Struct):
    id: Whole
    name: str | int | None = None
    isthing: Flag | None = None


class Segment(Struct, gc=False):
    id: Whole
    category_id: Whole
    iscrowd: Flag | None = None
    area: float | None = None


class Annotation(Struct, gc=False):
    image_id: int | str
    file_name: str
    segments_info: list[Segment]


class Document(Struct):
    annotations: list[Raw]
    categories: Raw = NULL
    images: Raw = NULL


def is_panoptic(listing: Listing, request: Request) -> bool:
    """Whether the first file names `segments_info` before any class. Its images can come first."""
    tail = b""
    with closing(utf8_chunks(listing.files[0])) as chunks:
        for chunk in chunks:
            if found := _FIRST_KEY.search(text := tail + chunk):
                return found[1] == SEGMENTS.encode()
            tail = text[-16:]
    return False


def is_panoptic_value(value: Any) -> bool:
    if isinstance(value, Mapping):
        return "annotations" in value
    first = value[0] if isinstance(value, list | tuple) and value else None
    return isinstance(first, Mapping) and SEGMENTS in first


def open_panoptic(listing: Listing, request: Request) -> "PanopticTable":
    documents = ((file.name, read_utf8(file, limits.JSON_BYTES)) for file in listing.files)
    return PanopticTable(listing.source.name, documents, listing.files)


def read_categories(path: str) -> list[Category] | None:
    """Those of a JSON that lists them with `isthing`, alone or in a data set."""
    data = read_utf8(path, limits.JSON_BYTES)
    if b'"isthing"' not in data:
        return None
    listed = (
        decode(data, Raw, path)
        if _is_list(data)
        else decode(data, dict[str, Raw], path).get("categories", NULL)
    )
    return _categories(listed, path)


def _categories(data: Raw, where: str) -> list[Category]:
    return [] if data == NULL else _record(data, list[Category], f"{where}, categories")


def _record(data: Raw, kind: type[T], where: str) -> T:
    """From valid JSON. Whole numbers may be written as 7.0 or "7"."""
    try:
        return msgspec.json.decode(data, type=kind, strict=False)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{where}: {error}.") from error


def _is_list(data: bytes) -> bool:
    return bool(re.match(rb"\s*\[", data))


class PanopticTable(Table):
    """Held in memory. `segments_info` lists records of the type SEGMENT, in which an absent area is NaN."""

    format = "COCO panoptic JSON"

    def __init__(self, name: str, documents: Iterable[tuple[str, bytes]], files: Sequence[Location]) -> None:
        self.name, self.files = name, files
        self.categories: list[Category] = []
        self._images: list[tuple[str, bytes]] = []  # by document: its name, and its `images` as JSON
        parts = [part for where, data in documents for part in self._parse(where, data)]
        if not parts:
            raise InputError(f"{name} has no annotations; expected one for each image.")
        self.columns: Columns = {key: concat_column([part[key] for part in parts]) for key in parts[0]}
        self.rows: int = len(self.columns[SEGMENTS])
        self.fields = {key: _field(key, self.columns[key]) for key in ("image_id", "file_name")}
        self.fields[SEGMENTS] = Field(SEGMENTS, "other", (None,), stored="segments")
        self._check_ids()
        self._check_names()

    @classmethod
    def of(cls, value: Any, name: str) -> "PanopticTable":
        """From Python's lists and dicts, which may hold NumPy's numbers."""
        try:
            text = json.dumps(value, default=lambda number: number.tolist())
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{name} cannot be read as COCO panoptic JSON: {error}.") from error
        return cls(name, [(name, text.encode())], ())

    def _parse(self, where: str, data: bytes) -> Iterator[Columns]:
        whole = Document(decode(data, list[Raw], where)) if _is_list(data) else decode(data, Document, where)
        self.categories += _categories(whole.categories, where)
        self._images.append((where, bytes(whole.images)))
        for start in range(0, len(whole.annotations), _CHUNK):
            places = range(start, min(start + _CHUNK, len(whole.annotations)))
            rows = [_record(whole.annotations[at], Annotation, f"{where}, annotation {at}") for at in places]
            segments = [
                (each.id, each.category_id, bool(each.iscrowd), each.area)
                for row in rows
                for each in row.segments_info
            ]
            lengths = np.array([len(row.segments_info) for row in rows])
            yield {
                "image_id": scalars([row.image_id for row in rows]),
                "file_name": Strings.of(row.file_name for row in rows),
                SEGMENTS: Ragged.from_lengths(np.array(segments, SEGMENT), lengths),
                "<document>": np.full(len(rows), len(self._images) - 1),
                "<place>": np.array(places),
            }

    def _check_ids(self) -> None:
        segments = self.columns[SEGMENTS]
        ids, rows = segments.values["id"], segments.owners()
        for at in np.flatnonzero((ids < 1) | (ids > LAST_ID))[:1]:
            expected = f"1 to {LAST_ID:,}, as a colour holds it; 0 is void, and is not listed"
            raise InputError(f"{self.locate(rows[at])}: a segment's id is {ids[at]}; expected {expected}.")
        keys = np.sort(rows << 24 | ids)
        for key in keys[1:][keys[1:] == keys[:-1]][:1]:
            raise InputError(f"{self.locate(key >> 24)}: two segments have the id {key & LAST_ID}.")

    def _check_names(self) -> None:
        for row, name in enumerate(self.relative_names()):
            if _OUTSIDE.match(name):
                fault = f"the file_name is {examples([name])}; expected a path within the folder of PNGs"
                raise InputError(f"{self.locate(row)}: {fault}, without `..`.")

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        whole = Piece.of({name: self.columns[name] for name in columns})
        return whole.split(plan.rows_of(1 << 10), start, stop)

    def locate(self, row: int) -> str:
        document, place = (self.columns[key][row] for key in ("<document>", "<place>"))
        image = examples(self.columns["image_id"][row : row + 1].tolist())
        return f"{self._images[document][0]}, annotation {place} (image {image})"

    def keep(self, rows: Array) -> None:
        """From now on, hold only these rows."""
        self.columns, self.rows = take(self.columns, rows), len(rows)

    def set_column(self, name: str, column: Column) -> None:
        self.columns[name], self.fields[name] = column, _field(name, column)

    def relative_names(self, rows: slice | Array = slice(None)) -> list[str]:
        """Each PNG's path within its folder."""
        return [name.replace("\\", "/") for name in self.columns["file_name"][rows].tolist()]

    def place_pngs(self, folders: Sequence[Location]) -> list[Location]:
        """Add the column of each PNG's location, given a folder for each document."""
        rows = zip(self.columns["<document>"].tolist(), self.relative_names(), strict=True)
        files = [folders[document].child(name) for document, name in rows]
        owners: dict[Location, tuple[int, Any]] = {}
        images = self.columns["image_id"].tolist()
        for row in np.flatnonzero(self.columns[SEGMENTS].lengths).tolist():
            first, image = owners.setdefault(files[row], (row, images[row]))
            if image != images[row]:
                fault = f"both name {files[row]}; expected a PNG for each image"
                raise InputError(f"{self.locate(first)} and {self.locate(row)} {fault}.")
        self.columns[PNG], self.fields[PNG] = np.fromiter(files, object), Field(PNG, "text")
        return files

    def first_name(self, document: int) -> str | None:
        """Of the first PNG that a document names."""
        return next(
            iter(self.relative_names(np.flatnonzero(self.columns["<document>"] == document)[:1])), None
        )

    def add_image_keys(self, keys: Sequence[str]) -> None:
        """Add a column for each of these that the entries of `images` have."""
        images: dict[str, dict[str, Any]] = {}
        for where, data in self._images if keys else ():
            listed: Any = list[dict[str, Any]] | None
            images |= {str(image.get("id")): image for image in decode(data, listed, where) or ()}
        own = [images.get(id, {}) for id in as_strings(self.columns["image_id"]).tolist()] if images else []
        for key in (key for key in keys if key not in self.fields and any(key in image for image in own)):
            self.set_column(key, scalars([image.get(key) for image in own]))


def _field(name: str, column: Column) -> Field:
    return Field(
        name, "text" if isinstance(column, Strings) else "float" if column.dtype.kind == "f" else "int"
    )
