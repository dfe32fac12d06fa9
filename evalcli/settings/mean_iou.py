from typing import Annotated, Any, Literal, get_args

from msgspec import Meta

from evalcli import limits
from evalcli.errors import InputError
from evalcli.options import option
from evalcli.settings.common import OnDuplicate, TaskSettings

Ids = Literal["auto", "dataset", "train"]
Preset = Literal["voc", "cityscapes", "ade20k"]


class MeanIouSettings(TaskSettings, kw_only=True, frozen=True):
    """Mean intersection over union of segmentation masks, counted over the whole data set.

    Example: evalcli mean-iou predictions/ --labels masks/ --num-classes 19
    """

    predictions: Annotated[
        Any, option("Masks or logits: a folder of images, an array or a table.", path="data")
    ]
    num_classes: Annotated[
        Annotated[int, Meta(ge=1, le=limits.CLASSES)] | None, option("How many classes there are.")
    ] = None
    preset: Annotated[Preset | None, option("A data set's classes, ids and colours.")] = None
    ignore_index: Annotated[
        int | Literal["auto"] | None,
        option("Leave out pixels with this label; 255 unless that is a class.", "N|none"),
    ] = "auto"
    label_map: Annotated[dict[int, int], option("Renumber the labels, such as 255=1,7=0.", "OLD=NEW")] = {}  # noqa: RUF012
    prediction_map: Annotated[dict[int, int], option("Renumber the predictions.", "OLD=NEW")] = {}  # noqa: RUF012
    reduce_zero_label: Annotated[bool, option("Ignore the label 0, and take 1 from the others.")] = False
    prediction_ids: Annotated[Ids, option("With --preset, how the predictions are numbered.")] = "auto"
    label_ids: Annotated[Ids, option("With --preset, how the labels are numbered.")] = "auto"
    palette: Annotated[
        Any,
        option("RGB masks' colours: a file or a preset.", "FILE|NAME", path="data", words=get_args(Preset)),
    ] = None
    class_axis: Annotated[
        Literal["auto", "first", "last", "none"],
        option("Where an image's logits or one-hot labels have their classes."),
    ] = "auto"
    on_duplicate: OnDuplicate = "error"
    output: Annotated[str | None, option("Write each image's figures.", path="write")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_classes is None and self.classes is None and self.preset is None:
            raise InputError("Say what the classes are: --num-classes N, --classes FILE or --preset NAME.")
        if self.preset is None and (self.prediction_ids, self.label_ids) != ("auto", "auto"):
            raise InputError(
                "--prediction-ids and --label-ids need --preset. "
                "Without one, use --prediction-map or --label-map."
            )
        if self.reduce_zero_label and self.preset == "cityscapes":
            raise InputError("--reduce-zero-label does not fit --preset cityscapes, which maps the labels.")
