import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from harness import Answer, Job, Race, cached, installed, peer, repeated
from PIL import Image
from workloads import Array

SIDES = ["labels", "predictions"]


def from_npy(masks: Callable[[int, int], tuple[Array, Array]], images: int, classes: int, scale: int) -> Race:
    def write(folder: Path) -> None:
        for side, name in enumerate(SIDES):
            parts = (masks(seed, classes)[side][None] for seed in range(images))
            workloads.save_parts(folder / f"{name}.npy", images, parts)

    folder = cached(f"{masks.__name__}-{images}-of-{classes}", write)
    labels, predictions = (folder / f"{name}.npy" for name in SIDES)
    return Race(
        [
            "mean-iou",
            repeated(predictions, scale),
            "--labels",
            repeated(labels, scale),
            "--num-classes",
            classes,
        ],
        peer("bincount_miou", predictions, labels, classes),
    )


def from_png(scale: int) -> Race:
    def write(folder: Path) -> None:
        for seed in range(500):
            for name, mask in zip(SIDES, workloads.street_masks(seed), strict=True):
                (folder / name).mkdir(exist_ok=True)
                Image.fromarray(mask).save(folder / name / f"{seed:03}.png")

    def answer(printed: str) -> Answer:
        return {"miou": json.loads(printed)["mIoU"]}

    labels, predictions = (cached("street_masks-png", write) / name for name in SIDES)
    return Race(
        ["mean-iou", repeated(predictions, scale), "--labels", repeated(labels, scale), "--num-classes", 19],
        [
            installed("coco"),
            "semantic",
            "eval",
            "--gt",
            labels,
            "--pred",
            predictions,
            "--classes",
            19,
            "--json",
        ],
        answer,
    )


def surfaces(stray: bool, scale: int) -> Race:
    def write(folder: Path) -> None:
        import nibabel

        for seed in range(8):
            for name, volume in zip(SIDES, workloads.organ_volumes(seed, stray=stray), strict=True):
                (folder / name).mkdir(exist_ok=True)
                image = nibabel.Nifti1Image(volume, np.diag([0.8, 0.8, 2.5, 1]))
                nibabel.save(image, folder / name / f"{seed}.nii.gz")

    labels, predictions = (cached("organ_volumes" + "-stray" * stray, write) / name for name in SIDES)
    files = [repeated(predictions, scale), "--labels", repeated(labels, scale)]
    return Race(
        ["mean-iou", *files, "--num-classes", 4, "--surface"], peer("kdtree_surfaces", predictions, labels, 3)
    )


JOBS = [
    Job("mean-iou-npy", "NumPy bincount", 0.12, partial(from_npy, workloads.street_masks, 500, 19)),
    Job("mean-iou-png", "hotcoco", 0.9, from_png),
    Job("mean-iou-surface", "nibabel and KDTree", 0.8, partial(surfaces, False)),
    Job("mean-iou-surface-far", "nibabel and KDTree", None, partial(surfaces, True)),
    Job("mean-iou-noise", "NumPy bincount", None, partial(from_npy, workloads.noise_masks, 100, 19)),
    Job(
        "mean-iou-21000-classes",
        "NumPy bincount",
        None,
        partial(from_npy, workloads.street_masks, 100, 21_000),
    ),
]
