"""Score PREDICTED.jsonl against GOLD.jsonl with nervaluate. Its ends are inclusive."""

import json
import sys

from nervaluate import Evaluator


def read_spans(path: str) -> list[list[dict]]:
    documents = []
    with open(path, encoding="utf-8") as file:
        for record in map(json.loads, file):
            spans = record.get("label") or [
                (s["start"], s["end"], s["label"]) for s in record.get("spans", ())
            ]
            documents.append(
                [{"start": start, "end": end - 1, "label": label} for start, end, label in spans]
            )
    return documents


predicted, gold = map(read_spans, sys.argv[1:3])
types = sorted({span["label"] for spans in gold for span in spans})
overall = Evaluator(gold, predicted, tags=types, loader="dict").evaluate()["overall"]
names = {"partial_f1": "partial", "boundary_f1": "exact", "type_f1": "ent_type"}
print(json.dumps({ours: overall[theirs].f1 for ours, theirs in names.items()}))
