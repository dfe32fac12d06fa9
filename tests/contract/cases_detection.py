"""Small seeded jobs for nms and mean-ap. An image's boxes are spread over the files, and many scores tie."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

IMAGES = 40
NAMES = ["person", "car", "dog"]


def scenes(model, federated=False):
    """A COCO data set and its results. The last class occurs only late, and some images are empty."""
    rng, noise = np.random.default_rng(0), np.random.default_rng(1 + model)
    images, objects, results = [], [], []
    for index in range(IMAGES):
        image, site = 100 + index * 7 % IMAGES, ["day", "night", "dusk"][rng.integers(3)]
        searched = {"neg_category_ids": [index % 3], "not_exhaustive_category_ids": [1] * (index % 4 == 0)}
        images.append(
            {"id": image, "site": site, "width": 400, "height": 380} | (searched if federated else {})
        )
        boxes = np.hstack([rng.integers(300, size=(5, 2)), rng.integers(10, 140, size=(5, 2))])
        for place, box in enumerate(boxes[: rng.integers(1, 6)]):
            owner = {"image_id": image, "category_id": int(rng.integers(2 + (index > 30)))}
            if index % 9 != 4:
                objects.append(owner | {"bbox": box.tolist(), "iscrowd": int(rng.random() < 0.1)})
            for _ in range(noise.integers(place == 0, 5) * (index % 11 != 6)):
                moved = box + noise.normal(0, 0.08, 4) * np.tile(box[2:], 2)
                score = int(noise.integers(1, 20)) / 20
                results.append(owner | {"bbox": moved.round(1).tolist(), "score": score, "site": site})
    categories = [{"id": key, "name": name, "frequency": "fcr"[key]} for key, name in enumerate(NAMES)]
    truth = {"images": images, "annotations": objects, "categories": categories}
    return truth, [results[row] for row in noise.permutation(len(results))]


def posed(record):
    """Three points along the box's diagonal. An object's last is not always labelled."""
    x, y, w, h = record["bbox"]
    return record | {"keypoints": [x, y, 2, x + w / 2, y + h / 2, 1, x + w, y + h, int(w) % 2]}


def turned(record):
    return record | {"angle": 30.0 * record["category_id"] + record["bbox"][0] % 9}


def write_parts(folder, parts, model, ending=".parquet", shape=dict):
    target, rows = folder / f"model-{model}", list(map(shape, scenes(model)[1]))
    target.mkdir(parents=True, exist_ok=True)
    for part in range(parts):
        own = rows[len(rows) * part // parts : len(rows) * (part + 1) // parts]
        path = target / f"part-{part:02}{ending}"
        if ending == ".json":
            path.write_text(json.dumps(own))
        else:
            pq.write_table(pa.Table.from_pylist(own), path, row_group_size=50)
    return {"detections": str(target), "box_format": "xywh"}


def labels(folder, shape=dict, federated=False):
    truth = scenes(0, federated)[0]
    (folder / "truth.json").write_text(
        json.dumps(truth | {"annotations": list(map(shape, truth["annotations"]))})
    )
    return {"labels": str(folder / "truth.json")}


def nms(folder, parts, model=0):
    return "nms", write_parts(folder, parts, model)


def nms_labels(folder, parts, model=0):
    return "nms", write_parts(folder, parts, model) | labels(folder)


def nms_soft_sweep(folder, parts, model=0):
    command, settings = nms_labels(folder, parts, model)
    return command, settings | {
        "method": "soft-linear",
        "iou_threshold": [0.3, 0.7],
        "errors": True,
        "at_recall": 0.3,
    }


def mean_ap(folder, parts, model=0):
    return "mean-ap", write_parts(folder, parts, model) | labels(folder)


def mean_ap_voc(folder, parts, model=0):
    return "mean-ap", write_parts(folder, parts, model, ".json") | labels(folder) | {"protocol": "voc"}


def mean_ap_answers(folder, parts, model=0):
    command, settings = mean_ap(folder, parts, model)
    return command, settings | {"errors": True, "score_threshold": 0.4, "at_precision": 0.6, "at_recall": 0.5}


def mean_ap_keypoints(folder, parts, model=0):
    files = write_parts(folder, parts, model, ".json", posed) | labels(folder, posed)
    return "mean-ap", files | {"iou_type": "keypoints", "oks_sigmas": [0.1, 0.05, 0.2], "errors": True}


def mean_ap_rotated(folder, parts, model=0):
    files = write_parts(folder, parts, model, shape=turned) | labels(folder, turned)
    return "mean-ap", files | {"iou_type": "rotated", "angle_unit": "degrees", "errors": True}


def mean_ap_dota(folder, parts, model=0):
    files = write_parts(folder, parts, model, ".json", turned) | labels(folder, turned)
    return "mean-ap", files | {"protocol": "dota", "angle_unit": "degrees"}


def mean_ap_lvis(folder, parts, model=0):
    files = write_parts(folder, parts, model) | labels(folder, federated=True)
    return "mean-ap", files | {"protocol": "lvis", "recall_at": [2, 6], "errors": True}


def nms_rotated(folder, parts, model=0):
    files = write_parts(folder, parts, model, shape=turned)
    return "nms", files | {"iou_type": "rotated", "angle_unit": "degrees", "iou_threshold": 0.3}


def nms_ensemble(folder, parts, model=0):
    paths = [
        write_parts(folder, parts, model + step, ending)["detections"]
        for step, ending in ((0, ".parquet"), (2, ".json"))
    ]
    return "nms", {"detections": paths, "box_format": "xywh"} | labels(folder)


def nms_fusion(folder, parts, model=0):
    command, settings = nms_ensemble(folder, parts, model)
    return command, settings | {"method": "wbf", "model_weights": [2, 1], "errors": True}


CASES = {
    "mean-ap-keypoints": mean_ap_keypoints,
    "mean-ap-rotated": mean_ap_rotated,
    "mean-ap-dota": mean_ap_dota,
    "mean-ap-lvis": mean_ap_lvis,
    "nms-rotated": nms_rotated,
    "nms-ensemble": nms_ensemble,
    "nms-fusion": nms_fusion,
    "nms": nms,
    "nms-labels": nms_labels,
    "nms-soft-sweep": nms_soft_sweep,
    "mean-ap": mean_ap,
    "mean-ap-answers": mean_ap_answers,
    "mean-ap-voc": mean_ap_voc,
}
