"""Score PREDICTED.conll against GOLD.conll with seqeval."""

import json
import sys

from seqeval.metrics import classification_report


def read_tags(path: str) -> list[list[str]]:
    with open(path, encoding="utf-8") as file:
        blocks = file.read().strip().split("\n\n")
    return [[line.rsplit("\t", 1)[1] for line in block.split("\n")] for block in blocks]


report = classification_report(read_tags(sys.argv[2]), read_tags(sys.argv[1]), output_dict=True)
micro = report["micro avg"]
figures = {"precision": micro["precision"], "recall": micro["recall"], "f1": micro["f1-score"]}
print(json.dumps(figures | {"macro_f1": report["macro avg"]["f1-score"], "gold": int(micro["support"])}))
