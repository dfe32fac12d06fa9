"""What the tables that pyarrow decodes have in common."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.formats.arrow.columns import WITHOUT_VIEWS, leaf_column
from evalcli.formats.arrow.records import Records, size_of
from evalcli.formats.arrow.schema import leaves
from evalcli.formats.failures import reading
from evalcli.formats.table import END, ROWS, Piece, Plan, Table, between


class ArrowTable(Table):
    def __init__(self, name: str, schema: Any) -> None:
        self.name, self.schema = name, schema
        self.leaves = leaves(schema, name)
        self.fields = {key: leaf.field for key, leaf in self.leaves.items()}

    def sources(self, columns: Sequence[str]) -> list[str]:
        """The top-level columns to decode, in file order; at least one, to count rows by."""
        self.require(columns)
        names: list[str] = self.schema.names
        wanted = {self.leaves[name].path[0] for name in columns if name in self.leaves}
        return names if ROWS in columns else [name for name in names if name in wanted] or names[:1]

    def convert(self, data: Any, columns: Sequence[str]) -> Columns:
        """From a pyarrow Table or RecordBatch."""
        found: Columns = {}
        with reading(self.name):
            for name in columns:
                if name == ROWS:
                    found[name] = _records(data.columns, data.schema.names)
                else:
                    leaf = self.leaves[name]
                    found[name] = leaf_column(data.column(leaf.path[0]), leaf, self.name)
        return found

    def batch_pieces(
        self, batches: Iterable[Any], columns: Sequence[str], plan: Plan, start: int, stop: int
    ) -> Iterator[Piece]:
        """Rows `start` to `stop` of decoded batches."""

        def read(batch: Any, start: int, stop: int) -> Columns:
            return self.convert(batch.slice(start, stop - start), columns)

        def whole() -> Iterator[Piece]:
            for batch in batches:
                piece = Piece(batch.num_rows, size_of(batch), partial(read, batch))
                # A batch a little over the plan is better whole than with a sliver after it.
                large = piece.nbytes >= 1.5 * plan.bytes
                yield from piece.split(plan.rows_of(piece.nbytes / max(piece.rows, 1)) if large else None)

        return between(whole(), start, stop, plan.rows)


def _records(data: Sequence[Any], names: Sequence[str]) -> Records:
    # pyarrow cannot take rows from views, and the notes of pandas describe columns that will change.
    arrays = [each.cast(WITHOUT_VIEWS[each.type]) if each.type in WITHOUT_VIEWS else each for each in data]
    return Records(pa.Table.from_arrays(arrays, names=names))


class FrameTable(ArrowTable):
    """Arrow data in memory."""

    format = "memory"

    def __init__(self, source: Any, name: str) -> None:
        try:
            is_table = isinstance(source, pa.Table)
            data = source if is_table else pa.RecordBatchReader.from_stream(source).read_all()
        except (pa.ArrowException, ValueError) as error:
            raise InputError(f"{name} cannot be read as a table: {error}") from error
        super().__init__(name, data.schema)
        self.data, self.rows, self.nbytes = data, data.num_rows, size_of(data)

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        batches = self.data.select(self.sources(columns)).to_batches()
        return self.batch_pieces(batches, columns, plan, start, stop)
