"""Columns by role, on their way from tables to a task's typed batches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from evalcli.columns import Column, Columns, take
from evalcli.formats.location import Location
from evalcli.formats.table import Plan
from evalcli.ragged import Array, Rows
from evalcli.samples import Samples, Where

SLICE = "by:"  # the prefix of a column that is carried for --by
S = TypeVar("S", bound=Samples)


class Batch(Struct, frozen=True):
    """Each column has one row per sample. What a sample has many of is `Ragged`."""

    columns: Columns
    positions: Array  # (samples,) int64: where each stands in the whole input
    origins: Mapping[str, Where]  # role -> position -> file and row
    counts: Mapping[str, int] = {}

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, role: str) -> Column:
        return self.columns[role]

    def __contains__(self, role: str) -> bool:
        return role in self.columns

    def where(self, role: str, row: int) -> str:
        """The file and row that hold this batch's `row` of a role, for a message."""
        return self.origins[role](int(self.positions[row]))

    def take(self, rows: Rows) -> "Batch":
        return replace(self, columns=take(self.columns, rows), positions=self.positions[rows])

    def counting(self, name: str, count: int) -> "Batch":
        return replace(self, counts={**self.counts, name: int(count)})

    def typed(self, kind: type[S], /, **fields: Any) -> S:
        """Its samples with a family's own `fields`."""
        carried = {
            key: self[key] for key in self.columns if key in ("id", "file_name") or key.startswith(SLICE)
        }
        return kind(positions=self.positions, carried=carried, counts=self.counts, **fields)


class Pending(NamedTuple):
    """A batch that a worker thread will load."""

    samples: int
    nbytes: int  # about what it will hold
    load: Callable[[], Any]


class Shard(NamedTuple):
    """One of `parts` consecutive runs of samples, so that the shards' outputs join end to end."""

    part: int = 0  # from 0
    parts: int = 1

    def bounds(self, samples: int) -> tuple[int, int]:
        return samples * self.part // self.parts, samples * (self.part + 1) // self.parts


class Gallery(Protocol):
    def find(self, ids: Sequence[Any]) -> list[tuple[int, Location | str]]:
        """Each of these samples' position, and its picture's file or why it has none, if it should have."""


class Source(Protocol):
    """It guesses nothing, keeps no file open, and can be pickled: each worker reads its shard of it."""

    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        """The shard's samples in order. Their order depends on neither the plan nor the sharding."""

    def count(self, quick: bool = False) -> int | None:
        """The samples; None if that takes a pass and the answer must be `quick`."""
