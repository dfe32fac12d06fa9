"""Values as people read them, and users' text made harmless."""

import re
from decimal import ROUND_FLOOR, Decimal, localcontext
from typing import Any

from evalcli.figures import sign
from evalcli.result import Gate, Result, RunResult

UNDEFINED = "n/a"

# Controls, what reorders or hides text, and what XML or UTF-8 cannot hold.
_HIDDEN = (
    "[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)


def plain(text: str) -> str:
    """One line that no terminal, browser or XML parser acts on: hidden characters are spelt out."""
    if text.isprintable():
        return text
    return re.sub(_HIDDEN, lambda match: ascii(match[0])[1:-1], text)


def abridged(text: str, limit: int) -> str:
    """The text without its middle, if it is too long: its end may hold an id or a file's name."""
    return text if len(text) <= limit else f"{text[: limit // 2]}...{text[limit // 2 + 3 - limit :]}"


def number(value: float | None, digits: int = 4) -> str:
    if value is None or value != value:
        return UNDEFINED
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.1e}" if 0 < abs(value) < 10**-digits else f"{value + 0.0:,.{digits}f}"


class Exact(float):
    """A threshold that is shown with all its digits."""


def threshold(value: float) -> str:
    """Rounded down, so that it still keeps the score that it came from."""
    if isinstance(value, Exact) and round(value, 6) != value:
        return repr(value)
    with localcontext(rounding=ROUND_FLOOR):
        return f"{Decimal(repr(value)):.6f}"


def cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or isinstance(value, int | float):
        return number(value)
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    return str(value)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def gate_figures(gate: Gate, result: Result) -> tuple[str, str]:
    """A gate's value and what was asked of it, with as many digits as it takes to tell them apart."""
    if gate.kind == "not_worse":
        return number(gate.value), "no significant loss"
    better = sign(result, re.split(r"[\[@]", gate.name)[0])
    bound = (gate.baseline or 0) - better * gate.limit if gate.kind == "max_drop" else gate.limit
    gap = 1 if gate.passed or gate.value is None else abs(gate.value - bound) or 1
    digits = next((digits for digits in range(4, 15) if gap >= 10**-digits), 15)
    rule = f"{'>=' if gate.kind == 'min' else '<='} {gate.limit:,.15g}"
    if gate.kind == "max_drop":
        rule = f"{'drop' if better > 0 else 'rise'} {rule} from {number(gate.baseline, digits)}"
    return number(gate.value, digits), rule


def gate_sentence(gate: Gate, result: Result) -> str:
    value, rule = gate_figures(gate, result)
    state = f"changed by {value}" if gate.kind == "not_worse" else f"is {value}"
    return f"{gate.name} {'is undefined' if gate.value is None else state}; required: {rule}"


def warnings(result: Result, error: str | None = None) -> list[str]:
    """The doubts, each with its name and remedy, then the warnings that repeat neither them nor `error`."""
    said = {error, *(doubt.message for doubt in result.doubts)}
    doubts = [f"[{doubt.name}] {doubt.message} Remedy: {doubt.remedy}" for doubt in result.doubts]
    return [text for text in (*doubts, *result.warnings) if text not in said]


def passed(document: Result | RunResult) -> bool:
    return document.passed if isinstance(document, Result) else document.exit_code == 0


def verdict(document: Result | RunResult) -> str:
    """Empty for a result that has no gates, and so neither passes nor fails."""
    if isinstance(document, Result):
        noun, outcomes = "gate", [gate.passed for gate in document.gates]
    else:
        noun, outcomes = "job", [job.exit_code == 0 for job in document.jobs]
    total = counted(len(outcomes), noun)
    if not all(outcomes):
        return f"FAILED: {outcomes.count(False):,} of {total}"
    return f"PASSED: {total}" if outcomes else ""
