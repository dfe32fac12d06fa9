import numpy as np
import pytest
from pycocotools import mask as coco_mask

from evalcli.kernels.detection.masks import measure, sampled, shared_pixels
from evalcli.kernels.detection.matching import overlapping
from evalcli.kernels.detection.ordering import best_first
from evalcli.ragged import Strings

pytestmark = pytest.mark.usefixtures("either_backend")


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("spread", [1, 3, 10**12])
def test_best_first(precision, spread):
    rng = np.random.default_rng(0)
    near = 0.5 + rng.integers(50, size=2000) * np.finfo(precision).eps
    wide = rng.normal(size=2000) * 10.0 ** rng.integers(-30, 30, 2000)
    scores = rng.permutation([*near, *wide, *[0.0, -0.0] * 50]).astype(precision)
    groups = rng.integers(min(spread, 3), size=len(scores)) * spread
    rows = [*range(3000, 4100), *range(100), *range(100, 3000)]
    order = best_first(groups, scores, (np.array([0, 100, 3000, 4100]), np.array([2, 0, 1])))
    assert order.tolist() == sorted(rows, key=lambda row: (groups[row], -scores[row]))


def test_masks_agree_with_their_pixels(monkeypatch):
    monkeypatch.setattr("evalcli.kernels.detection.masks._BLOCK", 1000)
    rng = np.random.default_rng(0)
    pixels = rng.random((60, 23, 17)) < rng.choice([0, 0.003, 0.02, 0.5, 0.99, 1], (60, 1, 1))
    rles = coco_mask.encode(np.asfortranarray(pixels.transpose(1, 2, 0), np.uint8))
    masks = Strings.of(rle["counts"].decode() for rle in rles)
    areas, boxes = measure(masks, np.tile([23, 17], (60, 1)))
    assert areas.tolist() == pixels.sum(axis=(1, 2)).tolist()
    assert boxes.tolist() == coco_mask.toBbox(rles).tolist()
    for row in np.flatnonzero(areas):
        x, y, w, h = boxes[row].astype(int)
        assert np.array_equal(
            sampled(masks[row : row + 1], 23, boxes[row], 99), pixels[row, y : y + h, x : x + w]
        )
    rows, others = rng.integers(60, size=(2, 400))
    assert (
        shared_pixels(masks, rows, masks, others).tolist()
        == (pixels[rows] & pixels[others]).sum((1, 2)).tolist()
    )


@pytest.mark.parametrize("seed", range(6))
def test_crowded_images_give_every_overlapping_pair(seed):
    """Two crowded groups and a small one, with boxes that are huge, empty, equal, touching and far away."""
    rng, sizes, met = np.random.default_rng(seed), [1500 + 37 * seed, 20, 1024], [400, 10, 300]

    def boxes(count):
        sides = rng.choice([0, 4, 8, 12, 400], (count, 2), p=[0.02, 0.3, 0.3, 0.36, 0.02])
        corners = rng.integers(-40, 40, (count, 2)) * 4 + 1e9 * (rng.random((count, 1)) < 0.01)
        return np.hstack([corners, sides]) / (1, 1000)[seed % 2]

    found, objects, order = boxes(sum(sizes)), boxes(sum(met)), rng.permutation(sum(sizes))
    groups, crowd = rng.permutation(np.repeat(range(3), met)), rng.random(sum(met)) < 0.1
    starts, counts = np.cumsum([0, *sizes])[groups], np.take(sizes, groups)
    pairs = overlapping(found, order, objects, crowd, starts, counts, 0.1)
    ious = coco_mask.iou(found[order], objects, crowd.astype(np.uint8))
    ious *= np.repeat(range(3), sizes)[:, None] == groups
    assert sorted(zip(pairs.detection.tolist(), pairs.object.tolist(), strict=True)) == list(
        map(tuple, np.argwhere(ious >= 0.1).tolist())
    )
    assert pairs.iou == pytest.approx(ious[pairs.detection, pairs.object])
    assert (np.diff(pairs.object) >= 0).all()


def test_broken_counts_have_no_area():
    texts = ["13", "", "12", "14", "1S", "1~3", "5O", "é", "1" + "P" * 20 + "0", "13P", "04"]
    areas, _ = measure(Strings.of(texts), np.full((len(texts), 2), 2))
    assert areas.tolist() == [3, *[-1] * 9, 4]
