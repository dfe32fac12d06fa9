"""Naming the slips that would otherwise just score near 0.

Each image's best detection is tried against its objects as it was read. If it misses, it is tried as it would
be without each slip. A slip is named when undoing it finds more than the input does as it stands.
"""

from collections.abc import Iterator

import numpy as np

from evalcli.doubts import doubt
from evalcli.errors import InputError
from evalcli.kernels.detection.matching import box_iou
from evalcli.ragged import Array, offsets_of, ranges
from evalcli.result import Doubt
from evalcli.samples import Boxes

FORMATS = ("xyxy", "xywh", "cxcywh", "yxyx")
SIDES = {"--box-format": "detections", "--label-box-format": "labels"}
CLUES = (
    *("tried", "hit", "any class", "class + 1", "class - 1"),
    *(f"{flag} {format}" for flag in SIDES for format in FORMATS),
    *("small detection", "small object", "cornered detection", "cornered object"),
)
# States hold these apart. A cornered detection or object that fits in its image as it was read:
FITTING = ("fitting detection", "fitting object")
# A rotated box that fits an object clearly better, or clearly worse, if it turns the other way:
MIRRORED = ("mirror better", "mirror worse")
FLAGS = (*CLUES, *FITTING, *MIRRORED)
SMALL = 1.5  # coordinates below this are probably fractions of the image
MANY = 30


def clues(found: Boxes, truth: Boxes, sizes: Array | None) -> Array:
    """(images, FLAGS). Only the images with both detections and objects have any."""
    flags = np.zeros((len(found.rows), len(FLAGS)), bool)
    images = np.flatnonzero((found.rows.lengths > 0) & (truth.rows.lengths > 0))
    if not len(images):
        return flags
    scores, starts = found.values("scores"), found.rows.offsets[:-1][found.rows.lengths > 0]
    top = np.repeat(np.maximum.reduceat(scores, starts), np.diff(starts, append=len(scores)))
    best = np.flatnonzero(scores == top)
    best = best[np.searchsorted(best, found.rows.offsets[images])]

    def mark(clue: str, where: Array) -> None:
        flags[where, FLAGS.index(clue)] = True

    mark("tried", images)
    for name, each, rows in (("detection", found, best), ("object", truth, truth.rows.offsets[images])):
        boxes = each.xywh[rows]
        mark(f"small {name}", images[(abs(boxes) <= SMALL).all(axis=1) & (boxes % 1 != 0).any(axis=1)])
        if each.format == "xywh" and not (each.stated or each.derived):
            cornered = ((boxes[:, 2:] > boxes[:, :2]) & (boxes[:, :2] > 0)).all(axis=1)
            mark(f"cornered {name}", images[cornered])
            if sizes is not None:
                inside = (boxes[:, :2] + boxes[:, 2:] <= sizes[images] + 1).all(axis=1)
                mark(f"fitting {name}", images[cornered & inside])
    lengths = truth.rows.lengths[images]
    rows, objects = np.repeat(best, lengths), ranges(truth.rows.offsets[images], lengths)
    owners, shift = truth.images[objects], truth.values("class")[objects] - found.values("class")[rows]
    if "corners" in found.columns:
        gains = _mirror_gains(found, rows, truth, objects, offsets_of(lengths)[:-1])
        mark("mirror better", images[gains > 0.1])
        mark("mirror worse", images[gains < -0.1])
    near = box_iou(found.xywh[rows], truth.xywh[objects]) >= 0.5
    mark("hit", owners[near & (shift == 0)])
    missed = ~flags[owners, CLUES.index("hit")]
    for clue, where in (("any class", True), ("class + 1", shift == 1), ("class - 1", shift == -1)):
        mark(clue, owners[missed & near & where])
    rows, objects, owners = (each[missed & (shift == 0)] for each in (rows, objects, owners))
    for format in FORMATS:
        for flag, own, overlap in (
            ("--box-format", found, box_iou(found.read_as(format, rows), truth.xywh[objects])),
            ("--label-box-format", truth, box_iou(found.xywh[rows], truth.read_as(format, objects))),
        ):
            mark(f"{flag} {format}", owners[(overlap >= 0.5) & (not own.derived)])
    return flags


def _mirror_gains(found: Boxes, rows: Array, truth: Boxes, objects: Array, starts: Array) -> Array:
    """How much each detection's best IoU rises if it is mirrored in place; 0 if it matches neither way."""
    from evalcli.kernels.detection.quads import paired_iou

    quads, places, crowd = found.corners[rows], np.arange(len(rows)), np.zeros(len(truth.images), bool)
    mirrored = quads.copy()
    mirrored[:, 1::2] = 2 * quads[:, 1::2].mean(axis=1, keepdims=True) - quads[:, 1::2]
    before, after = (
        np.maximum.reduceat(paired_iou(each, places, truth.corners, objects, crowd), starts)
        for each in (quads, mirrored)
    )
    return np.where(np.maximum(before, after) >= 0.5, after - before, 0)


def refuse_mixed_units(counts: Array) -> None:
    found = dict(zip(FLAGS, counts.tolist(), strict=True))
    for small, large, who in (("detection", "object", "detections"), ("object", "detection", "labels")):
        if found[f"small {small}"] > 0.9 * found["tried"] and 2 * found[f"small {large}"] < found["tried"]:
            other, remedy = "labels" if who == "detections" else "detections", f"--normalized {who}"
            fault = f"The {who} look normalised, with coordinates from 0 to 1, but the {other} are in pixels."
            advice = f"Pass {remedy}, and --image-sizes if the labels do not hold the sizes."
            raise InputError(f"{fault} {advice}", remedy)


def doubts(counts: Array, sized: bool) -> Iterator[Doubt]:
    """From the counts of FLAGS. `sized` says whether there are figures by size."""
    found = dict(zip(FLAGS, counts.tolist(), strict=True))
    tried, hit = found["tried"], found["hit"]

    def telling(clue: str) -> bool:
        return bool(found[clue] > hit and 4 * found[clue] >= tried)

    def evidence(clue: str) -> str:
        matched = f"The best detection matches an object in {hit:,} of {tried:,} images"
        return f"{matched}, and would in {found[clue]:,} more"

    for flag, who in SIDES.items():
        if telling(clue := max((f"{flag} {format}" for format in FORMATS), key=found.__getitem__)):
            message = f"The {who} may be {clue.split()[1]}. {evidence(clue)} with {clue}."
            yield doubt("box-format", message, clue)
    if telling("any class"):
        clue = max("class + 1", "class - 1", key=found.__getitem__)
        message = f"The classes may be numbered differently. {evidence('any class')} with another class."
        if 3 * found[clue] >= 2 * found["any class"]:
            message = f"The class ids look off by one. {evidence(clue)} as its {clue}."
            message += f" Pass a --class-offset that is 1 {'lower' if '+' in clue else 'higher'}."
        advice = "To match classes by name, list the detections' names in id order with --classes."
        yield doubt("class-order", f"{message} {advice}", "--classes FILE")
    if (better := found["mirror better"]) > 3 * found["mirror worse"] + 1 and 4 * better >= tried:
        message = (
            f"In {better:,} of {tried:,} images, the best detection would fit better if it were mirrored."
        )
        advice = "The angles may turn the other way: pass --counterclockwise, or leave it out."
        yield doubt("rotated-boxes", f"{message} {advice}", "--counterclockwise")
    for (flag, who), name in zip(SIDES.items(), ("detection", "object"), strict=True):
        cornered, inside = found[f"cornered {name}"], found[f"fitting {name}"]
        if cornered >= max(0.9 * tried, MANY) and inside < 0.95 * cornered:
            message = f"The {who} were read as xywh, but look like xyxy: their widths exceed x and their"
            message += f" heights y. If they are corners, pass {flag} xyxy."
            yield doubt("box-format", message, f"{flag} xyxy")
    if sized and min(found["small detection"], found["small object"]) > 0.9 * tried:
        remedy, message = "--normalized both", "The boxes look normalised, so they all count as small."
        yield doubt("box-units", f"{message} Pass {remedy}, with --image-sizes.", remedy)
