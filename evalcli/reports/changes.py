"""Figures beside their baseline's."""

from collections.abc import Sequence

from evalcli.figures import defined, finder, slice_label
from evalcli.reports.text import number
from evalcli.result import Result, Row

TITLES = ("baseline", "change")


def cells(value: object, before: object) -> list[str]:
    """The old value, and the change with its sign."""
    new, old = defined(value), defined(before)
    change = None if new is None or old is None else new - old
    change = change if change is None or isinstance(change, int) else round(change, 12)
    return [number(old), "+" * bool(change and change > 0) + number(change)]


def of_classes(result: Result, rows: Sequence[Row]) -> list[Row] | None:
    """The baseline's row for each of these; None without a baseline."""
    return list(map(finder(result.earlier.per_class), rows)) if result.earlier else None


def of_slices(result: Result, labels: Sequence[str]) -> list[Row] | None:
    if not result.earlier:
        return None
    earlier = {slice_label(part): part.metrics for part in result.earlier.slices}
    return [earlier.get(label, {}) for label in labels]
