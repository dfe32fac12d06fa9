"""Where the detections' class ids start. Ultralytics' labels count from 0, and its JSON does not."""

import numpy as np
from msgspec.structs import replace

from evalcli.errors import InputError
from evalcli.formats import runs
from evalcli.formats.boxes.table import BoxTable
from evalcli.formats.boxes.text import BoxTextTable
from evalcli.formats.table import Plan
from evalcli.inputs.batch import Shard
from evalcli.inputs.boxes.batches import BoxSource
from evalcli.inputs.boxes.classes import ClassReader
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.classes import class_number, distinct_texts
from evalcli.inputs.reading import Resolver
from evalcli.kernels.detection.matching import overlapping
from evalcli.kernels.detection.ordering import code_keys

COCO_IDS = [key for key in range(1, 91) if key not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
ZERO, ONE, COCO = "from 0", "from 1", "as COCO's categories do"
_UNKNOWN = -1


def numbered(resolver: Resolver, source: BoxSource, sides: list[BoxSide]) -> BoxSource:
    """The source, with each model's ids as the labels count them."""
    count = len(sides) - sides[-1].truth
    truth, models = list(source.inputs[count:]), []
    for side, own in zip(sides[:count], source.inputs, strict=False):
        alone = replace(source, inputs=[own, *truth], models=())
        models.append(_numbered(resolver, alone, [side, *sides[count:]]).inputs[0])
    with_ids = [side.file for side, own in zip(sides, models, strict=False) if not own.classes.named]
    texts = [isinstance(file, BoxTextTable) and file.relative for file in with_ids]
    if (
        not truth
        and any(texts)
        and not all(texts)
        and all(side.settings.class_offset is None for side in sides)
    ):
        message = (
            "The class ids were taken to count alike, but YOLO's text counts from 0 and its JSON from 1."
        )
        resolver.doubt("class-offset", f"{message} To number each as the labels do,", "--labels FILE")
    return replace(source, inputs=[*models, *truth])


def _numbered(resolver: Resolver, source: BoxSource, both: list[BoxSide]) -> BoxSource:
    found, reader, settings = both[0], source.inputs[0].classes, both[0].settings
    if settings.class_offset is not None:
        if settings.class_offset and found.table.count_rows() and (reader.named or not found.has("class")):
            raise InputError(f"--class-offset shifts class ids, and {found.file.name} has none.")
        resolver.setting("class_offset", settings.class_offset, "flag", found.name)
        return _reading(source, replace(reader, offset=settings.class_offset))
    if not _is_open(source, both):
        return source
    texts = distinct_texts(found.table, [str(found.side.chosen["class"])])
    ids = sorted({key for key in map(class_number, texts) if key is not None})
    readers = {ZERO: reader, ONE: replace(reader, offset=1)}
    eighty = reader.ids is None or len(reader.ids) == len(COCO_IDS)
    if eighty and set(ids) <= set(COCO_IDS) and max(ids, default=0) > 12:
        keys = np.arange(len(COCO_IDS)) if reader.keys is None else reader.keys
        readers[COCO] = replace(reader, ids=np.array(COCO_IDS), keys=keys)
    named = any(file.name.endswith(runs.JSON) for file in found.file.files)
    usual = ONE if named or "file_name" in found.file.fields else ZERO
    chosen = ZERO if min(ids, default=0) < 1 else _choose(resolver, source, readers, ids, usual)
    pin = f"--class-offset {readers[chosen].offset}" * (chosen != COCO)
    resolver.decide(found.name, "class ids", f"count {chosen}", "values", "--class-offset N", pin)
    return _reading(source, readers[chosen])


def _choose(
    resolver: Resolver, source: BoxSource, readers: dict[str, ClassReader], ids: list[int], usual: str
) -> str:
    """For ids without a 0: the `usual` numbering, unless another finds far more objects."""
    keys = {name: [_key(reader, each) for each in ids] for name, reader in readers.items()}
    if usual == ONE and _UNKNOWN in keys[ZERO] and COCO not in readers:
        return ONE
    trials = {name: replace(readers[ZERO], ids=np.array(ids), keys=np.array(keys[name])) for name in readers}
    hits = {name: _hits(_reading(source, trial)) for name, trial in trials.items()}
    one = COCO if hits.get(COCO, 0) > hits[ONE] else ONE  # they agree on the first eleven classes
    chosen, other = (one, ZERO) if usual == ONE else (ZERO, one)
    if unusual := hits[other] > 2 * hits[chosen]:
        chosen, other = other, chosen
    told = hits[chosen] >= 10 * max(hits[other], 1) if unusual else hits[chosen] > 2 * hits[other]
    if _UNKNOWN not in keys[other] and not told:
        message = (
            f"The detections' class ids were taken to count {chosen}, which finds {hits[chosen]:,} objects. "
            f"They could count {other}, which finds {hits[other]:,}. Say which with --class-offset 0 or 1."
        )
        resolver.doubt(
            "class-offset", message, f"--class-offset {readers[chosen if unusual else other].offset}"
        )
    return chosen


def _is_open(source: BoxSource, both: list[BoxSide]) -> bool:
    """Whether COCO results meet labels that have no category ids, but a list of names or YOLO's classes."""
    found, reader = both[0], source.inputs[0].classes
    is_results = isinstance(found.file, BoxTable) and found.file.box_format and not found.categories
    if (
        len(both) < 2
        or not is_results
        or "class" not in found.side.chosen
        or reader.named
        or not found.table.rows
    ):
        return False
    labels, theirs = both[1].file, source.inputs[1].classes
    if theirs.named:
        return reader.listed_by == "--classes" and not both[1].categories
    return isinstance(labels, BoxTextTable) and labels.relative


def _key(reader: ClassReader, class_id: int) -> int:
    class_id -= reader.offset
    if reader.ids is None:
        return class_id
    place = int(code_keys(np.array([class_id]), reader.ids)[0])
    return _UNKNOWN if place < 0 else int((reader.ids if reader.keys is None else reader.keys)[place])


def _reading(source: BoxSource, reader: ClassReader) -> BoxSource:
    return replace(source, inputs=[replace(source.inputs[0], classes=reader), *source.inputs[1:]])


def _hits(source: BoxSource) -> int:
    """How many objects are of the class of the best detection on them."""
    hits = 0
    for pending in source.batches(Plan(), Shard()):
        batch = source(pending.load())
        found, truth = batch.found, batch.truth
        assert truth
        starts, counts = found.rows.offsets[truth.images], found.rows.lengths[truth.images]
        rows, crowd = np.arange(len(found.images)), np.zeros(len(starts), bool)
        pairs = overlapping(found.xywh, rows, truth.xywh, crowd, starts, counts, 0.5)
        scores, best = found.values("scores")[pairs.detection], np.full(len(starts), -np.inf)
        np.maximum.at(best, pairs.object, scores)
        same = found.values("class")[pairs.detection] == truth.values("class")[pairs.object]
        hits += len(set(pairs.object[same & (scores == best[pairs.object])].tolist()))
    return hits
