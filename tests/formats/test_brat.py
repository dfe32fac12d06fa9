import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalcli import InputError, span_f1
from tests.damage import damaged_copies
from tests.tasks.entity_oracles import RECORDS, brat, corpus, counts, exact_counts

GOLD, PREDICTED = corpus()


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(2, 70), st.booleans())
def test_folders(tmp_path_factory, seed, count, with_text):
    folder, (gold, predicted) = tmp_path_factory.mktemp("brat"), corpus(seed, count)
    ours, theirs = brat(folder / "p", predicted, with_text), brat(folder / "g", gold)
    (theirs / "annotation.conf").write_text("[entities]\nPER\n")
    result = span_f1(ours, theirs)
    assert counts(result) == exact_counts(gold, predicted)
    assert not any(".txt" in each.value for each in result.run.reading if each.subject == "passed over")


@pytest.mark.parametrize("layout", ["objects", "spacy", "pipeline"])
def test_against_another_layout(tmp_path, layout):
    result = span_f1(
        list(map(RECORDS[layout], PREDICTED)), brat(tmp_path / "g", GOLD), read={"labels.order": "number"}
    )
    assert (counts(result), result.doubts) == (exact_counts(GOLD, PREDICTED), [])


@pytest.fixture
def document(tmp_path):
    def write(lines, text=b"Ann\r\nmet Bob"):
        (tmp_path / "a.ann").write_bytes(lines.encode())
        (tmp_path / "a.txt").write_bytes(text)
        return tmp_path / "a.ann"

    return write


def test_line_endings_count_and_other_lines_are_no_entities(document):
    others = (
        "R1\tMeets Arg1:T1 Arg2:T2\r\nA1\tNeg T1\r\n#1\tAnnotatorNotes T1\tsure\r\nN1\tRef T1 "
        "W:1\tAnn\r\n*\tEquiv T1 T2\r\n"
    )
    path = document(f"T2\tPER 9 12\tBob\r\n\r\n{others}T1\tPER 0 3\tAnn")
    assert counts(span_f1([[(9, 12, "PER")]], path, strict=True)) == (2, 1, 1)


@pytest.mark.parametrize("shift", [0, 1])
def test_a_bom_counts_if_the_entities_say_so(document, shift):
    path = document(f"T1\tPER {4 + shift} {7 + shift}\tBob\n", codecs.BOM_UTF8 + b"Ann Bob")
    assert counts(span_f1(path, path, strict=True)) == (1, 1, 1)


@pytest.mark.parametrize(
    ("lines", "text", "message"),
    [
        (
            "T1\tPER 0 3\tAnn\nT2\tPER 0 3;9 12\tAnn Bob\n",
            b"Ann",
            "line 2: the entity is discontinuous, in the fragments 0 3;9 12",
        ),
        ("T1\tPER 0\tAnn\n", b"Ann", "line 1: found .*expected T1"),
        ("Ann met Bob\n", b"Ann", "line 1: found"),
        ("T1\tPER 0 9\tAnn\n", b"Ann", "a.ann: the span from 0 to 9 lies outside"),
        ("T1\tPER 0 3\tAnn\n", b"Ann \xe9", "a.txt is not text"),
    ],
)
def test_faults(document, lines, text, message):
    with pytest.raises(InputError, match=message):
        span_f1(path := document(lines, text), path)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"have no partner.*'1'"):
        span_f1(brat(tmp_path / "p", PREDICTED[1:], False), brat(tmp_path / "g", GOLD))


def test_standoff_files_beside_tags_are_passed_over(tmp_path, document):
    (tmp_path / "a.conll").write_text("Ann B-PER B-PER\n")
    document("T1\tPER 0 3\tAnn\n").with_suffix(".txt").unlink()
    assert span_f1(tmp_path).metrics["token_accuracy"] == 1


def test_conll_under_the_same_ending(document):
    assert span_f1(document("Tom B-PER B-PER\nran O O\n")).metrics["token_accuracy"] == 1


def test_a_damaged_file_is_scored_or_refused(document):
    path, refused = document("T1\tPER 0 3\tAnn\nT2\tPER 9 12\tBob\n"), 0
    for content in damaged_copies(path.read_bytes(), 80, b"T\t 019;\n\xff"):
        path.write_bytes(content)
        try:
            assert span_f1([[(0, 3, "PER")]], path).counts["predicted"] == 1
        except InputError:
            refused += 1
    assert refused > 20


def test_no_output_replaces_a_text(document):
    path = document("T1\tPER 0 3\tAnn")
    with pytest.raises(InputError, match="would replace the input"):
        span_f1([[(0, 3, "PER")]], path, json=path.with_suffix(".txt"))
    assert path.with_suffix(".txt").read_bytes() == b"Ann\r\nmet Bob"


def test_a_checkpoint_notices_another_text(tmp_path, document):
    path, kept = document("T1\tPER 0 3\tAnn"), tmp_path / "kept"
    assert span_f1(path, path, checkpoint=kept).doubts == []
    path.with_suffix(".txt").write_text("Eve met Bob today")
    assert {each.name for each in span_f1(path, path, checkpoint=kept).doubts} == {"span-text"}
