"""A classifier's figures by scikit-learn, or by their definitions in exact fractions."""

import json
import warnings
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import strategies as st
from sklearn import metrics

SEEDS = st.integers(0, 2**32 - 1)


def stored(data, name):
    folder = data / "classification" / name
    return folder, json.loads((folder / "expected.json").read_text())


def assert_close(found, expected, tolerance=1e-12):
    """The keys of `expected`, with NaN as None."""
    expected = {key: None if value != value else value for key, value in expected.items()}
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=tolerance)


def some_weights(rng, rows):
    """None, or eighths with zeros among them, or numbers over many magnitudes."""
    weights = [None, rng.integers(0, 9, rows) / 8, rng.lognormal(0, 2, rows) * 10.0 ** rng.integers(-30, 30)]
    chosen = weights[rng.integers(3)]
    return None if chosen is None or not chosen.any() else chosen


def quietly(function):
    def call(*arguments, **keywords):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return function(*arguments, **keywords)

    return call


@quietly
def of_classes(true, predicted, weights, classes):
    given = {"y_true": true, "y_pred": predicted, "sample_weight": weights}
    pair = {"y1": true, "y2": predicted, "sample_weight": weights, "labels": range(classes)}
    macro = metrics.precision_recall_fscore_support(**given, average="macro", zero_division=0)
    support = np.bincount(true, weights)
    one_class = (
        len(
            {
                *(
                    side[row]
                    for side in (true, predicted)
                    for row in range(len(true))
                    if weights is None or weights[row]
                )
            }
        )
        == 1
    )
    return {
        "top1": metrics.accuracy_score(**given),
        **dict(zip(("macro_precision", "macro_recall", "macro_f1"), macro, strict=False)),
        "weighted_f1": metrics.f1_score(**given, average="weighted", zero_division=0),
        "balanced_accuracy": metrics.balanced_accuracy_score(**given),
        "mcc": metrics.matthews_corrcoef(**given),
        "kappa": np.nan if one_class else metrics.cohen_kappa_score(**pair),
        "quadratic_kappa": np.nan if one_class else metrics.cohen_kappa_score(**pair, weights="quadratic"),
        "majority_top1": support.max() / support.sum(),
    }


@quietly
def of_sets(true, predicted, weights):
    given = {"y_true": true, "y_pred": predicted, "sample_weight": weights}
    found = {
        "subset_accuracy": metrics.accuracy_score(**given),
        "hamming_loss": metrics.hamming_loss(**given),
    }
    for mean in ("micro", "macro"):
        figures = metrics.precision_recall_fscore_support(**given, average=mean, zero_division=0)
        found |= {f"{mean}_{name}": figures[at] for at, name in enumerate(("precision", "recall", "f1"))}
    return found | {
        f"{mean}_f1": metrics.f1_score(**given, average=mean, zero_division=0)
        for mean in ("samples", "weighted")
    }


def areas(flags, scores, weights):
    weights = np.ones(len(flags)) if weights is None else weights
    positives, negatives = weights[flags].sum(), weights[~flags].sum()
    given = {"y_true": flags, "y_score": scores.astype(float), "sample_weight": weights}
    return {
        "auroc": metrics.roc_auc_score(**given) if positives and negatives else np.nan,
        "average_precision": metrics.average_precision_score(**given) if positives else np.nan,
    }


@quietly
def one_vs_rest(flags, scores, weights):
    """The metrics, and each class's figures."""
    each = [areas(own, column, weights) for own, column in zip(flags.T, scores.T, strict=True)]
    micro = areas(
        flags.ravel(), scores.ravel(), None if weights is None else np.repeat(weights, flags.shape[1])
    )
    positives, found = (np.ones(len(flags)) if weights is None else weights) @ flags, {}
    for name in micro:
        values = np.array([own[name] for own in each])
        kept = ~np.isnan(values)
        found |= {name: np.nanmean(values), f"micro_{name}": micro[name]}
        found[f"weighted_{name}"] = values[kept] @ positives[kept] / positives[kept].sum()
    return found, each


def operating_points(flags, scores, weights):
    """Each distinct score's figures as exact fractions, for a prediction of `score >= threshold`."""
    weights = [Fraction(weight) for weight in (np.ones(len(flags)) if weights is None else weights)]

    def weigh(rows):
        return sum(weights[row] for row in np.flatnonzero(rows))

    points, positives, negatives = [], weigh(flags), weigh(~flags)
    for score in np.unique(scores[np.array(weights) > 0]):
        tp, fp = weigh(flags & (scores >= score)), weigh(~flags & (scores >= score))
        rates = {"recall": tp / positives, "specificity": 1 - fp / negatives, "precision": tp / (tp + fp)}
        points.append(rates | {"f1": 2 * tp / (tp + fp + positives), "score": score})
    return points


def delong_covariance(flags, *models):
    """From every pair of a positive and a negative."""
    wins = np.array([np.sign(own[flags][:, None] - own[~flags]) / 2 + 0.5 for own in models])
    return np.cov(wins.mean(axis=2)) / flags.sum() + np.cov(wins.mean(axis=1)) / (~flags).sum()
