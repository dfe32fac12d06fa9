"""TIDE's error analysis (Bolya et al., ECCV 2020): each error's type, and what fixing a type gains."""

from typing import NamedTuple

import numpy as np

from evalcli.columns import Columns
from evalcli.kernels.detection.matching import RANGES, assign
from evalcli.kernels.detection.ordering import best_first, code_keys
from evalcli.kernels.detection.precision import PAIRED, Ranked, average_precision
from evalcli.ragged import Array, Ragged, offsets_of
from evalcli.result import Row
from evalcli.tasks.detection.curves import Curves
from evalcli.tasks.detection.ranking import Ranking, mean_of_defined
from evalcli.tasks.detection.scene import Scene
from evalcli.tasks.detection.scoring import Scorer, Selection, narrow

TYPES = ("class", "location", "both", "duplicate", "background", "missed")
CLASS, LOCATION, BOTH, DUPLICATE, BACKGROUND, MISSED = range(len(TYPES))
# A detection's code is its type or one of these, with two flags. States store them.
HIT, BEYOND, MOVED = 5, 6, 7  # MOVED: a fixed class error, in its object's class
TYPE, EXCUSED, FIXABLE = 7, 8, 16
COLUMNS = ("error", "fixed_key", "missed")


class Diagnosis(NamedTuple):
    types: Array  # for each detection, as if it were an error
    objects: Array  # the one that it was aimed at, or -1
    ious: Array
    fixers: Array  # for each object that is free, the best class or location error on it, or -1


def diagnose(scene: Scene, wrong: Array, taken: Array) -> Diagnosis:
    """`wrong` flags the detections that are errors, and `taken` the objects that were found."""
    same, other = scene.best(scene.same), scene.best(~scene.same)
    types = np.full(len(wrong), BACKGROUND, np.uint8)
    # From the last rule to the first, which wins.
    types[np.maximum(same.iou, other.iou) > scene.floor] = BOTH
    types[same.iou >= scene.iou] = DUPLICATE
    types[other.iou >= scene.iou] = CLASS
    types[(same.iou >= scene.floor) & (same.iou <= scene.iou)] = LOCATION
    across = (types == CLASS) | (types == BOTH)
    objects, ious = np.where(across, other.object, same.object), np.where(across, other.iou, same.iou)
    rows = np.flatnonzero(wrong & (types <= LOCATION))
    aimed, firsts = np.unique(objects[rows], return_index=True)
    fixers = np.full(len(taken), -1)
    fixers[aimed] = rows[firsts]
    return Diagnosis(types, objects, ious, np.where(taken, -1, fixers))


def observe(scorer: Scorer, selection: Selection, scene: Scene) -> Columns:
    """By TIDE's own matching, which caps each image and not each class in it."""
    pairs, within = scene.pairs, scene.ranks < scorer.cap
    hits = assign(pairs.take(np.flatnonzero(scene.same & (pairs.iou >= scene.iou) & within[pairs.detection])))
    wrong, taken = within.copy(), np.zeros(len(scene.counted), bool)
    wrong[hits.detection], taken[hits.object] = False, True
    found = diagnose(scene, wrong, taken)
    codes, crowds = found.types, scene.crowd_pairs
    codes[crowds.detection[scene.same_class(crowds) & (crowds.iou > scene.iou)]] |= EXCUSED
    codes[scene.excused] |= EXCUSED
    codes[found.fixers[found.fixers >= 0]] |= FIXABLE
    codes[hits.detection], codes[~within] = HIT, BEYOND
    codes = scene.in_file_order(codes)
    movers = np.flatnonzero(_moves(codes))
    keys = scene.object_classes[scene.in_file_order(found.objects)[movers]]
    return {
        "error": selection.lists.with_values(codes),
        "fixed_key": Ragged(narrow(keys), np.searchsorted(movers, selection.lists.offsets)),
        "missed": scorer.truth.rows.with_values(scene.counted & ~taken & (found.fixers < 0)),
    }


def table(curves: Curves) -> tuple[list[Row], int]:
    """A row for each type, and how many detections were beyond the cap."""
    ranking = curves.ranking
    rows, classes = ranking.rows, len(ranking.keys)
    counts = np.bincount(rows["error"].values & TYPE, minlength=TYPE).tolist()
    missed = np.bincount(ranking.object_classes[rows["missed"].values], minlength=classes)
    offsets, codes = _ranked_codes(ranking)
    images = np.zeros(len(codes), np.int32)

    def mean_ap(fixed: int | None) -> float:
        flags, wanted = _flags(fixed).take(codes), np.zeros((1, classes, RANGES))
        wanted[0, :, 0] = curves.objects - missed * (fixed == MISSED)
        ranked = Ranked(offsets, images, flags, np.ones((np.count_nonzero(flags == PAIRED), 1), np.uint8))
        each = average_precision(ranked, np.ones((1, 1)), wanted, ranking.protocol.levels)
        return float(mean_of_defined(each[0, :, 0, 0]))

    before, listed = mean_ap(None), []
    for kind, count in enumerate([*counts[:MISSED], int(missed.sum())]):
        gain = (mean_ap(kind) if count else before) - before
        listed.append({"type": TYPES[kind], "count": count, "gain": None if gain != gain else max(gain, 0.0)})
    return listed, counts[BEYOND]


def _moves(codes: Array) -> Array:
    return np.asarray(codes & (TYPE | FIXABLE) == CLASS | FIXABLE)


def _ranked_codes(ranking: Ranking) -> tuple[Array, Array]:
    """The offsets of the classes, and the codes in AP's order, with a copy of each error that would move."""
    rows, found = ranking.rows, ranking.rows["class"]
    movers, scores = np.flatnonzero(_moves(rows["error"].values)), rows["score"].values
    targets = code_keys(rows["fixed_key"].values, ranking.keys)
    classes = np.insert(code_keys(found.values, ranking.keys), movers, targets)
    runs = found.offsets + np.searchsorted(movers, found.offsets), np.argsort(ranking.id_ranks, kind="stable")
    order = best_first(classes, np.insert(scores, movers, scores[movers]), runs)
    offsets = offsets_of(np.bincount(classes, minlength=len(ranking.keys)))
    return offsets, np.insert(rows["error"].values, movers, MOVED).take(order)


def _flags(fixed: int | None) -> Array:
    """By code, the flag of `Ranked` once one type is fixed: a hit, a false positive, or gone."""
    codes = np.arange(2 * FIXABLE)
    types = codes & TYPE
    false = (types < HIT) & (types != fixed) & (codes & EXCUSED == 0)
    hit = (types == HIT) | ((types == MOVED) & (fixed == CLASS))
    hit |= (types == LOCATION) & (fixed == LOCATION) & (codes & FIXABLE > 0)
    return np.where(hit, PAIRED, false).astype(np.uint8)
