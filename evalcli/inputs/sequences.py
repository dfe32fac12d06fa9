"""Which rows make up a sequence, and how long each is. Every command that has sequences decides it here."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from evalcli.errors import InputError
from evalcli.formats.location import Location
from evalcli.formats.table import ARRAY, Table
from evalcli.formats.token_rows import OneSequence, TokenRows, by_key
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import ID, LENGTH, Role, Side
from evalcli.inputs.shapes import checked_lengths
from evalcli.names import SENTENCE_NAMES, is_usual
from evalcli.ragged import Array, offsets_of


def as_sequences(resolver: Resolver, side: Side, axes: int) -> None:
    """Make a side's rows sequences with `axes` axes.

    Rows with one fewer are tokens, grouped by a sentence column or by --lengths, or else one sequence a file.
    """
    table, fields = side.table, side.table.fields.values()
    if max((len(field.shape) for field in fields), default=axes) != axes - 1 or table.rows == 0:
        return
    keys = [field.name for group in SENTENCE_NAMES for field in fields if is_usual(field.name, [group])]
    keys = [name for name in keys if ID.fits(table.fields[name])]
    decide = partial(resolver.decide, side.name, "sequences", flag="--lengths FILE")
    lengths = side.flag and len(table.files) <= 1 and getattr(resolver.settings, "lengths", None) is not None
    if keys:
        side.table = by_key(table, keys[0])
        decide(f"runs of {keys[0]}", "name")
    elif list(table.fields) != [ARRAY]:
        return
    elif lengths and (given := resolver.extra("lengths")).table.count_rows() > 1:
        side.table = TokenRows(table, covering_offsets(given, table))
        decide("end to end", "flag")
    elif (listing := resolver.listing(side.name)) and listing.several:
        from evalcli.formats.folder import FolderTable

        assert isinstance(table, FolderTable)
        side.table = FolderTable(listing, partial(_named_sequence, table.open_file))
        decide("one in each file", "default")
    else:
        side.table = OneSequence(table)
        decide("one", "default")


def _named_sequence(open_file: Callable[[Location], Table], file: Location) -> Table:
    return OneSequence(open_file(file), named=True)


def covering_offsets(lengths: Side, table: Table) -> Array:
    """Where each sequence starts in a table that holds their tokens end to end."""
    column, rows = lengths.head(lengths.require(LENGTH).name), table.count_rows()
    offsets = offsets_of(checked_lengths(column, np.full(len(column), rows), lengths.table.locate))
    if offsets[-1] != rows:
        raise InputError(
            f"{table.name} has a row for each of {rows:,} tokens, but the lengths in {lengths.table.name} "
            f"add up to {offsets[-1]:,}."
        )
    return offsets


def find_extent(resolver: Resolver, sides: Sequence[Side], setting: str, role: Role) -> list[Side]:
    """The further input that gives the lengths or the mask; none if a column of the sides is to."""
    if getattr(resolver.settings, setting) is None:
        asked = [side for side in sides if role.name in side.overrides]
        any(side.find(role) for side in asked or sides)
        return []
    extra = resolver.extra(setting)
    if role is not LENGTH:
        as_sequences(resolver, extra, 1)
    extra.require(role)
    return [extra]


def doubt_offsets(resolver: Resolver, side: Side, role: str) -> None:
    """Entities' types are no tags: whether they are right depends on the offsets beside them."""
    parent = str(side.chosen.get(role)).rpartition(".")[0]
    paths = [field.name.rpartition(".") for field in side.free() if field.shape]
    leaves = {leaf.lower().partition("_")[0] for own, _, leaf in paths if own == parent}
    if leaves & {"start", "starts", "begin"} and leaves & {"end", "ends"}:
        advice = (
            "pass --match offsets and no --scheme"
            if resolver.command == "span-f1"
            else "use `evalcli span-f1`"
        )
        message = f"{side.table.name} holds offsets beside its {role}s, which were not used."
        resolver.doubt("offsets", f"{message} To score entities by them, {advice}.")
