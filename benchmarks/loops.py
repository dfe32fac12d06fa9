"""A loop of update() on CPU tensors and one compute(), beside torchmetrics in the same process."""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch
import torchmetrics
from harness import Failure, print_header, print_row
from torchmetrics.detection import MeanAveragePrecision

import evalcli

Batches = list[tuple[Any, Any]]
DISTINCT = 8  # batches, which the loop goes round
VOID = 255
# Its own defaults are float32, which moves AP in the fourth digit.
COCO = {
    "iou_thresholds": np.linspace(0.5, 0.95, 10).tolist(),
    "rec_thresholds": np.linspace(0, 1, 101).tolist(),
}
COCO["backend"] = "faster_coco_eval"


class Loop(NamedTuple):
    name: str
    batches: Batches
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    metric: str


def logits(steps: int, rows: int, classes: int) -> Batches:
    labels = torch.randint(classes, (DISTINCT, rows))
    scores = torch.randn(DISTINCT, rows, classes) + 3 * torch.nn.functional.one_hot(labels, classes)
    return [(scores[step % DISTINCT], labels[step % DISTINCT]) for step in range(steps)]


def masks(steps: int, images: int, side: int, classes: int, as_logits: bool) -> Batches:
    """Blocks of one class, which the predictions miss by a few pixels."""
    blocks = torch.randint(classes, (DISTINCT, images, 8, 8))
    labels = blocks.repeat_interleave(side // 8, 2).repeat_interleave(side // 8, 3)
    found = labels.roll((3, 2), (2, 3))
    if as_logits:
        hot = torch.nn.functional.one_hot(found, classes).permute(0, 1, 4, 2, 3)
        found = (5 * hot + torch.randn(hot.shape)).contiguous()
    labels[..., :2] = VOID
    return [(found[step % DISTINCT], labels[step % DISTINCT]) for step in range(steps)]


def scenes(steps: int, images: int) -> Batches:
    """As torchvision's detectors give them: 7 objects and 100 detections an image, of 80 classes."""

    def image() -> tuple[dict[str, torch.Tensor], dict[str, torch.Tensor]]:
        corners, classes, near = 400 * torch.rand(7, 2), torch.randint(80, (7,)), torch.randint(7, (100,))
        boxes = torch.hstack([corners, corners + 60 + 140 * torch.rand(7, 2)])
        found = {"boxes": boxes[near] + 40 * torch.rand(100, 4) - 20, "labels": classes[near]}
        return found | {"scores": torch.rand(100)}, {"boxes": boxes, "labels": classes}

    return [tuple(map(list, zip(*(image() for _ in range(images)), strict=True))) for _ in range(steps)]


def loops() -> Iterator[Loop]:
    """torchmetrics runs without its checks of the input, which is its fastest form."""
    for steps, rows, classes in ((200, 256, 1000), (400, 128, 100), (1000, 32, 10)):
        yield Loop(
            f"Accuracy, {steps:,} batches of {rows} x {classes:,} logits",
            logits(steps, rows, classes),
            lambda: evalcli.Accuracy(top_k=1),
            lambda n=classes: torchmetrics.Accuracy("multiclass", num_classes=n, validate_args=False),
            "top1",
        )
    for steps, side, as_logits in ((20, 256, True), (100, 512, False), (200, 64, False)):
        yield Loop(
            f"IoU, {steps} batches of 4 masks of {side} x {side}, as "
            + ("21 logits" if as_logits else "ids"),
            masks(steps, 4, side, 21, as_logits),
            lambda: evalcli.MeanIoU(num_classes=21),
            lambda: torchmetrics.JaccardIndex(
                "multiclass", num_classes=21, ignore_index=VOID, validate_args=False
            ),
            "miou",
        )
    for steps, images in ((125, 8), (1000, 1)):
        name = f"AP, {steps:,} batches of {images} x 100 detections"
        yield Loop(name, scenes(steps, images), evalcli.MeanAP, partial(MeanAveragePrecision, **COCO), "ap")


def timed(make: Callable[[], Any], batches: Batches) -> tuple[float, Any]:
    started, metric = time.perf_counter(), make()
    for batch in batches:
        metric.update(*batch)
    answer = metric.compute()
    return time.perf_counter() - started, answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeat", type=int, default=7)
    repeat = parser.parse_args().repeat
    torch.manual_seed(0)
    print_header("Loop", "evalcli s", "torchmetrics s", "Ratio")
    for loop in loops():
        rounds = [[timed(make, loop.batches) for make in (loop.ours, loop.theirs)] for _ in range(repeat)]
        (_, ours), (_, theirs) = rounds[0]
        expected = float(theirs["map"] if isinstance(theirs, dict) else theirs)
        if not math.isclose(ours.metrics[loop.metric], expected, rel_tol=1e-5):
            raise Failure(f"{loop.name}: {ours.metrics[loop.metric]} against {expected}")
        own, other = (median(seconds for seconds, _ in side) for side in zip(*rounds, strict=True))
        print_row(loop.name, f"{own:.3f}", f"{other:.3f}", f"{own / other:.2f}")


if __name__ == "__main__":
    main()
