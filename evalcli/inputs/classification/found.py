"""A column that was chosen for a role, and what its values show."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from evalcli.columns import as_ragged, innermost, to_host
from evalcli.formats.table import Field, Plan, Table
from evalcli.inputs.classes import distinct_texts
from evalcli.inputs.classification.wide import Wide, pattern_of
from evalcli.inputs.roles import Side
from evalcli.inputs.shapes import Shape, row_shape, squeezed
from evalcli.ragged import Array


class Found(Struct, frozen=True):
    """A role's column, or its column for each class."""

    side: Side
    role: str
    kind: str
    shape: Shape  # without axes of size 1
    wide: Wide | None = None
    class_names: Sequence[str] | None = None  # as the file stores them

    @classmethod
    def column(cls, side: Side, role: str, field: Field) -> "Found":
        shape = squeezed(row_shape(side.table, field))
        if not shape and field.shape == (None,) and _has_longer_rows(side.table, field.name):
            shape = (None,)
        return cls(side, role, field.kind, shape, None, field.class_names)

    @classmethod
    def columns(cls, side: Side, role: str, wide: Wide) -> "Found":
        for column in wide.columns:
            side.require_numbers(column)
        side.bind(role, wide.columns, "name", pattern_of(side, role, wide))
        return cls(side, role, "float", (len(wide.columns),), wide)

    @property
    def name(self) -> str:
        return self.side.table.name

    @property
    def chosen(self) -> Sequence[str]:
        chosen = self.side.chosen[self.role]
        return [chosen] if isinstance(chosen, str) else chosen

    def head(self, values: int = 1 << 16) -> Array:
        """The numbers in the first rows, one column after another."""
        size = int(np.prod([size or 128 for size in self.shape]))
        read = self.side.table.read(self.chosen, max(values // max(size, 1), 1))
        parts = [np.asarray(to_host(innermost(column)), np.float64).ravel() for column in read.values()]
        return np.concatenate(parts or [np.zeros(0)])

    def is_whole(self) -> bool:
        head = self.head()
        return bool((np.isnan(head) | (head == np.floor(head))).all())

    def texts(self) -> set[str]:
        return distinct_texts(self.side.table, self.chosen)


def _has_longer_rows(table: Table, column: str) -> bool:
    """Sentences sorted by length begin like a column with a leftover axis."""
    return any(as_ragged(piece.load()[column]).lengths.max() > 1 for piece in table.pieces([column], Plan()))
