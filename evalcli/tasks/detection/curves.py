"""What happens along the scores at one IoU: precision and recall, the best F1, and each image's mistakes."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalcli.columns import take, to_rows
from evalcli.kernels.detection.matching import RANGES
from evalcli.kernels.detection.ordering import best_first
from evalcli.kernels.detection.precision import interpolated
from evalcli.ragged import Array
from evalcli.result import Row
from evalcli.settings.protocols import COCO
from evalcli.stats.counts import precision_recall_f1
from evalcli.tasks.detection.ranking import Ranking
from evalcli.tasks.detection.scoring import table_place

WORST_IMAGES = 10
ALL_CLASSES: Row = {"id": None, "name": "(all classes)"}


class Sweep(NamedTuple):
    """The thresholds worth trying: the true positives' scores, rising. Each keeps the scores equal to it."""

    iou: float
    thresholds: Array
    hits: Array
    kept: Array
    objects: float

    @classmethod
    def of(cls, iou: float, true: Array, false: Array, objects: int) -> "Sweep":
        """From rising scores."""
        hits = len(true) - np.searchsorted(true, true)
        return cls(iou, true, hits, hits + len(false) - np.searchsorted(false, true), objects)

    def figures(self) -> dict[str, Array]:
        return precision_recall_f1(self.hits, self.kept, np.asarray(self.objects))

    def row(self, place: int | None) -> Row:
        if place is None:
            return {"iou": self.iou, "threshold": None, "f1": 0.0, "precision": 0.0, "recall": 0.0}
        hits, kept = int(self.hits[place]), int(self.kept[place])
        figures = {
            "f1": 2 * hits / (kept + self.objects),
            "precision": hits / kept,
            "recall": hits / self.objects,
        }
        return {"iou": self.iou, "threshold": float(self.thresholds[place])} | figures

    def best_f1(self) -> Row:
        """The highest threshold wins a tie."""
        f1 = self.hits / (self.kept + self.objects)
        return self.row(len(f1) - 1 - int(f1[::-1].argmax()) if len(f1) else None)


class Curves:
    """At an IoU of 0.5, or at the lowest threshold if that is not among them."""

    def __init__(self, ranking: Ranking) -> None:
        self.ranking, ranked = ranking, ranking.ranked
        place = table_place(ranking.thresholds)
        self.iou, outcomes = ranking.thresholds[place], ranked.outcomes[:, place]
        self.true = ranking.paired[outcomes & 1 > 0]  # rows
        self.false = (ranked.flags & 1).view(bool)  # flags
        self.false[ranking.paired] = outcomes >> RANGES & 1
        self.counted = ranking.object_ranges & 1 > 0
        self.objects = np.bincount(ranking.object_classes[self.counted], minlength=len(ranking.keys))
        self._bounds = np.searchsorted(self.true, ranked.offsets)

    def is_mixed(self) -> bool:
        """Whether some class has both true and false positives, so that their order matters."""
        false = np.searchsorted(np.flatnonzero(self.false), self.ranking.ranked.offsets)
        return bool((np.diff(false) * np.diff(self._bounds)).any())

    @cached_property
    def by_class(self) -> dict[int, tuple[Row, Row]]:
        """The precision-recall curve and the best F1 of each class that has objects."""
        return {index: self._of_class(index) for index in np.flatnonzero(self.objects).tolist()}

    def _of_class(self, index: int) -> tuple[Row, Row]:
        (true, false), objects, levels = self._rows(index), int(self.objects[index]), COCO.levels
        precision = interpolated(np.arange(1, len(true) + 1), np.searchsorted(false, true), objects, levels)
        steps = precision[1:] != precision[:-1]
        corners = np.concatenate([[True], steps[1:] | steps[:-1], [True]])
        curve = {"recall": levels[corners].round(2).tolist()}
        curve["precision"] = precision[corners].round(4).tolist()
        return curve, self._sweep(true, false, objects).best_f1()

    def _rows(self, index: int) -> tuple[Array, Array]:
        """A class's true and false positives."""
        rows = slice(*self.ranking.ranked.offsets[index : index + 2])
        return self.true[slice(*self._bounds[index : index + 2])], np.flatnonzero(
            self.false[rows]
        ) + rows.start

    def _sweep(self, true: Array, false: Array, objects: int) -> Sweep:
        return Sweep.of(self.iou, self.ranking.scores[true[::-1]], self.ranking.scores[false[::-1]], objects)

    def sweep(self, index: int | None = None) -> Sweep:
        """Of one class, or of one threshold for all."""
        if index is not None:
            return self._sweep(*self._rows(index), int(self.objects[index]))
        true, false = (np.sort(self.ranking.scores[rows]) for rows in (self.true, self.false))
        return Sweep.of(self.iou, true, false, int(self.objects.sum()))

    def weighted_sweep(self) -> Callable[[Array, float], Sweep]:
        """A function from the images' weights, and the objects that they add up to."""
        scores, images = self.ranking.scores, self.ranking.ranked.images
        thresholds = np.sort(scores[self.true])
        sides = [
            (np.searchsorted(thresholds, scores[rows], "right"), images[rows])
            for rows in (self.true, self.false)
        ]

        def sweep(weights: Array, objects: float) -> Sweep:
            counts = (np.bincount(reached, weights.take(own), len(thresholds) + 1) for reached, own in sides)
            hits, false = (np.cumsum(each[:0:-1])[::-1] for each in counts)
            return Sweep(self.iou, thresholds, hits, hits + false, objects)

        return sweep

    @cached_property
    def best_f1(self) -> Row:
        """Of one threshold for all classes."""
        scores = self.ranking.scores
        true = _rising(scores[self.true])
        objects, reached = int(self.objects.sum()), 0.0
        # Most false positives score too low to matter, and need no sorting: find where F1 can no longer win.
        for floor in [*true[:: -1 - len(true) // 16], -np.inf]:
            false = self.false & (scores >= floor)
            hits, misses = np.count_nonzero(true >= floor), np.count_nonzero(false)
            if 2 * len(true) <= reached * (len(true) + misses + objects) * (1 - 1e-9):
                break
            reached = max(reached, 2 * hits / (hits + misses + objects))
        return Sweep.of(self.iou, true[true >= floor], _rising(scores[false]), objects).best_f1()

    @property
    def threshold(self) -> float:
        """At which mistakes are counted."""
        return working_threshold(self.ranking.score_threshold, self.best_f1)

    def per_image(self) -> dict[str, Array]:
        """Each image's objects and mistakes."""
        ranking, kept = self.ranking, self.ranking.scores >= self.threshold
        objects, hits, false = (
            np.bincount(images, minlength=len(ranking.ids))
            for images in (
                ranking.object_images[self.counted],
                ranking.ranked.images[self.true[kept[self.true]]],
                ranking.ranked.images[self.false & kept],
            )
        )
        return {"objects": objects, "missed": objects - hits, "false_positives": false}

    def mistakes(self) -> Array:
        counts = self.per_image()
        total: Array = counts["missed"] + counts["false_positives"]
        return total

    def worst_images(self) -> list[Row]:
        counts = self.per_image()
        mistakes = counts["missed"] + counts["false_positives"]
        order = np.lexsort((*counts.values(), self.ranking.id_ranks, -mistakes))[:WORST_IMAGES]
        return to_rows(take({"id": self.ranking.ids} | counts, order[mistakes[order] > 0]))


def working_threshold(given: float | None, best_f1: Row) -> float:
    """The user's, or else that of the best F1. If nothing was found, every detection counts."""
    return float(next(each for each in (given, best_f1["threshold"], -np.inf) if each is not None))


def _rising(scores: Array) -> Array:
    return scores[best_first(np.zeros(len(scores), np.int32), scores)[::-1]]
