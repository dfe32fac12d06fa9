import pytest

from evalcli.errors import InputError
from evalcli.formats.listing import list_files
from evalcli.formats.registry import choose
from evalcli.formats.table import Plan, Request
from evalcli.inputs import resolve
from evalcli.inputs.batch import Shard
from evalcli.inputs.reading import Resolver
from evalcli.ragged import Strings
from evalcli.settings.accuracy import AccuracySettings


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_text(content)
        return str(tmp_path / name)

    return write


def tags(predictions, labels=None, column=None, labels_column=None):
    settings = AccuracySettings(
        predictions=predictions, labels=labels, column=column or {}, labels_column=labels_column or {}
    )
    reading = resolve(Resolver("accuracy", settings))
    (batch,) = [pending.load() for pending in list(reading.batches(Plan(), Shard()))]
    names = Strings.of(reading.spec.classes)
    return tuple(
        batch.places.with_values(names[ids]).tolist() for ids in (batch.labels, batch.predictions[:, 0])
    )


def is_conll(path):
    return choose(list_files(path), Request(contents=("table", "tags")))[0].name == "CoNLL"


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.conllu", "", True),
        ("a.txt", "Dogs NOUN NOUN\nrun VERB NOUN\n\nGo VERB VERB\n", True),
        ("a.tsv", "Dogs\tNOUN\n\nGo\tVERB\n", True),
        ("a.txt", "Dogs NOUN NOUN\nrun VERB NOUN\n", True),
        ("submission", "Ada B-PER\n", True),
        ("a.txt", "cat\ndog\n\ncat\n", False),
        ("a.txt", "great white shark\nlittle blue heron\n", False),
        ("a.txt", "0.1 0.9\n\n0.8 0.2\n", False),
        ("a.tsv", "label\tprediction\ncat\tdog\n\t\ncat\tcat\n", False),
        ("a.tsv", "label\tprediction\nB-52\tB-52\nB-17\tB-52\n", False),
        ("a.csv", "Ada B-PER\n", False),
    ],
)
def test_telling_conll_from_other_text(write, name, content, expected):
    assert is_conll(write(name, content)) is expected


def test_parts_of_speech_are_the_last_two_columns(write):
    assert tags(write("a.txt", "Dogs NOUN NOUN\nrun VERB NOUN\n")) == ([["NOUN", "VERB"]], [["NOUN", "NOUN"]])


def test_conllu_gives_upos_or_a_column_by_name(write):
    line = "# text = Go\n1\tGo\tgo\t{}\t{}\t_\t0\troot\t_\t_\n"
    files = write("p.conllu", line.format("NOUN", "NN")), write("g.conllu", line.format("VERB", "VB"))
    assert tags(*files) == ([["VERB"]], [["NOUN"]])
    assert tags(*files, {"prediction": "xpos", "label": "XPOS"}) == ([["VB"]], [["NN"]])


def test_entities_are_preferred_to_chunks_and_other_columns(write):
    gold = write("g.conll", "Ada NNP B-NP B-PER\nran VBD B-VP O\n")
    predicted = write("p.conll", "1\tAda\tB-LOC\t0.9\n2\tran\tO\t0.8\n")
    assert tags(predicted, gold) == ([["B-PER", "O"]], [["B-LOC", "O"]])


def test_a_header_names_the_columns(write):
    assert tags(write("a.tsv", "Word\tPred\tGold\nAda\tB-LOC\tB-PER\n")) == ([["B-PER"]], [["B-LOC"]])


def test_two_columns_that_could_be_the_truth_must_be_chosen_between(write):
    path = write("a.conll", "Ada B-PER B-PER\nran O B-PER\n")
    with pytest.raises(InputError, match="columns 2 and 3 could each be the true tags"):
        tags(path, path)
    assert tags(path, path, labels_column={"label": "-2"}) == ([["B-PER", "O"]], [["B-PER", "B-PER"]])
    with pytest.raises(InputError, match="from 1 to 3"):
        tags(path, column={"label": "0"})


def test_one_column_of_tags_needs_labels(write):
    with pytest.raises(InputError, match="--labels"):
        tags(write("a.conll", "Ada NNP B-PER\nran VBD O\n"))


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ("# x = 1\na O\n\nb O\n\nd O\n", r"p.conll, line 4.* 1 .*g.conll, line 3.* 2 "),
        ("# x = 1\na O\n\nb O\nc O\nd O\n", r"3 tokens at .*p.conll, line 4.*2 tokens at .*g.conll, line 3"),
        ("a O\n\nb O\nc O\n", r"none, against 1 tokens at .*g.conll, line 6"),
    ],
)
def test_sentences_of_different_lengths_are_named_by_both_lines(write, predicted, message):
    with pytest.raises(InputError, match=message):
        tags(write("p.conll", predicted), write("g.conll", "a O\n\nb O\nc O\n\nd O\n"))
