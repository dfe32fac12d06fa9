"""The rows that --output gets: indices, COCO results, or the input's own rows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from evalcli.columns import Column, Columns, flat, to_host
from evalcli.formats.box_table import FilePerImage
from evalcli.formats.coco import RECORD, CocoTable
from evalcli.formats.table import ARRAY, ROWS
from evalcli.inputs.boxes.geometry import NAMES, to_xywh
from evalcli.inputs.boxes.grouping import INDEX
from evalcli.inputs.boxes.source import OWN, BoxSource
from evalcli.inputs.boxes.tables import Unnested, lists_like
from evalcli.inputs.source import Batch
from evalcli.ragged import Strings

if TYPE_CHECKING:
    from evalcli.formats.writers import Writer


class KeptRows:
    """It asks the source for the further columns that it needs."""

    def __init__(self, path: str, source: BoxSource) -> None:
        self.source, self.boxes = source, source.detections
        self.ending = os.path.splitext(path)[1].lower()
        file, chosen = self.boxes.file, self.boxes.side.chosen
        self.own: list[str] = []  # the input's columns, if they are written as they are
        if self.ending == ".json":
            self.own = [RECORD] * isinstance(file, CocoTable)
        elif self.ending != ".npy" and ARRAY not in file.fields and not isinstance(file, FilePerImage):
            self.own = self._unnested() if self.boxes.nested else [ROWS]
        self.class_column = str(chosen.get("class") or chosen.get("box")) if self.boxes.has("class") else None
        if self.ending != ".npy":
            source.passed = [*self.own, *filter(None, [self.class_column])]

    def _unnested(self) -> list[str]:
        """Every column, but for stored images and the like, which would be repeated for each box."""
        file, table = self.boxes.file, self.boxes.table
        assert isinstance(table, Unnested)
        table.lists |= lists_like(file, min(table.lists & file.fields.keys()))
        return [name for name, field in file.fields.items() if field.kind not in ("bytes", "other")]

    @contextmanager
    def open(self, path: str) -> Iterator["Writer"]:
        from evalcli.formats.coco_writer import open_coco_writer
        from evalcli.formats.writers import open_writer

        with (open_coco_writer if self.ending == ".json" else open_writer)(path) as writer:
            writer.write(self._nothing)  # so that a file without rows has its columns
            yield writer

    @cached_property
    def _nothing(self) -> Columns:
        index = {"index": np.zeros(0, np.int64)}
        if self.ending in (".npy", ".json"):
            return index
        if self.own:
            head = self.boxes.table.read(self.own, 1)
            if head:
                return {name: column[:0] for name, column in head.items()} | index
        names = self.boxes.file.fields if self.own else ["image_id", *NAMES[self.boxes.format]]
        return {name: np.zeros(0) for name in names} | index

    def rows(self, batch: Batch, samples: Columns) -> Columns:
        kept = samples["kept"]
        if not len(kept.values):
            return self._nothing

        def values(name: str) -> Column:
            return batch[name].values[kept.values]

        if self.ending == ".npy":
            return {"index": values(INDEX)}
        chosen, images = self.boxes.side.chosen, kept.owners()
        columns: Columns = {name: values(OWN + name) for name in self.own}
        scores = samples["new_score"].values if "new_score" in samples else None
        if RECORD in columns:
            return columns if scores is None else columns | {"score": scores}

        def absent(role: str) -> bool:
            return self.boxes.has(role) and (not self.own or role in self.boxes.others)

        if scores is None and absent("scores"):
            scores = to_host(values("scores"))
        classes = self._classes(values(f"{OWN}{self.class_column}")) if absent("class") else None
        if self.ending == ".json":
            boxes = to_xywh(values("box"), self.boxes.format)
            if self.boxes.relative and "size" in batch:
                boxes *= np.tile(batch["size"], 2)[images]
            classes = np.zeros(len(boxes), np.int64) if classes is None else classes
            columns = {
                "image_id": batch["id"][images],
                "category_id": classes,
                "bbox": boxes,
                "score": scores,
            }
        else:
            if not (self.own and "image" in chosen):
                columns = {"image_id": batch["id"][images]} | columns
            if not self.own:
                columns |= dict(zip(NAMES[self.boxes.format], values("box").T, strict=True))
            name = (
                str(chosen.get("scores"))
                if self.own and chosen.get("scores") in self.boxes.file.fields
                else "score"
            )
            columns |= {name: scores} if scores is not None else {}
            columns |= {"class": classes, "index": values(INDEX)}
        return {name: column for name, column in columns.items() if column is not None}

    def _classes(self, column: Column) -> Column:
        """The input's own names or ids, whatever the labels call them."""
        reader = self.source.classes[0]
        if "class" not in self.boxes.side.chosen:
            column = flat(column).reshape(len(column), -1)[:, self.boxes.packed["class"]]
        if reader.named:
            return column
        column = column if isinstance(column, Strings) else flat(column).reshape(-1)
        return to_host(replace(reader, ids=None).read(column, str)[0])
