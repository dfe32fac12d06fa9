import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tests.kernels import oracles
from tests.kernels.layouts import INTEGERS, LAYOUTS


def cells(found):
    assert [column.dtype for column in found] == [np.int64] * 4
    return list(zip(*(column.tolist() for column in found), strict=True))


def check(backend, labels, predictions, classes, void=255):
    found = backend.confusion(labels, predictions, classes, void)
    assert cells(found) == oracles.confusion(labels, predictions)


def blocky(rng, shape, values, run):
    size = int(np.prod(shape))
    lengths = rng.integers(1, 2 * run, 2 * size // run + 50)
    return np.resize(np.repeat(rng.choice(values, len(lengths)), lengths), shape)


def test_a_small_mask(backend):
    found = backend.confusion(np.array([[0, 1, 2, 2, 2, 1]]), np.array([[0, 1, 1, 2, 2, 0]]), 4, None)
    assert cells(found) == [(0, 0, 0, 1), (0, 1, 0, 1), (0, 1, 1, 1), (0, 2, 1, 1), (0, 2, 2, 2)]


def test_any_values_are_counted_whatever_the_hints(backend):
    def masks(shape):
        return arrays.arrays(st.sampled_from(INTEGERS[:-1]), shape)

    shapes = st.tuples(st.integers(1, 3), st.integers(1, 70))
    voids = st.sampled_from([None, -100, -1, 0, 255, 65535, 1 << 40])

    @settings(max_examples=80)
    @given(shapes.flatmap(lambda shape: st.tuples(masks(shape), masks(shape))), st.integers(1, 300), voids)
    def holds(pair, classes, void):
        check(backend, *pair, classes, void)

    holds()


@pytest.mark.parametrize("label_type", INTEGERS)
def test_every_pair_of_types(backend, label_type):
    rng = np.random.default_rng(0)
    labels = blocky(rng, (2, 700), [0, 1, 2, 16, 127], 40).astype(label_type)
    for prediction_type in INTEGERS:
        check(backend, labels, blocky(rng, (2, 700), 17, 30).astype(prediction_type), 17, 127)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32", "int64"])
@pytest.mark.parametrize("run", [1, 5, 100])
def test_every_width_around_the_vector_sizes(backend, dtype, run):
    rng = np.random.default_rng(1)
    for pixels in [1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 34, 63, 64, 65, 66, 127, 128, 129, 130, 4097, 9000]:
        labels, predictions = (blocky(rng, (3, pixels), [0, 1, 2, 3, 255], run).astype(dtype) for _ in "lp")
        check(backend, labels, predictions, 4)


@pytest.mark.parametrize(
    ("dtype", "void"), [("int8", -1), ("int16", -100), ("uint16", 65535), ("int64", -100)]
)
@pytest.mark.parametrize("run", [1, 50])
def test_values_out_of_range_are_counted_as_they_are(backend, dtype, void, run):
    rng = np.random.default_rng(2)
    values = np.array([0, 1, 2, 3, 4, void, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    check(backend, blocky(rng, (2, 5000), values, run), blocky(rng, (2, 5000), values, run), 3, void)


@pytest.mark.parametrize(("classes", "dtype"), [(256, "uint8"), (847, "int16"), (21_000, "uint16")])
@pytest.mark.parametrize("run", [1, 20])
def test_many_classes(backend, classes, dtype, run):
    rng = np.random.default_rng(3)
    check(backend, *(blocky(rng, (2, 20_000), classes, run).astype(dtype) for _ in "lp"), classes, None)


def test_thousands_of_tiny_images(backend):
    check(backend, *np.random.default_rng(4).integers(19, size=(2, 3000, 4), dtype=np.uint8), 19)


def test_large_images_with_smooth_and_noisy_parts(backend):
    rng = np.random.default_rng(5)
    labels, predictions = (blocky(rng, (1, 300_001), 19, 200).astype(np.uint8) for _ in "lp")
    predictions[:, 50_000:90_000] = rng.integers(19, size=40_000)
    check(backend, labels, predictions, 19)


def test_counts_past_float32(backend):
    zeros = np.zeros((1, 4200 * 4200 + 1), np.uint8)
    assert cells(backend.confusion(zeros, zeros, 2, 255)) == [(0, 0, 0, 17_640_001)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layout_does_not_matter(backend, layout):
    labels, predictions = np.random.default_rng(6).integers(5, size=(2, 3, 100), dtype=np.uint16)
    check(backend, layout(labels), layout(predictions), 5)


def test_any_nonzero_byte_is_true(backend):
    flags = np.array([[0, 1, 255, 255]], np.uint8).view(bool)  # as Pillow hands over a 1-bit image
    assert cells(backend.confusion(flags, flags, 2, None)) == [(0, 0, 0, 1), (0, 1, 1, 3)]


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (0, 0)])
def test_no_pixels(backend, shape):
    check(backend, np.zeros(shape, np.uint8), np.zeros(shape, np.uint8), 3)
