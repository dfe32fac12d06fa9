"""Settings Structs as named options, and values from flags, YAML or Python as their typed form."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from evalcli.errors import InputError, shorten
from evalcli.options import PathUse, defaults_of, flag, listed_paths
from evalcli.urls import check_typed

S = TypeVar("S", bound=Struct)


class OptionError(InputError):
    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


class Option(Struct, frozen=True):
    name: str
    type: Any  # with its constraints
    default: Any
    required: bool
    help: str
    metavar: str
    path: PathUse | None
    words: Collection[str]
    several: bool

    @property
    def members(self) -> list[Any]:
        """The types that its value can have."""
        return members_of(self.type)

    @property
    def repeatable(self) -> bool:
        """Not if it can be one number, whose last flag wins."""
        listed = any(get_origin(member) in (tuple, list, dict) for member in self.members)
        return self.several or (listed and float not in self.members)

    @property
    def is_argument(self) -> bool:
        """Whether the command line takes it without a flag."""
        return self.required and self.name != "labels"

    @property
    def is_switch(self) -> bool:
        return set(self.members) <= {bool, NoneType}

    @property
    def negation(self) -> str | None:
        """The flag that turns a switch off, unless it is off by default."""
        return flag(f"no_{self.name}") if self.is_switch and self.default is not False else None

    def is_path(self, value: Any) -> bool:
        return self.path is not None and isinstance(value, str) and value not in self.words

    def parse(self, value: Any) -> Any:
        parsed = self._converted(value)
        for path in parsed if self.repeatable and isinstance(parsed, list | tuple) else [parsed]:
            try:
                if self.is_path(path):
                    check_typed(path)
            except InputError as error:  # which never quotes the URL: it may hold a secret
                raise OptionError(
                    f"{self.name if self.is_argument else flag(self.name)}: {error}", self.name
                ) from None
        return parsed

    def _converted(self, value: Any) -> Any:
        if self.several and (paths := listed_paths(value)):
            return paths if paths[1:] else paths[0]
        if self.members == [Any]:
            return os.fspath(value) if isinstance(value, os.PathLike) else value
        try:
            return msgspec.convert(_coerce(value, self.type, split=self.path is None), self.type)
        except (ValueError, TypeError, OverflowError, msgspec.ValidationError) as error:
            typed = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
            reason = str(error).partition(" - at ")[0].replace("`", "").replace("Expected", "expected")
            raise OptionError(f"{flag(self.name)} is {shorten(repr(typed))}; {reason}.", self.name) from None


@cache
def options_in(struct: type[Struct]) -> dict[str, Option]:
    """Its arguments first, then its own options, then those that it inherits."""
    options, defaults = [], defaults_of(struct)
    for field in msgspec.structs.fields(struct):
        meta = next(meta for meta in get_args(field.type) if isinstance(meta, Meta) and meta.description)
        name, text, extra = field.name, meta.description or "", meta.extra or {}
        options.append(Option(name, field.type, defaults[name], field.required, text, **extra))
    own = struct.__annotations__
    options.sort(key=lambda option: (not option.required, option.name != "labels", option.name not in own))
    return {option.name: option for option in options}


def build(struct: type[S], values: Mapping[str, Any]) -> S:
    """The Struct from those of `values` that are its fields."""
    parsed = {}
    for name, option in options_in(struct).items():
        if option.required and values.get(name) is None:
            raise OptionError(f"{name} is required: {option.help}", name)
        if name in values:
            parsed[name] = option.parse(values[name])
    return struct(**parsed)


def paths_in(settings: Iterable[Struct], *uses: PathUse) -> list[str]:
    """The paths that the settings name for these uses."""
    paths = []
    for struct in settings:
        for option in options_in(type(struct)).values():
            value = getattr(struct, option.name)
            if option.path in uses:
                listed = option.repeatable and isinstance(value, list | tuple)
                paths += [path for path in (value if listed else [value]) if option.is_path(path)]
    return paths


def members_of(hint: Any) -> list[Any]:
    if get_origin(hint) is Annotated:
        return members_of(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return [member for part in get_args(hint) for member in members_of(part)]
    return [hint]


def _coerce(value: Any, hint: Any, split: bool = True) -> Any:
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
        return [_coerce(part, arguments[0]) for group in groups for part in group]
    if origin is dict:
        mapping: dict[Any, Any] = {}
        for key, item in _pairs(value, members_of(arguments[1]) == [str]):
            key, item = _coerce(key, arguments[0]), _coerce(item, arguments[1])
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
