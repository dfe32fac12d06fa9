"""Each operator on samples that fit the card: what to send, how to shape the grid, and what to fetch."""

from itertools import pairwise
from typing import Any, get_args

import numpy as np

from evalcli.kernels.backend import Confusion, Ranks, Ties, precisions
from evalcli.kernels.cuda import programs
from evalcli.kernels.cuda.card import Call
from evalcli.kernels.cuda.programs import SPAN
from evalcli.kernels.numpy.confusion import tally
from evalcli.ragged import Array, offsets_of, ranges

THREADS = 256
SHARED_BYTES = 48 << 10  # what a block may have on any card
LANE_BYTES = 64  # of a row of scores for each thread, up to a warp
TILE = 1 << 17  # pixels to a block
NEAR_SLOTS = 1 << 12  # cells in shared memory


def _blocks(items: int, per_block: int) -> int:
    return -(-items // per_block)


def _whole_warps(threads: int) -> int:
    return 32 * _blocks(threads, 32)


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def rank(call: Call, scores: Array, labels: Array, ties: Ties) -> Ranks:
    sent = call.send(scores)
    rows, classes = sent.shape
    lanes = min(32, _power_of_two(_blocks(classes * sent.itemsize, LANE_BYTES)))
    found = [call.empty(rows, dtype) for dtype in (np.int32, np.bool_, np.int32)]
    program = programs.RANK[programs.type_name(sent.dtype)]
    args = sent, *call.column(labels), rows, classes, get_args(Ties).index(ties), lanes, *found
    call.launch(program, "rank", _blocks(rows * lanes, THREADS), THREADS, *args)
    return Ranks(*(column.get() for column in found))


def confusion(call: Call, labels: Array, predictions: Array, classes: int, void: int | None) -> Confusion:
    masks = call.send(labels), call.send(predictions)
    images, pixels = labels.shape
    program = programs.CONFUSION[labels.itemsize, predictions.itemsize]
    side = classes + 1 if (classes + 1) ** 2 <= NEAR_SLOTS else 0
    near_slots = side * side or NEAR_SLOTS
    void_bits = ((classes if void is None else void) + 2**63) % 2**64 - 2**63
    grid = images * _blocks(pixels, TILE), min(THREADS, _whole_warps(_blocks(pixels, 16)))

    slots = _power_of_two(2 * images * min(pixels, near_slots))
    while True:
        table, status = call.zeros((slots, 2), np.uint64), call.zeros(2, np.uint64)
        args = *masks, pixels, TILE, side, void_bits, near_slots, table, slots, status
        call.launch(program, "count_pairs", *grid, *args, shared=8 * near_slots)
        rows = call.empty((slots, 4), np.int64)
        listing = *masks, pixels, table, slots, status, rows
        call.launch(program, "list_cells", _blocks(slots, THREADS), THREADS, *listing)
        full, cells = status.get().tolist()
        if not full:
            break
        slots *= 8

    image, label, prediction, count = rows[:cells].get().T
    label, prediction = (
        bits.astype(mask.dtype).astype(np.int64)
        for bits, mask in zip((label, prediction), masks, strict=True)
    )
    return tally(Confusion(image, label, prediction, count))


def viterbi(call: Call, emissions: Array, starts: Array, lengths: Array, *crf: Array) -> tuple[Array, Array]:
    """The paths end to end, and their scores."""
    offsets, used = offsets_of(lengths), lengths > 0
    if not used.any():
        return np.zeros(0, np.int32), np.zeros(len(lengths))
    first, stop = int(starts[used].min()), int((starts + lengths)[used].max())
    tokens, tags = int(offsets[-1]), emissions.shape[1]
    sent = call.column(emissions[first:stop])
    crf_args = [arg for part in crf for arg in call.column(part)]
    paths, scores = call.empty(tokens, np.int32), call.zeros(len(lengths), np.float64)

    for precision, chosen in precisions(emissions, lengths):
        size = np.dtype(precision).itemsize
        threads, teams, bundle = _viterbi_block(tags, len(chosen), size)
        program, blocks = programs.VITERBI[size, bundle], _blocks(len(chosen), teams * bundle)
        sequences = np.zeros((blocks * teams * bundle, 4), np.int64)
        sequences[: len(chosen)] = np.stack(
            [starts[chosen] - first, lengths[chosen], offsets[chosen], chosen], axis=1
        )
        moves, into = (call.empty((tags + 1, tags), precision) for _ in range(2))
        call.launch(program, "lay_out", _blocks(moves.size, THREADS), THREADS, *crf_args, tags, moves, into)
        forward = call.empty((tokens, tags), precision)
        args = *sent, call.send(sequences), tags, moves, into, forward, paths, scores
        shared = 2 * teams * tags * bundle * size if bundle > 1 else 0
        call.launch(program, "viterbi", blocks, threads, *args, shared=shared)
    return paths.get(), scores.get()


def _viterbi_block(tags: int, sequences: int, size: int) -> tuple[int, int, int]:
    """A block's threads and teams, and the sequences in a team's bundle."""
    teams = max(1, 128 // tags)
    threads = _whole_warps(teams * _blocks(tags, _blocks(tags, 512)))
    widest = 8 if tags >= 32 else 4  # with few tags, wide bundles would leave too few threads
    bundle = max(
        bundle
        for sum_size, bundle in programs.VITERBI
        if sum_size == size
        and bundle <= min(widest, sequences)
        and (bundle == 1 or 2 * teams * tags * bundle * size <= SHARED_BYTES)
    )
    return threads, teams, bundle


def nms(
    call: Call, boxes: Array, scores: Array | None, classes: Array | None, offsets: Array, threshold: float
) -> Array:
    """The indices kept of the images in `offsets`, which may be a few of all those in `boxes`."""
    first, stop = int(offsets[0]), int(offsets[-1])
    if first == stop:
        return np.zeros(0, np.int64)

    def column(values: Array | None) -> tuple[Any, int]:
        return call.column(None if values is None else values[first:stop])

    # Every image's first span, then every second span, and so on: a round settles one of each image.
    sizes = np.diff(offsets)
    counts = -(-sizes // SPAN)
    image, turn = np.repeat(np.arange(len(sizes)), counts), ranges(np.zeros_like(counts), counts)
    by_turn = np.argsort(turn, kind="stable")
    spans = call.send(np.stack([offsets[image] - first, sizes[image], turn * SPAN], axis=1)[by_turn])
    rounds = offsets_of(np.bincount(turn)).tolist()
    threads = min(SPAN, _whole_warps(int(sizes.max())))

    def launch(name: str, part: slice, *args: Any) -> None:
        if blocks := len(range(rounds[-1])[part]):
            call.launch(programs.NMS, name, blocks, threads, spans[part], *args)

    every = slice(None)
    ranked = [call.empty(stop - first, np.int64) for _ in range(2)]  # keys and order
    launch("sort_span", every, *column(scores), *ranked)
    for doubling in range((len(rounds) - 2).bit_length()):
        merged = [call.empty(stop - first, np.int64) for _ in range(2)]
        launch("merge", every, SPAN << doubling, *ranked, *merged)
        ranked = merged

    order, kept_counts = ranked[1], call.empty(len(turn), np.int64)
    args = *column(boxes), *column(classes), threshold, order
    for done, (start, end) in enumerate(pairwise(rounds)):
        launch("settle", slice(start, end), *args, kept_counts[start:])
        launch("sweep", slice(end, None), *args, done * SPAN)

    in_order = np.empty_like(turn)
    in_order[by_turn] = kept_counts.get()
    places = offsets_of(in_order)
    kept = call.empty(int(places[-1]), np.int64)
    launch("gather", every, order, kept_counts, call.send(places[by_turn]), first, kept)
    return np.asarray(kept.get())
