"""Columns of the predictions that are named as labels are, held against --labels."""

import numpy as np

from evalcli.columns import Column, to_host, value_at
from evalcli.errors import InputError, examples
from evalcli.inputs.classification.columns import LABEL
from evalcli.inputs.classification.doubts import ENOUGH
from evalcli.inputs.roles import is_id_name, is_usual
from evalcli.inputs.tables import TableSource
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Strings


def check_against_labels(source: TableSource) -> list[str]:
    """A column of the predictions that is named as labels are must be either the truth or the prediction."""
    side, labels_side = source.sides[:2]
    chosen = labels_side.chosen["label"]
    if not isinstance(chosen, str) or (labels := labels_side.table.fields[chosen]).shape:
        return []
    free = side.free()
    for field in side.table.fields.values():
        if field.shape or not LABEL.fits(field) or (field.kind == "text") != (labels.kind == "text"):
            continue
        if field.name == side.chosen.get("prediction") and is_usual(field.name, LABEL.usual):
            return _check_not_truth(source, field.name, chosen)
        if field in free and is_usual(field.name, LABEL.usual[:1]):
            count, rows, example = _differences(source, field.name, chosen)
            if count:
                return [
                    f"The predictions' own column {field.name!r} disagrees with --labels in {count:,} of "
                    f"{rows:,} rows, {example}. --labels was used: check that both describe the same "
                    "samples, in the same order if they have no ids."
                ]
    return []


def _check_not_truth(source: TableSource, own: str, theirs: str) -> list[str]:
    side = source.sides[0]
    spare = [field.name for field in side.free() if not (field.is_index or is_id_name(field.name))]
    if not spare or "prediction" in side.overrides:
        return []
    count, rows, _ = _differences(source, own, theirs)
    if count:
        return []
    doubt = (
        f"{own!r} equals the labels in every row, so it may be the truth and not the prediction. If that "
        f"is among {examples(spare)}, pass --column prediction=NAME or scores=NAME; if the model is never "
        f"wrong, --column prediction={own}."
    )
    if rows >= ENOUGH:
        raise InputError(f"{side.table.name}: column {doubt}")
    return [f"Column {doubt}"]


def _differences(source: TableSource, own: str, theirs: str) -> tuple[int, int, str]:
    """How many rows differ, of how many, and the first of them in words."""
    count, rows, example = 0, 0, ""
    for first, second in source.side_by_side(own, theirs):
        unequal = np.flatnonzero(_unequal(to_host(first), to_host(second)))
        if len(unequal) and not count:
            row = int(unequal[0])
            example = (
                f"first in row {rows + row:,}: {value_at(first, row)!r} against {value_at(second, row)!r}"
            )
        count, rows = count + len(unequal), rows + len(first)
    return count, rows, example


def _unequal(first: Column, second: Column) -> Array:
    """A missing label contradicts nothing."""
    if isinstance(first, Strings):
        return np.asarray((digest(first) != digest(second)) & (first.lengths > 0) & (second.lengths > 0))
    return np.asarray((first != second) & (first == first) & (second == second))
