from typing import Annotated, Any, Literal, get_args

from msgspec import Meta

from evalcli import limits
from evalcli.errors import InputError
from evalcli.options import flag, option
from evalcli.settings.common import Images, OnDuplicate, TaskSettings

Ids = Literal["auto", "dataset", "train"]
Palette = Literal["voc", "cityscapes", "ade20k"]
Preset = Literal[Palette, "binary"]
Length = Annotated[float, Meta(ge=1e-9, le=1e9)]


class MeanIouSettings(TaskSettings, kw_only=True, frozen=True):
    """Mean intersection over union of segmentation masks, counted over the whole data set.

    Example: evalcli mean-iou predictions/ --labels masks/ --num-classes 19
    """

    predictions: Annotated[
        Any, option("Masks or scores: images, NIfTI volumes, an array or a table.", path="data")
    ]
    num_classes: Annotated[
        Annotated[int, Meta(ge=1, le=limits.CLASSES)] | None, option("How many classes there are.")
    ] = None
    preset: Annotated[
        Preset | None, option("A data set's classes, ids and colours; binary for one object.")
    ] = None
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
        option("RGB masks' colours: a file or a preset.", "FILE|NAME", path="data", words=get_args(Palette)),
    ] = None
    class_axis: Annotated[
        Literal["auto", "first", "last", "none"],
        option("Where an image's logits or one-hot labels have their classes."),
    ] = "auto"
    score_type: Annotated[
        Literal["auto", "masks", "probabilities", "logits"],
        option("With --preset binary, what the predictions are."),
    ] = "auto"
    decision_threshold: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        option("With --preset binary, the object's probability is above this; by default 0.5.", "P"),
    ] = None
    volumes: Annotated[bool, option("An array or a TIFF stack is one case, as a NIfTI file is.")] = False
    region: Annotated[
        dict[str, str | tuple[int, ...]], option("Score a union of classes in each case.", "NAME=1+2+3")
    ] = {}  # noqa: RUF012
    surface: Annotated[bool, option("Add the surface distances hd95 and assd.")] = False
    surface_tolerance: Annotated[
        Annotated[float, Meta(ge=0, le=1e9)] | None,
        option("Also add surface_dice, within this distance.", "MM"),
    ] = None
    spacing: Annotated[
        Annotated[tuple[Length, ...], Meta(max_length=3)],
        option("The voxels' size, in the order of the array's axes; by default, the files'.", "A,B,C"),
    ] = ()
    boundary: Annotated[bool, option("Add Boundary IoU, for masks of two axes.")] = False
    check_affines: Annotated[bool, option("Refuse a pair of files that lie differently in space.")] = True
    images: Images = None
    on_duplicate: OnDuplicate = "error"
    output: Annotated[
        str | None, option("Write each image's figures, or each case's by class.", path="write")
    ] = None

    @property
    def threshold(self) -> float:
        return 0.5 if self.decision_threshold is None else self.decision_threshold

    @property
    def measures_surfaces(self) -> bool:
        return self.surface or self.surface_tolerance is not None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_classes is None and self.classes is None and self.preset is None:
            raise InputError("Say what the classes are: --num-classes N, --classes FILE or --preset NAME.")
        if self.preset in (None, "binary") and (self.prediction_ids, self.label_ids) != ("auto", "auto"):
            raise InputError(
                "--prediction-ids and --label-ids need the --preset of a data set. "
                "Without one, use --prediction-map or --label-map."
            )
        if self.reduce_zero_label and self.preset in ("cityscapes", "binary"):
            raise InputError(
                f"--reduce-zero-label does not fit --preset {self.preset}, which maps the labels."
            )
        for name in self.region:
            if "," in name:
                raise InputError(
                    f"--region: the name {name!r} holds a comma. Join classes with +, as in NAME=1+2."
                )
        self._check_scores()

    def _check_scores(self) -> None:
        for name in ("score_type", "decision_threshold"):
            if getattr(self, name) not in (None, "auto") and self.preset != "binary":
                raise InputError(f"{flag(name)} is for a score of one object: pass --preset binary.")
        if self.score_type == "logits" and self.decision_threshold in (0, 1):
            raise InputError("--decision-threshold is a probability, for logits too: the logit 0 is 0.5.")
        if self.score_type in ("probabilities", "logits") and self.prediction_map:
            raise InputError(
                f"--prediction-map renumbers masks, and does not fit --score-type {self.score_type}."
            )
