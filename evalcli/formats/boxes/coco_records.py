"""COCO's annotations and results as columns. coco_scan.cpp reads the plain ones faster."""

import json
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec import Raw, Struct

from evalcli import limits
from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.formats.text.decoding import parse_json
from evalcli.formats.values import scalars
from evalcli.optional import load_native
from evalcli.ragged import Array, Ragged, Strings

T = TypeVar("T")

MASK_BYTES = "<mask bytes>"  # a number among the columns, where the masks themselves were not asked for
NULL = Raw(b"null")
ABSENT = float("nan")  # known by its identity

native = load_native("evalcli.formats.boxes._coco_scan")


class Annotation(Struct, gc=False):
    image_id: int | float | str | None = None
    category_id: int | float | str | None = None
    bbox: list[float | None] | None = None
    score: float | None = ABSENT
    area: float | None = ABSENT
    iscrowd: float | bool | None = ABSENT
    segmentation: Raw = NULL


def decode(data: bytes, kind: type[T], where: object) -> T:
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


def scan(records: bytes, with_masks: bool, further: Sequence[str] = ()) -> Columns | None:
    """The columns of records with commas between them, if the native reader takes them."""
    if not native or not (found := native.scan(records, with_masks, further)):
        return None
    return {
        key: (Ragged if key in further else Strings)(*column) if isinstance(column, tuple) else column
        for key, column in found.items()
    }


def number_lists(values: Sequence[Any]) -> Ragged:
    """The numbers in each JSON value, however deep in lists they lie, with NaN for a null among them."""
    rows = [[] if value is None else _numbers(value, limits.NESTING) for value in values]
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    return Ragged.from_lengths(np.array(list(chain.from_iterable(rows)), np.float64), lengths)


def _numbers(value: Any, depth: int) -> list[float | None]:
    if not isinstance(value, list):
        return (
            [] if isinstance(value, str | dict) else [value if value is None or abs(value) < 1e308 else None]
        )
    if {float}.issuperset(map(type, value)):
        return value
    return [number for item in value for number in _numbers(item, depth - 1)] if depth else []


class Segmentations(NamedTuple):
    """A row that is none of the three, or is not plainly written, has the size -1 and nothing else."""

    sizes: Array  # (rows, 2), of RLE
    counts: Strings  # if they are compressed
    runs: Ragged  # if they are not
    polygons: Ragged  # each of whole points

    @classmethod
    def none(cls, rows: int) -> "Segmentations":
        offsets, nothing = np.zeros(rows + 1, np.int64), Ragged(np.zeros(0), np.zeros(1, np.int64))
        counts, runs = Strings(np.zeros(0, np.uint8), offsets), Ragged(np.zeros(0, np.int64), offsets)
        return cls(np.full((rows, 2), -1), counts, runs, Ragged(nothing, offsets))


def unwrap(texts: Ragged) -> Segmentations:
    """What the native reader makes of JSON texts."""
    if not native:
        return Segmentations.none(len(texts))
    sizes, counts, runs, numbers, parts = native.unwrap(texts.values.tobytes(), texts.offsets)
    return Segmentations(sizes, Strings(*counts), Ragged(*runs), Ragged(Ragged(*numbers), parts))


def to_columns(records: Sequence[Annotation], with_masks: bool) -> Columns:
    def values(key: str) -> list[Any]:
        return list(map(attrgetter(key), records))

    ids = ("image_id", "category_id")
    columns: Columns = {key: scalars(values(key)) if records else np.zeros(0, np.int64) for key in ids}
    columns["bbox"] = _boxes(values("bbox"))
    for key in ("score", "area", "iscrowd"):
        if (numbers := values(key)).count(ABSENT) < len(numbers):
            columns[key] = np.array(numbers, np.float64)
    if with_masks:
        return columns | {"segmentation": joined(values("segmentation"))}
    lengths = np.fromiter(map(len, values("segmentation")), np.int64, len(records))
    return columns | {MASK_BYTES: mask_bytes(lengths)}


def mask_bytes(lengths: Array) -> int:
    """Of the masks' JSON, apart from nulls and empty lists."""
    return int(lengths[lengths > len(NULL)].sum())


def joined(parts: Sequence[Raw]) -> Strings:
    lengths = np.fromiter(map(len, parts), np.int64, len(parts))
    return Strings.from_lengths(np.frombuffer(b"".join(parts), np.uint8), lengths)


def _boxes(boxes: list[list[float | None] | None]) -> Array:
    """NaN wherever a box is not four numbers."""
    whole = [box if box and len(box) == 4 else (None,) * 4 for box in boxes]
    return np.array(list(chain.from_iterable(whole)), np.float64).reshape(-1, 4)
