"""Every way to save a multi-label classifier's rows gives the figures of the plain matrices."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import evalcli
from tests.tasks.accuracy import oracles
from tests.tasks.accuracy.oracles import SEEDS, assert_close

NAMES = np.array(["toxic", "hate speech", "spam", "adult"])
RNG = np.random.default_rng(0)
TRUE = RNG.random((40, 4)) < 0.4
SCORES = np.round(RNG.beta(1 + 2 * TRUE, 2), 3)
PREDICTED = SCORES > 0.5
EXPECTED = oracles.of_sets(TRUE, PREDICTED, None)


def names(flags):
    return [NAMES[row].tolist() for row in flags]


def ids(flags):
    return [np.flatnonzero(row).tolist() for row in flags]


def joined(mark, parts=names):
    return lambda flags, key: {key: [mark.join(map(str, row)) for row in parts(flags)]}


def wide(pattern):
    return lambda flags, key: {
        pattern.format(key=key, name=NAMES[at]): flags[:, at] * 1 for at in (2, 0, 3, 1)
    }


SETS = {
    "flags": lambda flags, key: {key: (flags * 1).tolist()},
    "spelt flags": lambda flags, key: {key: [" ".join(map(str, row)) for row in flags * 1]},
    "ids": lambda flags, key: {key: ids(flags)},
    "padded ids": lambda flags, key: {key: [row + [-100] * (4 - len(row)) for row in ids(flags)]},
    "names": lambda flags, key: {key: names(flags)},
    "bars": joined("|"),
    "commas": joined(", "),
    "semicolons": joined(";"),
    "spaced ids": joined(" ", ids),
    "ids with commas": joined(",", ids),
    "tuples": lambda flags, key: {key: [str(tuple(row)) for row in names(flags)]},
    "sets": lambda flags, key: {key: [str(set(NAMES[row])) for row in flags]},
    "prefixed columns": wide("{key}_{name}"),
    "columns": wide("{name}"),
}


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, columns, shuffled=False):
    table = pd.DataFrame(columns).rename_axis("id").reset_index()
    table = table.sample(frac=1, random_state=0) if shuffled else table
    if name.endswith(".jsonl"):
        table.to_json(name, orient="records", lines=True)
    else:
        (table.to_csv if name.endswith(".csv") else table.to_parquet)(name, index=False)
    return name


def score(*inputs, **given):
    return evalcli.accuracy(*inputs, **{"multi_label": True, "strict": True} | given)


@given(
    SEEDS,
    st.sampled_from(list(SETS)),
    st.sampled_from(list(SETS)),
    st.sampled_from([".csv", ".jsonl", ".parquet"]),
)
@settings(max_examples=150)
def test_any_two_forms_with_the_classes_listed(seed, first, second, ending):
    rng = np.random.default_rng(seed)
    true, predicted = rng.random((2, rng.integers(12, 50), 4)) < rng.uniform(0.15, 0.6)
    paths = (
        save(f"p{ending}", SETS[first](predicted, "pred")),
        save(f"l{ending}", SETS[second](true, "label"), True),
    )
    result = score(*paths, classes=NAMES.tolist(), batch_size=int(rng.integers(1, 30)), strict=False)
    assert_close(result.metrics, oracles.of_sets(true, predicted, None))
    assert [row["support"] for row in result.per_class] == true.sum(axis=0).tolist()


@pytest.mark.parametrize("form", SETS)
def test_one_form_without_a_list_of_classes(form):
    sides = SETS[form](PREDICTED, "pred"), SETS[form](TRUE, "label")
    inputs = (
        [save("both.csv", sides[0] | sides[1])] if form != "columns" else map(save, ("p.csv", "l.csv"), sides)
    )
    assert_close(score(*inputs).metrics, EXPECTED)


SCORED = {
    "suffixed": {f"{name}_prob": SCORES[:, at] for at, name in enumerate(NAMES)},
    "named": dict(zip(np.char.upper(NAMES), SCORES.T, strict=True)),
    "pipeline": {
        "output": [[{"label": NAMES[at], "score": row[at]} for at in np.argsort(-row)] for row in SCORES]
    },
}


@pytest.mark.parametrize("form", ["names", "bars", "prefixed columns", "columns"])
@pytest.mark.parametrize("scores", SCORED)
def test_scores_that_name_their_classes(scores, form):
    result = score(
        save("p.parquet", SCORED[scores]), save("l.csv", SETS[form](TRUE, "label"), True), auc=True
    )
    assert_close(result.metrics, EXPECTED | oracles.one_vs_rest(TRUE, SCORES, None)[0])


def test_one_table_with_a_column_of_each_kind_for_each_class():
    table = SETS["columns"](TRUE, "") | SCORED["suffixed"] | {"text": ["some words"] * 40}
    assert_close(score(save("both.csv", table)).metrics, EXPECTED)


def test_classes_below_the_threshold_may_be_left_out_of_a_list():
    listed = [[each for each in row if each["score"] > 0.2] for row in SCORED["pipeline"]["output"]]
    path = save("both.jsonl", {"output": listed, "labels": names(TRUE)})
    assert_close(score(path).metrics, EXPECTED)
    with pytest.raises(evalcli.InputError, match="--auc needs all"):
        score(path, auc=True)


def test_the_fingerprint_is_that_of_the_labels_in_any_form():
    results = [
        score(SCORES, save("l.csv", form(TRUE, "label")), classes=NAMES.tolist()) for form in SETS.values()
    ]
    assert len({result.fingerprint for result in results}) == 1


def test_a_class_may_be_named_as_the_labels_are():
    columns = ["target", "y", "answer", "other"]
    assert_close(score(*(pd.DataFrame(own, columns=columns) for own in (SCORES, TRUE * 1))).metrics, EXPECTED)


def test_two_ids_with_a_comma_are_no_decimal():
    Path("both.csv").write_text('id,label,pred\na,"1,0","1,10"\nb,10,10\nc,,1\n')
    assert [(row["name"], row["support"], row["predicted"]) for row in score("both.csv").per_class] == [
        ("0", 1, 0),
        ("1", 1, 2),
        ("10", 1, 2),
    ]


def test_spaces_are_a_question_unless_the_classes_answer_it():
    path = save("both.csv", {"label": ["haze road", "haze"], "pred": ["road", "haze"]})
    with pytest.raises(evalcli.InputError, match="more than one way"):
        score(path)
    for answer in ({"classes": ["haze", "road"]}, {"read": {"joined": "space"}}):
        assert score(path, **answer).metrics["micro_f1"] == 0.8


def test_null_and_ignored_rows():
    rows = [[1, 0], None, [-100, -100], [1, 1], [0, 0]]
    Path("l.jsonl").write_text("".join(json.dumps({"labels": row}) + "\n" for row in rows))
    with pytest.raises(evalcli.InputError, match="line 2: the labels are null"):
        score(np.full((5, 2), 0.9), "l.jsonl")
    counts = score(np.full((5, 2), 0.9), "l.jsonl", on_invalid="skip").counts
    assert counts == {"total": 3, "correct_subsets": 1, "ignored": 1, "skipped": 1}


def changed(values, value):
    values = values.astype(type(value))
    values[30, 1] = value
    return values


@pytest.mark.parametrize(
    ("predictions", "labels", "message"),
    [
        (SCORES, changed(TRUE, 2), "row 30: found 2; expected 0 or 1"),
        (SCORES, changed(TRUE, 0.5), "row 30: found 0.5"),
        (SCORES, changed(TRUE, np.nan), "row 30: found a missing value"),
        (SCORES, changed(TRUE, -100), "row 30: found -100"),
        (SCORES, 2 * TRUE - 1, "found -1"),
        (changed(SCORES, np.nan), TRUE, "row 30: a score is NaN"),
        (SCORES[:, :3], TRUE, "3 classes, but .* 0 or 1 for 4"),
        (SCORES, names(TRUE), "is a name, not a class id"),
        (SCORES, [[4], [0, 1]] * 20, "the label is 4"),
        (SCORES, [[2], [3, 3]] * 20, "listed twice"),
        (SCORES, np.array([[2, 0, 0], [1, 3, 0]] * 20), "4 classes, but .* 0 or 1 for 3"),
        (SCORES[:, 0], TRUE, "one score a row"),
        (SCORES.reshape(40, 2, 2), TRUE, "several axes"),
        (pd.DataFrame(SCORES, columns=NAMES), pd.DataFrame(TRUE, columns=[*NAMES[:3], "x"]), "not in both"),
    ],
)
def test_bad_rows_are_named(predictions, labels, message):
    with pytest.raises(evalcli.InputError, match=message):
        score(predictions, labels)


def test_predicted_sets_have_nothing_to_rank():
    with pytest.raises(evalcli.InputError, match="--auc needs a score for each class"):
        score(PREDICTED, TRUE, auc=True)


@pytest.mark.parametrize("scored", [False, True])
@pytest.mark.parametrize("form", SETS)
def test_without_the_flag_it_is_named(form, scored):
    predictions = {"scores": SCORES.tolist()} if scored else SETS[form](PREDICTED, "pred")
    try:
        result = evalcli.accuracy(
            save("p.parquet", predictions), save("l.parquet", SETS[form](TRUE, "label")), on_invalid="skip"
        )
        said = " ".join(doubt.remedy for doubt in result.doubts)
    except evalcli.InputError as error:
        said = str(error)
    assert "--multi-label" in said


@pytest.mark.parametrize(
    "classes",
    [
        ["tench, Tinca tinca", "crane, bird", "goldfish"],
        ["sea", "lion", "sea lion"],
        ["a|x", "a|y", "b|x", "b|y"],
        ["(0, 10]", "(10, 20]", "(20, 30]"],
        ["Portland, OR", "Portland, ME", "Salem, OR", "Salem, ME", "Boston"],
    ],
)
def test_names_with_marks_in_them_are_no_doubt(classes):
    assert evalcli.accuracy(classes * 9, classes * 9).doubts == []


def test_tokens_of_a_large_vocabulary_are_no_doubt():
    tokens = np.random.default_rng(0).permutation(800).reshape(50, 16)
    assert evalcli.accuracy(tokens, tokens).doubts == []


def test_sets_and_sparse_matrices_in_memory():
    assert_close(
        score([set(row) for row in names(PREDICTED)], pd.Series(map(set, names(TRUE)))).metrics, EXPECTED
    )
    assert_close(score(SCORES, sparse.csr_matrix(TRUE * 1)).metrics, EXPECTED)


def test_codes_with_points_and_empty_names():
    table = {"label": ["401.9;250.00", "401.9"], "pred": [["250.00"], [""]]}
    assert [(row["name"], row["correct"]) for row in score(table).per_class] == [("250.00", 1), ("401.9", 0)]


def test_a_line_of_text_for_each_row():
    for name, lines in (("p.txt", "0,2\n1\n0,1,2\n"), ("l.txt", "0,2\n2\n1,2\n")):
        Path(name).write_text(lines)
    with pytest.raises(evalcli.InputError, match="--read delimiter=tab"):
        score("p.txt", "l.txt")
    assert score("p.txt", "l.txt", read={"delimiter": "tab", "header": "no"}).metrics["micro_f1"] == 8 / 11


@pytest.mark.parametrize("unknown", [np.nan, -100, "?"])
def test_a_class_with_unknown_labels_is_not_lost(unknown):
    labels = pd.DataFrame(TRUE * 1, columns=NAMES).assign(spam=[unknown] * 30 + [1] * 10)
    with pytest.raises(evalcli.InputError, match=r"expected 0 or 1|not taken for classes"):
        score(save("p.csv", pd.DataFrame(SCORES, columns=NAMES)), save("l.csv", labels))


def test_a_list_of_thresholds_needs_one_order():
    scores, labels = pd.DataFrame(SCORES, columns=NAMES), pd.DataFrame(TRUE * 1, columns=NAMES)
    thresholds = pd.Series([0.2, 0.4, 0.6, 0.8], NAMES)
    with pytest.raises(evalcli.InputError, match="more than one order"):
        score(scores, labels[NAMES[::-1]], decision_threshold=thresholds.tolist())
    result = score(scores, labels[NAMES[::-1]], decision_threshold=thresholds[[*NAMES[1:], NAMES[0]]])
    assert_close(result.metrics, oracles.of_sets(TRUE, thresholds.to_numpy() < SCORES, None))


def doubts_of(*inputs):
    return [doubt.name for doubt in score(*inputs, strict=False).doubts]


def test_other_readings_are_doubts():
    assert doubts_of({"scores": SCORES, "label": TRUE, "prediction": SCORES > 0.3}) == ["own-prediction"]
    assert doubts_of({"label": [["a", "b"], ["a"]], "pred": ["a+b", "a"]}) == ["class-names"]
    for name, flags in (("p.csv", PREDICTED), ("l.csv", TRUE)):
        pd.DataFrame(flags[:, :2] * 1).to_csv(name, index=False)
    assert doubts_of("p.csv", "l.csv") == ["header"]


def test_classes_in_another_order_are_a_doubt_and_a_weak_model_is_none():
    rng = np.random.default_rng(0)
    true = rng.random((400, 5)) < 0.3
    predicted = true ^ (rng.random(true.shape) < 0.15)
    assert doubts_of(predicted[:, [1, 0, 2, 3, 4]], true) == ["class-order"]
    assert doubts_of(ids(predicted), [[each + 1 for each in row] for row in ids(true)]) == ["class-order"]
    assert doubts_of(predicted, true) == doubts_of(predicted[::-1], true) == []


def test_models_with_other_classes_are_not_compared_in_silence():
    labels, stray = names(TRUE), [["other"], *names(PREDICTED)[1:]]
    result = evalcli.compare("accuracy", names(PREDICTED), stray, labels, multi_label=True, resamples=20)
    assert [doubt.name for doubt in result.doubts] == ["unlike-settings"]
