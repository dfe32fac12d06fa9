"""The rows that the --output of nms gets: indices, COCO results, or the input's own rows."""

import json
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalcli.columns import Column, Columns, flat, to_host
from evalcli.errors import examples
from evalcli.formats.boxes.coco import CocoTable
from evalcli.formats.boxes.table import FilePerImage
from evalcli.formats.table import ARRAY, RECORD, ROWS
from evalcli.inputs.boxes.batches import OWN
from evalcli.inputs.boxes.classes import Catalogue, ClassReader
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.boxes.tables import Unnested, lists_like
from evalcli.inputs.reading import Resolver
from evalcli.kernels.detection.geometry import CORNER_NAMES, NAMES, to_xywh, to_xyxy
from evalcli.ragged import Array, Strings
from evalcli.samples import INDEX, Boxes, Instances, Output
from evalcli.settings.nms import NmsSettings


def kept_rows(
    resolver: Resolver,
    settings: NmsSettings,
    models: Sequence[BoxSide],
    classes: Sequence[ClassReader],
    catalogue: Catalogue,
) -> tuple[Output, list[str]]:
    """The output, and the columns that it needs the batches to pass on."""
    path, fused = str(settings.output), settings.method == "wbf"
    if len(models) == 1 and not fused:
        return _own_rows(path, models[0], classes[0], settings.geometry)
    coco, readers = path.lower().endswith(".json"), classes[: len(models)]
    whole = coco and not fused and all(isinstance(boxes.file, CocoTable) for boxes in models)
    names, ids = {**catalogue.declared, **catalogue.others}, {}
    if coco and catalogue.declared:  # COCO's tools take ids alone
        names, ids = {}, dict(zip(catalogue.others, count(max(catalogue.declared) + 1)))
    elif not (catalogue.others or any(each.named for each in readers)):
        names = {}
    if ids:
        listed = examples(f"{catalogue.others[key]}={id}" for key, id in ids.items())
        resolver.warnings.append(f"In {path}, the classes that have no category id get new ones: {listed}.")
    classed = any(boxes.has("class") for boxes in models)
    rows = PooledRows(settings.geometry, coco, whole, fused, classed, names, ids)
    place = CORNER_NAMES if settings.geometry == "rotated" else NAMES["xyxy"]
    empty = {name: np.zeros(0) for name in ("image_id", *place, "score")}
    return Output(path, rows, "coco" if coco else "table", empty), [RECORD] * whole


def _own_rows(path: str, boxes: BoxSide, classes: ClassReader, geometry: str) -> tuple[Output, list[str]]:
    ending, file, table, chosen = path[path.rfind(".") :].lower(), boxes.file, boxes.table, boxes.side.chosen
    own, empty = list[str](), dict[str, Column]()
    if ending == ".json":
        own = [RECORD] * isinstance(file, CocoTable)
    elif ending != ".npy":
        if ARRAY not in file.fields and not isinstance(file, FilePerImage):
            own = [ROWS]
        if own and isinstance(table, Unnested):  # but for stored images, which would be repeated for each box
            table.lists |= lists_like(file, min(table.lists & file.fields.keys()))
            own = [name for name, field in file.fields.items() if field.kind not in ("bytes", "other")]
        empty = {name: column[:0] for name, column in table.read(own, 1).items()} if own else {}
        empty = empty or {
            name: np.zeros(0)
            for name in (
                file.fields
                if own
                else ["image_id", *(CORNER_NAMES if geometry == "rotated" else NAMES[boxes.format])]
            )
        }
    added = {role for role in ("scores", "class") if boxes.has(role) and (not own or role in boxes.others)}
    added |= set() if own and "image" in chosen else {"image"}
    class_column = str(chosen.get("class") or chosen.get("box"))
    score_name = str(chosen["scores"]) if own and chosen.get("scores") in file.fields else "score"
    place = None if "class" in chosen else boxes.packed.get("class")
    rows = KeptRows(
        geometry,
        ending,
        own,
        added,
        score_name,
        class_column,
        place,
        classes,
        empty | {"index": np.zeros(0, np.int64)},
    )
    passed = [] if ending == ".npy" else own + [class_column] * ("class" in added)
    return Output(path, rows, "coco" if ending == ".json" else "table", rows.empty), passed


class KeptRows(Struct, frozen=True):
    geometry: str
    ending: str
    own: list[str]  # the input's columns, if they are written as they are
    added: set[str]  # the roles that those lack
    score_name: str
    class_column: str
    class_place: int | None  # in the box's own column
    classes: ClassReader
    empty: Columns

    def __call__(self, batch: Instances, samples: Columns) -> Columns:
        kept, boxes = samples["kept"], batch.found
        if not len(kept.values):
            return self.empty

        def values(name: str) -> Column:
            return boxes.columns[name].values[kept.values]

        if self.ending == ".npy":
            return {"index": values(INDEX)}
        columns: Columns = {name: values(OWN + name) for name in self.own}
        scores = samples["new_score"].values if "new_score" in samples else None
        if RECORD in columns:
            return columns if scores is None else columns | {"score": scores}
        scores = to_host(values("scores")) if scores is None and "scores" in self.added else scores
        classes = self._classes(values(OWN + self.class_column)) if "class" in self.added else None
        images: Columns = {"image_id": batch.ids[kept.owners()]}
        if self.ending == ".json":
            classes = np.zeros(len(kept.values), np.int64) if classes is None else classes
            columns = images | {"category_id": classes} | _coco_place(boxes, kept.values) | {"score": scores}
            columns |= _further(self.geometry, boxes, kept.values)
        else:
            columns = (images if "image" in self.added else {}) | columns
            columns |= {} if self.own else _place(boxes, kept.values, boxes.format, values("box"))
            columns |= {} if scores is None else {self.score_name: scores}
            columns |= {"class": classes, "index": values(INDEX)}
            columns |= {} if self.own else _further(self.geometry, boxes, kept.values)
        return {name: column for name, column in columns.items() if column is not None}

    def _classes(self, column: Column) -> Column:
        """The input's own names or ids, whatever the labels call them."""
        if self.class_place is not None:
            column = flat(column).reshape(len(column), -1)[:, self.class_place]
        if self.classes.named:
            return column
        column = column if isinstance(column, Strings) else flat(column).reshape(-1)
        return to_host(replace(self.classes, ids=None, offset=0).read(column, str)[0])


class PooledRows(Struct, frozen=True):
    """Of an ensemble or a fusion, whose classes are those of the result."""

    geometry: str
    coco: bool
    whole: bool  # whether COCO's records keep all their keys
    fused: bool
    classed: bool
    names: Mapping[int, str]  # by key, if they are written in place of ids
    ids: Mapping[int, int]  # for the keys that are none

    def __call__(self, batch: Instances, samples: Columns) -> Columns:
        kept, boxes = samples["kept"], batch.found
        if not len(rows := kept.values):
            return {}
        keys = boxes.values("class")[rows].astype(np.int64)
        for key, id in self.ids.items():
            keys[keys == key] = id
        classes = Strings.of(self.names.get(key, str(key)) for key in keys.tolist()) if self.names else keys
        further = {} if self.whole else _further(self.geometry, boxes, rows)
        scores = samples["new_score"].values if "new_score" in samples else boxes.values("scores")[rows]
        xyxy = samples["new_box"].values if self.fused else to_xyxy(boxes.xywh[rows], "xywh")
        columns: Columns = {RECORD: boxes.columns[OWN + RECORD].values[rows]} if self.whole else {}
        columns["image_id"] = batch.ids[kept.owners()]
        if self.coco:
            place = {"bbox": to_xywh(xyxy, "xyxy")} if self.fused else _coco_place(boxes, rows)
            return (
                columns
                | {"category_id": classes}
                | ({} if self.whole else place)
                | {"score": scores}
                | further
            )
        columns |= (
            _place(boxes, rows, "xyxy", xyxy)
            | {"score": scores}
            | ({"class": classes} if self.classed else {})
        )
        origin = {"model": boxes.values("model")[rows] + 1, "index": boxes.values(INDEX)[rows]}
        return columns | ({} if self.fused else origin) | further


def _place(boxes: Boxes, rows: Array, format: str, upright: Array) -> Columns:
    """The corners of rotated boxes, or else the `upright` ones' numbers."""
    if "corners" in boxes.columns:
        return dict(zip(CORNER_NAMES, boxes.corners[rows].T, strict=True))
    return dict(zip(NAMES[format], upright.T, strict=True))


def _further(geometry: str, boxes: Boxes, rows: Array) -> Columns:
    """The masks or keypoints that were scored, as COCO's results hold them."""
    if geometry == "keypoints":
        points = boxes.values("keypoints")[rows]
        return {"keypoints": np.dstack([points, np.ones(points.shape[:2])]).reshape(len(rows), -1)}
    if geometry != "segm":
        return {}
    masks = zip(
        boxes.values("mask_shape")[rows].tolist(), boxes.columns["mask"].values[rows].tolist(), strict=True
    )
    return {
        "segmentation": Strings.of(json.dumps({"size": size, "counts": counts}) for size, counts in masks)
    }


def _coco_place(boxes: Boxes, rows: Array) -> Columns:
    bbox = {"bbox": boxes.read_as(boxes.format, rows)}
    return bbox | ({"poly": boxes.corners[rows]} if "corners" in boxes.columns else {})
