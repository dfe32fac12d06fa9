"""A top-down pose model's 104,000 people in 5,000 images that hold 11,000, as on COCO's val2017."""

import json
from functools import partial
from pathlib import Path

import numpy as np
from harness import Job, Race, cached, peer
from jobs.mean_ap import HEIGHT, WIDTH, outline, records

IMAGES, PEOPLE, POINTS = 5000, 11_000, 17


def write(poses: int, scale: int, folder: Path) -> None:
    rng, people, poses = np.random.default_rng(0), PEOPLE * scale, poses * scale
    sides = np.exp(rng.uniform(3.2, 5.8, (people, 1))) * [0.5, 1]
    corners = rng.random((people, 2)) * ([WIDTH, HEIGHT] - sides)
    points = corners[:, None] + rng.random((people, POINTS, 2)) * sides[:, None]
    seen = rng.choice(3, (people, POINTS, 1), p=[0.3, 0.1, 0.6]) * (rng.random((people, 1, 1)) < 0.6)
    truth = {
        "id": 1 + np.arange(people),
        "image_id": 1 + 2 * np.sort(rng.integers(IMAGES * scale // 2, size=people)),
        "category_id": np.ones(people, int),
        "bbox": np.hstack([corners, sides]).round(2),
        "area": (0.53 * sides.prod(axis=1)).round(2),
        "iscrowd": ((rng.random(people) < 0.05) & ~seen.any(axis=(1, 2))).astype(int),
        "num_keypoints": (seen > 0).sum(axis=(1, 2)),
        "keypoints": np.dstack([points * (seen > 0), seen]).round().astype(int).reshape(people, -1),
    }
    source, error = np.sort(rng.integers(people, size=poses)), rng.uniform(0.005, 0.1, (poses, 1, 1))
    moved = points[source] + error * sides[source, None, 1:] * rng.normal(size=(poses, POINTS, 2))
    results = {
        "image_id": truth["image_id"][source],
        "category_id": np.ones(poses, int),
        "keypoints": np.dstack([moved, rng.random((poses, POINTS, 1))]).astype(np.float32).reshape(poses, -1),
        "score": rng.beta(2, 1 + 2000 * error[:, 0, 0] ** 2),
    }
    whole = {
        "info": {},
        "images": [{"id": 1 + key, "width": WIDTH, "height": HEIGHT} for key in range(IMAGES * scale)],
        "annotations": [each | {"segmentation": [outline(each["bbox"])]} for each in records(truth)],
        "categories": [{"id": 1, "name": "person"}],
    }
    (folder / "truth.json").write_text(json.dumps(whole))
    (folder / "results.json").write_text(json.dumps(list(records(results))))


def race(poses: int, scale: int) -> Race:
    folder = cached(f"coco-keypoints-{IMAGES * scale}-{poses}", partial(write, poses, scale))
    truth, results = folder / "truth.json", folder / "results.json"
    return Race(
        ["mean-ap", results, "--labels", truth, "--iou-type", "keypoints"],
        peer("coco_api", "hotcoco", truth, results, "keypoints"),
        tolerance=1e-12,
    )


JOBS = [
    Job("mean-ap-keypoints", "hotcoco", 0.9, partial(race, 104_000)),
    Job("mean-ap-keypoints-few", "hotcoco", 0.9, partial(race, 36_500)),
]
