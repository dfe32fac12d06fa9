"""Label Studio keeps several annotations and predictions for a task. One of each is scored."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from evalcli.columns import Column, as_ragged, as_strings, value_at
from evalcli.errors import InputError, examples
from evalcli.formats.table import Plan, Table
from evalcli.inputs.entities.layouts import EntityList
from evalcli.ragged import Array, Ragged
from evalcli.samples import Where

_AUTHORS = {"annotator": ("completed_by", "completed_by.id"), "model": ("model_version",)}


class Versions(Struct, frozen=True):
    """How to choose among those of a task."""

    key: str  # of --read
    wanted: str | None  # first, last or an author, in lower case
    columns: Mapping[str, str]  # `all`, and any of was_cancelled, ground_truth and author

    @classmethod
    def of(cls, table: Table, found: EntityList, given: Mapping[str, str]) -> "Versions | None":
        """None for any other layout."""
        first = next(iter(found.columns.values()))
        if found.form != "results" and not (found.form == "empty" and first == f"{found.name}.result"):
            return None
        key = "model" if found.standing == "prediction" else "annotator"
        keys = [("was_cancelled",) * 2, ("ground_truth",) * 2, *(("author", name) for name in _AUTHORS[key])]
        columns = {role: column for role, name in keys if (column := f"{found.name}.{name}") in table.fields}
        return cls(key, given.get(key), columns | {"all": first})

    def chosen(self, read: Mapping[str, Column], where: Where) -> Array:
        """Each task's place among all the tasks' versions, or -1. `read` has the keys of `columns`."""
        every = as_ragged(read["all"])
        places = every.with_values(np.arange(len(every.values)))

        def flags(role: str) -> Array:
            return (
                np.asarray(as_ragged(read[role]).values == 1)
                if role in read
                else np.zeros(len(every.values), bool)
            )

        authors = (
            as_strings(as_ragged(read["author"]).values).tolist()
            if "author" in read
            else [""] * len(every.values)
        )
        left = places.where(~flags("was_cancelled"))
        if self.wanted not in (None, "first", "last"):
            left = left.where(
                np.array([author.lower() == self.wanted for author in authors], bool)[left.values]
            )
        elif self.wanted is None:
            is_truth = flags("ground_truth")[left.values]
            left = left.where(is_truth | np.repeat(left.sums(is_truth) == 0, left.lengths))
        if self.wanted is None and (several := left.lengths > 1).any():
            raise self._several(
                where(row := int(several.argmax())), [authors[at] for at in value_at(left, row)]
            )
        ends = left.offsets[:-1] if self.wanted == "first" else left.offsets[1:] - 1
        return np.where(left.lengths > 0, np.append(left.values, -1)[ends], -1)

    def lacking(self, table: Table) -> Array:
        """Flags the tasks that have none to choose."""
        parts, start = [np.zeros(0, bool)], 0
        for read in (piece.load() for piece in table.pieces(list(self.columns.values()), Plan())):
            own = {key: read[column] for key, column in self.columns.items()}
            parts.append(self.chosen(own, lambda row: table.locate(start + row)) < 0)  # noqa: B023
            start += len(parts[-1])
        if (flags := np.concatenate(parts)).all() and self.wanted:
            raise InputError(
                f"--read {self.key}={self.wanted}: no task in {table.name} has one by that name."
            )
        return flags

    def _several(self, place: str, authors: list[str]) -> InputError:
        what = "predictions" if self.key == "model" else "annotations"
        named = f", or one of {examples(dict.fromkeys(authors))}" if all(authors) else ""
        return InputError(
            f"{place}: the task has {len(authors)} {what}. Choose with --read {self.key}=first or "
            f"last{named}.",
            f"--read {self.key}=last",
        )


def of_version(column: Column, chosen: Array) -> Ragged:
    """For each task, the results of its chosen version."""
    results = as_ragged(as_ragged(column).values)[chosen[chosen >= 0]]
    lengths = np.zeros(len(chosen), np.int64)
    lengths[chosen >= 0] = results.lengths
    return Ragged.from_lengths(results.values, lengths)
