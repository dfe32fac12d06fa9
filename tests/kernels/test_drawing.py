"""Masks are drawn and compressed to the very text that pycocotools gives."""

import json

import numpy as np
import pytest
from pycocotools import mask as coco

from evalcli.formats.boxes.rle import as_column, as_json
from evalcli.kernels.detection.drawing import FAR, compress, draw
from evalcli.ragged import Ragged
from tests.tasks.detection.conftest import either_backend, without_native  # noqa: F401

pytestmark = pytest.mark.usefixtures("either_backend")


def expected(polygons, height, width):
    return coco.merge(coco.frPyObjects(polygons, height, width))["counts"].decode()


def polygon(rng, height, width):
    """Crossing itself, reaching out of the image, and with corners that repeat or lie on the rounding."""
    reach = rng.choice([0, 0.2, 5])
    points = rng.uniform(-reach, 1 + reach, (rng.integers(3, 9), 2)) * [width, height]
    points = points.round(rng.choice([0, 1, 2, 9]))
    for row in np.flatnonzero(rng.random(len(points)) < 0.3):
        axes = rng.random(2) < 0.6
        points[row, axes] = points[row - 1, axes] + rng.choice([0, 0.1, 0.2])
    return points.ravel().tolist()


@pytest.mark.parametrize("largest", [4, 30, 700])
def test_polygons(largest):
    rng = np.random.default_rng(largest)
    shapes = rng.integers(1, largest, (1500, 2))
    masks = [[polygon(rng, *shape) for _ in range(rng.integers(1, 4))] for shape in shapes]
    wanted = [expected(own, *shape) for own, shape in zip(masks, shapes.tolist(), strict=True)]
    assert draw(as_column(masks), shapes).tolist() == wanted


def test_far_corners():
    rng = np.random.default_rng(0)
    masks = [
        [[*rng.uniform(0, 50, 4), *rng.uniform(-1, 1, 2) * [reach, FAR - 1]]] for reach in (1, 60, FAR - 1)
    ]
    assert draw(as_column(masks), np.full((3, 2), 50)).tolist() == [expected(own, 50, 50) for own in masks]


def test_too_few_corners_enclose_nothing():
    triangle, empty = [1, 1, 8, 2, 4, 9], coco.encode(np.zeros((10, 10), np.uint8, "F"))["counts"].decode()
    masks = [[[]], [[1, 1, 5, 5]], [[1, 1], triangle]]
    assert draw(as_column(masks), np.full((3, 2), 10)).tolist() == [
        empty,
        empty,
        expected([triangle], 10, 10),
    ]


def test_real_polygons(data):
    truth = json.loads((data / "detection/coco-val2014-100/gt.json").read_text())
    sizes = {image["id"]: (image["height"], image["width"]) for image in truth["images"]}
    masks = [
        (own["segmentation"], sizes[own["image_id"]]) for own in truth["annotations"] if not own["iscrowd"]
    ]
    drawn = draw(as_column([own for own, _ in masks]), np.array([shape for _, shape in masks]))
    assert drawn.tolist() == [expected(own, *shape) for own, shape in masks]


def test_runs():
    rng = np.random.default_rng(0)
    # A short run comes first: pycocotools overruns its buffer if every run takes six characters.
    runs = [[3, *(2 ** rng.uniform(-1, 26, rng.integers(12))).astype(int).tolist()] for _ in range(500)]
    wanted = [coco.frPyObjects({"size": [1, sum(own)], "counts": own}, 1, sum(own)) for own in runs]
    column = Ragged.from_lengths(np.concatenate(runs), np.array([*map(len, runs)]))
    assert compress(column).tolist() == [own["counts"].decode() for own in wanted]


def test_patches_and_polygons_together():
    rng = np.random.default_rng(0)
    for _ in range(200):
        height, width = rng.integers(1, 9, 2).tolist()
        polygons = [polygon(rng, height, width) for _ in range(rng.integers(2))]
        patches = [
            (rng.random(rng.integers(1, 9, 2)) < 1.2 * rng.random(), rng.integers(-4, 6, 2)) for _ in "ab"
        ]
        canvas = np.zeros((30, 30), np.uint8)
        for pixels, (left, top) in patches:
            canvas[4 + top :, 4 + left :][: len(pixels), : pixels.shape[1]] |= pixels
        parts = [coco.encode(np.asfortranarray(canvas[4 : 4 + height, 4 : 4 + width]))]
        whole = coco.merge(parts + (coco.frPyObjects(polygons, height, width) if polygons else []))
        wanted = {"size": [height, width], "counts": whole["counts"].decode()}
        assert json.loads(as_json((height, width), patches, polygons)) == wanted
