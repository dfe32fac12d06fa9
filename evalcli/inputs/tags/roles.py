"""The usual names of the columns that hold a value for each token."""

from evalcli.formats.table import Field
from evalcli.inputs.roles import NUMERIC, axes_of, holding
from evalcli.names import LABEL_NAMES, PREDICTION_NAMES


def _holds_tags(field: Field) -> bool:
    nested = field.shape == (None, None) and field.kind != "float"  # the inner lists may be a leftover axis
    return field.kind in (*NUMERIC, "text") and len(field.shape) >= 1 and (axes_of(field) <= 1 or nested)


def _holds_scores(field: Field) -> bool:
    leftover = len(field.shape) == 3 and bool({field.shape[0], field.shape[2]} & {1, None})
    return field.kind in ("int", "float") and len(field.shape) == 2 + leftover


_tags = holding("a list of tag names or ids in each row", _holds_tags)
_words = holding("a list of text in each row", lambda field: field.kind == "text" and len(field.shape) == 1)
_flags = holding("a list of 0 and 1 in each row", lambda field: field.kind in NUMERIC and _holds_tags(field))
LABEL = _tags("label", *LABEL_NAMES[:-1], "ner_tags ner_tag ner gold_tag true_tag", LABEL_NAMES[-1])
_PREDICTED = ("pred_tag predicted_tag pred_ner pred_ner_tags", "tag tags tag_ids ner_tags", "path paths")
PREDICTION = _tags("prediction", *PREDICTION_NAMES, *_PREDICTED)
TOKENS = _words("tokens", "tokens token", "words word")
MASK = _flags("mask", "token_mask mask")
_NAMES = ("emissions emission", "logits logit potentials log_probs scores", *PREDICTION_NAMES)
_scores = holding("scores of shape (tokens, tags) in each row", _holds_scores)
EMISSIONS = _scores("emissions", *_NAMES, "feats features outputs")
