"""Which class each object was taken for, by hotcoco's rule.

Detections choose by falling score, whatever their class, so a threshold only cuts the matching short. It is
therefore made once, before the threshold is known.
"""

from collections.abc import Mapping

import numpy as np

from evalcli.columns import Columns
from evalcli.kernels.detection.matching import assign
from evalcli.kernels.detection.ordering import code_keys, distinct_keys
from evalcli.ragged import Array
from evalcli.result import Row
from evalcli.samples import NAMED
from evalcli.tasks.detection.curves import Curves
from evalcli.tasks.detection.scene import Scene
from evalcli.tasks.detection.scoring import Scorer, Selection, narrow

COLUMNS = ("unmatched", "finder_key", "finder_score")


def observe(scorer: Scorer, selection: Selection, scene: Scene) -> Columns:
    keys = distinct_keys(scene.classes, scene.object_classes)
    names = [(key < NAMED, scorer.batch.names.get(key, ""), key) for key in keys.tolist()]
    class_ranks = np.argsort(sorted(range(len(keys)), key=names.__getitem__))  # as the result lists them
    turns = _turns(scene, keys, class_ranks)
    unmatched = turns - selection.lists.offsets[scene.images] < scorer.cap
    near = (scene.pairs.iou >= scene.iou) & unmatched[scene.pairs.detection]
    pairs = scene.pairs.take(np.flatnonzero(near))
    # At equal IoU, the later object of the later class.
    object_ranks = class_ranks[code_keys(scene.object_classes[pairs.object], keys)]
    preferred = np.lexsort((-pairs.object, -object_ranks, -pairs.iou, turns[pairs.detection]))
    matches = assign(pairs.take(preferred))
    unmatched[matches.detection] = False
    finders = np.zeros(len(scene.counted), np.int64)
    finders[matches.object] = scene.classes[matches.detection]
    scores = np.full(len(scene.counted), np.nan, scene.scores.dtype)
    scores[matches.object] = scene.scores[matches.detection]
    return {
        "unmatched": selection.lists.with_values(scene.in_file_order(unmatched & ~scene.excused)),
        "finder_key": scorer.truth.rows.with_values(narrow(finders)),
        "finder_score": scorer.truth.rows.with_values(scores),
    }


def _turns(scene: Scene, keys: Array, class_ranks: Array) -> Array:
    """Each detection's place once equal scores go by class."""
    turns = np.arange(len(scene.scores))
    follows = np.zeros(len(turns) + 1, bool)  # whether it ties with the one before
    follows[1:-1] = (scene.scores[1:] == scene.scores[:-1]) & (scene.ranks[1:] > 0)
    tied = np.flatnonzero(follows[1:] | follows[:-1])
    order = np.lexsort((class_ranks[code_keys(scene.classes[tied], keys)], np.cumsum(~follows[tied])))
    turns[tied[order]] = tied
    return turns


def table(curves: Curves, classes: Mapping[int, Row]) -> list[Row]:
    """Every cell that is not 0: the mistakes, most frequent first, and then the diagonal."""
    ranking, counted, threshold = curves.ranking, curves.counted, curves.threshold
    rows, background = ranking.rows, len(ranking.keys)
    finders = code_keys(rows["finder_key"].values, ranking.keys).astype(np.int64)
    finders[~(rows["finder_score"].values >= threshold)] = background
    alarms = rows["class"].values[rows["unmatched"].values & (rows["score"].values >= threshold)]
    labels = np.concatenate([ranking.object_classes[counted], np.full(len(alarms), background)])
    predictions = np.concatenate([finders[counted], code_keys(alarms, ranking.keys)])
    cells, counts = np.unique(labels * (background + 1) + predictions, return_counts=True)
    named = [*(classes[key] for key in ranking.keys.tolist()), {"id": None, "name": None}]
    listed = [
        {"label": a["id"], "label_name": a["name"], "prediction": b["id"], "prediction_name": b["name"]}
        | {"count": count}
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True)
        for a, b in [map(named.__getitem__, divmod(cell, background + 1))]
    ]
    return sorted(listed, key=_cell_order)


def _cell_order(row: Row) -> tuple[float, ...]:
    ids = (np.inf if row[side] is None else row[side] for side in ("label", "prediction"))
    return row["label"] == row["prediction"], -row["count"], *ids
