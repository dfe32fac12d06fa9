"""The AUROC and the average precision of FILE.parquet's `score` against its `label`."""

import json
import sys

import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

table = pd.read_parquet(sys.argv[1])
pair = table["label"], table["score"]
print(json.dumps({"auroc": roc_auc_score(*pair), "average_precision": average_precision_score(*pair)}))
