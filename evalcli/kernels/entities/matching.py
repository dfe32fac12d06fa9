"""Greedy matching of spans that may nest, within each document."""

from itertools import pairwise

import numpy as np

from evalcli.optional import load_native
from evalcli.ragged import Array, Ragged

# Which of the true spans that it overlaps a predicted one takes. The last two are SemEval's, as nervaluate
# has them, and pass over one of which it covers less than a hundredth.
SAME_BOUNDS = 0
FIRST = 1
PREFER_BOUNDS = 2  # the same bounds, or else the first
PREFER_TYPE = 3  # the nearest of its type, or else the first
_FAR = 1 << 62


def match(
    gold: Ragged, predicted: Ragged, rule: int, within_type: bool, partners: Array | None = None
) -> Array:
    """For each predicted span the true one that it takes, or -1. Those that have `partners` keep them.

    A row holds a document's (start, stop, type) as int64, by ascending start. Each prediction in turn takes
    a true span that is still free; `within_type`, only one of its own type.
    """
    partners = np.full(len(predicted.values), -1) if partners is None else partners.copy()
    native = load_native("evalcli.kernels.entities._matching")
    truth, found = (np.ascontiguousarray(side.values) for side in (gold, predicted))
    (native.match if native else _match)(
        truth, gold.offsets, found, predicted.offsets, rule, within_type, partners
    )
    return partners


def _match(
    gold: Array,
    gold_offsets: Array,
    predicted: Array,
    offsets: Array,
    rule: int,
    within_type: bool,
    partners: Array,
) -> None:
    truth, found, chosen = gold.tolist(), predicted.tolist(), partners.tolist()
    taken = set(chosen)
    for (upcoming, beyond), own in zip(
        pairwise(gold_offsets.tolist()), pairwise(offsets.tolist()), strict=True
    ):
        free: list[int] = []
        for index in (index for index in range(*own) if chosen[index] < 0):
            start, stop, kind = span = found[index]
            while upcoming < beyond and truth[upcoming][0] < stop:
                free.append(upcoming)
                upcoming += 1
            free = [each for each in free if truth[each][1] > start and each not in taken]
            near = (
                each for each in free if truth[each][0] < stop and (truth[each][2] == kind or not within_type)
            )
            costs = [(cost, each) for each in near if (cost := _cost(rule, truth[each], span)) is not None]
            if costs:
                partners[index] = best = min(costs)[1]
                taken.add(best)


def _cost(rule: int, true: list[int], found: list[int]) -> int | None:
    distance = abs(true[0] - found[0]) + abs(true[1] - found[1])
    if rule in (SAME_BOUNDS, FIRST):
        return None if distance and rule == SAME_BOUNDS else 0
    if 100 * (min(true[1], found[1]) - max(true[0], found[0])) < true[1] - true[0]:
        return None
    return min(distance, 1) if rule == PREFER_BOUNDS else distance if true[2] == found[2] else _FAR
