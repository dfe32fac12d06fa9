import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evalcli.kernels.digest import digest
from evalcli.ragged import Strings


@given(st.lists(st.text("ab\0é", max_size=4), max_size=20))
def test_a_text_has_one_digest_whatever_its_neighbours(texts):
    together = digest(Strings.of(texts)).tolist()
    assert together == [digest(Strings.of([text]))[0] for text in texts]
    assert len(set(together)) == len(set(texts))


def test_the_width_of_a_number_does_not_matter():
    rows = np.array([[1, 2], [2, 1], [0, 3]])
    assert digest(rows.astype(np.uint8)).tolist() == digest(rows).tolist()
    assert len(set(digest(rows).tolist())) == 3
