"""The rules by which each benchmark turns overlaps into AP."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalcli.ragged import Array

SIZES = ("small", "medium", "large")


class Protocol(Struct, frozen=True):
    levels: Array  # the recalls at which precision is taken; none for all of them
    ious: tuple[float, ...] = (0.5,)  # by default
    caps: tuple[int, ...] = ()  # by default; none if it has no cap
    sizes: tuple[str, ...] = ()  # the ranges that get figures
    # As in VOC's devkit: a detection tries only the object that it overlaps most, difficult objects do not
    # count, and an upright box includes its last pixel.
    devkit: bool = False
    strict: bool = False  # a match must exceed the IoU
    # As in LVIS: a class counts only in the images that were searched for it, the cap is on all classes
    # together, and there are no crowds.
    federated: bool = False
    recall_by_iou: bool = False  # whether the IoUs that get an AP get an AR too
    geometries: tuple[str, ...] = ("bbox", "rotated")  # the first is the default


COCO = Protocol(
    np.linspace(0, 1, 101),
    tuple(np.linspace(0.5, 0.95, 10).tolist()),
    (1, 10, 100),
    SIZES,
    geometries=("bbox", "segm", "keypoints", "rotated"),
)
PROTOCOLS = {
    "coco": COCO,
    "voc": Protocol(np.zeros(0), devkit=True),
    "voc07": Protocol(np.arange(11) * 0.1, devkit=True),
    "dota": Protocol(np.arange(11) * 0.1, devkit=True, strict=True, geometries=("rotated", "bbox")),
    "lvis": replace(COCO, caps=(300,), federated=True, geometries=("bbox", "segm")),
}
_POSES = replace(COCO, caps=(20,), sizes=SIZES[1:], recall_by_iou=True)


def protocol_of(settings: Mapping[str, Any]) -> Protocol:
    """From a spec's settings."""
    return _POSES if settings["iou_type"] == "keypoints" else PROTOCOLS[settings["protocol"]]
