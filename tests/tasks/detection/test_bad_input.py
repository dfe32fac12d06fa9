"""Broken input is refused with its place, and a slip that would score near 0 is named."""

import json

import numpy as np
import pytest

from evalcli import InputError, mean_ap, nms
from evalcli.cli import execute
from tests.tasks.detection.oracles import A, B, corners, data_set, found, scenes

GOOD = json.dumps([found(A), found(B)])
SIZE = {"width": 640, "height": 480}


def street(change=lambda box: box, shift=0):
    """Forty images with an object each, which the detections find but for the change."""
    rng = np.random.default_rng(0)
    boxes = np.hstack([rng.uniform(50, 300, (40, 2)), rng.uniform(20, 120, (40, 2))]).tolist()
    truth = data_set(*([box] for box in boxes), classes=(1, 2, 3))
    truth["images"] = [image | SIZE for image in truth["images"]]
    return [found(change(box), image=1 + row, category=1 + shift) for row, box in enumerate(boxes)], truth


def normalised(box):
    return (np.array(box) / [640, 480, 640, 480]).tolist()


@pytest.mark.parametrize(
    ("change", "shift", "warning"),
    [
        (corners, 0, "with --box-format xyxy"),
        (lambda box: [box[0] + box[2] / 2, box[1] + box[3] / 2, *box[2:]], 0, "with --box-format cxcywh"),
        (list, 1, "off by one"),
    ],
)
def test_slips_are_named(change, shift, warning):
    assert warning in mean_ap(*street(change, shift)).warnings[0]
    assert mean_ap(*street()).warnings == []


def test_corners_in_the_labels_are_named():
    results, truth = street()
    for each in truth["annotations"]:
        each["bbox"] = corners(each["bbox"])
    assert "with --label-box-format xyxy" in mean_ap(results, truth).warnings[0]
    assert mean_ap(results, truth, label_box_format="xyxy").metrics["ap"] == 1


def test_normalised_boxes_against_pixels():
    with pytest.raises(InputError, match=r"detections look normalised.*--normalized detections"):
        mean_ap(*street(normalised))
    assert mean_ap(*street(normalised), normalized="detections").metrics["ap"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "no such file"),
        ("", "empty"),
        (GOOD[:-20], "line 1: not valid JSON"),
        (json.dumps({"images": []}), "no 'annotations'"),
        (
            [found(A), found([0, float("nan"), 1, 1])],
            r"result 1: the box is \[0.0, nan, 1.0, 1.0\].*--on-invalid",
        ),
        ([found(A), found([0, 0, -1, 1])], "result 1: .* negative width"),
        ([found(A), found([0, 0, 1])], "result 1: the box is .* expected 4"),
        ([found(A), found([[0, 0, 1, 1]])], r"\[1\].bbox"),
        ([found(A), found(A, None)], "result 1: the score is nan"),
        ([found(A), found(A, "high")], r"\[1\].score"),
        ([found(A), found(A, image=None)], "result 1: the image id is missing"),
        ([found(A), found(A, category=None)], "result 1: the class is missing"),
        ([found(A), found(A, category=0.5)], "result 1: the class is 0.5"),
        ([found(A), found(A, category=80)], "result 1: the class id 80 .*off by one"),
        ([found(A), found(A, image=9)], "1 of its 2 image ids are not in .*: 9"),
        ([found(A, image="x.jpg")], "image ids do not meet"),
        ([{"image_id": 1, "category_id": 1, "bbox": A}], "no scores column"),
    ],
)
@pytest.mark.usefixtures("either_backend")
def test_broken_results(tmp_path, text, message):
    if text is not None:
        (tmp_path / "bad.json").write_text(text if isinstance(text, str) else json.dumps(text))
    with pytest.raises(InputError, match=message) as caught:
        mean_ap(tmp_path / "bad.json", data_set([A], classes=range(80)))
    assert "bad.json" in str(caught.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"images": [{"id": 2}]}, "image ids that its 'images' lack: 1"),
        ({"images": [{"file_name": "a"}]}, "image 0: the id is None"),
        ({"categories": [{"id": 2}]}, "class id 1 is not among"),
        ({"categories": [{"id": 1, "name": "a"}, {"id": 1, "name": "b"}]}, "both 'a' and 'b'"),
        ({"annotations": [found([0, 0, -5, 5])]}, "annotation 0: .*--label-box-format"),
        ({"annotations": {"1": []}}, "annotations"),
    ],
)
def test_broken_labels(change, message):
    with pytest.raises(InputError, match=message):
        mean_ap([found(A)], data_set([A]) | change)


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ([], "missing or empty"),
        ([[1, 2, 3]], "pairs of finite"),
        ([[0, 0, 1e9, 0, 5, 5]], "pairs of finite"),
        ({"size": [150, 170], "counts": "abc"}, "not the runs"),
        ({"size": [150, 170], "counts": [5, -5, 25500]}, "not the runs"),
        ({"size": [2, 2], "counts": "04"}, r"size is \[2, 2\], but the image's"),
        ({"size": [10**9, 10**9], "counts": [1]}, "pixels is not between"),
        ({"counts": "04"}, "size"),
    ],
)
@pytest.mark.usefixtures("either_backend")
def test_broken_masks(mask, message):
    truth, results = scenes(0, masks=True)
    broken = [*results[:3], results[0] | {"segmentation": mask}, *results[3:]]
    with pytest.raises(InputError, match=f"result 3: the segmentation cannot be read: .*{message}"):
        mean_ap(broken, truth, iou_type="segm")
    skipped = mean_ap(broken, truth, iou_type="segm", on_invalid="skip")
    assert skipped.metrics == mean_ap(results, truth, iou_type="segm").metrics


def test_mask_ap_needs_masks():
    with pytest.raises(InputError, match=r"no mask column.*--iou-type bbox"):
        mean_ap(scenes(0)[1], scenes(0, masks=True)[0], iou_type="segm")


def test_invalid_boxes_are_skipped_and_counted():
    results = [found([0, 0, -1, 1], 1), found(A, float("nan")), found(A), found([float("inf")] * 4, image=2)]
    result = mean_ap(results, data_set([A, [5, 5, -1, -1]], []), on_invalid="skip")
    assert [result.counts[key] for key in ("skipped", "objects", "detections")] == [4, 1, 1]
    assert result.metrics["ap"] == 1
    assert "4 invalid boxes" in result.warnings[-1]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros(4), "4, 5 or 6 numbers"),
        (np.zeros((2, 2, 2, 4)), "4, 5 or 6 numbers"),
        (np.zeros((2, 7)), "7 numbers for each box"),
        (np.array([[0, 0, 1, 1], [5, 5, 1, 1]]), "row 1: the box [5.0, 5.0, 1.0, 1.0] has a negative"),
        (np.array([[[0, 0, 1, 1], [0, 0, np.inf, 1]]]), "row 0, box 1: the box is"),
        (np.array([[0, 0, 1, 1, np.nan]]), "row 0: the score is nan"),
        (np.array([[{}] * 4]), "pickle"),
    ],
)
def test_bad_arrays_exit_2_and_keep_the_old_output(tmp_path, capsys, array, message):
    np.save(tmp_path / "bad.npy", array)
    (tmp_path / "kept.csv").write_text("old")
    assert execute(["nms", str(tmp_path / "bad.npy"), "--output", str(tmp_path / "kept.csv")]) == 2
    printed = " ".join(capsys.readouterr().err.split())
    assert message in printed
    assert "bad.npy" in printed
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.npy", "kept.csv"]
    assert (tmp_path / "kept.csv").read_text() == "old"


def test_a_column_that_went_unused_is_pointed_out():
    result = nms({"box": np.array([[0, 0, 9, 9]] * 2), "score": np.ones(2), "shot": np.array([1, 2])})
    assert any("'shot'" in text and "image=NAME" in text for text in result.warnings)


@pytest.mark.parametrize(("line", "column"), [("0,#REF!,9,9,0.5", "y1"), ("0,0,9,9,high", "score")])
def test_a_stray_cell_is_named(tmp_path, line, column):
    (tmp_path / "boxes.csv").write_text(f"x1,y1,x2,y2,score\n0,0,9,9,0.5\n{line}\n")
    with pytest.raises(InputError, match=f"line 3: column '{column}' holds the text"):
        nms(tmp_path / "boxes.csv")


def test_names_that_nearly_match():
    truth = data_set([A, B]) | {"categories": [{"id": 1.0, "name": "caf\u00e9 sign "}]}
    result = mean_ap([found(A, category="cafe\u0301 sign"), found(B, category="Caf\u00e9_sign")], truth)
    assert result.metrics["ar100"] == 0.5
    assert "'Caf\u00e9_sign', 'caf\u00e9 sign ' differ only in spelling" in result.warnings[-1]


@pytest.mark.parametrize("spelling", ["DOG", "dog.", "\uff44\uff4f\uff47"])
def test_a_class_that_the_labels_spell_in_two_ways(spelling):
    truth = [{"image_id": 1, "label": name, "bbox": box} for name, box in (("dog", A), (spelling, B))]
    result = mean_ap(
        [found(A, category="dog"), found(B, 0.8, category="dog")], truth, label_box_format="xywh"
    )
    assert [doubt.name for doubt in result.doubts] == ["class-names"]


@pytest.mark.parametrize(
    ("true", "detected"), [("tvmonitor", "tv/monitor"), ("type 1", "type_1"), ("A", "a")]
)
def test_a_detected_class_that_the_labels_spell_otherwise(true, detected):
    truth = data_set([A, B]) | {"categories": [{"id": 1, "name": true}]}
    result = mean_ap([found(A, category=true), found(B, 0.8, category=detected)], truth)
    assert [doubt.name for doubt in result.doubts] == ["class-names"]


def test_declared_classes_may_be_named_alike():
    truth = data_set([A, B]) | {"categories": [{"id": 1, "name": "Turkey"}, {"id": 2, "name": "turkey"}]}
    truth["annotations"][1]["category_id"] = 2
    assert mean_ap([found(A), found(B, 0.8, category=2)], truth, strict=True).metrics["ap"] == 1


def test_coordinates_whose_area_overflows():
    with pytest.raises(InputError, match="result 0: the box is"):
        nms([found([1e308] * 4)], method="soft-linear")
