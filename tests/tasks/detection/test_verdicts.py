"""The --output of mean-ap."""

import csv
import json
from collections import Counter

import pyarrow.parquet as pq
import pytest

from evalcli import InputError, mean_ap
from tests.tasks.detection.error_oracles import coco_matches
from tests.tasks.detection.oracles import A, B, corners, data_set, found, iou, scenes


def verdicts(tmp_path, results, truth, **settings):
    result = mean_ap(results, truth, output=tmp_path / "verdicts.parquet", **settings)
    return result, pq.read_table(tmp_path / "verdicts.parquet").to_pylist()


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize(("seed", "iou_type"), [*((seed, "bbox") for seed in range(8)), (0, "segm")])
def test_they_are_pycocotools_matches(tmp_path, seed, iou_type):
    truth, results = scenes(seed, iou_type == "segm")
    rows = verdicts(tmp_path, results, truth, iou_type=iou_type, batch_size=5)[1]
    objects, expected = truth["annotations"], coco_matches(truth, results, iou_type)
    missed = [row for row in rows if row["verdict"] == "false_negative"]
    detections = [row for row in rows if row["score"] is not None]
    assert sorted(row["index"] for row in detections) == list(range(len(results)))
    assert len(rows) == len(missed) + len(detections)
    for row in detections:
        own, (verdict, partner) = results[row["index"]], expected[row["index"]]
        assert [row[key] for key in ("image_id", "class_id", "score")] == [
            own[key] for key in ("image_id", "category_id", "score")
        ]
        assert (row["verdict"], bool(row["error"])) == (verdict, verdict == "false_positive")
        assert not partner or objects[row["partner"]]["id"] == partner
        if iou_type == "bbox" and row["partner"] is not None and verdict != "ignored":
            assert row["iou"] == pytest.approx(
                iou(corners(own["bbox"]), corners(objects[row["partner"]]["bbox"]))
            )
    matched = {partner for _, partner in expected.values()}
    unmatched = [at for at, each in enumerate(objects) if not each["iscrowd"] and each["id"] not in matched]
    assert sorted(row["index"] for row in missed) == unmatched


@pytest.mark.parametrize("run", ["coco_bbox", "voc", "cartucho"])
def test_their_errors_add_up_to_tidecvs(data, tmp_path, run):
    folder = data / "detection" / "tide-errors"
    answer = json.loads((folder / "expected.json").read_text())["runs"][run]
    counts = Counter(
        row["error"] for row in verdicts(tmp_path, folder / answer["dt"], folder / answer["gt"])[1]
    )
    kinds = ("class", "location", "both", "duplicate", "background", "missed")
    assert [counts[kind] for kind in kinds] == list(answer["counts"].values())


@pytest.mark.parametrize("seed", range(4))
def test_they_follow_vocs_protocol(tmp_path, seed):
    truth, results = scenes(seed)
    result, rows = verdicts(tmp_path, results, truth, protocol="voc", score_threshold=0)
    counts = Counter(row["verdict"] for row in rows)
    hits, false, missed = (counts[key] for key in ("true_positive", "false_positive", "false_negative"))
    assert result.metrics["f1"] == pytest.approx(2 * hits / (2 * hits + false + missed))


def test_as_csv(tmp_path):
    truth = data_set([A, B], classes=(1, 2))
    truth["categories"][1]["name"] = "=SUM(A1)"
    mean_ap([found(A, 0.5, category=2)], truth, output=tmp_path / "verdicts.csv")
    with (tmp_path / "verdicts.csv").open() as file:
        assert [",".join(row) for row in csv.reader(file)] == [
            "image_id,verdict,error,class_id,class,score,index,partner,partner_class,iou,x1,y1,x2,y2",
            "1,false_positive,class,2,'=SUM(A1),0.5,0,0,c1,1.0,0.0,0.0,10.0,10.0",
            "1,false_negative,,1,c1,,0,0,'=SUM(A1),1.0,0.0,0.0,10.0,10.0",
            "1,false_negative,missed,1,c1,,1,,,,50.0,50.0,60.0,60.0",
        ]


def test_nothing_to_judge_gives_a_header(tmp_path):
    mean_ap([], data_set([]), output=tmp_path / "verdicts.csv")
    assert (tmp_path / "verdicts.csv").read_text().startswith("image_id,verdict,")


def test_an_array_cannot_hold_them(tmp_path):
    with pytest.raises(InputError, match="verdicts are a table"):
        mean_ap([found(A)], data_set([A]), output=tmp_path / "verdicts.npy")
