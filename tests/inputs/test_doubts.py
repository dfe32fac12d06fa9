"""Files whose columns are named as one thing and hold another."""

import numpy as np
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
    PROBS,
    RANKED,
    RANKED_PROBS,
    ROWS,
    SHUFFLE,
    Saver,
    frame,
    scored,
    wide,
)

TRUTH = LABELS % 2
POSITIVE = np.random.default_rng(2).beta(2 + 2 * TRUTH, 4 - 2 * TRUTH)
GUESS = (POSITIVE > 0.5).astype(int)
RIGHT = int((GUESS == TRUTH).sum()), ROWS


@pytest.fixture
def save(tmp_path):
    return Saver(tmp_path)


def test_a_confidence_is_not_taken_for_the_probability_of_class_1(save):
    confidence = np.maximum(POSITIVE, 1 - POSITIVE)
    path = save.table(frame(label=TRUTH, verdict=GUESS, score=confidence), "csv", index=False)
    with pytest.raises(evalcli.InputError, match="among 'verdict', pass --column prediction=NAME"):
        evalcli.accuracy(path)
    assert scored(evalcli.accuracy(path, column={"prediction": "verdict"})) == RIGHT
    assert scored(evalcli.accuracy(path, decision_threshold=0.5)) == (TRUTH.sum(), ROWS)
    assert "all 0.5 or more" in evalcli.accuracy(confidence, TRUTH).warnings[0]


def test_probabilities_sorted_by_score_raise_no_doubt():
    table = frame(label=TRUTH, group=LABELS > 5, score=POSITIVE).loc[np.repeat(np.argsort(-POSITIVE), 10)]
    result = evalcli.accuracy(table.reset_index(drop=True))
    assert (scored(result), result.warnings) == ((10 * RIGHT[0], 10 * ROWS), [])


def test_ranked_scores_are_not_taken_for_classes_in_order():
    assert scored(evalcli.accuracy(frame(label=LABELS, top_classes=RANKED, scores=RANKED_PROBS))) == EXPECTED
    listed = frame(label=LABELS, species=RANKED, scores=RANKED_PROBS)
    with pytest.raises(evalcli.InputError, match="--column prediction=species --ranked"):
        evalcli.accuracy(listed)
    assert scored(evalcli.accuracy(listed, column={"prediction": "species"}, ranked=True)) == EXPECTED
    places = {f"class_{place + 1}": RANKED[:, place] for place in range(5)}
    table = wide([f"score_{place + 1}" for place in range(5)], RANKED_PROBS, label=LABELS, **places)
    with pytest.raises(evalcli.InputError, match="--column prediction=class_1;"):
        evalcli.accuracy(table)
    assert scored(evalcli.accuracy(table, column={"prediction": "class_1"})) == EXPECTED


def test_two_models_are_not_two_classes():
    table = frame(label=TRUTH, prob_forest=POSITIVE, prob_boost=POSITIVE * 0.9)
    with pytest.raises(evalcli.InputError, match="two models"):
        evalcli.accuracy(table)
    assert scored(evalcli.accuracy(table, column={"scores": "prob_forest"})) == RIGHT
    assert scored(evalcli.accuracy(frame(label=TRUTH, prob_ham=1 - POSITIVE, prob_spam=POSITIVE))) == RIGHT


@pytest.mark.parametrize(
    ("which", "matrix"), [("first", np.c_[SHUFFLE, PROBS]), ("last", np.c_[PROBS, LABELS])]
)
def test_ids_and_labels_are_not_one_more_class(save, which, matrix):
    np.savetxt(path := save.path("csv"), matrix, delimiter=",")
    with pytest.raises(evalcli.InputError, match=f"{which} column holds whole numbers"):
        evalcli.accuracy(path, LABELS)
    result = evalcli.accuracy(path, LABELS, column={"scores": "array"})
    assert scored(result) == ((matrix.argmax(1) == LABELS).sum(), ROWS)


@pytest.mark.parametrize("labels", [LABELS, LABEL_NAMES], ids=["ids", "names"])
def test_labels_beside_the_predictions_are_held_against_the_given_ones(labels):
    truth = frame(id=IDS, label=labels).iloc[SHUFFLE].reset_index(drop=True)
    same = evalcli.accuracy(frame(id=IDS, label=labels, logits=LOGITS), truth, classes=NAMES)
    assert (scored(same), same.warnings) == (EXPECTED, [])
    stale = labels.copy()
    stale[[3, 7]] = labels[0]
    result = evalcli.accuracy(frame(id=IDS, label=stale, logits=LOGITS), truth, classes=NAMES)
    assert scored(result) == EXPECTED
    assert f"disagrees with --labels in 2 of {ROWS} rows, first in row 3" in result.warnings[0]


def test_classes_in_another_order_are_named_but_a_bad_model_is_not():
    (warning,) = evalcli.accuracy(LABELS, LABELS + 1).warnings
    assert f"{ROWS} of {ROWS} rows would be right in another order" in warning
    for bad in (np.zeros(ROWS, int), np.random.default_rng(0).integers(CLASSES, size=ROWS)):
        assert evalcli.accuracy(bad, LABELS).warnings == []
    assert evalcli.accuracy(np.arange(ROWS), np.arange(ROWS) + 1).warnings == []


@pytest.mark.parametrize("spelling", ["val/{}.jpg", "{}.JPEG"])
@pytest.mark.parametrize(
    "theirs", [np.arange(ROWS), [f"{row}.png" for row in range(ROWS)]], ids=["numbers", "files"]
)
def test_ids_spelt_in_two_ways_are_joined(spelling, theirs):
    predictions = frame(photo=[spelling.format(row) for row in range(ROWS)], pred=PREDICTED)
    truth = frame(image=theirs, label=LABELS)
    assert scored(evalcli.accuracy(predictions, truth)) == EXPECTED
    assert scored(evalcli.accuracy(predictions.iloc[SHUFFLE].reset_index(drop=True), truth)) == EXPECTED


@pytest.mark.parametrize(
    ("others", "column", "expected"),
    [({"verdict": GUESS}, {"prediction": "verdict"}, RIGHT), ({"prob": POSITIVE}, {"scores": "prob"}, RIGHT)],
)
def test_the_truth_is_not_scored_against_itself(others, column, expected):
    predictions, truth = frame(id=IDS, label=TRUTH, **others), frame(id=IDS, label=TRUTH)
    with pytest.raises(evalcli.InputError, match="'label' equals the labels in every row"):
        evalcli.accuracy(predictions, truth)
    assert scored(evalcli.accuracy(predictions, truth, column=column)) == expected
    assert scored(evalcli.accuracy(predictions, truth, column={"prediction": "label"})) == (ROWS, ROWS)
    assert "equals the labels" in evalcli.accuracy(predictions[:5], truth[:5]).warnings[0]
    assert scored(evalcli.accuracy(predictions.assign(label=GUESS), truth)) == RIGHT


def test_a_column_named_as_the_truth_is_no_prediction():
    assert scored(evalcli.accuracy(frame(y_true=TRUTH, prob=POSITIVE), TRUTH)) == RIGHT


def test_a_saved_prediction_that_the_scores_contradict_gets_a_warning():
    both = frame(label=TRUTH, prob_0=1 - POSITIVE, prob_1=POSITIVE)
    assert evalcli.accuracy(both.assign(pred=GUESS)).warnings == []
    result = evalcli.accuracy(both.assign(pred=(POSITIVE > 0.2).astype(int)))
    assert scored(result) == RIGHT
    assert "--column prediction=pred" in result.warnings[0]
    assert evalcli.accuracy(frame(label=LABELS, logits=LOGITS, pred=PREDICTED)).warnings == []
    assert (
        "not always their best"
        in evalcli.accuracy(frame(label=LABELS, logits=LOGITS, pred=LABELS)).warnings[0]
    )


def test_ranks_saved_as_floats_get_a_warning(save):
    ranks = save.array(np.argsort(-LOGITS).astype(float))
    assert "--ranked" in evalcli.accuracy(ranks, LABELS).warnings[0]
    assert scored(evalcli.accuracy(ranks, LABELS, ranked=True)) == EXPECTED


def test_multi_label_rows_get_a_warning():
    assert "multi-label" in evalcli.accuracy((LOGITS > 0).astype(int), (LOGITS > 0.5).astype(int)).warnings[0]


def test_one_hot_rows_stay_one_hot_when_one_is_blank():
    predictions, truth = np.eye(CLASSES)[PREDICTED], np.eye(CLASSES, dtype=int)[LABELS]
    truth[0] = 0
    with pytest.raises(evalcli.InputError, match="row 0: the label is missing"):
        evalcli.accuracy(predictions, truth)
    result = evalcli.accuracy(predictions, truth, on_invalid="skip")
    assert scored(result) == ((PREDICTED == LABELS)[1:].sum(), ROWS - 1)


@pytest.mark.parametrize(("label", "name"), [("cafe\u0301", "caf\xe9"), ("caf\xe9", "cafe\u0301")])
def test_accents_match_however_they_are_stored(label, name):
    labels = np.array(["tea", label])[TRUTH]
    assert scored(evalcli.accuracy(GUESS, labels, classes=["tea", name])) == RIGHT
    assert (
        scored(evalcli.accuracy(frame(label=labels, prob_tea=1 - POSITIVE, **{f"prob_{name}": POSITIVE})))
        == RIGHT
    )
