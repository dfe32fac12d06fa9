"""What the first lines of a CoNLL file show: how it is split, and what its columns hold."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

DOCUMENT = b"-DOCSTART-"
TITLE_LINES = 6  # within which a header can follow a title

_ENTITY_TAG = re.compile(rb"O|[BIESLUM]([-_].+)?|.+-[BIESLUM]")
_SHEET_TAG = re.compile(rb'(?:([,;])"?|(\t)")(?:O|[BIESLUM]-[^\s,;"]+)"?(?:[,;\t]|$)')
_INDEX = re.compile(rb"\d+([-.]\d+)?")
_METADATA = re.compile(rb"# (new(doc|par)\b|\S+ = )|#(begin|end) document")
_TOKEN_TITLE = re.compile(rb"(tokens?|words?|form|text)", re.IGNORECASE)
_TAG_TITLE = re.compile(rb".*(tag|label|gold|true|truth|pred|ner|pos|entity).*|ne", re.IGNORECASE)


class ConllLayout(Struct, frozen=True):
    """Columns count from 0."""

    width: int
    tabbed: bool  # split at each tab; otherwise at runs of white space
    indexed: bool  # the first column numbers the tokens
    token: int | None
    entities: dict[int, frozenset[bytes]]  # the columns of entity tags, with the tags seen in each
    titles: tuple[str, ...]  # from a header
    header_line: int  # from 1; 0 if there is none. Lines above it are titles
    by_line: bool = False  # each line holds a sentence's tags, and nothing else
    others: tuple[bytes, ...] = ()  # further words that count as tags

    @property
    def has_types(self) -> bool:
        """Whether any tag is such as B-PER. Single letters could be classes of any kind."""
        return any(len(tag) > 2 for tags in self.entities.values() for tag in tags)

    def is_comment(self, line: bytes, after_token: bool) -> bool:
        """Whether a line that starts with # is a comment, and not a token such as #nyc."""
        if self.indexed:
            return True
        by_tabs = self.tabbed and b"\t" in line
        fields = line.rstrip().split(b"\t") if by_tabs else line.split()
        if _METADATA.match(line) and not by_tabs:
            return True
        if len(fields) == self.width:
            last = fields[max(self.entities, default=0)].strip()
            if self.entities and (_ENTITY_TAG.fullmatch(last) or last in self.others):
                return False
            if (by_tabs and b" " not in fields[0]) or not (self.entities or self.tabbed):
                return False
        # Within a sentence, a broken token must be reported and not dropped.
        return not after_token or (line.startswith(b"# ") and len(fields) != self.width)


def find_layout(head: bytes, header: str | None = None, others: Sequence[str] = ()) -> ConllLayout | None:
    """From whole lines that end in newlines. None if they hold no token.

    `header` is yes or no. `others` are words that count as tags, wherever they are not first on a line.
    """
    for word in (words := tuple(word for word in map(str.encode, others) if not _ENTITY_TAG.fullmatch(word))):
        head = re.sub(rb"(?<=[ \t])%b(?!\S)" % re.escape(word), b"O", head)
    numbered = [(n, line) for n, line in enumerate(head.split(b"\n"), 1) if line.strip()]
    numbered = [(n, line) for n, line in numbered if not line.startswith(DOCUMENT)]
    numbered = [(n, line) for n, line in numbered if not line.startswith(b"#")] or [
        (n, line) for n, line in numbered if _ENTITY_TAG.fullmatch(line.split()[-1]) and b" = " not in line
    ]
    if not numbered:
        return None
    for index, (_, line) in enumerate(numbered[1 : 0 if header == "no" else TITLE_LINES], 1):
        tags_above = any(_ENTITY_TAG.fullmatch(above.split()[-1]) for _, above in numbered[:index])
        tags_below = any(_has_tag(below.split()) for _, below in numbered[index + 1 : index + 2])
        if _is_header(line.split(), 2) and tags_below and not tags_above:
            numbered = numbered[index:]
            break
    lines = [line for _, line in numbered]
    if _is_sentence_a_line(lines, unbroken=numbered[-1][0] - numbered[0][0] < len(lines)):
        tags = frozenset(b" ".join(lines).split())
        return ConllLayout(1, False, False, None, {0: tags}, (), 0, by_line=True)
    tabbed = _is_tabbed(lines)
    rows = [[field.strip() for field in line.split(b"\t")] if tabbed else line.split() for line in lines]
    width = _width(rows, lines, tabbed)
    titled = header == "yes" if header else _is_header(rows[0], width)
    titles = tuple(title.decode() for title in rows[0][:width]) if titled else ()
    rows = [row[:width] for row in rows[titled:] if len(row) == width or (tabbed and len(row) > width)]
    columns = list(zip(*rows, strict=True))

    entities = {}
    for index, column in enumerate(columns):
        uses = Counter(column)
        tags = frozenset(filter(_ENTITY_TAG.fullmatch, uses))
        share = sum(uses[tag] for tag in tags) / len(column)
        # Tokens such as "I" can look like tags, so the first column must be beyond doubt.
        bare = uses[b"O"] and all(tag.isupper() or tag.istitle() for tag in uses)  # types without prefixes
        if (index and (share >= 0.5 or bare)) or (width <= 2 and share == 1 and max(map(len, tags)) > 2):
            entities[index] = tags
    counted = width > 2 and 1 not in entities and bool(columns) and columns[0][0][:1] in (b"0", b"1")
    indexed = counted and all(map(_INDEX.fullmatch, columns[0]))
    token = None if width == 1 or 0 in entities else int(indexed)
    return ConllLayout(
        width, tabbed, indexed, token, entities, titles, numbered[0][0] if titled else 0, others=words
    )


def _has_tag(words: Sequence[bytes]) -> bool:
    return any(map(_ENTITY_TAG.fullmatch, words))


def _is_sentence_a_line(lines: Sequence[bytes], unbroken: bool) -> bool:
    """Two words a line can be a true and a predicted tag, and three a token such as I before them."""
    rows = [line.split() for line in lines]
    widths = {len(row) for row in rows}
    tokenless = unbroken and any(len(row[0]) > 2 for row in rows)
    wide = max(widths) > 3 or (max(widths) == 3 and (len(widths) > 1 or tokenless))
    return wide and all(map(_ENTITY_TAG.fullmatch, {word for row in rows for word in row}))


def find_delimiter(head: bytes) -> str | None:
    """The delimiter, if a spreadsheet saved the file: commas, semicolons, or tabs between quoted tags."""
    lines = [line for line in head.split(b"\n")[:200] if line.strip(b' \t\v\f,;"')]
    if 2 * sum(bool(_ENTITY_TAG.fullmatch(line.split()[-1])) for line in lines) > len(lines):
        return None
    found = Counter((match[1] or match[2]).decode() for match in map(_SHEET_TAG.search, lines) if match)
    return next((delimiter for delimiter, count in found.items() if 2 * count >= len(lines)), None)


def with_tabs(block: bytes, delimiter: str) -> bytes:
    """A spreadsheet's lines, unquoted. Each is split alone, so a stray quote cannot swallow the next."""
    rows = (next(csv.reader([line], delimiter=delimiter), ()) for line in block.decode().split("\n"))
    try:
        return "\n".join("\t".join(cell.replace("\t", " ") for cell in row) for row in rows).encode()
    except csv.Error:  # a cell longer than any token; the split will name its line
        return block


def _is_tabbed(lines: Sequence[bytes]) -> bool:
    """Tabs that only align columns, or that join two files split at spaces, count as white space."""

    def splits_at_tabs(line: bytes) -> bool:
        fields = [field.split() for field in line.rstrip().split(b"\t")]
        joined = any(len(words) > 1 and _ENTITY_TAG.fullmatch(words[-1]) for words in fields)
        return len(fields) > 1 and not joined

    sample = lines[:200]
    tabs = Counter(line.count(b"\t") for line in sample if splits_at_tabs(line))
    aligned = len(tabs) > 1 and len({len(line.split()) for line in sample}) == 1
    return 2 * tabs.total() >= len(sample) and not aligned


def _width(rows: Sequence[Sequence[bytes]], lines: Sequence[bytes], tabbed: bool) -> int:
    """The commonest number of columns. A token with spaces adds words, so the smaller wins a tie."""
    if not tabbed:
        unindented = [row for row, line in zip(rows, lines, strict=True) if not line[:1].isspace()]
        rows = unindented or rows
        if all(_ENTITY_TAG.fullmatch(row[-1]) for row in rows) and len(rows) < 10:
            # Too few lines for a vote. Those with a second tag are not just wider for their token.
            paired = [row for row in rows if len(row) > 2 and _ENTITY_TAG.fullmatch(row[-2])]
            rows = paired if 2 * len(paired) > len(rows) else rows
            return min(len(row) for row in [row for row in rows if len(row) > 1] or rows)
    widths = Counter(len(row) for row in rows if len(row) > 1 or not tabbed)
    width = max(sorted(widths), key=widths.__getitem__)
    while not any(row[width - 1] for row in rows if len(row) >= width):  # every line ends in a tab
        width -= 1
    return width


def _is_header(row: Sequence[bytes], width: int) -> bool:
    titled = any(map(_TOKEN_TITLE.fullmatch, row[:2])) and any(map(_TAG_TITLE.fullmatch, row[1:]))
    return len(row) >= width > 1 and titled and not _has_tag(row)
