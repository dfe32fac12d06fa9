"""The records of a COCO file, cut into chunks that can be parsed side by side."""

import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any, BinaryIO, NamedTuple, TypeVar

import msgspec

from evalcli.columns import Columns
from evalcli.formats.boxes.coco_records import (
    Annotation,
    decode,
    number_lists,
    scan,
    to_columns,
)
from evalcli.formats.location import Location

T = TypeVar("T")

CHUNK_BYTES = 1 << 21
BETWEEN_RECORDS = re.compile(rb"\}\s*(,)\s*\{")


class Chunk(NamedTuple):
    """Some of a document's records."""

    name: Location
    data: bytes | None = None  # the document, unless it stands as plain UTF-8 in the file
    further: tuple[str, ...] = ()  # keys whose numbers are read as lists
    data_set: bool = False
    span: tuple[int, int] | None = None  # the bytes of the records; None for all that the document has

    def open(self) -> AbstractContextManager[BinaryIO]:
        return self.name.open() if self.data is None else io.BytesIO(self.data)

    def read(self) -> bytes:
        start, stop = self.span or (0, -1)
        with self.open() as file:
            file.seek(start)
            return file.read(stop - start)

    def records(self, kind: type[T]) -> list[T]:
        records = list[kind]  # type: ignore[valid-type]
        if self.span or not self.data_set:
            return decode(b"[%b]" % self.read() if self.span else self.read(), records, self.name)
        outer = msgspec.defstruct("Annotations", [("annotations", records)])
        return decode(self.read(), outer, self.name).annotations  # type: ignore[attr-defined, no-any-return]

    def first(self) -> dict[str, Any]:
        """Its first record, without parsing the others if that is short."""
        if self.span:
            head = self._replace(span=(self.span[0], min(self.span[1], self.span[0] + (1 << 16)))).read()
            with suppress(ValueError):
                return dict(json.JSONDecoder().raw_decode(head.decode(errors="replace"))[0])
        return decode(bytes(self.records(msgspec.Raw)[0]), dict[str, Any], self.name)

    def columns(self, with_masks: bool = False) -> Columns:
        with_masks = with_masks and "segmentation" not in self.further
        data = self.read() if self.span else b""
        nested = any(f'"{key.partition(".")[0]}"'.encode() in data for key in self.further if "." in key)
        if plain := scan(data, with_masks, self.further) if data and not nested else None:
            return plain
        columns = to_columns(self.records(Annotation), with_masks)
        records = self.records(dict[str, Any]) if self.further else []
        return columns | {key: number_lists([_at(record, key) for record in records]) for key in self.further}

    def cut(self, start: int, stop: int) -> Iterator["Chunk"]:
        """The list that lies in these bytes, cut where records seem to end. Nothing if there is none."""
        with self.open() as file:
            file.seek(start)
            opening = re.match(rb"\s*\[\s*(?=\{)", file.read(min(256, stop - start)))
            file.seek(tail := max(stop - 256, start))
            closing = re.search(rb"(?<=\})\s*\]\s*\Z", file.read(stop - tail))
            if not (opening and closing):
                return
            start, stop = start + opening.end(), stop - len(closing[0])
            for near in range(start + CHUNK_BYTES, stop, CHUNK_BYTES):
                file.seek(near)
                if near > start and (border := BETWEEN_RECORDS.search(file.read(min(1 << 16, stop - near)))):
                    yield self._replace(span=(start, near + border.start(1)))
                    start = near + border.end(1)
        yield self._replace(span=(start, stop))


def _at(record: Mapping[str, Any], key: str) -> Any:
    """The key can be a path such as attributes.rotation."""
    outer, _, inner = key.partition(".")
    return record[outer].get(inner) if inner and isinstance(record.get(outer), dict) else record.get(key)
