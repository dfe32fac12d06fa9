"""YOLO's data sets and runs, as Ultralytics, Roboflow and darknet lay them out."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from evalcli import InputError, mean_ap, nms
from tests.formats.boxes.files import NAMES, SCENES, listed, picture, read_back, scratch, write
from tests.tasks.detection.oracles import FIGURES

BOX, TRIANGLE = "0.25 0.5 0.1 0.2", "0.2 0.4 0.3 0.4 0.3 0.6"  # both from 40, 40 to 60, 60
YAML = "names: [cat, dog]\ntrain: images/train\nval: images/val\n"


def data_set(yaml=YAML, labels=f"1 {BOX}\n", root="set"):
    """A dog in image a, and a background image."""
    picture(f"{root}/images/val/a.jpg")
    picture(f"{root}/images/val/empty.PNG")
    write(f"{root}/labels/val/a.txt", labels)
    return write("set/data.yaml", yaml)


def run(lines=f"1 {BOX} 0.9\n"):
    write("run/labels/a.txt", lines)
    return "run"


@pytest.mark.parametrize("split", ["val", "train"])
@pytest.mark.parametrize(
    ("name", "iou_type"),
    [("coco8", "bbox"), ("coco8-seg", "bbox"), ("coco8-seg", "segm"), ("coco8-pose", "bbox")],
)
@pytest.mark.parametrize(
    ("part", "key"),
    [("", "from_predictions_json"), ("predictions.json", "from_predictions_json"), ("labels", "from_txt")],
)
def test_real_runs(data, name, split, iou_type, part, key):
    folder = data / "detection" / "yolo-ultralytics-8"
    stored = json.loads((folder / "expected.json").read_text())["runs"][f"{name}-{split}"]
    result, answer = (
        mean_ap(folder / stored["dt"] / part, folder / stored["data"], split=split, iou_type=iou_type),
        stored[key][iou_type],
    )
    expected = {
        figure: None if value < 0 else value
        for figure, value in zip(FIGURES, answer["stats"].values(), strict=True)
    }
    assert result.metrics == pytest.approx(expected, abs=1e-12)
    assert [result.counts[key] for key in ("images", "objects", "detections")] == [
        answer[key] for key in ("images", "gt_count", "dt_count")
    ]
    by_name = {row["name"]: row["ap"] for row in result.per_class}
    for row in answer.get("per_class", {}).values():
        assert by_name[row["name"]] == pytest.approx(row["AP"], abs=1e-12)
    assert result.doubts == []


@pytest.mark.parametrize(("name", "remedy"), [("dota8", "rotated"), ("coco8-pose", "keypoints")])
def test_real_rotated_boxes_and_poses_are_doubted_as_boxes(data, name, remedy):
    folder = data / "detection" / "yolo-ultralytics-8"
    result = mean_ap(folder / f"predictions/{name}-val/labels", folder / name / f"{name}.yaml")
    assert {doubt.remedy for doubt in result.doubts} == {f"--iou-type {remedy}"}


@settings(max_examples=40)
@given(SCENES, st.booleans(), st.sampled_from([" ", "\t", "  "]), st.sampled_from(["\n", "\r\n", "\n\n"]))
def test_any_data_set_is_read_back(scenes, polygons, gap, end):
    with scratch():
        for at, objects in enumerate(scenes):
            picture(f"images/val/im{at}.jpg")
            lines = []
            for name, (left, top, right, bottom) in objects:
                box = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
                points = [left, top, right, top, left, bottom] + [left, top] * len(lines)
                numbers = [
                    value / (200, 100)[axis % 2] for axis, value in enumerate(points if polygons else box)
                ]
                lines.append(gap.join(map(str, [NAMES.index(name), *numbers])) + end)
            if lines:
                write(f"labels/val/im{at}.txt", "".join(lines))
        write("data.yaml", {"names": NAMES, "val": "images/val"})
        assert read_back([], "data.yaml") == listed(scenes)
        assert mean_ap([], "data.yaml").counts["images"] == len(scenes)


@pytest.mark.parametrize(
    "yaml",
    [
        YAML,
        "path: .\nval: images/val\nnames: {0: cat, 1: dog}",
        "path: set\nval: images/val\nnames: [cat, dog]",
        "path: /content/moved\nval: images/val\nnc: 2\nnames: [cat, dog]",
        "path: images\nval: val\nnames: [cat, dog]",
        "val: ../images/val\nnames: [cat, dog]",
        "valid: images\\val\\\nnames: [cat, dog]",
        "val: [images/val, ./images/val/]\nnames: [cat, dog]",
        "val: beside.txt\nnames: [cat, dog]",
        "val: darknet.txt\nnames: [cat, dog]",
        YAML + "download: |\n  open('ran', 'w')\n",
    ],
)
def test_ways_to_name_the_images(yaml):
    write("set/beside.txt", "./images/val/a.jpg\r\n\r\n./images/val/empty.PNG\r\n")
    write("set/darknet.txt", f"set/images/val/a.jpg\n{Path('set/images/val/empty.PNG').absolute()}")
    result = mean_ap(run(), data_set(yaml), strict=True)
    assert (result.metrics["ap"], result.metrics["ap_small"], result.counts["images"]) == (1, 1, 2)
    assert [(row["name"], row["ap"]) for row in result.per_class] == [("cat", None), ("dog", 1)]
    assert not Path("ran").exists()


def test_a_background_image_counts():
    write("run/labels/empty.txt", f"1 {BOX} 0.95\n")
    result = mean_ap(run(), data_set())
    assert (result.metrics["ap"], result.warnings) == (0.5, [])


def test_labels_beside_their_images_and_without_one():
    picture("obj/a.jpg")
    for name in ("a", "orphan"):
        write(f"obj/{name}.txt", f"1 {BOX}\n")
    result = mean_ap(run(), write("data.yml", "nc: 2\nval: obj"))
    assert [(row["name"], row["objects"]) for row in result.per_class] == [("class_0", 0), ("class_1", 1)]
    assert "label files without an image in the split (1)" in [each.value for each in result.run.reading]
    assert mean_ap(run(), "obj").counts["objects"] == 2


def test_names_that_are_digits_stay_names():
    result = mean_ap(run(), data_set("names: ['1', '0', no]\nval: images/val"))
    assert [(row["name"], row["ap"]) for row in result.per_class] == [("1", None), ("0", 1), ("no", None)]


def test_sizes_follow_exif():
    labels, exif = data_set(), Image.Exif()
    exif[274] = 6
    picture("set/images/val/a.jpg", (100, 200), exif=exif)
    assert read_back([], labels) == [("a", "dog", [40, 40, 60, 60])]


def test_images_that_share_a_stem_are_not_confused():
    labels = data_set()
    picture("set/images/val/night/a.jpg")
    with pytest.raises(
        InputError, match=r"cannot tell apart images of one name, such as 'a.jpg', 'night/a.jpg'"
    ):
        mean_ap(run(), labels)


def test_a_repeated_line_counts_once():
    result = mean_ap(run(), data_set(labels=f"1 {BOX}\n" * 7))
    assert (result.counts["objects"], result.metrics["ap"]) == (1, 1)
    assert "1 label files repeat a line" in result.warnings[0]


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_polygons_that_only_share_their_extent_are_no_repeats(iou_type):
    halves = [TRIANGLE, "0.2 0.4 0.2 0.6 0.3 0.6"]
    detections = run("".join(f"1 {half} 0.9\n" for half in halves))
    result = mean_ap(
        detections, data_set(labels="".join(f"1 {half}\n" for half in halves)), iou_type=iou_type
    )
    assert (result.counts["objects"], result.metrics["ar100"], result.warnings) == (2, 1, [])
    repeating = data_set(labels="".join(f"1 {half}\n" for half in halves * 2))
    assert mean_ap(detections, repeating, iou_type=iou_type).counts["objects"] == 2


def test_a_run_among_its_plots_and_logs():
    for name in ("val_batch0_pred.jpg", "BoxPR_curve.png", "crops/dog/a.jpg"):
        picture(f"run/{name}")
    for name in ("args.yaml", "results.csv", "weights/best.pt", "events.out.tfevents.1"):
        write(f"run/{name}", "epoch,time\n1,2\n")
    with pytest.raises(InputError, match=r"run holds no data files.*save_json=True"):
        mean_ap("run", data_set())
    assert mean_ap(run(), data_set(), strict=True).metrics["ap"] == 1
    write(
        "run/predictions.json", [{"image_id": "a", "category_id": 2, "bbox": [40, 40, 20, 12.1], "score": 1}]
    )
    assert mean_ap("run", data_set(), strict=True).metrics["ap"] == pytest.approx(0.3)
    assert nms("run").counts["kept"] == 1
    for _ in range(2):
        assert (
            mean_ap("run", data_set(), json="run/eval.json", output="run/rows.csv").counts["detections"] == 1
        )


def test_other_folders_are_not_taken_for_runs():
    write("found/args.yaml", "seed: 0")
    write("found/results.csv", "image,class,score,x1,y1,x2,y2\na,1,0.9,40,40,60,60\n")
    assert mean_ap("found", data_set()).metrics["ap"] == 1
    write("truth/det_val_0.txt", "cat 0 0 9 9")
    assert mean_ap(write("boxes/det_val_0.txt", "cat 0.5 0 0 9 9"), "truth").metrics["ap"] == 1


def test_a_folder_of_several_splits_is_refused():
    data_set()
    write("set/labels/train/b.txt", f"1 {BOX}")
    with pytest.raises(InputError, match="set is a data set with the splits 'train', 'val'"):
        mean_ap(run(), "set")


@pytest.mark.parametrize(
    ("image", "label"), [("JPEGImages/a.jpg", "labels/a.txt"), ("images/obj/a.jpg", "images/obj/a.txt")]
)
def test_darknets_layouts(image, label):
    write("val.txt", picture(image))
    write(label, f"1 {BOX}")
    assert mean_ap(run(), write("data.yaml", "nc: 2\nval: val.txt"), strict=True).metrics["ap"] == 1


@pytest.mark.parametrize(
    ("yaml", "extra", "message"),
    [
        ("val: [images/val, more]", "set/more/b.jpg", "No image of set/more has a label file"),
        ("val: images/val", "set/labels/val/empty.PNG.txt", "not named exactly as their images' stems"),
        ("val: images/val", "set/labels/val/Empty.TXT", "not named exactly as their images' stems"),
        ("path: .\nval: images/val", "images/val/a.jpg", "could mean set/images/val as well as images/val"),
    ],
)
def test_labels_that_may_have_been_overlooked(yaml, extra, message):
    write("labels/val/a.txt", f"0 {BOX}")
    write(extra, f"1 {BOX}") if "labels" in extra else picture(extra)
    with pytest.raises(InputError, match=rf"\[data-set\] .*{message}"):
        mean_ap(run(), data_set(f"nc: 2\n{yaml}"), strict=True)


@pytest.mark.parametrize("shape", [BOX, TRIANGLE])
def test_a_trackers_ids_are_passed_over(shape):
    result = mean_ap(run(f"1 {shape} 0.9 1\n1 {shape} 0.8\n0 {shape} 0.7 12\n"), data_set())
    assert (result.metrics["ap"], result.tables["best_f1"][0]["threshold"]) == (1, 0.9)


@pytest.mark.parametrize(
    "lines",
    [
        f"1 {BOX}\n",
        f"1 {TRIANGLE}\n",
        f"1 {BOX} 7\n",
        f"1 {TRIANGLE} 7\n",
        f"1 {TRIANGLE} 0.2 1\n1 {TRIANGLE}\n",
    ],
)
def test_text_without_scores_says_why(lines):
    with pytest.raises(InputError, match="save_conf=True"):
        mean_ap(run(lines), data_set())


def test_a_polygons_score_cannot_come_first():
    with pytest.raises(InputError, match="score must come last"):
        mean_ap(run(f"1 0.9 {TRIANGLE}"), data_set(), score_position="first")


def test_polygons_as_masks_need_sizes():
    labels, other_half = data_set(labels=f"1 {TRIANGLE}\n"), "0.2 0.4 0.2 0.6 0.3 0.6"
    detections = run(f"1 {other_half} 0.9\n1 {TRIANGLE} 0.8\n")
    assert [mean_ap(detections, labels, iou_type=each).metrics["ap"] for each in ("bbox", "segm")] == [1, 0.5]
    with pytest.raises(InputError, match="--image-sizes"):
        mean_ap(detections, "set/labels/val", iou_type="segm")
    assert mean_ap(detections, "set/labels/val", iou_type="segm", images="set/images").metrics["ap"] == 0.5


@pytest.mark.parametrize(
    ("yaml", "labels", "given", "message"),
    [
        (YAML, "", {"split": "test"}, r"data.yaml: no images are given for the split 'test'.*val \(line 3\)"),
        (YAML + "test:", "", {"split": "test"}, "data.yaml, line 4: no images are given"),
        (YAML, "", {"split": "train"}, "data.yaml, line 2: no folder or list of images at set/images/train"),
        ("names: [a]\nval: {a: b}", "", {}, "data.yaml, line 2: expected the path"),
        ("names: [a]\nval: labels", "", {}, "data.yaml, line 2: 'set/labels' holds no images"),
        (YAML + "nc: 3", "", {}, "data.yaml, line 4: nc is 3, but there are 2 names"),
        (YAML + "nc: many", "", {}, "data.yaml, line 4: nc is 'many'"),
        (YAML + "kpt_shape: 17", "", {}, "data.yaml, line 4: kpt_shape is 17"),
        ("names: {0: a, 2: b}", "", {}, "data.yaml, line 1: no class has id 1"),
        ("val: images/val", "", {}, "neither names nor nc"),
        ("- a", "", {}, "not a YOLO data set"),
        (
            YAML,
            f"1 {BOX}\n1 {BOX}\n\n2 {BOX}",
            {},
            r"a.txt, line 4: the class id 2 is not among the 2 of set/data.yaml",
        ),
        (YAML, f"dog {BOX}", {}, "a.txt, line 1: the class is 'dog'"),
        (
            YAML,
            f"1 {BOX}\n1 {TRIANGLE}",
            {},
            "a.txt, line 2: it holds a polygon, but the lines above hold boxes",
        ),
        (
            YAML,
            f"1 {TRIANGLE}\n1 {BOX}",
            {},
            "a.txt, line 2: it holds a box, but the lines above hold polygons",
        ),
        (YAML, f"1 {BOX}", {"iou_type": "segm"}, "a.txt, line 1: it holds a box, and no polygon"),
        (YAML, f"1 {TRIANGLE} 0.5", {}, "a.txt, line 1: .* ends with 7 numbers"),
        (YAML, f"1 {TRIANGLE} nan 0.5", {}, "a.txt, line 1: .* ends with 8 numbers"),
        (YAML, f"1 {BOX}\n1 50 50 20 20", {}, "a.txt, line 2: the box is not in fractions"),
        (YAML + "kpt_shape: [2, 3]", f"1 {BOX} 0.1 0.1", {}, "a.txt, line 1: .*the labels' keypoints"),
    ],
)
def test_bad_data_sets(yaml, labels, given, message):
    with pytest.raises(InputError, match=message):
        mean_ap(run(), data_set(yaml, labels), **given)


def test_bad_images():
    labels = data_set()
    write("set/images/val/empty.PNG", "<html>")
    with pytest.raises(InputError, match=r"data.yaml, line 3: set/images/val/empty.PNG is damaged"):
        mean_ap(run(), labels)
    sizes = write("sizes.csv", "file_name,width,height\na.jpg,200,100\nempty.PNG,9,9\n")
    assert mean_ap(run(), labels, image_sizes=sizes).metrics["ap_small"] == 1
    write("set/list.txt", "./images/val/a.jpg\n./images/val/gone.jpg\n")
    with pytest.raises(InputError, match=r"list.txt, line 2: no image at set/images/val/gone.jpg"):
        mean_ap(run(), write("set/data.yaml", "nc: 2\nval: list.txt"))
    labels = data_set()
    shutil.rmtree("set/labels")
    with pytest.raises(InputError, match=r"line 3: none of the 2 images.*set/labels/val/a.txt"):
        mean_ap(run(), labels)


def test_the_wrong_split_is_named():
    write("run/labels/b.txt", f"1 {BOX} 0.9\n")
    with pytest.raises(InputError, match="another split, pass --split"):
        mean_ap("run", data_set())
    with pytest.raises(InputError, match="--split chooses among the splits of a YOLO"):
        mean_ap("run", "set/labels/val", split="val")


def test_a_checkpoint_notices_a_new_image_and_no_output_replaces_an_input():
    detections, labels = run(), data_set()
    assert mean_ap(detections, labels, checkpoint="kept").counts["images"] == 2
    picture("set/images/val/new.jpg")
    assert mean_ap(detections, labels, checkpoint="kept").counts["images"] == 3
    with pytest.raises(InputError, match="would replace the input"):
        mean_ap(detections, labels, json="set/images/val/new.jpg")
