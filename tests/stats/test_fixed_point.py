from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcli.state import State
from evalcli.stats import fixed_point


@given(st.lists(st.floats(1e-10, 1e12) | st.just(0.0), min_size=1))
def test_a_mean_is_rounded_once(values):
    sums = np.stack(fixed_point.split(np.array(values)), axis=1).sum(axis=0, keepdims=True)
    (mean,) = fixed_point.means(sums, np.array([len(values)]))
    assert mean == float(sum(map(Fraction, values)) / len(values))


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 2**50]), st.floats(0, 1e100)), min_size=1), st.integers(1, 200)
)
def test_sums_by_key_hold_for_any_size(pairs, copies):
    keys, values = (np.repeat(column, copies) for column in zip(*pairs, strict=True))
    state = State({"sums": fixed_point.sums_by_key(keys, values)})
    exact = [
        float(copies * sum(Fraction(value) for key, value in pairs if key == own)) for own in (0, 1, 2**50)
    ]
    assert fixed_point.read_sums(state, "sums", np.array([0, 1, 2**50])) == pytest.approx(
        exact, rel=1e-15, abs=0
    )
