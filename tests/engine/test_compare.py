import json

import numpy as np
import pandas as pd
import pytest

import evalcli


def test_two_imagenet_models(data, cli, tmp_path):
    folder = data / "classification/imagenet-torchvision"
    expected = json.loads((folder / "expected.json").read_text())["paired"]
    weaker, stronger = folder / "resnet101.csv", folder / "resnext101_32x8d.csv"
    flags = ["--fail-if-worse", "--resamples", "50", "--json", "-"]
    code, out, _ = cli("compare", "accuracy", weaker, stronger, *flags, "--output", tmp_path / "worse.csv")
    result = json.loads(out)
    assert code == 0
    assert result["counts"]["only_a_top1"] == expected["only_resnet101_right"] == 2174
    assert result["counts"]["only_b_top1"] == expected["only_resnext_right"] == 3143
    assert result["tables"]["differences"][0]["p_value"] == pytest.approx(
        expected["mcnemar_exact_p"], rel=1e-9, abs=0
    )

    a, b = (pd.read_csv(path).eval("true_label == pred_label") for path in (weaker, stronger))
    assert pd.read_csv(tmp_path / "worse.csv")["id"].tolist() == np.flatnonzero(a & ~b).tolist()
    assert cli("compare", "accuracy", stronger, weaker, *flags)[0] == 3


def model(wrong, rows=100):
    labels = np.arange(rows) % 2
    predictions = np.where(np.arange(rows) < wrong, 1 - labels, labels)
    return pd.DataFrame(
        {"id": [f"s{row}" for row in range(rows)], "label": labels, "prediction": predictions}
    )


@pytest.mark.parametrize(("wrong", "passed"), [(5, True), (6, False)])
def test_only_a_significant_loss_fails(wrong, passed):
    """Five losses and no gain have p = 2/32; six have 2/64."""
    result = evalcli.compare("accuracy", model(0), model(wrong), fail_if_worse=True)
    assert result.tables["differences"][0]["p_value"] == pytest.approx(2 / 2**wrong)
    assert result.passed == passed


def test_lower_can_be_better():
    labels = np.arange(200) % 3
    sure, unsure = (np.eye(3)[labels] * scale - 1 for scale in (5.0, 2.0))
    settings = {"calibration": True, "fail_if_worse": True, "metric": "log_loss", "resamples": 100}
    assert evalcli.compare("accuracy", unsure, sure, labels, **settings).passed
    assert not evalcli.compare("accuracy", sure, unsure, labels, **settings).passed


def test_samples_are_paired_by_id():
    result = evalcli.compare("accuracy", model(3), model(4).sample(frac=1, random_state=0))
    assert [row["id"] for row in result.tables["worse_samples"]] == ["s3"]
    assert result.counts["better"] == 0
    assert [(row["id"], row["difference"]) for row in result.tables["moved_classes"]] == [
        (1, pytest.approx(-0.02))
    ]


@pytest.mark.parametrize(
    ("other", "settings", "message"),
    [
        (model(0, rows=98), {}, "2 of 100 rows in .* have no partner .* 's98', 's99'"),
        (model(0).assign(label=0), {}, "different labels for 50 of 100 rows; the first is 's1'"),
        (model(0).drop(columns="id")[::-1].reset_index(drop=True), {}, "different labels"),
        (model(0), {"fail_if_worse": True, "metric": "top_1"}, "Did you mean 'top1'"),
        (
            model(0),
            {"fail_if_worse": True, "resamples": 99, "confidence_level": 0.99},
            "no loss could be significant.*least 100",
        ),
        (model(0), {"metric": "top1"}, "add --fail-if-worse"),
    ],
)
def test_refusals(other, settings, message):
    with pytest.raises(evalcli.InputError, match=message):
        evalcli.compare("accuracy", model(0), other, **settings)
