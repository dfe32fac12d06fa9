"""Deciding how the detections and the truth of nms and mean-ap are read."""

from collections.abc import Sequence

from msgspec.structs import replace

from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.formats.boxes.table import BoxTable
from evalcli.formats.boxes.text import BoxTextTable
from evalcli.formats.boxes.yolo_lines import UNSCORED
from evalcli.inputs.batch import SLICE
from evalcli.inputs.boxes import doubts, roles
from evalcli.inputs.boxes.batches import BOX_BYTES, BoxSource
from evalcli.inputs.boxes.checks import SCALARS, BoxInput
from evalcli.inputs.boxes.classes import ClassReader, read_classes
from evalcli.inputs.boxes.geometry import geometry_for
from evalcli.inputs.boxes.grouping import id_column, image_id
from evalcli.inputs.boxes.images import Image, only_listed, pair_all
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.boxes.numbering import numbered
from evalcli.inputs.boxes.opening import open_sides
from evalcli.inputs.boxes.per_image import refuse_shared_frames, values_of
from evalcli.inputs.boxes.pictures import gallery_of
from evalcli.inputs.boxes.sizes import find_sizes
from evalcli.inputs.reading import Reading, Resolver
from evalcli.names import folded, short_names
from evalcli.ragged import Array, Strings
from evalcli.samples import Spec
from evalcli.settings.detection import DetectionSettings
from evalcli.settings.nms import NmsSettings


def resolve(resolver: Resolver, settings: DetectionSettings) -> Reading:
    geometry = geometry_for(resolver, settings)
    models, truth = open_sides(geometry)
    both, nms = [*models, truth] if truth else models, settings if isinstance(settings, NmsSettings) else None
    for found in models:
        _require_scores(found, "AP" if truth else nms.needs_scores() if nms else "")
    for boxes in both:
        refuse_shared_frames(boxes)
        if boxes.origin == "file":  # an image without boxes may have an empty file
            boxes.file.doubts = [doubt for doubt in boxes.file.doubts if doubt.name != "empty-file"]
    images, numbers, labelled = only_listed(resolver, truth or models[0], *pair_all(resolver, models, truth))
    catalogue, classes = read_classes(resolver, models, truth)
    sizes = find_sizes(resolver, settings, both, images, numbers)
    if sizes is None and (reason := geometry.needs_pixels(both)):
        raise InputError(f"{reason}, and the boxes are normalised. Pass --image-sizes.")
    for boxes, reader in zip(both, classes, strict=True):
        doubts.check_unused(resolver, boxes, reader)
    if (
        truth
        and settings.iou_type is None
        and any(each.has("mask") and not each.has("box") for each in models)
    ):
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

        output, passed = kept_rows(resolver, nms, models, classes, catalogue)
        resolver.outputs.append(output)
    # pycocotools sizes a detection by its box. YOLO's text has none, and a run's two forms should agree.
    from_yolo = any(isinstance(boxes.file, BoxTextTable) for boxes in both)
    inputs = [
        _frozen(*each, [] if each[0].truth else passed, from_yolo)
        for each in zip(both, classes, numbers, strict=True)
    ]
    source = BoxSource(inputs, columns, labelled, sizes, catalogue.others, settings.on_invalid == "skip")
    declared, facts = catalogue.declared, geometry.facts
    if truth and settings.rules.federated:
        from evalcli.inputs.boxes import federated

        source = replace(source, searched=federated.searched(truth, images, classes[-1]))
        facts["frequencies"] = federated.frequencies(resolver, truth, catalogue)
    if nms and len(models) > 1:
        source = replace(source, models=short_names(nms.models))
    source = numbered(resolver, source, both)
    resolver.gallery = gallery_of(settings, columns, truth)
    resolver.numbered = (truth or models[0]).origin == "position"
    resolved = (nms.suppression() if nms else {}) | (settings.scoring() if truth else {}) | geometry.resolved
    spec = Spec(
        resolver.command, resolved, list(declared.values()) or None, {"class_ids": list(declared)} | facts
    )
    sides = [side for boxes in both for side in (boxes.side, *boxes.others.values())]
    return resolver.reading(spec, source, source, sides)


def _require_scores(found: BoxSide, purpose: str) -> None:
    if not purpose or found.has("scores") or not found.table.count_rows():
        return
    if isinstance(found.file, BoxTextTable):
        raise InputError(
            f"{found.file.name}: the lines hold no scores, and {purpose} needs them. {UNSCORED}"
            + " Poses need their data.yaml as --labels." * (len(found.file.shapes.polygon_sizes) == 1)
        )
    raise found.side.missing(roles.SCORES, f", or pass --scores: {purpose} needs them", "--scores FILE")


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
        scalars=sorted(boxes.side.chosen.keys() & {*SCALARS, *boxes.geometry.numbers}),
        width=boxes.width,
        packed=boxes.packed,
        shapes=boxes.shapes,
        format="xyxy" if boxes.geometry.makes_box else boxes.format,
        derived=boxes.geometry.makes_box or "box" not in boxes.side.chosen,
        stated=boxes.format_by in ("flag", "name"),
        relative=boxes.relative,
        relative_polygons=isinstance(boxes.file, BoxTextTable) and boxes.has("mask"),
        sized_by_mask=boxes.truth or from_yolo,
        padded=boxes.padded,
        classes=classes,
        grouping=boxes.grouping,
        numbers=numbers,
        passed=passed,
        box_bytes=size + (boxes.shapes.nbytes if boxes.shapes else 0),
    )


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
