"""What a file of boxes holds beside them, and that would change the figures if it were read."""

import re
from string import digits

import numpy as np

from evalcli.columns import innermost
from evalcli.doubts import Outcome
from evalcli.errors import InputError, examples
from evalcli.formats.boxes.table import BoxTable
from evalcli.formats.boxes.text import BoxTextTable
from evalcli.formats.boxes.yolo_lines import LineShapes
from evalcli.formats.table import Field
from evalcli.inputs.boxes import roles
from evalcli.inputs.boxes.checks import box_numbers
from evalcli.inputs.boxes.classes import ClassReader
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.boxes.per_image import values_of
from evalcli.inputs.reading import Resolver
from evalcli.inputs.shapes import HEAD_ROWS
from evalcli.names import folded, is_usual

_KINDS = {"scores": ("float",), "class": ("int", "text"), "image": ("int", "text")}
_TURNED = (*roles.ANGLE.usual, *roles.ROTATED_BOX.usual[1:], "x3 x4")
_IGNORE = re.compile(r"(is)?ignored?|dontcare")
_SIZE = re.compile(r"(?!image|img|im|frame|orig|src|page|tile)(.+?)(w|width)")
_PART = re.compile(r"(frame|page|slice|tile|patch|crop)(id|idx|index|number|num|no)?")
_IMAGE_NAME = re.compile(r"0\d{3,}|\d{4}_\d{6}|.+\.(jpe?g|png)", re.IGNORECASE)


def _could_be(role: str, field: Field, boxes: BoxSide) -> bool:
    """Ids are often saved as floats."""
    if len(field.shape) != boxes.nested:
        return False
    if field.kind != "float" or role == "scores":
        return field.kind in _KINDS[role]
    head = innermost(boxes.side.head(field.name, HEAD_ROWS))
    return bool(head.size and (head == np.floor(head)).all())


def check_unused(resolver: Resolver, boxes: BoxSide, classes: ClassReader) -> None:
    side, file, settings = boxes.side, boxes.file, boxes.geometry.settings
    spare = [field for field in side.free() if not field.is_index and field.name not in resolver.by]
    for role in () if isinstance(file, BoxTable) else ("class", "image") if boxes.truth else _KINDS:
        grouped = role == "image" and (boxes.nested or boxes.origin == "file" or "length" in boxes.others)
        if boxes.has(role) or side.is_fixed(role) or grouped:
            continue
        if fitting := [field.name for field in spare if _could_be(role, field, boxes)]:
            message = (
                f"No column of the {boxes.name} was taken as the {role}. If it is among {examples(fitting)}, "
                f"pass {side.flag} {role}=NAME; if not, {role}=none."
            )
            resolver.doubt("unused-column", message, side.asking(role, fitting[0]))
    for name in [*(field.name for field in spare), *(file.unread if isinstance(file, BoxTable) else ())]:
        leaf, unused = folded(name.rpartition(".")[2]), f"{name!r} in the {boxes.name} was not used"
        if is_usual(leaf, _TURNED) and settings.geometry in ("bbox", "segm"):
            resolver.doubt("rotated-boxes", f"{unused}. If the boxes are rotated,", "--iou-type rotated")
        elif is_usual(leaf, roles.KEYPOINTS.usual[:1]) and not (boxes.truth or settings.iou_type):
            if settings.labels is not None:
                resolver.doubt(
                    "keypoints", f"{unused}, and boxes were scored. For poses,", "--iou-type keypoints"
                )
        elif (
            _IGNORE.fullmatch(leaf) and boxes.truth and not side.is_fixed("crowd") and not boxes.has("crowd")
        ):
            resolver.doubt(
                "unused-column", f"{unused}. To leave those objects out,", side.asking("crowd", name)
            )
        elif _PART.fullmatch(leaf) and name in side.table.fields and "image" not in side.overrides:
            _check_part(resolver, boxes, name)
    _check_sizes(resolver, boxes)
    federated = boxes.truth and any("neg_category_ids" in image for image in boxes.images[:1])
    if federated and not settings.rules.federated:
        resolver.doubt(
            "lvis", "The labels are LVIS's, and other rules give a lower AP. For its own,", "--protocol lvis"
        )
    if boxes.width == 5 and boxes.length == 4 and not boxes.truth and "scores" in side.chosen:
        _check_fifth(resolver, boxes)
    if isinstance(file, BoxTextTable):
        _check_text(resolver, boxes, file, classes)


def _check_fifth(resolver: Resolver, boxes: BoxSide) -> None:
    """Beside a column of scores, a box's fifth number is a copy of its score, or else its angle."""
    name = str(boxes.side.chosen["box"])
    if (head := boxes.table.read([name], HEAD_ROWS)) and (
        abs(box_numbers(head, name, 5)[:, 4] - 0.5) > 0.5
    ).any():
        message = f"The fifth number of {name!r} in the {boxes.name} was not used. If it is an angle,"
        resolver.doubt("rotated-boxes", message, "--iou-type rotated")


def _check_part(resolver: Resolver, boxes: BoxSide, name: str) -> None:
    """The frames of a video, or the pages of a document, are not one image."""
    try:
        values_of(boxes, name, name)
    except InputError:
        message = f"In the {boxes.name}, {name!r} differs within what was taken for one image."
        advice = f"If it tells the images apart, save an image_id that holds it, or pass {boxes.side.flag}"
        resolver.doubt("unused-column", f"{message} {advice} image=NAME.", boxes.side.asking("image", name))


def _check_sizes(resolver: Resolver, boxes: BoxSide) -> None:
    """Beside box_w and box_h, `width` and `height` may be the image's."""
    side, box = boxes.side, boxes.side.chosen.get("box")
    if not isinstance(box, tuple) or side.is_fixed("box") or not boxes.format.endswith("wh"):
        return
    for field in side.free():
        match = _SIZE.fullmatch(folded(field.name))
        if match and (height := side.named(match[1] + ("h" if match[2] == "w" else "height"))):
            remedy = side.asking("box", "+".join([*box[:2], field.name, height.name]))
            message = (
                f"The size of the {boxes.name} was taken from {examples(box[2:])}, which may be the image's."
            )
            resolver.doubt("unused-column", f"{message} For {field.name} and {height.name},", remedy)


def _check_text(resolver: Resolver, boxes: BoxSide, file: BoxTextTable, classes: ClassReader) -> None:
    units = "fractions of the image" if boxes.relative else "pixels"
    resolver.decide(
        boxes.name,
        "units",
        units,
        "file" if file.declared else "values",
        f"--normalized {boxes.name.rstrip(digits)}",
    )
    if file.score and not boxes.truth:
        position = "first" if file.score_first else "last"
        resolver.setting("score_position", position, "values", boxes.name)
        if file.guessed:
            message = f"The {position} number after each class was taken as the score. If it is not,"
            outcomes: list[Outcome] = [] if resolver.settings.labels is None else ["poor"]
            other = "last" if position == "first" else "first"
            resolver.doubt("score-position", message, f"--score-position {other}", *outcomes)
    as_images = classes.by_text and all(map(_IMAGE_NAME.fullmatch, classes.by_text))
    if as_images and not boxes.truth and "format" not in resolver.given(boxes.name):
        message = f"The lines of the {boxes.name} seem to begin with an image. If each file is of one class,"
        resolver.doubt("file-per-class", message, f"--read {boxes.name}.format=per-class")
    _check_polygons(resolver, boxes, file.shapes)


def _check_polygons(resolver: Resolver, boxes: BoxSide, shapes: LineShapes) -> None:
    """YOLO writes rotated boxes and poses as it does polygons, but with equally many numbers on each line."""
    chosen = getattr(resolver.settings, "iou_type", None)
    if shapes.keypoints and boxes.truth and not chosen:
        resolver.doubt(
            "keypoints",
            "The labels are poses, and their boxes were scored. For poses,",
            "--iou-type keypoints",
        )
    if not shapes.polygon_sizes:
        return
    read = "polygons, as masks" if boxes.has("mask") else "polygons, by their extent"
    resolver.decide(boxes.name, "shapes", read, "flag" if chosen else "values", "--iou-type TYPE")
    if len(shapes.polygon_sizes) > 1 or shapes.has_boxes:
        return
    if shapes.polygon_sizes == {8} and shapes.slanted and not chosen:
        message = f"Every polygon of the {boxes.name} has four corners, and their extents were taken. If they"
        message += " are polygons, say so with --iou-type bbox or segm. If they are rotated boxes,"
        resolver.doubt("rotated-boxes", message, "--iou-type rotated")
    elif shapes.pose_like and shapes.slanted and chosen != "segm" and min(shapes.polygon_sizes) > 8:
        message = f"The lines of the {boxes.name} were read as polygons, but could be boxes with keypoints."
        resolver.doubt(
            "keypoints",
            f"{message} If they are, give their data.yaml as --labels, or pass --iou-type keypoints.",
        )
