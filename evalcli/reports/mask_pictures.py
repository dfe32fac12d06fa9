"""The worst masks, each as three small images: the truth, the prediction and their difference."""

import colorsys
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from evalcli.errors import EvalError, InputError
from evalcli.formats.images.masks import read_raster
from evalcli.formats.images.photos import in_grey, thumbnail
from evalcli.formats.registry import NIFTI
from evalcli.pictures import Layers, Picture
from evalcli.ragged import Array
from evalcli.reports.pictures import data_url
from evalcli.reports.text import abridged, counted

NAMED = 12  # classes in a picture's key
# What a pixel of the difference shows, in colours that the colour-blind tell apart.
MISSED, FALSE, CONFUSED, RIGHT, IGNORED = "#ffe94d", "#ff7a59", "#c58bff", "#3d6f8f", "#8b949f"
LEGEND = {
    MISSED: "missed",
    FALSE: "predicted on the background",
    CONFUSED: "another class predicted",
    RIGHT: "right",
    IGNORED: "ignored",
}
_CLEAR = "#11161d"
_OPACITY = 150  # of a colour over a photograph, in 255


class Panels(NamedTuple):
    caption: str
    summary: str
    images: list[tuple[str, str]]  # each one's title and data: URL
    ratio: float  # of width to height
    key: list[tuple[str, str]]  # colours and the names of their classes
    notes: list[str]


def draw(picture: Picture, room: int) -> Panels:
    """In at most about `room` bytes."""
    layers = picture.layers
    assert layers
    photo, notes = None, [picture.absence] * bool(picture.absence)
    try:
        photo = picture.file and _photograph(picture, layers)
    except EvalError as error:
        notes.append(str(error))
    ids, places = np.unique([layers.truth, layers.prediction], return_inverse=True)
    colours = [
        IGNORED if id < 0 else _CLEAR if id == layers.background else _colour(id) for id in ids.tolist()
    ]
    panels = [
        *(_painted(side, colours, photo) for side in places.reshape(2, *layers.truth.shape)),
        _painted(_verdicts(layers), [_CLEAR, *LEGEND], photo),
    ]
    urls = (data_url(panel, room // 3, "JPEG" if photo else "PNG") for panel in panels)
    largest = np.argsort(-np.bincount(places.ravel()), kind="stable").tolist()
    named = [at for at in largest if ids[at] >= 0 and ids[at] != layers.background]
    key = [(colours[at], abridged(layers.names[ids[at]], 24)) for at in named[:NAMED]]
    key += [("transparent", f"and {len(named) - NAMED:,} more")] * (len(named) > NAMED)
    summary = counted(layers.wrong, "wrong pixel")
    summary += (
        f" in slice {layers.slice[0]:,} (0 to {layers.slice[1] - 1:,}), the worst" if layers.slice else ""
    )
    return Panels(
        str(picture.id),
        summary,
        list(zip(("truth", "prediction", "difference"), urls, strict=True)),
        layers.size[0] / layers.size[1],
        key,
        [f"The image is not shown. {note}" for note in notes],
    )


def _colour(id: int) -> str:
    """By the golden ratio, so that classes of close ids differ most."""
    shares = colorsys.hsv_to_rgb((0.93 + id * 0.618034) % 1, (0.75, 0.5, 0.9)[id % 3], (0.8, 1.0)[id % 2])
    return "#" + bytes(round(255 * share) for share in shares).hex()


def _verdicts(layers: Layers) -> Array:
    """0 for the background, and else a place in `LEGEND` from 1."""
    truth, found = layers.truth, layers.prediction
    is_clear, finds_none = truth == layers.background, (found == layers.background) | (found < 0)
    rules = {
        5: truth < 0,
        0: is_clear & (truth == found),
        4: truth == found,
        2: is_clear & ~finds_none,
        1: finds_none,
    }
    return np.select(list(rules.values()), list(rules), 3)


def _painted(places: Array, colours: list[str], photo: Any) -> Any:
    palette = np.array([list(bytes.fromhex(colour[1:])) for colour in colours], np.uint8)
    image = Image.fromarray(palette[places])
    if not photo:
        return image
    opacity = np.array(
        [{_CLEAR: 0, RIGHT: _OPACITY // 2}.get(colour, _OPACITY) for colour in colours], np.uint8
    )
    return Image.composite(image, photo, Image.fromarray(opacity[places]))


def _photograph(picture: Picture, layers: Layers) -> Any:
    """In RGB, at the size of the layers."""
    file, image = picture.file, None
    if not layers.slice and file.ending != NIFTI:
        with suppress(*[InputError] * file.ending.startswith(".tif")):  # of more bands than Pillow reads
            image, size = thumbnail(file, 2 * max(layers.truth.shape), layers.size)
    if image is None:
        values, bands, header, _ = read_raster(file)
        values = values[..., 0] if bands or (header.is_nifti and values.ndim > 3) else values
        values = np.squeeze(values.T if header.is_nifti else values)
        if values.ndim != 2 + bool(layers.slice) or (layers.slice and len(values) != layers.slice[1]):
            raise InputError(f"{file} is of another shape than the mask.")
        image = in_grey(values[layers.slice[0]] if layers.slice else values).convert("RGB")
        size = image.size
    if abs(np.log(size[0] * layers.size[1] / (size[1] * layers.size[0]))) > 0.02:
        raise InputError(
            f"{file} is {size[0]} by {size[1]} pixels, and the mask {layers.size[0]} by {layers.size[1]}."
        )
    return image.resize(layers.truth.shape[::-1])
