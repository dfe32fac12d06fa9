import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcli.kernels.entities.text import Bounds, Text, spaced
from evalcli.ragged import Ragged, Strings

TEXTS = st.lists(st.text("ab é北😀\n\u3000", max_size=5), min_size=1, max_size=3)


def every_span(texts, beyond=0):
    spans = [
        (row, a, b) for row, text in enumerate(texts) for b in range(len(text) + 1 + beyond) for a in range(b)
    ]
    return Bounds(*np.array(spans, np.int64).reshape(-1, 3).T)


@pytest.mark.parametrize(
    ("unit", "codec", "width"), [("chars", "utf-32-le", 4), ("utf16", "utf-16-le", 2), ("bytes", "utf-8", 1)]
)
@given(texts=TEXTS)
def test_offsets_in_any_unit_hold_what_the_codec_says(texts, unit, codec, width):
    text, written = Text(Strings.of(texts)), every_span(texts, beyond=12)
    spans, valid = text.in_chars(written, unit)
    for row, start, stop, found, is_valid in zip(*written, text.slices(spans), valid, strict=True):
        data = texts[row].encode(codec)
        expected = data[start * width : stop * width].decode(codec, "ignore")
        assert is_valid == (len(expected.encode(codec)) == (stop - start) * width)
        assert found == expected or not is_valid


@given(TEXTS)
def test_trimming_is_pythons(texts):
    text, spans = Text(Strings.of(texts)), every_span(texts)
    assert text.slices(text.trimmed(spans)) == [each.strip() or each for each in text.slices(spans)]


@given(TEXTS, st.text("aé😀", max_size=2))
def test_a_span_spells_only_its_own_slice(texts, mention):
    text, spans = Text(Strings.of(texts)), every_span(texts)
    found = text.spells(spans, spans.start >= 0, Text(Strings.of([mention] * len(spans.start))))
    assert found.tolist() == [texts[row][a:b] == mention for row, a, b in zip(*spans, strict=True)]


def test_tokens_lie_where_they_are_said_to():
    tokens = Ragged(Strings.of(["é", "bb", "😀", "c"]), np.array([0, 2, 2, 4]))
    text, starts, stops = spaced(tokens)
    assert (text.tolist(), starts.tolist(), stops.tolist()) == (
        ["é bb", "", "😀 c"],
        [0, 2, 0, 2],
        [1, 4, 1, 3],
    )
