"""Settings Structs as named options, and made again from the options' values."""

import os
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from types import NoneType
from typing import Any, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from evalcli.api.coercion import coerce, members_of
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
            return msgspec.convert(coerce(value, self.type, split=self.path is None), self.type)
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
