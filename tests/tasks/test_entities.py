"""span-f1 on spans and strings, --partial and --tag-map."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import evalcli
from evalcli import InputError, span_f1
from tests.tasks.entity_oracles import (
    RECORDS,
    SCHEMES,
    Document,
    by_nervaluate,
    corpus,
    counts,
    exact_counts,
    string_counts,
)
from tests.tasks.tag_oracles import encode, random_spans

OUTCOMES = ("correct", "partial", "incorrect", "missed", "spurious", "precision", "recall", "f1")


def rows(documents):
    return list(map(RECORDS["objects"], documents))


def assert_semeval(result, overall, per_type):
    for row in result.tables["partial_matches"]:
        theirs = overall[SCHEMES[row["scheme"]]]
        assert [row[key] for key in OUTCOMES] == pytest.approx([theirs[key] for key in OUTCOMES])
    for ours, theirs in SCHEMES.items():
        assert result.metrics[f"{ours}_f1"] == pytest.approx(overall[theirs]["f1"])
        expected = {name: scope[theirs]["f1"] for name, scope in per_type.items()}
        assert {row["name"]: row[f"{ours}_f1"] for row in result.per_class} == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(12))
def test_nested_spans_against_sets_and_nervaluate(seed):
    gold, predicted = corpus(seed, 80)
    result = span_f1(rows(predicted), rows(gold), partial=True, batch_size=1 + 9 * seed)
    true, found, correct = exact_counts(gold, predicted)
    assert (counts(result), result.metrics["f1"]) == ((true, found, correct), 2 * correct / (true + found))
    paired = correct + result.counts["wrong_type"] + result.counts["wrong_boundary"]
    assert (paired + result.counts["missed"], paired + result.counts["spurious"]) == (true, found)
    theirs = by_nervaluate(*([each.spans for each in side] for side in (gold, predicted)))
    plain = [
        {name: vars(own) for name, own in scope.items()}
        for scope in (theirs["overall"], *theirs["entities"].values())
    ]
    assert_semeval(result, plain[0], dict(zip(theirs["entities"], plain[1:], strict=True)))
    turned = [
        rows([each._replace(spans=each.spans[::-1] * 2) for each in side]) for side in (predicted, gold)
    ]
    assert span_f1(*turned, partial=True).metrics == result.metrics


@pytest.mark.parametrize("seed", range(5))
def test_spans_made_from_tags_score_as_the_tags_do(tmp_path, seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 12, 50).tolist()
    sides = [[random_spans(rng, length, ["PER", "LOC"]) for length in lengths] for _ in "pg"]
    tags = [
        [encode(spans, length, "bio") for spans, length in zip(side, lengths, strict=True)] for side in sides
    ]
    settings = {"partial": True, "confidence_interval": True, "resamples": 50}
    as_tags = span_f1(*tags, output=tmp_path / "tags.parquet", **settings)
    as_spans = span_f1(*sides, output=tmp_path / "spans.parquet", **settings)
    assert as_spans.metrics.items() <= as_tags.metrics.items()
    assert as_spans.counts.items() <= as_tags.counts.items()
    assert all(
        ours.items() <= theirs.items()
        for ours, theirs in zip(as_spans.per_class, as_tags.per_class, strict=True)
    )
    for name in ("errors", "confusions", "partial_matches"):
        assert as_spans.tables[name] == as_tags.tables[name]
    assert pq.read_table(tmp_path / "spans.parquet") == pq.read_table(tmp_path / "tags.parquet")
    assert as_tags.metrics["partial_f1"] == pytest.approx(
        by_nervaluate(*sides[::-1])["overall"]["partial"].f1
    )
    assert as_spans.intervals.keys() == as_spans.metrics.keys()


def test_each_error_with_its_text(tmp_path):
    text = "Bank of Åland in Oslo now"
    gold = [Document(1, text, [(0, 13, "ORG"), (8, 13, "LOC"), (17, 21, "LOC"), (0, 4, "ORG")])]
    found = [Document(1, text, [(0, 7, "ORG"), (8, 13, "PER"), (0, 13, "ORG"), (22, 25, "PER")])]
    span_f1(rows(found), rows(gold), output=tmp_path / "errors.parquet")
    assert [tuple(row.values())[1:] for row in pq.read_table(tmp_path / "errors.parquet").to_pylist()] == [
        ("wrong_boundary", "ORG", "Bank", 0, 4, "ORG", "Bank of", 0, 7),
        ("wrong_type", "LOC", "Åland", 8, 13, "PER", "Åland", 8, 13),
        ("missed", "LOC", "Oslo", 17, 21, "", "", -1, -1),
        ("spurious", "", "", -1, -1, "PER", "now", 22, 25),
    ]


def test_strings_are_a_multiset(tmp_path):
    gold = [[("Ann", "PER"), ("Ann", "PER"), ("Oslo", "LOC")], [("Bo", "PER")]]
    found = [[("Oslo", "ORG"), ("Ann", "PER"), ("Bo", "PER")], [("Bo", "PER"), ("Bo", "PER")]]
    assert counts(span_f1(found, gold, match="text", output=tmp_path / "errors.csv")) == (4, 5, 2)
    assert (tmp_path / "errors.csv").read_text().split() == [
        "id,kind,gold_type,gold_text,predicted_type,predicted_text",
        *(
            "0,missed,PER,Ann,,",
            "0,spurious,,,PER,Bo",
            "0,wrong_type,LOC,Oslo,ORG,Oslo",
            "1,spurious,,,PER,Bo",
        ),
    ]
    with pytest.raises(InputError, match=r"--partial .* --match text"):
        span_f1(found, gold, match="text", partial=True)


@pytest.mark.parametrize("seed", range(4))
def test_spans_as_strings(seed):
    gold, predicted = corpus(seed)
    assert counts(span_f1(rows(predicted), rows(gold), match="text")) == string_counts(gold, predicted)


def test_states_of_tags_and_of_spans_do_not_merge(tmp_path):
    span_f1([["B-PER"]], [["B-PER"]], save_state=tmp_path / "a.state")
    span_f1([[(0, 1, "PER")]], [[(0, 1, "PER")]], save_state=tmp_path / "b.state")
    with pytest.raises(InputError, match="differ in match"):
        evalcli.merge(tmp_path)


@pytest.mark.parametrize(
    ("gold", "predicted", "tag_map", "expected", "tokens"),
    [
        ("B-PER I-PER B-LOC", "B-PER <PAD> B-LOC", "<PAD>=O", (2, 2, 1), 3),
        ("- B-PER X I-PER", "B-LOC B-PER O I-PER", "-=ignore,X=ignore", (1, 1, 1), 2),
        ("[CLS] B-PER [SEP]", "[CLS] B-PERSON O", "[CLS]=ignore,[SEP]=ignore,PERSON=PER", (1, 1, 1), 1),
        ("PER-B PER-I", "PERSON-B PERSON-I", "PERSON=PER", (1, 1, 1), 2),
        ("B-A B-B", "B-A B-B", "A=B,B=A", (2, 2, 2), 2),
        ("B-MISC I-MISC B-PER", "B-MISC B-PER B-PER", "MISC=O", (1, 2, 1), 3),
        ("B-MISC I-MISC B-PER", "B-MISC B-PER B-PER", "MISC=ignore", (1, 1, 1), 1),
        ("B-PER I-PER", "B-PERSON I-PERSON", "PERSON=PER,I-PERSON=O", (1, 1, 0), 2),
    ],
)
def test_a_map_of_tags(gold, predicted, tag_map, expected, tokens):
    result = span_f1([predicted.split()], [gold.split()], tag_map=tag_map)
    assert (counts(result), result.counts["tokens"], result.warnings) == (expected, tokens, [])


def test_a_prediction_cannot_leave_a_token_out():
    result = span_f1([["-", "B-LOC"]], [["B-PER", "B-LOC"]], tag_map="-=ignore")
    assert counts(result) == (2, 1, 1)
    assert "read as O" in result.warnings[0]


def test_ids_are_named_before_they_are_mapped():
    settings = {"classes": ["O", "B-PERSON", "<PAD>"], "tag_map": "<PAD>=ignore,PERSON=PER"}
    result = span_f1([[1, 0, 1]], [[1, 0, 2]], **settings)
    assert (counts(result), result.per_class[0]["name"]) == ((1, 1, 1), "PER")


@pytest.mark.parametrize("tag", ["<PAD>", "X", "[CLS]", "-"])
@pytest.mark.parametrize("side", [1, -1])
def test_the_error_for_a_filler_names_the_map(tmp_path, tag, side):
    (tmp_path / "t.conll").write_text("Ann B-PER B-PER\nLee " + " ".join([tag, "O"][::side]) + "\n")
    with pytest.raises(InputError, match=r"line 2: .* is not an entity tag.*--tag-map"):
        span_f1(tmp_path / "t.conll")
    assert span_f1(tmp_path / "t.conll", tag_map={tag: "O"}).metrics["f1"] == 1


def test_mapped_words_count_as_tags_when_columns_are_chosen(tmp_path):
    (path := tmp_path / "t.conll").write_text("#Ann B-PER 0\nin O 0\nit O 0\nOslo B-LOC B-LOC\n")
    assert counts(span_f1(path, tag_map="0=O")) == (2, 1, 1)
    assert counts(span_f1(path, [["B-PER", "O", "O", "B-LOC"]], tag_map="0=O")) == (2, 1, 1)


def test_a_type_that_the_classes_lack_can_be_mapped():
    assert counts(span_f1([["B-PERSON"]], [[1]], classes=["O", "B-PER"], tag_map="PERSON=PER")) == (1, 1, 1)
    with pytest.raises(InputError, match="expected a tag, a type, O or ignore"):
        span_f1([["O"]], [["O"]], tag_map="MISC=IGNORE")


def test_a_map_of_entities_types():
    gold = [[(0, 3, "GPE"), (0, 3, "LOC"), (4, 7, "MISC"), (8, 9, "DATE")]]
    result = span_f1([[(0, 3, "LOC"), (4, 6, "MISC")]], gold, tag_map="GPE=LOC,MISC=O,DATE=ignore")
    assert counts(result) == (1, 1, 1)


LAYOUTS = ["spans.jsonl", "spacy.jsonl", "doccano.jsonl", "doccano-relations.jsonl"]
PIPELINES = {"simple": "simple", "none": "simple", "first": "first"}
REAL = [
    *(("litbank-nested", "pred.spans.jsonl", f"gold.{layout}", "perturbed_sentences") for layout in LAYOUTS),
    *(
        ("litbank-nested", f"pipeline.{file}.jsonl", f"gold.{layout}", f"pipeline_{key}")
        for file, key in PIPELINES.items()
        for layout in LAYOUTS
    ),
    ("litbank-nested", "both.labelstudio.json", None, "perturbed_sentences"),
    ("litbank-nested", "both.labelstudio.json", "gold.spacy.jsonl", "perturbed_sentences"),
    ("litbank-nested", "pred.spans.jsonl", "both.labelstudio.json", "perturbed_sentences"),
    ("litbank-nested", "brat/pred", "brat/gold", "perturbed_brat_documents"),
    ("prodigy-genia", "pred.jsonl", "gold.jsonl", "result"),
]


@pytest.mark.parametrize(("name", "predicted", "gold", "key"), REAL)
def test_real_files(data, name, predicted, gold, key):
    folder = data / "tagging" / name
    answers = json.loads((folder / "expected.json").read_text())
    tag_map = answers["pipeline_label_map_for_gold"] if key.startswith("pipeline") else {}
    result = span_f1(folder / predicted, gold and folder / gold, partial=True, strict=True, tag_map=tag_map)
    exact, semeval = answers[key]["exact_match"], answers[key]["nervaluate_sorted_distinct"]
    assert counts(result) == (exact["gold"], exact["predicted"], exact["tp"])
    assert result.counts["sentences"] == answers[key]["records"]
    assert result.metrics["f1"] == pytest.approx(exact["f1"], abs=1e-12)
    by_type = {kind: own["f"] for kind, own in exact["per_type"].items()}
    assert {row["name"]: row["f1"] for row in result.per_class} == pytest.approx(by_type, abs=1e-12)
    assert_semeval(result, semeval["overall"], semeval["per_type"])
