"""Pairing the rows of tables: on ids where both have them, and else by position."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal, TypeAlias

import numpy as np

from evalcli.doubts import Outcome
from evalcli.errors import InputError, examples
from evalcli.formats.listing import natural_order
from evalcli.formats.table import Content, Plan, Table
from evalcli.inputs import ids
from evalcli.inputs.batch import SLICE
from evalcli.inputs.classes import distinct_texts
from evalcli.inputs.id_columns import choose_ids, declines_ids, share_ids
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import Side, is_id_name
from evalcli.inputs.rows import Paired, RowSource, Sizing
from evalcli.names import folded
from evalcli.result import Evidence

# What the caller has already done: chosen the ids, or also put the rows in line.
Settled: TypeAlias = Literal["ids", "rows"] | None


def open_sides(resolver: Resolver, name: str, *contents: Content) -> tuple[Side, Side]:
    """The side of the predictions, which are the setting `name`, and the labels'. They may be one object."""
    names = [name] + ["labels"] * (resolver.settings.labels is not None)
    for each in names:
        resolver.open(each, *contents)
    if len(names) == 2:
        _settle_headers(resolver, names)
    sides = [resolver.side(each, resolver.tables[each]) for each in names]
    return sides[0], sides[-1]


def _settle_headers(resolver: Resolver, names: Sequence[str]) -> None:
    """Whether a single column begins with a header can show in the other input's length, or its values."""
    tables = [resolver.tables[name] for name in names]
    if not any(table.first_line for table in tables):
        return
    opposites = ["no" if table.choices.get("header", "n")[0] == "yes" else "yes" for table in tables]
    for name, table, other, opposite in zip(names, tables, tables[::-1], opposites, strict=True):
        gained = len(table.files) * (1 if opposite == "no" else -1)
        if table.first_line and other.count_rows() - table.count_rows() == gained:
            resolver.open(name, header=opposite)
            return
    lines = [table.first_line or "" for table in tables]
    if not all(lines) or tables[0].count_rows() != tables[1].count_rows():
        return
    if lines == ["0", "0"]:
        if tables[0].files[0].ending == ".csv":
            message = "Both inputs begin with a line 0, which was scored. If pandas wrote it as a header,"
            resolver.doubt("header", message, "--read header=yes")
        return
    below = set[str]()
    for table, opposite in zip(tables, opposites, strict=True):
        below |= distinct_texts(table, list(table.fields)[:1], start=int(opposite == "yes"))
    if below.isdisjoint(lines):
        read, remedy = "headers" if opposites[0] == "no" else "values", f"--read header={opposites[0]}"
        message = f"The first lines, {examples(lines)}, occur only there, and were read as {read}."
        resolver.doubt("header", f"{message} If that is wrong,", remedy)
    elif opposites == ["no", "no"]:
        for name in names:
            resolver.open(name, header="no")


def unequal_rows(first: Table, second: Table) -> InputError:
    """In CoNLL a lost or extra blank line shifts every later sentence, so the first that differs is named."""
    for pair in zip_longest(*map(_sentence_lines, (first, second))) if first.conll and second.conll else ():
        if None in pair or pair[0][1] != pair[1][1]:
            counts = " but ".join(
                f"{table.name} has {table.count_rows():,} sentences" for table in (first, second)
            )
            places = [f"{sentence[1]} tokens at {sentence[0]}" if sentence else "none" for sentence in pair]
            return InputError(f"{counts}. The first to differ has {places[0]}, against {places[1]}.")
    turned = any(field.shape == (second.count_rows(),) for field in first.fields.values())
    counts = f"{first.name} has {first.count_rows():,} rows but {second.name} has {second.count_rows():,}"
    advice = " It looks transposed: save a row for each sample." * turned
    return InputError(f"{counts}; they are paired by position, so expected as many in each.{advice}")


def _sentence_lines(table: Table) -> Iterator[tuple[str, int]]:
    from evalcli.formats.conll.table import LINES, PATH

    for read in (piece.load() for piece in table.pieces([LINES, PATH], Plan())):
        for path, lines in zip(read[PATH].tolist(), read[LINES].tolist(), strict=True):
            yield f"{path}, line {lines[0]}", len(lines)


def pair_rows(
    resolver: Resolver, sides: Sequence[Side], sizing: Sizing, settled: Settled = None
) -> RowSource:
    """The roles chosen in `sides`, with their ids and the columns to slice on."""
    first, *others = sides = list(dict.fromkeys(sides))
    for side in sides:
        if side.table.rows == 0:
            raise InputError(f"{side.table.name} has no rows.")
    if not settled:
        choose_ids([side for side in sides if side.flag])
    for side in sides:
        side.check_overrides()
    joined = [side for side in others if "id" in side.chosen and "id" in first.chosen]
    partners = dict.fromkeys(joined, first)
    if weights := next((side for side in others if side.name == "weights"), None):
        in_line = (side for side in sides if side.flag and side not in joined)
        if partner := next((side for side in in_line if share_ids(side, weights)), None):
            partners[weights] = partner
        joined = list(partners)
    _order_files(resolver, [side for side in sides if side not in joined and settled != "rows"])
    if listed := resolver.take_listed():
        listed.restrict(sides)
    strict, dropped = getattr(resolver.settings, "on_duplicate", "") == "error", np.zeros(0, np.int64)
    for side in (side for side in sides if "id" in side.chosen):
        if len(repeated := ids.repeats(side, side.column("id").name)) and strict:
            error = ids.repeated_error(side, side.column("id").name, repeated)
            if getattr(resolver.settings, "multi_label", False):
                raise InputError(f"{error} If each row is one of a sample's classes, group them into a list.")
            raise error
        dropped = dropped if side in joined else np.union1d(dropped, repeated)
    joins = {side: ids.join(resolver, partner, side) for side, partner in partners.items()}
    for side in others:
        if side not in joined and len({first.table.rows, side.table.rows} - {None}) > 1:
            raise unequal_rows(first.table, side.table)
        if side is weights:
            _note_weights(resolver, side, side in joined, any(rows is not None for rows in joins.values()))
        elif side in joined:
            _note_join(resolver, (first, side), joins[side] is not None)
        elif side.flag and settled != "rows":
            _note_positions(resolver, (first, side))
    for name in resolver.by:
        for side, field in [(side, field) for side in sides if (field := side.named(name))][:1]:
            side.table.per_sample(field.name)
            side.bind(SLICE + name, field.name, "flag")
            resolver.carried.add(name)
    paired = [Paired(side.table, dict(side.chosen), joins.get(side)) for side in sides]
    return RowSource(paired, None if strict else dropped, sizing, unequal_rows)


def _note_weights(resolver: Resolver, side: Side, joined: bool, reordered: bool) -> None:
    """`reordered` says that the labels' rows are in another order than the predictions'."""
    if not joined and reordered:
        raise InputError(
            f"{side.table.name} has no ids, and the predictions and the labels are in different orders, so "
            "it could follow either. Save the ids beside the weights, or the weights in either table, for "
            "--column weight=NAME."
        )
    by: Evidence = "name" if joined else "default"
    resolver.decide(side.name, "pairing", "by id" if joined else "by position", by, "--column id=NAME")
    numbers = (field.name for field in side.scalars("int") if field.is_index or is_id_name(field.name))
    keys = [field.name for field in side.scalars("text")] + [
        name for name in numbers if ids.looks_shuffled(side, name)
    ]
    if keys and not joined:
        message = (
            f"The weights were paired by position: no other input has the values of their column {keys[0]!r}."
        )
        resolver.doubt("row-order", message)


def _order_files(resolver: Resolver, by_position: Sequence[Side]) -> None:
    """Against a single file, batch_10 must follow batch_9, which in name order it does not."""
    usual = "name" if all(len(side.table.files) > 1 for side in by_position) else "number"
    for side in by_position:
        table, asked = side.table, resolver.given(side.name).get("order")
        if table.format == "images" or (files := natural_order(table.files)) == list(table.files):
            continue
        order, overrule = asked or usual, f"--read {side.name}.order="
        by: Evidence = "flag" if asked else "default"
        resolver.decide(side.name, "files in order of", order, by, f"{overrule}name|number", overrule + order)
        side.table = table.ordered(files) if order == "number" else table
        if order == "number" and not asked:
            message = "A folder was paired with one file by the numbers in its files' names: 9 before 10."
            resolver.warnings.append(message)
            resolver.doubt("row-order", f"{message} For 10 before 9,", f"{overrule}name", "poor")


def _note_join(resolver: Resolver, pair: Sequence[Side], reordered: bool) -> None:
    """Row numbers that were given out afresh on one side look like ids, and are none."""
    asked, fields = any("id" in side.overrides for side in pair), [side.column("id") for side in pair]
    resolver.decide("", "pairing", "by id", "flag" if asked else "name", "--column id=none")
    if reordered and not asked and sum(ids.rises(side, side.column("id").name) for side in pair) == 1:
        indexes = all(field.is_index or folded(field.name) == "index" for field in fields)
        joined = "the data frames' indexes" if indexes else f"{fields[0].name!r}, with a poor result"
        message = f"The rows were joined on {joined}, and only one side is shuffled."
        outcomes: list[Outcome] = [] if indexes else ["poor"]
        resolver.doubt("row-order", f"{message} If both are in one order,", "--column id=none", *outcomes)


def _note_positions(resolver: Resolver, pair: Sequence[Side]) -> None:
    asked = any("id" in side.overrides for side in pair)
    pin = " ".join(side.asking("id", "none") for side in pair if "id" not in side.chosen)
    resolver.decide("", "pairing", "by position", "flag" if asked else "default", "--column id=NAME", pin)
    fields = ((side, field) for side in pair for field in side.table.fields.values() if not field.shape)
    keys = (
        (side, field.name) for side, field in fields if field.is_index or field.name == side.chosen.get("id")
    )
    if not any(map(declines_ids, pair)) and any(ids.looks_shuffled(*key) for key in keys):
        message = (
            "Only one of the predictions and the labels has ids, and they are not in order. The rows were"
        )
        resolver.doubt("row-order", f"{message} paired by position. If that is right,", "--column id=none")
