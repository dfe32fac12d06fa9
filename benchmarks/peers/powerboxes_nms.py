"""Suppress BOXES.parquet at IoU 0.5: image by image, or with the R-tree if it is one scene.

Its columns are the image, the box, which may be rotated, and the score.
"""

import json
import sys

import numpy as np
import powerboxes
import pyarrow.parquet as pq

# Neither read_table nor to_numpy, which import pandas.
columns = pq.ParquetFile(sys.argv[1]).read().columns
images, *sides, scores = (np.from_dlpack(column.combine_chunks()) for column in columns)
boxes, scores = np.stack(sides, axis=1, dtype=np.float64), scores.astype(np.float64)
if (images[1:] < images[:-1]).any():
    order = np.argsort(images, kind="stable")
    images, boxes, scores = images[order], boxes[order], scores[order]
starts = np.flatnonzero(images[1:] != images[:-1]) + 1
suppress = powerboxes.nms if len(starts) else powerboxes.rtree_nms
suppress = powerboxes.rtree_rotated_nms if len(sides) == 5 else suppress
pairs = zip(np.split(boxes, starts), np.split(scores, starts), strict=True)
print(json.dumps({"kept": sum(len(suppress(*pair, 0.5, 0.0)) for pair in pairs)}))
