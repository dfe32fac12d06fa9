import json

import numpy as np
import pandas as pd
import pytest
from hotcoco.panoptic import pq_compute
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import evalcli
from tests.tasks.detection.conftest import either_backend, without_native  # noqa: F401
from tests.tasks.panoptic.scenes import (
    KINDS,
    as_arrays,
    assert_right,
    brute_force,
    expected_metrics,
    merged,
    random_pairs,
    scene,
    write,
)

GROUPS = {"": "All", "_things": "Things", "_stuff": "Stuff"}
SHARES = ("pq", "sq", "rq")


def assert_as_panopticapi(result, answer):
    """`answer` has the form that pq_compute returns."""
    expected = {name + suffix: answer[group][name] for suffix, group in GROUPS.items() for name in SHARES}
    assert result.metrics == pytest.approx(expected, abs=1e-12)
    assert result.counts["classes"] == answer["All"]["n"]
    theirs = {int(id): row for id, row in answer["per_class"].items()}
    for row in (row for row in result.per_class if row["pq"] is not None):
        keys = theirs[row["id"]].keys() & row.keys()
        assert keys >= set(SHARES)
        assert {key: row[key] for key in keys} == pytest.approx({key: theirs[row["id"]][key] for key in keys})


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("run", ["pred", "pred_rough", "gt"])
def test_reference_answers(data, run):
    folder = data / "segmentation" / "panoptic-coco-2"
    answer = json.loads((folder / "expected.json").read_text())["runs"][run]
    result = evalcli.panoptic(folder / answer["pred"], folder / answer["gt"], strict=True)
    assert_as_panopticapi(result, answer)


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("seed", range(6))
def test_random_scenes_agree_with_hotcoco_and_brute_force(tmp_path, seed):
    pairs = random_pairs(seed, 40)
    predictions, labels = write(tmp_path, pairs)
    result = evalcli.panoptic(predictions, labels, batch_size=7)
    assert_right(result, pairs)
    assert_as_panopticapi(result, pq_compute(labels, predictions))


def test_the_random_scenes_hold_every_hard_case():
    seen = set()
    for truth, predicted in (pair for seed in range(6) for pair in random_pairs(seed, 40)):
        crowds = [each["category_id"] for each in truth.segments if each["iscrowd"]]
        cases = {
            "crowds": len(set(crowds)) < len(crowds),
            "void": not truth.segments,
            "none": not predicted.segments,
        }
        seen |= {name for name, holds in cases.items() if holds}
        for found in predicted.segments:
            ours, void = predicted.ids == found["id"], truth.ids == 0
            seen |= {"half on void"} if void[ours].mean() == 0.5 else set()
            for true in (each for each in truth.segments if each["category_id"] == found["category_id"]):
                theirs = truth.ids == true["id"]
                seen |= {"tie"} if 2 * (ours & theirs).sum() == ((ours | theirs) & ~void).sum() else set()
    assert seen == {"crowds", "void", "none", "half on void", "tie"}


@pytest.mark.parametrize(
    ("truth", "crowds", "predicted", "counts"),
    [
        pytest.param([1, 1, 1, 1], [], [1, 1, 0, 0], (0, 1, 1), id="an IoU of a half is no match"),
        pytest.param([1, 1, 1, 1], [], [1, 1, 1, 0], (1, 0, 0), id="more is"),
        pytest.param([1, 0, 0, 0], [], [1, 1, 1, 1], (1, 0, 0), id="void is outside the union"),
        pytest.param([0, 1, 1, 1], [], [1, 1, 0, 0], (0, 1, 1), id="half on void is no excuse"),
        pytest.param([0, 0, 1, 1], [], [1, 1, 1, 0], (0, 0, 1), id="more is one"),
        pytest.param([0, 2, 1, 1], [2], [1, 1, 1, 0], (0, 0, 1), id="void and a crowd add up"),
        pytest.param([2, 2, 1, 1], [2, 1], [1, 1, 2, 0], (0, 1, 0), id="only the last crowd excuses"),
    ],
)
def test_the_rules(tmp_path, truth, crowds, predicted, counts):
    pair = scene(truth, {2: 1, 1: 1}, crowds), scene(predicted, {1: 1, 2: 1})
    result = evalcli.panoptic(*write(tmp_path, [pair]))
    assert tuple(result.counts[key] for key in ("tp", "fp", "fn")) == counts
    assert [result.metrics[f"{name}_stuff"] for name in SHARES] == [None] * 3


def test_stated_areas_count_as_in_panopticapi_and_are_doubted(tmp_path):
    pairs, rng = random_pairs(0, 30), np.random.default_rng(0)
    for segment in (segment for truth, _ in pairs for segment in truth.segments):
        segment["area"] = max(1, segment["area"] + int(rng.integers(-1, 2)))
    files = write(tmp_path, pairs)
    result = evalcli.panoptic(*files)
    assert_right(result, pairs)
    assert [doubt.name for doubt in result.doubts] == ["segment-areas"]
    assert evalcli.panoptic(*files, batch_size=1).doubts == result.doubts
    assert evalcli.panoptic(*files, areas="json", strict=True).metrics == result.metrics
    assert_right(evalcli.panoptic(*files, areas="pixels", strict=True), random_pairs(0, 30))


@pytest.mark.parametrize("sides", ["both", "labels", "predictions"])
def test_merging_stuff(tmp_path, sides):
    pairs = random_pairs(1, 30)
    joined = [
        (truth if sides == "predictions" else merged(truth), found if sides == "labels" else merged(found))
        for truth, found in pairs
    ]
    assert expected_metrics(joined) != expected_metrics(pairs)
    assert_right(evalcli.panoptic(*write(tmp_path, pairs), merge_stuff=sides), joined)


GRID = st.lists(st.integers(0, 4), min_size=8, max_size=8).map(lambda ids: np.reshape(ids, (2, 4)))
CLASSES = st.fixed_dictionaries({id: st.sampled_from([1, 2, 7]) for id in range(1, 5)})
SCENE = st.builds(scene, GRID, CLASSES)


@settings(max_examples=80)
@given(st.lists(st.tuples(SCENE, SCENE), min_size=1, max_size=3), st.booleans())
def test_any_scenes_as_arrays(pairs, merge):
    expected = [(merged(truth), merged(found)) for truth, found in pairs] if merge else pairs
    assume(brute_force(expected))
    result = evalcli.panoptic(*as_arrays(pairs), **KINDS, merge_stuff="auto" if merge else "none")
    assert_right(result, expected)


def test_the_example_in_torchmetrics_manual():
    """Its PQ is 0.5463. Each pair of digits is a class and an instance."""
    predictions = ["60 00 60 60", "00 00 60 01", "00 00 60 01", "00 70 60 10", "00 70 70 70"]
    target = ["60 01 60 01", "01 01 60 01", "01 01 60 10", "01 70 10 10", "01 70 70 70"]
    arrays = [
        [[[list(map(int, pair)) for pair in row.split()] for row in rows]] for rows in (predictions, target)
    ]
    result = evalcli.panoptic(*arrays, things={0, 1}, stuff={6, 7}, strict=True)
    assert result.metrics["pq"] == pytest.approx(0.5463, abs=5e-5)


def test_each_images_row_and_each_slice(tmp_path):
    pairs = random_pairs(2, 30)
    result = evalcli.panoptic(*write(tmp_path, pairs), output=tmp_path / "rows.csv", by="site")
    rows = pd.read_csv(tmp_path / "rows.csv").to_dict("records")
    assert [row["id"] for row in rows] == list(range(30))
    for row, pair in zip(rows, pairs, strict=True):
        expected = {
            key: np.nan if value is None else value for key, value in expected_metrics([pair]).items()
        }
        expected |= {key: sum(own[key] for own in brute_force([pair]).values()) for key in ("tp", "fp", "fn")}
        assert row == pytest.approx({key: expected.get(key, row["id"]) for key in row}, nan_ok=True)
    assert result.tables["worst_images"][-1]["pq"] == pytest.approx(np.sort([row["pq"] for row in rows])[19])
    assert_right(result.slices[0], pairs[::2])
    assert_right(result.slices[1], pairs[1::2])


def test_the_statistic_weights_images(tmp_path):
    """A resample's figures are those of the images that it drew."""
    from evalcli.api.jobs import open_scan, parse_job
    from evalcli.formats.table import Plan
    from evalcli.inputs.batch import Shard

    pairs, weights = random_pairs(3, crowds=0), np.random.default_rng(0).integers(3, size=12)
    predictions, labels = as_arrays(pairs)
    job = parse_job(
        "panoptic", {"predictions": predictions, "labels": labels, "merge_stuff": "none", **KINDS}
    )
    scan = open_scan(job, job.settings[0])
    (batch,) = scan.reading.batches(Plan(), Shard())
    summaries = scan.task.summarise(scan.task.observe(batch.load()))
    found = scan.task.statistic(scan.task.spec, summaries)(weights[None].astype(float))
    drawn = [pair for pair, count in zip(pairs, weights, strict=True) for _ in range(count)]
    assert {name: values[0] for name, values in found.items()} == pytest.approx(expected_metrics(drawn))


def test_confusions_and_the_counts_of_what_was_left_out(tmp_path):
    truth = scene([1, 1, 2, 2, 0, 0, 3], {1: 1, 2: 5, 3: 7}, [2])
    result = evalcli.panoptic(
        *write(tmp_path, [(truth, scene([1, 1, 2, 2, 3, 3, 4], {1: 2, 2: 5, 3: 1, 4: 7}))])
    )
    assert [(row["label"], row["prediction"], row["count"]) for row in result.tables["confusions"]] == [
        (1, 2, 1)
    ]
    assert [result.counts[key] for key in ("crowds", "ignored_predictions", "void_pixels")] == [1, 2, 2]


def test_the_fingerprint_ignores_the_layout(tmp_path):
    pairs = random_pairs(4, crowds=0)
    from_files = evalcli.panoptic(*write(tmp_path, pairs))
    assert (
        evalcli.panoptic(*as_arrays(pairs), **KINDS, merge_stuff="none").fingerprint == from_files.fingerprint
    )
    assert evalcli.panoptic(*as_arrays(pairs[1:]), **KINDS).fingerprint != from_files.fingerprint


def test_nothing_to_score(tmp_path):
    with pytest.raises(evalcli.InputError, match="nothing to score"):
        evalcli.panoptic(*write(tmp_path, [(scene([0, 0], {}), scene([1, 1], {1: 1}))]))
