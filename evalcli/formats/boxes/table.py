"""What the formats made for boxes share. Counting their rows takes parsing, which is done in chunks."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evalcli.columns import Columns, as_strings, concat_column, row_count
from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.formats.arrow.records import Records
from evalcli.formats.location import Location
from evalcli.formats.table import END, ROWS, Field, Piece, Plan, Request, Table, between
from evalcli.kernels.detection.geometry import CORNER_NAMES, extents
from evalcli.kernels.detection.ordering import run_starts
from evalcli.ragged import Array, Ragged, Strings, offsets_of

HELD_BYTES = 48 << 20  # chunks beyond this are parsed again when they are read
FILES_PER_CHUNK = 128
MASKS, KEYPOINTS = "segmentation", "keypoints"
CORNERS = ("xmin", "ymin", "xmax", "ymax")


class Skeleton(NamedTuple):
    """What a data set declares of its keypoints."""

    names: Sequence[str] = ()
    limbs: Any = ()  # as it stands in the file
    points: int = 0  # by YOLO's kpt_shape
    sigmas: Sequence[float] = ()


class BoxTable(Table):
    """A row for each box."""

    rows: int
    nbytes: int
    box_format: str | None = None  # where the format fixes it
    unread: Sequence[str] = ()  # the keys of the first box that are no columns
    mask_bytes = 0  # beside `nbytes`, since masks are parsed only when they are read
    lists_empty = True  # whether its images include those without boxes
    pictures: Sequence[Location] = ()  # the file of each of `images`, where the format names them
    sources: Sequence[Location] = ()  # the folders and lists that those come from
    skeleton = Skeleton()

    def __init__(self, name: str, files: Sequence[Location]) -> None:
        self.name, self.files, self.fields, self.rows, self.nbytes = name, files, {}, 0, 0
        self.categories: dict[int | str, str] = {}  # the classes that it declares: id -> name
        self.frequencies: dict[int | str, Any] = {}  # LVIS's, by the same ids
        self.images: list[dict[str, Any]] = []  # those that it declares, with COCO's keys
        self.passed_over: Counter[str] = Counter()  # what it holds and is not scored
        self.warnings: list[str] = []
        self.chunk_rows: list[int] = []
        self._held: dict[int, Columns] = {}
        self._id_runs: dict[int, tuple[Array, Array]] = {}  # of the others: image ids, and how often each

    @abstractmethod
    def parse(self, chunk: int, columns: Sequence[str]) -> Columns:
        """At least these columns of one chunk."""

    def sized_images(self) -> list[dict[str, Any]]:
        """`images`, with the widths and heights that take opening other files."""
        return self.images

    def note_rotation(self) -> None:
        """For a job that is not told what to compare."""
        remedy, fault = (
            "--iou-type rotated",
            f"{self.name} holds rotated boxes, and the upright ones around them",
        )
        self.doubts = [
            doubt("rotated-boxes", f"{fault} were taken. For the boxes themselves, pass {remedy}.", remedy)
        ]

    def add(self, columns: Columns) -> None:
        """Count the next chunk, while opening."""
        self.nbytes += sum(column.nbytes for column in columns.values())
        if self.nbytes <= HELD_BYTES:
            self._held[len(self.chunk_rows)] = columns
        elif isinstance(ids := columns.get("image_id"), np.ndarray):
            starts = run_starts(ids)
            if 8 * len(starts) < len(ids):  # so that the pass over the ids parses nothing again
                self._id_runs[len(self.chunk_rows)] = ids[starts], np.diff(starts, append=len(ids))
        self.chunk_rows.append(row_count(columns))
        self.rows += self.chunk_rows[-1]

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        row_bytes = max(self.nbytes // max(self.rows, 1), 1)
        chunks = (
            Piece.deferred(rows, rows * row_bytes, partial(self._load, chunk, columns))
            for chunk, rows in enumerate(self.chunk_rows)
        )
        return between(chunks, start, stop, plan.rows)

    def _load(self, chunk: int, columns: Sequence[str]) -> Columns:
        wanted = [name for name in columns if name != ROWS] + (list(self.fields) if ROWS in columns else [])
        found = dict(self._held.get(chunk, {}))
        if wanted == ["image_id"] and chunk in self._id_runs:
            found["image_id"] = np.repeat(*self._id_runs[chunk])
        if absent := [name for name in dict.fromkeys(wanted) if name not in found]:
            found |= self.parse(chunk, absent)
        if row_count(found) != self.chunk_rows[chunk]:
            raise InputError(f"{self.name} changed while it was being read.")
        for name in wanted:
            if name in self.fields and self.fields[name].kind == "text":
                found[name] = as_strings(found[name])
        if ROWS in columns:
            found[ROWS] = Records.of({name: found[name] for name in self.fields})
        return {name: found[name] for name in columns}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_held": {}}


class Objects(NamedTuple):
    """Those of one image."""

    names: list[str]
    numbers: ArrayLike  # for each, in the order of the fields after `class`
    outlines: Ragged | None = None  # their masks or their keypoints


class FilePerImage(BoxTable):
    """Each file holds the boxes of the image that it is named after."""

    def __init__(
        self, name: str, files: Sequence[Location], stems: Sequence[str], numbers: Sequence[str]
    ) -> None:
        super().__init__(name, files)
        self.stems, self._counts = stems, np.zeros(len(files), np.int64)
        self.fields = {"class": Field("class", "text")} | {key: Field(key, "float") for key in numbers}

    @property
    def file_rows(self) -> Array:
        return self._counts

    @abstractmethod
    def parse_file(self, index: int) -> Objects: ...

    def parse_all(self) -> Iterator[Columns]:
        for chunk in range(-(-len(self.files) // FILES_PER_CHUNK)):
            yield self.parse(chunk, ())

    def files_of(self, chunk: int) -> slice:
        return slice(chunk * FILES_PER_CHUNK, (chunk + 1) * FILES_PER_CHUNK)

    def parse(self, chunk: int, columns: Sequence[str]) -> Columns:
        own = self.files_of(chunk)
        parsed = list(map(self.parse_file, range(len(self.files))[own]))
        self.file_rows[own] = [len(each.names) for each in parsed]
        return joined(parsed, [name for name in self.fields if name != "class"])


def joined(images: Sequence[Objects], names: Sequence[str]) -> Columns:
    """The objects of some images as columns. `names` are those of their numbers, and then of any outlines."""
    numbers = [name for name in names if name not in (MASKS, KEYPOINTS)]
    values = np.concatenate(
        [np.asarray(each.numbers, np.float64).reshape(-1, len(numbers)) for each in images]
    )
    columns: Columns = {"class": Strings.of(name for each in images for name in each.names)}
    columns |= zip(numbers, values.T.copy(), strict=True)
    return columns | {
        name: concat_column([each.outlines for each in images]) for name in names[len(numbers) :]
    }


def corner_names(request: Request) -> tuple[str, ...]:
    return CORNER_NAMES if request.rotated else CORNERS


def corner_values(quads: Array, request: Request) -> Array:
    """Rotated boxes as they are, or else the upright ones around them."""
    return quads if request.rotated else extents(quads)


def stem_ids(stems: Sequence[str]) -> Sequence[int | str]:
    """The ids of images that go by their files' stems: numbers, if all are written as numbers are."""
    return list(map(int, stems)) if all(re.fullmatch("0|[1-9][0-9]{0,17}", stem) for stem in stems) else stems


def place_in(counts: Array | Sequence[int], row: int) -> tuple[int, int]:
    """The part that holds a row, given each part's rows, and the row's place in it."""
    starts = offsets_of(np.asarray(counts))
    part = int(np.searchsorted(starts, row, side="right")) - 1
    return part, row - int(starts[part])
