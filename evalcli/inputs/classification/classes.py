"""Which classes there are, with one label a row, and how the labels number them."""

from collections.abc import Sequence

import numpy as np

from evalcli import limits
from evalcli.doubts import SPELT_ALIKE
from evalcli.errors import InputError, examples, nearest
from evalcli.inputs.classes import ClassSet, class_number, note_classes
from evalcli.inputs.classification.found import Found
from evalcli.inputs.classification.layout import Layout
from evalcli.inputs.classification.wide import class_of_column, pattern_of
from evalcli.inputs.reading import Resolver
from evalcli.names import folded, spelt_alike
from evalcli.ragged import Array


def find_classes(
    resolver: Resolver, layout: Layout, predictions: Found, labels: Found, names: Sequence[str] | None
) -> tuple[ClassSet, bool]:
    """The classes, and whether they are just the names that occur."""
    count = {"scores": layout.width, "binary": 2}.get(layout.kind) or (len(names) if names else None)
    declared, numbers_are_names, occurring = names, False, False
    if wide := predictions.wide:
        if ordered := names and wide.in_order_of(names):
            predictions.side.bind(
                "scores", ordered.columns, "name", pattern_of(predictions.side, "scores", wide)
            )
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
            if layout.kind == "binary" and names[0] == getattr(resolver.settings, "positive_class", None):
                names = names[::-1]  # whatever the order of the columns, as for one score
                predictions.side.bind(
                    "scores", wide.columns[::-1], "name", pattern_of(predictions.side, "scores", wide)
                )
    if names and count != len(names):
        raise InputError(
            f"There are {len(names):,} class names, but {predictions.name} has scores for {count:,} classes."
        )
    if not names and count is None and not layout.one_hot and _are_codes(resolver, predictions, labels):
        names = sorted(predictions.texts() | labels.texts(), key=float)
        occurring = numbers_are_names = True
    elif not names and predictions.kind == "text" and (labels.kind == "text" or labels.wide):
        predicted, true = predictions.texts(), set(labels.wide.names) if labels.wide else labels.texts()
        names, occurring = sorted(predicted | true), True
        doubt_spellings(resolver, predicted, true)
    elif not names and count == 2 and not layout.one_hot and _are_signs(resolver, labels):
        names, numbers_are_names = ["-1", "1"], True
    elif (
        not names
        and layout.kind == "binary"
        and not layout.one_hot
        and (two := _two_classes(resolver, predictions, labels))
    ):
        names, numbers_are_names = two, labels.kind != "text"
    elif names and not (numbers_are_names or labels.kind == "text" or layout.one_hot or labels.class_names):
        numbers_are_names = are_names(resolver, labels, names)
    if names is not declared:
        note_classes(resolver, names, "name" if wide else "values")
    count = len(names or ()) if occurring else count
    limits.check(count or 0, limits.CLASSES, "classes", predictions.name)
    return ClassSet(count, names, numbers_are_names, any_case=wide is not None), occurring


def _two_classes(resolver: Resolver, scores: Found, labels: Found) -> list[str] | None:
    """The labels' own names, the positive last, if the flag or the score's column says which that is."""
    asked = getattr(resolver.settings, "positive_class", None)
    if labels.kind != "text" and asked is None:
        return None
    names = sorted(labels.texts() - {str(getattr(resolver.settings, "ignore_index", None))})
    if all(name == "NA" or class_number(name) in (0, 1) for name in names):
        return None
    if asked is None:
        asked = next(
            (name for name in names if folded(name) == folded(class_of_column(scores.chosen[0]))), None
        )
    if len(names) > 2:
        raise InputError(
            f"One score a row is for two classes, but {labels.name} has {len(names):,}: {examples(names)}."
        )
    if asked is None:
        raise InputError(
            f"{labels.name} has the labels {examples(names)}. Say whose score it is with "
            "--positive-class NAME, or give both names in id order with --classes.",
            "--classes FILE",
        )
    if asked not in names and (len(names) > 1 or folded(asked) == folded(names[0])):
        raise InputError(
            f"--positive-class: no label is {asked!r}. {nearest(asked, names)} Or list both with --classes."
        )
    return [next((name for name in names if name != asked), f"not {asked}"), asked]


def doubt_spellings(resolver: Resolver, predicted: set[str], true: set[str]) -> None:
    """With no list of classes to check them against, every spelling is a class of its own."""
    if predicted and true and predicted.isdisjoint(true):
        message = (
            f"No predicted name is among the labels: {examples(sorted(predicted), 3)} against "
            f"{examples(sorted(true), 3)}. If they are ids, give the names in id order with --classes."
        )
        resolver.doubt("class-names", message, "--classes FILE")
    elif "NA" in true | predicted and all(name.isdecimal() for name in (true | predicted) - {"NA"}):
        message = (
            "NA counts as a class beside the numbers. If it marks missing values, leave those cells empty."
        )
        resolver.doubt("class-names", message)
    elif alike := spelt_alike(predicted | true):
        resolver.doubt("class-names", SPELT_ALIKE.format(examples(alike[0])))


def are_names(resolver: Resolver, labels: Found, names: Sequence[str]) -> bool:
    """Whether integer labels are class names, where the names are numbers too: only if they cannot be ids."""
    if not all(name.removeprefix("-").isdecimal() for name in names):
        return False
    if list(map(int, names)) == list(range(len(names))) or (seen := labels.texts()) - {*names}:
        return False
    if any(not 0 <= int(name) < len(names) for name in seen):
        return True
    message = "The class names are numbers too, and the labels were read as ids, not as names."
    resolver.doubt("class-names", f"{message} If they are names, save them as text in Parquet or JSON.")
    return False


def _are_signs(resolver: Resolver, labels: Found) -> bool:
    """Whether two classes are labelled -1 and 1."""
    possible = labels.kind != "text" and getattr(resolver.settings, "ignore_index", None) != -1
    return possible and not (abs(abs(labels.head(256)) - 1) > 0).any() and labels.texts() - {"1"} == {"-1"}


def _are_codes(resolver: Resolver, predictions: Found, labels: Found) -> bool:
    """Whether both sides' numbers cannot be class ids: -1 and 1, or codes in the millions."""
    if "text" in (predictions.kind, labels.kind) or labels.shape:
        return False
    heads = predictions.head(256), labels.head(256)
    if not all((head == np.floor(head)).all() for head in heads):
        return False
    if _are_signs(resolver, labels) and predictions.texts() <= {"-1", "1"}:
        return True
    signs = all(np.isin(head, (-1, 0, 1)).all() and -1 in head for head in heads)
    return signs or all((head >= limits.CLASSES).any() for head in heads)


def find_label_order(resolver: Resolver, classes: ClassSet, labels: Found) -> Array | None:
    """The class id of each of the labels' own. Labels that name their classes are matched by name."""
    own = labels.wide.names if labels.wide else labels.class_names
    if labels.wide and labels.wide.numbered and not classes.by_name.keys() >= set(own or ()):
        return np.array([int(name) for name in labels.wide.names])
    if own and list(own) != list(classes.names or ()) and classes.by_name.keys() >= set(own):
        if not labels.wide:
            resolver.warnings.append(
                "The labels' file numbers the classes in another order; they were matched by name."
            )
        return np.array([classes.by_name[name] for name in own])
    if labels.wide and list(own or ()) != list(classes.names or ()):
        raise InputError(
            f"{labels.name} has one-hot columns for {examples(labels.wide.names)}, which do not say in what "
            "order the predictions number the classes. Give those names in id order with --classes.",
            "--classes FILE",
        )
    return None
