"""Which documents are scored, and which of one side's is which of the other's."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from evalcli.columns import Column, as_strings
from evalcli.errors import InputError
from evalcli.formats.subset import Subset
from evalcli.formats.table import Plan
from evalcli.inputs import ids
from evalcli.inputs.classes import distinct_texts
from evalcli.inputs.entities.label_studio import Versions
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import ID, Side, holding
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
DOCUMENT_IDS = "doc_id document_id text_id"
ANSWERS = {"accept", "reject", "ignore", ""}  # Prodigy's


def find_ids(sides: Sequence[Side], flat: Sequence[Side]) -> None:
    """By their names alone. Where rows are `flat`, one for each entity, a plain `id` may be the entity's."""
    asked = next((side.overrides["id"] for side in sides if "id" in side.overrides), "")
    for side in sides:
        if "id" not in side.overrides and asked and (field := side.named(asked)):
            side.bind("id", field.name, "name")
        else:
            plain, *others = ID.usual
            usual = (
                (DOCUMENT_IDS, *others, "doc document", plain)
                if side in flat
                else (plain, DOCUMENT_IDS, *others)
            )
            side.find(ID._replace(usual=usual, fits=lambda field: ID.fits(field) and not field.shape))


def find_text(resolver: Resolver, side: Side) -> None:
    """Label Studio keeps it under `data`, by any name. In CSV, offsets count the white space of its cells."""
    inner = [field for field in side.scalars("text") if field.name.startswith("data.")]
    if not side.find(TEXT) and len(inner) == 1 and not side.is_fixed(TEXT.name):
        side.bind(TEXT.name, inner[0].name, "default")
    if side.table.format == "CSV" and (column := text_column(side)):
        side.table = resolver.open_as(replace(resolver.request(side.name), verbatim=column))


def text_column(side: Side) -> str | None:
    name = side.chosen.get("text") or side.chosen.get("label_text")
    return None if name is None else str(name)


def unanswered(resolver: Resolver, side: Side, versions: Sequence[Versions]) -> Array:
    """Flags the records that were rejected, ignored or never annotated."""
    table, flags = side.table, np.zeros(side.table.count_rows(), bool)
    if (field := side.find(ANSWER)) and distinct_texts(table, [field.name]) <= ANSWERS:
        flags |= np.isin(as_strings(side.head(field.name)).tolist(), ["reject", "ignore"])
    else:
        side.bind(ANSWER.name, None, "default")
    if {"annotation_id", "annotator"} <= table.fields.keys():  # as in Label Studio's JSON-MIN and CSV
        flags |= np.isin(as_strings(side.head("annotation_id")).tolist(), ["", "nan"])
    for each in versions:
        lacking = each.lacking(table)
        if each.key == "annotator":
            flags |= lacking
        elif lacking.any():
            message = f"Tasks of {table.name} without a prediction, read as no entities: {lacking.sum():,}."
            resolver.warnings.append(message)
    return flags


def set_aside(resolver: Resolver, sides: Sequence[Side], flags: Mapping[Side, Array]) -> int:
    """Leave out the flagged records, and their partners if the other side has any. How many that is."""
    if not any(map(np.any, flags.values())):
        return 0
    own = [flags.get(side, np.zeros(side.table.count_rows(), bool)) for side in sides]
    dropped = dict(zip(sides, _with_partners(sides, own) if len(sides) == 2 else own, strict=True))
    count, gone = max(int(rows.sum()) for rows in dropped.values()), set[str]()
    for side, rows in dropped.items():
        if rows.all():
            raise InputError(
                f"There is nothing to score: every record of {side.table.name} is rejected, ignored or not "
                "annotated."
            )
        if resolver.listed and "id" in side.chosen:
            names = np.array(as_strings(_ids(side)).tolist(), object)
            gone |= set(names[rows]) - set(names[~rows])
        side.table = Subset(side.table, np.flatnonzero(~rows)) if rows.any() else side.table
    if listed := resolver.listed:
        count = len(gone.intersection(listed.names))
        listed.names = [name for name in listed.names if name not in gone]
        if not listed.names:
            raise InputError(
                f"--ids: every record that {listed.name} lists is rejected, ignored or not annotated."
            )
    return count


def _with_partners(sides: Sequence[Side], flags: Sequence[Array]) -> Sequence[Array]:
    keys = list(map(_ids, sides)) if all("id" in side.chosen for side in sides) else []
    if all(map(text_column, sides)) and not (keys and any(_are_among(*pair) for pair in (keys, keys[::-1]))):
        keys = list(map(_digests, sides))
    if len(flags[0]) == len(flags[1]) and (
        not keys or np.array_equal(ids.lookup(keys[0], keys[1]), ids.lookup(keys[1], keys[1]))
    ):
        return [flags[0] | flags[1]] * 2
    if not keys:
        return flags
    found = []
    for own, rows, theirs, other in zip(keys, flags, keys[::-1], flags[::-1], strict=True):
        gone, kept = (ids.lookup(own, theirs[np.flatnonzero(part)]) >= 0 for part in (other, ~other))
        found.append(rows | (gone & ~kept))
    return found


def pair_by_text(resolver: Resolver, first: Side, second: Side) -> bool:
    """Put the predictions in the order of the labels' texts, unless ids pair them. Whether it did.

    Annotation tools number their records anew, so ids that only a name suggested give way if they differ.
    """
    sides = first, second
    if has_ids := all("id" in side.chosen for side in sides):
        keys = list(map(_ids, sides))
        if any("id" in side.overrides for side in sides) or (_are_among(*keys) and _are_among(*keys[::-1])):
            return False
    digests = list(map(_digests, sides))
    orders = [np.argsort(own, kind="stable") for own in digests]  # so equal texts pair in their order
    if not np.array_equal(digests[0][orders[0]], digests[1][orders[1]]):
        if has_ids or resolver.listed:
            return False
        raise _unpaired(sides, digests)
    if not np.array_equal(digests[0], digests[1]):
        first.table = Subset(first.table, orders[0][np.argsort(orders[1])])
    if has_ids:
        first.bind("id", None, "values")
    resolver.decide("", "pairing", "by text", "values", "--column text=none")
    return True


def _unpaired(sides: Sequence[Side], digests: Sequence[Array]) -> InputError:
    faults = []
    for side, own, other, theirs in zip(sides, digests, sides[::-1], digests[::-1], strict=True):
        left, lacking = Counter(theirs.tolist()), []
        for row, key in enumerate(own.tolist()):
            left[key] -= 1
            lacking += [row] * (left[key] < 0)
        if lacking:
            faults.append(
                f"{len(lacking):,} of the {len(own):,} texts in {side.table.name} are not in "
                f"{other.table.name}, the first at {side.table.locate(lacking[0])}"
            )
    return InputError(
        f"{'; and '.join(faults)}. Both sides must hold the same texts, since offsets count in them. If the "
        "records are in one order and the labels' texts hold for both, pass --column text=none."
    )


def _ids(side: Side) -> Column:
    return ids.read_ids(side, side.column("id").name)


def _are_among(keys: Column, others: Column) -> bool:
    if isinstance(keys, np.ndarray) and isinstance(others, np.ndarray):  # in a fraction of the memory
        return bool(np.array_equal(keys, others) or np.isin(keys, others).all())
    return bool((ids.lookup(keys, others) >= 0).all())


def _digests(side: Side) -> Array:
    column = str(text_column(side))
    parts = (ids.digests_of(piece.load()[column]) for piece in side.table.pieces([column], Plan()))
    return np.concatenate([np.zeros(0, np.uint64), *parts]).view(np.int64)
