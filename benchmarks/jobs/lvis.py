"""300 boxes for each of 5,000 images with 60,000 objects of 1,203 classes, as on LVIS's minival."""

import json
from functools import partial
from pathlib import Path

import numpy as np
from harness import Job, Race, cached, peer
from jobs.mean_ap import HEIGHT, WIDTH, outline, records

CLASSES, OBJECTS_EACH, FOUND_EACH = 1203, 12, 300


def write(images: int, folder: Path) -> None:
    rng, objects, found = np.random.default_rng(0), images * OBJECTS_EACH, images * FOUND_EACH
    shares = 1 / np.arange(5, CLASSES + 5)
    classes = partial(rng.choice, np.arange(1, CLASSES + 1), p=shares / shares.sum())

    def anywhere(count: int) -> np.ndarray:
        sides = np.exp(rng.uniform(2, 5.4, (count, 1)) + rng.uniform(-0.4, 0.4, (count, 2)))
        return np.hstack([rng.random((count, 2)) * ([WIDTH, HEIGHT] - sides), sides]).round(2)

    present, owners = classes((images, 4)), np.arange(objects) // OBJECTS_EACH
    truth = {"id": 1 + np.arange(objects), "image_id": 1 + owners, "bbox": anywhere(objects)}
    truth["category_id"] = present[owners, rng.integers(4, size=objects)]
    truth["area"] = (0.78 * truth["bbox"][:, 2:].prod(axis=1)).round(2)
    owners = np.arange(found) // FOUND_EACH
    results = {"image_id": 1 + owners, "category_id": classes(found), "bbox": anywhere(found)}
    results["score"] = rng.beta(1, 9, found).round(5)
    near = np.flatnonzero(rng.random(found) < 0.15)
    source = owners[near] * OBJECTS_EACH + rng.integers(OBJECTS_EACH, size=len(near))
    boxes, error = truth["bbox"][source], rng.uniform(0.01, 0.3, (len(near), 1))
    results["bbox"][near] = (
        boxes + error * rng.uniform(-1.5, 1.5, boxes.shape) * np.tile(boxes[:, 2:], 2)
    ).round(2)
    results["category_id"][near] = truth["category_id"][source]
    results["score"][near] = rng.beta(2, 1 + 400 * error[:, 0] ** 2).round(5)
    listed = [
        {"id": 1 + key, "width": WIDTH, "height": HEIGHT, "not_exhaustive_category_ids": own[: key % 3 // 2]}
        | {"neg_category_ids": sorted(set(others) - set(own))}
        for key, (own, others) in enumerate(
            zip(present.tolist(), classes((images, 12)).tolist(), strict=True)
        )
    ]
    whole = {
        "info": {},
        "images": listed,
        "annotations": [each | {"segmentation": [outline(each["bbox"])]} for each in records(truth)],
        "categories": [
            {"id": 1 + key, "name": f"class {key}", "frequency": "fcr"[3 * key // CLASSES]}
            for key in range(CLASSES)
        ],
    }
    (folder / "truth.json").write_text(json.dumps(whole))
    (folder / "results.json").write_text(json.dumps(list(records(results))))


def race(images: int, scale: int) -> Race:
    folder = cached(f"lvis-{images * scale}", partial(write, images * scale))
    truth, results = folder / "truth.json", folder / "results.json"
    return Race(
        ["mean-ap", results, "--labels", truth, "--protocol", "lvis"],
        peer("coco_api", "hotcoco", truth, results, "lvis"),
        tolerance=1e-12,
    )


JOBS = [Job("mean-ap-lvis", "hotcoco", 0.9, partial(race, 5000))]
