"""A spoilt file of any format gives a result or is refused. EVALCLI_TEST_DAMAGE sets how many are tried."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evalcli
from tests.classifier import IDS, LABEL_NAMES, LABELS, LOGITS, NAMES, PROBS, Saver, frame, wide
from tests.damage import damaged_copies

COPIES = int(os.environ.get("EVALCLI_TEST_DAMAGE", 60))
SCORES, TRUTH = LOGITS[:6], LABELS[:6]
TABLE = frame(id=IDS[:6], logits=SCORES.round(1), label=LABEL_NAMES[:6]).astype({"label": "category"})
WIDE = wide([f"prob_{name}" for name in NAMES], PROBS[:6].round(2), id=IDS[:6], label=TRUTH)
SYNTAX = b"\0\t\n\r \"',;.:-[]{}#&*\\e019\xff"


def appended(save):
    file = io.BytesIO()
    np.save(file, SCORES[:2])
    np.save(file, np.asfortranarray(SCORES[2:]))
    return save.bytes(file.getvalue(), "npy")


def stream(save):
    table = pa.table(TABLE).replace_schema_metadata()
    with pa.ipc.new_stream(path := save.path("arrows"), table.schema) as writer:
        writer.write_table(table, 4)
    return path


def spark(save):
    vectors = [{"type": 0, "size": 12, "indices": [1, 4], "values": [0.4, 0.6]}] * 6
    fields = {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
    table = pa.table({"probability": pa.array(vectors, pa.struct(fields.items())), "label": TRUTH})
    pq.write_table(table, path := save.path("parquet"), compression="none")
    return path


def stored(save):
    np.savez(path := save.path("npz"), logits=SCORES, labels=TRUTH, ids=IDS[:6])
    return path


TABLES = {
    "npy": lambda save: save.array(SCORES),
    "appended npy": appended,
    "npz": stored,
    "compressed npz": lambda save: save.archive(logits=SCORES, labels=TRUTH),
    "safetensors": lambda save: save.safetensors(
        logits=("F32", [6, 12], SCORES.tobytes()), y=("I64", [6], TRUTH.tobytes())
    ),
    "Parquet": lambda save: save.table(TABLE, row_group_size=4),
    "plain Parquet": lambda save: save.table(
        TABLE, compression=None, use_dictionary=False, store_schema=False
    ),
    "Spark vectors": spark,
    "Feather": lambda save: save.table(TABLE, "feather"),
    "Arrow stream": stream,
    "CSV": lambda save: save.table(WIDE, "csv"),
    "CSV of lists": lambda save: save.table(TABLE, "csv"),
    "CSV without names": lambda save: save.table(WIDE.iloc[:, 2:], "csv", header=False),
    "gzipped TSV": lambda save: save.table(WIDE, "tsv.gz"),
    "UTF-16 CSV": lambda save: save.table(WIDE, "csv", sep=";", decimal=",", encoding="utf-16"),
    "JSON Lines": lambda save: save.table(TABLE, "jsonl"),
    "JSON records": lambda save: save.table(TABLE, "json", orient="records"),
    "JSON columns": lambda save: save.table(TABLE, "json"),
}
CLASS_FILES = {
    "txt": "\n".join(NAMES),
    "json": json.dumps({"id2label": dict(enumerate(NAMES))}),
    "yaml": "base: &b {x: 1}\n<<: *b\nnames:\n"
    + "".join(f"  {id}: {name}\n" for id, name in enumerate(NAMES)),
    "csv": "id,name\n" + "".join(f"{id},{name}\n" for id, name in enumerate(NAMES)),
}


def refusals(path, score):
    """Any other exception fails the test."""
    score()
    content, count = Path(path).read_bytes(), 0
    alphabet = SYNTAX if content.isascii() else bytes(range(256))
    for spoilt in damaged_copies(content, COPIES, alphabet):
        Path(path).write_bytes(spoilt)
        try:
            score()
        except evalcli.InputError:
            count += 1
    return count


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TABLES)
def test_table(tmp_path, name):
    path = TABLES[name](Saver(tmp_path))
    labels = TRUTH if "npy" in name or "without" in name else None
    assert refusals(path, lambda: evalcli.accuracy(path, labels, classes=NAMES)) > COPIES / 5


@pytest.mark.parametrize("ending", CLASS_FILES)
def test_class_names(tmp_path, ending):
    path = Saver(tmp_path).text(CLASS_FILES[ending], ending)
    assert refusals(path, lambda: evalcli.accuracy(SCORES, TRUTH, classes=path)) > COPIES / 5
