"""The detections of each image against its objects of every class, which is what tells errors apart."""

from typing import NamedTuple

import numpy as np

from evalcli.kernels.detection.matching import Pairs
from evalcli.kernels.detection.ordering import best_first, places_in_runs, run_starts
from evalcli.ragged import Array
from evalcli.tasks.detection.scoring import Scorer, Selection

BACKGROUND_IOU = 0.1


class Best(NamedTuple):
    """For each detection, the object that it overlaps most."""

    object: Array  # -1 if there is none
    iou: Array  # 0 if there is none


class Scene:
    """Detections go by their place in `order`: image by image, best first, and equal scores in file order."""

    def __init__(self, scorer: Scorer, selection: Selection) -> None:
        truth, lists = scorer.truth, selection.lists
        self.iou, self.floor = scorer.iou, min(BACKGROUND_IOU, scorer.iou)
        self.order = best_first(selection.images, selection.scores)
        self.images, self.ranks = selection.images, places_in_runs(selection.images)
        self.classes, self.scores = selection.classes[self.order], selection.scores[self.order]
        self.object_classes, self.counted = truth.values("class"), ~scorer.ignored
        runs = lists.offsets[truth.images], lists.lengths[truth.images]
        self.excused = scorer.excused(selection)[1][self.order]
        pairs = scorer.geometry.pairs(
            scorer.batch, selection.rows[self.order], scorer.shared, runs, self.floor
        )
        self.crowd_pairs = pairs.take(np.flatnonzero(scorer.ignored[pairs.object]))
        pairs = pairs.take(np.flatnonzero(self.counted[pairs.object]))
        self.pairs = pairs.take(best_first(pairs.detection, pairs.iou))  # the earlier object at equal IoU
        self.same = self.same_class(self.pairs)

    def same_class(self, pairs: Pairs) -> Array:
        return np.asarray(self.classes[pairs.detection] == self.object_classes[pairs.object])

    def best(self, among: Array) -> Best:
        """`among` flags some of `pairs`."""
        rows = np.flatnonzero(among)
        pairs = self.pairs.take(rows[run_starts(self.pairs.detection[rows])])
        best = Best(np.full(len(self.order), -1), np.zeros(len(self.order)))
        best.object[pairs.detection], best.iou[pairs.detection] = pairs.object, pairs.iou
        return best

    def in_file_order(self, values: Array) -> Array:
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored
