"""CoNLL files as tables: a row is a sentence, and the columns are lists of text named 1, 2, 3..."""

import codecs
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from evalcli import limits
from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.formats.arrays.table import repeated
from evalcli.formats.conll.layout import DOCUMENT, find_delimiter, find_layout, with_tabs
from evalcli.formats.conll.words import SPACE, Lines, columns_of
from evalcli.formats.folder import FolderTable
from evalcli.formats.listing import Listing
from evalcli.formats.location import Location
from evalcli.formats.opening import open_file
from evalcli.formats.table import END, Field, Piece, Plan, Request, Table, between
from evalcli.formats.text.decoding import line_chunks
from evalcli.formats.text.plain import filled_lines
from evalcli.names import LABEL_NAMES, PREDICTION_NAMES, SENTENCE_NAMES, is_usual
from evalcli.ragged import Array, Ragged, offsets_of

LINES = "<lines>"  # each token's line, from 1
PATH = "<path>"  # each sentence's file

HEAD_BYTES = 1 << 15
GROWTH = 2  # a piece's columns take about this many times the bytes of its text
EXPECTED = "expected CoNLL: a token and its tags on each line"
_WIDE_SPACES = ("\N{NO-BREAK SPACE}".encode(), "\N{IDEOGRAPHIC SPACE}".encode())
_WIDE_BLANK = re.compile(rb"^(?:[ \t]|%b|%b)+$" % _WIDE_SPACES, re.MULTILINE)
_MULTIWORD = re.compile(rb"^\d+[-.]\d+\s", re.MULTILINE)  # CoNLL-U's ranges and empty nodes have no tag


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
            Piece(len(offsets) - 1, GROWTH * len(lines.data), partial(self._read, columns, lines, offsets))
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
                lines, offsets, count, used = self._scan(held, first_line)
                yield lines, offsets
                first_line, held = first_line + count, held[used:]
                limits.check(len(held), limits.RECORD_BYTES, "bytes or more in one sentence", self.name)
                wait = 2 * len(held)  # so that a very long sentence is not scanned once for each block
        if held:
            yield self._scan(held + b"\n", first_line)[:2]

    def _scan(self, data: bytes, first_line: int) -> tuple[Lines, Array, int, int]:
        """The sentences up to the last blank line, and the lines and the bytes that they take."""
        assert self.conll
        starts, ends, numbers, gaps = filled_lines(data, first_line)
        lines, count = Lines(data, starts, ends, numbers), len(numbers) + len(gaps)
        if self.conll.by_line:
            edges = np.flatnonzero(np.diff(lines.text > SPACE, prepend=False))
            own = numbers[np.searchsorted(ends, edges[::2])]
            offsets = offsets_of(np.unique(own, return_counts=True)[1])
            return Lines(data, edges[::2], edges[1::2], own), offsets, count, len(data)
        breaks, others = self._without_tokens(lines)
        gaps = np.sort(np.concatenate([gaps, numbers[breaks]]))
        if not len(gaps):
            return lines.take(slice(0)), np.zeros(1, np.int64), 0, 0
        # The last gap is the last line, or else a filled line follows it.
        after = int(np.searchsorted(numbers, gaps[-1], "right"))
        lines, used = (
            lines.take(slice(after)),
            int(starts[after]) if after < len(starts) else data.rfind(b"\n") + 1,
        )
        if len(dropped := np.concatenate([breaks, others[others < after]])):
            lines = lines.take(np.delete(np.arange(after), dropped))
        sizes = np.diff(gaps - np.searchsorted(numbers[others], gaps), prepend=first_line - 1) - 1
        return lines, offsets_of(sizes[sizes > 0]), int(gaps[-1]) + 1 - first_line, used

    def _without_tokens(self, lines: Lines) -> tuple[Array, Array]:
        """The places of the lines that end a sentence, and of the others that hold no token."""
        assert self.conll
        (data, starts, ends, numbers), text = lines, lines.text
        marked = np.flatnonzero((initials := text.take(starts)) <= DOCUMENT[0])  # as # and white space are
        initials = initials[marked]
        blank = marked[initials <= SPACE]
        if len(blank):
            blank = blank[~np.logical_or.reduceat(text[: ends[-1]] > SPACE, starts)[blank]]
        dashed = marked[(initials == DOCUMENT[0]) & (ends[marked] - starts[marked] >= len(DOCUMENT))]
        words = text[starts[dashed, None] + np.arange(len(DOCUMENT))]
        breaks = np.concatenate([blank, dashed[(words == np.frombuffer(DOCUMENT, np.uint8)).all(axis=1)]])

        is_token = np.ones(len(starts), bool)
        is_token[breaks] = is_token[: np.searchsorted(numbers, self.conll.header_line, "right")] = False
        if self.conll.indexed:
            found = [each.start() for each in _MULTIWORD.finditer(data)]
            is_token[np.searchsorted(starts, found)] = False
        for row in marked[initials == ord("#")].tolist():
            after_token = row > 0 and is_token[row - 1] and numbers[row - 1] + 1 == numbers[row]
            is_token[row] &= not self.conll.is_comment(data[starts[row] : ends[row]], after_token)
        is_token[breaks] = True
        return breaks, np.flatnonzero(~is_token)

    def _read(self, columns: Sequence[str], lines: Lines, offsets: Array, start: int, stop: int) -> Columns:
        assert self.conll
        part = slice(offsets[start], offsets[stop])
        lines = lines.take(part)
        offsets = offsets[start : stop + 1] - offsets[start]
        wanted = [int(name) - 1 for name in columns if name.isdecimal()]
        found: Columns = {LINES: Ragged(lines.numbers, offsets), PATH: repeated(self.name, stop - start)}
        for column, words in columns_of(self.name, self.conll, lines, wanted).items():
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
