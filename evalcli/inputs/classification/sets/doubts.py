"""Other readings that a multi-label classifier's files allow."""

from evalcli.errors import examples
from evalcli.formats.table import ARRAY
from evalcli.inputs.classification.columns import PREDICTION
from evalcli.inputs.classification.doubts import check_first_column
from evalcli.inputs.classification.sets.classes import Held
from evalcli.inputs.classification.wide import find_wide, pattern_of
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import NUMERIC
from evalcli.names import is_usual


def check_sets(resolver: Resolver, predictions: Held, labels: Held, declared: bool) -> None:
    """`declared` says that the classes were listed."""
    pair = predictions, labels
    for held in (held for held in pair if held.width and held.found.kind != "text"):
        check_first_column(resolver, held.found)
    if all(held.names or (held.lists_names and held.kind != "cells") for held in pair):
        resolver.settled.add("class-order")
    if predictions.kind in ("scores", "pairs") and resolver.sources["decision_threshold"] is None:
        _check_own_sets(resolver, predictions)
    if not declared and predictions.found.wide and labels.found.wide:
        _check_left_out(resolver, predictions, labels)
    _check_empty_rows(resolver, pair)
    if all(_may_begin_with_header(resolver, held) for held in pair):
        message = "Both inputs begin with a line 0,1, which was scored. If pandas wrote it as a header,"
        resolver.doubt("header", message, "--read header=yes")


def _check_own_sets(resolver: Resolver, predictions: Held) -> None:
    """They are mostly made at other thresholds than 0.5."""
    side = predictions.found.side
    if side.is_fixed("scores"):
        return
    columns = [field.name for field in side.free() if is_usual(field.name, PREDICTION.usual[:1])]
    if not columns and predictions.found.wide and (wide := find_wide(side, "prediction")):
        columns = [pattern_of(side, "prediction", wide)]
    if columns:
        message = f"The scores were cut at the default threshold, and {columns[0]!r} was not used."
        resolver.doubt("own-prediction", f"{message} To score that,", side.asking("prediction", columns[0]))


def _check_left_out(resolver: Resolver, predictions: Held, labels: Held) -> None:
    """A class whose labels are blank or hold a word would be lost from both sides."""
    ours, theirs = predictions.found.side, labels.found.side
    if ours is theirs or "label" in theirs.overrides:
        return
    spare = [field.name for field in ours.spare() if field.kind in NUMERIC and not field.shape]
    if names := [name for name in spare if theirs.named(name) in theirs.free()]:
        message = f"Both inputs have the columns {examples(names)}, which were not taken for classes."
        resolver.doubt("unused-column", f"{message} To choose the classes,", f"{theirs.flag} label=A,B,C")


def _check_empty_rows(resolver: Resolver, pair: tuple[Held, Held]) -> None:
    """A row whose every cell is empty is passed over, though here it could be one without classes."""
    tables = [held.found.side.table for held in pair]
    chosen = {name for held in pair for name in held.found.chosen}
    bare = all(table.skipped_lines and chosen >= table.fields.keys() for table in tables)
    if bare and all(held.kind == "cells" for held in pair):
        message = f"Lines of {tables[0].name} were passed over ({tables[0].skipped_lines:,}). If they are"
        resolver.doubt("empty-rows", f"{message} samples without classes, give each row an id.")


def _may_begin_with_header(resolver: Resolver, held: Held) -> bool:
    side = held.found.side
    guessed = side.table.choices.get("header", "n")[0] == "no" and "header" not in resolver.given(side.name)
    is_bare = held.width == 2 and list(held.found.chosen) == [ARRAY] and held.found.kind != "text"
    return guessed and is_bare and held.found.head(2).tolist() == [0, 1]
