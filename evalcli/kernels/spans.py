"""Entity spans in tag sequences, read as conlleval reads them, and paired between gold and predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalcli.kernels.groups import order_by
from evalcli.optional import load_native
from evalcli.ragged import Array, Ragged, offsets_of

# A tag is a letter and a type. A move is the step between two neighbours; beyond a sentence lies "O".
LETTERS = "OBIES"
MOVES = [(before, after, same) for before in LETTERS for after in LETTERS for same in (False, True)]
JOINS = np.array([same and before in "BI" and after in "IE" for before, after, same in MOVES])

native = load_native("evalcli.kernels._spans")


class Spans(NamedTuple):
    """Disjoint spans in order. Their bounds count the tokens of all sentences, laid end to end."""

    start: Array
    stop: Array
    type: Array
    enter: Array  # the move into its first token
    leave: Array  # the move out of its last


class Paired(NamedTuple):
    """Each sentence's pairs in order: a gold span and a predicted one that overlap, or either alone."""

    offsets: Array
    bounds: Array  # (pairs, side, 2 or 4): start, stop and any moves; all 0 for an absent span
    types: Array  # (pairs, side); -1 for an absent span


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


def in_pairs(sides: Sequence[Ragged], types: Sequence[Array], partners: Array) -> Paired:
    """From each sentence's bounds on both sides. `partners` has each predicted span's gold one, or -1."""
    truth, found = sides
    missed = np.delete(np.arange(len(truth.values)), partners[partners >= 0])
    owners = np.concatenate([found.owners(), truth.owners()[missed]])
    order = order_by(owners, np.concatenate([found.values[:, 0], truth.values[missed, 0]]))
    members = (
        np.concatenate([partners, missed])[order],
        np.concatenate([np.arange(len(partners)), np.full(len(missed), -1)])[order],
    )
    absent = np.zeros((1, truth.values.shape[1]), np.int64)
    bounds = [
        np.concatenate([side.values, absent]).take(rows, 0) for side, rows in zip(sides, members, strict=True)
    ]
    kinds = [np.append(own, -1)[rows] for own, rows in zip(types, members, strict=True)]
    return Paired(
        offsets_of(np.bincount(owners, minlength=len(truth))),
        np.stack(bounds, axis=1),
        np.stack(kinds, axis=1),
    )


def paired_tags(tags: Sequence[Array], meanings: Sequence[Array], offsets: Array) -> tuple[Paired, Array]:
    """The pairs in gold and predicted `tags`, and (sentences, side) the marks of each one's tags together.

    A side's tags are indices into its meanings, (n, 3) int32: a letter, a type, and a mark of up to 8 bits.
    """
    if native:
        gold, predicted = (np.ascontiguousarray(own, np.int32) for own in tags)
        *pairs, marks = native.paired(gold, meanings[0], predicted, meanings[1], offsets)
        return Paired(*pairs), marks
    spans, marks = [], []
    for own, (letters, types, bits) in zip(tags, map(np.transpose, meanings), strict=True):
        spans.append(find_spans(own, offsets, letters.astype(np.uint8), types))
        together = np.bitwise_or.reduceat(np.append(bits[own], 0), offsets[:-1])
        marks.append(np.where(np.diff(offsets), together, 0).astype(np.uint8))
    sides = [_by_sentence(own, offsets) for own in spans]
    return in_pairs(sides, [own.type for own in spans], pair_spans(*spans)), np.stack(marks, axis=1)


def _by_sentence(spans: Spans, offsets: Array) -> Ragged:
    rows = Ragged(spans.start, np.searchsorted(spans.start, offsets))
    first = np.repeat(offsets[:-1], rows.lengths)
    return rows.with_values(
        np.stack([spans.start - first, spans.stop - first, spans.enter, spans.leave], axis=1)
    )
