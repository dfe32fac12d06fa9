from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta

from evalcli import limits
from evalcli.errors import InputError
from evalcli.kernels.detection.geometry import BoxFormat
from evalcli.options import flag, option
from evalcli.settings.common import AtPrecision, AtRecall, Images, Lengths, OnInvalid, Share, TaskSettings
from evalcli.settings.protocols import PROTOCOLS, Protocol, protocol_of

Score: TypeAlias = Annotated[float, Meta(ge=-1e30, le=1e30)]
ANSWERS = ("at_precision", "at_recall", "errors")  # each adds to the result, and needs labels
_OF_ONE_GEOMETRY = {"oks_sigmas": "keypoints", "angle_unit": "rotated", "counterclockwise": "rotated"}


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
    iou_type: Annotated[
        Literal["bbox", "segm", "keypoints", "rotated"] | None,
        option("Compare boxes (default), masks, keypoints or rotated boxes."),
    ] = None
    oks_sigmas: Annotated[
        Annotated[tuple[Share, ...], Meta(min_length=1, max_length=limits.KEYPOINTS)] | None,
        option("Each keypoint's spread. By default a data.yaml's, or COCO's for 17 points.", "SIGMA,..."),
    ] = None
    angle_unit: Annotated[
        Literal["degrees", "radians"] | None, option("The unit of the rotated boxes' angles.")
    ] = None
    counterclockwise: Annotated[
        bool, option("Angles turn counterclockwise on the screen, as Detectron2's do.")
    ] = False
    protocol: Annotated[
        Literal["coco", "voc", "voc07", "dota", "lvis"],
        option("Whose AP: COCO's, VOC's over all points or 11, DOTA's or LVIS's."),
    ] = "coco"
    match_iou: Annotated[
        Annotated[tuple[Share, ...], Meta(min_length=1, max_length=100)] | None,
        option("The IoUs at which to match: by default 0.5 to 0.95, or 0.5 for VOC and DOTA.", "IOU,..."),
    ] = None
    recall_at: Annotated[
        Annotated[tuple[Annotated[int, Meta(ge=1, lt=1 << 31)], ...], Meta(min_length=1, max_length=100)]
        | None,
        option(
            "Caps on the detections: 1,10,100, or 20 for poses and 300 for LVIS. AP uses the largest.",
            "N,...",
        ),
    ] = None
    at_precision: AtPrecision = None
    at_recall: AtRecall = None
    errors: Annotated[bool, option("Count each type of error with its cost in AP50, and the confusions.")] = (
        False
    )
    images: Images = None

    def __post_init__(self) -> None:
        super().__post_init__()
        usual = PROTOCOLS[self.protocol].geometries
        if self.iou_type not in (None, *usual):
            advice = f"For {self.iou_type}, use --protocol coco."
            raise InputError(f"--protocol {self.protocol} compares {' or '.join(usual)}. {advice}")
        if self.recall_at and not self.rules.caps:
            raise InputError(f"--protocol {self.protocol} has no cap on detections. Leave out --recall-at.")
        for name, geometry in _OF_ONE_GEOMETRY.items():
            if getattr(self, name) and self.geometry != geometry:
                needs = " and --labels" * (self.labels is None and geometry == "keypoints")
                raise InputError(f"{flag(name)} needs --iou-type {geometry}{needs}.")
        for name in (
            name for name in (*ANSWERS, "split", "images") if getattr(self, name) and self.labels is None
        ):
            raise InputError(f"{flag(name)} needs the true boxes: pass --labels.")

    @property
    def geometry(self) -> str:
        """What is compared. Suppression alone reads no masks or keypoints."""
        chosen = self.iou_type or PROTOCOLS[self.protocol].geometries[0]
        return chosen if self.labels is not None or chosen == "rotated" else "bbox"

    @property
    def rules(self) -> Protocol:
        return protocol_of({"protocol": self.protocol, "iou_type": self.geometry})

    def of_input(self, name: str) -> "DetectionSettings":
        """Those that apply to the labels, or to one model's detections."""
        return self

    def implied(self) -> dict[str, Any]:
        return {"iou_type": PROTOCOLS[self.protocol].geometries[0]}

    def scoring(self) -> dict[str, Any]:
        """What can change the figures, with the defaults resolved."""
        return {
            "protocol": self.protocol,
            "iou_type": self.geometry,
            "match_iou": sorted(set(self.match_iou or self.rules.ious)),
            "recall_at": sorted(set(self.recall_at or self.rules.caps)),
        } | {name: getattr(self, name) for name in ANSWERS if getattr(self, name)}


class MeanApSettings(DetectionSettings, kw_only=True, frozen=True):
    """Average precision and recall of a detector, for boxes, masks, keypoints or rotated boxes.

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
