"""All the detections in order of score, and the figures that follow for any weighting of the images."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evalcli.columns import Column, Columns, sort_keys
from evalcli.kernels.detection.matching import RANGES
from evalcli.kernels.detection.ordering import best_first, code_keys, distinct_keys
from evalcli.kernels.detection.precision import DRAWS, PAIRED, Ranked, average_precision
from evalcli.ragged import Array, Ragged, offsets_of
from evalcli.samples import Spec
from evalcli.settings.protocols import COCO, SIZES, protocol_of
from evalcli.stats.counts import ratio

FREQUENCIES = {"r": "rare", "c": "common", "f": "frequent"}


class Recall(NamedTuple):
    size: int  # the range, 0 being all
    cap: int
    ious: tuple[int, ...]  # the places of the thresholds that it is the mean over


class Ranking:
    """From the rows that `Scorer` gave, in any order. Classes go by their place in `keys`."""

    def __init__(self, spec: Spec, rows: Columns) -> None:
        self.protocol, self.caps = protocol_of(spec.settings), spec.settings["recall_at"]
        self.thresholds = spec.settings["match_iou"]
        self.settings, self.score_threshold = spec.settings, score_threshold(spec)
        self.rows = rows = rows or _no_rows(len(self.thresholds))
        self.ids, found, objects = rows["id"], rows["class"], rows["object_class"]
        self.keys = distinct_keys(found.values, objects.values)
        self.object_images, self.object_ranges = objects.owners(), rows["object_ranges"].values
        self.object_classes = code_keys(objects.values, self.keys)
        self.id_ranks = _id_ranks(self.ids)
        known = dict(zip(spec.facts["class_ids"], spec.facts.get("frequencies", ()), strict=False))
        self.frequencies = np.array([known.get(key, "") for key in self.keys.tolist()], str)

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
        """For each row of weights, AP (classes, ranges, thresholds) and recall (classes, `_recalls`)."""
        weights = np.ones((1, len(self.ids))) if weights is None else np.asarray(weights, np.float64)
        for start in range(0, len(weights), DRAWS):
            block = weights[start : start + DRAWS]
            objects = np.stack([self._objects(row) for row in block])
            precisions = average_precision(self.ranked, block, objects, self.protocol.levels)
            wanted = self._recalls.values()
            among = objects[..., [each.size for each in wanted]] * [len(each.ious) for each in wanted]
            hits = np.stack([self._hits(row) for row in block])
            yield from zip(precisions, ratio(hits, among), strict=True)

    def metrics(self, precision: Array, recall: Array) -> dict[str, Array]:
        """Means over the classes that have objects; NaN where there are none."""
        figures = {"ap": precision[:, 0].mean(axis=1)}
        for name, place in self._shown_thresholds.items():
            figures[name] = np.zeros(0) if place is None else precision[:, 0, place]
        for size in self.protocol.sizes:
            figures[f"ap_{size}"] = precision[:, 1 + SIZES.index(size)].mean(axis=1)
        for letter, word in FREQUENCIES.items() if self.protocol.federated else ():
            figures[f"ap_{word}"] = figures["ap"][self.frequencies == letter]
        figures |= dict(zip(self._recalls, recall.T, strict=True))
        return {name: mean_of_defined(values) for name, values in figures.items()}

    def statistic(self, weights: Array) -> dict[str, Array]:
        draws = [self.metrics(*draw) for draw in self.per_class(weights)]
        return {name: np.array([draw[name] for draw in draws]) for name in draws[0]}

    @cached_property
    def named_thresholds(self) -> dict[str, int]:
        """The thresholds that get a figure of their own: 0.5 and 0.75, and any that the user chose."""
        names = {f"ap{100 * iou:.6g}".replace(".", "_"): place for place, iou in enumerate(self.thresholds)}
        standard = self.thresholds == list(COCO.ious)
        return {name: place for name, place in names.items() if name in ("ap50", "ap75") or not standard}

    @cached_property
    def _shown_thresholds(self) -> dict[str, int | None]:
        return dict.fromkeys(() if self.protocol.devkit else ("ap50", "ap75")) | self.named_thresholds

    @cached_property
    def _recalls(self) -> dict[str, Recall]:
        every, most = tuple(range(len(self.thresholds))), max(self.caps, default=0)
        by_iou = {
            "ar" + name[2:]: Recall(0, most, () if place is None else (place,))
            for name, place in self._shown_thresholds.items()
            if self.protocol.recall_by_iou
        }
        by_cap = {f"ar_top{cap}" if f"ar{cap}" in by_iou else f"ar{cap}": cap for cap in self.caps}
        by_size = {f"ar_{size}": Recall(1 + SIZES.index(size), most, every) for size in self.protocol.sizes}
        return {name: Recall(0, cap, every) for name, cap in by_cap.items()} | by_iou | by_size

    @cached_property
    def _objects(self) -> Callable[[Array], Array]:
        counted = [self.object_ranges >> bit & 1 for bit in range(RANGES)]
        return self._summed(self.object_images, self.object_classes, counted)

    @cached_property
    def _hits(self) -> Callable[[Array], Array]:
        """The true positives of each recall, over all its thresholds."""
        outcomes, wanted = np.ascontiguousarray(self.ranked.outcomes.T), self._recalls.values()
        hits = {
            (size, ious): (outcomes[list(ious)] >> size & 1).sum(axis=0, dtype=np.uint8)
            for size, ious in {(each.size, each.ious) for each in wanted}
        }
        classes = np.repeat(np.arange(len(self.keys)), np.diff(self.paired.searchsorted(self.ranked.offsets)))
        counts = [hits[size, ious] * (self.ranks < cap) for size, cap, ious in wanted]
        return self._summed(self.ranked.images[self.paired], classes, counts)

    def _summed(self, images: Array, classes: Array, counts: list[Array]) -> Callable[[Array], Array]:
        """A function from the images' weights to the weighted sums of each of `counts`, (classes, counts)."""
        columns = []
        for column in counts:
            rows = np.flatnonzero(column)
            columns.append((images[rows], classes[rows].astype(np.intp), column[rows]))

        def sums(weights: Array) -> Array:
            each = [
                np.bincount(cells, weights.take(own) * count, len(self.keys)) for own, cells, count in columns
            ]
            return np.array(each, np.float64).reshape(len(columns), len(self.keys)).T

        return sums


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
