"""Sample ids: finding their column, finding repeats, and matching two tables on them."""

from collections.abc import Sequence

import numpy as np

from evalcli.columns import Column, as_strings, concat_column, factorize
from evalcli.errors import InputError, examples
from evalcli.formats.table import Plan
from evalcli.inputs.roles import ID, Side, loose
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Strings

_LIKELY = {"image", "img", "name", "key", "sample", "idx", "index", "row"}


def choose_ids(sides: Sequence[Side]) -> None:
    """Give each side its id column, if it has one, preferring a column that the sides share."""
    found = [side.find(ID) for side in sides]
    open_to_choice = [side for side in sides if "id" not in side.overrides]
    if len(open_to_choice) < len(sides):
        found = [field for side, field in zip(sides, found, strict=True) if "id" in side.overrides]
    for field in filter(None, found):
        if all(side.named(field.name) for side in open_to_choice):
            for side in open_to_choice:
                side.bind("id", (side.named(field.name) or field).name)
            return
    if sum("id" in side.chosen for side in sides) < min(2, len(sides)):
        _choose_likely_ids([side for side in open_to_choice if side.free()], len(sides))


def _choose_likely_ids(sides: Sequence[Side], total: int) -> None:
    """An index, or a shared column named like a key, is an id only if its values never repeat."""
    if not sides or len(sides) < min(2, total):
        return
    candidates = [field for field in sides[0].free() if ID.fits(field)]
    for field in sorted(candidates, key=lambda field: field.is_index):
        name = loose(field.name)
        if not (field.is_index or (len(sides) > 1 and (name in _LIKELY or name.endswith("id")))):
            continue
        twins = [(side, side.named(field.name)) for side in sides]
        if all(twin and twin in side.free() and not len(repeats(side, twin.name)) for side, twin in twins):
            for side, twin in twins:
                side.bind("id", (twin or field).name)
            return


def read_ids(side: Side, column: str) -> Column:
    ids = side.table.read([column]).get(column, np.zeros(0, np.int64))
    return _checked(side, ids, 0)


def _checked(side: Side, ids: Column, first_row: int) -> Column:
    """Ids as int64 or as text, none of them missing."""
    if isinstance(ids, Strings):
        missing = ids.lengths == 0
    else:
        ids = ids.reshape(len(ids))
        missing = ~np.isfinite(ids)
    if missing.any():
        place = side.table.locate(first_row + int(missing.argmax()))
        raise InputError(f"{place}: the id is missing. To pair rows by position, pass {side.flag} id=none.")
    if isinstance(ids, Strings):
        return ids
    whole = ids.astype(np.int64, copy=False) if np.abs(ids).max(initial=0) < 2**63 else None
    return whole if whole is not None and np.array_equal(whole, ids) else as_strings(ids)


def repeats(side: Side, column: str) -> Array:
    """The rows whose id occurred before. Rising integers cost no memory, and other ids 8 bytes each."""
    if _rises(side, column):
        return np.zeros(0, np.int64)
    digests, row = [], 0
    for piece in side.table.pieces([column], Plan(1 << 19)):
        ids = _checked(side, piece.load()[column], row)
        digests.append(digest(ids))
        row += piece.rows
    ordered = np.concatenate(digests)
    ordered.sort()
    if not (ordered[1:] == ordered[:-1]).any():
        return np.zeros(0, np.int64)
    return np.flatnonzero(~_firsts(factorize(read_ids(side, column))[0]))


def _rises(side: Side, column: str) -> bool:
    last = None
    for piece in side.table.pieces([column], Plan()):
        ids = piece.load()[column]
        if isinstance(ids, Strings) or ids.dtype.kind == "f":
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
        f"{side.table.name}: {len(rows):,} rows repeat an earlier id in column {column!r}: {examples(ids)}; the "
        f"first is at {side.table.locate(int(rows[0]))}. If a distributed sampler padded them, pass "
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
            f"{'; and '.join(problems)}. Every sample needs its label. If other columns hold the ids, name them "
            f"with --column id=NAME and --labels-column id=NAME (id=none pairs by position)."
        )
    return rows


def _equal(ids: Column, others: Column) -> bool:
    if isinstance(ids, Strings) and isinstance(others, Strings):
        return np.array_equal(ids.offsets, others.offsets) and np.array_equal(ids.values, others.values)
    return type(ids) is type(others) and np.array_equal(ids, others)
