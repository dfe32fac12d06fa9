import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tests.kernels import oracles
from tests.kernels.layouts import FLOATS, INTEGERS, LAYOUTS


def decode(backend, emissions, lengths, crf, starts=None):
    lengths = np.asarray(lengths, np.int64)
    found = backend.viterbi(
        emissions, lengths.cumsum() - lengths if starts is None else starts, lengths, *crf
    )
    assert (found.paths.values.dtype, found.scores.dtype) == (np.int32, np.float64)
    return list(zip(found.paths.tolist(), found.scores.tolist(), strict=True))


def check(backend, emissions, lengths, crf, oracle=oracles.viterbi):
    sequences = np.split(emissions, np.cumsum(lengths))[:-1]
    assert decode(backend, emissions, lengths, crf) == [oracle(sequence, *crf) for sequence in sequences]


def random_crf(rng, tags, scale=1.0):
    return [rng.normal(0, scale, shape) for shape in [(tags, tags), tags, tags]]


def free_crf(tags):
    return [np.zeros(shape) for shape in [(tags, tags), tags, tags]]


def test_transitions_are_from_then_to(backend):
    crf = np.array([[0, 5], [1, 0]]), np.zeros(2), np.zeros(2)
    assert decode(backend, np.zeros((2, 2), np.float32), [2], crf) == [([0, 1], 5)]


def test_the_path_is_the_best_of_all_paths(backend):
    values = st.sampled_from([0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -np.inf])

    @settings(max_examples=60)
    @given(st.data(), st.sampled_from(FLOATS), st.integers(1, 4), st.lists(st.integers(0, 4), max_size=5))
    def holds(data, dtype, tags, lengths):
        shapes = [(sum(lengths), tags), (tags, tags), tags, tags]
        emissions, *crf = (data.draw(arrays.arrays(dtype, shape, elements=values)) for shape in shapes)
        check(backend, emissions, np.array(lengths, int), crf, oracles.best_of_all_paths)

    holds()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("tags", [1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 24, 25, 32, 33, 63, 64, 65, 129, 300])
def test_sums_round_in_the_stated_order(backend, dtype, tags):
    rng = np.random.default_rng(tags)
    lengths = rng.integers(0, 12, 37 if tags < 100 else 5)
    check(backend, rng.normal(size=(lengths.sum(), tags)).astype(dtype), lengths, random_crf(rng, tags))


@pytest.mark.parametrize("tags", [3, 9, 20, 70, 200])
@pytest.mark.parametrize("forbidden", [0, 0.3, 0.9])
def test_ties_and_forbidden_moves(backend, tags, forbidden):
    rng = np.random.default_rng(1)
    lengths = rng.integers(1, 10, 20)
    emissions = rng.integers(-2, 3, (lengths.sum(), tags)).astype(np.float32)
    emissions[rng.random(emissions.shape) < forbidden / 2] = -np.inf
    crf = [
        np.where(rng.random(part.shape) < forbidden, -np.inf, part.round()) for part in random_crf(rng, tags)
    ]
    check(backend, emissions, lengths, crf)


@pytest.mark.parametrize("tags", [9, 40, 150])
@pytest.mark.parametrize(("emitted", "moved"), [(10, 0.1), (0.1, 10), (1e7, 1), (1, 1e7), (1, 0), (0, 1)])
def test_emissions_and_transitions_of_unlike_size(backend, tags, emitted, moved):
    rng = np.random.default_rng(2)
    emissions = rng.normal(0, emitted, (160, tags)).astype(np.float32)
    check(backend, emissions, [20] * 8, random_crf(rng, tags, moved))


@pytest.mark.parametrize("tags", [5, 70])
def test_ties_made_by_rounding(backend, tags):
    rng = np.random.default_rng(3)
    emissions = rng.normal(3e6, 1, (200, tags)).astype(np.float32)
    check(backend, emissions, [20] * 10, random_crf(rng, tags, 3))


@pytest.mark.parametrize(("dtype", "tags"), [("float16", 3), ("float32", 9), ("float32", 40)])
def test_long_sequences_sum_in_float64(backend, dtype, tags):
    rng = np.random.default_rng(4)
    lengths = [4096, 3, 4097, 0, 5000]
    check(backend, rng.normal(size=(sum(lengths), tags)).astype(dtype), lengths, random_crf(rng, tags))


def test_a_sequence_of_a_million_scores(backend):
    rng = np.random.default_rng(5)
    check(backend, rng.normal(size=(21_000, 50)).astype(np.float32), [21_000], random_crf(rng, 50))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_emissions_sum_in_float64(backend, dtype):
    rng = np.random.default_rng(6)
    check(backend, rng.integers(0, 3, (30, 4)).astype(dtype), [10, 20], random_crf(rng, 4))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("tags", [2, 9, 70])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_nan_or_infinity_spoils_its_sequence_alone(backend, dtype, tags, poison):
    rng = np.random.default_rng(7)
    emissions, crf = rng.normal(size=(18, 3, tags)).astype(dtype), random_crf(rng, tags)
    crf[0][-1] = crf[0][:, -1] = crf[1][-1] = crf[2][-1] = -np.inf  # even in a tag that no path can use
    spoiled = np.arange(0, 18, 3)
    emissions[spoiled, [0, 1, 2] * 2, [0] * 3 + [-1] * 3] = poison
    for index, (path, score) in enumerate(decode(backend, emissions.reshape(-1, tags), [3] * 18, crf)):
        if index in spoiled:
            assert path == [0, 0, 0]
            assert np.isnan(score)
        else:
            assert (path, score) == oracles.viterbi(emissions[index], *crf)


@pytest.mark.parametrize("tags", [2, 70])
def test_a_sum_that_overflows_is_nan(backend, tags):
    [(path, score)] = decode(backend, np.full((3, tags), 3e38, np.float32), [3], free_crf(tags))
    assert path == [0, 0, 0]
    assert np.isnan(score)


@pytest.mark.parametrize("tags", [3, 40])
def test_padding_never_matters(backend, tags):
    rng = np.random.default_rng(8)
    lengths, crf = rng.integers(0, 7, 20), random_crf(rng, tags)
    padded = rng.normal(size=(20, 6, tags)).astype(np.float32)
    padded[np.arange(6) >= lengths[:, None]] = np.nan
    expected = [oracles.viterbi(rows[:length], *crf) for rows, length in zip(padded, lengths, strict=True)]
    assert decode(backend, padded.reshape(-1, tags), lengths, crf, np.arange(20) * 6) == expected


@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layout_does_not_matter(backend, layout):
    rng = np.random.default_rng(9)
    emissions, crf = rng.random((12, 5), np.float32), random_crf(rng, 5)
    check(backend, layout(emissions), layout(np.array([5, 7])), [layout(part) for part in crf])


@pytest.mark.parametrize("lengths", [[], [0, 0]])
def test_no_tokens(backend, lengths):
    assert decode(backend, np.zeros((0, 3), np.float32), lengths, free_crf(3)) == [([], 0)] * len(lengths)
