"""Every way to save the same entities gives their scores."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalcli import InputError, span_f1
from tests.damage import damaged_copies
from tests.tasks.entity_oracles import (
    RECORDS,
    brat,
    corpus,
    counts,
    entity_rows,
    exact_counts,
    json_lines,
    objects,
    results,
    save,
    string_counts,
    task,
)

GOLD, PREDICTED = corpus()
RIGHT = exact_counts(GOLD, PREDICTED)
PLAIN_GOLD, PLAIN_PREDICTED = (list(map(RECORDS["objects"], side)) for side in (GOLD, PREDICTED))
LISTS = ("training pairs", "bare pairs", "pipeline")
MIXED = ("doccano", "text first", "text last")  # Parquet has no lists of numbers and text
SAVED = [
    (layout, container)
    for layout in RECORDS
    for container in ("memory", "jsonl", "json", "csv", "parquet")
    if container not in ("csv", "parquet") or layout not in (*LISTS, *MIXED * (container == "parquet"))
]
ANN = {"text": "Ann met Bob", "entities": [[0, 3, "PER"], [8, 11, "PER"]]}


def clean(result):
    assert result.doubts == []
    return counts(result)


@pytest.mark.parametrize(("layout", "container"), SAVED)
def test_each_layout_on_either_side(tmp_path, layout, container):
    predicted, gold = (
        save(tmp_path / name, side, layout, container) for name, side in [("p", PREDICTED), ("g", GOLD)]
    )
    as_labels = span_f1(PLAIN_PREDICTED, gold, batch_size=7)
    assert (
        clean(span_f1(predicted, PLAIN_GOLD)) == clean(as_labels) == clean(span_f1(predicted, gold)) == RIGHT
    )
    assert as_labels.fingerprint == span_f1(PLAIN_PREDICTED, PLAIN_GOLD).fingerprint
    assert counts(span_f1(predicted, PLAIN_GOLD, match="text"))[0] == RIGHT[0]


@settings(max_examples=40)
@given(
    st.integers(0, 10_000),
    st.integers(1, 4),
    st.sampled_from(list(RECORDS)),
    st.sampled_from(["jsonl", "json", "memory"]),
)
def test_few_documents_in_any_layout(tmp_path_factory, seed, count, layout, container):
    gold, predicted = corpus(seed, count)
    gold[0].spans.append((0, len(gold[0].text), "PER"))
    predicted[-1].spans.append((0, len(gold[-1].text), "LOC"))
    saved = save(tmp_path_factory.mktemp("few") / "p", predicted, layout, container)
    assert counts(span_f1(saved, list(map(RECORDS["objects"], gold)))) == exact_counts(gold, predicted)


@pytest.mark.parametrize("container", ["memory", "jsonl", "json", "parquet"])
@pytest.mark.parametrize("layout", ["objects", "doccano", "spacy", *LISTS])
def test_a_model_that_finds_nothing(tmp_path, layout, container):
    layout = "objects" if container == "parquet" and layout in LISTS else layout
    nothing = [each._replace(spans=[]) for each in PREDICTED]
    saved = save(tmp_path / "p", nothing, layout, container)
    assert counts(span_f1(saved, PLAIN_GOLD)) == (RIGHT[0], 0, 0)


@pytest.mark.parametrize(
    ("true", "found"),
    [
        ("gold", "predicted"),
        ("entities", "pred_entities"),
        ("trueSpans", "spans"),
        ("entities", "llm_labels"),
        ("expected_output", "actual_output"),
    ],
)
def test_one_table_with_both_sides(true, found):
    rows = [{"text": a.text, true: objects(a), found: b.spans} for a, b in zip(GOLD, PREDICTED, strict=True)]
    assert clean(span_f1(rows)) == clean(span_f1(rows, rows)) == RIGHT


def test_lists_that_could_each_be_meant_must_be_chosen():
    rows = [{"text": a.text, "ents": a.spans, "spans": b.spans} for a, b in zip(GOLD, PREDICTED, strict=True)]
    with pytest.raises(InputError, match="'ents', 'spans' could each hold the predictions"):
        span_f1(rows, PLAIN_GOLD)
    assert counts(span_f1(rows, column={"prediction": "spans"})) == RIGHT
    with pytest.raises(InputError, match=r"no column of (true|predicted) entities.*--labels"):
        span_f1(PLAIN_GOLD)


@pytest.mark.parametrize("other", ["bert", "bert_labels"])
def test_names_that_do_not_say_which_side_is_which(other):
    rows = [{"entities": a.spans, other: b.spans} for a, b in zip(GOLD, PREDICTED, strict=True)]
    with pytest.raises(InputError, match="could each hold the predictions"):
        span_f1(rows)
    assert (
        counts(span_f1(rows, column={"prediction": other}))
        == counts(span_f1(rows, column={"label": "entities"}))
        == RIGHT
    )


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_white_space_in_a_csv_cell_counts(tmp_path, ending):
    rows = {"text": [" Ann\r\nmet Bob ", "  Al"], "gold": [[(1, 4, "PER"), (10, 13, "PER")], [(2, 4, "PER")]]}
    rows["pred"] = [[("Ann", "PER"), ("Bob", "PER")], [("Al", "PER")]]
    pd.DataFrame(rows).to_csv(tmp_path / "t.csv", lineterminator=ending)
    assert clean(span_f1(tmp_path / "t.csv", match="text")) == (3, 3, 3)
    (tmp_path / "typed.csv").write_text("id, text, entities\n1, Ann,\"[[0, 3, 'PER']]\"\n")
    assert clean(span_f1(tmp_path / "typed.csv", [{"text": "Ann", "spans": [(0, 3, "PER")]}])) == (1, 1, 1)


@pytest.mark.parametrize(
    ("layout", "container"),
    [("objects", "jsonl"), ("objects", "parquet"), ("spacy", "json"), ("pipeline", "jsonl")],
)
@pytest.mark.parametrize("empty", [0, 1])
def test_a_folder_in_which_a_file_has_no_entity(tmp_path, layout, container, empty):
    parts = [PREDICTED[:15], PREDICTED[15:]]
    parts[empty] = [each._replace(spans=[]) for each in parts[empty]]
    for name, part in zip("ab", parts, strict=True):
        save(tmp_path / name, part, layout, container)
    assert counts(span_f1(tmp_path, PLAIN_GOLD)) == exact_counts(GOLD, parts[0] + parts[1])


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ({"entities": [{"text": "Ann", "type": "PER"}]}, {"entities": "parse error"}),
        ({"entities": {"PER": ["Ann"]}}, {"entities": {"PER": "Bob"}}),
        ({"PER": ["Ann"], "LOC": ["Oslo"]}, {"PER": ["Ann"], "LOC": "Oslo"}),
    ],
)
def test_a_record_of_another_shape_is_named(tmp_path, usual, odd):
    usual, odd = (
        {"entities": each["entities"] | {"LOC": ["Rome"]}} if "PER" in each.get("entities", ()) else each
        for each in (usual, odd)
    )
    with pytest.raises(InputError, match=r"line 2: .* unlike the other rows"):
        span_f1(json_lines(tmp_path / "p.jsonl", [usual, odd, usual]), [ANN] * 3, match="text")


def test_keys_that_could_be_types_are_refused():
    rows = [{"name": ["Ann"], "category": ["Books"], "brand": ["Acme"]}]
    with pytest.raises(InputError, match="could be an entity's keys, or types"):
        span_f1(rows, rows, match="text")


def test_ids_of_tags_beside_their_tokens_offsets_are_not_passed_off_as_entities():
    found, gold = (
        [{"labels": labels, "starts": [0, 4, 7], "ends": [3, 6, 8]}] for labels in ([1, 0, 0], [1, 2, 0])
    )
    assert "may be tokens" in span_f1(found, gold).warnings[0]


def test_word_pieces_without_offsets(tmp_path):
    pieces = [("B-LOC", 4, "New"), ("I-LOC", 5, "Yo"), ("I-LOC", 6, "##rk")]
    rows = [
        [{"entity": tag, "index": at, "word": word, "start": None, "end": None} for tag, at, word in pieces],
        [],
    ]
    assert clean(
        span_f1(json_lines(tmp_path / "p.jsonl", rows), [[("New York", "LOC")], []], match="text")
    ) == (1, 1, 1)


def test_an_empty_list_beside_a_copy_of_the_truth_is_doubted():
    rows = [{"text": each.text, "ents": [], "spans": objects(each)} for each in GOLD]
    (doubt,) = span_f1(rows, PLAIN_GOLD).doubts
    assert (doubt.name, doubt.remedy) == ("unused-column", "--column prediction=ents")


def test_keys_of_other_names_are_asked_for():
    rows = [{"text": each.text, "spans": objects(each, label="kind")} for each in PREDICTED]
    with pytest.raises(InputError, match=r"among 'kind'. Name it with --column type=NAME"):
        span_f1(rows, PLAIN_GOLD)
    rows = [{"text": each.text, "found": objects(each, "a", "z", "kind")} for each in PREDICTED]
    with pytest.raises(InputError, match="start=NAME,end=NAME,type=NAME"):
        span_f1(rows, PLAIN_GOLD)
    assert counts(span_f1(rows, PLAIN_GOLD, column={"start": "a", "end": "z", "type": "kind"})) == RIGHT
    rows = [[(9, a, b, kind) for a, b, kind in each.spans] for each in PREDICTED]
    with pytest.raises(InputError, match="more than two whole numbers"):
        span_f1(rows, PLAIN_GOLD)
    assert counts(span_f1(rows, PLAIN_GOLD, column={"start": "2", "end": "3"})) == RIGHT


@pytest.mark.parametrize("kind", ["X", "B", "I-ORG", "S"])
def test_a_type_that_looks_like_a_tag(kind):
    rows = [{"spans": [{"start": 0, "end": 3, "label": kind}, {"start": 4, "end": 5, "label": "E"}]}]
    assert counts(span_f1(rows, rows, match="offsets" if "-" in kind else None)) == (2, 2, 2)


def test_types_that_are_ids_take_names(tmp_path):
    rows = [{"text": ANN["text"], "entities": [[0, 3, 1], [8, 11, 0]]}]
    assert [doubt.name for doubt in span_f1(rows, [ANN]).doubts] == ["class-names"]
    assert counts(span_f1(rows, [ANN], classes=["LOC", "PER"])) == (2, 2, 1)
    assert counts(span_f1(rows, [ANN], tag_map={"1": "PER", "0": "PER"})) == (2, 2, 2)
    features = {
        "spans": {"_type": "Sequence", "feature": {"label": {"_type": "ClassLabel", "names": ["LOC", "PER"]}}}
    }
    table = pa.table({"spans": [{"start": [0, 8], "end": [3, 11], "label": [1, 0]}]})
    pq.write_table(
        table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})}),
        tmp_path / "p.parquet",
    )
    assert counts(span_f1(tmp_path / "p.parquet", [ANN])) == (2, 2, 1)


def test_tags_beside_offsets_are_still_scored_as_tags():
    rows = [{"tags": ["B-PER", "O", "O"], "pred_tags": ["B-PER", "O", "B-PER"], "entities": ANN["entities"]}]
    assert counts(result := span_f1(rows)) == (1, 2, 1)
    assert "token_accuracy" in result.metrics
    assert counts(span_f1(rows, rows, match="offsets")) == (2, 2, 2)
    with pytest.raises(InputError, match="--ends concerns entities' offsets"):
        span_f1(rows, ends="inclusive")
    with pytest.raises(InputError, match="--scheme concerns tags"):
        span_f1([ANN], [ANN], scheme="bio")


def test_offsets_beside_types_that_all_look_like_tags_are_doubted():
    found, gold = ([{"spans": [{"start": start, "end": start + 3, "label": "B-PER"}]}] for start in (0, 8))
    as_tags = span_f1(found, gold, column={"prediction": "spans.label"})
    assert {doubt.name for doubt in as_tags.doubts} == {"offsets"}
    assert counts(span_f1(found, gold, match="offsets")) == (1, 1, 0)


def test_word_pieces_are_joined():
    text = "Annie Lee Bo met Al"
    pieces = [
        ("B-PER", 1, 0, 3),
        ("I-PER", 2, 3, 5),
        ("I-PER", 3, 6, 9),
        ("B-PER", 4, 10, 12),
        ("O", 5, 13, 16),
        ("I-PER", 6, 17, 19),
    ]
    found = [
        [
            {
                "entity": tag,
                "score": np.float32(1),
                "index": at,
                "word": "##" * (a == 3) + text[a:b],
                "start": a,
                "end": b,
            }
            for tag, at, a, b in pieces
        ]
    ]
    gold = [{"text": text, "entities": [(0, 9, "PER"), (10, 12, "PER"), (17, 19, "PER")]}]
    assert clean(span_f1(found, gold)) == (3, 3, 3)
    strings = [{"entities": [("Annie Lee", "PER"), ("Bo", "PER"), ("Al", "LOC")]}]
    assert clean(span_f1(found, strings, match="text")) == (3, 3, 2)


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
def test_a_row_for_each_entity(tmp_path, ending):
    paths = [tmp_path / f"{name}.{ending}" for name in "pg"]
    for path, rows in zip(paths, map(entity_rows, (PREDICTED, GOLD)), strict=True):
        if ending == "jsonl":
            json_lines(path, rows.to_dict("records"))
        else:
            getattr(rows, f"to_{ending}")(path)
    both = span_f1(*paths, batch_size=4)
    assert (
        clean(span_f1(paths[0], PLAIN_GOLD))
        == clean(span_f1(PLAIN_PREDICTED, paths[1]))
        == clean(both)
        == RIGHT
    )
    assert "have no row in" in both.warnings[0]
    assert both.fingerprint == span_f1(paths[1], paths[1]).fingerprint


def test_rows_of_entities_with_their_whole_text():
    exploded = pd.DataFrame(
        [{"text": each.text, **own} for each in PREDICTED for own in objects(each) or [{}]]
    )
    assert clean(span_f1(exploded, PLAIN_GOLD)) == clean(span_f1(exploded.dropna(), PLAIN_GOLD)) == RIGHT
    with pytest.raises(InputError, match="--column id=NAME"):
        span_f1(entity_rows(PREDICTED).rename(columns={"doc_id": "report"}), PLAIN_GOLD)


def test_one_text_alone(tmp_path):
    gold = max(GOLD, key=lambda each: len(each.spans))
    (tmp_path / "doc.json").write_text(json.dumps(RECORDS["spacy"](gold)))
    right, found = (len(set(gold.spans)), 1, 1), gold._replace(spans=gold.spans[:1])
    assert counts(span_f1(RECORDS["pipeline"](found), tmp_path / "doc.json")) == right
    assert counts(span_f1(RECORDS["spacy"](found), brat(tmp_path / "g", [gold]) / f"{gold.id}.ann")) == right


STRINGS = {
    "objects": lambda pairs: {"entities": [{"text": text, "type": kind} for text, kind in pairs]},
    "entity": lambda pairs: {"output": [{"entity": text, "category": kind} for text, kind in pairs]},
    "wrong offsets": lambda pairs: {
        "entities": [{"text": text, "label": kind, "start": 900, "end": -1} for text, kind in pairs]
    },
    "pairs": lambda pairs: {"entities": pairs},
    "bare": lambda pairs: pairs,
    "by type": lambda pairs: {
        "entities": {kind: [text for text, own in pairs if own == kind] for _, kind in pairs}
    },
    "types as keys": lambda pairs: {kind: [text for text, own in pairs if own == kind] for _, kind in pairs},
}


@pytest.mark.parametrize("layout", STRINGS)
def test_strings_without_offsets(tmp_path, layout):
    rows = [STRINGS[layout]([(each.text[a:b], kind) for a, b, kind in set(each.spans)]) for each in PREDICTED]
    for found in (rows, json_lines(tmp_path / "p.jsonl", rows)):
        assert clean(span_f1(found, PLAIN_GOLD, match="text")) == string_counts(GOLD, PREDICTED)
        if layout not in ("wrong offsets", "types as keys"):
            with pytest.raises(InputError, match="pass --match text"):
                span_f1(found, PLAIN_GOLD)


def test_types_that_are_named_as_keys_are():
    rows = [{"entities": {"name": ["Ann", "Bob"], "category": ["cat"]}}]
    assert [row["name"] for row in span_f1(rows, rows, match="text").per_class] == ["category", "name"]


def test_tags_against_entities(tmp_path):
    (path := tmp_path / "gold.conll").write_text("Zoë B-PER\nLee I-PER\nin O\nOslo B-LOC\n\nHi O\n", "utf-8")
    spans = [
        {"text": "Zoë Lee in Oslo", "entities": [(0, 7, "PER"), (11, 15, "ORG")]},
        {"text": "Hi", "entities": []},
    ]
    assert clean(span_f1(spans, path)) == clean(span_f1(path, spans)) == (2, 2, 1)
    table = [
        {"tokens": ["Zoë", "Lee", "in", "Oslo"], "ner_tags": [1, 2, 0, 3]},
        {"tokens": ["Hi"], "ner_tags": [0]},
    ]
    for gold in (path, table):
        strings = [[("Oslo", "LOC"), ("Zoë", "PER")], []]
        assert clean(span_f1(strings, gold, match="text", classes=["O", "B-PER", "I-PER", "B-LOC"])) == (
            2,
            2,
            1,
        )
    assert clean(span_f1(spans, path, tag_map="LOC=ignore")) == (1, 2, 1)
    with pytest.raises(InputError, match="nothing shows what those count"):
        span_f1([each["entities"] for each in spans], path)
    with pytest.raises(InputError, match="both sides hold tags"):
        span_f1(path, path, match="text")


@pytest.mark.parametrize(
    ("entities", "message"),
    [
        ([[0, 3, "PER"], [4, 7]], "expected 3 values"),
        ([{"start": 0, "end": 3, "label": "PER"}, {"start": 4, "label": "PER"}], "has no end"),
        ([{"start": 0.5, "end": 3, "label": "PER"}], "has the start 0.5"),
        ([{"start": "zero", "end": 3, "label": "PER"}], "has the start 'zero'"),
        ([{"start": 0, "end": 10**18, "label": "PER"}], "expected a whole number"),
        ([{"start": 0, "end": 3, "label": "PER"}, {"start": 4, "end": 7, "label": None}], "has no type"),
    ],
)
def test_a_bad_entity_is_named_with_its_line(tmp_path, entities, message):
    path = json_lines(tmp_path / "p.jsonl", [ANN | {"entities": []}, ANN | {"entities": entities}])
    with pytest.raises(InputError, match=f"p.jsonl, line 2: .*{message}"):
        span_f1(path, [ANN, ANN])


def test_label_studio_holds_both_sides():
    tasks = [task(a) | task(b, "predictions") for a, b in zip(GOLD, PREDICTED, strict=True)]
    for each in tasks:
        each["annotations"][0] |= {"created_at": "today", "prediction": each["predictions"][0]}
        each["annotations"].insert(0, {"was_cancelled": True, "result": []})
    assert counts(span_f1(tasks, match="text")) == string_counts(GOLD, PREDICTED, list)
    extra = [
        tasks[0] | {"id": 0, "annotations": []},
        tasks[1] | {"id": 2, "annotations": tasks[1]["annotations"][:1]},
    ]
    result = span_f1(extra + tasks)
    assert (clean(result), result.counts["skipped"], result.counts["sentences"]) == (RIGHT, 2, len(GOLD))


@pytest.mark.parametrize("predictions", [[], [{"result": []}]])
def test_label_studio_without_a_predicted_entity(tmp_path, predictions):
    path = json_lines(tmp_path / "tasks.jsonl", [task(each) | {"predictions": predictions} for each in GOLD])
    assert counts(span_f1(path)) == counts(span_f1(path, PLAIN_GOLD)) == (RIGHT[0], 0, 0)


def test_one_of_several_annotators_and_models_is_chosen():
    tasks = [
        task(a)
        | {"annotations": [{"completed_by": who, "result": results(each)} for who, each in ((4, a), (9, b))]}
        | {
            "predictions": [
                {"model_version": name, "result": results(each)} for name, each in (("Old", b), ("New", a))
            ]
        }
        for a, b in zip(GOLD, PREDICTED, strict=True)
    ]
    with pytest.raises(
        InputError, match=r"2 predictions. Choose with --read model=first or last, or one of 'Old', 'New'"
    ):
        span_f1(tasks)
    assert counts(span_f1(tasks, read={"model": "Old", "annotator": "4"})) == RIGHT
    assert counts(span_f1(tasks, read={"model": "last", "annotator": "last"})) == (
        RIGHT[1],
        RIGHT[0],
        RIGHT[2],
    )
    with pytest.raises(InputError, match="--read annotator=5: no task"):
        span_f1(tasks, read={"model": "first", "annotator": "5"})
    for each in tasks:
        each["annotations"][0]["ground_truth"] = True
    assert counts(span_f1(tasks, read={"model": "first"})) == RIGHT


def test_a_region_with_two_labels_is_two_entities():
    rows = [{"label": [{"start": 0, "end": 3, "labels": ["PER", "ORG"]}]}]
    assert counts(span_f1(rows, [ANN])) == (2, 2, 1)


@pytest.mark.parametrize("layout", ["prodigy", "doccano", "label studio", "training pairs", "pipeline"])
def test_a_damaged_file_is_scored_or_refused(tmp_path, layout):
    path, refused = save(tmp_path / "p", PREDICTED[:4], layout, "jsonl"), 0
    for content in damaged_copies(path.read_bytes(), 60, b'[]{},:"019 -nx\n'):
        path.write_bytes(content)
        try:
            assert 0 <= span_f1(path, PLAIN_GOLD[:4], partial=True).metrics["f1"] <= 1
        except InputError:
            refused += 1
    assert refused > 20
