import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tests.kernels import oracles
from tests.kernels.layouts import FLOATS, INTEGERS, LAYOUTS

TIES = ["first", "last", "optimistic", "pessimistic"]


def check(backend, scores, labels):
    for ties in TIES:
        found = backend.rank(scores, labels, ties)
        assert [column.dtype for column in found] == [np.int32, bool, np.int32]
        assert list(zip(*(c.tolist() for c in found), strict=True)) == oracles.rank(scores, labels, ties)


def test_equal_scores_follow_the_tie_rule(backend):
    ranks = {ties: backend.rank(np.ones((4, 4)), np.arange(4), ties).rank.tolist() for ties in TIES}
    assert ranks == {
        "first": [0, 1, 2, 3],
        "last": [3, 2, 1, 0],
        "optimistic": [0] * 4,
        "pessimistic": [3] * 4,
    }


def test_any_scores_rank_as_a_sort_does(backend):
    @settings(max_examples=60)
    @given(st.data(), st.sampled_from(FLOATS + INTEGERS), st.integers(1, 4), st.integers(1, 40))
    def holds(data, dtype, rows, classes):
        scores = data.draw(arrays.arrays(dtype, (rows, classes)))
        check(backend, scores, data.draw(arrays.arrays("int64", rows, elements=st.integers(0, classes - 1))))

    holds()


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_width_around_the_vector_sizes(backend, dtype):
    rng = np.random.default_rng(0)
    for classes in [*range(1, 19), 31, 32, 33, 63, 64, 65, 127, 128, 129, 257]:
        scores = rng.normal(size=(37, classes))
        scores[::2] = scores[::2].round()
        labels = np.where(rng.random(37) < 0.3, scores.argmax(axis=1), rng.integers(classes, size=37))
        labels[:2] = 0, classes - 1
        check(backend, scores.astype(dtype), labels)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("classes", [2, 5, 43])
def test_signed_zeros_infinities_and_subnormals(backend, dtype, classes):
    rng = np.random.default_rng(1)
    tiny, largest = np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
    values = np.array([-np.inf, -largest, -1, -tiny, -0.0, 0.0, tiny, largest, np.inf], dtype)
    scores = values[rng.integers(rng.integers(1, 10, (150, 1)), size=(150, classes))]
    check(backend, scores, rng.integers(classes, size=150))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("classes", [3, 75])
@pytest.mark.parametrize("nan", [np.nan, -np.nan], ids=["positive", "negative"])
def test_a_nan_anywhere_marks_its_row_alone(backend, dtype, classes, nan):
    scores = np.zeros((2 * classes, classes), dtype)
    scores[2 * np.arange(classes), np.arange(classes)] = nan
    check(backend, scores, np.ones(2 * classes, int))


@pytest.mark.parametrize("dtype", INTEGERS[1:])
@pytest.mark.parametrize("classes", [6, 70])
def test_integers_keep_every_bit(backend, dtype, classes):
    rng = np.random.default_rng(2)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = np.array([low, low + 1, 1, high // 2, high // 2 + 1, high - 1, high], dtype)
    check(backend, rng.choice(values, (40, classes)), rng.integers(classes, size=40).astype(dtype))


def test_extended_precision_keeps_every_bit(backend):
    scores = np.ones((1, 2), np.longdouble)
    scores[0, 1] += np.finfo(np.longdouble).eps
    assert backend.rank(scores, np.array([0]), "first").rank.tolist() == [1]


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_more_classes_than_sixteen_bits_count(backend, dtype):
    scores = np.ones((2, 1_100_000), dtype)
    scores[0, 7], scores[1, -2] = 0, 2
    found = backend.rank(scores, np.array([7, 1_099_999]), "first")
    assert [c.tolist() for c in found] == [[1_099_999] * 2, [False, True], [0, 1_099_998]]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layout_does_not_matter(backend, layout):
    rng = np.random.default_rng(3)
    check(backend, layout(rng.random((9, 21), np.float32)), layout(rng.integers(21, size=9)))


def test_no_rows(backend):
    check(backend, np.zeros((0, 5), np.float32), np.zeros(0, int))
