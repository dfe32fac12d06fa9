import numpy as np
import pytest
from seqeval.metrics.sequence_labeling import get_entities

from evalcli.kernels import spans
from evalcli.kernels.spans import find_spans, pair_spans
from evalcli.ragged import offsets_of
from evalcli.schemes import TagSet
from tests.conftest import unavailable
from tests.tasks.tag_oracles import tag_names

TAGS = TagSet(tag_names("bioes", "XY"))


def random_sentences(rng, lengths):
    tags = rng.choice(len(TAGS.names), lengths.sum(), p=np.array([3, 2, 6, 1, 1, 1, 1, 1, 1]) / 17)
    return tags, find_spans(tags, offsets_of(lengths), TAGS.letters, TAGS.types)


@pytest.mark.parametrize("seed", range(5))
def test_spans_are_those_of_seqeval(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, 9, 200)
    tags, found = random_sentences(rng, lengths)
    expected = [
        (kind, start + first, start + last + 1)
        for start, length in zip(offsets_of(lengths), lengths, strict=False)
        for kind, first, last in get_entities([TAGS.names[tag] for tag in tags[start : start + length]])
    ]
    types = [TAGS.type_names[kind] for kind in found.type]
    assert list(zip(types, found.start, found.stop, strict=True)) == expected


@pytest.mark.parametrize("seed", range(5))
def test_each_prediction_takes_the_first_free_span_that_it_overlaps(seed):
    rng = np.random.default_rng(seed)
    (_, gold), (_, predicted) = (random_sentences(rng, np.array([300])) for _ in range(2))
    expected = []
    for start, stop in zip(predicted.start, predicted.stop, strict=True):
        overlapping = np.flatnonzero((gold.start < stop) & (start < gold.stop))
        expected.append(next((span for span in overlapping if span not in expected), -1))
    assert pair_spans(gold, predicted).tolist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_the_native_loop_pairs_as_numpy_does(seed, monkeypatch):
    if not spans.native:
        unavailable("the native loop was not built")
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, 15, 400)
    tags = [random_sentences(rng, lengths)[0] for _ in range(2)]
    meaning = np.stack([TAGS.letters, TAGS.types, 1 << TAGS.prefixes], axis=1, dtype=np.int32)
    found, marks = spans.paired_tags(tags, [meaning] * 2, offsets_of(lengths))
    monkeypatch.setattr(spans, "native", None)
    expected, expected_marks = spans.paired_tags(tags, [meaning] * 2, offsets_of(lengths))
    assert [own.tolist() for own in (*found, marks)] == [own.tolist() for own in (*expected, expected_marks)]
