"""Seeded scenes, and slow, obvious ways to score and suppress them."""

import contextlib
import copy
import io
import json
import math
from functools import cache, partial

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

FIGURES = [
    *("ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"),
    *("ar1", "ar10", "ar100", "ar_small", "ar_medium", "ar_large"),
]
POSE_FIGURES = [*FIGURES[:3], "ap_medium", "ap_large", "ar20", "ar50", "ar75", "ar_medium", "ar_large"]
LVIS_FIGURES = [*FIGURES[:6], "ap_rare", "ap_common", "ap_frequent", "ar300", *FIGURES[9:]]
HEIGHT, WIDTH = 150, 170
A, B = [0, 0, 10, 10], [50, 50, 10, 10]


def data_set(*boxes_by_image, classes=(1,)):
    return {
        "images": [{"id": 1 + place} for place in range(len(boxes_by_image))],
        "categories": [{"id": key, "name": f"c{key}"} for key in classes],
        "annotations": [
            {"image_id": 1 + place, "category_id": classes[0], "bbox": box}
            for place, boxes in enumerate(boxes_by_image)
            for box in boxes
        ],
    }


def found(box, score=0.9, image=1, category=1):
    return {"image_id": image, "category_id": category, "bbox": box, "score": score}


@cache
def scenes(seed, masks=False):
    """On a coarse grid, so that IoUs and scores tie and areas lie on the borders of the size ranges."""
    rng = np.random.default_rng(seed)
    images = [{"id": int(key), "height": HEIGHT, "width": WIDTH} for key in rng.permutation(50)[:12]]
    objects, results = [], []

    def anywhere():
        return [*(8 * rng.integers(7, size=2)).tolist(), *rng.choice([8, 16, 32, 32, 64, 96, 96], 2).tolist()]

    for image in images:
        own = []
        for _ in range(rng.integers(9) * (rng.random() < 0.8)):
            box = own[-1]["bbox"] if own and rng.random() < 0.15 else anywhere()
            area = rng.choice([box[2] * box[3], 32**2, 96**2, 500.5], p=[0.7, 0.1, 0.1, 0.1])
            crowd = int(rng.random() < 0.15)
            own.append(
                {"id": 1 + len(objects) + len(own), "image_id": image["id"], "bbox": box}
                | {"category_id": int(rng.choice([1, 3, 7])), "area": float(area), "iscrowd": crowd}
            )
            if masks:
                own[-1]["segmentation"] = _counts(box) if crowd else _polygons(box, rng)
        objects += own
        for _ in range(rng.choice([0, 3, 15, 30, 15 if masks else 250], p=[0.15, 0.3, 0.3, 0.2, 0.05])):
            box, category = anywhere(), int(rng.choice([1, 1, 1, 3, 7, 9]))
            if own and rng.random() < 0.6:
                near = own[rng.integers(len(own))]
                box = np.add(near["bbox"], rng.choice([0, 0, 0, 2, 4, 0.3], 4)).tolist()
                category = near["category_id"]
            results.append(found(box, int(rng.integers(1, 12)) / 12, image["id"], category))
            if masks:
                rle = coco_mask.merge(coco_mask.frPyObjects(_polygons(box, rng), HEIGHT, WIDTH))
                results[-1]["segmentation"] = rle | {"counts": rle["counts"].decode()}
                if seed % 2:
                    del results[-1]["bbox"]
    categories = [{"id": key, "name": f"c{key}"} for key in (1, 3, 7, 9, 11)]
    truth = {"info": {}, "images": images, "annotations": objects, "categories": categories}
    return truth, [results[row] for row in rng.permutation(len(results))]


def _polygons(box, rng):
    x, y, w, h = box
    body = np.array([x, y, x + w, y, x + w, y + h, x + w / 2, y + 0.8 * h, x, y + h], float)
    body += rng.normal(0, 0.7, len(body)) * (rng.random() < 0.5)
    island = [x - 3.0, y + h - 2.0, x + w / 2, y + h + 4.0, x + 1.5, y + h + 6.0]
    return [body.round(2).tolist(), island][: 1 + (rng.random() < 0.3)]


def _counts(box):
    x, y, w, h = box
    pixels = np.zeros((HEIGHT, WIDTH), int)
    pixels[y : y + h, x : x + w] = 1
    edges = np.flatnonzero(np.diff(pixels.T.ravel(), prepend=0))
    return {"size": [HEIGHT, WIDTH], "counts": np.diff([0, *edges, pixels.size]).tolist()}


def pycocotools(truth, results, iou_type="bbox", thresholds=None, caps=None, sigmas=None, overlaps=None):
    """The figures, each class's AP, and the evaluation. `overlaps(result, object)` replaces its IoU."""
    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO()
        labels.dataset = copy.deepcopy(truth)
        labels.createIndex()
        evaluation = COCOeval(labels, labels.loadRes(copy.deepcopy(results)), iou_type)
        if thresholds:
            evaluation.params.iouThrs, evaluation.params.maxDets = np.array(thresholds), caps
        if sigmas:
            evaluation.params.kpt_oks_sigmas = np.array(sigmas)
        if overlaps:
            evaluation.computeIoU = partial(_overlaps, evaluation, overlaps)
            for result in evaluation.cocoDt.anns.values():
                result["area"] = result["own_area"]
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    per_class = evaluation.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1))
    figures, per_class = ([None if x < 0 else x for x in each] for each in (evaluation.stats, per_class))
    names = POSE_FIGURES if iou_type == "keypoints" else FIGURES
    return dict(zip(names, figures, strict=True)), per_class, evaluation.eval


def _overlaps(evaluation, overlaps, image, category):
    results = sorted(evaluation._dts[image, category], key=lambda each: -each["score"])[:100]
    return np.array([[overlaps(a, b) for b in evaluation._gts[image, category]] for a in results])


def hotcoco_figures(truth, results, iou_type, names, folder, **options):
    import hotcoco

    for name, value in (("truth", truth), ("results", results)):
        (folder / f"hot-{name}.json").write_text(json.dumps(value))
    labels = hotcoco.COCO(str(folder / "hot-truth.json"))
    evaluation = hotcoco.COCOeval(
        labels, labels.loadRes(str(folder / "hot-results.json")), iou_type, **options
    )
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return named(names, evaluation.stats)


def named(names, stats):
    """A reference tool's figures, with None for its -1."""
    return {name: None if value < 0 else value for name, value in zip(names, stats, strict=True)}


def stored(folder):
    return json.loads((folder / "expected.json").read_text())


def iou(a, b):
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared and shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def corners(box, pixel=0):
    x, y, w, h = box
    return [x, y, x + w + pixel, y + h + pixel]


def voc_ap(truth, results, category, eleven_points, overlap=None, least=0.5):
    """Crowds stand for difficult objects."""
    overlap = overlap or (lambda a, b: iou(corners(a["bbox"], 1), corners(b["bbox"], 1)))
    objects = [each for each in truth["annotations"] if each["category_id"] == category]
    wanted, used, curve, hits, tries = sum(not each["iscrowd"] for each in objects), set(), [], 0, 0
    for result in sorted(results, key=lambda each: (-each["score"], each["image_id"])):
        if result["category_id"] != category:
            continue
        own = [each for each in objects if each["image_id"] == result["image_id"]]
        overlaps = [overlap(result, each) for each in own]
        best = own[np.argmax(overlaps)] if max(overlaps, default=0) >= least else None
        if best and best["iscrowd"]:
            continue
        tries += 1
        if best and best["id"] not in used:
            used.add(best["id"])
            hits += 1
            curve.append((hits / wanted, hits / tries))

    def precision(level):
        return max((value for recall, value in curve if recall >= level), default=0)

    if eleven_points:
        return sum(map(precision, np.arange(0, 1.1, 0.1))) / 11 if wanted else None
    return sum(precision(recall) for recall, _ in curve) / wanted if wanted else None


def box_overlap(a, b):
    return iou(corners(a["bbox"]), corners(b["bbox"]))


def suppress(
    results, threshold=0.5, method="hard", sigma=0.5, floor=0.001, agnostic=False, overlaps=box_overlap
):
    """The records kept, image by image and best first, each with its `index` in the input."""
    kept = []
    for image in dict.fromkeys(each["image_id"] for each in results):
        left = [each | {"index": index} for index, each in enumerate(results) if each["image_id"] == image]
        while left := [each for each in left if each["score"] >= floor]:
            kept.append(best := max(left, key=lambda each: each["score"]))
            left.remove(best)
            for each in left:
                if agnostic or each["category_id"] == best["category_id"]:
                    overlap = overlaps(best, each)
                    if method == "soft-gaussian":
                        each["score"] *= math.exp(-overlap * overlap / sigma)
                    elif overlap > threshold:
                        each["score"] = -1 if method == "hard" else each["score"] * (1 - overlap)
    return kept
