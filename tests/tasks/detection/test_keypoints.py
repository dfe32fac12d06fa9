import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image

from evalcli import InputError, mean_ap, nms
from tests.formats.boxes.conftest import in_a_new_folder  # noqa: F401
from tests.formats.boxes.files import write
from tests.tasks.detection.oracles import POSE_FIGURES, hotcoco_figures, named, pycocotools, stored
from tests.tasks.detection.shape_oracles import poses

SIGMAS = [0.05, 0.1, 0.03, 0.2]
BOX = [10, 10, 80, 60]


def score(results, truth, **settings):
    return mean_ap(results, truth, iou_type="keypoints", **settings)


def person(points=17, **changes):
    own = np.c_[10 + 4 * np.arange(points), np.full(points, 20.5), np.full(points, 2)].ravel().tolist()
    return {"image_id": 1, "category_id": 1, "bbox": BOX, "keypoints": own} | changes


def labels(*people, **category):
    categories = [{"id": 1, "name": "person"} | category]
    return {"images": [{"id": 1}], "categories": categories, "annotations": list(people)}


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("name", ["coco4", "coco4_uniform_sigmas", "coco1", "coco4_with_bbox", "crowdpose"])
def test_real_files(data, name):
    folder = data / "detection" / "keypoints-coco-crowdpose"
    run = stored(folder)["runs"][name]
    for truth in {run["gt"], run["gt"].removeprefix("derived/")}:  # CrowdPose's own file has no areas
        result = score(folder / run["dt"], folder / truth, oks_sigmas=run.get("sigmas"))
        assert result.metrics == pytest.approx(named(POSE_FIGURES, run["stats"].values()), abs=1e-12)
        assert list(result.metrics) == POSE_FIGURES
        assert result.doubts == []


@pytest.mark.parametrize("split", ["val", "train"])
@pytest.mark.parametrize(("part", "key"), [("", "from_predictions_json"), ("labels", "from_txt")])
def test_real_yolo_runs(data, split, part, key):
    folder = data / "detection" / "yolo-ultralytics-8"
    run = stored(folder)["runs"][f"coco8-pose-{split}"]
    expected = pytest.approx(named(POSE_FIGURES, run[key]["keypoints"]["stats"].values()), abs=1e-12)
    result = score(folder / run["dt"] / part, folder / run["data"], split=split)
    assert (result.metrics, result.doubts) == (expected, [])
    loose = [folder / "coco8-pose" / each / split for each in ("labels", "images")]
    assert score(folder / run["dt"] / part, loose[0], image_sizes=loose[1]).metrics == expected


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("seed", range(16))
def test_random_scenes_score_as_in_pycocotools(seed):
    sigmas = SIGMAS if seed % 4 > 1 else None
    truth, results = poses(seed, 4 if sigmas else 17)
    expected, per_class, _ = pycocotools(truth, results, "keypoints", sigmas=sigmas)
    result = score(results, truth, oks_sigmas=sigmas)
    assert 0 < expected["ap"] < 1
    assert result.metrics == pytest.approx(expected, abs=1e-12)
    assert [row["ap"] for row in result.per_class] == pytest.approx(per_class, abs=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_random_scenes_score_as_in_hotcoco(seed, tmp_path):
    truth, results = poses(seed)
    expected = hotcoco_figures(truth, results, "keypoints", POSE_FIGURES, tmp_path)
    assert score(results, truth).metrics == pytest.approx(expected, abs=1e-12)


def as_table(records, form):
    rows = pd.DataFrame(records).drop(columns="id", errors="ignore")
    points = np.array(rows.pop("keypoints").tolist()).reshape(len(rows), -1, 3)
    if form == "wide":
        order = range(4)[:: -1 if "score" in rows else 1]
        for place in order:
            rows[[f"{'abcd'[place]}_{axis}" for axis in "xyv"]] = points[:, place]
    elif form == "pairs":
        rows["keypoints"] = np.where(points[..., 2:] > 0, points[..., :2], -1).reshape(len(rows), -1).tolist()
    else:
        rows["keypoints"] = (points if form == "stacked" else points.reshape(len(rows), -1)).tolist()
    return rows


@pytest.mark.parametrize("seed", [2, 3])
@pytest.mark.parametrize("form", ["flat", "stacked", "pairs", "wide"])
@pytest.mark.parametrize("ending", ["parquet", "csv", "jsonl"])
def test_tables(seed, form, ending):
    truth, results = poses(seed, 4)
    for name, records in (("found", results), ("true", truth["annotations"])):
        rows, path = as_table(records, form), f"{name}.{ending}"
        if ending == "jsonl":
            write(path, "\n".join(json.dumps(row) for row in rows.to_dict("records")))
        else:
            getattr(rows, f"to_{ending}")(path, index=False)
    result = score(f"found.{ending}", f"true.{ending}", oks_sigmas=SIGMAS, box_format="xywh")
    assert result.metrics == pytest.approx(
        pycocotools(truth, results, "keypoints", sigmas=SIGMAS)[0], abs=1e-12
    )


PARTS = ["eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"]
BODY = ["nose", *(f"{side}_{part}" for part in PARTS for side in ("left", "right"))]


def wide(names):
    """A person's exact pose, with the columns in alphabetical order."""
    points = np.reshape(person()["keypoints"], (-1, 3))
    row = {
        f"{name}_{axis}": [own[at]]
        for name, own in zip(names, points, strict=True)
        for at, axis in enumerate("xy")
    }
    return pd.DataFrame(dict(sorted(row.items()))).assign(image_id=1, category_id=1, score=0.9)


@pytest.mark.parametrize("names", [BODY, [f"kp{place}" for place in range(17)]])
def test_columns_keep_their_meaning_against_labels_without_names(names):
    result = score(wide(names), labels(person()))
    assert (result.metrics["ap"], result.doubts) == (pytest.approx(1), [])


def test_other_columns_are_paired_by_position_with_a_doubt():
    assert [doubt.name for doubt in score(wide("qponmlkjihgfedcba"), labels(person())).doubts] == [
        "keypoints"
    ]


@pytest.mark.parametrize("spelling", ["{axis}{place}", "kp_{axis}_{place}", "{axis}_{name}"])
def test_other_spellings_of_the_columns(spelling):
    names = {
        f"{name}_{axis}": spelling.format(**locals()) for place, name in enumerate(BODY) for axis in "xy"
    }
    assert score(wide(BODY).rename(columns=names), labels(person())).metrics["ap"] == pytest.approx(1)


def test_sigmas_are_in_cocos_order_whatever_that_of_the_columns():
    truth = wide(BODY).drop(columns="score").assign(area=100)
    assert score([person(score=0.9)], truth, oks_sigmas=[0.05] * 17).metrics["ap"] == pytest.approx(1)


def test_detections_that_name_their_points_in_another_order():
    backwards = np.reshape(person()["keypoints"], (-1, 3))[::-1].ravel().tolist()
    found = labels(person(keypoints=backwards, score=0.9), keypoints=BODY[::-1])
    assert score(found, labels(person(), keypoints=BODY)).metrics["ap"] == pytest.approx(1)


def test_visibilities_in_a_column_of_their_own_and_arrays_in_a_frames_cells():
    truth, results = poses(0)
    rows = pd.DataFrame(truth["annotations"])
    points = np.reshape(rows["keypoints"].tolist(), (-1, 17, 3))
    rows = rows.assign(keypoints=list(points[..., :2]), keypoints_visible=list(points[..., 2] > 0))
    result = score(results, rows, label_box_format="xywh")
    assert result.metrics == pytest.approx(pycocotools(truth, results, "keypoints")[0], abs=1e-12)


def test_suppression_writes_the_poses_that_it_keeps():
    settings = {"labels": labels(person()), "iou_type": "keypoints"}
    nms(wide(BODY), output="kept.json", **settings)
    (kept,) = json.loads(Path("kept.json").read_text())
    assert kept["keypoints"] == [1 if at % 3 == 2 else each for at, each in enumerate(person()["keypoints"])]


def test_a_stray_cell_among_the_points_is_named():
    wide(BODY).assign(nose_y="n/a?").to_csv("found.csv", index=False)
    with pytest.raises(InputError, match=r"found\.csv, line 2: column 'nose_y' holds the text"):
        score("found.csv", labels(person()))


@pytest.mark.parametrize("seed", [0, 1])
def test_a_dict_of_arrays_for_each_image(seed):
    truth, results = poses(seed)
    listed = []
    for image in truth["images"]:
        own = [each for each in results if each["image_id"] == image["id"]]
        arrays = {"scores": [each["score"] for each in own], "labels": [each["category_id"] for each in own]}
        arrays["keypoints"] = np.reshape([each["keypoints"] for each in own], (-1, 17, 3))
        arrays |= {} if seed else {"boxes": np.reshape([each["bbox"] for each in own], (-1, 4))}
        listed.append({"image_id": image["id"]} | {key: np.array(each) for key, each in arrays.items()})
    expected = pycocotools(truth, results, "keypoints")[0]
    assert score(listed, truth, box_format="xywh").metrics == pytest.approx(expected, abs=1e-12)


def yolo_set(points, width, extra=""):
    """One object in an image of 200 by 100, with every predicted point 8 pixels to the right."""
    write("set/images/val/.keep", "")
    Image.new("L", (200, 100)).save("set/images/val/a.png")
    line = "0 0.5 0.5 0.5 0.8" + " {x} 0.5{third}" * points
    write("set/labels/val/a.txt", line.format(x=0.5, third=" 2" * (width == 3)))
    write("run/a.txt", line.format(x=0.54, third=" 0.9" * (width == 3)) + " 0.8")
    return write("set/data.yaml", f"val: images/val\nnames: [hand]\nkpt_shape: [{points}, {width}]\n{extra}")


@pytest.mark.parametrize(
    ("points", "width", "extra", "sigma"),
    [
        (21, 3, "", 1 / 21),
        (4, 2, "", 1 / 4),
        (2, 3, "kpt_oks_sigmas: [0.1, 0.1]", 0.1),
        (17, 3, f"kpt_oks_sigmas: {[0.2] * 17}", 0.2),
    ],
)
def test_a_data_yaml_gives_the_sigmas(points, width, extra, sigma):
    result = score("run", yolo_set(points, width, extra), output="rows.csv", match_iou=0.2)
    assert result.settings["oks_sigmas"] == [sigma] * points
    assert pd.read_csv("rows.csv")["iou"][0] == pytest.approx(
        np.exp(-64 / (2 * sigma) ** 2 / (0.53 * 8000) / 2)
    )


def test_a_data_yaml_can_name_the_points():
    data = yolo_set(2, 2, "kpt_names:\n  0: [wrist, thumb]")
    write("set/labels/val/a.txt", "0 0.5 0.5 0.5 0.8 0.1 0.1 0.9 0.9")
    found = {"image": ["a"], "class": [0], "score": [1], "thumb_x": [180], "thumb_y": [90]}
    result = score(found | {"wrist_x": [20], "wrist_y": [10]}, data)
    assert (result.metrics["ap"], result.doubts) == (pytest.approx(1), [])


@pytest.mark.parametrize(
    ("found", "truth", "settings", "message"),
    [
        (person(14), labels(person(14)), {}, "has 14 keypoints.*--oks-sigmas"),
        (person(), labels(person()), {"oks_sigmas": [0.1] * 14}, "has 14 values.* has 17 keypoints"),
        (person(14), labels(person(14)), {"oks_sigmas": [0.1] * 21}, "has 21 values.* has 14 keypoints"),
        (person(), labels(person()), {"oks_sigmas": [1.07] * 17}, "--oks-sigmas is"),
        (person(16), labels(person()), {}, "result 0: the keypoints have 48 numbers; expected 51"),
        (person(), labels(person(), person(), person(16)), {}, "annotation 2: the keypoints have 48 numbers"),
        (
            person(),
            labels(person(), person(keypoints=None)),
            {},
            "annotation 1: the keypoints have 0 numbers",
        ),
        (person(keypoints=[float("nan")] * 51), labels(person()), {}, "result 0: a keypoint's x or y"),
        (person(), labels(person(keypoints=[50] * 51)), {}, "annotation 0: a keypoint's third number"),
        (person(), labels(person(bbox=None)), {}, "no area column"),
        (person(), labels(person(), person(bbox=None)), {}, "annotation 1: .*neither an area nor a box"),
        (person(keypoints=None), labels(person()), {}, "no keypoints column"),
        (person(), labels(person()), {"protocol": "voc"}, "--protocol voc compares bbox or rotated"),
    ],
)
def test_bad_input(found, truth, settings, message):
    with pytest.raises(InputError, match=message):
        score([found | {"score": 0.9}], truth, **settings)


def test_bad_yolo_input():
    with pytest.raises(InputError, match=r"data.yaml, line 4: kpt_oks_sigmas is \[0.1\]"):
        score("run", yolo_set(2, 3, "kpt_oks_sigmas: [0.1]"))
    manifest = yolo_set(17, 3)
    with pytest.raises(InputError, match="normalised. Pass --image-sizes".replace(".", r"\.")):
        score("run", "set/labels/val")
    write("run/a.txt", "0 0.5 0.5 0.5 0.8" + " 0.5 0.5 0.9" * 16 + " 0.8")
    with pytest.raises(InputError, match=r"a.txt, line 1: .* ends with 53 numbers"):
        score("run", manifest)


def test_points_on_the_wrong_axis_are_refused():
    found = pa.table({"image_id": [1], "score": [0.9], "keypoints": [np.ones((3, 17)).tolist()]})
    with pytest.raises(InputError, match=re.escape("the shape (3, 17)")):
        score(found, labels(person()))


def test_results_without_boxes_ask_for_the_flag():
    found = {key: value for key, value in person(score=0.9).items() if key != "bbox"}
    with pytest.raises(InputError, match="--iou-type keypoints"):
        mean_ap([found], labels(person()))
    with pytest.raises(InputError, match="--oks-sigmas needs --iou-type keypoints"):
        mean_ap([found], labels(person()), oks_sigmas=[0.1])


def test_doubts():
    def names(found, truth):
        return [doubt.name for doubt in score([found | {"score": 0.9}], truth).doubts]

    animal = ["left_eye", "right_eye", "nose", "neck", *(f"paw{place}" for place in range(13))]
    assert names(person(), labels(person(), keypoints=animal)) == ["keypoints"]
    assert names(person(), labels(person(), keypoints=[f"kp{place}" for place in range(17)])) == []
    assert names(person(keypoints=[0.25] * 51), labels(person())) == ["box-units"]
    assert names(person(), labels(person(keypoints=[0, 0, *range(10, 42)]))) == ["keypoints"]


def test_a_cap_of_50_does_not_take_the_name_of_the_recall_at_an_oks_of_one_half():
    truth, results = poses(0)
    metrics = score(results, truth, recall_at=[20, 50]).metrics
    precise = pycocotools(truth, results, "keypoints", np.linspace(0.5, 0.95, 10).tolist(), [20, 50])[2][
        "recall"
    ]
    recalls = precise[:, :, 0, 1]
    assert metrics["ar_top50"] == pytest.approx(recalls[recalls >= 0].mean())
    assert metrics["ar50"] == pytest.approx(recalls[0][recalls[0] >= 0].mean())


def test_labels_that_differ_in_one_keypoint_have_other_fingerprints():
    moved = person(keypoints=[11, *person()["keypoints"][1:]])
    assert len({score([], labels(each)).fingerprint for each in (person(), moved)}) == 2
