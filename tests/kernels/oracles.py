"""Slow and obvious versions of the four operators."""

import itertools
import math
from collections import Counter

import numpy as np


def rank(scores, labels, ties):
    """(rank, tied, top) of each row, by sorting it."""
    rows = []
    for row, label in zip(scores.tolist(), labels.tolist(), strict=True):
        if any(score != score for score in row):
            rows.append((-1, False, label))
            continue
        others = [c for c in range(len(row)) if c != label]
        among_equals = {
            "first": list(range(len(row))),
            "last": list(reversed(range(len(row)))),
            "optimistic": [label, *others],
            "pessimistic": [*others, label],
        }[ties]
        order = sorted(among_equals, key=row.__getitem__, reverse=True)
        rows.append((order.index(label), row.count(row[label]) > 1, order[0]))
    return rows


def confusion(labels, predictions):
    """Sorted (image, label, prediction, count)."""
    counts = Counter()
    for image, (truth, predicted) in enumerate(zip(labels.tolist(), predictions.tolist(), strict=True)):
        counts.update((image, int(t), int(p)) for t, p in zip(truth, predicted, strict=True))
    return sorted((*cell, count) for cell, count in counts.items())


def best_of_all_paths(emissions, transitions, start, end):
    """(path, score) by brute force, for scores whose sums are exact."""
    length, tags = emissions.shape
    if not length:
        return [], 0.0

    def score(path):
        moves = sum(float(transitions[a, b]) for a, b in itertools.pairwise(path))
        emitted = sum(float(emissions[t, tag]) for t, tag in enumerate(path))
        return float(start[path[0]]) + moves + emitted + float(end[path[-1]])

    # Ties take the lowest last tag, then the lowest before it, and so on.
    best = max((path[::-1] for path in itertools.product(range(tags), repeat=length)), key=score)
    return (list(best) if score(best) > -math.inf else [0] * length), score(best)


def viterbi(emissions, transitions, start, end):
    """(path, score) from the textbook recurrence with back pointers, rounding as the operator must."""
    if not len(emissions):
        return [], 0.0
    precision = np.float32 if emissions.dtype.name in ("float16", "float32") else np.float64
    if len(emissions) > 4096:
        precision = np.float64
    emissions, transitions, start, end = (a.astype(precision) for a in (emissions, transitions, start, end))
    best, pointers = emissions[0] + start, []
    for row in emissions[1:]:
        moves = best[:, None] + transitions
        pointers.append(moves.argmax(axis=0))
        best = moves.max(axis=0) + row
    best = best + end
    path = [int(best.argmax())]
    for pointer in reversed(pointers):
        path.append(int(pointer[path[-1]]))
    return (path[::-1] if best.max() > -math.inf else [0] * len(path)), float(best.max())


def nms(boxes, scores, classes, offsets, threshold):
    """The indices kept: each box in turn meets every kept box of its image."""
    boxes = boxes.astype(np.float64)
    priority = [0] * len(boxes) if scores is None else scores.tolist()
    classes = np.zeros(len(boxes)) if classes is None else classes
    result = []
    for first, stop in itertools.pairwise(offsets.tolist()):
        kept = np.zeros(0, np.int64)
        for index in sorted(range(first, stop), key=priority.__getitem__, reverse=True):
            rivals = boxes[kept[classes[kept] == classes[index]]]
            if not (iou(boxes[index], rivals) > threshold).any():
                kept = np.append(kept, index)
        result += kept.tolist()
    return result


def iou(box, others):
    with np.errstate(all="ignore"):
        sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
        shared = sides.clip(min=0).prod(axis=1)
        return shared / ((box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1) - shared)
