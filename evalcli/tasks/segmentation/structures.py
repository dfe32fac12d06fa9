"""What is scored case by case and along its edges: the classes, and then the regions that unite some."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalcli.columns import Columns
from evalcli.kernels.backend import Confusion
from evalcli.ragged import Array, Ragged
from evalcli.samples import Spec
from evalcli.tasks.confusions import class_name
from evalcli.tasks.segmentation.counts import per_image


class Structures(NamedTuple):
    """A structure's number is its class id, or the number of classes plus its place among the regions."""

    classes: int
    names: Sequence[str] | None  # of the classes
    regions: Sequence[tuple[str, Sequence[int]]]
    first_foreground: int

    @classmethod
    def of(cls, spec: Spec) -> "Structures":
        settings = spec.settings
        no_background = settings["reduce_zero_label"] or settings["preset"] in ("cityscapes", "ade20k")
        regions = sorted(settings.get("region", {}).items(), key=lambda region: region[::-1])
        return cls(settings["num_classes"], spec.classes, regions, int(not no_background))

    @property
    def size(self) -> int:
        return self.classes + len(self.regions)

    @property
    def averaged(self) -> range:
        """The regions, or without any the foreground classes."""
        return range(self.classes if self.regions else self.first_foreground, self.size)

    def members(self, number: int) -> Sequence[int]:
        return [number] if number < self.classes else self.regions[number - self.classes][1]

    def flags(self, number: int) -> Array:
        """A structure's classes. A last place, never set, is that of ignored pixels."""
        flags = np.zeros(self.classes + 1, bool)
        flags[list(self.members(number))] = True
        return flags

    def id(self, number: int) -> int | str:
        return number if number < self.classes else "+".join(map(str, self.members(number)))

    def name(self, number: int) -> str:
        is_class = number < self.classes
        return class_name(self.names, number) if is_class else self.regions[number - self.classes][0]

    def counted(self, cells: Confusion, images: Columns) -> tuple[Ragged, Ragged]:
        """For each image of `per_image`, its structures and their correct, predicted and true pixels."""
        rows = len(images["class"])
        found = [(images["class"].owners(), images["class"].values, images["counts"].values)]
        for number in range(self.classes, self.size):
            inside = self.flags(number).astype(np.int64)
            label = np.where(cells.label < 0, -1, inside[cells.label])
            own = per_image(cells._replace(label=label, prediction=inside[cells.prediction]), rows, 2)
            at = own["class"].values == 1
            found.append((own["class"].owners()[at], np.full(at.sum(), number), own["counts"].values[at]))
        owners, numbers, counts = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(owners, kind="stable")
        present = Ragged.from_lengths(numbers[order], np.bincount(owners, minlength=rows))
        return present, present.with_values(counts[order])
