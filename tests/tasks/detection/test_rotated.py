import json
import math

import numpy as np
import pandas as pd
import pytest

from evalcli import InputError, mean_ap, nms
from tests.formats.boxes.conftest import in_a_new_folder  # noqa: F401
from tests.formats.boxes.files import write
from tests.tasks.detection.oracles import (
    FIGURES,
    hotcoco_figures,
    named,
    pycocotools,
    stored,
    suppress,
    voc_ap,
)
from tests.tasks.detection.shape_oracles import plain_polygon_overlap, polygon_overlap, rotated_scenes

CORNERS = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
SQUARE, BOW_TIE = [0, 0, 10, 0, 10, 10, 0, 10], [0, 0, 10, 10, 10, 0, 0, 10]


def score(results, truth, **settings):
    return mean_ap(results, truth, iou_type="rotated", **settings)


def without(records, *keys):
    return [{key: value for key, value in each.items() if key not in keys} for each in records]


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("name", ["iou_0.5", "iou_0.75"])
def test_real_dota_files(data, name):
    folder = data / "detection" / "dota-v1-7"
    run = stored(folder)["runs"][name]
    for protocol, key in (("dota", "11_point"), ("voc", "all_points")):
        result = score(folder / "dt", folder / "labelTxt", protocol=protocol, match_iou=run["iou_threshold"])
        assert result.metrics["ap"] == pytest.approx(run[f"mAP_{key}"], abs=1e-12)
        expected = {name: row[f"AP_{key}"] for name, row in run["per_class"].items()}
        assert {row["name"]: row["ap"] for row in result.per_class} == pytest.approx(expected, abs=1e-12)
        assert (result.counts["objects"], result.counts["ignored_objects"], result.doubts) == (984, 67, [])


@pytest.mark.usefixtures("either_backend")
def test_real_dota_suppression(data):
    folder = data / "detection" / "dota-v1-7"
    for run in stored(folder)["nms"].values():
        settings = {"labels": folder / "labelTxt", "protocol": "dota", "iou_threshold": run["iou_threshold"]}
        result = nms(folder / run["dt"], **settings, output="kept.csv")
        assert result.metrics["ap"] == pytest.approx(run["mAP_11_point_after"], abs=1e-12)
        kept, first = pd.read_csv("kept.csv"), 0
        for name, lines in sorted(run["kept_lines"].items()):
            assert sorted(kept["index"][kept["class"] == name] - first) == sorted(lines)
            first += len((folder / run["dt"] / f"Task1_{name}.txt").read_text().splitlines())
        again = mean_ap("kept.csv", folder / "labelTxt", protocol="dota")
        assert again.metrics["ap"] == pytest.approx(run["mAP_11_point_after"], abs=1e-12)


@pytest.mark.parametrize("split", ["val", "train"])
@pytest.mark.parametrize(("part", "key"), [("", "from_predictions_json"), ("labels", "from_txt")])
def test_real_yolo_runs(data, split, part, key):
    folder = data / "detection" / "yolo-ultralytics-8"
    run = stored(folder)["runs"][f"dota8-{split}"]
    result = score(files := folder / run["dt"] / part, folder / run["data"], split=split)
    expected = named(FIGURES, run[key]["coco_rules_polygon_iou"]["stats"].values())
    assert (result.metrics, result.doubts) == (pytest.approx(expected, abs=1e-12), [])
    devkit = mean_ap(files, folder / run["data"], split=split, protocol="dota")
    assert devkit.metrics["ap"] == pytest.approx(run[key]["dota_devkit"]["mAP_11_point"], abs=1e-12)
    if part:  # an IoU is the same in fractions of the image
        unsized = mean_ap(files, folder / "dota8" / "labels" / split, protocol="dota")
        assert unsized.metrics == pytest.approx(devkit.metrics, abs=1e-12)


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("seed", range(8))
def test_random_scenes_score_as_in_pycocotools_with_shapelys_iou(seed):
    truth, results = rotated_scenes(seed)
    expected, per_class, _ = pycocotools(truth, results, overlaps=polygon_overlap)
    result = score(results, truth)
    assert result.metrics == pytest.approx(expected, abs=1e-12)
    assert [row["ap"] for row in result.per_class] == pytest.approx(per_class, abs=1e-12)
    for protocol, least in (("dota", math.nextafter(0.5, 1)), ("voc07", 0.5)):
        each = [voc_ap(truth, results, key, True, plain_polygon_overlap, least) for key in (1, 3, 7, 9, 11)]
        assert [row["ap"] for row in score(results, truth, protocol=protocol).per_class] == pytest.approx(
            each
        )


@pytest.mark.filterwarnings("ignore:hotcoco")
@pytest.mark.parametrize("seed", range(6))
def test_random_rectangles_score_as_in_hotcoco(seed, tmp_path):
    truth, results = rotated_scenes(seed, rectangles=True)
    truth, results = (
        truth | {"annotations": without(truth["annotations"], "poly")},
        without(results, "poly", "bbox"),
    )
    expected = hotcoco_figures(truth, results, "obb", FIGURES, tmp_path)
    assert score(results, truth, angle_unit="radians").metrics == pytest.approx(expected, abs=1e-12)


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("method", ["hard", "soft-linear", "soft-gaussian"])
@pytest.mark.parametrize("seed", range(3))
def test_suppression_keeps_what_shapely_would(seed, method):
    results, threshold = rotated_scenes(seed)[1][:150], [0.5, 0.1, 0][seed]
    settings = {"method": method, "iou_threshold": threshold, "class_agnostic": bool(seed % 2)}
    nms(results, iou_type="rotated", **settings, output="kept.json")
    with open("kept.json") as file:
        kept = json.load(file)
    expected = suppress(results, threshold, method, agnostic=bool(seed % 2), overlaps=polygon_overlap)
    assert [each["poly"] for each in kept] == [each["poly"] for each in expected]
    assert [each["score"] for each in kept] == pytest.approx([each["score"] for each in expected])


def layouts(records):
    """Each way to save rectangles, with the settings that it needs."""
    rows = pd.DataFrame(without(records, "poly", "obb", "bbox", "own_area", "id"))
    polys, (cx, cy, w, h, angle) = (
        np.array([e["poly"] for e in records]),
        np.array([e["obb"] for e in records]).T,
    )
    centred, degrees, radians = (
        {"cx": cx, "cy": cy, "w": w, "h": h},
        {"angle_unit": "degrees"},
        {"angle_unit": "radians"},
    )
    five = np.c_[cx, cy, w, h, angle].tolist()
    forms = {
        "corners": (dict(zip(CORNERS, polys.T, strict=True)), {}),
        "from 0": ({f"{'xy'[at % 2]}{at // 2}": column for at, column in enumerate(polys.T)}, {}),
        "list": ({"poly": polys.tolist()}, {}),
        "points": ({"points": polys.reshape(-1, 4, 2).tolist()}, {}),
        "angle": (centred | {"Angle": np.degrees(angle)}, degrees),
        "named unit": (centred | {"theta_rad": angle}, {}),
        "counterclockwise": (centred | {"angle": -angle}, radians | {"counterclockwise": True}),
        "x and y": (
            {"x": cx, "y": cy, "w": w, "h": h, "rotation": angle},
            radians | {"box_format": "cxcywh"},
        ),
        "corner": ({"left": cx - w / 2, "top": cy - h / 2, "w": w, "h": h, "angle": angle}, radians),
        "five": ({"rbox": five}, radians),
        "bbox": ({"bbox": five}, radians),
    }
    return {name: (rows.assign(**columns), settings) for name, (columns, settings) in forms.items()}


@pytest.mark.parametrize("form", list(layouts(rotated_scenes(0, True)[1])))
@pytest.mark.parametrize("ending", ["parquet", "csv", "json"])
def test_every_layout_gives_the_same_figures(form, ending):
    truth, results = rotated_scenes(0, rectangles=True)
    for name, records in (("found", results), ("true", truth["annotations"])):
        rows, settings = layouts(records)[form]
        if ending == "json":
            write(f"{name}.json", json.dumps(rows.to_dict("records")))
        else:
            getattr(rows, f"to_{ending}")(f"{name}.{ending}", index=False)
    result = score(f"found.{ending}", f"true.{ending}", **settings)
    assert result.metrics == pytest.approx(
        pycocotools(truth, results, overlaps=polygon_overlap)[0], abs=1e-12
    )
    assert result.doubts == []


@pytest.mark.parametrize("key", ["obb", "poly"])
def test_arrays(key):
    results = rotated_scenes(1, rectangles=True)[1]
    results = [each | {"image_id": 0} for each in results]
    rows = np.array([[*each[key], each["score"], each["category_id"]] for each in results])
    expected = [each["index"] for each in suppress(results, overlaps=polygon_overlap)]
    unit = {"angle_unit": "radians"} if key == "obb" else {}
    for boxes, more in ((rows, {}), (rows[:, :-2], {"scores": rows[:, -2], "class_ids": rows[:, -1]})):
        boxes = boxes.reshape(-1, 4, 2) if boxes.shape[1] == 8 else boxes
        nms(boxes, iou_type="rotated", output="kept.npy", **unit, **more)
        assert np.load("kept.npy").tolist() == expected


def test_corners_as_the_polygon_of_a_coco_data_set():
    truth, results = rotated_scenes(2)
    objects = [each | {"segmentation": [each["poly"]]} for each in truth["annotations"]]
    result = score(results, truth | {"annotations": without(objects, "poly", "obb")})
    assert result.metrics == pytest.approx(
        pycocotools(truth, results, overlaps=polygon_overlap)[0], abs=1e-12
    )


def test_cvat_and_labelme():
    found = pd.DataFrame({"image": ["a"], "class": "car", "score": 0.9, "rbox": [[50, 40, 60, 20, 30]]})
    box = '<box label="car" xtl="20" ytl="30" xbr="80" ybr="50" rotation="{}"/>'
    for rotation, ap in ((30, 1), (330, 0)):
        write("a.xml", f'<annotations><image name="a.jpg">{box.format(rotation)}</image></annotations>')
        result = score(found, "a.xml", angle_unit="degrees")
        assert (result.metrics["ap"], result.doubts) == (ap, [])
    shape = {"label": "car", "shape_type": "rotation", "points": [[29, 16], [81, 46], [71, 64], [19, 34]]}
    write("drawn/a.json", json.dumps({"shapes": [shape]}))
    assert score(found, "drawn", angle_unit="degrees").metrics["ap75"] == 1
    write("drawn/a.json", json.dumps({"shapes": [{"label": "car", "points": shape["points"][:3]}]}))
    with pytest.raises(InputError, match=r"a.json, shape 0: .* no four corners"):
        score(found, "drawn", angle_unit="degrees")


def table(**columns):
    return pd.DataFrame({"image_id": 1, "score": 0.5} | columns)


CENTRED = {"cx": [5], "cy": 5, "w": 10, "h": 4}


def test_an_iou_of_one_half_is_a_match_except_under_dota():
    truth = pd.DataFrame({"image_id": [1], "poly": [SQUARE]})
    found = table(cx=[5], cy=2.5, w=5, h=10, angle=90)
    figures = [
        score(found, truth, protocol=each, angle_unit="degrees").metrics["ap50"]
        for each in ("coco", "voc", "dota")
    ]
    assert figures == [1, 1, 0]


@pytest.mark.parametrize(
    ("found", "settings", "message"),
    [
        (table(poly=[SQUARE, BOW_TIE]), {}, "row 1: .* crosses itself"),
        (table(poly=[SQUARE, SQUARE, SQUARE[:6]]), {}, "row 2: the rotated box is .*four corners"),
        (table(poly=[[*SQUARE[:7], math.inf]]), {}, "row 0: the rotated box is"),
        (table(**CENTRED, angle=math.nan), {"angle_unit": "degrees"}, "row 0: the rotated box is"),
        (table(rbox=[[5, 5, -1, 4, 0]]), {"angle_unit": "degrees"}, "row 0: .* negative width"),
        (table(**CENTRED, angle=45), {}, "'angle' could be degrees or radians.*--angle-unit"),
        (table(rbox=[[5, 5, 10, 4, 0.3]]), {}, "'rbox' could be degrees or radians"),
        (table(**CENTRED, phi=45), {}, "no angle column.*angle=none"),
        (
            table(rbox=[[0.5, 0.5, 0.1, 0.4, 0.3]]),
            {"angle_unit": "radians", "normalized": "detections"},
            "--image-sizes",
        ),
        (table(poly=[SQUARE]), {"method": "wbf"}, "upright boxes alone"),
    ],
)
def test_bad_input(found, settings, message):
    with pytest.raises(InputError, match=message):
        nms(found, iou_type="rotated", **settings)


@pytest.mark.parametrize("names", [CORNERS, ["cx", "cy", "w", "h", "angle_deg"]])
def test_a_stray_cell_is_named(names):
    for name in names:
        pd.DataFrame([[1] * len(names)], columns=names).assign(**{name: "#REF!"}).to_csv("a.csv", index=False)
        with pytest.raises(InputError, match=f"a.csv, line 2: column '{name}' holds the text"):
            nms("a.csv", iou_type="rotated")


PLANK = [40, 0, 40, 100, 60, 100, 60, 0]  # a box of 100 by 20 at (0, 40), turned by a right angle


def one_object(**keys):
    annotation = {"image_id": 1, "category_id": 1} | keys
    return {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": [annotation]}


@pytest.mark.parametrize(
    ("keys", "settings", "doubts"),
    [
        ({"bbox": [0, 40, 100, 20], "attributes": {"rotation": 90.0}}, {}, []),
        ({"bbox": [0, 40, 100, 20], "angle": 90}, {"angle_unit": "degrees"}, ["box-format"]),
        (
            {"bbox": [50, 50, 100, 20], "angle": 90},
            {"angle_unit": "degrees", "label_box_format": "cxcywh"},
            [],
        ),
        ({"bbox": [50, 50, 100, 20, 90]}, {"angle_unit": "degrees"}, []),
        ({"bbox": [0, 40, 100, 20, 90]}, {"angle_unit": "degrees", "label_box_format": "xywh"}, []),
        ({"bbox": [40, 0, 20, 100], "segmentation": [[*PLANK, *PLANK[:2]]]}, {}, []),
    ],
)
def test_the_ways_of_coco_data_sets(keys, settings, doubts):
    result = score(
        [{"image_id": 1, "category_id": 1, "score": 1, "poly": PLANK}], one_object(**keys), **settings
    )
    assert (result.metrics["ap"], [doubt.name for doubt in result.doubts]) == (pytest.approx(1), doubts)


@pytest.mark.parametrize(
    ("keys", "doubts"),
    [
        ({"angle": 0.3}, ["rotated-boxes"]),
        ({"attributes": {"rotation": 30.0}}, ["rotated-boxes"]),
        ({"attributes": {"rotation": 0.0}}, []),
    ],
)
def test_labels_whose_rotation_was_not_asked_for(keys, doubts):
    found = {"image_id": 1, "category_id": 1, "score": 1, "bbox": [0, 40, 100, 20]}
    assert [doubt.name for doubt in mean_ap([found], one_object(bbox=found["bbox"], **keys)).doubts] == doubts
    with pytest.raises(InputError, match=r"five numbers.*--iou-type rotated"):
        mean_ap([found], one_object(bbox=[50, 50, 100, 20, 90]), on_invalid="skip")


def test_angles_that_turn_the_other_way_are_doubted():
    """The objects run down to the right, which is clockwise."""
    owners = {"image_id": [1, 2, 3], "class": [0] * 3}
    truth = owners | {"poly": [[5, -5, 85, 75, 75, 85, -5, 5]] * 3}
    found = owners | {"rbox": [[40, 40, 80 * 2**0.5, 10 * 2**0.5, -45]] * 3, "score": [0.9, 0.8, 0.7]}
    assert [doubt.remedy for doubt in score(found, truth, angle_unit="degrees").doubts] == [
        "--counterclockwise"
    ]
    right = score(found, truth, angle_unit="degrees", counterclockwise=True)
    assert (right.metrics["ap"], right.doubts) == (pytest.approx(1), [])


def test_dota_labels_with_class_ids():
    write("labels/a.txt", " ".join(map(str, PLANK)) + " 3 0")
    found = {"image": ["a"], "class": [3], "score": [1], "poly": [PLANK]}
    assert score(found, "labels").metrics["ap"] == pytest.approx(1)


def test_no_detections():
    result = score([], {"image_id": [1], "category_id": [1], "poly": [SQUARE]})
    assert (result.metrics["ap"], result.counts["detections"]) == (0, 0)


def test_a_turned_box_on_the_border_of_two_size_ranges_is_in_both():
    boxes = table(cx=np.arange(20) * 100.1, cy=7.3, w=32, h=32, angle=np.arange(20) * 17)
    half = score(boxes[:10], boxes.drop(columns="score"), angle_unit="degrees").metrics
    assert half["ar_small"] == half["ar_medium"] == 0.5


def test_a_crossed_box_can_be_skipped():
    result = nms(table(poly=[BOW_TIE, SQUARE]), iou_type="rotated", on_invalid="skip")
    assert (result.counts["skipped"], result.counts["kept"]) == (1, 1)


@pytest.mark.parametrize(
    ("found", "settings", "remedy"),
    [
        (table(**CENTRED, angle=45), {"angle_unit": "radians"}, "--angle-unit degrees"),
        (table(**CENTRED, angle=0.7), {"angle_unit": "degrees"}, "--angle-unit radians"),
        (table(x=[5], y=5, w=10, h=4, angle=45), {"angle_unit": "degrees"}, "--box-format cxcywh"),
        (table(**CENTRED, angle=45), None, "--iou-type rotated"),
        (table(**dict(zip(CORNERS, np.c_[SQUARE], strict=True))), None, "--iou-type rotated"),
        (table(bbox=[[5, 5, 10, 14, 45]]), None, "--iou-type rotated"),
    ],
)
def test_doubts(found, settings, remedy):
    result = nms(found, **({} if settings is None else settings | {"iou_type": "rotated"}))
    assert remedy in {doubt.remedy for doubt in result.doubts}


def test_the_fingerprint_goes_by_the_shape_alone():
    def fingerprint(poly):
        return score(table(poly=[SQUARE]), pd.DataFrame({"image_id": [1], "poly": [poly]})).fingerprint

    assert (
        fingerprint(SQUARE)
        == fingerprint([10, 10, 10, 0, 0, 0, 0, 10])
        != fingerprint([5, 0, 10, 5, 5, 10, 0, 5])
    )
