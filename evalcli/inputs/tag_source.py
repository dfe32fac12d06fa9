"""Sentences in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from evalcli.errors import InputError
from evalcli.formats.conll import LINES, PATH
from evalcli.formats.table import Plan, Table
from evalcli.inputs.roles import Side
from evalcli.inputs.sequences import LABEL, PREDICTION
from evalcli.inputs.source import Batch, Pending, Shard
from evalcli.inputs.tables import TableSource
from evalcli.inputs.token_rows import TokenRows
from evalcli.inputs.tokens import Tokens


class TagSource(TableSource):
    """Sentences. Those of CoNLL files carry their lines, for messages.

    Scoring a batch takes about `growth` times the bytes that were read.
    """

    def __init__(self, sides: Sequence[Side], on_duplicate: str = "error", growth: float = 6) -> None:
        labels = [side.table.fields[str(side.chosen["label"])] for side in sides if "label" in side.chosen]
        padded = max((field.shape[0] or 0 for field in labels), default=0)
        super().__init__(sides, on_duplicate, 8 * padded)  # however narrow the ids, they become int64
        self.growth = growth
        for described in self.inputs:
            described.columns = {
                role: name for role, name in described.columns.items() if name not in (LINES, PATH)
            }

    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        if self.growth > 2:
            plan = replace(plan, bytes=plan.bytes // 2)
        for pending in super().batches(plan, shard):
            yield pending._replace(nbytes=int(pending.nbytes * self.growth))

    def carry(self, name: str) -> bool:
        for side in self.sides:
            if isinstance(side.table, TokenRows) and (field := side.named(name)):
                side.table.per_sequence(field.name)
        return super().carry(name)

    def _unequal(self, side: Side) -> InputError:
        """A lost or extra blank line shifts every later sentence, so the first that differs is named."""
        tables = self.sides[0].table, side.table
        if any(LINES not in table.fields for table in tables):
            return super()._unequal(side)
        counts = " but ".join(f"{table.name} has {table.count_rows():,} sentences" for table in tables)
        for pair in zip_longest(*map(_sentence_lines, tables)):
            if None in pair or pair[0][1] != pair[1][1]:
                places = [
                    f"{sentence[1]} tokens at {sentence[0]}" if sentence else "none" for sentence in pair
                ]
                return InputError(f"{counts}. The first to differ has {places[0]}, against {places[1]}.")
        return super()._unequal(side)


def _sentence_lines(table: Table) -> Iterator[tuple[str, int]]:
    for piece in table.pieces([LINES, PATH], Plan()):
        read = piece.load()
        lines = read[LINES]
        firsts = lines.values[lines.offsets[:-1]].tolist()
        for path, line, length in zip(read[PATH].tolist(), firsts, lines.lengths.tolist(), strict=True):
            yield f"{path}, line {line}", length


class LinedUpTags(TagSource):
    """Sentences whose `prediction` and `label` are equally long lists."""

    def batches(self, plan: Plan, shard: Shard) -> Iterator[Pending]:
        for pending in super().batches(plan, shard):
            yield pending._replace(load=partial(_lined_up, pending.load))


def _lined_up(load: Callable[[], Batch]) -> Batch:
    batch = load()
    tokens = Tokens(batch, PREDICTION.name, None)
    return batch.with_columns(label=tokens.pick(LABEL.name), prediction=tokens.pick(PREDICTION.name))
