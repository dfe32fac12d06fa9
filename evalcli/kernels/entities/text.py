"""Documents' texts as code points end to end, and offsets into them in any unit."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from evalcli.ragged import Array, Ragged, Strings, offsets_of, ranges

_TABLED = 0x3001  # no white space, and no script that spaces its words, lies beyond


class Bounds(NamedTuple):
    """Spans, with offsets from the start of their own document."""

    owners: Array
    start: Array
    stop: Array

    def take(self, rows: Array | list[int]) -> "Bounds":
        return Bounds(*(column[np.asarray(rows, np.int64)] for column in self))

    def keys(self) -> Array:
        """Equal for equal spans, and otherwise only by a rare chance."""
        return np.asarray((self.owners * 0x1E3779B97F4A7C15 + self.start) * 0x3F58476D1CE4E5B9 + self.stop)


@cache
def _kinds() -> tuple[Array, Array]:
    """By code point: white space, and letters of the scripts in which an entity is whole words."""
    characters = list(map(chr, range(_TABLED + 1)))
    spaced = (each.isalnum() and (each < "\u0590" or "\u1e00" <= each < "\u2000") for each in characters)
    return np.array([each.isspace() for each in characters]), np.array(list(spaced))


class Text:
    def __init__(self, texts: Strings) -> None:
        self.known = np.ones(len(texts), bool) if texts.missing is None else ~texts.missing
        self.is_ascii = bool(texts.values.max(initial=0) < 128)
        if self.is_ascii:
            self.points, self.offsets = texts.values, texts.offsets
        else:
            rows = texts.tolist()
            self.points = np.frombuffer("".join(rows).encode("utf-32-le"), "<u4")
            self.offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
        self.lengths = np.diff(self.offsets)

    @cached_property
    def _whole(self) -> str:
        return str(self.points.tobytes(), "ascii" if self.is_ascii else "utf-32-le")

    def in_chars(self, spans: Bounds, unit: str) -> tuple[Bounds, Array]:
        """Spans that count `unit`, and flags for those that hold some whole characters of their text."""
        owners, start, stop = spans
        known, valid = self.known[owners], (start >= 0) & (start < stop)
        if unit != "chars" and not self.is_ascii:
            steps = (0x10000,) if unit == "utf16" else (0x80, 0x800, 0x10000)
            edges = offsets_of(
                sum((self.points >= step for step in steps), np.ones(len(self.points), np.uint8))
            )
            first = self.offsets[owners]
            wanted = edges[first] + np.stack([start, stop])
            places = np.searchsorted(edges, wanted)
            valid &= (edges[np.minimum(places, len(edges) - 1)] == wanted).all(axis=0) | ~known
            start, stop = np.where(known, places - first, [start, stop])
        return Bounds(owners, start, stop), valid & ((stop <= self.lengths[owners]) | ~known)

    def _kind_at(self, table: Array, owners: Array, places: Array) -> Array:
        """False beyond a document's ends."""
        inside = (places >= 0) & (places < self.lengths[owners])
        if not len(self.points):
            return np.asarray(inside)
        points = self.points[np.where(inside, self.offsets[owners] + places, 0)].astype(np.int32)
        return np.asarray(inside & table[np.minimum(points, _TABLED)])

    def is_padded(self, spans: Bounds) -> Array:
        """Flags those with white space at an edge."""
        first, last = (self._kind_at(_kinds()[0], spans.owners, at) for at in (spans.start, spans.stop - 1))
        return np.asarray(first | last)

    def is_clean(self, spans: Bounds) -> Array:
        """Flags those that cut no word, and have no white space at an edge."""
        edges = np.stack([spans.start, spans.stop])
        before, after = (self._kind_at(_kinds()[1], spans.owners, at) for at in (edges - 1, edges))
        return np.asarray(~((before & after).any(axis=0) | self.is_padded(spans)))

    def trimmed(self, spans: Bounds) -> Bounds:
        """Valid spans without the white space at their edges, unless they hold nothing else."""
        if not len(padded := np.flatnonzero(self.is_padded(spans))):
            return spans
        solid = np.flatnonzero(~_kinds()[0][np.minimum(self.points.astype(np.int32), _TABLED)])
        base, start, stop = self.offsets[spans.owners[padded]], spans.start.copy(), spans.stop.copy()
        first, beyond = np.searchsorted(solid, base + np.stack([start[padded], stop[padded]]))
        some = first < beyond
        start[padded[some]] = solid[first[some]] - base[some]
        stop[padded[some]] = solid[beyond[some] - 1] + 1 - base[some]
        return Bounds(spans.owners, start, stop)

    def spells(self, spans: Bounds, valid: Array, mentions: "Text") -> Array:
        """Flags the `valid` spans that hold their mention. Without a text, the length must do."""
        same: Array = valid & (spans.stop - spans.start == mentions.lengths)
        rows = np.flatnonzero(same & self.known[spans.owners])
        lengths = mentions.lengths[rows]
        ours = self.points[ranges(self.offsets[spans.owners[rows]] + spans.start[rows], lengths)]
        differs = ours != mentions.points[ranges(mentions.offsets[rows], lengths)]
        same[rows] = Ragged.from_lengths(differs, lengths).sums(differs) == 0
        return same

    def slices(self, spans: Bounds) -> list[str]:
        """Empty where the text is not known."""
        base, lengths = self.offsets[spans.owners], self.lengths[spans.owners]
        start, stop = ((base + np.clip(edge, 0, lengths)).tolist() for edge in (spans.start, spans.stop))
        return list(map(self._whole.__getitem__, map(slice, start, stop)))


def spaced(tokens: Ragged) -> tuple[Strings, Array, Array]:
    """Each row's tokens joined by spaces, and where each token starts and stops in that text."""
    sizes = Text(tokens.values).lengths if len(tokens.values) else np.zeros(0, np.int64)
    edges = offsets_of(sizes + 1)
    starts = edges[:-1] - np.repeat(edges[tokens.offsets[:-1]], tokens.lengths)
    return Strings.of(map(" ".join, tokens.tolist())), starts, starts + sizes
