"""Deciding how panoptic segmentations are read, with one sample for each image."""

import math
from collections.abc import Sequence

from evalcli.errors import InputError
from evalcli.formats.images.photos import image_size
from evalcli.formats.panoptic import PNG
from evalcli.inputs.masks.sides import doubt_name_order
from evalcli.inputs.pairing import pair_rows
from evalcli.inputs.panoptic.arrays import array_reader, image_files, open_arrays
from evalcli.inputs.panoptic.batches import SceneReader, Segmenter
from evalcli.inputs.panoptic.classes import doubt_numbering, find_classes
from evalcli.inputs.panoptic.documents import find_pngs, open_document, table_of
from evalcli.inputs.panoptic.pairing import doubt_shared_pngs, pair_documents
from evalcli.inputs.panoptic.pixels import Arrays, Pngs
from evalcli.inputs.reading import Reading, Resolver
from evalcli.inputs.roles import Side
from evalcli.inputs.rows import RowSource, Sizing
from evalcli.result import Evidence
from evalcli.samples import Spec
from evalcli.settings.panoptic import PanopticSettings

_ROLES = ("prediction", "label")
_FILES_PER_BATCH = 32
_IMAGE_BYTES = 1 << 12  # what each image's segments take, however small it is
_MERGED = {
    (True, True): "both",
    (True, False): "predictions",
    (False, True): "labels",
    (False, False): "none",
}


def resolve(resolver: Resolver, settings: PanopticSettings) -> Reading:
    names = "predictions", "predictions" if settings.labels is None else "labels"
    documents = [open_document(resolver, names[0], "prediction")]
    if documents[0] and settings.labels is None:
        message = f"{documents[0].table.name} is one side alone. Give the true segments with --labels."
        raise InputError(message, "--labels FILE")
    documents.append(open_document(resolver, names[1], "label"))
    predicted, true = (table_of(side).categories if side else [] for side in documents)
    sides, readers, source = _open(resolver, names, documents, settings.spatial_axes)
    classes = find_classes(resolver, settings, true or predicted, has_arrays=not all(documents))
    if not settings.prediction_map:
        doubt_numbering(resolver, true, predicted)
    if documents[1] and settings.crowd_instance is not None:
        raise InputError("--crowd-instance is for labels in arrays; a JSON marks its crowds with iscrowd.")
    merged: str = settings.merge_stuff
    merged = _MERGED[not documents[0], not documents[1]] if merged == "auto" else merged
    resolver.setting("merge_stuff", merged, "default")
    areas = "json" if documents[1] and settings.areas != "pixels" else "pixels"
    if documents[1]:  # without a pin, which would hide the doubt
        by: Evidence = "default" if settings.areas == "auto" else "flag"
        resolver.decide("labels", "areas from", areas, by, "--areas json|pixels")
    resolver.settled |= set() if settings.areas == "auto" else {"segment-areas"}
    convert = SceneReader(
        Segmenter(
            readers[1],
            classes,
            merged in ("both", "labels"),
            crowd_instance=settings.crowd_instance,
            stated_areas=areas == "json",
            allow_mismatch=settings.on_mismatch == "allow",
        ),
        Segmenter(readers[0], classes, merged in ("both", "predictions"), settings.prediction_map),
    )
    resolved = classes.described() | {
        "prediction_map": {str(old): new for old, new in sorted(settings.prediction_map.items())},
        "merge_stuff": merged,
        "crowd_instance": settings.crowd_instance,
        "areas": areas,
        "on_mismatch": settings.on_mismatch,
        "on_duplicate": settings.on_duplicate,
    }
    facts = {"ids": classes.ids.tolist(), "isthing": classes.things.tolist()}
    return resolver.reading(Spec(resolver.command, resolved, classes.names, facts), source, convert, sides)


def _open(
    resolver: Resolver, names: Sequence[str], documents: Sequence[Side | None], axes: int | None
) -> tuple[Sequence[Side], list[Pngs | Arrays], RowSource]:
    """The predictions first."""
    files = [None if documents[at] else image_files(resolver, names[at], at, axes) for at in (0, 1)]
    if documents[0] and documents[1]:
        sides: Sequence[Side] = documents[0], documents[1]
        pair_documents(resolver, *sides)
    else:
        sides = open_arrays(resolver, names, files, documents)
    readers: list[Pngs | Arrays] = []
    for side, role, document, own in zip(sides, _ROLES, documents, files, strict=True):
        readers.append(Pngs(role) if document else array_reader(resolver, side, role, own, axes))
        if document:
            find_pngs(resolver, side, role)
    if all(documents):
        doubt_shared_pngs(resolver, *sides)
    if document := documents[1] or documents[0]:
        table_of(document).add_image_keys(resolver.by)
        document.bind("file_name", "file_name", "file")  # for --by-table
    nbytes = sum(own.nbytes for own in files if own)
    nbytes += sum(3 * math.prod(image_size(table_of(side).columns[PNG][0])) for side in documents if side)
    few = min(1 + (sides[0].table.rows or 0) // 64, _FILES_PER_BATCH) if nbytes else None
    source = pair_rows(resolver, sides, Sizing(_IMAGE_BYTES, 1.5, nbytes, 4, few))
    if any(files) or (any(documents) and not all(documents)):
        doubt_name_order(resolver, sides, "name order" if any(files) else "the JSON's order")
    return sides, readers, source
