import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from evalcli.kernels.backend import Crf
from evalcli.kernels.n_best import n_best
from evalcli.kernels.numpy import NumpyBackend
from evalcli.ragged import Ragged, offsets_of
from tests.kernels.test_viterbi import random_crf
from tests.tasks.tag_oracles import path_scores


def search(backend, emissions, lengths, crf, count, first=None):
    lengths = np.asarray(lengths, np.int64)
    starts = offsets_of(lengths)[:-1]
    first = first or backend.viterbi(emissions, starts, lengths, *crf).paths
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVALCLI_NATIVE", str(int(backend.name == "native")))
        patch.setattr("evalcli.kernels.n_best.select", lambda: backend)
        paths, losses = n_best(emissions, starts, first, Crf(*crf), count)
    assert [own[0] for own in paths.tolist()] == first.tolist()
    return paths.tolist(), losses.tolist()


def check(backend, emissions, lengths, crf, count):
    found = zip(*search(backend, emissions, lengths, crf, count), strict=True)
    for own, (paths, losses) in zip(np.split(emissions, np.cumsum(lengths))[:-1], found, strict=True):
        every, scores = path_scores(own, *crf) if len(own) else (np.zeros((1, 0)), np.zeros(1))
        by_path = dict(zip(map(tuple, every.tolist()), scores.max() - scores, strict=True))
        expected = sorted(loss for loss in by_path.values() if loss < np.inf)[:count]
        assert losses == pytest.approx(expected, abs=1e-9)
        assert [by_path[tuple(path)] for path in paths] == pytest.approx(expected, abs=1e-9)
        assert len(set(map(tuple, paths))) == len(paths)


def test_the_paths_are_the_best_of_all_paths(backend):
    values = st.sampled_from([0.0, 1.0, -1.0, 0.5, 2.0, -np.inf])

    @settings(max_examples=60)
    @given(
        st.data(), st.integers(1, 4), st.lists(st.integers(0, 4), min_size=1, max_size=5), st.integers(1, 30)
    )
    def holds(data, tags, lengths, count):
        shapes = [(sum(lengths), tags), (tags, tags), tags, tags]
        emissions, *crf = (data.draw(arrays.arrays("f8", shape, elements=values)) for shape in shapes)
        for part in (emissions, *crf):
            part[..., 0] = np.maximum(part[..., 0], -2)  # the path of zeros stays feasible
        check(backend, emissions, lengths, crf, count)

    holds()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2"])
@pytest.mark.parametrize(("tags", "longest"), [(2, 11), (9, 5), (17, 4), (33, 3), (70, 3), (130, 3)])
def test_any_number_of_tags(backend, dtype, tags, longest):
    rng = np.random.default_rng(tags)
    lengths = rng.integers(0, longest, 6)
    check(backend, rng.normal(0, 2, (lengths.sum(), tags)).astype(dtype), lengths, random_crf(rng, tags), 7)


@pytest.mark.parametrize("tags", [3, 9, 70])
def test_ties_fall_alike_on_every_back_end(backend, tags):
    rng = np.random.default_rng(tags)
    lengths = rng.integers(0, 30, 20)
    emissions = rng.integers(-2, 3, (lengths.sum(), tags)).astype(np.float32)
    job = emissions, lengths, [part.round() for part in random_crf(rng, tags)], 12
    assert search(backend, *job) == search(NumpyBackend(), *job)


@pytest.mark.parametrize(("first", "expected"), [(1, [1, 0, 2]), (3, [3, 0, 1])])
def test_a_first_path_that_rounding_chose_stays_first(backend, first, expected):
    crf, lead = [np.zeros(shape) for shape in [(4, 4), 4, 4]], Ragged(np.array([first]), np.array([0, 1]))
    paths, _ = search(backend, -1e-9 * np.arange(4.0)[None], [1], crf, 3, lead)
    assert paths == [[[tag] for tag in expected]]
