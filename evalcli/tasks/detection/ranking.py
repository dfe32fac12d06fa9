"""All the detections in order of score, and the figures that follow for any weighting of the images."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from evalcli.columns import Column, Columns, sort_keys
from evalcli.kernels.detection.matching import RANGES
from evalcli.kernels.detection.ordering import best_first, code_keys, distinct_keys
from evalcli.kernels.detection.precision import DRAWS, PAIRED, Ranked, average_precision
from evalcli.ragged import Array, Ragged, offsets_of
from evalcli.samples import Spec
from evalcli.stats.counts import ratio

SIZES = ("small", "medium", "large")
LEVELS = {"coco": np.linspace(0, 1, 101), "voc": np.zeros(0), "voc07": np.arange(11) * 0.1}


class Ranking:
    """From the rows that `Scorer` gave, in any order. Classes go by their place in `keys`."""

    def __init__(self, spec: Spec, rows: Columns) -> None:
        self.protocol, self.caps = spec.settings["protocol"], spec.settings["recall_at"]
        self.thresholds = spec.settings["match_iou"]
        self.settings, self.score_threshold = spec.settings, score_threshold(spec)
        self.rows = rows = rows or _no_rows(len(self.thresholds))
        self.ids, found, objects = rows["id"], rows["class"], rows["object_class"]
        self.keys = distinct_keys(found.values, objects.values)
        self.object_images, self.object_ranges = objects.owners(), rows["object_ranges"].values
        self.object_classes = code_keys(objects.values, self.keys)
        self.id_ranks = _id_ranks(self.ids)

        # In this order, and letting go early, so that few of these long arrays exist at a time.
        classes = code_keys(found.values, self.keys)
        offsets = offsets_of(np.bincount(classes, minlength=len(self.keys)))
        by_id = np.argsort(self.id_ranks, kind="stable")  # equal scores go by image id, then by file order
        order = best_first(classes, rows["score"].values, (found.offsets, by_id))
        del classes
        flags = rows["flags"].values.take(order)
        self.paired = np.flatnonzero(flags == PAIRED)
        own = np.cumsum(rows["flags"].values == PAIRED, dtype=np.int32)[order[self.paired]] - 1
        images = np.repeat(np.arange(len(found), dtype=np.int32), found.lengths).take(order)
        self.scores = rows["score"].values.take(order)
        del order
        self.ranks = rows["rank"].values[own]
        self.ranked = Ranked(offsets, images, flags, rows["outcomes"].values.take(own, axis=0))

    def per_class(self, weights: Array | None = None) -> Iterator[tuple[Array, Array]]:
        """For each row of weights, AP (classes, ranges, thresholds) and recall (classes, caps + sizes)."""
        weights = np.ones((1, len(self.ids))) if weights is None else np.asarray(weights, np.float64)
        for start in range(0, len(weights), DRAWS):
            block = weights[start : start + DRAWS]
            objects = np.stack([self._objects(row) for row in block])
            precisions = average_precision(self.ranked, block, objects, LEVELS[self.protocol])
            among = objects[..., [0] * len(self.caps) + [1, 2, 3]] * len(self.thresholds)
            hits = np.stack([self._hits(row) for row in block])
            yield from zip(precisions, ratio(hits, among), strict=True)

    def metrics(self, precision: Array, recall: Array) -> dict[str, Array]:
        """Means over the classes that have objects; NaN where there are none."""
        figures = {"ap": precision[:, 0].mean(axis=1)}
        usual = {"ap50": None, "ap75": None} if self.protocol == "coco" else {}
        for name, place in (usual | self.named_thresholds).items():
            figures[name] = np.zeros(0) if place is None else precision[:, 0, place]
        if self.protocol == "coco":
            figures |= {f"ap_{size}": precision[:, place].mean(axis=1) for place, size in enumerate(SIZES, 1)}
            names = [f"ar{cap}" for cap in self.caps] + [f"ar_{size}" for size in SIZES]
            figures |= dict(zip(names, recall.T, strict=True))
        return {name: mean_of_defined(values) for name, values in figures.items()}

    def statistic(self, weights: Array) -> dict[str, Array]:
        draws = [self.metrics(*draw) for draw in self.per_class(weights)]
        return {name: np.array([draw[name] for draw in draws]) for name in draws[0]}

    @cached_property
    def named_thresholds(self) -> dict[str, int]:
        """The thresholds that get a figure of their own: 0.5 and 0.75, and any that the user chose."""
        names = {f"ap{100 * iou:.6g}".replace(".", "_"): place for place, iou in enumerate(self.thresholds)}
        standard = self.thresholds == np.linspace(0.5, 0.95, 10).tolist()
        return {name: place for name, place in names.items() if name in ("ap50", "ap75") or not standard}

    @cached_property
    def _objects(self) -> Callable[[Array], Array]:
        counted = [self.object_ranges >> bit & 1 for bit in range(RANGES)]
        return self._summed(self.object_images, self.object_classes, counted)

    @cached_property
    def _hits(self) -> Callable[[Array], Array]:
        """True positives over all the thresholds: within each cap, and then in each size range."""
        outcomes = np.ascontiguousarray(self.ranked.outcomes.T)
        hits = [(outcomes >> bit & 1).sum(axis=0, dtype=np.uint8) for bit in range(RANGES)]
        classes = np.repeat(np.arange(len(self.keys)), np.diff(self.paired.searchsorted(self.ranked.offsets)))
        counts = [*(hits[0] * (self.ranks < cap) for cap in self.caps), *hits[1:]]
        return self._summed(self.ranked.images[self.paired], classes, counts)

    def _summed(self, images: Array, classes: Array, counts: list[Array]) -> Callable[[Array], Array]:
        """A function from the images' weights to the weighted sums of each of `counts`, (classes, counts)."""
        columns = []
        for column in counts:
            rows = np.flatnonzero(column)
            columns.append((images[rows], classes[rows].astype(np.intp), column[rows]))
        return lambda weights: np.stack(
            [np.bincount(cells, weights.take(own) * count, len(self.keys)) for own, cells, count in columns],
            axis=1,
            dtype=np.float64,
        )


def score_threshold(spec: Spec) -> float | None:
    """At which precision and recall are wanted. The same flag of nms drops boxes instead."""
    return spec.settings.get("score_threshold") if spec.command == "mean-ap" else None


def mean_of_defined(values: Array) -> Array:
    values = values[~np.isnan(values)]  # so that the sum does not depend on which other classes there are
    return ratio(values.sum(), len(values))


def _id_ranks(ids: Column) -> Array:
    """Numbers that sort as the ids do."""
    return np.unique(sort_keys(ids), return_inverse=True)[1]


def _no_rows(thresholds: int) -> Columns:
    values: Columns = dict.fromkeys(
        ("object_class", "class", "rank", "fixed_key", "finder_key"), np.zeros(0, int)
    )
    values |= dict.fromkeys(("object_ranges", "flags", "error"), np.zeros(0, np.uint8))
    values |= dict.fromkeys(("missed", "unmatched"), np.zeros(0, bool))
    values |= dict.fromkeys(("score", "finder_score"), np.zeros(0))
    values |= {"outcomes": np.zeros((0, thresholds), np.uint8)}
    lists = {name: Ragged(each, np.zeros(1, np.int64)) for name, each in values.items()}
    return {"id": np.zeros(0, int), **lists}
