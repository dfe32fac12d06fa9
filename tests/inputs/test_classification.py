"""The layouts in which classifiers' output is saved."""

import json

import numpy as np
import pandas as pd
import pytest

import evalcli
from tests.classifier import (
    CLASSES,
    EXPECTED,
    IDS,
    LABEL_NAMES,
    LABELS,
    LOGITS,
    NAMES,
    PREDICTED,
    PREDICTED_NAMES,
    PROBS,
    RANKED,
    RANKED_NAMES,
    RANKED_PROBS,
    ROWS,
    SHUFFLE,
    Saver,
    frame,
    scored,
    wide,
)

NAMED = {"classes": NAMES}
BEST = PROBS.max(1)


@pytest.fixture
def save(tmp_path):
    return Saver(tmp_path)


def numbered(pattern, first=0):
    return [pattern.format(first + index) for index in range(CLASSES)]


def named(pattern):
    return [pattern.format(name) for name in NAMES]


def places(pattern, values):
    return {pattern.format(place + 1): values[:, place] for place in range(values.shape[1])}


PAIRS = [
    [{"label": name, "score": score} for name, score in zip(names, scores, strict=True)]
    for names, scores in zip(RANKED_NAMES.tolist(), RANKED_PROBS.tolist(), strict=True)
]
LAYOUTS = {
    "lists": (frame(id=IDS, logits=LOGITS, label=LABELS), {}),
    "arrays in cells": (pd.DataFrame({"logits": list(LOGITS), "label": LABELS}), {}),
    "leading axis": (frame(logits=LOGITS[:, None], label=LABELS[:, None]), {}),
    "trailing axis": (frame(logits=LOGITS[..., None], label=LABELS), {}),
    "Trainer.predict": (frame(predictions=LOGITS, label_ids=LABELS), {}),
    "a split's name first": (frame(val_preds=LOGITS, val_targets=LABELS), {}),
    "Spark ML": (frame(features=-PROBS, label=LABELS * 1.0, rawPrediction=LOGITS, probability=PROBS), {}),
    "names": (frame(y_true=LABEL_NAMES, y_pred=PREDICTED_NAMES), {}),
    "names against ids": (frame(y_test=LABEL_NAMES, y_pred=PREDICTED), NAMED),
    "categoricals": (
        frame(**{"True Label": LABEL_NAMES, "Predicted": PREDICTED_NAMES}).astype("category"),
        {},
    ),
    "nullable integers": (frame(actual=LABELS, predicted=PREDICTED).astype("Int8"), {}),
    "floats": (frame(target=LABELS * 1.0, prediction=PREDICTED * 1.0), {}),
    "codes": (frame(label=LABELS * 1000 + 10**7, prediction=PREDICTED * 1000 + 10**7), {}),
    "LABEL_3": (frame(label=LABELS, pred=[f"LABEL_{index}" for index in PREDICTED]), {}),
    "digits as text": (frame(label=LABELS.astype(str), logits=LOGITS), {}),
    "one-hot": (frame(label=np.eye(CLASSES)[LABELS], logits=LOGITS), {}),
    "dummies": (pd.get_dummies(frame(label=LABEL_NAMES, logits=LOGITS), columns=["label"]), NAMED),
    "class and confidence": (frame(label=LABELS, pred_label=PREDICTED, pred_prob=BEST, pred_score=BEST), {}),
    "other scores beside": (frame(label=LABELS, pred=PREDICTED, model_score=BEST, human_score=BEST), {}),
    "free text beside": (frame(text=['a, "b"\nc;d\te'] * ROWS, label=LABELS, prediction=PREDICTED), {}),
    "images beside": (frame(image=[{"bytes": "x", "path": None}] * ROWS, label=LABELS, logits=LOGITS), {}),
    "numbers as names": (frame(label=LABELS + 10, logits=LOGITS), {"classes": numbered("{}", 10)}),
    "repeating index": (frame(logits=LOGITS, label=LABELS).set_axis(np.arange(ROWS) % 8), {}),
    "wide, sorted as text": (wide(numbered("prob_{}"), label=LABELS).sort_index(axis=1), {}),
    "wide, from 1": (wide(numbered("p{}", 1), label=LABELS + 1), {}),
    "wide, y_prob": (wide(numbered("y_prob_{}"), y_true=LABELS), {}),
    "wide, polars": (wide(numbered("column_{}"), LOGITS, label=LABELS), {}),
    "wide, suffix": (wide(named("{}_prob"), label=LABEL_NAMES), {}),
    "wide, counted suffix": (wide(numbered("class_{}_prob"), label=LABELS), {}),
    "wide, in capitals": (wide([name.upper() for name in named("prob {}")], label=LABEL_NAMES), {}),
    "wide, brackets": (wide(named("P({})"), label=LABEL_NAMES), {}),
    "wide, bare names": (wide(NAMES, label=LABEL_NAMES, loss=BEST), {}),
    "wide, bare probabilities": (wide(NAMES, label=LABELS), {}),
    "wide, reordered by names": (wide(NAMES, LOGITS, label=LABELS, loss=BEST).sort_index(axis=1), NAMED),
    "wide, by pattern": (wide(named("a_{}_z"), label=LABEL_NAMES), {"column": {"scores": "a_*_z"}}),
    "wide, with the class": (wide(numbered("pred_{}"), label=LABELS, pred_label=PREDICTED), {}),
    "wide, every column": (
        wide(NAMES, LOGITS, id=np.arange(ROWS), label=LABELS),
        {"column": {"scores": "*"}},
    ),
    "wide, with a remark": (wide(numbered("pred_{}"), label=LABELS, pred_reason="looks so"), {}),
    "wide, with the maximum": (wide(named("prob_{}"), label=LABELS, prob_max=BEST), {}),
    "wide, with the label's": (wide(numbered("prob_{}"), label=LABELS, prob_true=BEST), {}),
    "a dict of scores": (
        frame(label=LABEL_NAMES, probs=[dict(zip(NAMES, row, strict=True)) for row in PROBS.tolist()]),
        {},
    ),
    "ranked ids": (frame(label=LABELS, top5=RANKED), {"ranked": True}),
    "ranked names": (frame(label=LABEL_NAMES, predictions=RANKED_NAMES), {}),
    "torch.topk": (frame(label=LABELS, indices=RANKED, scores=RANKED_PROBS), {}),
    "zero-shot pipeline": (frame(gold=LABEL_NAMES, labels=RANKED_NAMES, scores=RANKED_PROBS), {}),
    "pipeline": (frame(label=LABEL_NAMES, preds=pd.Series(PAIRS)), {}),
    "pipeline, top 1": (frame(label=LABEL_NAMES, pred=[pairs[0] for pairs in PAIRS]), {}),
    "a column a place": (
        frame(label=LABEL_NAMES, **places("top_{}", RANKED_NAMES), **places("prob_{}", RANKED_PROBS)),
        {},
    ),
    "pred_1, pred_2": (frame(label=LABELS, **places("pred_{}", RANKED)), {"ranked": True}),
}


@pytest.mark.parametrize("ending", ["parquet", "csv", "jsonl"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_layout(save, name, ending):
    table, settings = LAYOUTS[name]
    result = evalcli.accuracy(save.table(table, ending), **settings)
    assert scored(result) == EXPECTED
    assert result.counts.get("correct_top5") in (None, (LABELS[:, None] == RANKED).sum())
    assert not result.warnings


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (frame(label=LABELS, logits=LOGITS, probs=PROBS), "'logits', 'probs' could each be the scores"),
        (frame(label=LABELS, top5=RANKED), "--ranked.*--no-ranked"),
        (frame(label=LABELS, **places("pred_{}", RANKED)), "--ranked.*--column prediction=NAME"),
        (frame(label=LABEL_NAMES, logits=LOGITS), "row 0: the label 'dog' is a name.*--classes"),
        (wide(NAMES, LOGITS, label=LABELS), "no scores column"),
    ],
)
def test_what_is_ambiguous_is_asked(save, table, message):
    with pytest.raises(evalcli.InputError, match=message):
        evalcli.accuracy(save.table(table))


@pytest.mark.parametrize("cell", ["#DIV/0!", "NA", "12%"])
@pytest.mark.parametrize(("name", "label"), [("prob_{}", "{}"), ("kind{}", "kind{}")])
def test_a_word_among_the_scores_does_not_drop_its_class(save, cell, name, label):
    table = wide(numbered(name), label=list(map(label.format, LABELS % 3))).astype(object)
    table.loc[30, column := name.format(1)] = cell
    with pytest.raises(evalcli.InputError, match=f"line 32: column '{column}' holds the text '{cell}'"):
        evalcli.accuracy(save.table(table, "csv"))


@pytest.mark.parametrize(
    ("predicted", "warning"),
    [
        (["LABEL_0", "LABEL_1"], "No predicted name is among the labels"),
        (["Cat.", "dog"], "'Cat.', 'cat' differ only"),
    ],
)
def test_names_that_cannot_match_get_a_warning(predicted, warning):
    assert warning in evalcli.accuracy(predicted, ["cat", "dog"]).warnings[0]


def test_labels_that_could_be_ids_or_names_get_a_warning():
    result = evalcli.accuracy(LOGITS, LABELS, classes=sorted(numbered("{}")))
    assert scored(result) == EXPECTED
    assert "read as ids" in result.warnings[0]


def test_rs_missing_label(save):
    path = save.text('"","label","pred"\n"1",0,0\n"2",NA,1\n"3",1,0\n', "csv")
    assert scored(evalcli.accuracy(path, on_invalid="skip")) == (1, 2)


def test_a_column_for_each_class_on_both_sides():
    labels = pd.get_dummies(LABEL_NAMES, dtype=int).assign(image_id=IDS).iloc[SHUFFLE]
    assert scored(evalcli.accuracy(wide(NAMES, image_id=IDS), labels)) == EXPECTED


def test_an_archive_names_its_own_classes(save):
    result = evalcli.accuracy(save.archive(probs=PROBS, labels=LABEL_NAMES, class_names=NAMES, epoch=3))
    assert scored(result) == EXPECTED
    assert [row["name"] for row in result.per_class] == NAMES


def test_a_leading_axis_of_size_1_is_dropped(save):
    assert scored(evalcli.accuracy(save.array(LOGITS[None]), save.array(LABELS))) == EXPECTED
    assert scored(evalcli.accuracy(save.archive(arr_0=LOGITS[None]), LABELS)) == EXPECTED
    assert scored(evalcli.accuracy(LOGITS, LABELS[None])) == EXPECTED


@pytest.mark.parametrize("shape", [(CLASSES,), (1, CLASSES)])
def test_a_file_for_each_sample_is_joined_by_its_name(tmp_path, shape):
    for row, logits in enumerate(LOGITS):
        np.save(tmp_path / f"s{row}.npy", logits.reshape(shape))
    labels = frame(id=[f"s{row}" for row in range(ROWS)], label=LABELS).iloc[SHUFFLE]
    assert scored(evalcli.accuracy(tmp_path, labels)) == EXPECTED
    assert scored(evalcli.accuracy(tmp_path, LABELS)) == EXPECTED


POSITIVE, CHANCE = LABELS > 5, PROBS[:, 6:].sum(1)


@pytest.mark.parametrize(
    ("table", "settings", "threshold"),
    [
        (frame(label=POSITIVE, prob=CHANCE), {}, 0.5),
        (frame(label=POSITIVE * 1, prob_1=CHANCE), {}, 0.5),
        (frame(label=POSITIVE * 1, y_pred=CHANCE[:, None]), {"decision_threshold": 0.3}, 0.3),
        (frame(label=POSITIVE * 1.0, logit=np.log(CHANCE / (1 - CHANCE))), {"decision_threshold": 0}, 0.5),
        (frame(label=np.where(POSITIVE, "spam", "ham"), score=CHANCE), {"classes": ["ham", "spam"]}, 0.5),
        (frame(label=POSITIVE * 1, prob_positive=CHANCE, prob_negative=1 - CHANCE), {}, 0.5),
        (frame(label=POSITIVE * 2 - 1, pred=(CHANCE > 0.5) * 2 - 1), {}, 0.5),
    ],
)
def test_binary(save, table, settings, threshold):
    result = evalcli.accuracy(save.table(table, "csv"), **settings)
    assert scored(result) == (((threshold < CHANCE) == POSITIVE).sum(), ROWS)


def test_a_confidence_taken_for_a_probability_gets_a_warning():
    table = frame(label=POSITIVE, guess=CHANCE > 0.5, score=np.maximum(CHANCE, 1 - CHANCE))
    assert "--column prediction=NAME" in evalcli.accuracy(table.drop(columns="guess")).warnings[0]


def test_one_logit_a_row_needs_a_threshold():
    with pytest.raises(evalcli.InputError, match="--decision-threshold"):
        evalcli.accuracy(LOGITS[:, 0], POSITIVE)


LENGTHS = np.array([10, 0, 3, 1, 7, 10, 2, 9])
REAL = np.arange(10) < LENGTHS[:, None]
BY_TOKEN = int((PREDICTED == LABELS)[REAL.ravel()].sum()), int(LENGTHS.sum())


def ragged(values):
    return pd.Series(
        [
            row[:length]
            for row, length in zip(values.reshape(8, 10, *values.shape[1:]).tolist(), LENGTHS, strict=True)
        ]
    )


def test_padded_sequences(save):
    logits = save.array(np.where(REAL[..., None], LOGITS.reshape(8, 10, CLASSES), np.nan))
    labels = LABELS.reshape(8, 10)
    assert scored(evalcli.accuracy(logits, labels, lengths=save.array(LENGTHS))) == BY_TOKEN
    assert scored(evalcli.accuracy(logits, np.where(REAL, labels, -100))) == BY_TOKEN


@pytest.mark.parametrize("ending", ["parquet", "jsonl", "csv"])
@pytest.mark.parametrize(
    "columns",
    [
        {"logits": LOGITS, "labels": LABELS},
        {"predictions": PREDICTED, "labels": LABELS},
        {"tokens": IDS, "pred_tags": PREDICTED_NAMES, "pos_tags": LABEL_NAMES},
    ],
    ids=["scores", "ids", "names"],
)
def test_ragged_sequences(save, columns, ending):
    table = pd.DataFrame({name: ragged(values) for name, values in columns.items()})
    assert scored(evalcli.accuracy(save.table(table, ending))) == BY_TOKEN


def test_sequences_that_begin_with_many_of_one_token(save):
    rows = [{"tags": ["X"], "pred": ["X"]}] * 50 + [{"tags": ["X", "Y"], "pred": ["X", "X"]}]
    assert scored(evalcli.accuracy(save.text("\n".join(map(json.dumps, rows)), "jsonl"))) == (51, 52)


TAGGED = "The DET DET\ndog NOUN VERB\nbarks VERB VERB\n\n# SYM SYM\nNA NOUN X\n"


@pytest.mark.parametrize("ending", ["conll", "txt", "tsv"])
def test_parts_of_speech_in_conll(save, ending):
    result = evalcli.accuracy(save.text(TAGGED.replace(" ", "\t" if ending == "tsv" else " "), ending))
    assert scored(result) == (3, 5)
    assert {row["name"]: row["support"] for row in result.per_class if row["support"]} == {
        "DET": 1,
        "NOUN": 2,
        "VERB": 1,
        "SYM": 1,
    }


def test_conllu_against_json_lines(save):
    words = [("The", "DET"), ("dog", "NOUN")]
    gold = "# text = The dog\n" + "".join(
        f"{number}\t{word}\t_\t{tag}\t_\t_\t0\troot\t_\t_\n" for number, (word, tag) in enumerate(words, 1)
    )
    predictions = save.text('{"pred": ["DET", "VERB"]}\n', "jsonl")
    assert scored(evalcli.accuracy(predictions, save.text(gold, "conllu"))) == (1, 2)
