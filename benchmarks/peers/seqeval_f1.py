"""Score PREDICTED.conll against GOLD.conll with seqeval."""

import json
import sys

from seqeval.metrics import f1_score


def read_tags(path: str) -> list[list[str]]:
    with open(path, encoding="utf-8") as file:
        blocks = file.read().strip().split("\n\n")
    return [[line.rsplit("\t", 1)[1] for line in block.split("\n")] for block in blocks]


print(json.dumps({"f1": f1_score(read_tags(sys.argv[2]), read_tags(sys.argv[1]))}))
