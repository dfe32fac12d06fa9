"""Which records are scored, and how the two sides' are paired."""

import pytest

from evalcli import InputError, compare, span_f1
from tests.tasks.entity_oracles import RECORDS, corpus, counts, entity_rows, exact_counts

GOLD, PREDICTED = corpus()
RIGHT = exact_counts(GOLD, PREDICTED)


def rows(documents, layout="objects"):
    return list(map(RECORDS[layout], documents))


def pairing(result):
    return next(each.value for each in result.run.reading if each.subject == "pairing")


@pytest.mark.parametrize(
    ("ours", "theirs", "way"),
    [
        ("objects", "doccano 1.0", "by id"),
        ("without text", "objects", "by id"),
        ("spacy", "objects", "by text"),
        ("objects", "training pairs", "by text"),
        ("prodigy", "prodigy", "by text"),
    ],
)
def test_records_in_another_order(ours, theirs, way):
    result = span_f1(rows(PREDICTED[::-1], ours), rows(GOLD, theirs), batch_size=4)
    assert (counts(result), pairing(result), result.doubts) == (RIGHT, way, [])


def test_the_labels_ids_name_records_that_are_paired_by_text():
    renumbered = [each._replace(id=1000 + at) for at, each in enumerate(PREDICTED[::-1])]
    expected = span_f1(rows(PREDICTED), rows(GOLD))
    for found in (rows(renumbered), rows(renumbered, "spacy")):
        result = span_f1(found, rows(GOLD))
        assert (result.tables, result.id_fingerprint) == (expected.tables, expected.id_fingerprint)
    with pytest.raises(InputError, match="have no partner"):
        span_f1(rows(renumbered), rows(GOLD), column={"id": "id"})


def test_a_text_that_repeats_is_paired_in_order():
    twice = [[GOLD[1], *side, side[1]._replace(spans=[])] for side in (GOLD, PREDICTED)]
    result = span_f1(rows(twice[1][2:-1] + twice[1][:2] + twice[1][-1:], "spacy"), rows(twice[0], "spacy"))
    swapped = [twice[1][2], twice[1][1], twice[1][0], *twice[1][3:]]
    assert counts(result) == exact_counts(twice[0], swapped)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("objects", r"row 3 and labels, row 3 hold different texts, from character \d+ on"),
        ("spacy", "1 of the 30 texts in predictions are not in labels, the first at predictions, row 3"),
    ],
)
def test_texts_that_differ_are_refused(layout, message):
    changed = [*PREDICTED[:3], PREDICTED[3]._replace(text=PREDICTED[3].text + "."), *PREDICTED[4:]]
    with pytest.raises(InputError, match=f"{message}.*--column text=none"):
        span_f1(rows(changed, layout), rows(GOLD))
    assert counts(span_f1(rows(changed, layout), rows(GOLD), column={"text": "none"})) == RIGHT


@pytest.mark.parametrize("layout", ["objects", "spacy", "pipeline"])
def test_a_missing_record_is_refused(layout):
    with pytest.raises(InputError, match=r"no partner|are not in|has 29 rows"):
        span_f1(rows(PREDICTED[1:], layout), rows(GOLD))


def test_a_pipeline_in_another_order_is_doubted():
    texts = ["Ann met Bob", "Tom saw Eve", "Sue and Kim"]
    gold = [{"text": text, "entities": [(0, 3, "PER")]} for text in texts]
    found = [[{"entity_group": "PER", "word": text[:3].lower(), "start": 0, "end": 3}] for text in texts]
    assert span_f1(found, gold).doubts == []
    assert [doubt.name for doubt in span_f1(found[::-1], gold).doubts] == ["span-text"]


@pytest.mark.parametrize("layout", ["spacy", "pipeline"])
@pytest.mark.parametrize("predicts_all", [True, False])
def test_only_accepted_records_count(layout, predicts_all):
    gold, kept = rows(GOLD, "prodigy"), [at for at in range(len(GOLD)) if at % 4]
    for at in range(0, len(gold), 4):
        gold[at]["answer"] = ["reject", "ignore"][at % 8 > 0]
    found = PREDICTED if predicts_all else [PREDICTED[at] for at in kept]
    result = span_f1(rows(found[::-1] if layout == "spacy" else found, layout), gold, batch_size=3)
    assert counts(result) == exact_counts(*([side[at] for at in kept] for side in (GOLD, PREDICTED)))
    assert (result.counts["skipped"], result.counts["sentences"]) == (8, 22)


def test_an_answer_that_is_not_prodigys_skips_nothing():
    gold = [row | {"answer": "reject" if at else "Paris"} for at, row in enumerate(rows(GOLD))]
    assert counts(span_f1(rows(PREDICTED), gold)) == RIGHT


def test_a_rejected_span_is_no_entity():
    spans = [{"start": 0, "end": 3, "label": "PER", "answer": answer} for answer in ("reject", "accept")]
    assert counts(span_f1([{"spans": spans[:1]}, {"spans": spans}], [{"spans": spans[1:]}] * 2)) == (2, 1, 1)


def test_listed_ids_where_only_the_labels_have_any_and_some_are_rejected():
    gold = [row | {"answer": "reject" if at in (0, 5) else "accept"} for at, row in enumerate(rows(GOLD))]
    result = span_f1(rows(PREDICTED[::-1], "spacy"), gold, ids=[each.id for each in GOLD[5:20]], strict=True)
    assert (counts(result), result.counts["skipped"]) == (exact_counts(GOLD[6:20], PREDICTED[6:20]), 1)


def test_models_in_different_orders_are_compared_by_text():
    turned = rows(PREDICTED[::-1], "spacy"), rows(PREDICTED[9:] + PREDICTED[:9], "spacy")
    assert compare("span-f1", *turned, rows(GOLD, "spacy"), resamples=20).metrics["f1"] == 0


def test_a_task_of_json_min_that_was_never_annotated_is_skipped():
    gold = [row | {"annotation_id": 1} for row in rows(GOLD, "label studio min")]
    gold[0] = {"id": GOLD[0].id, "text": GOLD[0].text}
    assert counts(span_f1(rows(PREDICTED), gold)) == exact_counts(GOLD[1:], PREDICTED[1:])


def test_doccanos_annotators_are_not_united_unasked():
    gold = [
        {
            "annotations": [
                {"start_offset": user, "end_offset": 5, "label": "X", "user": user} for user in (1, 2)
            ]
        }
    ]
    with pytest.raises(InputError, match="by the users 1, 2"):
        span_f1([[(1, 5, "X")]], gold)
    found = [counts(span_f1([[(1, 5, "X")]], gold, read={"annotator": who})) for who in ("1", "2", "all")]
    assert found == [(1, 1, 1), (1, 1, 0), (2, 1, 1)]


def test_rows_of_entities_need_a_key_that_both_sides_have():
    table = entity_rows(PREDICTED)
    with pytest.raises(InputError, match="its documents have no order"):
        span_f1(table, rows(GOLD, "pipeline"))
    by_pmid = [entity_rows(side).rename(columns={"doc_id": "pmid"}) for side in (PREDICTED, GOLD)]
    assert counts(span_f1(*by_pmid, column={"id": "pmid"})) == RIGHT
    whole = table.assign(text=table["doc_id"].map({each.id: each.text for each in GOLD}))
    assert counts(span_f1(whole, rows(GOLD, "spacy"))) == RIGHT
    (doubt,) = span_f1(table.assign(sent_id=range(len(table))), rows(GOLD)).doubts
    assert "differ in 'sent_id'" in doubt.message


def test_listed_ids_and_repeats():
    listed = [each.id for each in GOLD[5:20]]
    result = span_f1(rows(PREDICTED[3:]), rows(GOLD), ids=listed)
    assert counts(result) == exact_counts(GOLD[5:20], PREDICTED[5:20])
    twice = rows([*PREDICTED, PREDICTED[1]][::-1], "spacy"), rows([*GOLD, GOLD[1]])
    result = span_f1(*twice, on_duplicate="first")
    assert (counts(result), result.counts["duplicates"]) == (RIGHT, 1)
