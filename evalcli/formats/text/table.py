"""What CSV and JSON share: a first pass settles types and counts rows, so that workers can parse blocks."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from evalcli import limits
from evalcli.columns import Columns
from evalcli.errors import InputError
from evalcli.formats.arrow.table import ArrowTable
from evalcli.formats.failures import reading
from evalcli.formats.table import END, Piece, Plan, between
from evalcli.formats.text.decoding import count_lines
from evalcli.ragged import Array

BLOCK_BYTES = 1 << 20


class Block(NamedTuple):
    """Whole records."""

    data: bytes
    line: int  # of its first byte


def cut_blocks(
    chunks: Iterator[bytes], where: str, line: int, cut: Callable[[bytes], int], cuts: list[int]
) -> Iterator[Block]:
    """`cut` gives the end of the last whole record, and `cuts` remembers its answers for later passes.

    What is left at the end is the last block.
    """
    waiting, wait, turns = list[bytes](), 0, count()
    for chunk in chunks:
        waiting.append(chunk)
        if sum(map(len, waiting)) < min(wait, limits.RECORD_BYTES):
            continue  # so that a long record is not searched once for each chunk
        held = b"".join(waiting)  # one whole chunk, as is usual, is never copied
        if (turn := next(turns)) == len(cuts):
            cuts.append(cut(held))
        if end := cuts[turn]:
            yield (block := Block(held[:end], line))
            line, held = line + count_lines(block.data), held[end:]
        wait, waiting = 2 * len(held), [held] if held else []
        limits.check(len(held), limits.RECORD_BYTES, "bytes or more in one row", f"{where}, line {line}")
    if held := b"".join(waiting):
        yield Block(held, line)


class TextTable(ArrowTable):
    block_rows: list[int]
    cuts: list[int]
    held: Mapping[str, list[Array]] = {}  # a column that the first pass kept, by block

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """The same blocks on every pass."""

    @abstractmethod
    def parse(self, block: Block, names: Sequence[str]) -> Any:
        """A pyarrow Table of these top-level columns, in the types of the schema."""

    @abstractmethod
    def lines(self, block: Block) -> Sequence[int]:
        """The line on which each row begins."""

    def pieces(self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int = END) -> Iterator[Piece]:
        return between(self._pieces(self.sources(columns), columns), start, stop, plan.rows)

    def _pieces(self, names: Sequence[str], columns: Sequence[str]) -> Iterator[Piece]:
        if len(columns) == 1 and columns[0] in self.held:
            yield from (Piece.of({columns[0]: part}) for part in self.held[columns[0]] if len(part))
            return
        found = 0
        for rows, block in zip(self.block_rows, self.blocks(), strict=False):
            yield Piece.deferred(rows, len(block.data), partial(self._load, block, rows, names, columns))
            found += rows
        self._check_rows(found, sum(self.block_rows))

    def _load(self, block: Block, rows: int, names: Sequence[str], columns: Sequence[str]) -> Columns:
        with reading(self.name):
            data = self.parse(block, names)
        self._check_rows(data.num_rows, rows)
        return self.convert(data, columns)

    def _check_rows(self, found: int, counted: int) -> None:
        if found != counted:
            raise InputError(f"{self.name} changed while it was being read.")

    def locate(self, row: int) -> str:
        left = row
        for rows, block in zip(self.block_rows, self.blocks(), strict=False):
            if left < rows:
                return f"{self.name}, line {self.lines(block)[left]}"
            left -= rows
        return super().locate(row)
