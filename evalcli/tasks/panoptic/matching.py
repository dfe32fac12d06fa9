"""Which segments match, and which of the others count as mistakes, by panopticapi's rules."""

from typing import NamedTuple

import numpy as np

from evalcli.kernels.groups import group, sums
from evalcli.ragged import Array
from evalcli.samples import ON_VOID, Scenes


class Matches(NamedTuple):
    true: Array  # with `found`, the rows of the pairs whose IoU is above a half, whatever their classes
    found: Array
    iou: Array
    hit: Array  # flags the pairs of one class
    missed: Array  # flags among the true segments
    false: Array  # and among the predicted ones
    ignored: Array  # those that lie mostly on void or on their class's crowd


def match(scenes: Scenes) -> Matches:
    truth, found, count = scenes.truth, scenes.found, len(scenes.found.ids)
    true, predicted = scenes.pairs
    on_void = (true == ON_VOID) & (predicted >= 0)
    void = sums(predicted[on_void], scenes.shared[on_void], count)
    both = (true >= 0) & (predicted >= 0)
    true, predicted, shared = true[both], predicted[both], scenes.shared[both]
    alike = truth.classes[true] == found.classes[predicted]
    iou = shared / (truth.areas[true] + (found.pixels[predicted] - shared - void[predicted]))
    over = (iou > 0.5) & ~truth.crowd[true]

    missed, unmatched = ~truth.crowd, np.ones(count, bool)
    missed[true[over & alike]] = unmatched[predicted[over & alike]] = False
    on_crowd = alike & _last_crowds(scenes)[true]
    ignored = unmatched & (2 * (void + sums(predicted[on_crowd], shared[on_crowd], count)) > found.pixels)
    return Matches(true[over], predicted[over], iou[over], alike[over], missed, unmatched & ~ignored, ignored)


def _last_crowds(scenes: Scenes) -> Array:
    """Flags the last listed crowd of each class in each image: the others excuse nothing."""
    truth = scenes.truth
    crowds, flags = np.flatnonzero(truth.crowd)[::-1], np.zeros(len(truth.ids), bool)
    flags[crowds[group(truth.images[crowds], truth.classes[crowds])[0]]] = True
    return flags
