from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from evalcli.errors import InputError
from evalcli.kernels.detection.geometry import BoxFormat
from evalcli.options import option
from evalcli.settings.common import Lengths, OnInvalid, TaskSettings


class DetectionSettings(TaskSettings, kw_only=True, frozen=True):
    """How nms and mean-ap read boxes, and score them against labels."""

    detections: Annotated[
        Any,
        option(
            "Scored boxes and their classes: COCO JSON, a table, arrays, or a text file per image.",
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
    on_invalid: OnInvalid = "error"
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
        Annotated[tuple[Annotated[float, Meta(gt=0, le=1)], ...], Meta(min_length=1, max_length=100)] | None,
        option("The IoUs at which to match: by default 0.5 to 0.95 for COCO, 0.5 for VOC.", "IOU,..."),
    ] = None
    recall_at: Annotated[
        Annotated[tuple[Annotated[int, Meta(ge=1, lt=1 << 31)], ...], Meta(min_length=1, max_length=100)]
        | None,
        option("COCO's caps per image and class, by default 1,10,100. AP uses the largest.", "N,..."),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.protocol != "coco" and self.iou_type == "segm":
            raise InputError(f"--protocol {self.protocol} compares boxes. For masks, use --protocol coco.")
        if self.protocol != "coco" and self.recall_at:
            raise InputError(f"--protocol {self.protocol} has no cap on detections. Leave out --recall-at.")

    def scoring(self) -> dict[str, Any]:
        """What can change the figures, with the defaults resolved."""
        coco = self.protocol == "coco"
        usual = np.linspace(0.5, 0.95, 10).tolist() if coco else [0.5]
        return {
            "protocol": self.protocol,
            "iou_type": self.iou_type or "bbox",
            "match_iou": sorted(set(self.match_iou or usual)),
            "recall_at": sorted(set(self.recall_at or (1, 10, 100))) if coco else [],
        }


class MeanApSettings(DetectionSettings, kw_only=True, frozen=True):
    """Average precision and recall of a detector, for boxes or masks, as COCO or VOC define them.

    Example: evalcli mean-ap results.json --labels instances_val2017.json
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.labels is None:
            raise InputError("mean-ap needs the true boxes: pass --labels.")
