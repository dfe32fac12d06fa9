"""Real masks, with the answers of nnU-Net, MONAI, scikit-learn and Boundary IoU's authors."""

import json

import pandas as pd
import pytest

from evalcli import mean_iou


def reference(data, name):
    folder = data / "segmentation" / name
    return folder, json.loads((folder / "expected.json").read_text())


def assert_monai(row, answer, place):
    """MONAI works in float32, even on a percentile's rank, which moves what it interpolates."""
    assert row["hd95"] == pytest.approx(float(answer["hd95"]), 1e-5)
    expected = [float(answer["assd"]), answer["surface_dice"][place]]
    assert [row["assd"], row["surface_dice"]] == pytest.approx(expected, 1e-6)


def spelt(key):
    return key.strip("()").replace(", ", "+")


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize("kind", ["labels", "regions"])
@pytest.mark.parametrize("name", ["spine-mr", "totalseg-ct"])
def test_volumes(data, tmp_path, name, kind, place):
    folder, expected = reference(data, name)
    answers, path = expected[f"nnunet_{kind}"], tmp_path / "cases.parquet"
    regions = {f"r{spelt(key)}": spelt(key) for key in answers["mean"] if kind == "regions"}
    settings = {"num_classes": 118, "region": regions, "surface_tolerance": expected["tolerances"][place]}
    result = mean_iou(folder / "pred", folder / "gt", output=path, **settings)
    rows = {str(row["id"]): row for row in result.per_class}
    for key, answer in [("", answers["foreground_mean"]), *answers["mean"].items()]:
        row = rows[spelt(key)] if key else result.metrics
        assert [row["case_dice"], row["case_iou"]] == pytest.approx([answer["Dice"], answer["IoU"]], 1e-12)
    cases = pd.read_parquet(path).astype({"class": str}).set_index(["id", "class"])
    for case, own in answers["per_case"].items():
        for key, answer in own.items():
            found = cases["dice"].get((case, spelt(key)))
            assert found == (None if answer["Dice"] is None else pytest.approx(answer["Dice"], 1e-12))
    checked = 0
    for case, own in expected["surface"].items():
        for key, answer in own["labels"].items():
            if (case, spelt(key)) in cases.index:
                assert_monai(cases.loc[case, spelt(key)], answer["monai"], place)
                checked += 1
            else:
                assert spelt(key) not in rows or answer["monai"]["hd95"] is None
    assert checked >= 14


@pytest.mark.parametrize("labels", ["gt.tif", "gt"])
@pytest.mark.parametrize(
    ("predictions", "key", "settings"),
    [
        ("probabilities.tif", "probabilities_tif", {}),
        ("logits.npy", "logits_npy", {"score_type": "logits"}),
        ("pred", "png_divided_by_255", {}),
        ("pred.tif", "logits_npy", {}),
    ],
)
def test_membranes(data, predictions, key, settings, labels):
    folder, expected = reference(data, "isbi-membranes")
    for answer in expected[key]:
        threshold, pooled = answer["threshold"] or 0.5, answer["pooled_if_strictly_greater"]
        own = {"preset": "binary", "decision_threshold": threshold, "region": "membrane=1", **settings}
        result = mean_iou(folder / predictions, folder / labels, **own)
        assert result.counts["images"] == 6
        assert result.metrics["foreground_iou"] == pytest.approx(pooled["iou"], 1e-12)
        assert result.metrics["foreground_dice"] == pytest.approx(pooled["dice"], 1e-12)
        if not answer["values_equal_to_threshold"]:
            assert result.metrics["case_dice"] == pytest.approx(answer["mean_dice_over_pages"], 1e-12)


@pytest.mark.parametrize("place", [0, 1])
def test_membranes_as_a_volume(data, place):
    folder, expected = reference(data, "isbi-membranes")
    files, tolerance = (folder / "probabilities.tif", folder / "gt.tif"), expected["tolerances"][place]
    settings, answer = (
        {"preset": "binary", "volumes": True, "strict": True},
        expected["surface_at_half"]["monai"],
    )
    given = mean_iou(*files, surface_tolerance=tolerance, spacing=expected["spacing"], **settings)
    assert_monai(given.metrics, answer, place)
    own = mean_iou(*files, surface_tolerance=tolerance / 1000, **settings)  # in micrometres, not nanometres
    assert own.settings["distance_unit"] == "um"
    assert_monai(own.metrics | {key: 1000 * own.metrics[key] for key in ("hd95", "assd")}, answer, place)


def test_video_frames(data, tmp_path):
    _, expected = reference(data, "davis-boundary")
    folder, path = data / "segmentation/davis-osvos", tmp_path / "frames.parquet"
    settings = {"preset": "binary", "boundary": True, "surface_tolerance": 2, "output": path, "strict": True}
    result = mean_iou(folder / "pred", folder / "gt", **settings)
    pooled = expected["boundary_iou"]["ratio 0.02"]["pooled"]
    assert result.per_class[1]["boundary_iou"] == pytest.approx(pooled, 1e-12)
    frames = pd.read_parquet(path).set_index(["id", "class"])
    for frame, answer in expected["surface"].items():
        assert_monai(frames.loc[frame, 1], answer["monai"], 1)
