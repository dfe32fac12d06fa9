from collections import Counter
from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evalcli.ragged import Strings
from evalcli.state import Keyed, Lowest, Total


def merged(tallies):
    first, *others = tallies
    for other in others:
        first.update(other)
    return first


def parts_of(values):
    return st.lists(st.lists(values, max_size=12), min_size=1, max_size=5)


@given(parts_of(st.floats(allow_nan=False, allow_infinity=False)))
def test_floats_add_up_exactly(parts):
    total = merged(Total.of_floats(np.array(part)) for part in parts)
    assert total.value == sum(Fraction(value) for part in parts for value in part)
    assert Total(**total.arguments()).value == total.value


@given(parts_of(st.text("abé", max_size=2)))
def test_keyed_counts(parts):
    keys, counts = merged(Keyed(Strings.of(part), np.ones(len(part))) for part in parts).items()
    expected = Counter(key for part in parts for key in part)
    assert list(zip(keys.tolist(), counts.tolist(), strict=True)) == sorted(expected.items())


@given(parts_of(st.tuples(st.integers(0, 3), st.integers(0, 9))))
def test_the_lowest_rows_are_those_of_a_full_sort(parts):
    arrays = (np.array(part, int).reshape(-1, 2) for part in parts)
    rows = merged(Lowest({"key": array[:, 0], "id": array[:, 1]}, 4) for array in arrays).rows()
    assert (
        list(zip(rows["key"], rows["id"], strict=True)) == sorted(row for part in parts for row in part)[:4]
    )
