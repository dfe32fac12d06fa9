"""Which slice each sample of a batch belongs to, from the inputs' own columns or from a side table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evalcli.columns import Column, as_strings, factorize, is_list, value_at
from evalcli.errors import InputError, examples
from evalcli.inputs import ids
from evalcli.inputs.batch import SLICE
from evalcli.inputs.reading import Reading, Resolver
from evalcli.inputs.roles import SAMPLE_KEY, Side
from evalcli.inputs.shapes import scalars
from evalcli.inputs.spellings import barest
from evalcli.ragged import Array, Strings
from evalcli.samples import Samples

MISSING = "(missing)"


class Membership(NamedTuple):
    """Which slice of one column each sample is in."""

    column: str
    values: Column  # the distinct ones
    codes: Array  # each sample's place in `values`

    def names(self) -> list[tuple[str, str]]:
        """Each slice's column and value."""
        absent = "" if isinstance(self.values, Strings) else "nan"
        return [
            (self.column, MISSING if text == absent else text) for text in as_strings(self.values).tolist()
        ]


class Slicer:
    def __init__(self, resolver: Resolver, names: Sequence[str]) -> None:
        """Tells the resolver which of the columns the inputs must carry."""
        self.names, self.side_table = list(dict.fromkeys(names)), resolver.sources["by_table"]
        self._table = None if self.side_table is None else _SideTable(resolver, self.names)
        self._external = self._table.columns if self._table else {}
        self.files = self._table.files if self._table else ()
        self.wanted = resolver.by = [name for name in self.names if name not in self._external]

    def check(self, reading: Reading) -> None:
        for name in (name for name in self.wanted if name not in reading.carried):
            paths = [given.path for given in reading.inputs] + ([self._table.name] if self._table else [])
            raise InputError(
                f"--by {name}: there is no such column in {' or '.join(paths)}. "
                "It can also come from a table keyed by id or image, with --by-table."
            )

    def split(self, batch: Samples, scored: bool = True) -> Iterator[Membership]:
        """By each column. Samples that are not `scored` need have no slice."""
        rows = self._table.rows_of(batch, scored) if self._table and self._external else None
        for name in self.names:
            column = self._external[name][rows] if name in self._external else batch.carried[SLICE + name]
            if is_list(column) or getattr(column, "ndim", 1) > 1:
                column = scalars(column, lambda _: f"--by {name}", "value for each sample")  # noqa: B023
            codes, values = factorize(column)
            yield Membership(name, values, codes)

    def unscored(self, batch: Samples) -> list[tuple[str, str]]:
        """The column and value of each slice that some samples without a score belong to."""
        memberships = self.split(batch, scored=False)
        return [key for own in memberships for key in own.names() if key[1] != MISSING]


class _SideTable:
    """Held in memory. A sample's id is looked up as it is, and then in its barest spelling."""

    def __init__(self, resolver: Resolver, names: Sequence[str]) -> None:
        side, asked = Side(resolver.open("by_table")), resolver.given("by_table").get("key")
        self.name, self.files = side.table.name, side.table.files
        fields = {name: field.name for name in names if (field := side.named(name))}
        for name, column in fields.items():
            side.bind(SLICE + name, column, "flag")
        key, overrule = side.named(asked) if asked else side.find(SAMPLE_KEY), "--read by_table.key=NAME"
        if key is None:
            raise InputError(
                f"{self.name}: --by-table needs a column named {asked or 'id, image_id, image or file_name'};"
                f" it has {examples(side.table.fields, 12)}. Choose one with {overrule}."
            )
        resolver.decide("by_table", "key column", key.name, "flag" if asked else "name", overrule)
        read = side.table.read(list(fields.values())) if fields else {}
        self.columns = {name: read.get(column, Strings.of([])) for name, column in fields.items()}
        keys = as_strings(ids.read_ids(side, key.name)).tolist()
        self._by_name = not all(map(str.isdecimal, keys))
        self._rows = {text: row for row, text in enumerate(keys)}
        if len(self._rows) < len(keys):
            repeated = [text for row, text in enumerate(keys) if self._rows[text] != row]
            raise InputError(f"{self.name}: {len(repeated):,} ids occur again: {examples(repeated)}.")
        uses = Counter(bare := barest(keys))
        self._bare = {text: row for row, text in enumerate(bare) if uses[text] == 1}

    def rows_of(self, batch: Samples, required: bool) -> Array:
        rows = self._find(batch.ids)
        if "file_name" in batch.carried:  # a COCO image has both: names go first unless the table has numbers
            by_name = self._find(batch.carried["file_name"])
            rows = np.where((by_name >= 0) & self._by_name | (rows < 0), by_name, rows)
        if required and (rows < 0).any():
            raise InputError(
                f"{self.name} has no row for the id {value_at(batch.ids, int(rows.argmin()))!r}; "
                f"its ids are {examples(self._rows)}. Every sample needs its slice."
            )
        return rows[rows >= 0]

    def _find(self, keys: Column) -> Array:
        texts = as_strings(keys).tolist()
        rows = np.array([self._rows.get(text, -1) for text in texts])
        absent = np.flatnonzero(rows < 0)
        rows[absent] = [self._bare.get(text, -1) for text in barest([texts[row] for row in absent])]
        return rows
