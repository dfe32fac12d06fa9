from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from evalcli.columns import factorize
from evalcli.engine import slices
from evalcli.inputs.slices import Membership
from evalcli.ragged import Strings

COLUMNS = st.one_of(
    st.lists(st.integers(2**53, 2**53 + 4), min_size=1).map(np.array),
    st.lists(st.integers(-128, 127), min_size=1).map(lambda own: np.array(own, np.int8)),
    st.lists(st.sampled_from([0.5, 1.5]), min_size=1).map(np.array),
    st.lists(st.sampled_from(["a", "b", "7"]), min_size=1).map(Strings.of),
)


@settings(derandomize=True, deadline=None)
@given(st.lists(COLUMNS), st.sampled_from([0, 200, 1 << 20]))
def test_every_sample_keeps_its_slice_whatever_the_batches_types(columns, room):
    with patch.multiple(slices, HELD_BYTES=room, SHARES=2):
        backlog, ready, expected = slices.Backlog(), [], []
        for column in columns:
            codes, values = factorize(column)
            rows = len(expected) + np.arange(len(column))
            ready += backlog.add(slices.Sliced({"row": rows}, rows, Membership("site", values, codes)))
            expected += [("site", str(value)) for value in column.tolist()]
        ready += backlog.rest()
    found = []
    for samples, positions, own in ready:
        assert samples["row"].tolist() == positions.tolist()
        found += [(row, own.names()[code]) for row, code in zip(positions, own.codes, strict=True)]
    assert sorted(found) == list(enumerate(expected))
