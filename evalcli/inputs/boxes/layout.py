"""One input's boxes: their columns, their format and their images, however they were saved."""

from typing import Any, Literal

import numpy as np

from evalcli.errors import InputError
from evalcli.formats.boxes.table import BoxTable, stem_ids
from evalcli.formats.boxes.text import BoxTextTable
from evalcli.formats.table import ARRAY, Field, Table
from evalcli.inputs.boxes import roles
from evalcli.inputs.boxes.geometry import Geometry
from evalcli.inputs.boxes.grouping import Grouping
from evalcli.inputs.boxes.tables import Beside, Unnested, list_lengths
from evalcli.inputs.roles import Role, columns_in
from evalcli.inputs.shapes import checked_lengths, row_shape
from evalcli.names import folded, is_usual
from evalcli.options import flag
from evalcli.ragged import Array
from evalcli.result import Evidence

_OF_BOTH = {"class": "category_id", "image": "image_id"}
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

    format: str
    format_by: Evidence

    def __init__(self, geometry: Geometry, name: str, file: Table) -> None:
        self.name, self.truth, self.file, self.geometry = name, name == "labels", file, geometry
        resolver, kind = geometry.resolver, "labels" if self.truth else "detections"
        self.settings = settings = geometry.settings.of_input(name)
        self.side = resolver.side(name, self.file)
        declaring = self.file if isinstance(self.file, BoxTable) else None
        self.images, self.categories = (declaring.images, declaring.categories) if declaring else ([], {})
        self.pictures = declaring.pictures if declaring else ()
        self.image_key = self.side.overrides.get("image") if self.images else None
        if self.image_key in self.file.fields:  # else it is a key of the declared images
            self.images, self.image_key = self.images if self.image_key == "image_id" else [], None
        self.own_format = declaring.box_format if declaring else None
        for role, key in _COCO_KEYS[kind].items():
            self._bind_key(role, key)
        self.relative = settings.normalized in (kind, "both")  # to the image's size
        self.format_key = "label_box_format" if self.truth else "box_format"
        geometry.find(self)
        others = {role: key for role, key in _OTHERS[kind].items() if getattr(settings, key) is not None}
        self.others = {role: resolver.extra(key) for role, key in others.items()}
        self.nested, self.width, self.length = self._shape()
        if self.length == 8 or (self.length == 5 and self.format_by != "flag"):
            self.format, self.format_by = "cxcywh" if self.length == 5 else "xyxy", "name"
        self.packed = self._packed()  # the roles that follow the box's numbers in its own column
        ignoring = [roles.IGNORE] * (self.truth and settings.rules.federated)
        rows = self._find_roles(
            [*_ROLES[kind], *ignoring, *geometry.roles(self)], settings.geometry == "segm"
        )
        self.origin: Literal["column", "file", "position"] = "position"  # of the image ids
        self.table, self.grouping = self._group(rows)
        self.side.check_overrides()
        self.shapes = geometry.reader(self)
        if "box" in self.side.chosen and self.length < 8:
            key, value = self.format_key, str(self.format)
            by = "flag" if getattr(settings, key) else self.format_by
            resolver.decide(
                name, key.replace("_", " "), value, by, f"{flag(key)} VALUE", f"{flag(key)} {value}"
            )

    def _bind_key(self, role: str, key: str) -> None:
        """One that COCO's format fixes."""
        if self.own_format and key in self.file.fields and role not in self.side.overrides:
            self.side.bind(role, key, "file")

    def has(self, role: str) -> bool:
        return role in self.side.chosen or role in self.packed

    @property
    def lists_images(self) -> bool:
        """Whether the images without boxes are there too. YOLO gives those no file."""
        if isinstance(self.file, BoxTable) and not self.file.lists_empty:
            return False
        listed = self.origin == "position" or (self.origin == "file" and not self.relative)
        return bool(self.images) or self.nested or listed

    def find_box(self) -> None:
        """Choose the box's columns, unless the geometry has, and their format."""
        self.format, self.format_by = self._find_box()

    def _find_box(self) -> tuple[str, Evidence]:
        resolver, settings, own = self.geometry.resolver, self.settings, self.own_format
        table, wanted, named = self.file, getattr(settings, self.format_key), None
        by: Evidence = "name"
        if not (chosen := "box" in self.side.chosen):
            self._bind_key("box", "bbox")
        if isinstance(table, BoxTextTable):
            by = "file" if table.declared else "values"
            self.side.bind("box", table.box, by, pin="")
            self.relative |= table.relative
            named = "cxcywh" if table.relative else None
        elif (
            not chosen
            and (named := roles.find_box(self.side, self.geometry.lengths))
            and not self.side.is_fixed("box")
        ):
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

    def _shape(self) -> tuple[bool, int, int]:
        """Whether a row holds a list of boxes, how many numbers a box's column has, and how many place it."""
        box, lengths = self.side.chosen.get("box"), self.geometry.lengths
        if box is None and (points := self.side.chosen.get(self.geometry.role)):
            return isinstance(points, str) and self._lists_points(self.file.fields[points]), 4, 4
        if box is None:  # masks alone
            return any(field.kind == "text" or self._is_empty(field) for field in self._mask_lists()), 4, 4
        if isinstance(box, tuple):
            return bool(self.file.fields[box[0]].shape), len(box), len(box)
        column = self.file.fields[box]
        known = (
            column.shape[-1] and (len(lengths) == 1 or None not in column.shape)
        ) or not self.file.count_rows()
        shape = self.geometry.flattened(column.shape if known else row_shape(self.file, column))
        width = shape[-1] or self._commonest_length(column)
        length = max((length for length in lengths if length <= width), default=0)
        if not length or width - length > 2 - self.truth or len(shape) > 2:
            extra = "1 more with a class" if self.truth else "1 more with a score, or 2 with a class too"
            what, usual = (
                "the array" if box == ARRAY else repr(box),
                " or ".join(map(str, lengths[1:] or lengths)),
            )
            raise InputError(
                f"{self.file.name}: {what} has {width:,} numbers for each box; expected {usual}, {extra}."
            )
        return len(shape) == 2, width, length

    def _commonest_length(self, column: Field) -> int:
        """Where the first boxes differ. The others are then refused by their place."""
        if len(self.geometry.lengths) == 1 or len(column.shape) > 1 or not self.file.count_rows():
            return 4
        found = list_lengths(self.file, column.name)
        return max(self.geometry.lengths, key=lambda length: np.count_nonzero(found == length))

    def _lists_points(self, column: Field) -> bool:
        """Whether a row holds several objects' points, and not the points of one."""
        shape = row_shape(self.file, column) if self.file.count_rows() else column.shape
        return len(shape) == 3 or (len(shape) == 2 and (shape[1] or 0) > 3 and shape[0] not in (2, 3))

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
        places = zip(names, range(self.length, self.width), strict=False)
        return {role: place for role, place in places if self.side.overrides.get(role) != "none"}

    def _find_roles(self, wanted: list[Role], masks: bool) -> Table:
        """Choose the other columns. Gives the file's rows beside those of the further inputs."""
        side, beside = self.side, {}
        if not self.truth and isinstance(self.file, BoxTextTable) and self.file.score:
            side.bind("scores", self.file.score, "file", pin="")
        for role in (roles.in_lists(role) if self.nested else role for role in wanted):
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
        elif self.geometry.role in side.chosen or len(self.geometry.lengths) > 1:
            return
        elif self.file.count_rows() and not (self.nested and any(map(self._is_empty, self._mask_lists()))):
            if required:
                raise side.missing(role, ", or score the boxes with --iou-type bbox")
            roles.refuse_text(side, roles.BOX)
            for other, geometry in ((roles.KEYPOINTS, "keypoints"), (roles.ROTATED_BOX, "rotated")):
                suits = geometry == "rotated" or self.geometry.settings.labels is not None
                if suits and any(is_usual(field.name, other.usual) for field in side.free()):
                    raise side.missing(
                        roles.BOX, f", or pass --iou-type {geometry}", f"--iou-type {geometry}"
                    )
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
