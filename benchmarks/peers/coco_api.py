"""LIBRARY TRUTH.json RESULTS.json IOU_TYPE: COCO's 12 figures, from a library with pycocotools' interface."""

import json
import os
import sys
from importlib import import_module

NAMES = "ap ap50 ap75 ap_small ap_medium ap_large ar1 ar10 ar100 ar_small ar_medium ar_large"

name, truth_path, results_path, iou_type = sys.argv[1:]
library = import_module(name.replace("-", "_"))
answer = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # the libraries print their own summary

truth = library.COCO(truth_path)
evaluation = library.COCOeval(truth, truth.loadRes(results_path), iou_type)
evaluation.evaluate()
evaluation.accumulate()
evaluation.summarize()
with answer:
    json.dump(dict(zip(NAMES.split(), map(float, evaluation.stats), strict=False)), answer)
