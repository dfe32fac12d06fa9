from typing import Annotated, Any, Literal

from msgspec import Meta

from evalcli.kernels.backend import Ties
from evalcli.options import option
from evalcli.settings.common import Lengths, OnDuplicate, OnInvalid, TaskSettings


class AccuracySettings(TaskSettings, kw_only=True, frozen=True):
    """Top-k accuracy, precision, recall and F1 of a classifier.

    Example: evalcli accuracy logits.npy --labels labels.npy --top-k 1,5
    """

    predictions: Annotated[
        Any, option("Scores for each class, ranked class ids, or one predicted class a row.", path="data")
    ]
    top_k: Annotated[
        Annotated[tuple[Annotated[int, Meta(ge=1)], ...], Meta(min_length=1)] | None,
        option("A row is right if its label is in the best K. By default 1, and 5 if possible.", "K,..."),
    ] = None
    ties: Annotated[Ties, option("Who wins when another class equals the label's score.")] = "first"
    ranked: Annotated[
        bool | None, option("Whether an integer matrix is class ids, best first, or scores.")
    ] = None
    decision_threshold: Annotated[
        float | None, option("With one score a row, class 1 is predicted above this; 0.5 for probabilities.")
    ] = None
    positive_class: Annotated[
        str | None,
        option("The class that one score a row is of; by default its column's, or else class 1.", "NAME"),
    ] = None
    lengths: Lengths = None
    ignore_index: Annotated[int | None, option("Leave out rows and tokens with this label.", "N|none")] = -100
    calibration: Annotated[bool, option("Add the expected calibration error and the log loss.")] = False
    bins: Annotated[int, option("Confidence bins for --calibration.", ge=1, le=10_000)] = 15
    score_type: Annotated[
        Literal["auto", "probabilities", "logits"], option("What the scores are, for --calibration.")
    ] = "auto"
    on_invalid: OnInvalid = "error"
    on_duplicate: OnDuplicate = "error"
    output: Annotated[str | None, option("Write each row's verdict.", path="write")] = None
