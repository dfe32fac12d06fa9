"""CoNLL files as tables: a row is a sentence, and the columns are lists of text named 1, 2, 3..."""

import codecs
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from evalcli import limits
from evalcli.columns import Columns
from evalcli.errors import InputError, shorten
from evalcli.formats.arrays.table import repeated
from evalcli.formats.conll.layout import DOCUMENT, ConllLayout, find_delimiter, find_layout, with_tabs
from evalcli.formats.folder import FolderTable
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.opening import open_file
from evalcli.formats.table import END, Field, Piece, Plan, Request, Table, between
from evalcli.formats.text.decoding import line_chunks
from evalcli.names import LABEL_NAMES, PREDICTION_NAMES, SENTENCE_NAMES, is_usual
from evalcli.ragged import Array, Ragged, Strings, offsets_of, ranges

Bounds: TypeAlias = tuple[Array, Array]  # where a word starts and stops on each line

LINES = "<lines>"  # each token's line, from 1
PATH = "<path>"  # each sentence's file

HEAD_BYTES = 1 << 15
GROWTH = 2  # a piece's columns take about this many times the bytes of its text
EXPECTED = "expected CoNLL: a token and its tags on each line"
TAB, NEWLINE, SPACE = b"\t\n "
_WIDE_SPACES = ("\N{NO-BREAK SPACE}".encode(), "\N{IDEOGRAPHIC SPACE}".encode())
_WIDE_BLANK = re.compile(rb"^(?:[ \t]|%b|%b)+$" % _WIDE_SPACES, re.MULTILINE)
_MULTIWORD = re.compile(rb"^\d+[-.]\d+\s", re.MULTILINE)  # CoNLL-U's ranges and empty nodes have no tag


class Lines(NamedTuple):
    """Token lines, as bounds in `text`."""

    text: Array  # uint8
    starts: Array
    ends: Array  # at the newline
    numbers: Array


class ConllTable(Table):
    format = "CoNLL"

    def __init__(self, path: Location, header: str | None = None, tags: Sequence[str] = ()) -> None:
        self.name, self.files, self.fields, self.rows = path.name, [path], {}, 0
        for block in _blocks(path, HEAD_BYTES):
            if b"\0" in block:
                raise InputError(f"{path} is not text; {EXPECTED}.")
            if not block.isspace() and (layout := find_layout(block, header, tags)):
                self.conll, self.rows = layout, None
                self.choices = {"header": ("yes" if layout.titles else "no", "values")}
                self.fields = {str(n + 1): Field(str(n + 1), "text", (None,)) for n in range(layout.width)}
                self.fields[LINES] = Field(LINES, "int", (None,), is_index=True)
                self.fields[PATH] = Field(PATH, "text", is_index=True)
                break

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        self.require(columns)
        runs = (
            Piece(len(offsets) - 1, GROWTH * len(lines.text), partial(self._read, columns, lines, offsets))
            for lines, offsets in self._sentences(max(plan.bytes // GROWTH, 1))
        )
        return between(runs, start, stop, plan.rows)

    def locate(self, row: int) -> str:
        for piece in self.pieces([LINES], Plan(), row, row + 1):
            return f"{self.name}, line {piece.load()[LINES].values[0]}"
        return super().locate(row)

    def _sentences(self, size: int) -> Iterator[tuple[Lines, Array]]:
        """Runs of whole sentences, with the offsets of each among the token lines."""
        first_line, held, wait = 1, b"", 0
        for block in _blocks(self.files[0], size) if self.conll else ():
            held += block
            if len(held) >= wait:
                lines, offsets, count = self._scan(held, first_line)
                yield lines, offsets
                first_line, held = first_line + count, held[len(lines.text) :]
                limits.check(len(held), limits.RECORD_BYTES, "bytes or more in one sentence", self.name)
                wait = 2 * len(held)  # so that a very long sentence is not scanned once for each block
        if held:
            yield self._scan(held + b"\n", first_line)[:2]

    def _scan(self, data: bytes, first_line: int) -> tuple[Lines, Array, int]:
        """The sentences up to the last blank line, and the number of lines that they take."""
        assert self.conll
        text = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(text == NEWLINE)
        starts = np.concatenate([[0], ends[:-1] + 1])
        if self.conll.by_line:
            edges = np.flatnonzero(np.diff(text > SPACE, prepend=False))
            line = np.searchsorted(ends, edges[::2])
            offsets = offsets_of(np.unique(line, return_counts=True)[1])
            return Lines(text, edges[::2], edges[1::2], line + first_line), offsets, len(ends)
        initials = text[starts]
        gap = initials == NEWLINE
        if ((initials <= SPACE) & ~gap).any():
            gap = ~np.logical_or.reduceat(text > SPACE, starts)
        dashed = np.flatnonzero((initials == DOCUMENT[0]) & (ends - starts >= len(DOCUMENT)))
        words = text[starts[dashed, None] + np.arange(len(DOCUMENT))]
        gap[dashed[(words == np.frombuffer(DOCUMENT, np.uint8)).all(axis=1)]] = True

        is_token = ~gap
        is_token[: max(self.conll.header_line - first_line + 1, 0)] = False
        if self.conll.indexed:
            is_token[np.searchsorted(starts, [found.start() for found in _MULTIWORD.finditer(data)])] = False
        hashed = np.flatnonzero(initials == ord("#"))
        for row, start, end in np.stack([hashed, starts[hashed], ends[hashed]], axis=1).tolist():
            is_token[row] &= not self.conll.is_comment(data[start:end], row > 0 and is_token[row - 1])

        gaps = np.flatnonzero(gap)
        count = int(gaps[-1]) + 1 if len(gaps) else 0
        tokens = np.flatnonzero(is_token[:count])
        sizes = np.diff(np.searchsorted(tokens, gaps), prepend=0)
        used = text[: ends[count - 1] + 1 if count else 0]
        lines = Lines(used, starts[tokens], ends[tokens], tokens + first_line)
        return lines, offsets_of(sizes[sizes > 0]), count

    def _read(self, columns: Sequence[str], lines: Lines, offsets: Array, start: int, stop: int) -> Columns:
        assert self.conll
        part = slice(offsets[start], offsets[stop])
        starts, ends = lines.starts[part], lines.ends[part]
        low, high = starts[0], ends[-1] + 1
        lines = Lines(lines.text[low:high], starts - low, ends - low, lines.numbers[part])
        offsets = offsets[start : stop + 1] - offsets[start]
        wanted = [int(name) - 1 for name in columns if name.isdecimal()]
        bounds = _split(self.name, self.conll, lines, wanted) if wanted else {}
        found: Columns = {LINES: Ragged(lines.numbers, offsets), PATH: repeated(self.name, stop - start)}
        for column, (first, last) in bounds.items():
            words = Strings.from_lengths(lines.text[ranges(first, sizes := last - first)], sizes)
            found[str(column + 1)] = Ragged(words, offsets)
        return {name: found[name] for name in columns}


def open_conll(listing: Listing, request: Request) -> Table:
    """A file, a folder or a glob, with the `conll` layout of its first file."""
    open_one = partial(ConllTable, header=request.given.get("header"), tags=request.tags)
    first = next((table for table in map(open_one, listing.files) if table.conll), None)
    if first is None:
        raise InputError(f"{listing.source} holds no tokens; {EXPECTED}.")
    if not listing.several:
        return first
    folder = FolderTable(listing, open_one)
    folder.conll = first.conll
    return folder


def is_conll(listing: Listing, request: Request) -> bool:
    """Whether text has tagged tokens in sentences, or, where only tags are wanted, is no table of them."""
    file = listing.files[0]
    if file.ending != ".csv" and _has_sentences(file):
        return True
    if "table" in request.contents:
        return False
    try:
        table = open_file(file, request)
        keyed = any(field.shape or is_usual(name, SENTENCE_NAMES) for name, field in table.fields.items())
        if table.format != "CSV" or keyed:
            return False
    except InputError:
        pass
    if file.ending != ".csv":
        return True
    layout = ConllTable(file).conll  # a spreadsheet may have saved it as CSV
    return bool(layout and layout.entities)


def _has_sentences(file: Location) -> bool:
    try:
        table = ConllTable(file)
        layout = table.conll
        if layout is None or layout.width < 2:
            return False
        if layout.has_types and file.ending != ".tsv":
            return True
        head = table.read([str(layout.width)], 2)[str(layout.width)].tolist()
    except (InputError, KeyError):  # the reader for its ending will say what is wrong
        return False
    keyed = any(is_usual(title, SENTENCE_NAMES) for title in layout.titles)
    if keyed or is_usual(head[0][0], LABEL_NAMES + PREDICTION_NAMES):  # a table's header
        return False
    if layout.has_types:
        return True
    if all(any(map(str.isdigit, tag)) for tag in chain(*head)):
        return False
    # Without a blank line, only capitals tell parts of speech from class names with spaces in them.
    return len(head) > 1 or (layout.width > 2 and not layout.tabbed and "".join(head[0]).isupper())


def _blocks(file: Location, size: int) -> Iterator[bytes]:
    """Whole lines, with tabs for a spreadsheet's delimiters."""
    delimiter = find_delimiter(_cleaned(next(line_chunks(file, HEAD_BYTES), b"")))
    for block in map(_cleaned, line_chunks(file, max(size, HEAD_BYTES))):
        yield with_tabs(block, delimiter) if delimiter else block


def _cleaned(data: bytes) -> bytes:
    if not data.isascii():
        data = data.replace(codecs.BOM_UTF8, b"")  # files joined by cat keep theirs
        if any(space in data for space in _WIDE_SPACES):
            data = _WIDE_BLANK.sub(b"", data)
    return data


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
        irregular = Lines(lines.text, *(part[others] for part in lines[1:]))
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
