"""The names of a result's figures: `top1`, `iou[person]`, `top1@site:night` and `iou[*]@site:*`."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from evalcli.errors import InputError, nearest
from evalcli.result import Result, Row, Slice

_SCORED = ("total", "images", "pixels", "tokens")  # the counts of what was scored
Scope: TypeAlias = Result | Slice


def sign(result: Result, key: str) -> int:
    """1 for a figure that is better when higher, and -1 for one that is better when lower."""
    return -1 if key in result.scales and result.scales[key].lower_is_better else 1


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def defined(value: Any) -> float | None:
    return value if is_number(value) and value == value else None


def class_name(row: Row) -> str:
    return str(row.get("id") if row.get("name") is None else row["name"])


def labelled(row: Row) -> bool:
    """Whether any label is of this class. If none is, its recall is 0 by convention, and says nothing."""
    return any(map(row.get, ("support", "gold", "objects")))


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


def finder(rows: list[Row]) -> Callable[[Row], Row]:
    """Finds a class among these rows, which may lack it, number it anew, or not name it."""
    by_label, by_id = class_labels(rows), {row.get("id"): row for row in rows}

    def find(row: Row) -> Row:
        name, same_id = class_name(row), by_id.get(row.get("id"), {})
        if same_id and class_name(same_id) == name:
            return same_id
        return by_label.get(name) or (same_id if str(row.get("id")) in (name, class_name(same_id)) else {})

    return find


def slice_label(part: Slice) -> str:
    return f"{part.column}:{part.value}"


def totals(scope: Scope) -> dict[str, float | None]:
    return {**scope.counts, **scope.metrics}


def select(
    result: Result, name: str, baseline: Result | None
) -> tuple[str, str | None, dict[str, Row], dict[str | None, Scope]]:
    """The key and the class that are named, then the classes and the slices that they stand for, by label."""
    forms = "top1, iou[CLASS], top1@COLUMN:VALUE or iou[CLASS]@COLUMN:VALUE"
    problem = InputError(f"expected a name such as {forms}.")
    for key, label, part in _splits(name):
        try:
            _check_key(result, key, label)
            classes = {} if label is None else _classes(result, label)
            return key, label, classes, {None: result} if part is None else _slices(result, part, baseline)
        except InputError as error:
            problem = error
    raise problem


def _splits(name: str) -> Iterator[tuple[str, str | None, str | None]]:
    """Each split into key, class and slice, the likeliest last: names can hold brackets and @."""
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
    if wanted == "*":
        return rows
    named = {label: row for label, row in rows.items() if wanted in (label, class_name(row))}
    found = named or {label: row for label, row in rows.items() if str(row.get("id")) == wanted.lstrip("#")}
    if not found:
        raise InputError(f"no class has the name or id {wanted!r}. {nearest(wanted, rows)}")
    return found


def _slices(result: Result, wanted: str, baseline: Result | None) -> dict[str | None, Scope]:
    """One that has no scored rows, or that only the baseline has, is left without figures."""
    found: dict[str | None, Scope] = {}
    for part in baseline.slices if baseline else ():
        if wanted in ("*", "*:*", f"{part.column}:*"):
            found[slice_label(part)] = Result()
    for part in result.slices:
        label, empty = slice_label(part), 0 in map(part.counts.get, _SCORED)
        if wanted in ("*", "*:*", f"{part.column}:*", label):
            found[label] = Result(counts=part.counts if wanted == label else {}) if empty else part
    if not found:
        labels = [slice_label(part) for part in result.slices]
        hint = nearest(wanted, labels) if labels else "Slices are made by --by COLUMN."
        raise InputError(f"the result has no slice {wanted!r}. {hint}")
    return found
