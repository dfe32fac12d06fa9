"""Sparse counts of (label, prediction) pairs, for the tasks that have classes."""

from collections.abc import Callable

import numpy as np

from evalcli.ragged import Array
from evalcli.result import Row
from evalcli.state import Keyed

LISTED = 200


def tally_pairs(labels: Array, predictions: Array, counts: Array) -> Keyed:
    return Keyed(labels.astype(np.int64) << 32 | predictions, counts)


def split_pairs(keys: Array) -> tuple[Array, Array]:
    return keys >> 32, keys & 0xFFFFFFFF


def most_confused(labels: Array, predictions: Array, counts: Array, name: Callable[[int], str]) -> list[Row]:
    """The largest cells off the diagonal."""
    wrong = np.flatnonzero(labels != predictions)
    cells = wrong[np.argsort(-counts[wrong], kind="stable")[:LISTED]]
    return [
        {
            "label": label,
            "label_name": name(label),
            "prediction": guess,
            "prediction_name": name(guess),
            "count": count,
        }
        for label, guess, count in zip(
            *(column[cells].tolist() for column in (labels, predictions, counts)), strict=True
        )
    ]
