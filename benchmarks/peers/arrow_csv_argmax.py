"""Top-1 accuracy of FILE.csv, whose columns are the label and a score for each class."""

import json
import sys

import numpy as np
import pyarrow.csv

right = total = 0
for batch in pyarrow.csv.read_csv(sys.argv[1]).to_batches():
    labels, *scores = map(np.from_dlpack, batch.columns)  # to_numpy would import pandas
    right += int(np.count_nonzero(np.argmax(scores, axis=0) == labels))
    total += len(labels)
print(json.dumps({"top1": right / total}))
