"""Polygons, pixels and plain runs as the compressed counts that masks.py reads.

A polygon is drawn by COCO's rule. Its corners are rounded to a grid five times as fine as the pixels, and
each side is followed along its longer axis. A column of pixels turns on or off where a side crosses its
centre.
"""

import numpy as np

from evalcli.columns import concat_column
from evalcli.kernels import detection
from evalcli.kernels.detection.masks import blocks
from evalcli.kernels.detection.ordering import places_in_runs
from evalcli.ragged import Array, Ragged, Strings, ranges

FAR = 1 << 20  # no corner lies beyond this
_FINE, _CENTRE = 5, 2  # steps to a pixel, and the last one before its centre


def compress(runs: Ragged) -> Strings:
    """From each mask's int64 runs of empty and filled pixels in turn, all from 0 and below 2^31."""
    if detection.native:
        return Strings(*detection.native.compress(runs.values, runs.offsets))
    numbers = runs.values - np.roll(runs.values, 2) * (places_in_runs(runs.owners()) > 2)
    lengths = np.frexp(np.maximum(numbers, ~numbers))[1] // 5 + 1  # with the sign's bit
    digits = Ragged.from_lengths(ranges(np.zeros_like(lengths), lengths), lengths)
    more = digits.values < np.repeat(lengths - 1, lengths)
    characters = 48 + 32 * more + (np.repeat(numbers, lengths) >> 5 * digits.values & 31)
    return Strings(characters.astype(np.uint8), digits.offsets[runs.offsets])


def united(spans: Ragged, pixels: Array) -> Strings:
    """The masks of so many `pixels` that are filled wherever one of their (start, stop) is."""
    spans = spans.where(spans.values[:, 0] < spans.values[:, 1])
    starts, stops = np.sort(spans.values + (spans.owners() << 32)[:, None], axis=0).T
    apart = np.flatnonzero(starts[1:] > stops[:-1])
    ends = (np.arange(len(pixels)) << 32) + pixels
    ends = ends[~np.isin(ends, stops)]
    edges = np.sort(np.concatenate([starts[:1], starts[apart + 1], stops[apart], stops[-1:], ends]))
    offsets = np.searchsorted(edges, np.arange(len(pixels) + 1) << 32)
    runs = np.diff(edges, prepend=0)
    runs[offsets[:-1]] = edges[offsets[:-1]] & 0xFFFFFFFF
    return compress(Ragged(runs, offsets))


def spans_of(patch: Array, left: int, top: int, height: int) -> Array:
    """The filled (start, stop) of (rows, columns) flags that lie at this place in an image."""
    turns = np.zeros((len(patch) + 1, patch.shape[1]), bool)
    turns[:-1] = patch
    turns[1:] ^= patch
    rows, columns = np.divmod(np.flatnonzero(turns), max(patch.shape[1], 1))
    return np.sort((left + columns) * height + top + rows).reshape(-1, 2)


def draw(polygons: Ragged, shapes: Array) -> Strings:
    """The union of each row's polygons, which are float64 x, y, x, y and so on, within `FAR`.

    `shapes` are int64 heights and widths, of less than 2^31 pixels each. Under three corners enclose nothing.
    """
    parts = polygons.values
    if detection.native:
        return Strings(*detection.native.draw(parts.values, parts.offsets, polygons.offsets, shapes))
    polygons = polygons.where(parts.lengths >= 6)
    sides = polygons.sums(polygons.values.lengths // 2)
    drawn = (_draw(polygons[own], shapes[own]) for own in blocks(np.cumsum(sides * 8)))
    masks: Strings = concat_column([Strings.of([]), *drawn])
    return masks


def _draw(polygons: Ragged, shapes: Array) -> Strings:
    parts = polygons.values
    corners = Ragged((parts.values.reshape(-1, 2) * _FINE + 0.5).astype(np.int64), parts.offsets // 2)
    following = np.arange(1, len(corners.values) + 1)
    following[corners.offsets[1:] - 1] = corners.offsets[:-1]
    owners = corners.owners()
    height, width = shapes[polygons.owners()[owners]].T
    sides, columns, fine = _crossings(corners.values, corners.values[following], width)
    places = columns * height[sides] + np.clip((fine + _CENTRE) // _FINE, 0, height[sides])
    spans = np.sort(owners[sides] << 32 | places).reshape(-1, 2)
    offsets = np.searchsorted(spans[:, 0] >> 32, polygons.offsets)
    return united(Ragged(spans & 0xFFFFFFFF, offsets), shapes.prod(axis=1))


def _crossings(one: Array, other: Array, width: Array) -> tuple[Array, Array, Array]:
    """Each time a side crosses the centre of a column: the side, the column, and the lesser fine y there."""
    bounds = np.sort([one[:, 0], other[:, 0]], axis=0)
    first, stop = np.clip((bounds + _CENTRE) // _FINE, 0, width)
    sides, columns = np.repeat(np.arange(len(one)), stop - first), ranges(first, stop - first)
    steps = (other - one)[sides]
    steep = abs(steps[:, 1]) > abs(steps[:, 0])
    along, across = np.where(steep, steps.T[::-1], steps.T)
    x, y = np.where((along < 0)[:, None], other[sides], one[sides]).T
    slope, centre = across / along, columns * _FINE + _CENTRE
    fine = (y + slope * (centre - x + (slope < 0)) + 0.5).astype(np.int64)
    x, y, slope, centre = x[steep], y[steep], slope[steep], centre[steep]

    def is_past(step: Array) -> Array:
        return np.asarray((x + slope * step + 0.5 >= centre + 1) == (slope > 0))

    near = ((centre + 0.5 - x) / slope).astype(np.int64)  # rounding can put it one off
    fine[steep] = y + near - is_past(near) + ~is_past(near + 1)
    return sides, columns, fine
