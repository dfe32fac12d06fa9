"""Matching a batch's detections to its objects. What is kept of each image is all that AP depends on."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalcli.columns import Columns
from evalcli.kernels.detection.matching import EVERY_RANGE, RANGES, Pairs, assign, claim
from evalcli.kernels.detection.ordering import best_first, code_keys, count_keys, places_in_runs, run_starts
from evalcli.kernels.detection.precision import PAIRED
from evalcli.kernels.digest import digest, digest_unordered
from evalcli.ragged import Array, Ragged
from evalcli.samples import Boxes, Instances, Spec, name_keys
from evalcli.settings.protocols import Protocol, protocol_of
from evalcli.tasks.detection.geometries import geometry_of

AREAS = ((0, 1e10), (0, 32**2), (32**2, 96**2), (96**2, 1e10))  # all, small, medium, large; both ends count
CAPPED = 2 * PAIRED  # the flag of a detection beyond the cap
UNSEARCHED = 4 * PAIRED  # and of one whose class the labellers did not look for in its image


class Selection(NamedTuple):
    """Some of a batch's detections, image by image."""

    lists: Ragged  # its offsets are those of the images
    rows: Array  # among the batch's
    images: Array
    classes: Array
    scores: Array


def table_place(thresholds: Sequence[float]) -> int:
    """The IoU of the tables and the verdicts: 0.5, or else the lowest."""
    return next((place for place, iou in enumerate(thresholds) if round(iou, 7) == 0.5), 0)


class Scorer:
    """The matching of one batch. Several selections of its detections can meet the same truth."""

    def __init__(self, spec: Spec, batch: Instances) -> None:
        assert batch.truth
        self.batch, self.settings, self.found, self.truth = batch, spec.settings, batch.found, batch.truth
        self.protocol, self.geometry = protocol_of(spec.settings), geometry_of(spec)
        self.sized = bool(self.protocol.sizes) and batch.sizes is not None
        self.thresholds = np.array(self.settings["match_iou"])
        if self.protocol.strict:
            self.thresholds = np.nextafter(self.thresholds, 2)
        elif not self.protocol.devkit:
            self.thresholds = np.minimum(self.thresholds, 1 - 1e-10)
        self.iou = float(self.thresholds[table_place(self.settings["match_iou"])])
        self.cap = max(self.settings["recall_at"], default=sys.maxsize)
        self.shared, self.ignored = _uncounted(self.protocol, self.truth)
        self.counted = self._ranges(self.truth.areas) * ~self.ignored

    def objects(self) -> Columns:
        rows = self.truth.rows
        return {
            "id": self.batch.ids,
            "object_class": rows.with_values(narrow(self.truth.values("class"))),
            "object_ranges": rows.with_values(self.counted),
        }

    def select(self, kept: Ragged | None = None, scores: Array | None = None) -> Selection:
        """The detections whose rows are `kept`, by default all, perhaps with new scores."""
        lists, rows = (self.found.rows, slice(None)) if kept is None else (kept, kept.values)
        scores = self.found.values("scores")[rows] if scores is None else scores
        scores = scores.astype(np.result_type(scores.dtype, np.float32))
        places = np.arange(len(scores)) if kept is None else kept.values
        return Selection(lists, places, self.found.images[rows], self.found.values("class")[rows], scores)

    def detections(self, selection: Selection) -> Columns:
        lists, flags = selection.lists, self._ranges(self.found.areas[selection.rows])
        order, ranks, groups, pairs = self._candidates(selection)
        if self.protocol.federated:
            unsearched, excused = self.excused(selection)
            flags[excused], flags[unsearched] = 0, UNSEARCHED
        flags[order[ranks >= self.cap]] = CAPPED
        firsts = run_starts(pairs.detection)
        bounds = np.append(firsts, len(pairs.iou))
        claims = claim(bounds, pairs, groups, self.counted, self.shared, self.thresholds)

        places = pairs.detection[firsts]
        false = flags[order[places], None] & ~(claims | claims >> RANGES)
        flags[order[places]] = PAIRED
        paired, slots = np.flatnonzero(flags == PAIRED), np.empty(len(flags), np.int32)
        slots[order[places]] = np.arange(len(places))
        in_file_order = slots[paired]
        offsets = np.searchsorted(paired, lists.offsets)
        return {
            "class": lists.with_values(narrow(selection.classes)),
            "score": lists.with_values(selection.scores),
            "flags": lists.with_values(flags),
            "outcomes": Ragged((claims & EVERY_RANGE | false << RANGES).take(in_file_order, axis=0), offsets),
            "rank": Ragged(ranks[places[in_file_order]].astype(np.int32), offsets),
        }

    def matches(self, selection: Selection) -> tuple[Pairs, Array]:
        """At the tables' IoU, by their places in the selection; and flags for those beyond the cap."""
        order, ranks, _, pairs = self._candidates(selection)
        pairs = pairs.take(np.flatnonzero(pairs.iou >= self.iou))
        pairs = pairs.take(np.lexsort((self.ignored[pairs.object], pairs.detection)))
        matches, capped = assign(pairs, self.shared), np.zeros(len(selection.rows), bool)
        capped[order] = ranks >= self.cap
        return matches._replace(detection=order[matches.detection]), capped

    def excused(self, selection: Selection) -> tuple[Array, Array]:
        """Flags for those of a class that was not searched for, and for all that are no false positives."""
        searched = self.batch.searched
        if searched is None:
            return (none := np.zeros(len(selection.rows), bool)), none
        present = self.truth.columns["class"].where(self.truth.areas > 0)
        unsearched = ~(_among(selection, present) | _among(selection, searched.absent))
        empty = self.found.areas[selection.rows] <= 0
        return unsearched, unsearched | empty | _among(selection, searched.incomplete)

    def _candidates(self, selection: Selection) -> tuple[Array, Array, Array, Pairs]:
        """The order by group and score, the ranks in it, each object's group, and the pairs that could match.

        A group is one class in one image. Objects of undetected classes get a code of their own. The order
        may leave out detections that can neither match nor be capped.
        """
        keys = count_keys(selection.classes)[0]
        width = len(keys) + 1
        groups = selection.images * width + code_keys(selection.classes, keys)
        own = self.truth.images * width + code_keys(self.truth.values("class"), keys) % width
        if self._only_objects_matter(selection, width):
            occupied = np.zeros(len(self.batch) * width, bool)
            occupied[own] = True
            rows = np.flatnonzero(occupied.take(groups))
            order = rows.take(best_first(groups.take(rows), selection.scores.take(rows)))
        else:
            order = best_first(groups, selection.scores)
        groups = groups.take(order)
        starts = np.searchsorted(groups, own)
        counts = np.searchsorted(groups, own, "right") - starts
        if not self.protocol.federated:
            pairs = self._pairs(selection.rows[order], starts, np.minimum(counts, self.cap))
            return order, places_in_runs(groups), own, pairs
        ranks = np.empty(len(order), np.int64)
        ranks[best_first(selection.images, selection.scores)] = places_in_runs(selection.images)
        rows, ranks = selection.rows[order], ranks[order]
        pairs = self._pairs(rows, starts, counts * (self.truth.areas > 0))
        counting = (ranks < self.cap) & (self.found.areas[rows] > 0)
        return order, ranks, own, pairs.take(np.flatnonzero(counting[pairs.detection]))

    def _only_objects_matter(self, selection: Selection, width: int) -> bool:
        """Whether the groups without objects can be left out of the order, and a table can tell which."""
        uncapped = not self.protocol.federated and selection.lists.lengths.max(initial=0) <= self.cap
        return bool(uncapped and len(self.batch) * width <= 64 * len(selection.rows))

    def _ranges(self, areas: Array) -> Array:
        if not self.sized:
            return np.ones(len(areas), np.uint8)
        ranges = np.zeros(len(areas), np.uint8)
        for bit, (low, high) in enumerate(AREAS):
            ranges |= ((areas >= low) & (areas <= high)).view(np.uint8) * np.uint8(1 << bit)
        return ranges

    def _pairs(self, rows: Array, starts: Array, counts: Array) -> Pairs:
        """The pairs that could match: by the detection's place in `rows`, and then as it prefers them."""
        least, runs = float(self.thresholds[0]), (starts, counts)
        if self.protocol.devkit:
            pairs = self.geometry.devkit_pairs(self.batch, rows, runs, least)
            pairs = pairs.take(best_first(pairs.detection, pairs.iou))
            return pairs.take(run_starts(pairs.detection))
        pairs = self.geometry.pairs(self.batch, rows, self.shared, runs, least)
        later_first = best_first(pairs.detection[::-1], pairs.iou[::-1])
        return pairs.take(len(later_first) - 1 - later_first)


def _uncounted(protocol: Protocol, truth: Boxes) -> tuple[Array, Array]:
    """Flags for the objects that absorb any number of detections, and for all that need not be found."""
    shared, ignored = truth.values("crowd") > 0, truth.values("ignore") > 0
    if protocol.federated:
        return np.zeros_like(shared), ignored | (truth.areas <= 0)
    shared |= protocol.devkit & (truth.values("difficult") > 0)
    return shared, shared | ignored


def _among(selection: Selection, classes: Ragged) -> Array:
    """Flags the detections whose class is in their image's list."""
    keys = count_keys(classes.values)[0]
    width = len(keys) + 1
    listed = classes.owners() * width + code_keys(classes.values, keys)
    return np.isin(selection.images * width + code_keys(selection.classes, keys) % width, listed)


def truth_digests(spec: Spec, batch: Instances) -> Array | None:
    """Of each image's objects: the class, by name if it has one, and the box to a hundredth of a pixel."""
    if not (truth := batch.truth):
        return None
    keys, ignored = truth.values("class"), _uncounted(protocol_of(spec.settings), truth)[1]
    if spec.classes:
        known, distinct = dict(zip(spec.facts["class_ids"], spec.classes, strict=True)), count_keys(keys)[0]
        names = [known.get(key) or batch.names.get(key, "") for key in distinct.tolist()]
        keys = np.array(name_keys(names), np.int64)[code_keys(keys, distinct)]
    steps = 100_000 if batch.sizes is None else 100
    columns = [keys, ignored, *np.rint(truth.xywh * steps).T, *geometry_of(spec).signature(truth, steps)]
    digests = digest_unordered(truth.rows, columns)
    for classes in batch.searched or ():
        digests = digest(digests, digest_unordered(classes, [classes.values]))
    return digests


def narrow(keys: Array) -> Array:
    """A copy, since a view would keep its whole batch in memory."""
    largest = max(-int(keys.min(initial=0)), int(keys.max(initial=0)))
    return keys.astype(np.min_scalar_type(-1 - largest) if largest < 1 << 31 else np.int64)
