"""Cases, regions, surfaces and boundaries, against brute force."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import tifffile

import evalcli
from evalcli import InputError, mean_iou
from tests.tasks.detection.conftest import either_backend, without_native  # noqa: F401
from tests.tasks.segmentation.oracles import (
    band,
    blobs,
    finite_mean,
    near,
    overlap_figures,
    save_nifti,
    surface_figures,
)

CLASSES, TOLERANCE = 4, 1.7
REGIONS = {"core": [1, 3], "all": [1, 2, 3], "around": [0, 2]}
FIGURES = ("case_dice", "case_iou", "hd95", "assd", "surface_dice")


def rows(result):
    return {row["name"]: row for row in result.per_class}


def scenes(seed, axes=3, count=4):
    rng = np.random.default_rng(seed)
    truth = [blobs(rng, rng.integers(2, 14 if axes == 3 else 60, axes), CLASSES) for _ in range(count)]
    found = [near(rng, each, CLASSES) for each in truth]
    spacings = rng.uniform(0.3, 3, (count, axes)).astype(np.float32).astype(float)
    for each in truth[:: 1 + seed % 2]:
        each[rng.random(each.shape) < 0.03 * (seed % 3 == 0)] = 255
    return truth, found, spacings


def expected_by_case(truth, found, spacings, members):
    for true, predicted, spacing in zip(truth, found, spacings, strict=True):
        masks = np.isin(true, members), np.isin(predicted, members) & (true != 255)
        yield (overlap_figures(*masks) or {}) | (surface_figures(*masks, spacing, TOLERANCE) or {})


def assert_figures(result, truth, found, spacings, regions):
    structures = {str(id): [id] for id in range(1, CLASSES)} | regions
    means, empty = {}, {}
    for name, members in structures.items():
        cases = list(expected_by_case(truth, found, spacings, members))
        means[name] = {key: finite_mean(case.get(key) for case in cases) for key in FIGURES}
        empty[name] = sum(case.get("hd95") == math.inf for case in cases)
        assert {key: rows(result)[name][key] for key in FIGURES} == pytest.approx(means[name], rel=1e-12)
        assert rows(result)[name]["one_side_empty"] == empty[name]
        assert rows(result)[name]["cases"] == sum(map(bool, cases))
    averaged = regions or structures
    for key in FIGURES:
        assert result.metrics[key] == pytest.approx(finite_mean(means[name][key] for name in averaged))
    assert result.counts["one_side_empty"] == sum(empty[name] for name in averaged)
    assert ("one-side-empty" in [each.name for each in result.doubts]) == bool(
        result.counts["one_side_empty"]
    )


@pytest.mark.parametrize("seed", range(16))
def test_nifti_cases_agree_with_brute_force(either_backend, tmp_path, seed):  # noqa: F811
    truth, found, spacings = scenes(seed)
    for case, spacing in enumerate(spacings):
        save_nifti(tmp_path / f"gt/{case}.nii.gz", truth[case], spacing)
        save_nifti(tmp_path / f"pred/{case}.nii", found[case].astype(["u1", "i2", "f4", "i8"][case]), spacing)
    regions = REGIONS if seed % 2 else {}
    settings = {"num_classes": CLASSES, "surface_tolerance": TOLERANCE, "region": regions}
    result = mean_iou(tmp_path / "pred", tmp_path / "gt", **settings)
    assert_figures(result, truth, found, spacings, regions)
    assert result.counts["images"] == len(truth)


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("seed", range(6))
def test_arrays_take_the_spacing_that_is_given(seed, axes):
    truth, found, spacings = scenes(seed, axes)
    settings = {"surface_tolerance": TOLERANCE, "spacing": spacings[0], "region": REGIONS}
    result = mean_iou(found, truth, num_classes=CLASSES, volumes=axes == 3, **settings)
    assert_figures(result, truth, found, [spacings[0]] * len(truth), REGIONS)


def test_the_random_scenes_hold_the_hard_cases():
    cases = [case for seed in range(16) for id in (1, 2, 3) for case in expected_by_case(*scenes(seed), [id])]
    assert sum(not case for case in cases) > 5
    assert sum(case.get("hd95") == math.inf for case in cases) > 5


def layouts(folder, true, found):
    """One volume, in each way that it can be saved."""
    one_hot, logits = (np.eye(CLASSES, dtype=np.float32)[each] for each in (true, found))
    np.savez(folder / "both.npz", label=true, prediction=found)
    for name, values in {"gt": true, "pred": found, "logits": np.moveaxis(logits, -1, 0)}.items():
        (folder / name).mkdir()
        np.save(folder / name / "a.npy", values)
        tifffile.imwrite(folder / f"{name}.tif", values, photometric="minisblack")
    yield found, true
    yield found[None], true[None]
    yield found[None, None], true[None, ..., None]
    yield np.moveaxis(logits, -1, 0), true
    yield logits, one_hot
    yield found, np.moveaxis(one_hot, -1, 0)
    yield folder / "both.npz", None
    yield found, folder / "gt.tif"
    yield folder / "logits.tif", true
    for name in ("pred", "logits"):
        yield folder / name, folder / "gt"
        yield folder / name / "a.npy", folder / "gt/a.npy"
        yield folder / name / "a.npy", folder / "gt.tif"
        yield folder / f"{name}.tif", folder / "gt.tif"
    labels = save_nifti(folder / "gt.nii.gz", true)
    yield found, labels
    yield save_nifti(folder / "p.nii", found[..., None]), labels
    yield save_nifti(folder / "scores.nii", logits), labels
    yield save_nifti(folder / "vectors.nii", logits[:, :, :, None]), save_nifti(folder / "hot.nii", one_hot)


@pytest.mark.parametrize("shape", [(5, 9, 11), (4, 7, 8), (7, 8, 3)], ids=str)
def test_every_layout_of_one_volume_is_one_case(tmp_path, shape):
    rng = np.random.default_rng(1)
    true, found = rng.integers(CLASSES, size=(2, *shape), dtype=np.uint8)
    settings = {"num_classes": CLASSES, "volumes": True, "surface_tolerance": TOLERANCE, "spacing": "3,0.5,1"}
    for predictions, labels in layouts(tmp_path, true, found):
        result = mean_iou(predictions, labels, **settings)
        assert result.counts["images"] == 1
        assert_figures(result, [true], [found], [(3, 0.5, 1)], {})


def test_a_sparse_volume_with_as_many_slices_as_classes_is_not_one_hot():
    true = np.zeros((3, 8, 8), np.uint8)
    true[1, 2:5, 2:5] = 1
    result = mean_iou(true, true, num_classes=3, volumes=True)
    assert (result.counts["pixels"], result.metrics["case_dice"]) == (true.size, 1)
    assert "1 of 2 classes occur in no case" in result.warnings[0]


@pytest.mark.parametrize("seed", range(12))
def test_boundary_iou_agrees_with_erosion_by_a_square(seed):
    rng = np.random.default_rng(seed)
    shapes = rng.integers(1, 50, (3, 2))
    truth = [blobs(rng, shape, CLASSES).repeat(1 + seed % 4, 0).repeat(5, 1) for shape in shapes]
    found = [near(rng, each, CLASSES) for each in truth]
    truth[0][:2, :9] = 255
    result = mean_iou(found, truth, num_classes=CLASSES, boundary=True, region=REGIONS)
    expected = {}
    for name, members in ({str(id): [id] for id in range(CLASSES)} | REGIONS).items():
        pairs = zip(truth, found, strict=True)
        bands = [(band(np.isin(a, members)), band(np.isin(b, members) & (a != 255))) for a, b in pairs]
        either = sum((a | b).sum() for a, b in bands)
        expected[name] = sum((a & b).sum() for a, b in bands) / either if either else None
    assert {name: row["boundary_iou"] for name, row in rows(result).items()} == pytest.approx(expected)
    assert result.metrics["mean_boundary_iou"] == pytest.approx(
        finite_mean(list(expected.values())[:CLASSES])
    )


def test_the_output_has_each_case_by_class(tmp_path):
    truth, found, _ = scenes(5)
    settings = {"num_classes": CLASSES, "surface_tolerance": TOLERANCE, "region": REGIONS}
    for ending, read in ((".csv", pd.read_csv), (".parquet", pd.read_parquet)):
        mean_iou(found, truth, output=(path := tmp_path / f"cases{ending}"), **settings)
        table = read(path).astype({"name": str}).set_index(["name", "id"])
        for name, members in {"1": [1], "2": [2], "core": [1, 3]}.items():
            for case, expected in enumerate(expected_by_case(truth, found, np.ones((4, 3)), members)):
                row = table.loc[name, case] if (name, case) in table.index else {}
                written = {key: row[key.removeprefix("case_")] for key in FIGURES if len(row)}
                assert written == pytest.approx(expected)


def squares(shift):
    masks = np.zeros((12, 40, 40), np.uint8)
    for index, mask in enumerate(masks):
        mask[5 + shift : 15 + shift + index, 10:20] = 1
    return masks


def test_lower_is_better_for_distances(tmp_path):
    settings = {"num_classes": 2, "surface": True}
    close, far, truth = squares(1), squares(4), squares(0)
    old = mean_iou(close, truth, json=tmp_path / "old.json", **settings)
    gate = {"baseline": tmp_path / "old.json", "max_drop": "hd95=0.5,assd[1]=0.1"}
    assert old.metrics["hd95"] == 1
    assert [each.passed for each in mean_iou(far, truth, **gate, **settings).gates] == [False, False]
    assert mean_iou(truth, truth, **gate, **settings).passed
    test = {"fail_if_worse": True, "metric": "hd95", **settings}
    assert not evalcli.compare("mean-iou", close, far, truth, **test).passed
    assert evalcli.compare("mean-iou", far, close, truth, **test).passed


def test_intervals_resample_cases():
    rng = np.random.default_rng(0)
    truth = squares(0)
    found = np.stack([np.roll(mask, rng.integers(9), 0) for mask in truth])
    dice = np.array([overlap_figures(a > 0, b > 0)["case_dice"] for a, b in zip(truth, found, strict=True)])
    result = mean_iou(found, truth, num_classes=2, surface=True, confidence_interval=True, resamples=4000)
    expected = np.percentile(rng.choice(dice, (20_000, len(dice))).mean(axis=1), [2.5, 97.5])
    interval = result.intervals["case_dice"]
    assert [interval.low, interval.high] == pytest.approx(expected, abs=0.01)


def test_a_step_of_one_voxel_lies_within_a_tolerance_of_its_size(tmp_path):
    true = np.zeros((6, 6, 6), np.uint8)
    true[2, 2, 2] = 1
    files = [save_nifti(tmp_path / f"{at}.nii", np.roll(true, at, 0), (0.8, 1, 1)) for at in (0, 1)]
    assert mean_iou(*files, num_classes=2, surface_tolerance=0.8).metrics["surface_dice"] == 1


def test_a_data_set_without_a_background_averages_its_first_class_too():
    result = mean_iou([[0, 0, 1, 1]], [[1, 2, 2, 2]], num_classes=2, reduce_zero_label=True, volumes=True)
    assert result.metrics["case_dice"] == pytest.approx((2 / 3 + 4 / 5) / 2)


def test_a_dataset_json_gives_regions_and_the_ignore_label(tmp_path):
    labels = {"background": 0, "whole": [1, 2, 3], "core": [2, 3], "enhancing": 3, "ignore": 4}
    (path := tmp_path / "dataset.json").write_text(json.dumps({"labels": labels, "file_ending": ".nii.gz"}))
    result = mean_iou([0, 1, 1, 3, 2, 3], [0, 1, 2, 3, 3, 4], classes=path, min="case_dice[core]=0.8")
    found = {name: rows(result)[name]["case_dice"] for name in ("whole", "core", "enhancing")}
    assert found == pytest.approx({"whole": 1, "core": 4 / 5, "enhancing": 2 / 3})
    assert result.metrics["case_dice"] == pytest.approx(np.mean(list(found.values())))
    assert (result.counts["ignored"], result.passed) == (1, True)


def test_a_region_can_name_its_classes():
    result = mean_iou(
        [0, 1, 2, 2], [0, 2, 1, 0], classes=["air", "liver", "tumour"], region="organ=liver+tumour"
    )
    assert result.metrics["case_dice"] == pytest.approx(4 / 5)


CUBE = np.ones((2, 3, 4), np.uint8)


@pytest.mark.parametrize(
    ("masks", "settings", "message"),
    [
        (CUBE, {"region": "a=1+7"}, "no class '7'"),
        (CUBE, {"region": "a="}, "no class ''"),
        (CUBE, {"region": "1=0+1"}, "another name"),
        (CUBE, {"region": "a=0,1,b=1"}, "holds a comma"),
        (CUBE, {"boundary": True, "volumes": True}, "--boundary is for masks of two axes"),
        (CUBE, {"surface": True, "spacing": "1,1,2"}, "3 values.*--volumes"),
        (CUBE, {"surface": True, "spacing": "1,0"}, "--spacing"),
        (CUBE, {"surface_tolerance": -1}, "--surface-tolerance"),
        (np.stack([[CUBE] * 3] * 2), {"volumes": True}, "more than three axes"),
        (CUBE.ravel(), {"surface": True}, "two or three axes"),
    ],
)
def test_refusals(masks, settings, message):
    with pytest.raises(InputError, match=message):
        mean_iou(masks, masks, num_classes=2, **settings)


def test_states_and_baselines_of_other_structures_are_refused(tmp_path):
    mean_iou(CUBE, CUBE, num_classes=3, save_state=tmp_path / "plain")
    mean_iou(CUBE, CUBE, num_classes=3, volumes=True, save_state=tmp_path / "a", json=tmp_path / "a.json")
    with pytest.raises(InputError, match="differ in volumes"):
        evalcli.merge(tmp_path / "plain", tmp_path / "a")
    gate = {"baseline": tmp_path / "a.json", "max_drop": "case_dice=0"}
    with pytest.raises(InputError, match="region was"):
        mean_iou(CUBE, CUBE, num_classes=3, volumes=True, region="a=1+2", **gate)
