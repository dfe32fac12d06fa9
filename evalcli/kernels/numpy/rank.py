"""A label's rank is a count of the scores that beat it, so nothing is sorted."""

import numpy as np

from evalcli.kernels.backend import Ranks, Ties
from evalcli.ragged import Array

BLOCK = 1 << 18  # scores at a time: their flags stay in cache


def rank(scores: Array, labels: Array, ties: Ties) -> Ranks:
    rows, classes = scores.shape
    ranks = Ranks.empty(rows)
    step = max(1, BLOCK // max(1, classes))
    for first in range(0, rows, step):
        block = slice(first, first + step)
        found = _rank_block(scores[block], labels[block].astype(np.intp), ties)
        for column, values in zip(ranks, found, strict=True):
            column[block] = values
    return ranks


def _rank_block(scores: Array, labels: Array, ties: Ties) -> Ranks:
    if scores.dtype == np.float16:  # NumPy compares halves one at a time
        scores = scores.astype(np.float32)
    rows = np.arange(len(scores))
    own = scores[rows, labels][:, None]
    equal = scores == own  # (N, C): the other classes with the label's score
    equal[rows, labels] = False
    tied = np.any(equal, axis=1)

    ahead = scores > own
    if ties != "optimistic" and tied.any():
        classes = np.arange(scores.shape[1])
        if ties == "first":
            equal &= classes < labels[:, None]
        elif ties == "last":
            equal &= classes > labels[:, None]
        ahead |= equal
    rank = ahead.sum(axis=1, dtype=np.int32)

    top = scores.shape[1] - 1 - scores[:, ::-1].argmax(axis=1) if ties == "last" else scores.argmax(axis=1)
    best = scores[rows, top]
    broken = best != best  # argmax stops at a NaN
    if ties == "pessimistic":  # the first of the best may be the label, which its equals beat
        top = np.where(top == labels, equal.argmax(axis=1), top)
    rank[broken] = -1
    return Ranks(rank, tied & ~broken, np.where(rank > 0, top, labels))
