"""Evidence that offsets were counted in another way than they are read: a word of bits for each span."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from evalcli.kernels.entities.text import Bounds, Text
from evalcli.ragged import Array


class Counting(NamedTuple):
    """How offsets are counted. None is the usual way, unstated: characters, and an end beyond the last."""

    unit: str | None = None
    ends: str | None = None

    def read(self, text: Text, spans: Bounds) -> tuple[Bounds, Array]:
        """In characters with exclusive ends, and flags for those that are valid."""
        return text.in_chars(spans._replace(stop=spans.stop + (self.ends == "inclusive")), self.unit)


CHANGES = [Counting(unit, ends) for ends in (None, "inclusive") for unit in (None, "utf16", "bytes")][1:]
# What a change does to a span: moves it; makes it fit its text, or not; makes it meet the other side, or not.
EFFECTS = 5
# And whether it is a prediction; has a stored text that is not its slice; has a pipeline's word, and one that
# is not; and misses a span of the other side by white space alone.
PREDICTED, DIFFERS, WORD, WORD_DIFFERS, PADDED = (EFFECTS * len(CHANGES) + bit for bit in range(5))


def of_changes(text: Text, written: Bounds, stated: Counting, mentions: Text | None, others: Bounds) -> Array:
    """The effects of each change that is not ruled out. `others` are the other side's spans, as read."""
    stored = np.zeros(len(written.start), bool) if mentions is None else mentions.known
    theirs = np.sort(np.append(others.keys(), np.iinfo(np.int64).max)) if not stored.all() else None

    def judge(counting: Counting) -> tuple[Bounds, Array, Array]:
        spans, valid = counting.read(text, written)
        fits = stored & text.spells(spans, valid, mentions) if mentions else stored
        if theirs is None:
            return spans, fits, ~stored
        keys = spans.keys()
        meets = theirs[np.searchsorted(theirs, keys)] == keys
        return spans, fits | (~stored & valid & text.is_clean(spans)), ~stored & valid & meets

    clues, effects = np.zeros(len(stored), np.int64), {}
    spans, fits, meets = judge(stated)
    for index, change in enumerate(CHANGES):
        if (change.unit and stated.unit) or (change.ends and stated.ends):
            continue
        counting = Counting(
            stated.unit or (change.unit if text.differs_in(change.unit) else None), stated.ends or change.ends
        )
        if counting not in effects and counting != stated:
            moved, now_fits, now_meets = judge(counting)
            flags = [
                (moved.start != spans.start) | (moved.stop != spans.stop),
                now_fits & ~fits,
                fits & ~now_fits,
            ]
            flags += [now_meets & ~meets, meets & ~now_meets]
            effects[counting] = sum(flag.astype(np.int64) << bit for bit, flag in enumerate(flags))
        clues |= effects.get(counting, 0) << EFFECTS * index
    return clues


class Tally(NamedTuple):
    """One side's clues, and how often each occurs."""

    clues: Array
    counts: Array

    def having(self, bit: int) -> int:
        return int(self.counts[self.clues >> bit & 1 > 0].sum())


class Finding(NamedTuple):
    change: Counting
    mended: int  # spans
    by_text: bool  # or else only the other side shows it


def findings(sides: Mapping[str, Tally]) -> dict[str, Finding]:
    """For each side that has one, the change that mends far more spans than it spoils."""
    found = {role: best for role, side in sides.items() if (best := _best_change(side))}
    if len(found) > 1 and not all(each.by_text for each in found.values()):  # either change makes them meet
        role = max(found, key=lambda role: (found[role].by_text, found[role].mended))
        return {role: found[role]}
    return found


def _best_change(side: Tally) -> Finding | None:
    """The simplest of equals."""
    merits = {}
    for index, change in enumerate(CHANGES):
        moved, fits, misfits, meets, parts = (side.having(EFFECTS * index + each) for each in range(EFFECTS))
        by_text, by_side = (
            gain > 3 * loss and 4 * gain >= moved for gain, loss in ((fits, misfits), (meets, parts))
        )
        if by_text or (by_side and meets > 1 and misfits <= fits):
            finding = Finding(change, fits if by_text else meets, by_text)
            merits[finding] = fits + meets - misfits - parts, change.count(None)
    return max(merits, key=merits.__getitem__, default=None)
