"""Intervals and tests for hits out of trials."""

import math
from statistics import NormalDist

import numpy as np


def wilson(hits: int, trials: int, level: float) -> tuple[float | None, float | None]:
    return _wilson(hits, trials, level) if trials else (None, None)


def _wilson(hits: int, trials: int, level: float) -> tuple[float, float]:
    z = NormalDist().inv_cdf((1 + level) / 2)
    centre = (hits + z * z / 2) / (trials + z * z)
    radius = z * math.sqrt(hits * (trials - hits) / trials + z * z / 4) / (trials + z * z)
    return (centre - radius if hits else 0.0), (centre + radius if hits < trials else 1.0)


def newcombe(both: int, only_a: int, only_b: int, trials: int, level: float) -> tuple[float, float]:
    """The interval of B's share of hits minus A's on the same trials: their Wilson intervals, correlated."""
    a, b = both + only_a, both + only_b
    neither = trials - both - only_a - only_b
    spread = math.sqrt(a * (trials - a) * b * (trials - b))
    association = float(both * neither - only_a * only_b)
    if association > 0:
        association = max(association - trials / 2, 0)
    correlation = association / spread if spread else 0.0
    (a_low, a_high), (b_low, b_high) = _wilson(a, trials, level), _wilson(b, trials, level)

    def reach(x: float, y: float) -> float:
        return math.sqrt(max(x * x + y * y - 2 * correlation * x * y, 0))

    difference = (b - a) / trials
    return (
        difference - reach(b / trials - b_low, a_high - a / trials),
        difference + reach(b_high - b / trials, a / trials - a_low),
    )


def mcnemar(only_a: int, only_b: int) -> float:
    """The exact two-sided p-value, from the trials that only one of two models gets right."""
    trials, fewer = only_a + only_b, min(only_a, only_b)
    if trials - 2 * fewer <= 1:
        return 1.0
    # The binomial tail, as its largest term times the falling ratios of the others to it.
    largest = math.lgamma(trials + 1) - math.lgamma(fewer + 1) - math.lgamma(trials - fewer + 1)
    k = np.arange(fewer, 0, -1)
    tail = 1 + float(np.cumprod(k / (trials - k + 1)).sum())
    return min(1.0, 2 * math.exp(largest - trials * math.log(2) + math.log(tail)))
