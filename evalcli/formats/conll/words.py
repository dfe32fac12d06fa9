"""The words of each column on a CoNLL file's token lines."""

from typing import NamedTuple, TypeAlias

import numpy as np

from evalcli.errors import InputError, shorten
from evalcli.formats.conll.layout import ConllLayout
from evalcli.formats.text.plain import TEXT, read_plain
from evalcli.ragged import Array, Rows, Strings, ranges

Bounds: TypeAlias = tuple[Array, Array]  # where a word starts and stops on each line

TAB, SPACE = b"\t "


class Lines(NamedTuple):
    """Token lines, as bounds in `data`."""

    data: bytes
    starts: Array
    ends: Array  # at the newline
    numbers: Array

    @property
    def text(self) -> Array:
        return np.frombuffer(self.data, np.uint8)

    def take(self, rows: Rows) -> "Lines":
        return Lines(self.data, self.starts[rows], self.ends[rows], self.numbers[rows])


def columns_of(path: str, layout: ConllLayout, lines: Lines, columns: list[int]) -> dict[int, Strings]:
    """Some columns of at least one line."""
    if not columns:
        return {}
    kinds, delimiter = TEXT * layout.width, "\t" if layout.tabbed and layout.width > 1 else " "
    if not layout.by_line and (found := read_plain(lines.data, kinds, delimiter, starts=lines.starts)):
        return {column: found.columns[column] for column in columns}
    low, high = lines.starts[0], lines.ends[-1] + 1
    lines = Lines(lines.data[low:high], lines.starts - low, lines.ends - low, lines.numbers)
    return {
        column: Strings.from_lengths(lines.text[ranges(first, last - first)], last - first)
        for column, (first, last) in _split(path, layout, lines, columns).items()
    }


def _split(path: str, layout: ConllLayout, lines: Lines, columns: list[int]) -> dict[int, Bounds]:
    """Where each of the columns starts and stops on each line."""
    if not layout.tabbed:
        return _split_at_spaces(path, layout, lines, columns)
    tabs = np.flatnonzero(lines.text == TAB)
    first, count = _per_line(tabs, lines)
    regular = count >= max(layout.width - 1, 1)
    ends = lines.ends
    if (longer := np.flatnonzero(count >= layout.width)).size:
        ends = ends.copy()
        ends[longer] = tabs[first[longer] + layout.width - 1]
        regular[longer] = np.equal(*_trimmed(lines.text, ends[longer], lines.ends[longer]))
    tabs = tabs if len(tabs) else lines.ends  # then no line is regular, and any bounds will do
    bounds = {}
    for column in columns:
        start = tabs.take(first + column - 1, mode="clip") + 1 if column else lines.starts
        stop = tabs.take(first + column, mode="clip") if column < layout.width - 1 else ends
        bounds[column] = _trimmed(lines.text, np.where(regular, start, stop), stop)
    if (others := np.flatnonzero(~regular)).size:
        irregular = lines.take(others)
        for column, found in _split_at_spaces(path, layout, irregular, columns).items():
            start, stop = (bound.copy() for bound in bounds[column])
            start[others], stop[others] = found
            bounds[column] = start, stop
    return bounds


def _split_at_spaces(path: str, layout: ConllLayout, lines: Lines, columns: list[int]) -> dict[int, Bounds]:
    """Tags are counted from the right, so that a token may hold spaces, or be empty on an indented line."""
    edges = np.flatnonzero(np.diff(lines.text > SPACE, prepend=False))
    starts, stops = edges[::2], edges[1::2]
    first, count = _per_line(starts, lines)
    spare = count - layout.width
    if (uneven := np.flatnonzero(spare)).size:
        empty = (spare[uneven] == -1) & (lines.text[lines.starts[uneven]] <= SPACE)
        good = (empty | (spare[uneven] > 0)) & (layout.token is not None)
        if layout.token is not None:
            tabs = np.flatnonzero(lines.text == TAB)
            word = np.minimum(first[uneven] + layout.token, len(starts) - 1)
            last = np.maximum(word + spare[uneven], word)
            within = np.searchsorted(tabs, [starts[word], stops[last]])
            good &= within[0] == within[1]  # a token holds no tab
            for column in sorted(layout.entities)[:1]:  # nor a tag: that is an extra column, or two lines
                tag = np.minimum(first[uneven] + column, len(starts) - 1)
                good &= (spare[uneven] < 0) | ~_is_entity_tag(lines.text, starts[tag], stops[tag])
        if not good.all():
            line = uneven[good.argmin()]
            shown = lines.text[lines.starts[line] : lines.ends[line]].tobytes().decode(errors="replace")
            fault = f"expected {layout.width} columns, as on most lines, but found {count[line]}"
            raise InputError(f"{path}, line {lines.numbers[line]}: {fault} in {shorten(shown)!r}.")
    bounds = {}
    for column in columns:
        word = first + column
        if column == layout.token:
            bounds[column] = starts[word], np.where(spare < 0, starts[word], stops[word + spare])
        else:
            word = word + spare * (column > (layout.token or 0))
            bounds[column] = starts[word], stops[word]
    return bounds


def _is_entity_tag(text: Array, start: Array, stop: Array) -> Array:
    prefixed = np.isin(text[start], list(b"BIESLUM")) & (text[start + 1] == ord("-")) & (stop - start > 2)
    typed = prefixed & (text.take(start + 2, mode="clip") < ord("a"))  # not a word such as E-mail
    return np.asarray(typed | ((text[start] == ord("O")) & (stop - start == 1)))


def _per_line(marks: Array, lines: Lines) -> tuple[Array, Array]:
    """Of ascending positions, the first on each line and how many there are."""
    each, left = divmod(len(marks), len(lines.starts))
    even = each and not left
    if even and (marks[::each] >= lines.starts).all() and (marks[each - 1 :: each] < lines.ends).all():
        return np.arange(0, len(marks), each), np.full(len(lines.starts), each)
    first = np.searchsorted(marks, lines.starts)
    return first, np.searchsorted(marks, lines.ends) - first


def _trimmed(text: Array, start: Array, stop: Array) -> Bounds:
    padded = np.flatnonzero(((text[start] <= SPACE) | (text[stop - 1] <= SPACE)) & (start < stop))
    if not len(padded):
        return start, stop
    solid = np.append(np.flatnonzero(text > SPACE), len(text))
    first, beyond = np.searchsorted(solid, start[padded]), np.searchsorted(solid, stop[padded])
    start, stop = start.copy(), stop.copy()
    start[padded] = np.where(first < beyond, solid[first], stop[padded])
    stop[padded] = np.where(first < beyond, solid[beyond - 1] + 1, stop[padded])
    return start, stop
