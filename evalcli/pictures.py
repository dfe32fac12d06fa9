"""The worst samples, as a task hands them to a report to draw. They are no part of the JSON."""

from typing import Any, NamedTuple

from msgspec import Struct


class Shape(Struct, frozen=True):
    """Its box is drawn if there is nothing more."""

    box: list[float]  # xywh
    pixels: Any = None  # for a mask, the flags of a grid over its box
    corners: Any = None  # (n, 2) of a polygon
    points: Any = None  # (n, 2) keypoints
    limbs: Any = None  # (n, 2, 2) lines between them


class Mark(Struct, frozen=True):
    """An object or a detection, to be drawn."""

    verdict: str
    error: str  # its type, if it has one
    name: str  # of its class
    score: float | None  # None for an object
    shape: Shape


class Layers(Struct, frozen=True):
    """An image's true and predicted classes, perhaps thinned, with -1 for none."""

    truth: Any
    prediction: Any
    names: dict[int, str]
    background: int | None  # the class that is left clear
    size: tuple[int, int]  # the width and height before thinning
    wrong: int  # pixels, likewise
    slice: tuple[int, int] | None  # of a volume: which, from 0, and of how many


class Mention(NamedTuple):
    """An entity, to be marked in its text."""

    start: int
    stop: int
    type: str
    kind: str  # correct, or the kind of error
    absent: str = ""  # what it says, if the text does not hold that; its bounds are then 0


class Passage(Struct, frozen=True):
    text: str
    gold: list[Mention]
    predicted: list[Mention]


class Picture(Struct, frozen=True):
    marks: list[Mark]
    threshold: float | None  # that the detections reach
    size: tuple[float, ...] | None  # the width and height that the labels go by, if they say
    relative: bool  # whether the marks are in fractions of the image
    layers: Layers | None = None  # of masks, in place of marks
    passage: Passage | None = None  # of entities, likewise
    id: Any = None
    file: Any = None  # a Location
    absence: str = ""  # why there is no file
