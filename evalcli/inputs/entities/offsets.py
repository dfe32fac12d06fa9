"""Checking one side's offsets against the text."""

import unicodedata
from collections.abc import Mapping
from itertools import zip_longest

import numpy as np

from evalcli.columns import value_at
from evalcli.errors import InputError, shorten
from evalcli.formats.values import texts
from evalcli.inputs.batch import Batch
from evalcli.inputs.entities.listed import Listed
from evalcli.kernels.entities import clues
from evalcli.kernels.entities.clues import Counting
from evalcli.kernels.entities.text import Bounds, Text
from evalcli.ragged import Array, Strings
from evalcli.settings.tagging import counting_flags


class Offsets:
    """Spans in characters with exclusive ends, and the evidence on how they were counted."""

    def __init__(self, listed: Listed, written: Bounds, text: Text, counting: Counting) -> None:
        self.listed, self.written, self.text, self.counting = listed, written, text, counting
        self.spans, self.valid = counting.read(text, written)
        self.clues = np.zeros(len(listed), np.int64)
        self.differing: int | None = None  # the first whose stored text is not its slice
        if counting.unit not in (None, "chars") and not (known := text.known[written.owners]).all():
            raise InputError(
                f"{listed.place(int(known.argmin()))}: offsets in {counting.unit} need the text, which is "
                "missing."
            )

    def weigh(self, others: Bounds) -> None:
        """`others` are the other side's spans."""
        columns = self.listed.columns
        mentions = Text(columns["mention"]) if "mention" in columns else None
        self.clues = clues.of_changes(self.text, self.written, self.counting, mentions, others)
        key = "mention" if mentions else "word"
        if key not in columns:
            return
        stored = mentions or Text(columns[key])
        there = stored.known & self.text.known[self.spans.owners]
        rows = np.flatnonzero(there & ~self.text.spells(self.spans, self.valid, stored))
        pairs = zip(self.text.slices(self.spans.take(rows)), columns[key][rows].tolist(), strict=True)
        rows = rows[
            np.array([not (_same_mention if mentions else _same_word)(*pair) for pair in pairs], bool)
        ]
        self.clues |= 0 if mentions else there.astype(np.int64) << clues.WORD
        self.clues[rows] |= 1 << (clues.DIFFERS if mentions else clues.WORD_DIFFERS)
        self.differing = int(rows[0]) if len(rows) else None

    def describe_differing(self) -> str:
        at, columns = self.differing or 0, self.listed.columns
        stored = value_at(columns.get("mention", columns.get("word")), at)
        (found,) = self.text.slices(self.spans.take([at]))
        span = f"{self.written.start[at]} to {self.written.stop[at]}"
        return f"{shorten(repr(stored))} at {self.listed.place(at)}, where {span} is {shorten(repr(found))}"


def _same_mention(found: str, stored: str) -> bool:
    """brat stores a line break as a space, and Label Studio as a backslash and n."""
    return len({"".join(text.replace("\\n", "").split()) for text in (found, stored)}) == 1


def _same_word(found: str, word: str) -> bool:
    """A tokeniser adds marks, and may drop accents and capitals, or not know the word at all."""
    ours, theirs = (
        "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold())) for text in (found, word)
    )
    return ours in theirs or "unk" in theirs


def checked(listed: Mapping[str, Listed], text: Text, counting: Mapping[str, Counting]) -> dict[str, Offsets]:
    """By role, of the sides that have offsets."""
    sides = {
        role: Offsets(own, own.written, text, counting[role]) for role, own in listed.items() if own.written
    }
    for role, own in sides.items():
        own.weigh(next((other.spans for name, other in sides.items() if name != role), own.spans.take([])))
    _refuse_invalid(sides)
    return sides


def _refuse_invalid(sides: Mapping[str, Offsets]) -> None:
    """The advice covers both sides, since one tool may have counted for both."""
    for role, side in sides.items():
        if side.valid.all():
            continue
        at = int(side.valid.argmin())
        owner, start, stop = (int(column[at]) for column in side.written)
        found = clues.findings(
            {name: clues.Tally(*np.unique(own.clues, return_counts=True)) for name, own in sides.items()}
        )
        flags = " ".join(counting_flags(name, *each.change) for name, each in found.items() if role in found)
        if start == stop and not side.counting.ends:
            flags = flags or counting_flags(role, None, "inclusive")
        if stop < start or (start == stop and side.counting.ends != "inclusive"):
            fault = "is empty" if start == stop else "ends before it starts"
        elif start < 0 or side.spans.stop[at] > side.text.lengths[owner]:
            size = f", of {side.text.lengths[owner]:,} characters" if side.text.known[owner] else ""
            fault = f"lies outside its text{size}"
        else:
            fault = f"cuts a character in two, counted in {side.counting.unit}"
        advice = (
            f"The offsets would fit with {flags}."
            if flags
            else "Expected offsets from 0, with the end beyond the last character."
        )
        raise InputError(
            f"{side.listed.place(at)}: the span from {start} to {stop} {fault}. {advice}",
            *[flags] * bool(flags),
        )


def shared_text(batch: Batch, ours: Strings | None, theirs: Strings | None) -> Strings | None:
    """The predictions' and the labels' texts as one. Where both have one, they must be equal."""
    if ours is None or theirs is None:
        return theirs if ours is None else ours
    if (
        ours.missing is None
        and np.array_equal(ours.offsets, theirs.offsets)
        and np.array_equal(ours.values, theirs.values)
    ):
        return ours
    rows = []
    for row, (one, other) in enumerate(zip(*map(_or_none, (ours, theirs)), strict=True)):
        if one is not None and other is not None and one != other:
            at = next(at for at, pair in enumerate(zip_longest(one, other)) if pair[0] != pair[1])
            found = " against ".join(repr(text[max(at - 15, 0) : at + 25]) for text in (one, other))
            raise InputError(
                f"{batch.where('prediction', row)} and {batch.where('label', row)} hold different texts, "
                f"from character {at} on: {found}. If the ids do not match, pass --column id=none; if the "
                "offsets all count in the labels' texts, --column text=none."
            )
        rows.append(other if one is None else one)
    return texts(rows)


def _or_none(column: Strings) -> list[str | None]:
    missing: Array = np.zeros(len(column), bool) if column.missing is None else column.missing
    return [None if absent else text for text, absent in zip(column.tolist(), missing, strict=True)]
