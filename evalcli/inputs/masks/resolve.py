"""Deciding how masks in any layout are read, with one sample for each image."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np

from evalcli import kernels
from evalcli.columns import to_host
from evalcli.errors import InputError
from evalcli.formats.table import ARRAY, Field, Plan
from evalcli.formats.token_rows import OneSequence
from evalcli.inputs.batch import Shard, Source
from evalcli.inputs.masks.batches import MaskReader, Numbering, OneImage
from evalcli.inputs.masks.channels import Channels
from evalcli.inputs.masks.classes import Seen, choose_ids, find_classes, find_colours
from evalcli.inputs.masks.files import is_per_image, list_masks
from evalcli.inputs.masks.pixels import PixelReader
from evalcli.inputs.masks.presets import PRESETS, shifted
from evalcli.inputs.masks.roles import find_columns
from evalcli.inputs.masks.sides import ROLES, doubt_name_order, file_sides, pair_stacks
from evalcli.inputs.pairing import open_sides, pair_rows
from evalcli.inputs.reading import Reading, Resolver
from evalcli.inputs.roles import NUMERIC, Side
from evalcli.inputs.rows import SCALED_BYTES, Sizing
from evalcli.inputs.shapes import squeezed
from evalcli.kernels.digest import digest
from evalcli.samples import Spec
from evalcli.settings.mean_iou import MeanIouSettings

_ENCODED_BYTES = 1 << 21  # a guess at a decoded mask's size
_FILES_PER_BATCH = 16
_IMAGE_BYTES = 1 << 10  # what each image's counts take, however small it is
_CELL_BYTES = 128  # and for each pair of classes in it
_PROBED_IMAGES = 16


def resolve(resolver: Resolver, settings: MeanIouSettings) -> Reading:
    preset = PRESETS.get(settings.preset or "")
    names, count = find_classes(resolver, settings, preset)
    ignore = (255 if count <= 255 else None) if settings.ignore_index == "auto" else settings.ignore_index
    resolver.setting("ignore_index", "none" if ignore is None else ignore, "default")
    resolver.settled |= set() if settings.ignore_index == "auto" else {"ignored-255"}
    dataset, colours = preset.dataset_ids if preset else None, find_colours(settings.palette, preset)
    channels = Channels(count, colours, settings.class_axis)
    train_ids = settings.label_ids == "train" or not (dataset or settings.label_map)
    sides, source, reader = _open(resolver, channels, train_ids)
    label_ids = prediction_ids = None
    if preset and dataset:
        probe = partial(_first_values, source, reader)
        label_ids, prediction_ids = choose_ids(settings, preset, sides[1].table.files, probe)
        resolver.setting("label_ids", label_ids, "values")
        resolver.setting("prediction_ids", prediction_ids, "values")
    true = shifted(count) if settings.reduce_zero_label else dataset if label_ids == "dataset" else None
    predicted = dataset if prediction_ids == "dataset" else None
    convert = MaskReader(
        reader,
        Numbering("label", count, ignore, settings.label_map, true, label_ids),
        Numbering("prediction", count, ignore, settings.prediction_map, predicted, prediction_ids),
        max(dataset) + 1 if dataset else count + settings.reduce_zero_label,
    )
    resolved = {
        "num_classes": count,
        "ignore_index": ignore,
        "label_map": _as_json(settings.label_map),
        "prediction_map": _as_json(settings.prediction_map),
        "reduce_zero_label": settings.reduce_zero_label,
        "preset": settings.preset,
        "label_ids": label_ids,
        "prediction_ids": prediction_ids,
        "palette": None if settings.palette is None else f"{int(digest(np.array(colours)).sum()):016x}",
        "on_duplicate": settings.on_duplicate,
    }
    return resolver.reading(Spec(resolver.command, resolved, names), source, convert, sides)


def _as_json(mapping: Mapping[int, int]) -> dict[str, int]:
    return {str(old): new for old, new in sorted(mapping.items())}


def _first_values(source: Source, reader: PixelReader) -> Seen:
    """Those in the first labels and predictions; None where they come from colours or logits."""
    seen: tuple[set[int], set[int]] = set(), set()
    for pending in islice(source.batches(Plan(rows=1), Shard()), _PROBED_IMAGES):
        for _, *sides in reader.pairs(pending.load()):
            if all(side.are_classes for side in sides):
                return None, None
            cells = kernels.select().confusion(to_host(sides[0].values), to_host(sides[1].values), 256, None)
            for values, side, found in zip(seen, sides, cells[1:3], strict=True):
                values.update(() if side.are_classes else found.tolist())
    return seen[0] or None, seen[1] or None


def _open(
    resolver: Resolver, channels: Channels, train_ids: bool
) -> tuple[Sequence[Side], Source, PixelReader]:
    names = "predictions", "predictions" if resolver.settings.labels is None else "labels"
    found = [list_masks(resolver, *each, channels, train_ids) for each in zip(names, ROLES, strict=True)]
    if names[1] != "labels" and found[1] and not found[1].listing.member:
        if found[1].axes is None:
            message = f"{found[1].listing.source} holds no labels. Give their folder with --labels."
            raise InputError(message, "--labels FILE")
        found = [None, None]
    files = [found[at] if is_per_image(resolver, found, at, names[1 - at]) else None for at in (0, 1)]
    if any(files):
        sides = file_sides(resolver, names, files)
    else:
        sides = open_sides(resolver, "predictions")
        _wrap_single_image(*sides, channels)
        find_columns(*sides)
        pair_stacks(resolver, *sides)
    encoded, nbytes = {}, 0
    for role, side, own in zip(ROLES, sides, files, strict=True):
        if (field := side.column(role.name)).kind not in NUMERIC:
            encoded[role.name] = own.listing.member if own else None
            nbytes += own.nbytes if own else _ENCODED_BYTES
    reader, one = PixelReader(channels, encoded), not encoded and _is_one_image(sides[1], field)
    unit = "the whole array" if one else "each file" if any(files) else "each row"
    resolver.decide("", "an image is", unit, "values", "--class-axis first|last|none")
    if one:
        if sides[0] is sides[1]:
            sides[0].bind("id", None, "file")  # an image's id repeats on each of its pixels
        resolver.by = ()
        return sides, OneImage(pair_rows(resolver, sides, Sizing())), reader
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
    return sides, source, reader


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


def _is_one_image(side: Side, label: Field) -> bool:
    """A list in each row is an image each; an array's second axis is an image's columns."""
    shape = label.shape if None in label.shape else squeezed(label.shape)
    is_array = side.table.format not in ("Parquet", "Arrow") and None not in shape
    return not shape or (len(label.shape) == 1 and is_array)
