"""Which columns hold a classifier's predictions and labels."""

import re
from collections.abc import Sequence

from evalcli.errors import InputError
from evalcli.formats.arrays.table import ArrayTable
from evalcli.formats.table import Field
from evalcli.inputs.classes import choose_names
from evalcli.inputs.classification.found import Found
from evalcli.inputs.classification.ranked import RANKED_NAMES
from evalcli.inputs.classification.wide import (
    Wide,
    add_up,
    class_of_column,
    find_wide,
    named_columns,
)
from evalcli.inputs.reading import Resolver
from evalcli.inputs.roles import NUMERIC, Role, Side, axes_of, holding, one_number
from evalcli.names import LABEL_NAMES, PREDICTION_NAMES, folded
from evalcli.settings.accuracy import AccuracySettings

_SCORE_NAMES = (
    "scores score logits logit probs prob probabilities probability proba probas pred_probs pred_proba y_prob"
    " y_proba y_score log_probs logprobs softmax"
)
_CLASSES = (*NUMERIC, "text")

_PER_CLASS, _PREDICTED = "a score for each class", "scores, ranked classes or one class a row"
_rows_of_scores = holding(_PER_CLASS, lambda field: field.kind in NUMERIC and 1 <= axes_of(field) <= 3)
_any_scores = holding(_PER_CLASS, lambda field: field.kind in NUMERIC)
_classes = holding(_PREDICTED, lambda field: field.kind in _CLASSES)
SCORES = _rows_of_scores("scores", _SCORE_NAMES, "output outputs raw_prediction")
ONE_SCORE = _any_scores(
    "scores", _SCORE_NAMES + " p", "p1 prob_1 proba_1 prob_pos prob_positive positive_prob"
)
PREDICTION = _classes("prediction", *PREDICTION_NAMES, RANKED_NAMES, "predict pred_name predicted_name")
RANKING = PREDICTION._replace(fits=lambda field: field.kind in _CLASSES and axes_of(field) > 0)
# A submission file calls its predictions `label`, but never `true_label`.
_TRUTH = re.compile(r"\S*(true|truth|gold|gt|actual|reference|expected|correct)\S*")
SUBMITTED = _classes("prediction", *(_TRUTH.sub("", group) for group in LABEL_NAMES))
_CONFIDENCE_NAMES = "confidence conf max_prob prob_max pred_prob pred_score prediction_score"
CONFIDENCE = one_number("confidence", _CONFIDENCE_NAMES, _SCORE_NAMES)
LABEL = _classes("label", *LABEL_NAMES)._replace(expects="a class id or name, or a one-hot row")


def declared_names(resolver: Resolver, *sides: Side) -> list[str] | None:
    """Those of --classes, or those that an archive stores beside its rows."""
    return choose_names(
        resolver, *(side.table.class_names() for side in sides if isinstance(side.table, ArrayTable))
    )


def find_labels(side: Side, separate: bool) -> Found:
    wide = find_wide(side, "label") if "label" in side.overrides else None
    if not wide:
        if field := side.find(LABEL) or (side.only(LABEL) if separate else None):
            return Found.column(side, "label", field)
        wide = find_wide(side, "label")
        if wide and any(side.table.fields[column].kind == "text" for column in wide.columns):
            wide = None
    if not wide and separate:
        numbers = [field.name for field in side.spare() if field.kind in NUMERIC and not field.shape]
        wide = Wide(numbers, numbers) if len(numbers) > 1 and add_up(side, numbers) else None
    if wide:
        return Found.columns(side, "label", wide)
    raise no_labels(side, LABEL, separate)


def no_labels(side: Side, role: Role, separate: bool, advice: str = "") -> InputError:
    if separate:
        return side.missing(role, advice)
    if len(side.table.fields) == 1:
        return InputError(
            f"{side.table.name} holds no labels. Give their file with --labels.", "--labels FILE"
        )
    return side.missing(role, f"{advice}, or give the labels' file with --labels", "--labels FILE")


def find_predictions(
    side: Side, labels: Found, names: Sequence[str] | None, settings: AccuracySettings
) -> Found:
    """Scores are preferred to a predicted class, which says less."""
    ranked, positive = settings.ranked, settings.positive_class
    if "prediction" in side.overrides and "scores" not in side.overrides:
        return Found.column(side, "prediction", side.require(PREDICTION))
    if "scores" in side.overrides:
        if wide := find_wide(side, "scores"):
            return Found.columns(side, "scores", wide)
        if (field := side.named(side.overrides["scores"])) and field.kind == "text":
            side.require_numbers(field.name)
        if field := side.find(ONE_SCORE):
            return Found.column(side, "scores", field)
    elif ranked and (field := side.find(RANKING)):
        return Found.column(side, "prediction", field)
    elif field := side.find(SCORES) or (side.find(ONE_SCORE) if _wants_one_score(side, settings) else None):
        return Found.column(side, "scores", field)
    elif wide := _score_columns(side, labels, names):
        return Found.columns(side, "scores", wide)
    elif (settings.auc or settings.has_threshold or positive) and (
        field := side.find(ONE_SCORE) or _named_score(side, labels, positive)
    ):
        return Found.column(side, "scores", field)
    if field := side.find(PREDICTION):
        return Found.column(side, "prediction", field)
    if labels.side is not side and (field := side.find(SUBMITTED)):
        return Found.column(side, "prediction", field)
    if field := side.find(ONE_SCORE):
        return Found.column(side, "scores", field)
    if field := side.find(ONE_SCORE._replace(fits=lambda field: field.kind == "text")):
        side.require_numbers(field.name)
    if field := side.only(PREDICTION):
        return Found.column(side, "prediction", field)
    if wide := _named_as_classes(side, labels):
        return Found.columns(side, "scores", wide)
    if field := _named_score(side, labels, positive):
        return Found.column(side, "scores", field)
    raise side.missing(
        SCORES, ", 'scores=PREFIX*' for a column per class, or prediction=NAME for a predicted class"
    )


def _wants_one_score(side: Side, settings: AccuracySettings) -> bool:
    """A threshold asks for one, unless --positive-class is to pick it from two classes' probabilities."""
    wide = (
        find_wide(side, "scores") if settings.has_threshold and settings.positive_class is not None else None
    )
    return settings.has_threshold and not (wide and len(wide.columns) == 2 and add_up(side, wide.columns))


def _named_score(side: Side, labels: Found, positive: str | None) -> Field | None:
    """The one column such as prob_fraud that names a class."""
    named = {
        field: folded(own)
        for field in side.scalars("float")
        if (own := class_of_column(field.name)) != field.name
    }
    classes = {positive or "", *(labels.texts() if named and labels.kind == "text" else ())}
    fields = [field for field, name in named.items() if name in map(folded, classes)]
    if len(fields) != 1:
        return None
    side.bind("scores", fields[0].name, "name")
    return fields[0]


def _score_columns(side: Side, labels: Found, names: Sequence[str] | None) -> Wide | None:
    wide = find_wide(side, "scores", lambda: names or (labels.texts() if labels.kind == "text" else ()))
    if not wide:
        return named_columns(side, names) if names else None
    first = wide.columns[0].lower()
    plain = "logit" in first or (wide.numbered and ("prob" in first or "score" in first))
    if plain or (names and wide.in_order_of(names)) or add_up(side, wide.columns):
        return wide
    # Beside a predicted class, columns such as model_score and human_score are more likely something else.
    return None if Side(side.table).find(PREDICTION) else wide


def _named_as_classes(side: Side, labels: Found) -> Wide | None:
    """The float columns, or those that the labels name, if they are the labels' classes or add up to 1."""
    floats = [field.name for field in side.scalars("float")]
    seen = labels.texts() if labels.kind == "text" else set()
    if seen and seen == set(floats):
        return Wide(floats, floats)
    for columns in (floats, [column for column in floats if column in seen]):
        if len(columns) > 1 and add_up(side, columns):
            return Wide(columns, columns)
    for field in side.scalars("text"):
        if field.name in seen:
            side.require_numbers(field.name)
    return None
