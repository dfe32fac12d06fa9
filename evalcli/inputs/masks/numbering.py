"""From the values in masks to class ids."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from evalcli.inputs.classes import IGNORED
from evalcli.inputs.masks.pixels import VOID
from evalcli.ragged import Array

UNKNOWN = IGNORED - 1


@dataclass(frozen=True)
class Numbering:
    classes: int
    ignore: int | None
    mapping: Mapping[int, int] = field(default_factory=dict)  # the user's, which overrides the data set's
    dataset: Mapping[int, int] | None = None  # every value that the data set has -> its class or VOID

    def __call__(self, values: Array, are_classes: bool) -> Array:
        """Class ids, IGNORED or UNKNOWN. The maps apply all at once, and before ignoring."""
        dataset = None if are_classes else self.dataset
        if self.mapping or dataset:
            distinct, places = np.unique(values, return_inverse=True)
            mapped = [
                self.mapping.get(value, dataset.get(value, self._unlisted(value)) if dataset else value)
                for value in distinct.tolist()
            ]
            values = np.array(mapped, np.int64)[places]
        classes = np.where((values >= 0) & (values < self.classes), values, UNKNOWN)
        classes[(values == VOID) | (values == self.ignore)] = IGNORED
        return classes

    def _unlisted(self, value: int) -> int:
        return VOID if value == self.ignore else self.classes


def shifted(classes: int) -> dict[int, int]:
    """0 is unlabelled, and the classes count from 1."""
    return {0: VOID} | {index + 1: index for index in range(classes)}
