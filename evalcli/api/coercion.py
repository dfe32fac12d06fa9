"""Values from flags, YAML or Python, in the form that a type hint asks for."""

import os
import re
from collections.abc import Iterable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin


def members_of(hint: Any) -> list[Any]:
    if get_origin(hint) is Annotated:
        return members_of(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return [member for part in get_args(hint) for member in members_of(part)]
    return [hint]


def coerce(value: Any, hint: Any, split: bool = True) -> Any:
    """Raises ValueError with what was expected."""
    members = members_of(hint)
    if hasattr(value, "to_dict") and any(get_origin(member) is dict for member in members):
        by_key = value.to_dict()  # a Series
        value = by_key if all(isinstance(key, str) for key in by_key) else value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if NoneType in members:
        members.remove(NoneType)
        if value is None or (str not in members and str(value).lower() in ("none", "null")):
            return None
    errors = []
    for member in members:
        try:
            return _coerce_to(value, member, split)
        except ValueError as error:
            errors.append(str(error).removeprefix("expected "))
    raise ValueError("expected " + " or ".join(dict.fromkeys(errors)))


def _coerce_to(value: Any, hint: Any, split: bool) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        for choice in arguments:
            if str(choice).lower() == str(value).lower():
                return choice
        raise ValueError("expected " + ", ".join(map(str, arguments)))
    if origin in (tuple, list):
        items = value if isinstance(value, list | tuple | range | set) else [value]
        groups = (_split(item) if split and isinstance(item, str) else [item] for item in items)
        return [coerce(part, arguments[0]) for group in groups for part in group]
    if origin is dict:
        mapping: dict[Any, Any] = {}
        for key, item in _pairs(value, members_of(arguments[1]) == [str]):
            key, item = coerce(key, arguments[0]), coerce(item, arguments[1])
            if mapping.setdefault(key, item) is not item and mapping[key] != item:
                raise ValueError(f"expected one value for {key!r}")
        return mapping
    return _scalar(value, hint)


def _scalar(value: Any, hint: Any) -> Any:
    if hint is bool:
        words = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
        if str(value).lower() not in words:
            raise ValueError("expected true or false")
        return words[str(value).lower()]
    if hint is str:
        if not isinstance(value, str | int | float | os.PathLike):
            raise ValueError("expected text")
        return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if hint not in (int, float):
        return value
    try:
        number = hint(str(value))
    except ValueError:
        number = None
    if number is None or number != number or (hint is int and abs(number) >= 1 << 63):
        raise ValueError("expected a whole number" if hint is int else "expected a number")
    return number


def _split(text: str) -> list[str]:
    """At the commas outside square brackets."""
    return [part.strip() for part in re.split(r",(?![^\[]*\])", text)]


def _pairs(value: Any, text_values: bool) -> Iterable[tuple[Any, Any]]:
    """A comma with no = after it belongs to a text value, and else to the next key."""
    if isinstance(value, Mapping):
        return value.items()
    pairs = []
    for item in value if isinstance(value, list | tuple) else [value]:
        if not isinstance(item, str):
            raise ValueError("expected KEY=VALUE")
        entries: list[str] = []
        for part in _split(item):
            if entries and "=" not in (part if text_values else entries[-1]):
                entries[-1] += "," + part
            else:
                entries.append(part)
        for entry in entries:
            key, equals, text = entry.partition("=") if text_values else entry.rpartition("=")
            if not (equals and key):
                raise ValueError("expected KEY=VALUE")
            pairs.append((key.strip(), text.strip()))
    return pairs
