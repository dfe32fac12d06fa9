"""accuracy on the files that other people's programs wrote, and on bad input."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evalcli
from evalcli.cli import execute
from tests.classifier import CLASSES, LABELS, LOGITS, ROWS, Saver, frame

NAMED = {"classes": "cls/classes.txt"}
# The entries that are ambiguous as they stand: the settings that they need, and the advice without them.
NEEDS = {
    "pandas_categorical": (NAMED, "--classes"),
    "pandas_string_labels": (NAMED, "--classes"),
    "pandas_get_dummies": (NAMED, "--classes"),
    "pandas_pipeline_output": (NAMED, "--classes"),
    "pandas_topk_only": ({"ranked": True}, "--ranked"),
    "pandas_float_labels_nan": ({"on_invalid": "skip"}, "--on-invalid skip"),
    "ddp_ranks": ({"on_duplicate": "first"}, "4 rows repeat.*--on-duplicate first"),
}
PLAIN = """pandas_list pandas_wide_named pandas_unnamed_index pandas_float_labels pandas_onehot polars_list
    arrow_tensor shuffled_join logits_f32 logits_f16 logits_fortran labels_n1 labels_onehot logits_appended
    npz safetensors_bf16 csv_wide csv_numpy_repr jsonl hf_classlabel duckdb_decimal spark_hive spark_sparse"""


@pytest.fixture
def save(tmp_path):
    return Saver(tmp_path)


@pytest.fixture
def manifest(data, monkeypatch):
    monkeypatch.chdir(data / "writers")
    whole = json.loads(Path("manifest.json").read_text())["classification"]
    return whole | {"entries": {entry["name"]: entry for entry in whole["entries"]}}


def test_no_entry_of_the_manifest_is_left_out(manifest):
    assert manifest["entries"].keys() == {*NEEDS, *PLAIN.split(), "logits_object_ragged"}


@pytest.mark.parametrize("name", [*PLAIN.split(), *NEEDS])
def test_manifest_entry_gives_its_counts(manifest, name):
    entry = manifest["entries"][name]
    result = evalcli.accuracy(*entry["files"], top_k=(1, 3), **NEEDS.get(name, [{}])[0])
    counts = result.counts
    assert counts["total"] == entry["scored_rows"]
    assert (counts["correct_top1"], counts["correct_top3"]) == (entry["top1_correct"], entry["top3_correct"])
    assert counts.get("skipped", 0) == entry.get("unlabelled", 0)
    assert counts.get("duplicates", 0) == entry.get("duplicates", 0)
    assert [row["support"] for row in result.per_class] == [
        row["rows"] for row in manifest["per_class"].values()
    ]
    assert not result.warnings


@pytest.mark.parametrize("name", NEEDS)
def test_ambiguous_manifest_entry_names_its_flag(manifest, name):
    with pytest.raises(evalcli.InputError, match=NEEDS[name][1]):
        evalcli.accuracy(*manifest["entries"][name]["files"])


@pytest.mark.parametrize("name", ["pandas_wide_named", "csv_wide", "hf_classlabel"])
def test_class_names_come_from_the_file(manifest, name):
    result = evalcli.accuracy(*manifest["entries"][name]["files"])
    assert [row["name"] for row in result.per_class] == manifest["class_names"]


def test_spark_partitions_are_columns(manifest):
    result = evalcli.accuracy("cls/spark_hive", by=["site"]).to_dict()
    found = {part["value"]: part["counts"]["correct_top1"] for part in result["slices"]}
    assert found == {site: counts["top1_correct"] for site, counts in manifest["per_site"].items()}


def test_the_conversion_that_a_pickle_is_refused_with_works(manifest, monkeypatch, tmp_path):
    scores, labels = (
        str(Path(file).resolve()) for file in manifest["entries"]["logits_object_ragged"]["files"]
    )
    with pytest.raises(evalcli.InputError, match="never loaded") as refusal:
        evalcli.accuracy(scores, labels)
    monkeypatch.chdir(tmp_path)
    eval(re.search(r"in Python: (.*) for batches", str(refusal.value))[1], {"numpy": np})
    assert evalcli.accuracy("out.npy", labels).counts["correct_top1"] == manifest["top1_correct"]


@pytest.mark.parametrize("model", ["resnet101", "resnext101_32x8d"])
def test_imagenet_gives_torchvisions_published_figures(data, model):
    folder = data / "classification" / "imagenet-torchvision"
    expected = json.loads((folder / "expected.json").read_text())[model]
    result = evalcli.accuracy(folder / f"{model}.csv")
    assert round(100 * result.metrics["top1"], 3) == expected["published_top1_percent_torchvision"]
    assert result.metrics["macro_f1"] == pytest.approx(expected["macro_f1"])


def changed(array, index, value, dtype=None):
    array = array.astype(dtype or array.dtype)
    array[index] = value
    return array


def cut(path, size):
    Path(path).write_bytes(Path(path).read_bytes()[:size])
    return path


def with_labels(predictions):
    return lambda save: [predictions(save), "--labels", save.array(LABELS)]


def against_scores(labels):
    return lambda save: [save.array(LOGITS), "--labels", save.array(labels)]


def sequences(lengths):
    return lambda save: [
        *(save.array(LOGITS.reshape(8, 10, CLASSES)), "--labels", save.array(LABELS.reshape(8, 10))),
        *("--lengths", save.array(lengths)),
    ]


def table(ending, logits=LOGITS, label=LABELS):
    return lambda save: [save.table(frame(logits=logits, label=label), ending)]


SHORT_ROW = pd.Series([row[: CLASSES - (index == 40)] for index, row in enumerate(LOGITS.tolist())])
BAD = {
    "missing": (with_labels(lambda save: save.path("npy")), "file0.npy: no such file"),
    "empty folder": (with_labels(lambda save: str(save.folder / "*.csv")), r"\*.csv: no such file"),
    **{
        f"empty {ending}": (
            with_labels(lambda save, ending=ending: save.bytes(b"", ending)),
            "file0.* is empty",
        )
        for ending in ("npy", "npz", "parquet", "arrow", "safetensors", "csv", "json", "jsonl")
    },
    "no rows": (with_labels(lambda save: save.array(LOGITS[:0])), "file0.npy has no rows"),
    "only a header": (lambda save: [save.text("label,pred\n", "csv")], "file0.csv has no rows"),
    "truncated npy": (with_labels(lambda save: cut(save.array(LOGITS), 900)), "file0.npy is truncated"),
    "truncated npz": (with_labels(lambda save: cut(save.archive(x=LOGITS), 900)), "file0.npz: .*damaged"),
    "truncated Parquet": (lambda save: [cut(*table("parquet")(save), 900)], "file0.parquet: .*damaged"),
    "truncated Arrow": (lambda save: [cut(*table("feather")(save), 900)], "file0.feather: .*damaged"),
    "truncated JSON Lines": (
        lambda save: [cut(*table("jsonl")(save), 250)],
        "file0.jsonl, line 2: not valid JSON",
    ),
    "truncated CSV": (
        lambda save: [cut(*table("csv")(save), -60)],
        "file0.csv, line 81: a quote is never closed",
    ),
    "truncated gzip": (lambda save: [cut(*table("csv.gz")(save), 900)], "file0.csv.gz: .*damaged"),
    "pickle": (with_labels(lambda save: save.bytes(pickle.dumps(LOGITS), "npy")), "file0.npy holds a pickle"),
    "torch": (with_labels(lambda save: save.bytes(pickle.dumps(LOGITS), "pt")), "pickle.*torch.load"),
    "object labels": (against_scores(LABELS.astype(object)), "file1.npy holds a pickle"),
    "rank 4": (
        with_labels(lambda save: save.array(LOGITS.reshape(ROWS, 2, 3, 2))),
        r"file0.*\(rows, 2, 3, 2\)",
    ),
    "transposed": (with_labels(lambda save: save.array(LOGITS.T)), "12 rows but .*80.*transposed"),
    "complex": (with_labels(lambda save: save.array(LOGITS * 1j)), "file0.npy.*real numbers|holds other"),
    "NaN": (
        with_labels(lambda save: save.array(changed(LOGITS, (41, 3), np.nan))),
        "file0.npy, row 41: .*NaN",
    ),
    "NaN in Parquet": (table("parquet", changed(LOGITS, (41, 3), np.nan)), "file0.parquet, row 41: .*NaN"),
    "NaN in CSV": (table("csv", changed(LOGITS, (41, 3), np.nan)), "file0.csv, line 43: .*NaN"),
    "null in JSON": (table("jsonl", changed(LOGITS, (41, 3), np.nan)), "file0.jsonl, line 42: .*NaN"),
    "short row": (table("parquet", SHORT_ROW), "row 40: expected 12 scores but found 11"),
    "label too large": (
        against_scores(changed(LABELS, 50, 12)),
        "file1.npy, row 50: the label is 12.*0 to 11",
    ),
    "label negative": (against_scores(changed(LABELS, 50, -1)), "row 50: the label is -1.*--ignore-index -1"),
    "label fraction": (
        against_scores(changed(LABELS, 50, 0.5, float)),
        "row 50: the label 0.5 is not a whole",
    ),
    "labels 1-based": (against_scores(LABELS + 1), "file1.npy, row 11: .*1-based"),
    "soft labels": (against_scores(np.eye(CLASSES)[LABELS] * 0.9), "file1.npy, row 0: .*not one-hot"),
    "unequal": (against_scores(LABELS[:-1]), "file0.npy has 80 rows but .*file1.npy has 79"),
    "no labels": (lambda save: [save.array(LOGITS)], "file0.npy holds no labels.*--labels"),
    "length too large": (
        sequences([10, 10, 11, 0, 0, 0, 0, 0]),
        "file2.npy, row 2: the length is 11.*0 to 10",
    ),
    "length negative": (sequences([10, -1, 1, 0, 0, 0, 0, 0]), "file2.npy, row 1: the length is -1"),
    "too few lengths": (sequences([10, 10]), "8 rows but .*file2.npy has 2"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_input_exits_2_names_its_place_and_writes_nothing(save, capsys, name):
    arguments, message = BAD[name]
    outputs = save.folder / "out"
    outputs.mkdir()
    writes = ["--output", str(outputs / "rows.csv"), "--json", str(outputs / "result.json")]
    assert execute(["accuracy", *arguments(save), *writes]) == 2
    error = capsys.readouterr().err
    assert re.search(message, error), error
    assert error.count("\n") == 1
    assert not list(outputs.iterdir())
