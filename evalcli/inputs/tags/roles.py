"""The usual names of the columns that hold a value for each token."""

from evalcli.formats.table import Field
from evalcli.inputs.roles import NUMERIC, Role, axes_of
from evalcli.names import LABEL_NAMES, PREDICTION_NAMES


def _holds_tags(field: Field) -> bool:
    return (
        field.kind in (*NUMERIC, "text") and len(field.shape) >= 1 and (axes_of(field) <= 1 or _nested(field))
    )


def _nested(field: Field) -> bool:
    """Lists in lists may be a leftover axis of size 1."""
    return field.shape == (None, None) and field.kind != "float"


_TAGS = "a list of tag names or ids in each row"
LABEL = Role(
    "label",
    (*LABEL_NAMES[:-1], "ner_tags ner_tag ner gold_tag true_tag", LABEL_NAMES[-1]),
    _holds_tags,
    _TAGS,
)
PREDICTION = Role(
    "prediction",
    (
        *PREDICTION_NAMES,
        "pred_tag predicted_tag pred_ner pred_ner_tags",
        "tag tags tag_ids ner_tags",
        "path paths",
    ),
    _holds_tags,
    _TAGS,
)
TOKENS = Role(
    "tokens",
    ("tokens token", "words word"),
    lambda field: field.kind == "text" and len(field.shape) == 1,
    "a list of text in each row",
)
MASK = Role(
    "mask",
    ("token_mask mask",),
    lambda field: field.kind in NUMERIC and _holds_tags(field),
    "a list of 0 and 1 in each row",
)
