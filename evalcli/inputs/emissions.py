"""Opening emissions, with the labels and tokens that go with them."""

from collections.abc import Mapping
from typing import Any

from evalcli import limits
from evalcli.columns import Column, as_ragged, is_list
from evalcli.errors import InputError
from evalcli.formats import open_table
from evalcli.formats.table import Plan
from evalcli.inputs.roles import PREDICTION_NAMES, Role, Side
from evalcli.inputs.sequences import LABEL, TOKENS, as_sequences
from evalcli.inputs.tables import open_sides
from evalcli.inputs.tag_files import choose_tags, keep_tokens, open_tags
from evalcli.inputs.transitions import without_crf

EMISSIONS = Role(
    "emissions",
    (
        "emissions emission",
        "logits logit potentials log_probs scores",
        *PREDICTION_NAMES,
        "feats features outputs",
    ),
    lambda field: field.kind in ("int", "float") and len(field.shape) == 2 + _has_leftover_axis(field.shape),
    "scores of shape (tokens, tags) in each row",
)


def _has_leftover_axis(shape: tuple[int | None, ...]) -> bool:
    return len(shape) == 3 and bool({shape[0], shape[2]} & {1, None})


def open_emission_sides(
    emissions: Any,
    labels: Any,
    lengths: Any,
    column: Mapping[str, str],
    labels_column: Mapping[str, str],
    text: bool,
) -> tuple[Side, Side]:
    """The emissions' side and the labels', which may have none. Tokens are read if their `text` is wanted."""
    table = as_sequences(without_crf(open_table(emissions, "emissions")), 2, lengths)
    other, layout = (None, None) if labels is None else open_tags(labels, "labels", lengths)
    first, second = open_sides(table, other, column, labels_column)
    first.require(EMISSIONS)
    first.find(TOKENS)
    if first is second:
        first.find(LABEL)
    else:
        choose_tags(second, layout, LABEL)
    keep_tokens(first, second, text)
    return first, second


def count_tags(side: Side) -> int:
    """N, from the emissions' type or else from their first token."""
    name = str(side.chosen[EMISSIONS.name])
    shape = side.table.fields[name].shape
    count = shape[1] if len(shape) == 2 else None
    for piece in side.table.pieces([name], Plan(1 << 16)) if count is None else ():
        if (count := _first_width(piece.load()[name], len(shape))) is not None:
            break
    if not count:
        raise InputError(f"{side.table.name} holds no scores; expected {EMISSIONS.expects}.")
    limits.check(count, limits.TAGS, "tags", side.table.name)
    return count


def _first_width(column: Column, axes: int) -> int | None:
    rows = as_ragged(column)
    if axes == 3 and (rows.lengths == 1).all():
        rows = as_ragged(rows.values)
    if not len(rows.values):
        return None
    return int(rows.values.lengths[0] if is_list(rows.values) else rows.values.shape[1])
