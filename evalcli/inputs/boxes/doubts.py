"""What a file of boxes holds beside them, and that would change the figures if it were read."""

import re

from evalcli.doubts import Outcome
from evalcli.errors import InputError, examples
from evalcli.formats.boxes.table import BoxTable
from evalcli.formats.boxes.text import BoxTextTable
from evalcli.formats.boxes.yolo_lines import LineShapes
from evalcli.inputs.boxes.classes import ClassReader
from evalcli.inputs.boxes.images import values_of
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.reading import Resolver
from evalcli.names import folded

_KINDS = {"scores": ("float",), "class": ("int", "text"), "image": ("int", "text")}
_ANGLE = re.compile(r"(b?box|obb)?(angle|theta|rot(ation)?|yaw|orientation)(deg(rees)?|rad(ians)?)?|rbox|obb")
_KEYPOINTS = re.compile(r"(pred)?(keypoints|kpts)")
_IGNORE = re.compile(r"(is)?ignored?|dontcare")
_SIZE = re.compile(r"(?!image|img|im|frame|orig|src|page|tile)(.+?)(w|width)")
_PART = re.compile(r"(frame|page|slice|tile|patch|crop)(id|idx|index|number|num|no)?")
_IMAGE_NAME = re.compile(r"0\d{3,}|\d{4}_\d{6}|.+\.(jpe?g|png)", re.IGNORECASE)


def check_unused(resolver: Resolver, boxes: BoxSide, classes: ClassReader) -> None:
    side, file = boxes.side, boxes.file
    spare = [field for field in side.free() if not field.is_index and field.name not in resolver.by]
    for role in () if isinstance(file, BoxTable) else ("class", "image") if boxes.truth else _KINDS:
        grouped = role == "image" and (boxes.nested or boxes.origin == "file" or "length" in boxes.others)
        fitting = [
            field.name for field in spare if field.kind in _KINDS[role] and len(field.shape) == boxes.nested
        ]
        if fitting and not (boxes.has(role) or side.is_fixed(role) or grouped):
            message = (
                f"No column of the {boxes.name} was taken as the {role}. If it is among {examples(fitting)}, "
                f"pass {side.flag} {role}=NAME; if not, {role}=none."
            )
            resolver.doubt("unused-column", message, side.asking(role, fitting[0]))
    for name in [*(field.name for field in spare), *(file.unread if isinstance(file, BoxTable) else ())]:
        leaf, unused = folded(name.rpartition(".")[2]), f"{name!r} in the {boxes.name} was not used"
        if _ANGLE.fullmatch(leaf):
            resolver.doubt("rotated-boxes", f"{unused}: evalcli cannot score rotated boxes yet.")
        elif _KEYPOINTS.fullmatch(leaf) and not boxes.truth and resolver.settings.labels is not None:
            resolver.doubt(
                "keypoints", f"{unused}: evalcli cannot score keypoints yet, and scored their boxes."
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
    if boxes.truth and any("neg_category_ids" in image for image in boxes.images[:1]):
        resolver.doubt(
            "lvis", "The labels are LVIS's, whose rules evalcli cannot apply yet: COCO's give a lower AP."
        )
    if isinstance(file, BoxTextTable):
        _check_text(resolver, boxes, file, classes)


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
        boxes.name, "units", units, "file" if file.declared else "values", f"--normalized {boxes.name}"
    )
    if file.score and not boxes.truth:
        position = "first" if file.score < file.box[0] else "last"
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
    if shapes.keypoints and boxes.truth:
        message = "The labels are poses: evalcli cannot score keypoints yet, and scored their boxes."
        resolver.doubt("keypoints", message)
    if not shapes.polygon_sizes:
        return
    read = "polygons, as masks" if boxes.has("mask") else "polygons, by their extent"
    resolver.decide(boxes.name, "shapes", read, "flag" if chosen else "values", "--iou-type bbox|segm")
    if len(shapes.polygon_sizes) > 1 or shapes.has_boxes:
        return
    if shapes.polygon_sizes == {8} and shapes.slanted and not chosen:
        message = (
            f"Every polygon of the {boxes.name} has four corners, as rotated boxes do, which evalcli cannot"
        )
        message += " score yet. Their extents were taken. If they are polygons,"
        resolver.doubt("rotated-boxes", message, "--iou-type bbox")
    elif shapes.pose_like and shapes.slanted and chosen != "segm" and min(shapes.polygon_sizes) > 8:
        message = f"The lines of the {boxes.name} were read as polygons, but could be boxes with keypoints."
        resolver.doubt("keypoints", f"{message} If they are, give their data.yaml as --labels.")
