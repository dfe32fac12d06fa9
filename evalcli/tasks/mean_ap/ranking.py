"""All the detections in order of score, and the figures that follow for any weighting of the images."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from evalcli.columns import Column, Columns, sort_keys
from evalcli.kernels.detection.matching import RANGES
from evalcli.kernels.detection.ordering import best_first, code_keys, distinct_keys
from evalcli.kernels.detection.precision import PAIRED, Ranked, average_precision
from evalcli.ragged import Array, Ragged, Strings, offsets_of, ranges
from evalcli.stats.counts import ratio
from evalcli.tasks.task import Spec

SIZES = ("small", "medium", "large")
LEVELS = {"coco": np.linspace(0, 1, 101), "voc": np.zeros(0), "voc07": np.arange(11) * 0.1}


class Ranking:
    """From the rows that `Scorer` gave, in any order. Classes go by their place in `keys`."""

    def __init__(self, spec: Spec, rows: Columns) -> None:
        self.protocol, self.caps = spec.settings["protocol"], spec.settings["recall_at"]
        self.thresholds = spec.settings["match_iou"]
        rows = rows or _no_rows(len(self.thresholds))
        self.ids, found, objects = rows["id"], rows["class"], rows["object_class"]
        self.keys = distinct_keys(found.values, objects.values)
        self.object_images, self.object_ranges = objects.owners(), rows["object_ranges"].values
        self.object_classes = code_keys(objects.values, self.keys)
        self.id_ranks = _id_ranks(self.ids)

        classes, scores = code_keys(found.values, self.keys), rows["score"].values
        if (np.diff(self.id_ranks) >= 0).all():
            order = best_first(classes, scores)
        else:  # equal scores go by image id, and then by file order
            by_id = np.argsort(self.id_ranks, kind="stable")
            order = ranges(found.offsets[by_id], found.lengths[by_id]).astype(np.min_scalar_type(len(scores)))
            order = order[best_first(classes[order], scores[order])]
        flags = rows["flags"].values[order]
        self.paired = np.flatnonzero(flags == PAIRED)
        own = np.cumsum(rows["flags"].values == PAIRED, dtype=np.int32)[order[self.paired]] - 1
        self.ranks, self.paired_classes = rows["rank"].values[own], classes[order[self.paired]]
        self.scores = scores[order]
        self.ranked = Ranked(
            offsets_of(np.bincount(classes, minlength=len(self.keys))),
            np.repeat(np.arange(len(found), dtype=np.int32), found.lengths)[order],
            flags,
            rows["outcomes"].values.take(own, axis=0),
        )

    def per_class(self, weights: Array) -> tuple[Array, Array, Array]:
        """Objects (classes, ranges), AP (classes, ranges, thresholds), and recall (classes, caps + sizes)."""
        weights = np.ascontiguousarray(weights, np.float64)
        objects = self._objects(weights)
        precision = average_precision(self.ranked, weights, objects, LEVELS[self.protocol])
        among = objects[:, [0] * len(self.caps) + [1, 2, 3]]
        return objects, precision, ratio(self._hits(weights), among * len(self.thresholds))

    def metrics(self, precision: Array, recall: Array) -> dict[str, Array]:
        """Means over the classes that have objects; NaN where there are none."""
        figures = {"ap": precision[:, 0].mean(axis=1)}
        usual = {"ap50": None, "ap75": None} if self.protocol == "coco" else {}
        for name, place in (usual | self.named_thresholds).items():
            figures[name] = np.zeros(0) if place is None else precision[:, 0, place]
        if self.protocol == "coco":
            figures |= {
                f"ap_{size}": precision[:, 1 + place].mean(axis=1) for place, size in enumerate(SIZES)
            }
            names = [f"ar{cap}" for cap in self.caps] + [f"ar_{size}" for size in SIZES]
            figures |= dict(zip(names, recall.T, strict=True))
        return {name: _mean(values) for name, values in figures.items()}

    def statistic(self, weights: Array) -> dict[str, Array]:
        draws = [self.metrics(*self.per_class(row)[1:]) for row in weights]
        return {name: np.array([draw[name] for draw in draws]) for name in draws[0]}

    @cached_property
    def named_thresholds(self) -> dict[str, int]:
        """The thresholds that get a figure of their own: 0.5 and 0.75, and any that the user chose."""
        names = {
            f"ap{100 * threshold:.6g}".replace(".", "_"): place
            for place, threshold in enumerate(self.thresholds)
        }
        standard = self.thresholds == np.linspace(0.5, 0.95, 10).tolist()
        return {name: place for name, place in names.items() if name in ("ap50", "ap75") or not standard}

    @cached_property
    def _objects(self) -> Callable[[Array], Array]:
        counted = self.object_ranges[:, None] >> np.arange(RANGES, dtype=np.uint8) & 1
        return self._summed(self.object_images, self.object_classes, counted)

    @cached_property
    def _hits(self) -> Callable[[Array], Array]:
        """True positives over all the thresholds: within each cap, and then in each size range."""
        outcomes = np.ascontiguousarray(self.ranked.outcomes.T)
        hits = [(outcomes >> bit & 1).sum(axis=0, dtype=np.uint8) for bit in range(RANGES)]
        counts = np.stack([*(hits[0] * (self.ranks < cap) for cap in self.caps), *hits[1:]], axis=1)
        return self._summed(self.ranked.images[self.paired], self.paired_classes, counts)

    def _summed(self, images: Array, classes: Array, counts: Array) -> Callable[[Array], Array]:
        """A function from the images' weights to the weighted sums of `counts` by class."""
        shape = (len(self.keys), counts.shape[1])
        rows, columns = np.nonzero(counts)
        images, cells, counts = images[rows], classes[rows] * shape[1] + columns, counts[rows, columns]
        return lambda weights: (
            np.bincount(cells, weights.take(images) * counts, shape[0] * shape[1])
            .astype(np.float64)
            .reshape(shape)
        )


def _mean(values: Array) -> Array:
    values = values[~np.isnan(values)]  # so that the sum does not depend on which other classes there are
    return ratio(values.sum(), len(values))


def _id_ranks(ids: Column) -> Array:
    """Numbers that sort as the ids do. Text that is all digits sorts as its numbers would."""
    if isinstance(ids, Strings) and all(map(str.isdecimal, texts := ids.tolist())):
        width = max(map(len, texts), default=0)
        ids = Strings.of(text.zfill(width) + text for text in texts)
    return np.unique(sort_keys(ids), return_inverse=True)[1]


def _no_rows(thresholds: int) -> Columns:
    kinds = {
        "object_class": int,
        "object_ranges": np.uint8,
        "class": int,
        "score": float,
        "flags": np.uint8,
        "rank": int,
    }
    values = {name: np.zeros(0, kind) for name, kind in kinds.items()} | {
        "outcomes": np.zeros((0, thresholds), np.uint8)
    }
    return {"id": np.zeros(0, int)} | {
        name: Ragged(each, np.zeros(1, np.int64)) for name, each in values.items()
    }
