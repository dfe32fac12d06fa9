"""Masks as torchvision gives them in Python: for each image, an array of (objects, height, width)."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from evalcli.columns import to_host
from evalcli.errors import InputError
from evalcli.formats.boxes import rle
from evalcli.ragged import Array

KEYS = ("masks", "mask", "pred_masks", "mask_labels", "segmentation")


def with_encoded_masks(
    source: Any, name: str, scored: bool, as_array: Callable[[Any, str], Array | None]
) -> Any:
    """One image's dict, or a list of them, with COCO's JSON in place of dense masks.

    Masks that are not `scored` are left out, unless they are all that says where the objects are.
    """
    if isinstance(source, list | tuple) and source and all(isinstance(item, Mapping) for item in source):
        items = [
            with_encoded_masks(each, f"{name}[{at}]", scored, as_array) for at, each in enumerate(source)
        ]
        return items if any(new is not old for new, old in zip(items, source, strict=True)) else source
    for key in filter(source.__contains__, KEYS) if isinstance(source, Mapping) else ():
        masks = _stacked(source[key], where := f"{name}[{key!r}]", as_array)
        if masks is not None and masks.ndim >= 3:
            others = {other: value for other, value in source.items() if other != key}
            if not scored and any("box" in str(other) for other in others):
                return others
            return others | {"masks": _encoded(masks, where)}
    return source


def _stacked(value: Any, where: str, as_array: Callable[[Any, str], Array | None]) -> Array | None:
    """An array as it is, and a list of masks as one. Polygons are (points, 2)."""
    if not isinstance(value, list | tuple):
        return as_array(value, where)
    masks: list[Any] = [as_array(each, where) for each in value]
    shapes: set[Any] = {() if mask is None else mask.shape for mask in masks}
    return np.stack(masks) if len(shapes) == 1 and len(shape := shapes.pop()) > 1 and shape[-1] > 2 else None


def _encoded(masks: Array, where: str) -> list[str]:
    masks = masks[:, 0] if masks.ndim == 4 and masks.shape[1] == 1 else masks
    if masks.ndim != 3 or masks.dtype.kind not in "biuf" or (len(masks) and not masks.size):
        found = f"{masks.dtype} of shape {masks.shape}"
        raise InputError(f"{where} is {found}; expected flags or probabilities, (objects, height, width).")
    texts = []
    for place, mask in enumerate(map(to_host, masks)):
        if mask.dtype != bool:
            low, high = mask.min(), mask.max()
            if mask.dtype.kind != "f" and high == 255 and not ((mask != 0) & (mask != 255)).any():
                high = 1
            if not 0 <= low <= high <= 1:
                expected = "flags, or probabilities from 0 to 1. For logits, pass `masks > 0`"
                raise InputError(
                    f"{where}, mask {place} has values from {low} to {high}; expected {expected}."
                )
            mask = mask > 0.5
        texts.append(rle.as_json(mask.shape, [(mask, (0, 0))]))
    return texts
