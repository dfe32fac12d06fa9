"""Seeded, synthetic inputs for the four operators."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def save_parts(path: Path, rows: int, parts: Iterable[Array]) -> None:
    """Write one .npy file of `rows` rows without holding them all."""
    with path.open("wb") as file:
        for part in parts:
            if not file.tell():
                header = {"descr": part.dtype.str, "fortran_order": False, "shape": (rows, *part.shape[1:])}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(part.tobytes())


def logits(rows: int, classes: int, seed: int = 0) -> tuple[Array, Array]:
    """Scores and labels of a classifier that is right about three times in four on 1,000 classes."""
    rng = np.random.default_rng(seed)
    scores, labels = rng.standard_normal((rows, classes), np.float32), rng.integers(classes, size=rows)
    scores[np.arange(rows), labels] += 4
    return scores, labels


def street_masks(seed: int, classes: int = 19, height: int = 1024, width: int = 2048) -> tuple[Array, Array]:
    """Labels and predictions: regions with uneven borders, some void, some mistaken, all a little off."""
    rng, side = np.random.default_rng(seed), 64
    shape = (height // side, width // side + 1)
    shares = 1 / np.arange(1, classes + 1)
    truth = rng.choice(classes, shape, p=shares / shares.sum())
    predicted = np.where(rng.random(shape) < 0.1, rng.integers(classes, size=shape), truth)
    truth[rng.random(shape) < 0.08] = 255 if classes <= 255 else 0
    drift = np.abs(rng.integers(-2, 3, height).cumsum()) % (side - 8)

    def paint(regions: Array, shifts: Array) -> Array:
        rows = regions.astype(np.min_scalar_type(classes - 1)).repeat(side, axis=1)
        windows = np.lib.stride_tricks.sliding_window_view(rows, width, axis=1)
        return windows[np.arange(height) // side, shifts]

    return paint(truth, drift + 3), paint(predicted, drift + rng.integers(7, size=height))


def noise_masks(seed: int, classes: int = 19, height: int = 1024, width: int = 2048) -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    labels, predictions = rng.integers(
        classes, size=(2, height, width), dtype=np.min_scalar_type(classes - 1)
    )
    return labels, predictions


def organ_volumes(seed: int, side: int = 256, stray: bool = False) -> tuple[Array, Array]:
    """Labels and predictions: three lumpy organs on a background, each predicted a few voxels off.

    With `stray`, the prediction swaps the first two, so that their surfaces lie far apart.
    """
    rng = np.random.default_rng(seed)
    axes = np.meshgrid(*[np.arange(side, dtype=np.float32) / side] * 3, indexing="ij", sparse=True)
    volumes = np.zeros((2, side, side, side), np.uint8)
    organs = ((0.33, 0.35, 0.5), 0.27), ((0.75, 0.65, 0.45), 0.18), ((0.35, 0.8, 0.6), 0.11)
    for id, (centre, radius) in enumerate(organs, 1):
        for volume, own in zip(volumes, (id, 3 - id if stray and id < 3 else id), strict=True):
            steps = [
                axis - np.float32(at + rng.normal(0, 0.005)) for axis, at in zip(axes, centre, strict=True)
            ]
            lumps = sum(np.sin(25 * step + np.float32(id + rng.normal(0, 0.5))) for step in steps)
            volume[sum(step * step for step in steps) < radius**2 * (1 + 0.08 * lumps)] = own
    return volumes[0], volumes[1]


def crf(sequences: int, tokens: int, tags: int, emission_scale: float = 1) -> tuple[Array, Array]:
    """Emissions (sequences, tokens, tags) and transitions, all normally distributed."""
    rng = np.random.default_rng(0)
    emissions = rng.standard_normal((sequences, tokens, tags), np.float32)
    emissions *= emission_scale
    return emissions, rng.standard_normal((tags, tags), np.float32)


def _detections(rng: np.random.Generator, centres: Array, sides: Array) -> Array:
    """(images, boxes, 5) float32: xyxy and a score. No scores tie in an image, as peers differ on ties."""
    images, boxes, _ = centres.shape
    scores = rng.permuted(np.tile(np.arange(1, boxes + 1) / boxes, (images, 1)), axis=1)
    return np.concatenate(
        [centres - sides / 2, centres + sides / 2, scores[..., None]], axis=2, dtype=np.float32
    )


def clustered_boxes(images: int, boxes: int, seed: int = 0) -> Array:
    """About 25 candidates round each object, at the same density for a scene of any size."""
    rng, objects = np.random.default_rng(seed), max(1, boxes // 25)
    owner = np.arange(images)[:, None], rng.integers(objects, size=(images, boxes))
    sides = rng.uniform(30, 150, (images, objects, 2))[owner]
    centres = rng.uniform(100, 100 + 160 * objects**0.5, (images, objects, 2))[owner]
    jitter = rng.normal(0, 0.06, (2, images, boxes, 2))
    return _detections(rng, centres + sides * jitter[0], sides * np.exp(jitter[1]))


def separate_boxes(images: int, boxes: int, seed: int = 0) -> Array:
    """No two overlap, so all are kept."""
    cells = np.stack(np.divmod(np.arange(boxes), int(boxes**0.5)), axis=1)
    return _detections(np.random.default_rng(seed), np.tile(10.0 * cells + 5, (images, 1, 1)), np.array(8))


def equal_boxes(images: int, boxes: int, seed: int = 0) -> Array:
    return _detections(np.random.default_rng(seed), np.full((images, boxes, 2), 50.0), np.array(40))


def mixed_boxes(images: int, boxes: int, seed: int = 0) -> Array:
    """Mostly tiny, with one in fifty up to the size of the whole scene."""
    rng = np.random.default_rng(seed)
    sizes = np.where(rng.random((images, boxes, 1)) < 0.02, 10 ** rng.uniform(2, 4, (images, boxes, 1)), 8)
    centres = rng.uniform(10_000, 20_000, (images, boxes, 2))
    return _detections(rng, centres, sizes * rng.uniform(0.5, 1.5, (images, boxes, 2)))
