"""Accuracy of FILE.parquet's predictions, in all and for each value of COLUMN."""

import json
import sys

import pandas as pd

path, column = sys.argv[1:]
table = pd.read_parquet(path)
right = table["label"] == table["prediction"]
shares = right.groupby(table[column]).mean()
print(json.dumps({"top1": right.mean()} | {f"top1@{column}:{key}": own for key, own in shares.items()}))
