import json
from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace

from evalcli import InputError, mean_ap
from evalcli.api.jobs import open_scan, parse_job
from evalcli.engine.totals import SUMMARIES, WHOLE
from evalcli.inputs.batch import Shard
from evalcli.stats.counts import defined
from tests.tasks.detection.oracles import A, B, data_set, found, pycocotools, scenes, voc_ap

pytestmark = pytest.mark.usefixtures("either_backend")


def row_of(count):
    return [[20 * place, 0, 10, 10] for place in range(count)]


@cache
def reference(seed, iou_type):
    return pycocotools(*scenes(seed, iou_type == "segm"), iou_type)


@pytest.mark.parametrize(
    ("seed", "iou_type"), [*((seed, "bbox") for seed in range(25)), *((seed, "segm") for seed in range(10))]
)
def test_equals_pycocotools(tmp_path, seed, iou_type):
    truth, results = scenes(seed, iou_type == "segm")
    for name, value in (("truth", truth), ("results", results)):
        (tmp_path / f"{name}.json").write_text(json.dumps(value))
    result = mean_ap(
        tmp_path / "results.json", tmp_path / "truth.json", iou_type=iou_type, batch_size=1 + seed
    )
    figures, per_class, _ = reference(seed, iou_type)
    assert result.metrics == pytest.approx(figures, abs=1e-12)
    assert [row["ap"] for row in result.per_class] == pytest.approx(per_class, abs=1e-12)


def test_other_thresholds_and_caps():
    truth, results = scenes(3)
    tables = pycocotools(truth, results, thresholds=[0.1, 0.3, 1.0], caps=[2, 3, 5])[2]
    precision, recall = tables["precision"][:, :, :3, 0, -1], tables["recall"][:, :3, 0]
    expected = {
        "ap": precision.mean(),
        "ap30": precision[1].mean(),
        "ap100": precision[2].mean(),
        "ap50": None,
    }
    expected |= {"ar2": recall[..., 0].mean(), "ar5": recall[..., 2].mean()}
    metrics = mean_ap(results, truth, match_iou=(1, 0.1, 0.3), recall_at=(5, 2, 3)).metrics
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("protocol", ["voc", "voc07"])
@pytest.mark.parametrize("seed", range(6))
def test_voc_equals_the_obvious_loop(seed, protocol):
    truth, results = scenes(seed)
    rows = mean_ap(results, truth, protocol=protocol).per_class
    expected = [voc_ap(truth, results, row["id"], protocol == "voc07") for row in rows]
    assert [row["ap"] for row in rows] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("truth", "results", "settings", "ap", "warning"),
    [
        (data_set([A]), [], {}, 0, "no detections"),
        (data_set([A]), [found(A)], {"recall_at": (1, 10, 1000)}, 1, None),
        (data_set(row_of(150)), [found(box) for box in row_of(150)], {}, 67 / 101, "cap of 100"),
        (data_set([], [A]), [found(A, 0.95), found(A, 0.9, 2)], {}, 0.5, None),
        (data_set([A], [A]), [found(A)], {}, 51 / 101, None),
        (data_set(row_of(10)), [found(box) for box in row_of(7)], {}, 70 / 101, None),
        (data_set([]), [found(A)], {}, None, "no objects"),
    ],
)
def test_small_cases(truth, results, settings, ap, warning):
    result = mean_ap(results, truth, **settings)
    assert result.metrics["ap"] == pytest.approx(ap, abs=1e-12)
    assert [warning in text for text in result.warnings] == [True] * bool(warning)


@pytest.mark.parametrize("ids", [(0, 1), (5, 5)])
def test_annotation_ids_do_not_matter(ids):
    truth = data_set([A, B])
    for annotation, key in zip(truth["annotations"], ids, strict=True):
        annotation["id"] = key
    assert mean_ap([found(A), found(B)], truth).metrics["ap"] == 1


@pytest.mark.parametrize("ids", [("a", "b"), (2**53, 2**53 + 1), (2**70, 2**70 + 1), ("007", "7")])
def test_any_image_id(ids):
    truth = data_set([A], [B])
    for image, annotation, key in zip(truth["images"], truth["annotations"], ids, strict=True):
        image["id"] = annotation["image_id"] = key
    assert mean_ap([found(B, image=ids[1]), found(A, image=ids[0])], truth).metrics["ap"] == 1


def test_null_and_unknown_keys_do_no_harm():
    truth = data_set([A]) | {"info": None, "licenses": None}
    truth["annotations"][0] |= {"area": None, "iscrowd": None, "segmentation": None, "attributes": {"a": [1]}}
    truth["images"][0] |= {"width": None, "file_name": None}
    metrics = mean_ap([found(A) | {"segmentation": [], "keypoints": None, "id": "x"}], truth).metrics
    assert (metrics["ap"], metrics["ap_small"]) == (1, 1)


def test_a_name_that_the_truth_never_uses():
    result = mean_ap([found(A, category="c1"), found(B, category="yeti")], data_set([A]))
    assert [(row["name"], row["ap"]) for row in result.per_class] == [("c1", 1), ("yeti", None)]
    assert "'yeti'" in result.warnings[0]


def test_a_data_set_as_detections_matches_by_name_and_file_name():
    truth, other = data_set([A], [B], classes=(1, 2)), data_set([B], [A], classes=(2, 1))
    other["categories"] = [{"id": 2, "name": "c1"}, {"id": 1, "name": "c2"}]
    for each, names in ((truth, "ab"), (other, "ba")):
        for image, name in zip(each["images"], names, strict=True):
            image["file_name"] = f"{name}.jpg"
    for annotation in other["annotations"]:
        annotation["score"] = 0.5
    assert mean_ap(other, truth).metrics["ap"] == 1


def test_best_f1_and_worst_images():
    results = [found(A, 0.9), found([30, 30, 5, 5], 0.8), found(B, 0.7), found(B, 0.3, 2), found(B, 0.2, 2)]
    tables = mean_ap(results, data_set([A, B], [A])).tables
    best = {"iou": 0.5, "threshold": 0.7, "f1": 2 / 3, "precision": 2 / 3, "recall": 2 / 3}
    assert tables["best_f1"] == [{"id": None, "name": "(all classes)"} | best, {"id": 1, "name": "c1"} | best]
    assert tables["worst_images"] == [
        {"id": 1, "objects": 2, "missed": 0, "false_positives": 1},
        {"id": 2, "objects": 1, "missed": 1, "false_positives": 0},
    ]


def test_equal_scores_are_kept_or_dropped_together():
    best = mean_ap([found(A, 0.5), found(B, 0.5), found(B, 0.5)], data_set([A])).tables["best_f1"][0]
    assert (best["threshold"], best["precision"]) == (0.5, 1 / 3)


def only(truth, results, copies):
    """The scenes with each image as often as `copies` says, the copies next to each other in id order."""

    def copied(records, key):
        return [each | {key: 10 * each[key] + n} for each in records for n in range(copies[each[key]])]

    objects = [each | {"id": 1 + key} for key, each in enumerate(copied(truth["annotations"], "image_id"))]
    return truth | {"images": copied(truth["images"], "id"), "annotations": objects}, copied(
        results, "image_id"
    )


def test_a_resample_scores_as_the_images_drawn():
    truth, results = scenes(4)
    results = [each | {"score": each["score"] + row * 1e-6} for row, each in enumerate(results)]
    job = parse_job("mean-ap", {"detections": results, "labels": truth})
    scan = replace(open_scan(job, job.settings[0]), keep="summaries")
    task, summaries = scan.task, scan.run(Shard(), [], None)[WHOLE].rows(SUMMARIES)
    weights = np.random.default_rng(0).integers(4, size=(9, len(truth["images"])))
    draws = task.statistic(task.spec, summaries)(weights.astype(float))
    for place in (0, 7, 8):
        copies = dict(zip(summaries["id"].tolist(), weights[place], strict=True))
        expected = pycocotools(*only(truth, results, copies))[0]
        assert defined({name: values[place] for name, values in draws.items()}) == pytest.approx(
            expected, abs=1e-12
        )


@pytest.mark.parametrize("key", ["image_id", "file_name"])
def test_slices_from_a_side_table(tmp_path, key):
    truth, results = scenes(5)
    truth = truth | {"images": [image | {"file_name": f"cam_{image['id']}.jpg"} for image in truth["images"]]}
    lines = (f"{image.get(key, image['id'])},{image['id'] % 2}\n" for image in truth["images"])
    (tmp_path / "sites.csv").write_text(f"{key},site\n" + "".join(lines))
    slices = mean_ap(results, truth, by="site", by_table=tmp_path / "sites.csv").slices
    assert [part.value for part in slices] == ["0", "1"]
    for odd, part in enumerate(slices):
        copies = {image["id"]: image["id"] % 2 == odd for image in truth["images"]}
        assert part.metrics == pytest.approx(pycocotools(*only(truth, results, copies))[0], abs=1e-12)


def test_a_slice_has_one_value_for_an_image():
    with pytest.raises(InputError, match="--by site is both 'a' and 'b' in image 1"):
        mean_ap([found(A) | {"site": "a"}, found(B) | {"site": "b"}], data_set([A]), by="site")
