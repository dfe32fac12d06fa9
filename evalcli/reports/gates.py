"""Limits on a result's figures, which decide whether a build passes."""

import shlex
from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

from evalcli import figures
from evalcli.doubts import doubt
from evalcli.errors import BaselineError, InputError, examples, nearest
from evalcli.figures import class_labels, defined, labelled, sign, slice_label, totals
from evalcli.options import flag
from evalcli.reports.baseline import Baseline
from evalcli.reports.settings import GateSettings
from evalcli.result import Gate, Result, Row, Scale

ROUNDING = 1e-12  # far above float64's error in any metric, far below one sample's weight in it


class Gates:
    """Made before the run, so that a missing baseline costs no time. `job` picks from a whole run's JSON."""

    def __init__(self, settings: GateSettings, job: str | None = None) -> None:
        self._limits = settings.limits()
        self._baseline = None if settings.baseline is None else Baseline(settings.baseline, job)

    def check(self, result: Result) -> list[Gate]:
        """A gate for each figure named. Doubts and warnings about the gates go into `result`."""
        try:
            result.earlier = self._baseline.comparable(result) if self._baseline else None
            if result.earlier and all(kind != "max_drop" for kind, *_ in self._limits):
                _warn(result, "No gate is on the change from the baseline. For one, add --max-drop NAME=X.")
            return self._judge(result, result.earlier)
        except BaselineError as error:
            # The reports are still written. Without a baseline, each --max-drop in them fails.
            result.gates += self._judge(result, None)
            _warn(result, str(error))
            raise

    def _judge(self, result: Result, baseline: Result | None) -> list[Gate]:
        gates: list[Gate] = []
        for kind, name, limit in self._limits:
            try:
                gates += _gates(kind, name, limit, result, baseline)
            except InputError as error:
                raise type(error)(f"{flag(kind)} {name}: {error}") from None
        return _vetoed(gates, result)


def not_worse(comparison: Result, metrics: Sequence[str], level: float) -> list[Gate]:
    """Gates that fail on a significant loss, or where there is no telling."""
    rows = {row["metric"]: row for row in comparison.tables["differences"]}
    limit, gates = round(1 - level, 12), []
    # The figures of classes are there only if they were asked for, under their classes' own names.
    names = [name for name in metrics if "[" not in name] + [name for name in rows if "[" in name]
    for name in names or metrics or [comparison.headline.metric or next(iter(rows))]:
        if name not in rows:
            raise InputError(f"--metric: the two models share no metric {name!r}. {nearest(name, rows)}")
        gates.append(_not_worse(name, rows[name], limit, sign(comparison, name)))
        for part in comparison.slices:
            title = f"{name}@{slice_label(part)}"
            for row in (row for row in part.differences or () if row["metric"] == name):
                if row["a"] is None and row["b"] is None:
                    _warn(comparison, f"--fail-if-worse passed over {title}, which neither model has.")
                else:
                    gates.append(_not_worse(title, row, limit, sign(comparison, name)))
    return _vetoed(gates, comparison)


def _not_worse(name: str, row: Row, limit: float, better: int) -> Gate:
    p_value: Any = row.get("p_adjusted", row["p_value"])
    change = None if p_value is None else row["difference"]
    return Gate(
        name, "not_worse", limit, change, change is not None and (p_value >= limit or better * change >= 0)
    )


def _vetoed(gates: list[Gate], result: Result) -> list[Gate]:
    """The gates, all failed if the object may have been ignored: an empty prediction is then perfect."""
    if any(found.name == "ignored-255" for found in result.doubts):
        _warn(result, "No gate passes while 255 is in doubt: add --label-map 255=1 or --ignore-index 255.")
        for gate in gates:
            gate.passed = False
    return gates


def _warn(result: Result, text: str) -> None:
    result.warnings = list(dict.fromkeys([*result.warnings, text]))


def _gates(kind: str, name: str, limit: float, result: Result, baseline: Result | None) -> Iterator[Gate]:
    """The gates of one limit: a wildcard or a repeated class name makes several."""
    key, wanted, classes, scopes = figures.select(result, name, baseline)
    _check_range(kind, name, limit, result.scales.get(key, Scale(None, None)), result)
    every, absent = wanted == "*", []
    slices = {slice_label(part): part for part in baseline.slices} if baseline else {}
    if baseline and every:
        find, rows = figures.finder(result.per_class), class_labels(baseline.per_class).items()
        classes |= {label: row for label, row in rows if labelled(row) and not find(row)}

    def judge(title: str, current: Row, earlier: Row) -> Gate:
        value, before = defined(current.get(key)), defined(earlier.get(key)) if kind == "max_drop" else None
        if value is None or (kind == "max_drop" and before is None):
            return Gate(title, kind, limit, value, False, before)
        if before is None:
            excess = limit - value if kind == "min" else value - limit
        else:
            excess = sign(result, key) * (before - value) - limit
        slack = 0 if isinstance(value, int) else ROUNDING * max(1.0, abs(value))
        return Gate(title, kind, limit, value, excess <= slack, before)

    for part, scope in scopes.items():
        old, at = (baseline, "") if part is None else (slices.get(part), f"@{part}")
        compared = kind == "max_drop" and baseline and scope.metrics  # a slice without figures just fails
        if compared and old is None:
            raise BaselineError(f"the baseline has no slice {part!r}. Make it with the same --by.")
        old, gates = old or Result(), []
        if wanted is None:
            if compared and key not in totals(old):
                raise BaselineError(f"the baseline has no {key!r}. Make it with the same options.")
            gates = [judge(key + at, totals(scope), totals(old))]
        find, find_earlier = figures.finder(scope.per_class), figures.finder(old.per_class)
        for label, row in classes.items():
            current, earlier = find(row), find_earlier(row)
            lost = every and labelled(earlier) and not labelled(current)
            gate = judge(f"{key}[{label}]{at}", {} if lost else current, earlier)
            if compared and key not in earlier and (gate.value or not every):
                advice = "Make it with the same classes and options."
                raise BaselineError(f"the baseline has no {gate.name}. {advice}")
            # A class that only the predictions hold scores 0 for one model and nothing for another.
            missing = gate.value is None or (compared and gate.baseline is None)
            missing = missing or (key == "recall" and not labelled(current))
            if every and missing and not (lost or gate.value or gate.baseline):
                absent.append(gate.name)
            else:
                gates.append(gate)
        yield from gates or [judge(f"{key}[*]{at}", {}, {})]
    if absent:
        passed_over = f"{len(absent):,} absent from the data: {examples(absent)}"
        _warn(result, f"{flag(kind)} {name} passed over {passed_over}.")


def _check_range(kind: str, name: str, limit: float, scale: Scale, result: Result) -> None:
    """Doubt a limit that every model meets, or that none can."""
    low, high = -inf if scale.low is None else scale.low, inf if scale.high is None else scale.high
    if kind == "max_drop":
        low, high = low - high, high - low
    if not low <= limit <= high:
        message = f"Replace {flag(kind)} {name}={limit:.12g}, which is outside {low:g} to {high:g}."
        message += " Figures are fractions, not percentages." if high < inf else ""
        remedy = shlex.join([flag(kind), f"{name}={limit / 100:.12g}"])
        result.doubt(doubt("limit-range", message, remedy if low <= limit / 100 <= high else ""))
