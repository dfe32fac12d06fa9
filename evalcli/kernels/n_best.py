"""Each sequence's best paths, from one forward pass in float64.

Every path but the best is a detour: it follows a better path back from the end, takes another tag at one
token, and the best way before that. Tracing a path back shows what each of its detours loses, and the next
path is the waiting detour that loses least.
"""

from typing import NamedTuple

import numpy as np

from evalcli.kernels import select
from evalcli.kernels.backend import Crf
from evalcli.optional import load_native
from evalcli.ragged import Array, Ragged, ranges

BLOCK = 1 << 20  # sums at a time


class BestPaths(NamedTuple):
    paths: Ragged  # for each sequence, a list of distinct paths, best first
    losses: Ragged  # by how much each scores less than the first


def n_best(emissions: Array, starts: Array, first: Ragged, crf: Crf, count: int) -> BestPaths:
    """Up to `count` feasible paths of each sequence, led by `first`, its best to within rounding.

    Sequence i starts at row `starts[i]` of `emissions` (tokens, N), and is as long as its first path.
    """
    lengths, slots = first.lengths, first.offsets[:-1] * count
    paths, losses = np.zeros(len(first.values) * count, np.int32), np.full((len(first), count), np.inf)
    paths[ranges(slots, lengths)], losses[:, 0] = first.values, 0
    crf = Crf.cast(*crf, np.float64)
    if native := load_native("evalcli.kernels.native._n_best"):
        narrow = emissions.dtype.kind == "f" and emissions.itemsize <= 4
        dense = np.require(emissions, np.float32 if narrow else np.float64, ["C", "A"])
        search = native.paths[getattr(select(), "isa", "baseline")]
        search(dense, starts.astype(np.int64), first.offsets, *crf, paths, losses)
    else:
        for length in np.unique(lengths[lengths > 0]).tolist():
            alike, tags = np.flatnonzero(lengths == length), len(crf.start)
            step = max(1, BLOCK // (max(length, tags) * max(tags, count)))
            for block in np.split(alike, range(step, len(alike), step)):
                places = slots[block, None, None] + np.arange(count * length).reshape(count, length)
                scores = emissions[starts[block, None] + np.arange(length)].astype(np.float64)
                with np.errstate(over="ignore", invalid="ignore"):
                    paths[places], losses[block] = _led_by(paths[places[:, 0]], *_search(scores, crf, count))
    rows = Ragged.from_lengths(paths, np.repeat(lengths, count))
    found = np.flatnonzero(feasible := losses < np.inf)
    kept = Ragged.from_lengths(losses[feasible], feasible.sum(axis=1))
    return BestPaths(kept.with_values(rows if feasible.all() else rows[found]), kept)


def _search(trellis: Array, crf: Crf, count: int) -> tuple[Array, Array]:
    """From emissions (B, L, N), which it overwrites: paths (B, count, L), and losses, +inf where none is."""
    sequences, length, tags = trellis.shape
    trellis[:, 0] += crf.start
    for t in range(1, length):
        trellis[:, t] += (trellis[:, t - 1, :, None] + crf.transitions).max(axis=1)
    into, each = np.vstack([crf.transitions.T, crf.end]), np.arange(sequences)
    paths = np.full((sequences, count, length + 1), tags)  # beyond the last token lies the end
    losses = np.zeros((sequences, count))
    waiting: Array = np.zeros((sequences, 0))  # the losses of the detours not yet taken
    detours: Array = np.zeros((sequences, 0), np.int64)
    turn = np.full(sequences, length)
    for number in range(count):
        path, own = paths[:, number], np.full(trellis.shape, np.inf)
        for t in range(length - 1, -1, -1):
            rows = np.flatnonzero(t < turn)
            sums = trellis[rows, t] + into[path[rows, t + 1]]
            path[rows, t] = sums.argmax(axis=1)
            own[rows, -1 - t] = losses[rows, number, None] + (sums.max(axis=1, keepdims=True) - sums)
            own[rows, -1 - t, path[rows, t]] = np.inf
        if number + 1 == count:
            break
        waiting = np.hstack([waiting, np.where(np.isnan(own), np.inf, own).reshape(sequences, -1)])
        numbered = np.arange(number * length * tags, (number + 1) * length * tags)
        detours = np.hstack([detours, np.broadcast_to(numbered, (sequences, len(numbered)))])
        order = np.argsort(waiting, axis=1, kind="stable")[:, :count]
        waiting, detours = (np.take_along_axis(column, order, 1) for column in (waiting, detours))
        parent, back, tag = np.unravel_index(detours[:, 0], (count, length, tags))
        paths[:, number + 1], losses[:, number + 1], turn = (
            paths[each, parent],
            waiting[:, 0],
            length - 1 - back,
        )
        paths[each, number + 1, turn] = tag
        waiting, detours = waiting[:, 1:], detours[:, 1:]
    return paths[:, :, :-1], losses


def _led_by(first: Array, paths: Array, losses: Array) -> tuple[Array, Array]:
    """With `first` (B, L) moved to the front, or put there at the cost of the last."""
    same = (paths == first[:, None]).all(axis=2) & (losses < np.inf)
    order = np.argsort(same, axis=1, kind="stable")[:, :-1]
    others = np.take_along_axis(paths, order[:, :, None], 1)
    losses = np.take_along_axis(np.where(same, np.inf, losses), order, 1)
    return np.hstack([first[:, None], others]), np.hstack([np.zeros((len(first), 1)), losses])
