"""Deciding how the detections and the truth of nms and mean-ap are read."""

from collections.abc import Sequence

import numpy as np

from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.formats.boxes.table import BoxTable
from evalcli.formats.boxes.text import BoxTextTable
from evalcli.formats.boxes.yolo_lines import UNSCORED
from evalcli.inputs.batch import SLICE
from evalcli.inputs.boxes import doubts, roles
from evalcli.inputs.boxes.batches import BOX_BYTES, BoxSource
from evalcli.inputs.boxes.checks import BoxInput
from evalcli.inputs.boxes.classes import ClassReader, read_classes
from evalcli.inputs.boxes.grouping import id_column, image_id
from evalcli.inputs.boxes.images import (
    Image,
    images_of,
    pair_images,
    refuse_shared_frames,
    values_of,
)
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.boxes.numbering import numbered
from evalcli.inputs.boxes.opening import open_sides
from evalcli.inputs.boxes.pictures import gallery_of
from evalcli.inputs.boxes.sizes import find_sizes
from evalcli.inputs.reading import Reading, Resolver
from evalcli.names import folded
from evalcli.ragged import Array, Strings
from evalcli.samples import Spec
from evalcli.settings.detection import DetectionSettings
from evalcli.settings.nms import NmsSettings


def resolve(resolver: Resolver, settings: DetectionSettings) -> Reading:
    found, truth = open_sides(resolver, settings)
    both, nms = [found, truth] if truth else [found], settings if isinstance(settings, NmsSettings) else None
    purpose = "AP" if truth else nms and nms.needs_scores()
    if purpose and not found.has("scores") and found.table.count_rows():
        if isinstance(found.file, BoxTextTable):
            raise InputError(
                f"{found.file.name}: the lines hold no scores, and {purpose} needs them. {UNSCORED}"
                + " Poses need their data.yaml as --labels." * (len(found.file.shapes.polygon_sizes) == 1)
            )
        raise found.side.missing(roles.SCORES, f", or pass --scores: {purpose} needs them", "--scores FILE")
    for boxes in both:
        refuse_shared_frames(boxes)
        if boxes.origin == "file":  # an image without boxes may have an empty file
            boxes.file.doubts = [doubt for doubt in boxes.file.doubts if doubt.name != "empty-file"]
    images, numbers, labelled = _pair(resolver, found, truth)
    catalogue, classes = read_classes(resolver, found, truth)
    sizes = find_sizes(resolver, settings, both, images, numbers)
    if truth and settings.protocol != "coco" and sizes is None:
        message = f"--protocol {settings.protocol} adds a pixel to each side, and the boxes are normalised."
        raise InputError(f"{message} Pass --image-sizes.")
    for boxes, reader in zip(both, classes, strict=True):
        doubts.check_unused(resolver, boxes, reader)
    if truth and settings.iou_type is None and found.has("mask") and not found.has("box"):
        message = "The detections hold masks alone, and the boxes around them were scored."
        resolver.doubt("masks-as-boxes", f"{message} For mask AP,", "--iou-type segm")
    columns: Columns = {"id": id_column([image_id(image["id"]) for image in images])}
    if any(names := [image.get("file_name") for image in images]):  # a side table may go by these
        columns["file_name"] = Strings.of(str(name or "") for name in names)
    for name in resolver.by:
        columns |= _slices(resolver, name, images, list(zip(both, numbers, strict=True)))
    passed: list[str] = []
    if nms and nms.output:
        from evalcli.inputs.boxes.export import kept_rows

        output, passed = kept_rows(nms.output, found, classes[0])
        resolver.outputs.append(output)
    # pycocotools sizes a detection by its box. YOLO's text has none, and a run's two forms should agree.
    from_yolo = any(isinstance(boxes.file, BoxTextTable) for boxes in both)
    inputs = [
        _frozen(*each, [] if each[0].truth else passed, from_yolo)
        for each in zip(both, classes, numbers, strict=True)
    ]
    source = BoxSource(inputs, columns, labelled, sizes, catalogue.others, settings.on_invalid == "skip")
    source = numbered(resolver, settings, source, both)
    resolver.gallery = gallery_of(settings, columns, truth)
    resolved = (nms.suppression() if nms else {}) | (settings.scoring() if truth else {})
    declared = catalogue.declared
    spec = Spec(resolver.command, resolved, list(declared.values()) or None, {"class_ids": list(declared)})
    sides = [side for boxes in both for side in (boxes.side, *boxes.others.values())]
    return resolver.reading(spec, source, source, sides)


def _frozen(
    boxes: BoxSide, classes: ClassReader, numbers: Array, passed: Sequence[str], from_yolo: bool
) -> BoxInput:
    rows = max(boxes.table.count_rows(), 1)
    stored = (boxes.table.nbytes or 0) // rows
    masks = boxes.file.mask_bytes if isinstance(boxes.file, BoxTable) else 0
    size = BOX_BYTES + (stored + masks // rows if boxes.has("mask") else BOX_BYTES + stored if passed else 0)
    return BoxInput(
        truth=boxes.truth,
        table=boxes.table,
        chosen=dict(boxes.side.chosen),
        width=boxes.width,
        packed=boxes.packed,
        format=boxes.format,
        stated=boxes.format_by in ("flag", "name"),
        relative=boxes.relative,
        relative_polygons=isinstance(boxes.file, BoxTextTable) and boxes.has("mask"),
        sized_by_mask=boxes.truth or from_yolo,
        padded=boxes.padded,
        classes=classes,
        grouping=boxes.grouping,
        numbers=numbers,
        passed=passed,
        box_bytes=size,
    )


def _pair(
    resolver: Resolver, found: BoxSide, truth: BoxSide | None
) -> tuple[list[Image], list[Array], Array]:
    """All the images in order, for each input their numbers in it, and flags for those of the truth."""
    images, theirs = images_of(truth or found)
    own, known = theirs, len(images)
    if truth:
        places = pair_images(resolver, found, truth, images)
        unknown = np.flatnonzero((places < 0) & (found.grouping.counts > 0))
        places[unknown] = known + np.arange(len(unknown))
        images += [{"id": found.grouping.ids[number]} for number in unknown.tolist()]
        own, theirs = np.full(len(images), -1), np.append(theirs, np.full(len(unknown), -1))
        own[places[places >= 0]] = np.flatnonzero(places >= 0)
    order = np.argsort(
        own % (max(len(own), len(found.grouping.ids)) + 1), kind="stable"
    )  # those without boxes go last
    return [images[place] for place in order], [own[order], theirs[order]][: 1 + bool(truth)], order < known


def _slices(
    resolver: Resolver, name: str, images: Sequence[Image], inputs: Sequence[tuple[BoxSide, Array]]
) -> Columns:
    """Each image's value of a key that the images declare, or of a column; nothing if there is neither."""
    values: list[str | None] = [None] * len(images)
    keys = {key for image in images for key in image if folded(key) == folded(name)}
    for key in sorted(keys, key=lambda key: key != name)[:1]:
        values = [None if image.get(key) is None else str(image_id(image[key])) for image in images]
    for boxes, numbers in reversed(inputs):
        if field := boxes.side.named(name):
            keys.add(field.name)
            own = [*values_of(boxes, field.name, f"--by {field.name}"), None]
            values = [
                own[number] if value is None else value for value, number in zip(values, numbers, strict=True)
            ]
    if not keys:
        return {}
    resolver.carried.add(name)
    texts = Strings.of(value or "" for value in values)
    return {SLICE + name: Strings(texts.values, texts.offsets, texts.lengths == 0)}
