"""Telling one object's masks from its probabilities."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np

from evalcli.columns import to_host
from evalcli.inputs.masks.pixels import Aligned
from evalcli.ragged import Array

Kind: TypeAlias = Literal["masks", "probabilities", "grey", "logits"]  # grey is a probability times 255

ROUNDING = 1e-4  # by which resizing can push a probability beyond 0 or 1
_PROBED_IMAGES, _PROBED_PIXELS = 32, 1 << 25  # among those that look like masks and are not empty


def find_kind(pairs: Iterable[Aligned], are_scores: bool) -> Kind:
    """From the first predictions that tell. `are_scores` if the user says that they are probabilities.

    A 1 is the object in a mask, and next to nothing in grey. If masks are assumed, any later grey is refused.
    """
    images = pixels = 0
    for pair in pairs:
        values = to_host(pair.predictions.values)
        scores: Kind = "grey" if values.dtype.kind in "iu" else "probabilities"
        if are_scores:
            return scores
        if pair.predictions.are_classes:
            break
        if pair.class_axis is not None:
            if values.dtype.kind != "f" and values.max() <= 1:  # one-hot
                break
            return scores if is_softmax(pair).all() else "logits"
        if not values.any():
            continue
        if not ((values == 0) | (values == 1) | (values == 255)).all():
            return scores
        if values.dtype.kind == "f" and values.max() == 1:  # which are the same as probabilities
            return scores
        if (images := images + 1) >= _PROBED_IMAGES or (pixels := pixels + values.size) >= _PROBED_PIXELS:
            break
    return "masks"


def is_softmax(pair: Aligned) -> Array:
    """Flags the pixels whose two scores are shares of a whole."""
    values = to_host(pair.predictions.values)
    total = values.sum(axis=pair.class_axis, dtype=np.float32) / (255 if values.dtype.kind in "iu" else 1)
    return np.asarray((abs(total - 1) < 0.02) & (values.min(axis=pair.class_axis) >= -ROUNDING))
