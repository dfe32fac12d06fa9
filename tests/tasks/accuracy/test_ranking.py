import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn import metrics

import evalcli
from evalcli.cli import execute
from evalcli.stats import ranking
from tests.tasks.accuracy import oracles
from tests.tasks.accuracy.oracles import SEEDS, assert_close, some_weights

GOALS = {
    "at_precision": ("recall_at_precision", "recall", "precision"),
    "at_recall": ("precision_at_recall", "precision", "recall"),
    "at_specificity": ("recall_at_specificity", "recall", "specificity"),
}


def one_score(rng, rows):
    """Ties, or scores so close that no number lies between them, in any precision."""
    flags, dtype = (
        rng.random(rows) < rng.uniform(0.1, 0.9),
        [np.float16, np.float32, np.float64][rng.integers(3)],
    )
    steps = np.round(rng.normal(flags, 1) * rng.choice([1, 3, 50]))
    return flags, [steps, 0.75 + steps * np.finfo(dtype).epsneg, steps / 7 * 1e-3][rng.integers(3)].astype(
        dtype
    )


@given(SEEDS)
def test_one_score_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    flags, scores = one_score(rng, rows := rng.integers(2, 60))
    weights = some_weights(rng, rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "BLOCK", 3)
        result = evalcli.accuracy(
            scores, flags, auc=True, weights=weights, decision_threshold=0, batch_size=17
        )
    assert_close(result.metrics, oracles.areas(flags, scores, weights))
    assert (result.metrics["auroc"] is None) == any("There are no" in text for text in result.warnings)


@given(SEEDS)
@settings(max_examples=60)
def test_one_vs_rest_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    rows, classes = rng.integers(2, 40), rng.integers(2, 8)
    labels, weights = rng.integers(rng.integers(1, classes + 1), size=rows), some_weights(rng, rows)
    flags = np.eye(classes, dtype=bool)[labels]
    scores = np.round(rng.normal(flags), rng.integers(3)).astype(np.float32)
    result = evalcli.accuracy(scores, labels, auc=True, weights=weights, ranked=False, batch_size=9)
    means, each = oracles.one_vs_rest(flags, scores, weights)
    assert_close(result.metrics, means)
    for row, own in zip(result.per_class, each, strict=True):
        assert_close(row, own)


@given(SEEDS)
def test_a_threshold_is_the_best_and_gives_its_figures_again(seed):
    rng = np.random.default_rng(seed)
    flags, scores = one_score(rng, rows := rng.integers(8, 50))
    flags[:2], weights = (
        (True, False),
        [None, np.append([1, 1], rng.integers(0, 9, rows - 2) / 8)][rng.integers(2)],
    )
    goal, least, positive = (
        rng.choice(list(GOALS)),
        Fraction(int(rng.integers(1, 11)), 10),
        int(rng.integers(2)),
    )
    given = {"weights": weights, "positive_class": positive, "ties": rng.choice(["first", "last"])}
    labels = flags if positive else ~flags
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "BLOCK", 4)
        result = evalcli.accuracy(scores, labels, **given, **{goal: float(least)})
    points = oracles.operating_points(flags, scores, weights)
    for table, (metric, raised, held), floor in (
        (goal, GOALS[goal], least),
        ("best_f1", ("best_f1", "f1", "f1"), 0),
    ):
        reaching = (point for point in points if point[held] >= floor)
        best = max(reaching, key=lambda point: (point[raised], point[held], point["score"]), default=None)
        (row,) = result.tables[table]
        if best is None or not best[raised]:
            assert not result.metrics[metric]
            continue
        figures = {name: float(best[name]) for name in ("precision", "recall", "specificity", "f1")}
        assert result.metrics[metric] == pytest.approx(figures[raised], abs=1e-12)
        assert_close(row, figures)
        assert_close(
            evalcli.accuracy(scores, labels, decision_threshold=row["threshold"], **given).metrics, figures
        )


@pytest.mark.parametrize("ties", ["first", "last", "optimistic", "pessimistic"])
@pytest.mark.parametrize("scale", [1, 40])
def test_each_row_of_the_sweep_is_a_run_at_its_threshold(ties, scale):
    rng = np.random.default_rng(0)
    scores, labels = (rng.integers(21, size=80) / 20 * scale).astype(np.float32), rng.integers(2, size=80)
    sweep = evalcli.accuracy(scores, labels, auc=True, ties=ties).tables["sweep"]
    assert len(sweep) > 10
    for row in sweep:
        own = evalcli.accuracy(scores, labels, decision_threshold=row["threshold"], ties=ties)
        assert_close(row, {name: own.metrics[name] for name in ("precision", "recall", "specificity", "f1")})
        assert (row["tp"], row["tn"]) == (own.per_class[1]["correct"], own.per_class[0]["correct"])


def test_a_printed_threshold_keeps_the_digits_that_it_needs(tmp_path, capsys):
    scores = 1 - np.arange(1, 41) * 1e-12
    np.savez(path := tmp_path / "saturated.npz", scores=scores, labels=np.arange(40) < 17)
    assert execute(["accuracy", str(path), "--at-recall", "1"]) == 0
    printed = re.search(r"At recall\n.*\n.*\n *(\S+)", capsys.readouterr().out)[1]
    assert evalcli.accuracy(path, decision_threshold=printed).metrics["top1"] == 1


def test_a_rate_that_is_exactly_met_is_met_under_any_weights():
    scores, labels = np.linspace(0.9, 0.1, 20), np.array([0] + [1] * 9 + [0] * 9 + [1])
    for weights in (None, np.full(20, 0.1), np.full(20, 1e-200)):
        result = evalcli.accuracy(scores, labels, at_precision=0.9, at_specificity=0.9, weights=weights)
        assert_close(result.metrics, {"recall_at_precision": 0.9, "recall_at_specificity": 0.9})


@pytest.mark.parametrize("classes", [3, 35])
def test_large_batches_are_ranked_together(classes):
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(classes, size=1000), rng.random(1000)
    flags = np.eye(classes, dtype=bool)[labels]
    scores = rng.normal(flags).astype(np.float16)
    result = evalcli.accuracy(scores, labels, auc=True, weights=weights, batch_size=350)
    assert_close(result.metrics, oracles.one_vs_rest(flags, scores, weights)[0])


def test_infinite_scores_are_ranked():
    scores, labels = np.array([-np.inf, -np.inf, 0, np.inf, np.inf, 1]), np.array([0, 1, 0, 1, 0, 1])
    result = evalcli.accuracy(scores, labels, auc=True, at_recall=0.3, score_type="logits")
    assert_close(result.metrics, oracles.areas(labels == 1, scores.clip(-9, 9), None))


def test_a_class_without_positives_is_null_and_said_so():
    scores = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.3, 0.3, 0.4], [0.2, 0.25, 0.55]])
    result = evalcli.accuracy(scores, [0, 1, 1, 0], classes=["cat", "dog", "owl"], auc=True)
    assert [row["auroc"] for row in result.per_class] == [0.75, 1, None]
    assert (result.metrics["auroc"], result.per_class[2]["average_precision"]) == (0.875, None)
    assert any("no positives of 'owl'" in text and "left out" in text for text in result.warnings)


def test_the_curves_are_scikit_learns():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=5000)
    scores = np.round(rng.normal(labels), 2)
    tables = evalcli.accuracy(scores, labels, auc=True, score_type="logits").tables
    fpr, tpr, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    precision, recall, _ = metrics.precision_recall_curve(labels, scores)
    for table, (x, y), exact in (
        ("roc_curves", ("fpr", "tpr"), (fpr, tpr)),
        ("pr_curves", ("recall", "precision"), (recall, precision)),
    ):
        (row,) = tables[table]
        assert len(row[x]) > 100
        assert set(zip(row[x], row[y], strict=True)) <= set(zip(*np.round(exact, 6), strict=True))
        assert row[x] == sorted(row[x])
        assert row[x][-1] == 1


def test_tokens_are_ranked_and_take_their_sequences_weights():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(3, size=(12, 5)), rng.random(12)
    scores = rng.normal(np.eye(3)[labels])
    labels[::3, 3:] = -100
    result, kept = evalcli.accuracy(scores, labels, auc=True, weights=weights), labels >= 0
    each = np.broadcast_to(weights[:, None], labels.shape)[kept]
    assert_close(
        result.metrics, oracles.one_vs_rest(np.eye(3, dtype=bool)[labels[kept]], scores[kept], each)[0]
    )
    assert_close(result.metrics, oracles.of_classes(labels[kept], scores[kept].argmax(1), each, 3))


def test_states_of_two_precisions_merge(tmp_path):
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(2, size=60), rng.random(60)
    parts = scores[:30].astype(np.float32), scores[30:]
    for index, part in enumerate(parts):
        evalcli.accuracy(part, labels[30 * index :][:30], auc=True, save_state=tmp_path / f"{index}.state")
    assert_close(evalcli.merge(tmp_path).metrics, oracles.areas(labels == 1, np.concatenate(parts), None))
