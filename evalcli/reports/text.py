"""Values as people read them, and users' text made harmless."""

import re
from typing import Any

from evalcli.reports.figures import lower_is_better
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


def plain_lines(text: str) -> str:
    return "\n".join(map(plain, text.split("\n")))


def number(value: float | None, digits: int = 4) -> str:
    if value is None or value != value:
        return UNDEFINED
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.1e}" if 0 < abs(value) < 10**-digits else f"{value + 0.0:,.{digits}f}"


def cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or isinstance(value, int | float):
        return number(value)
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    return plain(str(value))


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def gate_figures(gate: Gate) -> tuple[str, str]:
    """A gate's value and what was asked of it, with as many digits as it takes to tell them apart."""
    limit = f"{gate.limit:,.15g}"
    if gate.kind == "not_worse":
        return number(gate.value), "no significant loss"
    if gate.kind != "max_drop":
        return number(
            gate.value, _digits(gate, gate.limit)
        ), f"{'>=' if gate.kind == 'min' else '<='} {limit}"
    rises = lower_is_better(re.split(r"[\[@]", gate.name)[0])
    digits = _digits(gate, (gate.baseline or 0) + (gate.limit if rises else -gate.limit))
    rule = f"{'rise' if rises else 'drop'} <= {limit} from {number(gate.baseline, digits)}"
    return number(gate.value, digits), rule


def _digits(gate: Gate, bound: float) -> int:
    if gate.passed or gate.value is None:
        return 4
    return next((digits for digits in range(4, 15) if abs(gate.value - bound) >= 10**-digits), 15)


def gate_sentence(gate: Gate) -> str:
    value, rule = gate_figures(gate)
    if gate.kind == "not_worse" and gate.value is not None:
        return f"{plain(gate.name)} changed by {value}; required: {rule}"
    return f"{plain(gate.name)} is {'undefined' if gate.value is None else value}; required: {rule}"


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
