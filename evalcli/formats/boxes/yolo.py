"""A split of a YOLO data set. Its images define it, and those without a label file have no objects."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalcli.errors import InputError, examples
from evalcli.formats.boxes.table import Objects
from evalcli.formats.boxes.text import BoxTextTable
from evalcli.formats.boxes.yolo_manifest import Manifest, label_file
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.table import Request

_WHOLE = re.compile(r"[0-9]+\.0*|[0-9]\.[0-9]+e\+0[0-9]")  # as programs write a float


class YoloDataSet(BoxTextTable):
    format = "YOLO data set"
    declared = True

    def __init__(self, listing: Listing, request: Request) -> None:
        manifest = Manifest(listing.files[0])
        names, self.split_name = manifest.classes(), request.split or "val"
        self.split = manifest.split(self.split_name)
        pictures = sorted(self.split.images)
        ids, labels = _ids(pictures), list(map(label_file, pictures))
        present = {
            folder.child(name) for folder in {file.parent for file in labels} for name in _texts_in(folder)
        }
        labelled = [place for place, file in enumerate(labels) if file in present]
        if not labelled:
            fault = f"none of the {len(pictures):,} images of {self.split_name} has a label file"
            raise InputError(f"{self.split.images[pictures[0]]}: {fault}, such as {labels[0]}.")
        self._kept: dict[int, list[int]] = {}  # of the files that repeat a line, the places of the others
        self._repeats: dict[int, int] = {}
        self._beyond: set[int] = set()
        files, stems = [labels[place] for place in labelled], [ids[place] for place in labelled]
        super().__init__(listing.source.name, files, stems, replace(request, keypoints=manifest.keypoints()))
        self.categories, self.lists_empty = dict(enumerate(names)), True
        self.pictures, self.sources = pictures, self.split.sources
        # Numbers where a folder of the label files would give them, so that ties go the same way.
        numbered = all(key.isascii() and key.isdecimal() and key == str(int(key[:18])) for key in ids)
        self.images = [
            {"id": int(key) if numbered else key, "file_name": os.path.basename(file.name)}
            for key, file in zip(ids, pictures, strict=True)
        ]
        self._account(len(present.difference(labels, self.sources)))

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

    def parse_file(self, index: int) -> Objects:
        names, numbers, masks = super().parse_file(index)
        rows = np.asarray(numbers, np.float64).reshape(-1, self.shapes.width + 1)
        firsts: dict[tuple[Any, ...], int] = {}
        for place, (name, row) in enumerate(zip(names, rows.tolist(), strict=True)):
            if not name.isdecimal() and not _WHOLE.fullmatch(name):
                where = f"{self.files[index]}, line {super()._line(index, place)}"
                raise InputError(f"{where}: the class is {name!r}; expected its place in names, from 0.")
            if min(row[:4]) < -0.01 or max(row[:4]) > 1.01:
                self._beyond.add(index)
            firsts.setdefault((name, *row), place)
        if len(firsts) == len(names):
            return Objects(names, rows, masks)
        self._kept[index], self._repeats[index] = list(firsts.values()), len(names) - len(firsts)
        kept = np.array(self._kept[index])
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


def _texts_in(folder: Location) -> list[str]:
    return [name for name, _ in folder.entries() if name.endswith(".txt")] if folder.is_folder() else []


def _ids(pictures: Sequence[Location]) -> list[str]:
    """Stems, as a run names its files. Images that share one keep their folders and endings."""
    stems = [os.path.splitext(os.path.basename(file.name))[0] for file in pictures]
    uses, root = Counter(stems), os.path.commonpath([os.path.abspath(file.parent.path) for file in pictures])
    return [
        stem if uses[stem] == 1 else os.path.relpath(file.path, root).replace(os.sep, "/")
        for stem, file in zip(stems, pictures, strict=True)
    ]
