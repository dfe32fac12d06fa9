"""Opening the detections and the labels. What the labels declare can say how the detections are read."""

from msgspec.structs import replace

from evalcli.errors import InputError, examples
from evalcli.formats.boxes.table import BoxTable
from evalcli.formats.boxes.text import BoxTextTable
from evalcli.formats.listing import AMONG_IMAGES
from evalcli.formats.runs import SPLITS
from evalcli.formats.table import Request, Table
from evalcli.inputs.boxes.images import find_images, images_of
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.classes import distinct_texts
from evalcli.inputs.reading import Resolver
from evalcli.settings.detection import DetectionSettings


def open_sides(resolver: Resolver, settings: DetectionSettings) -> tuple[BoxSide, BoxSide | None]:
    """The detections, and any truth."""

    def request(name: str, **guessed: str) -> Request:
        own = resolver.request(name, "boxes", **guessed)
        scored, position = name == "detections", settings.score_position
        return replace(own, scored=scored, score_position=position, masks=settings.scores_masks)

    truth, keypoints = None, 0
    if settings.labels is not None:
        labels = resolver.open_as(replace(request("labels"), split=settings.split))
        _note_split(resolver, settings, labels)
        truth = BoxSide(resolver, settings, "labels", labels)
        keypoints = labels.shapes.keypoints if isinstance(labels, BoxTextTable) else 0
    found = resolver.open_as(replace(request("detections"), keypoints=keypoints))
    if truth and "format" not in resolver.given("detections") and _lines_name_images(found, truth):
        found = resolver.open_as(request("detections", format="per-class"))
        found.choices = {"format": ("per-class", "values")}
    for name, table in resolver.tables.items():
        if isinstance(table, BoxTable):
            _account(resolver, name, table)
    return BoxSide(resolver, settings, "detections", found), truth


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
