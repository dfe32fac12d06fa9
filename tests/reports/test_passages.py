"""The worst sentences in the HTML report."""

import html
import re

import numpy as np
import pytest

from evalcli import span_f1, viterbi
from tests.tasks.entity_oracles import RECORDS, corpus, json_lines

HOSTILE = "<script>alert(1)</script> & \x1b[0m{{x}}"


def lines(path):
    """For each sentence shown, its true and its predicted line, as a browser would give their text."""
    figures = re.findall(r'<figure class="passage">.*?</figure>', path.read_text(), re.S)
    return [
        [html.unescape(re.sub("<.*?>", "", line)) for line in re.findall("<p .*?>(.*?)</p>", each, re.S)]
        for each in figures
    ]


def hostile_report(path):
    text = f"{HOSTILE} {'x' * 300}"
    span_f1([{"id": HOSTILE, "text": text, "spans": [(0, 8, HOSTILE)]}], [[(8, 300, "<i>")]], html=path)


def test_nested_and_crossing_entities(tmp_path):
    gold = [{"text": "Bank of Åland\nin Oslo", "spans": [(0, 13, "ORG"), (8, 13, "LOC")]}] * 2
    found = [gold[0]["spans"], [(0, 13, "ORG"), (8, 16, "LOC"), (17, 21, "LOC")]]
    span_f1(found, gold, html=tmp_path / "r.html")
    assert lines(tmp_path / "r.html") == [
        [
            "[Bank of [Åland]LOC, wrong boundary]ORG in Oslo",
            "[Bank of [Åland]ORG in]LOC, wrong boundary [Oslo]LOC, spurious",
        ]
    ]


def test_they_are_the_worst_whatever_the_order_of_the_files(tmp_path):
    gold, predicted = corpus()
    found = json_lines(tmp_path / "p.jsonl", map(RECORDS["spacy"], predicted[::-1]))
    result = span_f1(found, list(map(RECORDS["objects"], gold)), html=tmp_path / "r.html")
    numbers = [f"n{row['id'] // 7}" for row in result.tables["worst_sentences"]]
    assert [re.findall(r"n\d+", true)[-1] for true, _ in lines(tmp_path / "r.html")] == numbers
    assert len(numbers) == 10


def test_users_text_stays_text(tmp_path):
    hostile_report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert not re.search("<script|<i>|\x1b", page)
    assert lines(tmp_path / "r.html")[0][0].startswith("<script>[alert(1)</script> & \\x1b[0m{{x}} xxx")


def test_a_long_text_is_cut_round_its_first_error(tmp_path):
    gold = [{"text": "a " * 5000 + "Ann" + " b" * 5000, "spans": [(0, 1, "X"), (10_000, 10_003, "PER")]}]
    span_f1([[(0, 1, "X")]], gold, html=tmp_path / "r.html")
    ((true, found),) = lines(tmp_path / "r.html")
    assert ("[Ann]PER, missed" in true, len(found)) == (True, 1200)


def test_strings_are_found_in_the_text_or_listed(tmp_path):
    gold = [{"text": "Al met Al", "spans": [(0, 2, "PER"), (7, 9, "PER")]}]
    span_f1([[("Al", "PER"), ("Bo", "PER")]], gold, match="text", html=tmp_path / "r.html")
    assert lines(tmp_path / "r.html") == [
        ["[Al]PER met [Al]PER, missed", "[Al]PER met Al Not in the text: [Bo]PER, spurious"]
    ]


@pytest.mark.parametrize("command", ["span-f1", "viterbi"])
def test_tags_are_marked_in_their_tokens(tmp_path, command):
    names, page = ["O", "B-PER", "I-PER"], tmp_path / "r.html"
    (gold := tmp_path / "gold.conll").write_text("Hi O\n\nZoë B-PER\nLee I-PER\nran O\n", "utf-8")
    if command == "span-f1":
        span_f1([["O"], ["B-PER", "O", "O"]], gold, html=page)
    else:
        viterbi([np.eye(3)[[0]], np.eye(3)[[1, 0, 0]]], labels=gold, classes=names, scheme="bio", html=page)
    assert lines(page) == [["[Zoë Lee]PER, wrong boundary ran", "[Zoë]PER, wrong boundary Lee ran"]]


def test_tokens_that_do_not_fit_the_tags_are_left_out(tmp_path):
    rows = [{"tokens": ["Annie"], "labels": ["B-PER", "I-PER"], "predictions": ["B-PER", "O"]}]
    assert span_f1(rows, html=tmp_path / "r.html").counts["wrong_boundary"] == 1
    assert lines(tmp_path / "r.html") == []
