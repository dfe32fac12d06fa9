"""Precision and recall at thresholds, against counting pycocotools' matches."""

import numpy as np
import pytest

from evalcli import InputError, compare, mean_ap, nms
from evalcli.api.jobs import open_scan, parse_job
from evalcli.engine.totals import WHOLE
from evalcli.inputs.batch import Shard
from tests.tasks.detection.error_oracles import operating_points
from tests.tasks.detection.oracles import A, B, data_set, found, scenes


def scopes(result):
    return [(None, result.metrics), *((row["id"], row) for row in result.per_class)]


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("seed", range(6))
def test_at_a_score(seed):
    truth, results = scenes(seed)
    result = mean_ap(results, truth, score_threshold=0.5)
    assert result.metrics.items() > mean_ap(results, truth).metrics.items()
    for category, figures in scopes(result):
        points = operating_points(truth, results, category)
        _, hits, kept, objects = [(1, 0, 0, points[0][3]), *(each for each in points if each[0] >= 0.5)][-1]
        expected = [
            hits / max(kept, 1),
            hits / objects if objects else None,
            2 * hits / max(kept + objects, 1),
        ]
        expected = expected if kept or objects else [None] * 3
        assert [figures[key] for key in ("precision", "recall", "f1")] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("least", [0.1, 0.25, 0.5, 1])
def test_reaching_a_precision_or_a_recall(seed, least):
    truth, results = scenes(seed)
    result = mean_ap(results, truth, at_precision=least, at_recall=least)
    for category, figures in scopes(result):
        points = operating_points(truth, results, category)
        if not points[0][3]:
            assert (figures["recall_at_precision"], figures["precision_at_recall"]) == (None, None)
            continue
        rates = [(hits / objects, hits / max(kept, 1), score) for score, hits, kept, objects in points]
        for name, metric, reaching in (
            ("at_precision", "recall_at_precision", [each for each in rates if each[1] >= least]),
            ("at_recall", "precision_at_recall", [(p, r, score) for r, p, score in rates if r >= least]),
        ):
            value, _, threshold = max(reaching, default=(0, 0, None))
            (row,) = (row for row in result.tables[name] if row["id"] == category)
            assert (figures[metric], row["threshold"]) == (pytest.approx(value), threshold)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_threshold_reproduces_its_figures(dtype):
    detections = [
        {"boxes": np.array([[0, 0, 9, 9], [50, 50, 60, 60]]), "scores": np.array([0.7, 0.6], dtype)}
    ]
    truth = [{"boxes": np.array([[0, 0, 9, 9]])}]
    threshold = mean_ap(detections, truth, at_precision=1).tables["at_precision"][0]["threshold"]
    for given in (threshold, 0.7):
        assert mean_ap(detections, truth, score_threshold=given).metrics["f1"] == 1


def test_what_cannot_be_reached_is_0_and_fails_a_gate():
    result = mean_ap([found(A)], data_set([A, B]), at_recall=0.9, min={"precision_at_recall[*]": 0.1})
    assert (result.metrics["precision_at_recall"], result.passed) == (0, False)
    assert "No threshold gives a recall of 0.9 for '(all classes)', 'c1'" in result.warnings[0]


def test_gates_and_slices():
    truth = data_set([A], [A, B])
    truth["images"] = [{"id": 1, "site": "day"}, {"id": 2, "site": "night"}]
    results = [found(A), found(A, image=2), found(B, 0.2, image=2)]
    gates = {"recall@site:day": 1, "recall@site:night": 0.6, "f1[c1]": 0.8}
    result = mean_ap(results, truth, score_threshold=0.5, by="site", min=gates)
    assert [(gate.value, gate.passed) for gate in result.gates] == [(1, True), (0.5, False), (0.8, True)]
    assert result.tables["worst_images"] == [{"id": 2, "objects": 2, "missed": 1, "false_positives": 0}]


@pytest.mark.parametrize("seed", range(3))
def test_weights_score_as_repeated_images_do(seed):
    truth, results = scenes(seed)
    settings = {"score_threshold": 0.5, "at_precision": 0.3, "at_recall": 0.2}
    job = parse_job("mean-ap", {"detections": results, "labels": truth} | settings)
    scan = open_scan(job, job.settings[0])
    rows = scan.run(Shard(), [], None)[WHOLE].rows("matches")
    weights = np.random.default_rng(seed).integers(3, size=len(rows["id"]))
    copies = [
        (key, 100 * copy + key)
        for key, times in zip(rows["id"].tolist(), weights, strict=True)
        for copy in range(times)
    ]

    def repeated(records):
        return [
            each | {"image_id": new} for old, new in copies for each in records if each["image_id"] == old
        ]

    larger = truth | {
        "images": [{"id": new} for _, new in copies],
        "annotations": repeated(truth["annotations"]),
    }
    expected = mean_ap(repeated(results), larger, **settings).metrics
    drawn = scan.task.statistic(scan.task.spec, rows)(weights[None].astype(float))
    for name in ("precision", "recall", "f1", "recall_at_precision", "precision_at_recall"):
        assert drawn[name] == pytest.approx([expected[name]]), name


def test_compare_tests_them():
    truth = data_set(*[[A]] * 12)
    better, worse = ([found(A, score, image=1 + place) for place in range(12)] for score in (0.9, 0.1))
    result = compare(
        "mean-ap", better, worse, truth, score_threshold=0.5, fail_if_worse=True, metric="recall"
    )
    assert (result.metrics["ap"], result.metrics["recall"], result.passed) == (0, -1, False)


def test_nms_still_drops_boxes_with_the_flag():
    result = nms([found(A, 0.2), found(B)], labels=data_set([A, B]), score_threshold=0.5)
    assert result.counts["kept"] == 1
    assert "f1" not in result.metrics


def test_a_threshold_in_per_cent_is_warned_of():
    assert "the best is 0.9" in mean_ap([found(A)], data_set([A]), score_threshold=25).warnings[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"at_precision": 90}, "--at-precision is 90"), ({"errors": True}, "--errors needs the true boxes")],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        nms([found(A)], **settings)
