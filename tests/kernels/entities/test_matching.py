import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalcli.kernels.entities import matching
from evalcli.ragged import Ragged
from tests.tasks.entity_oracles import by_nervaluate

# Some are so long that a short overlap is under a hundredth of them.
SPAN = st.builds(
    lambda start, length, kind: (start, start + length, kind),
    st.integers(0, 9),
    st.sampled_from([1, 1, 2, 3, 5, 100, 101, 250]),
    st.sampled_from("AB"),
)
DOCUMENTS = st.lists(st.tuples(st.sets(SPAN, max_size=6), st.sets(SPAN, max_size=6)), min_size=1, max_size=4)


@pytest.fixture(params=["native", "python"])
def kernel(request, monkeypatch):
    if request.param == "native":
        request.getfixturevalue("native")
    monkeypatch.setenv("EVALCLI_NATIVE", str(int(request.param == "native")))


def rows(documents):
    spans = [(a, b, "AB".index(kind)) for own in documents for a, b, kind in sorted(own)]
    return Ragged.from_lengths(np.array(spans, np.int64).reshape(-1, 3), np.array(list(map(len, documents))))


@pytest.mark.parametrize("within_type", [False, True])
def test_semevals_rules_are_nervaluates(kernel, within_type):
    @settings(max_examples=150)
    @given(DOCUMENTS)
    def holds(documents):
        sides = list(zip(*documents, strict=True))
        gold, predicted = map(rows, sides)
        found = by_nervaluate(*sides)
        scopes = found["entities"].values() if within_type else [found["overall"]]
        for rule, name, columns in [
            (matching.PREFER_BOUNDS, "exact", [0, 1]),
            (matching.PREFER_TYPE, "ent_type", [2]),
        ]:
            partners = matching.match(gold, predicted, rule, within_type)
            same = gold.values[partners[partners >= 0]] == predicted.values[partners >= 0]
            right = same[:, columns].all(axis=1)
            assert right.sum() == sum(scope[name].correct for scope in scopes)
            assert (~right).sum() == sum(scope[name].incorrect for scope in scopes)

    holds()


def test_earlier_partners_are_kept_and_the_rest_take_the_first_that_is_free(kernel):
    @given(DOCUMENTS)
    def holds(documents):
        gold, predicted = map(rows, zip(*documents, strict=True))
        equal = matching.match(gold, predicted, matching.SAME_BOUNDS, True)
        assert (equal >= 0).sum() == sum(len(true & found) for true, found in documents)
        expected = equal.tolist()
        for at, (owner, (start, stop, _)) in enumerate(
            zip(predicted.owners(), predicted.values, strict=True)
        ):
            near = (gold.owners() == owner) & (gold.values[:, 0] < stop) & (gold.values[:, 1] > start)
            free = [each for each in np.flatnonzero(near).tolist() if each not in expected]
            expected[at] = free[0] if free and expected[at] < 0 else expected[at]
        assert matching.match(gold, predicted, matching.FIRST, False, equal).tolist() == expected

    holds()


@pytest.mark.parametrize(
    "spoil", [{"partners": np.array([5])}, {"gold": Ragged(np.array([[2, 1, 0]]), np.array([0, 1]))}]
)
def test_the_native_loop_refuses_what_it_cannot_index(native, spoil):
    one = rows([{(0, 1, "A")}])
    with pytest.raises(ValueError, match="do not fit"):
        matching.match(**{"gold": one, "predicted": one, "rule": 0, "within_type": True} | spoil)
