"""An input that arrives in memory, a batch at a time: its tables, its positions and its ids."""

from collections.abc import Mapping
from copy import copy, deepcopy
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalcli.columns import Column, Columns, as_strings, concat, factorize, row_count
from evalcli.errors import InputError, examples
from evalcli.formats.arrays.table import KINDS, ArrayTable, Held
from evalcli.formats.table import ARRAY, Field, Table
from evalcli.inputs.batch import Batch, Source
from evalcli.inputs.ids import digests_of, lookup
from evalcli.inputs.reading import Convert, Reading
from evalcli.inputs.roles import Chosen
from evalcli.inputs.rows import Paired, RowSource
from evalcli.ragged import Array, Strings
from evalcli.samples import Samples

Tables = Mapping[str, Table]  # by the setting that each stands for
Part = Mapping[str, Columns]  # likewise


def size_of(tables: Tables) -> int:
    return sum(table.nbytes or 0 for table in tables.values())


def _fields(batch: Mapping[str, Any]) -> dict[str, Mapping[str, Field]]:
    """Empty unless all of it is tables with rows."""
    are_tables = all(isinstance(table, Table) and table.rows for table in batch.values())
    return {name: table.fields for name, table in batch.items()} if are_tables else {}


def _form(fields: Mapping[str, Mapping[str, Field]]) -> list[tuple[Any, ...]]:
    """Each column's input, name, axes, stored class names and, last, kind."""
    return [
        (name, field.name, len(field.shape), field.class_names, field.kind)
        for name, own in sorted(fields.items())
        for _, field in sorted(own.items())
    ]


def _are_alike(first: list[tuple[Any, ...]], second: list[tuple[Any, ...]]) -> bool:
    """Whether two forms differ in their kinds at most, as they do where a list is empty."""
    return [column[:-1] for column in first] == [column[:-1] for column in second]


def _distinct_ids(table: Table, name: str) -> Column | None:
    """None if any is missing or repeated."""
    if table.fields[name].kind not in ("int", "text") or table.fields[name].shape or not table.rows:
        return None
    ids = table.read([name])[name]
    present = ids.lengths.all() if isinstance(ids, Strings) else ids.dtype.kind != "f"
    return ids if present and len(factorize(ids)[1]) == len(ids) else None


def is_plain(reading: Reading, batch: Mapping[str, Any]) -> bool:
    """Whether each row of the batch's tables is read as a sample, so that batches can be joined."""
    if not (isinstance(reading.source, RowSource) and _fields(batch)):
        return False
    read = [each.table for each in reading.source.tables]
    return all(
        any(table is each for each in read)
        and all(
            table.has_rows(name) and own.kind not in ("bytes", "other") for name, own in table.fields.items()
        )
        for table in batch.values()
    )


class Waiting:
    """Copies of plain batches that have the same columns, to be read as one."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.nbytes = self.rows = 0
        self._fields: dict[str, Mapping[str, Field]] = {}

    def __bool__(self) -> bool:
        return bool(self.parts)

    def fits(self, batch: Mapping[str, Any]) -> bool:
        return bool(self) and _are_alike(_form(self._fields), _form(_fields(batch)))

    def ends_like(self, arrays: Mapping[str, Array]) -> bool:
        """Whether its last bare arrays have rows of the same shapes and types as these."""
        pairs = ((part[name][ARRAY], own) for part in self.parts[-1:] for name, own in arrays.items())
        return all(last.shape[1:] == own.shape[1:] and last.dtype == own.dtype for last, own in pairs)

    def with_batch(self, batch: Tables) -> "Waiting":
        more = copy(self)
        more.parts, more._fields = list(self.parts), self._fields or _fields(batch)
        more.append({name: deepcopy(table.read(list(table.fields))) for name, table in batch.items()})
        return more

    def append(self, part: Part) -> None:
        self.parts.append(part)
        self.rows += row_count(part["predictions"])
        self.nbytes += sum([column.nbytes for columns in part.values() for column in columns.values()])

    def joined(self) -> dict[str, Table]:
        tables: dict[str, Table] = {}
        for name in self.parts[0]:
            columns = concat([part[name] for part in self.parts])
            table = tables[name] = ArrayTable(
                name, "memory", {key: Held(own) for key, own in columns.items()}
            )
            for key, own in self._fields.get(name, {}).items():
                table.fields[key] = replace(
                    table.fields[key], class_names=own.class_names, is_index=own.is_index
                )
        return tables


def without_data(reading: Reading, settings: Any) -> Reading:
    """What was decided, alone. Only rows have a conversion that holds nothing of them."""
    source: Any = replace(reading.source, tables=[]) if isinstance(reading.source, RowSource) else None
    convert: Any = reading.convert if source else None
    return replace(reading, settings=settings, source=source, convert=convert, gallery=None)


class Recipe(Struct, frozen=True):
    """What each column of one batch's tables was, so that the next batch need not be looked at."""

    form: list[tuple[Any, ...]]
    chosen: Mapping[str, Chosen]
    source: RowSource  # without its tables

    @classmethod
    def of(cls, reading: Reading, batch: Mapping[str, Any]) -> "Recipe | None":
        """None unless the batch is plain."""
        if not (isinstance(source := reading.source, RowSource) and is_plain(reading, batch)):
            return None
        chosen = {name: each.chosen for each in source.tables for name in batch if batch[name] is each.table}
        repeats = None if source.repeats is None else source.repeats[:0]
        return cls(_form(_fields(batch)), chosen, replace(source, tables=[], repeats=repeats))

    def fits(self, batch: Mapping[str, Any]) -> bool:
        return _are_alike(self.form, _form(_fields(batch)))

    def source_of(self, batch: Mapping[str, Any]) -> Source | None:
        """None if its tables have another form, or do not pair up one to one."""
        if _form(_fields(batch)) != self.form or len({table.rows for table in batch.values()}) > 1:
            return None
        tables, first = list[Paired](), None
        for name, own in self.chosen.items():
            rows = None
            if column := str(own.get("id", "")):
                if (ids := _distinct_ids(batch[name], column)) is None or (tables and first is None):
                    return None
                rows, first = (None, ids) if first is None else (lookup(first, ids), first)
            if rows is not None and rows.min() < 0:
                return None
            tables.append(Paired(batch[name], own, rows))
        return replace(self.source, tables=tables)

    def batch_of(self, arrays: Mapping[str, Array], start: int) -> Batch | None:
        """Bare arrays of that form, without making tables, which costs more than a small batch does."""
        form = [
            (name, ARRAY, own.ndim - 1, None, KINDS[own.dtype.kind]) for name, own in sorted(arrays.items())
        ]
        if form != self.form or len(lengths := set(map(len, arrays.values()))) > 1:
            return None
        columns = {
            role: np.ascontiguousarray(arrays[name]) for name, own in self.chosen.items() for role in own
        }
        return Batch(columns, np.arange(start, start + lengths.pop()), dict.fromkeys(columns, str))


class SeenIds(NamedTuple):
    """Digests in sorted runs, each at least twice as long as the next: 8 bytes for each id."""

    runs: tuple[Array, ...] = ()

    def holds(self, digests: Array) -> Array:
        found = np.zeros(len(digests), bool)
        for run in self.runs:
            found |= run[np.minimum(run.searchsorted(digests), len(run) - 1)] == digests
        return found

    def adding(self, *digests: Array) -> "SeenIds":
        runs = list(self.runs)
        for run in filter(len, digests):
            while runs and len(runs[-1]) < 2 * len(run):
                run = np.concatenate([runs.pop(), run])
            runs.append(np.sort(run))
        return SeenIds(tuple(runs))


class Continuation:
    """Converts an input's batches as the sequel of `start` samples, and notes their ids."""

    def __init__(self, reading: Reading, start: int, seen: SeenIds) -> None:
        self._convert: Convert = reading.convert
        self._numbered, self._start, self._seen = reading.numbered, start, seen
        self._drops = getattr(reading.settings, "on_duplicate", "error") == "first"
        self.digests: list[Array] = []

    def __call__(self, batch: Any) -> Samples:
        has_ids = isinstance(batch, Batch) and "id" in batch
        if has_ids:  # before converting, so that ignored rows are seen and repeats are not counted as such
            fresh = np.flatnonzero(~self._repeats(batch["id"]))
            if repeats := len(batch) - len(fresh):
                batch = batch.take(fresh).counting("duplicates", batch.counts["duplicates"] + repeats)
        samples = self._convert(batch) if len(batch) else batch.typed(Samples)
        if self._numbered:
            samples = replace(samples, carried=samples.carried | {"id": samples.ids + self._start})
        elif "id" in samples.carried and not has_ids:
            self._repeats(samples.ids)
        return self._shifted(samples)

    def _shifted(self, samples: Samples) -> Samples:
        dropped = samples.dropped and self._shifted(samples.dropped)
        return replace(samples, positions=samples.positions + self._start, dropped=dropped)

    def _repeats(self, ids: Any) -> Array:
        """Flags the ids of earlier batches, unless they are an error."""
        ids = ids if isinstance(ids, Strings) else ids.reshape(len(ids))
        digests = digests_of(as_strings(ids))  # the number 7 is the text 7
        repeated = self._seen.holds(digests)
        if repeated.any() and not self._drops:
            raise InputError(
                f"The ids {examples(ids[np.flatnonzero(repeated)[:6]].tolist())} were in an earlier batch. "
                "Give each sample once, and call reset() between epochs."
            )
        self.digests.append(digests[~repeated])
        return repeated
