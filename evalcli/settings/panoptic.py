from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta

from evalcli.options import option
from evalcli.settings.common import OnDuplicate, TaskSettings


class PanopticSettings(TaskSettings, kw_only=True, frozen=True):
    """Panoptic quality, from COCO's panoptic format or from arrays of (class, instance).

    Example: evalcli panoptic predictions.json --labels panoptic_val2017.json
    """

    of_one_model: ClassVar[tuple[str, ...]] = ("prediction_folder",)  # so a comparison does not take them

    predictions: Annotated[
        Any, option("A panoptic JSON, or arrays of shape (images, height, width, 2).", path="data")
    ]
    prediction_folder: Annotated[
        str | None, option("The predictions' PNGs; by default, the JSON's name without .json.", path="read")
    ] = None
    label_folder: Annotated[str | None, option("The labels' PNGs, likewise.", path="read")] = None
    things: Annotated[
        tuple[str, ...] | None, option("The classes with instances, such as 0-7,12,person.", "CLASSES")
    ] = None
    stuff: Annotated[tuple[str, ...] | None, option("The classes without instances.", "CLASSES")] = None
    void: Annotated[
        tuple[str, ...],
        option(
            "The classes that are not scored; in arrays, 255 unless that is a class.", "CLASSES|unlisted|none"
        ),
    ] = ()
    prediction_map: Annotated[dict[int, int], option("Renumber the predicted classes.", "OLD=NEW")] = {}  # noqa: RUF012
    merge_stuff: Annotated[
        Literal["auto", "both", "predictions", "labels", "none"],
        option("Where an image's stuff of one class is one segment; by default, in arrays."),
    ] = "auto"
    crowd_instance: Annotated[
        int | None, option("In arrays of labels, things with this instance number are crowds.", "N")
    ] = None
    spatial_axes: Annotated[
        Annotated[int, Meta(ge=1, le=3)] | None,
        option("Of one sample in an array: 1 for points, 2 for an image, 3 for a volume.", "N"),
    ] = None
    areas: Annotated[
        Literal["auto", "json", "pixels"],
        option("Where true segments' areas come from; by default, the JSON if it has them."),
    ] = "auto"
    on_mismatch: Annotated[
        Literal["error", "allow"],
        option("Whether a true segment that only the PNG or only the JSON holds is an error."),
    ] = "error"
    on_duplicate: OnDuplicate = "error"
    output: Annotated[str | None, option("Write each image's figures.", path="write")] = None
