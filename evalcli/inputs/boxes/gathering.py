"""Images in torchvision's form, kept until there are enough of them to be worth a reading."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evalcli.formats.arrays.memory import plain_array
from evalcli.inputs.arrivals import SeenIds
from evalcli.kernels.digest import digest
from evalcli.ragged import Array, Strings
from evalcli.settings.detection import DetectionSettings

_KINDS = {"boxes": "f", "scores": "f", "area": "f", "labels": "i", "iscrowd": "iub"}
_LARGE = 1e6
_EMPTY = {
    "boxes": np.zeros((0, 4), np.float32),
    "scores": np.zeros(0, np.float32),
    "labels": np.zeros(0, int),
}


class Gathered:
    """Takes only what has the keys of a batch that was read, and is sound at a glance."""

    def __init__(self, settings: DetectionSettings, read: Mapping[str, Any]) -> None:
        others = (settings.classes, settings.label_classes, settings.image_sizes, settings.normalized)
        formats = {settings.box_format, settings.label_box_format}
        usual = (
            all(each is None for each in others) and formats <= {None, "xyxy"} and not settings.class_offset
        )
        usual = usual and settings.geometry == "bbox" and not (settings.rules.federated or settings.column)
        self.keys = _keys(read) if usual and not settings.labels_column else None
        self.images: dict[str, list[dict[str, Any]]] = {name: [] for name in read}
        self._ids: set[int] = set()

    def __len__(self) -> int:
        return len(self.images["detections"])

    def took(self, batch: Mapping[str, Any], seen: SeenIds) -> bool:
        if not self.keys or _keys(batch) != self.keys or len(set(map(len, batch.values()))) > 1:
            return False
        copies = {name: [own for image in images if (own := _sound(image))] for name, images in batch.items()}
        if any(len(copies[name]) < len(images) for name, images in batch.items()):
            return False
        if ids := [image["image_id"] for image in copies["labels"] if "image_id" in image]:
            if len(set(ids) - self._ids) < len(ids) or seen.holds(digest(Strings.of(map(str, ids)))).any():
                return False
            self._ids.update(ids)
        for name, images in copies.items():
            self.images[name] += images
        return True


def with_shaped_empties(images: Any) -> Any:
    """Alone in a batch, an image's `[]` would not show that it stands for boxes."""

    def shaped(image: Any) -> Any:
        if not isinstance(image, Mapping):
            return image
        shapes = {
            key: [0] if type(own := image.get(key)) is list and not own else getattr(own, "shape", ())
            for key in _EMPTY
        }
        return {**image, **{key: _EMPTY[key] for key, shape in shapes.items() if list(shape) == [0]}}

    return list(map(shaped, images)) if isinstance(images, list | tuple) else images


def _keys(batch: Mapping[str, Any]) -> set[str] | None:
    """Those of the labels' images, if both sides are lists of dicts with the usual ones."""
    if batch.keys() != {"detections", "labels"} or not all(
        type(own) in (list, tuple) for own in batch.values()
    ):
        return None
    found, true = ([set(each) if type(each) is dict else set() for each in own] for own in batch.values())
    usual = all(keys == {"boxes", "scores", "labels"} for keys in found) and all(
        keys == true[0] for keys in true
    )
    return true[0] if usual and true and true[0] >= {"boxes", "labels"} else None


def _sound(image: Mapping[str, Any]) -> dict[str, Any] | None:
    """A copy of it; None if anything is unusual."""
    copy: dict[str, Any] = {}
    for key, value in image.items():
        array = np.asarray(value) if type(value) is int else plain_array(value, empty=True)
        if array is None or array.dtype.kind not in ("i" if key == "image_id" else _KINDS.get(key, "")):
            return None
        copy[key] = array.copy()
    boxes: Array = copy["boxes"]
    if boxes.shape[1:] != (4,) or not (boxes[:, 2:] > boxes[:, :2]).all():
        return None
    for key, array in copy.items():
        shape = boxes.shape if key == "boxes" else (1,) * array.ndim if key == "image_id" else boxes.shape[:1]
        low, high = (
            (-_LARGE, _LARGE) if key in ("boxes", "scores") else (0, 1 if key == "iscrowd" else _LARGE**2)
        )
        if array.shape != shape or not (
            low <= float(array.min(initial=0)) and float(array.max(initial=0)) <= high
        ):
            return None
    return copy | ({"image_id": copy["image_id"].item()} if "image_id" in copy else {})
