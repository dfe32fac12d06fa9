"""Python values that hold texts with their entities, as rows."""

from collections.abc import Mapping
from typing import Any


def as_records(value: Any) -> Any:
    """One text's object, or spaCy's pairs, as a list of dicts. Any other value as it is."""
    if isinstance(value, Mapping):
        data = value.get("data")  # as in Label Studio
        if isinstance(value.get("text", data.get("text") if isinstance(data, Mapping) else None), str):
            return [value]
        return next((as_records(each) for each in value.values() if _are_pairs(each)), value)
    if not _are_pairs(value):
        return value
    pairs = filter(None, value)
    return [
        {"text": text, **(rest if isinstance(rest, Mapping) else {"entities": rest})} for text, rest in pairs
    ]


def _are_pairs(rows: Any) -> bool:
    """A null among them is a text that its annotator skipped."""
    return (
        isinstance(rows, list | tuple)
        and any(map(_is_pair, rows[:9]))
        and all(row is None or _is_pair(row) for row in rows)
    )


def _is_pair(row: Any) -> bool:
    match row:
        case [str(), Mapping() | list()]:
            return True
    return False
