"""What a classifier's columns mean: scores, ranks or classes; rows or sequences; and which classes."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from evalcli import limits
from evalcli.columns import is_list
from evalcli.errors import InputError, examples
from evalcli.inputs.classes import ClassSet
from evalcli.inputs.classification import doubts
from evalcli.inputs.classification.columns import find_labels, find_predictions
from evalcli.inputs.classification.found import Found
from evalcli.inputs.classification.ranked import find_pairs, find_places
from evalcli.inputs.roles import Side
from evalcli.inputs.shapes import HEAD_ROWS
from evalcli.ragged import Array

Kind = Literal["scores", "binary", "ranked", "pairs", "class"]


@dataclass
class Layout:
    kind: Kind
    predictions: Found
    width: int = 1  # values for each row or token
    sequential: bool = False
    classes: ClassSet = field(default_factory=ClassSet)
    open_vocabulary: bool = False  # the classes are the names that occur
    one_hot: int = 0  # the width of one-hot labels
    label_order: Array | None = None  # the labels' own numbering -> class ids
    warnings: list[str] = field(default_factory=list)


def find_layout(
    side: Side, labels_side: Side, names: Sequence[str] | None, ranked: bool | None, binary: bool
) -> Layout:
    pairs = find_pairs(side)
    labels = find_labels(labels_side, separate=labels_side is not side)
    places = None if pairs else find_places(side, ranked)
    predictions = (
        pairs or places or find_predictions(side, labels, names or labels.class_names, ranked, binary)
    )
    layout = Layout(
        "pairs" if pairs else _kind(predictions, labels, bool(places) or ranked, binary), predictions
    )
    _set_axes(layout, predictions, labels)
    if layout.kind == "binary" and not binary:
        layout.warnings += doubts.check_one_score(predictions)
    elif layout.kind == "scores" and not layout.sequential and ranked is None:
        named = bool(names or labels.class_names or labels.wide) or labels.kind == "text"
        doubts.check_scores(predictions, named)
        layout.warnings += doubts.check_matrix(predictions)
    elif layout.kind == "class" and layout.sequential:
        layout.warnings += doubts.check_flags(predictions, labels)
    _set_classes(layout, predictions, labels, names)
    return layout


def tag_layout(side: Side, labels_side: Side, names: Sequence[str] | None) -> Layout:
    """For sentences whose columns of tags are already chosen."""
    fields = [
        each.table.fields[str(each.chosen[role])]
        for each, role in ((side, "prediction"), (labels_side, "label"))
    ]
    predictions = Found(side, "prediction", fields[0].kind, (None,), None, fields[0].class_names)
    labels = Found(labels_side, "label", fields[1].kind, (None,), None, fields[1].class_names)
    layout = Layout("class", predictions, sequential=True)
    _set_classes(layout, predictions, labels, names)
    return layout


def _whole(found: Found) -> bool:
    head = found.head()
    return bool((np.isnan(head) | (head == np.floor(head))).all())


def _kind(predictions: Found, labels: Found, ranked: bool | None, binary: bool) -> Kind:
    axes, label_axes = len(predictions.shape), len(labels.shape)
    if binary and (axes > label_axes or predictions.kind == "text"):
        raise InputError(
            f"--decision-threshold is for one score a row, which {predictions.name} does not hold."
        )
    if binary:
        return "binary"
    if not axes:
        is_score = predictions.role == "scores" or (predictions.kind == "float" and not _whole(predictions))
        return "binary" if is_score and not ranked else "class"
    if ranked is not None:
        if predictions.kind == "text" and not ranked:
            raise InputError(f"{predictions.name} holds names, which --no-ranked cannot read as scores.")
        return "ranked" if ranked else "scores"
    alike = axes == label_axes and not labels.wide and not _looks_one_hot(labels)
    if alike and (predictions.kind != "float" or (axes == 1 and _whole(predictions))):
        return "class"
    if predictions.kind == "float":
        return "scores"
    if predictions.kind == "text":
        return "ranked"
    raise InputError(
        f"{predictions.name} holds a matrix of integers. Pass --ranked if they are class ids, best first, "
        "or --no-ranked if they are scores, votes or one-hot rows."
    )


def _looks_one_hot(labels: Found) -> bool:
    if labels.kind == "text" or not labels.shape[-1]:
        return False
    head = labels.head()
    if len(head) % labels.shape[-1]:
        return False
    ones = head.reshape(-1, labels.shape[-1]).sum(1)  # none in a row without a label
    return bool(np.isin(head, (0, 1)).all() and (ones <= 1).all() and 4 * ones.sum() > 3 * len(ones))


def _set_axes(layout: Layout, predictions: Found, labels: Found) -> None:
    outer = predictions.shape
    if layout.kind not in ("class", "binary") and outer:
        layout.width = _commonest_width(predictions) if outer[-1] is None else outer[-1]
        outer = outer[:-1]
    layout.sequential = bool(outer)
    if len(labels.shape) == len(outer) + 1 and labels.kind != "text" and labels.shape[-1]:
        layout.one_hot = labels.shape[-1]
    mismatched = layout.kind == "scores" and layout.one_hot not in (0, layout.width) and not labels.wide
    if len(outer) > 1 or mismatched or (len(labels.shape) != len(outer) and not layout.one_hot):
        raise InputError(
            f"{predictions.name} has predictions of shape {_shape(predictions)} and {labels.name} labels of "
            f"shape {_shape(labels)}. Expected scores (rows, classes) with labels (rows), or (rows, tokens, "
            "classes) with (rows, tokens); labels may also be one-hot."
        )
    if layout.kind == "scores" and not layout.width:
        raise InputError(f"{predictions.name}: its rows hold no scores.")
    limits.check(layout.width, limits.CLASSES, "classes", predictions.name)


def _commonest_width(predictions: Found) -> int:
    """Of lists that should be equally long, so that the error names a row that stands out."""
    name = str(predictions.side.chosen[predictions.role])
    column = predictions.side.table.read([name], HEAD_ROWS)[name]
    while is_list(column.values):
        column = column.values
    return int(np.bincount(column.lengths, minlength=1).argmax())


def _shape(found: Found) -> str:
    return (
        "(" + ", ".join(["rows", *("varying" if size is None else str(size) for size in found.shape)]) + ")"
    )


def _set_classes(layout: Layout, predictions: Found, labels: Found, names: Sequence[str] | None) -> None:
    names = names or predictions.class_names or labels.class_names
    count = {"scores": layout.width, "binary": 2}.get(layout.kind) or (len(names) if names else None)
    numbers_are_names = False
    if wide := predictions.wide:
        if ordered := names and wide.in_order_of(names):
            predictions.side.bind("scores", ordered.columns)
        elif wide.numbered and wide.names != [str(index) for index in range(len(wide.names))]:
            # Columns such as 1, 2, 3: a label 2 is the column of that name.
            numbers_are_names = labels.kind != "text" or not names
            names = wide.names if numbers_are_names else names
        elif not wide.numbered and names:
            raise InputError(
                f"{predictions.name} has score columns for {examples(wide.names)}, but the classes are "
                f"{examples(names)}. Give the same names in both, or leave out --classes."
            )
        elif not wide.numbered:
            names = wide.names
    if names and count != len(names):
        raise InputError(
            f"There are {len(names):,} class names, but {predictions.name} has scores for {count:,} classes."
        )
    if not names and count is None and not layout.one_hot and _are_codes(predictions, labels):
        names = sorted(predictions.texts() | labels.texts(), key=float)
        count, layout.open_vocabulary, numbers_are_names = len(names), True, True
    elif not names and predictions.kind == "text" and (labels.kind == "text" or labels.wide):
        predicted, true = predictions.texts(), set(labels.wide.names) if labels.wide else labels.texts()
        names = sorted(predicted | true)
        layout.warnings += _spelling_warnings(predicted, true)
        count, layout.open_vocabulary = len(names), True
    elif (
        names
        and not numbers_are_names
        and labels.kind != "text"
        and not (layout.one_hot or labels.class_names)
    ):
        numbers_are_names = _are_names(layout, labels, names)
    limits.check(count or 0, limits.CLASSES, "classes", predictions.name)
    layout.classes = ClassSet(count, names, numbers_are_names, any_case=predictions.wide is not None)
    _set_label_order(layout, labels)


def _spelling_warnings(predicted: set[str], true: set[str]) -> list[str]:
    """With no list of classes to check them against, every spelling is a class of its own."""
    if predicted and true and predicted.isdisjoint(true):
        return [
            f"No predicted name is among the labels: {examples(sorted(predicted), 3)} against "
            f"{examples(sorted(true), 3)}. If they are ids, give the names in id order with --classes."
        ]
    if "NA" in true | predicted and all(name.isdecimal() for name in (true | predicted) - {"NA"}):
        return [
            "NA counts as a class beside the numbers. If it marks missing values, leave those cells empty."
        ]
    spellings = defaultdict(list)
    for name in sorted(predicted | true):
        spellings[unicodedata.normalize("NFKC", name).casefold().strip(".*\"' ") or name].append(name)
    twins = next((names for names in spellings.values() if len(names) > 1 and len(names[0]) > 1), None)
    return (
        [f"Names such as {examples(twins)} differ only in spelling, and count as different classes."]
        if twins
        else []
    )


def _are_names(layout: Layout, labels: Found, names: Sequence[str]) -> bool:
    """Whether integer labels are class names, where the names are numbers too: only if they cannot be ids."""
    if not all(name.isdecimal() for name in names) or all(int(name) == id for id, name in enumerate(names)):
        return False
    seen = labels.texts()
    if not seen <= set(names):
        return False
    if max(map(int, seen), default=0) >= len(names):
        return True
    layout.warnings.append(
        "The class names are numbers too, and the labels were read as ids, not as names. If they are names, "
        "save them as text in Parquet or JSON."
    )
    return False


def _are_codes(predictions: Found, labels: Found) -> bool:
    """Whether both sides' numbers cannot be class ids: -1 and 1, or codes in the millions."""
    if "text" in (predictions.kind, labels.kind) or labels.shape:
        return False
    heads = predictions.head(256), labels.head(256)
    if not all((head == np.floor(head)).all() for head in heads):
        return False
    signs = all(np.isin(head, (-1, 0, 1)).all() and (head == -1).any() for head in heads)
    return signs or all((head >= limits.CLASSES).any() for head in heads)


def _set_label_order(layout: Layout, labels: Found) -> None:
    """Labels that name their own classes are matched to the predictions' by name, not by position."""
    own, classes = labels.wide.names if labels.wide else labels.class_names, layout.classes
    if labels.wide and labels.wide.numbered and not classes.by_name.keys() >= set(own or ()):
        layout.label_order = np.array([int(name) for name in labels.wide.names])
    elif own and list(own) != list(classes.names or ()) and classes.by_name.keys() >= set(own):
        layout.label_order = np.array([classes.by_name[name] for name in own])
        if not labels.wide:
            layout.warnings.append(
                "The labels' file numbers the classes in another order; they were matched by name."
            )
    elif labels.wide and list(own or ()) != list(classes.names or ()):
        raise InputError(
            f"{labels.name} has one-hot columns for {examples(labels.wide.names)}, which do not say in what "
            "order the predictions number the classes. Give those names in id order with --classes."
        )
