import csv
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from seqeval import scheme as seqeval_schemes
from seqeval.metrics import classification_report

import evalcli
from evalcli import InputError, span_f1
from tests.contract.cases_tagging import NAMES, conll, sentences
from tests.damage import damaged_copies
from tests.tasks.tag_oracles import SHAPES, encode, random_spans, tag_names


def score(gold, predicted, **settings):
    return span_f1([predicted.split()], [gold.split()], **settings)


def counts(result, prefix=""):
    return tuple(result.counts[prefix + name] for name in ("gold", "predicted", "correct"))


def scheme_of(result):
    return result.tables["readings"][1]["reading"].removeprefix("strict ").lower()


def figures(result):
    return result.metrics, result.counts, result.per_class, result.tables, result.fingerprint


@pytest.mark.parametrize(
    ("gold", "predicted", "lenient", "strict"),
    [
        ("B-X I-X", "I-X I-X", (1, 1, 1), (1, 0, 0)),
        ("B-X E-X B-X E-X", "B-X I-X I-X E-X", (2, 1, 0), (2, 1, 0)),
        ("U-X U-X", "B-X L-X", (2, 1, 0), (2, 1, 0)),
        ("B-X M-X E-X", "B-X I-X L-X", (1, 1, 1), (1, 1, 1)),
        ("B-ARGM-LOC", "B-LOC", (1, 1, 0), (1, 1, 0)),
        ("B I O B", "B I O I", (2, 2, 2), (2, 1, 1)),
        ("O O", "O O", (0, 0, 0), (0, 0, 0)),
    ],
)
def test_small_cases(gold, predicted, lenient, strict):
    result = score(gold, predicted)
    assert (counts(result), counts(result, "strict_")) == (lenient, strict)
    assert result.metrics["strict_f1"] == (2 * strict[2] / (strict[0] + strict[1]) if strict[2] else 0)


def test_parts_of_speech_point_to_accuracy(tmp_path):
    (tmp_path / "pos.conll").write_text("Dogs NOUN NOUN\nrun VERB VERB\n")
    with pytest.raises(InputError, match=r"line 1: 'NOUN' is not an entity tag.*evalcli accuracy"):
        span_f1(tmp_path / "pos.conll")


def test_bare_types_are_read_with_the_io_scheme():
    assert counts(score("PER PER O LOC", "PER PER O PER", scheme="io")) == (2, 2, 1)


def test_an_invalid_true_tag_is_a_warning_with_its_line(tmp_path):
    path = tmp_path / "tags.conll"
    path.write_text("# text = x\n" + "".join(f"w {tag} {tag}\n" for tag in ["B-PER", "L-PER", "O", "B-MISC"]))
    result = span_f1(path)
    assert (scheme_of(result), result.counts["invalid_gold"]) == ("bilou", 1)
    assert f"'B-MISC' at {path}, line 5." in result.warnings[0]


def test_the_warning_names_the_first_fault_whatever_the_batches():
    gold = [["B-X"]] * 30 + [["O", "I-X"], ["B-X"], ["I-X"]]
    warnings = [span_f1(gold, gold, batch_size=size, workers=2).warnings for size in (1, 4, 100)]
    assert warnings[0] == warnings[1] == warnings[2]
    assert "row 30, position 1" in warnings[0][0]


def test_a_scheme_is_asked_for_only_where_the_readings_differ():
    with pytest.raises(InputError, match="--scheme bio or --scheme iob1"):
        score("B-X O I-Y", "B-X O O")
    assert counts(score("B-X O I-Y", "B-X O O", scheme="iob1"), "strict_") == (1, 0, 0)
    assert scheme_of(score("I-X O I-X", "I-X O O")) == "io"
    assert scheme_of(score("S-X O", "S-X O")) == "bioes"


def test_true_tags_outside_the_given_scheme_are_refused():
    with pytest.raises(InputError, match="position 1: the tag 'E-X' does not belong to --scheme bio"):
        score("B-X E-X", "O O", scheme="bio")


def test_predictions_in_another_scheme_or_with_other_types_are_warned_of():
    assert "B- tags, which IO lacks" in score("I-X I-X", "B-X I-X").warnings[0]
    assert "no type in common" in score("B-PER", "B-person").warnings[0]


@pytest.mark.parametrize("scheme", SHAPES)
def test_every_scheme_is_worked_out_and_gives_back_its_spans(scheme):
    rng = np.random.default_rng(0)
    spans = [[random_spans(rng, 8, ["X", "Y"]) for _ in range(60)] for _ in range(2)]
    if scheme == "io":  # it cannot part neighbours of one type
        spans = [[row[::2] for row in side] for side in spans]
    gold, predicted = ([encode(row, 8, scheme) for row in side] for side in spans)
    result = span_f1(predicted, gold, batch_size=1)
    shared = sum(len(set(true) & set(guess)) for true, guess in zip(*spans, strict=True))
    assert scheme_of(result) == scheme
    assert counts(result) == counts(result, "strict_") == (*(sum(map(len, side)) for side in spans), shared)
    assert result.counts["invalid_gold"] == result.counts["invalid_predicted"] == 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("scheme", "theirs"), [("bio", "IOB2"), ("bioes", "IOBES"), ("bilou", "BILOU"), ("ioe2", "IOE2")]
)
def test_random_tags_score_as_in_seqeval(scheme, theirs, seed):
    rng = np.random.default_rng(seed)
    names = tag_names(scheme, ["X", "Y", "A-B"])
    gold = [rng.choice(names, length).tolist() for length in rng.integers(1, 12, 150)]
    predicted = [[tag if rng.random() < 0.7 else str(rng.choice(names)) for tag in row] for row in gold]
    result = span_f1(predicted, gold, scheme=scheme)
    strict = classification_report(
        gold, predicted, output_dict=True, mode="strict", scheme=getattr(seqeval_schemes, theirs)
    )
    assert result.metrics["strict_f1"] == pytest.approx(strict["micro avg"]["f1-score"])
    assert result.metrics["strict_macro_f1"] == pytest.approx(strict["macro avg"]["f1-score"])
    if scheme == "bilou":  # seqeval's lenient reading does not know L and U
        return
    lenient = classification_report(gold, predicted, output_dict=True)
    macro = {name: result.metrics[f"macro_{name}"] for name in ("precision", "recall", "f1")}
    for name, row in [
        ("micro avg", result.metrics),
        ("macro avg", macro),
        *((r["name"], r) for r in result.per_class),
    ]:
        expected = [lenient[name][key] for key in ("precision", "recall", "f1-score")]
        assert [row["precision"], row["recall"], row["f1"]] == pytest.approx(expected)


def test_errors_are_counted_and_listed_with_their_text(tmp_path):
    lines = [
        "Ada B-PER B-LOC",
        "in O O",
        "New B-LOC O",
        "York I-LOC B-LOC",
        "",
        "Bo B-PER O",
        "=1 O B-ORG",
        "Al B-PER B-PER",
    ]
    (tmp_path / "tags.conll").write_text("\n".join(lines))
    result = span_f1(tmp_path / "tags.conll", output=tmp_path / "errors.parquet")
    rows = pq.read_table(tmp_path / "errors.parquet").to_pydict()
    assert rows["kind"] == ["wrong_type", "wrong_boundary", "missed", "spurious"]
    assert [result.counts[kind] for kind in rows["kind"]] == [1, 1, 1, 1]
    assert (rows["id"], rows["line"]) == ([0, 0, 1, 1], [1, 3, 6, 7])
    assert (rows["gold_text"], rows["predicted_text"]) == (
        ["Ada", "New York", "Bo", ""],
        ["Ada", "York", "", "=1"],
    )
    assert (rows["gold_start"], rows["gold_stop"]) == ([0, 2, 0, -1], [1, 4, 1, -1])
    (confusion,) = result.tables["confusions"]
    assert (confusion["label_name"], confusion["prediction_name"], confusion["count"]) == ("PER", "LOC", 1)
    assert result.tables["worst_sentences"][0] == {"id": 0, "tokens": 4, "errors": 2}


def test_a_perfect_tagger_lists_no_errors(tmp_path):
    score("B-X", "B-X", output=tmp_path / "errors.csv")
    with open(tmp_path / "errors.csv") as file:
        assert [row[:2] for row in csv.reader(file)] == [["id", "kind"]]


def test_every_format_gives_the_same_figures_and_fingerprint(tmp_path):
    rows = [{name: row[name] for name in ("tokens", "label", "prediction")} for row in sentences(0)]
    expected = figures(span_f1([row["prediction"] for row in rows], [row["label"] for row in rows]))
    numbered = [
        {name: [NAMES.index(tag) for tag in row[name]] for name in ("label", "prediction")} for row in rows
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "names.parquet")
    pq.write_table(pa.Table.from_pylist(numbered), tmp_path / "ids.parquet")
    (tmp_path / "names.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for name, padding in (("label", -100), ("prediction", 3)):
        np.save(
            tmp_path / name, [[padding, *row[name]] + [padding] * (12 - len(row[name])) for row in numbered]
        )
        blocks = (
            "".join(f"{a}\t{b}\n" for a, b in zip(row["tokens"], row[name], strict=True)) for row in rows
        )
        (tmp_path / f"{name}.conll").write_text("\n".join(blocks))
        (tmp_path / f"{name}.txt").write_text("".join(" ".join(row[name]) + "\n" for row in rows))
    tokens = pd.DataFrame(rows).explode(list(rows[0])).rename_axis("Sentence #").reset_index()
    tokens.to_parquet(tmp_path / "tokens.parquet")
    tokens.to_csv(tmp_path / "tokens.tsv", sep="\t", index=False)
    tokens["Sentence #"] = tokens["Sentence #"].drop_duplicates()
    tokens.to_csv(tmp_path / "tokens.csv", index=False)
    (tmp_path / "sheet.csv").write_text((tmp_path / "label.conll").read_text().replace("\t", ";"))
    for predictions, labels, classes in [
        ("tokens.parquet", None, None),
        ("tokens.tsv", None, None),
        ("tokens.csv", None, None),
        ("prediction.txt", "label.txt", None),
        ("prediction.txt", "sheet.csv", None),
        ("names.parquet", None, None),
        ("names.jsonl", None, None),
        ("ids.parquet", None, NAMES),
        ("prediction.npy", "label.npy", NAMES),
        ("ids.parquet", "label.npy", NAMES),
        ("prediction.conll", "label.conll", None),
        ("ids.parquet", "label.conll", NAMES),
    ]:
        result = span_f1(tmp_path / predictions, labels and tmp_path / labels, classes=classes)
        assert figures(result) == expected, (predictions, labels)


@pytest.mark.parametrize("batch_size", [1, 9])
def test_a_row_for_each_token_is_grouped_by_sentence(batch_size):
    table = {
        "sentence_id": [7, 7, 3, 5],
        "site": ["day", "day", "night", "day"],
        "label": ["O", "B-X", "B-X", "B-Y"],
        "prediction": ["O", "B-X", "I-X", "O"],
    }
    result = span_f1(table, by="site", batch_size=batch_size)
    assert counts(result) == (3, 2, 2)
    assert [(part.value, counts(part)) for part in result.slices] == [
        ("day", (2, 1, 1)),
        ("night", (1, 1, 1)),
    ]
    with pytest.raises(InputError, match="repeat an earlier id"):
        span_f1(table | {"sentence_id": [7, 3, 7, 5]})


@pytest.mark.parametrize("delimiter", [" ", "\t", ";"])
def test_a_damaged_conll_file_gives_a_result_or_an_input_error(tmp_path, delimiter):
    path = tmp_path / "tags.conll"
    conll(sentences(0)[:6], path)
    content = b"# sent_id = 1\n" + path.read_bytes().replace(b" ", delimiter.encode())
    outcomes = set()
    for damaged in damaged_copies(content, 120, b' \t\n\r#-"1O;'):
        path.write_bytes(damaged)
        try:
            assert span_f1(path, output=tmp_path / "errors.jsonl").counts["tokens"] <= damaged.count(b"w") + 9
            outcomes.add("result")
        except InputError as error:
            outcomes.add(type(error))
    assert outcomes == {"result", InputError}


def test_the_fingerprint_follows_the_true_tags_alone():
    same = score("B-X O", "O O").fingerprint
    assert score("B-X O", "B-Y O").fingerprint == same
    assert same not in {score(gold, gold).fingerprint for gold in ("O B-X", "B-Y O", "B-X O O", "B-X B-X")}


def test_states_that_saw_other_types_and_schemes_merge_into_the_whole(tmp_path):
    whole = {
        "id": ["a", "b", "c"],
        "label": [["I-X", "O"], ["I-Y", "B-Y"], ["I-Z"]],
        "prediction": [["I-X", "B-X"], ["I-Y", "I-Y"], ["I-X"]],
    }
    for name, part in (("first", slice(1)), ("second", slice(1, 3))):
        span_f1({key: column[part] for key, column in whole.items()}, save_state=tmp_path / name)
    merged = evalcli.merge(tmp_path / "second", tmp_path / "first")
    assert scheme_of(merged) == "iob1"
    assert figures(merged) == figures(span_f1(whole))


@pytest.mark.parametrize(
    ("predicted", "gold", "settings", "message"),
    [
        ([["O"]], [["O", "O"]], {}, "has 1 predictions, but labels, row 0 has 2 labels"),
        ([[0, 0]], [[0]], {"classes": ["O"]}, "has 2 predictions"),
        ([["O"], None], [["O"], ["O"]], {}, "row 1: the predictions are null"),
        ([["O", None]], [["O", "O"]], {}, "row 0, position 1: the tag is missing"),
        ([[0, 1]], [[0, 1]], {}, "is an id.*--classes"),
        ([[0, 3]], [[0, 1]], {"classes": ["O", "B-X"]}, "position 1: the prediction is 3"),
        ([[-100]], [[0]], {"classes": ["O"]}, "the prediction is -100"),
        ([[0]], [[-1]], {"classes": ["O"]}, "--ignore-index -1"),
        ([[0]], [[-100]], {"classes": ["O"]}, "nothing to score"),
        (np.zeros((2, 3, 4)), np.zeros((2, 3)), {}, "evalcli viterbi"),
        ({"prediction": [["O"]]}, None, {}, "--labels"),
    ],
)
def test_bad_input(predicted, gold, settings, message):
    with pytest.raises(InputError, match=message):
        span_f1(predicted, gold, **settings)


@pytest.mark.parametrize("name", ["drexel_cci", "flytxt", "mic-cis.txt", "sjtu_adapt.txt", "uh_ritual"])
def test_wnut17_submissions(data, name):
    folder = data / "tagging/wnut17"
    expected = json.loads((folder / "expected.json").read_text())["systems"][f"submissions/{name}"]
    result = span_f1(folder / "submissions" / name, folder / "emerging.test.annotated")
    assert round(100 * result.metrics["f1"], 2) == expected["published_f1_percent"]
    for prefix, reading in (("", expected["default"]), ("strict_", expected["strict_iob2"])):
        assert counts(result, prefix) == tuple(
            reading["micro"][key] for key in ("gold", "predicted", "correct")
        )
        assert result.metrics[f"{prefix}f1"] == pytest.approx(reading["micro"]["f1"])
        assert result.metrics[f"{prefix}macro_f1"] == pytest.approx(reading["macro_f1"])
    for row in result.per_class:
        theirs = expected["default"]["per_type"][row["name"]]
        assert {key: row[key] for key in theirs} == pytest.approx(theirs)
    assert result.metrics["token_accuracy"] == pytest.approx(expected["token_accuracy"])
    assert result.counts["differing_tokens"] == (1283 if name == "mic-cis.txt" else 0)
    errors = expected["nervaluate"]["strict"]
    assert result.counts["wrong_type"] + result.counts["wrong_boundary"] == errors["incorrect"]
    assert (result.counts["missed"], result.counts["spurious"]) == (errors["missed"], errors["spurious"])


@pytest.mark.parametrize(
    ("path", "scheme"), [("wikigold/wikigold.conll.txt", "io"), ("uner-en-pud/en_pud-ud-test.iob2", "bio")]
)
def test_gold_files_against_themselves(data, path, scheme):
    path = data / "tagging" / path
    expected = json.loads(path.with_name("expected.json").read_text())
    result = span_f1(path, path)
    assert {row["name"]: row["correct"] for row in result.per_class} == expected["entities_default"]
    assert (result.counts["sentences"], result.counts["tokens"]) == (
        expected["sentences"],
        expected["tokens"],
    )
    assert (scheme_of(result), result.metrics["strict_f1"], result.warnings) == (scheme, 1, [])


@pytest.mark.parametrize("true", ["B-PER B-LOC B-LOC", "B-PER B-LOC B-per"])
def test_types_that_differ_in_case_are_doubted(true):
    (doubt,) = score(true, "B-per B-LOC B-LOC").doubts
    assert doubt.name == "class-names"
    assert "'PER', 'per' differ only in spelling" in doubt.message


def test_a_type_of_one_letter_is_doubted_when_each_side_has_its_own_case():
    assert [doubt.name for doubt in score("B-A B-LOC", "B-a B-LOC").doubts] == ["class-names"]
    assert not score("B-A B-a", "B-A B-a").doubts
    assert not score("B-PRP B-LOC", "B-PRP$ B-LOC").doubts


def test_padding_among_the_tags_names_its_flags():
    with pytest.raises(InputError, match=r"position 1: '<pad>' .*--token-mask"):
        score("B-PER <pad>", "B-PER O")


def test_equally_long_sentences_on_a_line_each(tmp_path):
    (gold := tmp_path / "gold.txt").write_text("O O B-Y\nB-X I-X O\n")
    (predicted := tmp_path / "predicted.txt").write_text("B-X O B-Y\nO B-X O\n")
    assert counts(span_f1(predicted, gold)) == (2, 3, 1)
    gold.write_text("B-X B-Y\nB-X O\n")
    with pytest.raises(InputError, match="If each line is a sentence"):
        span_f1(gold, gold)


def test_the_level_of_nested_entities_is_not_guessed(tmp_path):
    (path := tmp_path / "nested.conll").write_text(
        "1\tBonn\tB-ORG\tB-LOC\n2\tAG\tI-ORG\tO\n3\tUlm\tB-LOC\tO\n"
    )
    (gold := tmp_path / "gold.conll").write_text(path.read_text())
    with pytest.raises(InputError, match=r"columns 3 and 4 .*--column prediction=N"):
        span_f1(path, gold, labels_column={"label": "3"})
    assert counts(span_f1(path, gold, labels_column={"label": "3"}, column={"prediction": "3"})) == (2, 2, 2)


def test_one_of_several_models_is_not_guessed(tmp_path):
    (path := tmp_path / "models.conll").write_text(
        "word gold crf bert\nBonn B-LOC B-LOC O\nUlm B-LOC O B-LOC\n"
    )
    with pytest.raises(InputError, match=r"columns 3 and 4 .*--column prediction=N"):
        span_f1(path)
    assert counts(span_f1(path, column={"prediction": "crf"})) == (2, 1, 1)


@pytest.mark.parametrize(("tags", "advice"), [([0, 1, 0], "--classes"), (["PER", "<pad>"], "--token-mask")])
def test_ids_and_padding_are_not_bare_types(tags, advice):
    with pytest.raises(InputError, match=advice):
        span_f1([tags], [tags], scheme="io")
