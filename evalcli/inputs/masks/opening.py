"""What a sample is in each layout of masks: a file, a row, or the whole array."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from evalcli.errors import InputError
from evalcli.formats.images.raster import Header
from evalcli.formats.table import ARRAY, Field
from evalcli.formats.token_rows import OneSequence
from evalcli.inputs.batch import Source
from evalcli.inputs.masks.batches import OneImage
from evalcli.inputs.masks.channels import Channels
from evalcli.inputs.masks.files import ImageFiles, is_per_image, list_masks
from evalcli.inputs.masks.pixels import PixelReader
from evalcli.inputs.masks.roles import find_columns
from evalcli.inputs.masks.sides import ROLES, doubt_name_order, file_sides, pair_stacks
from evalcli.inputs.pairing import open_sides, pair_rows
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import NUMERIC, Side
from evalcli.inputs.rows import SCALED_BYTES, Sizing
from evalcli.inputs.shapes import squeezed
from evalcli.settings.mean_iou import MeanIouSettings

_ENCODED_BYTES = 1 << 21  # a guess at a decoded mask's size
_FILES_PER_BATCH = 16
_IMAGE_BYTES = 1 << 10  # what each image's counts take, however small it is
_CELL_BYTES = 128  # and for each pair of classes in it


class Opened(NamedTuple):
    sides: Sequence[Side]  # the predictions first
    source: Source
    reader: PixelReader
    header: Header  # of the first label's file, or if that has no spacing, the first prediction's


def open_masks(resolver: Resolver, settings: MeanIouSettings, channels: Channels, train_ids: bool) -> Opened:
    names = "predictions", "predictions" if settings.labels is None else "labels"
    found = [list_masks(resolver, *each, channels, train_ids) for each in zip(names, ROLES, strict=True)]
    if names[1] != "labels" and found[1] and not found[1].listing.member:
        if found[1].axes is None or found[1].header:
            message = f"{found[1].listing.source} holds no labels. Give their folder with --labels."
            raise InputError(message, "--labels FILE")
        found = [None, None]
    files = [
        found[at] if is_per_image(resolver, found, at, names[1 - at], channels.spatial) else None
        for at in (0, 1)
    ]
    if any(files):
        sides = file_sides(resolver, names, files)
        if channels.spatial > 2:
            _wrap_lone_volume(sides, files)
    else:
        sides = open_sides(resolver, "predictions", "pages")
        _wrap_single_image(*sides, channels)
        find_columns(*sides)
        pair_stacks(resolver, *sides)
    encoded, nbytes = {}, 0
    for role, side, own in zip(ROLES, sides, files, strict=True):
        if (field := side.column(role.name)).kind not in NUMERIC:
            encoded[role.name] = own.listing.member if own else None
            nbytes += own.nbytes if own else _ENCODED_BYTES
    paged = [role.name for role, side in zip(ROLES, sides, strict=True) if _has_pages(side)]
    headers = (own.header for own in files[::-1] if own and own.header and own.header.spacing)
    reader, header = PixelReader(channels, encoded, paged), next(headers, Header())
    one = not encoded and _is_one_image(sides[1], field, channels.spatial)
    unit = "the whole array" if one else "each page" if paged else "each file" if any(files) else "each row"
    overrule = "--volumes" if paged else "--class-axis first|last|none"
    resolver.decide("", "a case is" if channels.spatial > 2 else "an image is", unit, "values", overrule)
    if paged and settings.measures_surfaces and not settings.spacing:
        message = "Each page was measured as an image of its own, in pixels. For the stack as one volume,"
        resolver.doubt("spacing", message, "--volumes")
    elif (settings.measures_surfaces or settings.region) and channels.spatial == 2 and _are_stacks(sides[1]):
        message = (
            "The labels are files of three axes, and each slice was scored as a case. If each file is one,"
        )
        resolver.doubt("image-axes", message, "--volumes")
    if one:
        return Opened(sides, _one_image(resolver, settings, sides), reader, header)
    cells = min(
        math.prod(size or 1 << 8 for size in field.shape) if field.shape else 1 << 16, channels.classes**2
    )
    few = min(1 + (sides[0].table.rows or 0) // 64, _FILES_PER_BATCH) if nbytes else None
    # Counting is so fast that smaller batches spend their time in Python.
    source = pair_rows(
        resolver, sides, Sizing(_IMAGE_BYTES + min(cells * _CELL_BYTES, SCALED_BYTES), 1, nbytes, 4, few)
    )
    if any(files):
        doubt_name_order(resolver, sides)
    return Opened(sides, source, reader, header)


def _are_stacks(side: Side) -> bool:
    is_array = side.table.format not in ("Parquet", "Arrow", "JSON", "images")
    return is_array and len(side.table.files) > 1 and len(squeezed(side.column("label").shape)) == 2


def _has_pages(side: Side) -> bool:
    return side.table.format == "TIFF" and not isinstance(side.table, OneSequence)


def _one_image(resolver: Resolver, settings: MeanIouSettings, sides: Sequence[Side]) -> OneImage:
    whole, labels = settings.volumes or settings.measures_surfaces or settings.boundary, sides[1].table
    if resolver.listed:
        raise InputError(f"--ids: {labels.name} is one image, and has no samples to choose among.")
    if whole and len(labels.files) > 1:
        raise InputError(
            f"{labels.name} holds the rows of one image in several files. Save each image whole."
        )
    if sides[0] is sides[1]:
        sides[0].bind("id", None, "file")  # an image's id repeats on each of its pixels
    resolver.by = ()
    return OneImage(pair_rows(resolver, sides, Sizing()), whole)


def _wrap_lone_volume(sides: Sequence[Side], files: Sequence[ImageFiles | None]) -> None:
    """An array in memory beside a single file."""
    for side, own, other in zip(sides, files, sides[::-1], strict=True):
        if not own and list(side.table.fields) == [ARRAY] and other.table.rows == 1 != side.table.rows:
            side.table = OneSequence(side.table)


def _wrap_single_image(first: Side, second: Side, channels: Channels) -> None:
    """Such as (C, H, W) or (1, H, W) beside (H, W), whose rows are not images."""
    tables = first.table, second.table
    if first is second or any(list(table.fields) != [ARRAY] for table in tables):
        return
    predicted, true = (squeezed((table.rows, *table.fields[ARRAY].shape)) for table in tables)
    fits = len(true) <= channels.spatial and true in (predicted, predicted[1:], predicted[:-1])
    has_class_axis = channels.spatial > 2 and true != predicted and None not in true
    if (fits and (tables[0].rows != tables[1].rows or has_class_axis)) or (
        len(tables[1].files) <= 1 and channels.in_labels(tables[1], tables[1].fields[ARRAY])
    ):
        first.table, second.table = map(OneSequence, tables)


def _is_one_image(side: Side, label: Field, spatial: int) -> bool:
    """A list in each row is an image each; an array's further axes are an image's columns."""
    shape = label.shape if None in label.shape else squeezed(label.shape)
    is_array = side.table.format not in ("Parquet", "Arrow") and None not in shape
    return not shape or (len(label.shape) < spatial and is_array)
