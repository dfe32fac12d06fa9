"""One object, from masks, probabilities or logits."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.special import expit
from sklearn import metrics

from evalcli import InputError, mean_iou
from evalcli.cli import execute

BINARY = {"preset": "binary"}


def scene(seed):
    rng = np.random.default_rng(seed)
    true = rng.random((3, 9, 7)) < 0.4
    return true, rng.normal(2 * true - 1, 1.5)


def assert_scored(result, true, above, threshold):
    """`above` gives the pixels that exceed a threshold."""
    true, found = true.ravel(), above(threshold).ravel()
    assert result.metrics["foreground_iou"] == pytest.approx(metrics.jaccard_score(true, found))
    assert result.metrics["foreground_dice"] == pytest.approx(metrics.f1_score(true, found))
    assert result.metrics["miou"] == pytest.approx(metrics.jaccard_score(true, found, average="macro"))
    assert threshold in [row["threshold"] for row in result.tables["sweep"]]
    for row in result.tables["sweep"]:
        found = above(row["threshold"]).ravel()
        counts = [int(each.sum()) for each in (true & found, ~true & found, true & ~found)]
        assert [row["tp"], row["fp"], row["fn"]] == counts
        assert row["foreground_dice"] == pytest.approx(2 * counts[0] / (true.sum() + found.sum()))


@settings(max_examples=40)
@given(
    st.integers(0, 99), st.sampled_from([0.5, 0.2, 0.3, 0.33, 0.0]), st.sampled_from(["f2", "f4", "f8", "u1"])
)
def test_probabilities_with_ties_on_the_thresholds(seed, threshold, dtype):
    true, logits = scene(seed)
    shares = expit(logits).round(1)
    stored = (shares * 255).round().astype(dtype) if dtype == "u1" else shares.astype(dtype)
    result = mean_iou(stored, true * [1, 255][seed % 2], decision_threshold=threshold, **BINARY)
    assert_scored(result, true, lambda at: (stored / 255 if dtype == "u1" else stored) > at, threshold)


@settings(max_examples=30)
@given(st.integers(0, 99), st.sampled_from([0.5, 0.2, 0.9]), st.sampled_from(["f2", "f4", "f8", "i1"]))
def test_logits_meet_the_logit_of_the_threshold(seed, threshold, dtype):
    true, logits = scene(seed)
    logits[0, 0] = 0
    stored = logits.astype(dtype)[:, None]
    result = mean_iou(stored, true, score_type="logits", decision_threshold=threshold, **BINARY)
    assert_scored(result, true, lambda at: expit(stored.astype(float)) > at, threshold)


@pytest.mark.parametrize("axis", [1, -1])
def test_a_score_for_each_of_the_two_classes(axis):
    true, logits = scene(0)
    for pair in ([1 - expit(logits), expit(logits)], [3 - logits / 2, 3 + logits / 2]):
        result = mean_iou(np.stack(pair, axis), true, decision_threshold=0.7, **BINARY)
        assert_scored(result, true, lambda at: expit(logits) > at, 0.7)


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f4"])
@pytest.mark.parametrize("value", [1, 255])
def test_masks_after_many_empty_ones(value, dtype):
    true, logits = (np.concatenate([np.zeros((70, 9, 7)), each]) for each in scene(0))
    result = mean_iou(((logits > 0) * value).astype(dtype), true, **BINARY)
    assert result.metrics["foreground_dice"] == pytest.approx(
        metrics.f1_score(true.ravel(), logits.ravel() > 0)
    )
    assert (result.counts["ignored"], result.doubts) == (0, [])


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_grey_level_of_1_is_no_object(tmp_path, order):
    """In either order, though the empty image alone looks like a mask."""
    pairs = [([0, 1, 1, 0], [0, 0, 0, 0]), ([3, 200, 255, 90], [0, 255, 255, 255])]
    for name, pair in zip(order, pairs, strict=True):
        for folder, values in zip(("pred", "gt"), pair, strict=True):
            (tmp_path / folder).mkdir(exist_ok=True)
            Image.fromarray(np.array([values], np.uint8)).save(tmp_path / folder / f"{name}.png")
    assert mean_iou(tmp_path / "pred", tmp_path / "gt", **BINARY).metrics["foreground_iou"] == 2 / 3


def test_grey_levels_after_what_passed_for_masks_are_refused():
    found = np.ones((80, 2, 2), np.uint8)
    found[-1] = 200
    with pytest.raises(InputError, match=r"is 200.*--score-type probabilities"):
        mean_iou(found, found > 1, **BINARY)
    assert mean_iou(found, found > 1, score_type="probabilities", **BINARY).metrics["foreground_iou"] == 1


def test_a_saturated_image_may_come_first():
    found, true = np.uint8([[[0, 255]] * 2, [[9, 200]] * 2]), np.uint8([[[0, 1]] * 2, [[0, 255]] * 2])
    assert mean_iou(found, true, strict=True, **BINARY).metrics["foreground_iou"] == 1


def test_a_mask_among_grey_probabilities_is_a_doubt():
    found, true = np.uint8([[[9, 200]] * 2, [[0, 1]] * 2]), np.uint8([[[0, 1]] * 2] * 2)
    assert [doubt.name for doubt in mean_iou(found, true, **BINARY).doubts] == ["mask-scores"]


def test_255_can_be_void():
    assert mean_iou([255, 255, 0], [1, 255, 0], ignore_index=255, **BINARY).metrics["foreground_iou"] == 1
    result = mean_iou([0.9, 0.9, 0.1, 0.9], [1, 255, 1, 0], ignore_index=255, strict=True, **BINARY)
    assert (result.metrics["foreground_iou"], result.counts["ignored"]) == (1 / 3, 1)


@pytest.mark.parametrize(
    ("found", "true", "settings", "message"),
    [
        ([0.2, 3.5], [0, 1], BINARY, "is 3.5.*--score-type logits"),
        ([0.2, np.nan], [0, 1], BINARY, "NaN"),
        ([2, 60_000], [0, 1], BINARY, "from 0 to 255"),
        ([0, 1], [0, 128], BINARY, "a label is 128; expected 0, 1 or 255"),
        ([0.2, 0.7], [0, 1], {"num_classes": 2}, "--preset binary"),
        ([0, 1], [0, 1], {"num_classes": 2, "decision_threshold": 0.3}, "--preset binary"),
        ([0, 1], [0, 1], BINARY | {"decision_threshold": 128}, "--decision-threshold"),
        ([0, 1], [0, 1], BINARY | {"decision_threshold": 0, "score_type": "logits"}, "is a probability"),
    ],
)
def test_refusals(found, true, settings, message):
    with pytest.raises(InputError, match=message):
        mean_iou(found, true, **settings)


def test_the_doubt_about_255_names_the_preset():
    (doubt,) = mean_iou([0, 0], [0, 255], num_classes=2).doubts
    assert "--preset binary" in doubt.message


def test_a_classifiers_shared_threshold_passes_over_plain_masks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("p.npy", [0.2, 0.4])
    np.save("l.npy", [0, 1])
    jobs = {
        "rows": {"command": "accuracy", "predictions": "p.npy"},
        "masks": {"command": "mean-iou", "predictions": "l.npy", "num_classes": 2},
        "object": {"command": "mean-iou", "predictions": "p.npy", "preset": "binary", "min": {"miou": 1}},
    }
    defaults = {"labels": "l.npy", "decision_threshold": 0.3}
    (tmp_path / "jobs.yaml").write_text(json.dumps({"defaults": defaults, "jobs": jobs}))
    assert execute(["run", "jobs.yaml", "--quiet"]) == 0
