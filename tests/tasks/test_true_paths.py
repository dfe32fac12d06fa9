"""--n-best and the likelihood of the true paths, against sums over every path and a real CRF."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.special import logsumexp

import evalcli
from evalcli import InputError, viterbi
from evalcli.engine.saved import load, save
from evalcli.engine.totals import SUMMARIES, WHOLE
from tests.kernels.test_viterbi import random_crf
from tests.tasks.tag_oracles import legal_sequences, path_scores, tag_names

BIO = ["O", "B-X", "I-X"]


@pytest.mark.parametrize("scheme", [None, "bio", "bioes"])
@pytest.mark.parametrize("seed", range(3))
def test_against_every_path(tmp_path, scheme, seed):
    rng, names = np.random.default_rng(seed), tag_names(scheme or "bio", ["X"])
    emissions, crf = rng.normal(size=(40, 4, len(names))), random_crf(rng, len(names))
    labels = rng.integers(len(names), size=(40, 4))
    lengths, mask = rng.integers(1, 5, 40), np.arange(4) != rng.integers(1, 6, (40, 1))
    result = viterbi(
        emissions,
        **dict(zip(("transitions", "start_transitions", "end_transitions"), crf, strict=True)),
        labels=labels,
        lengths=lengths,
        token_mask=mask,
        classes=names,
        scheme=scheme,
        n_best=4,
        marginals=True,
        output=tmp_path / "out.parquet",
        batch_size=7,
    )
    hits, likelihoods = [], []
    for index, row in enumerate(pq.read_table(tmp_path / "out.parquet").to_pylist()):
        kept = mask[index] & (np.arange(4) < lengths[index])
        paths, scores = path_scores(emissions[index, kept], *crf)
        if scheme:
            allowed = legal_sequences(kept.sum(), ["X"], scheme)
            legal = [tuple(names[tag] for tag in path) in allowed for path in paths]
            paths, scores = paths[legal], scores[legal]
        best, true = np.argsort(-scores)[:4], labels[index, kept].tolist()
        assert (row["paths"], row["scores"]) == (paths[best].tolist(), pytest.approx(scores[best].tolist()))
        assert (row["paths"][0], row["scores"][0]) == (row["path"], row["score"])
        hits.append(true in paths[best].tolist())
        likelihoods += (scores[(paths == true).all(axis=1)] - logsumexp(scores)).tolist()
    assert result.metrics["oracle_sentence_accuracy"] == np.mean(hits)
    assert result.metrics["mean_log_likelihood"] == pytest.approx(np.mean(likelihoods))
    assert result.counts["illegal_paths"] == 40 - len(likelihoods)
    assert any("forbids" in warning for warning in result.warnings) == bool(scheme)


def test_a_true_path_far_below_the_best_keeps_its_likelihood():
    result = viterbi(np.array([[[0.0, -2000.0]] * 3]), labels=[[1, 1, 1]], marginals=True)
    assert result.metrics["mean_log_likelihood"] == -6000


def test_without_a_legal_true_path_there_is_no_mean():
    result = viterbi(np.zeros((1, 1, 3)), labels=[[2]], classes=BIO, scheme="bio", marginals=True)
    assert (result.metrics["mean_log_likelihood"], result.counts["illegal_paths"]) == (None, 1)


def test_an_empty_sequence_has_one_path(tmp_path):
    viterbi(np.zeros((2, 1, 2)), lengths=[0, 1], n_best=3, output=tmp_path / "out.jsonl")
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [(row["paths"], row["scores"]) for row in rows] == [([[]], [0]), ([[0], [1]], [0, 0])]


@pytest.mark.parametrize("count", [0, 1001])
def test_the_number_of_paths_is_bounded(count):
    with pytest.raises(InputError, match="--n-best"):
        viterbi(np.zeros((1, 1, 2)), n_best=count)


def test_a_state_without_the_likelihood_still_merges(tmp_path):
    rng, states = np.random.default_rng(0), [str(tmp_path / name) for name in ("new", "old")]
    for state in states:
        job = {"labels": rng.integers(2, size=(9, 3)), "marginals": True, "confidence_interval": True}
        viterbi(rng.normal(size=(9, 3, 2)), save_state=state, **job)
    header, totals = load(states[1])
    tallies = totals[WHOLE].tallies
    del tallies["legality"], tallies["log_likelihood"], tallies[SUMMARIES].rows()["log_likelihood"]
    save(states[1], header, totals)
    result = evalcli.merge(states)
    assert (result.metrics["mean_log_likelihood"], result.counts["sequences"]) == (None, 18)
    assert "mean_log_likelihood is unknown" in result.warnings[0]
    assert "mean_probability" in result.intervals


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_real_crf(data, tmp_path, count):
    folder, answers = data / "tagging/wnut17-crf", data / "tagging/wnut17-nbest"
    settings = {"classes": folder / "tags.txt", "n_best": count, "output": tmp_path / "out.parquet"}
    result = viterbi(folder / "emissions.parquet", folder / "transitions.npy", marginals=True, **settings)
    expected = json.loads((answers / "expected.json").read_text())
    assert result.metrics["oracle_sentence_accuracy"] == expected["gold_within_n_best"][str(count)] / 1287
    assert result.metrics["mean_log_likelihood"] == pytest.approx(expected["mean_per_sentence"], rel=1e-9)
    files = tmp_path / "out.parquet", answers / "expected_nbest.parquet"
    for ours, theirs in zip(*(pq.read_table(file).to_pylist() for file in files), strict=True):
        assert ours["scores"] == pytest.approx(theirs["scores"][:count], rel=2e-6)
        assert theirs["tied"] or ours["paths"] == theirs["paths"][:count]
