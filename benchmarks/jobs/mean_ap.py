"""A detector's 100 boxes for each of 5,000 images with 36,000 objects of 80 classes, as on COCO's val2017."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import Job, Race, cached, peer
from workloads import Array

IMAGES, OBJECTS, PER_IMAGE, CLASSES = 5000, 36_000, 100, 80
WIDTH, HEIGHT = 640, 480
PEERS = {"ultrafast": "ultrafast-pycocotools", "hotcoco": "hotcoco"}

Columns = dict[str, Array]


def scenes(part: int, images: int) -> tuple[Columns, Columns]:
    """Objects and detections. A third of the detections lie near an object, and the closer score higher."""
    rng, objects, found = np.random.default_rng(part), images * OBJECTS // IMAGES, images * PER_IMAGE
    shares = 1 / np.arange(1, CLASSES + 1)

    def anywhere(owners: Array) -> Columns:
        sides = np.exp(rng.uniform(2, 5.6, (len(owners), 1)) + rng.normal(0, 0.2, (len(owners), 2)))
        sides = np.minimum(sides, HEIGHT)
        return {
            "image_id": 1 + part * images + owners,
            "category_id": 1 + rng.choice(CLASSES, len(owners), p=shares / shares.sum()),
            "bbox": np.hstack([rng.random((len(owners), 2)) * ([WIDTH, HEIGHT] - sides), sides]).round(2),
        }

    truth = anywhere(np.sort(rng.integers(images, size=objects)))
    truth["iscrowd"] = (rng.random(objects) < 0.01).astype(int)
    results = anywhere(np.arange(found) // PER_IMAGE)
    first, last = (
        np.searchsorted(truth["image_id"], results["image_id"], side) for side in ("left", "right")
    )
    near = np.flatnonzero((rng.random(found) < 0.33) & (last > first))
    source, error = rng.integers(first[near], last[near]), rng.uniform(0.01, 0.3, (len(near), 1))
    boxes = truth["bbox"][source]
    boxes += error * rng.uniform(-1.5, 1.5, boxes.shape) * np.tile(boxes[:, 2:], 2)
    results["bbox"][near], results["category_id"][near] = boxes.round(2), truth["category_id"][source]
    scores = rng.beta(1, 9, found)
    scores[near] = rng.beta(2, 1 + 400 * error[:, 0] ** 2)
    return truth, results | {"score": scores.round(5)}


def records(columns: Columns) -> Iterator[dict[str, Any]]:
    for row in zip(*(column.tolist() for column in columns.values()), strict=True):
        yield dict(zip(columns, row, strict=True))


def outline(box: list[float]) -> list[float]:
    """The polygon of an oval that fills the box."""
    angles, (x, y, w, h) = np.linspace(0, 2 * np.pi, 24, endpoint=False), box
    points = np.stack([x + w * (1 + np.cos(angles)) / 2, y + h * (1 + np.sin(angles)) / 2], axis=1)
    return list(points.round(2).ravel().tolist())


def with_mask(result: dict[str, Any]) -> dict[str, Any]:
    from ultrafast_pycocotools import mask

    (rle,) = mask.frPyObjects([outline(result["bbox"])], HEIGHT, WIDTH)
    return result | {"segmentation": {"size": rle["size"], "counts": rle["counts"].decode()}}


def write(images: int, parts: int, masks: bool, folder: Path) -> None:
    annotations: list[dict[str, Any]] = []
    tables = []
    with (folder / "results.json").open("w") as file:
        for part in range(parts):
            truth, results = scenes(part, images)
            for each in records(truth):
                area = round(0.78 * each["bbox"][2] * each["bbox"][3], 2)
                annotations.append(each | {"id": len(annotations) + 1, "area": area})
                if masks:
                    annotations[-1]["segmentation"] = [outline(each["bbox"])]
            listed = map(with_mask, records(results)) if masks else records(results)
            file.write((", " if part else "[") + json.dumps(list(listed))[1:-1])
            corners = dict(zip("xywh", results.pop("bbox").T, strict=True))
            tables.append(pa.table(results | corners))
        file.write("]")
    pq.write_table(pa.concat_tables(tables), folder / "results.parquet")
    order = np.random.default_rng(0).permutation(images * parts)  # COCO lists its images in no order
    sized = [{"id": 1 + key, "width": WIDTH, "height": HEIGHT} for key in order.tolist()]
    categories = [{"id": 1 + key, "name": f"class {key}"} for key in range(CLASSES)]
    whole = {"info": {}, "images": sized, "annotations": annotations, "categories": categories}
    (folder / "truth.json").write_text(json.dumps(whole))


def race(ending: str, iou_type: str, library: str, scale: int) -> Race:
    """The peers read no Parquet, so they always get the JSON."""
    name = f"coco-{iou_type}-{IMAGES * scale}"
    folder = cached(name, partial(write, IMAGES, scale, iou_type == "segm"))
    truth = folder / "truth.json"
    return Race(
        ["mean-ap", folder / f"results.{ending}", "--labels", truth, "--iou-type", iou_type],
        peer("coco_api", library, truth, folder / "results.json", iou_type),
        tolerance=1e-12,
    )


def errors(scale: int) -> Race:
    arguments = race("json", "bbox", "hotcoco", scale).arguments
    return Race([*arguments, "--errors"], peer("hotcoco_errors", arguments[3], arguments[1]), tolerance=1e-12)


JOBS = [
    Job(f"mean-ap-{name}-{short}", library, target, partial(race, ending, iou_type, library))
    for name, ending, iou_type, target in (
        ("json", "json", "bbox", 1.0),
        ("parquet", "parquet", "bbox", 0.6),
        ("masks", "json", "segm", None),
    )
    for short, library in PEERS.items()
] + [Job("mean-ap-errors", "hotcoco", None, errors)]
