"""A text with its true entities, and again with the predicted ones, as runs for a page to style."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from evalcli.pictures import Mention, Passage
from evalcli.reports.text import abridged

SHOWN = 1200  # characters
LEAD = 100  # of them, before the first error
ABSENT = 20


class Run(NamedTuple):
    """Characters that the same entities cover."""

    opened: list[Mention]  # before it, outermost first
    text: str
    closed: list[Mention]  # after it, innermost first
    style: str  # "right", "wrong" or none


class Line(NamedTuple):
    title: str
    runs: list[Run]
    absent: list[tuple[str, Mention]]  # extracted strings that the text does not hold


def draw(passage: Passage) -> tuple[list[Line], str]:
    """With a note, if the text is cut."""
    text, sides = passage.text, {"true": passage.gold, "predicted": passage.predicted}
    errors = [each.start for side in sides.values() for each in side if each.kind != "correct" and each.stop]
    start = max(min(min(errors, default=0) - LEAD, len(text) - SHOWN), 0)
    stop = min(start + SHOWN, len(text))
    lines = [
        Line(
            title,
            _runs(text, start, stop, side),
            [(abridged(each.absent, 80), each) for each in side if not each.stop][:ABSENT],
        )
        for title, side in sides.items()
    ]
    return lines, f"characters {start:,} to {stop:,} of {len(text):,}" if stop - start < len(text) else ""


def _runs(text: str, start: int, stop: int, mentions: Sequence[Mention]) -> list[Run]:
    shown = sorted(
        (each for each in mentions if each.start < stop and each.stop > start),
        key=lambda each: (each.start, -each.stop),
    )
    edges = {edge for each in shown for edge in (each.start, each.stop) if start < edge < stop}
    runs = []
    for first, last in pairwise(sorted({start, *edges, stop})):
        over = [each for each in shown if each.start <= first and last <= each.stop]
        style = "" if not over else "right" if over[-1].kind == "correct" else "wrong"
        opened = [each for each in over if each.start == first]
        closed = [each for each in over[::-1] if each.stop == last]
        runs.append(Run(opened, re.sub(r"[\t\n\r]", " ", text[first:last]), closed, style))
    return runs
