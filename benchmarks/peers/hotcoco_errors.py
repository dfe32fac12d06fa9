"""TRUTH.json RESULTS.json: what `mean-ap --errors` gives, from hotcoco. It prints AP."""

import json
import os
import sys

import hotcoco

answer = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # it prints its own summary

truth = hotcoco.COCO(sys.argv[1])
evaluation = hotcoco.COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
evaluation.evaluate()
evaluation.accumulate()
evaluation.summarize()
evaluation.tide_errors(0.5, 0.1)
evaluation.confusion_matrix(iou_thr=0.5, min_score=0.25)
with answer:
    json.dump({"ap": float(evaluation.stats[0])}, answer)
