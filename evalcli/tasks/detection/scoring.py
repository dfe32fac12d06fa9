"""Matching a batch's detections to its objects. What is kept of each image is all that AP depends on."""

import numpy as np

from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.kernels.detection.matching import EVERY_RANGE, RANGES, Pairs, claim, overlapping
from evalcli.kernels.detection.ordering import best_first, code_keys, count_keys, places_in_runs, run_starts
from evalcli.kernels.detection.precision import PAIRED
from evalcli.kernels.digest import digest_unordered
from evalcli.ragged import Array, Ragged
from evalcli.samples import Instances, Spec, name_keys

AREAS = ((0, 1e10), (0, 32**2), (32**2, 96**2), (96**2, 1e10))  # all, small, medium, large; both ends count
CAPPED = 2 * PAIRED  # the flag of a detection beyond the cap


class Scorer:
    """The matching of one batch. Several selections of its detections can meet the same truth."""

    def __init__(self, spec: Spec, batch: Instances) -> None:
        assert batch.truth
        self.batch, self.settings, self.found, self.truth = batch, spec.settings, batch.found, batch.truth
        self.coco = self.settings["protocol"] == "coco"
        self.sized = self.coco and batch.sizes is not None
        self.thresholds = np.array(self.settings["match_iou"])
        if self.coco:
            self.thresholds = np.minimum(self.thresholds, 1 - 1e-10)
        self.crowd = self.truth.values("crowd") > 0
        self.ignored = self.crowd if self.coco else self.crowd | (self.truth.values("difficult") > 0)
        self.counted = self._ranges(self.truth.areas) * ~self.ignored

    def objects(self) -> Columns:
        rows = self.truth.rows
        return {
            "id": self.batch.ids,
            "object_class": rows.with_values(_narrow(self.truth.values("class"))),
            "object_ranges": rows.with_values(self.counted),
        }

    def detections(self, kept: Ragged | None = None, scores: Array | None = None) -> Columns:
        """Score the detections whose rows are `kept`, by default all, perhaps with new scores."""
        lists, rows = (self.found.rows, slice(None)) if kept is None else (kept, kept.values)
        classes, images = self.found.values("class")[rows], self.found.images[rows]
        scores = self.found.values("scores")[rows] if scores is None else scores
        scores = scores.astype(np.result_type(scores.dtype, np.float32))
        flags = self._ranges(self.found.areas[rows])

        # A group is one class in one image. Objects of undetected classes get a code of their own.
        keys = count_keys(classes)[0]
        width = len(keys) + 1
        groups = images * width + code_keys(classes, keys)
        order = best_first(groups, scores)
        groups = groups[order]
        ranks = places_in_runs(groups)
        cap = max(self.settings["recall_at"], default=len(order))
        flags[order[ranks >= cap]] = CAPPED

        own = self.truth.images * width + code_keys(self.truth.values("class"), keys) % width
        starts = np.searchsorted(groups, own)
        counts = np.minimum(np.searchsorted(groups, own, "right") - starts, cap)
        pairs = self._pairs(order if kept is None else kept.values[order], starts, counts)
        firsts = run_starts(pairs.detection)
        bounds = np.append(firsts, len(pairs.iou))
        claims = claim(bounds, pairs, own, self.counted, self.ignored, self.thresholds)

        places = pairs.detection[firsts]
        false = flags[order[places], None] & ~(claims | claims >> RANGES)
        flags[order[places]] = PAIRED
        paired, slots = np.flatnonzero(flags == PAIRED), np.empty(len(flags), np.int32)
        slots[order[places]] = np.arange(len(places))
        in_file_order = slots[paired]
        offsets = np.searchsorted(paired, lists.offsets)
        return {
            "class": lists.with_values(_narrow(classes)),
            "score": lists.with_values(scores),
            "flags": lists.with_values(flags),
            "outcomes": Ragged((claims & EVERY_RANGE | false << RANGES).take(in_file_order, axis=0), offsets),
            "rank": Ragged(ranks[places[in_file_order]].astype(np.int32), offsets),
        }

    def _ranges(self, areas: Array) -> Array:
        if not self.sized:
            return np.ones(len(areas), np.uint8)
        ranges = np.zeros(len(areas), np.uint8)
        for bit, (low, high) in enumerate(AREAS):
            ranges |= ((areas >= low) & (areas <= high)).view(np.uint8) * np.uint8(1 << bit)
        return ranges

    def _pairs(self, rows: Array, starts: Array, counts: Array) -> Pairs:
        """The pairs that could match: by the detection's place in `rows`, and then as it prefers them."""
        least = float(self.thresholds[0])
        if not self.coco:
            pixel, crowd = np.array([0.0, 0, 1, 1]), np.zeros_like(self.crowd)
            boxes, objects = self.found.xywh + pixel, self.truth.xywh + pixel
            pairs = overlapping(boxes, rows, objects, crowd, starts, counts, least)
            pairs = pairs.take(best_first(pairs.detection, pairs.iou))
            return pairs.take(run_starts(pairs.detection))  # VOC tries only the best object, free or not
        if self.settings["iou_type"] == "bbox":
            pairs = overlapping(self.found.xywh, rows, self.truth.xywh, self.crowd, starts, counts, least)
        else:
            pairs = self._mask_pairs(rows, starts, counts)
            pairs = pairs.take(np.flatnonzero(pairs.iou >= least))
        later_first = best_first(pairs.detection[::-1], pairs.iou[::-1])
        return pairs.take(len(later_first) - 1 - later_first)

    def _mask_pairs(self, rows: Array, starts: Array, counts: Array) -> Pairs:
        from evalcli.kernels.detection.masks import shared_pixels

        found, truth = self.found, self.truth
        hulls = [np.asarray(each.values("mask_box"), np.float64).reshape(-1, 4) for each in (found, truth)]
        pairs = overlapping(hulls[0], rows, hulls[1], self.crowd, starts, counts, np.finfo(float).tiny)
        if not len(own := rows[pairs.detection]):
            return pairs
        shapes, others = found.values("mask_shape")[own], truth.values("mask_shape")[pairs.object]
        if (differs := (shapes != others).any(axis=1)).any():
            place = int(differs.argmax())
            raise InputError(
                f"{self.batch.where(int(found.images[own[place]]))}: a mask's height and width are "
                f"{shapes[place].tolist()}; expected those of the labels' masks, {others[place].tolist()}."
            )
        shared = shared_pixels(found.columns["mask"].values, own, truth.columns["mask"].values, pairs.object)
        area, other = found.values("mask_area")[own], truth.values("mask_area")[pairs.object]
        return pairs._replace(iou=shared / np.where(self.crowd[pairs.object], area, area + other - shared))


def truth_digests(spec: Spec, batch: Instances) -> Array | None:
    """Of each image's objects: the class, by name if it has one, and the box to a hundredth of a pixel."""
    if not (truth := batch.truth):
        return None
    keys, ignored = truth.values("class"), truth.values("crowd") > 0
    if spec.settings["protocol"] != "coco":
        ignored |= truth.values("difficult") > 0
    if spec.classes:
        known, distinct = dict(zip(spec.facts["class_ids"], spec.classes, strict=True)), count_keys(keys)[0]
        names = [known.get(key) or batch.names.get(key, "") for key in distinct.tolist()]
        keys = np.array(name_keys(names), np.int64)[code_keys(keys, distinct)]
    columns = [keys, ignored, *np.rint(truth.xywh * (100_000 if batch.sizes is None else 100)).T]
    if spec.settings["iou_type"] == "segm":
        columns.append(truth.values("mask_area"))
    return digest_unordered(truth.rows, columns)


def _narrow(keys: Array) -> Array:
    """A copy, since a view would keep its whole batch in memory."""
    largest = max(-int(keys.min(initial=0)), int(keys.max(initial=0)))
    return keys.astype(np.min_scalar_type(-1 - largest) if largest < 1 << 31 else np.int64)
