"""Boxes whose files could be read in two ways."""

import json

import numpy as np
import pandas as pd
import pytest

import evalcli
from evalcli.inspect.suggestion import inspect

BOXES = np.array([[10, 20, 60, 90], [12, 21, 61, 90], [100, 100, 150, 180]])  # the first two overlap
TRUTH = {
    "images": [{"id": 0, "width": 200, "height": 200}, {"id": 1, "width": 200, "height": 200}],
    "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}],
    "annotations": [
        {"image_id": 0, "category_id": 0, "bbox": [10, 20, 50, 70]},
        {"image_id": 0, "category_id": 1, "bbox": [100, 100, 50, 80]},
    ],
}


def table(**columns):
    return pd.DataFrame(BOXES, columns=["x1", "y1", "x2", "y2"]).assign(score=[0.9, 0.8, 0.7], **columns)


def test_names_beside_a_models_own_ids_decide():
    found = table(image_id=0, name=["cat", "cat", "dog"], **{"class": [1, 1, 0]})
    assert evalcli.mean_ap(found, TRUTH).metrics["ap"] == pytest.approx(1)
    assert evalcli.mean_ap(found, TRUTH, column={"class": "class"}).metrics["ap"] == 0
    other_names = table(image_id=0, name=["a", "b", "c"], **{"class": [0, 0, 1]})
    assert evalcli.mean_ap(other_names, TRUTH).metrics["ap"] == pytest.approx(1)


def test_the_frames_of_two_videos_are_not_one_image():
    with pytest.raises(evalcli.InputError, match=r"'video' is both 'a' and 'b' in image 7.*image=frame"):
        evalcli.nms(table(video=["a", "b", "b"], frame=7))
    assert evalcli.nms(table(video=["a", "b", "b"], frame=7), column={"image": "frame"}).counts["kept"] == 2
    assert evalcli.nms(table(video=["a", "b", "b"], frame=[7, 8, 8])).counts["kept"] == 3


@pytest.mark.parametrize("fmt", ["%.18e", "%g"])
@pytest.mark.parametrize("width", [4, 5, 6])
def test_arrays_saved_as_text_begin_with_their_box(tmp_path, width, fmt):
    rows = np.c_[BOXES, [0.9, 0.8, 0.7], [0, 0, 1]][:, :width]
    (tmp_path / "0.txt").touch()
    np.savetxt(tmp_path / "1.txt", rows, fmt=fmt)
    np.savetxt(tmp_path / "2.txt", rows[:1], fmt=fmt)
    counts = evalcli.nms(tmp_path).counts
    assert (counts["images"], counts["boxes"], counts["kept"]) == (3, 4, 3)
    assert evalcli.nms(tmp_path / "1.txt").counts["kept"] == 2


def test_yolo_lines_as_numpy_writes_them(tmp_path):
    np.savetxt(tmp_path / "0.txt", [[0, 0.175, 0.275, 0.25, 0.35, 0.9], [1, 0.625, 0.7, 0.25, 0.4, 0.8]])
    assert evalcli.mean_ap(tmp_path, TRUTH).metrics["ap"] == pytest.approx(1)


def test_inspect_takes_a_coco_data_set_for_labels_whatever_its_name(tmp_path):
    (path := tmp_path / "val.json").write_text(json.dumps(TRUTH))
    assert inspect(str(path))[1].arguments == ["mean-ap", "PREDICTIONS", "--labels", str(path)]


def test_a_predicted_class_comes_before_the_matched_objects():
    found = table(image_id=0, category_id=[1, 1, 0], pred_class=[0, 0, 1])
    assert evalcli.mean_ap(found, TRUTH).metrics["ap"] == pytest.approx(1)


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_a_text_file_with_a_header_is_a_table(tmp_path, separator):
    table(image_id=0, class_id=[0, 0, 1]).to_csv(path := tmp_path / "found.txt", sep=separator, index=False)
    assert evalcli.mean_ap(path, TRUTH).metrics["ap"] == pytest.approx(1)
