import gzip
import re

import numpy as np
import pytest

from evalcli.columns import concat
from evalcli.errors import InputError
from evalcli.formats.conll import table as conll
from evalcli.formats.conll.table import LINES, ConllTable
from evalcli.formats.location import Location
from evalcli.formats.opening import open_table
from evalcli.formats.table import Plan, Request
from evalcli.formats.writers.tables import open_writer
from evalcli.ragged import Ragged, Strings

CLEAN = "Ada\tB-PER\nran\tO\n\nTo\tO\nNew\tB-LOC\nYork\tI-LOC\n"
SENTENCES = [["Ada", "ran"], ["To", "New", "York"]], [["B-PER", "O"], ["O", "B-LOC", "I-LOC"]]


@pytest.fixture
def read(tmp_path):
    def read(content, columns=("1", "2")):
        path = tmp_path / "tags.conll"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        found = open_table(path, Request(contents=("tags",))).read(columns)
        return tuple(found[name].tolist() for name in columns)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\t", " "),
        CLEAN.replace("\t", "   "),
        CLEAN.replace("\t", " \t "),
        CLEAN.replace("\t", "\t\t", 2),
        CLEAN.replace("\t", " ", 1),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\t\n"),
        CLEAN.replace("\n", " \n"),
        CLEAN.replace("O\n", "O\t\t\n", 1),
        CLEAN.replace("\n\n", "\n \t\n\n\n"),
        CLEAN.replace("\n\n", "\n-DOCSTART- -X- O O\n"),
        CLEAN.rstrip(),
        "\n\n" + CLEAN + "\n\n",
        "-DOCSTART-\tO\n\n" + CLEAN,
        "token\ttag\n" + CLEAN,
        "# sent_id = 1\n# text = Ada O\n#comment\n" + CLEAN.replace("\n\n", "\n\n# id 7\tdomain=en\n"),
        "# newdoc\n# a = O\n" + CLEAN.replace("\t", " "),
        "Test set, second run\n\nToken\tTag\n" + CLEAN,
        CLEAN.replace("\t", ";").replace("\n\n", "\n;\n"),
        "token,tag\n" + CLEAN.replace("\t", ","),
        re.sub(r"(\S+)", r'"\1"', CLEAN),
        CLEAN.replace("\n\n", "\n \N{NO-BREAK SPACE}\n"),
        CLEAN.replace("\n\n", "\n\n\ufeff-DOCSTART- O\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_ways_of_saving_the_same_file(read, content):
    assert read(content) == SENTENCES


@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.parametrize(
    "token", ["#", "#nyc", "", "New York", "by E-mail", '"', "NA", "-DOC", "😀", "a\N{NO-BREAK SPACE}b"]
)
@pytest.mark.parametrize("place", [0, 1])
def test_awkward_tokens(read, separator, token, place):
    tokens = ["in", "town"]
    tokens.insert(place, token)
    assert read("".join(f"{word}{separator}B-LOC\n" for word in tokens)) == ([tokens], [["B-LOC"] * 3])


def test_a_hashtag_alone_is_a_token(read):
    assert read("#nyc\tB-LOC") == ([["#nyc"]], [["B-LOC"]])


@pytest.mark.parametrize("separator", ["\t", " "])
def test_hash_tokens_among_parts_of_speech(read, separator):
    content = "# sent_id = 1\n" + "#|SYM\n1|NUM\n\n#nyc|PROPN\n".replace("|", separator)
    assert read(content) == ([["#", "1"], ["#nyc"]], [["SYM", "NUM"], ["PROPN"]])


def test_a_spreadsheet_quotes_its_delimiter(read):
    assert read('a,O\n",",O\n"""",B-X\n') == ([["a", ",", '"']], [["O", "O", "B-X"]])


def test_a_line_of_tags_alone_is_a_sentence(read):
    tags, lines = read("O B-X I-X O\nB-Y\n\nO O", ["1", LINES])
    assert tags == [["O", "B-X", "I-X", "O"], ["B-Y"], ["O", "O"]]
    assert lines == [[1, 1, 1, 1], [2], [4, 4]]


def test_files_pasted_side_by_side(read):
    assert read("Ada B-PER\tB-LOC\nran O\tO\n", "123") == (
        [["Ada", "ran"]],
        [["B-PER", "O"]],
        [["B-LOC", "O"]],
    )


def test_numbered_tokens_with_empty_columns_and_ranges(read):
    content = "# text = x\n1-2\tdu\t_\t_\t_\n1\tde\tO\t\t-\n"
    content += "2\tle Mans\tB-LOC\t\ta b\n2.1\t_\t_\t_\t_\n3\t#\tO\t\t\n"
    assert read(content, "23") == ([["de", "le Mans", "#"]], [["O", "B-LOC", "O"]])


@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.parametrize("line", ["word|O", "word|O|", "#nyc|O", "word"])
def test_a_line_that_lacks_a_tag_is_never_misread(read, separator, line):
    content = f"a|O|O\nb|O|B-X\n{line}\nc|O|O\n".replace("|", separator)
    if line.endswith("|") and separator == "\t":
        assert read(content, "3") == ([["O", "B-X", "", "O"]],)
    else:
        with pytest.raises(InputError, match=r"line 3: expected 3 columns"):
            read(content, "123")


@pytest.mark.parametrize("separator", ["\t", " "])
@pytest.mark.parametrize("line", ["c|O|B-X", "c|B-Xd|O", "c|O|d|O"])
def test_an_extra_column_or_a_lost_line_break_is_not_taken_into_the_token(read, separator, line):
    with pytest.raises(InputError, match=r"line 3: expected 2 columns.* found [34]"):
        read(f"a|O\nb|O\n{line}\n".replace("|", separator))


@pytest.mark.parametrize("content", ["", "\n \n", "# only = comments\n", "-DOCSTART- O\n", "a\0b"])
def test_files_without_tokens(read, content):
    with pytest.raises(InputError, match="expected CoNLL"):
        read(content)


@pytest.mark.parametrize("plan", [Plan(1), Plan(100), Plan(1000, rows=3), Plan()])
def test_pieces_do_not_depend_on_how_the_file_is_cut(tmp_path, monkeypatch, plan):
    monkeypatch.setattr(conll, "HEAD_BYTES", 64)
    rng, lines, expected = np.random.default_rng(0), [], []
    for length in rng.integers(1, 30, 40):
        lines += ["# text = a comment"] * rng.integers(2)
        expected.append(list(range(len(lines) + 1, len(lines) + 1 + length)))
        lines += [f"#{line}\tO" if line % 7 == 0 else f"{line}é\tO" for line in expected[-1]]
        lines += [" "] * rng.integers(1, 3)
    path = tmp_path / "tags.conll"
    path.write_bytes("\r\n".join(lines).encode())
    table = ConllTable(Location.of(path))
    found = concat([piece.load() for piece in table.pieces(["1", LINES], plan, 5, 33)])
    assert found[LINES].tolist() == expected[5:33]
    assert [[int(word.strip("#é")) for word in words] for words in found["1"].tolist()] == expected[5:33]
    assert table.count_rows() == 40
    assert table.locate(9) == f"{path}, line {expected[9][0]}"


def test_the_writer_keeps_each_token_on_its_line(tmp_path):
    lengths = np.array([2, 0, 1])
    tokens, tags = (
        Ragged.from_lengths(Strings.of(texts), lengths) for texts in (["é\ta", "", "b\nc"], "OBO")
    )
    with open_writer(str(tmp_path / "out.conll"), "conll") as writer:
        writer.write({"token": tokens, "tag": tags})
        writer.write({"token": tokens[1:2], "tag": tags[1:2]})
    assert (tmp_path / "out.conll").read_text("utf-8") == "é a\tO\n\tB\n\nb c\tO\n\n"
