"""Arrow arrays as columns. Buffers are viewed directly, since `to_numpy` would import pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from evalcli import limits
from evalcli.columns import Column, is_list
from evalcli.errors import InputError
from evalcli.formats.arrays.table import nested
from evalcli.formats.arrow.schema import LIST_VIEWS, LISTS, Leaf, is_spark_vector
from evalcli.formats.failures import damaged
from evalcli.formats.values import texts
from evalcli.ragged import Array, Ragged, Strings, offsets_of, ranges

WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}  # for `take`


def leaf_column(array: Any, leaf: Leaf, where: str) -> Column:
    """One leaf of a top-level column."""
    if leaf.field.kind == "other":
        raise InputError(f"{where}: {leaf.field.name!r} holds {leaf.field.stored}; expected numbers or text.")
    column = to_column(contiguous(array), leaf.path[1:], where)
    return column if leaf.field.kind in ("text", "bytes") else _fixed(column, leaf.field.shape)


def contiguous(array: Any) -> Any:
    """A chunked array as a plain one, not copied if it has one chunk."""
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def to_column(array: Any, path: Sequence[str] = (), where: str = "") -> Column:
    type = array.type
    if isinstance(type, pa.BaseExtensionType):
        return _extension(array, path, where)
    if isinstance(type, pa.DictionaryType):
        plain = WITHOUT_VIEWS.get(type.value_type)
        values = array.dictionary if plain is None else array.dictionary.cast(plain)
        return to_column(values.take(array.indices), path, where)
    if isinstance(type, pa.FixedSizeListType):
        return _fixed_lists(array, path, where)
    if isinstance(type, LISTS):
        return _lists(array, path, where)
    if isinstance(type, pa.StructType):
        if is_spark_vector(type):
            return _spark_vectors(array, where)
        return to_column(array.flatten()[type.get_field_index(path[0])], path[1:], where)
    if pa.types.is_null(type):
        return np.full(len(array), np.nan)
    if pa.types.is_decimal(type):
        # Through text, because the direct cast is not correctly rounded.
        return to_column(array.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_duration(type):
        return to_column(array.view(pa.int64()))
    if pa.types.is_boolean(type):
        return _with_nan(_flags(array, 1), nulls(array))
    if pa.types.is_integer(type) or pa.types.is_floating(type):
        letter = "f" if pa.types.is_floating(type) else "i" if pa.types.is_signed_integer(type) else "u"
        return _with_nan(_view(array, 1, f"{letter}{type.byte_width}", len(array)), nulls(array))
    binary = "binary" in str(type)
    if type not in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        array = array.cast(pa.large_binary() if binary else pa.large_string())
    text = Strings.from_arrow(array)
    return _emptied((Ragged if binary else Strings)(text.values, text.offsets, text.missing))


def nulls(array: Any) -> Array | None:
    return ~_flags(array, 0) if array.null_count else None


def _flags(array: Any, buffer: int) -> Array:
    if not len(array):
        return np.zeros(0, bool)
    first, bit = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[first:]
    return np.unpackbits(packed, count=bit + len(array), bitorder="little")[bit:].view(bool)


def _view(array: Any, buffer: int, dtype: str, count: int) -> Array:
    if not len(array):
        return np.zeros(count, dtype)
    view = np.frombuffer(array.buffers()[buffer], dtype, count, array.offset * np.dtype(dtype).itemsize)
    return view if view.flags.aligned else view.copy()


def _with_nan(values: Array, missing: Array | None) -> Array:
    if missing is None:
        return values
    values = values.astype(values.dtype if values.dtype.kind == "f" else np.float64)
    values[missing] = np.nan
    return values


def _emptied(column: Ragged) -> Ragged:
    """Arrow lets a null row hold values."""
    if column.missing is None or not column.lengths[column.missing].any():
        return column
    lengths = np.where(column.missing, 0, column.lengths)
    values = column.values[ranges(column.offsets[:-1], lengths)]
    return type(column)(values, offsets_of(lengths), column.missing)


def _lists(array: Any, path: Sequence[str], where: str) -> Ragged:
    index = "i8" if isinstance(array.type, pa.LargeListType | pa.LargeListViewType) else "i4"
    missing = nulls(array)
    if isinstance(array.type, LIST_VIEWS):
        lengths = _view(array, 2, index, len(array))
        lengths = lengths if missing is None else np.where(missing, 0, lengths)
        return Ragged(to_column(array.flatten(), path, where), offsets_of(lengths), missing)
    offsets = _view(array, 1, index, len(array) + 1).astype(np.int64)
    values = array.values.slice(offsets[0], offsets[-1] - offsets[0])
    return _emptied(Ragged(to_column(values, path, where), offsets - offsets[0], missing))


def _fixed_lists(array: Any, path: Sequence[str], where: str) -> Column:
    rows, size = len(array), array.type.list_size
    values = to_column(array.values.slice(array.offset * size, rows * size), path, where)
    if isinstance(values, np.ndarray):
        return _with_nan(values.reshape(rows, size, *values.shape[1:]), nulls(array))
    return _emptied(Ragged(values, np.arange(rows + 1) * size, nulls(array)))


def _fixed(column: Column, shape: Sequence[int | None]) -> Column:
    """Lists as array axes, where their lengths are those that the file promises."""
    if not is_list(column) or not any(shape):
        return column
    values = _fixed(column.values, shape[1:])
    if shape[0] and isinstance(values, np.ndarray) and (column.lengths == shape[0]).all():
        return values.reshape(len(column), shape[0], *values.shape[1:])
    return Ragged(values, column.offsets, column.missing)


def _extension(array: Any, path: Sequence[str], where: str) -> Column:
    type = array.type
    if type.extension_name == "arrow.uuid":
        return texts(array.to_pylist())
    column = to_column(array.storage, path, where)
    if not isinstance(type, pa.FixedShapeTensorType):
        return column
    if not isinstance(column, np.ndarray):
        return nested(column.values, (len(array), *type.shape))
    order = type.permutation or range(len(type.shape))
    tensors = column.reshape(len(array), *type.shape).transpose(0, *(axis + 1 for axis in order))
    return np.ascontiguousarray(tensors)


def _spark_vectors(array: Any, where: str) -> Ragged:
    kinds, sizes, indices, values = (to_column(part) for part in array.flatten())
    sparse = kinds == 0
    if not sparse.any():
        return Ragged(values.values, values.offsets, nulls(array))
    if not (sizes[sparse] >= 0).all() or (indices.lengths != np.where(sparse, values.lengths, 0)).any():
        raise damaged(where, "a sparse vector lacks its size or some of its indices")
    lengths = np.where(sparse, sizes, values.lengths).astype(np.int64)
    if not ((indices.values >= 0) & (indices.values < np.repeat(lengths, indices.lengths))).all():
        raise damaged(where, "a sparse vector has an index beyond its size")
    limits.check(int(lengths.max()), limits.CLASSES, "values in one sparse vector", where)
    limits.check(int(lengths.sum()), limits.EXPANDED_VALUES, "values in one batch of sparse vectors", where)
    offsets = offsets_of(lengths)
    places = ranges(np.zeros_like(lengths), values.lengths)
    places[np.repeat(sparse, values.lengths)] = indices.values
    dense = np.zeros(offsets[-1])
    dense[np.repeat(offsets[:-1], values.lengths) + places] = values.values
    return Ragged(dense, offsets, nulls(array))
