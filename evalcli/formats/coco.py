"""COCO JSON: a list of results, or a data set with its images, categories and annotations."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec import Raw, Struct

from evalcli import limits
from evalcli.columns import Column, Columns
from evalcli.errors import InputError
from evalcli.formats.box_table import BoxTable, place_in
from evalcli.formats.failures import reading
from evalcli.formats.table import Field
from evalcli.formats.text import open_utf8, parse_json, read_utf8
from evalcli.kernels.optional import load_native
from evalcli.ragged import Array, Strings

T = TypeVar("T")

RECORD = "<record>"  # on request: each row's JSON, as it stands in the file
CHUNK_BYTES = 1 << 22
HEAD_BYTES = 1 << 18
BETWEEN_RECORDS = re.compile(rb"\}\s*(,)\s*\{")
NULL = Raw(b"null")
ABSENT = float("nan")  # known by its identity

native = load_native("evalcli.formats._coco_scan")


class Annotation(Struct, gc=False):
    image_id: int | float | str | None = None
    category_id: int | float | str | None = None
    bbox: list[float | None] | None = None
    score: float | None = ABSENT
    area: float | None = ABSENT
    iscrowd: float | bool | None = ABSENT
    segmentation: Raw = NULL


class Category(Struct):
    id: int | str
    name: str | int | None = None


class DataSet(Struct):
    images: list[dict[str, Any]] | None = None
    categories: list[Category] | None = None
    annotations: list[Annotation] | None = None


class Chunk(NamedTuple):
    source: str | bytes  # a path, or JSON from memory
    span: tuple[int, int] | None = None  # the bytes of some of a list's records; None for the whole file
    data_set: bool = False


def is_coco_file(path: str) -> bool:
    """Whether a JSON file begins as COCO's do. Any other is read as a table."""
    with reading(path), open_utf8(path) as file:
        head = file.read(HEAD_BYTES).lstrip()
    if head.startswith(b"{"):
        return bool(re.search(rb'"(annotations|images|categories|licenses)"\s*:\s*\[|"info"\s*:\s*\{', head))
    keys = (rb'"image_id"\s*:\s*[^[\s]', rb'"category_id"\s*:\s*[^[\s]', rb'"(bbox|segmentation)"')
    found = all(re.search(key, head) for key in keys)
    return head.startswith(b"[") and (found or bool(re.match(rb"\[\s*\]", head)))


def is_coco_value(value: Any) -> bool:
    if isinstance(value, Mapping):
        return "annotations" in value
    if not isinstance(value, list | tuple) or not all(isinstance(first, Mapping) for first in value[:1]):
        return False
    return all(
        {"image_id", "category_id"} <= first.keys()
        and bool({"bbox", "segmentation"} & first.keys())
        and not np.ndim(first["category_id"])
        for first in value[:1]
    )


class CocoTable(BoxTable):
    """The annotations of any number of files. `segmentation` is a column of JSON text."""

    format = "COCO JSON"
    box_format = "xywh"

    def __init__(self, name: str, sources: Sequence[str | bytes]) -> None:
        super().__init__(name, [source for source in sources if isinstance(source, str)])
        self.chunks: list[Chunk] = []
        self._kinds: dict[str, Field] = {}
        for source in sources:
            if not (isinstance(source, str) and self._add_in_chunks(source)):
                self._add_whole(source)
        if not self.rows:
            self._note(_columns([Annotation(0, 0, [0] * 4, 0)], ()))
        self.fields = {key: self._kinds[key] for key in Annotation.__struct_fields__ if key in self._kinds}
        self.fields |= self._other_fields()

    @classmethod
    def of(cls, value: Any, name: str) -> "CocoTable":
        """From Python's lists and dicts, which may hold NumPy's numbers and the bytes of RLE masks."""
        try:
            text = json.dumps(
                value, default=lambda part: part.decode() if isinstance(part, bytes) else part.tolist()
            )
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{name} cannot be read as COCO JSON: {error}.") from error
        return cls(name, [text.encode()])

    def _add_in_chunks(self, path: str) -> bool:
        """Cut a list where one record seems to end. The guess was right if every chunk parses."""
        chunks = [Chunk(path, span) for span in _spans(path)]
        before = self.__dict__ | {key: self.__dict__[key].copy() for key in ("chunk_rows", "_held", "_kinds")}
        try:
            for columns in _parsed(chunks):
                self.add(self._note(columns))
        except InputError:
            self.__dict__ = before
            return False
        self.chunks += chunks
        return bool(chunks)

    def _add_whole(self, source: str | bytes) -> None:
        where, data = self._where(Chunk(source)), _bytes(Chunk(source))
        data_set = bool(re.match(rb"\s*\{", data))
        if data_set:
            whole = _decode(data, DataSet, where)
            if whole.annotations is None:
                raise InputError(
                    f"{where} has no 'annotations'; expected a COCO data set or a list of results."
                )
            self._declare(whole, where)
            records = whole.annotations
        else:
            records = _decode(data, list[Annotation], where)
        self.chunks.append(Chunk(source, None, data_set))
        self.add(self._note(_columns(records, ())))

    def _declare(self, whole: DataSet, where: str) -> None:
        for place, image in enumerate(whole.images or ()):
            if not isinstance(image.get("id"), int | float | str):
                raise InputError(
                    f"{where}, image {place}: the id is {image.get('id')!r}; expected a number or text."
                )
        self.images += whole.images or []
        for category in whole.categories or ():
            name = str(category.id if category.name is None else category.name)
            if self.categories.setdefault(category.id, name) != name:
                raise InputError(
                    f"{where}: category {category.id!r} is both {self.categories[category.id]!r} and {name!r}."
                )
        limits.check(len(self.categories), limits.CLASSES, "categories", where)

    def _note(self, columns: Columns) -> Columns:
        """Learn the fields from a chunk. The column that only flags masks is not kept."""
        if masked := columns.pop("masked", False):
            self._kinds["segmentation"] = Field("segmentation", "text")
        for key, column in columns.items():
            if isinstance(column, Strings):
                self._kinds[key] = Field(key, "text")
            elif not (key == "bbox" and masked and np.isnan(column).all()):
                self._kinds.setdefault(
                    key, Field(key, "int" if column.dtype.kind == "i" else "float", column.shape[1:])
                )
        return columns

    def _other_fields(self) -> dict[str, Field]:
        """The first result's other numbers and texts."""
        chunk = self.chunks[0]
        if chunk.data_set or not self.chunk_rows[0]:
            return {}
        first = msgspec.json.decode(self._records(chunk, Raw)[0])
        return {
            key: Field(key, "text" if isinstance(value, str) else "float")
            for key, value in first.items()
            if isinstance(value, int | float | str) and key not in Annotation.__struct_fields__
        }

    def parse(self, chunk: int, columns: Sequence[str]) -> Columns:
        part, usual = self.chunks[chunk], set(Annotation.__struct_fields__)
        found: Columns = {}
        if wanted := usual.intersection(columns):
            plain = _scan(part) if wanted <= {"image_id", "category_id", "score", "bbox"} else None
            found = plain or _columns(self._records(part, Annotation), columns)
        if RECORD in columns:
            found[RECORD] = _texts(self._records(part, Raw))
        if others := [key for key in columns if key not in usual and key != RECORD]:
            records = self._records(part, dict[str, Any])
            found |= {key: _scalars([record.get(key) for record in records]) for key in others}
        return found

    def _records(self, chunk: Chunk, kind: type[T]) -> list[T]:
        records = list[kind]  # type: ignore[valid-type]
        if not chunk.data_set:
            return _decode(_as_list(chunk), records, self._where(chunk))
        outer = msgspec.defstruct("Annotations", [("annotations", records)])
        return _decode(_bytes(chunk), outer, self._where(chunk)).annotations  # type: ignore[attr-defined, no-any-return]

    def _where(self, chunk: Chunk) -> str:
        return chunk.source if isinstance(chunk.source, str) else self.name

    def locate(self, row: int) -> str:
        index, place = place_in(self.chunk_rows, row)
        chunk = self.chunks[index]
        earlier = zip(self.chunks[:index], self.chunk_rows, strict=False)
        place += sum(rows for other, rows in earlier if other.source == chunk.source)
        return f"{self._where(chunk)}, {'annotation' if chunk.data_set else 'result'} {place}"


def _spans(path: str) -> Iterator[tuple[int, int]]:
    """Nothing, unless the file is a plain UTF-8 list."""
    with reading(path), open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        opening = re.match(rb"\s*\[\s*(?=\{)", file.read(256))
        file.seek(max(size - 256, 0))
        closing = re.search(rb"(?<=\})\s*\]\s*\Z", file.read())
        if not (opening and closing):
            return
        start, end = opening.end(), size - len(closing[0])
        for near in range(start + CHUNK_BYTES, end, CHUNK_BYTES):
            file.seek(near)
            if near > start and (border := BETWEEN_RECORDS.search(file.read(min(HEAD_BYTES, end - near)))):
                yield start, near + border.start(1)
                start = near + border.end(1)
        yield start, end


def _parsed(chunks: Sequence[Chunk]) -> Iterator[Columns]:
    def parse(chunk: Chunk) -> Columns:
        return _scan(chunk) or _columns(_decode(_as_list(chunk), list[Annotation], chunk.source), ())

    if len(chunks) < 2:
        yield from map(parse, chunks)
        return
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as threads:
        for first in range(0, len(chunks), 16):
            yield from threads.map(parse, chunks[first : first + 16])


def _bytes(chunk: Chunk) -> bytes:
    if isinstance(chunk.source, bytes):
        return chunk.source
    if chunk.span is None:
        return read_utf8(chunk.source, limits.JSON_BYTES)
    with reading(chunk.source), open(chunk.source, "rb") as file:
        file.seek(chunk.span[0])
        return file.read(chunk.span[1] - chunk.span[0])


def _as_list(chunk: Chunk) -> bytes:
    return _bytes(chunk) if chunk.span is None else b"[%b]" % _bytes(chunk)


def _scan(chunk: Chunk) -> Columns | None:
    arrays = native.scan(_bytes(chunk)) if native and chunk.span else None
    return dict(zip(("image_id", "category_id", "score", "bbox"), arrays, strict=True)) if arrays else None


def _decode(data: bytes, kind: type[T], where: object) -> T:
    try:
        value: T = parse_json(data, where, kind)
    except InputError as error:
        # Python's json module writes NaN and Infinity, which are not JSON. They are read as null.
        if b"NaN" not in data and b"Infinity" not in data:
            raise
        try:
            data = msgspec.json.encode(json.loads(data))
        except (ValueError, RecursionError):
            raise error from None
        value = parse_json(data, where, kind)
    return value


def _columns(records: Sequence[Annotation], wanted: Sequence[str]) -> Columns:
    def values(key: str) -> list[Any]:
        return list(map(attrgetter(key), records))

    columns: Columns = {key: _scalars(values(key)) for key in ("image_id", "category_id")}
    columns["bbox"] = _boxes(values("bbox"))
    for key in ("score", "area", "iscrowd"):
        numbers = values(key)
        if key in wanted or any(number is not ABSENT for number in numbers):
            columns[key] = np.array(numbers, np.float64)
    if "segmentation" in wanted:
        columns["segmentation"] = _texts(values("segmentation"))
    else:
        columns["masked"] = any(len(record.segmentation) > len(NULL) for record in records)
    return columns


def _scalars(values: list[Any]) -> Column:
    """Integers if all are, floats with NaN for null if all are numbers, and otherwise text."""
    types = set(map(type, values))
    try:
        if types <= {int, float, type(None)}:
            return np.array(values, np.int64 if types <= {int} else np.float64)
    except OverflowError:
        pass
    return Strings.of("" if value is None else str(value) for value in values)


def _boxes(boxes: list[list[float | None] | None]) -> Array:
    """NaN wherever a box is not four numbers."""
    whole = [box if box and len(box) == 4 else (None,) * 4 for box in boxes]
    return np.array(list(chain.from_iterable(whole)), np.float64).reshape(-1, 4)


def _texts(parts: Sequence[Raw]) -> Strings:
    lengths = np.fromiter(map(len, parts), np.int64, len(parts))
    return Strings.from_lengths(np.frombuffer(b"".join(parts), np.uint8), lengths)
