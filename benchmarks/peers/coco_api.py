"""LIBRARY TRUTH.json RESULTS.json KIND: the usual figures, from a library with pycocotools' interface."""

import json
import os
import sys
from importlib import import_module

BOXES = "ap ap50 ap75 ap_small ap_medium ap_large ar1 ar10 ar100 ar_small ar_medium ar_large"
NAMES = {
    "bbox": BOXES,
    "segm": BOXES,
    "keypoints": "ap ap50 ap75 ap_medium ap_large ar20 ar50 ar75 ar_medium ar_large",
    "lvis": "ap ap50 ap75 ap_small ap_medium ap_large ap_rare ap_common ap_frequent ar300",
}

name, truth_path, results_path, kind = sys.argv[1:]
library = import_module(name.replace("-", "_"))
answer = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # the libraries print their own summary

truth = library.COCO(truth_path)
iou_type, options = ("bbox", {"lvis_style": True}) if kind == "lvis" else (kind, {})
evaluation = library.COCOeval(truth, truth.loadRes(results_path), iou_type, **options)
evaluation.evaluate()
evaluation.accumulate()
evaluation.summarize()
with answer:
    json.dump(dict(zip(NAMES[kind].split(), map(float, evaluation.stats), strict=False)), answer)
