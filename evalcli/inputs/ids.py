"""Sample ids: finding repeats, and matching two tables on them."""

import numpy as np

from evalcli.columns import Column, as_strings, concat_column, factorize
from evalcli.errors import InputError, examples
from evalcli.formats.table import Plan
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Side
from evalcli.inputs.spellings import match_names, note_match, refuse_unpaired
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Ragged, Strings


class MissingId(InputError):
    pass


def printable(ids: Column) -> Column:
    """Bytes, as databases store UUIDs, in hexadecimal; other ids as they are."""
    if type(ids) is not Ragged:
        return ids
    return Strings(np.frombuffer(ids.values.tobytes().hex().encode(), np.uint8), 2 * ids.offsets)


def read_ids(side: Side, column: str) -> Column:
    return _checked(side, side.head(column), 0)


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
    if rises(side, column):
        return np.zeros(0, np.int64)
    ordered = _all_digests(side, column)
    ordered.sort()
    if not (ordered[1:] == ordered[:-1]).any():
        return np.zeros(0, np.int64)
    return np.flatnonzero(~_firsts(factorize(read_ids(side, column))[0]))


def digests_of(column: Column) -> Array:
    """A little at a time, since each byte of text takes several words on the way."""
    step = max((len(column) << 18) // max(column.nbytes, 1), 1)
    return np.concatenate([digest(column[start : start + step]) for start in range(0, len(column), step)])


def _all_digests(side: Side, column: str) -> Array:
    digests, row = np.empty(side.table.count_rows(), np.uint64), 0
    for piece in side.table.pieces([column], Plan(1 << 19)):
        digests[row : row + piece.rows] = digests_of(_checked(side, piece.load()[column], row))
        row += piece.rows
    return digests


def rises(side: Side, column: str) -> bool:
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
    return side.table.fields[column].kind == "int" and not rises(side, column)


def _firsts(codes: Array) -> Array:
    """Flags the first row of each code, given codes in order of first appearance."""
    return np.diff(np.maximum.accumulate(codes), prepend=-1) > 0


def repeated_error(side: Side, column: str, rows: Array) -> InputError:
    ids = read_ids(side, column)[rows[:6]].tolist()
    return InputError(
        f"{side.table.name}: {len(rows):,} rows repeat an earlier id in column {column!r}: {examples(ids)}; "
        f"the first is at {side.table.locate(int(rows[0]))}. If a distributed sampler padded them, pass "
        f"--on-duplicate first; if the column is not an id, {side.flag} id=none.",
        "--on-duplicate first",
    )


def lookup(ids: Column, among: Column) -> Array:
    """For each of `ids`, the first row of `among` that holds it, or -1. The number 7 matches the text 7."""
    codes, distinct = factorize(concat_column([among, ids]))
    rows = np.full(len(distinct), -1)
    firsts = np.flatnonzero(_firsts(codes[: len(among)]))
    rows[: len(firsts)] = firsts
    found: Array = rows[codes[len(among) :]]
    return found


def join(resolver: Resolver, first: Side, second: Side) -> Array | None:
    """For each row of `first`, the row of `second` with its id; None if they already line up."""
    kinds = {side.column("id").kind for side in (first, second)}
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
    return _join_values(resolver, first, second)


def _join_values(resolver: Resolver, first: Side, second: Side) -> Array | None:
    """By the ids themselves, which takes several times the memory, where their digests do not pair up."""
    ids, others = (read_ids(side, str(side.chosen["id"])) for side in (first, second))
    rows = lookup(ids, others)
    if (rows < 0).all():
        (codes, own), (_, theirs) = factorize(ids), factorize(others)
        names = as_strings(own).tolist(), as_strings(theirs).tolist()
        note_match(resolver, match := match_names(*names), *names, "--column id=NAME")
        rows = np.append(lookup(theirs, others), -1)[match.places][codes]
    advice = (
        "Every sample needs its label. If other columns hold the ids, name them with --column id=NAME and "
        "--labels-column id=NAME (id=none pairs by position)."
    )
    advice = "Each sample needs one weight; --ids scores only some." if second.name == "weights" else advice
    lacking = np.flatnonzero(rows < 0), np.flatnonzero(~np.isin(lookup(others, others), rows))
    refuse_unpaired("ids in {}", (first.table.name, second.table.name), (ids, others), lacking, advice)
    return None if np.array_equal(rows, np.arange(len(others))) else rows
