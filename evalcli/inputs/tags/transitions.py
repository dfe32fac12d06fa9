"""A CRF's scores for moves, starts and ends."""

from collections.abc import Sequence

import numpy as np

from evalcli import limits
from evalcli.columns import as_strings, to_host
from evalcli.errors import InputError, examples
from evalcli.formats.arrays.table import ArrayTable
from evalcli.formats.table import Field, Table
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Role, Side
from evalcli.inputs.shapes import dense
from evalcli.ragged import Array

CRF_PARTS = ("transitions", "start_transitions", "end_transitions")


def read_scores(
    resolver: Resolver, name: str, shape: tuple[int, ...], tags: Sequence[str] | None = None
) -> Array:
    """The setting `name` as float64 of that shape, with no NaN or +inf; zeros if it was not given."""
    if getattr(resolver.settings, name) is None:
        return np.zeros(shape)
    table = resolver.open(name)
    field = stored_as(table, name) or Side(table).only(_role(name))
    if field and field.name in table.members:  # its neighbours may be longer
        table = ArrayTable(table.name, table.format, {field.name: table.members[field.name]})
    limits.check(table.count_rows(), limits.TAGS, "rows", table.name)
    if field:
        column = table.read([field.name]).get(field.name, np.zeros(0))
        scores = np.asarray(to_host(dense(column, table.locate, "scores")), np.float64)
    elif len(shape) == 2 and not isinstance(table, ArrayTable):
        scores = _sheet(table, shape[0], tags)
    else:
        member = f" Name one as {table.name}:NAME." if table.files else ""
        raise InputError(
            f"{table.name}: expected one array of {name}, but found {examples(table.fields)}.{member}"
        )
    if np.squeeze(scores).shape != tuple(size for size in shape if size != 1):
        raise _misshapen(table, scores.shape, shape)
    scores = scores.reshape(shape)
    if (bad := ~(scores < np.inf)).any():
        index = np.argwhere(bad)[0].tolist()
        raise InputError(
            f"{table.name}: the score at {index} is {scores[tuple(index)]}; "
            "expected a number, or -inf to forbid it."
        )
    return scores


def without_crf(table: Table) -> Table:
    """An archive without the weights that lie beside its sequences, and are not as many."""
    weights = {field.name for name in CRF_PARTS if table.members and (field := stored_as(table, name))}
    rest = {name: member for name, member in table.members.items() if name not in weights}
    return ArrayTable(table.name, table.format, rest, table.files) if weights and rest else table


def stored_as(table: Table, name: str) -> Field | None:
    """The array of that name, as among the weights of a model."""
    return Side(table).find(_role(name))


def _role(name: str) -> Role:
    return Role(name, (name,), lambda field: field.kind in ("int", "float"), "numbers")


def _misshapen(table: Table, found: tuple[int, ...], shape: tuple[int, ...]) -> InputError:
    return InputError(
        f"{table.name} has shape {found}; expected {shape}, as the emissions have {shape[0]} tags."
    )


def _sheet(table: Table, count: int, tags: Sequence[str] | None) -> Array:
    """A column for each tag, as pandas saves a matrix. Named rows and columns are put in id order."""
    fields = list(table.fields.values())
    index = next((field for field in fields if field.is_index or field.kind == "text"), None)
    if index is None and len(fields) == count + 1:
        index = fields[0]
    titles = [field.name for field in fields if field is not index]
    if any(table.fields[title].shape or table.fields[title].kind not in ("int", "float") for title in titles):
        raise InputError(
            f"{table.name}: expected a column of numbers for each tag, but found {examples(titles)}."
        )
    if (found := (table.count_rows(), len(titles))) != (count, count):
        raise _misshapen(table, found, (count, count))
    columns = table.read(list(table.fields))
    rows = as_strings(columns[index.name]).tolist() if index else titles
    ids = [str(tag) for tag in range(count)]

    def order(found: list[str]) -> list[int]:
        wanted = ids if sorted(found) == sorted(ids) else list(tags or titles)
        if sorted(found) != sorted(set(wanted)):
            raise InputError(
                f"{table.name} is headed {examples(found)}; "
                f"expected the tags {examples(wanted)}, or their ids."
            )
        return [found.index(tag) for tag in wanted]

    return np.stack([columns[titles[at]] for at in order(titles)], axis=1).astype(np.float64)[order(rows)]
