"""Parquet and Arrow IPC, and folders of them."""

import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evalcli
from evalcli.formats.arrow import parquet
from evalcli.formats.opening import open_table
from evalcli.formats.table import Plan
from tests.classifier import (
    CLASSES,
    EXPECTED,
    IDS,
    LABEL_NAMES,
    LABELS,
    LOGITS,
    NAMES,
    ROWS,
    SHUFFLE,
    Saver,
    frame,
    scored,
    wide,
)

PLACES = LOGITS.argsort(1).argsort(1)  # small integers that rank as the logits do


@pytest.fixture
def save(tmp_path):
    return Saver(tmp_path)


def write(save, table, ending="parquet", rows=17):
    path = save.path(ending)
    if ending == "parquet":
        try:
            pq.write_table(table, path, row_group_size=rows)
        except pa.ArrowNotImplementedError as error:
            pytest.skip(f"this pyarrow cannot write it: {error}")
    else:
        with (pa.ipc.new_stream if ending == "arrows" else pa.ipc.new_file)(path, table.schema) as writer:
            writer.write_table(table, rows)
    return path


def lists(values, kind):
    return pa.array(values.tolist(), kind)


def tensors(values, shape, **options):
    storage = pa.FixedSizeListArray.from_arrays(values.ravel(), CLASSES)
    return pa.ExtensionArray.from_storage(
        pa.fixed_shape_tensor(storage.type.value_type, shape, **options), storage
    )


F4 = pa.float32()
SCORES = {
    **{
        kind.__name__: lists(LOGITS, kind(F4))
        for kind in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)
    },
    "fixed": lists(LOGITS, pa.list_(F4, CLASSES)),
    "fixed in a list": lists(LOGITS[:, None], pa.list_(pa.list_(F4, CLASSES))),
    "list in a fixed": lists(LOGITS[:, None], pa.list_(pa.large_list(F4), 1)),
    "fixed of 1 in a list": lists(LOGITS[..., None], pa.list_(pa.list_(F4, 1))),
    "tensor": tensors(LOGITS, [CLASSES]),
    "tensor with an axis of 1": tensors(LOGITS, [1, CLASSES]),
    "permuted tensor": tensors(LOGITS, [1, CLASSES], permutation=[1, 0]),
    "float16": pa.FixedSizeListArray.from_arrays(PLACES.astype("f2").ravel(), CLASSES),
    **{
        str(kind): lists(PLACES, pa.list_(kind)) for kind in (pa.int8(), pa.uint16(), pa.int32(), pa.uint64())
    },
    "decimal": pa.array([[Decimal(value) / 8 for value in row] for row in PLACES.tolist()]),
    "map": pa.array(
        [list(zip(NAMES, row, strict=True)) for row in LOGITS.tolist()], pa.map_(pa.string(), F4)
    ),
    "struct": pa.array([{f"field_{at}": value for at, value in enumerate(row)} for row in LOGITS.tolist()]),
}


@pytest.mark.parametrize("ending", ["parquet", "arrow", "arrows"])
@pytest.mark.parametrize("name", SCORES)
def test_every_type_of_scores(save, name, ending):
    path = write(save, pa.table({"logits": SCORES[name], "label": LABELS}), ending)
    ranked = False if "int" in name else None
    assert scored(evalcli.accuracy(path, classes=NAMES, ranked=ranked, batch_size=5)) == EXPECTED


TEXT = pa.array(LABEL_NAMES.tolist())
CODES = TEXT.dictionary_encode()
LABEL_TYPES = {
    "large text": TEXT.cast(pa.large_string()),
    "text view": TEXT.cast(pa.string_view()),
    "dictionary": pa.array(LABEL_NAMES[::-1].tolist()).dictionary_encode().take(np.arange(ROWS)[::-1]),
    "dictionary of views": pa.DictionaryArray.from_arrays(
        CODES.indices, CODES.dictionary.cast(pa.string_view())
    ),
    "decimal": pa.array(map(Decimal, LABELS.tolist()), pa.decimal128(20, 2)),
    "one-hot flags": lists(np.eye(CLASSES, dtype=bool)[LABELS], pa.list_(pa.bool_())),
}


@pytest.mark.parametrize("name", LABEL_TYPES)
def test_every_type_of_labels(save, name):
    path = write(save, pa.table({"logits": SCORES["fixed"], "label": LABEL_TYPES[name]}), "arrow")
    assert scored(evalcli.accuracy(path, classes=NAMES, batch_size=5)) == EXPECTED


@pytest.mark.parametrize("ending", ["parquet", "arrow", "arrows"])
@pytest.mark.parametrize("streamed", [False, True])
def test_any_range_of_rows(save, monkeypatch, ending, streamed):
    monkeypatch.setattr(parquet, "GROUP_BYTES", 0 if streamed else 1 << 20)
    monkeypatch.setattr(parquet, "MIN_BATCH_BYTES", 0)
    cells = [None if row % 7 == 0 else [{"x": row}] * (row % 3) for row in range(ROWS)]
    table = open_table(write(save, pa.table({"objects": cells}), ending))
    for start, stop in ((0, ROWS), (16, 18), (20, 71)):
        pieces = table.pieces(["objects.x"], Plan(64), start, stop)
        found = [row for piece in pieces for row in piece.load()["objects.x"].tolist()]
        assert found == [[cell["x"] for cell in row or ()] for row in cells[start:stop]]


@pytest.mark.parametrize(("start", "stop"), [(0, ROWS), (25, 61)])
def test_many_columns_are_decoded_in_turn(save, monkeypatch, start, stop):
    for name in ("GROUP_BYTES", "MOST_STREAMED"):
        monkeypatch.setattr(parquet, name, 0)
    table = open_table(write(save, pa.table(wide(NAMES, LOGITS, id=IDS)), rows=30))
    parts = [piece.load() for piece in list(table.pieces(["id", *NAMES], Plan(200), start, stop))]
    assert [id for part in parts for id in part["id"].tolist()] == IDS[start:stop].tolist()
    found = np.concatenate([np.stack([part[name] for name in NAMES], 1) for part in parts])
    assert np.array_equal(found, LOGITS[start:stop])


def test_a_null_row_of_scores_is_located(save):
    logits = pa.array([None if row == 33 else values for row, values in enumerate(LOGITS.tolist())])
    with pytest.raises(evalcli.InputError, match="row 33: expected 12 scores but found null"):
        evalcli.accuracy(write(save, pa.table({"logits": logits, "label": LABELS})))


def test_spoilt_size_statistics_do_not_abort(save):
    path = write(save, pa.table({"logits": [[0.1, 0.9]] * 3, "label": [0, 1, 1]}))
    content = Path(path).read_bytes()
    histogram = b"\x26\x06\x06"  # two 64-bit counts of repetition levels, each 3
    if histogram not in content:
        pytest.skip("this pyarrow writes no size statistics")
    with pytest.raises(evalcli.InputError, match="histogram"):  # one count, in as many bytes
        evalcli.accuracy(save.bytes(content.replace(histogram, b"\x16\x86\x00"), "parquet"))


def test_hugging_face_labels_are_matched_to_the_classes_by_name(save):
    features = {"info": {"features": {"label": {"_type": "ClassLabel", "names": NAMES[::-1]}}}}
    table = pa.table({"label": CLASSES - 1 - LABELS}, metadata={"huggingface": json.dumps(features)})
    result = evalcli.accuracy(LOGITS, write(save, table, "arrows"), classes=NAMES)
    assert scored(result) == EXPECTED
    assert "matched by name" in result.warnings[0]


@pytest.mark.parametrize("labels", [LABELS, LABEL_NAMES])
def test_a_folder_partitioned_by_its_labels(tmp_path, labels):
    frame(logits=LOGITS, label=labels).to_parquet(tmp_path, partition_cols=["label"], index=False)
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part.parquet.crc").write_bytes(b"crc")
    assert scored(evalcli.accuracy(tmp_path, classes=NAMES)) == EXPECTED


def test_the_files_of_a_folder_may_differ_in_type_and_be_empty(save):
    table = frame(logits=LOGITS, label=LABELS)
    for part in (table[:0], table[:30], table[30:].astype({"label": float})):
        save.table(part, index=False)
    assert scored(evalcli.accuracy(save.folder)) == EXPECTED
    save.table(table[["label"]])
    with pytest.raises(evalcli.InputError, match=r"file3.parquet has no column 'logits'"):
        evalcli.accuracy(save.folder)


def test_no_run_imports_pandas(save):
    table = frame(id=IDS, site=LABELS % 2, logits=LOGITS, label=LABEL_NAMES).astype({"label": "category"})
    runs = [[save.table(table, ending)] for ending in ("parquet", "feather", "csv", "jsonl")]
    runs.append(
        [
            save.table(wide(NAMES, site=IDS, url=IDS), "csv"),
            save.table(frame(url=IDS, y=LABELS).iloc[SHUFFLE]),
        ]
    )
    runs.append([save.text('{"site": 1, "label": 0, "pred": 0, "loss": NaN}\n' * 2, "jsonl")])
    script = f"""
import sys, evalcli
for files in {runs}:
    for output in {[save.path(ending) for ending in ("parquet", "csv", "jsonl")]}:
        evalcli.accuracy(*files, classes={NAMES}, by=["site"], output=output)
print("pyarrow" in sys.modules, "pandas" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True False\n"
