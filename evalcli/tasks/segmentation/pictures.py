"""What a report draws of an image: both sides' classes, thinned, and of a volume the worst slice."""

from collections.abc import Iterable

import numpy as np

from evalcli.pictures import Layers
from evalcli.ragged import Array
from evalcli.tasks.segmentation.maps import ClassMaps
from evalcli.tasks.segmentation.structures import Structures

SIDE = 512


def layers(parts: Iterable[ClassMaps], structures: Structures) -> Layers | None:
    """From one image, or its slabs of rows. None if it is faultless."""
    planes, wrong, height, place = [], 0, 0, None
    for truth, prediction in parts:
        if truth.ndim == 3:
            faults = [np.count_nonzero(a != b) for a, b in zip(truth, prediction, strict=True)]
            place = int(np.argmax(faults)), len(faults)
            truth, prediction = truth[place[0]], prediction[place[0]]
        wrong, width = wrong + int(np.count_nonzero(truth != prediction)), truth.shape[1]
        planes.append(_thinned(np.stack([truth, prediction]), 2))
        height += len(truth)
    if not wrong:
        return None
    shown = _thinned(np.concatenate(planes, axis=1), 1).astype(np.int64)
    names = {id: structures.name(id) for id in np.unique(shown).tolist() if id < structures.classes}
    truth, prediction = np.where(shown < structures.classes, shown, -1)
    background = 0 if structures.first_foreground else None
    return Layers(truth, prediction, names, background, (width, height), wrong, place)


def _thinned(planes: Array, axis: int) -> Array:
    size = planes.shape[axis]
    return planes if size <= SIDE else planes.take((2 * np.arange(SIDE) + 1) * size // (2 * SIDE), axis)
