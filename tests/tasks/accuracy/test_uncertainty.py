"""Intervals for every metric, and the tests of a comparison."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from msgspec.structs import replace
from scipy import stats
from sklearn import metrics

import evalcli
from evalcli.api.jobs import open_scan, parse_job
from evalcli.engine.totals import SUMMARIES, WHOLE
from evalcli.inputs.batch import Shard
from tests.tasks.accuracy import oracles
from tests.tasks.accuracy.oracles import SEEDS, assert_close

ROWS = 300
RNG = np.random.default_rng(0)
LABELS, WEIGHTS = RNG.choice(3, ROWS, p=[0.6, 0.3, 0.1]), RNG.lognormal(size=ROWS)
FLAGS = np.eye(3, dtype=bool)[LABELS]
A, B = (np.round(RNG.normal(FLAGS * strength), 1) for strength in (1.6, 1.3))
SETS = RNG.random((ROWS, 3)) < 0.3
RUNS = {
    "classes": (A.argmax(1), LABELS, {}),
    "scores": (A, LABELS, {"auc": True, "calibration": True, "top_k": (1, 2)}),
    "binary": (
        A[:, 1] - 0.8,
        FLAGS[:, 1],
        {"auc": True, "score_type": "logits", "at_precision": 0.7, "at_recall": 0.8, "at_specificity": 0.9},
    ),
    "sets": (RNG.normal(2 * SETS - 1), SETS, {"multi_label": True, "auc": True}),
    "tokens": (A.reshape(-1, 5, 3), LABELS.reshape(-1, 5), {"auc": True}),
}
EVERY_RUN = pytest.mark.parametrize("name", RUNS)
WEIGHTED = pytest.mark.parametrize("weighted", [False, True])


def row_of(result, name):
    return next(row for row in result.tables["differences"] if row["metric"] == name)


@EVERY_RUN
@WEIGHTED
def test_every_metric_has_an_interval_that_holds_it(name, weighted):
    predictions, labels, given = RUNS[name]
    weights = WEIGHTS[: len(labels)] if weighted else None
    result = evalcli.accuracy(
        predictions, labels, weights=weights, confidence_interval=True, resamples=200, **given
    )
    assert list(result.intervals) == list(result.metrics)
    assert all(
        own.low <= result.metrics[key] <= own.high and own.low < own.high
        for key, own in result.intervals.items()
    )
    assert not weighted or {own.method for own in result.intervals.values()} == {"bootstrap"}


@EVERY_RUN
@WEIGHTED
def test_a_resample_is_a_run_on_its_rows(name, weighted):
    predictions, labels, given = RUNS[name]
    weights = np.where(np.arange(len(labels)) % 9, WEIGHTS[: len(labels)], 0) if weighted else None
    job = parse_job("accuracy", {"predictions": predictions, "labels": labels, "weights": weights, **given})
    scan = replace(open_scan(job, job.settings[0]), keep="identified")
    summaries = scan.run(Shard(), [], None)[WHOLE].rows(SUMMARIES)
    draws = np.random.default_rng(1).poisson(1, (3, len(labels)))
    found = scan.task.statistic(scan.task.spec, summaries)(draws.astype(float))
    for index, draw in enumerate(draws):
        rows = np.repeat(np.arange(len(labels)), draw)
        run = evalcli.accuracy(
            predictions[rows], labels[rows], weights=weights[rows] if weighted else None, **given
        )
        assert_close({key: values[index] for key, values in found.items()}, run.metrics)


@WEIGHTED
def test_the_interval_of_macro_f1_is_scipys(weighted):
    def macro_f1(true, predicted, weights):
        cells = np.bincount(3 * true.astype(int) + predicted.astype(int), weights, 9).reshape(3, 3)
        return np.mean(2 * cells.diagonal() / (cells.sum(0) + cells.sum(1)))

    columns = LABELS, A.argmax(1), WEIGHTS if weighted else np.ones(ROWS)
    expected = stats.bootstrap(
        columns, macro_f1, paired=True, n_resamples=4000, method="percentile", random_state=0
    )
    given = {"weights": WEIGHTS if weighted else None, "confidence_interval": True, "resamples": 4000}
    found = evalcli.accuracy(A, LABELS, **given).intervals["macro_f1"]
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval), abs=0.008)


def test_sequences_are_resampled_whole():
    def width(*inputs):
        interval = evalcli.accuracy(*inputs, confidence_interval=True).intervals["macro_f1"]
        return interval.high - interval.low

    copies = (np.repeat(side[:, None], 16, axis=1) for side in (A.argmax(1), LABELS))
    assert width(*copies) == pytest.approx(width(A.argmax(1), LABELS), rel=0.15)


def test_a_state_without_samples_gives_the_intervals_that_it_can(tmp_path):
    evalcli.accuracy(A, LABELS, calibration=True, save_state=tmp_path / "plain")
    merged = evalcli.merge(tmp_path / "plain", confidence_interval=True)
    assert merged.intervals == evalcli.accuracy(A, LABELS, confidence_interval=True).intervals
    assert any("no interval for 'ece', 'log_loss'" in text for text in merged.warnings)
    evalcli.accuracy(*RUNS["tokens"][:2], save_state=tmp_path / "tokens")
    assert list(evalcli.merge(tmp_path / "tokens", confidence_interval=True).intervals) == ["top1"]
    evalcli.accuracy(A, LABELS, weights=WEIGHTS, save_state=tmp_path / "weighted")
    with pytest.raises(evalcli.InputError, match="no samples to resample"):
        evalcli.merge(tmp_path / "weighted", confidence_interval=True)


@given(SEEDS)
@settings(max_examples=25)
def test_delongs_test_follows_its_definition(seed):
    rng = np.random.default_rng(seed)
    flags = np.append([True, True, False, False], rng.random(rng.integers(20, 60)) < 0.4)
    a, b = np.round(rng.normal(flags, 1, (2, len(flags))), rng.integers(2)) + 0.25
    error = np.sqrt([1, -1] @ oracles.delong_covariance(flags, a, b) @ [1, -1])
    difference = metrics.roc_auc_score(flags, b) - metrics.roc_auc_score(flags, a)
    expected = {"difference": difference, "p_value": 2 * stats.norm.sf(abs(difference) / error)}
    expected["high"] = difference + stats.norm.ppf(0.975) * error
    given = {"auc": True, "resamples": 20, "score_type": "logits"}
    assert_close(row_of(evalcli.compare("accuracy", a, b, flags, **given), "auroc"), expected)
    columns = (np.c_[-own, own] for own in (a, b))  # the mean of two classes that mirror each other
    assert_close(row_of(evalcli.compare("accuracy", *columns, flags, **given), "auroc"), expected)


def test_a_classs_figure_is_tested():
    names = ["recall[fraud]", "auroc[1]", "precision[*]"]
    given = {"classes": ["fine", "odd", "fraud"], "auc": True, "fail_if_worse": True, "resamples": 200}
    result = evalcli.compare("accuracy", A, B, LABELS, metric=names, **given)
    assert [gate.name for gate in result.gates] == [
        "recall[fraud]",
        "auroc[odd]",
        "precision[fine]",
        "precision[odd]",
        "precision[fraud]",
    ]
    ours, theirs = (model.argmax(1)[LABELS == 2] == 2 for model in (A, B))
    exact = stats.binomtest(int((ours & ~theirs).sum()), int((ours != theirs).sum())).pvalue
    assert_close(row_of(result, "recall[fraud]"), {"a": ours.mean(), "b": theirs.mean(), "p_value": exact})
    error = np.sqrt([1, -1] @ oracles.delong_covariance(FLAGS[:, 1], A[:, 1], B[:, 1]) @ [1, -1])
    row = row_of(result, "auroc[odd]")
    assert row["p_value"] == pytest.approx(2 * stats.norm.sf(abs(row["difference"]) / error))
    row = row_of(result, "precision[odd]")
    assert row["b"] == pytest.approx(metrics.precision_score(FLAGS[:, 1], B.argmax(1) == 1))
    assert row["low"] < row["difference"] < row["high"]


@WEIGHTED
def test_a_loss_in_one_class_fails_that_classs_gate_alone(weighted):
    names = np.array(["a", "b", "fraud"])
    true, worse = names[LABELS], np.where(LABELS == 2, "Other", names[LABELS])  # which takes the first id
    given = {"metric": ["recall[fraud]", "f1[fraud]", "recall[b]"], "weights": WEIGHTS if weighted else None}
    result = evalcli.compare("accuracy", true, worse, true, fail_if_worse=True, resamples=100, **given)
    assert [(gate.passed, gate.value) for gate in result.gates] == [(False, -1), (False, -1), (True, 0)]
    assert result.intervals["recall[fraud]"].method == ("bootstrap" if weighted else "newcombe")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("recall[7]", "no class has the name or id '7'"),
        ("support[1]", "tests 'precision'"),
        ("auroc[1]", "no figure 'auroc'"),
    ],
)
def test_a_figure_that_cannot_be_tested_is_refused(name, message):
    with pytest.raises(evalcli.InputError, match=message):
        evalcli.compare("accuracy", A, B, LABELS, metric=name, fail_if_worse=True)


def test_the_scale_of_a_models_scores_changes_no_test():
    given = {"auc": True, "weights": WEIGHTS, "resamples": 200, "decision_threshold": 0}
    rows = [
        row_of(evalcli.compare("accuracy", A[:, 0], b, FLAGS[:, 0], **given), "auroc")
        for b in (B[:, 0], 100 + 50 * B[:, 0])
    ]
    assert rows[0]["p_value"] == pytest.approx(rows[1]["p_value"], abs=0.05)


def test_columns_in_another_order_are_the_same_model():
    scores, labels, given = RUNS["sets"]
    table, truth = (pd.DataFrame(each, columns=list("xyz")) for each in (scores, labels))
    result = evalcli.compare("accuracy", table, table[list("zxy")], truth, resamples=40, **given)
    assert {(round(row["difference"], 12), row["p_value"]) for row in result.tables["differences"]} == {
        (0, 1)
    }


def test_models_with_other_weights_are_refused():
    a, b = ({"scores": A, "label": LABELS, "w": weights} for weights in (WEIGHTS, WEIGHTS[::-1]))
    with pytest.raises(evalcli.InputError, match="different labels or weights"):
        evalcli.compare("accuracy", a, b, column={"weight": "w"})


def test_four_rows_give_no_certainty():
    perfect, labels = [0.1, 0.2, 0.8, 0.9], [0, 0, 1, 1]
    assert evalcli.compare("accuracy", perfect, [0.3] * 4, labels, auc=True, fail_if_worse=True).passed
    assert "no width" in evalcli.accuracy(perfect, labels, auc=True, confidence_interval=True).warnings[0]
