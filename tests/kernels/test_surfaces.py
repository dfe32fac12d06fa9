import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist

from evalcli.kernels.surfaces.edges import Edges, band_width, interior
from evalcli.kernels.surfaces.nearest import nearest

SHAPES = st.lists(st.integers(1, 9), min_size=2, max_size=3)


@pytest.mark.parametrize("seed", range(12))
def test_both_searches_find_the_nearest_to_the_bit(native, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 400 if seed % 2 else 40, 2 if seed % 2 else 3).tolist()
    size, spacing = int(np.prod(shape)), (10 ** rng.uniform(-2, 2, len(shape))).tolist()
    spans = (size, size) if seed % 3 else (size, 1 + size // 50)  # then most are far from any target
    voxels, targets = (np.unique(rng.integers(span, size=rng.integers(1, 1500))) for span in spans)
    found = nearest(voxels, targets, shape, spacing)
    points = (np.transpose(np.unravel_index(each, shape)) * spacing for each in (voxels, targets))
    assert found == pytest.approx(cdist(*points).min(axis=1), rel=1e-9)
    monkeypatch.setenv("EVALCLI_NATIVE", "0")
    assert nearest(voxels, targets, shape, spacing).tolist() == found.tolist()


def test_the_native_search_takes_any_points(native):
    from evalcli.kernels.surfaces._nearest import squared_distances

    ends = np.array([[-(2**31)] * 3, [2**31 - 1] * 3] * 20, np.int32)
    assert squared_distances(ends, ends, np.ones(3)).tolist() == [0] * 40
    assert len(squared_distances(ends, ends, np.array([np.nan, 0, -1]))) == 40
    with pytest.raises(ValueError, match="do not fit"):
        squared_distances(ends, ends[:0], np.ones(3))


@given(SHAPES, st.sets(st.integers(0, 2), min_size=1), st.integers(0, 99))
def test_a_surface_is_the_mask_less_its_erosion(shape, members, seed):
    classes = np.random.default_rng(seed).choice(4, shape, p=[0.05, 0.6, 0.3, 0.05]).astype(np.uint8)
    mask = np.isin(classes, list(members))
    found = Edges(classes, 0 in members).surface(sorted(members))
    assert found.tolist() == np.flatnonzero(mask & ~ndimage.binary_erosion(mask)).tolist()


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 7), st.integers(0, 99))
def test_the_interior_is_the_erosion_by_a_square(height, width, reach, seed):
    classes = np.random.default_rng(seed).choice(3, (height, width), p=[0.99, 0.005, 0.005])
    classes[:, : seed % 30] += 3
    square = np.ones((2 * reach + 1,) * 2)
    expected = np.any([ndimage.binary_erosion(classes == id, square) for id in range(6)], axis=0)
    assert interior(classes, reach).tolist() == expected.tolist()


def test_the_width_of_a_band_rounds_half_to_even():
    assert [band_width(shape) for shape in ((3, 4), (75, 100), (105, 140), (480, 854))] == [1, 2, 4, 20]
