"""Where the class ids of COCO results start, against labels that count from 0."""

import json

import pytest

from evalcli import InputError, mean_ap, nms
from tests.formats.boxes.conftest import in_a_new_folder  # noqa: F401
from tests.formats.boxes.files import picture, write


def data_set(classes, count):
    """An object of each of `classes`, side by side."""
    picture("images/val/7.jpg", (1000, 100))
    write(
        "labels/val/7.txt",
        "".join(f"{key} {0.01 * at + 0.005} 0.5 0.01 1\n" for at, key in enumerate(classes)),
    )
    return write("data.yaml", {"names": [f"c{key}" for key in range(count)], "val": "images/val"})


def results(ids, name="predictions.json", **more):
    boxes = [{"category_id": key, "bbox": [10 * at, 0, 10, 100]} for at, key in enumerate(ids)]
    return write(name, [each | {"image_id": 7, "score": 0.5} | more for each in boxes])


@pytest.mark.parametrize(
    ("ids", "name", "more", "doubted"),
    [
        ([2, 3], "predictions.json", {}, False),
        ([2, 3], "renamed.json", {"file_name": "7.jpg"}, False),
        ([2, 3], "renamed.json", {}, True),
        ([1, 2], "results.json", {}, False),
        ([1, 2], "predictions.json", {}, True),
    ],
)
def test_ids_that_fit_both_ways_go_by_what_they_find(ids, name, more, doubted):
    result = mean_ap(results(ids, name, **more), data_set([1, 2], 5))
    assert (result.metrics["ap"], [doubt.name for doubt in result.doubts]) == (1, ["class-offset"] * doubted)


def test_many_objects_tell_the_unusual_numbering():
    assert mean_ap(results([1, 2] * 5), data_set([1, 2] * 5, 5), strict=True).metrics["ap"] == 1


@pytest.mark.parametrize("name", ["predictions.json", "results.json"])
@pytest.mark.parametrize("ids", [[0, 1, 2], [1, 2, 3]])
def test_the_first_or_the_last_id_tells(ids, name):
    assert mean_ap(results(ids, name), data_set([0, 1, 2], 3), strict=True).metrics["ap"] == 1


def test_what_cannot_be_told_is_a_doubt_that_the_flag_settles():
    found, labels = results([1, 1]), data_set([0, 1], 3)
    assert [doubt.remedy for doubt in mean_ap(found, labels).doubts if doubt.name == "class-offset"] == [
        "--class-offset 0"
    ]
    for offset in (0, 1):
        result = mean_ap(found, labels, class_offset=offset)
        assert [row["detections"] for row in result.per_class] == [2 * offset, 2 - 2 * offset, 0]
        assert "class-offset" not in [doubt.name for doubt in result.doubts]


@pytest.mark.parametrize("labels", ["data.yaml", "labels/val"])
def test_cocos_own_ids(data, labels):
    categories = json.loads((data / "detection/coco-val2014-100/gt.json").read_text())["categories"]
    data_set(range(80), 80)
    for ids in (sorted(each["id"] for each in categories), range(1, 81)):
        assert mean_ap(results(ids), labels, image_sizes="images", strict=True).metrics["ap"] == 1


@pytest.mark.parametrize("count", [20, 80])
def test_an_id_beyond_the_names_is_refused(count):
    with pytest.raises(
        InputError, match=rf"predictions.json, result 2: the class id {count + 1} is not among"
    ):
        mean_ap(results([14, 15, count + 1]), data_set([13, 14], count))


def test_they_stay_category_ids_against_coco():
    objects = [{"image_id": 7, "category_id": 1, "bbox": [0, 0, 10, 100]}]
    truth = {"images": [{"id": 7}], "categories": [{"id": key} for key in range(3)], "annotations": objects}
    assert mean_ap(results([1], file_name="7.jpg"), truth, strict=True).metrics["ap"] == 1
    assert mean_ap(results([0]), truth, class_offset=-1, strict=True).metrics["ap"] == 1


def test_against_labels_with_names():
    write("truth/7.txt", "dog 0 0 10 100\n")
    assert mean_ap(results([2]), "truth", classes=["cat", "dog"], strict=True).metrics["ap"] == 1


def test_nms_writes_the_ids_as_they_were():
    nms([{"boxes": [[0, 0, 9, 9]], "scores": [0.5], "labels": [3]}], class_offset=1, output="kept.json")
    with open("kept.json") as file:
        assert json.load(file)[0]["category_id"] == 3


def test_names_cannot_be_shifted():
    with pytest.raises(InputError, match="--class-offset shifts class ids"):
        nms(write("found/a.txt", "dog 0.5 0 0 10 100\n"), class_offset=1)
