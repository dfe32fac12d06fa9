import json
import pickle
from contextlib import nullcontext
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score, jaccard_score, roc_auc_score

import evalcli
from tests.contract.conftest import assert_same, figures

RNG = np.random.default_rng(0)
LABELS = RNG.integers(4, size=60)
SCORES = np.eye(4)[LABELS] + RNG.normal(size=(60, 4))
NAMES = np.array(["ant", "bee", "cat", "dog"])
MASKS = RNG.integers(4, size=(2, 60, 5, 6))
ONE_SCORE = np.r_[1.0, 0.0, RNG.random(58)]
TAGS = [list(RNG.choice(["O", "B-X", "I-X", "B-Y"], RNG.integers(1, 5))) for _ in range(120)]
SPANS = [[(0, 2, "X"), (3, 5, "Y")][: RNG.integers(3) * (row > 2)] for _ in range(2) for row in range(60)]


def boxes(scored):
    """torchvision's form, with tied scores, so that the order of the images counts."""
    images, rng = [], np.random.default_rng(0)
    for _ in range(60):
        corners = rng.integers(50, size=(rng.integers(4), 2)).astype(float)
        image = {"boxes": np.hstack([corners, corners + 30]), "labels": rng.integers(2, size=len(corners))}
        if scored:
            image["boxes"] += RNG.normal(0, 3, image["boxes"].shape)
            image["scores"] = RNG.integers(1, 4, len(corners)) / 4
        images.append(image)
    return images


INPUTS = {
    "scores": ("accuracy", SCORES, LABELS, {"auc": True, "calibration": True, "top_k": (1, 2)}),
    "names": ("accuracy", list(NAMES[SCORES.argmax(1)]), sorted(NAMES[LABELS]), {}),
    "signs": ("accuracy", np.r_[1, 1, np.sign(SCORES[2:, 0])], np.r_[1, 1, np.sign(SCORES[2:, 1])], {}),
    "whole scores first": ("accuracy", ONE_SCORE, LABELS % 2, {}),
    "ignored first": ("accuracy", SCORES, np.r_[-100, -100, LABELS[2:]], {"confidence_interval": True}),
    "sets": (
        "accuracy",
        *([set(NAMES[row > 0.8]) for row in each] for each in (SCORES, SCORES[::-1])),
        {"multi_label": True},
    ),
    "masks": ("mean_iou", *MASKS, {"num_classes": 4}),
    "logits": ("mean_iou", RNG.normal(size=(60, 4, 5, 6)), MASKS[0], {"num_classes": 4}),
    "boxes": ("mean_ap", boxes(True), boxes(False), {"errors": True}),
    "tags": (
        "span_f1",
        [row[:1] * len(own) for row, own in zip(TAGS[60:], TAGS, strict=False)],
        TAGS[:60],
        {"scheme": "bio"},
    ),
    "spans": ("span_f1", SPANS[:60], SPANS[60:], {}),
    "segments": ("panoptic", *np.stack([MASKS // 2, MASKS % 2], -1), {"things": "0", "stuff": "1"}),
}
CLASSES = {
    "accuracy": evalcli.Accuracy,
    "mean_iou": evalcli.MeanIoU,
    "mean_ap": evalcli.MeanAP,
    "span_f1": evalcli.SpanF1,
    "panoptic": evalcli.Panoptic,
}


@pytest.fixture(params=[1 << 18, 400], ids=["waiting", "settled"])
def head(request, monkeypatch):
    monkeypatch.setattr("evalcli.api.running.DECIDING_BYTES", request.param)


@pytest.mark.parametrize("name", INPUTS)
@settings(max_examples=8)
@given(st.lists(st.integers(0, 60), max_size=8), st.sampled_from([1 << 18, 600]), st.booleans())
def test_any_batching_gives_the_functions_result(name, cuts, head, merges):
    function, predictions, labels, chosen = INPUTS[name]
    cuts, metric = [0, 1, *sorted(max(cut, 1) for cut in cuts), 60], CLASSES[function](**chosen)
    merges &= name != "signs"  # of which a few rows alone show nothing
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evalcli.api.running.DECIDING_BYTES", head)
        for start, stop in pairwise(cuts):
            part = CLASSES[function](**chosen) if merges else metric
            part.update(predictions[start:stop], labels[start:stop])
            metric = pickle.loads(pickle.dumps(metric.merge(part) if merges else metric))
    found, expected = (
        figures(metric.compute()),
        figures(getattr(evalcli, function)(predictions, labels, **chosen)),
    )
    if merges and name == "boxes":
        expected["id_fingerprint"] = None
    assert_same(found | {"warnings": []}, expected | {"warnings": []})  # which name rows within their batch


@pytest.mark.usefixtures("head")
def test_a_loop_that_reuses_its_buffers_gives_scikit_learns_figures():
    metric, scores, labels, weights = (
        evalcli.Accuracy(auc=True),
        np.empty((6, 4)),
        np.empty(6, int),
        np.empty(6),
    )
    every = np.arange(1, 61.0)
    for start in range(0, 60, 6):
        scores[:], labels[:], weights[:] = (each[start : start + 6] for each in (SCORES, LABELS, every))
        metric.update(scores, labels, weights=weights)
    found, best = metric.compute().metrics, SCORES.argmax(1)
    assert found["top1"] == pytest.approx(accuracy_score(LABELS, best, sample_weight=every))
    assert found["macro_f1"] == pytest.approx(f1_score(LABELS, best, average="macro", sample_weight=every))
    assert found["auroc"] == pytest.approx(roc_auc_score(np.eye(4)[LABELS], SCORES, sample_weight=every))


@pytest.mark.usefixtures("head")
def test_masks_of_any_sizes_stacked_or_alone():
    pairs = [
        RNG.integers(3, size=shape) for shape in [(2, 2, 4, 5), (2, 3, 6, 4), (2, 7, 5), (2, 1, 9, 9)] * 2
    ]
    metric = evalcli.MeanIoU(num_classes=3)
    for pair in pairs:
        metric.update(*pair)
    predicted, true = np.hstack([pair.reshape(2, -1) for pair in pairs])
    assert metric.compute().metrics["miou"] == pytest.approx(jaccard_score(true, predicted, average="macro"))
    assert metric.compute().counts["images"] == 14


@pytest.mark.usefixtures("head")
@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ((np.r_[SCORES[:3], [[0, np.nan, 0, 0]]], LABELS[:4]), "row 3: a score is NaN"),
        ((SCORES[:2], np.array([0, 4])), "row 1: the label is 4"),
        ((SCORES[:3], LABELS[:2]), "has 3 rows but labels has 2"),
        ((SCORES[:3, :3], LABELS[:3] % 3), "3 scores|scores.* 3"),
        ((SCORES[:0], LABELS[:2]), "no rows"),
        ((list(NAMES), list(NAMES)), "is a name, not a class id"),
        (("scores.npy", LABELS), "is a path"),
        ((None, LABELS), "needs predictions"),
    ],
)
def test_a_refused_batch_changes_nothing(batch, message):
    metric = evalcli.Accuracy()
    metric.update(SCORES[:30], LABELS[:30])
    with pytest.raises(evalcli.InputError, match=message):
        metric.update(*batch)
    metric.update(SCORES[30:], LABELS[30:])
    assert_same(figures(metric.compute()), figures(evalcli.accuracy(SCORES, LABELS)))


def test_a_batch_that_is_refused_late_changes_nothing():
    metric, bad = evalcli.MeanIoU(num_classes=4, batch_size=2), MASKS[1].copy()
    metric.update(MASKS[0, 0], MASKS[1, 0])
    bad[-1, 0, 0] = 9
    with pytest.raises(evalcli.InputError, match="a label is 9"):
        metric.update(MASKS[0], bad)
    assert metric.compute().counts["images"] == 1


@pytest.mark.usefixtures("head")
def test_an_id_of_an_earlier_batch_is_refused_or_dropped():
    frame = pd.DataFrame({"id": np.arange(60), "scores": list(SCORES), "label": LABELS})
    strict, lenient = evalcli.Accuracy(), evalcli.Accuracy(on_duplicate="first")
    for metric in (strict, lenient):
        metric.update(frame[:40])
    with pytest.raises(evalcli.InputError, match="ids 38, 39 were in an earlier batch"):
        strict.update(frame[38:])
    with pytest.raises(evalcli.InputError, match=r"share 40 ids|earlier batch"):
        strict.merge(strict)
    for rows in (frame[38:], frame[:1]):
        lenient.update(rows)
    result = lenient.compute()
    assert (result.counts["total"], result.counts["duplicates"]) == (60, 3)
    assert result.metrics["top1"] == accuracy_score(LABELS, SCORES.argmax(1))


def test_an_image_in_two_batches_is_refused():
    metric, truth = evalcli.MeanAP(), [each | {"image_id": 7} for each in boxes(False)[:1]]
    metric.update(boxes(True)[:1], truth)
    with pytest.raises(evalcli.InputError, match="ids 7 were in an earlier batch"):
        metric.update(boxes(True)[:1], truth)


@pytest.mark.parametrize(
    ("side", "change"),
    [
        (0, {"scores": np.array([np.nan])}),
        (0, {"scores": np.array([0.5, 0.5])}),
        (0, {"boxes": np.array([[5.0, 5, 1, 9]])}),
        (0, {"boxes": np.array([[5.0, 5, np.inf, 9]])}),
        (0, {"labels": np.array([0.5])}),
        (1, {"boxes": np.ones((1, 3))}),
        (1, {"image_id": np.array([0])}),
        (1, {"image_id": 2}),
    ],
)
def test_a_bad_image_among_gathered_ones_is_refused_at_once(side, change):
    box = {"boxes": np.array([[1.0, 1, 9, 9]]), "labels": np.array([1])}
    images = [[box | {"scores": np.array([0.5])}, box | {"image_id": np.array([id])}] for id in range(5)]
    images[3][side] = images[3][side] | change
    metric = evalcli.MeanAP()
    for place, (found, truth) in enumerate(images):
        with pytest.raises(evalcli.InputError) if place == 3 else nullcontext():
            metric.update([found], [truth])
    box["boxes"] += 50
    result = metric.compute()
    assert (result.counts["images"], result.metrics["ap"]) == (4, 1)


@pytest.mark.usefixtures("head")
def test_merge_leaves_the_other_and_refuses_another_kind():
    first, second, narrow, named = (evalcli.Accuracy(ties=ties) for ties in ["first"] * 3 + ["last"])
    first.update(SCORES[:30], LABELS[:30])
    second.update(SCORES[30:], LABELS[30:])
    narrow.update(SCORES[:, :3], LABELS % 3)
    for other in (narrow, named, evalcli.SpanF1(), None):
        with pytest.raises(evalcli.InputError):
            first.merge(other)
    first.merge(second).update(SCORES[:1], LABELS[:1])
    assert [each.compute().counts["total"] for each in (first, second)] == [61, 30]


def test_parts_without_ids_cannot_share_a_table_of_slices():
    parts = [evalcli.Accuracy(by="site", by_table={"id": range(60), "site": NAMES[LABELS]}) for _ in "ab"]
    for part in parts:
        part.update(SCORES[:30], LABELS[:30])
    with pytest.raises(evalcli.InputError, match="they have no ids"):
        parts[0].merge(parts[1])


def test_reset_forgets_the_samples_and_their_reading():
    metric = evalcli.Accuracy(top_k=1)
    metric.update(SCORES, LABELS)
    metric.reset()
    with pytest.raises(evalcli.InputError, match="nothing to score"):
        metric.compute()
    metric.update(["a", "b"], ["a", "a"])
    assert (metric.compute().metrics["top1"], repr(metric)) == (0.5, "<Accuracy of 2 samples>")


def test_it_does_not_grow_with_the_batches():
    metric, sizes = evalcli.Accuracy(), []
    for _ in range(2):
        for _ in range(400):
            metric.update(SCORES, LABELS)
        sizes.append(len(pickle.dumps(metric)))
    assert sizes[1] < sizes[0] + 5000 < 100_000


def test_gates_reports_and_states(tmp_path):
    metric = evalcli.Accuracy(min={"top1": 1}, json=tmp_path / "r.json", save_state=tmp_path / "r.state")
    metric.update(SCORES, LABELS)
    result = metric.compute()
    assert not result.passed
    assert (
        json.loads((tmp_path / "r.json").read_text())["metrics"]
        == evalcli.merge(tmp_path / "r.state").metrics
    )


@pytest.mark.parametrize(
    ("chosen", "message"), [({"topk": 1}, "Did you mean 'top_k'"), ({"weights": [1]}, "Give it to update")]
)
def test_bad_settings(chosen, message):
    with pytest.raises(evalcli.InputError, match=message):
        evalcli.Accuracy(**chosen)


@pytest.mark.usefixtures("head")
def test_torch_tensors():
    torch = pytest.importorskip("torch")
    metric = evalcli.Accuracy()
    logits = torch.tensor(SCORES, requires_grad=True).bfloat16()
    for rows in torch.arange(60).split(7):
        metric.update(
            logits[rows] if rows[0] % 2 else logits[rows].float().T.contiguous().T, torch.tensor(LABELS)[rows]
        )
    assert metric.compute().metrics["top1"] == accuracy_score(LABELS, logits.argmax(1))


BOX = {"boxes": [[1.0, 1, 9, 9]], "labels": [1], "scores": [0.5]}
NO_BOX = {"boxes": np.array([]), "labels": [], "scores": []}
SQUARE = np.eye(300, dtype=np.float32)


@pytest.mark.parametrize(
    ("function", "predictions", "labels", "chosen"),
    [
        ("span_f1", [[], ["B-X"], []], [[], ["B-X"], []], {}),
        ("span_f1", [[], ["B-X"]], [[], ["O"]], {"scheme": "bio"}),
        ("mean_ap", [NO_BOX, BOX, BOX, NO_BOX], [BOX, NO_BOX, BOX, NO_BOX], {}),
        ("mean_iou", [0 * SQUARE, 0.7 * SQUARE], [SQUARE > 0] * 2, {"preset": "binary"}),
        ("accuracy", [{"scores": {"a": 0.7, "b": 0.3}}, {"scores": {"b": 0.6, "a": 0.4}}], ["a", "a"], {}),
    ],
)
def test_samples_that_show_little_by_themselves(function, predictions, labels, chosen):
    metric = CLASSES[function](**chosen)
    for found, true in zip(predictions, labels, strict=True):
        metric.update([found], [true])
    result, expected = metric.compute(), getattr(evalcli, function)(predictions, labels, **chosen)
    assert (result.metrics, result.counts, result.tables) == (
        expected.metrics,
        expected.counts,
        expected.tables,
    )


@pytest.mark.parametrize(("side", "value"), [(0, 4), (0, -1), (1, 4), (1, -2), (1, 256)])
def test_small_masks_are_refused_at_once_and_keep_their_order(side, value, monkeypatch):
    monkeypatch.setattr("evalcli.api.running.DECIDING_BYTES", 1)
    metric, bad = evalcli.MeanIoU(num_classes=4), MASKS[:, :2].copy()
    bad[side, 1, 2, 3] = value
    for start in range(0, 60, 5):
        predictions, labels = MASKS[:, start : start + 5]
        metric.update(predictions.astype(float if start == 20 else int), labels)
        if start == 40:
            with pytest.raises(evalcli.InputError, match=f"row 1: a .* is {value}"):
                metric.update(*bad)
    assert_same(figures(metric.compute()), figures(evalcli.mean_iou(*MASKS, num_classes=4)))
