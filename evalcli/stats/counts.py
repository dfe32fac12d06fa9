"""Figures from counts, for one tally or for a stack of resampled ones along the leading axis."""

from collections.abc import Callable, Mapping

import numpy as np

from evalcli.ragged import Array


def ratio(numerator: Array | float, denominator: Array | float, undefined: float = np.nan) -> Array:
    quotient = np.full(np.broadcast(numerator, denominator).shape, undefined, float)
    np.divide(numerator, denominator, out=quotient, where=np.not_equal(denominator, 0))
    return quotient


def mean_where(values: Array, present: Array) -> Array:
    """The mean over the last axis of the values flagged; NaN where none is."""
    return ratio(np.where(present, values, 0).sum(-1), present.sum(-1))


def precision_recall_f1(correct: Array, predicted: Array, actual: Array) -> dict[str, Array]:
    """As scikit-learn: 0/0 is 0."""
    return {
        "precision": ratio(correct, predicted, 0),
        "recall": ratio(correct, actual, 0),
        "f1": ratio(2 * correct, predicted + actual, 0),
    }


def defined(figures: Mapping[str, Array | float]) -> dict[str, float | None]:
    """Scalars as Python floats, with None for NaN."""
    return {name: None if np.isnan(value) else float(value) for name, value in figures.items()}


def nullable(figures: Array) -> Array:
    """With None for NaN, for a result's rows."""
    return np.where(np.isnan(figures), np.array(None), figures)


def weighted_sums(sample: Array, cell: Array, count: Array, cells: int) -> Callable[[Array], Array]:
    """From sparse per-sample counts, a function: weights (resamples, samples) -> sums (resamples, cells)."""
    samples = int(sample.max(initial=-1)) + 1
    if samples * cells <= min(64 * len(cell), 1 << 22):
        dense = np.bincount(sample * cells + cell, count, samples * cells).reshape(samples, cells)
        return lambda weights: weights[:, :samples] @ dense
    return lambda weights: np.stack([np.bincount(cell, row[sample] * count, cells) for row in weights])
