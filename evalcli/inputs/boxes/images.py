"""Matching one input's images to another's, and finding their sizes."""

import math
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from evalcli.columns import to_rows
from evalcli.errors import InputError, examples
from evalcli.formats import paths
from evalcli.formats.box_table import BoxTable
from evalcli.inputs.boxes import roles
from evalcli.inputs.boxes.grouping import ImageId, image_id
from evalcli.inputs.boxes.layout import Boxes
from evalcli.inputs.boxes.tables import open_boxes
from evalcli.inputs.roles import Role, Side
from evalcli.ragged import Array

Image = Mapping[str, Any]  # COCO's keys: an id, and perhaps a file_name, a width, a height and more

WIDTH = Role("width", ("image_width img_width", "width w"), roles.AREA.fits, "one number a row")
HEIGHT = Role("height", ("image_height img_height", "height h"), roles.AREA.fits, "one number a row")


def _stem(key: object) -> str:
    text = str(key).replace("\\", "/")
    return paths.without_ending(text) if paths.ending(text) in paths.IMAGES else text


def _base(key: object) -> str:
    return _stem(key).rpartition("/")[2]


def _number(key: object) -> str:
    text = _base(key)
    return text.lstrip("0") if text.isdecimal() else text


_SPELLINGS: tuple[Callable[[object], str], ...] = (str, _stem, _base, _number)


def find_images(ids: Sequence[ImageId], images: Sequence[Image], are_files: bool = False) -> Array:
    """The place of each id among `images`, or -1.

    Ids meet their ids or their file names: as they are, without ending or folder, or without leading zeros.
    The first way that finds the most is used for all of them.
    """
    own = {image["id"]: place for place, image in enumerate(images)}
    if not are_files and len(own) == len(images) and all(key in own for key in ids):
        return np.array([own[key] for key in ids], np.int64)
    best = np.full(len(ids), -1)
    keys = (
        ("file_name", "id")
        if are_files and not isinstance(images[0]["id"] if images else 0, str)
        else ("id", "file_name")
    )
    for key, spell in ((key, spell) for key in keys for spell in _SPELLINGS):
        if (best >= 0).all():
            break
        spelt = [spell(image[key]) if image.get(key) not in (None, "") else None for image in images]
        uses = Counter(spelt)
        places = {text: place for place, text in enumerate(spelt) if uses[text] == 1}
        found = [places.get(spell(each), -1) for each in ids]
        if len(set(found) - {-1}) == len(found) - found.count(-1) > np.count_nonzero(best >= 0):
            best = np.array(found)
    return best


def images_of(boxes: Boxes) -> tuple[list[Image], Array]:
    """The images that an input declares, or else those that it has, with each one's number in it or -1."""
    declared = {str(image_id(image["id"])): image for image in boxes.images}
    ids = boxes.grouping.ids
    if not declared or "image" in boxes.side.overrides:
        return [{"id": key} for key in ids], np.arange(len(ids))
    numbers = {str(key): number for number, key in enumerate(ids)}
    if unknown := [ids[number] for key, number in numbers.items() if key not in declared]:
        raise InputError(
            f"{boxes.file.name}: annotations have image ids that its 'images' lack: {examples(unknown)}."
        )
    return list(declared.values()), np.array([numbers.get(key, -1) for key in declared])


def pair_images(detections: Boxes, truth: Boxes, images: Sequence[Image]) -> tuple[Array, list[str]]:
    """The place of each of the detections' images among the truth's, or -1, and any warnings."""
    ids, names = detections.grouping.ids, (detections.file.name, truth.file.name)
    theirs = [image["id"] for image in images]
    places = find_images(ids, images, detections.origin == "file")
    if (named := _by_file_name(detections, images)) is not None and (named != places).any():
        return named, [
            f"{names[0]} and {names[1]} number their images differently, so file names paired them."
        ]
    if detections.origin == "position" and not all(key in ids for key in theirs):
        if len(ids) != len(images):
            raise InputError(
                f"{names[0]} has {len(ids):,} images without ids and {names[1]} has "
                f"{len(images):,}; they are "
                "paired by position, so expected as many. If a column holds the ids, "
                "pass --column image=NAME."
            )
        warning = "The detections have no image ids, so they were paired with the labels' images by position."
        return np.arange(len(ids)), [warning] * (len(ids) > 1)
    strays = np.flatnonzero((places < 0) & (detections.grouping.counts > 0))
    unknown = [ids[number] for number in strays.tolist()]
    if not unknown:
        return places, []
    if (places < 0).all():
        raise InputError(
            f"The image ids do not meet: {names[0]} has {examples(unknown, 3)}, but {names[1]} has "
            f"{examples(theirs, 3) or 'none'}. If other columns hold them, "
            "pass --column image=NAME or --labels-column image=NAME."
        )
    if truth.lists_images:
        raise InputError(
            f"{names[0]}: {len(unknown):,} of its {len(ids):,} image ids are not in {names[1]}: "
            f"{examples(unknown)}. "
            "Expected only the labels' images; one without objects must be listed there too."
        )
    return places, [
        f"{len(unknown):,} images have detections but are not in the labels, and were scored as having no "
        f"objects: {examples(sorted(unknown, key=str))}."
    ]


def _by_file_name(detections: Boxes, images: Sequence[Image]) -> Array | None:
    """For a data set of detections, whose images all have their file's name among the truth's."""
    own = {str(image_id(image["id"])): image.get("file_name") for image in detections.images}
    if not own or detections.origin != "column" or "image" in detections.side.overrides:
        return None
    names = [str(own.get(str(key)) or "") for key in detections.grouping.ids]
    places = find_images(names, [{"id": "", "file_name": image.get("file_name")} for image in images])
    return places if (places >= 0).all() else None


def read_sizes(source: Any) -> list[Image]:
    """From image files, VOC XML, a COCO data set, or a table with an id, a width and a height."""
    if isinstance(source, str | os.PathLike):
        files = paths.expand(source)
        if paths.ending(files[0]) in paths.IMAGES:
            from evalcli.formats.images import image_size

            stems = paths.stems_of(os.fspath(source), files)
            return [
                {"id": stem} | dict(zip(("width", "height"), image_size(path), strict=True))
                for stem, path in zip(stems, files, strict=True)
            ]
    table = open_boxes(source, "image_sizes", scored=False)
    if isinstance(table, BoxTable) and table.images:
        return list(table.images)
    side = Side(table)
    found = {
        "id": side.find(roles.NESTED_IMAGE),
        "file_name": side.find(roles.IMAGE),
        "width": side.find(WIDTH),
        "height": side.find(HEIGHT),
    }
    names = {key: field.name for key, field in found.items() if field}
    if not names.keys() >= {"id", "width", "height"}:
        raise InputError(
            f"{table.name}: expected the columns image_id, width and height for --image-sizes, "
            f"but found {examples(table.fields, 12)}."
        )
    read = table.read(list(names.values()))
    rows = to_rows({key: read[name] for key, name in names.items()}) if read else []
    return list({image_id(row["id"]): row | {"id": image_id(row["id"])} for row in rows}.values())


def sizes_of(images: Sequence[Image], listed: Sequence[Image] | None) -> Array:
    """(images, 2): width and height from `listed`, or else from the image itself; NaN where unknown."""
    sizes = np.array([_size(image) for image in images], np.float64).reshape(-1, 2)
    if listed:
        spellings = ([image.get(key) or image["id"] for image in images] for key in ("id", "file_name"))
        places = max(
            (find_images(ids, listed) for ids in spellings), key=lambda found: np.count_nonzero(found >= 0)
        )
        sizes[places >= 0] = np.array([_size(image) for image in listed])[places[places >= 0]]
    sizes[~((sizes > 0) & (sizes < 1 << 31)).all(axis=1)] = np.nan
    return sizes


def _size(image: Image) -> tuple[float, float]:
    try:
        return float(image["width"]), float(image["height"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return math.nan, math.nan
