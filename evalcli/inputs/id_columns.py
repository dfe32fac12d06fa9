"""Which columns hold the samples' ids, in one table or in two."""

import re
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from evalcli.columns import Column, to_host
from evalcli.errors import InputError
from evalcli.formats.table import Field, Plan
from evalcli.inputs.ids import MissingId, digests_of, looks_shuffled, repeats, rises
from evalcli.inputs.roles import ID, Side, is_id_name, is_key_name, loose
from evalcli.inputs.shapes import HEAD_ROWS
from evalcli.kernels.digest import digest
from evalcli.ragged import Array

MOST_KEYS = 8  # columns of each table that are compared with the other's
_FOLDERS_AND_ENDING = re.compile(r"^.*[/\\]|\.[A-Za-z][A-Za-z0-9]{1,3}$")


class Alike(NamedTuple):
    columns: tuple[str, str]
    shuffled: bool

    @property
    def is_namesake(self) -> bool:
        return loose(self.columns[0]) == loose(self.columns[1])


def choose_ids(sides: Sequence[Side]) -> list[str]:
    """Give each side its id column, if it has one, preferring one that the sides share. Gives warnings."""
    found = [side.find(ID) for side in sides]
    open_to_choice = [side for side in sides if "id" not in side.overrides]
    if len(open_to_choice) < len(sides):
        found = [field for side, field in zip(sides, found, strict=True) if "id" in side.overrides]
    for field in filter(None, found):
        if all(side.named(field.name) for side in open_to_choice):
            for side in open_to_choice:
                side.bind("id", (side.named(field.name) or field).name)
            return []
    if all("id" in side.chosen for side in sides) or any(
        side.overrides.get("id") == "none" for side in sides
    ):
        return []
    if len(sides) == 2 and _share_unusual(*sides):
        return []
    warnings = _share_indexes(sides)
    if len(sides) == 2 and not all("id" in side.chosen for side in sides):
        _refuse_respelt(*sides)
    return warnings


def _refuse_respelt(first: Side, second: Side) -> None:
    """`val/7.jpg` and `7` cannot be joined, but they do show when rows are in different orders."""
    heads = [
        {
            field.name: _bare_names(side.table.read([field.name], HEAD_ROWS).get(field.name))
            for field in _keys(side)[:MOST_KEYS]
            if not _is_unnamed(field) and (field.kind == "text" or is_id_name(field.name))
        }
        for side in (first, second)
    ]
    unique = (
        [name for name, values in head.items() if len(set(values)) == len(values) > 3] for head in heads
    )
    pairs = list(product(*unique))
    if any(heads[0][a] == heads[1][b] for a, b in pairs):
        return
    for a, b in pairs:
        if "text" not in (first.table.fields[a].kind, second.table.fields[b].kind):
            continue
        absent = set(heads[0][a])
        for piece in second.table.pieces([b], Plan(1 << 19)):
            absent.difference_update(_bare_names(piece.load()[b]))
        if not absent:
            raise InputError(
                f"Column {a!r} of {first.table.name} and {b!r} of {second.table.name} name the same samples "
                "with other folders or endings, and in different orders, so their rows do not line up. Spell "
                "the ids alike in both, or pass --column id=none to pair them by position."
            )


def _bare_names(column: Column | None) -> list[str]:
    texts = [] if column is None else map(str, to_host(column).tolist())
    return [_FOLDERS_AND_ENDING.sub("", text) for text in texts]


def _share_indexes(sides: Sequence[Side]) -> list[str]:
    """A data frame's index is an id if its values never repeat."""
    indexes = [
        next((field.name for field in _keys(side) if field.is_index or "id" in side.overrides), "")
        for side in sides
    ]
    if not (all(indexes) and all(map(_is_unique, sides, indexes))):
        return []
    for side, name in zip(sides, indexes, strict=True):
        side.bind("id", name)
    if len(set(map(looks_shuffled, sides, indexes))) == 1 or any("id" in side.overrides for side in sides):
        return []
    return [
        "The rows were joined on the data frames' indexes, of which only one is shuffled. If the rows were "
        "saved in the same order, pass --column id=none."
    ]


def _share_unusual(first: Side, second: Side) -> bool:
    """Columns of any name are ids if both tables have the same values in them, once each."""
    alike = _alike(first, second)
    for pair in alike:
        if _is_unique(first, pair.columns[0]):
            first.bind("id", pair.columns[0])
            second.bind("id", pair.columns[1])
            return True
    if _share((first, second), [field for field in _keys(first) if is_key_name(field.name)]):
        return True
    for pair in alike:
        if pair.shuffled and pair.is_namesake and not _indexed(first, second):
            raise InputError(
                f"{first.table.name} and {second.table.name} hold the same values in column "
                f"{pair.columns[0]!r} in different orders, so their rows do not line up, and no column has "
                "ids to join them on. Save an id in both, or pass --column id=none to pair them by position."
            )
    return False


def _indexed(*sides: Side) -> bool:
    """Whether both have an index, and one of them says more than the position does."""
    indexes = [[(side, field.name) for field in _keys(side) if field.is_index] for side in sides]
    return all(indexes) and not all(rises(*own[0]) for own in indexes)


def _keys(side: Side) -> list[Field]:
    """The columns that could be ids, by their types."""
    own = [side.table.fields[str(side.chosen["id"])]] if "id" in side.chosen else []
    if "id" in side.overrides:
        return own
    members = getattr(side.table, "members", {})  # an archive's arrays need not be equally long
    return own + [
        field
        for field in side.free()
        if ID.fits(field) and (field.name not in members or members[field.name].rows == side.table.rows)
    ]


def _share(sides: Sequence[Side], candidates: Sequence[Field]) -> bool:
    """Choose the first of the columns that every side has, and whose values never repeat."""
    for field in candidates:
        twins = [(side, side.named(field.name)) for side in sides]
        if all(twin in _keys(side) and twin and _is_unique(side, twin.name) for side, twin in twins):
            for side, twin in twins:
                side.bind("id", (twin or field).name)
            return True
    return False


def _is_unique(side: Side, column: str) -> bool:
    try:
        return not len(repeats(side, column))
    except MissingId:
        return False


def _alike(first: Side, second: Side) -> list[Alike]:
    """The columns that hold the same values in both. Those of one name come first, and shuffled ones."""
    keys = [
        [field for field in _keys(side) if field.kind != "float" and not _is_unnamed(field)][:MOST_KEYS]
        for side in (first, second)
    ]
    pairs = [
        (a.name, b.name)
        for a, b in product(*keys)
        if a.kind == b.kind
        and (loose(a.name) == loose(b.name) or a.kind != "int" or (is_id_name(a.name) and is_id_name(b.name)))
    ]
    if not pairs:
        return []
    mine, theirs = map(_contents, (first, second), zip(*pairs, strict=True))
    found = [Alike((a, b), mine[a][1] != theirs[b][1]) for a, b in pairs if mine[a][0] == theirs[b][0]]
    return sorted(found, key=lambda pair: (not pair.is_namesake, not pair.shuffled))


def _is_unnamed(field: Field) -> bool:
    return field.is_index and field.name.startswith(("__index_level_", "Unnamed: ", "column "))


def _contents(side: Side, columns: Sequence[str]) -> dict[str, Array]:
    """Two sums for each column: of its values, and of their order."""
    sums, row = {name: np.zeros(2, np.uint64) for name in columns}, 0
    for piece in side.table.pieces(list(sums), Plan(1 << 19)):
        weights = digest(np.arange(row, row + piece.rows))
        for name, column in piece.load().items():
            digests = digests_of(column)
            sums[name] += np.array([digests.sum(), (digests * weights).sum()])
        row += piece.rows
    return sums
