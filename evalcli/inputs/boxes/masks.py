"""COCO's polygons and run-length encodings, as compressed counts."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import msgspec
import numpy as np

from evalcli import limits
from evalcli.columns import Column, Columns, concat_column, is_list
from evalcli.formats.boxes.coco_records import Segmentations, unwrap
from evalcli.formats.boxes.rle import as_column, checked_polygons, checked_shape
from evalcli.kernels.detection.drawing import FAR, compress, draw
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
    found = _plain(column, given)
    shapes, faults = found.sizes, dict[int, str]()
    drawn = np.flatnonzero((found.polygons.lengths > 0) & _fit(images) & _are_near(found.polygons))
    shapes[drawn] = images[drawn]
    counted = np.flatnonzero(_add_up(found.runs, shapes))
    made = [(drawn, draw(found.polygons[drawn], shapes[drawn])), (counted, compress(found.runs[counted]))]
    unsure = (shapes[:, 0] < 0) | (found.runs.lengths > 0)
    unsure[counted] = False
    if len(rows := np.flatnonzero(unsure)):
        made += _one_by_one(rows, column, given, images, shapes, faults)
    masks = _replaced(found.counts, made)
    fits = _fit(shapes)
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


def _plain(column: Column, given: Column | None) -> Segmentations:
    """The rows that can be read all at once."""
    if _is_text(column) and given is None:
        return unwrap(column)
    found = Segmentations.none(len(column))
    if _is_text(column):
        if isinstance(given, Ragged) and (given.lengths == 2).all():
            given = given.values.reshape(-1, 2)
        if isinstance(given, np.ndarray) and given.shape[1:] == (2,) and given.dtype.kind in "iu":
            return found._replace(sizes=given.astype(np.int64), counts=Strings(column.values, column.offsets))
    elif given is None and is_list(column):
        polygons = column if is_list(column.values) else Ragged(column, np.arange(len(column) + 1))
        numbers, lengths = polygons.values.values, polygons.values.lengths
        if type(numbers) is np.ndarray and numbers.ndim == 1 and lengths.all() and not (lengths % 2).any():
            parts = polygons.values.with_values(np.ascontiguousarray(numbers, np.float64))
            return found._replace(polygons=polygons.with_values(parts))
    return found


def _fit(shapes: Array) -> Array:
    heights, widths = shapes.T.astype(float)
    return np.asarray((heights > 0) & (widths > 0) & (heights * widths <= limits.PIXELS_PER_IMAGE))


def _are_near(polygons: Ragged) -> Array | bool:
    near = abs(polygons.values.values) < FAR
    return bool(near.all()) or polygons.sums(polygons.values.sums(~near)) == 0


def _add_up(runs: Ragged, shapes: Array) -> Array:
    """Flags the rows whose runs are those of a mask of their shape."""
    sound = runs.sums((runs.values < 0) | (runs.values > limits.PIXELS_PER_IMAGE)) == 0
    return np.asarray(sound & _fit(shapes) & (runs.sums(runs.values) == shapes[:, 0] * shapes[:, 1]))


def _replaced(masks: Strings, made: Sequence[tuple[Array, Strings]]) -> Strings:
    """With others in some of its rows."""
    places, count = np.arange(len(masks)), len(masks)
    for rows, own in made:
        if len(rows) == len(masks):
            return own
        places[rows], count = count + np.arange(len(rows)), count + len(rows)
    return masks if count == len(masks) else concat_column([masks, *(own for _, own in made)])[places]


def _one_by_one(
    rows: Array, column: Column, given: Column | None, images: Array, shapes: Array, faults: dict[int, str]
) -> list[tuple[Array, Strings]]:
    """Rows and their masks. Their `shapes` are filled in, or their `faults`."""
    forms: dict[str, dict[int, Any]] = {"counts": {}, "runs": {}, "polygons": {}}
    sizes = [None] * len(rows) if given is None else given[rows].tolist()
    for row, value, size, image in zip(
        rows.tolist(), _values(column[rows]), sizes, images[rows].tolist(), strict=True
    ):
        try:
            shapes[row], form, content = _parse(value, size, image)
            forms[form][row] = content
        except (ValueError, TypeError, OverflowError, RecursionError, msgspec.DecodeError) as error:
            faults[row] = str(error).rstrip(".")
    counts, runs, polygons = (list(own.values()) for own in forms.values())
    lengths = [np.fromiter(map(len, own), np.int64) for own in (counts, runs)]
    masks = (
        Strings.from_lengths(np.frombuffer(b"".join(counts), np.uint8), lengths[0]),
        compress(Ragged.from_lengths(np.fromiter(chain.from_iterable(runs), np.int64), lengths[1])),
        draw(as_column(polygons), shapes[list(forms["polygons"])]),
    )
    return [(np.fromiter(own, np.int64), made) for own, made in zip(forms.values(), masks, strict=True)]


def _values(column: Column) -> list[Any]:
    if not _is_text(column):
        return list(column.tolist())
    data = column.values.tobytes()
    return [data[start:stop] for start, stop in pairwise(column.offsets.tolist())]


def _parse(value: Any, size: Any, image: list[int]) -> tuple[tuple[int, int], str, Any]:
    """One mask's height and width, its form, and its checked content."""
    if size is None and isinstance(value, bytes):
        value = _DECODER.decode(value)
        if isinstance(value, Rle):
            size, value = value.size, value.counts.encode() if isinstance(value.counts, str) else value.counts
    if size is None:
        if not value:
            raise ValueError("it is missing or empty")
        if image[0] < 0:
            raise ValueError("polygons need the image's width and height. Pass --image-sizes")
        shape = checked_shape(image)
        return shape, "polygons", checked_polygons(value if isinstance(value[0], list) else [value])
    shape = checked_shape(size)
    if isinstance(value, bytes):
        return shape, "counts", value
    if min(value, default=0) < 0 or sum(value) != shape[0] * shape[1]:
        raise ValueError(f"its counts are not the runs of a mask of size {list(shape)}")
    return shape, "runs", value
