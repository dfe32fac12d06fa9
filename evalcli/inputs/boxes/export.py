"""The rows that the --output of nms gets: indices, COCO results, or the input's own rows."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalcli.columns import Column, Columns, flat, to_host
from evalcli.formats.boxes.coco import CocoTable
from evalcli.formats.boxes.table import FilePerImage
from evalcli.formats.table import ARRAY, RECORD, ROWS
from evalcli.inputs.boxes.batches import OWN
from evalcli.inputs.boxes.classes import ClassReader
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.inputs.boxes.tables import Unnested, lists_like
from evalcli.kernels.detection.geometry import NAMES
from evalcli.ragged import Strings
from evalcli.samples import INDEX, Instances, Output


def kept_rows(path: str, boxes: BoxSide, classes: ClassReader) -> tuple[Output, list[str]]:
    """The output, and the columns that it needs the batches to pass on."""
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
            name: np.zeros(0) for name in (file.fields if own else ["image_id", *NAMES[boxes.format]])
        }
    added = {role for role in ("scores", "class") if boxes.has(role) and (not own or role in boxes.others)}
    added |= set() if own and "image" in chosen else {"image"}
    class_column = str(chosen.get("class") or chosen.get("box"))
    score_name = str(chosen["scores"]) if own and chosen.get("scores") in file.fields else "score"
    place = None if "class" in chosen else boxes.packed.get("class")
    rows = KeptRows(
        ending, own, added, score_name, class_column, place, classes, empty | {"index": np.zeros(0, np.int64)}
    )
    passed = [] if ending == ".npy" else own + [class_column] * ("class" in added)
    return Output(path, rows, "coco" if ending == ".json" else "table", rows.empty), passed


class KeptRows(Struct, frozen=True):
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
            bbox = boxes.read_as(boxes.format, kept.values)
            columns = images | {"category_id": classes, "bbox": bbox, "score": scores}
        else:
            columns = (images if "image" in self.added else {}) | columns
            columns |= {} if self.own else dict(zip(NAMES[boxes.format], values("box").T, strict=True))
            columns |= {} if scores is None else {self.score_name: scores}
            columns |= {"class": classes, "index": values(INDEX)}
        return {name: column for name, column in columns.items() if column is not None}

    def _classes(self, column: Column) -> Column:
        """The input's own names or ids, whatever the labels call them."""
        if self.class_place is not None:
            column = flat(column).reshape(len(column), -1)[:, self.class_place]
        if self.classes.named:
            return column
        column = column if isinstance(column, Strings) else flat(column).reshape(-1)
        return to_host(replace(self.classes, ids=None, offset=0).read(column, str)[0])
