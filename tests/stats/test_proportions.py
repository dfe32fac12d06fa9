import numpy as np
import pytest
from scipy import stats

from evalcli.stats.proportions import mcnemar, newcombe, wilson


@pytest.mark.parametrize("level", [0.8, 0.95, 0.999])
@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (1, 1), (0, 20), (7, 20), (20, 20), (38687, 50000)])
def test_wilson_equals_scipy(hits, trials, level):
    expected = stats.binomtest(hits, trials).proportion_ci(level, "wilson")
    assert wilson(hits, trials, level) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize(("a", "b"), [(0, 1), (3, 3), (3, 4), (3, 5), (0, 9), (40, 25), (500_000, 503_000)])
def test_mcnemar_equals_the_binomial_test(a, b):
    assert mcnemar(a, b) == pytest.approx(stats.binomtest(a, a + b).pvalue, rel=1e-8)


def test_95_percent_intervals_cover_about_95_percent():
    shares = both, only_a, only_b, _ = 0.7, 0.04, 0.08, 0.18
    single, paired = [], []
    for counts in np.random.default_rng(0).multinomial(300, shares, 3000).tolist():
        low, high = wilson(counts[0] + counts[1], 300, 0.95)
        single.append(low <= both + only_a <= high)
        low, high = newcombe(*counts[:3], 300, 0.95)
        paired.append(low <= only_b - only_a <= high)
    assert [np.mean(single), np.mean(paired)] == pytest.approx([0.95, 0.95], abs=0.015)
