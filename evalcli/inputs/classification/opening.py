"""From a classifier's files to a source of batches and their layout."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evalcli.errors import InputError
from evalcli.formats import paths
from evalcli.formats.arrays import ArrayTable
from evalcli.formats.table import ARRAY
from evalcli.inputs.classification.columns import CONFIDENCE
from evalcli.inputs.classification.layout import Layout, find_layout, tag_layout
from evalcli.inputs.classification.own_labels import check_against_labels
from evalcli.inputs.roles import LENGTH, Side, is_id_name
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
    if any(map(_is_conll, (predictions, labels))):
        return _open_conll(
            predictions, labels, names, overrides, unfit=lengths is not None or binary or confidence
        )
    side, labels_side = open_sides(predictions, labels, *overrides)
    for empty in (side.table, labels_side.table):
        if empty.rows == 0:
            raise InputError(f"{empty.name} has no rows.")
    if side is not labels_side:
        _line_up(side, labels_side, axes=2)  # (1, classes) is a row of scores
        _line_up(labels_side, side, axes=1)
    stored = (each.table.class_names() for each in (side, labels_side) if isinstance(each.table, ArrayTable))
    layout = find_layout(side, labels_side, names or next(filter(None, stored), None), ranked, binary)
    sides = [side, labels_side]
    lacks_scores = layout.kind in ("class", "ranked") and (confidence or "confidence" in side.overrides)
    if lacks_scores and (layout.sequential or not side.find(CONFIDENCE)):
        raise InputError(
            "--calibration needs scores, or a confidence beside each row's predicted class; "
            f"{side.table.name} has neither. Name its column with --column confidence=NAME."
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
    source = TableSource(sides, on_duplicate, _TOKEN_BYTES * tokens)
    if side is not labels_side:
        layout.warnings += check_against_labels(source)
    return source, layout


def _is_conll(source: Any) -> bool:
    if not isinstance(source, str) or paths.TABLES.get(paths.ending(source), "CSV") != "CSV":
        return False
    from evalcli.inputs.tag_files import is_conll

    return is_conll(source)


def _open_conll(
    predictions: Any,
    labels: Any,
    names: Sequence[str] | None,
    overrides: tuple[Mapping[str, str], Mapping[str, str]],
    unfit: bool,
) -> tuple[Source, Layout]:
    from evalcli.inputs.tag_files import open_tag_source

    if unfit:
        raise InputError(
            "CoNLL files hold tags alone: leave out --lengths, --decision-threshold and --calibration."
        )
    source = open_tag_source(predictions, labels, *overrides)
    assert isinstance(source, TableSource)
    return source, tag_layout(source.sides[0], source.sides[-1], names)


def _line_up(side: Side, other: Side, axes: int) -> None:
    """Give a bare array the other input's rows: without a leading axis of size 1, or with a file for each."""
    table = side.table
    if list(table.fields) != [ARRAY]:
        return
    shape = table.fields[ARRAY].shape
    wrapped = table.rows == 1 and len(shape) >= axes
    if isinstance(table, ArrayTable) and wrapped and shape[0] == other.table.count_rows() != 1:
        members = {key: member.first_row() for key, member in table.members.items()}
        side.table = ArrayTable(table.name, table.format, members, bool(table.files))
    elif len(table.files) > 1 and len(table.files) == other.table.count_rows() and len(shape) < 2:
        named = any(field.kind == "text" and is_id_name(field.name) for field in other.table.fields.values())
        if named or table.count_rows() != len(table.files):
            from evalcli.inputs.sequences import as_sequences

            side.table = as_sequences(table, len(shape) + 1)
            if not named:
                side.overrides.setdefault("id", "none")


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
            f"The lengths in {lengths.table.name} add up to {total:,}, but {side.table.name} has {rows:,} "
            "rows."
        )
