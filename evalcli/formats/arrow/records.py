"""Columns as Arrow data, on their way out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from evalcli.columns import Column, to_host
from evalcli.errors import InputError
from evalcli.ragged import Array, Nullable, Ragged, Rows, Strings


class Records(Struct, frozen=True, eq=False):
    """Whole rows with the types that their file gave them: the `ROWS` column."""

    table: Any  # pyarrow.Table

    @classmethod
    def of(cls, columns: Mapping[str, Column]) -> "Records":
        """Columns side by side. Those inside `Records` give way where a name is taken."""
        import pyarrow as pa

        given = {name for name, column in columns.items() if not isinstance(column, Records)}
        arrays: dict[str, Any] = {}
        for name, column in columns.items():
            if not isinstance(column, Records):
                arrays[name] = to_arrow(column)
                continue
            inner = column.table.column_names
            for key, array in zip(inner, column.table.columns, strict=True):
                renamed = key
                while renamed in given or renamed in arrays or (renamed != key and renamed in inner):
                    renamed += "_input"
                arrays[renamed] = array
        return cls(pa.Table.from_arrays(list(arrays.values()), names=list(arrays)))

    @staticmethod
    def concat(parts: Sequence["Records"]) -> "Records":
        return Records(concat_tables([part.table for part in parts]))

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def __getitem__(self, rows: Rows) -> "Records":
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            return Records(self.table.slice(start, max(stop - start, 0)))
        return Records(self.table.take(to_arrow(np.flatnonzero(rows) if rows.dtype == bool else rows)))

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling a slice would copy all the buffers that it views.
        return Records, (self[np.arange(len(self))].table,)

    @property
    def nbytes(self) -> int:
        return size_of(self.table)

    def tolist(self) -> list[dict[str, Any]]:
        return list(self.table.to_pylist())


def size_of(data: Any) -> int:
    """The bytes of a pyarrow table or batch."""
    try:
        return int(data.nbytes)
    except TypeError:  # older versions cannot measure views
        return int(data.get_total_buffer_size())


def concat_tables(tables: Sequence[Any]) -> Any:
    """Tables end to end, in types wide enough for all of them."""
    import pyarrow as pa

    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    types: dict[str, Any] = {}
    for schema in dict.fromkeys(table.schema.remove_metadata() for table in tables):
        for field in schema:
            types[field.name] = _wider(types.get(field.name, field.type), field.type)
    try:
        widened = [
            table.cast(pa.schema([(name, types[name]) for name in table.column_names]), safe=False)
            for table in tables
        ]
    except pa.ArrowException as error:
        raise InputError(f"The rows to write do not have the same columns throughout: {error}") from error
    return pa.concat_tables(widened, promote_options="default")


def plain_type(kind: Any) -> Any:
    """That of a dictionary's values. Any other type as it is."""
    return kind.value_type if hasattr(kind, "index_type") else kind


def _wider(first: Any, second: Any) -> Any:
    import pyarrow as pa

    if first != second:
        first, second = plain_type(first), plain_type(second)
    if first == second:
        return first
    if hasattr(first, "value_field") and hasattr(second, "value_field"):
        return pa.large_list(_wider(first.value_type, second.value_type))
    try:
        schemas = [pa.schema([("", first)]), pa.schema([("", second)])]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


def to_arrow(column: Column) -> Any:
    """Built from buffers, since `pyarrow.array` would import pandas."""
    import pyarrow as pa

    if isinstance(column, Ragged):
        valid = None if column.missing is None else buffer_of(~column.missing)
        buffers = [valid, buffer_of(np.asarray(column.offsets, np.int64))]
        if isinstance(column, Strings):
            buffers.append(buffer_of(column.values))
            return pa.Array.from_buffers(pa.large_string(), len(column), buffers)
        values = to_arrow(column.values)
        return pa.Array.from_buffers(pa.large_list(values.type), len(column), buffers, children=[values])
    if isinstance(column, Nullable):
        buffers = [buffer_of(~column.missing), buffer_of(column.values)]
        return pa.Array.from_buffers(pa.from_numpy_dtype(column.values.dtype), len(column), buffers)
    array = np.ascontiguousarray(to_host(column))
    if array.ndim > 1:
        rows, width = array.shape[:2]
        flat = array.reshape(rows * width, *array.shape[2:])
        if not width:  # Parquet has no fixed-size list of nothing
            return to_arrow(Ragged(flat, np.zeros(rows + 1, np.int64)))
        values = to_arrow(flat)
        return pa.Array.from_buffers(pa.list_(values.type, width), rows, [None], children=[values])
    if array.dtype.kind in "UTO":
        return to_arrow(Strings.of(map(str, array.tolist())))
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), [None, buffer_of(array)])


def buffer_of(array: Array) -> Any:
    """As Arrow stores it, with flags as bits."""
    import pyarrow as pa

    packed = np.packbits(array, bitorder="little") if array.dtype == bool else np.ascontiguousarray(array)
    return pa.py_buffer(packed)
