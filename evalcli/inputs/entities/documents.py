"""Which documents are scored, and which of one side's is which of the other's."""

from collections.abc import Mapping, Sequence

import numpy as np

from evalcli.columns import Column, as_strings
from evalcli.errors import InputError
from evalcli.formats.subset import Subset
from evalcli.formats.table import Plan
from evalcli.inputs import ids
from evalcli.inputs.classes import distinct_texts
from evalcli.inputs.entities.label_studio import Versions
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import ID, Role, Side, holding
from evalcli.ragged import Array

_text = holding("one text a row", lambda field: field.kind == "text" and not field.shape)
TEXT = _text(
    "text",
    "text",
    "full_text raw_text source_text input_text",
    "sentence document content passage",
    "data context",
)
ANSWER = _text("answer", "answer")
_DOCUMENT = "doc_id document_id text_id"
ANSWERS = {"accept", "reject", "ignore", ""}  # Prodigy's


def id_role(has_row_per_entity: bool) -> Role:
    """Beside such rows, a plain `id` is more likely the entity's own."""
    usual = (
        (_DOCUMENT, *ID.usual[1:], "doc document", ID.usual[0])
        if has_row_per_entity
        else (ID.usual[0], _DOCUMENT, *ID.usual[1:])
    )
    return ID._replace(usual=usual)


def find_text(side: Side) -> None:
    """Label Studio keeps it under `data`, by any name."""
    inner = [field for field in side.scalars("text") if field.name.startswith("data.")]
    if not side.find(TEXT) and len(inner) == 1 and not side.is_fixed(TEXT.name):
        side.bind(TEXT.name, inner[0].name, "default")


def text_column(side: Side) -> str | None:
    name = side.chosen.get("text") or side.chosen.get("label_text")
    return None if name is None else str(name)


def unanswered(resolver: Resolver, side: Side, versions: Sequence[Versions]) -> Array | None:
    """Flags the records that were rejected, ignored or never annotated, if the layout has such."""
    table, flags = side.table, None
    if (field := side.find(ANSWER)) and distinct_texts(table, [field.name]) <= ANSWERS:
        flags = np.isin(as_strings(side.head(field.name)).tolist(), ["reject", "ignore"])
    else:
        side.bind(ANSWER.name, None, "default")
    for each in versions:
        absent, row = [np.zeros(0, bool)], 0
        for piece in table.pieces(list(each.columns.values()), Plan()):
            read = piece.load()
            own = {key: read[column] for key, column in each.columns.items()}
            absent.append(each.chosen(own, lambda at: table.locate(row + at)) < 0)  # noqa: B023
            row += piece.rows
        lacking = np.concatenate(absent)
        if lacking.all() and each.wanted:
            raise InputError(
                f"--read {each.key}={each.wanted}: no task in {table.name} has one by that name."
            )
        if each.key == "annotator":
            flags = lacking if flags is None else flags | lacking
        elif lacking.any():
            resolver.warnings.append(
                f"Tasks of {table.name} without a prediction, read as no entities: {lacking.sum():,}."
            )
    return flags


def keys_of(first: Side, second: Side) -> list[Column] | None:
    """What pairs their records: ids, or else digests of their texts."""
    sides = first, second
    if all("id" in side.chosen for side in sides):
        keys = [ids.read_ids(side, side.column("id").name) for side in sides]
        if (ids.lookup(*keys) >= 0).any():
            return keys
    return list(map(_digests, sides)) if all(map(text_column, sides)) else None


def set_aside(sides: Sequence[Side], flags: Mapping[Side, Array]) -> int:
    """Leave out the flagged records, and their partners if the other side has any. How many were flagged."""
    dropped = {side: flags.get(side, np.zeros(side.table.count_rows(), bool)) for side in sides}
    count = max(int(own.sum()) for own in dropped.values())
    if count and len(sides) == 2:
        keys, own = keys_of(*sides), list(dropped.values())
        if len(own[0]) == len(own[1]) and (
            keys is None or np.array_equal(ids.lookup(*keys), ids.lookup(keys[1], keys[1]))
        ):
            dropped = dict.fromkeys(sides, own[0] | own[1])
        elif keys:
            for at, side in enumerate(sides):
                gone, kept = (
                    ids.lookup(keys[at], keys[1 - at][np.flatnonzero(rows)]) >= 0
                    for rows in (own[1 - at], ~own[1 - at])
                )
                dropped[side] = own[at] | (gone & ~kept)
    for side, own_rows in dropped.items():
        if own_rows.all() and len(own_rows):
            raise InputError(
                f"There is nothing to score: every record of {side.table.name} is rejected, ignored or not "
                "annotated."
            )
        if own_rows.any():
            side.table = Subset(side.table, np.flatnonzero(~own_rows))
    return max(count, *(int(own_rows.sum()) for own_rows in dropped.values()))


def _digests(side: Side) -> Array:
    column = str(text_column(side))
    parts = (ids.digests_of(piece.load()[column]) for piece in side.table.pieces([column], Plan()))
    return np.concatenate([np.zeros(0, np.uint64), *parts]).view(np.int64)


def join_texts(first: Side, second: Side) -> Array | None:
    """As `ids.join`. Records with the same text are paired in their order."""
    ours, theirs = _digests(first), _digests(second)
    if np.array_equal(ours, theirs):
        return None
    order, other_order = np.argsort(ours, kind="stable"), np.argsort(theirs, kind="stable")
    if np.array_equal(ours[order], theirs[other_order]):
        return other_order[np.argsort(order)]
    faults = []
    for side, own, rows, other, others in (
        (first, ours, order, second, theirs[other_order]),
        (second, theirs, other_order, first, ours[order]),
    ):
        turn = np.arange(len(own)) - np.searchsorted(own[rows], own[rows])
        lacking = rows[
            turn >= np.searchsorted(others, own[rows], "right") - np.searchsorted(others, own[rows])
        ]
        if len(lacking):
            faults.append(
                f"{len(lacking):,} of the {len(own):,} texts in {side.table.name} are not in "
                f"{other.table.name}, the first at {side.table.locate(int(lacking.min()))}"
            )
    raise InputError(
        f"{'; and '.join(faults)}. Both sides must hold the same texts, since offsets count in them. If the "
        "records are in one order and the labels' texts hold for both, pass --column text=none."
    )
