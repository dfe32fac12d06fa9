import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import evalcli
from evalcli import InputError, mean_iou


def column(result, name):
    return [row[name] for row in result.per_class]


def test_counts_carry_from_run_to_run(tmp_path):
    first = mean_iou([0, 1, 1, 2, 2, 0], [0, 1, 2, 2, 2, 1], num_classes=4, save_state=tmp_path / "a")
    assert (column(first, "wrong"), column(first, "correct")) == ([1, 2, 1, 0], [1, 1, 2, 0])
    assert first.metrics["miou"] == pytest.approx(0.5)
    mean_iou([0, 0, 1, 1], [0, 1, 1, 1], num_classes=4, save_state=tmp_path / "b")
    merged = evalcli.merge(tmp_path / "a", tmp_path / "b")
    assert (column(merged, "wrong"), column(merged, "correct")) == ([2, 3, 1, 0], [2, 3, 2, 0])
    assert merged.metrics["miou"] == pytest.approx(5 / 9)


@pytest.mark.parametrize(
    ("true", "predicted", "settings", "miou"),
    [
        ([16], [16], {"num_classes": 17}, 1),
        ([0, 0, 1, 1], [0, 0, 1, 1], {"num_classes": 3}, 1),
        ([0, 0, 1, 255], [0, 0, 1, 0], {"num_classes": 2}, 1),
        ([0, 0, 1, 1], [0, 255, 1, 1], {"num_classes": 2}, 0.75),
        ([0, 255], [0, 0], {"num_classes": 256}, 0.25),
        ([0, 1, 1], [1, 1, 0], {"num_classes": 2, "ignore_index": 0}, 0.5),
        ([0, 1], [1, 0], {"num_classes": 2, "label_map": "0=1,1=0"}, 1),
        ([0, 255], [0, 1], {"num_classes": 2, "label_map": "255=1"}, 1),
        ([0, 1, 7], [0, 9, 0], {"num_classes": 2, "label_map": "7=255", "prediction_map": "9=1"}, 1),
        ([0, 1, 2, 255], [1, 0, 1, 0], {"num_classes": 2, "reduce_zero_label": True}, 1),
        ([7, 7, 26, 26], [0, 0, 13, 13], {"preset": "cityscapes"}, 1),
        ([7, 7, 26, 3], [7, 7, 26, 26], {"preset": "cityscapes"}, 1),
        ([7, 7, 26, 26], [7, 9, 26, 26], {"preset": "cityscapes"}, 0.75),
        ([0, 8, 13, 255], [0, 8, 13, 0], {"preset": "cityscapes"}, 1),
        ([7, 7, 26, 26], [0, 0, 13, 13], {"num_classes": 19, "label_map": "7=0,26=13"}, 1),
        ([1, 1, 150, 150], [1, 1, 150, 1], {"preset": "ade20k"}, 7 / 12),
        ([0, 1, 150], [5, 0, 149], {"preset": "ade20k", "prediction_ids": "train"}, 1),
        ([255, 0, 149], [5, 0, 149], {"preset": "ade20k", "prediction_ids": "train"}, 1),
    ],
)
def test_small_cases(true, predicted, settings, miou):
    result = mean_iou(np.uint8(predicted), np.uint8(true), **settings)
    assert (result.metrics["miou"], result.warnings) == (pytest.approx(miou), [])


def test_an_absent_class_is_null():
    result = mean_iou([0, 0, 1, 1], [0, 0, 1, 1], classes=["a", "b", "c"])
    assert (column(result, "name"), column(result, "iou")) == (["a", "b", "c"], [1, 1, None])
    assert result.metrics["miou_absent_as_zero"] == pytest.approx(2 / 3)


def test_counts_beyond_float32_are_exact():
    zeros = np.zeros((4200, 4200), np.uint8)
    assert column(mean_iou(zeros, zeros, num_classes=1), "correct") == [17_640_000]
    labels = np.tile(np.uint8([0, 1, 255]), (4200, 1400))
    result = mean_iou(zeros, labels, num_classes=2)
    assert (column(result, "wrong"), result.counts["ignored"]) == ([5_880_000] * 2, 5_880_000)


@pytest.mark.parametrize(
    ("true", "predicted", "settings", "warning"),
    [
        ([0, 255], [0, 1], {"num_classes": 2}, "--label-map 255=1"),
        ([0, 1], [0, 255], {"num_classes": 2}, "--prediction-map 255=1"),
        ([7, 7, 26, 26], [0, 0, 13, 13], {"num_classes": 34}, "No pixel matches"),
        ([0, 7, 13], [0, 0, 13], {"preset": "cityscapes"}, "--label-ids train"),
        ([1, 2, 3, 3], [0, 1, 2, 3], {"num_classes": 4}, "one below their label"),
        ([1, 2, 3, 3], [1, 2, 3, 2], {"preset": "ade20k", "prediction_ids": "train"}, "one above"),
    ],
)
def test_likely_slips_are_warned_of(true, predicted, settings, warning):
    (found,) = mean_iou(predicted, true, **settings).warnings
    assert warning in found


@pytest.mark.parametrize(
    ("true", "predicted", "settings", "message"),
    [
        ([0], [0], {}, "--num-classes N, --classes FILE or --preset"),
        ([0], [0], {"num_classes": 20, "preset": "voc"}, "gives 20 classes but --preset gives 21"),
        ([0], [0], {"num_classes": 2, "prediction_ids": "train"}, "need the --preset"),
        ([7, 26], [0, 13], {"num_classes": 19}, "a label is 26.*--preset"),
        ([255], [0], {"num_classes": 2, "ignore_index": "none"}, "a label is 255"),
        ([1], [0], {"num_classes": 2, "label_map": "1=2"}, "--label-map makes it 2"),
        ([1, 2], [0, 1], {"num_classes": 2}, "--reduce-zero-label"),
        ([7, 26], [7, 13], {"preset": "cityscapes"}, "--prediction-ids train"),
        ([1, 2], [1, 2], {"preset": "ade20k"}, "--prediction-ids train"),
        ([7, 26], [7, 26], {"preset": "cityscapes", "prediction_ids": "train"}, "is 26.*as train ids"),
        ([7, 40], [0, 0], {"preset": "cityscapes"}, "a label is 40; expected an id of the data set"),
    ],
)
def test_bad_numbering(true, predicted, settings, message):
    with pytest.raises(InputError, match=message):
        mean_iou(predicted, true, **settings)


@pytest.mark.parametrize(("classes", "dtype"), [(2, "u1"), (19, "i8"), (255, "u1"), (3000, "u2")])
def test_random_masks_score_as_in_scikit_learn(tmp_path, classes, dtype):
    rng = np.random.default_rng(classes)
    true, predicted = rng.integers(classes, size=(2, 25, 6, 9)).astype(dtype)
    predicted = np.where(rng.random(true.shape) < rng.random((25, 1, 1)), true, predicted)
    true[rng.random(true.shape) < 0.1] = 255
    output = tmp_path / "images.parquet"
    result = mean_iou(predicted, true, num_classes=classes, ignore_index=255, batch_size=4, output=output)

    def scored(true, predicted):
        true, predicted = true[true != 255], predicted[true != 255]
        return true, predicted, np.setdiff1d(np.union1d(true, predicted), [255])

    def miou(true, predicted):
        true, predicted, present = scored(true, predicted)
        return metrics.jaccard_score(true, predicted, labels=present, average="macro")

    *pixels, present = scored(true, predicted)
    each = list(map(miou, true, predicted))
    assert result.metrics == pytest.approx(
        {
            "miou": miou(true, predicted),
            "pixel_accuracy": metrics.accuracy_score(*pixels),
            "mean_accuracy": metrics.recall_score(*pixels, labels=np.unique(pixels[0]), average="macro"),
            "mean_dice": metrics.f1_score(*pixels, labels=present, average="macro"),
            "fw_iou": metrics.jaccard_score(*pixels, labels=present, average="weighted"),
            "miou_absent_as_zero": miou(true, predicted) * len(present) / classes,
            "per_image_miou": np.mean(each),
        }
    )
    matrix = metrics.confusion_matrix(*pixels, labels=present) * (1 - np.eye(len(present)))
    confusions = result.tables["confusions"]
    assert confusions[0]["count"] == matrix.max()
    for row in confusions:
        assert row["count"] == matrix[*np.searchsorted(present, [row["label"], row["prediction"]])]

    rows = pq.read_table(output).to_pydict()
    assert (rows["id"], rows["miou"]) == (list(range(25)), pytest.approx(each))
    assert rows["ignored"] == (true == 255).sum(axis=(1, 2)).tolist()
    assert [row["miou"] for row in result.tables["worst_images"]] == pytest.approx(sorted(each)[:20])


def test_an_image_with_nothing_to_score_is_left_out_of_the_means():
    result = mean_iou(np.zeros((2, 2, 2)), [[[0, 0], [0, 1]], [[255] * 2] * 2], num_classes=2)
    assert result.counts == {"images": 2, "pixels": 4, "ignored": 4}
    assert result.tables["worst_images"] == [{"id": 0, "miou": 0.375}]
    assert result.metrics["per_image_miou"] == 0.375


def test_the_fingerprint_follows_the_labels_as_classes():
    same = mean_iou([0, 0], [0, 1], num_classes=2).fingerprint
    assert mean_iou([1, 1], [0, 255], num_classes=2, label_map="255=1").fingerprint == same
    assert mean_iou([0, 0], [1, 1], num_classes=2).fingerprint != same


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("davis-osvos", {"num_classes": 2, "label_map": "255=1"}),
        ("voc-rgb-deeplab", {"preset": "voc"}),
        ("ade20k-identity", {"preset": "ade20k", "prediction_ids": "dataset"}),
    ],
)
def test_real_masks(data, tmp_path, name, settings):
    folder = data / "segmentation" / name
    expected = json.loads((folder / "expected.json").read_text())
    result = mean_iou(folder / "pred", folder / "gt", output=tmp_path / "images.parquet", **settings)
    theirs = {
        "miou": "mean_iou",
        "pixel_accuracy": "pixel_accuracy",
        "mean_accuracy": "mean_class_accuracy",
        "mean_dice": "mean_dice",
        "fw_iou": "frequency_weighted_iou",
        "miou_absent_as_zero": "mean_iou_absent_as_zero",
        "per_image_miou": "mean_of_per_image_mean_iou",
    }
    assert result.metrics == pytest.approx({ours: expected[key] for ours, key in theirs.items()}, rel=1e-12)
    assert (result.counts["pixels"], result.warnings) == (expected["pixels_counted"], [])
    assert column(result, "correct") == expected["paddle_out_correct"]
    assert column(result, "wrong") == expected["paddle_out_wrong"]
    rows = pq.read_table(tmp_path / "images.parquet").to_pydict()
    assert dict(zip(rows["id"], rows["miou"], strict=True)) == pytest.approx(expected["per_image_mean_iou"])


def test_the_ade20k_preset_has_the_data_sets_names(data):
    lines = (data / "segmentation/ade20k-identity/objectInfo150.csv").read_text().splitlines()[1:]
    result = mean_iou([150], [150], preset="ade20k")
    for name, line in zip(column(result, "name"), lines, strict=True):
        assert name in line.replace(";", " ")
