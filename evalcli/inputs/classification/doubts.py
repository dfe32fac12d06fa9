"""Columns that pass for scores by their names, but whose values say otherwise."""

import re

import numpy as np

from evalcli.columns import to_host
from evalcli.errors import InputError, examples
from evalcli.formats.table import ARRAY, Field, Plan
from evalcli.inputs.classification.columns import add_up
from evalcli.inputs.classification.found import Found
from evalcli.inputs.classification.ranked import is_ranking
from evalcli.inputs.roles import NUMERIC, PREDICTION_NAMES, Side, is_id_name, is_usual, rank
from evalcli.ragged import Array

ENOUGH = 16  # rows; in fewer, any pattern can be chance
HEAD_VALUES = 1 << 15


def check_one_score(scores: Found) -> list[str]:
    """The confidence in one of two classes is never below 0.5, unlike the probability of class 1."""
    side = scores.side
    if len(head := scores.head(256)) < ENOUGH or not head.min() >= 0.5:
        return []
    if not all((to_host(values) >= 0.5).all() for values in scores.values()):
        return []
    spare = (
        []
        if "scores" in side.overrides
        else [field.name for field in side.free() if _is_two_valued(side, field)]
    )
    if spare:
        raise InputError(
            f"{scores.name}: {scores.chosen[0]!r} is never below 0.5, as the confidence in a predicted class "
            f"would be. If that class is among {examples(spare)}, pass --column prediction=NAME; if the "
            "scores are the probability of class 1, --decision-threshold 0.5."
        )
    return [
        "The scores were read as the probability of class 1, and are all 0.5 or more. If they are the "
        "confidence in a predicted class, name that class's column with --column prediction=NAME."
    ]


def _is_two_valued(side: Side, field: Field) -> bool:
    if field.shape or field.kind not in (*NUMERIC, "text") or is_id_name(field.name):
        return False
    return len(set(to_host(side.table.read([field.name], 256)[field.name]).tolist())) == 2


def check_scores(scores: Found, named: bool) -> None:
    """Refuse what may not be a score for each class. `named` says that the labels can confirm the classes."""
    side = scores.side
    if "scores" in side.overrides:
        return
    if _is_array_file(scores):
        _refuse_stray_column(scores)
    elif classes := _ranked_classes(scores):
        raise InputError(
            f"{scores.name}: the scores fall along each row, so they may belong to the classes in "
            f"{classes!r}, best first. If so, pass --column "
            f"prediction={classes}{'' if scores.wide else ' --ranked'}; if they are in class order, --column "
            f"scores={','.join(scores.chosen)}."
        )
    elif scores.wide and not (named or scores.wide.numbered) and _are_rivals(scores):
        raise InputError(
            f"{scores.name}: {examples(scores.chosen)} do not add up to 1, so they may be two models rather "
            "than two classes. Choose one with --column scores=NAME, or both with "
            f"scores={','.join(scores.chosen)}."
        )


def _is_array_file(scores: Found) -> bool:
    """Not an array in memory, which may be on a GPU and is then not copied to be looked at."""
    return list(scores.chosen) == [ARRAY] and bool(scores.side.table.files)


def _refuse_stray_column(scores: Found) -> None:
    """Ids in front of the scores, or labels behind them, would count as one more class."""
    head, width = scores.head(HEAD_VALUES), scores.shape[-1]
    if not width or width < 3 or len(head) % width or len(head) < ENOUGH * width:
        return
    rows = head.reshape(-1, width)
    whole = (rows == np.floor(rows)) & (rows >= 0)
    for place, which in ((0, "first"), (-1, "last")):
        if (
            whole[:, place].all()
            and rows[:, place].min() < rows[:, place].max()
            and whole[:, 1:-1].mean() < 0.05
        ):
            raise InputError(
                f"{scores.name}: its {which} column holds whole numbers, such as {rows[0, place]:.0f}, as "
                "ids or labels would, and the others do not. Save the scores alone, or under a header that "
                f"names each column. If it is a class's score, pass --column scores={ARRAY}."
            )


def _ranked_classes(scores: Found) -> str | None:
    """The column that lists the classes of falling scores: a list as long, or class_1 beside score_1."""
    side = scores.side
    spare = [field for field in side.free() if field.kind in ("int", "text")]
    if not scores.wide:
        own = side.table.fields[scores.chosen[0]]
        lists = (field for field in spare if rank(field) == rank(own) == 1 and field.name != own.name)
        return next((field.name for field in lists if is_ranking(side, field, own)), None)
    if not scores.wide.numbered:
        return None
    for field in spare:
        twins = [side.named(re.sub("[0-9]+", number, field.name)) for number in scores.wide.names]
        if twins[0] == field and len(set(twins)) == len(twins) and all(twin in spare for twin in twins):
            pieces = (piece.load() for piece in side.table.pieces(scores.chosen, Plan()))
            if all(
                (np.diff([to_host(read[name]) for name in scores.chosen], axis=0) <= 0).all()
                for read in pieces
            ):
                return field.name
    return None


def _are_rivals(scores: Found) -> bool:
    """Whether two columns are each a probability, and not of each other's opposite."""
    if len(scores.chosen) != 2:
        return False
    head = scores.head(512)
    in_range = len(head) >= 2 * ENOUGH and head.min() >= 0 and head.max() <= 1
    return bool(in_range) and not add_up(scores.side, scores.chosen)


def check_matrix(scores: Found) -> list[str]:
    """Warnings about a matrix that is read as scores."""
    side, width = scores.side, scores.shape[-1]
    if not width or scores.kind != "float" or "scores" in side.overrides:
        return []
    own = [field for field in side.free() if is_usual(field.name, PREDICTION_NAMES) and not field.shape]
    if not (own or _is_array_file(scores)) or len(head := scores.head(HEAD_VALUES)) % width:
        return []
    rows = head.reshape(width, -1).T if scores.wide else head.reshape(-1, width)
    if own:
        return _check_own_prediction(scores, rows, own[0].name)
    if len(rows) < ENOUGH or width < 3 or not ((rows == np.floor(rows)) & (rows >= 0)).all():
        return []
    if not np.diff(np.sort(rows)).all():
        return []
    return [
        "The predictions were read as scores, but each row holds distinct whole numbers. If they are class "
        "ids, best first, pass --ranked; if not, --no-ranked."
    ]


def _check_own_prediction(scores: Found, rows: Array, column: str) -> list[str]:
    """A predicted class that was saved beside the scores should be their best."""
    names = scores.wide.names if scores.wide else list(map(str, range(rows.shape[1])))
    places = {name: place for place, name in enumerate(names)}
    predicted = to_host(scores.side.table.read([column], len(rows))[column]).tolist()
    for row, value in enumerate(predicted):
        place = places.get(str(value).removesuffix(".0"))
        if place is not None and rows[row, place] < rows[row].max():
            return [
                f"The scores were used, but column {column!r} is not always their best class: it is "
                f"{value!r} in row {row:,}. To score that column, pass --column prediction={column}."
            ]
    return []


def check_flags(predictions: Found, labels: Found) -> list[str]:
    """Equally long rows of 0 and 1 are more often multi-label rows than sequences."""
    if None in predictions.shape or "text" in (predictions.kind, labels.kind):
        return []
    if not all(np.isin(found.head(HEAD_VALUES), (0, 1)).all() for found in (predictions, labels)):
        return []
    return [
        "Each row of 0s and 1s was read as a sequence, and scored entry by entry. If the rows are "
        "multi-label, top1 is the share of right entries, not of right rows."
    ]
