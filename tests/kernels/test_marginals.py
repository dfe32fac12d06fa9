import numpy as np
import pytest
from scipy.special import softmax

from evalcli.kernels.backend import Crf
from evalcli.kernels.marginals import marginals
from evalcli.ragged import Ragged, offsets_of
from tests.tasks.tag_oracles import path_scores


@pytest.mark.parametrize("chunk", [None, 1, 2, 3])
@pytest.mark.parametrize("scale", [1, 30, 2000])
@pytest.mark.parametrize("forbidden", [0, 0.4])
@pytest.mark.parametrize("seed", range(4))
def test_marginals_equal_sums_over_every_path(seed, forbidden, scale, chunk, monkeypatch):
    if chunk:
        for name, value in {"LONG": chunk, "CHUNK": chunk, "BLOCK": 16}.items():
            monkeypatch.setattr(f"evalcli.kernels.marginals.{name}", value)
    rng = np.random.default_rng(seed)
    count, lengths = int(rng.integers(1, 5)), rng.integers(0, 6, 12)

    def scores(*shape):
        values = np.where(rng.random(shape) < forbidden, -np.inf, rng.normal(0, scale, shape))
        values[..., 0] = rng.normal(0, scale, shape[:-1])  # the path of zeros stays feasible
        return values

    emissions = scores(lengths.sum(), count).astype(np.float32)
    crf, starts = Crf(scores(count, count), scores(count), scores(count)), offsets_of(lengths)[:-1]
    best, probabilities, expected = [], np.ones(len(lengths)), []
    for index in np.flatnonzero(lengths):
        paths, totals = path_scores(emissions[starts[index] :][: lengths[index]], *crf)
        chosen = paths[totals.argmax()]
        best += chosen.tolist()
        probabilities[index] = softmax(totals).max()
        expected += (softmax(totals) @ (paths == chosen)).tolist()

    found, tokens = marginals(emissions, starts, Ragged.from_lengths(np.array(best), lengths), crf)
    assert np.exp(found) == pytest.approx(probabilities, rel=1e-9)
    assert tokens.values == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("length", [3000, 20_000])
def test_a_long_sequence_does_not_underflow(length):
    emissions = np.random.default_rng(0).normal(-50, 2, (length, 3))
    path = Ragged.from_lengths(emissions.argmax(axis=1), np.array([len(emissions)]))
    _, tokens = marginals(emissions, np.array([0]), path, Crf(np.zeros((3, 3)), np.zeros(3), np.zeros(3)))
    assert tokens.values == pytest.approx(softmax(emissions, axis=1).max(axis=1), rel=1e-12)
