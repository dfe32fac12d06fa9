"""The usual names of the columns that describe boxes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from msgspec.structs import replace

from evalcli.errors import InputError, examples, nearest
from evalcli.formats.table import Field
from evalcli.inputs.roles import NUMERIC, Role, Side, axes_of, holding, one_key, one_number
from evalcli.kernels.detection.geometry import NAMES
from evalcli.names import folded, is_usual


def _holds_masks(field: Field) -> bool:
    return (field.kind in ("text", "bytes") and not field.shape) or _holds_boxes(field)


def _holds_boxes(field: Field) -> bool:
    return field.kind in NUMERIC and len(field.shape) in (1, 2)


def _holds_lists(field: Field) -> bool:
    return field.kind in NUMERIC and 1 <= len(field.shape) <= 3


_one_class = holding(
    "one id or name for each box", lambda field: field.kind in (*NUMERIC, "text") and not axes_of(field)
)
BOX = holding("4, 5 or 6 numbers for each box, or a list of such boxes for each image", _holds_boxes)(
    "box",
    "box boxes bbox bboxes bounding_box bounding_boxes",
    " ".join(f"{prefix}{format}" for prefix in ("", "box_", "boxes_", "bbox_") for format in NAMES),
    "pred_box pred_boxes pred_bbox detection_boxes detections dets predictions gt_box gt_boxes gt_bbox",
)
IMAGE = one_key(
    "image",
    "image_id img_id image_ids",
    "image img image_name img_name file_name image_file image_path img_path file_path file path image.path",
    "frame frame_id frame_idx frame_index image_index image_idx sample_id",
    "fname img_file photo picture frame_number frame_num frame_no frame_name",
)
# In a row for each image, `id` is the image's. In a row for each box, it is the box's.
NESTED_IMAGE = one_key("image", IMAGE.usual[0], "id", *IMAGE.usual[1:])
COUNT = one_number(
    "length", "length lengths count counts num_boxes n_boxes num_detections num_dets valid_detections"
)
SCORES = one_number(
    "scores",
    "score scores confidence confidences conf",
    "prob probability pred_scores detection_scores objectness",
    "bbox_scores bbox_score",
)
CLASS = _one_class(
    "class",
    "category_id category_ids class_id class_ids label_id label_ids",
    "class classes cls category categories label labels pred_class pred_classes pred_label pred_labels"
    " detection_classes gt_classes gt_labels",
    "class_labels",
    "class_name category_name label_name name",
)
# Detections can be saved beside the class of the object that they were matched to.
_PREDICTED = "pred_class pred_classes pred_label pred_labels pred_class_id predicted_class predicted_label"
PREDICTED_CLASS = _one_class("class", _PREDICTED, *CLASS.usual)
AREA, CROWD = one_number("area", "area areas"), one_number("crowd", "iscrowd crowd", "is_group_of group_of")
DIFFICULT = one_number("difficult", "difficult is_difficult")
IGNORE = one_number("ignore", "ignore")
_TURNS = ("", "box", "bbox", "obb"), ("angle", "angles", "theta", "rot", "rotation", "yaw", "orientation")
ANGLE = one_number(
    "angle", " ".join(map("".join, product(*_TURNS, ("", "deg", "degrees", "rad", "radians"))))
)
ROTATED_BOX = holding("four corners, or a centre, a size and an angle, for each box", _holds_lists)(
    "box",
    "poly polys polygon polygons corners quad quads xyxyxyxy points",
    "rbox rboxes obb obbs xywhr xywha cxcywha rotated_box rotated_boxes",
)
KEYPOINTS = holding("x, y and perhaps a third number for each point", _holds_lists)(
    "keypoints", "keypoints kpts pred_keypoints gt_keypoints", "joints landmarks pose"
)
VISIBLE = holding("a number for each point, 0 if it is not labelled", _holds_boxes)(
    "visible",
    "keypoints_visible keypoint_visibility keypoints_visibility",
    "visibility visible joints_vis vis",
)
_masks = holding("COCO polygons or RLE for each object", _holds_masks)
MASK = _masks("mask", "segmentation segmentations mask masks rle", "counts")
WIDTH = one_number("width", "image_width img_width", "width w")
HEIGHT = one_number("height", "image_height img_height", "height h")

_SIDES = ("w h", "width height")
_CORNERS = ("x1 y1 x2 y2", "xmin ymin xmax ymax", "left top right bottom", "x0 y0 x1 y1", "xtl ytl xbr ybr")
_CENTRES = ("cx cy", "xc yc", "xcenter ycenter", "centerx centery")
_COORDINATES = {
    "xyxy": [*_CORNERS, "minx miny maxx maxy"],
    "cxcywh": [f"{centre} {size}" for centre in _CENTRES for size in _SIDES],
    "xywh": [f"{corner} {size}" for corner in ("x y", "left top", "xmin ymin", "x1 y1") for size in _SIDES],
}


def in_lists(role: Role) -> Role:
    """The role in a table whose rows hold a list entry for each box."""
    return role._replace(
        fits=lambda field: bool(field.shape) and role.fits(replace(field, shape=field.shape[1:]))
    )


def find_box(side: Side, lengths: Sequence[int] = (4,)) -> str | None:
    """Choose the box's column or columns, if there are any. Gives the format that their names declare."""
    if len(names := listed(side, "box")) in lengths:
        side.bind("box", names, "flag", "+".join(names))
        named = ((format, ends.split()) for format, own in _COORDINATES.items() for ends in own)
        fitting = (format for format, ends in named if all(map(str.endswith, map(folded, names), ends)))
        return next(fitting, None) if len(names) == 4 else None
    found = [] if side.is_fixed("box") else _coordinates(side.free())
    if len(found) > 1:
        sets = ["+".join(names) for _, names in found]
        message = (
            f"the columns {examples(sets)} could each be the box. Choose one with {side.flag} box={sets[0]}."
        )
        raise InputError(f"{side.table.name}: {message}", side.asking("box", sets[0]))
    if found:
        side.bind("box", found[0][1], "name", "+".join(found[0][1]))
        return found[0][0]
    role = BOX._replace(fits=_holds_lists) if 8 in lengths else BOX  # corners can have an axis more
    field = side.find(role) or side.only(role)
    name = re.sub("^b?box(es)?", "", folded(field.name.rpartition(".")[2])) if field else None
    return name if name in NAMES else None


def refuse_text(side: Side, role: Role) -> None:
    """One stray cell makes a column text. If that is why a role went unfound, name the cell."""
    texts = [field for field in side.free() if field.kind == "text"]
    if role.name in side.chosen or side.is_fixed(role.name) or not texts or not side.table.count_rows():
        return
    names = [field.name for field in texts if is_usual(field.name.rpartition(".")[2], role.usual[:1])]
    if role is BOX:
        found = _coordinates([replace(field, kind="float") for field in side.free()])
        names += [name for _, own in found for name in own]
    for name in names:
        side.require_numbers(name)


def corner_columns(side: Side) -> list[str]:
    """Eight such as x1, y1 to x4, y4, counted from 1 or from 0, perhaps after a common prefix."""
    fields = {folded(field.name): field.name for field in side.free() if field.kind in (*NUMERIC, "text")}
    for prefix in sorted(name.removesuffix("x3") for name in fields if name.endswith("x3")):
        first = 0 if f"{prefix}x0" in fields else 1
        names = [f"{prefix}{axis}{corner}" for corner in range(first, first + 4) for axis in "xy"]
        if all(name in fields for name in names) and f"{prefix}x{first + 4}" not in fields:
            for name in names:
                side.require_numbers(fields[name])
            return [fields[name] for name in names]
    return []


def listed(side: Side, role: str) -> list[str]:
    """The columns of `ROLE=A+B+C+D`."""
    text = side.overrides.get(role, "")
    if len(names := re.split("[+,]", text)) < 2 or side.named(text):
        return []
    fields = [side.named(name) for name in names]
    for name, field in zip(names, fields, strict=True):
        if field is None or field.kind not in NUMERIC:
            raise InputError(
                f"{side.table.name}: no column of numbers {name!r} for {side.flag} {role}. "
                f"{nearest(name, side.table.fields)}"
            )
    return [field.name for field in fields if field]


def _coordinates(fields: Sequence[Field]) -> list[tuple[str, list[str]]]:
    """Sets of four columns such as x1, y1, x2, y2, perhaps after a common prefix, with their formats."""
    families: dict[str, dict[str, str]] = defaultdict(dict)
    endings = {name for sets in _COORDINATES.values() for names in sets for name in names.split()}
    for field in fields:
        for ending in endings if field.kind in NUMERIC and len(field.shape) < 2 else ():
            if folded(field.name).endswith(ending):
                families[folded(field.name).removesuffix(ending)][ending] = field.name
    found = {}
    for prefix, family in families.items():
        for format, sets in _COORDINATES.items():
            for names in map(str.split, sets):
                if prefix not in found and all(name in family for name in names):
                    found[prefix] = (format, [family[name] for name in names])
    return [found[""]] if "" in found else list(found.values())
