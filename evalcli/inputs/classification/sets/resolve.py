"""Deciding how a multi-label classifier's files are read."""

from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalcli.errors import InputError, examples, nearest
from evalcli.formats.table import ARRAY, Request
from evalcli.inputs.classes import ClassSet, choose_names
from evalcli.inputs.classification.columns import declared_names
from evalcli.inputs.classification.found import Found
from evalcli.inputs.classification.scores import Bounds
from evalcli.inputs.classification.sets.batches import SetReader
from evalcli.inputs.classification.sets.classes import Classes, Held, find_classes
from evalcli.inputs.classification.sets.columns import find_columns, find_kind
from evalcli.inputs.classification.sets.doubts import check_sets
from evalcli.inputs.classification.weights import weighing
from evalcli.inputs.pairing import pair_rows
from evalcli.inputs.reading import Reading, Resolver
from evalcli.inputs.roles import Side
from evalcli.inputs.rows import Sizing
from evalcli.result import Evidence
from evalcli.samples import Spec
from evalcli.settings.accuracy import AccuracySettings

_ROW_BYTES = 256  # what a row grows to on its way to a state, beside its scores
_KINDS = {
    "scores": "a score for each class",
    "pairs": "classes with their scores",
    "flags": "0 or 1 for each class",
    "lists": "a list of classes",
    "cells": "a cell of classes",
}


@contextmanager
def opening_sets(resolver: Resolver) -> Iterator[None]:
    """Take what only multi-label rows can be, Python's sets and sparse matrices; and advise on plain text."""
    sources = {name: resolver.sources[name] for name in ("predictions", "labels")}
    resolver.sources |= {name: as_rows(source) for name, source in sources.items()}
    try:
        yield
    except InputError as error:
        is_text = any(isinstance(path, str) and path.lower().endswith(".txt") for path in sources.values())
        if not is_text or any("delimiter" in resolver.given(name) for name in sources):
            raise
        remedy = "--read delimiter=tab"
        message = f"{error} If each line lists a row's classes, pass {remedy}."
        raise InputError(message, *error.remedies, remedy) from None


def as_rows(source: Any) -> Any:
    """Sets as lists, and a sparse matrix as a dense one; anything else as it is."""

    def listed(row: Any) -> Any:
        return list(row) if isinstance(row, Set) else row

    if hasattr(source, "toarray"):
        return source.toarray()
    is_sequence = isinstance(source, list | tuple) or getattr(source, "ndim", 0) == 1
    if not (is_sequence and isinstance(next(iter(source), None), Set)):
        return source
    return source.map(listed) if hasattr(source, "map") else list(map(listed, source))  # a Series stays one


def resolve_sets(resolver: Resolver, settings: AccuracySettings, sides: Sequence[Side]) -> Reading:
    """The `sides` are the predictions', the labels' and any of weights."""
    if any(side.table.conll for side in sides):
        raise InputError("CoNLL holds one tag for each token: leave out --multi-label.")
    names = declared_names(resolver, *sides[:2])
    found, true, paired = find_columns(sides[0], sides[1], names)
    found, true = _as_text(resolver, found, true)
    names = names or choose_names(resolver, found.class_names, true.class_names)
    predictions = Held(found, "pairs", 0) if paired else Held(found, *find_kind(resolver, found))
    labels = Held(true, *find_kind(resolver, true))
    for each in (predictions, labels):
        _note(resolver, each)
    classes = find_classes(resolver, predictions, labels, names)
    source = pair_rows(resolver, sides, Sizing(_ROW_BYTES + 8 * classes.total * paired, growth=3))
    check_sets(resolver, predictions, labels, bool(names))
    resolved: dict[str, Any] = {"multi_label": True, "num_classes": classes.total}
    resolved |= settings.scoring() | weighing(sides)
    bounds = None
    if predictions.kind in ("scores", "pairs"):
        scores = replace(found, role="scores") if paired else found
        resolved["decision_threshold"], bounds = _threshold(resolver, settings, scores, classes)
    elif settings.auc or settings.has_threshold:
        asked = "--auc" if settings.auc else "--decision-threshold"
        raise InputError(
            f"{asked} needs a score for each class; {found.name} has {_KINDS[predictions.kind]}."
        )
    reader = SetReader(
        labels=classes.forms[1],
        predictions=classes.forms[0],
        count=classes.total,
        keyed_by=None if classes.stable else classes.names,
        ignore=settings.ignore_index,
        skip=settings.on_invalid == "skip",
        bounds=bounds,
        complete=settings.auc,
    )
    return resolver.reading(
        Spec(resolver.command, resolved, classes.names, {"classes": classes.total}), source, reader, sides
    )


def _as_text(resolver: Resolver, *pair: Found) -> list[Found]:
    """In CSV the ids 1,2 pass for a number with a decimal comma, so such cells are read again."""
    cells = [
        found
        for found in pair
        if found.kind == "float" and not found.wide and not found.side.column(found.role).shape
        if found.role != "scores" and "delimiter" in found.side.table.choices
    ]
    for side in dict.fromkeys(found.side for found in cells):
        columns = [found.chosen[0] for found in cells if found.side is side]
        member = getattr(resolver.listing(side.name), "member", None)
        given = {"header": side.table.choices["header"][0]} | resolver.given(side.name)
        text = tuple(member if name == ARRAY and member else name for name in columns)
        side.table = resolver.open_as(Request(side.name, ("table",), given, text=text))
    return [
        Found.column(found.side, found.role, found.side.column(found.role)) if found in cells else found
        for found in pair
    ]


def _note(resolver: Resolver, held: Held) -> None:
    found, side = held.found, held.found.side
    guessed = held.kind in ("flags", "lists") and found.kind != "text" and not found.wide
    overrule = f"--read {side.name}.sets=flags|lists" if guessed else f"{side.flag} {found.role}=NAME"
    by: Evidence = "flag" if guessed and "sets" in resolver.given(side.name) else "values"
    subject = "each row's labels" if found.role == "label" else "each row's prediction"
    resolver.decide(side.name, subject, _KINDS[held.kind], by, overrule)


def _threshold(
    resolver: Resolver, settings: AccuracySettings, scores: Found, classes: Classes
) -> tuple[float | list[float], Bounds | None]:
    """With the bounds that the scores must keep to, if it is that of probabilities."""
    if isinstance(given := settings.decision_threshold, tuple | dict):
        names = classes.names or list(map(str, range(classes.total)))
        each = (
            _by_place(given, scores, settings, classes)
            if isinstance(given, tuple)
            else _by_name(given, names)
        )
        value = ", ".join(f"{name}={threshold}" for name, threshold in zip(names, each, strict=True))
        resolver.decide("", "decision threshold", value, "flag", "--decision-threshold VALUE")
        return each, None
    head = scores.head() if given is None and settings.score_type == "auto" else np.zeros(0)
    # Similarities from -1 to 1, log-probabilities and percentages have no usual threshold.
    signed = bool((head < 0).any() and (head > 0).any() and (np.abs(head) > 1).any())
    logits = signed or settings.score_type == "logits"
    threshold = given if given is not None else 0.0 if logits else 0.5
    resolver.setting("decision_threshold", threshold, "values" if signed else "default")
    bounded = given is None and not logits
    return threshold, Bounds("--score-type logits", needed=not settings.auc) if bounded else None


def _by_place(
    given: tuple[float, ...], scores: Found, settings: AccuracySettings, classes: Classes
) -> list[float]:
    if len(given) != classes.total:
        raise InputError(
            f"--decision-threshold has {len(given):,} values, but there are {classes.total:,} classes."
        )
    in_file = [name for name in scores.side.table.fields if name in scores.chosen]
    reordered = scores.wide and not scores.wide.numbered and in_file != list(scores.chosen)
    if settings.classes is None and (reordered or classes.forms[0].kind == "pairs"):
        raise InputError(
            "The classes have more than one order here, so a list of thresholds could follow either. Name "
            "them, as in --decision-threshold CLASS=X,CLASS=Y, or give their order with --classes."
        )
    return list(given)


def _by_name(given: dict[str, float], names: list[str]) -> list[float]:
    """`*` stands for the classes that are not named."""
    places = ClassSet(None, names).by_name
    for name in given.keys() - places.keys() - {"*"}:
        raise InputError(f"--decision-threshold: there is no class {name!r}. {nearest(name, names)}")
    own = {places[name]: value for name, value in given.items() if name in places}
    if "*" not in given and (lacking := [name for index, name in enumerate(names) if index not in own]):
        raise InputError(
            f"--decision-threshold has no value for {examples(lacking)}. '*=X' gives one to all the rest."
        )
    return [own.get(index, given.get("*", 0.0)) for index in range(len(names))]
