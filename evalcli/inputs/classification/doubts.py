"""Columns that pass for one thing by their names, while their values or their neighbours say another."""

import re

import numpy as np

from evalcli.columns import Column, innermost, to_host, value_at
from evalcli.doubts import Name
from evalcli.errors import InputError, examples
from evalcli.formats.table import ARRAY, Field, Plan
from evalcli.inputs.classification.columns import LABEL
from evalcli.inputs.classification.found import Found
from evalcli.inputs.classification.ranked import is_ranking
from evalcli.inputs.classification.wide import add_up
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import NUMERIC, Side, axes_of
from evalcli.inputs.rows import RowSource
from evalcli.kernels.digest import digest
from evalcli.names import is_usual
from evalcli.ragged import Array, Strings

CERTAIN = 16  # rows: a pattern that is a doubt in fewer is an error in so many
HEAD_VALUES = 1 << 15


def _object(resolver: Resolver, found: Found, name: Name, message: str, remedy: str) -> None:
    if found.side.table.count_rows() >= CERTAIN:
        raise InputError(f"{found.name}: {message}")
    resolver.doubt(name, f"{found.name}: {message}", remedy)


def _first_values(side: Side, field: Field) -> set[object]:
    return set(side.head(field.name, 256).tolist())


def _scalars(side: Side) -> list[Field]:
    spare = set(side.spare())
    return [
        field
        for field in side.scalars(*NUMERIC, "text")
        if field in spare and side.table.has_rows(field.name)
    ]


def check_one_score(resolver: Resolver, scores: Found) -> None:
    """The confidence in one of two classes is never below 0.5, unlike the probability of class 1."""
    side, (name,) = scores.side, scores.chosen
    pieces = (to_host(innermost(piece.load()[name])) for piece in side.table.pieces([name], Plan(1 << 16)))
    if not all(((values >= 0.5) & (values <= 1)).all() for values in pieces):
        return None
    spare = [field.name for field in _scalars(side) if len(_first_values(side, field)) <= 2]
    if spare and "scores" not in side.overrides:
        message = (
            f"{name!r} is never below 0.5, as the confidence in a predicted class would be. If that class is "
            f"among {examples(spare)}, pass --column prediction=NAME; if the scores are the probability of "
            "class 1, --decision-threshold 0.5."
        )
        return _object(resolver, scores, "one-score", message, side.asking("prediction", spare[0]))
    message = "The scores were read as the probability of class 1, and are all 0.5 or more. If they are"
    return resolver.doubt(
        "one-score", f"{message} the confidence in a predicted class,", "--column prediction=NAME"
    )


def check_scores(resolver: Resolver, scores: Found, named: bool) -> None:
    """A score for each class may be something else. `named` says that the labels can confirm the classes."""
    side, chosen = scores.side, ",".join(scores.chosen)
    if chosen == ARRAY:
        if side.table.files and scores.shape[-1]:  # an array in memory may be on a GPU, and is not copied
            _check_array(resolver, scores, scores.shape[-1])
    elif classes := _ranked_classes(scores):
        raise InputError(
            f"{scores.name}: the scores fall along each row, so they may belong to the classes in "
            f"{classes!r}, best first. If so, pass --column prediction={classes}"
            f"{'' if scores.wide else ' --ranked'}; if they are in class order, --column scores={chosen}."
        )
    elif scores.wide and len(scores.chosen) == 2 and not (named or scores.wide.numbered):
        head = scores.head(512)
        if head.min() >= 0 and head.max() <= 1 and not add_up(side, scores.chosen):
            message = (
                f"{examples(scores.chosen)} do not add up to 1, so they may be two models rather than two "
                f"classes. Choose one with --column scores=NAME, or both with scores={chosen}."
            )
            _object(resolver, scores, "one-score", message, side.asking("scores", scores.chosen[0]))


def _check_array(resolver: Resolver, scores: Found, width: int) -> None:
    """Ids in front of the scores, or labels behind them, would count as one more class."""
    if width < 3 or len(head := scores.head(HEAD_VALUES)) % width:
        return
    rows = head.reshape(-1, width)
    whole = (rows == np.floor(rows)) & (rows >= 0)
    for place, which in ((0, "first"), (-1, "last")):
        if whole[:, place].all() and np.ptp(rows[:, place]) and whole[:, 1:-1].mean() < 0.05:
            message = (
                f"its {which} column holds whole numbers, such as {rows[0, place]:.0f}, as ids or labels "
                "would, and the others do not. Save the scores alone, or under a header that names each "
                f"column. If it is a class's score, pass --column scores={ARRAY}."
            )
            _object(resolver, scores, "unused-column", message, f"--column scores={ARRAY}")
    if whole.all() and np.diff(np.sort(rows)).all():
        message = "The predictions were read as scores, but each row holds distinct whole numbers."
        resolver.doubt("ranked", f"{message} If they are class ids, best first,", "--ranked")


def _ranked_classes(scores: Found) -> str | None:
    """The column that lists the classes of falling scores: a list as long, or class_1 beside score_1."""
    side = scores.side
    spare = [field for field in side.free() if field.kind in ("int", "text")]
    if not scores.wide:
        own = side.table.fields[scores.chosen[0]]
        lists = (field for field in spare if axes_of(field) == axes_of(own) == 1 and field.name != own.name)
        return next((field.name for field in lists if is_ranking(side, field, own)), None)
    if not scores.wide.numbered:
        return None
    for field in spare:
        places = [side.named(re.sub("[0-9]+", number, field.name)) for number in scores.wide.names]
        if places[0] == field and len(set(places)) == len(places) and all(place in spare for place in places):
            pieces = (piece.load() for piece in side.table.pieces(scores.chosen, Plan()))
            steps = (np.diff([to_host(read[name]) for name in scores.chosen], axis=0) for read in pieces)
            if all((step <= 0).all() for step in steps):
                return field.name
    return None


def check_first_column(resolver: Resolver, found: Found) -> None:
    """In a file without a header, whole numbers that never repeat may be ids."""
    side, bare = found.side, list(found.chosen) == [ARRAY] and found.kind != "text" and len(found.shape) == 1
    if bare and "header" in side.table.choices and "ids" not in resolver.given(side.name):
        first = found.head(HEAD_VALUES)[:: found.shape[0]]
        if len(set(first)) == len(first) > 2 and (first == np.floor(first)).all() and found.shape[0]:
            message = f"{found.name} has no header, and its first column never repeats. If it holds ids,"
            resolver.doubt("header", message, f"--read {side.name}.ids=yes")


def check_other_labels(resolver: Resolver, found: Found, labels: Found) -> None:
    """If the result is perfect or no better than chance, a spare column of the same classes is suspect."""
    side = found.side
    if found.shape or labels.shape or found.role in (*side.overrides, "scores") or not _scalars(side):
        return
    classes = _first_values(labels.side, labels.side.column("label"))
    values = {
        field.name: _first_values(side, field) for field in _scalars(side) if field.name not in resolver.by
    }
    if alike := [
        name for name, own in values.items() if 2 * len(own & classes) > max(len(own), len(classes))
    ]:
        message = (
            f"Column {found.chosen[0]!r} was taken as the {found.role}, but {examples(alike)} could be too, "
            f"and the result is perfect or no better than chance. For {alike[0]!r},"
        )
        resolver.doubt("unused-column", message, side.asking(found.role, alike[0]), "perfect", "poor")


def check_own_labels(resolver: Resolver, source: RowSource, predictions: Found, labels: Found) -> None:
    """A column of the predictions that is named as labels are must be either the truth or the prediction."""
    side = predictions.side
    for field in () if labels.wide or labels.side.column("label").shape else side.table.fields.values():
        if field.shape or not LABEL.fits(field) or (field.kind == "text") != (labels.kind == "text"):
            continue
        if field.name == side.chosen.get("prediction") and is_usual(field.name, LABEL.usual):
            spare = [other.name for other in side.spare()]
            if spare and "prediction" not in side.overrides and not _differences(source, field, labels):
                message = (
                    f"column {field.name!r} equals the labels in every row, so it may be the truth and not "
                    f"the prediction. If that is among {examples(spare)}, pass --column prediction=NAME or "
                    f"scores=NAME; if the model is never wrong, --column prediction={field.name}."
                )
                _object(resolver, predictions, "own-labels", message, side.asking("prediction", spare[0]))
        elif field in side.free() and is_usual(field.name, LABEL.usual[:1]):
            message = f"The predictions' own column {field.name!r} disagrees with --labels in"
            advice = "--labels was used: check that both describe the same samples, in the same order."
            if where := _differences(source, field, labels):
                resolver.doubt("own-labels", f"{message} {where}. {advice}")


def _differences(source: RowSource, own: Field, labels: Found) -> str:
    """How many rows differ, of how many, and the first of them; empty if none does."""
    count, rows, example = 0, 0, ""
    for first, second in source.side_by_side(own.name, labels.chosen[0]):
        unequal = np.flatnonzero(_unequal(to_host(first), to_host(second)))
        for row in unequal[: not count].tolist():
            example = (
                f"first in row {rows + row:,}: {value_at(first, row)!r} against {value_at(second, row)!r}"
            )
        count, rows = count + len(unequal), rows + len(first)
    return example and f"{count:,} of {rows:,} rows, {example}"


def _unequal(first: Column, second: Column) -> Array:
    """A missing label contradicts nothing."""
    if isinstance(first, Strings):
        return np.asarray((digest(first) != digest(second)) & (first.lengths > 0) & (second.lengths > 0))
    return np.asarray((first != second) & (first == first) & (second == second))
