"""Text in any encoding and with any line endings, and text that unpacks to far more than it seems."""

import gzip
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalcli
from evalcli import limits
from evalcli.formats.location import Location
from evalcli.formats.opening import open_table
from evalcli.formats.text import decoding
from evalcli.formats.text import table as text_table

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
WORDS = st.sampled_from(["a", "é", "猫", "😀", "\x85", "\n", "\r\n", "\r", "\r\r\n"])
TEXTS = st.text('[]{}"\\a', max_size=6)
VALUES = st.recursive(TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=5)
BOXES = [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 5, 5], "score": 0.5}]


@settings(max_examples=300)
@given(st.lists(WORDS, max_size=20), st.sampled_from(ENCODINGS), st.integers(1, 7), st.booleans())
def test_encodings_and_line_endings_across_chunks(tmp_path_factory, words, encoding, size, packed):
    text, path = "id" + "".join(words), tmp_path_factory.getbasetemp() / "decoding.txt"
    path.write_bytes((gzip.compress if packed else bytes)(text.encode(encoding)))
    expected = re.sub(r"\r{0,2}\n|\r", "\n", text).encode()
    assert b"".join(decoding.utf8_chunks(Location.of(path), size)) == expected
    chunks = list(decoding.line_chunks(Location.of(path), size))
    assert all(chunk.endswith(b"\n") for chunk in chunks)
    assert b"".join(chunks) == expected.removesuffix(b"\n") + b"\n"


def test_a_byte_that_is_not_text_is_located(tmp_path):
    (path := tmp_path / "a.txt").write_bytes("a\r\nb\r\ncafé\r\n".encode("latin-1"))
    with pytest.raises(evalcli.InputError, match="line 3: byte 0xe9"):
        list(decoding.utf8_chunks(Location.of(path), 2))


@given(st.lists(st.lists(VALUES, max_size=3)), st.integers(1, 9))
def test_outermost_brackets_across_chunks(values, size):
    data, expected = b"", []
    for value in values:
        start, data = len(data), data + json.dumps(value).encode() + b"\n"
        expected += [(start, 1), (len(data) - 2, 0)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "CHUNK", size)
        assert list(zip(*decoding.json_brackets(data), strict=True)) == expected


@pytest.mark.parametrize("block", [50, 1 << 20])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_list_of_records_on_each_line(tmp_path, monkeypatch, block, newline):
    monkeypatch.setattr(text_table, "BLOCK_BYTES", block)
    lines = [[{"label": f"c{k}", "score": k / 8 + row} for k in range(3 + row)] for row in range(4)]
    (path := tmp_path / "top.jsonl").write_text("".join(json.dumps(line) + newline for line in lines))
    for key, column in open_table(path).read(["label", "score"]).items():
        assert column.tolist() == [[record[key] for record in line] for line in lines]


@pytest.fixture
def bomb(tmp_path, monkeypatch):
    """Writes a file that is far beyond the limits, and is cut short where a reader should have stopped."""
    for name in ("LINE_BYTES", "RECORD_BYTES", "TEXT_FILE_BYTES"):
        monkeypatch.setattr(limits, name, 1 << 12)

    def write(name, start="", filling="a"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress((start + filling * (1 << 22)).encode())[:-20])
        return path

    return write


def refused():
    return pytest.raises(evalcli.InputError, match=r"bytes( or more.*)?; the limit is")


@pytest.mark.parametrize("filling", ["a", " "])
@pytest.mark.parametrize(
    ("ending", "start"),
    [
        ("csv", ""),
        ("csv", "label,prediction\n" + "1,1\n" * 20),
        ("tsv", "label\tprediction\n"),
        ("txt", "1\n"),
        ("jsonl", '{"label": 1}\n{"label": "'),
        ("json", '[{"label": "'),
        ("json", '{"label": ["'),
    ],
    ids=lambda value: value[:12],
)
def test_an_overlong_row(bomb, ending, start, filling):
    with refused():
        evalcli.accuracy(bomb(f"a.{ending}.gz", start, filling))


def test_an_overlong_line_of_conll(bomb):
    with refused():
        evalcli.span_f1(bomb("a.conll.gz", "Rome B-LOC B-LOC\n\n"))


@pytest.mark.parametrize("filling", ["a", " ", "\n"])
def test_files_that_are_read_whole(bomb, filling):
    with refused():
        evalcli.accuracy([0], [0], classes=bomb("classes.txt.gz", "cat\n", filling))
    with refused():
        evalcli.mean_ap(BOXES, bomb("boxes/1.txt.gz", "0 1 1 5 5\n", filling).parent)
    with refused():
        evalcli.mean_ap(BOXES, bomb("coco.json.gz", '{"annotations": [', filling))


def test_a_carriage_return_that_paste_left_ends_no_line(tmp_path):
    (path := tmp_path / "a.txt").write_bytes(b"a O\r\tO\r\nb O\r O\r\n")
    assert decoding.read_text(path, 99) == "a O\tO\nb O O\n"
    path.write_bytes(b" 1\r 0\r")
    assert decoding.read_text(path, 99) == " 1\n 0\n"
