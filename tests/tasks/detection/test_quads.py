"""The kernels of rotated boxes, against shapely and against each other."""

import json

import numpy as np
import pytest
import shapely
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from evalcli.kernels import detection
from evalcli.kernels.detection import quads

QUADS = st.lists(st.integers(0, 6), min_size=8, max_size=8).map(lambda each: np.array([each], float))


def ious(a, b):
    rows = np.arange(len(a))
    return quads.paired_iou(a, rows, b, rows, np.zeros(len(b), bool))


def outlines(corners):
    return shapely.polygons(corners.reshape(-1, 4, 2))


def shapely_ious(a, b):
    a, b = outlines(a), outlines(b)
    shared = shapely.area(shapely.intersection(a, b))
    return shared / (shapely.area(a) + shapely.area(b) - shared)


def simple_quads(rng, count, reach=10):
    corners = rng.uniform(0, 10, (4 * count, 8)) + np.tile(rng.uniform(0, reach - 10, (4 * count, 2)), 4)
    return corners[shapely.is_valid(outlines(corners))][:count]


@pytest.mark.usefixtures("either_backend")
def test_the_stored_pairs(data):
    pairs = json.loads((data / "detection" / "dota-v1-7" / "iou_pairs.json").read_text())
    a, b, expected = (np.array([pair[key] for pair in pairs], float) for key in ("a", "b", "shapely"))
    np.testing.assert_allclose([ious(a, b), ious(b, a)], [expected, expected], rtol=0, atol=1e-12)


@settings(max_examples=300)
@given(QUADS, QUADS)
def test_quads_on_a_grid_that_share_corners_and_edges(a, b):
    assume(shapely.is_valid(outlines(np.vstack([a, b]))).all())
    assert ious(a, b) == pytest.approx(shapely_ious(a, b), abs=1e-14)
    assert ious(a, a) == 1


def test_both_back_ends_agree_with_shapely_and_to_the_bit(monkeypatch):
    rng = np.random.default_rng(0)
    a, b = (simple_quads(rng, 3000) + 1e6 for _ in range(2))
    found = ious(a, b)
    np.testing.assert_allclose(found, shapely_ious(a - 1e6, b - 1e6), rtol=0, atol=1e-13)
    monkeypatch.setattr(detection, "native", None)
    assert np.array_equal(ious(a, b), found)


def test_self_crossing_is_what_shapely_calls_invalid():
    corners = np.random.default_rng(0).uniform(0, 10, (2000, 8))
    assert np.array_equal(quads.self_crossing(corners), ~shapely.is_valid(outlines(corners)))


@pytest.mark.usefixtures("either_backend")
def test_shapes_of_no_area_overlap_nothing():
    flat = np.array([[0, 0, 5, 5, 5, 5, 0, 0], [3] * 8], float)
    square = np.array([[0, 0, 9, 0, 9, 9, 0, 9]] * 2, float)
    assert not quads.self_crossing(flat).any()
    assert not np.any([ious(flat, flat), ious(flat, square), ious(square, flat)])


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("count", [0, 1, 17, 33, 1500])
def test_a_large_scene_is_suppressed_as_by_trying_every_pair(count):
    rng = np.random.default_rng(count)
    corners, scores, kept = simple_quads(rng, count, 10 + count**0.5), rng.integers(50, size=count) / 50, []
    for row in np.argsort(-scores[: len(corners)], kind="stable"):
        if not (shapely_ious(corners[kept], corners[[row]]) > 0.2).any():
            kept.append(row)
    assert quads.nms(corners, scores[: len(corners)], None, np.array([0, len(corners)]), 0.2).tolist() == kept
