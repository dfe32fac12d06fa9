"""COCO's polygons and run-length encodings, as compressed counts."""

from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from evalcli import limits
from evalcli.columns import Column, Columns, concat_column, is_list
from evalcli.errors import InputError
from evalcli.formats.boxes.coco_records import unwrap_rles
from evalcli.formats.boxes.rle import checked_shape, drawn, library
from evalcli.kernels.detection.masks import measure
from evalcli.ragged import Array, Ragged, Strings


class Rle(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


_DECODER = msgspec.json.Decoder(Rle | list[list[float] | float] | None)


def read_masks(column: Column, given: Column | None, sizes: Array) -> tuple[Columns, dict[int, str]]:
    """The masks with their shapes, areas and boxes, and what is wrong with each row that has none.

    `column` is COCO's `segmentation` as JSON or as polygons, or its `counts` beside their `given` shapes.
    `sizes` is each row's image as (width, height), NaN where unknown.
    """
    images = np.nan_to_num(sizes[:, ::-1], nan=-1).astype(np.int64)
    shapes, masks = _compressed(column, given)
    faults: dict[int, str] = {}
    if len(rows := np.flatnonzero(shapes[:, 0] < 0)):
        encoded, listed = [], [None] * len(rows) if given is None else given[rows].tolist()
        for row, value, size, image in zip(
            rows.tolist(), _values(column[rows]), listed, images[rows].tolist(), strict=True
        ):
            try:
                shapes[row], counts = _compress(value, size, image)
            except InputError:
                raise
            except (ValueError, TypeError, OverflowError, RecursionError, msgspec.DecodeError) as error:
                faults[row], counts = str(error).rstrip("."), b""
            encoded.append(counts)
        places = np.arange(len(masks))
        places[rows] = len(masks) + np.arange(len(rows))
        more = Strings.from_lengths(
            np.frombuffer(b"".join(encoded), np.uint8), np.array([*map(len, encoded)])
        )
        masks = more if len(more) == len(masks) else concat_column([masks, more])[places]
    fits = (shapes > 0).all(axis=1) & (shapes.prod(axis=1, dtype=float) <= limits.PIXELS_PER_IMAGE)
    areas, boxes = measure(masks, shapes * fits[:, None])
    differs = (images[:, 0] > 0) & (shapes != images).any(axis=1)
    for row in np.flatnonzero(differs | (areas < 0)).tolist():
        faults.setdefault(
            row,
            f"its size is {shapes[row].tolist()}, but the image's height and width are {images[row].tolist()}"
            if differs[row]
            else f"its counts are not the runs of a mask of size {shapes[row].tolist()}",
        )
    return {"mask": masks, "mask_shape": shapes, "mask_area": areas, "mask_box": boxes}, faults


def _is_text(column: Column) -> bool:
    return isinstance(column, Strings) or (
        is_list(column) and getattr(column.values, "dtype", None) == np.uint8
    )


def _compressed(column: Column, given: Column | None) -> tuple[Array, Strings]:
    """The shapes and counts of the rows that are compressed already. The others have the shape -1."""
    if _is_text(column) and given is None and (found := unwrap_rles(column)):
        return found
    if _is_text(column) and given is not None:
        if isinstance(given, Ragged) and (given.lengths == 2).all():
            given = given.values.reshape(-1, 2)
        if isinstance(given, np.ndarray) and given.shape[1:] == (2,) and given.dtype.kind in "iu":
            return given.astype(np.int64), Strings(column.values, column.offsets)
    return np.full((len(column), 2), -1), Strings(np.zeros(0, np.uint8), np.zeros(len(column) + 1, np.int64))


def _values(column: Column) -> list[Any]:
    if not _is_text(column):
        return list(column.tolist())
    data = column.values.tobytes()
    return [data[start:stop] for start, stop in pairwise(column.offsets.tolist())]


def _compress(value: Any, size: Any, image: list[int]) -> tuple[Any, bytes]:
    """One mask's height and width, and its counts."""
    if size is None and isinstance(value, bytes):
        value = _DECODER.decode(value)
        if isinstance(value, Rle):
            size, value = value.size, value.counts.encode() if isinstance(value.counts, str) else value.counts
    if size is None:
        return image, _draw(value, image).to_dict()["counts"]
    shape = checked_shape(size)
    if isinstance(value, bytes):
        return shape, value
    if min(value, default=0) < 0 or sum(value) != shape[0] * shape[1]:
        raise ValueError(f"its counts are not the runs of a mask of size {list(shape)}")
    return shape, library().from_counts(value, shape).to_dict()["counts"]


def _draw(polygons: list[Any] | None, image: list[int]) -> Any:
    if not polygons:
        raise ValueError("it is missing or empty")
    if image[0] < 0:
        raise ValueError("polygons need the image's width and height. Pass --image-sizes")
    return drawn(polygons if isinstance(polygons[0], list) else [polygons], checked_shape(image))
