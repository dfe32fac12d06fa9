"""A task's input as a stream of batches of whole samples: rows, masks, sentences or images."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from evalcli.columns import Column, Columns, take
from evalcli.formats.table import Plan
from evalcli.ragged import Array, Rows
from evalcli.result import Input

SLICE = "by:"  # the prefix of a column that is carried for --by


@dataclass(frozen=True)
class Batch:
    """Columns by role, each with one row per sample. What a sample has many of is `Ragged`."""

    columns: Columns
    positions: Array  # (samples,) int64: where each stands in the whole input
    origins: Mapping[str, Callable[[int], str]]  # role -> position -> file and row
    counts: Mapping[str, int] = field(default_factory=dict)  # of what was dropped; added to the result's

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, role: str) -> Column:
        return self.columns[role]

    def __contains__(self, role: str) -> bool:
        return role in self.columns

    @property
    def ids(self) -> Column:
        return self.columns.get("id", self.positions)

    def where(self, role: str, row: int) -> str:
        """The file and row that hold this batch's `row` of a role, for a message."""
        return self.origins[role](int(self.positions[row]))

    def with_columns(self, **columns: Column) -> "Batch":
        return replace(self, columns=self.columns | columns)

    def take(self, rows: Rows) -> "Batch":
        return replace(self, columns=take(self.columns, rows), positions=self.positions[rows])

    def counting(self, name: str, count: int) -> "Batch":
        return replace(self, counts={**self.counts, name: self.counts.get(name, 0) + int(count)})


class Pending(NamedTuple):
    """A batch that a worker thread will load."""

    samples: int
    nbytes: int  # about what it will hold
    load: Callable[[], Batch]


class Shard(NamedTuple):
    """One of `parts` consecutive runs of samples, so that the shards' outputs join end to end."""

    part: int = 0  # from 0
    parts: int = 1

    def bounds(self, samples: int) -> tuple[int, int]:
        return samples * self.part // self.parts, samples * (self.part + 1) // self.parts


class Source(ABC):
    """It keeps no file open, and can be pickled: a cluster's workers each read their shard of it."""

    samples: int | None  # for the progress bar; None where counting takes a pass
    inputs: list[Input]
    files: list[str]  # every file that it reads
    warnings: Sequence[str] = ()

    @abstractmethod
    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        """The shard's samples in order. Their order depends on neither the plan nor the sharding."""

    def count(self) -> int | None:
        """The samples, found now if that takes a pass, so that each shard does not repeat it."""
        return self.samples

    @abstractmethod
    def carry(self, name: str) -> bool:
        """Add the user's column `name` to every batch as `SLICE + name`; False if no input has it."""
