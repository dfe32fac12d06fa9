"""The width and height of each image, which normalised boxes and polygons need."""

import math
from collections.abc import Sequence

import numpy as np

from evalcli.columns import to_rows
from evalcli.errors import InputError, examples
from evalcli.formats.boxes.table import BoxTable
from evalcli.formats.location import Location
from evalcli.inputs.boxes import roles
from evalcli.inputs.boxes.grouping import image_id
from evalcli.inputs.boxes.images import Image, find_listed
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.boxes.pictures import pictures_in
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Side
from evalcli.ragged import Array
from evalcli.settings.detection import DetectionSettings
from evalcli.settings.nms import NmsSettings


def find_sizes(
    resolver: Resolver,
    settings: DetectionSettings,
    both: Sequence[BoxSide],
    images: Sequence[Image],
    numbers: Sequence[Array],
) -> Array | None:
    """(images, 2), NaN where unknown. None for boxes that stay normalised."""
    given, last = settings.image_sizes is not None, both[-1].file
    relative, masked = any(boxes.relative for boxes in both), any(boxes.has("mask") for boxes in both)
    declared = isinstance(last, BoxTable) and bool(last.pictures)
    if relative and len(both) == 1 and not (given or masked or declared):
        return None
    clipped = isinstance(settings, NmsSettings) and settings.method == "wbf"
    listed = _read_sizes(resolver) if given and (relative or masked or clipped) else None
    if isinstance(last, BoxTable) and declared and not given:
        listed = list(last.sized_images())
    sizes = _sizes_of(images, listed)
    unitless = all(boxes.relative or not boxes.table.count_rows() for boxes in both)
    if relative and unitless and not given and not masked and np.isnan(sizes).all():
        return None
    for boxes, own in zip(both, numbers, strict=True):
        lacking = np.flatnonzero(np.isnan(sizes[:, 0]) & (boxes.grouping.counts_of(own) > 0))
        if boxes.relative and len(lacking) and settings.images is not None and not given:
            sizes[lacking] = _from_pictures(resolver, settings.images, images, lacking)
            lacking = lacking[np.isnan(sizes[lacking, 0])]
        if boxes.relative and len(lacking):
            ids = examples(images[row]["id"] for row in lacking.tolist())
            raise InputError(
                f"{boxes.file.name} has normalised coordinates, which take the image's size to become "
                f"pixels, and {len(lacking):,} images have none: {ids}. Give the sizes with --image-sizes: "
                "a folder of images or of VOC XML, or a table of image_id, width and height.",
                "--image-sizes FILE",
            )
    if clipped and (unknown := np.count_nonzero(np.isnan(sizes[:, 0]))):
        resolver.warnings.append(
            f"Fusion clips boxes to their image, and {unknown:,} images have no size, so theirs were "
            "fused as they stand. Give the sizes with --image-sizes."
        )
    return sizes


def _from_pictures(resolver: Resolver, folder: str, images: Sequence[Image], wanted: Array) -> Array:
    """Only where a run would be refused for want of them, so that --images changes no figure."""
    from evalcli.formats.images.photos import image_size

    found = pictures_in(Location.of(folder), images)
    files = [found[row] for row in wanted.tolist()]
    resolver.watch(filter(None, files))
    resolver.decide("", "image sizes", f"from {folder}", "default", "--image-sizes PATH")
    return np.array([image_size(file) if file else (math.nan, math.nan) for file in files], np.float64)


def _read_sizes(resolver: Resolver) -> list[Image]:
    """From image files, a format that declares its images, or a table with an id, a width and a height."""
    table = resolver.open("image_sizes", "boxes", "images")
    if table.format == "images":
        from evalcli.formats.images.photos import image_size

        sizes = zip(table.stems, map(image_size, table.files), strict=True)
        return [{"id": stem, "width": width, "height": height} for stem, (width, height) in sizes]
    if isinstance(table, BoxTable) and table.images:
        return list(table.sized_images())
    side, keys = Side(table), ("id", "file_name", "width", "height")
    found = map(side.find, (roles.NESTED_IMAGE, roles.IMAGE, roles.WIDTH, roles.HEIGHT))
    names = {key: field.name for key, field in zip(keys, found, strict=True) if field}
    if not names.keys() >= {"id", "width", "height"}:
        raise InputError(
            f"{table.name}: expected the columns image_id, width and height for --image-sizes, "
            f"but found {examples(table.fields, 12)}."
        )
    read = table.read(list(names.values()))
    rows = to_rows({key: read[name] for key, name in names.items()}) if read else []
    return list({image_id(row["id"]): row | {"id": image_id(row["id"])} for row in rows}.values())


def _sizes_of(images: Sequence[Image], listed: Sequence[Image] | None) -> Array:
    """From `listed`, or else from the image itself."""
    sizes = np.array([_size(image) for image in images], np.float64).reshape(-1, 2)
    if listed:
        places = find_listed(images, listed, ("id", "file_name"))
        sizes[places >= 0] = np.array([_size(image) for image in listed])[places[places >= 0]]
    sizes[~((sizes > 0) & (sizes < 1 << 31)).all(axis=1)] = np.nan
    return sizes


def _size(image: Image) -> tuple[float, float]:
    try:
        return float(image["width"]), float(image["height"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return math.nan, math.nan
