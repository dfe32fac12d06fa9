import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evalcli import InputError, mean_ap, nms
from evalcli.cli import execute
from tests.formats.boxes.conftest import in_a_new_folder  # noqa: F401
from tests.formats.boxes.files import write
from tests.tasks.detection.oracles import A, corners, data_set, found, pycocotools, scenes, stored, suppress
from tests.tasks.detection.shape_oracles import fuse, in_order

PATHS = ["a.json", "b.json", "c.json"]


def three_models(seed):
    """The last lacks some images."""
    (truth, results), rng = scenes(seed), np.random.default_rng(seed)
    models = [results]
    for share in (0.8, 0.4):
        own = [each for each in results if rng.random() < share and (share > 0.5 or each["image_id"] % 3)]
        moved = (np.add(each["bbox"], rng.choice([0, -3, 1.7], 4)).tolist() for each in own)
        models.append(
            [
                each | {"bbox": box, "score": rng.integers(1, 9) / 8}
                for each, box in zip(own, moved, strict=True)
            ]
        )
    for path, value in zip([*PATHS, "truth.json"], [*models, truth], strict=True):
        write(path, json.dumps(value))
    return truth, models


def load(path):
    return json.loads(Path(path).read_text())


def rows_of(results):
    return [
        [each["image_id"], each["category_id"], each["score"], *corners(each["bbox"])] for each in results
    ]


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize(
    ("name", "flags"),
    [("default", ""), ("weighted", "--model-weights 2,1,1 --iou-threshold 0.6 --score-threshold 0.3")],
)
def test_real_fusion(data, name, flags):
    folder = data / "detection" / "fusion-voc2012-100"
    answers, truth = stored(folder), str(folder / "gt.json")
    command = [
        "nms",
        *(str(folder / each) for each in answers["inputs"]),
        "--method",
        "wbf",
        *flags.split(),
        "--quiet",
    ]
    assert execute([*command, "--labels", truth, "--json", "result.json", "--strict"]) == 0
    result, run = load("result.json"), answers["runs"][name]
    assert [result["metrics"][key] for key in ("ap", "ap50")] == pytest.approx(
        [run["AP"], run["AP50"]], abs=1e-12
    )
    each = [*answers["inputs"].values(), run]
    assert [(row["boxes"], row["ap"]) for row in result["tables"]["models"]] == [
        (own["count"], pytest.approx(own["AP"], abs=1e-12)) for own in each
    ]
    assert [row["model"] for row in result["tables"]["models"]] == [
        "dt.json",
        "model_b.json",
        "model_c.json",
        "(ensemble)",
    ]
    assert execute([*command, "--image-sizes", truth, "--output", "fused.json"]) == 0
    ours, theirs = (np.array(sorted(rows_of(load(path)))) for path in ("fused.json", folder / run["output"]))
    np.testing.assert_allclose(ours[:, :3], theirs[:, :3], rtol=0, atol=1e-6)
    np.testing.assert_allclose(ours[:, 3:], theirs[:, 3:], rtol=0, atol=1e-3)


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("seed", range(6))
def test_random_scenes_fuse_as_a_plain_rewrite_does(seed):
    truth, models = three_models(seed)
    weights, threshold, floor = [[1, 1, 1], [2, 1, 0.5]][seed % 2], [0.55, 0.3, 0][seed % 3], 0.1 * seed
    settings = {"model_weights": weights, "iou_threshold": threshold, "score_threshold": floor}
    result = nms(PATHS, labels="truth.json", method="wbf", output="fused.json", **settings)
    np.testing.assert_allclose(
        in_order(rows_of(load("fused.json"))), fuse(models, weights, threshold, floor), atol=1e-9
    )
    expected = [pycocotools(truth, each)[0]["ap"] for each in (*models, load("fused.json"))]
    assert [row["ap"] for row in result.tables["models"]] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("method", ["hard", "soft-linear"])
@pytest.mark.parametrize("seed", range(3))
def test_several_models_are_suppressed_as_one(seed, method):
    truth, models = three_models(seed)
    expected = suppress([each for model in models for each in model], method=method)
    result = nms(PATHS[::], labels="truth.json", method=method, output="kept.json")
    np.testing.assert_allclose(in_order(rows_of(load("kept.json"))), in_order(rows_of(expected)))
    assert result.metrics["ap"] == pytest.approx(pycocotools(truth, expected)[0]["ap"], abs=1e-12)
    assert nms(PATHS[::-1], method=method).counts["boxes"] == sum(map(len, models))


def test_the_sweep_has_each_thresholds_own_fusion():
    truth, _ = three_models(1)
    sweep = nms(PATHS, labels="truth.json", method="wbf", iou_threshold=[0.3, 0.8], errors=True).tables[
        "sweep"
    ]
    for row in sweep:
        nms(
            PATHS,
            image_sizes="truth.json",
            method="wbf",
            iou_threshold=row["iou_threshold"],
            output="fused.json",
        )
        assert row["ap"] == pytest.approx(pycocotools(truth, load("fused.json"))[0]["ap"], abs=1e-12)
    assert sweep[0]["kept"] < sweep[1]["kept"]


def test_models_in_other_formats_and_with_class_names():
    _, models = three_models(0)
    rows = pd.DataFrame(rows_of(models[1]), columns=["image_id", "class", "score", "x1", "y1", "x2", "y2"])
    rows.assign(**{"class": "c" + rows["class"].astype(str)}).to_parquet("b.parquet")
    nms(["a.json", Path("b.parquet")], labels="truth.json", method="wbf", output="fused.csv")
    fused = pd.read_csv("fused.csv")
    fused["class"] = fused["class"].str[1:].astype(int)
    np.testing.assert_allclose(in_order(fused[rows.columns].to_numpy()), fuse(models[:2], [1, 1]), atol=1e-9)
    with pytest.raises(InputError, match=r"b.parquet has class names.*a.json has ids"):
        nms(["a.json", "b.parquet"])


def test_a_table_says_whose_each_kept_box_is():
    write("a.json", json.dumps([found(A, 0.5), found(A, 0.9, image=2)]))
    write("b.json", json.dumps([found(A, 0.3, image=3), found(A, 0.7)]))
    nms(["a.json", "b.json"], output="kept.csv")
    assert pd.read_csv("kept.csv")[["image_id", "model", "index"]].to_numpy().tolist() == [
        [1, 2, 1],
        [2, 1, 1],
        [3, 2, 0],
    ]


def test_normalised_boxes_are_clipped_to_1_and_others_only_where_the_size_is_known():
    write("a/1.txt", "0 0.9 0.5 0.4 0.2 0.8")
    write("b/1.txt", "0 0.9 0.5 0.4 0.2 0.4")
    assert nms(["a", "b"], method="wbf", score_position="last", output="fused.csv").warnings == []
    assert pd.read_csv("fused.csv").iloc[0].tolist() == pytest.approx([1, 0.7, 0.4, 1, 0.6, 0.6, 0])
    write("a.json", json.dumps([found([-5, 0, 10, 10])]))
    assert "--image-sizes" in nms("a.json", method="wbf", output="fused.json").warnings[0]
    assert load("fused.json")[0]["bbox"] == [-5, 0, 10, 10]


def test_a_yaml_job_takes_a_list_of_paths(tmp_path, monkeypatch):
    three_models(0)
    expected = nms(PATHS, labels="truth.json", method="wbf").metrics
    job = {
        "command": "nms",
        "detections": PATHS,
        "labels": "truth.json",
        "method": "wbf",
        "json": "result.json",
    }
    write("jobs.yaml", json.dumps({"jobs": {"fused": job}}))
    monkeypatch.chdir(tmp_path.parent)
    assert execute(["run", str(tmp_path / "jobs.yaml"), "--quiet"]) == 0
    assert load(tmp_path / "result.json")["metrics"] == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "wbf", "model_weights": [2, 1]}, "--model-weights has 2 values; expected 3"),
        ({"method": "wbf", "model_weights": [2, 1, 0]}, "--model-weights is"),
        ({"model_weights": [2, 1, 1]}, "needs --method wbf"),
        ({"for_models": {"protocol": 2}}, "does not take 'protocol'"),
        ({"for_models": {"classes": 2}}, "needs --classes"),
        ({"for_models": {"class_offset": "2+4"}, "class_offset": 1}, "numbers from 1 to 3"),
        ({"output": "kept.npy"}, "indices into one input"),
        ({"output": "b.json"}, "b.json"),
        ({"scores": "a.json"}, "--scores belongs to one model"),
        ({"method": "wbf", "labels": "truth.json", "iou_type": "segm"}, "upright boxes alone"),
    ],
)
def test_bad_settings(settings, message):
    three_models(0)
    with pytest.raises(InputError, match=message):
        nms(PATHS, **settings)


def test_a_fault_is_placed_in_its_own_model():
    write("a.json", json.dumps([found(A), found(A, image=2)]))
    write("b.json", json.dumps([found(A, image=2), found(A, -0.5)]))
    with pytest.raises(InputError, match=r"b.json, result 1: the score is -0.5; fusion"):
        nms(["a.json", "b.json"], method="wbf")


def two_models(change=dict, images=12):
    """Both find each image's object exactly, and the second is saved with a `change`."""
    truth = data_set(*[[[60 + image, 50, 20, 30]] for image in range(images)])
    truth["categories"] = [{"id": key, "name": f"c{key}"} for key in (1, 2)]
    for image in truth["images"]:
        image |= {"width": 200, "height": 100, "file_name": f"photo{image['id']}.jpg"}
    results = [found(each["bbox"], 1 / each["image_id"], each["image_id"]) for each in truth["annotations"]]
    write("truth.json", json.dumps(truth))
    write("a.json", json.dumps(results))
    write("b.json", json.dumps(list(filter(None, map(change, results)))))
    return truth, results


def judged(*flags):
    code = execute(
        ["nms", "a.json", "b.json", "--image-sizes", "truth.json", *flags, "--json", "r.json", "--quiet"]
    )
    return load("r.json") if not code else None


@pytest.mark.parametrize("labels", [[], ["--labels", "truth.json"]])
@pytest.mark.parametrize(
    ("change", "name", "remedy"),
    [
        (lambda each: each | {"bbox": corners(each["bbox"])}, "box-format", "--box-format xyxy"),
        (lambda each: each | {"category_id": 2}, "class-order", "--class-offset 1"),
        (
            lambda each: each | {"bbox": (np.array(each["bbox"]) / [200, 100, 200, 100]).tolist()},
            None,
            "--normalized detections",
        ),
    ],
)
def test_one_misread_model_is_named_and_can_be_mended_alone(change, name, remedy, labels, capsys):
    two_models(change)
    result = judged(*labels)
    assert "Model 2, b.json" in capsys.readouterr().err
    assert (result and [doubt["name"] for doubt in result["doubts"]]) == (name and [name])
    mended = judged(*labels, *remedy.split(), "--for-models", f"{remedy.split()[0][2:]}=2")
    assert (mended["counts"]["kept"], mended["doubts"]) == (12, [])


@pytest.mark.parametrize("labels", [[], ["--labels", "truth.json"]])
def test_a_model_that_lacks_most_images_and_parts_of_one_model_are_doubted(labels):
    results = two_models(lambda each: each if each["image_id"] < 4 else None)[1]
    assert [doubt["name"] for doubt in judged(*labels)["doubts"]] == ["missing-images"]
    write("a.json", json.dumps(results[3:]))
    assert [doubt["name"] for doubt in judged(*labels)["doubts"]] == ["image-ids"]


def test_data_sets_that_number_their_images_differently_meet_by_file_name():
    truth, results = two_models()
    write("a.json", json.dumps(truth | {"annotations": results}))
    images = [each | {"id": 13 - each["id"]} for each in truth["images"]]
    results = [each | {"image_id": 13 - each["image_id"]} for each in results]
    write("b.json", json.dumps(truth | {"images": images, "annotations": results}))
    assert nms(["a.json", "b.json"], iou_threshold=0.99).counts["kept"] == 12


def test_coco_results_hold_category_ids_whatever_the_models_hold():
    results = two_models()[1]
    rows = pd.DataFrame(rows_of(results), columns=["image_id", "class", "score", "x1", "y1", "x2", "y2"])
    rows.assign(**{"class": ["c1"] * 11 + ["emu"]}).to_csv("b.csv", index=False)
    result = nms(["a.json", "b.csv"], labels="truth.json", method="wbf", output="fused.json")
    assert sorted(each["category_id"] for each in load("fused.json")) == [1] * 12 + [3]
    assert any("emu=3" in warning for warning in result.warnings)


def test_the_score_threshold_holds_in_each_models_own_precision():
    for name, kind, image in (("a", np.float32, 1), ("b", np.float64, 2)):
        box = dict(zip(["x1", "y1", "x2", "y2"], corners(A), strict=True))
        pd.DataFrame(box | {"image_id": image, "score": np.array([0.7], kind)}).to_parquet(f"{name}.parquet")
    assert nms(["a.parquet", "b.parquet"], score_threshold=0.7).counts["kept"] == 2


@pytest.mark.parametrize("output", ["kept.json", "kept.csv", "kept.parquet"])
def test_the_output_keeps_the_masks(output):
    truth, results = scenes(0, masks=True)
    write("a.json", json.dumps(results[::2]))
    write("b.jsonl", "\n".join(json.dumps(each) for each in results[1::2]))
    settings = {"labels": truth, "iou_type": "segm"}
    nms(["a.json", "b.jsonl"], iou_threshold=1, box_format="xywh", output=output, **settings)
    expected = pycocotools(truth, results[::2] + results[1::2], "segm")[0]["ap"]
    assert mean_ap(output, **settings).metrics["ap"] == pytest.approx(expected, abs=1e-12)
