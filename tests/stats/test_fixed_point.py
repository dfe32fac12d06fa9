from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evalcli.stats import fixed_point


@given(st.lists(st.floats(1e-10, 1e12) | st.just(0.0), min_size=1))
def test_a_mean_is_rounded_once(values):
    sums = np.stack(fixed_point.split(np.array(values)), axis=1).sum(axis=0, keepdims=True)
    (mean,) = fixed_point.means(sums, np.array([len(values)]))
    assert mean == float(sum(map(Fraction, values)) / len(values))
