"""Masks as COCO's compressed counts: runs of empty and filled pixels in turn, down each column.

A run is written five bits to a character, lowest first and with a sign. From the fourth on, it is written as
its difference from the run two before.
"""

from itertools import pairwise

import numpy as np

from evalcli.kernels import detection
from evalcli.kernels.detection.ordering import places_in_runs, run_starts
from evalcli.ragged import Array, Ragged

_BLOCK = 1 << 16  # characters at a time: NumPy needs over a hundred bytes for each


def measure(masks: Ragged, shapes: Array) -> tuple[Array, Array]:
    """Each mask's area and xywh box, given int64 heights and widths of less than 2^31 pixels in all.

    The area is -1 where the text is broken, or its runs do not add up to the pixels.
    """
    if detection.native:
        measured: tuple[Array, Array] = detection.native.measure(masks.values, masks.offsets, shapes)
        return measured
    areas, boxes = np.zeros(len(masks)), np.zeros((len(masks), 4))
    for block in blocks(masks.offsets[:-1]):
        areas[block], boxes[block] = _measure(masks[block], shapes[block])
    return areas, boxes


def _measure(masks: Ragged, shapes: Array) -> tuple[Array, Array]:
    spans, pixels = filled(masks)
    sound = (pixels > 0) & (pixels == shapes.prod(axis=1))
    spans = spans.where(sound[spans.owners()])
    (start, stop), heights = spans.values.T, np.repeat(shapes[:, 0], spans.lengths)
    (left, top), (right, bottom) = np.divmod(start, heights), np.divmod(stop - 1, heights)
    top, bottom = np.where(left < right, 0, top), np.where(left < right, heights - 1, bottom)
    boxes, occupied = np.zeros((len(masks), 4)), np.flatnonzero(spans.lengths)
    for axis, (low, high) in enumerate([(left, right), (top, bottom)]):
        boxes[occupied, axis] = least = np.minimum.reduceat(low, spans.offsets[occupied])
        boxes[occupied, 2 + axis] = np.maximum.reduceat(high, spans.offsets[occupied]) + 1 - least
    return np.where(sound, spans.sums(stop - start), -1.0), boxes


def shared_pixels(masks: Ragged, rows: Array, others: Ragged, other_rows: Array) -> Array:
    """For each pair of rows, the pixels filled in both. Both masks are sound, and of one shape."""
    if detection.native:
        shared: Array = detection.native.shared_pixels(
            masks.values, masks.offsets, rows, others.values, others.offsets, other_rows
        )
        return shared
    shared = np.zeros(len(rows), np.int64)
    for block in blocks(np.cumsum(masks.lengths[rows] + others.lengths[other_rows])):
        distinct, partners = np.unique(other_rows[block], return_inverse=True)
        shared[block] = _shared(filled(masks[rows[block]])[0], filled(others[distinct])[0], partners)
    return shared


def sampled(mask: Ragged, height: int, box: Array, most: int) -> Array:
    """(rows, columns) flags of one sound mask, at up to `most` even steps each way across its xywh box."""
    xs, ys = (
        (start + (np.arange(steps := min(int(side), most)) + 0.5) * side / steps).astype(np.int64)
        for start, side in box.reshape(2, 2).T
    )
    edges = filled(mask)[0].values.ravel()
    return np.asarray(np.searchsorted(edges, xs * height + ys[:, None], "right") % 2 == 1)


def blocks(characters: Array) -> list[slice]:
    """Of rows, given the running total of their characters."""
    return [slice(*ends) for ends in pairwise([*run_starts(characters // _BLOCK), len(characters)])]


def _shared(own: Ragged, theirs: Ragged, partners: Array) -> Array:
    # With the others laid end to end, one search tells how many filled pixels come before any place.
    edges = np.vstack([[-1, -1], theirs.values + (theirs.owners() << 31)[:, None]])
    places = own.values + (np.repeat(partners, own.lengths) << 31)[:, None]
    span = np.searchsorted(edges[:, 0], places, "right") - 1
    before = np.cumsum(edges[:, 1] - edges[:, 0])[span] - np.maximum(edges[span, 1] - places, 0)
    return own.sums(before[:, 1] - before[:, 0])


def filled(masks: Ragged) -> tuple[Ragged, Array]:
    """Each mask's filled runs as (start, stop), and its pixels in all, or -1 if it is broken."""
    digits = masks.values.astype(np.int64) - 48
    closes, broken = digits & 32 == 0, (digits < 0) | (digits > 63)
    lasts = masks.offsets[1:][masks.lengths > 0] - 1
    broken[lasts] |= ~closes[lasts]
    closes[lasts] = True
    numbers = np.cumsum(closes) - closes
    shifts = 5 * np.minimum(places_in_runs(numbers), 7)
    terms = ((digits & 31) - closes * 2 * (digits & 16)) << shifts
    runs = Ragged.from_lengths(np.add.reduceat(terms, run_starts(numbers)), masks.sums(closes))
    places = places_in_runs(runs.owners())

    def running(values: Array) -> Array:
        totals = np.concatenate([[0], np.cumsum(values)])
        return np.asarray(totals[1:] - np.repeat(totals[runs.offsets[:-1]], runs.lengths))

    for chain in (places % 2 == 1, (places % 2 == 0) & (places > 0)):
        runs.values[chain] = running(runs.values * chain)[chain]
    stops = running(runs.values)
    faults = masks.sums(broken | (shifts > 30)) + runs.sums(runs.values < 0)
    spans = runs.with_values(np.stack([stops - runs.values, stops], axis=1))
    return spans.where((places % 2 == 1) & (runs.values > 0)), np.where(faults, -1, runs.sums(runs.values))
