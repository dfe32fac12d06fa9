"""Suppress BOXES.npy at IoU 0.5: image by image if it is (B, N, 5), with the R-tree if it is one scene.

A scene of (N, 6) holds rotated boxes.
"""

import json
import sys

import numpy as np
import powerboxes

detections = np.load(sys.argv[1])
suppress = powerboxes.nms if detections.ndim == 3 else powerboxes.rtree_nms
suppress = powerboxes.rtree_rotated_nms if detections.shape[-1] == 6 else suppress
kept = 0
for image in detections.reshape(-1, *detections.shape[-2:]):
    kept += len(suppress(image[:, :-1].astype(np.float64), image[:, -1].astype(np.float64), 0.5, 0.0))
print(json.dumps({"kept": kept}))
