"""What a classifier's columns mean: scores, ranks or classes; and rows or sequences."""

from typing import Literal, NamedTuple

import numpy as np

from evalcli import limits
from evalcli.columns import is_list
from evalcli.errors import InputError
from evalcli.inputs.classification.found import Found
from evalcli.inputs.shapes import HEAD_ROWS
from evalcli.options import flag
from evalcli.settings.accuracy import AccuracySettings

Kind = Literal["scores", "binary", "ranked", "pairs", "class"]


class Layout(NamedTuple):
    kind: Kind
    role: str  # of the predictions' column
    width: int = 1  # values for each row or token
    sequential: bool = False
    one_hot: int = 0  # the width of one-hot labels

    @property
    def has_scores(self) -> bool:
        return self.kind in ("scores", "binary")


def find_kind(predictions: Found, labels: Found, ranked: bool | None, settings: AccuracySettings) -> Kind:
    axes, label_axes = len(predictions.shape), len(labels.shape)
    numbers = predictions.kind != "text"
    picks_one = settings.has_threshold or settings.positive_class is not None
    if picks_one and numbers and not ranked and _is_pair(predictions, labels):
        return "binary"
    if settings.has_threshold and (axes > label_axes or not numbers):
        raise not_binary(next(iter(settings.goals), "decision_threshold"), predictions)
    if settings.has_threshold:
        return "binary"
    if not axes and settings.auc and numbers and not _holds_classes(predictions, labels):
        return "binary"
    if not axes:
        is_score = predictions.role == "scores" or (
            predictions.kind == "float" and not predictions.is_whole()
        )
        return "binary" if is_score and not ranked else "class"
    if ranked is not None:
        if predictions.kind == "text" and not ranked:
            raise InputError(f"{predictions.name} holds names, which --no-ranked cannot read as scores.")
        return "ranked" if ranked else "scores"
    alike = axes == label_axes and not labels.wide and not _looks_one_hot(labels)
    if alike and (predictions.kind != "float" or (axes == 1 and predictions.is_whole())):
        return "class"
    if predictions.kind == "float":
        return "scores"
    if predictions.kind == "text":
        return "ranked"
    raise InputError(
        f"{predictions.name} holds a matrix of integers. Pass --ranked if they are class ids, best first, "
        "or --no-ranked if they are scores, votes or one-hot rows.",
        "--ranked",
        "--no-ranked",
    )


def not_binary(setting: str, predictions: Found) -> InputError:
    wanted = "one score a row, or the scores of two classes"
    return InputError(f"{flag(setting)} is for {wanted}, which {predictions.name} does not hold.")


def _is_pair(predictions: Found, labels: Found) -> bool:
    return predictions.shape[-1:] == (2,) and (
        len(predictions.shape) > len(labels.shape) or bool(labels.wide)
    )


def _holds_classes(predictions: Found, labels: Found) -> bool:
    """Whole numbers are scores, such as grades, only if the labels are two classes and they are more."""
    return predictions.is_whole() and (len(predictions.texts()) <= 2 or len(labels.texts() - {"-100"}) > 2)


def _looks_one_hot(labels: Found) -> bool:
    if labels.kind == "text" or not labels.shape[-1]:
        return False
    head = labels.head()
    if len(head) % labels.shape[-1]:
        return False
    ones = head.reshape(-1, labels.shape[-1]).sum(1)  # none in a row without a label
    return bool(np.isin(head, (0, 1)).all() and (ones <= 1).all() and 4 * ones.sum() > 3 * len(ones))


def find_layout(kind: Kind, predictions: Found, labels: Found) -> Layout:
    outer, width, one_hot = predictions.shape, 1, 0
    if (kind not in ("class", "binary") and outer) or (kind == "binary" and _is_pair(predictions, labels)):
        width, outer = _commonest_width(predictions) if outer[-1] is None else outer[-1], outer[:-1]
    if len(labels.shape) == len(outer) + 1 and labels.kind != "text":
        one_hot = labels.shape[-1] or 0
    mismatched = kind == "scores" and one_hot not in (0, width) and not labels.wide
    if len(outer) > 1 or mismatched or (len(labels.shape) != len(outer) and not one_hot):
        raise InputError(
            f"{predictions.name} has predictions of shape {_shape(predictions)} and {labels.name} labels of "
            f"shape {_shape(labels)}. Expected scores (rows, classes) with labels (rows), or (rows, tokens, "
            "classes) with (rows, tokens); labels may also be one-hot."
        )
    if kind == "scores" and not width:
        raise InputError(f"{predictions.name}: its rows hold no scores.")
    limits.check(width, limits.CLASSES, "classes", predictions.name)
    return Layout(kind, predictions.role, width, bool(outer), one_hot)


def _commonest_width(predictions: Found) -> int:
    """Of lists that should be equally long, so that the error names a row that stands out."""
    column = predictions.side.head(predictions.chosen[0], HEAD_ROWS)
    while is_list(column.values):
        column = column.values
    return int(np.bincount(column.lengths, minlength=1).argmax())


def _shape(found: Found) -> str:
    return f"({', '.join(['rows', *('varying' if size is None else str(size) for size in found.shape)])})"
