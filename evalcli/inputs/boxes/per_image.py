"""Columns of a table of boxes that have one value for each image."""

import re
from collections.abc import Iterator

import numpy as np

from evalcli.columns import Column, factorize
from evalcli.errors import InputError
from evalcli.inputs.boxes.grouping import Grouping, image_id
from evalcli.inputs.boxes.layout import BoxSide
from evalcli.names import folded
from evalcli.ragged import Array

_VIDEO = re.compile("(video|sequence|seq|clip|camera|cam|scene)(id|name|idx|index|path|file)?")


def refuse_shared_frames(boxes: BoxSide) -> None:
    """Frame 1 of one video is not frame 1 of the next."""
    side, frame = boxes.side, str(boxes.side.chosen.get("image"))
    if "image" in side.overrides or not folded(frame).startswith("frame"):
        return
    advice = (
        f" The images were told apart by {frame!r} alone. Save an image_id made of both columns, or pass "
        f"{side.flag} image={frame} if they are one image."
    )
    for field in side.scalars("int", "text"):
        if _VIDEO.fullmatch(folded(field.name)):
            values_of(boxes, field.name, f"column {field.name!r}", advice)


def values_of(boxes: BoxSide, name: str, called: str, advice: str = "") -> list[str | None]:
    """The one value that a column has in each of an input's images. Messages call it `called`."""
    field, values = boxes.file.fields[name], dict[int, str]()
    if field.shape or field.kind in ("bytes", "other"):
        raise InputError(
            f"{boxes.file.name}: {called} holds lists or bytes; expected one value for each image."
        )
    for column, numbers in _numbered(boxes, name):
        codes, distinct = factorize(column)
        texts = [str(image_id(value)) for value in distinct.tolist()]
        for pair in np.unique(numbers * len(texts) + codes).tolist():
            number, text = pair // len(texts), texts[pair % len(texts)]
            if values.setdefault(number, text) != text:
                raise InputError(
                    f"{boxes.file.name}: {called} is both {values[number]!r} and {text!r} in image "
                    f"{boxes.grouping.ids[number]!r}; expected one value for each image.{advice}"
                )
    return [values.get(number) or None for number in range(len(boxes.grouping.ids))]


def _numbered(boxes: BoxSide, name: str) -> Iterator[tuple[Column, Array]]:
    """A column piece by piece, with the number of each row's image. Rows that hold no box count too."""
    grouping, table = boxes.grouping, boxes.table
    if boxes.nested and boxes.file.count_rows() == len(grouping.ids):
        grouping, table = Grouping(grouping.ids, np.ones(len(grouping.ids), np.int64)), boxes.file
    return ((columns[name], numbers) for columns, numbers in grouping.numbered(table, [name]))
