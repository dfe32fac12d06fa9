"""Evidence that offsets were counted in another way than they are read: a word of bits for each span."""

from collections.abc import Callable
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
        return text.in_chars(
            spans._replace(stop=spans.stop + (self.ends == "inclusive")), self.unit or "chars"
        )


CHANGES = [Counting(unit, ends) for ends in (None, "inclusive") for unit in (None, "utf16", "bytes")][1:]
# What a change does to a span: moves it; makes it fit its text, or not; makes it meet the other side, or not.
MOVED, FITS, MISFITS, MEETS, PARTS = range(EFFECTS := 5)
# And whether it is a prediction; has a stored text, or a pipeline's word, and one that is not its slice; and
# misses a span of the other side by white space alone.
PREDICTED, STORED, DIFFERS, WORD, WORD_DIFFERS, PADDED = range(
    EFFECTS * len(CHANGES), EFFECTS * len(CHANGES) + 6
)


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
            stated.unit or (None if text.is_ascii else change.unit), stated.ends or change.ends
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


def counter(clues: Array, counts: Array) -> Callable[[int], int]:
    """From distinct clues and how often each occurs, how many spans have a bit."""
    return lambda bit: int(counts[clues >> bit & 1 > 0].sum())


def likelier(count: Callable[[int], int]) -> tuple[Counting, int] | None:
    """The best change for one side and the spans that it mends, if any mends far more than it spoils."""
    found = []
    for index, change in enumerate(CHANGES):
        moved, fits, misfits, meets, parts = (count(EFFECTS * index + effect) for effect in range(EFFECTS))
        tests = [(fits, misfits)] + [(meets, parts)] * (misfits <= fits)
        if gains := [gain for gain, loss in tests if gain > 3 * loss and 4 * gain >= moved]:
            found.append((fits + meets - misfits - parts, -len([*filter(None, change)]), change, max(gains)))
    return max(found, key=lambda each: each[:2])[2:] if found else None
