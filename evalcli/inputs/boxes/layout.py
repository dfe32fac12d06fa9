"""One input's boxes: their columns, their format and their images, however they were saved."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from evalcli.errors import InputError, examples
from evalcli.formats import open_table
from evalcli.formats.box_table import BoxTable
from evalcli.formats.box_text import BoxTextTable
from evalcli.formats.table import ARRAY, Table
from evalcli.inputs.boxes import roles
from evalcli.inputs.boxes.grouping import Grouping
from evalcli.inputs.boxes.tables import Beside, Unnested, list_lengths, open_boxes, whole_column
from evalcli.inputs.roles import Role, Side, loose
from evalcli.inputs.shapes import checked_lengths, row_shape
from evalcli.ragged import Array


@dataclass(frozen=True)
class Reading:
    """What the user said about one input."""

    source: Any
    truth: bool = False
    overrides: Mapping[str, str] = field(default_factory=dict)
    box_format: str | None = None
    usual_format: str = "xyxy"  # if neither the user nor the file says
    score_position: Literal["first", "last"] | None = None
    normalized: bool = False
    masks: bool = False
    others: Mapping[str, Any] = field(default_factory=dict)  # role -> an input that holds only that role


class Boxes:
    """`table` has a row for each box, and `side.chosen` names its columns by role."""

    def __init__(self, reading: Reading) -> None:
        self.truth = reading.truth
        self.format_flag = "--label-box-format" if self.truth else "--box-format"
        self.file = open_boxes(
            reading.source, "labels" if self.truth else "detections", not self.truth, reading.score_position
        )
        self.side = Side(self.file, reading.overrides, "--labels-column" if self.truth else "--column")
        declaring = self.file if isinstance(self.file, BoxTable) else None
        self.images = declaring.images if declaring else []
        self.categories = declaring.categories if declaring else {}
        self.mask_bytes = declaring.mask_bytes if declaring else 0
        self.own_format = declaring.box_format if declaring else None
        if self.own_format:  # COCO's own keys come before any others
            own = {"box": "bbox", "class": "category_id"} | ({} if self.truth else {"scores": "score"})
            usual = {role: key for role, key in own.items() if key in self.file.fields}
            self.side.overrides = usual | self.side.overrides
        self.warnings: list[str] = []
        self.relative = reading.normalized  # to the image's size
        self.format = self._find_box(reading)
        self.others = {
            role: Side(open_table(source, role), flag="")
            for role, source in reading.others.items()
            if source is not None
        }
        self.nested, self.width = self._shape()
        self.packed = self._packed()  # the roles that follow the four numbers in the box's own column
        rows = self._find_roles(reading)
        self.origin: Literal["column", "file", "position"] = "position"  # of the image ids
        self.table, self.grouping = self._group(rows)
        self.side.check_overrides()
        self._warn_of_unused()

    def has(self, role: str) -> bool:
        return role in self.side.chosen or role in self.packed

    @property
    def lists_images(self) -> bool:
        """Whether the images without boxes are there too. YOLO gives those no file."""
        if self.images:
            return True
        return self.nested or self.origin == "position" or (self.origin == "file" and not self.relative)

    def _find_box(self, reading: Reading) -> str:
        """Choose the box's columns, and give their format."""
        table, wanted = self.file, reading.box_format
        if isinstance(table, BoxTextTable):
            self.side.bind("box", table.box)
            self.relative |= table.relative
            return wanted or ("cxcywh" if table.relative else reading.usual_format)
        named = roles.find_box(self.side)
        if not isinstance(self.side.chosen.get("box"), tuple) or not named:
            return wanted or named or self.own_format or reading.usual_format
        first = loose(self.side.chosen["box"][0])
        if wanted == "cxcywh" and named == "xywh" and first.endswith("x"):  # x and y do not say which point
            return wanted
        if wanted not in (None, named):
            self.warnings.append(f"{self.format_flag} {wanted} was not used: the columns' names say {named}.")
        return named

    def _shape(self) -> tuple[bool, int]:
        """Whether a row holds a list of boxes, and how many numbers a box's column has."""
        box = self.side.chosen.get("box")
        if box is None:
            return False, 4
        if isinstance(box, tuple):
            return bool(self.file.fields[box[0]].shape), 4
        column = self.file.fields[box]
        shape = (
            column.shape if column.shape[-1] or not self.file.count_rows() else row_shape(self.file, column)
        )
        width = shape[-1] or 4
        if not 4 <= width <= 6 - self.truth:
            extra = "5 with a class" if self.truth else "5 with a score, or 6 with a class too"
            raise InputError(
                f"{self.file.name}: {'the array' if box == ARRAY else repr(box)} has {width:,} numbers "
                "for each box; "
                f"expected 4, {extra}."
            )
        return len(column.shape) == 2, width

    def _packed(self) -> dict[str, int]:
        names = ("class",) if self.truth else ("scores", "class")
        places = zip(names, range(4, self.width), strict=False)
        return {role: place for role, place in places if self.side.overrides.get(role) != "none"}

    def _find_roles(self, reading: Reading) -> Table:
        """Choose the other columns. Gives the file's rows beside those of the further inputs."""
        side, beside = self.side, {}
        wanted = (
            [roles.CLASS, roles.AREA, roles.CROWD, roles.DIFFICULT]
            if self.truth
            else [roles.SCORES, roles.PREDICTED_CLASS]
        )
        if not self.truth and isinstance(self.file, BoxTextTable) and self.file.score:
            side.overrides.setdefault("scores", self.file.score)
            if self.file.guessed:
                self.warnings.append(
                    "The last number of each line was taken as the score, as YOLO writes it. "
                    "If it follows the class, pass --score-position first."
                )
        for role in (roles.in_lists(role) if self.nested else role for role in wanted):
            if other := self.others.get(role.name):
                beside[f"<{role.name}>"] = (other.table, other.require(role).name)
                side.bind(role.name, f"<{role.name}>")
            else:
                side.find(role)
            if role.name in ("scores", "crowd", "difficult") and role.name not in self.packed:
                roles.refuse_text(side, role)
        if reading.masks or "box" not in side.chosen:
            self._find_mask(roles.in_lists(roles.MASK) if self.nested else roles.MASK, reading.masks)
        return Beside(self.file, beside) if beside else self.file

    def _find_mask(self, role: Role, required: bool) -> None:
        side = self.side
        if mask := side.find(role):
            if size := side.named(mask.name.removesuffix("counts") + "size"):
                side.bind("mask_size", size.name)
        elif self.file.count_rows():
            if required:
                raise side.missing(role, ", or score the boxes with --iou-type bbox")
            roles.refuse_text(side, roles.BOX)
            raise side.missing(roles.BOX, ", or four columns with box=X1+Y1+X2+Y2")

    def _group(self, rows: Table) -> tuple[Table, Grouping]:
        stems = getattr(self.file, "stems", None)
        image = self.side.find(roles.NESTED_IMAGE if self.nested else roles.IMAGE)
        lengths, table = self._lengths(), rows
        self.padded = False  # with no lengths to say where the padding begins
        if self.nested:
            lists = {
                name
                for role, name in self.side.chosen.items()
                if role not in ("image", "length")
                for name in ([name] if isinstance(name, str) else name)
            }
            model = min(
                sorted(lists), key=lambda name: (name not in self.file.fields, len(rows.fields[name].shape))
            )
            room = list_lengths(rows, model)
            self.padded = lengths is None and rows.fields[model].shape[0] is not None
            real = room if lengths is None else self._checked(lengths, room)
            table, lengths = Unnested(rows, lists, real, lengths is not None), real
        elif lengths is not None:
            lengths = self._checked(lengths, np.full(len(lengths), rows.count_rows()))
            if lengths.sum() != rows.rows:
                raise InputError(
                    f"--lengths adds up to {lengths.sum():,}, but {rows.name} has {rows.rows:,} boxes."
                )
            return table, Grouping(range(len(lengths)), lengths)
        if image:
            self.origin = "column"
            return table, Grouping.by_column(rows, image.name, lengths)
        if stems is not None:
            file_rows = self.file.file_rows  # type: ignore[attr-defined]
            if lengths is None or (file_rows == 1).all():
                self.origin = "file"
                numbered = all(re.fullmatch("0|[1-9][0-9]{0,17}", stem) for stem in stems)
                return table, Grouping(
                    list(map(int, stems)) if numbered else stems, file_rows if lengths is None else lengths
                )
        counts = np.array([rows.count_rows()]) if lengths is None else lengths
        return table, Grouping(range(len(counts)), counts)

    def _lengths(self) -> Any:
        if other := self.others.get("length"):
            return whole_column(other.table, other.require(roles.COUNT).name)
        column = self.side.find(roles.COUNT) if self.nested else None
        return whole_column(self.file, column.name) if column else None

    def _checked(self, lengths: Any, room: Array) -> Array:
        table = self.others["length"].table if "length" in self.others else self.file
        if len(lengths) != len(room):
            raise InputError(
                f"{table.name} has {len(lengths):,} lengths; "
                f"expected one for each of the {len(room):,} rows of {self.file.name}."
            )
        return checked_lengths(lengths, room, table.locate)

    def _warn_of_unused(self) -> None:
        """A role that went unfound changes the result, so say so if a column could have played it."""
        kinds = {"scores": ("float",), "class": ("int", "text"), "image": ("int", "text")}
        for role in ("class", "image") if self.truth else kinds:
            settled = self.has(role) or role in self.side.overrides
            if settled or (
                role == "image" and (self.nested or self.origin == "file" or "length" in self.others)
            ):
                continue
            spare = [
                column.name
                for column in self.side.free()
                if column.kind in kinds[role] and len(column.shape) == self.nested and not column.is_index
            ]
            if spare and not isinstance(self.file, BoxTable):
                self.warnings.append(
                    f"No column of the {'labels' if self.truth else 'detections'} was taken as the {role}. "
                    "If it is among "
                    f"{examples(spare)}, pass {self.side.flag} {role}=NAME; if not, {role}=none."
                )
