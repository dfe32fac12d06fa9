"""Opening the detections and the labels. What the labels declare can say how the detections are read."""

from collections.abc import Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from evalcli.errors import InputError, examples
from evalcli.formats.boxes.table import BoxTable
from evalcli.formats.boxes.text import BoxTextTable
from evalcli.formats.listing import AMONG_IMAGES
from evalcli.formats.runs import SPLITS
from evalcli.formats.table import Request, Table
from evalcli.inputs.boxes.geometry import Geometry
from evalcli.inputs.boxes.images import find_images, images_of
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.classes import distinct_texts
from evalcli.inputs.reading import Resolver
from evalcli.settings.detection import DetectionSettings
from evalcli.settings.nms import NmsSettings


def open_sides(geometry: Geometry) -> tuple[list[BoxSide], BoxSide | None]:
    """Each model's detections, and any truth."""
    resolver, settings, truth, keypoints = geometry.resolver, geometry.settings, None, 0
    if settings.labels is not None:
        labels = resolver.open_as(replace(_request(geometry, "labels"), split=settings.split))
        _note_split(resolver, settings, labels)
        truth = BoxSide(geometry, "labels", labels)
        keypoints = labels.shapes.keypoints if isinstance(labels, BoxTextTable) else geometry.after_box
    names = ["detections"]
    if isinstance(settings, NmsSettings) and len(settings.models) > 1:
        names = [f"detections{number}" for number in range(1, 1 + len(settings.models))]
        resolver.sources |= zip(names, settings.models, strict=True)
    tables = [_open_detections(geometry, name, truth, keypoints) for name in names]
    for name, table in resolver.tables.items():
        if isinstance(table, BoxTable):
            _account(resolver, name, table)
            if settings.iou_type or settings.geometry == "rotated":
                table.doubts = [doubt for doubt in table.doubts if doubt.name != "rotated-boxes"]
    return [BoxSide(geometry, *each) for each in zip(names, tables, strict=True)], truth


def _request(geometry: Geometry, name: str, **guessed: str) -> Request:
    settings, scored = geometry.settings, name != "labels"
    chosen = settings.column if scored else settings.labels_column

    def keys(by_role: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
        named = (chosen[role] for role in by_role if chosen.get(role, "none") != "none")
        return tuple(dict.fromkeys([*chain(*by_role.values()), *(key for key in named if "+" not in key)]))

    ignoring = {"ignore": ["ignore"]} if settings.rules.federated and not scored else {}
    return replace(
        geometry.resolver.request(name, "boxes", **guessed),
        scored=scored,
        score_position=settings.score_position,
        geometry=settings.geometry,
        lists=keys(geometry.lists),
        numbers=keys({**geometry.numbers, **ignoring}),
    )


def _open_detections(geometry: Geometry, name: str, truth: BoxSide | None, keypoints: int) -> Table:
    resolver = geometry.resolver
    found = resolver.open_as(replace(_request(geometry, name), keypoints=keypoints))
    if truth and "format" not in resolver.given(name) and _lines_name_images(found, truth):
        found = resolver.open_as(_request(geometry, name, format="per-class"))
        found.choices = {"format": ("per-class", "values")}
    return found


def _note_split(resolver: Resolver, settings: DetectionSettings, labels: Table) -> None:
    if isinstance(labels, BoxTextTable) and labels.declared:
        resolver.setting("split", settings.split or "val", "default", "labels")
        sources = ", ".join(map(str, labels.sources))
        shown = f"{sources} ({len(labels.pictures):,}, of which {len(labels.files):,} have a label file)"
        resolver.decide("labels", "images", shown, "file", "--split NAME")
        resolver.watch(
            [*labels.files, *labels.pictures, *(each for each in labels.sources if each.is_file())]
        )
    elif settings.split is not None:
        raise InputError(f"--split chooses among the splits of a YOLO data.yaml, and {labels.name} is none.")
    elif (listing := resolver.listing("labels")) and AMONG_IMAGES in listing.passed_over:
        folders = {folder for name in listing.names() for folder in name.split("/")[:-1]}
        if len(splits := sorted(folders.intersection(SPLITS))) > 1:
            advice = "Give its data.yaml as --labels, or the labels of one split."
            raise InputError(f"{labels.name} is a data set with the splits {examples(splits)}. {advice}")


def _lines_name_images(found: Table, truth: BoxSide) -> bool:
    """Whether text files are named after no image of the labels, while every line begins with one."""
    if not isinstance(found, BoxTextTable) or found.relative or not found.score or not found.rows:
        return False
    images, keys = images_of(truth)[0], ["id", "file_name"]
    if find_images(found.stems, images, keys)[1].found:
        return False
    words = sorted(distinct_texts(found, ["class"]))
    return find_images(words, images, keys)[1].found == len(words) and not all(
        len(word) < 4 and word.isdecimal()
        for word in words  # class ids would also meet numbered images
    )


def _account(resolver: Resolver, name: str, table: BoxTable) -> None:
    resolver.warnings += table.warnings
    if table.passed_over:
        listed = ", ".join(f"{what} ({count:,})" for what, count in sorted(table.passed_over.items()))
        resolver.decide(name, "not scored", listed, "file", f"--read {name}.format=NAME")
