"""A YAML job's `matrix`: lists of values whose product makes the jobs."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from evalcli import limits
from evalcli.api.options import Option
from evalcli.cli.config_values import Entries, Entry
from evalcli.errors import examples, nearest, shorten

Values = Mapping[str, str]  # one of each list, by its key
_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")


def axes_of(matrix: Entry) -> dict[str, list[str]]:
    """Each key's values. A single text is cut at its commas, as --set gives it."""
    if not (matrix.value and isinstance(matrix.value, dict)):
        raise matrix.error("expected `KEY: [VALUE, ...]` lines under matrix.")
    axes = {}
    for key, given in matrix.value.items():
        values = axes[key] = [part.strip() for part in given.split(",")] if isinstance(given, str) else given
        if not (
            isinstance(values, list) and values and all(each and isinstance(each, str) for each in values)
        ):
            raise matrix.error(
                f"matrix.{key} is {shorten(repr(given))}; expected a list of words or numbers."
            )
        if len(set(values)) < len(values):
            raise matrix.error(f"matrix.{key} lists a value twice: {examples(values, 12)}.")
    limits.check(math.prod(map(len, axes.values())), limits.MATRIX_JOBS, "jobs in one matrix", matrix.place)
    return axes


def named_cells(name: str, matrix: Entry) -> Iterator[tuple[str, Values]]:
    """Each job's name and values. Those that the name has no place for are added to its end."""
    axes = axes_of(matrix)
    for chosen in product(*axes.values()):
        values = dict(zip(axes, chosen, strict=True))
        rest = (value for key, value in values.items() if f"{{{key}}}" not in name)
        yield "-".join([_filled(name, values, matrix), *rest]), values


def filled(entries: Entries, values: Values) -> Entries:
    """With the values in place of each {KEY}."""
    return {key: replace(entry, value=_filled(entry.value, values, entry)) for key, entry in entries.items()}


def check_distinct(
    matrix: Entry, jobs: Iterable[tuple[Values, Entries]], options: Mapping[str, Option]
) -> None:
    """Jobs with the same inputs and settings would give one figure under several names."""
    writes, seen = {name for name, option in options.items() if option.path == "write"}, dict[str, Values]()
    for values, entries in jobs:
        other = seen.setdefault(
            repr({key: own.value for key, own in entries.items() if key not in writes}), values
        )
        for key in (key for key in values if values[key] != other[key]):
            raise matrix.error(
                f"matrix.{key} changes nothing that is scored. Put {{{key}}} in a path or a setting."
            )


def _filled(value: Any, values: Values, entry: Entry) -> Any:
    def found(match: re.Match[str]) -> str:
        if match[1] not in values:
            raise entry.error(f"the matrix has no key {match[1]!r}. {nearest(match[1], values)}")
        return values[match[1]]

    if isinstance(value, dict):
        if len(value) == 1 and value.keys() <= values.keys() and not any(value.values()):
            return values[next(iter(value))]  # YAML reads a bare {KEY} as a mapping
        return {_filled(key, values, entry): _filled(item, values, entry) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values, entry) for item in value]
    return _PLACEHOLDER.sub(found, value) if isinstance(value, str) else value
