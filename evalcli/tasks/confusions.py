"""Sparse counts of (label, prediction) pairs, for the tasks that have classes."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from evalcli.kernels.groups import group
from evalcli.ragged import Array
from evalcli.result import Row
from evalcli.state import Keyed

LISTED = 200
_DENSE_CLASSES = 128
_ENOUGH = 30  # samples, to tell a pattern of mistakes from chance


def count_pairs(labels: Array, predictions: Array) -> Keyed:
    """By the label in the high 32 bits, and the prediction in the low."""
    side = int(max(labels.max(initial=0), predictions.max(initial=0))) + 1
    if side <= _DENSE_CLASSES:
        counts = np.bincount(labels * side + predictions)
        cells = np.flatnonzero(counts)
        counts = counts[cells]
    else:
        cells, counts = np.unique(labels * side + predictions, return_counts=True)
    return Keyed((cells // side).astype(np.int64) << 32 | cells % side, counts)


def count_pairs_by(codes: Array, count: int, labels: Array, predictions: Array) -> list[Keyed]:
    """`count_pairs` for each of `count` slices, given each pair's."""
    side = int(max(labels.max(initial=0), predictions.max(initial=0))) + 1
    if count * side * side <= 2 * len(codes):
        counts = np.bincount((codes.astype(np.int64) * side + labels) * side + predictions)
        cells = np.flatnonzero(counts)
        (codes, labels, predictions), counts = np.unravel_index(cells, (count, side, side)), counts[cells]
    else:
        firsts, cells = group(*(own.astype(np.int64) for own in (codes, labels, predictions)))
        codes, labels, predictions, counts = (
            codes[firsts],
            labels[firsts],
            predictions[firsts],
            np.bincount(cells),
        )
    keys, bounds = labels.astype(np.int64) << 32 | predictions, np.searchsorted(codes, np.arange(count + 1))
    # Copies, since a view would keep all the slices' cells alive.
    return [Keyed(keys[a:b].copy(), counts[a:b].copy()) for a, b in pairwise(bounds.tolist())]


def most_confused(labels: Array, predictions: Array, counts: Array, name: Callable[[int], str]) -> list[Row]:
    """The largest cells off the diagonal."""
    wrong = np.flatnonzero(labels != predictions)
    cells = wrong[np.argsort(-counts[wrong], kind="stable")[:LISTED]]
    rows = zip(*(column[cells].tolist() for column in (labels, predictions, counts)), strict=True)
    return [
        {"label": a, "label_name": name(a), "prediction": b, "prediction_name": name(b), "count": count}
        for a, b, count in rows
    ]


def class_name(names: Sequence[str] | None, index: int) -> str:
    return names[index] if names else str(index)


def renumbering(
    labels: Array, predictions: Array, counts: Array, name: Callable[[int], str], unit: str
) -> str:
    """In words, another order of the classes that would make most `unit` right; empty if there is none."""
    total, correct = counts.sum(), counts[labels == predictions].sum()
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    # The pairs that are the commonest both for their label and for their prediction, commonest first.
    by_label, by_prediction = (np.unique(ids[order], return_index=True)[1] for ids in (labels, predictions))
    pairs = order[np.intersect1d(by_label, by_prediction, assume_unique=True)]
    swaps, right = pairs[labels[pairs] != predictions[pairs]], counts[pairs].sum()
    side = {(1,): "above", (-1,): "below"}.get(tuple(set((predictions - labels)[swaps].tolist())))
    # Any one sample fits some numbering, and so do a few; but pixels are seldom all off by one by chance.
    evidence = right if side and unit == "pixels" else (right - len(pairs)) * (total >= _ENOUGH)
    if len(swaps) < 2 or 2 * evidence < total or evidence < 2 * correct:
        return ""
    label, prediction = (name(int(classes[swaps[0]])) for classes in (labels, predictions))
    return (
        f"The predictions may number the classes {f'one {side} their labels' if side else 'differently'}: "
        f"{label!r} is mostly predicted as {prediction!r}, and {right:,} of {total:,} {unit} would be right "
        "in another order."
    )
