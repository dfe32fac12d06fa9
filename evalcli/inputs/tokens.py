"""Which tokens of a batch of sequences count, and lining its columns up with them."""

from collections.abc import Collection
from functools import partial

import numpy as np

from evalcli.columns import Column, as_ragged, is_list, to_host, value_at
from evalcli.errors import InputError
from evalcli.inputs.batch import Batch
from evalcli.inputs.classes import ClassSet, class_ids
from evalcli.inputs.shapes import checked_lengths, scalars, within
from evalcli.ragged import Array, Ragged, Strings, by_sequence, offsets_of, ranges
from evalcli.samples import Tags

_PLURALS = {"emissions": "rows of emissions", "mask": "mask values", "label": "labels"}
_PLURALS |= dict.fromkeys(("prediction", "scores"), "predictions")


def lines_role(role: str) -> str:
    return f"{role}_lines"


def path_role(role: str) -> str:
    return f"{role}_path"


class Tokens:
    """The tokens that lie within their sequence's length, are not labelled `ignore` and are not masked.

    The labels, or without them the role `main`, set how long each sequence is. Any other column may hold a
    value for each of its positions, or only for the tokens that count.
    """

    def __init__(self, batch: Batch, main: str, ignore: int | None, wide: Collection[str] = ()) -> None:
        """The roles in `wide` have a row of values for each token."""
        self.batch, self.ignore, self.wide = batch, ignore, wide
        self.reference = "label" if "label" in batch else main
        self._rows: dict[str, Ragged] = {}
        self.full = self.rows(self.reference).lengths  # (sequences,) with the tokens left out
        if "length" in batch:
            self.full = checked_lengths(to_host(batch["length"]), self.full, partial(batch.where, "length"))
        self.lengths = self.full  # (sequences,) without them
        self.places: Array | None = None  # (tokens,) in its sequence; None while no token is left out
        if "label" in batch and ignore is not None:
            self.leave_out(_is(self.pick("label").values, ignore))
        if "mask" in batch:
            mask = self.pick("mask").values
            if (odd := (mask != 0) & (mask != 1)).any():
                token = int(odd.argmax())
                raise InputError(f"{self.where('mask', token)}: the mask is {mask[token]}; expected 0 or 1.")
            self.leave_out(mask == 0)

    def rows(self, role: str) -> Ragged:
        """A column as it was read, without leftover axes of size 1."""
        if role not in self._rows:
            where, wanted = partial(self.batch.where, role), 1 + (role in self.wide)
            column = self.batch[role] if role in self.wide else to_host(self.batch[role])
            if (missing := (rows := as_ragged(column)).missing) is not None and missing.any():
                what = _PLURALS.get(role, role)
                raise InputError(f"{where(int(missing.argmax()))}: the {what} are null; expected a list.")
            while _axes(rows) > wanted and (rows.lengths == 1).all():
                rows = as_ragged(rows.values)
            if wanted == 1 and _axes(rows) > 1:
                rows = rows.with_values(scalars(rows.values, within(rows, where), role))
            self._rows[role] = rows
        return self._rows[role]

    def pick(self, role: str) -> Ragged:
        """A column's values for the tokens that count."""
        rows = self.rows(role)
        if np.array_equal(rows.lengths, self.lengths):
            return rows
        return Ragged.from_lengths(rows.values[self.indices(role)], self.lengths)

    def indices(self, role: str) -> Array:
        """(tokens,) where each lies among the values of a column."""
        rows = self.rows(role)
        self.check(role)
        indices = ranges(rows.offsets[:-1], self.lengths)
        if self.places is None:
            return indices
        compact = np.repeat(rows.lengths == self.lengths, self.lengths)
        return np.where(compact, indices, np.repeat(rows.offsets[:-1], self.lengths) + self.places)

    def check(self, role: str) -> None:
        """Refuse a column whose rows differ from the sequences by more than padding."""
        rows = self.rows(role)
        sizes, reach = rows.lengths, self.lengths
        if self.places is not None and len(self.places):
            reach = np.where(self.lengths, self.places[offsets_of(self.lengths)[1:] - 1] + 1, 0)
        bad = (sizes < reach) & (sizes != self.lengths)
        if "length" not in self.batch and (longer := sizes > self.full).any():
            if role in (*self.wide, "scores") or isinstance(rows.values, Strings):
                bad |= longer
            else:
                extra = np.maximum(sizes - self.full, 0)
                values = rows.values[ranges(rows.offsets[:-1] + self.full, extra)]
                real = values != 0 if role == "mask" else (values >= 0) & (values != self.ignore)
                bad |= Ragged.from_lengths(real, extra).sums(real) > 0
        if bad.any():
            raise self._misfit(role, int(bad.argmax()))

    def tags(self, role: str, classes: ClassSet) -> Tags:
        """Names as they are written where there are no classes, and else checked classes."""
        rows = self.pick(role)
        if not len(rows.values):
            return Tags(rows.with_values(np.zeros(0, np.int32)), classes.names or [])
        if isinstance(rows.values, Strings) and classes.count is None:
            codes, names = rows.values.factorize()
            return Tags(rows.with_values(codes), [name.strip() for name in names.tolist()])
        if role == "label" and not isinstance(rows.values, Strings) and (negative := rows.values < 0).any():
            token = int(negative.argmax())
            raise InputError(
                f"{self.where(role, token)}: the tag is {rows.values[token]}; expected an id from 0. "
                f"If it marks what is not to be scored, pass --ignore-index {rows.values[token]:.0f}.",
                f"--ignore-index {rows.values[token]:.0f}",
            )
        ids = class_ids(rows.values, classes, partial(self.where, role), "tag" if role == "label" else role)
        if classes.names:
            return Tags(rows.with_values(ids), classes.names)
        if classes.count:
            return Tags(rows.with_values(ids), [str(index) for index in range(classes.count)])
        numbers, ids = np.unique(ids, return_inverse=True)
        return Tags(rows.with_values(ids), [str(number) for number in numbers])

    def where(self, role: str, token: int) -> str:
        """The file, and the line or the row and position, of one of the tokens that count."""
        return self.place(role, *self.rows(role).locate(int(self.indices(role)[token])))

    def place(self, role: str, row: int, position: int | None = None) -> str:
        if lines_role(role) not in self.batch:
            return self.batch.where(role, row) + ("" if position is None else f", position {position}")
        lines = self.batch[lines_role(role)]
        line = lines.values[lines.offsets[row] + (position or 0)]
        return f"{value_at(self.batch[path_role(role)], row)}, line {line}"

    def leave_out(self, dropped: Array) -> None:
        """`dropped` flags some of the tokens that count so far."""
        if dropped.any():
            places = ranges(np.zeros_like(self.lengths), self.lengths) if self.places is None else self.places
            kept = Ragged.from_lengths(places, self.lengths).where(~dropped)
            self.places, self.lengths = kept.values, kept.lengths

    def _misfit(self, role: str, row: int) -> InputError:
        size, full, kept = self.rows(role).lengths[row], self.full[row], self.lengths[row]
        other = "length" if "length" in self.batch else self.reference
        theirs = f"the length {full}" if other == "length" else f"{full} {_PLURALS[other]}"
        counted = f", of which {kept} count" if kept != full else ""
        advice = " Expected as many of each."
        if role.endswith("tokens"):
            advice += f" To do without them, pass --{'labels-' * (role != 'tokens')}column tokens=none."
        elif size > full and not is_list(self.batch[role]):
            advice += " If the rest is padding, pass --lengths."
        return InputError(
            f"{self.place(role, row)}: the sequence has {size} {_PLURALS.get(role, 'tokens')}, but "
            f"{self.place(other, row)} has {theirs}{counted}.{advice}",
            "--lengths FILE",
        )


def _axes(rows: Ragged) -> int:
    """The axes of one row."""
    if is_list(rows.values):
        return 1 + _axes(rows.values)
    return 1 if isinstance(rows.values, Strings) else int(rows.values.ndim)


def _is(values: Column, number: int) -> Array:
    if not isinstance(values, Strings):
        return np.asarray(values == number)
    text = Strings.of([str(number)]).values
    found: Array = values.lengths == len(text)
    found[found] = (values.values[values.offsets[:-1][found, None] + np.arange(len(text))] == text).all(
        axis=1
    )
    return found


def differing_tokens(first: Ragged, second: Ragged) -> Ragged:
    """For each sentence, where the tokens are spelt differently; nowhere if their numbers differ."""
    alike = first.lengths == second.lengths
    if not alike.all():
        first, second = (side.where(np.repeat(alike, side.lengths)) for side in (first, second))
    mine, theirs = first.values, second.values
    found = np.zeros(0, np.int64)
    if not (np.array_equal(mine.offsets, theirs.offsets) and np.array_equal(mine.values, theirs.values)):
        differs = mine.lengths != theirs.lengths
        same = np.flatnonzero(~differs)
        mine, theirs = mine[same], theirs[same]
        differs[same] = mine.sums(mine.values != theirs.values) > 0
        found = np.flatnonzero(differs)
    return by_sequence(found, first.offsets)
