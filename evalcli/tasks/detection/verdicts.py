"""What became of each detection and each object, under AP's matching and with TIDE's types of error."""

from collections.abc import Sequence

import numpy as np

from evalcli.columns import Columns, concat, take
from evalcli.kernels.detection.ordering import code_keys, count_keys
from evalcli.pictures import Mark, Picture
from evalcli.ragged import Array, Nullable, Strings
from evalcli.samples import INDEX, NAMED, Boxes, Instances, Spec
from evalcli.tasks.detection import errors
from evalcli.tasks.detection.scene import Scene
from evalcli.tasks.detection.scoring import Scorer, Selection

VERDICTS = ("true_positive", "false_positive", "false_negative", "ignored", "capped", "found")
TRUE, FALSE, MISSED, IGNORED, CAPPED, FOUND = range(len(VERDICTS))
_MARKED = ("verdict", "error", "row", "score")


def judge(scorer: Scorer, selection: Selection) -> tuple[Columns, Columns]:
    """A row for each detection, and one for each object. `row` and `partner` are places among the batch's."""
    scene, (matches, capped) = Scene(scorer, selection), scorer.matches(selection)
    verdicts = np.select([capped, scene.in_file_order(scene.excused)], [CAPPED, IGNORED], FALSE)
    verdicts[matches.detection] = np.where(scorer.ignored[matches.object], IGNORED, TRUE)
    taken = np.zeros(len(scorer.ignored), bool)
    taken[matches.object] = True
    diagnosis = errors.diagnose(scene, verdicts[scene.order] == FALSE, taken)
    types, partners, ious = map(scene.in_file_order, diagnosis[:3])
    partners[capped] = -1
    partners[matches.detection], ious[matches.detection] = matches.object, matches.iou
    found: Columns = {"verdict": verdicts, "error": np.where(verdicts == FALSE, types.astype(int), -1)}
    found |= {"row": selection.rows, "score": selection.scores, "partner": partners, "iou": ious}
    fixers = np.append(scene.order, -1)[diagnosis.fixers]
    objects: Columns = {"verdict": np.select([scorer.ignored, taken], [IGNORED, FOUND], MISSED)}
    objects["error"] = np.where((objects["verdict"] == MISSED) & (fixers < 0), errors.MISSED, -1)
    objects |= {"row": np.arange(len(taken)), "score": np.full(len(taken), np.nan, selection.scores.dtype)}
    return found, objects | {
        "partner": np.append(selection.rows, -1)[fixers],
        "iou": np.append(ious, 0)[fixers],
    }


def rows(spec: Spec, batch: Instances, _samples: Columns) -> Columns:
    """For --output: each image's detections in file order, and then its missed objects."""
    scorer = Scorer(spec, batch)
    found, objects = judge(scorer, scorer.select())
    missed = take(objects, np.flatnonzero(objects["verdict"] == MISSED))
    sides = (found, scorer.found, scorer.truth), (missed, scorer.truth, scorer.found)
    places = [scorer.geometry.columns(own, judged["row"]) for judged, own, _ in sides]
    parts = [_located(*side) | place for side, place in zip(sides, places, strict=True)]
    table = take(table := concat(parts), np.argsort(table["image"], kind="stable"))
    alone = table["partner"] < 0
    return {
        "image_id": batch.ids[table["image"]],
        "verdict": _texts(VERDICTS, table["verdict"]),
        "error": _texts(errors.TYPES, table["error"]),
        "class_id": Nullable(table["class"], table["class"] < NAMED),
        "class": _class_names(spec, batch, table["class"], np.zeros(len(alone), bool)),
        "score": Nullable(table["score"], table["verdict"] == MISSED),
        "index": table["index"],
        "partner": Nullable(table["partner"], alone),
        "partner_class": _class_names(spec, batch, table["partner_class"], alone),
        "iou": Nullable(table["iou"], alone),
    } | {name: table[name] for name in places[0]}


def _located(judged: Columns, own: Boxes, others: Boxes) -> Columns:
    """With what the input says of each row and of its partner."""
    rows, partners = judged["row"], judged["partner"]
    return judged | {
        "image": own.images[rows],
        "class": own.values("class")[rows].astype(np.int64),
        "index": own.values(INDEX)[rows],
        "partner": np.append(others.values(INDEX), -1)[partners],
        "partner_class": np.append(others.values("class"), 0)[partners],
    }


def _texts(texts: Sequence[str], codes: Array) -> Strings:
    """Null where the code is -1."""
    chosen = Strings.of([*texts, ""])[codes]
    return Strings(chosen.values, chosen.offsets, codes < 0)


def _class_names(spec: Spec, batch: Instances, keys: Array, missing: Array) -> Strings:
    known = dict(zip(spec.facts["class_ids"], spec.classes or (), strict=True)) | dict(batch.names)
    distinct = count_keys(keys)[0]
    names = [known.get(key, str(key)) for key in distinct.tolist()]
    return _texts(names, np.where(missing, -1, code_keys(keys, distinct)))


def picture(spec: Spec, scorer: Scorer, selection: Selection, threshold: float) -> Picture:
    """Of a batch of one image: its objects, and the detections that reach the threshold."""
    reaching = selection.scores >= threshold
    kept = selection.lists.with_values(selection.rows).where(reaching)
    marks = []
    for judged, own in zip(
        judge(scorer, scorer.select(kept, selection.scores[reaching])),
        (scorer.found, scorer.truth),
        strict=True,
    ):
        names = _class_names(
            spec, scorer.batch, own.values("class"), np.zeros(len(own.images), bool)
        ).tolist()
        for verdict, error, row, score in zip(*(judged[key].tolist() for key in _MARKED), strict=True):
            shape = scorer.geometry.shape(own, row)
            kind = "" if error < 0 else errors.TYPES[error]
            marks.append(Mark(VERDICTS[verdict], kind, names[row], None if score != score else score, shape))
    sizes = scorer.batch.sizes
    size = None if sizes is None or np.isnan(sizes[0, 0]) else tuple(sizes[0].tolist())
    return Picture(marks, None if threshold == -np.inf else threshold, size, relative=sizes is None)
