"""The values of a YAML run as typed, each with the place that it came from."""

import glob
import os
from dataclasses import dataclass, replace
from types import NoneType
from typing import Any, TypeAlias

from evalcli.api.options import Option
from evalcli.errors import InputError, shorten
from evalcli.formats.location import Location
from evalcli.formats.text.yaml import Document, Keys, parse_yaml
from evalcli.reports.settings import STDOUT
from evalcli.urls import has_scheme, is_url, tidy, without_secrets


@dataclass(frozen=True)
class Entry:
    """Scalars are text, as on the command line, so that `no`, `007` and `1.10` reach an option unchanged."""

    value: Any
    place: str
    folder: str = ""  # what its paths are relative to

    def error(self, problem: object) -> InputError:
        return InputError(f"{self.place}: {problem}")


Entries: TypeAlias = dict[str, Entry]


def key_name(key: str) -> str:
    return key.strip().lstrip("-").replace("-", "_")


@dataclass(frozen=True)
class ConfigFile:
    path: str
    document: Document

    def entry(self, keys: Keys, value: Any) -> Entry:
        place = f"{self.path}, line {self.document.lines.get(keys, 1)}"
        folder = os.path.dirname(self.path) if Location.of(self.path).is_file() else ""  # not for a pipe
        return Entry(None if value is None else _typed(self.document, keys, value), place, folder)

    def entries(self, keys: Keys, mapping: Any, what: str) -> Entries:
        if not isinstance(mapping, dict | NoneType):
            problem = f"{what} is {shorten(repr(mapping))}; expected `key: value` lines."
            raise self.entry(keys, None).error(problem)
        entries: Entries = {}
        for key, value in (mapping or {}).items():
            entry = self.entry((*keys, key), value)
            if entries.setdefault(key_name(key), entry) is not entry:
                raise entry.error(f"{key!r} is given twice, in two spellings.")
        return entries


def _typed(document: Document, keys: Keys, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _typed(document, (*keys, key), item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(document, (*keys, index), item) for index, item in enumerate(value)]
    return document.texts[keys]


def parse_override(text: str) -> tuple[str, Entry]:
    """`--set KEY=VALUE`. The value is written as for the flag, or as a YAML list, mapping or null."""
    key, equals, value = text.partition("=")
    place = f"--set {shorten(without_secrets(text))}"
    if not (key and equals):
        raise InputError(f"{place}: expected KEY=VALUE or JOB.KEY=VALUE.")
    if value[:1] + value[-1:] in ("[]", "{}"):
        document = parse_yaml(value, place)
        return key, Entry(_typed(document, (), document.value), place)
    return key, Entry(None if value in ("null", "~") else value, place)


def with_item(entry: Entry | None, option: Option, name: str, item: Entry) -> Entry:
    """A mapping, such as `min`, with one item set, or removed by null."""
    if not isinstance(option.default, dict):
        raise item.error(f"{option.name} is no mapping, so it has no item {name!r}.")
    items = {}
    if entry is not None and entry.value is not None:
        try:
            items = {str(key): value for key, value in option.parse(entry.value).items()}
        except InputError as error:
            raise entry.error(error) from None
    items[name] = item.value
    return replace(item, value={key: value for key, value in items.items() if value is not None})


def resolve(entries: Entries, options: dict[str, Option]) -> dict[str, Any]:
    """The values for `parse_job`. Null means none where an option can be none, and its default elsewhere."""
    values = {}
    for key, entry in entries.items():
        option = options.get(key)
        if option is not None and entry.value is None and NoneType not in option.members:
            continue
        values[key] = entry.value if option is None or option.path is None else _paths(entry, option)
    return values


def _paths(entry: Entry, option: Option) -> Any:
    value = entry.value
    texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
    is_names = option.name.endswith("classes") or option.name == "ids"
    if value is None or (texts and is_names):  # they can be listed in place
        return value
    if texts and option.repeatable:
        return [_path(path, entry.folder, option) for path in value]
    if not (value and isinstance(value, str)):
        raise entry.error(f"{option.name} is {shorten(repr(value))}; expected one path or glob.")
    if "\0" in value:
        raise entry.error(f"{option.name} is {shorten(repr(value))}; a path cannot hold a NUL.")
    return _path(value, entry.folder, option)


def _path(path: str, folder: str, option: Option) -> str:
    if path == STDOUT or has_scheme(path) or path.startswith("~/") or not option.is_path(path):
        return path
    if is_url(folder) and not os.path.isabs(path):
        return tidy(f"{folder}/{path}")
    joined = os.path.join(folder, os.path.expanduser(path))
    if option.path != "write" and glob.has_magic(path) and not os.path.exists(joined):
        joined = os.path.join(glob.escape(folder), os.path.expanduser(path))
    short = tidy(joined) + os.sep * joined.endswith(os.sep)
    return short if short != STDOUT and os.path.realpath(short) == os.path.realpath(joined) else joined
