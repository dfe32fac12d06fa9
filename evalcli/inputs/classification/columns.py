"""Which columns hold a classifier's predictions and labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalcli.columns import flat, is_list
from evalcli.errors import InputError, examples
from evalcli.formats.table import Field, Plan
from evalcli.inputs.classification.wide import LABEL_PREFIXES, SCORE_PREFIXES, Wide, find_wide, named_columns
from evalcli.inputs.roles import LABEL_NAMES, NUMERIC, PREDICTION_NAMES, Role, Side, loose, rank
from evalcli.inputs.shapes import Shape, row_shape, squeezed
from evalcli.ragged import Strings

_SCORE_NAMES = (
    "scores score logits logit probs prob probabilities probability proba probas pred_probs pred_proba y_prob"
    " y_proba y_score log_probs logprobs softmax"
)
_CLASSES = (*NUMERIC, "text")

SCORES = Role(
    "scores",
    (_SCORE_NAMES, "output outputs raw_prediction"),
    lambda field: field.kind in NUMERIC and 1 <= rank(field) <= 3,
    "a score for each class",
)
ONE_SCORE = Role(
    "scores", (_SCORE_NAMES + " p",), lambda field: field.kind in NUMERIC, "a score for each class"
)
PREDICTION = Role(
    "prediction",
    (*PREDICTION_NAMES, "indices ranked topk top_indices topk_indices topk_ids top1 top2 top3 top5 top10"),
    lambda field: field.kind in _CLASSES,
    "scores, ranked classes or one class a row",
)
CONFIDENCE = Role(
    "confidence",
    ("confidence conf max_prob", _SCORE_NAMES),
    lambda field: field.kind in ("int", "float") and not rank(field),
    "one number a row",
)
LABEL = Role(
    "label", LABEL_NAMES, lambda field: field.kind in _CLASSES, "a class id or name, or a one-hot row"
)


@dataclass(frozen=True)
class Found:
    """A role's column, or its column for each class."""

    side: Side
    role: str
    kind: str
    shape: Shape  # without axes of size 1
    wide: Wide | None = None
    class_names: Sequence[str] | None = None  # as the file stores them

    @classmethod
    def column(cls, side: Side, role: str, field: Field) -> "Found":
        shape = squeezed(row_shape(side.table, field))
        return cls(side, role, field.kind, shape, None, field.class_names)

    @classmethod
    def columns(cls, side: Side, role: str, wide: Wide) -> "Found":
        side.bind(role, wide.columns)
        return cls(side, role, "float", (len(wide.columns),), wide)

    @property
    def name(self) -> str:
        return self.side.table.name

    def texts(self) -> set[str]:
        """Every distinct text in the column, from a pass over it."""
        column, texts = str(self.side.chosen[self.role]), set[str]()
        for piece in self.side.table.pieces([column], Plan()):
            values = piece.load()[column]
            while is_list(values):
                values = flat(values)
            if isinstance(values, Strings):
                texts.update(text.strip() for text in values.factorize()[1].tolist())
        return texts - {""}


def find_pairs(side: Side) -> Found | None:
    """A list of {label, score} in each row, as a Hugging Face pipeline returns."""
    if "prediction" in side.overrides:
        return None
    wanted = side.overrides.get("scores")
    pairs = []
    for field in side.table.fields.values():
        parent, _, leaf = field.name.rpartition(".")
        if (
            parent
            and rank(field)
            and loose(leaf) in ("label", "class", "labels")
            and wanted in (None, parent)
        ):
            scores = side.named(f"{parent}.score") or side.named(f"{parent}.scores")
            if scores and scores.kind == "float":
                pairs.append((field, scores))
    if len(pairs) > 1:
        parents = (field.name.rpartition(".")[0] for field, _ in pairs)
        raise InputError(
            f"{side.table.name}: {examples(parents)} each hold scores. Choose with --column scores=NAME."
        )
    if not pairs:
        return None
    side.bind("prediction", pairs[0][0].name)
    side.bind("scores", pairs[0][1].name)
    return Found.column(side, "prediction", pairs[0][0])


def find_labels(side: Side, separate: bool) -> Found:
    wide = find_wide(side, "label", LABEL_PREFIXES) if "label" in side.overrides else None
    if not wide:
        if field := side.find(LABEL) or (side.only(LABEL) if separate else None):
            return Found.column(side, "label", field)
        wide = find_wide(side, "label", LABEL_PREFIXES)
    if wide:
        return Found.columns(side, "label", wide)
    if not separate and len(side.table.fields) == 1:
        raise InputError(f"{side.table.name} holds no labels. Give their file with --labels.")
    raise side.missing(LABEL, "" if separate else ", or give the labels' file with --labels")


def find_predictions(side: Side, labels: Found, names: Sequence[str] | None, binary: bool) -> Found:
    """Scores are preferred to a predicted class, which says less. `binary` asks for one score a row."""
    if "prediction" in side.overrides and "scores" not in side.overrides:
        return Found.column(side, "prediction", side.require(PREDICTION))
    if "scores" in side.overrides:
        if wide := find_wide(side, "scores", SCORE_PREFIXES):
            return Found.columns(side, "scores", wide)
        if field := side.find(ONE_SCORE):
            return Found.column(side, "scores", field)
    elif field := side.find(SCORES) or (side.find(ONE_SCORE) if binary else None):
        return Found.column(side, "scores", field)
    elif wide := _score_columns(side, names):
        return Found.columns(side, "scores", wide)
    if field := side.find(PREDICTION):
        return Found.column(side, "prediction", field)
    if labels.side is not side and (field := side.find(Role("prediction", LABEL_NAMES, PREDICTION.fits, ""))):
        return Found.column(side, "prediction", field)  # a submission file calls its predictions `label`
    if field := side.find(ONE_SCORE):
        return Found.column(side, "scores", field)
    if field := side.only(PREDICTION):
        return Found.column(side, "prediction", field)
    if labels.kind == "text" and (wide := _named_like_labels(side, labels.texts())):
        return Found.columns(side, "scores", wide)
    raise side.missing(
        SCORES, ", 'scores=PREFIX*' for a column per class, or prediction=NAME for a predicted class"
    )


def _score_columns(side: Side, names: Sequence[str] | None) -> Wide | None:
    wide = find_wide(side, "scores", SCORE_PREFIXES)
    # pred_label beside pred_score is a class and its confidence, not two classes.
    roles = {"label", "class", "id", "idx", "index", "score", "prob", "proba", "conf", "confidence", "name"}
    if wide and sum(loose(name) not in roles for name in wide.names) > 1:
        if any(side.table.fields[column].kind == "float" for column in wide.columns):
            return wide
    return named_columns(side, names) if names else None


def _named_like_labels(side: Side, seen: set[str]) -> Wide | None:
    """The float columns, if the labels are among their names."""
    columns = [field.name for field in side.free() if field.kind == "float" and not field.shape]
    return Wide(columns, columns) if seen and seen == set(columns) else None
