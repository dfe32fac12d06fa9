import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tests.kernels import oracles
from tests.kernels.layouts import FLOATS, INTEGERS, LAYOUTS


def kept(backend, boxes, scores=None, classes=None, offsets=None, threshold=0.5):
    offsets = np.array([0, len(boxes)] if offsets is None else offsets)
    found = backend.nms(np.asarray(boxes), scores, classes, offsets, threshold)
    assert found.dtype == np.int64
    return found.tolist()


def check(backend, boxes, scores=None, classes=None, offsets=None, threshold=0.5):
    offsets = np.array([0, len(boxes)]) if offsets is None else offsets
    expected = oracles.nms(boxes, scores, classes, offsets, threshold)
    assert kept(backend, boxes, scores, classes, offsets, threshold) == expected


def xyxy(corners, sides):
    return np.hstack([corners, corners + sides])


def clustered(rng, count, objects, extent=300):
    owner = rng.integers(objects, size=count)
    corners, sides = rng.uniform(-extent, extent, (objects, 2)), rng.uniform(10, 60, (objects, 2))
    return xyxy(
        corners[owner] + rng.normal(0, 4, (count, 2)), sides[owner] * rng.uniform(0.8, 1.2, (count, 2))
    )


def test_the_best_of_overlapping_boxes_stays(backend):
    boxes = [[0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30]]
    assert kept(backend, boxes, np.array([0.1, 0.9, 0.5])) == [1, 2]
    assert kept(backend, boxes) == [0, 2]


@pytest.mark.parametrize("count", [2, 100, 5000])
def test_of_equal_boxes_with_equal_scores_the_first_stays(backend, count):
    boxes = np.tile(np.array([0, 0, 300, 300], np.float16), (count, 1))
    assert kept(backend, boxes, np.ones(count)) == [0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_threshold_is_exact_to_the_last_bit(backend, dtype):
    assert kept(backend, np.array([[0, 0, 10, 10], [0, 0, 10, 3]], dtype), threshold=0.3) == [0, 1]
    assert kept(backend, np.array([[0, 0, 10, 10], [0, 0, 10, 7]], dtype), threshold=0.7) == [0, 1]
    rng = np.random.default_rng(0)
    for _ in range(60):
        pair = xyxy(rng.random((2, 2)), 1 + rng.random((2, 2))).astype(dtype)
        [iou] = oracles.iou(pair[0].astype(float), pair[1:].astype(float))
        assert kept(backend, pair, threshold=iou) == [0, 1]
        assert kept(backend, pair, threshold=np.nextafter(iou, 0)) == [0]


def test_any_small_scene(backend):
    @settings(max_examples=80)
    @given(st.data(), st.integers(0, 25), st.sampled_from([0, 0.25, 1 / 3, 0.5, 1]))
    def holds(data, count, threshold):
        def column(values, *width):
            return arrays.arrays(float, (count, *width), elements=st.sampled_from(values), fill=st.nothing())

        boxes = xyxy(data.draw(column([-1, -0.0, 0, 1], 2)), data.draw(column([0, 1, 2, 3], 2)))
        scores = data.draw(st.none() | column([-np.inf, -1, -0.0, 0, 1, np.inf]))
        classes = data.draw(st.none() | column([-5, 0, 100_000]).map(lambda ids: ids.astype(int)))
        cuts = sorted(data.draw(st.lists(st.integers(0, count), max_size=3)))
        check(backend, boxes, scores, classes, np.array([0, *cuts, count]), threshold)

    holds()


@pytest.mark.parametrize("dtype", [*FLOATS, "int16", "int64"])
@pytest.mark.parametrize("classes", [1, 7])
def test_images_of_many_sizes(backend, dtype, classes):
    rng = np.random.default_rng(1)
    sizes = [0, 1, 7, 8, 9, 15, 16, 17, 0, 31, 32, 33, 64, 65, 257, 600]
    boxes = np.vstack([clustered(rng, size, 1 + size // 8) for size in sizes]).astype(dtype)
    scores = rng.random(len(boxes), np.float32).round(2)
    check(backend, boxes, scores, rng.integers(classes, size=len(boxes)), np.cumsum([0, *sizes]))


SCENES = {
    "clustered": lambda rng, n: clustered(rng, n, n // 3, 1500),
    "apart": lambda rng, n: xyxy(np.stack(np.divmod(np.arange(n), 40), axis=1), 1.0),
    "chained": lambda rng, n: xyxy(np.arange(n)[:, None] * [1.0, 0], [4, 1]),
    "tiny and huge": lambda rng, n: xyxy(rng.uniform(0, 100, (n, 2)), 10 ** rng.uniform(-3, 4, (n, 1))),
    "slivers": lambda rng, n: xyxy(rng.uniform(0, 100, (n, 2)), 10 ** rng.uniform(-2, 3, (n, 2))),
    "flat": lambda rng, n: xyxy(rng.integers(0, 30, (n, 2)), rng.integers(0, 3, (n, 2))),
    "far from the origin": lambda rng, n: clustered(rng, n, n // 3, 1500) + 1e15,
    "an outlier": lambda rng, n: np.vstack([clustered(rng, n - 1, n // 3, 1500), [1e30, 1e30, 2e30, 2e30]]),
    "overflowing": lambda rng, n: np.sort(rng.uniform(-1, 1, (n, 2, 2)) * 1.7e308, axis=1).reshape(n, 4),
    "every magnitude": lambda rng, n: (
        clustered(rng, n, 3, 9) * 10.0 ** rng.choice(range(-320, 301, 10), (n, 1))
    ),
}


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("threshold", [0, 0.4])
def test_one_large_scene(backend, scene, threshold):
    rng = np.random.default_rng(2)
    check(backend, SCENES[scene](rng, 1500), rng.random(1500), threshold=threshold)


@pytest.mark.parametrize("count", [20, 3000])
def test_a_threshold_of_one_only_sorts(backend, count):
    scores = np.random.default_rng(3).permutation(count)
    found = kept(backend, np.tile([0.1, 0.2, 0.7, 0.9], (count, 1)), scores, threshold=1)
    assert scores[found].tolist() == list(reversed(range(count)))


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_scores_keep_every_bit(backend, dtype):
    rng = np.random.default_rng(4)
    if dtype in FLOATS:
        info = np.finfo(dtype)
        values = [-np.inf, info.min, -1, -0.0, 0, info.smallest_subnormal, 1, 1 + info.eps, np.inf]
    else:
        values = (
            [0, 1]
            if dtype == "bool"
            else [np.iinfo(dtype).min, 1, np.iinfo(dtype).max - 1, np.iinfo(dtype).max]
        )
    boxes = clustered(rng, 300, 100)
    check(backend, boxes, rng.choice(np.array(values, dtype), 300), offsets=np.array([0, 10, 300]))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64"])
def test_classes_never_interact(backend, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    classes = np.array([high, low, high - 1, 1, high, low, 1, high - 1], dtype)
    assert kept(backend, [[0, 0, 10, 10]] * 8, np.arange(8), classes) == [7, 6, 5, 4]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layout_does_not_matter(backend, layout):
    rng = np.random.default_rng(5)
    columns = clustered(rng, 50, 5), rng.random(50), rng.integers(2, size=50), np.array([0, 20, 50])
    check(backend, *map(layout, columns))


def test_columns_of_one_array(backend):
    rng = np.random.default_rng(6)
    table = np.column_stack([clustered(rng, 80, 6), rng.random(80)]).astype(np.float32)
    check(backend, table[:, :4], table[:, 4])


@pytest.mark.parametrize("offsets", [[0], [0, 0, 0]])
def test_no_boxes(backend, offsets):
    assert kept(backend, np.zeros((0, 4)), np.zeros(0), np.zeros(0, int), offsets) == []
