"""Agreement beyond chance, from the margins of a confusion matrix. The last axis is the classes."""

import numpy as np

from evalcli.ragged import Array
from evalcli.stats.counts import ratio


def agreement(
    ids: Array, correct: Array, predicted: Array, support: Array, squared_error: Array | float
) -> dict[str, Array]:
    """`squared_error` is the sum over the rows of (label - prediction) squared, by class id."""
    # A power of two keeps products of weights in range, and rounds nothing.
    unit = np.ldexp(1.0, np.frexp(support.sum(-1, keepdims=True))[1])
    correct, predicted, support = correct / unit, predicted / unit, support / unit
    total = support.sum(-1)

    def unlike(first: Array, second: Array) -> Array:
        return np.asarray((first * (second.sum(-1, keepdims=True) - second)).sum(-1))

    by_chance = unlike(support, predicted)
    gain = by_chance - total * (support - correct).sum(-1)
    mcc = ratio(gain, np.sqrt(unlike(support, support) * unlike(predicted, predicted)), 0)
    # Measured from the commonest class, so that data of one class gives exactly 0.
    places = np.broadcast_to(ids, support.shape).astype(float)
    if support.size:
        places -= np.take_along_axis(places, support.argmax(-1, keepdims=True), -1)
    means = [(side * places).sum(-1) for side in (support, predicted)]
    squared_by_chance = total * ((support + predicted) * places**2).sum(-1) - 2 * means[0] * means[1]
    figures = {
        "mcc": np.where(total > 0, mcc, np.nan),
        "kappa": ratio(gain, by_chance),
        "quadratic_kappa": 1 - ratio(total * (squared_error / unit[..., 0]), squared_by_chance),
    }
    return {name: np.clip(values, -1, 1) for name, values in figures.items()}
