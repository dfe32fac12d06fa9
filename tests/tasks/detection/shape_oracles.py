"""The seeded scenes with keypoints, corners or LVIS's lists added, and plain ways to score and fuse them."""

import copy
from functools import cache

import numpy as np
import shapely
from shapely import affinity

from tests.tasks.detection.oracles import HEIGHT, WIDTH, corners, iou, scenes


@cache
def poses(seed, points=17):
    """Some objects have no labelled point, and some have a count that disagrees. Odd seeds have no boxes."""
    (truth, results), rng = copy.deepcopy(scenes(seed)), np.random.default_rng(seed)
    figure = rng.integers(5, size=(points, 2)) / 4
    for each in (*truth["annotations"], *results):
        x, y, w, h = each["bbox"]
        if "score" in each:
            moved = rng.normal(0, 1.5, (points, 2)) * rng.integers(2) + 900 * (rng.random((points, 1)) < 0.05)
            own = np.c_[figure * [w, h] + [x, y] + moved, rng.random(points)]
            each.pop("bbox") if seed % 2 else None
        else:
            seen = rng.choice(3, points) * (rng.random() < 0.8)
            own = np.c_[(figure * [w, h] + [x, y]) * (seen > 0)[:, None], seen]
            each["num_keypoints"] = int((seen > 0).sum()) if rng.random() < 0.85 else int(rng.integers(2))
        each["keypoints"] = own.ravel().tolist()
    return truth, results


@cache
def rotated_scenes(seed, rectangles=False):
    """With `poly` and `obb`. Unless they stay `rectangles`, some have a corner pushed in."""
    (truth, results), rng = copy.deepcopy(scenes(seed)), np.random.default_rng(seed)
    for each in (*truth["annotations"], *results):
        x, y, w, h = each["bbox"]
        upright = [] if rectangles else [0, 0]
        angle = [*upright, 0.6, -2.1][(each["image_id"] + each["category_id"]) % (2 + len(upright))]
        angle += rng.normal(0, 0.1) * bool(angle)
        w *= 1.01 if angle else 1  # or rounding would decide the size range of a turned 32 by 32
        outline = affinity.rotate(shapely.box(x, y, x + w, y + h), angle, use_radians=True)
        points = np.array(outline.exterior.coords[:4])
        if angle and not rectangles and rng.random() < 0.5:
            points[0] += (points[2] - points[0]) * rng.choice([0.2, 0.7])
        points = np.roll(points[:: rng.choice([1, -1])], rng.integers(4), axis=0)
        each |= {"poly": points.ravel().tolist(), "obb": [x + w / 2, y + h / 2, w, h, angle]}
        each["own_area"] = w * h if rectangles else polygon(each).area
    return truth, results


def polygon(record):
    return shapely.Polygon(np.reshape(record["poly"], (4, 2)))


def polygon_overlap(result, other):
    a, b = polygon(result), polygon(other)
    shared = a.intersection(b).area
    return shared and shared / (a.area if other.get("iscrowd") else a.area + b.area - shared)


def plain_polygon_overlap(result, other):
    return polygon_overlap(result, other | {"iscrowd": 0})


@cache
def federated(seed, masks=False):
    (truth, results), rng = copy.deepcopy(scenes(seed, masks)), np.random.default_rng(seed)
    for image in truth["images"]:
        present = {each["category_id"] for each in truth["annotations"] if each["image_id"] == image["id"]}
        image["neg_category_ids"] = [key for key in (1, 3, 7, 9) if key not in present and rng.random() < 0.5]
        image["not_exhaustive_category_ids"] = [key for key in sorted(present) if rng.random() < 0.3]
    for category, frequency in zip(truth["categories"], rng.permutation(list("rcfcf")), strict=True):
        category["frequency"] = str(frequency)
    for each in truth["annotations"]:
        del each["iscrowd"]
    return truth, results + [each | {"score": each["score"] / 2} for each in results[:: 2 + masks]]


def fuse(models, weights, threshold=0.55, floor=0, size=(WIDTH, HEIGHT)):
    """Rows of image, class, score and corners, sorted."""
    groups = {}
    for results, weight in zip(models, weights, strict=True):
        for each in results:
            box = np.clip(corners(each["bbox"]), 0, size * 2)
            if each["score"] >= floor and box[2] > box[0] and box[3] > box[1]:
                groups.setdefault((each["image_id"], each["category_id"]), []).append(
                    (each["score"] * weight, box)
                )

    def mean(cluster):
        return (
            sum(score * box for score, box in cluster) / sum(score for score, _ in cluster)
            if cluster[1:]
            else cluster[0][1]
        )

    fused = []
    for key, members in groups.items():
        clusters = []
        for member in sorted(members, key=lambda each: -each[0]):
            overlaps = [iou(mean(cluster), member[1]) for cluster in clusters]
            if max(overlaps, default=0) > threshold:
                clusters[np.argmax(overlaps)].append(member)
            else:
                clusters.append([member])
        for cluster in clusters:
            score = np.mean([score for score, _ in cluster]) * min(len(cluster), len(models)) / sum(weights)
            fused.append([*key, score, *mean(cluster)])
    return in_order(fused)


def in_order(rows):
    return np.array(sorted(rows, key=lambda row: np.round(row, 7).tolist()))
