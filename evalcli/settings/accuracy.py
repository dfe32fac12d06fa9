from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from evalcli.errors import InputError
from evalcli.kernels.backend import Ties
from evalcli.options import flag, option
from evalcli.settings.common import (
    AtPrecision,
    AtRecall,
    Lengths,
    OnDuplicate,
    OnInvalid,
    Share,
    TaskSettings,
)

GOALS = ("at_precision", "at_recall", "at_specificity")
_OF_ONE_LABEL = ("top_k", "ranked", "positive_class", "lengths", "calibration", *GOALS)


class AccuracySettings(TaskSettings, kw_only=True, frozen=True):
    """Top-k accuracy, precision, recall, F1 and AUROC of a classifier.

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
        float | tuple[float, ...] | dict[str, float] | None,
        option(
            "A class is predicted above this score; 0.5 for probabilities. With --multi-label, also X,Y,... "
            "or CLASS=X,... for each class.",
            "X",
        ),
    ] = None
    positive_class: Annotated[
        str | None,
        option("The class that one score a row is of; by default its column's, or else class 1.", "NAME"),
    ] = None
    auc: Annotated[bool, option("Add the AUROC and the average precision.")] = False
    at_precision: AtPrecision = None
    at_recall: AtRecall = None
    at_specificity: Annotated[
        Share | None,
        option("Find the score threshold with the best recall at this specificity or more.", "S"),
    ] = None
    multi_label: Annotated[bool, option("Each row has any number of labels.")] = False
    weights: Annotated[
        Any,
        option("A weight for each row; or use --column weight=NAME.", "FILE", path="data", words=["none"]),
    ] = None
    lengths: Lengths = None
    ignore_index: Annotated[int | None, option("Leave out rows and tokens with this label.", "N|none")] = -100
    calibration: Annotated[bool, option("Add the expected calibration error and the log loss.")] = False
    bins: Annotated[int, option("Confidence bins for --calibration.", ge=1, le=10_000)] = 15
    score_type: Annotated[
        Literal["auto", "probabilities", "logits"],
        option("What the scores are, for thresholds and --calibration."),
    ] = "auto"
    on_invalid: OnInvalid = "error"
    on_duplicate: OnDuplicate = "error"
    output: Annotated[str | None, option("Write each row's verdict.", path="write")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.decision_threshold, tuple | dict) and not self.multi_label:
            raise InputError("A --decision-threshold for each class is for --multi-label.")
        for name in _OF_ONE_LABEL if self.multi_label else ():
            if getattr(self, name) is not None and getattr(self, name) is not False:
                raise InputError(
                    f"{flag(name)} is for one label a row, so it does not go with --multi-label."
                )

    @property
    def goals(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in GOALS if getattr(self, name) is not None}

    @property
    def has_threshold(self) -> bool:
        """Whether one is given or sought."""
        return self.decision_threshold is not None or bool(self.goals)

    def scoring(self) -> dict[str, Any]:
        """What every spec holds. Newer settings are there only if in use, so that older states merge."""
        always = {key: getattr(self, key) for key in ("ignore_index", "on_invalid", "on_duplicate")}
        return always | ({"auc": True} if self.auc else {}) | self.goals


def is_ranked(resolved: Mapping[str, Any]) -> bool:
    """Whether a spec's settings ask for figures that keep every score."""
    return not resolved.keys().isdisjoint(("auc", *GOALS))
