"""How a CSV file is laid out: its delimiter, its header, and the lines above its data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping
from itertools import islice, pairwise
from typing import TypeAlias

from msgspec import Struct

from evalcli import limits
from evalcli.errors import InputError, examples
from evalcli.formats.location import Location
from evalcli.names import LABEL_NAMES, PREDICTION_NAMES, is_usual

Row: TypeAlias = tuple[int, list[str]]  # its last line, and its cells without padding

DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|"}  # commas are decimal marks too
DELIMITER_NAMES = {mark: name for name, mark in DELIMITERS.items()} | {" ": "space"}
SAMPLE_ROWS = 60
NUMBER = re.compile(r"[+-]?(([0-9]+[.,]?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|nan|inf)", re.IGNORECASE)
FILE_NAME = re.compile(r".+\.(jpe?g|png|tiff?|bmp|gif|webp|wav|mp[34]|flac|avi|dcm|npy|txt)", re.IGNORECASE)
TITLE = re.compile(
    r"(?!true$)(.*[ _])?"
    r"(label|pred|predicted|prediction|class|category|target|truth|true|gold|y|tag|id|name|value)s?([ _].*)?",
    re.IGNORECASE,
)
SEPARATOR_LINE = re.compile(r'"?sep=([^\w\n"])"?[;,\t]*\n', re.IGNORECASE)


class CsvLayout(Struct, frozen=True):
    delimiter: str  # a space stands for any run of blanks
    names: list[str] | None  # one for each column, perhaps empty; None if it is one array
    width: int
    skipped: int  # lines above the data
    titled: bool  # whether it has a header
    keyed: bool = False  # with no header, whether the first column names the rows
    first_line: str | None = None  # of a single column, if it could be a header as well as a value


def split_rows(text: str, where: str) -> list[Row]:
    """Every row of a small file that holds anything."""
    return _rows(text, _delimiter(text, where), where)


def _rows(text: str, delimiter: str, where: str, limit: int | None = None) -> list[Row]:
    if delimiter == " ":
        lines = enumerate(io.StringIO(text, newline="\n"), 1)
        return list(islice(((number, line.split()) for number, line in lines if line.strip()), limit))
    text = SEPARATOR_LINE.sub("\n", text, 1) if SEPARATOR_LINE.match(text) else text
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))
    reader = csv.reader(io.StringIO(text, newline="\n"), delimiter=delimiter)
    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    try:
        return list(islice((row for row in rows if any(row[1])), limit))
    except csv.Error as error:
        raise InputError(f"{where}, line {reader.line_num}: not valid CSV: {error}.") from error


def _width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, the later of equals, and the share of rows that have it."""
    counts = Counter(len(cells) for _, cells in reversed(rows))
    width, count = counts.most_common(1)[0] if rows else (1, 0)
    return width, count / max(len(rows), 1)


def _delimiter(text: str, where: str) -> str:
    if declared := SEPARATOR_LINE.match(text):
        return declared[1]
    shares = {}
    for delimiter in filter(text.__contains__, DELIMITERS.values()):
        rows = _rows(text, delimiter, where, SAMPLE_ROWS)
        width, share = _width(rows)
        if width > 1:
            shares[delimiter] = share
    if shares:
        return max(shares, key=shares.__getitem__)
    rows = [row for row in _rows(text, " ", where, SAMPLE_ROWS) if not row[1][0].startswith("#")]
    below = [cells for _, cells in rows[1:] or rows]
    return " " if _width(rows)[0] > 1 and (all(map(_numeric, below)) or _is_keyed(below)) else ","


def _numeric(cells: list[str]) -> bool:
    return all(NUMBER.fullmatch(cell) for cell in _trimmed(cells))


def _is_keyed(rows: list[list[str]]) -> bool:
    """Whether rows begin with an id: a name before numbers, a count, or an integer before fractions."""
    keys = [row[0] for row in rows]
    if len(set(keys)) < len(keys) or min(map(len, rows)) < 2:
        return False
    if all(map(FILE_NAME.fullmatch, keys)):
        return True
    if not all(_numeric(row[1:]) and re.search("[0-9]", row[0]) for row in rows):
        return False
    if not any(map(NUMBER.fullmatch, keys)):
        return True
    if len(rows) < 4 or not all(key.isascii() and key.isdigit() for key in keys):
        return False
    counting = [[str(first + index) for index in range(len(keys))] for first in (0, 1)]
    has_integers = any(cell.lstrip("-").isdigit() for row in rows for cell in row[1:])
    return (keys in counting and len(keys) >= 8) or not has_integers


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]


def find_layout(head: str, where: str, given: Mapping[str, str]) -> CsvLayout | None:
    """From the first lines of a file, and what --read says of it. None if it holds nothing."""
    if "\0" in head:
        raise InputError(f"{where} is not text; expected CSV.")
    asked = given.get("delimiter", "")
    delimiter = (DELIMITERS | {"space": " "}).get(asked, asked) or _delimiter(head, where)
    rows = _rows(head, delimiter, where, SAMPLE_ROWS)
    if not rows:
        return None
    if not asked and delimiter == "," and len(rows) > 1 and len(rows[0][1]) == 1 and rows[0][1][0][0] != "#":
        single = _rows(head, ";", where, SAMPLE_ROWS)
        if all(len(cells) == 1 and _numeric(cells) for _, cells in single[1:]):  # one column, decimal commas
            delimiter, rows = ";", single
    width, _ = _width([row for row in rows if not row[1][0].startswith("#")] or rows)
    limits.check(width, limits.COLUMNS, "columns", where)
    top = _first_row(rows, width)
    line, cells = rows[top]
    below = [cells for _, cells in rows[top + 1 :]]
    numbered = cells[1:] == [str(number) for number in range(width - 1)] and width > 2
    keyed = given["ids"] == "yes" if "ids" in given else not numbered and _is_keyed([cells, *below])
    first_line = None
    if "header" in given:
        titled = given["header"] == "yes"
    elif width > 1:
        titled = not keyed and not _is_data(cells, below)
    else:
        titled, first_line = _is_title(cells[0], below, head, where)
    if not titled:
        named = width > 1 + keyed and "header" in given and not _numeric(cells[keyed:])
        names = [str(place + 1) for place in range(width)] if named else None
        return CsvLayout(delimiter, names, width, line - 1, False, keyed and width > 1, first_line)
    if cells[0].startswith("#") and (len(cells) > width or cells[0].startswith("# ")):  # numpy.savetxt
        cells = cells[1:] if cells[0] == "#" else [cells[0][1:].strip(), *cells[1:]]
    one_short = len(cells) == width - 1 and any(row[-1] for row in below)
    if one_short and head.split("\n")[line - 1].startswith('"'):
        cells = ["", *cells]  # R gives the column of row names no place in the header
    elif one_short or len(_trimmed(cells)) > width or len(cells) < width - 1:
        raise InputError(
            f"{where}, line {line}: the header has {len(cells)} cells ({examples(cells)}), but the rows "
            f"below have {width}. Name every column, and put quotes round cells that hold the delimiter."
        )
    return CsvLayout(delimiter, [*cells, ""][:width], width, line, True, False, first_line)


def _first_row(rows: list[Row], width: int) -> int:
    """The header, or the first row of data if there is none: what follows any titles and comments."""
    for index, (line, cells) in enumerate(rows[:-1]):
        if _numeric(cells):
            return index
        next_line, following = rows[index + 1]
        names = _trimmed(cells[1:] if cells[0] == "#" else cells)
        next_is_header = len(_trimmed(following)) >= len(names) and not any(map(NUMBER.fullmatch, following))
        numbers_below = any(NUMBER.fullmatch(cell) for _, row in rows[index + 2 : index + 4] for cell in row)
        unfit = following[0].startswith("#") or len(names) != width or (width == 1 and _numeric(following))
        if cells[0].startswith("#") and unfit:  # a comment, not numpy.savetxt's header
            continue
        if width > 1 and len(names) == 1 and (len(_trimmed(following)) > 1 or len(cells) != width):
            continue
        if len(cells) != width and len(following) == 1 < width:
            continue
        outdone = len(_trimmed(following)) > len(names) and all(_trimmed(following)[1:])
        is_title = outdone or len(names) > width or (numbers_below and next_line > line + 1)
        if not (next_is_header and is_title):
            return index
    return len(rows) - 1


def _is_data(cells: list[str], below: list[list[str]]) -> bool:
    if cells != [str(number) for number in range(len(cells))]:
        return _numeric(cells)
    # pandas numbers the columns that have no name.
    return len(cells) < 3 and all(re.fullmatch(r"-?[0-9]+", cell) for row in below for cell in row)


def _is_title(cell: str, below: list[list[str]], head: str, where: str) -> tuple[bool, str | None]:
    """Whether the first line of a single column is a header, and that line if it could be read otherwise."""
    if _numeric([cell]):  # pandas heads an unnamed column with 0
        titled = not _is_data([cell], below)
        return titled, cell if cell == "0" and not titled else None
    if (others := [row for row in below if row != [cell]]) and all(map(_numeric, others)):
        return True, None
    if all(re.search("[0-9]", row[0]) for row in [[cell], *below]):
        return False, None
    usual = is_usual(cell, LABEL_NAMES + PREDICTION_NAMES) and cell.lower() != "true"
    lines = [line.strip(' "') == cell for line in head.lstrip().split("\n")]
    if any(lines[1:]):  # a class comes again; so does an appended header, but never on the next line
        return usual and not any(map(all, pairwise(lines))), cell if usual else None
    return Location.of(where).ending in (".csv", ".tsv") or bool(
        TITLE.fullmatch(cell)
    ), None if usual else cell
