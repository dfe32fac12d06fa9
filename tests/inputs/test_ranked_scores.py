"""Which scores --auc and the thresholds read, and which weights."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import evalcli

RNG = np.random.default_rng(0)
TRUE, WEIGHTS = RNG.integers(2, size=40), RNG.integers(1, 9, size=40) / 2
LOGITS = RNG.normal(np.eye(2)[TRUE], 1)
SCORE = 1 / (1 + np.exp(LOGITS[:, 0] - LOGITS[:, 1]))
NAMED, IDS = np.array(["legit", "fraud"])[TRUE], [f"r{row}" for row in range(40)]
PIPELINE = [
    [{"label": "fraud", "score": own}, {"label": "legit", "score": 1 - own}][:: 1 if own > 0.5 else -1]
    for own in SCORE
]


@pytest.mark.parametrize(
    ("table", "given"),
    [
        ({"label": TRUE, "score": SCORE, "prediction": SCORE > 0.5}, {}),
        ({"label": NAMED, "score": SCORE}, {"positive_class": "fraud"}),
        ({"label": NAMED, "prob_fraud": SCORE}, {"column": {"scores": "prob_fraud"}}),
        ({"label": NAMED, "prob_fraud": SCORE, "amount": WEIGHTS}, {}),
        ({"label": TRUE == 1, "score": SCORE}, {"positive_class": True}),
        ({"label": TRUE + 1, "score": SCORE}, {"positive_class": "2"}),
        ({"label": 1 - TRUE, "score": SCORE}, {"positive_class": "0"}),
        ({"label": TRUE, "scores": np.c_[1 - SCORE, SCORE]}, {"positive_class": "1"}),
        ({"label": TRUE, "scores": LOGITS}, {"positive_class": "1", "score_type": "logits"}),
        ({"label": NAMED, "prob_fraud": SCORE, "prob_legit": 1 - SCORE}, {"positive_class": "fraud"}),
        ({"label": 1 - TRUE, "prob_0": SCORE, "prob_1": 1 - SCORE}, {"positive_class": "0"}),
    ],
)
def test_one_score_is_found_and_its_threshold_holds(table, given):
    result = evalcli.accuracy(table, auc=True, strict=True, **given)
    assert result.metrics["average_precision"] == pytest.approx(metrics.average_precision_score(TRUE, SCORE))
    assert result.metrics["f1"] == pytest.approx(metrics.f1_score(TRUE, SCORE > 0.5))
    (row,) = evalcli.accuracy(table, at_recall=0.9, **given).tables["at_recall"]
    again = evalcli.accuracy(table, decision_threshold=row["threshold"], **given)
    assert (again.metrics["precision"], again.metrics["recall"]) == (row["precision"], row["recall"])


def test_a_pipelines_classes_with_their_scores_are_ranked():
    result = evalcli.accuracy(
        pd.DataFrame({"label": NAMED, "output": PIPELINE}), auc=True, calibration=True, strict=True
    )
    assert result.metrics["auroc"] == pytest.approx(metrics.roc_auc_score(TRUE, SCORE))
    assert result.metrics["log_loss"] == pytest.approx(metrics.log_loss(TRUE, SCORE))


@pytest.mark.parametrize(
    ("table", "given", "message"),
    [
        ({"label": TRUE, "prediction": TRUE[::-1]}, {"auc": True}, "--auc needs one score a row"),
        ({"label": NAMED, "prediction": NAMED[::-1]}, {"at_recall": 0.9}, "--at-recall is for one score"),
        (
            {"label": TRUE, "scores": RNG.random((40, 3))},
            {"at_precision": 0.9},
            "--at-precision is for one score",
        ),
        ({"label": TRUE, "scores": LOGITS}, {"at_precision": 0.9}, "do not add up to 1.*--score-type logits"),
        ({"label": NAMED, "score": SCORE}, {"auc": True}, "--positive-class NAME"),
        ({"label": NAMED, "score": SCORE}, {"positive_class": "Fraud"}, "Did you mean 'fraud'"),
        (
            {"label": [*NAMED[1:], "x"], "score": SCORE},
            {"positive_class": "fraud"},
            "for two classes, but .* 3",
        ),
        (
            {"label": NAMED, "prob_fraud": SCORE, "prob_legit": 1 - SCORE},
            {"at_recall": 0.9},
            "Choose one with --positive-class",
        ),
        (
            {"label": TRUE, "prediction": SCORE > 0.5, "score": np.maximum(SCORE, 1 - SCORE)},
            {"auc": True},
            "never below 0.5",
        ),
        (
            {"label": TRUE, "prediction": SCORE > 0.5, "score": np.maximum(SCORE, 1 - SCORE)},
            {"at_recall": 0.9},
            "never below 0.5",
        ),
    ],
)
def test_what_has_no_such_score_is_refused(table, given, message):
    with pytest.raises(evalcli.InputError, match=message):
        evalcli.accuracy(table, **given)


def shuffled(**columns):
    return pd.DataFrame(columns).sample(frac=1, random_state=0).reset_index(drop=True)


MODEL, TRUTH = {"id": IDS, "score": SCORE}, {"id": IDS, "label": TRUE}


@pytest.mark.parametrize(
    ("model", "truth", "given"),
    [
        (MODEL, TRUTH, {"weights": WEIGHTS}),
        ({"txn": IDS, "score": SCORE, "label": TRUE}, None, {"weights": shuffled(txn=IDS, weight=WEIGHTS)}),
        (MODEL, TRUTH, {"weights": shuffled(txn_id=IDS, weight=WEIGHTS)}),
        (SCORE, TRUTH, {"weights": shuffled(id=IDS, weight=WEIGHTS)}),
        (MODEL, shuffled(**TRUTH), {"weights": shuffled(id=IDS, amount=WEIGHTS)[::-1]}),
        (
            MODEL,
            TRUTH,
            {"weights": shuffled(id=IDS, amount=WEIGHTS, age=TRUE), "column": {"weight": "amount"}},
        ),
        (MODEL | {"amount": WEIGHTS}, TRUTH, {"column": {"weight": "Amount"}}),
        (MODEL, shuffled(**TRUTH, amount=WEIGHTS), {"column": {"weight": "amount"}}),
        (MODEL, shuffled(id=IDS, outcome=TRUE, amount=WEIGHTS), {"labels_column": {"weight": "amount"}}),
    ],
)
def test_weights_follow_their_rows(model, truth, given):
    result = evalcli.accuracy(model, truth, strict=True, **given)
    assert result.metrics["top1"] == pytest.approx(
        metrics.accuracy_score(TRUE, SCORE > 0.5, sample_weight=WEIGHTS)
    )


def test_no_column_is_a_weight_unasked():
    plain, table = evalcli.accuracy(MODEL, TRUTH).metrics, MODEL | {"sample_weight": WEIGHTS}
    unasked = evalcli.accuracy(table, TRUTH, strict=True)
    assert (unasked.metrics, "weight=sample_weight" in unasked.warnings[0]) == (plain, True)
    for given in (
        {"column": {"weight": "none"}},
        {"weights": "none"},
        {"weights": WEIGHTS, "column": {"weight": "none"}},
    ):
        result = evalcli.accuracy(table, TRUTH, **given)
        assert (result.metrics, result.warnings) == (plain, [])


@pytest.mark.parametrize(
    ("truth", "given", "message"),
    [
        *(
            (TRUTH, {"weights": [*WEIGHTS[1:], bad]}, "row 39: the weight is")
            for bad in (-1, np.nan, np.inf, 1e101)
        ),
        (TRUTH, {"weights": WEIGHTS[1:]}, "has 40 rows but weights has 39"),
        (TRUTH, {"weights": np.ones((40, 2))}, "expected one number a row"),
        (TRUTH | {"cost": WEIGHTS}, {"weights": "cost"}, "--column weight=cost"),
        (TRUTH, {"column": {"weight": "cost"}}, "no column 'cost'"),
        (TRUTH | {"cost": [*map(str, WEIGHTS[1:]), "n/a"]}, {"column": {"weight": "cost"}}, "the text 'n/a'"),
        (shuffled(**TRUTH), {"weights": WEIGHTS}, "could follow either"),
        (TRUTH, {"weights": {"id": IDS[1:], "weight": WEIGHTS[1:]}}, "r0"),
    ],
)
def test_bad_weights_are_refused(truth, given, message):
    with pytest.raises(evalcli.InputError, match=message):
        evalcli.accuracy(MODEL, truth, **given)


@pytest.mark.parametrize(
    ("table", "given", "name"),
    [
        ({"label": TRUE, "score": SCORE, "pred": SCORE > 0.2}, {"auc": True}, "own-prediction"),
        ({"label": NAMED, "prob_fraud": SCORE}, {"positive_class": "legit"}, "class-order"),
        ({"label": TRUE, "score": SCORE}, {"weights": shuffled(txn=IDS, weight=WEIGHTS)}, "row-order"),
    ],
)
def test_a_second_reading_is_a_doubt(table, given, name):
    assert name in [doubt.name for doubt in evalcli.accuracy(table, **given).doubts]


def test_two_logits_ranked_apart_get_a_warning_and_make_no_baseline_for_one_score():
    both = evalcli.accuracy(LOGITS, TRUE, auc=True)
    assert "--positive-class" in both.warnings[0]
    assert evalcli.accuracy(np.c_[1 - SCORE, SCORE], TRUE, auc=True).warnings == []
    with pytest.raises(evalcli.InputError, match="positive_class was None"):
        evalcli.accuracy(SCORE, TRUE, auc=True, baseline=both, max_drop={"auroc": 1})


def test_the_order_of_two_columns_changes_nothing():
    columns = {"prob_fraud": SCORE, "prob_legit": 1 - SCORE}
    tables = ({"label": NAMED} | dict(items) for items in (columns.items(), reversed(columns.items())))
    result = evalcli.compare("accuracy", *tables, positive_class="fraud", auc=True, resamples=20)
    assert set(result.metrics.values()) == {0}


def test_a_day_without_positives():
    result = evalcli.accuracy(SCORE, ["legit"] * 40, positive_class="fraud", auc=True)
    assert (result.metrics["auroc"], result.metrics["specificity"]) == (None, np.mean(SCORE <= 0.5))
