"""Several names in one cell of text: joined by a mark, or as Python prints a tuple or a set."""

import re
from collections.abc import Callable, Collection

from evalcli.errors import InputError, examples
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Side
from evalcli.result import Evidence

MARKS = {"bar": "|", "semicolon": ";", "comma": ",", "space": " ", "no": ""}
BRACKETS = "brackets"
_FLAGS = {"0": False, "1": True, "0.0": False, "1.0": True, "false": False, "true": True}
_BRACKETED = re.compile(r"(?:frozen)?(?:set)?[\[({]+(.*?)[\])}]+", re.DOTALL)
_ITEM = re.compile(r"""\s*(?:np\.\w+\()?(?:'([^']*)'|"([^"]*)"|([^,()]+))\)?""")


def split(cell: str, joined: str) -> list[str]:
    """`joined` is a key of MARKS, a mark itself, or BRACKETS."""
    if joined == BRACKETS:
        inner = re.sub(r"^(?:frozen)?(?:set)?[\[({]+|[\])}]+$", "", cell.strip())
        parts = ["".join(groups) for groups in _ITEM.findall(inner)]
    else:
        parts = cell.split(mark) if (mark := MARKS.get(joined, joined)) else [cell]
    return [name for part in parts if (name := part.strip()) not in ("", "[]")]


def spelt_flags(cell: str) -> list[bool] | None:
    """Those of a cell such as `0 1 0`; None if it holds anything else."""
    words = [_FLAGS.get(word) for word in re.findall(r"[^\s,;|()\[\]]+", cell.lower())]
    return None if None in words else list(map(bool, words))


def find_joining(
    resolver: Resolver, side: Side, cells: Collection[str], is_class: Callable[[str], bool] | None
) -> str:
    """How the distinct `cells` are joined. `is_class` is given if the classes are known."""
    asked, overrule = resolver.given(side.name).get("joined"), f"--read {side.name}.joined="
    joined = asked or _guess(side, cells, is_class, overrule)
    by: Evidence = "flag" if asked else "values"
    pin = "" if asked or joined == BRACKETS else overrule + joined
    value = {"no": "one in a cell", BRACKETS: "in brackets"}.get(joined, f"joined by {joined}")
    resolver.decide(side.name, "names", value, by, overrule + "|".join(MARKS), pin)
    return joined


def _guess(side: Side, cells: Collection[str], is_class: Callable[[str], bool] | None, overrule: str) -> str:
    cells = set(cells) - {"[]"}
    if is_class and all(map(is_class, cells)):
        return "no"
    if cells and all(map(_BRACKETED.fullmatch, cells)):
        return BRACKETS
    seen = [name for name, mark in MARKS.items() if mark and any(mark in cell for cell in cells)]
    if is_class and seen:  # the best, so that the error names a stray class and not a whole cell
        return min(seen, key=lambda name: sum(not all(map(is_class, split(cell, name))) for cell in cells))
    marks = [name for name in seen if name != "space"]
    if len(marks) == 1 or not seen:
        return marks[0] if marks else "no"
    if not marks and all(word.isdecimal() for cell in cells for word in cell.split()):
        return "space"
    choices = marks or ["space", "no"]
    shown = sorted(cell for cell in cells if MARKS[choices[-1] if marks else "space"] in cell)
    raise InputError(
        f"{side.table.name}: cells such as {examples(shown, 2)} can be cut into names in more than one way. "
        f"Give the names with --classes, or pass {' or '.join(overrule + name for name in choices)}.",
        "--classes FILE",
        *(overrule + name for name in choices),
    )
