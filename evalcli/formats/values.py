"""Python values as columns, whether a caller, JSON or a CSV cell gave them. None is a missing value."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np

from evalcli.columns import Column
from evalcli.ragged import Array, Ragged, Strings, offsets_of


def is_number(kind: type) -> bool:
    return issubclass(kind, int | float | np.number | np.bool_ | NoneType)


def scalars(values: Sequence[Any]) -> Column:
    """Numbers if all are, with NaN for None, and otherwise text."""
    types = set(map(type, values))
    if all(map(is_number, types)):
        dtype = np.float64 if types & {float, NoneType} else np.int64 if types - {bool} == {int} else None
        with suppress(OverflowError):  # integers beyond 64 bits are ids, which float64 would make equal
            return np.array(values, dtype)
    return texts(values)


def texts(values: Sequence[Any], spell: Callable[[Any], str] = str) -> Strings:
    text = Strings.of(one if isinstance(one, str) else "" if one is None else spell(one) for one in values)
    return Strings(text.values, text.offsets, _missing(values))


def flattened(rows: Sequence[Any]) -> Ragged:
    """Lists, with their items end to end in one Python list."""
    lengths = np.array([len(row or ()) for row in rows], np.int64)
    return Ragged(list(chain.from_iterable(filter(None, rows))), offsets_of(lengths), _missing(rows))


def by_key(rows: Sequence[Any]) -> dict[Any, list[Any]]:
    """Dicts as a list for each key that any of them has."""
    keys = dict.fromkeys(chain.from_iterable(filter(None, rows)))
    return {key: [(row or {}).get(key) for row in rows] for key in keys}


def _missing(values: Sequence[Any]) -> Array | None:
    return np.array([value is None for value in values]) if NoneType in map(type, values) else None
