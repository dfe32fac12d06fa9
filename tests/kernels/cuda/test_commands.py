"""Whole jobs give the CPU's results, from files and from tensors that are on the card."""

import json

import numpy as np
import pytest

import evalcli
from evalcli.cli import execute
from tests.contract.conftest import CASES, assert_same, figures, read_rows, run
from tests.kernels.test_nms import clustered

RNG = np.random.default_rng(0)
SCORES, CLASSES = RNG.normal(size=(40, 7)).round(1).astype(np.float32), RNG.integers(7, size=40)
LOGITS, MASKS = RNG.normal(size=(6, 3, 5, 8)).round(1).astype(np.float32), RNG.integers(3, size=(6, 5, 8))
EMISSIONS, MOVES = RNG.normal(size=(9, 6, 3)).astype(np.float32), RNG.normal(size=(3, 3)).astype(np.float32)
TAGS, LENGTHS = RNG.choice([0, 1, 2, -100], (9, 6)), RNG.integers(7, size=9)
BOXES = np.column_stack([clustered(RNG, 54, 3), RNG.random(54), RNG.integers(2, size=54)]).astype(np.float32)
SEGMENTS = np.stack([MASKS, MASKS[:, ::-1] % 2], axis=-1)
BIO = {"classes": ["O", "B-X", "I-X"], "scheme": "bio"}

# The first array is the large one. In the second list, CPU work may fetch it.
ON_THE_CARD = {
    "scores": ("accuracy", {"predictions": SCORES, "labels": CLASSES}),
    "float16 scores": ("accuracy", {"predictions": SCORES.astype("f2"), "labels": CLASSES, "ties": "last"}),
    "token scores": ("accuracy", {"predictions": EMISSIONS, "labels": TAGS, "ignore_index": -100}),
    "masks": ("mean-iou", {"predictions": MASKS[::-1].astype("u1"), "labels": MASKS, "num_classes": 3}),
    "one mask": ("mean-iou", {"predictions": MASKS[0] * 1.0, "labels": MASKS[1], "num_classes": 3}),
    "logits": ("mean-iou", {"predictions": LOGITS, "labels": MASKS, "num_classes": 3}),
    "one-hot": (
        "mean-iou",
        {"predictions": np.moveaxis(LOGITS, 1, 3), "labels": np.eye(3)[MASKS], "num_classes": 3},
    ),
    "preset": ("mean-iou", {"predictions": MASKS[::-1], "labels": MASKS + 24, "preset": "cityscapes"}),
    "emissions": ("viterbi", {"emissions": EMISSIONS, "transitions": MOVES, "lengths": LENGTHS}),
    "holes": ("viterbi", {"emissions": EMISSIONS, "labels": TAGS, **BIO}),
    "token mask": ("viterbi", {"emissions": EMISSIONS, "token_mask": TAGS > 0}),
    "end to end": ("viterbi", {"emissions": EMISSIONS.reshape(-1, 3)[: LENGTHS.sum()], "lengths": LENGTHS}),
    "boxes": ("nms", {"detections": BOXES}),
    "boxes and scores": ("nms", {"detections": BOXES[:, :4], "scores": BOXES[:, 4], "box_format": "yxyx"}),
    "padded boxes": (
        "nms",
        {"detections": BOXES.reshape(9, 6, 6), "lengths": LENGTHS, "score_threshold": 0.2},
    ),
}
PARTLY_ON_THE_CPU = {
    "calibration": ("accuracy", {"predictions": SCORES, "labels": CLASSES, "calibration": True}),
    "classes": ("accuracy", {"predictions": CLASSES[::-1], "labels": CLASSES}),
    "binary": ("accuracy", {"predictions": SCORES[:, 0].clip(0, 1), "labels": CLASSES % 2}),
    "marginals": ("viterbi", {"emissions": EMISSIONS, "marginals": True}),
    "n-best": ("viterbi", {"emissions": EMISSIONS, "labels": TAGS, "n_best": 3, **BIO}),
    "tags": ("span-f1", {"predictions": TAGS.clip(0)[::-1], "labels": TAGS, **BIO}),
    "auc": ("accuracy", {"predictions": SCORES, "labels": CLASSES, "auc": True}),
    "weights": ("accuracy", {"predictions": SCORES, "labels": CLASSES, "weights": SCORES[:, 0] ** 2}),
    "multi-label": (
        "accuracy",
        {"predictions": SCORES.clip(0, 1), "labels": SCORES[::-1] > 0, "multi_label": True, "auc": True},
    ),
    "binary masks": (
        "mean-iou",
        {"predictions": LOGITS[:, 0].clip(0, 1), "labels": MASKS % 2, "preset": "binary"},
    ),
    "surface": ("mean-iou", {"predictions": LOGITS, "labels": MASKS, "num_classes": 3, "surface": True}),
    "boundary": ("mean-iou", {"predictions": LOGITS, "labels": MASKS, "num_classes": 3, "boundary": True}),
    "volume": ("mean-iou", {"predictions": MASKS[::-1], "labels": MASKS, "num_classes": 3, "volumes": True}),
    "soft nms": ("nms", {"detections": BOXES, "method": "soft-gaussian"}),
    "ap": ("mean-ap", {"detections": BOXES, "labels": BOXES[::2, [0, 1, 2, 3, 5]]}),
    "segments": (
        "panoptic",
        {"predictions": SEGMENTS[::-1], "labels": SEGMENTS, "things": [1], "stuff": [0, 2]},
    ),
}
JOBS = ON_THE_CARD | PARTLY_ON_THE_CPU


class Tensor:
    """Another library's array, of which only DLPack and torch's `cpu` are known."""

    def __init__(self, array):
        self._array = array

    def cpu(self):
        return self._array.get()

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self._array if hasattr(self._array, "_gpu") else self._array.__dlpack__(**options)


def as_tensors(cupy, value):
    """With every array on the card, within dicts and lists too."""
    if isinstance(value, dict):
        return {name: as_tensors(cupy, item) for name, item in value.items()}
    if isinstance(value, list):
        return [as_tensors(cupy, item) for item in value]
    return Tensor(cupy.asarray(value)) if isinstance(value, np.ndarray) else value


def outcome(command, settings, folder):
    result = run(command, settings | {"output": folder / "rows.parquet", "batch_size": 4})
    return figures(result), read_rows(folder / "rows.parquet")


@pytest.mark.parametrize("name", CASES)
def test_files(gpu, tmp_path, name):
    command, settings = CASES[name](tmp_path, 2)
    settings |= {"by": "site"} if "by_table" in settings else {}
    found = run(command, settings | {"device": "cuda:1", "batch_size": 17})
    assert_same(figures(found), figures(run(command, settings)))
    assert found.run.backend == "cuda:1" or command not in ("accuracy", "mean-iou", "viterbi", "nms")
    assert gpu.used == 0


@pytest.mark.parametrize(
    "line",
    [
        "accuracy classification/scores.npy --labels classification/labels.npy",
        "mean-iou segmentation/predictions --labels segmentation/labels --num-classes 8",
        "viterbi tagging/predictions.npy --labels tagging/label_ids.npy --marginals",
        "nms detection/detections.parquet",
    ],
)
def test_the_command_line_launches_kernels(gpu, request, tmp_path, monkeypatch, line):
    monkeypatch.chdir(request.config.rootpath / "sample_data")
    results = []
    for device in ("cpu", "cuda"):
        assert not gpu.launched
        assert execute([*line.split(), "--device", device, "--json", str(tmp_path / device)]) == 0
        results.append(json.loads((tmp_path / device).read_text()) | {"run": None})
    assert gpu.launched
    assert results[0] == results[1]


@pytest.mark.parametrize("name", JOBS)
def test_tensors(cupy, tmp_path, name):
    command, settings = JOBS[name]
    found = outcome(command, as_tensors(cupy, settings) | {"device": "cuda"}, tmp_path)
    assert_same(found, outcome(command, settings, tmp_path))


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("name", JOBS)
def test_torch_tensors_fresh_from_a_model(tmp_path, name, device):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("torch sees no GPU")

    def tensor(array):
        return torch.tensor(array.copy(), device="cuda", requires_grad=array.dtype.kind == "f")

    command, settings = JOBS[name]
    tensors = {key: tensor(value) for key, value in settings.items() if isinstance(value, np.ndarray)}
    found = outcome(command, settings | tensors | {"device": device}, tmp_path)
    assert_same(found, outcome(command, settings, tmp_path))


@pytest.mark.parametrize("name", ON_THE_CARD)
def test_the_large_tensor_stays_on_its_card(gpu, name):
    command, settings = JOBS[name]
    large = next(iter(settings.values()))
    with gpu.cuda.Device(1):
        tensors = as_tensors(gpu, settings)
    run(command, tensors | {"device": "cuda:1", "batch_size": 4})
    assert gpu.launched
    assert (
        sum(np.prod(shape) for dtype, shape in gpu.fetched if dtype == large.dtype != np.int64)
        < large.size / 2
    )


@pytest.mark.parametrize("name", JOBS)
def test_tensors_without_the_device(gpu, tmp_path, name):
    command, settings = JOBS[name]
    assert_same(outcome(command, as_tensors(gpu, settings), tmp_path), outcome(command, settings, tmp_path))
    assert not gpu.launched


def test_a_table_of_cupy_rows_without_the_device(gpu):
    table = {"scores": list(gpu.asarray(SCORES)), "label": gpu.asarray(CLASSES)}
    assert evalcli.accuracy(table).metrics["top1"] == np.mean(SCORES.argmax(axis=1) == CLASSES)


@pytest.mark.parametrize("name", ["scores", "logits", "one mask", "holes", "emissions", "boxes"])
def test_a_nan_on_the_card_is_refused_as_on_the_host(cupy, name):
    command, settings = JOBS[name]
    role, large = next(iter(settings.items()))
    settings = settings | {role: np.concatenate([large[:2], large[2:] * np.nan])}
    messages = []
    for given in (settings, as_tensors(cupy, settings) | {"device": "cuda"}):
        with pytest.raises(evalcli.InputError) as refusal:
            run(command, given)
        messages.append(str(refusal.value))
    assert messages[0] == messages[1]
