"""Whether a Python caller's `b` is one model or several. A list can also be one model's rows."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from evalcli.formats.location import Location, ending
from evalcli.formats.registry import FAMILIES
from evalcli.options import listed_paths

_PROBED = 64  # items of a list, some of which may be empty


def candidates(a: Any, b: Any) -> list[Any]:
    """The models in `b`: its items if they are paths or data frames, or if each has the form of `a`."""
    return list(b) if isinstance(b, list | tuple) and b and _are_models(a, b) else [b]


def _are_models(a: Any, items: Sequence[Any]) -> bool:
    if listed_paths(a):  # an ensemble, or predicted classes
        return _depth(items) > 1 and all(map(listed_paths, items))
    if any(isinstance(item, os.PathLike) or hasattr(item, "columns") for item in items):
        return True
    is_file = isinstance(a, str | os.PathLike)
    if all(isinstance(item, str) for item in items):  # which may be predicted classes
        return all(map(_has_ending, items)) or (is_file and _name_files(items))
    if is_file or hasattr(a, "columns") or _depth(items) <= _depth(a):
        return False
    # Rows of scores are deeper than predicted classes too, but there is one for each sample.
    return isinstance(a, Mapping) or len(items) != len(a)


def _has_ending(name: str) -> bool:
    return ending(name) in FAMILIES


def _name_files(names: Sequence[str]) -> bool:
    """Predicted classes repeat, even if there is a folder for each."""
    found = (_has_ending(name) or "/" in name or Location.of(name).exists() for name in names)
    return len(set(names)) == len(names) and any(found)


def _depth(value: Any) -> int:
    """The axes of an array, or of lists within lists; for a mapping, those of its deepest value."""
    if isinstance(value, Mapping):
        return max(map(_depth, value.values()), default=0)
    if isinstance(value, list | tuple):
        return 1 + max(map(_depth, value[:_PROBED]), default=0)
    return int(getattr(value, "ndim", 0))
