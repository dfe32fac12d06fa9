"""A split of a YOLO data set. Its images define it, and those without a label file have no objects."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalcli.columns import Column
from evalcli.doubts import doubt
from evalcli.errors import InputError, examples
from evalcli.formats.boxes.lines import lines, read, split
from evalcli.formats.boxes.table import Objects, Skeleton, stem_ids
from evalcli.formats.boxes.text import BoxTextTable
from evalcli.formats.boxes.yolo_manifest import Manifest, label_file
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.table import Request
from evalcli.kernels.digest import digest
from evalcli.ragged import Array
from evalcli.result import Doubt

_BEYOND = 0.01  # the edge, as far as Ultralytics lets a label reach
_WHOLE = re.compile(r"[0-9]+\.0*|[0-9]\.[0-9]+e\+0[0-9]")  # as programs write a float


class YoloDataSet(BoxTextTable):
    format = "YOLO data set"
    declared = True

    def __init__(self, listing: Listing, request: Request) -> None:
        manifest = Manifest(listing.files[0])
        names, self.split_name = manifest.classes(), request.split or "val"
        self.split = manifest.split(self.split_name)
        pictures = sorted(self.split.images)
        ids, (labels, present) = _ids(pictures), self._label_files(pictures)
        labelled = [place for place, file in enumerate(labels) if file in present]
        self._kept: dict[int, list[int]] = {}  # of the files that repeat a line, the places of the others
        self._repeats: dict[int, int] = {}
        self._beyond: set[int] = set()
        files, stems = [labels[place] for place in labelled], [ids[place] for place in labelled]
        points, width = manifest.keypoint_shape()
        super().__init__(listing.source.name, files, stems, replace(request, keypoints=points * width))
        if self.shapes.posed:
            self.skeleton = Skeleton(manifest.keypoint_names(points), (), points, manifest.sigmas(points))
        self.categories, self.lists_empty = dict(enumerate(names)), True
        self.pictures, self.sources = pictures, list(self.split.parts)
        self.images = [
            {"id": key, "file_name": os.path.basename(file.name)}
            for key, file in zip(stem_ids(ids), pictures, strict=True)
        ]
        unused = present.difference(labels, self.sources)
        self._account(len(unused))
        unlabelled = {picture for picture, file in zip(pictures, labels, strict=True) if file not in present}
        self.doubts = [*manifest.doubts, *self._doubt_backgrounds(unlabelled, unused)]

    def _label_files(self, pictures: Sequence[Location]) -> tuple[list[Location], set[Location]]:
        """Each image's, and the text files of their folders: by Ultralytics' rule, or else by darknet's."""
        for folder in ("images", "JPEGImages", None):
            labels = [label_file(picture, folder) for picture in pictures]
            present = {file for parent in {file.parent for file in labels} for file in _texts_in(parent)}
            if not present.isdisjoint(labels):
                return labels, present
        fault = f"none of the {len(pictures):,} images of {self.split_name} has a label file"
        raise InputError(
            f"{self.split.images[pictures[0]]}: {fault}, such as {label_file(pictures[0], 'images')}."
        )

    def _doubt_backgrounds(self, unlabelled: set[Location], unused: set[Location]) -> Iterator[Doubt]:
        """Of images whose labels seem to be misplaced, and not absent."""
        for source, own in self.split.parts.items():
            if own and unlabelled.issuperset(own):
                yield doubt("data-set", f"No image of {source} has a label file, so all count as background.")
        spellings = (os.path.basename(file.name).lower() for file in unlabelled)
        wanted = {f"{name}.txt" for full in spellings for name in (full, os.path.splitext(full)[0])}
        if misnamed := sorted(file.name for file in unused if os.path.basename(file.name).lower() in wanted):
            fault = (
                f"Label files such as {examples(misnamed, 3)} are not named exactly as their images' stems"
            )
            yield doubt("data-set", f"{fault}, so those images count as background.")

    def _account(self, unused: int) -> None:
        self.passed_over += Counter(
            {
                "label files without an image in the split": unused,
                "repeated lines": sum(self._repeats.values()),
            }
        )
        for files, text in (
            (self._repeats, "repeat a line, which counts once, as in Ultralytics"),
            (self._beyond, "have boxes beyond 0 to 1. They were scored; Ultralytics leaves such images out"),
        ):
            if files:
                shown = examples(str(self.files[index]) for index in sorted(files))
                self.warnings.append(f"{len(files):,} label files {text}: {shown}.")

    def _is_usual(self, counts: Array, columns: Sequence[Column]) -> bool:
        names, *values = columns
        box, files = np.array(values[: self.shapes.length]), np.repeat(np.arange(len(counts)), counts)
        within = box.min(initial=0) >= -_BEYOND and box.max(initial=0) <= 1 + _BEYOND
        lines = np.sort(digest(files, *values))
        return bool(within and (lines[1:] != lines[:-1]).all()) and all(
            map(str.isdecimal, names.factorize()[1].tolist())
        )

    def parse_file(self, index: int) -> Objects:
        names, numbers, masks = super().parse_file(index)
        rows = np.asarray(numbers, np.float64).reshape(-1, self.shapes.width + 1)
        boxes = set[tuple[Any, ...]]()
        for place, (name, row) in enumerate(zip(names, rows.tolist(), strict=True)):
            if not name.isdecimal() and not _WHOLE.fullmatch(name):
                where = f"{self.files[index]}, line {super()._line(index, place)}"
                raise InputError(f"{where}: the class is {name!r}; expected its place in names, from 0.")
            if min(box := row[: self.shapes.length]) < -_BEYOND or max(box) > 1 + _BEYOND:
                self._beyond.add(index)
            boxes.add((name, *row))
        # Polygons that differ can have one extent, so equal boxes only say that the lines need a look.
        if len(boxes) == len(names) or len(firsts := _first_places(self.files[index])) == len(names):
            return Objects(names, rows, masks)
        self._kept[index], self._repeats[index] = firsts, len(names) - len(firsts)
        kept = np.array(firsts)
        return Objects([names[place] for place in kept], rows[kept], masks and masks[kept])

    def _line(self, index: int, place: int) -> int:
        return super()._line(index, self._kept[index][place] if index in self._kept else place)

    def sized_images(self) -> list[dict[str, Any]]:
        from evalcli.formats.images.photos import image_size

        sized = []
        for image, file in zip(self.images, self.pictures, strict=True):
            try:
                sized.append(image | dict(zip(("width", "height"), image_size(file), strict=True)))
            except InputError as error:
                advice = "Its size is needed: mend or remove it, or give all the sizes with --image-sizes."
                raise InputError(f"{self.split.images[file]}: {error} {advice}") from error
        return sized


def _first_places(file: Location) -> list[int]:
    """Of the lines that repeat no earlier one."""
    firsts: dict[tuple[Any, ...], int] = {}
    for place, (_, fields) in enumerate(lines(read(file))):
        name, values, difficult = split(fields)
        firsts.setdefault((name, difficult, *values), place)
    return list(firsts.values())


def _texts_in(folder: Location) -> list[Location]:
    entries = folder.entries() if folder.is_folder() else []
    return [folder.child(name) for name, _ in entries if name.lower().endswith(".txt")]


def _ids(pictures: Sequence[Location]) -> list[str]:
    """Stems, as a run names its files. Images that share one keep their folders and endings."""
    stems = [os.path.splitext(os.path.basename(file.name))[0] for file in pictures]
    uses, root = Counter(stems), os.path.commonpath([file.parent.absolute for file in pictures])
    return [
        stem if uses[stem] == 1 else os.path.relpath(file.path, root).replace(os.sep, "/")
        for stem, file in zip(stems, pictures, strict=True)
    ]
