"""Entity spans in tag sequences, read as conlleval reads them, and paired between gold and predictions."""

from typing import NamedTuple

import numpy as np

from evalcli.ragged import Array

# A tag is a letter and a type. A move is the step between two neighbours; beyond a sentence lies "O".
LETTERS = "OBIES"
MOVES = [(before, after, same) for before in LETTERS for after in LETTERS for same in (False, True)]
JOINS = np.array([same and before in "BI" and after in "IE" for before, after, same in MOVES])


class Spans(NamedTuple):
    """Disjoint spans in order. Their bounds count the tokens of all sentences, laid end to end."""

    start: Array
    stop: Array
    type: Array
    enter: Array  # the move into its first token
    leave: Array  # the move out of its last


def moves(before: Array, after: Array, same_type: Array) -> Array:
    """Indices into `MOVES`, from indices into `LETTERS`."""
    return np.asarray((before * len(LETTERS) + after) * 2 + same_type)


def find_spans(tags: Array, offsets: Array, letters: Array, types: Array) -> Spans:
    """The spans in `tags` (tokens,), which are indices into `letters` and `types`."""
    inside = np.flatnonzero((letters != 0)[tags])
    letter, kind = letters[tags[inside]], types[tags[inside]]
    opens_sentence = np.zeros(len(tags) + 1, bool)
    opens_sentence[offsets] = True
    touching = (np.diff(inside) == 1) & ~opens_sentence[inside[1:]]
    same = touching & (kind[1:] == kind[:-1])

    nothing = np.zeros_like(letter)
    enter, leave = moves(nothing, letter, nothing), moves(letter, nothing, nothing)
    enter[1:] = moves(letter[:-1] * touching, letter[1:], same)
    leave[:-1] = moves(letter[:-1], letter[1:] * touching, same)
    first, last = np.flatnonzero(~JOINS[enter]), np.flatnonzero(~JOINS[leave])
    return Spans(inside[first], inside[last] + 1, kind[first], enter[first], leave[last])


def pair_spans(gold: Spans, predicted: Spans) -> Array:
    """For each predicted span, the first gold span that it overlaps and no earlier one took; else -1."""
    first = np.searchsorted(gold.stop, predicted.start, side="right")
    beyond = np.searchsorted(gold.start, predicted.stop, side="left")
    # Only a span that shares a gold one with its predecessor depends on what that took.
    for span in np.flatnonzero(first[1:] < beyond[:-1]).tolist():
        first[span + 1] = max(first[span + 1], min(first[span] + 1, beyond[span]))
    return np.where(first < beyond, first, -1)
