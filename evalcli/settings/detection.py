from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from msgspec import Meta

from evalcli.errors import InputError
from evalcli.kernels.detection.geometry import BoxFormat
from evalcli.options import flag, option
from evalcli.settings.common import Lengths, OnInvalid, TaskSettings

Score: TypeAlias = Annotated[float, Meta(ge=-1e30, le=1e30)]
Share: TypeAlias = Annotated[float, Meta(gt=0, le=1)]
ANSWERS = ("at_precision", "at_recall", "errors")  # each adds to the result, and needs labels


class DetectionSettings(TaskSettings, kw_only=True, frozen=True):
    """How nms and mean-ap read boxes, and score them against labels."""

    detections: Annotated[
        Any,
        option(
            "Scored boxes and their classes: a YOLO run, COCO JSON, a table, arrays or text files.",
            path="data",
        ),
    ]
    scores: Annotated[Any, option("Each box's score, if saved apart from the boxes.", path="data")] = None
    class_ids: Annotated[Any, option("Each box's class, if saved apart from the boxes.", path="data")] = None
    lengths: Lengths = None
    box_format: Annotated[
        BoxFormat | None,
        option("What a box's four numbers are. By default what the file says, or else xyxy."),
    ] = None
    score_position: Annotated[
        Literal["first", "last"] | None,
        option("In text files, whether the score comes before the box or after it."),
    ] = None
    class_offset: Annotated[
        Annotated[int, Meta(gt=-(1 << 31), lt=1 << 31)] | None,
        option(
            "Subtract this from the detections' class ids: 1 if they count from 1 and the labels from 0.", "N"
        ),
    ] = None
    on_invalid: OnInvalid = "error"
    split: Annotated[str | None, option("The split of a YOLO data.yaml; by default val.", "NAME")] = None
    label_box_format: Annotated[
        BoxFormat | None, option("The same for the labels. By default what they say, or else --box-format.")
    ] = None
    label_classes: Annotated[
        Any,
        option("The labels' class names in id order, where they differ from --classes.", "FILE", path="data"),
    ] = None
    label_lengths: Annotated[
        Any, option("The real number of objects in each row of padded labels.", path="data")
    ] = None
    normalized: Annotated[
        Literal["detections", "labels", "both"] | None,
        option("Whose coordinates are fractions of the image. Text files show it themselves."),
    ] = None
    image_sizes: Annotated[
        Any,
        option("For normalised boxes: the images, VOC XML, or a table of widths and heights.", path="data"),
    ] = None
    iou_type: Annotated[Literal["bbox", "segm"] | None, option("Compare boxes (default) or masks.")] = None
    protocol: Annotated[
        Literal["coco", "voc", "voc07"], option("COCO's AP, or VOC's all-point or 11-point AP.")
    ] = "coco"
    match_iou: Annotated[
        Annotated[tuple[Share, ...], Meta(min_length=1, max_length=100)] | None,
        option("The IoUs at which to match: by default 0.5 to 0.95 for COCO, 0.5 for VOC.", "IOU,..."),
    ] = None
    recall_at: Annotated[
        Annotated[tuple[Annotated[int, Meta(ge=1, lt=1 << 31)], ...], Meta(min_length=1, max_length=100)]
        | None,
        option("COCO's caps per image and class, by default 1,10,100. AP uses the largest.", "N,..."),
    ] = None
    at_precision: Annotated[
        Share | None, option("Find the score threshold with the best recall at this precision or more.", "P")
    ] = None
    at_recall: Annotated[
        Share | None, option("Find the score threshold with the best precision at this recall or more.", "R")
    ] = None
    errors: Annotated[bool, option("Count each type of error with its cost in AP50, and the confusions.")] = (
        False
    )
    images: Annotated[
        str | None,
        option("The folder of images, to draw the worst in the --html report.", "DIR", path="read"),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.protocol != "coco" and self.iou_type == "segm":
            raise InputError(f"--protocol {self.protocol} compares boxes. For masks, use --protocol coco.")
        if self.protocol != "coco" and self.recall_at:
            raise InputError(f"--protocol {self.protocol} has no cap on detections. Leave out --recall-at.")
        for name in (
            name for name in (*ANSWERS, "split", "images") if getattr(self, name) and self.labels is None
        ):
            raise InputError(f"{flag(name)} needs the true boxes: pass --labels.")

    @property
    def scores_masks(self) -> bool:
        return self.iou_type == "segm" and self.labels is not None

    def scoring(self) -> dict[str, Any]:
        """What can change the figures, with the defaults resolved."""
        coco = self.protocol == "coco"
        usual = np.linspace(0.5, 0.95, 10).tolist() if coco else [0.5]
        return {
            "protocol": self.protocol,
            "iou_type": self.iou_type or "bbox",
            "match_iou": sorted(set(self.match_iou or usual)),
            "recall_at": sorted(set(self.recall_at or (1, 10, 100))) if coco else [],
        } | {name: getattr(self, name) for name in ANSWERS if getattr(self, name)}


class MeanApSettings(DetectionSettings, kw_only=True, frozen=True):
    """Average precision and recall of a detector, for boxes or masks, as COCO or VOC define them.

    Example: evalcli mean-ap results.json --labels instances_val2017.json

    Example: evalcli mean-ap runs/detect/val --labels data.yaml --errors
    """

    score_threshold: Annotated[
        Score | None, option("Add precision, recall and F1 of the detections that score at least this.", "X")
    ] = None
    output: Annotated[
        str | None, option("Write a verdict for each detection and each missed object.", path="write")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.labels is None:
            raise InputError("mean-ap needs the true boxes: pass --labels.")
        if self.output and self.output.lower().endswith(".npy"):
            raise InputError(f"--output {self.output}: verdicts are a table, such as a .csv file.")

    def scoring(self) -> dict[str, Any]:
        threshold = {} if self.score_threshold is None else {"score_threshold": self.score_threshold}
        return super().scoring() | threshold
