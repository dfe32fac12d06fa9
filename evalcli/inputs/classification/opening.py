"""From a classifier's files to a source of batches and their layout."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evalcli.errors import InputError
from evalcli.inputs.classification.columns import CONFIDENCE
from evalcli.inputs.classification.layout import Layout, find_layout
from evalcli.inputs.roles import LENGTH, Side
from evalcli.inputs.shapes import checked_lengths
from evalcli.inputs.source import Source
from evalcli.inputs.tables import TableSource, open_extra, open_sides

_TOKEN_BYTES = 64  # what each row or token grows to on its way to a state
_USUAL_LENGTH = 32


def open_classification(
    predictions: Any,
    labels: Any,
    *,
    names: Sequence[str] | None,
    lengths: Any,
    overrides: tuple[Mapping[str, str], Mapping[str, str]],
    ranked: bool | None,
    binary: bool,
    confidence: bool,
    on_duplicate: str,
) -> tuple[Source, Layout]:
    """`confidence` asks for probabilities: scores, or a confidence beside each predicted class."""
    side, labels_side = open_sides(predictions, labels, *overrides)
    for empty in (side.table, labels_side.table):
        if empty.rows == 0:
            raise InputError(f"{empty.name} has no rows.")
    layout = find_layout(side, labels_side, names, ranked, binary)
    sides = [side, labels_side]
    if layout.kind in ("class", "ranked") and (confidence or "confidence" in side.overrides):
        if layout.sequential or not side.find(CONFIDENCE):
            raise InputError(
                f"--calibration needs scores, or a confidence beside each row's predicted class; {side.table.name} "
                "has neither. Name its column with --column confidence=NAME."
            )
    if lengths is not None:
        extra = open_extra(lengths, "lengths")
        column = extra.require(LENGTH).name
        if layout.sequential:
            sides.append(extra)
        else:
            _check_cover(extra, column, side)
    elif layout.sequential and not side.find(LENGTH):
        labels_side.find(LENGTH)
    tokens = (layout.predictions.shape[0] or _USUAL_LENGTH) if layout.sequential else 1
    return TableSource(sides, on_duplicate, _TOKEN_BYTES * tokens), layout


def _check_cover(lengths: Side, column: str, side: Side) -> None:
    """Sequences stored end to end are scored as plain rows, so their lengths need only add up."""
    values, rows = lengths.table.read([column]).get(column, np.zeros(0)), side.table.count_rows()
    total = (
        int(checked_lengths(values, np.full(len(values), rows), lengths.table.locate).sum())
        if len(values)
        else 0
    )
    if total != rows:
        raise InputError(
            f"The lengths in {lengths.table.name} add up to {total:,}, but {side.table.name} has {rows:,} rows."
        )
