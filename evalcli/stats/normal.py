"""Intervals and tests for a figure whose error is a sum of independent terms, one for each sample."""

import math
from statistics import NormalDist

import numpy as np

from evalcli.ragged import Array


def standard_error(terms: Array) -> float:
    return math.sqrt(np.sort(terms * terms).sum())  # sorted, so that the order of shards changes no bit


def interval(value: float, error: float, level: float, low: float, high: float) -> tuple[float, float]:
    reach = NormalDist().inv_cdf((1 + level) / 2) * error
    return max(value - reach, low), min(value + reach, high)


def p_value(difference: float, error: float) -> float:
    """Two-sided."""
    return math.erfc(abs(difference) / error / math.sqrt(2)) if error else float(not difference)
