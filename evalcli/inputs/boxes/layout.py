"""One input's boxes: their columns, their format and their images, however they were saved."""

from typing import Any, Literal

import numpy as np

from evalcli.errors import InputError
from evalcli.formats.boxes.table import BoxTable, stem_ids
from evalcli.formats.boxes.text import BoxTextTable
from evalcli.formats.table import ARRAY, Field, Table
from evalcli.inputs.boxes import roles
from evalcli.inputs.boxes.grouping import Grouping
from evalcli.inputs.boxes.tables import Beside, Unnested, list_lengths
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Role, columns_in
from evalcli.inputs.shapes import checked_lengths, row_shape
from evalcli.names import folded, is_usual
from evalcli.options import flag
from evalcli.ragged import Array
from evalcli.result import Evidence
from evalcli.settings.detection import DetectionSettings

_OF_BOTH = {"box": "bbox", "class": "category_id", "image": "image_id"}
_COCO_KEYS = {
    "detections": _OF_BOTH | {"scores": "score"},
    "labels": _OF_BOTH | {"area": "area", "crowd": "iscrowd"},
}


_OTHERS = {  # the settings that hold one role apart from the boxes
    "detections": {"scores": "scores", "class": "class_ids", "length": "lengths"},
    "labels": {"length": "label_lengths"},
}
_ROLES = {
    "detections": [roles.SCORES, roles.PREDICTED_CLASS],
    "labels": [roles.CLASS, roles.AREA, roles.CROWD, roles.DIFFICULT],
}


class BoxSide:
    """The search for what one input holds. `table` has a row for each box, and `side` its columns by role."""

    def __init__(self, resolver: Resolver, settings: DetectionSettings, name: str, file: Table) -> None:
        self.name, self.truth, self.file = name, name == "labels", file
        self.side = resolver.side(name, self.file)
        declaring = self.file if isinstance(self.file, BoxTable) else None
        self.images, self.categories = (declaring.images, declaring.categories) if declaring else ([], {})
        self.pictures = declaring.pictures if declaring else ()
        self.image_key = self.side.overrides.get("image") if self.images else None
        if self.image_key in self.file.fields:  # else it is a key of the declared images
            self.images, self.image_key = self.images if self.image_key == "image_id" else [], None
        own_format = declaring.box_format if declaring else None
        for role, key in _COCO_KEYS[name].items() if own_format else ():
            if key in self.file.fields and role not in self.side.overrides:
                self.side.bind(role, key, "file")
        self.relative = settings.normalized in (name, "both")  # to the image's size
        self.format_key = "label_box_format" if self.truth else "box_format"
        self.format, self.format_by = self._find_box(resolver, settings, own_format)
        if "box" in self.side.chosen:
            resolver.setting(self.format_key, self.format, self.format_by, name)
        others = {role: key for role, key in _OTHERS[name].items() if getattr(settings, key) is not None}
        self.others = {role: resolver.extra(key) for role, key in others.items()}
        self.nested, self.width = self._shape()
        self.packed = self._packed()  # the roles that follow the four numbers in the box's own column
        rows = self._find_roles(settings.scores_masks)
        self.origin: Literal["column", "file", "position"] = "position"  # of the image ids
        self.table, self.grouping = self._group(rows)
        self.side.check_overrides()

    def has(self, role: str) -> bool:
        return role in self.side.chosen or role in self.packed

    @property
    def lists_images(self) -> bool:
        """Whether the images without boxes are there too. YOLO gives those no file."""
        if isinstance(self.file, BoxTable) and not self.file.lists_empty:
            return False
        listed = self.origin == "position" or (self.origin == "file" and not self.relative)
        return bool(self.images) or self.nested or listed

    def _find_box(
        self, resolver: Resolver, settings: DetectionSettings, own: str | None
    ) -> tuple[str, Evidence]:
        """Choose the box's columns, and give their format."""
        table, wanted, named = self.file, getattr(settings, self.format_key), None
        by: Evidence = "name"
        if isinstance(table, BoxTextTable):
            by = "file" if table.declared else "values"
            self.side.bind("box", table.box, by, pin="")
            self.relative |= table.relative
            named = "cxcywh" if table.relative else None
        elif (named := roles.find_box(self.side)) and not self.side.is_fixed("box"):
            columns = self.side.chosen["box"]
            # Columns named x and y do not say which point they are.
            centred = wanted == "cxcywh" and named == "xywh" and folded(columns[0]).endswith("x")
            if isinstance(columns, tuple) and wanted not in (None, named) and not centred:
                message = f"{flag(self.format_key)} {wanted} was not used: the columns' names say {named}."
                resolver.doubt("box-format", message, self.side.asking("box", "+".join(columns)))
                wanted = None
        if wanted:
            return wanted, "flag"
        if named:
            return named, by
        if own:
            return own, "file"
        return settings.box_format or "xyxy", "flag" if settings.box_format else "default"

    def _shape(self) -> tuple[bool, int]:
        """Whether a row holds a list of boxes, and how many numbers a box's column has."""
        box = self.side.chosen.get("box")
        if box is None:  # masks alone
            return any(field.kind == "text" or self._is_empty(field) for field in self._mask_lists()), 4
        if isinstance(box, tuple):
            return bool(self.file.fields[box[0]].shape), 4
        column = self.file.fields[box]
        known = column.shape[-1] or not self.file.count_rows()
        width = (column.shape if known else row_shape(self.file, column))[-1] or 4
        if not 4 <= width <= 6 - self.truth:
            extra = "5 with a class" if self.truth else "5 with a score, or 6 with a class too"
            what = "the array" if box == ARRAY else repr(box)
            raise InputError(
                f"{self.file.name}: {what} has {width:,} numbers for each box; expected 4, {extra}."
            )
        return len(column.shape) == 2, width

    def _mask_lists(self) -> list[Field]:
        return [
            field
            for field in self.side.free()
            if len(field.shape) == 1 and is_usual(field.name, roles.MASK.usual)
        ]

    def _is_empty(self, field: Field) -> bool:
        """Whether all its lists are, so that its type says nothing."""
        return not list_lengths(self.file, field.name).any()

    def _packed(self) -> dict[str, int]:
        names = ("class",) if self.truth else ("scores", "class")
        places = zip(names, range(4, self.width), strict=False)
        return {role: place for role, place in places if self.side.overrides.get(role) != "none"}

    def _find_roles(self, masks: bool) -> Table:
        """Choose the other columns. Gives the file's rows beside those of the further inputs."""
        side, beside = self.side, {}
        if not self.truth and isinstance(self.file, BoxTextTable) and self.file.score:
            side.bind("scores", self.file.score, "file", pin="")
        for role in (roles.in_lists(role) if self.nested else role for role in _ROLES[self.name]):
            if other := self.others.get(role.name):
                beside[f"<{role.name}>"] = (other.table, other.require(role).name)
                side.bind(role.name, f"<{role.name}>", "flag")
            else:
                side.find(role)
            if role.name in ("scores", "crowd", "difficult") and role.name not in self.packed:
                roles.refuse_text(side, role)
        if masks or "box" not in side.chosen:
            self._find_mask(roles.in_lists(roles.MASK) if self.nested else roles.MASK, masks)
        return Beside(self.file, beside) if beside else self.file

    def _find_mask(self, role: Role, required: bool) -> None:
        side = self.side
        if mask := side.find(role):
            if size := side.named(mask.name.removesuffix("counts") + "size"):
                side.bind("mask_size", size.name, "file", pin="")
        elif self.file.count_rows() and not (self.nested and any(map(self._is_empty, self._mask_lists()))):
            if required:
                raise side.missing(role, ", or score the boxes with --iou-type bbox")
            roles.refuse_text(side, roles.BOX)
            raise side.missing(roles.BOX, ", or four columns with box=X1+Y1+X2+Y2")

    def _group(self, rows: Table) -> tuple[Table, Grouping]:
        stems, role = self.file.stems, roles.NESTED_IMAGE if self.nested else roles.IMAGE
        image = self.file.fields.get("image_id") if self.image_key else self.side.find(role)
        if self.image_key:
            self.side.bind("image", image.name if image else None, "flag", pin="")
        lengths, table = self._lengths(), rows
        self.padded = False  # with no lengths to say where the padding begins
        if self.nested:
            lists = set(columns_in(self.side.chosen, "image", "length"))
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
        if stems:
            file_rows = self.file.file_rows
            if lengths is None or (file_rows == 1).all():
                self.origin = "file"
                return table, Grouping(stem_ids(stems), file_rows if lengths is None else lengths)
        counts = np.array([rows.count_rows()]) if lengths is None else lengths
        return table, Grouping(range(len(counts)), counts)

    def _lengths(self) -> Any:
        if other := self.others.get("length"):
            return other.head(other.require(roles.COUNT).name)
        column = self.side.find(roles.COUNT) if self.nested else None
        return self.side.head(column.name) if column else None

    def _checked(self, lengths: Any, room: Array) -> Array:
        table = self.others["length"].table if "length" in self.others else self.file
        if len(lengths) != len(room):
            raise InputError(
                f"{table.name} has {len(lengths):,} lengths; "
                f"expected one for each of the {len(room):,} rows of {self.file.name}."
            )
        return checked_lengths(lengths, room, table.locate)
