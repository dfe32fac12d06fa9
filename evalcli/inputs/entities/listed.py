"""One side's entities in a batch, from any layout to flat columns."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalcli.columns import (
    Column,
    Columns,
    as_ragged,
    as_strings,
    concat_column,
    factorize,
    is_list,
    take,
    to_host,
    value_at,
)
from evalcli.errors import InputError, examples, shorten
from evalcli.formats.values import texts
from evalcli.inputs.batch import Batch
from evalcli.inputs.classes import class_number
from evalcli.inputs.entities.label_studio import Versions, of_version
from evalcli.inputs.entities.layouts import EntityList, type_name
from evalcli.kernels.entities.text import Bounds
from evalcli.kernels.spans import JOINS, moves
from evalcli.ragged import Array, Ragged, Strings
from evalcli.samples import Where
from evalcli.schemes import IGNORE, TagSet, not_a_tag, renamed

LONGEST = 1 << 40


class Listed(Struct, frozen=True):
    """In the order of their documents, with offsets as they are written."""

    columns: Columns  # `owner`, `type` as places among `names`, and any of start, end, mention and word
    names: Sequence[str]
    where: Where  # by document

    def __len__(self) -> int:
        return len(self.columns["owner"])

    @property
    def written(self) -> Bounds | None:
        own = self.columns
        return Bounds(own["owner"], own["start"], own["end"]) if "start" in own else None

    def place(self, entity: int) -> str:
        return self.where(int(self.columns["owner"][entity]))

    def keeping(self, flags: Array) -> "Listed":
        return self if flags.all() else replace(self, columns=take(self.columns, np.flatnonzero(flags)))


class ListReader(Struct, frozen=True):
    role: str
    layout: EntityList
    versions: Versions | None
    annotator: str | None
    classes: Sequence[str]  # the names of types that are ids
    tag_map: Mapping[str, str]

    def __call__(self, batch: Batch) -> Listed:
        listed = self._standing(Listed(self._flat(batch), [], partial(batch.where, self.role)))
        if self.layout.form == "rows":  # a document without entities may have a blank row
            own = [column for key, column in listed.columns.items() if key != "owner"]
            listed = listed.keeping(~np.logical_and.reduce(list(map(_is_blank, own))))
        columns = dict(listed.columns)
        for key in columns.keys() & {"start", "end", "index"}:
            columns[key] = _whole_numbers(columns[key], key, listed.place)
        for key in columns.keys() & {"mention", "word"}:
            columns[key] = _texts(columns[key])
        columns["type"], names = self._types(listed)
        listed = Listed(columns, names, listed.where)
        listed = listed.keeping(
            np.array([name not in ("O", IGNORE) for name in names], bool)[columns["type"]]
        )
        return _joined(listed) if "index" in columns else listed

    def _standing(self, listed: Listed) -> Listed:
        """Without the spans that were rejected, or that are another annotator's."""
        if "answer" in listed.columns:
            listed = listed.keeping(~_equals(listed.columns.pop("answer"), "reject"))
        if "user" not in listed.columns:
            return listed
        users, owners = listed.columns.pop("user"), listed.columns["owner"]
        if (self.annotator or "").isdecimal():
            return listed.keeping(_equals(users, str(self.annotator)))
        mixed = (np.diff(owners) == 0) & (np.diff(factorize(as_strings(users))[0]) != 0)
        if mixed.any() and self.annotator != "all":
            at = int(mixed.argmax())
            raise InputError(
                f"{listed.place(at)}: the entities are by the users {examples(users[at : at + 2].tolist())}. "
                "Choose with --read annotator=ID, or annotator=all if they worked together."
            )
        return listed

    def _flat(self, batch: Batch) -> Columns:
        layout, where = self.layout, partial(batch.where, self.role)
        read = {key: to_host(batch[f"{self.role}:{key}"]) for key in layout.columns}
        if layout.form == "empty":
            none = np.zeros(0, np.int64)
            return {"owner": none, "start": none, "end": none}
        if self.versions:
            chosen = self.versions.chosen(
                {key: batch[f"{self.role}:version:{key}"] for key in self.versions.columns}, where
            )
            read = {key: of_version(column, chosen) for key, column in read.items()}
        lists = {key: as_ragged(column) for key, column in read.items()}
        if layout.form == "by type":
            return _of_types(lists)
        first = lists[lead := next(iter(lists))]
        for key, own in lists.items():
            if (uneven := own.lengths != first.lengths).any():
                row = int(uneven.argmax())
                counts = " but ".join(
                    f"{lists[each].lengths[row]} in {layout.columns[each]!r}" for each in (lead, key)
                )
                raise InputError(f"{where(row)}: there are {counts}; expected one for each entity.")
        columns = {"owner": first.owners()} | {key: own.values for key, own in lists.items()}
        if layout.form == "tuples":
            items = as_ragged(columns.pop("items"))
            if (odd := items.lengths != layout.width).any():
                found = shorten(repr(value_at(items, at := int(odd.argmax()))))
                raise InputError(
                    f"{where(columns['owner'][at])}: found the entity {found}; expected {layout.width} "
                    "values, as the first has."
                )
            columns |= {key: items.values[items.offsets[:-1] + at] for key, at in layout.places.items()}
        if is_list(columns.get("type")) or getattr(columns.get("type"), "ndim", 1) > 1:
            labels = as_ragged(columns.pop("type"))  # an entity for each of its labels
            columns = take(columns, labels.owners()) | {"type": labels.values}
        return columns

    def _types(self, listed: Listed) -> tuple[Array, list[str]]:
        if "type" not in listed.columns:
            return np.zeros(len(listed), np.int64), [self.tag_map.get("_", "")]
        if (blank := _is_blank(listed.columns["type"])).any():
            raise InputError(f"{listed.place(int(blank.argmax()))}: an entity has no type.")
        codes, distinct = factorize(listed.columns["type"])
        return codes, [
            renamed(type_name(text, self.classes), self.tag_map) for text in as_strings(distinct).tolist()
        ]


def _of_types(lists: Mapping[str, Ragged]) -> Columns:
    """Each type's lists of strings as flat columns, in the order of their documents."""
    owners = np.concatenate([each.owners() for each in lists.values()])
    places = np.repeat(np.arange(len(lists)), [len(each.values) for each in lists.values()])
    mentions = concat_column([_texts(each.values) for each in lists.values()])
    columns = {"owner": owners, "type": Strings.of(lists)[places], "mention": mentions}
    return take(columns, np.argsort(owners, kind="stable"))


def _equals(column: Column, text: str) -> Array:
    return np.array([each == text for each in as_strings(column).tolist()], bool)


def _is_blank(column: Column) -> Array:
    return np.asarray(column.lengths == 0 if isinstance(column, Strings) else column != column)


def _texts(column: Column) -> Strings:
    """A year is a mention too."""
    if isinstance(column, Strings):
        return column
    return texts(
        [
            None if blank else text
            for text, blank in zip(as_strings(column).tolist(), _is_blank(column), strict=True)
        ]
    )


def _whole_numbers(column: Column, key: str, where: Where) -> Array:
    numbers = column
    if isinstance(column, Strings):
        codes, distinct = column.factorize()
        numbers = np.array([class_number(text) for text in distinct.tolist()], np.float64)[codes]
    if (bad := ~((numbers > -LONGEST) & (numbers < LONGEST) & (numbers == np.trunc(numbers)))).any():
        value = None if _is_blank(column)[at := int(bad.argmax())] else value_at(column, at)
        fault = f"has no {key}" if value is None else f"has the {key} {shorten(repr(value))}"
        raise InputError(f"{where(at)}: an entity {fault}; expected a whole number.")
    return np.asarray(numbers, np.int64)


def _joined(pieces: Listed) -> Listed:
    """Word pieces as entities. One goes on at the next index, unless its type changes or begins anew."""
    columns, tags = pieces.columns, TagSet(pieces.names, bare_types=True)
    if (bad := ~tags.is_tag[columns["type"]]).any():
        name = pieces.names[columns["type"][at := int(bad.argmax())]]
        raise InputError(f"{pieces.place(at)}: {not_a_tag(name, mappable=True)}")
    letters, kinds = tags.letters[columns["type"]], tags.types[columns["type"]]
    touching = (np.diff(columns["owner"]) == 0) & (np.diff(columns["index"]) == 1)
    opens = np.ones(len(pieces) + 1, bool)
    opens[1:-1] = ~JOINS[moves(letters[:-1], letters[1:], touching & (kinds[1:] == kinds[:-1]))]
    first, last = np.flatnonzero(opens[:-1]), np.flatnonzero(opens[1:])
    joined = {"owner": columns["owner"][first], "type": kinds[first]}
    joined |= {key: columns[key][rows] for key, rows in (("start", first), ("end", last)) if key in columns}
    if "word" in columns:
        words = Ragged(columns["word"], np.flatnonzero(opens)).tolist()
        joined["word"] = Strings.of(" ".join(each).replace(" ##", "") for each in words)
    return Listed(joined, tags.type_names, pieces.where)
