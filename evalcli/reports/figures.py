"""The names of a result's figures: `top1`, `iou[person]`, `top1@site:night` and `iou[*]@site:*`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from evalcli.errors import InputError, nearest
from evalcli.result import Result, Row, Slice

EVERY = "*"
Scope: TypeAlias = Result | Slice

_FAULTS = frozenset(
    {"brier", "ece", "error", "errors", "false", "invalid", "loss", "missed", "spurious", "worse", "wrong"}
)


def lower_is_better(key: str) -> bool:
    return not _FAULTS.isdisjoint(key.split("_"))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def defined(value: Any) -> float | None:
    return value if is_number(value) and value == value else None


def class_name(row: Row) -> str:
    return str(row.get("id") if row.get("name") is None else row["name"])


def unlabelled(row: Row) -> bool:
    """Whether no label is of this class. Its recall is then 0 by convention, which says nothing."""
    return bool(row.get("support", row.get("gold")) == 0)


def class_labels(rows: list[Row]) -> dict[str, Row]:
    """Rows by class name; a name that repeats gets its id too, as in `crane#134`."""
    uses = Counter(map(class_name, rows))
    return {
        class_name(row) if uses[class_name(row)] == 1 else f"{class_name(row)}#{row.get('id')}": row
        for row in rows
    }


def class_keys(rows: list[Row]) -> list[str]:
    """The columns of per-class rows that hold figures."""
    keys = (key for row in rows for key, value in row.items() if value is None or is_number(value))
    return [key for key in dict.fromkeys(keys) if key not in ("id", "name")]


def slice_label(part: Slice) -> str:
    return f"{part.column}:{part.value}"


def totals(scope: Scope) -> dict[str, float | None]:
    return {**scope.counts, **scope.metrics}


def spell(key: str, label: str | None = None, part: str | None = None) -> str:
    return key + ("" if label is None else f"[{label}]") + ("" if part is None else f"@{part}")


@dataclass(frozen=True)
class Selection:
    """What a name picks out of a result."""

    key: str
    classes: dict[str, Row] | None  # by label; None for a figure of all classes together
    every_class: bool
    scopes: dict[str | None, Scope]  # by slice label; None for the whole input


def select(result: Result, name: str) -> Selection:
    """Brackets and @ can be part of a class's or a slice's name, so each way to split the name is tried."""
    problem = InputError(
        "expected a name such as top1, iou[CLASS], top1@COLUMN:VALUE or iou[CLASS]@COLUMN:VALUE."
    )
    for key, label, part in _readings(name):
        try:
            _check_key(result, key, label)
            classes = None if label is None else _classes(result, label)
            return Selection(key, classes, label == EVERY, _scopes(result, part))
        except InputError as error:
            problem = error
    raise problem


def _readings(name: str) -> Iterator[tuple[str, str | None, str | None]]:
    """Each split into key, class and slice, the likeliest last."""
    key, bracket, rest = name.partition("[")
    if "@" in key or not bracket:
        key, at, part = name.partition("@")
        yield key.strip(), None, part if at else None
        return
    if rest.endswith("]"):
        yield key.strip(), rest[:-1], None
    for end in reversed(range(len(rest))):
        if rest.startswith("]@", end):
            yield key.strip(), rest[:end], rest[end + 2 :]


def _check_key(result: Result, key: str, label: str | None) -> None:
    overall, per_class = totals(result), class_keys(result.per_class)
    if label is None and key not in overall:
        if key in per_class:
            raise InputError(f"{key!r} is a figure of each class: write {key}[CLASS], or {key}[*] for all.")
        raise InputError(f"the result has no metric or count {key!r}. {nearest(key, overall)}")
    if label is not None and key not in per_class:
        hint = nearest(key, per_class) if per_class else "The result lists no classes."
        raise InputError(f"classes have no figure {key!r}. {hint}")


def _classes(result: Result, wanted: str) -> dict[str, Row]:
    rows = class_labels(result.per_class)
    if wanted == EVERY:
        return rows
    named = {label: row for label, row in rows.items() if wanted in (label, class_name(row))}
    found = named or {label: row for label, row in rows.items() if str(row.get("id")) == wanted.lstrip("#")}
    if not found:
        raise InputError(f"no class has the name or id {wanted!r}. {nearest(wanted, rows)}")
    return found


def _scopes(result: Result, wanted: str | None) -> dict[str | None, Scope]:
    if wanted is None:
        return {None: result}
    found: dict[str | None, Scope] = {
        slice_label(part): part
        for part in result.slices
        if wanted in (slice_label(part), f"{part.column}:{EVERY}", f"{EVERY}:{EVERY}", EVERY)
    }
    if not found:
        labels = [slice_label(part) for part in result.slices]
        hint = nearest(wanted, labels) if labels else "Slices are made by --by COLUMN."
        raise InputError(f"the result has no slice {wanted!r}. {hint}")
    return found
