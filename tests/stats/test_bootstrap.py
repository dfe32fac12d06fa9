import numpy as np
import pytest

import evalcli
from evalcli.stats import bootstrap

TRIALS = 200


def masks(rng, images, truth=None):
    """Each image has its own error rate, so that its pixels are far from independent."""
    truth = rng.integers(3, size=(images, 4, 8)) if truth is None else truth
    wrong = rng.random(truth.shape) < rng.uniform(0, 0.6, (images, 1, 1))
    return np.where(wrong, (truth + 1) % 3, truth), truth


def test_95_percent_intervals_cover_about_95_percent():
    """A pixel is wrong 3 times in 10, so each class's IoU is 0.7 / 1.3."""
    rng, covered = np.random.default_rng(0), 0
    for seed in range(TRIALS):
        result = evalcli.mean_iou(
            *masks(rng, 80), num_classes=3, confidence_interval=True, resamples=200, seed=seed
        )
        covered += result.intervals["miou"].low <= 0.7 / 1.3 <= result.intervals["miou"].high
    assert covered / TRIALS == pytest.approx(0.95, abs=0.04)


def test_equal_models_differ_about_one_time_in_twenty():
    rng, alarms = np.random.default_rng(1), 0
    for seed in range(TRIALS):
        a, truth = masks(rng, 80)
        result = evalcli.compare(
            "mean-iou", a, masks(rng, 80, truth)[0], truth, num_classes=3, resamples=200, seed=seed
        )
        alarms += result.tables["differences"][0]["p_value"] < 0.05
    assert alarms / TRIALS == pytest.approx(0.05, abs=0.04)


@pytest.mark.parametrize("multiplicity", [[1, 2, 1, 4], [100, 200, 100, 400], [3, 50, 1, 9]])
def test_each_resample_is_as_large_as_the_data(multiplicity):
    weights = np.concatenate(list(bootstrap.weights(np.array(multiplicity), 2000, seed=0)))
    assert weights.shape == (2000, 4)
    assert (weights.sum(axis=1) == sum(multiplicity)).all()
    assert weights.mean(axis=0) == pytest.approx(multiplicity, rel=0.06)
