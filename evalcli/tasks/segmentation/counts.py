"""Each image's pixels by class, from the cells of its confusion matrix."""

import numpy as np

from evalcli.columns import Columns
from evalcli.kernels.backend import Confusion
from evalcli.ragged import Array, Ragged
from evalcli.stats.counts import ratio


def iou(correct: Array, predicted: Array, true: Array) -> Array:
    return ratio(correct, predicted + true - correct)


def dice(correct: Array, predicted: Array, true: Array) -> Array:
    return ratio(2 * correct, predicted + true)


def per_image(cells: Confusion, images: int, classes: int) -> Columns:
    """From cells of class ids, in image order, where a negative id is the ignored value.

    `class` lists an image's classes, and `counts` their correct, predicted and true pixels. `pairs` lists
    its cells as label * classes + prediction.
    """
    scored = cells.label >= 0
    ignored = np.bincount(cells.image[~scored], cells.count[~scored], images).astype(np.int64)
    image, label, prediction, count = (column[scored] for column in cells)
    # A prediction of the ignored value is a miss, and nobody's false positive: a pair with no pixels.
    named = np.where(prediction >= 0, count, 0)
    prediction = np.where(named, prediction, label)
    keys, places = distinct(np.stack([label, prediction]) + image * classes)
    sums = ((places[0], named * (label == prediction)), (places[1], named), (places[0], count))
    counts = np.stack([np.bincount(at, added, len(keys)) for at, added in sums], axis=1).astype(np.int64)
    present = Ragged.from_lengths(keys % classes, np.bincount(keys // classes, minlength=images))
    pairs = Ragged(label * classes + prediction, np.searchsorted(image, np.arange(images + 1)))
    return {
        "class": present,
        "counts": present.with_values(counts),
        "pairs": pairs,
        "pair_counts": pairs.with_values(named),
        "ignored": ignored,
        "miou": ratio(np.bincount(keys // classes, iou(*counts.T), images), present.lengths),
    }


def distinct(keys: Array) -> tuple[Array, Array]:
    """The distinct keys in order, and each key's place among them. Dense ones need no sort."""
    size = int(keys.max(initial=0)) + 1
    if size > 4 * keys.size:
        return np.unique(keys, return_inverse=True)
    seen = np.zeros(size, bool)
    seen[keys] = True
    return np.flatnonzero(seen), (np.cumsum(seen) - 1)[keys]
