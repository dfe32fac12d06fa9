"""Tables with a row for each entity, as tables with a row for each document."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalcli.columns import Column, as_strings, factorize
from evalcli.errors import InputError, examples
from evalcli.formats.common_fields import blank
from evalcli.formats.subset import Subset
from evalcli.formats.table import END, Field, Piece, Plan, Table, View
from evalcli.formats.token_rows import TokenRows
from evalcli.inputs import ids
from evalcli.inputs.classes import class_number
from evalcli.inputs.entities.documents import DOCUMENT_IDS
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Side
from evalcli.kernels.groups import group
from evalcli.names import SENTENCE_NAMES, is_usual
from evalcli.ragged import Strings, offsets_of

ADDED = "<added>"  # 1 for a document that only the other side has


class Extended(View):
    """With a further row for each of `values`, which is blank but for its `key`."""

    def __init__(self, table: Table, key: str, values: Column) -> None:
        super().__init__(
            table, table.count_rows() + len(values), [*table.fields.values(), Field(ADDED, "int")]
        )
        self.key, self.values = key, values

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        own, rows = [name for name in columns if name != ADDED], self.table.count_rows()
        for piece in self.table.pieces(own or [self.key], plan, start, stop) if start < rows else ():
            yield piece.mapped(
                lambda read: read | {ADDED: np.zeros(len(next(iter(read.values()))), np.int64)}
            )
        more = {name: blank(self.fields[name], 0, len(self.values)) for name in own}
        more |= {ADDED: np.ones(len(self.values), np.int64), self.key: self.values}
        yield from Piece.of(more).split(plan.rows, start - rows, stop - rows)

    def locate(self, row: int) -> str:
        return self.table.locate(row) if row < self.table.count_rows() else self.name


def as_documents(resolver: Resolver, sides: Sequence[Side], flat: Sequence[Side]) -> None:
    """Group the rows of the `flat` sides by what also pairs them: the id, or else the text."""
    shared = next((role for role in ("id", "text") if all(role in side.chosen for side in sides)), None)
    for side, other in zip(sides, sides[::-1], strict=True):
        if side in flat and shared:
            _add_absent(resolver, side, shared, other.head(other.column(shared).name))
    for side in flat:
        if shared == "text":
            side.bind("id", None, "default")
        if shared:
            _group(resolver, side, side.column(shared).name)
        else:
            _as_one_document(side)


def _add_absent(resolver: Resolver, side: Side, role: str, theirs: Column) -> None:
    """A document without entities has no row. `theirs` are the other side's values of the key `role`."""
    field, theirs = side.column(role), factorize(theirs)[1]
    absent = theirs[np.flatnonzero(ids.lookup(theirs, side.head(field.name)) < 0)]
    if field.kind == "text":
        absent = as_strings(absent)
    elif isinstance(absent, Strings):
        numbers = list(map(class_number, absent.tolist()))
        absent = np.array([] if None in numbers else numbers, np.int64)
    if 0 < len(absent) < len(theirs):
        side.table = Extended(side.table, field.name, absent)
        resolver.warnings.append(
            f"Documents that have no row in {side.table.name}, and so no entities there: {len(absent):,}, "
            f"such as {examples(absent[:3].tolist())}."
        )


def _as_one_document(side: Side) -> None:
    table = side.table
    keys = [str(side.chosen[role]) for role in ("id", "text") if role in side.chosen]
    if any(len(factorize(side.head(key))[1]) > 1 for key in keys):
        raise InputError(
            f"{table.name} has a row for each entity, so its documents have no order, and the other side has "
            f"no {keys[0]!r} to pair them on. Save the ids there too, or name them with --column id=NAME and "
            "--labels-column id=NAME."
        )
    others = [field.name for field in side.scalars("int", "text") if not field.is_index]
    if not keys and "id" not in side.overrides and (others or len(table.files) > 1):
        raise InputError(
            f"{table.name} has a row for each entity, and no column that is named as a document's id is. "
            f"Name it with {side.flag} id=NAME, or pass id=none if all are in one text.",
            *(side.asking("id", name) for name in others),
        )
    side.table = TokenRows(table, np.array([0, table.count_rows()]))
    for key in keys:
        side.table.per_sample(key)


def _group(resolver: Resolver, side: Side, key: str) -> None:
    table, has_ids = side.table, "id" in side.chosen
    codes = factorize(ids.read_ids(side, key) if has_ids else side.head(key))[0]
    counts = np.bincount(codes)
    others = [
        field.name
        for field in side.scalars("int", "text")
        if not field.is_index and field.name not in (ADDED, *resolver.by)
    ]
    for name in (name for name in others if has_ids and is_usual(name, [*SENTENCE_NAMES, DOCUMENT_IDS])):
        if len(group(codes, factorize(side.head(name))[0])[0]) > len(counts):
            message = f"{table.name}: rows with one {key!r} differ in {name!r}, and were read as one text."
            resolver.doubt(
                "unused-column", f"{message} If offsets start anew there, save an id for each text."
            )
    if others and counts.max(initial=0) == 1 and "id" not in side.overrides:
        message = f"No two rows of {table.name} share their {key!r}, so it may name entities."
        resolver.doubt(
            "unused-column",
            f"{message} If {others[0]!r} names the documents,",
            side.asking("id", others[0]),
            "poor",
        )
    if (np.diff(codes) < 0).any():
        table = Subset(table, np.argsort(codes, kind="stable"))
    side.table = TokenRows(table, offsets_of(counts))
    if ADDED in table.fields and side.name == "labels":
        side.bind(ADDED, ADDED, "file")
    for role in side.chosen.keys() & {"id", "text", ADDED}:
        side.table.per_sample(side.column(role).name)
