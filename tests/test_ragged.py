import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalcli.ragged import Ragged, Strings
from tests.tasks.detection.conftest import either_backend, without_native  # noqa: F401

pytestmark = pytest.mark.usefixtures("either_backend")
seeded = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@seeded
@given(st.lists(st.lists(st.integers(0, 99), max_size=24), min_size=1), st.sampled_from("Bhfq"), st.data())
def test_rows_by_number(rows, kind, data):
    column = Ragged.from_lengths(np.array(sum(rows, []), kind), np.array([*map(len, rows)]))  # noqa: RUF017
    numbers = data.draw(st.lists(st.integers(-len(rows), len(rows) - 1)))
    taken = column[np.array(numbers, int)]
    assert taken.tolist() == [rows[number] for number in numbers]
    assert taken.values.dtype == kind


def assert_factorized(texts):
    codes, distinct = Strings.of(texts).factorize()
    assert distinct.tolist() == list(dict.fromkeys(texts))
    assert distinct[codes].tolist() == texts


@seeded
@given(st.lists(st.tuples(st.sampled_from(["", "1234567", "a" * 15]), st.text("a\0é", max_size=3))))
def test_texts_that_differ_only_at_their_ends(parts):
    assert_factorized(list(map("".join, parts)))


def test_many_distinct_texts():
    numbers = np.random.default_rng(0).integers(20_000, size=50_000)
    assert_factorized([f"{'user' * (number % 5)}{number}" for number in numbers])
