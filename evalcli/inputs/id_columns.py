"""Which columns hold the samples' ids, in one table or in two."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from evalcli.columns import as_strings
from evalcli.errors import InputError
from evalcli.formats.table import Field, Plan
from evalcli.inputs.ids import MissingId, digests_of, repeats, rises
from evalcli.inputs.roles import ID, Side, is_id_name, is_key_name
from evalcli.inputs.shapes import HEAD_ROWS
from evalcli.inputs.spellings import barest, match_names
from evalcli.kernels.digest import digest
from evalcli.names import folded
from evalcli.ragged import Array

MOST_KEYS = 8  # columns of each table that are compared with the other's


class Alike(NamedTuple):
    is_namesake: bool
    shuffled: bool
    columns: tuple[str, str]


def choose_ids(sides: Sequence[Side]) -> None:
    """Give each side its id column, if it has one, preferring one that the sides share."""
    found = [side.find(ID) for side in sides]
    open_to_choice = [side for side in sides if not side.is_fixed("id")]
    if len(open_to_choice) < len(sides):
        found = [field for side, field in zip(sides, found, strict=True) if side.is_fixed("id")]
    for field in filter(None, found):
        if all(side.named(field.name) for side in open_to_choice):
            for side in open_to_choice:
                side.bind("id", (side.named(field.name) or field).name, "name")
            return
    if all("id" in side.chosen for side in sides) or any(map(declines_ids, sides)):
        return
    columns = _indexes(sides) if len(sides) == 1 else _unusual(*sides) or _indexes(sides) or _respelt(*sides)
    for side, name in zip(sides, columns, strict=False):
        side.bind("id", name, "values")


def share_ids(side: Side, further: Side) -> bool:
    """Give a further input the ids of a side whose own, if it has any, are settled. Whether it has them."""
    if declines_ids(side) or len(further.table.fields) < 2:
        return False
    trials = [
        Side(each.table, {"id": str(each.chosen["id"])} if "id" in each.chosen else {})
        for each in (side, further)
    ]
    for trial, each in zip(trials, (side, further), strict=True):
        trial.chosen = {role: columns for role, columns in each.chosen.items() if role != "id"}
    choose_ids(trials)
    if not all("id" in trial.chosen for trial in trials):
        return False
    for trial, each in zip(trials, (side, further), strict=True):
        if "id" not in each.chosen:
            each.bind("id", trial.chosen["id"], "values")
    return True


def declines_ids(side: Side) -> bool:
    return side.is_fixed("id") and "id" not in side.chosen


def _respelt(first: Side, second: Side) -> Sequence[str]:
    """Columns that name the same samples in other spellings, if they show rows in different orders."""

    def names(side: Side, column: str, rows: int | None = None) -> list[str]:
        return as_strings(side.head(column, rows)).tolist()

    heads = [
        {
            field.name: head
            for field in _keys(side)[:MOST_KEYS]
            if not _is_unnamed(field) and (field.kind == "text" or is_id_name(field.name)) and not field.shape
            if len(set(head := barest(names(side, field.name, HEAD_ROWS)))) == len(head) > 1
        }
        for side in (first, second)
    ]
    for a, b in sorted(product(*heads), key=lambda pair: heads[0][pair[0]] != heads[1][pair[1]]):
        if "text" in (first.table.fields[a].kind, second.table.fields[b].kind):
            theirs = names(second, b)
            if set(barest(theirs)).issuperset(heads[0][a]):
                places = match_names(names(first, a), theirs).places
                return (a, b) if places.min() >= 0 and (np.diff(places) < 0).any() else ()
    return ()


def _indexes(sides: Sequence[Side]) -> Sequence[str]:
    """The data frames' indexes, if their values never repeat."""
    indexes = [
        next((field.name for field in _keys(side) if field.is_index or side.is_fixed("id")), "")
        for side in sides
    ]
    return indexes if all(indexes) and all(map(_is_unique, sides, indexes)) else ()


def _unusual(first: Side, second: Side) -> Sequence[str]:
    """Columns of any name with the same values in both tables, once each; or a key that both have."""
    alike = _alike(first, second)
    for pair in alike:
        if _is_unique(first, pair.columns[0]):
            return pair.columns
    for field in (field for field in _keys(first) if is_key_name(field.name)):
        other = second.named(field.name)
        if (
            other
            and other in _keys(second)
            and all(map(_is_unique, (first, second), (field.name, other.name)))
        ):
            return field.name, other.name
    for pair in alike:
        if pair.shuffled and pair.is_namesake and not _indexed(first, second):
            raise InputError(
                f"{first.table.name} and {second.table.name} hold the same values in column "
                f"{pair.columns[0]!r} in different orders, so their rows do not line up, and no column has "
                "ids to join them on. Save an id in both, or pass --column id=none to pair them by position."
            )
    return ()


def _indexed(*sides: Side) -> bool:
    """Whether both have an index, and one of them says more than the position does."""
    indexes = [[(side, field.name) for field in _keys(side) if field.is_index] for side in sides]
    return all(indexes) and not all(rises(*own[0]) for own in indexes)


def _keys(side: Side) -> list[Field]:
    """The columns that could be ids, by their types."""
    own = [side.column("id")] if "id" in side.chosen else []
    others = [] if side.is_fixed("id") else side.free()
    return own + [field for field in others if ID.fits(field) and side.table.has_rows(field.name)]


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
    # Two columns of other names can count alike by chance.
    pairs = [
        (a.name, b.name)
        for a, b in product(*keys)
        if a.kind == b.kind
        if a.kind != "int" or folded(a.name) == folded(b.name) or (is_id_name(a.name) and is_id_name(b.name))
    ]
    if not pairs:
        return []
    mine, theirs = map(_contents, (first, second), zip(*pairs, strict=True))
    pairs = [(a, b) for a, b in pairs if mine[a][0] == theirs[b][0]]
    found = [Alike(folded(a) == folded(b), mine[a][1] != theirs[b][1], (a, b)) for a, b in pairs]
    return sorted(found, key=lambda pair: pair[:2], reverse=True)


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
