"""The columns of tables whose rows are sequences of tokens."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evalcli.columns import Columns
from evalcli.formats.arrays import file_column
from evalcli.formats.table import ARRAY, FILE, Field, Piece, Plan, Table
from evalcli.inputs.roles import LABEL_NAMES, LENGTH, NUMERIC, PREDICTION_NAMES, Role, Side, rank
from evalcli.inputs.tables import open_extra
from evalcli.inputs.token_rows import by_key, by_lengths, sentence_key
from evalcli.ragged import Ragged


def _holds_tags(field: Field) -> bool:
    return field.kind in (*NUMERIC, "text") and len(field.shape) >= 1 and (rank(field) <= 1 or _nested(field))


def _nested(field: Field) -> bool:
    """Lists in lists may be a leftover axis of size 1."""
    return field.shape == (None, None) and field.kind != "float"


_TAGS = "a list of tag names or ids in each row"
LABEL = Role(
    "label",
    (*LABEL_NAMES[:-1], "ner_tags ner_tag ner gold_tag true_tag", LABEL_NAMES[-1]),
    _holds_tags,
    _TAGS,
)
PREDICTION = Role(
    "prediction",
    (
        *PREDICTION_NAMES,
        "pred_tag predicted_tag pred_ner pred_ner_tags",
        "tag tags tag_ids ner_tags",
        "path paths",
    ),
    _holds_tags,
    _TAGS,
)
TOKENS = Role(
    "tokens",
    ("tokens token", "words word"),
    lambda field: field.kind == "text" and len(field.shape) == 1,
    "a list of text in each row",
)
MASK = Role(
    "mask",
    ("token_mask mask",),
    lambda field: field.kind in NUMERIC and _holds_tags(field),
    "a list of 0 and 1 in each row",
)
_LENGTH = replace(
    LENGTH,
    usual=(
        *LENGTH.usual,
        "len lens seq_lens seq_lengths sequence_lengths input_length input_lengths n_tokens",
    ),
)


class OneSequence(Table):
    """An array with a row for each token, as a single sequence. In a folder, its name is its id."""

    def __init__(self, table: Table, named: bool = False) -> None:
        self.table, self.name, self.files, self.rows = table, table.name, table.files, 1
        self.format, self.nbytes = table.format, table.nbytes
        self.fields = {ARRAY: replace(table.fields[ARRAY], shape=(None, *table.fields[ARRAY].shape))}
        if named:
            self.fields["file"] = Field("file", "text")

    def pieces(
        self, columns: Sequence[str], plan: Plan, start: int = 0, stop: int | None = None
    ) -> Iterator[Piece]:
        if start == 0 and stop != 0:
            yield Piece(1, self.nbytes or 0, partial(self._read, columns))

    def _read(self, columns: Sequence[str], start: int, stop: int) -> Columns:
        found: Columns = dict.fromkeys((FILE, "file"), file_column(self.name, 1))
        if ARRAY in columns:
            pieces = [piece.load() for piece in self.table.pieces([ARRAY], Plan(1 << 62))]
            tokens = (
                pieces[0][ARRAY] if len(pieces) == 1 else self.table.read([ARRAY]).get(ARRAY, np.zeros(0))
            )
            found[ARRAY] = Ragged(tokens, np.array([0, len(tokens)]))
        return {name: found[name] for name in columns}

    def locate(self, row: int) -> str:
        return self.name


def as_sequences(table: Table, axes: int, lengths: Any = None) -> Table:
    """A table whose rows are sequences with `axes` axes.

    Rows with one fewer are tokens, grouped by a sentence column or by `lengths`, or else one sequence a file.
    """
    if (
        max((len(field.shape) for field in table.fields.values()), default=axes) != axes - 1
        or table.rows == 0
    ):
        return table
    if key := sentence_key(table):
        return by_key(table, key)
    if list(table.fields) != [ARRAY]:
        return table
    if lengths is not None and len(table.files) <= 1:
        given = open_extra(lengths, "lengths")
        if given.table.count_rows() > 1:
            return by_lengths(table, given)
    if not os.path.isfile(table.name):
        from evalcli.formats.folder import FolderTable

        if isinstance(table, FolderTable):
            return FolderTable(table.name, table.files, partial(_named_sequence, table.open_file))
    return OneSequence(table)


def _named_sequence(open_file: Callable[[str], Table], path: str) -> Table:
    return OneSequence(open_file(path), named=True)


def stored_names(side: Side, role: str) -> Sequence[str] | None:
    """The names that a file keeps beside a column of ids, as Hugging Face data sets do."""
    return side.table.fields[str(side.chosen[role])].class_names if role in side.chosen else None


def add_extents(sides: Sequence[Side], lengths: Any, token_mask: Any) -> list[Side]:
    """`sides`, and whatever gives the lengths and the token mask: the inputs so named, or else columns."""
    sides = list(dict.fromkeys(sides))
    extras = []
    for source, name, role in ((lengths, "lengths", _LENGTH), (token_mask, "token_mask", MASK)):
        if source is None:
            asked = [side for side in sides if role.name in side.overrides]
            any(side.find(role) for side in asked or sides)
            continue
        extra = open_extra(source, name)
        if role is MASK:
            extra.table = as_sequences(extra.table, 1)
        extra.require(role)
        extras.append(extra)
    marked = {role for side in (*sides, *extras) for role in side.chosen}
    # Beside labels, an attention mask may count other pieces than they do.
    if not marked & {LABEL.name, LENGTH.name, MASK.name}:
        sides[0].find(replace(MASK, usual=("attention_mask",)))
    return [*sides, *extras]
