"""Labels that look like several to a row, in a run without --multi-label."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np

from evalcli.columns import as_ragged, flat, is_list
from evalcli.errors import InputError
from evalcli.formats.table import Field
from evalcli.inputs.classification.doubts import CERTAIN, HEAD_VALUES
from evalcli.inputs.classification.found import Found
from evalcli.inputs.classification.sets.cells import BRACKETS, spelt_flags, split
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import NUMERIC, Side, axes_of

FLAG = "--multi-label"
_ROWS = 256
_PADDING = -100
_MARKS = re.compile(r"\s*[|;,]\s*")


def check_single_label(
    resolver: Resolver, predictions: Found, labels: Found, names: Sequence[str] | None
) -> None:
    """For predicted classes or thresholded sequences. `names` are those that occur, if none are listed."""
    if labels.side.table.conll or predictions.side.table.conll or resolver.sources["lengths"] is not None:
        return
    if not labels.shape and (joined := _joined(names or ())):
        reading = f"Labels such as {joined!r} were each read as one class"
    elif labels.shape and predictions.shape and _are_sets(predictions, labels):
        reading = "Each row was read as a sequence, so top1 is the share of right entries, not rows"
    else:
        return
    resolver.doubt("multi-label", f"{reading}. If a row has several labels,", FLAG)


def _are_sets(predictions: Found, labels: Found) -> bool:
    """Equally long rows of 0 and 1, or rows in which nothing repeats, are seldom sequences."""
    if (
        None not in predictions.shape
        and labels.kind != "text"
        and np.isin(labels.head(HEAD_VALUES), (0, 1)).all()
    ):
        return True
    rows = _rows(labels.side, labels.chosen[0]) if len(labels.shape) == 1 and not labels.wide else []
    values = [value for row in rows for value in row]
    few = 4 * len(set(values)) <= len(values)  # words of a large vocabulary do not repeat either
    return (
        few
        and sum(len(row) > 1 for row in rows) >= CERTAIN
        and all(len(set(row)) == len(row) for row in rows)
    )


def _rows(side: Side, column: str) -> list[list[object]]:
    rows = as_ragged(side.head(column, _ROWS))
    return [] if is_list(rows.values) or getattr(rows.values, "ndim", 1) > 1 else rows.tolist()


def _joined(names: Collection[str]) -> str | None:
    """A name that is made of others, if enough are. `Portland, OR` is not: no label is `OR`."""
    widths = {len(spelt_flags(name) or ()) for name in names}
    if len(widths) == 1 and min(widths) > 1:
        return max(names)
    marked = {
        name: split(name, BRACKETS) if name.startswith(("(", "[", "{")) else _MARKS.split(name)
        for name in names
    }
    alone = {parts[0] for parts in marked.values() if len(parts) == 1}
    joined = [name for name, parts in marked.items() if parts[1:]]
    if made := [name for name in joined if alone.issuperset(marked[name])]:
        return made[0] if len(made) >= min(len(joined), 2) else None
    spaced = [name for name in names if " " in name and alone.issuperset(name.split())]
    return spaced[0] if len(spaced) > 2 else None


def _may_be_sets(side: Side, field: Field) -> bool:
    if axes_of(field) == 1:
        rows = [[value for value in row if value != _PADDING] for row in _rows(side, field.name)]
        alike = len(set(map(len, rows))) == 1
        if alike and field.kind != "text":
            return {value for row in rows for value in row} <= {0, 1} and any(
                row.count(1) != 1 for row in rows
            )
        return bool(rows) and all(len(set(row)) == len(row) for row in rows)
    texts = (
        set(flat(side.head(field.name, _ROWS)).tolist())
        if field.kind == "text" and not field.shape
        else set()
    )
    return any("|" in text for text in texts) or bool(_joined(texts))


def _looks_multi_label(side: Side) -> bool:
    if isinstance(chosen := side.chosen.get("label"), str):
        return _may_be_sets(side, side.table.fields[chosen])
    columns = chosen or [field.name for field in side.spare() if field.kind in NUMERIC and not field.shape]
    if not chosen and side.name != "labels":  # beside the predictions, only if those name them too
        columns = [name for name in columns if sum(name in other for other in side.table.fields) > 1]
    heads = [head for name in columns if np.isin(head := side.head(name, _ROWS), (0, 1)).all()]
    return len(heads) > 1 and bool((np.sum(heads, axis=0) != 1).any())


def advised(error: InputError, labels: Side) -> InputError:
    """The error with the flag, if the labels look as if that were its cause."""
    with suppress(InputError):
        if not labels.table.conll and _looks_multi_label(labels):
            advice = f" If a row has several labels, pass {FLAG}." * (FLAG not in str(error))
            return InputError(f"{error}{advice}", *error.remedies, FLAG)
    return error
