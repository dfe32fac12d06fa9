"""One of the worst sentences, with its entities, for a report to draw."""

from collections import Counter

from evalcli.columns import Columns, value_at
from evalcli.kernels.entities.text import spaced
from evalcli.pictures import Mention, Passage, Picture
from evalcli.ragged import Ragged
from evalcli.samples import Documents
from evalcli.tasks.tagging.entities import KINDS, SIDES, START, STOP, UNTYPED


def _mentions(samples: Columns) -> list[list[Mention]]:
    """Each side's, in the units of the pairs."""
    kinds = [KINDS[kind] for kind in samples["kind"].values]
    return [
        [
            Mention(span[START], span[STOP], name or UNTYPED, kind)
            for span, name, kind in zip(
                samples["spans"].values[:, at].tolist(),
                samples[f"{side}_type"].values.tolist(),
                kinds,
                strict=True,
            )
            if span[STOP]
        ]
        for at, side in enumerate(SIDES)
    ]


def _picture(text: str, sides: list[list[Mention]]) -> Picture:
    return Picture([], None, None, False, passage=Passage(text, *sides))


def of_tokens(words: Ragged | None, samples: Columns) -> Picture | None:
    """Of a batch of one sentence."""
    if words is None or "spans" not in samples:
        return None
    text, starts, stops = spaced(words)
    sides = [
        [each._replace(start=int(starts[each.start]), stop=int(stops[each.stop - 1])) for each in side]
        for side in _mentions(samples)
    ]
    return _picture(value_at(text, 0), sides)


def of_document(batch: Documents, samples: Columns) -> Picture | None:
    text, sides = "" if batch.text is None else value_at(batch.text, 0), _mentions(samples)
    if batch.mentions is not None:
        return _picture(text, [_located(text, batch.mentions.tolist(), side) for side in sides])
    return _picture(text, sides) if text else None


def _located(text: str, strings: list[str], mentions: list[Mention]) -> list[Mention]:
    """Each string at its next occurrence, if there is one."""
    found, onward = [], Counter[str]()
    for each in mentions:
        start = text.find(own := strings[each.start], onward[own])
        onward[own] = len(text) if start < 0 else start + len(own)
        found.append(
            each._replace(start=0, stop=0, absent=own)
            if start < 0
            else each._replace(start=start, stop=onward[own])
        )
    return found
