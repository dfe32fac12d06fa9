"""Sample ids: finding their column, finding repeats, and matching two tables on them."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from evalcli.columns import Column, as_strings, concat_column, factorize
from evalcli.errors import InputError, examples
from evalcli.formats.table import Field, Plan
from evalcli.inputs.roles import ID, Side, is_id_name, is_key_name, loose
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Ragged, Strings

MOST_KEYS = 8  # columns of each table that are compared with the other's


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
    return _share_indexes(sides)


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
    return all(indexes) and not all(_rises(*own[0]) for own in indexes)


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
            digests = _digests(column)
            sums[name] += np.array([digests.sum(), (digests * weights).sum()])
        row += piece.rows
    return sums


def _digests(column: Column) -> Array:
    """A little at a time, since each byte of text takes several words on the way."""
    step = max((len(column) << 18) // max(column.nbytes, 1), 1)
    return np.concatenate([digest(column[start : start + step]) for start in range(0, len(column), step)])


class MissingId(InputError):
    pass


def printable(ids: Column) -> Column:
    """Bytes, as databases store UUIDs, in hexadecimal; other ids as they are."""
    if type(ids) is not Ragged:
        return ids
    return Strings(np.frombuffer(ids.values.tobytes().hex().encode(), np.uint8), 2 * ids.offsets)


def read_ids(side: Side, column: str) -> Column:
    ids = side.table.read([column]).get(column, np.zeros(0, np.int64))
    return _checked(side, ids, 0)


def _checked(side: Side, ids: Column, first_row: int) -> Column:
    """Ids as int64 or as text, none of them missing."""
    ids = printable(ids)
    if isinstance(ids, Strings):
        missing = ids.lengths == 0
    else:
        ids = ids.reshape(len(ids))
        missing = ~np.isfinite(ids)
    if missing.any():
        place = side.table.locate(first_row + int(missing.argmax()))
        raise MissingId(f"{place}: the id is missing. To pair rows by position, pass {side.flag} id=none.")
    if isinstance(ids, Strings):
        return ids
    whole = ids.astype(np.int64, copy=False) if np.abs(ids).max(initial=0) < 2**63 else None
    return whole if whole is not None and np.array_equal(whole, ids) else as_strings(ids)


def repeats(side: Side, column: str) -> Array:
    """The rows whose id occurred before. Rising integers cost no memory, and other ids 8 bytes each."""
    if _rises(side, column):
        return np.zeros(0, np.int64)
    ordered = _all_digests(side, column)
    ordered.sort()
    if not (ordered[1:] == ordered[:-1]).any():
        return np.zeros(0, np.int64)
    return np.flatnonzero(~_firsts(factorize(read_ids(side, column))[0]))


def _all_digests(side: Side, column: str) -> Array:
    digests, row = np.empty(side.table.count_rows(), np.uint64), 0
    for piece in side.table.pieces([column], Plan(1 << 19)):
        digests[row : row + piece.rows] = _digests(_checked(side, piece.load()[column], row))
        row += piece.rows
    return digests


def _rises(side: Side, column: str) -> bool:
    last = None
    for piece in side.table.pieces([column], Plan()):
        ids = piece.load()[column]
        if isinstance(ids, Ragged) or ids.dtype.kind == "f":
            return False
        if (last is not None and ids[0] <= last) or (ids[1:] <= ids[:-1]).any():
            return False
        last = ids[-1]
    return True


def looks_shuffled(side: Side, column: str) -> bool:
    """Whether integer ids are out of order, so that pairing by position is suspect."""
    return side.table.fields[column].kind == "int" and not _rises(side, column)


def _firsts(codes: Array) -> Array:
    """Flags the first row of each code, given codes in order of first appearance."""
    return np.diff(np.maximum.accumulate(codes), prepend=-1) > 0


def repeated_error(side: Side, column: str, rows: Array) -> InputError:
    ids = read_ids(side, column)[rows[:6]].tolist()
    return InputError(
        f"{side.table.name}: {len(rows):,} rows repeat an earlier id in column {column!r}: {examples(ids)}; "
        f"the first is at {side.table.locate(int(rows[0]))}. If a distributed sampler padded them, pass "
        f"--on-duplicate first; if the column is not an id, {side.flag} id=none."
    )


def lookup(ids: Column, among: Column) -> Array:
    """For each of `ids`, the first row of `among` that holds it, or -1. The number 7 matches the text 7."""
    codes, distinct = factorize(concat_column([among, ids]))
    rows = np.full(len(distinct), -1)
    firsts = np.flatnonzero(_firsts(codes[: len(among)]))
    rows[: len(firsts)] = firsts
    found: Array = rows[codes[len(among) :]]
    return found


def join(first: Side, second: Side) -> Array | None:
    """For each row of `first`, the row of `second` with its id; None if they already line up."""
    kinds = {side.table.fields[str(side.chosen["id"])].kind for side in (first, second)}
    if len(kinds) == 1 and first.table.count_rows() == second.table.count_rows():
        mine, theirs = (_all_digests(side, str(side.chosen["id"])) for side in (first, second))
        if np.array_equal(mine, theirs):
            return None
        order, other_order = np.argsort(mine), np.argsort(theirs)
        mine.sort()
        theirs.sort()
        if np.array_equal(mine, theirs) and (mine[1:] != mine[:-1]).all():
            del mine, theirs
            rows = np.empty_like(order)
            rows[order] = other_order
            return rows
    return _join_values(first, second)


def _join_values(first: Side, second: Side) -> Array | None:
    """By the ids themselves, which takes several times the memory, where their digests do not pair up."""
    ids, others = (read_ids(side, str(side.chosen["id"])) for side in (first, second))
    if len(ids) == len(others) and _equal(ids, others):
        return None
    rows = lookup(ids, others)
    problems = [
        f"{len(lonely):,} of {len(values):,} ids in {side.table.name} have no partner in {other.table.name}: "
        f"{examples(values[lonely[:6]].tolist())}"
        for side, other, values, lonely in (
            (first, second, ids, np.flatnonzero(rows < 0)),
            (second, first, others, np.flatnonzero(lookup(others, ids) < 0)),
        )
        if len(lonely)
    ]
    if problems:
        raise InputError(
            f"{'; and '.join(problems)}. Every sample needs its label. If other columns hold the ids, name "
            "them with --column id=NAME and --labels-column id=NAME (id=none pairs by position)."
        )
    return rows


def _equal(ids: Column, others: Column) -> bool:
    if isinstance(ids, Strings) and isinstance(others, Strings):
        return np.array_equal(ids.offsets, others.offsets) and np.array_equal(ids.values, others.values)
    return type(ids) is type(others) and np.array_equal(ids, others)
