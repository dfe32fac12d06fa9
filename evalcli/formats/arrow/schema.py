"""The columns that an Arrow schema offers, with what pandas, Spark and Hugging Face note about them."""

import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
from msgspec.structs import replace

from evalcli import limits
from evalcli.errors import InputError
from evalcli.formats.table import Field, Kind, Shape

LIST_VIEWS = pa.ListViewType | pa.LargeListViewType
LISTS = pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.MapType | LIST_VIEWS
SPARK_VECTOR = ["type", "size", "indices", "values"]
Names: TypeAlias = tuple[str, ...]


class Leaf(NamedTuple):
    field: Field
    path: Names  # the top-level column, then struct fields
    parquet: range  # the Parquet columns that must be decoded for it


def leaves(schema: Any, where: str) -> dict[str, Leaf]:
    limits.check(len(schema), limits.COLUMNS, "columns", where)
    features = _get(_note(schema, b"huggingface"), "info", "features")
    indexes = _get(_note(schema, b"pandas"), "index_columns")
    indexes = indexes if isinstance(indexes, list) else []
    found: dict[str, Leaf] = {}
    first = 0
    for column in schema:
        # An index that was given a name holds ids or labels as often as not, so it only gets the flag.
        is_index = column.name.startswith("__index_level_") or column.name in indexes
        for leaf in _walk(column.type, (column.name,), (), first, _get(features, column.name), where):
            if leaf.field.name in found:
                raise InputError(f"{where} has two columns named {leaf.field.name!r}. Rename one.")
            field = replace(leaf.field, is_index=True) if is_index else leaf.field
            found[field.name] = leaf._replace(field=field)
        first += _width(column.type)
    if not found:
        raise InputError(f"{where} has no columns.")
    return found


def _note(schema: Any, key: bytes) -> Any:
    try:
        return json.loads((schema.metadata or {})[key])
    except (KeyError, ValueError, RecursionError):
        return None


def _get(note: Any, *keys: str) -> Any:
    for key in keys:
        note = note.get(key) if isinstance(note, dict) else None
    return note


def _width(type: Any) -> int:
    if isinstance(type, pa.BaseExtensionType):
        return _width(type.storage_type)
    return sum(_width(type.field(index).type) for index in range(type.num_fields)) or 1


def is_spark_vector(type: Any) -> bool:
    if not isinstance(type, pa.StructType) or [field.name for field in type] != SPARK_VECTOR:
        return False
    parts = [field.type for field in type]
    return all(map(pa.types.is_integer, parts[:2])) and all(isinstance(part, LISTS) for part in parts[2:])


def _walk(type: Any, path: Names, shape: Shape, first: int, feature: Any, where: str) -> Iterator[Leaf]:
    limits.check(len(path) + len(shape), limits.NESTING, "levels of nesting", where)
    whole = range(first, first + _width(type))
    name = ".".join(path)
    if isinstance(type, pa.FixedShapeTensorType):
        order = type.permutation or range(len(type.shape))
        shape += tuple(type.shape[axis] for axis in order)
        yield Leaf(Field(name, _kind(type.value_type), shape, stored=_name(type.value_type)), path, whole)
    elif isinstance(type, pa.BaseExtensionType) and type.extension_name != "arrow.uuid":
        for leaf in _walk(type.storage_type, path, shape, first, feature, where):
            yield leaf._replace(parquet=whole)
    elif isinstance(type, pa.DictionaryType):
        yield from _walk(type.value_type, path, shape, first, feature, where)
    elif isinstance(type, LISTS):
        size, feature = _list_feature(feature)
        size = type.list_size if isinstance(type, pa.FixedSizeListType) else size
        for leaf in _walk(type.field(0).type, path, (*shape, size), first, feature, where):
            yield leaf._replace(parquet=whole) if isinstance(type, pa.MapType) else leaf
    elif is_spark_vector(type):
        yield Leaf(Field(name, "float", (*shape, None), stored="Spark vector"), path, whole)
    elif isinstance(type, pa.StructType):
        for field in type:
            # Hugging Face stores a sequence of dicts as a dict of sequences.
            within = _get(feature, "feature", field.name) if _get(feature, "_type") == "Sequence" else None
            inner = _get(feature, field.name) if within is None else [within]
            yield from _walk(field.type, (*path, field.name), shape, first, inner, where)
            first += _width(field.type)
    else:
        size = math.prod(filter(None, shape))
        limits.check(size, limits.PIXELS_PER_IMAGE, f"values a row in {name!r}", where)
        names = _get(feature, "names") if _get(feature, "_type") == "ClassLabel" else None
        class_names = tuple(map(str, names)) if isinstance(names, list) and names else None
        yield Leaf(Field(name, _kind(type), shape, class_names, stored=_name(type)), path, whole)


def _list_feature(feature: Any) -> tuple[int | None, Any]:
    """The length that a Hugging Face feature promises for a list, and the feature of its values."""
    if isinstance(feature, list):
        return None, feature[0] if feature else None
    shape = _get(feature, "shape")
    if isinstance(shape, list) and shape:  # Array2D to Array5D
        return shape[0] if isinstance(shape[0], int) and shape[0] > 0 else None, {"shape": shape[1:]}
    return None, _get(feature, "feature")


def _name(type: Any) -> str:
    return {"halffloat": "float16", "float": "float32", "double": "float64"}.get(str(type), str(type))


def _kind(type: Any) -> Kind:
    types = pa.types
    if types.is_floating(type) or types.is_decimal(type) or types.is_null(type):
        return "float"
    if types.is_integer(type) or types.is_duration(type):
        return "int"
    if types.is_boolean(type):
        return "bool"
    if types.is_interval(type) or types.is_nested(type):
        return "other"
    if "string" in str(type) or types.is_temporal(type) or isinstance(type, pa.BaseExtensionType):
        return "text"
    return "bytes" if "binary" in str(type) else "other"
