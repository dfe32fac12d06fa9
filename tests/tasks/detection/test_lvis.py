import pandas as pd
import pytest

from evalcli import InputError, mean_ap
from tests.tasks.detection.oracles import LVIS_FIGURES, A, B, data_set, found, hotcoco_figures, named, stored
from tests.tasks.detection.shape_oracles import federated


def labels(*boxes_by_image, absent=(), incomplete=()):
    truth = data_set(*boxes_by_image, classes=(1, 2))
    for image in truth["images"]:
        image |= {"neg_category_ids": list(absent), "not_exhaustive_category_ids": list(incomplete)}
    return truth | {"categories": [each | {"frequency": "r"} for each in truth["categories"]]}


def score(results, truth, **settings):
    return mean_ap(results, truth, protocol="lvis", **settings)


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize(("name", "cap"), [("bbox", 300), ("segm", 300), ("bbox_no_cap", 9999)])
def test_real_files(data, name, cap):
    folder = data / "detection" / "lvis-val-100"
    run = stored(folder)["runs"][name]
    result = score(folder / run["dt"], folder / run["gt"], iou_type=run["iou_type"], recall_at=cap)
    names = [each.replace("300", str(cap)) for each in LVIS_FIGURES]
    assert result.metrics == pytest.approx(named(names, run["stats"].values()), abs=1e-12)
    assert (list(result.metrics), result.doubts) == (names, [])
    within = result.counts["detections"] - result.counts["capped"]
    assert [within, within - result.counts["unsearched"]] == [
        run["dt_after_cap"],
        run["dt_after_federated_filter"],
    ]
    each = {str(row["id"]): row["ap"] for row in result.per_class if row["objects"]}
    for key, row in run.get("per_class", {}).items():
        assert each[key] == pytest.approx(row["AP"], abs=1e-12)


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
@pytest.mark.parametrize("seed", range(10))
def test_random_scenes_score_as_in_hotcoco(seed, iou_type, tmp_path):
    truth, results = federated(seed, iou_type == "segm")
    expected = hotcoco_figures(truth, results, iou_type, LVIS_FIGURES, tmp_path, lvis_style=True)
    assert score(results, truth, iou_type=iou_type).metrics == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("truth", "image", "ap", "verdict"),
    [
        (labels([A], []), 2, 1, "ignored"),
        (labels([A], [], absent=[1]), 2, 0.5, "false_positive"),
        (labels([A]), 1, 0.5, "false_positive"),
        (labels([A], incomplete=[1]), 1, 1, "ignored"),
    ],
)
def test_a_miss_counts_only_where_its_class_was_searched_for(truth, image, ap, verdict, tmp_path):
    result = score([found(A, 0.5), found(B, 0.9, image)], truth, output=tmp_path / "rows.csv", errors=True)
    assert result.metrics["ap"] == result.metrics["ap_rare"] == ap
    assert list(pd.read_csv(tmp_path / "rows.csv")["verdict"]) == ["true_positive", verdict]
    assert sum(row["gain"] for row in result.tables["errors"]) == 1 - ap
    assert len(result.tables["confusions"]) == 1 + (ap < 1)


def test_the_cap_is_on_all_classes_together():
    results = [found(A, 0.5), *[found(B, 0.9, category=2)] * 300]
    assert score(results, labels([A])).metrics["ap"] == 0
    assert score(results[:-1], labels([A])).metrics["ap"] == 1


def test_a_crowd_is_an_object_and_an_ignored_one_is_matched_once():
    truth, results = labels([A, B]), [found(A, 0.9), found(A, 0.8), found(B, 0.7)]
    truth["annotations"][0]["iscrowd"] = 1
    assert score(results, truth).metrics["ap"] == pytest.approx((51 + 50 * 2 / 3) / 101)
    truth["annotations"][0]["ignore"] = 1
    assert score(results, truth).metrics["ap"] == 0.5


def test_boxes_of_no_area_are_left_out():
    nothing = [5, 5, 0, 3]
    assert score([found(nothing, 0.9), found(A, 0.5)], labels([A, nothing])).metrics["ap"] == 1


def test_a_mask_whose_box_has_no_area_finds_nothing():
    truth, outline = labels([A]), [[0, 0, 10, 0, 10, 10, 0, 10]]
    truth["images"][0] |= {"width": 20, "height": 20}
    truth["annotations"][0]["segmentation"] = outline
    figures = [
        score([found(box) | {"segmentation": outline}], truth, iou_type="segm") for box in (A, [0] * 4)
    ]
    assert [each.metrics["ap"] for each in figures] == [1, 0]


def test_other_labels_are_refused():
    with pytest.raises(InputError, match="image 1: neg_category_ids is missing"):
        score([found(A)], data_set([A]))
    with pytest.raises(InputError, match=r"image 1: not_exhaustive_category_ids is \['c1'\]"):
        score([found(A)], labels([A], incomplete=["c1"]))


def test_the_lists_are_part_of_the_fingerprint():
    variants = labels([A]), labels([A], absent=[2]), labels([A], incomplete=[2])
    assert len({score([found(A)], each).fingerprint for each in variants}) == 3
