import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalcli import InputError, span_f1, viterbi
from tests.tasks.tag_oracles import SHAPES, legal_sequences, path_scores, tag_names

INF = np.inf
BIO = ["O", "B-X", "I-X"]


@pytest.fixture
def decode(tmp_path):
    def decode(emissions, **settings):
        viterbi(emissions, output=tmp_path / "paths.parquet", **settings)
        return pq.read_table(tmp_path / "paths.parquet").to_pydict()

    return decode


@pytest.mark.parametrize(
    ("emissions", "settings", "path", "score"),
    [
        ([[0, 0], [0, 0]], {"transitions": [[0, 5], [1, 0]]}, [0, 1], 5),
        ([[0, 0], [0, 0]], {"transitions": [[0, 5], [1, 0]], "transitions_layout": "to-from"}, [1, 0], 5),
        ([[1, 0], [0, 5]], {"transitions": [[0, -9], [0, 0]]}, [1, 1], 5),
        ([[-INF, 1], [2, 0]], {}, [1, 0], 3),
        (
            [[0.8, 0.2], [0.1, 0.9]],
            {"transitions": [[0, 0], [0, -INF]], "end_transitions": [0, -INF]},
            [0, 0],
            0.9,
        ),
        ([[1, 0]], {"start_transitions": [0, 2]}, [1], 2),
        ([[0, 1, 20000]], {"classes": BIO, "scheme": "bio"}, [1], 1),
        ([[0, 1, 2, 9]], {"classes": [*BIO, "<pad>"], "scheme": "bio"}, [1], 1),
        (
            [[1, 0], [0, 9], [1, 0], [1, 0]],
            {"transitions": [[0, -5], [-5, 0]], "labels": [[0, -100, 0, 0]]},
            [0, 0, 0],
            3,
        ),
        ([[1, 0], [np.nan, 9], [1, 0]], {"token_mask": [[True, False, True]]}, [0, 0], 2),
    ],
)
def test_small_cases(decode, emissions, settings, path, score):
    found = decode(np.array([emissions], np.float32), **settings)
    assert (found["path"], found["score"]) == ([path], [pytest.approx(score)])


def test_empty_sequences_and_padding(decode):
    emissions = np.full((2, 3, 2), np.nan)
    found = decode(emissions, lengths=[0, 0], marginals=True)
    assert (found["path"], found["score"], found["probability"]) == ([[], []], [0, 0], [1, 1])
    emissions[1, 0] = [1, 2]
    assert decode(emissions, lengths=[0, 1])["path"] == [[], [1]]
    result = viterbi(emissions, labels=np.full((2, 3), -100), classes=["O", "B-X"], scheme="bio")
    assert (result.counts["tokens"], result.metrics["token_accuracy"]) == (0, None)


def test_empty_sequences_among_those_laid_end_to_end(decode):
    assert decode(np.eye(2), lengths=[0, 1, 0, 1, 0], batch_size=1)["path"] == [[], [0], [], [1], []]


def test_named_labels_beside_the_emissions_do_not_stop_decoding():
    result = viterbi({"emissions": np.eye(2)[None], "label": [["O", "B-X"]]})
    assert result.metrics == {"mean_score": 2}
    assert "--classes" in result.warnings[0]


def test_padding_that_nothing_marks_is_warned_of():
    emissions = np.array([[[0, 1], [-100, -100]], [[0, 1], [-100, 0]]])
    assert "-100 for every tag: 1." in viterbi(emissions).warnings[0]
    assert not viterbi(emissions, lengths=[1, 2]).warnings


def test_bos_and_eos_are_the_last_two_rows(decode):
    transitions = np.zeros((4, 4))
    transitions[3], transitions[2] = [0, 2, -9, -9], [3, 0, -9, -9]
    settings = {"transitions": transitions, "include_bos_eos_tag": True}
    found = decode(np.array([[[0, 0, -9, -9]] * 2]), **settings)
    assert (found["path"], found["score"]) == ([[1, 0]], [5])
    assert not viterbi(np.array([[[0, 0, -9, -9]]]), **settings).warnings
    stray = np.array([[[0, 0, 0, 50]]])
    assert "BOS or EOS" in viterbi(stray, **settings).warnings[0]
    assert decode(stray, classes=["O", "B-X"], scheme="bio", **settings)["tags"] == [["O"]]


@pytest.mark.parametrize("scheme", SHAPES)
def test_a_scheme_gives_the_best_legal_path_and_its_probability(decode, scheme):
    rng, names = np.random.default_rng(0), tag_names(scheme, "XY")
    emissions, transitions = rng.normal(0, 2, (10, 3, len(names))), rng.normal(size=(len(names),) * 2)
    found = decode(emissions, transitions=transitions, classes=names, scheme=scheme, marginals=True)
    legal, nothing = legal_sequences(3, "XY", scheme), np.zeros(len(names))
    for index, sequence in enumerate(emissions):
        paths, scores = path_scores(sequence, transitions, nothing, nothing)
        weights = np.exp(scores) * [tuple(names[tag] for tag in path) in legal for path in paths]
        assert found["path"][index] == paths[weights.argmax()].tolist()
        assert found["probability"][index] == pytest.approx(weights.max() / weights.sum())


def test_every_layout_of_the_same_sequences(decode, tmp_path):
    rng = np.random.default_rng(0)
    padded, lengths = rng.normal(size=(5, 4, 3)).astype(np.float32), np.array([4, 1, 3, 2, 4])
    rows = [sequence[:length] for sequence, length in zip(padded, lengths, strict=True)]
    lists, mask = [row.tolist() for row in rows], np.arange(4) < lengths[:, None]
    (tmp_path / "each").mkdir()
    for index, row in enumerate(rows):
        np.save(tmp_path / "each" / f"{index}.npy", row)
    np.savez(tmp_path / "all.npz", emissions=padded, lengths=lengths)
    for name, column in {
        "lists": pa.array(lists),
        "fixed": pa.array(lists, pa.list_(pa.list_(pa.float32(), 3))),
        "batch_axis": pa.array([[row] for row in lists]),
    }.items():
        pq.write_table(pa.table({"logits": column}), tmp_path / f"{name}.parquet")
    (tmp_path / "lines.jsonl").write_text("\n".join(json.dumps({"emissions": row}) for row in lists))
    files = ("each", "all.npz", "lists.parquet", "fixed.parquet", "batch_axis.parquet", "lines.jsonl")
    for emissions, settings in [
        (padded, {"lengths": lengths}),
        (padded[:, None], {"lengths": lengths}),
        (padded, {"token_mask": mask}),
        (padded, {"labels": np.where(mask, 0, -100)}),
        (padded, {"labels": [[0] * length for length in lengths], "lengths": lengths}),
        (rows, {}),
        (np.concatenate(rows), {"lengths": lengths, "labels": np.zeros(lengths.sum()), "batch_size": 2}),
        ({"sentence_id": np.repeat(np.arange(5), lengths), "logits": np.concatenate(rows)}, {}),
        ({"logits": padded, "attention_mask": mask}, {}),
        (rows, {"labels": np.where(mask, 0, -100)}),
        (lists, {"token_mask": mask}),
        *((tmp_path / name, {}) for name in files),
    ]:
        assert decode(emissions, **settings)["path"] == [row.argmax(axis=1).tolist() for row in rows]


def test_a_matrix_is_one_sequence_of_any_length(tmp_path):
    emissions = np.random.default_rng(0).normal(size=(70_000, 9)).astype(np.float32)
    np.save(tmp_path / "one.npy", emissions)
    result = viterbi(tmp_path / "one.npy", labels=emissions.argmax(axis=1))
    assert (result.counts["sequences"], result.metrics["token_accuracy"]) == (1, 1)
    assert result.metrics["mean_score"] == pytest.approx(
        emissions.max(axis=1).sum(dtype=np.float64), rel=1e-12
    )


def test_npy_output_marks_padding_and_holes(tmp_path):
    emissions = np.tile([0.0, 1.0], (2, 4, 1))
    files = {"output": tmp_path / "paths.npy", "output_scores": tmp_path / "scores.npy"}
    viterbi(emissions, lengths=[3, 1], token_mask=[[1, 0, 1, 1], [1, 1, 1, 1]], **files)
    assert np.load(files["output"]).tolist() == [[1, -1, 1, -1], [1, -1, -1, -1]]
    assert np.load(files["output_scores"]).tolist() == [2, 1]


def test_labels_numbered_by_their_own_file_are_matched_by_name(tmp_path):
    features = {"label": {"_type": "Sequence", "feature": {"_type": "ClassLabel", "names": BIO[::-1]}}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table({"label": [[1, 0, 2]]}, metadata=metadata), tmp_path / "labels.parquet")
    result = viterbi(
        np.eye(3)[None, [1, 2, 0]], labels=tmp_path / "labels.parquet", classes=BIO, scheme="bio"
    )
    assert result.metrics["f1"] == result.metrics["token_accuracy"] == 1


ZEROS = np.zeros((2, 3, 3))


def spoilt(value):
    emissions = ZEROS.copy()
    emissions[1, 2, 1] = value
    return emissions


@pytest.mark.parametrize(
    ("emissions", "settings", "message"),
    [
        (
            [[[0, 0], [0, 0]], [[0, -INF], [-INF, 0]]],
            {"transitions": [[0, -INF], [0, 0]]},
            "row 1: .*no feasible path",
        ),
        (spoilt(np.nan), {}, "row 1, position 2: the score of tag 1 is NaN"),
        (spoilt(INF), {"token_mask": [[1, 1, 1], [0, 1, 1]]}, r"row 1, position 2: .*\+inf"),
        (np.full((1, 3, 2), 3e38, np.float32), {}, "overflows"),
        (np.zeros(3), {}, r"expected scores of shape \(tokens, tags\)"),
        (np.zeros((2, 3, 4, 5)), {}, r"expected scores of shape \(tokens, tags\)"),
        (np.zeros((0, 3, 4)), {}, "no rows"),
        (np.zeros((1, 1, 9000)), {}, "the limit is"),
        ([[[0, 0], [0, 0, 0]]], {}, "position 1: expected 2 scores but found 3"),
        (ZEROS, {"lengths": [3, 4]}, "row 1: the length is 4"),
        (ZEROS, {"lengths": [3, -1]}, "row 1: the length is -1"),
        (ZEROS[0], {"lengths": [1, 1]}, "3 tokens, but the lengths in lengths add up to 2"),
        (ZEROS, {"lengths": [3]}, "2 rows but lengths has 1"),
        (ZEROS, {"labels": [[0, 0, 3], [0, 0, 0]]}, "row 0, position 2: the tag is 3"),
        (ZEROS, {"labels": [[0, 0, 0], [0, 0]]}, "row 1: .*3 rows of emissions.*2 labels.*--lengths"),
        (ZEROS, {"labels": np.zeros((2, 4))}, "3 rows of emissions.*4 labels"),
        (ZEROS, {"labels": [["O"] * 3] * 2}, "--classes"),
        (ZEROS, {"token_mask": [[1, 2, 1], [1, 1, 1]]}, "position 1: the mask is 2"),
        (ZEROS, {"token_mask": [[1, 1], [1, 1]]}, "2 mask values"),
        (ZEROS, {"transitions": np.zeros((3, 2))}, r"expected \(3, 3\)"),
        (ZEROS, {"transitions": spoilt(np.nan)[1]}, r"\[2, 1\] is nan"),
        (ZEROS, {"start_transitions": [0, 0]}, r"expected \(3,\)"),
        (ZEROS, {"include_bos_eos_tag": True}, "needs --transitions"),
        (ZEROS, {"classes": BIO[:2]}, "3 tags, but --classes has 2"),
        (ZEROS, {"scheme": "bio"}, "--classes"),
        (ZEROS, {"scheme": "bio", "classes": ["O", "NOUN", "VERB"]}, "'NOUN' is not an entity tag"),
        (ZEROS, {"scheme": "bio", "classes": ["O", "B-X", "S-X"]}, "'S-X' does not belong"),
        (ZEROS, {"scheme": "bio", "classes": ["O", "I-X", "I-Y"]}, "no entity"),
        (ZEROS, {"scheme": "bioes", "classes": BIO}, "no entity"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(tmp_path, emissions, settings, message):
    with pytest.raises(InputError, match=message):
        viterbi(emissions, output=tmp_path / "paths.parquet", **settings)
    assert not list(tmp_path.iterdir())


def test_conll_output_needs_tokens(tmp_path):
    with pytest.raises(InputError, match="--column tokens=NAME"):
        viterbi(ZEROS, classes=BIO, output=tmp_path / "paths.conll")


def test_a_real_crf_decodes_as_crfsuite(data, decode, tmp_path):
    folder = data / "tagging/wnut17-crf"
    settings = {"transitions": folder / "transitions.npy", "classes": folder / "tags.txt"}
    found = decode(folder / "emissions.parquet", marginals=True, **settings)
    expected = pq.read_table(folder / "expected_paths.parquet").to_pydict()
    assert [found[name] for name in ("id", "path", "tags")] == [
        expected[name] for name in ("id", "path", "tags")
    ]
    np.testing.assert_allclose(found["score"], expected["score"], rtol=1e-5)
    np.testing.assert_allclose(found["probability"], expected["probability"], atol=1e-5)
    np.testing.assert_allclose(*(np.concatenate(side["marginals"]) for side in (found, expected)), atol=1e-5)

    result = viterbi(folder / "emissions.parquet", output=tmp_path / "paths.conll", **settings)
    theirs = json.loads((folder / "expected.json").read_text())["result"]
    assert result.metrics["token_accuracy"] == pytest.approx(theirs["token_accuracy"])
    assert (tmp_path / "paths.conll").read_bytes().split() == (folder / "crfsuite.conll").read_bytes().split()
    assert span_f1(tmp_path / "paths.conll").metrics["f1"] == pytest.approx(theirs["default"]["micro"]["f1"])


@pytest.mark.parametrize(
    ("emissions", "labels", "classes", "output"),
    [
        ("predictions.npy", "label_ids.npy", "config.json", "paths.npy"),
        ("predictions.npy", "label_ids.npy", "tags.txt", "paths.parquet"),
        ("ragged.parquet", None, "tags.txt", "paths.conll"),
    ],
)
def test_a_real_bert_tagger(data, tmp_path, emissions, labels, classes, output):
    folder = data / "tagging/wnut17-bert"
    expected = json.loads((folder / "expected.json").read_text())
    settings = {"labels": labels and folder / labels, "classes": folder / classes}
    result = viterbi(folder / emissions, scheme="bio", output=tmp_path / output, **settings)
    for prefix, theirs in (("", expected["viterbi"]), ("argmax_", expected["argmax"])):
        lenient = theirs["seqeval_default"]
        found = [
            result.counts[prefix + name]
            for name in ("correct", "predicted", "correct_tokens", "invalid_predicted")
        ]
        assert found == [
            lenient["tp"],
            lenient["predicted"],
            theirs["words_correct"],
            theirs["illegal_transitions"],
        ]
        assert result.metrics[f"{prefix}f1"] == pytest.approx(lenient["f1"])
        assert result.metrics[f"{prefix}strict_f1"] == pytest.approx(theirs["seqeval_strict_iob2"]["f1"])
    per_type = {
        row["name"]: {"tp": row["correct"], "predicted": row["predicted"], "gold": row["gold"]}
        for row in result.per_class
    }
    assert per_type == expected["viterbi"]["seqeval_default"]["per_type"]
    assert result.counts["changed_tokens"] == expected["words_changed_by_viterbi"]
    assert 200 * result.metrics["mean_score"] == pytest.approx(expected["viterbi_total_path_score_float64"])

    again = span_f1(tmp_path / output, **settings)
    assert (again.per_class, again.fingerprint) == (result.per_class, result.fingerprint)


MOVES = np.array([[0, 1, 2], [3, 4, 9], [5, 6, 7.5]])
ENDS = np.array([[[-INF, 0, -INF], [-INF, -INF, 0]]])  # only the move from 1 to 2


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_csv(path),
        lambda frame, path: frame.to_csv(path, index=False),
        lambda frame, path: frame.iloc[[2, 0, 1], ::-1].to_csv(path),
        lambda frame, path: pd.DataFrame(frame.to_numpy()).to_csv(path),
        lambda frame, path: frame.iloc[::-1].to_parquet(path.with_suffix(".parquet")),
    ],
)
def test_transitions_with_headed_rows_and_columns(tmp_path, save):
    save(pd.DataFrame(MOVES, BIO, BIO), tmp_path / "moves.csv")
    assert viterbi(ENDS, transitions=next(tmp_path.iterdir()), classes=BIO).metrics["mean_score"] == 9


def test_transitions_between_other_tags_are_refused(tmp_path):
    pd.DataFrame(MOVES, BIO, BIO).to_csv(tmp_path / "moves.csv")
    with pytest.raises(InputError, match=r"moves.csv is headed 'O', 'B-X'.*expected the tags 'O', 'B-Y'"):
        viterbi(ENDS, transitions=tmp_path / "moves.csv", classes=["O", "B-Y", "I-Y"])


def test_weights_that_lie_unused_are_warned_of(tmp_path):
    np.savez(
        path := tmp_path / "all.npz",
        emissions=ENDS,
        seq_lens=[2],
        transitions=MOVES,
        end_transitions=[0, 0, 1],
    )
    assert any("as --transitions" in warning for warning in viterbi(path).warnings)
    (warning,) = viterbi(path, transitions=path).warnings
    assert "--end-transitions" in warning
    result = viterbi(path, transitions=path, end_transitions=path)
    assert (result.metrics["mean_score"], result.warnings) == (10, [])


@pytest.mark.parametrize("name", ["lens", "seq_lens", "seq_lengths", "input_lengths"])
def test_lengths_under_other_names(name):
    assert viterbi({"logits": np.ones((2, 3, 4)), name: np.array([1, 2])}).counts["tokens"] == 3
