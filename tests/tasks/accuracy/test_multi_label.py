import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings

import evalcli
from tests.tasks.accuracy import oracles
from tests.tasks.accuracy.oracles import SEEDS, assert_close, some_weights

NAMES = ["spam", "abuse", "adult"]
TRUE = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0], [1, 1, 0]])
SCORES = np.array([[0.9, 0.6, 0.2], [0.1, 0.3, 0.5], [0.2, 0.7, 0.1], [0.8, 0.4, 0.3]])


@given(SEEDS)
@settings(max_examples=60)
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    rows, classes = rng.integers(2, 30), rng.integers(2, 7)
    true, weights = rng.random((rows, classes)) < rng.random(classes) ** 2, some_weights(rng, rows)
    scores = np.round(rng.beta(1 + true, 2), 1)
    thresholds = [None, 0.3, np.round(rng.random(classes), 1)][rng.integers(3)]
    given = {"weights": weights, "decision_threshold": thresholds, "batch_size": 7}
    result = evalcli.accuracy(scores, true.astype(int), multi_label=True, auc=True, **given)
    expected = oracles.of_sets(true, scores > (0.5 if thresholds is None else thresholds), weights)
    assert_close(result.metrics, expected | oracles.one_vs_rest(true, scores, weights)[0])
    assert [row["support"] for row in result.per_class] == true.sum(axis=0).tolist()


@pytest.mark.parametrize(
    "given",
    [
        "0.5,0.35,0.1",
        [0.5, 0.35, 0.1],
        "adult=0.1,abuse=0.35,*=0.5",
        {"adult": 0.1, "spam": 0.5, "abuse": 0.35},
    ],
)
def test_a_threshold_for_each_class(given):
    result = evalcli.accuracy(SCORES, TRUE, multi_label=True, classes=NAMES, decision_threshold=given)
    assert_close(result.metrics, oracles.of_sets(TRUE, SCORES > [0.5, 0.35, 0.1], None))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"decision_threshold": "0.5,0.5"}, "2 values, but there are 3"),
        ({"decision_threshold": "spam=0.5"}, "no value for 'abuse', 'adult'"),
        ({"decision_threshold": "span=0.5"}, "Did you mean 'spam'"),
        ({"decision_threshold": "0.1,0.2,0.3", "multi_label": False}, "is for --multi-label"),
        ({"top_k": 1}, "--top-k is for one label a row"),
        ({"at_recall": 0.5}, "--at-recall is for one label a row"),
    ],
)
def test_settings_that_do_not_fit(given, message):
    with pytest.raises(evalcli.InputError, match=message):
        evalcli.accuracy(SCORES, TRUE, **{"multi_label": True, "classes": NAMES} | given)


def test_logits_are_cut_at_0_and_other_scores_need_a_threshold():
    expected = oracles.of_sets(TRUE, SCORES > 0.5, None)
    assert_close(evalcli.accuracy(np.log(SCORES / (1 - SCORES)), TRUE, multi_label=True).metrics, expected)
    assert_close(
        evalcli.accuracy(SCORES - 0.5, TRUE, multi_label=True, score_type="logits").metrics, expected
    )
    for scores in (100 * SCORES, np.log(SCORES), SCORES - 0.5):
        with pytest.raises(evalcli.InputError, match="not a probability"):
            evalcli.accuracy(scores, TRUE, multi_label=True)


def test_a_class_that_never_occurs_counts_as_0_and_is_named():
    result = evalcli.accuracy([["spam"], []], [["spam"], ["abuse"]], multi_label=True, classes=NAMES)
    assert (result.metrics["macro_f1"], result.per_class[2]["f1"]) == (1 / 3, None)
    assert any("'adult'" in text and "count as 0" in text for text in result.warnings)


def test_each_row_says_what_was_missed_and_what_was_extra(tmp_path):
    rows = {"id": list("abcd"), "scores": SCORES, "labels": TRUE}
    result = evalcli.accuracy(rows, multi_label=True, classes=NAMES, output=tmp_path / "rows.parquet")
    written = pq.read_table(tmp_path / "rows.parquet").to_pydict()
    assert written["missed_name"] == [["adult"], [], [], ["abuse"]]
    assert written["extra"] == [[1], [], [], []]
    assert written["correct"] == [False, True, True, False]
    assert result.tables["worst_samples"] == [
        {"id": "a", "missed": 1, "extra": 1},
        {"id": "d", "missed": 1, "extra": 0},
    ]
