"""What an input holds, whatever it is for: its columns, their shapes and the range of their values."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalcli.columns import Column, is_list
from evalcli.errors import InputError
from evalcli.formats.listing import AMONG_IMAGES, IN_A_RUN, Listing, list_files
from evalcli.formats.location import Location
from evalcli.formats.opening import open_table
from evalcli.formats.registry import MANIFESTS, NIFTI, choose
from evalcli.formats.table import Field, Plan, Request, Table
from evalcli.ragged import Ragged, Strings
from evalcli.result import Decision, Doubt

SAMPLE_BYTES = 1 << 27
DISTINCT = 6  # values kept of a column
_BOXES = Request("input", ("boxes",), scored=True, lists=("keypoints", "poly"))


class ColumnSurvey(Struct, kw_only=True):
    name: str
    kind: str
    type: str  # as the file stores it
    shape: list[int | None]  # of one row; None where it varies
    min: float | None = None  # of the finite numbers
    max: float | None = None
    max_class: int | None = None  # the largest integer but 255, which masks use for void
    missing: int = 0  # nulls and NaNs
    infinite: int = 0
    values: list[str] = []  # the first distinct texts or integers, and one more if there are more
    class_names: list[str] | None = None
    is_index: bool = False
    role: str | None = None

    @property
    def axes(self) -> int:
        return sum(size != 1 for size in self.shape)


class Survey(Struct):
    path: str
    format: str
    files: int
    rows: int
    sampled_rows: int  # the leading rows that the ranges and shapes come from
    columns: list[ColumnSurvey]
    reading: list[Decision] = []  # by the command that is suggested
    doubts: list[Doubt] = []


def survey(path: str) -> tuple[Survey, Table | None]:
    """With the input as a table, unless it is images."""
    table = _open(path)
    if table.format == "images":
        return _images(path, table.files), None
    fields = [field for field in table.fields.values() if not field.name.startswith("<")]
    seen = {field.name: _Seen(field) for field in fields}
    readable = [field.name for field in fields if field.kind != "other" and table.has_rows(field.name)]
    rows = nbytes = 0
    for piece in table.pieces(readable, Plan()) if readable else ():
        for name, column in piece.load().items():
            seen[name].add(column)
        rows, nbytes = rows + piece.rows, nbytes + piece.nbytes
        if nbytes > SAMPLE_BYTES:
            break
    columns = [each.column for each in seen.values()]
    return Survey(path, table.format, len(table.files), table.count_rows(), rows, columns), table


def _open(path: str) -> Table:
    with suppress(InputError):  # a run's folder, or labels among their images
        listing = list_files(path, boxes=True)
        beside = listing.passed_over.keys() & {AMONG_IMAGES, IN_A_RUN}
        if beside and choose(listing, replace(_BOXES, scored=False))[0].content == "boxes":
            return _open_boxes(listing)
    listing, request = list_files(path), Request("input", ("table", "tags", "entities", "images", "segments"))
    if listing.files[0].ending in (".xml", *MANIFESTS):
        return open_table(listing, Request("input", ("boxes",)))
    if choose(listing, request)[0].content != "table":
        return open_table(listing, request)
    if not listing.several and listing.source.ending == ".txt":  # a table sooner than one image's boxes
        with suppress(InputError):
            return open_table(listing)
    return _open_boxes(listing)


def _open_boxes(listing: Listing) -> Table:
    try:
        return open_table(listing, _BOXES)
    except InputError as error:
        if "--iou-type rotated" in error.remedies:
            return open_table(listing, replace(_BOXES, geometry="rotated", lists=("bbox",)))
        return open_table(listing, Request("input", ("boxes",)))  # true boxes have no scores


def _images(path: str, files: Sequence[Location]) -> Survey:
    from evalcli.formats.images.masks import read_raster

    first = read_raster(files[0]).values
    is_whole = first.dtype.kind != "f" or _are_ids(first)
    seen = _Seen(Field("mask", "int" if is_whole else "float", first.shape, stored=first.dtype.name))
    rows = nbytes = 0
    while rows < len(files) and nbytes <= SAMPLE_BYTES:
        mask = read_raster(files[rows]).values
        seen.add((mask.astype(np.int32) if is_whole and _are_ids(mask) else mask)[None])
        rows, nbytes = rows + 1, nbytes + mask.nbytes
    format = "NIfTI volumes" if files[0].ending == NIFTI else files[0].ending[1:].upper() + " images"
    return Survey(path, format, len(files), len(files), rows, [seen.column])


def _are_ids(mask: Column) -> bool:
    """Whether it holds whole floats, as NIfTI labels often do."""
    return bool(mask.dtype.kind == "f" and (mask == mask.round()).all() and abs(mask).max() < 1e9)


class _Seen:
    def __init__(self, field: Field) -> None:
        self.started = False
        self.column = ColumnSurvey(
            name=field.name,
            kind=field.kind,
            type=field.stored or field.kind,
            shape=list(field.shape),
            class_names=list(field.class_names or ()) or None,
            is_index=field.is_index,
        )

    def add(self, values: Column) -> None:
        column, shape = self.column, list(_shape(values))[: len(self.column.shape)]
        if self.started:
            shape = [
                size if size == other else None for size, other in zip(column.shape, shape, strict=False)
            ]
        column.shape, self.started = shape, True
        while isinstance(values, Ragged):
            column.missing += 0 if values.missing is None else int(values.missing.sum())
            if not is_list(values):
                break
            values = values.values
        if isinstance(values, Strings):
            self._note(values.factorize()[1][: DISTINCT + 1].tolist())
        elif column.kind != "bytes" and values.size:
            self._add_numbers(values.reshape(-1))

    def _add_numbers(self, values: Column) -> None:
        column = self.column
        if values.dtype.kind == "f":
            column.missing += int(np.isnan(values).sum())
            column.infinite += int(np.isinf(values).sum())
            values = values[np.isfinite(values)]
        else:
            values = np.unique(values[np.append(True, values[1:] != values[:-1])])
            self._note([str(int(value)) for value in values[: DISTINCT + 1]])
            column.max_class = max(column.max_class or 0, int(values[values != 255].max(initial=0)))
        if len(values):
            low, high = values.min().item() + 0, values.max().item() + 0
            column.min = low if column.min is None else min(column.min, low)
            column.max = high if column.max is None else max(column.max, high)

    def _note(self, texts: Sequence[str]) -> None:
        self.column.values = list(dict.fromkeys([*self.column.values, *texts]))[: DISTINCT + 1]


def _shape(column: Column) -> Iterator[int | None]:
    while is_list(column):
        lengths = column.lengths if column.missing is None else column.lengths[~column.missing]
        yield int(lengths[0]) if len(lengths) and (lengths == lengths[0]).all() else None
        column = column.values
    if not isinstance(column, Strings):
        yield from column.shape[1:]
