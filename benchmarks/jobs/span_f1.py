import json
from functools import partial
from pathlib import Path

import numpy as np
from harness import Job, Race, cached, peer

TOKENS = 2_000_000
SPANS = 1_000_000  # true ones, and about as many are predicted
TYPES = ("PER", "LOC", "ORG", "MISC")


def write_files(folder: Path, copies: int) -> None:
    """Sentences of 20 tokens on average, a sixth of them in entities, and a tagger that errs on 2%."""
    rng = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    vocabulary = np.array(
        ["".join(rng.choice(letters, size)) for size in rng.integers(1, 10, 20_000)], object
    )
    words = vocabulary[rng.integers(len(vocabulary), size=TOKENS)]
    last = rng.random(TOKENS) < 1 / 20

    # Runs of one to three tokens, each an entity or not. Tag 0 is O, and then come each type's B and I.
    sizes = rng.choice([1, 1, 1, 2, 2, 3], TOKENS)
    run = np.repeat(np.arange(TOKENS), sizes)[:TOKENS]
    kind = np.where(rng.random(TOKENS) < 1 / 6, rng.integers(len(TYPES), size=TOKENS), -1)[run]
    opens = (np.diff(run, prepend=-1) > 0) | np.roll(last, 1)
    gold = np.where(kind < 0, 0, 2 + 2 * kind - opens)
    names = np.array(["O", *(f"{prefix}-{name}" for name in TYPES for prefix in "BI")], object)
    predicted = np.where(rng.random(TOKENS) < 0.02, rng.integers(len(names), size=TOKENS), gold)

    endings = np.array(["\n", "\n\n"], object)[last.astype(int)]
    endings[-1] = "\n\n"
    for name, tags in (("gold", gold), ("predicted", predicted)):
        text = "".join(words + "\t" + names[tags] + endings)
        with open(folder / f"{name}.conll", "w") as file:
            for _ in range(copies):
                file.write(text)


def two_files(scale: int) -> Race:
    folder = cached(f"conll-{TOKENS}-x{scale}", lambda folder: write_files(folder, scale))
    predicted, gold = folder / "predicted.conll", folder / "gold.conll"
    return Race(["span-f1", predicted, "--labels", gold], peer("seqeval_f1", predicted, gold))


def write_spans(folder: Path, layout: str, copies: int) -> None:
    """Texts of 30 words with 5 true spans, some nested. A tenth each are lost, added, retyped and moved."""
    rng, count = np.random.default_rng(0), SPANS // 5
    words = np.array(
        ["".join(rng.choice(list("abcdefghijé"), size)) for size in rng.integers(1, 10, 20_000)], object
    )
    chosen = rng.integers(len(words), size=(count, 30))
    texts = list(map(" ".join, words[chosen].tolist()))
    edges = np.pad(np.array([len(word) + 1 for word in words])[chosen].cumsum(axis=1), [(0, 0), (1, 0)])
    first = rng.random((count, 26)).argsort(axis=1)[:, :6]
    last, kinds = first + rng.integers(1, 4, first.shape), rng.integers(len(TYPES), size=first.shape)
    lost, retyped, moved = rng.random((3, count, 6)) < 0.1
    lost[:, 5] = rng.random(count) < 0.5
    sides = {
        "gold": (last, kinds, np.broadcast_to(np.arange(6) == 5, first.shape)),
        "predicted": (last + moved, (kinds + retyped) % len(TYPES), lost),
    }
    for name, (stop, kind, absent) in sides.items():
        starts, ends = np.take_along_axis(edges, first, 1), np.take_along_axis(edges, stop, 1) - 1
        lines = []
        for text, own in zip(texts, np.stack([starts, ends, kind, absent], axis=2).tolist(), strict=True):
            spans = sorted((start, end, TYPES[label]) for start, end, label, gone in own if not gone)
            listed = [dict(zip(("start", "end", "label"), span, strict=True)) for span in spans]
            record = {"text": text} | ({"label": spans} if layout == "doccano" else {"spans": listed})
            lines.append(json.dumps(record, ensure_ascii=False)[1:])
        with open(folder / f"{name}.jsonl", "w", encoding="utf-8") as file:
            for copy in range(copies):
                file.writelines(f'{{"id": {copy * count + row}, {line}\n' for row, line in enumerate(lines))


def offsets(layout: str, scale: int) -> Race:
    folder = cached(f"spans-{SPANS}-{layout}-x{scale}", lambda folder: write_spans(folder, layout, scale))
    predicted, gold = folder / "predicted.jsonl", folder / "gold.jsonl"
    return Race(["span-f1", predicted, "--labels", gold, "--partial"], peer("nervaluate_f1", predicted, gold))


JOBS = [
    Job("span-f1", "seqeval's f1_score", 0.06, two_files),
    Job("span-f1-offsets", "nervaluate", 0.2, partial(offsets, "objects")),
    Job("span-f1-doccano", "nervaluate", 0.2, partial(offsets, "doccano")),
]
