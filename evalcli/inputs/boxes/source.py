"""Detections, and perhaps their truth, as batches of whole images."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from evalcli.columns import Columns, take
from evalcli.errors import InputError, examples
from evalcli.formats.table import Plan
from evalcli.inputs.boxes import images, per_image
from evalcli.inputs.boxes.checks import checked
from evalcli.inputs.boxes.classes import read_classes
from evalcli.inputs.boxes.grouping import INDEX, id_column, image_id
from evalcli.inputs.boxes.layout import Boxes
from evalcli.inputs.classes import load_class_names
from evalcli.inputs.roles import loose
from evalcli.inputs.source import SLICE, Batch, Pending, Shard, Source
from evalcli.kernels.detection.ordering import run_starts
from evalcli.ragged import Array, Ragged, Strings, offsets_of

TRUE = "true:"  # the prefix of the truth's roles
OWN = "own:"  # the prefix of the detections' columns that are passed on as they are
BOX_BYTES = 32


class BoxSource(Source):
    """A batch has a row for each image: its `id` and `size`, the boxes `skipped`, and lists by role.

    The images come in the detections' order, so that the larger input is the one that streams.
    """

    def __init__(
        self,
        detections: Boxes,
        truth: Boxes | None,
        classes: tuple[Any, Any],
        image_sizes: Any,
        skip: bool,
    ) -> None:
        self.detections, self.truth, self.skip = detections, truth, skip
        self.all = [detections, truth] if truth else [detections]
        self.warnings = [warning for boxes in self.all for warning in boxes.warnings]
        for boxes in self.all:
            per_image.refuse_shared_frames(boxes)
        self.passed: list[str] = []  # the detections' columns to pass on
        self._carried: Columns = {}
        self._images, self._numbers = self._pair()
        self.catalogue, self.classes = read_classes(detections, truth, *map(load_class_names, classes))
        self.ids = id_column([image_id(image["id"]) for image in self._images])
        if any(names := [image.get("file_name") for image in self._images]):  # a side table may go by these
            self._carried["file_name"] = Strings.of(str(name or "") for name in names)
        self.sizes = self._find_sizes(image_sizes)
        self.samples = len(self.ids)
        sides = [side for boxes in self.all for side in (boxes.side, *boxes.others.values())]
        self.inputs = [side.describe() for side in sides]
        self.files = [file for side in sides for file in side.table.files]

    def _pair(self) -> tuple[list[images.Image], list[Array]]:
        """All the images in order, and for each input their numbers in it."""
        if not self.truth:
            found, numbers = images.images_of(self.detections)
            order = np.argsort(numbers % (len(numbers) + 1), kind="stable")  # those without boxes go last
            return [found[place] for place in order], [numbers[order]]
        listed, theirs = images.images_of(self.truth)
        places, warnings = images.pair_images(self.detections, self.truth, listed)
        self.warnings = [*self.warnings, *warnings]
        grouping = self.detections.grouping
        unknown = np.flatnonzero((places < 0) & (grouping.counts > 0))
        places[unknown] = len(listed) + np.arange(len(unknown))
        listed += [{"id": grouping.ids[number]} for number in unknown.tolist()]
        own = np.full(len(listed), -1)
        own[places[places >= 0]] = np.flatnonzero(places >= 0)
        order = np.argsort(own % (len(places) + 1), kind="stable")
        return [listed[place] for place in order], [
            own[order],
            np.append(theirs, np.full(len(unknown), -1))[order],
        ]

    def _find_sizes(self, source: Any) -> Array | None:
        """Width and height, if normalised boxes or masks need them. None for boxes that stay normalised."""
        relative = [boxes for boxes in self.all if boxes.relative and (self.truth or source is not None)]
        if not relative and not any(boxes.has("mask") for boxes in self.all):
            return None
        sizes = images.sizes_of(self._images, None if source is None else images.read_sizes(source))
        occupied = [boxes for boxes in self.all if boxes.table.count_rows()]
        if (
            relative
            and source is None
            and np.isnan(sizes).all()
            and all(boxes.relative for boxes in occupied)
        ):
            return None
        for boxes, numbers in zip(self.all, self._numbers, strict=True):
            lacking = np.flatnonzero(np.isnan(sizes[:, 0]) & (boxes.grouping.counts_of(numbers) > 0))
            if boxes in relative and len(lacking):
                raise InputError(
                    f"{boxes.file.name} has normalised coordinates, "
                    "which take the image's size to become pixels, and "
                    f"{len(lacking):,} images have none: {examples(self.ids[lacking[:6]].tolist())}. "
                    "Give the sizes "
                    "with --image-sizes: a folder of images or of VOC XML, or a table of image_id, "
                    "width and height."
                )
        return sizes

    @property
    def in_pixels(self) -> bool:
        return self.sizes is not None or not any(boxes.relative for boxes in self.all)

    def carry(self, name: str) -> bool:
        values: list[str | None] = [None] * len(self.ids)
        keys = {key for image in self._images for key in image if loose(key) == loose(name)}
        for key in sorted(keys, key=lambda key: key != name)[:1]:
            values = [None if image.get(key) is None else str(image_id(image[key])) for image in self._images]
        for boxes, numbers in reversed(list(zip(self.all, self._numbers, strict=True))):
            if field := boxes.side.named(name):
                keys.add(field.name)
                own = [*per_image.values_of(boxes, field.name, f"--by {field.name}"), None]
                values = [
                    own[number] if value is None else value
                    for value, number in zip(values, numbers, strict=True)
                ]
        if keys:
            texts = Strings.of(value or "" for value in values)
            self._carried[SLICE + name] = Strings(texts.values, texts.offsets, texts.lengths == 0)
        return bool(keys)

    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        start, stop = shard.bounds(len(self.ids))
        numbers = [each[start:stop] for each in self._numbers]
        widths = [self._box_bytes(boxes) for boxes in self.all]
        loads = zip(self.all, numbers, widths, strict=True)
        each = (boxes.grouping.counts_of(own) * width for boxes, own, width in loads)
        nbytes = offsets_of(sum(each, np.full(stop - start, BOX_BYTES)))
        cuts = np.append(run_starts(nbytes[:-1] // plan.bytes), stop - start)
        if plan.rows:
            cuts = np.union1d(cuts, np.arange(0, stop - start, plan.rows))
        streams = [
            boxes.grouping.read(boxes.table, self._columns(boxes), own, cuts, plan, width)
            for boxes, own, width in zip(self.all, numbers, widths, strict=True)
        ]
        for (first, last), *reads in zip(pairwise(cuts.tolist()), *streams, strict=True):
            size = int(nbytes[last] - nbytes[first])
            yield Pending(last - first, size, partial(self._load, slice(start + first, start + last), reads))

    def _columns(self, boxes: Boxes) -> list[str]:
        chosen = (names for role, names in boxes.side.chosen.items() if role not in ("image", "length"))
        columns = [name for names in chosen for name in ([names] if isinstance(names, str) else names)]
        return list(dict.fromkeys(columns + ([] if boxes.truth else self.passed)))

    def _box_bytes(self, boxes: Boxes) -> int:
        stored = (boxes.table.nbytes or 0) // max(boxes.table.count_rows(), 1)
        if boxes.has("mask"):
            return BOX_BYTES + stored + boxes.mask_bytes // max(boxes.table.count_rows(), 1)
        return 2 * BOX_BYTES + stored if self.passed and not boxes.truth else BOX_BYTES

    def _load(self, rows: slice, reads: Sequence[Callable[[], Columns]]) -> Batch:
        columns: Columns = {"id": self.ids[rows], "skipped": np.zeros(rows.stop - rows.start, np.int64)}
        columns |= take(self._carried, rows)
        sizes = np.full((rows.stop - rows.start, 2), np.nan) if self.sizes is None else self.sizes[rows]
        for boxes, classes, numbers, read in zip(self.all, self.classes, self._numbers, reads, strict=True):
            counts, prefix = boxes.grouping.counts_of(numbers[rows]), TRUE * boxes.truth
            found, own = _nothing(boxes), read()
            if own:
                found, valid = checked(
                    boxes, classes, own, partial(np.repeat, sizes, counts, axis=0), self.skip
                )
                passed = {OWN + name: own[name] for name in ([] if boxes.truth else self.passed)}
                found |= passed if valid is None else take(passed, np.flatnonzero(valid))
                if valid is not None:
                    columns["skipped"] += (dropped := Ragged.from_lengths(valid, counts).sums(~valid))
                    counts = counts - dropped
            if self.truth and classes.constant is not None:
                found["class"] = np.full(counts.sum(), classes.constant)
            offsets = offsets_of(counts)
            columns |= {prefix + role: Ragged(values, offsets) for role, values in found.items()}
        if self.sizes is not None:
            columns["size"] = sizes
        batch = Batch(columns, np.arange(rows.start, rows.stop), {"id": self._locate})
        return batch.counting("skipped", columns["skipped"].sum()) if self.skip else batch

    def _locate(self, position: int) -> str:
        return f"{self.detections.file.name}, image {self.ids[position : position + 1].tolist()[0]!r}"


def _nothing(boxes: Boxes) -> Columns:
    """The columns of no boxes."""
    columns: Columns = {"box": np.zeros((0, 4)), INDEX: np.zeros(0, np.int64)}
    return columns | {
        role: np.zeros(0, kind) for role, kind in (("scores", float), ("class", int)) if boxes.has(role)
    }
