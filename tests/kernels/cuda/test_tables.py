"""Tables of tensors, and what goes over an input in its own way: ids, pictures, compare and update().

The tensors lie on the second card, so that any arithmetic outside its context is an error.
"""

import pickle

import numpy as np
import pytest

import evalcli
from evalcli.api.jobs import parse_job, run_job
from tests.contract.conftest import CASES, assert_same, figures, run
from tests.contract.test_update import METRICS
from tests.kernels.cuda import test_commands
from tests.kernels.cuda.test_commands import CLASSES, MASKS, SCORES, as_tensors

RNG = np.random.default_rng(1)
CARD = {"device": "cuda:1"}
IDS, CORNERS = np.arange(40), RNG.uniform(0, 50, (6, 5, 2))
FOUND = {"scores": RNG.random((6, 5)), "labels": RNG.integers(2, size=(6, 5))}
BOXES = np.concatenate([CORNERS, CORNERS + RNG.uniform(20, 60, (6, 5, 2))], axis=-1)
TURNED = np.concatenate([CORNERS + 40, RNG.uniform(20, 90, (6, 5, 3))], axis=-1)
POINTS = np.concatenate([RNG.uniform(5, 99, (6, 5, 3, 2)), np.full((6, 5, 3, 1), 2)], axis=-1)
STARTS = np.tile(np.arange(5) * 5, (6, 1))


def images(**columns):
    return [dict(zip(columns, image, strict=True)) for image in zip(*columns.values(), strict=True)]


def detected(**shapes):
    """torchvision's lists of dicts. The detections are the objects, moved a little."""
    moved = {name: each if each.dtype == bool else each + 1 for name, each in shapes.items()}
    return {"detections": images(**moved, **FOUND), "labels": images(**shapes, labels=FOUND["labels"])}


def entities(starts):
    return {"starts": starts, "ends": STARTS + 3, "labels": FOUND["labels"]}


SHAPES = {
    "upright": detected(boxes=BOXES) | {"errors": True},
    "masks": detected(boxes=BOXES, masks=RNG.random((6, 5, 8, 8)) > 0.4) | {"iou_type": "segm"},
    "poses": detected(boxes=BOXES, keypoints=POINTS) | {"iou_type": "keypoints", "oks_sigmas": [0.1] * 3},
    "rotated": detected(rbox=TURNED) | {"protocol": "dota", "angle_unit": "degrees"},
}
TABLES = {f"{command} {name}": (command, SHAPES[name]) for command in ("mean-ap", "nms") for name in SHAPES}
TABLES |= {
    "fusion": ("nms", SHAPES["upright"] | {"method": "wbf"}),
    "join": (
        "accuracy",
        {"predictions": {"id": IDS[::-1], "scores": SCORES}, "labels": {"id": IDS, "label": CLASSES}},
    ),
    "slices and weights": (
        "accuracy",
        {"predictions": {"scores": SCORES, "label": CLASSES, "site": IDS % 3, "cost": IDS / 8}}
        | {"by": "site", "column": {"weight": "cost"}},
    ),
    "top-k": (
        "accuracy",
        {"predictions": {"indices": np.argsort(-SCORES)[:, :5], "scores": -np.sort(-SCORES)[:, :5]}}
        | {"labels": CLASSES},
    ),
    "rows": ("accuracy", {"predictions": list(SCORES), "labels": list(map(np.array, CLASSES))}),
    "thresholds": ("accuracy", {"predictions": SCORES[:, 0], "labels": CLASSES % 2, "at_recall": 0.5}),
    "regions": (
        "mean-iou",
        {"predictions": {"id": IDS[:6], "prediction": MASKS[::-1], "label": MASKS}}
        | {"num_classes": 3, "region": {"both": "1+2"}},
    ),
    "offsets": (
        "span-f1",
        {
            "predictions": entities(STARTS + FOUND["labels"]),
            "labels": entities(STARTS),
            "classes": ["A", "B"],
        },
    ),
}
JOBS = test_commands.JOBS | TABLES


def both_ways(gpu, name):
    """The command, and its settings for the CPU and for the card."""
    command, settings = JOBS[name]
    with gpu.cuda.Device(1):
        return command, settings, as_tensors(gpu, settings) | CARD


@pytest.mark.parametrize("name", TABLES)
def test_tables(gpu, tmp_path, name):
    command, host, card = both_ways(gpu, name)
    assert_same(*(test_commands.outcome(command, settings, tmp_path) for settings in (card, host)))


@pytest.mark.parametrize("name", ["scores", "join", "logits", "holes", "padded boxes", "ap", "segments"])
def test_chosen_ids(gpu, name):
    command, host, card = both_ways(gpu, name)
    ids = {"ids": [0] if name == "ap" else [0, 3]}
    assert_same(*(figures(run(command, settings | ids)) for settings in (card, host)))


@pytest.mark.parametrize("name", ["masks", "logits", "one-hot", "binary masks", "volume"])
def test_pictures(gpu, name):
    command, host, card = both_ways(gpu, name)
    found, expected = (run_job(parse_job(command, each), on_page=True).pictures for each in (card, host))
    assert expected
    np.testing.assert_equal(
        *([(each.id, each.layers.truth, each.layers.prediction) for each in own] for own in (found, expected))
    )


@pytest.mark.parametrize("name", ["auc", "multi-label", "surface", "n-best", "nms upright", "segments"])
def test_compare(gpu, name):
    command, host, card = both_ways(gpu, name)
    role = next(iter(host))
    with gpu.cuda.Device(1):
        others = host[role][::-1], as_tensors(gpu, host[role][::-1])

    def compared(settings, other):
        shared = {key: value for key, value in settings.items() if key != role}
        return figures(evalcli.compare(command, settings[role], other, resamples=20, **shared))

    assert_same(compared(card, others[1]), compared(host, others[0]))


@pytest.mark.parametrize("name", ["accuracy-weighted", "mean-iou-parquet", "viterbi-n-best", "nms-labels"])
def test_compare_from_files(gpu, tmp_path, name):
    (command, first), (_, second) = (CASES[name](tmp_path, 1, model) for model in (0, 1))
    role = next(iter(first))
    models = {"a": first.pop(role), "b": second[role], "resamples": 20}
    found, expected = (evalcli.compare(command, **first | models | device) for device in (CARD, {}))
    assert gpu.launched
    assert_same(figures(found), figures(expected))


@pytest.mark.parametrize("deciding", [100, 1 << 18], ids=["settled", "waiting"])
@pytest.mark.parametrize(
    "name", ["auc", "multi-label", "rows", "logits", "boundary", "mean-ap poses", "segments", "tags"]
)
def test_update_gives_the_functions_result_and_keeps_nothing_on_the_card(gpu, monkeypatch, name, deciding):
    monkeypatch.setattr("evalcli.api.running.DECIDING_BYTES", deciding)
    monkeypatch.setattr("evalcli.api.running.DECIDING_MASKS", 1)
    command, settings = JOBS[name]
    (_, found), (_, truth), *rest = settings.items()
    metric, step = METRICS[command](**dict(rest) | CARD), len(found) // 3
    for start in range(0, len(found), step):
        with gpu.cuda.Device(1):
            batch = as_tensors(gpu, [found[start : start + step], truth[start : start + step]])
        metric.update(*batch)
        del batch
        assert gpu.used == 0
    assert_same(figures(pickle.loads(pickle.dumps(metric)).compute()), figures(run(command, settings)))


def test_later_batches_stay_on_the_card(gpu, monkeypatch):
    monkeypatch.setattr("evalcli.api.running.DECIDING_BYTES", 100)
    metric = evalcli.Accuracy(device="cuda")
    for _ in range(2):
        gpu.fetched.clear()
        metric.update(*as_tensors(gpu, [SCORES, CLASSES]))
    assert gpu.fetched
    assert (SCORES.dtype, SCORES.shape) not in gpu.fetched
    assert metric.compute().metrics["top1"] == np.mean(SCORES.argmax(axis=1) == CLASSES)
