"""From masks in any layout to a source with one sample for each image."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evalcli.columns import as_strings, take
from evalcli.errors import InputError
from evalcli.formats import open_table, paths
from evalcli.formats.folder import FolderTable
from evalcli.formats.table import Field, Piece, Plan, Table
from evalcli.inputs import ids
from evalcli.inputs.masks import names
from evalcli.inputs.masks.names import Named
from evalcli.inputs.roles import ID, LABEL_NAMES, NUMERIC, PREDICTION_NAMES, Role, Side
from evalcli.inputs.shapes import squeezed
from evalcli.inputs.source import Batch, Pending, Shard, Source
from evalcli.inputs.tables import TableSource, open_sides
from evalcli.ragged import Strings

_PER_IMAGE_ARRAYS = (".npy", ".npz")
_ENCODED_BYTES = 1 << 21  # a guess at a decoded mask's size
_IMAGE_BYTES = 1 << 10  # what each image's counts take, however small it is


def _role(name: str, usual: Sequence[str]) -> Role:
    groups = [f"{group} " + " ".join(f"{word}.bytes" for word in group.split()) for group in usual]
    return Role(
        name, groups, lambda field: field.kind in (*NUMERIC, "bytes"), "masks, as arrays or encoded images"
    )


_MASK = "mask masks segmentation seg"
_PREDICTION = _role(
    "prediction",
    [PREDICTION_NAMES[0] + " pred_mask pred_masks predicted_mask pred_seg", "logits scores probs"],
)
_LABEL = _role("label", [LABEL_NAMES[0] + " gt_mask true_mask gt_seg label_mask annotation", _MASK])


class MaskFiles(Table):
    """A file for each image. Its `mask` column holds their paths: workers decode them."""

    def __init__(self, name: str, files: Sequence[str], keys: Sequence[str] | None) -> None:
        self.name, self.files, self.rows = name, files, len(files)
        self.columns = {"mask": Strings.of(files)} | ({"id": Strings.of(keys)} if keys else {})
        self.fields = {column: Field(column, "text") for column in self.columns}

    def pieces(
        self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int | None = None
    ) -> Iterator[Piece]:
        stop, step = len(self.files) if stop is None else min(stop, len(self.files)), plan.rows_of(1 << 8)
        for first in range(start, stop, step):
            yield Piece.of(
                take({name: self.columns[name] for name in columns}, slice(first, min(first + step, stop)))
            )

    def locate(self, row: int) -> str:
        return self.files[row]


@dataclass(frozen=True)
class Slabs:
    """A column with one row: an image that is read a few of its own rows at a time."""

    batches: Any  # () -> Iterator[Pending]


class OneImage(Source):
    """A 1-D or 2-D array is one image, however large."""

    def __init__(self, rows: TableSource) -> None:
        self.rows, self.samples = rows, 1
        self.inputs, self.files, self.warnings = rows.inputs, rows.files, rows.warnings

    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        if shard.bounds(1) == (0, 1):
            slabs = Slabs(partial(self.rows.batches, plan, Shard()))
            yield Pending(1, plan.bytes, lambda: Batch({"slabs": slabs}, np.zeros(1, np.int64), {}))

    def carry(self, name: str) -> bool:
        return False


class OpenMasks(NamedTuple):
    source: Source
    label_files: Sequence[str]
    encoded: Sequence[str]  # the roles whose rows are files: their paths, or their bytes


def open_masks(
    predictions: Any,
    labels: Any,
    overrides: tuple[Mapping[str, str], Mapping[str, str]],
    on_duplicate: str,
    train_ids: bool,
) -> OpenMasks:
    """`train_ids` chooses between the kinds of Cityscapes' files."""
    files = [_mask_files(source) for source in (predictions, labels)]
    files = [listed and names.one_cityscapes_kind(listed, train_ids) for listed in files]
    if labels is None and files[0] and paths.ending(files[0][0]) in paths.IMAGES:
        raise InputError(f"{predictions} holds no labels. Give their folder with --labels.")
    per_image = _per_image(files, several=[_is_several(source) for source in (predictions, labels)])
    if any(per_image):
        sides = _file_sides((predictions, labels), files, per_image, overrides)
    else:
        sides = open_sides(predictions, labels, *overrides)
        _find_columns(*sides)
        _pair_stacks(*sides)
    fields = {
        role: side.table.fields[str(side.chosen[role])]
        for role, side in zip(("prediction", "label"), sides, strict=True)
    }
    encoded = [role for role, field in fields.items() if field.kind not in NUMERIC]
    if not encoded and _is_one_image(sides[1], fields["label"]):
        if sides[0] is sides[1]:
            sides[0].overrides["id"] = "none"  # an image's id repeats on each of its pixels
        return OpenMasks(OneImage(TableSource(sides, on_duplicate)), sides[1].table.files, encoded)
    source = TableSource(
        sides, on_duplicate, _IMAGE_BYTES + sum(map(_decoded_bytes, sides, ("prediction", "label")))
    )
    if (
        any(per_image)
        and not all("id" in side.chosen for side in sides)
        and len(sides[1].table.files) + len(sides[0].table.files) > 2
    ):
        source.warnings = ["One side has no names, so the files were paired with its rows in name order."]
    return OpenMasks(source, sides[1].table.files, encoded)


def _is_several(source: Any) -> bool:
    return isinstance(source, str) and not os.path.isfile(source)


def _mask_files(source: Any) -> Sequence[str] | None:
    """The files of a source that could be an image each."""
    if not isinstance(source, str) or paths.split_member(source)[1]:
        return None
    if os.path.isfile(source):
        return [source] if paths.ending(source) in (*paths.IMAGES, *_PER_IMAGE_ARRAYS) else None
    files = paths.expand(source)
    return files if paths.ending(files[0]) in (*paths.IMAGES, *_PER_IMAGE_ARRAYS) else None


def _per_image(files: Sequence[Sequence[str] | None], several: Sequence[bool]) -> list[bool]:
    """Whether each side's files are an image each. Arrays are, if the labels' have at most two axes."""
    pictures = [
        bool(listed) and paths.ending(listed[0]) in paths.IMAGES for listed in (f or () for f in files)
    ]
    if not any(pictures):
        flat = bool(files[0] and files[1] and all(several) and _axes(files[1][0]) <= 2)
        if flat or not (files[1] and several[1] and not several[0]):
            return [flat, flat]
        return [False, _axes(files[1][0]) == 2]
    alone = all(listed and len(listed) == 1 for listed in files)
    return [
        picture or bool(listed and (many or alone))
        for picture, listed, many in zip(pictures, files, several, strict=True)
    ]


def _axes(path: str) -> int:
    table = open_table(path)
    return max(len(squeezed((table.rows, *field.shape))) for field in table.fields.values())


def _file_sides(
    sources: Sequence[Any],
    files: Sequence[Sequence[str] | None],
    per_image: Sequence[bool],
    overrides: Sequence[Mapping[str, str]],
) -> tuple[Side, Side]:
    """Sides of which at least one is a file for each image, with ids that pair them."""
    roles, flags = (_PREDICTION, _LABEL), ("--column", "--labels-column")
    sides: dict[int, Side] = {}
    named: dict[int, Named] = {}
    for index, source in enumerate(sources):
        if per_image[index]:
            named[index] = Named.of_files(source, names.natural_order(files[index] or ()))
            continue
        side = sides[index] = Side(
            open_table(source, roles[index].name + "s"), overrides[index], flags[index]
        )
        _find(side, roles[index], separate=True)
        if column := _id_column(side, roles[index].name):
            named[index] = Named.of_ids(side.table.name, as_strings(ids.read_ids(side, column)).tolist())
    for index in (index for index in (0, 1) if per_image[index]):
        listed, keys = named[index].shown, None
        if (
            all(per_image)
            and all(len(side.shown) == 1 for side in named.values())
            and not any(map(_is_several, sources))
        ):
            keys = named[0].stems  # two files named outright are partners, whatever their names
        elif len(named) == 2 and index and per_image[0]:  # in the predictions' order, so that no join is left
            keys, places = names.partners(named[0], named[1])
            listed = [listed[place] for place in places]
        elif len(named) == 2:
            keys, places = names.partners(named[index], named[1 - index])
            keys = keys if all(per_image) else [named[1 - index].shown[place] for place in places]
        sides[index] = Side(MaskFiles(sources[index], listed, keys), overrides[index], flags[index])
        sides[index].bind(roles[index].name, "mask")
    return sides[0], sides[1]


def _id_column(side: Side, role: str) -> str | None:
    """A table's ids, or else the file names that Hugging Face keeps beside encoded images."""
    if field := side.find(ID):
        return field.name
    column = str(side.chosen[role]).removesuffix("bytes") + "path"
    if "id" not in side.overrides and column in side.table.fields:
        stored = side.table.read([column]).get(column)
        if isinstance(stored, Strings) and stored.lengths.all():
            side.overrides["id"] = column
            return column
    return None


def _find(side: Side, role: Role, separate: bool) -> None:
    if (name := side.overrides.get(role.name)) and f"{name}.bytes" in side.table.fields:
        side.overrides[role.name] = f"{name}.bytes"
    if not (
        side.find(role)
        or (separate and (side.only(role) or side.find(_role(role.name, [_MASK, *_LABEL.usual]))))
    ):
        raise side.missing(
            role, "" if separate or role is _PREDICTION else ", or give the labels with --labels"
        )


def _find_columns(first: Side, second: Side) -> None:
    if first is second and len(first.table.fields) == 1:
        raise InputError(f"{first.table.name} holds no labels. Give their file with --labels.")
    _find(second, _LABEL, first is not second)
    _find(first, _PREDICTION, first is not second)
    if first is not second and not (first.find(ID) or second.find(ID)):
        columns = _id_column(first, "prediction"), _id_column(second, "label")
        stored = [
            set(ids.read_ids(side, column).tolist())
            for side, column in zip((first, second), columns, strict=True)
            if column
        ]
        if len(stored) < 2 or stored[0].isdisjoint(stored[1]):
            for side in (first, second):
                side.overrides["id"] = "none"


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
            f"{a.files[index]} has {a.file_rows[index]:,} rows but {b.files[index]} has {b.file_rows[index]:,}."
        )


def _is_one_image(side: Side, label: Field) -> bool:
    """A list in each row is an image each; an array's second axis is an image's columns."""
    shape = label.shape if None in label.shape else squeezed(label.shape)
    is_array = side.table.format not in ("Parquet", "Arrow") and None not in shape
    return not shape or (len(label.shape) == 1 and is_array)


def _decoded_bytes(side: Side, role: str) -> int:
    if isinstance(side.table, MaskFiles):
        path = side.table.files[0]
        if paths.ending(path) in _PER_IMAGE_ARRAYS:
            return max(os.path.getsize(path), open_table(path).nbytes or 0)
        from evalcli.formats.images import image_size

        return 2 * math.prod(image_size(path))
    return _ENCODED_BYTES if side.table.fields[str(side.chosen[role])].kind == "bytes" else 0
