"""Whether a Python caller's `b` is one model or several. A list can also be one model's rows."""

import os
from collections.abc import Mapping, Sequence, Sized
from typing import Any

from evalcli.formats.location import Location, ending
from evalcli.formats.registry import FAMILIES
from evalcli.options import listed_paths

_PROBED = 64  # items of a list, some of which may be empty


def candidates(command: str, a: Any, b: Any) -> list[Any]:
    """The models in `b`: its items if they are paths, or if each has the form of `a`."""
    if not (isinstance(b, list | tuple) and b) or (command == "nms" and listed_paths(b)):  # an ensemble
        return [b]
    if command == "nms" and all(map(listed_paths, b)):
        return list(b)
    if any(map(_is_path, b)):
        return list(b) if _are_paths(a, b) else [b]
    form = None if _is_path(a) else _form(a)
    return list(b) if all(_form(item) == form for item in b) else [b]


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _are_paths(a: Any, items: Sequence[Any]) -> bool:
    """Texts may be predicted classes too, which repeat, and are as many as the samples."""
    if any(isinstance(item, os.PathLike) or hasattr(item, "columns") for item in items):
        return True
    if not listed_paths(items) or len(set(items)) < len(items):
        return False
    if _is_path(a):
        return any(ending(name) in FAMILIES or "/" in name or Location.of(name).exists() for name in items)
    return all(ending(name) in FAMILIES for name in items) and not (
        isinstance(a, Sized) and len(a) == len(items)
    )


def _form(value: Any) -> tuple[Any, ...]:
    """What two models' predictions share, and one model's differ in from each of its rows."""
    if hasattr(value, "columns"):
        return ("frame",)
    if isinstance(value, Mapping):
        return "columns", set(value), _depth(value)
    if isinstance(value, list | tuple) and value and isinstance(value[0], Mapping):
        return ("records",)
    depth = _depth(value)
    rows = getattr(value, "shape", None) or [len(value)] if depth else [None]
    return "rows", rows[0], depth, _is_float(value)


def _depth(value: Any) -> int:
    """The axes of an array, or of lists within lists; for a mapping, those of its deepest value."""
    if isinstance(value, Mapping):
        return max(map(_depth, value.values()), default=0)
    if isinstance(value, list | tuple):
        return 1 + max(map(_depth, value[:_PROBED]), default=0)
    return int(getattr(value, "ndim", isinstance(value, Sized) and not isinstance(value, str | bytes)))


def _is_float(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_float, value[:_PROBED]))
    return isinstance(value, float) or "float" in str(getattr(value, "dtype", ""))
