"""Random panoptic scenes, their files, and panoptic quality by its definition."""

import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

THINGS, STUFF = [1, 2, 5], [7, 90]
CATEGORIES = [{"id": id, "name": f"class {id}", "isthing": int(id in THINGS)} for id in THINGS + STUFF]
KINDS = {"things": THINGS, "stuff": STUFF}


class Scene(NamedTuple):
    """One side of an image."""

    ids: np.ndarray
    segments: list


def scene(rows, classes, crowds=()):
    """From a grid of ids, and each id's class."""
    ids = np.atleast_2d(rows)
    return Scene(
        ids,
        [
            {"id": id, "category_id": category, "iscrowd": int(id in crowds), "area": int((ids == id).sum())}
            for id, category in classes.items()
            if (ids == id).any()
        ],
    )


def random_pair(rng, noise=None, shape=(4, 6), crowds=0.25):
    """The truth and a prediction. Segments of a few pixels make ties common. `noise` draws the mistakes."""
    noise, size = noise or rng, shape[0] * shape[1]
    places = np.repeat(rng.integers(7, size=size), rng.integers(1, 5, size=size))[:size] * (
        rng.random() > 0.1
    )
    classes = rng.choice([1, 1, 1, *THINGS, *STUFF], 9)
    ids = np.append(0, 1 + rng.choice(2**24 - 1, 8, replace=False))
    listed = {int(ids[at]): int(classes[at]) for at in 1 + rng.permutation(8)}
    truth = scene(ids[places].reshape(shape), listed, ids[rng.random(9) < crowds])
    places = np.where(
        noise.random(size) < 0.25, noise.integers(9, size=size), np.roll(places, noise.integers(2))
    )
    classes = np.where(noise.random(9) < 0.15, noise.choice(THINGS + STUFF, 9), classes)
    ids = np.append(0, 1 + noise.choice(2**24 - 1, 8, replace=False)) * (noise.random() > 0.1)
    return truth, scene(
        ids[places].reshape(shape), {int(ids[at]): int(classes[at]) for at in range(1, 9) if ids[at]}
    )


def random_pairs(seed, images=12, **options):
    rng = np.random.default_rng(seed)
    return [random_pair(rng, **options) for _ in range(images)]


def colours(ids):
    return np.stack([ids % 256, ids // 256 % 256, ids // 65536], axis=-1).astype(np.uint8)


def write_side(path, scenes, image_ids=None, name="{:03}.png", **keys):
    """A JSON and the folder of its name."""
    annotations = []
    for id, each in zip(image_ids or range(len(scenes)), scenes, strict=True):
        file = Path(path).with_suffix("") / name.format(id)
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(colours(each.ids)).save(file)
        annotations.append({"image_id": id, "file_name": name.format(id), "segments_info": each.segments})
    Path(path).write_text(json.dumps({"annotations": annotations, **keys}))
    return str(path)


def write(folder, pairs):
    """The paths of the predictions and of the labels."""
    truth, predicted = zip(*pairs, strict=True)
    images = [{"id": id, "file_name": f"{id:03}.jpg", "site": "ab"[id % 2]} for id in range(len(pairs))]
    labels = write_side(Path(folder, "gt.json"), truth, images=images, categories=CATEGORIES)
    return write_side(Path(folder, "pred.json"), predicted), labels


def edit(path, change):
    document = json.loads(Path(path).read_text())
    change(document)
    Path(path).write_text(json.dumps(document))


def as_array(each, void=255):
    """(H, W, 2). Instances are numbered from 1 within each class, and crowds are 0."""
    array, counts = np.zeros((*each.ids.shape, 2), np.int64), defaultdict(int)
    array[..., 0] = void
    for segment in each.segments:
        counts[segment["category_id"]] += 1
        number = 0 if segment["iscrowd"] else counts[segment["category_id"]]
        array[each.ids == segment["id"]] = segment["category_id"], number
    return array


def as_arrays(pairs):
    """The predictions and the labels."""
    return [np.stack([as_array(pair[side]) for pair in pairs]) for side in (1, 0)]


def merged(each):
    """With one segment for each class of stuff, apart from crowds."""
    ids, first = each.ids.copy(), {}
    for segment in each.segments:
        if segment["category_id"] in STUFF and not segment["iscrowd"]:
            ids[ids == segment["id"]] = first.setdefault(segment["category_id"], segment["id"])
    classes = {segment["id"]: segment["category_id"] for segment in each.segments}
    return scene(ids, classes, [segment["id"] for segment in each.segments if segment["iscrowd"]])


def brute_force(pairs):
    """For each class that counts: tp, fp, fn and the sum of IoU."""
    counts = defaultdict(lambda: {"tp": 0, "fp": 0, "fn": 0, "iou": 0.0})
    for truth, predicted in pairs:
        void, matched = truth.ids == 0, set()
        for true in (segment for segment in truth.segments if not segment["iscrowd"]):
            missed = True
            for found in (each for each in predicted.segments if each["category_id"] == true["category_id"]):
                ours, theirs = predicted.ids == found["id"], truth.ids == true["id"]
                iou = (ours & theirs).sum() / max(true["area"] + (ours & ~theirs & ~void).sum(), 1)
                if iou > 0.5:
                    counts[true["category_id"]]["tp"] += 1
                    counts[true["category_id"]]["iou"] += iou
                    matched.add(found["id"])
                    missed = False
            if missed:
                counts[true["category_id"]]["fn"] += 1
        crowds = {each["category_id"]: each["id"] for each in truth.segments if each["iscrowd"]}
        for found in (segment for segment in predicted.segments if segment["id"] not in matched):
            excused = void | (truth.ids == crowds.get(found["category_id"]))
            if excused[predicted.ids == found["id"]].mean() <= 0.5:
                counts[found["category_id"]]["fp"] += 1
    return dict(counts)


def qualities(tp, fp, fn, iou):
    return {
        "pq": iou / (tp + fp / 2 + fn / 2),
        "sq": iou / tp if tp else 0,
        "rq": tp / (tp + fp / 2 + fn / 2),
    }


def expected_metrics(pairs):
    classes = {id: qualities(**counts) for id, counts in brute_force(pairs).items()}
    metrics = {}
    for suffix, ids in (("", THINGS + STUFF), ("_things", THINGS), ("_stuff", STUFF)):
        for name in ("pq", "sq", "rq"):
            values = [classes[id][name] for id in ids if id in classes]
            metrics[name + suffix] = sum(values) / len(values) if values else None
    return metrics


def assert_right(result, pairs):
    assert result.metrics == pytest.approx(expected_metrics(pairs), abs=1e-12)
    expected = brute_force(pairs)
    rows = {row["id"]: row for row in result.per_class if row["pq"] is not None}
    assert rows.keys() == expected.keys()
    for id, counts in expected.items():
        figures = qualities(**counts) | {key: counts[key] for key in ("tp", "fp", "fn")}
        assert {key: rows[id][key] for key in figures} == pytest.approx(figures, abs=1e-12)
