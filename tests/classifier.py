"""One classifier's output, to be saved in many ways. What it should score is counted here with NumPy."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd

NAMES = ["dog", "cat", "zebra", "bird", "ant", "NA", "None", "no", "007", "sea_lion", "hot-dog", "Owl"]
ROWS, CLASSES = 80, len(NAMES)

_rng = np.random.default_rng(1)
LABELS = np.r_[np.arange(CLASSES), _rng.integers(CLASSES, size=ROWS - CLASSES)]
LOGITS = (
    _rng.normal(size=(ROWS, CLASSES)).astype(np.float32) + 1.5 * np.eye(CLASSES, dtype=np.float32)[LABELS]
)
PROBS = np.exp(LOGITS) / np.exp(LOGITS).sum(1, keepdims=True)
RANKED = np.argsort(-LOGITS, axis=1)[:, :5]
PREDICTED = RANKED[:, 0]
LABEL_NAMES, PREDICTED_NAMES, RANKED_NAMES = (np.array(NAMES)[ids] for ids in (LABELS, PREDICTED, RANKED))
RANKED_PROBS = np.take_along_axis(PROBS, RANKED, 1)
IDS = np.array([f"img_{row:03}.jpg" for row in range(ROWS)])
SHUFFLE = _rng.permutation(ROWS)
EXPECTED = int((PREDICTED == LABELS).sum()), ROWS


def scored(result):
    return result.counts["correct_top1"], result.counts["total"]


def frame(**columns):
    """Matrices become list columns."""
    return pd.DataFrame(
        {name: cells.tolist() if np.ndim(cells) > 1 else cells for name, cells in columns.items()}
    )


def wide(names, values=PROBS, **others):
    return pd.concat([frame(**others), pd.DataFrame(values, columns=names)], axis=1)


class Saver:
    """Each method writes a new file and gives its path."""

    def __init__(self, folder):
        self.folder, self.numbers = Path(folder), itertools.count()

    def path(self, ending):
        return str(self.folder / f"file{next(self.numbers)}.{ending}")

    def table(self, table, ending="parquet", **options):
        path = self.path(ending)
        if ending.startswith(("csv", "tsv")):
            table.to_csv(path, **{"sep": "\t" if ending.startswith("tsv") else ",", **options})
        elif ending.startswith("jsonl"):
            table.to_json(path, orient="records", lines=True)
        else:
            getattr(table, f"to_{ending}")(path, **options)
        return path

    def array(self, array):
        np.save(path := self.path("npy"), array)
        return path

    def archive(self, **arrays):
        np.savez_compressed(path := self.path("npz"), **arrays)
        return path

    def bytes(self, content, ending):
        Path(path := self.path(ending)).write_bytes(content)
        return path

    def text(self, text, ending, encoding="utf-8"):
        return self.bytes(text.encode(encoding), ending)

    def json(self, value):
        return self.text(json.dumps(value, default=lambda array: array.tolist()), "json")

    def safetensors(self, **tensors):
        """Each tensor is its type's name, its shape and its bytes."""
        header, data = {"__metadata__": {"format": "pt"}}, b""
        for name, (dtype, shape, content) in tensors.items():
            header[name] = {
                "dtype": dtype,
                "shape": shape,
                "data_offsets": [len(data), len(data) + len(content)],
            }
            data += content
        text = json.dumps(header).encode()
        return self.bytes(len(text).to_bytes(8, "little") + text + data, "safetensors")
