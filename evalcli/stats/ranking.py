"""How the scores of positives rank among those of negatives: the exact ROC and precision-recall curves."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from evalcli.ragged import Array
from evalcli.stats.counts import ratio

BLOCK = 1 << 15  # positives at a time: what is worked out for them stays in cache
_BLOCK_WEIGHTS = 1 << 20


class Sorted(NamedTuple):
    """The scores of one side."""

    scores: Array  # ascending
    tails: Array | None = None  # (..., scores + 1): the weight from each place on; None if each weighs 1

    @classmethod
    def of(cls, scores: Array, weights: Array | None = None) -> Self:
        """Without weights, `scores` is sorted in place."""
        if weights is None:
            scores.sort()
            return cls(scores)
        order = np.argsort(scores)
        units, exponent = _whole_units(weights)
        return cls(scores[order], np.ldexp(_tails(units[order]), exponent))

    def weight_from(self, places: Array) -> Array:
        return (len(self.scores) - places).astype(float) if self.tails is None else self.tails[..., places]

    @property
    def total(self) -> Array:
        """(..., 1)"""
        return self.weight_from(np.zeros(1, int))


def _tails(weights: Array) -> Array:
    tails = np.zeros((*weights.shape[:-1], weights.shape[-1] + 1), weights.dtype)
    np.cumsum(weights[..., ::-1], axis=-1, out=tails[..., -2::-1])
    return tails


def _whole_units(weights: Array) -> tuple[Array, int]:
    """In units of 2**exponent, about 2**-61 of their sum, so that the order of ties changes no bit."""
    exponent = int(np.frexp(weights.max(initial=0))[1]) + len(weights).bit_length() - 62
    exponent += int(np.ceil(np.ldexp(weights, -exponent)).astype(np.int64).sum()).bit_length() - 62
    return np.rint(np.ldexp(weights, -exponent)).astype(np.int64), exponent


class Cuts(NamedTuple):
    """Some scores, and where each one's run begins and ends among the positives and among the negatives."""

    scores: Array
    positives: tuple[Array, Array]
    negatives: tuple[Array, Array]


class Points(NamedTuple):
    """Weights at each of some scores, which are the last axis."""

    scores: Array
    tp: Array  # at that score or above
    fp: Array
    tp_above: Array
    fp_above: Array


class Curve(NamedTuple):
    positives: Sorted
    negatives: Sorted

    def cut(self, scores: Array) -> Cuts:
        runs = (
            (side.scores.searchsorted(scores), side.scores.searchsorted(scores, "right")) for side in self
        )
        return Cuts(scores, *runs)

    def corners(self) -> Iterator[Cuts]:
        """The positives' distinct scores, ascending, and the highest of all. No other cuts better."""
        positives, negatives, start = self.positives.scores, self.negatives.scores, 0
        while start < len(positives):
            block = positives[start : start + BLOCK]
            firsts = np.flatnonzero(np.concatenate([[True], block[1:] != block[:-1]]))
            scores, stop = block[firsts], int(positives.searchsorted(block[-1], "right"))
            edges = np.append(start + firsts, stop)
            yield Cuts(scores, (edges[:-1], edges[1:]), _runs(negatives, scores))
            start = stop
        if len(positives) and len(negatives) and negatives[-1] > positives[-1]:
            yield self.cut(negatives[-1:])

    def points(self, cuts: Cuts) -> Points:
        (tp, tp_above), (fp, fp_above) = (
            map(side.weight_from, run) for side, run in zip(self, cuts[1:], strict=True)
        )
        return Points(cuts.scores, tp, fp, tp_above, fp_above)

    def areas(self, corners: Iterable[Points]) -> dict[str, Array]:
        """NaN without positives, and the AUROC without negatives too."""
        negatives = self.negatives.total
        sums = np.zeros((3, *negatives.shape[:-1]))
        for _, tp, fp, tp_above, fp_above in corners:
            step, beaten = tp - tp_above, ratio(negatives - (fp + fp_above) / 2, negatives)
            sums += [step.sum(-1), (step * beaten).sum(-1), (step * ratio(tp, tp + fp, 0)).sum(-1)]
        return {"auroc": ratio(sums[1], sums[0]), "average_precision": ratio(sums[2], sums[0])}


def _runs(values: Array, keys: Array) -> tuple[Array, Array]:
    """`searchsorted` from the left and from the right, for keys that ascend."""
    first = int(values.searchsorted(keys[0]))
    near = values[first : values.searchsorted(keys[-1], "right")]
    starts = near.searchsorted(keys)
    stops = starts.copy()
    if len(near):
        tied = np.flatnonzero(near.take(starts, mode="clip") == keys)
        stops[tied] = near.searchsorted(keys[tied], "right")
    return first + starts, first + stops


class Reweighted:
    """A curve that is sorted once, and then weighed in many ways. The scores are (rows, any)."""

    def __init__(self, scores: Array, positive: Array) -> None:
        order = np.argsort(scores, axis=None)
        flags = positive.ravel()[order]
        sides = order[flags], order[~flags]
        self.rows = [(side // scores.shape[1]).astype(np.min_scalar_type(len(scores))) for side in sides]
        self.corners = list(Curve(*(Sorted(scores.ravel()[side]) for side in sides)).corners())

    def weighed(self, weights: Array) -> Iterator[tuple[Curve, list[Points]]]:
        """The curves and their corners under weights (resamples, rows), a few resamples at a time."""
        step = max(1, _BLOCK_WEIGHTS // max(sum(map(len, self.rows)), 1))
        for start in range(0, len(weights), step):
            block = weights[start : start + step]
            curve = Curve(*(Sorted(rows, _tails(block.take(rows, axis=1))) for rows in self.rows))
            yield curve, [curve.points(cuts) for cuts in self.corners]


def delong_terms(scores: Array, positive: Array) -> Array | None:
    """Each row's part in the error of an AUROC: their squares add up to DeLong's variance.

    None with fewer than two positives or negatives.
    """
    order = np.argsort(scores)
    sides = order[positive[order]], order[~positive[order]]
    if min(map(len, sides)) < 2:
        return None
    terms = np.empty(len(scores))
    for own, other, sign in ((*sides, 1), (*sides[::-1], -1)):
        below = np.add(*_runs(scores[other], scores[own])) / (2 * len(other))
        terms[own] = sign * (below - below.mean()) / np.sqrt(len(own) * (len(own) - 1))
    return terms
