"""COCO JSON: a list of results, or a data set with its images, categories and annotations."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Raw, Struct

from evalcli import limits
from evalcli.columns import Columns, row_count
from evalcli.errors import InputError
from evalcli.formats.boxes.coco_chunks import Chunk
from evalcli.formats.boxes.coco_records import (
    MASK_BYTES,
    NULL,
    Annotation,
    decode,
    joined,
    mask_bytes,
    to_columns,
)
from evalcli.formats.boxes.table import BoxTable, Skeleton, place_in
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.table import RECORD, Field, Kind, Request
from evalcli.formats.text.decoding import read_utf8, utf8_chunks
from evalcli.formats.values import scalars, texts
from evalcli.ragged import Ragged, Strings
from evalcli.stream import on_threads

HEAD_BYTES = 1 << 18
HELD_MASK_BYTES = 32 << 20
KEYS = Annotation.__struct_fields__
TURNING = ("angle", "theta", "rotation", "rbox", "obb")
_BOX = re.compile(rb'"bbox"\s*:\s*\[([^]]*)')


class Category(Struct):
    id: int | float | str
    name: str | int | None = None
    frequency: Any = None
    keypoints: Any = None
    skeleton: Any = None


class DataSet(Struct):
    images: list[dict[str, Any]] | None = None
    categories: list[Category] | None = None
    annotations: Raw = NULL


def open_coco(listing: Listing, request: Request) -> "CocoTable":
    return CocoTable(listing.source.name, [Chunk(file) for file in listing.files], request)


def is_coco(listing: Listing, request: Request) -> bool:
    """Whether JSON files begin as COCO's do. Any others are read as a table."""
    heads = (next(utf8_chunks(file, HEAD_BYTES), b"").lstrip() for file in listing.files)
    return all(_begins_as_coco(head, _shape_keys(request)) for head in heads)


def _shape_keys(request: Request) -> tuple[str, ...]:
    return ("bbox", "segmentation", *request.lists)


def _begins_as_coco(head: bytes, shapes: Sequence[str]) -> bool:
    if head.startswith(b"{"):
        return bool(re.search(rb'"(annotations|images|categories|licenses)"\s*:\s*\[|"info"\s*:\s*\{', head))
    keys = (rb'"image_id"\s*:\s*[^[\s]', rb'"category_id"\s*:\s*[^[\s]')
    found = all(re.search(key, head) for key in keys) and any(f'"{key}"'.encode() in head for key in shapes)
    return head.startswith(b"[") and (found or bool(re.match(rb"\[\s*\]", head)))


def is_coco_value(value: Any, request: Request) -> bool:
    if isinstance(value, Mapping):
        return "annotations" in value
    if not isinstance(value, list | tuple):
        return False
    return not value or (isinstance(value[0], Mapping) and _is_result(value[0], request))


def _is_result(record: Mapping[str, Any], request: Request) -> bool:
    shaped = any(key in record for key in _shape_keys(request))
    return shaped and {"image_id", "category_id"} <= record.keys() and not np.ndim(record["category_id"])


class CocoTable(BoxTable):
    """The annotations of any number of files. `segmentation` is a column of JSON text."""

    format = "COCO JSON"
    box_format = "xywh"

    def __init__(self, name: str, sources: Sequence[Chunk], request: Request) -> None:
        super().__init__(name, [source.name for source in sources if source.data is None])
        self.chunks: list[Chunk] = []
        self._kinds: dict[str, Field] = {}
        self._numbers, self._further = request.numbers, (*request.lists, *request.numbers)
        self._outlines = request.lists if request.rotated else ()
        for source in sources:
            whole, span = self._open(source._replace(further=self._further))
            # The masks of a small input are kept, which spares parsing it again for them.
            with_masks = request.masks and self.mask_bytes + span[1] - span[0] <= HELD_MASK_BYTES
            if not self._add_in_chunks(list(whole.cut(*span)), with_masks):
                self.chunks.append(whole)
                self.add(self._note(whole.columns()))
        if not self.rows:
            self._note(to_columns([Annotation(0, 0, [0] * 4, 0)], False))
        self.fields = {key: self._kinds[key] for key in (*KEYS, *self._further) if key in self._kinds}
        self.fields |= self._other_fields()
        if request.geometry == "bbox" and self.rows and not self.mask_bytes:
            self._refuse_angles()

    @classmethod
    def of(cls, value: Any, request: Request) -> "CocoTable":
        """From Python's lists and dicts, which may hold NumPy's numbers and the bytes of RLE masks."""
        try:
            text = json.dumps(value, default=lambda it: it.decode() if isinstance(it, bytes) else it.tolist())
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{request.name} cannot be read as COCO JSON: {error}.") from error
        return cls(request.name, [Chunk(Location(request.name, ""), text.encode())], request)

    def _open(self, whole: Chunk) -> tuple[Chunk, tuple[int, int]]:
        """A document, and the bytes of its list of records. A data set's images and categories are noted."""
        with whole.open() as file:
            head, size = file.read(HEAD_BYTES).lstrip(), file.seek(0, os.SEEK_END)
        if not head.startswith((b"[", b"{")) or b"\0" in head[:4]:
            whole = whole._replace(data=(data := read_utf8(whole.name, limits.JSON_BYTES)))
            head, size = data[:HEAD_BYTES].lstrip(), len(data)
        if not head.startswith(b"{"):
            return whole, (0, size)
        limits.check(size, limits.JSON_BYTES, "bytes", whole.name)
        found = decode(data := whole.read(), DataSet, whole.name)
        if found.annotations == NULL:
            expected = "a COCO data set or a list of results"
            raise InputError(f"{whole.name} has no 'annotations'; expected {expected}.")
        self._declare(found, whole.name)
        # The annotations are a view of the data, unless that had to be mended first.
        first, start = (np.frombuffer(each, np.uint8).ctypes.data for each in (data, found.annotations))
        start -= first
        span = (start, start + len(found.annotations)) if 0 <= start < size else (0, 0)
        self.unread = [*self.unread, *_turned(data, span[0], self._further)]
        return whole._replace(data_set=True), span

    def _refuse_angles(self) -> None:
        if not np.isnan(self._load(0, ["bbox"])["bbox"]).all():
            return
        if {box.count(b",") for box in _BOX.findall(self.chunks[0].read())} == {4}:
            fault = f"{self.name}: each bbox has five numbers; expected four. If the last is an angle,"
            raise InputError(f"{fault} pass --iou-type rotated.", "--iou-type rotated")

    def _add_in_chunks(self, chunks: Sequence[Chunk], with_masks: bool) -> bool:
        """The cuts were right if every chunk parses."""
        growing = ("chunk_rows", "_held", "_id_runs", "_kinds")
        before = vars(self) | {key: vars(self)[key].copy() for key in growing}
        try:
            for columns in on_threads(lambda chunk: chunk.columns(with_masks), chunks):
                masks = columns.pop("segmentation") if MASK_BYTES not in columns else None
                self.add(
                    self._note(
                        columns if masks is None else columns | {MASK_BYTES: mask_bytes(masks.lengths)}
                    )
                )
                if masks is not None and (held := self._held.get(len(self.chunk_rows) - 1)):
                    held["segmentation"] = masks
        except InputError:
            self.__dict__ = before
            return False
        self.chunks += chunks
        return bool(chunks)

    def _declare(self, whole: DataSet, where: object) -> None:
        for place, image in enumerate(whole.images or ()):
            if not isinstance(id := image.get("id"), int | float | str):
                raise InputError(f"{where}, image {place}: the id is {id!r}; expected a number or text.")
        self.images += whole.images or []
        for category in whole.categories or ():
            key = category.id
            if isinstance(key, float):
                key = int(key) if key.is_integer() else str(key)
            name = str(key if category.name is None else category.name)
            if self.categories.setdefault(key, name) != name:
                raise InputError(f"{where}: category {key!r} is both {self.categories[key]!r} and {name!r}.")
            if category.frequency:
                self.frequencies[key] = category.frequency
            if isinstance(category.keypoints, list) and len(category.keypoints) > len(self.skeleton.names):
                self.skeleton = Skeleton(list(map(str, category.keypoints)), category.skeleton)
        limits.check(len(self.categories), limits.CLASSES, "categories", where)

    def _note(self, columns: Columns) -> Columns:
        """Learn the fields from a chunk. Its masks are not kept."""
        if (masked := columns.pop(MASK_BYTES)) and "segmentation" not in self._further:
            self.mask_bytes += masked
            self._kinds["segmentation"] = Field("segmentation", "text")
        shaped = masked or any(type(column) is Ragged and len(column.values) for column in columns.values())
        for key, column in columns.items():
            if isinstance(column, Strings):
                self._kinds[key] = Field(key, "text")
            elif isinstance(column, Ragged):
                if len(column.values):
                    self._kinds[key] = Field(key, "float", () if key in self._numbers else (None,))
            elif not (key == "bbox" and shaped and np.isnan(column).all()):
                field = Field(key, "int" if column.dtype.kind == "i" else "float", column.shape[1:])
                self._kinds.setdefault(key, field)
        return self._with_numbers(columns)

    def _with_numbers(self, columns: Columns) -> Columns:
        """One in place of each list that should hold one, or else NaN; and four corners in place of five."""
        columns |= {key: _opened(columns[key]) for key in self._outlines if type(columns.get(key)) is Ragged}
        for key in filter(columns.__contains__, self._numbers):
            lists = columns[key]
            columns[key] = np.where(
                lists.lengths == 1, np.append(lists.values, np.nan)[lists.offsets[:-1]], np.nan
            )
        return columns

    def _other_fields(self) -> dict[str, Field]:
        """The first result's other numbers and texts."""
        chunk = self.chunks[0]
        if chunk.data_set or not self.chunk_rows[0]:
            return {}
        first = chunk.first()
        others = {key: value for key, value in first.items() if key not in KEYS and key not in self._kinds}
        self.unread = [*self.unread, *(key for key, value in others.items() if value)]
        kinds: dict[type, Kind] = {str: "text", bool: "text", int: "float", float: "float"}
        return {key: Field(key, kinds[type(value)]) for key, value in others.items() if type(value) in kinds}

    def parse(self, chunk: int, columns: Sequence[str]) -> Columns:
        part = self.chunks[chunk]
        found: Columns = {}
        known = {*KEYS, *self._further}
        if wanted := known.intersection(columns):
            found = self._with_numbers(part.columns("segmentation" in wanted))
            found.pop(MASK_BYTES, None)
            for key in wanted - set(found):  # optional keys that no record of this chunk has
                found[key] = np.full(row_count(found), np.nan)
        if RECORD in columns:
            found[RECORD] = joined(part.records(Raw))
        others = [key for key in columns if key not in known and key != RECORD]
        records = part.records(dict[str, Any]) if others else []
        for key in others:
            convert = texts if self.fields[key].kind == "text" else scalars
            found[key] = convert([record.get(key) for record in records])
        return found

    def locate(self, row: int) -> str:
        index, place = place_in(self.chunk_rows, row)
        chunk = self.chunks[index]
        earlier = zip(self.chunks[:index], self.chunk_rows, strict=False)
        place += sum(rows for other, rows in earlier if other.name == chunk.name)
        return f"{chunk.name}, {'annotation' if chunk.data_set else 'result'} {place}"


def _turned(data: bytes, start: int, read: Sequence[str]) -> list[str]:
    """The keys by which some annotation is rotated. CVAT gives every box a rotation, if only of 0."""
    keys = (
        key for key in TURNING if key not in read and f'"{key}"'.encode() in data[start : start + HEAD_BYTES]
    )
    return [key for key in keys if re.search(rb'"%b"\s*:\s*(\[\s*)?-?[0.]*[1-9]' % key.encode(), data)]


def _opened(outlines: Ragged) -> Ragged:
    """Without the fifth point of those that end where they began."""
    last = outlines.offsets[:-1][outlines.lengths == 10, None] + [8, 9]
    kept = np.ones(len(outlines.values), bool)
    kept[last[(outlines.values[last] == outlines.values[last - 8]).all(axis=1)]] = False
    return outlines.where(kept)
