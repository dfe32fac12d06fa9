"""A list of entities in a table, and the usual names of such lists and of their keys."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

from evalcli.formats.table import ARRAY
from evalcli.inputs.classes import class_number
from evalcli.names import folded, is_usual

# "results" are Label Studio's objects, and "rows" a table's own: one for each entity.
Form: TypeAlias = Literal["objects", "results", "rows", "tuples", "by type", "empty"]

ROLES = ("label", "prediction")
ASKED = ("start", "end", "type", "mention")  # the keys that --column can name
_KEYS = {
    "start": (
        "start_offset start_char char_start begin_offset begin_char",
        "start starts begin begins",
        "start_idx start_index start_pos span_start",
    ),
    "end": ("end_offset end_char char_end", "end ends stop", "end_idx end_index end_pos span_end"),
    "type": (
        "label labels entity_group",
        "entity_type entity_label ent_type type types extraction_class",
        "tag tags category class ner",
        "entity",
    ),
    "mention": (
        "mention mentions entity_text span_text mention_text extraction_text",
        "text texts surface string phrase quote",
    ),
    "word": ("word",),  # as a tokeniser spells it
    "index": ("index",),  # of a word piece
    "answer": ("answer",),  # Prodigy's verdict on a suggested span
    "user": ("user",),  # doccano's annotator
}
_BARE_MENTIONS = ("entity entity_name span", "name", "value")  # beside offsets, these may hold a normal form
_TRUTH = "gold true truth gt expected reference references annotation annotations completions"
_STANDINGS = [  # the first that has a word of the name
    ("label", "gold true truth gt expected reference references"),
    ("prediction", "pred preds prediction predictions predicted output outputs model llm extracted response"),
    ("label", f"{_TRUTH} label labels target targets actual"),
    ("either", "entities entity ents spans span ner mentions"),
]


class EntityList(Struct, frozen=True):
    name: str  # of its column; empty if the keys are columns of their own
    form: Form
    columns: Mapping[str, str]  # by key; or `items`; or by the type whose strings each holds
    places: Mapping[str, int] = {}  # of the keys in a tuple
    width: int = 0  # of a tuple
    unread: Sequence[str] = ()  # if it has no type, the columns that could be that

    @property
    def keys(self) -> set[str]:
        return {"type", "mention"} if self.form == "by type" else set(self.places or self.columns)

    @property
    def has_offsets(self) -> bool:
        return {"start", "end"} <= self.keys

    @property
    def standing(self) -> str:
        return "either" if self.name in ("", ARRAY) else standing(self.name)

    def is_named(self, name: str) -> bool:
        return folded(name) in map(folded, (self.name, *self.columns.values()))


def _has_word(name: str, usual: str) -> bool:
    return any(word.lower() in usual.split() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name))


def standing(name: str) -> str:
    """The role that a list's name suggests: prediction, label, either, or none."""
    return next((role for role, usual in _STANDINGS if _has_word(name, usual)), "")


def is_truth(name: str) -> bool:
    """Unlike `labels`, which a model gives too."""
    return standing(name) == "label" and _has_word(name, _TRUTH)


def leaf(column: str) -> str:
    return column.rpartition(".")[2]


def find_keys(columns: Sequence[str], overrides: Mapping[str, str]) -> dict[str, str]:
    """Among the columns of one list's objects, the one that each key has."""
    found = {
        key: column
        for key in overrides.keys() & ASKED
        for column in columns
        if folded(overrides[key]) in (folded(leaf(column)), folded(column))
    }
    for key, groups in _KEYS.items():
        if key not in overrides.keys() & ASKED and not (key == "word" and "mention" in overrides):
            groups += _BARE_MENTIONS * (key == "mention" and "start" not in found)
            named = [column for group in groups for column in columns if is_usual(leaf(column), [group])]
            found |= dict(zip([key], (each for each in named if each not in found.values()), strict=False))
    has_entity = leaf(found.get("type", "")) == "entity"
    if has_entity and not found.keys() & {"start", "mention", "word"}:
        found["mention"] = found.pop("type")
    is_pieces = has_entity and bool(found.keys() & {"start", "word"})
    return {key: found[key] for key in _KEYS if key in found and (key != "index" or is_pieces)}


def type_name(text: str, names: Sequence[str]) -> str:
    """An id's name, if it has one, and else the text on one line."""
    number = None if text in names else class_number(text)
    return (
        names[number] if number is not None and 0 <= number < len(names) else text.strip().replace("\n", " ")
    )
