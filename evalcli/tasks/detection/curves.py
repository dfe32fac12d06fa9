"""What happens along the scores at one IoU: precision and recall, the best F1, and each image's mistakes."""

from functools import cached_property

import numpy as np

from evalcli.columns import take, to_rows
from evalcli.kernels.detection.matching import RANGES
from evalcli.kernels.detection.ordering import best_first
from evalcli.kernels.detection.precision import interpolated
from evalcli.ragged import Array
from evalcli.result import Row
from evalcli.tasks.detection.ranking import LEVELS, Ranking

WORST_IMAGES = 10


class Curves:
    """At an IoU of 0.5, or at the lowest threshold if that is not among them."""

    def __init__(self, ranking: Ranking) -> None:
        self.ranking, ranked = ranking, ranking.ranked
        place = ranking.named_thresholds.get("ap50", 0)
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

    def of_class(self, index: int) -> tuple[Row, Row]:
        """A class's precision-recall curve and its best F1. It must have objects."""
        rows, objects = slice(*self.ranking.ranked.offsets[index : index + 2]), int(self.objects[index])
        true = self.true[slice(*self._bounds[index : index + 2])] - rows.start
        false, scores, levels = np.flatnonzero(self.false[rows]), self.ranking.scores[rows], LEVELS["coco"]
        precision = interpolated(np.arange(1, len(true) + 1), np.searchsorted(false, true), objects, levels)
        steps = precision[1:] != precision[:-1]
        corners = np.concatenate([[True], steps[1:] | steps[:-1], [True]])
        curve = {"recall": levels[corners].round(2).tolist()}
        curve["precision"] = precision[corners].round(4).tolist()
        return curve, self._best_f1(scores[true[::-1]], scores[false[::-1]], objects)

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
        return self._best_f1(true[true >= floor], _rising(scores[false]), objects)

    def _best_f1(self, true: Array, false: Array, objects: int) -> Row:
        """From rising scores. The highest threshold wins a tie; scores equal to it are kept."""
        if not len(true):
            return {"iou": self.iou, "threshold": None, "f1": 0.0, "precision": 0.0, "recall": 0.0}
        hits = len(true) - np.searchsorted(true, true)
        kept = hits + len(false) - np.searchsorted(false, true)
        f1 = 2 * hits / (kept + objects)
        best = len(true) - 1 - int(f1[::-1].argmax())
        figures = {"threshold": true, "f1": f1, "precision": hits / kept, "recall": hits / objects}
        return {"iou": self.iou} | {name: float(values[best]) for name, values in figures.items()}

    def per_image(self) -> dict[str, Array]:
        """Each image's objects, and its mistakes at the threshold of the best F1."""
        ranking, threshold = self.ranking, self.best_f1["threshold"]
        kept = ranking.scores >= (-np.inf if threshold is None else threshold)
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


def _rising(scores: Array) -> Array:
    return scores[best_first(np.zeros(len(scores), np.int32), scores)[::-1]]
