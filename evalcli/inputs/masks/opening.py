"""From masks in any layout to a source with one sample for each image."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evalcli.columns import as_strings
from evalcli.errors import InputError
from evalcli.formats import open_table
from evalcli.formats.folder import FolderTable
from evalcli.formats.paths import natural_order
from evalcli.formats.table import ARRAY, Field, Plan
from evalcli.inputs import ids
from evalcli.inputs.masks import names
from evalcli.inputs.masks.channels import Channels
from evalcli.inputs.masks.files import Listing, MaskFiles, list_masks, per_image
from evalcli.inputs.masks.names import Named
from evalcli.inputs.masks.roles import LABEL, PREDICTION, find_columns, find_ids, find_masks
from evalcli.inputs.roles import NUMERIC, Side
from evalcli.inputs.sequences import OneSequence
from evalcli.inputs.shapes import squeezed
from evalcli.inputs.source import Batch, Pending, Shard, Source
from evalcli.inputs.tables import TableSource, open_sides

_ROLES = (PREDICTION, LABEL)
_FLAGS = ("--column", "--labels-column")
_ENCODED_BYTES = 1 << 21  # a guess at a decoded mask's size
_BATCH_BYTES = 1 << 23  # counting is so fast that smaller batches spend their time in Python
_FILES_PER_BATCH = 16
_IMAGE_BYTES = 1 << 10  # what each image's counts take, however small it is
_CELL_BYTES = 128  # and for each pair of classes in it


@dataclass(frozen=True)
class Slabs:
    """A column with one row: an image that is read a few of its own rows at a time."""

    batches: Callable[[], Iterator[Pending]]


class MaskSource(TableSource):
    """A row for each image. Files are decoded a pair at a time, into about `decoded` bytes."""

    def __init__(self, sides: Sequence[Side], on_duplicate: str, cells: int, decoded: int) -> None:
        super().__init__(sides, on_duplicate, _IMAGE_BYTES + min(cells * _CELL_BYTES, _BATCH_BYTES))
        self.decoded = decoded

    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        plan = replace(plan, bytes=max(plan.bytes, min(4 * plan.bytes, _BATCH_BYTES)))
        if self.decoded:
            few = min(1 + (self.samples or 0) // 64, _FILES_PER_BATCH)
            plan = replace(plan, rows=min(few, plan.rows or few))
        for pending in super().batches(plan, shard):
            yield pending._replace(nbytes=pending.nbytes + self.decoded)


class OneImage(Source):
    """A 1-D or 2-D array is one image, however large."""

    def __init__(self, rows: TableSource) -> None:
        self.rows, self.samples = rows, 1
        self.inputs, self.files, self.warnings = rows.inputs, rows.files, rows.warnings

    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        if shard.bounds(1) == (0, 1):
            slabs = Slabs(partial(self.rows.batches, replace(plan, rows=None), Shard()))
            yield Pending(1, plan.bytes, lambda: Batch({"slabs": slabs}, np.zeros(1, np.int64), {}))

    def carry(self, name: str) -> bool:
        return False


class OpenMasks(NamedTuple):
    source: Source
    label_files: Sequence[str]
    encoded: dict[str, str | None]  # the roles whose rows are files, as paths or bytes -> the .npz member


def open_masks(
    predictions: Any,
    labels: Any,
    column: Mapping[str, str],
    labels_column: Mapping[str, str],
    on_duplicate: str,
    channels: Channels,
    train_ids: bool,
) -> OpenMasks:
    """`train_ids` chooses between the kinds of Cityscapes' files."""
    predictions, labels = map(_without_pillow, (predictions, labels))
    sources = predictions, predictions if labels is None else labels
    overrides = (
        {role: name for role, name in column.items() if role != "label"},
        {role: name for role, name in column.items() if role == "label"} | dict(labels_column),
    )
    listings = _per_image_listings(sources, overrides, labels is not None, channels, train_ids)
    if any(listings):
        sides = _file_sides(sources, listings, overrides)
    else:
        sides = open_sides(predictions, labels, column, labels_column)
        _wrap_single_image(*sides, channels)
        find_columns(*sides)
        _pair_stacks(*sides)

    encoded, nbytes = {}, 0
    for role, side, listing in zip(_ROLES, sides, listings, strict=True):
        field = side.table.fields[str(side.chosen[role.name])]
        if field.kind not in NUMERIC:
            encoded[role.name] = listing.member if listing else None
            nbytes += listing.nbytes if listing else _ENCODED_BYTES
    if not encoded and _is_one_image(sides[1], field):
        if sides[0] is sides[1]:
            sides[0].overrides["id"] = "none"  # an image's id repeats on each of its pixels
            sides[0].chosen.pop("id", None)
        return OpenMasks(OneImage(TableSource(sides, on_duplicate)), sides[1].table.files, encoded)
    pixels = math.prod(size or 1 << 8 for size in field.shape) if field.shape else 1 << 16
    source = MaskSource(sides, on_duplicate, min(pixels, channels.classes**2), nbytes)
    if any(listings) and source.samples != 1 and not all("id" in side.chosen for side in sides):
        source.warnings = ["One side has no names, so the files were paired with its rows in name order."]
    return OpenMasks(source, sides[1].table.files, encoded)


def _without_pillow(source: Any) -> Any:
    """Pillow's images, alone or in a list, as arrays."""
    if isinstance(source, list | tuple) and source and hasattr(source[0], "getpixel"):
        return [np.asarray(image) for image in source]
    return np.asarray(source)[None] if hasattr(source, "getpixel") else source


def _per_image_listings(
    sources: Sequence[Any],
    overrides: Sequence[Mapping[str, str]],
    separate: bool,
    channels: Channels,
    train_ids: bool,
) -> list[Listing | None]:
    """Each side's files, if they are an image each."""
    listings = [
        list_masks(source, role, given, separate, channels)
        for source, role, given in zip(sources, _ROLES, overrides, strict=True)
    ]
    if not separate and listings[1] and not listings[1].member:
        if listings[1].axes is None:
            raise InputError(f"{sources[0]} holds no labels. Give their folder with --labels.")
        return [None, None]
    listings = [
        listing and replace(listing, files=names.one_cityscapes_kind(listing.files, train_ids))
        for listing in listings
    ]
    return [
        listing if each else None
        for listing, each in zip(listings, per_image(sources, *listings), strict=True)
    ]


def _file_sides(
    sources: Sequence[Any], listings: Sequence[Listing | None], overrides: Sequence[Mapping[str, str]]
) -> tuple[Side, Side]:
    """Sides of which at least one is a file for each image, with ids that pair them."""
    sides: dict[int, Side] = {}
    named: dict[int, Named] = {}
    for index, (source, listing, role) in enumerate(zip(sources, listings, _ROLES, strict=True)):
        if listing:
            named[index] = Named.of_files(listing.source, natural_order(listing.files))
            continue
        side = sides[index] = Side(open_table(source, role.name + "s"), overrides[index], _FLAGS[index])
        find_masks(side, role, separate=True)
        if column := find_ids(side, role):
            named[index] = Named.of_ids(side.table.name, as_strings(ids.read_ids(side, column)).tolist())
    for index, listing in enumerate(listings):
        if not listing:
            continue
        files, keys = named[index].shown, None
        if all(listing and not listing.several for listing in listings):
            keys = named[0].stems  # two files named outright are partners, whatever their names
        elif all(listings):
            keys, places = names.partners(named[0], named[1])
            if index:  # in the predictions' order, so that no join is left
                files = [files[place] for place in places]
        elif len(named) == 2:
            keys = [
                named[1 - index].shown[place] for place in names.partners(named[index], named[1 - index])[1]
            ]
        sides[index] = Side(MaskFiles(listing.source, files, keys), overrides[index], _FLAGS[index])
        sides[index].bind(_ROLES[index].name, "mask")
    return sides[0], sides[1]


def _wrap_single_image(first: Side, second: Side, channels: Channels) -> None:
    """Such as (C, H, W) or (1, H, W) beside (H, W), whose rows are not images."""
    tables = first.table, second.table
    if first is second or any(list(table.fields) != [ARRAY] for table in tables):
        return
    predicted, true = (squeezed((table.rows, *table.fields[ARRAY].shape)) for table in tables)
    fits = len(true) <= 2 and true in (predicted, predicted[1:], predicted[:-1])
    if (fits and tables[0].rows != tables[1].rows) or (
        len(tables[1].files) <= 1 and channels.in_labels(tables[1], tables[1].fields[ARRAY])
    ):
        first.table, second.table = map(OneSequence, tables)


def _pair_stacks(first: Side, second: Side) -> None:
    """Folders of arrays are read end to end. If their names pair up at all, they must do so throughout."""
    a, b = first.table, second.table
    if a is b or not (isinstance(a, FolderTable) and isinstance(b, FolderTable)) or len(b.fields) > 1:
        return
    named = Named.of_files(a.name, a.files), Named.of_files(b.name, b.files)
    if set.isdisjoint(*map(set, names.best_keys(*named))):
        return
    places = names.partners(*named)[1]
    if places != sorted(places):
        second.table = b = FolderTable(b.name, [b.files[place] for place in places], b.open_file)
    for index in np.flatnonzero(a.file_rows != b.file_rows)[:1]:
        raise InputError(
            " but ".join(f"{side.files[index]} has {side.file_rows[index]:,} rows" for side in (a, b)) + "."
        )


def _is_one_image(side: Side, label: Field) -> bool:
    """A list in each row is an image each; an array's second axis is an image's columns."""
    shape = label.shape if None in label.shape else squeezed(label.shape)
    is_array = side.table.format not in ("Parquet", "Arrow") and None not in shape
    return not shape or (len(label.shape) == 1 and is_array)
