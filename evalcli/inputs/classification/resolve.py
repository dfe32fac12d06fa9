"""Deciding how a classifier's files are read."""

import shlex
from functools import partial
from typing import Any

from evalcli.errors import InputError, nearest
from evalcli.formats.arrays.table import ArrayTable
from evalcli.formats.table import ARRAY
from evalcli.inputs.classes import ClassSet, choose_names
from evalcli.inputs.classification import doubts
from evalcli.inputs.classification.batches import ROUNDING, ScoreReader
from evalcli.inputs.classification.columns import CONFIDENCE, find_labels, find_predictions
from evalcli.inputs.classification.found import Found
from evalcli.inputs.classification.layout import (
    Axes,
    Kind,
    find_axes,
    find_classes,
    find_kind,
    find_label_order,
)
from evalcli.inputs.classification.ranked import find_pairs, find_places
from evalcli.inputs.classification.wide import class_of_column
from evalcli.inputs.pairing import open_sides, pair_rows
from evalcli.inputs.reading import Reading, Resolver
from evalcli.inputs.roles import LENGTH, Side, is_id_name
from evalcli.inputs.rows import Sizing
from evalcli.inputs.sequences import as_sequences, covering_offsets, doubt_offsets, find_extent
from evalcli.names import PREDICTION_NAMES, folded, is_usual
from evalcli.samples import Spec
from evalcli.settings.accuracy import AccuracySettings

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
    side, labels_side = sides = open_sides(resolver, "predictions", "table", "tags")
    if side.table.conll or labels_side.table.conll:
        return _of_tags(resolver, settings)
    for empty in (each.table for each in sides if each.table.rows == 0):
        raise InputError(f"{empty.name} has no rows.")
    if side is not labels_side:
        _line_up(resolver, side, labels_side, axes=2)  # (1, classes) is a row of scores
        _line_up(resolver, labels_side, side, axes=1)
    stored = [each.table.class_names() for each in sides if isinstance(each.table, ArrayTable)]
    names, binary = choose_names(resolver, *stored), settings.decision_threshold is not None
    pairs = find_pairs(side)
    labels = find_labels(labels_side, separate=labels_side is not side)
    places = None if pairs else find_places(side, settings.ranked)
    found = (
        pairs
        or places
        or find_predictions(side, labels, names or labels.class_names, settings.ranked, binary)
    )
    names = names or choose_names(resolver, found.class_names, labels.class_names)
    kind = "pairs" if pairs else find_kind(found, labels, bool(places) or settings.ranked, binary)
    axes = find_axes(kind, found, labels)
    _check_columns(resolver, settings, kind, axes, found, labels, bool(names))
    classes, occurring = find_classes(resolver, kind, axes, found, labels, names)
    lacks_scores = kind in ("class", "ranked") and (settings.calibration or "confidence" in side.overrides)
    if lacks_scores and (axes.sequential or not side.find(CONFIDENCE)):
        raise InputError(
            "--calibration needs scores, or a confidence beside each row's predicted class; "
            f"{side.table.name} has neither. Name its column with --column confidence=NAME."
        )
    claims = [
        field.name for field in side.free() if is_usual(field.name, PREDICTION_NAMES) and not field.shape
    ]
    claim = (
        next(iter(claims), "")
        if kind == "scores" and not (axes.sequential or side.is_fixed("scores"))
        else ""
    )
    if claim:
        side.bind("own:prediction", claim, "name")
    extras = find_extent(resolver, sides, "lengths", LENGTH) if axes.sequential else []
    if settings.lengths is not None and not axes.sequential:  # sequences end to end are scored as plain rows
        covering_offsets(resolver.extra("lengths"), side.table)
    tokens = (found.shape[0] or _USUAL_LENGTH) if axes.sequential else 1
    source = pair_rows(resolver, [*sides, *extras], Sizing(_TOKEN_BYTES * tokens))
    if side is not labels_side:
        doubts.check_own_labels(resolver, source, found, labels)
    doubts.check_other_labels(resolver, labels, labels)
    doubts.check_other_labels(resolver, found, labels)
    spec = _spec(resolver, settings, kind, axes, found, classes)
    checked = spec.settings.get("score_type") == "probabilities"
    assumed = kind == "binary" and not binary and settings.score_type != "logits"
    reader = ScoreReader(
        kind, found.role, axes, classes, occurring, find_label_order(resolver, classes, labels),
        settings.ignore_index, settings.on_invalid == "skip", claim,
        "--decision-threshold 0" if assumed else "--score-type logits" * checked,
    )  # fmt: skip
    return resolver.reading(spec, source, reader, [*sides, *extras])


def _of_tags(resolver: Resolver, settings: AccuracySettings) -> Reading:
    """CoNLL, scored token by token."""
    from evalcli.inputs.tags.batches import lined_up
    from evalcli.inputs.tags.resolve import open_tag_sides, pair_sentences

    if settings.lengths is not None or settings.decision_threshold is not None or settings.calibration:
        raise InputError(
            "CoNLL files hold tags alone: leave out --lengths, --decision-threshold and --calibration."
        )
    sides = open_tag_sides(resolver, compared=False)
    found, labels = (
        Found(side, role, side.column(role).kind, (None,), None, side.column(role).class_names)
        for side, role in zip(sides, ("prediction", "label"), strict=True)
    )
    axes, names = Axes(sequential=True), choose_names(resolver, found.class_names, labels.class_names)
    source = pair_sentences(resolver, sides)
    classes, occurring = find_classes(resolver, "class", axes, found, labels, names)
    order, skip = find_label_order(resolver, classes, labels), settings.on_invalid == "skip"
    reader = ScoreReader("class", "prediction", axes, classes, occurring, order, settings.ignore_index, skip)
    spec = _spec(resolver, settings, "class", axes, found, classes)
    return resolver.reading(spec, source, partial(lined_up, reader), sides)


def _check_columns(
    resolver: Resolver,
    settings: AccuracySettings,
    kind: Kind,
    axes: Axes,
    found: Found,
    labels: Found,
    named: bool,
) -> None:
    if kind == "binary" and settings.decision_threshold is None:
        doubts.check_one_score(resolver, found)
    elif (
        kind == "scores"
        and not axes.sequential
        and settings.ranked is None
        and not found.side.is_fixed("scores")
    ):
        doubts.check_scores(resolver, found, named or bool(labels.wide) or labels.kind == "text")
    if kind in ("class", "binary") and axes.sequential and settings.lengths is None:
        doubts.check_multi_label(resolver, found, labels, kind == "binary")
    for each in (found, labels):
        doubts.check_first_column(resolver, each)
        if each.shape:
            doubt_offsets(resolver, each.side, each.role)
    (value, pin), asked = _KINDS[kind], settings.ranked is not None or settings.decision_threshold is not None
    value += ", for each token" * axes.sequential
    overrule = "--ranked|--no-ranked" if found.shape else "--decision-threshold X"
    resolver.decide("each row holds", value, "flag" if asked else "values", overrule, pin, "predictions")


def _spec(
    resolver: Resolver, settings: AccuracySettings, kind: Kind, axes: Axes, found: Found, classes: ClassSet
) -> Spec:
    has_scores, most = kind in ("scores", "binary"), 2 if kind == "binary" else axes.width
    top_k = sorted(set(settings.top_k or ([1, 5] if most >= 5 + has_scores else [1])))
    if top_k[-1] > most:
        held = f"scores for {most} classes" if has_scores else f"only the best {most} of the classes"
        raise InputError(f"--top-k {top_k[-1]} is too large: {found.name} has {held}.")
    resolved: dict[str, Any] = {"top_k": top_k}
    resolved |= {
        key: getattr(settings, key) for key in ("ties", "ignore_index", "on_invalid", "on_duplicate")
    }
    if kind == "binary":
        default, given = 0.0 if settings.score_type == "logits" else 0.5, settings.decision_threshold
        resolved["decision_threshold"] = default if given is None else given
        resolver.setting("decision_threshold", resolved["decision_threshold"], "default")
        resolved |= {} if _positive_class(resolver, settings, found, classes) else {"positive_class": 0}
    elif settings.positive_class is not None:
        raise InputError(f"--positive-class is for one score a row, which {found.name} does not hold.")
    if settings.calibration:
        resolved["bins"] = settings.bins
    if settings.calibration and has_scores:
        resolved["score_type"] = settings.score_type
        if settings.score_type == "auto":
            head = found.head()
            resolved["score_type"] = (
                "logits" if ((head < 0) | (head > 1 + ROUNDING)).any() else "probabilities"
            )
        resolver.setting("score_type", resolved["score_type"], "values")
    return Spec(resolver.command, resolved, list(classes.names or ()) or None, {"classes": classes.count})


def _positive_class(resolver: Resolver, settings: AccuracySettings, found: Found, classes: ClassSet) -> int:
    """The id of the class that the one score is of. A column such as prob_fraud names it."""
    names, asked = list(classes.names or "01"), settings.positive_class
    if asked is not None and asked not in (*names, "0", "1"):
        raise InputError(f"--positive-class: there is no class {asked!r}. {nearest(asked, names)}")
    named = [name for name in names if folded(name) == folded(class_of_column(found.chosen[0]))]
    name = asked or (named[0] if len(named) == 1 else names[1])
    resolver.setting("positive_class", shlex.quote(name), "name" if len(named) == 1 else "default")
    return names.index(name) if name in names else int(name)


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
