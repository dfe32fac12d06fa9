import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import evalcli
from evalcli.cli import execute


def real(data, name):
    folder = data / "classification" / name
    return folder, json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize("name", ["cleanlab-cifar10", "cleanlab-20news"])
def test_real_scores_give_scikit_learns_figures(data, name):
    folder, expected = real(data, name)
    settings = {"top_k": (1, 2, 3, 5), "ties": "last", "calibration": True, "confidence_interval": True}
    result = evalcli.accuracy(folder / "scores.npy", folder / "labels.npy", **settings)
    assert {k: result.counts[f"correct_top{k}"] for k in "1235"} == expected["top_k_correct"]
    assert result.counts["tied"] == expected["rows_where_label_score_is_tied"]
    for key in ("balanced_accuracy", "macro_f1", "weighted_f1"):
        assert result.metrics[key] == pytest.approx(expected[key], abs=1e-12)
    assert result.metrics["log_loss"] == pytest.approx(expected["log_loss"], abs=1e-7)
    assert result.metrics["ece"] == pytest.approx(expected["ece15_numpy_float64"], abs=1e-12)
    assert [row["recall"] for row in result.per_class] == pytest.approx(expected["per_class_recall"])
    assert [result.intervals["top1"].low, result.intervals["top1"].high] == pytest.approx(
        expected["wilson95"]
    )
    confusion = np.array(expected["confusion_rows_are_truth"])
    np.fill_diagonal(confusion, 0)
    listed = result.tables["confusions"]
    assert all(confusion[row["label"], row["prediction"]] == row["count"] for row in listed)
    assert [row["count"] for row in listed] == sorted(confusion[confusion > 0], reverse=True)[:200]
    assert (
        evalcli.accuracy(folder / "predicted.npy", folder / "labels.npy").metrics["top1"]
        == expected["accuracy"]
    )


@pytest.mark.parametrize(
    ("ties", "rule"),
    [("first", "lowest_index"), ("last", "highest_index"), ("optimistic",) * 2, ("pessimistic",) * 2],
)
def test_real_ties(data, ties, rule):
    folder, expected = real(data, "cleanlab-20news")
    by_rule = expected["top_k_correct_by_tie_rule"]
    counts = evalcli.accuracy(
        folder / "scores.npy", folder / "labels.npy", top_k=list(by_rule), ties=ties
    ).counts
    assert {k: counts[f"correct_top{k}"] for k in by_rule} == {k: row[rule] for k, row in by_rule.items()}


@pytest.mark.parametrize("model", ["resnet101", "resnext101_32x8d"])
def test_imagenet_intervals_and_calibration(data, model):
    folder, expected = real(data, "imagenet-torchvision")
    result = evalcli.accuracy(folder / f"{model}.csv", calibration=True, bins=10, confidence_interval=True)
    interval = result.intervals["top1"]
    assert [interval.low, interval.high] == pytest.approx(expected[model]["wilson95"], abs=1e-12)
    assert result.metrics["ece"] == pytest.approx(expected[model]["ece10_numpy_float64"], abs=1e-12)


@pytest.mark.parametrize("entry", ["pandas_list", "spark_hive"])
def test_counts_for_each_site(data, entry):
    expected = json.loads((data / "writers/manifest.json").read_text())["classification"]
    (path,) = next(row["files"] for row in expected["entries"] if row["name"] == entry)
    slices = evalcli.accuracy(data / "writers" / path, top_k=(1, 3), by="site").slices
    keys = {"rows": "total", "top1_correct": "correct_top1", "top3_correct": "correct_top3"}
    found = {part.value: {key: part.counts[ours] for key, ours in keys.items()} for part in slices}
    assert found == expected["per_site"]


@pytest.mark.parametrize("seed", range(8))
def test_against_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    classes = int(rng.integers(3, 300))
    labels, scores = rng.integers(classes, size=200), np.round(rng.normal(size=(200, classes)), 1)
    scores[np.arange(200), labels] += 2 * rng.integers(2, size=200)
    result = evalcli.accuracy(scores, labels, top_k=(1, 2), ties="last", calibration=True)
    every, top = np.arange(classes), classes - 1 - scores[:, ::-1].argmax(axis=1)
    macro = metrics.precision_recall_fscore_support(labels, top, average="macro", zero_division=0)
    probabilities = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    expected = {f"top{k}": metrics.top_k_accuracy_score(labels, scores, k=k, labels=every) for k in (1, 2)}
    expected |= dict(zip(("macro_precision", "macro_recall", "macro_f1"), macro, strict=False))
    expected["log_loss"] = metrics.log_loss(labels, probabilities, labels=every)
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)


def test_equal_scores_are_not_all_right():
    result = evalcli.accuracy(np.ones((4, 4)), np.arange(4))
    assert (result.metrics["top1"], result.counts["tied"]) == (0.25, 4)


def test_half_precision():
    assert evalcli.accuracy(np.float16([[0.1, 0.9], [0.8, 0.2]]), [1, 0]).metrics["top1"] == 1


def test_macro_means_cover_the_classes_that_occur():
    found = evalcli.accuracy([[0.9, 0.1, 0]] * 3, [0, 0, 2]).metrics
    names = ("top1", "macro_recall", "macro_precision", "macro_f1")
    assert [found[name] for name in names] == pytest.approx([2 / 3, 0.5, 1 / 3, 0.4])


def test_a_value_on_its_limit_passes():
    predictions, labels = (np.arange(100) >= 53).astype(int), np.zeros(100, int)
    assert evalcli.accuracy(predictions, labels, min={"top1": 0.53}).passed
    assert not evalcli.accuracy(predictions, labels, min={"top1": 0.5301}).passed


def test_counts_stay_exact_beyond_float32():
    rows = (1 << 24) + 3
    predictions = np.zeros(rows, np.uint8)
    predictions[-2:] = 1
    counts = evalcli.accuracy(predictions, np.zeros(rows, np.uint8)).counts
    assert (counts["total"], counts["correct_top1"]) == (rows, rows - 2)


@pytest.mark.parametrize(
    ("scores", "labels", "flags", "words"),
    [
        ([[0.1, 0.9], [np.nan, 0.2]], [1, 0], [], ["scores.npy, row 1", "NaN"]),
        ([[0.1, 0.9], [0.8, 0.2]], [1, 2], [], ["labels.npy, row 1", "2", "1-based"]),
        (np.zeros((0, 2)), np.zeros(0, int), [], ["scores.npy has no rows"]),
        ([[0.1, 0.9]], [1], ["--top-k", "3"], ["--top-k 3", "2 classes"]),
        ([[0.1, 0.9]], [1, 0], [], ["scores.npy has 1 row", "labels.npy has 2"]),
        ([[3, 1], [0, 2]], [1, 0], [], ["--ranked", "--no-ranked"]),
    ],
)
def test_refusals(tmp_path, monkeypatch, capsys, scores, labels, flags, words):
    monkeypatch.chdir(tmp_path)
    np.save("scores.npy", scores)
    np.save("labels.npy", labels)
    assert execute(["accuracy", "scores.npy", "--labels", "labels.npy", "--output", "rows.csv", *flags]) == 2
    out, err = capsys.readouterr()
    assert [word for word in words if word not in err] == []
    assert not out
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("shape", "settings", "top_k"), [(5, {}, [1]), (6, {}, [1, 5]), (5, {"ranked": True}, [1, 5])]
)
def test_the_default_k(shape, settings, top_k):
    predictions = np.arange(shape)[None].astype(int if settings else float)
    assert evalcli.accuracy(predictions, [0], **settings).settings["top_k"] == top_k


def test_verdicts(tmp_path):
    scores = [[0.1, 0.7, 0.2], [0.5, 0.2, 0.3], [0.4, 0.4, 0.2]]
    evalcli.accuracy(scores, [1, 2, 1], top_k=(1, 2), classes=["a", "b", "c"], output=tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert rows["correct"].tolist() == [True, False, False]
    assert rows["correct_top2"].all()
    assert rows["rank"].tolist() == [1, 2, 2]
    assert rows["tied"].tolist() == [False, False, True]
    assert rows["prediction_name"].tolist() == ["b", "a", "a"]


def test_calibration_bins_are_closed_on_the_right():
    table = pd.DataFrame({"label": [0, 1, 0], "prediction": [0, 0, 0], "confidence": [0.5, 0.5, 0.75]})
    result = evalcli.accuracy(table, calibration=True, bins=2)
    assert [row["count"] for row in result.tables["calibration"]] == [2, 1]
    assert result.metrics["ece"] == pytest.approx(0.25 / 3)


def test_log_loss_is_clipped():
    loss = evalcli.accuracy([[1.0, 0.0, 0.0]], [1], calibration=True).metrics["log_loss"]
    assert loss == pytest.approx(-np.log(np.finfo(float).eps))


def test_the_fingerprint_follows_the_labels_alone(tmp_path):
    labels, rng = np.array([0, 1, 2, 2]), np.random.default_rng(0)
    pd.DataFrame({"label": labels[::-1], "prediction": 0}).to_csv(tmp_path / "other.csv", index=False)
    found = evalcli.accuracy(rng.random((4, 3)), labels.astype(np.uint8)).fingerprint
    assert evalcli.accuracy(tmp_path / "other.csv").fingerprint == found
    assert evalcli.accuracy(rng.random((4, 3)), [0, 1, 1, 2]).fingerprint != found


def test_a_baseline_notices_labels_that_swapped_ids():
    table = pd.DataFrame({"id": ["a", "bb", "c"], "label": [0, 1, 2], "prediction": [0, 1, 1]})
    gate = {"baseline": evalcli.accuracy(table), "max_drop": {"top1": 0}}
    for same in (table[::-1], table.drop(columns="id"), table.assign(id=[7, 8, 9])):
        assert evalcli.accuracy(same, **gate).passed
    with pytest.raises(evalcli.InputError, match="swapped labels"):
        evalcli.accuracy(table.assign(label=[1, 0, 2]), **gate)
