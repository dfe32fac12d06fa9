"""From the columns that were read to checked boxes, scores and classes."""

from collections.abc import Callable, Mapping, Sequence
from typing import cast

import numpy as np
from msgspec import Struct

from evalcli.columns import Column, Columns, take, to_host, value_at
from evalcli.errors import InputError
from evalcli.formats.table import Table
from evalcli.inputs.boxes.classes import ClassReader
from evalcli.inputs.boxes.geometry import Fault, ShapeReader
from evalcli.inputs.boxes.grouping import Grouping
from evalcli.inputs.roles import Chosen
from evalcli.inputs.shapes import flat_rows, scalars
from evalcli.kernels.detection.geometry import from_xywh, sides
from evalcli.ragged import Array, Strings
from evalcli.samples import INDEX

SKIP = "Pass --on-invalid skip to leave out and count such boxes."
FAR = 1e30  # a coordinate beyond this counts as infinite, so that no area overflows
SCALARS = ("scores", "class", "area", "crowd", "difficult", "ignore")


class BoxInput(Struct, frozen=True):
    """How one input's boxes are read."""

    truth: bool
    table: Table  # with a row for each box
    chosen: Chosen
    scalars: Sequence[str]  # the chosen roles that have one value for each box
    width: int  # of the box's own column
    packed: Mapping[str, int]  # the roles that follow its numbers there
    shapes: ShapeReader | None
    format: str  # of the box, once `shapes` has had its turn
    stated: bool  # by a flag or the columns' names
    derived: bool  # from other shapes
    relative: bool  # to the image's size
    relative_polygons: bool
    sized_by_mask: bool  # even where there is a box
    padded: bool  # with no lengths to say where the padding begins
    classes: ClassReader
    grouping: Grouping
    numbers: Array  # of each of the job's images in the grouping, or -1
    passed: Sequence[str]  # further columns, to be passed on as they are
    box_bytes: int

    @property
    def format_flag(self) -> str:
        return "--label-box-format" if self.truth else "--box-format"


def checked(
    boxes: BoxInput, read: Columns, sizes: Callable[[], Array], skip: bool
) -> tuple[Columns, Array | None]:
    """A column for each role, and flags for the rows that remain if some were skipped.

    The box keeps its format. `sizes` gives the width and height of each box's image.
    """
    chosen, count = boxes.chosen, len(read[INDEX])

    def where(row: int) -> str:
        return boxes.table.locate(int(read[INDEX][row]))

    packed = box_numbers(read, chosen["box"], boxes.width) if "box" in chosen else np.full((count, 4), np.nan)
    found: Columns = {"box": packed[:, :4], INDEX: read[INDEX]}
    found |= {role: packed[:, place] for role, place in boxes.packed.items()}
    for role in boxes.scalars:
        found[role] = scalars(read[str(chosen[role])], where, role)
        if role != "class" and isinstance(found[role], Strings):
            raise InputError(
                f"{boxes.table.name}: {chosen[role]!r} holds text; as the {role}, expected numbers."
            )
    if boxes.padded:
        _refuse_padding(packed, found.get("scores"), where)

    faults: list[Fault] = []
    if "mask" in chosen:
        faults += _add_masks(found, read, boxes, sizes())
    if boxes.shapes:
        faults += boxes.shapes.add(found, read, packed, sizes() if boxes.relative else None)
    if not _sound(found["box"] if boxes.shapes else packed, found["box"], boxes.format):
        faults += _box_faults(found["box"], boxes)
    if "scores" in found and not (finite := np.isfinite(found["scores"])).all():
        faults.append(
            (~finite, lambda row: f"the score is {value_at(found['scores'], row)}; expected a finite number.")
        )
    if "class" in found:
        found["class"], missing = boxes.classes.read(found["class"], where)
        if missing is not None:
            faults.append((missing, lambda _: "the class is missing."))

    bad = np.zeros(count, bool)
    for flags, _ in faults:
        bad |= to_host(flags)
    if not bad.any():
        return found, None
    if not skip:
        row = int(bad.argmax())
        explain = next(explain for flags, explain in faults if flags[row])
        raise InputError(f"{where(row)}: {explain(row)} {SKIP}", f"{boxes.format_flag} xywh")
    return take(found, np.flatnonzero(~bad)), ~bad


def box_numbers(read: Columns, names: str | tuple[str, ...], width: int) -> Array:
    return flat_rows(side_by_side(read, names), width)


def side_by_side(read: Columns, names: str | tuple[str, ...]) -> Column:
    return read[names] if isinstance(names, str) else np.stack([read[name] for name in names], axis=1)


def beyond_bounds(values: Array) -> Array:
    """Flags the rows with a number that is not finite. Nearly every batch has none, which is quick to see."""
    if values.min() > -FAR and values.max() < FAR:
        return np.zeros(len(values), bool)
    return np.asarray(~(abs(values) < FAR).reshape(len(values), -1).all(axis=1))


def _sound(packed: Array, box: Array, format: str) -> bool:
    """A quick test that is true of nearly every batch."""
    return bool(packed.min() > -FAR and packed.max() < FAR) and all(
        side.min() >= 0 for side in sides(box, format)
    )


def _box_faults(box: Array, boxes: BoxInput) -> list[Fault]:
    width, height = sides(box, boxes.format)

    def broken(row: int) -> str:
        return (
            f"the box is {value_at(box, row)}; expected {boxes.width} finite numbers, "
            f"the first four as {boxes.format} ({boxes.format_flag})."
        )

    def inverted(row: int) -> str:
        other = "xyxy" if boxes.format == "xywh" else "xywh"
        return (
            f"the box {value_at(box, row)} has a negative width or height as {boxes.format}. If it is "
            f"written another way, pass {boxes.format_flag}, such as {other}."
        )

    far = cast(Array, ~(abs(box) < FAR).all(axis=1))
    return [(far, broken), ((width < 0) | (height < 0), inverted)]


def _refuse_padding(packed: Array, scores: Array | None, where: Callable[[int], str]) -> None:
    if (suspect := (packed[:, 0] == packed[:, 2]) & (packed[:, 0] <= 0)).any():
        suspect &= (packed[:, :4] == packed[:, :1]).all(axis=1)
        if scores is not None:
            suspect &= ~(scores > 0)  # a real box can be clipped to nothing
        if suspect.any():
            row = int(suspect.argmax())
            raise InputError(
                f"{where(row)}: {value_at(packed, row)} looks like padding. Give the number of real boxes "
                "in each image with --lengths, or in a column named length.",
                "--lengths FILE",
            )


def _add_masks(found: Columns, read: Columns, boxes: BoxInput, sizes: Array) -> list[Fault]:
    """Add each mask with its box and area. They stand in where the input has no box or area of its own."""
    from evalcli.inputs.boxes.masks import read_masks

    chosen = boxes.chosen
    column = read[str(chosen["mask"])]
    if boxes.relative_polygons:  # each has whole points
        column = column.with_values(column.values * np.repeat(sizes, column.lengths // 2, axis=0).ravel())
    masks, faults = read_masks(column, read.get(str(chosen.get("mask_size"))), sizes)
    found |= {role: to_host(column) for role, column in found.items()} | masks
    boxless = np.isnan(found["box"]).all(axis=1)
    found["box"] = np.where(boxless[:, None], from_xywh(found["mask_box"], boxes.format), found["box"])
    area = found.get("area", np.full(len(boxless), np.nan))
    found["area"] = np.where(np.isnan(area) & (boxless | boxes.sized_by_mask), found["mask_area"], area)
    flags = np.zeros(len(boxless), bool)
    flags[list(faults)] = True
    return [(flags, lambda row: f"the segmentation cannot be read: {faults[row]}.")]
