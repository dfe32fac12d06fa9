"""Shared ids, slices and more than two models."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import binomtest
from sklearn.metrics import f1_score, jaccard_score

import evalcli
from evalcli.stats import holm
from tests.conftest import ROOT

RNG = np.random.default_rng(0)
ROWS = 300
TRUTH = pd.DataFrame({"id": [f"r{row}" for row in range(ROWS)], "label": RNG.integers(3, size=ROWS)})
TRUTH["site"] = np.array(["day", "dusk", "night"])[np.arange(ROWS) % 3]


def model(right):
    return TRUTH.assign(
        prediction=np.where(RNG.random(ROWS) < right, TRUTH["label"], (TRUTH["label"] + 1) % 3)
    )


A, B, C = model(0.8), model(0.9), model(0.6)


def hits(frame):
    return (frame["prediction"] == frame["label"]).to_numpy()


def mcnemar(a, b):
    only_a, only_b = int((hits(a) & ~hits(b)).sum()), int((hits(b) & ~hits(a)).sum())
    return binomtest(only_a, only_a + only_b).pvalue if only_a + only_b else 1


def by_definition(p_values):
    """The least level at which Holm's procedure, stepping down, rejects each."""
    return [
        min(1, max(other * sum(each >= other for each in p_values) for other in p_values if other <= own))
        for own in p_values
    ]


def row_of(rows, metric="top1"):
    return next(row for row in rows if row["metric"] == metric)


@given(st.lists(st.none() | st.floats(0, 1)))
def test_holm(p_values):
    found = holm.adjusted(p_values)
    assert [p is None for p in found] == [p is None for p in p_values]
    assert [p for p in found if p is not None] == by_definition([p for p in p_values if p is not None])


@pytest.mark.parametrize("apart", [False, True], ids=["own labels", "labels apart"])
def test_shared_ids(apart):
    a, b, labels = A[:-3], B[2:].sample(frac=1, random_state=0), TRUTH[1:]
    inputs = (a[["id", "prediction"]], b[["id", "prediction"]], labels) if apart else (a, b)
    with pytest.raises(evalcli.InputError, match="--shared-ids"):
        evalcli.compare("accuracy", *inputs)
    result, both = evalcli.compare("accuracy", *inputs, shared_ids=True), (A[2:-3], B[2:-3])
    row = row_of(result.tables["differences"], "macro_f1")
    assert [row["a"], row["b"]] == pytest.approx(
        [f1_score(m["label"], m["prediction"], average="macro") for m in both]
    )
    assert row_of(result.tables["differences"])["p_value"] == pytest.approx(mcnemar(*both))
    assert [result.counts[name] for name in ("samples", "only_in_a", "only_in_b")] == [ROWS - 5, 2, 3]
    assert all(any(name in text for text in result.warnings) for name in ("'r0'", "'r1'", "'r299'"))


def test_shared_ids_of_masks(tmp_path):
    masks = RNG.integers(3, size=(3, 5, 4, 4)).astype(np.uint8)
    for side, (name, images) in enumerate((("a", range(4)), ("b", range(1, 5)), ("labels", range(5)))):
        (tmp_path / name).mkdir()
        for image in images:
            Image.fromarray(masks[side, image]).save(tmp_path / name / f"{name}_{image}.png")
    result = evalcli.compare(
        "mean-iou", *(tmp_path / name for name in ("a", "b", "labels")), num_classes=3, shared_ids=True
    )
    a, b = (
        jaccard_score(masks[2, 1:4].ravel(), masks[side, 1:4].ravel(), average="macro") for side in (0, 1)
    )
    assert (result.metrics["miou"], result.counts["samples"]) == (pytest.approx(b - a), 3)


@pytest.mark.parametrize(
    ("b", "message"),
    [
        (B.drop(columns="id"), "needs ids"),
        (B.assign(id=B["id"] + "x"), "share no id"),
        (B.assign(label=0), "different labels"),
    ],
)
def test_shared_ids_refused(b, message):
    with pytest.raises(evalcli.InputError, match=message):
        evalcli.compare("accuracy", A, b, shared_ids=True)


def test_a_loss_in_one_slice_fails_though_the_whole_has_none():
    b = B.copy()
    b.loc[b["site"] == "night", "prediction"] = C["prediction"]
    result = evalcli.compare("accuracy", A, b[::-1], by="site", fail_if_worse=True)
    pairs = [(A[A["site"] == site], b[b["site"] == site]) for site in ("day", "dusk", "night")]
    rows, raw = [row_of(part.differences) for part in result.slices], [mcnemar(*pair) for pair in pairs]
    assert [part.metrics["top1"] for part in result.slices] == pytest.approx(
        [hits(y).mean() - hits(x).mean() for x, y in pairs]
    )
    assert [row["p_value"] for row in rows] == pytest.approx(raw)
    assert [row["p_adjusted"] for row in rows] == pytest.approx(by_definition(raw))
    assert [gate.name for gate in result.gates if not gate.passed] == ["top1@site:night"]


def test_a_sample_needs_one_slice():
    with pytest.raises(evalcli.InputError, match=r"differ on whether 'r.*' is in"):
        evalcli.compare("accuracy", A, B, by="prediction")


def test_the_resamples_rise_until_a_loss_can_be_significant():
    a, b = A.assign(part=np.arange(ROWS) % 10, prediction=A["label"]), A.assign(part=np.arange(ROWS) % 10)
    b["prediction"] = np.where(b["part"] == 3, (b["label"] + 1) % 3, b["label"])
    result = evalcli.compare("accuracy", a, b, by="part", fail_if_worse=True, metric="macro_f1", resamples=20)
    assert "macro_f1@part:3" in [gate.name for gate in result.gates if not gate.passed]
    assert result.settings["resamples"] > 10 / 0.05
    with pytest.raises(evalcli.InputError, match="correction for 10 tests needs 2,000,000 resamples"):
        evalcli.compare("accuracy", a, b, by="part", confidence_level=0.99999)


def test_a_ranking(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in zip("abc", (A, B, C), strict=True):
        frame.to_csv(f"{name}.csv", index=False)
    flags = [
        "--fail-if-worse",
        "--by",
        "site",
        "--json",
        "r.json",
        "--html",
        "r.html",
        "--output",
        "worse.csv",
    ]
    code, out, _ = cli("compare", "accuracy", "a.csv", "c.csv", "b.csv", *flags, "--min", "top1=-0.01")
    result, raw = json.loads((tmp_path / "r.json").read_text()), [mcnemar(A, B), mcnemar(A, C)]
    ranking = result["tables"]["ranking"]
    assert [(row["rank"], row["model"], row["top1"]) for row in ranking] == [
        (rank, f"{name}.csv", hits(frame).mean())
        for rank, name, frame in ((1, "b", B), (2, "a", A), (3, "c", C))
    ]
    assert [row["p_adjusted"] for row in ranking[::2]] == pytest.approx(by_definition(raw))
    assert [(part["model"], part["value"]) for part in result["slices"]][2:4] == [
        ("c.csv", "night"),
        ("b.csv", "day"),
    ]
    failed = [
        (gate["kind"], gate["name"])
        for gate in result["gates"]
        if not gate["passed"] and "@" not in gate["name"]
    ]
    assert (code, failed, "Ranking" in out) == (3, [("not_worse", "top1/c.csv"), ("min", "top1/c.csv")], True)
    assert pd.read_csv("worse.csv")["model"].value_counts()["b.csv"] == (hits(A) & ~hits(B)).sum()


def test_the_json_of_two_models_has_no_key_of_a_correction():
    text = json.dumps(evalcli.compare("accuracy", A, [B]).to_dict())
    assert not any(
        f'"{key}"' in text for key in ("p_adjusted", "correction", "ranking", "model", "only_in_a")
    )


SCORES = [np.eye(3)[frame["prediction"]] for frame in (A, B, C)]
NAMES = [[f"c{each}" for each in frame["prediction"]] for frame in (A, B, C)]


@pytest.mark.parametrize(
    ("a", "b", "models"),
    [
        (A, [B, C], 3),
        (A.to_dict("list"), [B.to_dict("list"), C.to_dict("list")], 3),
        (A.to_dict("list"), B.to_dict("records"), 2),
        (SCORES[0], SCORES[1:], 3),
        (SCORES[0], list(SCORES[1]), 2),
        (SCORES[0].argmax(1), list(SCORES[1]), 2),
        (pa.array(A["prediction"]), B["prediction"].tolist(), 2),
        (NAMES[0], NAMES[1], 2),
        (NAMES[0], NAMES[1:], 3),
        (NAMES[0], list(map(np.array, NAMES[1:])), 3),
        ({"prediction": A["prediction"]}, list(SCORES[1]), 2),
        ({"prediction": A["prediction"]}, [{"scores": row} for row in SCORES[1]], 2),
    ],
)
def test_a_list_is_several_models_or_the_rows_of_one(a, b, models):
    labels = [f"c{each}" for each in TRUTH["label"]] if a is NAMES[0] else TRUTH["label"].to_numpy()
    metrics = evalcli.compare("accuracy", a, b, labels, resamples=20).metrics
    assert metrics["top1/b0" if models > 2 else "top1"] == pytest.approx(hits(B).mean() - hits(A).mean())


def test_as_many_models_as_images_and_classes():
    truth, a = RNG.integers(2, size=(2, 2, 6, 7))
    ranking = evalcli.compare("mean-iou", a, [truth, truth], truth, num_classes=2).tables["ranking"]
    assert [(row["model"], row["miou"]) for row in ranking[:2]] == [("b0", 1), ("b1", 1)]


def test_for_nms_a_list_of_paths_is_an_ensemble():
    first, second, truth = (
        ROOT / "sample_data/detection" / name for name in ("results.json", "detections.parquet", "truth.json")
    )
    one, two = (
        evalcli.compare("nms", first, b, truth, resamples=20) for b in ([first, second], [[first], [second]])
    )
    assert (one.settings["models"], two.counts["models"]) == (2, 3)


def test_a_class_of_left_out_samples_alone_makes_no_difference():
    b = {"id": list(range(6)), "prediction": list("acbdcd"), "label": list("abcdad")}
    a = {name: [*column, more] for (name, column), more in zip(b.items(), (6, "b2", "b2"), strict=True)}
    result = evalcli.compare("accuracy", a, b, shared_ids=True)
    assert {name: value for name, value in result.metrics.items() if value != 0} == {"quadratic_kappa": None}
