"""The type of a CSV column, from all of its cells, and the cells in that type."""

import ast
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcli import limits
from evalcli.formats.arrow.columns import to_column
from evalcli.formats.text import json_blocks, plain
from evalcli.ragged import Strings

TEXT = json_blocks.TEXT
NUMBERS = {"int", "float"}
GROUPED = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1,234 is over 1000 in one country and about 1 in another
WRAPPERS = r"\b(?:tensor|array|np\.[a-z]+[0-9]*_?)\(|, *(?:dtype|device|grad_fn)=[^,)]*"
FLAT_LIST = r"^\[[-+0-9.,eEnaif\s]*\]$"
TOKEN = re.compile(
    rf"""(?P<text>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")|(?P<wrapper>{WRAPPERS})|(?P<mark>[][(){{}}])"""
    r"|[\s,:]+|(?P<word>[^][(){}\s,:]+)"
)
WORDS = {"true": True, "false": False, "none": None, "null": None}


class Abbreviated(Exception):
    """NumPy or torch printed `...` in place of most of this cell."""


@dataclass
class Cells:
    """What has been seen in a column. It grows only, so the order of the blocks does not matter."""

    seen: set[str] = field(default_factory=set)
    lists: Any = field(default_factory=pa.null)  # the type of those cells that are lists

    def see(self, cells: Any) -> None:
        if "text" in self.seen or not len(cells := cells.drop_null()):
            return
        if found := number_kinds(cells):
            self.seen |= found
        elif _all_match(cells, r"^(?i:true|false)$"):
            self.seen.add("bool")
        elif _all_match(cells, r"^(\[|\(|\{|tensor\(|array\(|np\.)"):
            self.seen.add("list")
            self.lists = json_blocks.unify(self.lists, _list_type(cells))
        else:
            self.seen.add("text")

    def plain_kind(self) -> str:
        """The kind of plain cell that cannot change its type, if there is one."""
        if "text" in self.seen:
            return plain.UNREAD
        return plain.INTEGER if self.seen == {"int"} else plain.FLOAT if "float" in self.seen else ""

    def type(self, decimal_comma: bool) -> Any:
        """`decimal_comma` is whether the file as a whole is known to use one."""
        seen = self.seen
        if "list" in seen:
            return self.lists if seen == {"list"} else TEXT
        if seen <= {"int"} or seen == {"bool"}:
            return pa.bool_() if "bool" in seen else pa.int64() if seen else pa.null()
        if seen <= {"int", "float", "1.234"}:
            return TEXT if decimal_comma and "float" not in seen else pa.float64()
        if seen <= {"int", "comma", "1,234"}:
            return pa.float64() if decimal_comma or "comma" in seen else TEXT
        return TEXT

    def convert(self, cells: Any, type: Any) -> Any:
        if type == TEXT:
            return cells
        if cells.null_count == len(cells):
            return pa.nulls(len(cells), type)
        if "list" in self.seen:
            flat = _flat_lists(cells) if type in (pa.list_(pa.int64()), pa.list_(pa.float64())) else None
            if flat is not None:
                return flat.cast(type)
            values = [None if cell is None else parse_cell(cell) for cell in cells.to_pylist()]
            return json_blocks.from_python(values, type)
        return (pc.replace_substring(cells, ",", ".") if self.seen & {"comma", "1,234"} else cells).cast(type)


def _all_match(cells: Any, pattern: str) -> bool:
    return all(pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in (cells[:8], cells))


def _cast(cells: Any, type: Any) -> Any:
    try:
        cells[:8].cast(type)  # a cast that fails is slow
        return cells.cast(type)
    except pa.ArrowInvalid:
        return None


def number_kinds(cells: Any) -> set[str]:
    """How the numbers are written; nothing if any cell is not a number. `cells` holds no nulls."""
    text = Strings.from_arrow(cells)
    starts = text.offsets[:-1][text.lengths > 1]
    second = text.values[starts[text.values[starts] == ord("0")] + 1]
    if (((second >= ord("0")) & (second <= ord("9"))) | (second | 32 == ord("x"))).any():  # 007, 0x1f
        return set()
    if _cast(cells, pa.int64()) is not None:
        return {"int"}
    kinds = ("float", "1.234")
    numbers = _cast(cells, pa.float64())
    if numbers is None and ord(",") in text.values and ord(".") not in text.values:
        kinds = ("comma", "1,234")
        numbers = _cast(pc.replace_substring(cells, ",", "."), pa.float64())
    if numbers is None:
        return set()
    huge = (np.abs(to_column(numbers)) >= 2.0**63).any()  # ids, if whole, which float64 would make equal
    if huge and pc.any(pc.match_substring_regex(cells, r"^-?[0-9]{19,}$")).as_py():
        return set()
    return {kinds[_all_match(cells, GROUPED + "|^-?[0-9]+$")]}


def _flat_lists(cells: Any) -> Any:
    """Lists of the text of numbers, if every cell is a plain one."""
    if not _all_match(cells.drop_null(), FLAT_LIST):
        return None
    inner = pc.ascii_trim(pc.replace_substring(cells, ",", " "), "[] \t\r\n")
    if not pc.min(pc.binary_length(inner)).as_py():  # splitting nothing gives one empty word
        return None
    return pc.ascii_split_whitespace(inner)


def _list_type(cells: Any) -> Any:
    flat = _flat_lists(cells)
    kinds = set() if flat is None else number_kinds(flat.flatten())
    if kinds:
        return pa.list_(pa.int64() if kinds == {"int"} else pa.float64())
    try:
        return json_blocks.type_of([parse_cell(cell) for cell in cells.to_pylist()])
    except (ValueError, SyntaxError):
        return TEXT


def parse_cell(cell: str) -> Any:
    """A value as JSON, Python, NumPy or torch prints it. Raises ValueError if it is only text."""
    stack: list[tuple[str, list[Any]]] = [("", [])]
    for token in TOKEN.finditer(cell):
        word = token[0]
        if token.lastgroup == "text":
            with warnings.catch_warnings(action="ignore"):
                stack[-1][1].append(ast.literal_eval(word) if "\\" in word else word[1:-1])
        elif token.lastgroup == "word":
            if word == "..." and stack[-1][1]:
                raise Abbreviated(cell)
            stack[-1][1].append(_word(word))
        elif word in "[({" or (token.lastgroup == "wrapper" and word.endswith("(")):
            stack.append((word, []))
            if len(stack) > limits.NESTING // 2:
                raise ValueError
        elif token.lastgroup == "mark":
            opener, items = stack.pop()
            if opener[-1:] + word not in ("[]", "()", "{}"):
                raise ValueError
            stack[-1][1].append(_closed(opener, items))
    ((_, (value,)),) = stack
    return value


def _word(word: str) -> Any:
    if word.lower() in WORDS:
        return WORDS[word.lower()]
    if re.match(r"0[0-9]|.*_", word):
        raise ValueError
    return int(word) if word.lstrip("-").isdigit() else float(word)


def _closed(opener: str, items: list[Any]) -> Any:
    if opener == "{":
        return dict(zip(map(str, items[::2]), items[1::2], strict=True))
    if len(opener) > 1:  # a wrapper such as tensor(
        (value,) = items
        return value
    if opener == "(" and len(items) < 2:  # a remark in brackets more likely than a tuple
        raise ValueError
    return items
