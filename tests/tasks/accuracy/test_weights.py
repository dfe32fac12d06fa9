"""Weights, and the figures of agreement."""

import numpy as np
import pytest
from hypothesis import given
from sklearn import metrics

import evalcli
from evalcli.errors import BaselineError
from tests.tasks.accuracy import oracles
from tests.tasks.accuracy.oracles import SEEDS, assert_close, some_weights

RNG = np.random.default_rng(0)
LABELS, WEIGHTS = RNG.integers(4, size=50), RNG.integers(0, 4, size=50)
SCORES = RNG.dirichlet(np.ones(4), 50)


@given(SEEDS)
def test_predicted_classes_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    rows, classes = rng.integers(2, 40), rng.integers(2, 9)
    true, weights = rng.choice(rng.integers(classes, size=4), rows), some_weights(rng, rows)
    predicted = np.where(rng.random(rows) < rng.random(), true, rng.integers(classes, size=rows))
    result = evalcli.accuracy(predicted, true, weights=weights, batch_size=7)
    expected = oracles.of_classes(true, predicted, weights, classes)
    if len({*true}) == 1 or len({*predicted}) == 1:  # scikit-learn's 0/0 can round to anything
        expected["mcc"] = 0
    assert_close(result.metrics, expected, 1e-9)
    assert (result.counts["total"], result.counts["correct_top1"]) == (rows, (true == predicted).sum())
    assert [row["support"] for row in result.per_class] == [
        (true == row["id"]).sum() for row in result.per_class
    ]


def test_whole_weights_are_repeated_rows():
    settings = {"top_k": (1, 2), "calibration": True, "auc": True}
    weighted = evalcli.accuracy(SCORES, LABELS, weights=WEIGHTS, **settings)
    repeated = evalcli.accuracy(np.repeat(SCORES, WEIGHTS, axis=0), np.repeat(LABELS, WEIGHTS), **settings)
    assert weighted.metrics.keys() == repeated.metrics.keys()
    assert_close(weighted.metrics, repeated.metrics)
    assert weighted.metrics["log_loss"] == pytest.approx(
        metrics.log_loss(LABELS, SCORES, sample_weight=WEIGHTS)
    )
    assert weighted.tables["weights"] == [
        {f"{key}_weight": repeated.counts[key] for key in ("total", "correct_top1", "correct_top2")}
    ]
    for own, other in zip(weighted.per_class, repeated.per_class, strict=True):
        assert all(own[f"{key}_weight"] == other[key] for key in ("support", "predicted", "correct"))
    for table, key in (("confusions", ("label", "prediction")), ("calibration", ("above",))):
        weights = {tuple(map(row.get, key)): row["weight"] for row in weighted.tables[table] if row["weight"]}
        assert weights == {tuple(map(row.get, key)): row["count"] for row in repeated.tables[table]}


def test_the_order_of_rows_changes_no_bit():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(3, size=3000), rng.lognormal(0, 4, 3000)
    scores, order = np.round(rng.normal(np.eye(3)[labels])), rng.permutation(3000)
    settings = {"auc": True, "calibration": True, "ranked": False}
    shuffled = evalcli.accuracy(
        scores[order], labels[order], weights=weights[order], batch_size=77, **settings
    )
    assert shuffled.metrics == evalcli.accuracy(scores, labels, weights=weights, **settings).metrics


def test_rows_that_weigh_nothing_have_no_figures():
    with pytest.raises(evalcli.InputError, match="every row's weight is 0"):
        evalcli.accuracy(SCORES, LABELS, weights=np.zeros(50))
    rows = {"scores": SCORES, "label": LABELS, "w": WEIGHTS, "free": WEIGHTS == 0}
    result = evalcli.accuracy(
        rows, column={"weight": "w"}, by="free", auc=True, confidence_interval=True, resamples=20
    )
    assert set(result.slices[1].metrics.values()) == {None}


@pytest.mark.parametrize(("old", "new"), [(None, WEIGHTS), (WEIGHTS, None), (WEIGHTS, WEIGHTS + 1)])
def test_other_weights_make_no_baseline(old, new):
    baseline = evalcli.accuracy(SCORES, LABELS, weights=old)
    with pytest.raises(BaselineError, match="other labels or weights"):
        evalcli.accuracy(SCORES, LABELS, weights=new, baseline=baseline, max_drop={"top1": 1})


def test_weighted_states_merge_with_no_others(tmp_path):
    for name, weights in (("a", WEIGHTS), ("b", None)):
        evalcli.accuracy(SCORES, LABELS, weights=weights, save_state=tmp_path / name)
    with pytest.raises(evalcli.InputError, match="differ in weights"):
        evalcli.merge(tmp_path)


def test_shards_of_other_weights_do_not_merge(tmp_path):
    np.savez(path := tmp_path / "rows.npz", scores=SCORES, labels=LABELS, a=WEIGHTS, b=WEIGHTS + 1)
    for shard, name in enumerate("ab", 1):
        evalcli.accuracy(
            path, column={"weight": name}, shard=f"{shard}/2", save_state=tmp_path / f"{name}.state"
        )
    with pytest.raises(evalcli.InputError, match="different inputs"):
        evalcli.merge(tmp_path / "*.state")
