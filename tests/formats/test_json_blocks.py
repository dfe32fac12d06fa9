import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcli.formats.text.json_blocks import read_objects

TEXT = st.text('a1 ,[]{}"\\:', max_size=6)
MIXED = st.permutations([0, 1, 2]).flatmap(
    lambda order: st.tuples(*[(st.integers(0, 10**9), st.integers(0, 9), TEXT)[at] for at in order])
)
RECORD = st.fixed_dictionaries(
    {
        "text": TEXT,
        "ids": st.lists(st.integers(0, 99), max_size=2),
        "spans": st.lists(MIXED, max_size=3),
        "n": st.just(7),
    }
)


@given(st.lists(RECORD, min_size=1, max_size=3), st.sampled_from([{}, {"indent": 1}, {"separators": ",:"}]))
def test_whole_numbers_among_texts_become_text_and_no_others_do(records, style):
    data = "\n".join(json.dumps(record, **style) for record in records).encode()
    expected = [record | {"spans": [list(map(str, span)) for span in record["spans"]]} for record in records]
    assert read_objects(data).to_pylist() == expected


@pytest.mark.parametrize("number", ["-1", "1.5", "1e3"])
def test_other_numbers_are_left_to_pythons_parser(number):
    with pytest.raises(pa.ArrowInvalid):
        read_objects(b'{"a": [2, %b, "x"]}' % number.encode())
