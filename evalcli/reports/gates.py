"""Limits on a result's figures, which decide whether a build passes."""

from collections.abc import Iterator, Sequence

from evalcli.errors import InputError, examples, nearest
from evalcli.options import flag
from evalcli.reports.figures import (
    EVERY,
    Scope,
    Selection,
    class_labels,
    class_name,
    defined,
    lower_is_better,
    select,
    slice_label,
    spell,
    totals,
    unlabelled,
)
from evalcli.reports.settings import GateSettings
from evalcli.result import Gate, Result, Row

ROUNDING = 1e-12  # far above float64's error in any metric, far below one sample's weight in it


class Gates:
    """Made before the run, so that a missing baseline costs no time. `job` picks from a whole run's JSON."""

    def __init__(self, settings: GateSettings, job: str | None = None) -> None:
        self._limits = settings.limits()
        self._baseline = None
        if settings.baseline is not None:
            from evalcli.reports.baseline import Baseline

            self._baseline = Baseline(settings.baseline, job)

    def check(self, result: Result) -> list[Gate]:
        """Judge each figure named. Classes that a wildcard passes over are added to the result's warnings."""
        baseline = self._baseline.comparable(result) if self._baseline else None
        gates: list[Gate] = []
        for kind, name, limit in self._limits:
            try:
                rule = _Rule(kind, limit, select(result, name), baseline if kind == "max_drop" else None)
                gates += rule.gates()
            except InputError as error:
                raise InputError(f"{flag(kind)} {name}: {error}") from None
            if rule.absent:
                result.warnings.append(
                    f"{flag(kind)} {name} passed over {len(rule.absent):,} absent from the data: "
                    f"{examples(rule.absent)}."
                )
        return gates


def not_worse(comparison: Result, metrics: Sequence[str], level: float) -> list[Gate]:
    """Gates that fail on a significant loss, or where there is no telling."""
    rows = {row["metric"]: row for row in comparison.tables["differences"]}
    limit, gates = round(1 - level, 12), []
    for name in metrics or [comparison.headline.metric or next(iter(rows))]:
        if name not in rows:
            raise InputError(f"--metric: the two models share no metric {name!r}. {nearest(name, rows)}")
        difference, p_value = rows[name]["difference"], rows[name]["p_value"]
        if p_value is None:
            difference, passed = None, False
        else:
            passed = p_value >= limit or (difference <= 0 if lower_is_better(name) else difference >= 0)
        gates.append(Gate(name, "not_worse", limit, difference, passed))
    return gates


class _Rule:
    """One limit, which a wildcard or a repeated class name makes into several gates."""

    def __init__(self, kind: str, limit: float, selection: Selection, baseline: Result | None) -> None:
        self.kind, self.limit, self.selection, self.key = kind, limit, selection, selection.key
        self.earlier: dict[str | None, Scope] = {}
        if baseline is not None:
            self.earlier = {None: baseline, **{slice_label(part): part for part in baseline.slices}}
        self.absent: list[str] = []

    def gates(self) -> Iterator[Gate]:
        for part, scope in self.selection.scopes.items():
            old = self.earlier.get(part)
            if self.earlier and old is None:
                raise InputError(f"the baseline has no slice {part!r}. Make it with the same --by.")
            if self.selection.classes is not None:
                gates = list(self._per_class(self.selection.classes, part, scope, old))
                yield from gates or [self._judge(spell(self.key, EVERY, part), None, None)]
                continue
            if old is not None and self.key not in totals(old):
                raise InputError(f"the baseline has no {self.key!r}. Make it with the same options.")
            before = None if old is None else totals(old)[self.key]
            yield self._judge(spell(self.key, None, part), totals(scope).get(self.key), before)

    def _per_class(
        self, classes: dict[str, Row], part: str | None, scope: Scope, old: Scope | None
    ) -> Iterator[Gate]:
        rows, old_rows = _Classes(scope.per_class), _Classes(old.per_class if old else [])
        for label, row in classes.items():
            name = spell(self.key, label, part)
            current, earlier = rows.find(row), old_rows.find(row)
            value, before = defined(current.get(self.key)), defined(earlier.get(self.key))
            if old is not None and self.key not in earlier and (value or not self.selection.every_class):
                raise InputError(f"the baseline has no {name}. Make it with the same classes and options.")
            # A class that only the predictions hold scores 0 for one model and nothing for another.
            missing = value is None or (old is not None and before is None)
            missing |= self.key == "recall" and unlabelled(current)
            if self.selection.every_class and missing and not value and not before:
                self.absent.append(name)
            else:
                yield self._judge(name, value, before)

    def _judge(self, name: str, value: float | None, before: float | None) -> Gate:
        value, before = defined(value), defined(before)
        return Gate(name, self.kind, self.limit, value, self._passes(value, before), before)

    def _passes(self, value: float | None, before: float | None) -> bool:
        if value is None:
            return False
        if self.kind != "max_drop":
            excess = self.limit - value if self.kind == "min" else value - self.limit
        elif before is None:
            return False
        else:
            excess = (value - before if lower_is_better(self.key) else before - value) - self.limit
        return excess <= (0 if isinstance(value, int) else ROUNDING * max(1.0, abs(value)))


class _Classes:
    """Finds a class among other rows, which may lack some classes, number them anew, or not name them."""

    def __init__(self, rows: list[Row]) -> None:
        self._by_label = class_labels(rows)
        self._by_id = {row.get("id"): row for row in rows}

    def find(self, row: Row) -> Row:
        name, twin = class_name(row), self._by_id.get(row.get("id"))
        if twin is not None and class_name(twin) == name:
            return twin
        unnamed = twin is not None and str(row.get("id")) in (name, class_name(twin))
        return self._by_label.get(name) or (twin if twin and unnamed else {})
