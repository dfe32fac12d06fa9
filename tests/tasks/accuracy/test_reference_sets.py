"""Real scores, with the answers of scikit-learn and pROC."""

import numpy as np
import pandas as pd
import pytest

import evalcli
from tests.tasks.accuracy.oracles import assert_close, stored

WEIGHINGS = pytest.mark.parametrize("weighing", ["unweighted", "weighted"])
POINTS = {
    "max_f1": ("best_f1", "best_f1", "f1", {}),
    "sensitivity_at_specificity_0.9": ("at_specificity", "recall_at_specificity", "sensitivity", 0.9),
    "sensitivity_at_specificity_0.95": ("at_specificity", "recall_at_specificity", "sensitivity", 0.95),
    "sensitivity_at_precision_0.9": ("at_precision", "recall_at_precision", "sensitivity", 0.9),
    "precision_at_sensitivity_0.9": ("at_recall", "precision_at_recall", "precision", 0.9),
}


def assert_one_score(expected, *inputs, **settings):
    result = evalcli.accuracy(*inputs, auc=True, **settings)
    assert_close(result.metrics, {name: expected[name] for name in ("auroc", "average_precision")})
    for key, (table, metric, figure, least) in POINTS.items():
        point = expected["operating_points"][key]
        result = evalcli.accuracy(*inputs, **settings, **{table: least} if least else {"auc": True})
        (row,) = result.tables[table]
        if point is None:
            assert result.metrics[metric] is row["threshold"] is None
            assert any("No threshold gives" in warning for warning in result.warnings)
            continue
        assert result.metrics[metric] == pytest.approx(point[figure], abs=1e-12)
        assert point["threshold"] - 2e-6 < row["threshold"] < point["threshold"]
        figures = {"recall": point["sensitivity"]} | {
            name: point[name] for name in ("precision", "specificity", "f1")
        }
        assert_close(row, figures)
        assert_close(
            evalcli.accuracy(*inputs, **settings, decision_threshold=row["threshold"]).metrics, figures
        )
    if half := expected.get("at_threshold"):
        names = ("precision", "recall", "specificity", "f1", "balanced_accuracy", "mcc", "kappa")
        result = evalcli.accuracy(*inputs, **settings, ties="last", auc=True)
        assert_close(result.metrics, {"top1": half["accuracy"]} | {name: half[name] for name in names})
        (row,) = (row for row in result.tables["sweep"] if row["threshold"] == 0.5)
        assert all(row.get(f"{name}_weight", row[name]) == half[name] for name in ("tp", "fp", "fn", "tn"))
        assert_close(
            evalcli.accuracy(*inputs, **settings).metrics, {"f1": expected["f1_if_strictly_greater"]}
        )


def assert_areas(result, expected):
    for name in ("auroc", "average_precision"):
        means = {f"{mean}_{name}": expected[name][mean] for mean in ("micro", "weighted")}
        assert_close(result.metrics, {name: expected[name]["macro"], **means})
        assert [row[name] for row in result.per_class] == pytest.approx(
            expected[name]["per_class"], abs=1e-12
        )


@WEIGHINGS
@pytest.mark.parametrize("threshold", [None, 0.25])
def test_ecg_statements(data, weighing, threshold):
    folder, expected = stored(data, "ptbxl-multilabel")
    settings = {"classes": folder / "classes.txt", "decision_threshold": threshold, "strict": True}
    settings |= {"weights": folder / "weights.npy"} if weighing == "weighted" else {}
    result = evalcli.accuracy(
        folder / "scores.npy", folder / "labels.npy", multi_label=True, auc=True, **settings
    )
    assert_areas(result, expected[weighing])
    own = expected[weighing]["at_threshold"][str(threshold or 0.5)]
    means = {f"{mean}_{name}": value for mean in ("micro", "macro") for name, value in own[mean].items()}
    means |= {f"{mean}_f1": own[mean]["f1"] for mean in ("samples", "weighted")}
    assert_close(result.metrics, means | {name: own[name] for name in ("subset_accuracy", "hamming_loss")})
    assert [row["f1"] for row in result.per_class] == pytest.approx(own["per_class_f1"], abs=1e-12)
    assert [row["support"] for row in result.per_class] == expected["positives_per_class"]


@WEIGHINGS
@pytest.mark.parametrize("name", ["NORM", "AFIB"])
def test_one_ecg_statement(data, name, weighing):
    folder, expected = stored(data, "ptbxl-multilabel")
    place = (folder / "classes.txt").read_text().splitlines().index(name)
    inputs = (np.load(folder / f"{side}.npy")[:, place] for side in ("scores", "labels"))
    weights = folder / "weights.npy" if weighing == "weighted" else None
    assert_one_score(expected["binary_columns"][name][weighing], *inputs, weights=weights)


@pytest.mark.parametrize("marker", ["s100b", "ndka", "wfns"])
def test_clinical_markers(data, marker):
    folder, expected = stored(data, "proc-asah")
    columns = {"label": "outcome", "scores": marker}
    assert_one_score(expected["scores"][marker], folder / "scores.csv", column=columns, positive_class="Poor")


@WEIGHINGS
@pytest.mark.parametrize("model", ["logistic", "knn"])
def test_two_models_of_a_diagnosis(data, model, weighing):
    folder, expected = stored(data, "wdbc-two-models")
    columns = {"scores": model} | ({"weight": "weight"} if weighing == "weighted" else {})
    assert_one_score(expected["scores"][model][weighing], folder / "scores.csv", column=columns)


@pytest.mark.parametrize(
    ("name", "label", "positive"), [("proc-asah", "outcome", "Poor"), ("wdbc-two-models", "label", 1)]
)
def test_delongs_intervals_and_tests(data, name, label, positive):
    folder, expected = stored(data, name)
    path = folder / "scores.csv"
    settings = {"labels": f"{path}:{label}", "positive_class": positive, "auc": True, "resamples": 20}
    for model, own in expected["delong"]["single"].items():
        interval = evalcli.accuracy(f"{path}:{model}", confidence_interval=True, **settings).intervals[
            "auroc"
        ]
        assert (interval.method, [interval.low, interval.high]) == (
            "delong",
            pytest.approx(own["ci95"], abs=1e-12),
        )
    for pair in expected["delong"]["paired"]:  # pROC's difference is A minus B
        result = evalcli.compare("accuracy", f"{path}:{pair['b']}", f"{path}:{pair['a']}", **settings)
        (row,) = (row for row in result.tables["differences"] if row["metric"] == "auroc")
        low, high = pair["difference_ci95"]
        assert_close(
            row, {"difference": pair["difference"], "low": low, "high": high, "p_value": pair["p_two_sided"]}
        )
        assert result.counts["samples"] == len(pd.read_csv(path))


@WEIGHINGS
@pytest.mark.parametrize("name", ["cifar10", "20news"])
def test_one_class_against_the_rest(data, name, weighing):
    folder, expected = stored(data, "cleanlab-one-vs-rest")
    inputs = (folder.with_name(f"cleanlab-{name}") / f"{side}.npy" for side in ("scores", "labels"))
    weights = folder / f"weights-{name}.npy" if weighing == "weighted" else None
    result, own = (
        evalcli.accuracy(*inputs, auc=True, weights=weights, strict=True),
        expected[name][weighing]["argmax"],
    )
    assert_areas(result, expected[name][weighing])
    figures = {
        "top1": own["accuracy"],
        "quadratic_kappa": own["kappa_quadratic"],
        "weighted_f1": own["weighted"]["f1"],
    }
    figures |= {key: own[key] for key in ("balanced_accuracy", "mcc", "kappa")}
    assert_close(result.metrics, figures | {f"macro_{key}": value for key, value in own["macro"].items()})
    assert [row["f1"] for row in result.per_class] == pytest.approx(own["per_class_f1"], abs=1e-12)
