"""TIDE's table and the confusions, against plain rewrites, hotcoco and the stored answers of tidecv."""

import json

import pytest

from evalcli import mean_ap, nms
from tests.tasks.detection.error_oracles import TYPES, hotcoco_cells, judged, tide
from tests.tasks.detection.oracles import A, B, data_set, found, pycocotools, scenes, suppress

TIDECV = ["Cls", "Loc", "Both", "Dupe", "Bkg", "Miss"]


def column(result, key):
    assert [row["type"] for row in result.tables["errors"]] == TYPES
    return [row[key] for row in result.tables["errors"]]


def cells(result):
    return {(row["label"], row["prediction"]): row["count"] for row in result.tables["confusions"]}


def relabelled(seed, masks=False):
    """A scene in which every fourth detection has another class."""
    truth, results = scenes(seed, masks)
    other = {1: 3, 3: 7, 7: 1, 9: 9}
    return truth, [
        each | {"category_id": other[each["category_id"]]} if at % 4 == 0 else each
        for at, each in enumerate(results)
    ]


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize(("seed", "masks"), [*((seed, False) for seed in range(12)), (0, True), (1, True)])
def test_counts_and_gains_on_random_scenes(seed, masks):
    truth, results = relabelled(seed, masks)
    result = mean_ap(results, truth, errors=True, iou_type="segm" if masks else "bbox", batch_size=5)
    counts, gains = tide(truth, results, masks)
    assert column(result, "count") == counts
    assert column(result, "gain") == pytest.approx(gains, abs=1e-12)


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize(("seed", "masks"), [*((seed, False) for seed in range(12)), (0, True), (1, True)])
def test_confusions_on_random_scenes(tmp_path, seed, masks):
    files, iou_type = (tmp_path / "truth.json", tmp_path / "results.json"), "segm" if masks else "bbox"
    for file, content in zip(files, relabelled(seed, masks), strict=True):
        file.write_text(json.dumps(content))
    for threshold in (0.0, 0.5, None):
        result = mean_ap(
            *files[::-1], errors=True, score_threshold=threshold, iou_type=iou_type, batch_size=5
        )
        used = result.tables["best_f1"][0]["threshold"] if threshold is None else threshold
        assert cells(result) == hotcoco_cells(*files, used, iou_type)


def stored(data, name, run):
    folder = data / "detection" / name
    answer = json.loads((folder / "expected.json").read_text())["runs"][run]
    return folder / answer["dt"], folder / answer["gt"], answer


@pytest.mark.parametrize("run", ["coco_bbox", "coco_mask", "voc", "cartucho"])
def test_real_files_give_tidecvs_counts(data, run):
    results, truth, answer = stored(data, "tide-errors", run)
    masks = answer["mode"] == "mask"
    result = mean_ap(results, truth, errors=True, iou_type="segm" if masks else "bbox")
    assert column(result, "count") == [answer["counts"][name] for name in TIDECV]
    gains = tide(json.loads(truth.read_text()), json.loads(results.read_text()), masks)[1]
    assert column(result, "gain") == pytest.approx(gains, abs=1e-12)
    if answer["classes_in_mean"] == answer["classes_with_gt"]:  # then only the recall levels differ, by 1e-16
        assert column(result, "gain") == pytest.approx(
            [answer["dAP"][name] / 100 for name in TIDECV], abs=1e-3
        )


@pytest.mark.parametrize("kind", TYPES)
def test_a_gain_is_what_pycocotools_finds_after_the_fix(data, kind):
    """Where an error is moved onto its object, or left out with it."""
    results, truth = (json.loads(path.read_text()) for path in stored(data, "tide-errors", "voc")[:2])
    detections, missed = judged(truth, results)
    fixed, objects = [], [each for each in truth["annotations"] if kind != "missed" or each not in missed]
    for each in sorted(detections, key=lambda each: each["index"]):
        if each.get("error") != kind:
            fixed.append(results[each["index"]])
        elif "fixed_class" in each:
            own = [other for other in objects if other["image_id"] == each["image_id"]]
            target = own[each["same" if kind == "location" else "other"][0][1]]
            fixed.append(results[each["index"]] | {key: target[key] for key in ("category_id", "bbox")})
    gain = (
        pycocotools(truth | {"annotations": objects}, fixed)[0]["ap50"]
        - pycocotools(truth, results)[0]["ap50"]
    )
    assert column(mean_ap(results, truth, errors=True), "gain")[TYPES.index(kind)] == pytest.approx(
        gain, abs=1e-12
    )


@pytest.mark.parametrize("run", ["coco", "voc", "cartucho"])
def test_real_files_give_hotcocos_matrices(data, run):
    results, truth, answer = stored(data, "confusion-matrices", run)
    for matrix in answer["hotcoco"]:
        result = mean_ap(results, truth, errors=True, score_threshold=matrix["score_threshold"] or 0)
        assert cells(result) == {(true, predicted): count for true, predicted, count in matrix["cells"]}


def test_one_error_of_each_type():
    boxes = [[100 * place, 0, 10, 10] for place in range(5)]
    results = [
        found(boxes[0], 0.9),
        found(boxes[0], 0.8),
        found(boxes[1], 0.7, category=2),
        found([205, 0, 10, 10], 0.6),
        found([305, 0, 10, 10], 0.5, category=2),
        found(B, 0.95),
    ]
    result = mean_ap(results, data_set(boxes, classes=(1, 2)), errors=True, score_threshold=0.65)
    assert column(result, "count") == [1, 1, 1, 1, 1, 2]
    assert result.tables["confusions"] == [
        {"label": 1, "label_name": "c1", "prediction": None, "prediction_name": None, "count": 3},
        {"label": None, "label_name": None, "prediction": 1, "prediction_name": "c1", "count": 2},
        {"label": 1, "label_name": "c1", "prediction": 2, "prediction_name": "c2", "count": 1},
        {"label": 1, "label_name": "c1", "prediction": 1, "prediction_name": "c1", "count": 1},
    ]


def test_a_tie_does_not_shrink_a_gain():
    """tidecv would rank the background error before the fixed one, and give half."""
    results = [found(A, category=2), found(B)]
    assert column(mean_ap(results, data_set([A], classes=(1, 2)), errors=True), "gain")[0] == 1


@pytest.mark.parametrize(
    ("results", "truth", "counts", "gains"),
    [
        ([], [A], [0, 0, 0, 0, 0, 1], [0, 0, 0, 0, 0, None]),
        ([found(A)], [], [0, 0, 0, 0, 1, 0], [None] * 6),
        ([], [], [0] * 6, [None] * 6),
    ],
)
def test_one_side_empty(results, truth, counts, gains):
    result = mean_ap(results, data_set(truth), errors=True)
    assert (column(result, "count"), column(result, "gain")) == (counts, gains)
    assert sum(cells(result).values()) == sum(counts)


def test_the_cap_is_for_each_image_and_can_be_raised():
    results = [found(B, 0.5, category=1 + place % 2) for place in range(150)]
    truth = data_set([A], classes=(1, 2))
    result = mean_ap(results, truth, errors=True)
    assert column(result, "count")[4] == 100
    assert any("left out 50. Raise that with --recall-at" in text for text in result.warnings)
    for settings in ({"recall_at": 300}, {"protocol": "voc"}):
        assert column(mean_ap(results, truth, errors=True, **settings), "count")[4] == 150


def test_the_analysis_changes_no_other_figure():
    truth, results = relabelled(0)
    plain, analysed = (
        mean_ap(results, truth, errors=on, confidence_interval=True, resamples=20) for on in (False, True)
    )
    assert (plain.metrics, plain.intervals, plain.per_class) == (
        analysed.metrics,
        analysed.intervals,
        analysed.per_class,
    )


def test_nms_analyses_what_it_keeps():
    truth, results = relabelled(3)
    counts, gains = tide(truth, suppress(results))
    result = nms(results, labels=truth, errors=True)
    assert column(result, "count") == counts
    assert column(result, "gain") == pytest.approx(gains, abs=1e-12)
