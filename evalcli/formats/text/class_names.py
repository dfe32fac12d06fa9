"""Class names in id order, from the files that models and data sets come with."""

import re
from collections.abc import Iterable
from functools import reduce
from operator import getitem
from typing import Any

from evalcli import limits
from evalcli.errors import InputError, examples
from evalcli.formats.location import ending
from evalcli.formats.text.csv_layout import split_rows
from evalcli.formats.text.decoding import parse_json, read_text
from evalcli.formats.text.yaml import Document, Keys, read_yaml

KEYS = ("id2label", "names", "classes", "class_names", "labels", "label2id", "class_to_idx", "categories")
NAME_HEADERS = (
    *("name", "names", "classname", "labelname", "displayname", "categoryname", "class", "label", "category"),
)
ID_HEADERS = ("id", "idx", "index", "classid", "labelid", "categoryid", "classindex", "label", "class")
NUMBERED = re.compile(r"([0-9]+)(?:[:,;]\s*|\s+)(.+)")  # a line that begins with its id
WHOLE = re.compile(r"-?[0-9]{1,18}")


def read_class_names(path: object) -> list[str]:
    where = str(path)
    if ending(where) in (".yaml", ".yml"):
        names = names_in_yaml(read_yaml(where), where)
    else:
        text = read_text(where, limits.TEXT_FILE_BYTES).rstrip("\n")
        if ending(where) == ".json" or re.match(r'\s*(\{\s*"|\[\s*"[^\n]*"\s*[,\]])', text):
            names = _from_value(parse_json(text.encode(), where), where)
        else:
            limits.check(text.count("\n"), limits.CLASSES, "classes or more", where)
            names = _from_csv(text, where) if ending(where) in (".csv", ".tsv") else _from_lines(text, where)
    if not names:
        raise InputError(f"{where} holds no class names.")
    limits.check(len(names), limits.CLASSES, "classes", where)
    return names


def _from_lines(text: str, where: str) -> list[str]:
    if "\0" in text:
        raise InputError(f"{where} is not text; expected a class name on each line.")
    names = [line.strip() for line in text.rstrip().split("\n")] if text.strip() else []
    if "" in names:
        fault = f"line {names.index('') + 1} is blank, so the ids of the names below it are unclear"
        raise InputError(f"{where}, {fault}. Remove the line, or put a name on it.")
    by_id = {match[1]: match[2] for match in map(NUMBERED.fullmatch, names) if match}
    bare = [by_id[id] for id in map(str, range(len(names))) if id in by_id]
    return bare if len(bare) == len(names) > 2 else names


def names_in_yaml(document: Document, where: str, under: Keys = ()) -> list[str]:
    """As they were typed, in the whole document or `under` some keys."""

    def as_typed(value: Any, keys: Keys) -> Any:
        if isinstance(value, dict):
            return {key: as_typed(inner, (*keys, key)) for key, inner in value.items()}
        if isinstance(value, list):
            return [as_typed(inner, (*keys, index)) for index, inner in enumerate(value)]
        return document.texts.get(keys)

    return _from_value(as_typed(reduce(getitem, under, document.value), under), where)


def _from_value(value: Any, where: str) -> list[str]:
    if isinstance(value, dict):
        value = next((value[key] for key in KEYS if isinstance(value.get(key), dict | list)), value)
    if isinstance(value, list):
        if value and all(isinstance(item, dict) and {"id", "name"} <= item.keys() for item in value):
            return _in_id_order([(item["id"], item["name"]) for item in value], where)
        return [_name(item, where) for item in value]
    if isinstance(value, dict):
        if all(WHOLE.fullmatch(key) for key in value) and not all(type(id) is int for id in value.values()):
            # Keras lists [WordNet id, name] for each id.
            names = [name[-1] if isinstance(name, list) and name else name for name in value.values()]
            return _in_id_order(zip(value, names, strict=True), where)
        if all(WHOLE.fullmatch(str(id)) for id in value.values()):
            return _in_id_order([(id, name) for name, id in value.items()], where)
    expected = "a list of names, a map between ids and names, or either under `id2label` or `names`"
    raise InputError(f"{where}: found no class names. Expected {expected}.")


def _name(value: Any, where: str) -> str:
    if not isinstance(value, str | int | float) or value == "":
        raise InputError(f"{where}: {examples([value])} is not a class name; expected text.")
    return str(value)


def _in_id_order(pairs: Iterable[tuple[Any, Any]], where: str, first: int = 0) -> list[str]:
    names: dict[int, str] = {}
    for id, name in pairs:
        if not WHOLE.fullmatch(str(id)):
            raise InputError(f"{where}: the id of {name!r} is {id!r}; expected a whole number.")
        if int(id) in names:
            raise InputError(f"{where}: id {id} is given to both {names[int(id)]!r} and {name!r}.")
        names[int(id)] = _name(name, where)
    ids = range(first, first + len(names))
    if absent := [id for id in ids if id not in names]:
        fault = f"no class has id {examples(absent)}; expected ids from {first} with no gaps"
        raise InputError(f"{where}: {fault}. Add a name for each unused id.")
    return [names[id] for id in ids]


def _from_csv(text: str, where: str) -> list[str]:
    rows = split_rows(text, where)
    for top, (_, cells) in enumerate(rows[:10]):
        headers = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
        names = [headers.index(header) for header in NAME_HEADERS if header in headers]
        if names and len(cells) == len(rows[-1][1]):
            body = rows[top + 1 :]
            ids = [headers.index(header) for header in ID_HEADERS if header in headers]
            break
    else:
        body, width = rows, len(rows[0][1]) if rows else 1
        if width > 2 or (width == 2 and not any(map(WHOLE.fullmatch, rows[0][1]))):
            raise InputError(f"{where}: no column is called `name`; found {examples(rows[0][1])}.")
        names = ids = list(range(width))
    for line, cells in body:
        if len(cells) != len(body[0][1]) or len(cells) <= max(names + ids):
            raise InputError(f"{where}, line {line}: {len(cells)} cells, unlike the lines above it.")
    numeric = [column for column in ids if all(WHOLE.fullmatch(cells[column]) for _, cells in body)]
    name = next((column for column in names if column not in numeric), names[0])
    if id_columns := [column for column in numeric if column != name]:
        pairs = [(int(cells[id_columns[0]]), cells[name]) for _, cells in body]
        # Data sets that keep 0 for "unlabelled", as ADE20K does, number their classes from 1.
        return _in_id_order(pairs, where, first=int(min(pairs, default=(0,))[0] == 1))
    if body and len(body[0][1]) == 1:
        by_line = dict(body)
        lines = (by_line.get(line, [""])[0] for line in range(body[0][0], body[-1][0] + 1))
        return _from_lines("\n".join(lines), where)
    return [_name(cells[name], f"{where}, line {line}") for line, cells in body]
