"""Finding every list of entities in one side's table."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from evalcli.columns import Columns, as_ragged, as_strings, factorize, innermost
from evalcli.errors import InputError, examples, shorten
from evalcli.formats.table import ARRAY, Field, Plan
from evalcli.inputs.entities.layouts import ROLES, EntityList, Form, find_keys, leaf, standing, type_name
from evalcli.inputs.entities.tuples import Items, are_mentions, find_places
from evalcli.inputs.roles import Side
from evalcli.inputs.tags.roles import TOKENS
from evalcli.names import is_usual
from evalcli.ragged import Strings
from evalcli.schemes import IGNORE, is_filler, parse_tag, renamed
from evalcli.settings.tagging import SpanF1Settings

_RESULTS = re.compile(r"(.+)\.result(\.value)?")  # Label Studio's
_NOT_ENTITIES = ("relations", "tokens", "sents", "versions", "drafts")  # which have offsets too
_HEAD = 200


class Search:
    def __init__(self, side: Side, settings: SpanF1Settings, classes: Sequence[str] | None) -> None:
        """`classes` name the types that are ids."""
        self.side, self.table, self.settings, self.classes = side, side.table, settings, classes
        self.by_text = settings.match == "text"
        self.lists = [] if self.table.conll else list(self._lists()) or self._record() or list(self._rows())

    def empty_lists(self) -> Iterator[EntityList]:
        """Columns without a single value, which say nothing of their layout."""
        for field in self.table.fields.values():
            results = _RESULTS.fullmatch(field.name) if len(field.shape) == 2 else None
            found = EntityList(results[1] if results else field.name, "empty", {"items": field.name})
            is_key = any(field.name.startswith(f"{each.name}.") for each in self.lists)
            is_meant = (
                self._is_meant(found)
                if field.shape
                else self._is_asked(found) or standing(field.name.rpartition("_")[2])
            )
            if field.kind != "float" or is_key or not is_meant:
                continue
            if field.stored == "null" or (len(field.shape) == 1 and not self._head(field)):
                yield found

    def refuse_mixed(self, fields: Iterable[Field]) -> None:
        """JSON whose rows differ in shape is read as text. The error names the first of the rarer shape."""
        for name in (field.name for field in fields if field.kind == "text" and not field.shape):
            cells = [cell for read in self._pieces(name) for cell in read[name].tolist()]
            shapes = [cell[:1] if cell[:1] in "[{" else "text" for cell in cells]
            uses = Counter(filter(None, shapes))
            if any(re.match(r'\[[]["{]|\{["}]', cell) for cell in cells):
                row = shapes.index(uses.most_common()[-1][0])
                fault = "unlike the other rows" if len(uses) > 1 else "which is JSON within a text"
                raise InputError(
                    f"{self.table.locate(row)}: {name!r} holds {shorten(repr(cells[row]))}, {fault}. "
                    "Expected entities of one shape in every row, or null."
                )

    def are_tags(self, column: str) -> bool:
        """Whether a column's values are the tags of tokens, and so neither types nor mentions."""
        names, seen = self.table.fields[column].class_names or self.classes or (), set[str]()
        bare = self.settings.scheme == "io"
        for values in (innermost(read[column]) for read in self._pieces(column)):
            distinct = factorize(values if isinstance(values, Strings) else values.reshape(-1))[1]
            texts = set(as_strings(distinct).tolist()) - {"", "nan"}
            seen |= {renamed(type_name(text, names), self.settings.tag_map) for text in texts}
            if not all(parse_tag(name, bare) or is_filler(name) or name == IGNORE for name in seen):
                return False
        return "O" in seen or any(parsed[1] for name in seen if (parsed := parse_tag(name, bare)))

    def _lists(self) -> Iterator[EntityList]:
        groups = defaultdict(list)
        # Of Label Studio's annotations and predictions, only the results' values hold entities.
        roots = {name.partition(".")[0] for name in self.table.fields if name.split(".")[1:2] == ["result"]}
        for field in self.table.fields.values():
            root, parent = field.name.partition(".")[0], field.name.rpartition(".")[0]
            if (
                field.shape
                and field.kind != "other"
                and (root not in roots or parent == f"{root}.result.value")
            ):
                groups[parent].append(field)
        for parent, fields in groups.items():
            is_results = parent.endswith(".result.value")
            whole = self._objects(parent, fields) or (
                self._by_type(parent, fields) if parent and not is_results else None
            )
            rest = [] if is_results or (whole and parent) else fields
            rest = [each for each in rest if not (whole and whole.is_named(each.name))]
            for found in filter(None, [whole, *map(self._single, rest)]):
                if self._is_asked(found) or found.name.partition(".")[0] not in _NOT_ENTITIES:
                    yield found

    def _record(self) -> list[EntityList]:
        """Under --match text, the record itself may hold each type's strings."""
        fields = [
            field
            for field in self.table.fields.values()
            if "." not in field.name and not is_usual(field.name, TOKENS.usual)
        ]
        found = self._by_type("", [field for field in fields if field.shape]) if self.by_text else None
        self.refuse_mixed(field for field in fields if found and field.name != "text")
        return [found] if found else []

    def _is_asked(self, found: EntityList) -> bool:
        return any(found.is_named(name) for role, name in self.side.overrides.items() if role in ROLES)

    def _is_meant(self, found: EntityList) -> bool:
        return bool(found.standing) or self._is_asked(found)

    def _objects(self, parent: str, fields: Sequence[Field]) -> EntityList | None:
        results = _RESULTS.fullmatch(parent) if all(len(field.shape) > 1 for field in fields) else None
        depth = 2 if results else 1
        # Only `labels` may be a list, as in Label Studio. A slow tokeniser gives null offsets.
        flat = [
            field for field in fields if len(field.shape) in (depth, depth + (leaf(field.name) == "labels"))
        ]
        flat = [field for field in flat if field.stored != "null" or not self.by_text]
        found = self._with_keys(results[1] if results else parent, "results" if results else "objects", flat)
        if not found or found.has_offsets or results:
            return found
        # Types can be named as keys are, and only lists of unequal lengths show that they are none.
        for read in self._pieces(*(field.name for field in flat)):
            if np.ptp([as_ragged(column).lengths for column in read.values()], axis=0).any():
                return self._by_type(parent, fields) or found
        keys = [leaf(found.columns.get(key, "")) for key in ("mention", "type")]
        others = [field for field in flat if field.kind == "text" and not found.is_named(field.name)]
        if others and keys == ["name", "category"] and self.by_text and "type" not in self.side.overrides:
            raise InputError(
                f"{self.table.name}: {examples(leaf(field.name) for field in flat)} could be an entity's "
                f"keys, or types. If they are keys, pass {self.side.flag} mention=name,type=category; if "
                "types, save each entity as its text and its type."
            )
        return found

    def _rows(self) -> Iterator[EntityList]:
        """A row for each entity. A column `text` may then hold the entity's, or the whole text."""
        fields = [
            field
            for field in self.table.fields.values()
            if not field.shape and field.name not in ("answer", "user")
        ]
        keys = find_keys([field.name for field in fields], self.side.overrides)
        has_offsets, mention = {"start", "end"} <= keys.keys(), keys.get("mention", "")
        if has_offsets and is_usual(mention, ["text"]) and "mention" not in self.side.overrides:
            head = self.table.read([keys["start"], keys["end"], mention], _HEAD).values()
            if not are_mentions(
                list(zip(*(as_strings(each).tolist() for each in head), strict=True)), 0, 1, 2
            ):
                fields = [field for field in fields if field.name != mention]
        if (has_offsets or (self.by_text and "type" in keys)) and (
            found := self._with_keys("", "rows", fields)
        ):
            yield found

    def _with_keys(self, name: str, form: Form, fields: Sequence[Field]) -> EntityList | None:
        keys = find_keys([field.name for field in fields], self.side.overrides)
        others = [field.name for field in fields if field.kind == "text" and field.name not in keys.values()]
        found = EntityList(name, form, keys, unread=[] if "type" in keys else others)
        if not (found.has_offsets or keys.keys() & {"mention", "word"}):
            return None
        if "type" not in keys:  # spans alone might be tokens' offsets, and strings alone any words
            is_meant = (name and self._is_meant(found)) or "type" in self.side.overrides
            fits = (is_meant and found.has_offsets) or (self.by_text and self._is_meant(found))
            return found if fits else None
        is_stated = found.has_offsets and self.settings.match == "offsets"
        return found if is_stated or "index" in keys or not self.are_tags(keys["type"]) else None

    def _by_type(self, parent: str, fields: Sequence[Field]) -> EntityList | None:
        """As in {"PER": ["Ann"], "LOC": []}. Within a column, years may be numbers."""
        found = EntityList(parent, "by type", {leaf(field.name): field.name for field in fields})
        texts = [field for field in fields if field.kind == "text"]
        are_flat = all(
            len(each.shape) == 1 and (parent or each in texts or each.stored == "null") for each in fields
        )
        holds_lists = any(
            name in ("entities", "ents", ARRAY) or (standing(name) and not parent) for name in found.columns
        )
        if holds_lists or not (are_flat and texts and self._is_meant(found)):
            return None
        if any(self.are_tags(field.name) for field in fields):
            return None
        for field in self.table.fields.values() if parent and self.by_text else ():
            if field.name.startswith(f"{parent}.") and field not in fields and field.stored != "null":
                self.refuse_mixed([field])
                raise InputError(
                    f"{self.table.name}: {field.name!r} is no list; expected each type's strings."
                )
        return found

    def _single(self, field: Field) -> EntityList | None:
        """A column of strings alone, or of tuples."""
        strings = EntityList(field.name, "objects", {"mention": field.name})
        if len(field.shape) == 1:
            fits = self.by_text and field.kind == "text" and self._is_meant(strings)
            return strings if fits and not self.are_tags(field.name) else None
        # Numbers alone could as well be the ids of tags, with a leftover axis.
        is_stated = standing(field.name) == "either" or (self.settings.match and self._is_meant(strings))
        if len(field.shape) > 2 or not (
            field.kind == "text" or (is_stated and "tag" not in field.name.lower())
        ):
            return None
        head = self._head(field)
        places = find_places(self.side, [item for item in head if len(item) == len(head[0])]) if head else {}
        if not places or ("start" not in places and self.are_tags(field.name)):
            return None
        return EntityList(field.name, "tuples", {"items": field.name}, places, len(head[0]))

    def _head(self, field: Field) -> Items:
        """The first items of a column of lists."""
        for read in self._pieces(field.name):
            if len(values := as_ragged(read[field.name]).values):
                items = as_ragged(values[:_HEAD])
                return items.with_values(as_strings(items.values)).tolist()
        return []

    def _pieces(self, *columns: str) -> Iterator[Columns]:
        return (piece.load() for piece in self.table.pieces(columns, Plan(1 << 20)))
