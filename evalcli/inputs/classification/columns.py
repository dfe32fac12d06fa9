"""Which columns hold a classifier's predictions and labels."""

import re
from collections.abc import Sequence

from evalcli.errors import InputError
from evalcli.inputs.classification.found import Found
from evalcli.inputs.classification.ranked import RANKED_NAMES
from evalcli.inputs.classification.wide import (
    LABEL_PREFIXES,
    SCORE_PREFIXES,
    Wide,
    add_up,
    find_wide,
    named_columns,
)
from evalcli.inputs.roles import NUMERIC, Role, Side, axes_of
from evalcli.names import LABEL_NAMES, PREDICTION_NAMES

_SCORE_NAMES = (
    "scores score logits logit probs prob probabilities probability proba probas pred_probs pred_proba y_prob"
    " y_proba y_score log_probs logprobs softmax"
)
_CLASSES = (*NUMERIC, "text")

SCORES = Role(
    "scores",
    (_SCORE_NAMES, "output outputs raw_prediction"),
    lambda field: field.kind in NUMERIC and 1 <= axes_of(field) <= 3,
    "a score for each class",
)
ONE_SCORE = Role(
    "scores",
    (_SCORE_NAMES + " p", "p1 prob_1 proba_1 prob_pos prob_positive positive_prob"),
    lambda field: field.kind in NUMERIC,
    "a score for each class",
)
PREDICTION = Role(
    "prediction",
    (*PREDICTION_NAMES, RANKED_NAMES, "predict pred_name predicted_name"),
    lambda field: field.kind in _CLASSES,
    "scores, ranked classes or one class a row",
)
RANKING = Role(
    "prediction", PREDICTION.usual, lambda field: field.kind in _CLASSES and axes_of(field) > 0, ""
)
# A submission file calls its predictions `label`, but never `true_label`.
_TRUTH = re.compile("true|truth|gold|gt|actual|reference|expected|correct")
SUBMITTED = Role(
    "prediction",
    [" ".join(name for name in group.split() if not _TRUTH.search(name)) for group in LABEL_NAMES],
    PREDICTION.fits,
    "",
)
CONFIDENCE = Role(
    "confidence",
    ("confidence conf max_prob prob_max pred_prob pred_score prediction_score", _SCORE_NAMES),
    lambda field: field.kind in ("int", "float") and not axes_of(field),
    "one number a row",
)
LABEL = Role(
    "label", LABEL_NAMES, lambda field: field.kind in _CLASSES, "a class id or name, or a one-hot row"
)


def find_labels(side: Side, separate: bool) -> Found:
    wide = find_wide(side, "label", LABEL_PREFIXES) if "label" in side.overrides else None
    if not wide:
        if field := side.find(LABEL) or (side.only(LABEL) if separate else None):
            return Found.column(side, "label", field)
        wide = find_wide(side, "label", LABEL_PREFIXES)
        if wide and any(side.table.fields[column].kind == "text" for column in wide.columns):
            wide = None
    if not wide and separate:
        numbers = [field.name for field in side.spare() if field.kind in NUMERIC and not field.shape]
        wide = Wide(numbers, numbers) if len(numbers) > 1 and add_up(side, numbers) else None
    if wide:
        return Found.columns(side, "label", wide)
    if not separate and len(side.table.fields) == 1:
        raise InputError(
            f"{side.table.name} holds no labels. Give their file with --labels.", "--labels FILE"
        )
    raise side.missing(
        LABEL, *() if separate else (", or give the labels' file with --labels", "--labels FILE")
    )


def find_predictions(
    side: Side, labels: Found, names: Sequence[str] | None, ranked: bool | None, binary: bool
) -> Found:
    """Scores are preferred to a predicted class, which says less. `binary` asks for one score a row."""
    if "prediction" in side.overrides and "scores" not in side.overrides:
        return Found.column(side, "prediction", side.require(PREDICTION))
    if "scores" in side.overrides:
        if wide := find_wide(side, "scores", SCORE_PREFIXES):
            return Found.columns(side, "scores", wide)
        if (field := side.named(side.overrides["scores"])) and field.kind == "text":
            side.require_numbers(field.name)
        if field := side.find(ONE_SCORE):
            return Found.column(side, "scores", field)
    elif ranked and (field := side.find(RANKING)):
        return Found.column(side, "prediction", field)
    elif field := side.find(SCORES) or (side.find(ONE_SCORE) if binary else None):
        return Found.column(side, "scores", field)
    elif wide := _score_columns(side, labels, names):
        return Found.columns(side, "scores", wide)
    if field := side.find(PREDICTION):
        return Found.column(side, "prediction", field)
    if labels.side is not side and (field := side.find(SUBMITTED)):
        return Found.column(side, "prediction", field)
    if field := side.find(ONE_SCORE):
        return Found.column(side, "scores", field)
    if field := side.find(Role("scores", ONE_SCORE.usual, lambda field: field.kind == "text", "")):
        side.require_numbers(field.name)
    if field := side.only(PREDICTION):
        return Found.column(side, "prediction", field)
    if wide := _named_as_classes(side, labels):
        return Found.columns(side, "scores", wide)
    raise side.missing(
        SCORES, ", 'scores=PREFIX*' for a column per class, or prediction=NAME for a predicted class"
    )


def _score_columns(side: Side, labels: Found, names: Sequence[str] | None) -> Wide | None:
    wide = find_wide(
        side, "scores", SCORE_PREFIXES, lambda: names or (labels.texts() if labels.kind == "text" else ())
    )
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
    floats = [field.name for field in side.free() if field.kind == "float" and not field.shape]
    seen = labels.texts() if labels.kind == "text" else set()
    if seen and seen == set(floats):
        return Wide(floats, floats)
    for columns in (floats, [column for column in floats if column in seen]):
        if len(columns) > 1 and add_up(side, columns):
            return Wide(columns, columns)
    return None
