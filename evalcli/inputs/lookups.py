"""Finding listed names among an input's.

A list is part of a set, so that a loose likeness to one name proves little. Unlike in `spellings`, two names
never match if they differ in a folder or a word that both have.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evalcli.columns import Column, as_strings
from evalcli.formats.registry import FAMILIES, PICTURES
from evalcli.inputs import ids
from evalcli.inputs.classes import class_number
from evalcli.inputs.spellings import CITYSCAPES, shared_words
from evalcli.ragged import Array, Strings

ABSENT, AMBIGUOUS = -1, -2
_KNOWN = {ending[1:] for ending in (*FAMILIES, *PICTURES)}
_ENDING = re.compile(r"[A-Za-z][A-Za-z0-9]{0,9}")


class Found(NamedTuple):
    rows: Array  # each name's first, or ABSENT or AMBIGUOUS
    looseness: int  # of the loosest match; 0 if all are as written

    @property
    def fit(self) -> tuple[int, int]:
        return int(np.count_nonzero(self.rows != ABSENT)), -self.looseness


def find(names: Sequence[str], column: Column) -> Found:
    """Each name by its plainest spelling. Words that all of the input's share go only if nothing is found."""
    if not isinstance(column, Strings) and column.dtype.kind in "iu":
        return _among_numbers(names, column)
    column = as_strings(column)
    rows = ids.lookup(Strings.of(names), column)
    if not len(lacking := np.flatnonzero(rows < 0)):
        return Found(rows, 0)
    others, own = column.tolist(), [names[at] for at in lacking.tolist()]
    rows[lacking], looseness = _respelt(own, others)
    for bare, plainer in _undecorated(names, others) if (rows == ABSENT).all() else ():
        if (found := Found(_respelt(bare, plainer)[0], 4)).fit[0]:
            return found
    return Found(rows, looseness)


def _among_numbers(names: Sequence[str], column: Array) -> Found:
    numbers = [class_number(name if name.isdecimal() else _parts(name)[2]) for name in names]
    rows = ids.lookup(np.array([number or 0 for number in numbers]), column.reshape(-1))
    rows[[number is None for number in numbers]] = ABSENT
    pairs = zip(names, numbers, rows.tolist(), strict=True)
    return Found(rows, 3 * any(row >= 0 and name != str(number) for name, number, row in pairs))


def _parts(name: str) -> tuple[str, str, str]:
    """Its folders, and its last part without a known ending, and without any."""
    folders, _, last = name.replace("\\", "/").removeprefix("./").rpartition("/")
    stem, _, ending = last.removesuffix(".gz").rpartition(".")
    if stem and ending.lower() in _KNOWN:
        return folders, stem, stem
    return folders, last, stem if stem and _ENDING.fullmatch(ending) else last


def _key(stem: str) -> str:
    return str(number) if stem[:1].isdecimal() and (number := class_number(stem)) is not None else stem


def _respelt(names: Sequence[str], others: Sequence[str]) -> tuple[Array, int]:
    parts, wanted = list(map(_parts, names)), defaultdict(list)
    for at, (_, *stems) in enumerate(parts):
        for key in set(map(_key, stems)):
            wanted[key].append(at)
    rows, best = [ABSENT] * len(names), [4] * len(names)
    for row, other in enumerate(others):
        folders, stem, bare = _parts(other)
        for at in wanted.get(_key(stem), []) + (wanted.get(_key(bare), []) if bare != stem else []):
            own_folders, own_stem, own_bare = parts[at]
            short, long = sorted((folders, own_folders), key=len)
            if (short and not f"/{long}".endswith(f"/{short}")) or (bare != stem != own_stem != own_bare):
                continue
            looseness = 3 if own_stem != stem else 1 if folders == own_folders else 2
            if looseness < best[at]:
                rows[at], best[at] = row, looseness
            elif looseness == best[at] and rows[at] >= 0 and others[rows[at]] != other:
                rows[at] = AMBIGUOUS
    return np.array(rows, np.int64), max((each for each in best if each < 4), default=0)


def _undecorated(names: Sequence[str], others: Sequence[str]) -> Iterator[tuple[Sequence[str], list[str]]]:
    """Both by Cityscapes' names; then the input's without the words that all end or begin with."""
    if others and CITYSCAPES.search(others[0]):
        own, theirs = ([(CITYSCAPES.search(each) or [each])[0] for each in side] for side in (names, others))
        yield own, theirs
    stems = ["/".join(filter(None, _parts(other)[:2])) for other in others]
    start, end = shared_words(stems), shared_words([stem[::-1] for stem in stems])
    for first, last in sorted({(0, end), (start, 0), (start, end)} - {(0, 0)}):
        yield names, [stem[first : len(stem) - last] for stem in stems]
