"""From the settings of nms or mean-ap to a source and a spec."""

from typing import Any

from evalcli.errors import InputError
from evalcli.inputs.boxes import roles
from evalcli.inputs.boxes.layout import Boxes, Reading
from evalcli.inputs.boxes.source import BoxSource
from evalcli.tasks.mean_ap.settings import DetectionSettings
from evalcli.tasks.task import Spec


def open_source(settings: DetectionSettings) -> BoxSource:
    masks = settings.iou_type == "segm" and settings.labels is not None
    truth = None
    if settings.labels is not None:
        truth = Boxes(
            Reading(
                settings.labels,
                truth=True,
                overrides=settings.labels_column,
                box_format=settings.label_box_format,
                usual_format=settings.box_format or "xyxy",
                score_position=settings.score_position,
                normalized=settings.normalized in ("labels", "both"),
                masks=masks,
                others={"length": settings.label_lengths},
            )
        )
    detections = Boxes(
        Reading(
            settings.detections,
            overrides=settings.column,
            box_format=settings.box_format,
            score_position=settings.score_position,
            normalized=settings.normalized in ("detections", "both"),
            masks=masks,
            others={"scores": settings.scores, "class": settings.class_ids, "length": settings.lengths},
        )
    )
    if truth:
        require_scores(detections, "AP")
    classes, skip = (settings.classes, settings.label_classes), settings.on_invalid == "skip"
    source = BoxSource(detections, truth, classes, settings.image_sizes, skip)
    if truth and settings.protocol != "coco" and not source.in_pixels:
        raise InputError(
            f"--protocol {settings.protocol} adds a pixel to each side, and the boxes are normalised. "
            "Pass --image-sizes."
        )
    return source


def require_scores(detections: Boxes, purpose: str) -> None:
    if not detections.has("scores") and detections.table.count_rows():
        raise detections.side.missing(roles.SCORES, f", or pass --scores: {purpose} needs them")


def make_spec(command: str, settings: dict[str, Any], source: BoxSource) -> Spec:
    declared = source.catalogue.declared
    return Spec(command, settings, list(declared.values()) or None, {"class_ids": list(declared)})
