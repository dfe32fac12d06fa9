"""Documents' texts as code points end to end, and offsets into them in any unit."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from evalcli.ragged import Array, Ragged, Strings, offsets_of, ranges

_STEPS = {"utf16": (0x10000,), "bytes": (0x80, 0x800, 0x10000)}  # from each of these on, one unit more
_TABLED = 0x3001  # no white space, and no script that spaces its words, lies beyond


class Bounds(NamedTuple):
    """Spans, with offsets from the start of their own document."""

    owners: Array
    start: Array
    stop: Array

    def take(self, rows: Array | list[int]) -> "Bounds":
        return Bounds(*(column[np.asarray(rows, np.int64)] for column in self))

    def keys(self) -> Array:
        """Equal for equal spans. Others can share one only in texts of millions of characters."""
        return np.asarray((self.owners * 2_097_593 + self.start) * 2_097_143 + self.stop)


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
        self._units: dict[str, tuple[Array, Array]] = {}

    @cached_property
    def _whole(self) -> str:
        return str(self.points.tobytes(), "ascii" if self.is_ascii else "utf-32-le")

    def differs_in(self, unit: str | None) -> bool:
        """Whether some character counts for more than one."""
        return not self.is_ascii and unit in _STEPS and bool(self.points.max() >= _STEPS[unit][0])

    def in_chars(self, spans: Bounds, unit: str | None) -> tuple[Bounds, Array]:
        """Spans that count `unit`, and flags for those that hold some whole characters of their text."""
        owners, start, stop = spans
        known, valid = self.known[owners], (start >= 0) & (start < stop)
        if unit and self.differs_in(unit):
            firsts, characters = self._in_units(unit)
            places = characters.take(firsts[owners] + np.stack([start, stop]), mode="clip")
            valid &= (places >= 0).all(axis=0) | ~known
            start, stop = np.where(known, places - self.offsets[owners], [start, stop])
        return Bounds(owners, start, stop), valid & ((stop <= self.lengths[owners]) | ~known)

    def _in_units(self, unit: str) -> tuple[Array, Array]:
        """Where each document starts, and the character at each unit, or -1 within one."""
        if unit not in self._units:
            widths = sum((self.points >= step for step in _STEPS[unit]), np.ones(len(self.points), np.uint8))
            edges = offsets_of(widths)
            characters = np.full(edges[-1] + 2, -1)
            characters[edges] = np.arange(len(edges))
            characters[-1] = len(edges)
            self._units[unit] = edges[self.offsets], characters
        return self._units[unit]

    @cached_property
    def _edges(self) -> tuple[Array, Array]:
        """Whether each character is white space, and whether it goes on with a word. One more is neither."""
        spaces, letters = (np.append(table.take(self.points, mode="clip"), False) for table in _kinds())
        within = letters & np.roll(letters, 1)
        within[self.offsets] = False
        return spaces, within

    def is_padded(self, spans: Bounds) -> Array:
        """Flags the valid spans with white space at an edge."""
        base, spaces = self.offsets[spans.owners], self._edges[0]
        first, last = (spaces.take(base + at, mode="clip") for at in (spans.start, spans.stop - 1))
        return np.asarray((first | last) & self.known[spans.owners])

    def is_clean(self, spans: Bounds) -> Array:
        """Flags the valid spans that cut no word, and have no white space at an edge."""
        base, within = self.offsets[spans.owners], self._edges[1]
        first, last = (within.take(base + at, mode="clip") for at in (spans.start, spans.stop))
        return np.asarray(~((first | last) & self.known[spans.owners] | self.is_padded(spans)))

    def trimmed(self, spans: Bounds) -> Bounds:
        """Valid spans without the white space at their edges, unless they hold nothing else."""
        if not len(padded := np.flatnonzero(self.is_padded(spans))):
            return spans
        solid = np.flatnonzero(~self._edges[0])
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
