"""TIDE and score thresholds, written plainly for COCO's dicts."""

import contextlib
import copy
import io
from collections import Counter

import hotcoco
import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

TYPES = ["class", "location", "both", "duplicate", "background", "missed"]


def loaded(truth):
    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO()
        labels.dataset = copy.deepcopy(truth)
        labels.createIndex()
    return labels


def judged(truth, results, masks=False):
    """The best 100 detections of each image, each with `hit` or an `error`; and the missed objects."""
    labels, detections, missed = loaded(truth), [], []
    for image in truth["images"]:
        own = [each | {"index": at} for at, each in enumerate(results) if each["image_id"] == image["id"]]
        own = sorted(own, key=lambda each: -each["score"])[:100]
        everything = [each for each in truth["annotations"] if each["image_id"] == image["id"]]
        shapes = [labels.annToRLE(each) if masks else each["bbox"] for each in everything]
        crowds = [each.get("iscrowd", 0) for each in everything]
        taken, aimed = set(), set()
        for each in own:
            shape = each["segmentation"] if masks else each["bbox"]
            ious = coco_mask.iou([shape], shapes, crowds)[0] if shapes else []
            same = [other["category_id"] == each["category_id"] for other in everything]
            each["excused"] = any(crowds[at] and same[at] and iou > 0.5 for at, iou in enumerate(ious))
            pairs = sorted(
                ((iou, at) for at, iou in enumerate(ious) if not crowds[at]), key=lambda pair: -pair[0]
            )
            each["same"] = [pair for pair in pairs if same[pair[1]]]
            each["other"] = [pair for pair in pairs if not same[pair[1]]]
            free = [at for iou, at in each["same"] if iou >= 0.5 and at not in taken]
            each["hit"] = bool(free)
            taken.update(free[:1])
        for each in (each for each in own if not each["hit"]):
            (same, near), (other, across) = ([*each[key], (0, None)][0] for key in ("same", "other"))
            if 0.1 <= same <= 0.5:
                each["error"], target = "location", near
            elif other >= 0.5:
                each["error"], target = "class", across
            else:
                each["error"] = "duplicate" if same >= 0.5 else "background" if other <= 0.1 else "both"
                continue
            if target not in taken | aimed:
                each["fixed_class"] = everything[target]["category_id"]
            aimed.add(target)
        detections += own
        missed += [each for at, each in enumerate(everything) if not crowds[at] and at not in taken | aimed]
    return detections, missed


def tide(truth, results, masks=False):
    """Each type's count, and the gain from fixing it and scoring again."""
    detections, missed = judged(truth, results, masks)
    objects = Counter(each["category_id"] for each in truth["annotations"] if not each.get("iscrowd"))

    def mean_ap(fixed):
        entries = []
        for each in sorted(detections, key=lambda each: (-each["score"], each["image_id"], each["index"])):
            if each["hit"]:
                entries.append((each["category_id"], True))
            elif each["error"] == fixed:
                entries += [(each["fixed_class"], True)] if "fixed_class" in each else []
            elif not each["excused"]:
                entries.append((each["category_id"], False))
        wanted = objects - Counter(each["category_id"] for each in missed if fixed == "missed")
        aps = [_ap([hit for own, hit in entries if own == key], count) for key, count in wanted.items()]
        return sum(aps) / len(aps) if aps else None

    counts = Counter(each["error"] for each in detections if not each["hit"]) + Counter(missed=len(missed))
    before, after = mean_ap(None), map(mean_ap, TYPES)
    gains = [None if each is None else max(each - before, 0) for each in after]
    return [counts[kind] for kind in TYPES], gains


def _ap(hits, objects):
    found = np.cumsum(hits)
    precision, recall = found / np.arange(1, len(hits) + 1), found / objects
    return np.mean([precision[recall >= level].max(initial=0) for level in np.linspace(0, 1, 101)])


def hotcoco_cells(truth_file, results_file, threshold, iou_type="bbox"):
    labels = hotcoco.COCO(str(truth_file))
    evaluation = hotcoco.COCOeval(labels, labels.loadRes(str(results_file)), iou_type)
    found = evaluation.confusion_matrix(iou_thr=0.5, min_score=threshold)
    ids, matrix = [*found["cat_ids"], None], np.asarray(found["matrix"])
    return {
        (ids[true], ids[predicted]): int(matrix[true, predicted]) for true, predicted in np.argwhere(matrix)
    }


def coco_matches(truth, results, iou_type="bbox"):
    """By pycocotools at an IoU of 0.5: {place among the results: (verdict, the object's id or 0)}."""
    labels = loaded(truth)
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(labels, labels.loadRes(copy.deepcopy(results)), iou_type)
        evaluation.evaluate()
    matches = dict.fromkeys(range(len(results)), ("capped", 0))
    for each in (each for each in evaluation.evalImgs if each and each["aRng"] == [0, 1e10]):
        for key, partner, ignored in zip(
            each["dtIds"], each["dtMatches"][0], each["dtIgnore"][0], strict=True
        ):
            verdict = "ignored" if ignored else "true_positive" if partner else "false_positive"
            matches[key - 1] = verdict, int(partner)
    return matches


def operating_points(truth, results, category=None):
    """For each distinct score, highest first: the threshold, hits, detections kept and objects."""
    matches = coco_matches(truth, results)
    own = [
        (each["score"], matches[at][0] == "true_positive")
        for at, each in enumerate(results)
        if category in (None, each["category_id"]) and matches[at][0].endswith("positive")
    ]
    objects = sum(
        not each["iscrowd"] and category in (None, each["category_id"]) for each in truth["annotations"]
    )
    points = []
    for threshold in sorted({score for score, _ in own}, reverse=True):
        kept = [hit for score, hit in own if score >= threshold]
        points.append((threshold, sum(kept), len(kept), objects))
    return points or [(np.inf, 0, 0, objects)]
