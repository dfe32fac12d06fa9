"""Images as checked segments and their overlaps. Values become segments once counted, which spares a pass."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from evalcli import kernels
from evalcli.errors import InputError, shorten
from evalcli.inputs.batch import Batch
from evalcli.inputs.panoptic.classes import UNKNOWN, VOID, Classes, spans
from evalcli.inputs.panoptic.pixels import Arrays, Pngs, runs
from evalcli.kernels.groups import group, sums
from evalcli.ragged import Array
from evalcli.samples import ON_VOID, UNLISTED, Scenes, Segments

_MANY_CELLS = 1 << 14


class Regions(NamedTuple):
    """The distinct values in each image of one side."""

    images: Array
    categories: Array  # zeros in a PNG
    ids: Array
    pixels: Array


class Segmenter(Struct, frozen=True):
    """Turns one side's regions into segments."""

    reader: Pngs | Arrays
    classes: Classes
    merge_stuff: bool
    mapping: Mapping[int, int] = {}
    crowd_instance: int | None = None
    stated_areas: bool = False
    allow_mismatch: bool = False

    def __call__(self, batch: Batch, regions: Regions) -> tuple[Segments, Array, Array]:
        """The segments, each region's row among them, and each image's count of mismatches."""
        if isinstance(self.reader, Pngs):
            listed, rows = self._listed(batch, regions)
        else:
            listed, rows = self._numbered(batch, regions), np.arange(len(regions.ids))
        mismatches = np.append(regions.images[rows == UNLISTED], listed.images[listed.pixels == 0])
        segments, places = self._joined(listed)
        # The two negative marks index the end, and so stay as they are.
        rows = np.append(places, [UNLISTED, ON_VOID])[rows]
        return segments, rows, np.bincount(mismatches, minlength=len(batch))

    def _numbered(self, batch: Batch, regions: Regions) -> Segments:
        images, categories, ids, pixels = regions
        classes = self._classes(batch, images, categories)
        crowd = self.classes.things[classes] & (ids == self.crowd_instance)
        return Segments(images, classes, ids, pixels, pixels.astype(np.float64), crowd)

    def _listed(self, batch: Batch, regions: Regions) -> tuple[Segments, Array]:
        role = self.reader.role
        records, images = batch[role].values, batch[role].owners()
        ids, count = records["id"], len(records)
        _, keys = group(np.append(images, regions.images), np.append(ids, regions.ids))
        by_key = np.full(len(keys), UNLISTED)
        by_key[keys[:count]] = np.arange(count)
        rows = np.where(regions.ids == 0, ON_VOID, by_key[keys[count:]])
        pixels = sums(rows[rows >= 0], regions.pixels[rows >= 0], count)
        if not self.allow_mismatch:
            self._check_agreement(batch, regions, rows, pixels)
        crowd, areas = records["crowd"] & (role == "label"), pixels.astype(np.float64)
        if self.stated_areas:
            areas = np.where(np.isnan(records["area"]) | crowd, areas, records["area"])
            for at in np.flatnonzero((areas < 1) & (pixels > 0))[:1]:
                fault = f"segment {ids[at]} has the area {areas[at]:g}, and {pixels[at]:,} pixels in the PNG"
                advice = "To go by the pixels, pass --areas pixels."
                raise InputError(f"{batch.where(role, images[at])}: {fault}. {advice}", "--areas pixels")
        classes = self._classes(batch, images, records["category"])
        return Segments(images, classes, ids, pixels, areas, crowd), rows

    def _check_agreement(self, batch: Batch, regions: Regions, rows: Array, pixels: Array) -> None:
        role = self.reader.role
        listed, files = batch[role], batch[f"{role}:png"]
        advice = " To score it as panopticapi does, pass --on-mismatch allow." * (role == "label")
        for at in np.flatnonzero(rows == UNLISTED)[:1]:
            image, id = int(regions.images[at]), int(regions.ids[at])
            if int.from_bytes(id.to_bytes(3, "little")) in listed[image : image + 1].values["id"]:
                advice = " It is there with red and blue swapped, as OpenCV saves an RGB array."
            raise InputError(
                f"{files[image]} has {regions.pixels[at]:,} pixels of the segment id {id}, which is not "
                f"among the segments_info of {batch.where(role, image)}.{advice}"
            )
        for at in np.flatnonzero(pixels == 0)[:1]:
            image, id = listed.locate(int(at))[0], listed.values["id"][at]
            fault = f"lists the segment id {id}, which no pixel of {files[image]} has"
            raise InputError(f"{batch.where(role, image)} {fault}.{advice}")

    def _classes(self, batch: Batch, images: Array, categories: Array) -> Array:
        role, mapped = self.reader.role, categories
        if self.mapping:
            mapped = np.array([self.mapping.get(id, id) for id in categories.tolist()], np.int64)
        classes = self.classes.places(mapped)
        for at in np.flatnonzero(classes == UNKNOWN)[:1]:
            id = int(mapped[at])
            remedy = f"--void {spans(sorted([id, *(self.classes.void or ())]))}"
            advice = f"If it is not to be scored, pass {remedy}"
            if id != categories[at]:
                advice = f"--prediction-map made it from {categories[at]}"
            elif role == "prediction":
                advice += "; if the model numbers the classes in its own way, --prediction-map OLD=NEW"
            expected = f"one of the things and stuff, {shorten(spans(self.classes.ids))}"
            fault = f"a {role}'s class is {id}; expected {expected}"
            raise InputError(f"{batch.where(role, images[at])}: {fault}. {advice}.")
        return classes

    def _joined(self, listed: Segments) -> tuple[Segments, Array]:
        """In order, without void, and with stuff merged; and the row that each of `listed` becomes."""
        kept = np.flatnonzero(listed.classes != VOID)
        images, classes, ids, pixels, areas, crowd = (column[kept] for column in listed)
        merged = self.merge_stuff & ~self.classes.things[classes] & ~crowd
        first, rows = group(images, classes, np.where(merged, -1, kept))
        places = np.full(len(listed.ids), ON_VOID)
        places[kept] = rows
        pixels, areas = sums(rows, pixels, len(first)), sums(rows, areas, len(first))
        return Segments(images[first], classes[first], ids[first], pixels, areas, crowd[first]), places


class SceneReader(Struct, frozen=True):
    labels: Segmenter
    predictions: Segmenter

    def __call__(self, batch: Batch) -> Scenes:
        backend, parts = kernels.select(), []
        for first, labels, predictions in runs(batch, self.labels.reader, self.predictions.reader):
            flat = [side.values.reshape(len(side.values), -1) for side in (labels, predictions)]
            image, true, predicted, count = backend.confusion(flat[0], flat[1], 0, None)
            values = *labels.split(true), *predictions.split(predicted)
            if len(count) > _MANY_CELLS and len(flat[0]) == 1:  # a photo is refused before others pile up
                self._scenes(batch.take(slice(first, first + 1)), image, count, *values)
            parts.append((image + first, count, *values))
        return self._scenes(batch, *map(np.concatenate, zip(*parts, strict=True)))

    def _scenes(self, batch: Batch, images: Array, shared: Array, *values: Array) -> Scenes:
        """From each pair of values that meet: its image, its pixels, and each side's category and id."""
        sides = []
        for segmenter, own in ((self.labels, values[:2]), (self.predictions, values[2:])):
            first, places = group(images, *own)
            regions = Regions(images[first], own[0][first], own[1][first], sums(places, shared, len(first)))
            segments, rows, mismatched = segmenter(batch, regions)
            sides.append((segments, rows[places], mismatched))
        (truth, true, mismatched), (found, predicted, _) = sides
        first, places = group(true, predicted)
        return batch.typed(
            Scenes,
            truth=truth,
            found=found,
            pairs=(true[first], predicted[first]),
            shared=sums(places, shared, len(first)),
            void=sums(images[true == ON_VOID], shared[true == ON_VOID], len(batch)),
            mismatched=mismatched,
        )
