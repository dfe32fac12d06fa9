"""Offsets that cannot be right are refused, and those that may be counted otherwise are doubted."""

import shlex

import pytest

from evalcli import InputError, span_f1
from evalcli.api import shortcut
from tests.tasks.entity_oracles import corpus, counts, exact_counts

GOLD, PREDICTED = corpus(count=60)
CODECS = {"chars": ("utf-32-le", 4), "utf16": ("utf-16-le", 2), "bytes": ("utf-8", 1)}
WAYS = [(unit, inclusive) for unit in CODECS for inclusive in (False, True)][1:]


def counted(documents, unit="chars", inclusive=False, stored=False, tail=" and so on" * 9):
    codec, width = CODECS[unit]

    def span(text, a, b, kind):
        start, end = (len(text[:at].encode(codec)) // width for at in (a, b))
        return {"start": start, "end": end - inclusive, "label": kind} | (
            {"text": text[a:b]} if stored else {}
        )

    return [
        {"text": each.text + tail, "spans": [span(each.text, *own) for own in each.spans]}
        for each in documents
    ]


def remedied(sides, **settings):
    """The name of the one doubt, or "error", and the result with its remedy."""
    try:
        (doubt,) = span_f1(*sides, **settings).doubts
        name, remedy = doubt.name, doubt.remedy
    except InputError as error:
        name, (remedy,) = "error", error.remedies
    flags = shortcut.read(["span-f1", "p", *shlex.split(remedy)])[1]
    return name, span_f1(
        *sides, strict=True, **{key: value for key, value in flags.items() if key != "predictions"}
    )


@pytest.mark.parametrize(("unit", "inclusive"), WAYS)
@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("wrong", [(0,), (1,), (0, 1)])
def test_other_ways_to_count(unit, inclusive, stored, wrong):
    sides = [
        counted(side, *(unit, inclusive) * (at in wrong), stored=stored)
        for at, side in enumerate((PREDICTED, GOLD))
    ]
    name, result = remedied(sides)
    assert name in ("error", "offset-units" if unit != "chars" else "inclusive-ends")
    assert name != "error" or inclusive  # an entity of one character is then empty
    assert counts(result) == exact_counts(GOLD, PREDICTED)


@pytest.mark.parametrize("unit", ["utf16", "bytes"])
def test_the_error_for_an_overrun_names_the_unit(unit):
    name, result = remedied([counted(PREDICTED, unit, tail=""), counted(GOLD, unit, tail="")])
    assert (name, counts(result)) == ("error", exact_counts(GOLD, PREDICTED))


@pytest.mark.parametrize("seed", range(20))
def test_right_offsets_raise_no_doubt(seed):
    gold, predicted = corpus(seed, 1 + seed)
    doubts = span_f1(counted(predicted, stored=seed % 2), counted(gold)).doubts
    assert {doubt.name for doubt in doubts} <= {"class-names"}


@pytest.mark.parametrize("text", [{}, {"text": "北京和上海都是很大的城市"}])
def test_without_words_the_other_side_shows_inclusive_ends(text):
    gold, found = ([text | {"spans": [(0, 2 - less, "LOC"), (3, 5 - less, "LOC")]}] for less in (0, 1))
    name, result = remedied([found, gold])
    assert (name, counts(result)) == ("inclusive-ends", (2, 2, 2))
    assert span_f1(found, gold, ends="exclusive").doubts == []


def test_doubts_do_not_depend_on_the_batches():
    sides = counted(PREDICTED, "utf16"), counted(GOLD)
    assert span_f1(*sides, batch_size=1).doubts == span_f1(*sides).doubts != []
    assert "offset-units" not in [doubt.name for doubt in span_f1(*sides, offset_unit="chars").doubts]


@pytest.mark.parametrize(
    ("span", "settings", "message"),
    [
        ((4, 12), {}, "from 4 to 12 lies outside its text, of 9 characters"),
        ((-1, 3), {}, "from -1 to 3 lies outside"),
        ((7, 4), {}, "from 7 to 4 ends before it starts"),
        ((4, 4), {}, "is empty. The offsets would fit with --ends inclusive"),
        ((0, 9), {"offset_unit": "utf16"}, "cuts a character in two"),
        ((8, 9), {"ends": "inclusive"}, "lies outside"),
    ],
)
def test_impossible_offsets(span, settings, message):
    gold = [{"text": "Ann met 😀", "spans": [(0, 3, "PER")]}] * 2
    with pytest.raises(InputError, match=f"predictions, row 1: the span .*{message}"):
        span_f1([[], [(*span, "PER")]], gold, **settings)


def test_a_unit_needs_the_text():
    with pytest.raises(InputError, match="offsets in bytes need the text"):
        span_f1([[(0, 3, "PER")]], [[(0, 3, "PER")]], offset_unit="bytes")


def test_stored_text_that_differs():
    spans = [
        {"start": 0, "end": 3, "label": "PER", "text": "Bob"},
        {"start": 4, "end": 9, "label": "X", "text": "a\\nb c"},
    ]
    gold = [{"text": "Ann a\nb c", "spans": spans}]
    found = [[(0, 3, "PER")]]
    assert "1. The first is 'Bob' at labels, row 0, where 0 to 3 is 'Ann'" in span_f1(found, gold).warnings[0]
    name, result = remedied([found, gold])
    assert (name, counts(result)) == ("span-text", (2, 1, 1))


@pytest.mark.parametrize("match", ["offsets", "text"])
@pytest.mark.parametrize("padded", [0, 1])
def test_white_space_at_the_edges(match, padded):
    sides = [
        [{"text": "Ann met Bob\u00a0now", "spans": spans}]
        for spans in ([(0, 3, "PER"), (8, 11, "PER")], [(0, 3, "PER"), (7, 12, "PER")])
    ]
    sides = sides[::-1] if padded else sides
    assert [doubt.name for doubt in span_f1(*sides, match=match).doubts] == ["span-space"]
    assert counts(span_f1(*sides, match=match, trim_spans=True, strict=True)) == (2, 2, 2)
    assert counts(span_f1(*sides, match=match, trim_spans=False, strict=True)) == (2, 2, 1)
    assert (
        span_f1(sides[0], sides[0], match=match).doubts
        == span_f1(sides[1], sides[1], match=match).doubts
        == []
    )
