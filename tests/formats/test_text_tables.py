"""CSV and JSON, as programs, spreadsheets and Windows save them."""

import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest

import evalcli
from evalcli.formats.opening import open_table
from evalcli.formats.text import table as text_table
from tests.classifier import (
    EXPECTED,
    IDS,
    LABEL_NAMES,
    LABELS,
    LOGITS,
    NAMES,
    PREDICTED,
    PREDICTED_NAMES,
    RANKED_NAMES,
    RANKED_PROBS,
    SHUFFLE,
    Saver,
    frame,
    scored,
    wide,
)

TABLE = wide([f"prob_{name}" for name in NAMES], id=IDS, label=LABEL_NAMES)
HEADER, BODY = TABLE.to_csv(index=False).split("\n", 1)
CSV = f"{HEADER}\n{BODY}"
COMMAS = "," * HEADER.count(",")
RECORDS = json.loads(frame(id=IDS, logits=LOGITS, label=LABELS).to_json(orient="records"))
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.fixture
def save(tmp_path):
    return Saver(tmp_path)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(text_table, "BLOCK_BYTES", 1 << 12)


def read(path):
    table = open_table(path)
    return {name: column.tolist() for name, column in table.read(list(table.fields)).items()}


SPREADSHEETS = {
    "semicolons": TABLE.to_csv(sep=";"),
    "decimal commas": TABLE.to_csv(sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(decimal=","),
    "tabs": TABLE.to_csv(sep="\t"),
    "all quoted": TABLE.to_csv(quoting=1),
    "sep line": "sep=;\n" + TABLE.to_csv(sep=";"),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "title": f"Validation run 3{COMMAS}\n{COMMAS}\n{CSV}",
    "bare title": f"Validation run 3\n\n{CSV}",
    "comments": f"# model: a, b\n# seed: 1\n{CSV}",
    "empty rows": CSV.replace("\nimg_04", f"\n{COMMAS}\n\nimg_04") + f"{COMMAS}\n\n",
    "empty columns": CSV.replace("\n", ",,\n"),
    "other case and spaces": HEADER.replace("id,label", " ID , Label ").replace("prob_", "Prob ")
    + "\n"
    + BODY,
    "padded cells": CSV.replace(",", ", "),
    "appended with headers": CSV.replace("\nimg_040", f"\n{HEADER}\nimg_040"),
    "no last newline": CSV.rstrip(),
}


@pytest.mark.parametrize("name", SPREADSHEETS)
def test_csv_from_a_spreadsheet(save, name):
    result = evalcli.accuracy(save.text(SPREADSHEETS[name], "csv"))
    assert scored(result) == EXPECTED
    assert [row["name"] for row in result.per_class] == NAMES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("ending", "text"),
    [("csv", CSV), ("jsonl", LINES), ("json", json.dumps(RECORDS, indent=1))],
    ids=range(3),
)
def test_windows_encodings_and_gzip(save, ending, text, encoding, packed):
    content = text.replace("\n", "\r\n").encode(encoding)
    path = save.bytes(gzip.compress(content), f"{ending}.gz") if packed else save.bytes(content, ending)
    assert scored(evalcli.accuracy(path)) == EXPECTED


def test_text_stays_as_typed(save):
    texts = ["NA", "None", "no", "007", "null", "1e3", "true", "2024-01-01"]
    assert read(save.text("label,n\n" + "".join(f"{text},1\n" for text in texts), "csv"))["label"] == texts
    assert read(save.json([{"label": text} for text in texts]))["label"] == texts
    assert read(save.text("a,b,c\n007,NA,2024-01-01\n1,NA,2024-01-02\n", "csv")) == {
        "a": ["007", "1"],
        "b": ["NA", "NA"],
        "c": ["2024-01-01", "2024-01-02"],
    }


def test_a_type_is_settled_by_the_whole_file(save):
    values = [*range(2000), 0.5]
    assert read(save.text("x,y\n" + "".join(f"{value},{value}\n" for value in values) + "1,a\n", "csv")) == {
        "x": [*values, 1],
        "y": [*map(str, values), "a"],
    }
    rows = [{"x": value} for value in values] + [{"x": -np.inf, "y": [{"z": "a"}]}]
    assert read(save.text("\n".join(map(json.dumps, rows)), "jsonl")) == {
        "x": [*values, -np.inf],
        "y.z": [[]] * len(values) + [["a"]],
    }


@pytest.mark.parametrize(
    "cell",
    [
        "[1.5, -2.0]",
        "[ 1.5 -2. ]",
        "(1.5, -2)",
        "tensor([ 1.5000, -2.0000])",
        "[np.float32(1.5), np.float32(-2)]",
    ],
)
def test_printed_arrays(save, cell):
    assert read(save.text(f'id,logits\n0,"{cell}"\n', "csv"))["logits"] == [[1.5, -2]]


def savetxt(array, **options):
    np.savetxt(text := io.StringIO(), array, **options)
    return text.getvalue()


@pytest.mark.parametrize("ending", ["csv", "txt"])
@pytest.mark.parametrize(
    ("predictions", "labels"),
    [
        (savetxt(LOGITS), savetxt(LABELS)),
        (savetxt(LOGITS, delimiter=",", header="logits"), savetxt(LABELS, fmt="%d", header="label")),
        (pd.DataFrame(LOGITS).to_csv(header=False), pd.Series(LABELS).to_csv(header=False)),
        (pd.DataFrame(LOGITS).to_csv(index=False), pd.Series(LABELS).to_csv(index=False)),
        ("\n".join(PREDICTED_NAMES), "\n".join(LABEL_NAMES)),
        (frame(id=IDS, pred=PREDICTED).to_csv(), "".join(f"{IDS[row]} {LABELS[row]}\n" for row in SHUFFLE)),
        (
            frame(id=IDS, p=PREDICTED_NAMES).to_csv(index=False),
            "".join(f"{IDS[row]},{LABEL_NAMES[row]}\n" for row in SHUFFLE),
        ),
    ],
    ids=[
        "savetxt",
        "savetxt headers",
        "indexes",
        "numbered columns",
        "names",
        "image list",
        "images and names",
    ],
)
def test_files_without_column_names(save, predictions, labels, ending):
    column = {"prediction": "p"} if predictions.startswith("id,p\n") else {}
    result = evalcli.accuracy(save.text(predictions, ending), save.text(labels, ending), column=column)
    assert scored(result) == EXPECTED


def test_two_first_lines_of_0_get_a_warning(save):
    files = (save.table(pd.Series(values), "csv", index=False) for values in (PREDICTED, LABELS))
    assert "If pandas wrote it as a header" in evalcli.accuracy(*files).warnings[0]


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_every_json_layout_of_pandas(save, orient):
    assert scored(evalcli.accuracy(save.table(TABLE, "json", orient=orient))) == EXPECTED


BY_ID = {IDS[row]: LABELS[row] for row in SHUFFLE}
PIPELINE = [
    [{"label": name, "score": score} for name, score in zip(*row, strict=True)]
    for row in zip(RANKED_NAMES, RANKED_PROBS, strict=True)
]
DOCUMENTS = {
    "lists": (LOGITS, LABELS),
    "columns with notes": ({"model": "b", "logits": LOGITS, "labels": LABEL_NAMES, "classes": NAMES},),
    "records with notes": ({"model": "b", "shape": [1, 2], "results": RECORDS},),
    "classes by id": (dict(zip(IDS, PREDICTED, strict=True)), BY_ID),
    "scores by id": (dict(zip(IDS, LOGITS, strict=True)), BY_ID),
    "records by id": ({id: {"pred": row} for id, row in zip(IDS, PREDICTED, strict=True)}, BY_ID),
    "a pipeline's output": (PIPELINE, LABEL_NAMES),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_json_documents(save, name):
    assert scored(evalcli.accuracy(*map(save.json, DOCUMENTS[name]))) == EXPECTED


@pytest.mark.parametrize(
    ("ending", "content", "message"),
    [
        ("csv", CSV.replace("img_050.jpg", "img,050").encode(), "line 52: found 15 cells.*expected 14"),
        (
            "csv",
            CSV.replace("img_050", "café").encode("cp1252"),
            "line 52: byte 0xe9.*Save the file as UTF-8",
        ),
        ("csv", b"label,label,pred\n1,1,1\n", "two columns are named 'label'"),
        ("csv", f'label,logits\n1,"{np.zeros(2000)}"\n'.encode(), "line 2: .*abbreviated"),
        ("csv", b"\xd0\xcf\x11\xe0 workbook", "Excel workbook"),
        ("jsonl", LINES.replace('"img_050.jpg"', "img").encode(), "line 51: not valid JSON"),
        ("jsonl", LINES.encode() + b"3\n", "line 81: found 3; expected an object"),
        ("json", json.dumps(RECORDS).encode()[:-1], "truncated"),
        ("json", b"[" * 100_000, "nested more than 64"),
    ],
    ids=range(9),
)
def test_a_fault_is_named(save, ending, content, message):
    with pytest.raises(evalcli.InputError, match=message):
        evalcli.accuracy(save.bytes(content, ending))
