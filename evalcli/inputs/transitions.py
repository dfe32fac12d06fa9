"""A CRF's scores for moves, starts and ends."""

import os
from typing import Any

import numpy as np

from evalcli import limits
from evalcli.columns import to_host
from evalcli.errors import InputError, examples
from evalcli.formats import open_table
from evalcli.inputs.roles import Role, Side
from evalcli.inputs.shapes import dense
from evalcli.ragged import Array


def read_scores(source: Any, name: str, shape: tuple[int, ...]) -> Array:
    """The setting `name` as float64 of that shape, with no NaN or +inf; zeros if it was not given."""
    if source is None:
        return np.zeros(shape)
    table = open_table(source, name)
    limits.check(table.count_rows(), limits.TAGS, "rows", table.name)
    side = Side(table)
    role = Role(name, (name,), lambda field: field.kind in ("int", "float"), "numbers")
    field = side.find(role) or side.only(role)
    if field is None:
        member = f" Name one as {table.name}:NAME." if isinstance(source, str | os.PathLike) else ""
        raise InputError(
            f"{table.name}: expected one array of {name}, but found {examples(table.fields)}.{member}"
        )
    column = table.read([field.name]).get(field.name, np.zeros(0))
    scores = np.asarray(to_host(dense(column, table.locate, "scores")), np.float64)
    if np.squeeze(scores).shape != tuple(size for size in shape if size != 1):
        raise InputError(
            f"{table.name} has shape {scores.shape}; expected {shape}, as the emissions have {shape[0]} tags."
        )
    scores = scores.reshape(shape)
    if (bad := ~(scores < np.inf)).any():
        index = np.argwhere(bad)[0].tolist()
        raise InputError(
            f"{table.name}: the score at {index} is {scores[tuple(index)]}; "
            "expected a number, or -inf to forbid it."
        )
    return scores
