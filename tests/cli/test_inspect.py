import json
import shlex

import numpy as np
import pandas as pd
import pytest

from evalcli.cli import execute
from tests.classifier import EXPECTED, LABELS, LOGITS, Saver, frame, wide
from tests.conftest import ROOT


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert execute([*map(str, arguments), "--json", "-"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def follow(run):
    """The result of the suggested command line."""

    def follow(*arguments):
        suggestion = run("inspect", *arguments)["suggestion"]
        assert suggestion["works"], suggestion
        return run(*shlex.split(suggestion["command"])[1:])

    return follow


def test_columns_shapes_ranges_and_roles(tmp_path, run):
    logits = LOGITS.copy()
    logits[3, 1] = -np.inf
    table = frame(logits=logits, label=LABELS, words=pd.Series([["a"]] * 80))
    found = run("inspect", Saver(tmp_path).table(table.assign(loss=np.where(LABELS == 0, np.nan, 2))))
    columns = {column["name"]: column for column in found["columns"]}
    assert (found["format"], found["rows"]) == ("Parquet", 80)
    assert [column["role"] for column in columns.values()] == ["scores", "label", None, None]
    assert (columns["logits"]["shape"], columns["logits"]["infinite"]) == ([12], 1)
    assert columns["logits"]["max"] == LOGITS.max()
    assert (columns["label"]["min"], columns["label"]["max"]) == (0, 11)
    assert columns["words"]["values"] == ["a"]
    assert columns["loss"]["missing"] == (LABELS == 0).sum()


def test_the_table_is_short_and_harmless(tmp_path, capsys):
    table = wide([f"prob_{index}" for index in range(12)], label=LABELS, **{"\x1b[2J": LABELS})
    path = Saver(tmp_path).table(table)
    assert execute(["inspect", path]) == 0
    shown = capsys.readouterr().out
    assert "\x1b" not in shown
    assert "and 9 more" in shown
    assert f"Score it with:\n  evalcli accuracy {path} --column label=label " in shown


def test_the_suggestion_gives_every_manifest_entrys_counts(data, monkeypatch, follow):
    monkeypatch.chdir(data / "writers")
    manifest = json.loads((data / "writers" / "manifest.json").read_text())
    for entry in manifest["classification"]["entries"]:
        if entry.get("expect") != "refuse":
            assert follow(entry["files"][0])["counts"]["correct_top1"] == entry["top1_correct"], entry["name"]
    for entry in manifest["detection"]["entries"]:
        assert follow(entry["files"][0])["counts"]["kept"] == entry["kept_class_aware"], entry["name"]


@pytest.mark.parametrize(
    ("path", "metric", "published"),
    [
        ("segmentation/davis-osvos/pred", "miou", 0.96632),
        ("segmentation/voc-rgb-deeplab/gt", "miou", 0.95535),
        ("segmentation/isbi-membranes/pred", "foreground_dice", 0.79053),
        ("segmentation/isbi-membranes/probabilities.tif", "foreground_dice", 0.79053),
        ("segmentation/totalseg-ct/pred", "case_dice", 0.89623),
        ("tagging/wnut17-bert/predictions.npy", "f1", 0.62029),
        ("detection/coco-val2014-100/dt_bbox.json", "ap", 0.50458),
    ],
)
def test_the_suggestion_gives_the_reference_figure(data, follow, path, metric, published):
    assert follow(data / path)["metrics"][metric] == pytest.approx(published, abs=1e-5)


@pytest.mark.parametrize(
    ("path", "labels", "protocol", "iou_type"),
    [
        ("keypoints-coco-crowdpose/coco4_dt.json", "coco4_gt.json", "coco", "keypoints"),
        ("dota-v1-7/dt", "labelTxt", "dota", "rotated"),
        ("lvis-val-100/dt_bbox.json", "gt.json", "lvis", "bbox"),
        ("yolo-ultralytics-8/predictions/dota8-val", "dota8/dota8.yaml", "coco", "rotated"),
        ("yolo-ultralytics-8/predictions/coco8-pose-val", "coco8-pose/coco8-pose.yaml", "coco", "keypoints"),
    ],
)
def test_the_suggestion_goes_by_the_data_sets_own_rules(data, follow, path, labels, protocol, iou_type):
    folder = data / "detection"
    result = follow(folder / path, "--labels", folder / path.split("/")[0] / labels)
    assert (result["settings"]["protocol"], result["settings"]["iou_type"]) == (protocol, iou_type)
    assert result["doubts"] == []


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("classification/labels.npy", "accuracy"),
        ("segmentation/predictions", "mean-iou"),
        ("tagging/emissions.parquet", "viterbi"),
        ("tagging/tagged.conll", "span-f1"),
        ("detection/truth.json", "mean-ap"),
    ],
)
def test_sample_data(follow, path, command):
    assert follow(ROOT / "sample_data" / path)["command"] == command


@pytest.mark.parametrize("as_logits", [False, True])
def test_masks_in_arrays(tmp_path, follow, as_logits):
    masks = np.random.default_rng(0).integers(3, size=(2, 9, 11))
    np.save(tmp_path / "pred.npy", np.eye(3)[masks].transpose(0, 3, 1, 2) if as_logits else masks)
    np.save(tmp_path / "gt.npy", np.where(masks == 1, 255, masks))
    counts = follow(tmp_path / "pred.npy")["counts"]
    assert (counts["images"], counts["pixels"]) == (2, (masks != 1).sum())


@pytest.mark.parametrize(
    "path", ["pred.spans.jsonl", "both.labelstudio.json", "brat/pred", "gold.spacy.jsonl"]
)
def test_entities_as_offsets(data, follow, path):
    counts = follow(data / "tagging/litbank-nested" / path)["counts"]
    expected = json.loads((data / "tagging/litbank-nested/expected.json").read_text())
    assert counts["correct"] == expected["perturbed_sentences"]["exact_match"]["tp"]


def test_classes_beside_entities(tmp_path, follow):
    entities = [{"start": 0, "end": 3, "label": "PER"}]
    rows = [{"label": "a", "prediction": each, "spans": entities, "ents": entities} for each in "aab"]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    assert follow(tmp_path / "rows.json")["metrics"]["top1"] == 2 / 3


def test_labels_elsewhere(tmp_path, run, follow):
    save = Saver(tmp_path / "a b")
    save.folder.mkdir()
    scores, labels = save.array(LOGITS), save.array(LABELS)
    suggestion = run("inspect", scores)["suggestion"]
    assert (suggestion["works"], suggestion["arguments"]) == (
        False,
        ["accuracy", scores, "--labels", "LABELS"],
    )
    assert follow(scores, "--labels", labels)["counts"]["correct_top1"] == EXPECTED[0]


def test_labels_without_predictions(tmp_path, run):
    np.save(labels := tmp_path / "labels.npy", LABELS)
    assert run("inspect", labels)["suggestion"]["arguments"] == [
        "accuracy",
        "PREDICTIONS",
        "--labels",
        str(labels),
    ]


def test_a_fault_is_shown_in_place_of_a_promise(tmp_path, run):
    suggestion = run("inspect", Saver(tmp_path).table(frame(logits=LOGITS, label=LABELS + 1)))["suggestion"]
    assert not suggestion["works"]
    assert "1-based" in suggestion["notes"][-1]


def test_an_unreadable_file_exits_2(tmp_path, capsys):
    assert execute(["inspect", Saver(tmp_path).bytes(b"PAR1\x15 and no more", "parquet")]) == 2
    assert "damaged" in capsys.readouterr().err


def test_a_yolo_run_and_its_data_set(data, run):
    folder = data / "detection" / "yolo-ultralytics-8"
    detections, labels = str(folder / "predictions/coco8-val"), str(folder / "coco8/coco8.yaml")
    assert run("inspect", labels)["suggestion"]["arguments"] == ["mean-ap", "PREDICTIONS", "--labels", labels]
    suggested = run("inspect", detections, "--labels", labels)["suggestion"]["arguments"]
    assert run(*suggested)["metrics"]["ap"] == pytest.approx(0.51899, abs=1e-5)
