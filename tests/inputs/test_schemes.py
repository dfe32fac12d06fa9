from itertools import pairwise, product

import pytest

from evalcli.schemes import TagSet, parse_tag, scheme_index
from tests.tasks.tag_oracles import SHAPES, legal_sequences, tag_names


@pytest.mark.parametrize("length", [1, 2, 4])
@pytest.mark.parametrize("scheme", SHAPES)
def test_a_scheme_allows_exactly_the_sequences_that_spans_are_written_as(scheme, length):
    names = tag_names(scheme, "XY")
    moves, starts, ends = TagSet(names).allowed(scheme_index(scheme))
    allowed = {
        tuple(names[tag] for tag in path)
        for path in product(range(len(names)), repeat=length)
        if starts[path[0]] and ends[path[-1]] and all(moves[step] for step in pairwise(path))
    }
    assert allowed == legal_sequences(length, "XY", scheme)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("O", ("O", "")),
        ("B", ("B", "")),
        ("B-ARGM-LOC", ("B", "ARGM-LOC")),
        ("I_PER", ("I", "PER")),
        ("PER-U", ("U", "PER")),
        ("B-", None),
        ("NOUN", None),
        ("SYM", None),
        ("", None),
    ],
)
def test_tag_names(name, parts):
    assert parse_tag(name) == parts
