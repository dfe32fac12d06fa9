"""Seeded documents with nested entities, each tool's way to save them, and their scores by other means."""

import json
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from nervaluate import Evaluator

TYPES = ["PER", "LOC", "ORG"]
WORDS = [
    "Ann",
    "met",
    "José",
    "in",
    "Zürich",
    "😀",
    "“so”",
    "2020",
    '"a,b"',
    "<b>",
    "New\nYork",
    "x\u2028y",
    "[1]",
    "\\",
]
SCHEMES = {"partial": "partial", "boundary": "exact", "type": "ent_type"}  # ours, and nervaluate's


class Document(NamedTuple):
    id: int
    text: str
    spans: list  # of (start, end, type)


def corpus(seed=0, count=30, model=0):
    """The true documents and the predicted ones. Spans are whole words, and nest, overlap and repeat."""
    rng, noise = np.random.default_rng(seed), np.random.default_rng([seed, 1 + model])
    gold, predicted = [], []
    for index in range(count):
        words = [*map(str, rng.choice(WORDS, rng.integers(3, 12))), f"n{index}"]
        edges = np.cumsum([0, *(len(word) + 1 for word in words)]).tolist()

        def spans(rng, most, edges=edges):
            firsts = rng.integers(len(edges) - 1, size=rng.integers(most)).tolist()
            lasts = (min(first + int(rng.integers(1, 4)), len(edges) - 1) for first in firsts)
            return [
                (edges[a], edges[b] - 1, str(rng.choice(TYPES))) for a, b in zip(firsts, lasts, strict=True)
            ]

        true = spans(rng, 5)
        kept = [
            (*span[:2], span[2] if noise.random() < 0.8 else "ORG") for span in true if noise.random() < 0.8
        ]
        gold.append(Document(7 * index + 1, " ".join(words), true))
        predicted.append(gold[-1]._replace(spans=spans(noise, 3) + kept))
    return gold, predicted


def exact_counts(gold, predicted):
    pairs = [(set(true.spans), set(found.spans)) for true, found in zip(gold, predicted, strict=True)]
    return tuple(map(sum, zip(*((len(a), len(b), len(a & b)) for a, b in pairs), strict=True)))


def string_counts(gold, predicted, distinct=set):
    sides = (
        [Counter((each.text[a:b], kind) for a, b, kind in distinct(each.spans)) for each in side]
        for side in (gold, predicted)
    )
    return tuple(
        map(
            sum,
            zip(*((a.total(), b.total(), (a & b).total()) for a, b in zip(*sides, strict=True)), strict=True),
        )
    )


def counts(result):
    return tuple(result.counts[name] for name in ("gold", "predicted", "correct"))


def by_nervaluate(gold, predicted):
    """From each document's spans. Its ends are inclusive."""
    sides = [
        [[{"start": a, "end": b - 1, "label": kind} for a, b, kind in sorted(set(spans))] for spans in side]
        for side in (gold, predicted)
    ]
    types = sorted({span["label"] for side in sides for spans in side for span in spans})
    return Evaluator(*sides, tags=types, loader="dict").evaluate()


def objects(each, start="start", end="end", label="label", text=None):
    return [
        {start: a, end: b, label: kind} | ({text: each.text[a:b]} if text else {})
        for a, b, kind in each.spans
    ]


def results(each):
    values = [own | {"labels": [own["labels"]]} for own in objects(each, label="labels", text="text")]
    choice = {"type": "choices", "value": {"choices": ["fine"]}}
    return [
        choice,
        *({"type": "labels", "value": value} for value in values),
        {"type": "relation", "from_id": "a"},
    ]


def task(each, key="annotations"):
    return {
        "id": each.id,
        "data": {"story": each.text},
        key: [{"was_cancelled": False, "result": results(each)}],
    }


RECORDS = {
    "objects": lambda each: {"id": each.id, "text": each.text, "entities": objects(each)},
    "without text": lambda each: {"id": each.id, "spans": objects(each, label="type")},
    "side by side": lambda each: (
        {"id": each.id, "text": each.text}
        | {key: [span[at] for span in each.spans] for at, key in enumerate(["starts", "ends", "labels"])}
    ),
    "spacy": lambda each: (
        {"text": each.text, "ents": objects(each), "sents": [{"start": 0, "end": len(each.text)}]}
        | {"tokens": [{"id": 0, "start": 0, "end": 1, "tag": "NN"}]}
    ),
    "prodigy": lambda each: (
        {"text": each.text, "_input_hash": -each.id, "answer": "accept"}
        | {"relations": [{"head_span": {"start": 0, "end": 1, "label": "PER"}}]}
        | ({"spans": [own | {"type": "span"} for own in objects(each, text="text")]} if each.spans else {})
    ),
    "doccano": lambda each: {"id": each.id, "data": each.text, "label": each.spans, "Comments": []},
    "doccano relations": lambda each: (
        {"id": each.id, "text": each.text, "relations": []}
        | {"entities": objects(each, "start_offset", "end_offset")}
    ),
    "doccano 1.0": lambda each: (
        {"doc_id": each.id, "text": each.text, "username": "root"}
        | {"annotations": [own | {"user": 1} for own in objects(each, "start_offset", "end_offset")]}
    ),
    "label studio": task,
    "label studio min": lambda each: (
        {"id": each.id, "text": each.text, "annotator": 1}
        | {"label": [own["value"] for own in results(each)[1:-1]]}
    ),
    "text first": lambda each: {
        "text": each.text,
        "ents": [(each.text[a:b], a, b, kind) for a, b, kind in each.spans],
    },
    "text last": lambda each: {
        "text": each.text,
        "ents": [(a, b, kind, each.text[a:b], 0.5) for a, b, kind in each.spans],
    },
    "training pairs": lambda each: (each.text, {"entities": each.spans}),
    "bare pairs": lambda each: (each.text, each.spans),
    "pipeline": lambda each: [
        own | {"score": 0.5} for own in objects(each, label="entity_group", text="word")
    ],
}


def json_lines(path, records):
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), "utf-8")
    return path


def brat(folder, documents, with_text=True):
    folder.mkdir()
    for each in documents:
        mentions = [" ".join(each.text[a:b].split("\n")) for a, b, _ in each.spans]
        lines = [f"T{at}\t{kind} {a} {b}\t{mentions[at]}\n" for at, (a, b, kind) in enumerate(each.spans)]
        (folder / f"{each.id}.ann").write_text("".join(lines[::-1]), "utf-8")
        if with_text:
            (folder / f"{each.id}.txt").write_bytes(each.text.encode())
    return folder


def entity_rows(documents):
    """A row for each entity, in no order. A document without any has none."""
    rows = [{"doc_id": each.id, **own} for each in documents for own in objects(each, text="text")]
    return pd.DataFrame(rows).sample(frac=1, random_state=0)


def save(path, documents, layout, container):
    records = list(map(RECORDS[layout], documents))
    if container == "memory":
        return records
    path = path.with_suffix(f".{container}")
    if container == "jsonl":
        return json_lines(path, records)
    if container == "json":
        path.write_text(json.dumps(records, indent=1))
    elif container == "csv":
        pd.DataFrame(records).to_csv(path, index=False)
    else:
        pq.write_table(pa.Table.from_pandas(pd.DataFrame(records)), path)
    return path
