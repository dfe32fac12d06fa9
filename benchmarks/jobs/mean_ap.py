"""A detector's 100 boxes for each of 5,000 images with 36,000 objects of 80 classes, as on COCO's val2017."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import Job, Race, answer_of, cached, peer, reference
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
    (folder / "truth.json").write_text(json.dumps(data_set(images * parts, annotations)))


def data_set(images: int, annotations: list[dict[str, Any]]) -> dict[str, Any]:
    order = np.random.default_rng(0).permutation(images)  # COCO lists its images in no order
    sized = [{"id": 1 + key, "width": WIDTH, "height": HEIGHT} for key in order.tolist()]
    categories = [{"id": 1 + key, "name": f"class {key}"} for key in range(CLASSES)]
    return {"info": {}, "images": sized, "annotations": annotations, "categories": categories}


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


def yolo_files(scale: int) -> Race:
    """The same scenes as a text file for each image. Its figures are checked on the same numbers in JSON."""

    def write(folder: Path) -> None:
        parts, listed = [scenes(part, IMAGES) for part in range(scale)], {}
        for side, name in enumerate(["labels", "predictions"]):
            (folder / name).mkdir()
            lines, listed[name] = defaultdict(list), []
            for each in chain.from_iterable(records(part[side]) for part in parts):
                x, y, w, h = each["bbox"]
                shares = (x + w / 2) / WIDTH, (y + h / 2) / HEIGHT, w / WIDTH, h / HEIGHT
                texts = [f"{value:g}" for value in (*shares, *([each["score"]] if side else []))]
                lines[each["image_id"]].append(f"{each['category_id'] - 1} {' '.join(texts)}\n")
                x, y, w, h = map(float, texts[:4])
                same = {"bbox": [x - w / 2, y - h / 2, w, h], "area": w * h, "iscrowd": 0}
                listed[name].append(each | same | {"id": len(listed[name]) + 1})
            for image in range(1, IMAGES * scale + 1):
                (folder / name / f"{image:012}.txt").write_text("".join(lines[image]))
        (folder / "truth.json").write_text(json.dumps(data_set(IMAGES * scale, listed["labels"])))
        (folder / "results.json").write_text(json.dumps(listed["predictions"]))

    folder = cached(f"yolo-{IMAGES * scale}", write)
    oracle = answer_of(peer("coco_api", "hotcoco", folder / "truth.json", folder / "results.json", "bbox"))
    return Race(
        ["mean-ap", folder / "predictions", "--labels", folder / "labels"],
        [shutil.which("sh") or "sh", "-c", 'cd "$0" && cat labels/* predictions/* >/dev/null', folder],
        lambda printed: {key: own for key, own in oracle(printed).items() if "_" not in key},  # no sizes
    )


def real_polygons(scale: int) -> Race:
    """100 images of COCO's val2014, with their polygons and a model's masks, 50 times over."""
    source, copies = reference("detection/coco-val2014-100"), 50 * scale

    def tiled(rows: list[dict[str, Any]], *keys: str) -> list[dict[str, Any]]:
        return [
            row | {key: row[key] * copies + copy for key in keys} for copy in range(copies) for row in rows
        ]

    def write(folder: Path) -> None:
        truth, results = (json.loads((source / name).read_text()) for name in ("gt.json", "dt_segm.json"))
        truth["images"] = tiled(truth["images"], "id")
        truth["annotations"] = tiled(truth["annotations"], "id", "image_id")
        (folder / "truth.json").write_text(json.dumps(truth))
        (folder / "results.json").write_text(json.dumps(tiled(results, "image_id")))

    folder = cached(f"coco-val2014-100-x{copies}", write)
    truth, results = folder / "truth.json", folder / "results.json"
    return Race(
        ["mean-ap", results, "--labels", truth, "--iou-type", "segm"],
        peer("coco_api", "hotcoco", truth, results, "segm"),
        tolerance=1e-12,
    )


JOBS = [
    Job(f"mean-ap-{name}-{short}", library, target, partial(race, ending, iou_type, library))
    for name, ending, iou_type, target in (
        ("json", "json", "bbox", 0.55),
        ("parquet", "parquet", "bbox", 0.55),
        ("masks", "json", "segm", 0.8),
    )
    for short, library in PEERS.items()
] + [
    Job("mean-ap-polygons", "hotcoco", 0.8, real_polygons),
    Job("mean-ap-yolo", "cat", 4, yolo_files),
    Job("mean-ap-errors", "hotcoco", None, errors),
]
