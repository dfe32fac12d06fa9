"""What every readable format offers: named columns, read as a stream of row ranges."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from threading import Lock
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from msgspec import Struct

from evalcli.columns import Columns, concat, row_count, take
from evalcli.errors import InputError, nearest
from evalcli.formats.location import Location
from evalcli.ragged import Array
from evalcli.result import Doubt, Evidence

if TYPE_CHECKING:
    from evalcli.formats.arrays.table import Member
    from evalcli.formats.conll.layout import ConllLayout

Content: TypeAlias = Literal["table", "boxes", "tags", "entities", "images", "pages", "segments"]
Kind: TypeAlias = Literal["bool", "int", "float", "text", "bytes", "other"]
Shape: TypeAlias = tuple[int | None, ...]  # of one row; None for a list, whose length can vary

ARRAY = "array"  # the only column of a bare array
RECORD = "<record>"  # on request from COCO: each row's JSON, as it stands in the file
ROWS = "<rows>"  # on request from any table: whole rows with their own types, for writers to expand
END = sys.maxsize  # as a `stop`: beyond the last row


class Field(Struct, frozen=True):
    """One column. Struct fields are columns of their own, with dotted names (`objects.bbox`)."""

    name: str
    kind: Kind  # of the innermost values
    shape: Shape = ()
    class_names: tuple[str, ...] | None = None  # where the file stores them
    is_index: bool = False  # a data frame's index, not data
    stored: str = ""  # the file's own type; "null" if it holds no value


class Request(Struct, frozen=True):
    """What a reader is told beside its files."""

    name: str = "array"  # of the setting; messages call data in memory so
    contents: tuple[Content, ...] = ()  # what may be there; a table always may, and is likelier if listed
    given: Mapping[str, str] = {}  # what --read says of this input
    scored: bool = False  # whether boxes are detections
    score_position: str | None = None
    geometry: str = "bbox"  # what is compared of the objects
    lists: tuple[str, ...] = ()  # further keys of COCO's records, each with a list of numbers
    numbers: tuple[str, ...] = ()  # and those with one
    keypoints: int = 0  # the numbers that follow each box in YOLO's text
    split: str | None = None  # of a data set
    text: tuple[str, ...] = ()  # columns that stay text in formats that store no types
    verbatim: str | None = None  # a column of CSV whose white space counts
    tags: tuple[str, ...] = ()  # further words that are tags in CoNLL

    @property
    def only_boxes(self) -> bool:
        return self.contents == ("boxes",)

    @property
    def masks(self) -> bool:
        return self.geometry == "segm"

    @property
    def rotated(self) -> bool:
        return self.geometry == "rotated"

    def flag(self, key: str, value: str) -> str:
        return f"--read {self.name}.{key}={value}"


def host_bytes(size: int) -> Array:
    return np.empty(size, np.uint8)


class Plan(Struct, frozen=True):
    """How to cut a table into pieces."""

    bytes: int = 1 << 22  # decoded, per piece; a piece holds at least one row
    rows: int | None = None  # at most this many
    allocate: Callable[[int], Array] = host_bytes  # a GPU back end hands out pinned memory

    def rows_of(self, row_bytes: float) -> int:
        fit = max(1, int(self.bytes // max(row_bytes, 1)))
        return min(fit, self.rows or fit)


class Piece(Struct, frozen=True):
    """Consecutive rows, perhaps not yet read. `read(start, stop)` may run on any thread, many times."""

    rows: int
    nbytes: int  # about what reading it all will hold
    read: Callable[[int, int], Columns]

    @classmethod
    def of(cls, columns: Columns) -> "Piece":
        """Rows that are already in memory."""
        size = sum(column.nbytes for column in columns.values())
        return cls(row_count(columns), size, lambda start, stop: take(columns, slice(start, stop)))

    @classmethod
    def deferred(cls, rows: int, nbytes: int, load: Callable[[], Columns]) -> "Piece":
        """Rows that can only be decoded all together. Reads of parts share one decoding."""
        lock = Lock()
        loaded: list[Columns] = []

        def read(start: int, stop: int) -> Columns:
            if stop - start == rows:
                return load()
            with lock:
                if not loaded:
                    loaded.append(load())
            return take(loaded[0], slice(start, stop))

        return cls(rows, nbytes, read)

    def load(self) -> Columns:
        return self.read(0, self.rows)

    def mapped(self, change: Callable[[Columns], Columns]) -> "Piece":
        return Piece(self.rows, self.nbytes, lambda start, stop: change(self.read(start, stop)))

    def cut(self, start: int, stop: int) -> "Piece":
        size = self.nbytes * (stop - start) // max(self.rows, 1)
        return Piece(stop - start, size, lambda a, b: self.read(start + a, start + b))

    def split(self, step: int | None, start: int = 0, stop: int = END) -> Iterator["Piece"]:
        """Whichever of the rows `start` to `stop` it holds, at most `step` at a time."""
        stop, step = min(stop, self.rows), step or max(self.rows, 1)
        for first in range(max(start, 0), stop, step):
            yield self.cut(first, min(first + step, stop))


def between(pieces: Iterable[Piece], start: int, stop: int, step: int | None = None) -> Iterator[Piece]:
    """Rows `start` to `stop` of consecutive pieces, at most `step` at a time. None is drawn beyond them."""
    for piece in pieces:
        yield from piece.split(step, start, stop)
        start, stop = start - piece.rows, stop - piece.rows
        if stop <= 0:
            return


class Table(ABC):
    """A file, a folder of files or arrays in memory. It keeps no file open, and can be pickled.

    Columns arrive as NumPy arrays in native byte order and C order where the shape is fixed by the
    format, as `Ragged` for lists, as `Strings` for text and as `Ragged` uint8 for bytes. Decimals and
    numbers with nulls become float64 with NaN, bfloat16 becomes float32, and categoricals their values.
    Whatever is wrong with a file is raised as an `InputError` that names it.
    """

    name: str  # as the user gave it
    fields: dict[str, Field]  # in file order
    rows: int | None  # None where counting takes a pass over the data
    files: Sequence[Location] = ()
    format: str = "table"  # for people to read
    nbytes: int | None = None  # about what all of it holds once decoded, if known
    members: Mapping[str, "Member"] = {}  # an archive's arrays, which may differ in length
    conll: "ConllLayout | None" = None
    stems: Sequence[str] = ()  # of its files, if each may hold one sample
    choices: Mapping[str, tuple[str, Evidence]] = {}  # by the key of --read
    skipped_lines = 0  # titles, comments, empty rows and repeated headers
    doubts: Sequence[Doubt] = ()
    first_line: str | None = None  # of a single column, if it could be a header as well as a value

    @abstractmethod
    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        """Rows `start` to `stop`, in order, with no empty piece.

        The iterator runs on one thread and the pieces are read on many, so whatever can wait for
        `Piece.read` should.
        """

    def locate(self, row: int) -> str:
        """The file and the row (from 0) or line (from 1), for a message."""
        return f"{self.name}, row {row}"

    @property
    def file_rows(self) -> Array:
        return np.array([self.count_rows()])

    def ordered(self, files: Sequence[Location]) -> "Table":
        """With its files in another order."""
        return self

    def per_sample(self, name: str) -> None:  # noqa: B027
        """From now on, give one value of this column for each row, if the rows are made of several."""

    def has_rows(self, name: str) -> bool:
        """Whether a column has an entry for each row: an archive can hold settings beside its rows."""
        return name not in self.members or self.members[name].rows == self.rows

    def require(self, columns: Sequence[str]) -> None:
        for name in columns:
            if name not in self.fields and name != ROWS:
                raise InputError(f"{self.name} has no column {name!r}. {nearest(name, self.fields)}")

    def count_rows(self) -> int:
        if self.rows is None:
            self.rows = sum(piece.rows for piece in self.pieces(list(self.fields)[:1], Plan()))
        return self.rows

    def read(self, columns: Sequence[str], stop: int | None = None) -> Columns:
        """Whole columns, or their first rows, in memory. Empty if the table has no rows."""
        pieces = self.pieces(columns, Plan(rows=stop), 0, END if stop is None else stop)
        parts = [piece.load() for piece in pieces]
        return concat(parts) if parts else {}


class View(Table):
    """Another table's files, seen with other rows or columns."""

    def __init__(self, table: Table, rows: int | None, fields: Iterable[Field]) -> None:
        self.table, self.rows, self.fields = table, rows, {each.name: each for each in fields}
        self.name, self.files, self.format, self.nbytes = table.name, table.files, table.format, table.nbytes
