"""Data that a Python caller passes: arrays, tensors, lists and dicts of them."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalcli import limits
from evalcli.columns import Column, to_host
from evalcli.errors import InputError, examples
from evalcli.formats.arrays.table import BFLOAT16, Allocate, ArrayTable, Held, Member, as_column, common_shape
from evalcli.formats.entities.values import as_records
from evalcli.formats.table import ARRAY, Request, Table
from evalcli.formats.values import by_key, flattened, is_number, scalars
from evalcli.ragged import Array, Ragged

CUDA = 2  # DLPack's device type


class Listed(Member):
    """An array for each row, joined only a piece at a time."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self.arrays, self.rows = arrays, len(arrays)
        self.nbytes = sum(array.nbytes for array in arrays)
        self.dtype = np.result_type(*{array.dtype for array in arrays if array.size} or {arrays[0].dtype})
        self.shape = reduce(common_shape, {array.shape for array in arrays})
        uneven = self.shape[0] is None and None not in self.shape[1:]
        self.ragged = uneven and isinstance(arrays[0], np.ndarray)
        if not self.ragged:
            self.breaks = [row for row in range(1, self.rows) if arrays[row].shape != arrays[row - 1].shape]

    def read(self, start: int, stop: int, allocate: Allocate) -> Column:
        arrays = [array.astype(self.dtype, copy=False) for array in self.arrays[start:stop]]
        if not self.ragged:
            return arrays[0][None] if len(arrays) == 1 else np.stack(arrays)
        return Ragged.from_lengths(as_column(np.concatenate(arrays)), np.array([len(row) for row in arrays]))


def open_memory(source: Any, request: Request) -> Table:
    if _has_tensor_cells(source):  # which Arrow does not take
        source = source.reset_index(drop=not any(source.index.names)).to_dict("list")
    is_series = hasattr(source, "__array__") and not hasattr(source, "columns")  # offers a stream too
    if hasattr(source, "__arrow_c_stream__") and not is_series:
        from evalcli.formats.arrow.table import FrameTable

        return FrameTable(source, request.name)
    if "boxes" in request.contents:
        from evalcli.formats.boxes.coco import CocoTable, is_coco_value
        from evalcli.formats.boxes.dense import with_encoded_masks

        if is_coco_value(source, request):
            return CocoTable.of(source, request)
        source = with_encoded_masks(source, request.name, request.masks, _array_or_none)
    source = as_records(source) if "entities" in request.contents else source
    if isinstance(source, list | tuple) and source and hasattr(source[0], "getpixel"):  # Pillow's images
        source = [np.asarray(image) for image in source]
    source = np.asarray(source)[None] if hasattr(source, "getpixel") else source
    return ArrayTable(request.name, "memory", members_of(source, request.name))


def _has_tensor_cells(source: Any) -> bool:
    """Whether it is a pandas frame with an array of several axes in a cell."""
    if not (hasattr(source, "iloc") and hasattr(source, "columns") and len(source)):
        return False
    return any(getattr(cell, "ndim", 0) > 1 for cell in source.iloc[0])


def members_of(source: Any, name: str) -> dict[str, Member]:
    if isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source):
        source = by_key(source)
    columns = source if isinstance(source, Mapping) else {ARRAY: source}
    members: dict[str, Member] = {}
    for key, values in columns.items():
        members |= _members(str(key), values, name if key == ARRAY else f"{name}[{key!r}]")
    return members


def _members(key: str, values: Any, where: str) -> dict[str, Member]:
    if isinstance(values, Ragged):
        return {key: Held(values)}
    if _is_array(values):
        values = _array(values, where)
        if key != ARRAY and values.size == max(values.shape[:1], default=1):
            values = to_host(
                values
            )  # one number a row may be an id or a slice, which the CPU pairs and groups
        if not values.dtype.hasobject:
            return {key: Held(values if values.ndim else values.reshape(1))}
        values = values.tolist() if values.ndim else values.item()
    if not _is_list(values):
        found = type(values).__name__
        raise InputError(f"{where} is a {found}; expected a path, an array, a list or a table.")
    if len(values) and all(_is_array(row) for row in values):
        arrays = [_array(row, where) for row in values]
        ranks = {array.ndim for array in arrays}
        if len(ranks) == 1 and ranks != {0} and all(array.dtype.kind in "biuf" for array in arrays):
            return {key: Listed(arrays)}
    return {name: Held(column) for name, column in _columns(key, list(values), where, 0).items()}


def plain_array(value: Any, empty: bool = False) -> Array | None:
    """An array or a CPU tensor of numbers as a column, at once; None for whatever takes more than that."""
    try:
        array = value if type(value) is np.ndarray else value.detach().numpy()
    except (AttributeError, TypeError, RuntimeError):
        return None
    usable = array.dtype.kind in "biuf" and array.dtype.isnative and array.itemsize <= 8
    return array if usable and (empty or (array.ndim and len(array))) else None


def _is_array(value: Any) -> bool:
    return (hasattr(value, "__dlpack__") or hasattr(value, "__array__")) and not isinstance(value, np.generic)


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _array(value: Any, where: str) -> Any:
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise InputError(f"{where} is a masked array. Fill its masked places with an ignored value first.")
    if hasattr(value, "detach"):  # a torch tensor, which may carry a gradient or a type that NumPy lacks
        value = value.detach()
        value = value.float() if str(value.dtype) == "torch.bfloat16" else value
    try:
        if hasattr(value, "__cuda_array_interface__") or _device(value) == CUDA:
            import cupy

            return cupy.from_dlpack(value)
        array: Array = np.asarray(value) if hasattr(value, "__array__") else np.from_dlpack(value)
    except ImportError as error:
        fix = "Install evalcli[cuda12] or evalcli[cuda13], or move it to the CPU"
        raise InputError(f"{where} is on a GPU. {fix}.") from error
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise InputError(f"{where} cannot be read as an array: {error}") from error
    return array.view(BFLOAT16) if array.dtype.name == "bfloat16" else array


def _array_or_none(value: Any, where: str) -> Any:
    return _array(value, where) if _is_array(value) else None


def _device(value: Any) -> int | None:
    try:
        return int(value.__dlpack_device__()[0])
    except (AttributeError, TypeError):  # Arrow has the method, and refuses it for lists, text and nulls
        return None


def _columns(key: str, rows: list[Any], where: str, depth: int) -> dict[str, Column]:
    """Python values as a column, or as dotted columns where they hold dicts."""
    limits.check(depth, limits.NESTING, "levels of nesting", where)
    types = set(map(type, rows))
    if all(map(is_number, types)):
        return {key: scalars(rows)}
    if any(hasattr(kind, "__array__") or hasattr(kind, "__dlpack__") for kind in types):
        rows = [_array(row, where).tolist() if _is_array(row) else row for row in rows]
        rows = [row.item() if isinstance(row, np.generic) else row for row in rows]
    rows = [row if row == row else None for row in rows]  # pandas writes NaN for any missing value
    present = [row for row in rows if row is not None]
    if present and all(map(_is_list, present)):
        lists = flattened(rows)
        inner = _columns(key, lists.values, where, depth + 1)
        return {name: _lists(replace(lists, values=values)) for name, values in inner.items()}
    if present and all(isinstance(row, Mapping) for row in present):
        columns: dict[str, Column] = {}
        for part, values in by_key(rows).items():
            columns |= _columns(str(part) if key == ARRAY else f"{key}.{part}", values, where, depth + 1)
        return columns
    if any(_is_list(row) or isinstance(row, Mapping | bytes | set) for row in present):
        found = examples({type(row): row for row in reversed(present)}.values())
        raise InputError(f"{where} holds {found}; expected numbers, text or lists, all alike.")
    return {key: scalars(rows)}


def _lists(lists: Ragged) -> Column:
    """As an array, if they hold numbers and are equally long."""
    values, lengths = lists.values, lists.lengths
    if isinstance(values, np.ndarray) and lengths.min() == lengths.max() > 0:
        return values.reshape(len(lengths), lengths[0], *values.shape[1:])
    return lists
