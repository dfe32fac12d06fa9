from typing import Annotated, Any, Literal

from msgspec import Meta

from evalcli.errors import InputError
from evalcli.options import option
from evalcli.settings.detection import DetectionSettings, Score

SOFT_FLOOR = 0.001


class NmsSettings(DetectionSettings, kw_only=True, frozen=True):
    """Remove overlapping boxes within each image and class. With --labels, score what is kept.

    Example: evalcli nms detections.parquet --iou-threshold 0.5 --output kept.parquet
    """

    iou_threshold: Annotated[
        tuple[Annotated[float, Meta(ge=0, le=1)], ...],
        option(
            "A box goes if its IoU with a kept one is above this. With --labels, several are compared.",
            "IOU,...",
            min_length=1,
            max_length=100,
        ),
    ] = (0.5,)
    method: Annotated[
        Literal["hard", "soft-linear", "soft-gaussian"],
        option("Remove overlapping boxes, or lower their scores."),
    ] = "hard"
    sigma: Annotated[float, option("The width of soft-gaussian's decay.", gt=0, le=1e6)] = 0.5
    class_agnostic: Annotated[bool, option("Let boxes of different classes suppress each other.")] = False
    score_threshold: Annotated[
        Score | None,
        option("Drop boxes that score below this; by default 0.001 for the soft methods.", "X"),
    ] = None
    max_detections: Annotated[
        Annotated[int, Meta(ge=1, lt=1 << 62)] | None, option("Keep at most this many in each image.", "N")
    ] = None
    output: Annotated[
        str | None,
        option("Write the kept boxes: a table, COCO results (.json) or indices (.npy).", path="write"),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(set(self.iou_threshold)) == 1:
            return
        if self.labels is None:
            raise InputError("Several values of --iou-threshold are compared by their AP: pass --labels.")
        if self.method == "soft-gaussian":
            raise InputError("--method soft-gaussian has no IoU threshold to compare; it takes --sigma.")
        if self.output:
            raise InputError("--output holds the boxes of one --iou-threshold. Compare, then write the best.")

    def needs_scores(self) -> str:
        """What cannot do without scores, if anything."""
        floored = self.score_threshold is not None
        return "soft NMS" if self.method != "hard" else "--score-threshold" * floored

    def suppression(self) -> dict[str, Any]:
        """What can change which boxes are kept, with the defaults resolved."""
        thresholds = sorted(set(self.iou_threshold))
        floor = SOFT_FLOOR if self.method != "hard" and self.score_threshold is None else self.score_threshold
        overlap = {"iou_threshold": thresholds if thresholds[1:] else thresholds[0]}
        return {
            "method": self.method,
            **({"sigma": self.sigma} if self.method == "soft-gaussian" else overlap),
            "class_agnostic": self.class_agnostic,
            "score_threshold": floor,
            "max_detections": self.max_detections,
        }
