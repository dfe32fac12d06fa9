"""Viterbi over many sequences in step. The forward pass keeps scores alone; the way back finds the tags."""

import numpy as np

from evalcli.kernels.backend import Crf, Decoded, precisions
from evalcli.ragged import Array, Ragged, offsets_of

BLOCK = 1 << 18  # (sequence, from, to) sums at a time


def viterbi(
    emissions: Array, starts: Array, lengths: Array, transitions: Array, start: Array, end: Array
) -> Decoded:
    starts, lengths = starts.astype(np.int64), lengths.astype(np.int64)
    offsets = offsets_of(lengths)
    tags, scores = np.zeros(offsets[-1], np.int32), np.zeros(len(lengths))
    step = max(1, BLOCK // max(1, transitions.size))
    for precision, sequences in precisions(emissions, lengths):
        crf = Crf.cast(transitions, start, end, precision)
        for first in range(0, len(sequences), step):
            block = sequences[first : first + step]
            with np.errstate(over="ignore", invalid="ignore"):
                scores[block] = _decode(emissions, starts[block], lengths[block], crf, tags, offsets[block])
    scores[scores == np.inf] = np.nan
    scores += 0.0  # which zero a maximum returns depends on its order
    tags[np.repeat(~np.isfinite(scores), lengths)] = 0
    return Decoded(Ragged(tags, offsets), scores)


def _decode(emissions: Array, starts: Array, lengths: Array, crf: Crf, tags: Array, offsets: Array) -> Array:
    """Write the paths of sequences, longest first, to `tags` at `offsets`, and return their scores."""
    steps = int(lengths[0])
    running = np.searchsorted(-lengths, -np.arange(steps))  # (steps,) the sequences that reach each token
    rows = offsets_of(running)

    # (tokens, N), step by step: the best score of a path that ends in each tag
    best = np.empty((rows[-1], len(crf.start)), crf.start.dtype)
    arriving = crf.start
    for t in range(steps):
        here = best[rows[t] : rows[t + 1]]
        here[:] = emissions[starts[: len(here)] + t]
        here += arriving
        if t + 1 < steps:
            arriving = _advance(here[: running[t + 1]], crf.transitions)

    final = best[rows[lengths - 1] + np.arange(len(lengths))] + crf.end
    tag = final.argmax(axis=1)
    into = np.ascontiguousarray(crf.transitions.T)  # [to, from]
    for t in range(steps - 1, -1, -1):
        count = running[t]
        tags[offsets[:count] + t] = tag[:count]
        if t:
            tag[:count] = (best[rows[t - 1] : rows[t - 1] + count] + into[tag[:count]]).argmax(axis=1)
    return np.asarray(final.max(axis=1))


def _advance(best: Array, transitions: Array) -> Array:
    """(B, to): the maximum over `from` of best[B, from] + transitions[from, to]."""
    if len(best) > len(transitions):  # NumPy is quickest with the longer axis last
        return np.asarray((best.T.copy()[:, None, :] + transitions[:, :, None]).max(axis=0).T)
    return np.asarray((best[:, :, None] + transitions).max(axis=1))
