"""Deciding how a classifier's files are read."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from evalcli.errors import InputError
from evalcli.formats.arrays.table import ArrayTable
from evalcli.formats.table import ARRAY
from evalcli.inputs.classes import choose_names
from evalcli.inputs.classification import doubts
from evalcli.inputs.classification.batches import ScoreReader
from evalcli.inputs.classification.classes import find_classes, find_label_order
from evalcli.inputs.classification.columns import CONFIDENCE, declared_names, find_labels, find_predictions
from evalcli.inputs.classification.found import Found
from evalcli.inputs.classification.layout import (
    Layout,
    find_kind,
    find_layout,
)
from evalcli.inputs.classification.ranked import find_pairs, find_places
from evalcli.inputs.classification.scoring import find_rules
from evalcli.inputs.classification.weights import find_weights, weighing
from evalcli.inputs.pairing import open_sides, pair_rows
from evalcli.inputs.reading import Reading, Resolver
from evalcli.inputs.roles import LENGTH, NUMERIC, Side, is_id_name
from evalcli.inputs.rows import Sizing
from evalcli.inputs.sequences import as_sequences, covering_offsets, doubt_offsets, find_extent
from evalcli.names import PREDICTION_NAMES, is_usual
from evalcli.result import Evidence
from evalcli.samples import Spec
from evalcli.settings.accuracy import AccuracySettings

Columns = tuple[Layout, Found, Found, Sequence[str] | None]  # with the predictions, labels and class names
T = TypeVar("T")
_TOKEN_BYTES = 64  # what each row or token grows to on its way to a state
_USUAL_LENGTH = 32
_KINDS = {
    "scores": ("a score for each class", "--no-ranked"),
    "binary": ("one score", ""),
    "ranked": ("classes, best first", "--ranked"),
    "pairs": ("classes with their scores", ""),
    "class": ("one class", ""),
}


def resolve(resolver: Resolver, settings: AccuracySettings) -> Reading:
    if settings.multi_label:
        from evalcli.inputs.classification.sets.resolve import opening_sets, resolve_sets

        with opening_sets(resolver):
            return resolve_sets(resolver, settings, _open(resolver, settings))
    sides = _open(resolver, settings)
    return _advising(sides[1], _resolve, resolver, settings, sides)


def _open(resolver: Resolver, settings: AccuracySettings) -> list[Side]:
    """The predictions, the labels, and any file of weights."""
    side, labels_side = open_sides(resolver, "predictions", "table", "tags")
    if not (side.table.conll or labels_side.table.conll):
        for empty in (each.table for each in (side, labels_side) if each.table.rows == 0):
            raise InputError(f"{empty.name} has no rows.")
        if side is not labels_side:
            _line_up(resolver, side, labels_side, axes=2)  # (1, classes) is a row of scores
            _line_up(resolver, labels_side, side, axes=1 + settings.multi_label)
    return [side, labels_side, *find_weights(resolver, side, labels_side)]


def _resolve(resolver: Resolver, settings: AccuracySettings, sides: list[Side]) -> Reading:
    side, labels_side = sides[:2]
    find = _find_tags if side.table.conll or labels_side.table.conll else _find_columns
    layout, found, labels, names = find(resolver, settings, side, labels_side)
    classes, occurring = find_classes(resolver, layout, found, labels, names)
    to_scores = (
        settings.auc and layout.kind == "pairs" and not layout.sequential and layout.width == classes.count
    )
    if settings.auc and not (layout.has_scores or to_scores):
        raise InputError(
            f"--auc needs one score a row, or one for every class; {found.name} has "
            f"{_KINDS[layout.kind][0]}. If a column holds them, pass --column scores=NAME."
        )
    if layout.kind == "class" or (layout.kind == "binary" and layout.sequential):
        from evalcli.inputs.classification.several import check_single_label

        check_single_label(resolver, found, labels, classes.names if occurring else None)
    wanted = not layout.has_scores and (settings.calibration or "confidence" in side.overrides)
    if wanted and layout.kind != "pairs" and (layout.sequential or not side.find(CONFIDENCE)):
        raise InputError(
            "--calibration needs scores, or a confidence beside each row's predicted class; "
            f"{side.table.name} has neither. Name its column with --column confidence=NAME."
        )
    decided = layout.kind == "scores" or (layout.kind == "binary" and settings.decision_threshold is None)
    claim = _claim(side) if decided and not layout.sequential else ""
    side.bind("own:prediction", claim or None, "name")
    if layout.sequential:
        sides += find_extent(resolver, sides[:2], "lengths", LENGTH)
    elif settings.lengths is not None:  # sequences end to end are scored as plain rows
        covering_offsets(resolver.extra("lengths"), side.table)
    tokens = (found.shape[0] or _USUAL_LENGTH) if layout.sequential else 1
    source = pair_rows(resolver, sides, Sizing(_TOKEN_BYTES * tokens))
    if side is not labels_side:
        doubts.check_own_labels(resolver, source, found, labels)
    for each in (labels, found):
        doubts.check_other_labels(resolver, each, labels)
    scored = layout._replace(kind="scores") if to_scores else layout
    rules, bounds = find_rules(resolver, settings, scored, found, classes)
    spec = Spec(
        resolver.command,
        rules | weighing(sides),
        list(classes.names or ()) or None,
        {"classes": classes.count},
    )
    reader = ScoreReader(
        layout,
        classes,
        occurring,
        find_label_order(resolver, classes, labels),
        settings.ignore_index,
        skip=settings.on_invalid == "skip",
        claim=claim,
        bounds=bounds,
        positive=rules.get("positive_class", 1),
        logits=settings.score_type == "logits",
        to_scores=to_scores,
        threshold=rules.get("decision_threshold"),
    )
    resolver.glance = reader.is_sound if reader.is_simple and not settings.calibration else None
    return resolver.reading(spec, source, partial(_advising, labels_side, reader), sides)


def _claim(side: Side) -> str:
    """A column of predicted classes beside scores that nobody asked for."""
    fields = [] if side.is_fixed("scores") else side.scalars(*NUMERIC, "text")
    return next((field.name for field in fields if is_usual(field.name, PREDICTION_NAMES)), "")


def _advising(labels: Side, step: Callable[..., T], *arguments: Any) -> T:
    """Take a step whose error may come of a missing --multi-label."""
    try:
        return step(*arguments)
    except InputError as error:
        from evalcli.inputs.classification.several import advised

        raise advised(error, labels) from None


def _find_columns(resolver: Resolver, settings: AccuracySettings, side: Side, labels_side: Side) -> Columns:
    names, ranked = declared_names(resolver, side, labels_side), settings.ranked
    pairs = find_pairs(side)
    labels = find_labels(labels_side, separate=labels_side is not side)
    places = None if pairs else find_places(side, ranked)
    found = pairs or places or find_predictions(side, labels, names or labels.class_names, settings)
    names = names or choose_names(resolver, found.class_names, labels.class_names)
    kind = "pairs" if pairs else find_kind(found, labels, bool(places) or ranked, settings)
    layout = find_layout(kind, found, labels)
    if kind == "binary" and settings.decision_threshold is None and layout.width == 1:
        doubts.check_one_score(resolver, found)
    elif kind == "scores" and not layout.sequential and ranked is None and not side.is_fixed("scores"):
        doubts.check_scores(resolver, found, bool(names or labels.wide) or labels.kind == "text")
    for each in (each for each in (found, labels) if each.shape):
        doubts.check_first_column(resolver, each)
        doubt_offsets(resolver, each.side, each.role)
    value, pin = _KINDS[kind][0] + ", for each token" * layout.sequential, _KINDS[kind][1]
    overrule = "--ranked|--no-ranked" if found.shape else "--decision-threshold X"
    by: Evidence = "flag" if settings.has_threshold or ranked is not None else "values"
    resolver.decide(side.name, "each row holds", value, by, overrule, pin)
    return layout, found, labels, names


def _find_tags(resolver: Resolver, settings: AccuracySettings, *sides: Side) -> Columns:
    """CoNLL, scored token by token."""
    from evalcli.inputs.tags.resolve import choose_both

    if settings.lengths is not None or settings.has_threshold or settings.calibration or settings.auc:
        raise InputError("CoNLL holds tags alone: leave out --lengths, --calibration, --auc and thresholds.")
    choose_both(resolver, *sides)
    for side in sides:
        side.bind("tokens", None, "default")
    found, labels = (
        Found(side, role, side.column(role).kind, (None,), None, side.column(role).class_names)
        for side, role in zip(sides, ("prediction", "label"), strict=True)
    )
    names = choose_names(resolver, found.class_names, labels.class_names)
    return Layout("class", "prediction", sequential=True), found, labels, names


def _line_up(resolver: Resolver, side: Side, other: Side, axes: int) -> None:
    """Give a bare array the other input's rows: without a leading axis of size 1, or with a file for each."""
    table = side.table
    if list(table.fields) != [ARRAY]:
        return
    shape = table.fields[ARRAY].shape
    if table.members and table.rows == 1 and len(shape) >= axes and shape[0] == other.table.count_rows() != 1:
        members = {key: member.first_row() for key, member in table.members.items()}
        side.table = ArrayTable(table.name, table.format, members, table.files)
    elif len(table.files) > 1 and len(table.files) == other.table.count_rows() and len(shape) < 2:
        named = any(field.kind == "text" and is_id_name(field.name) for field in other.table.fields.values())
        if named or table.count_rows() != len(table.files):
            as_sequences(resolver, side, len(shape) + 1)
            if not named:
                side.bind("id", None, "file")
