import gzip
import io
import json
import os
import subprocess
import sys

import pytest

from tests.conftest import EVALCLI, ROOT
from tests.engine.conftest import cli  # noqa: F401

SAMPLES = ROOT / "sample_data"
JOBS = [
    ("accuracy", "classification/predictions.parquet"),
    ("accuracy", "classification/scores.npy", "--labels", SAMPLES / "classification/labels.npy"),
    ("accuracy", "fraud/test.csv", "--positive-class", "fraud"),
    ("span-f1", "tagging/tagged.conll"),
    ("span-f1", "tagging/pipeline.jsonl", "--labels", SAMPLES / "tagging/annotated.jsonl"),
    ("mean-ap", "detection/results.json", "--labels", SAMPLES / "detection/truth.json"),
    ("nms", "detection/detections.parquet"),
]


@pytest.fixture
def pipe(monkeypatch):
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job[1])
def test_a_piped_file_gives_its_result(job, pipe, cli):  # noqa: F811
    command, name, *flags = job
    expected = json.loads(cli(command, SAMPLES / name, *flags, "--json", "-")[1])
    data = (SAMPLES / name).read_bytes()
    for content in (
        [data]
        if name.endswith(("parquet", "npy"))
        else [data, gzip.compress(data), data.decode().encode("utf-16")]
    ):
        pipe(content)
        found = json.loads(cli(command, "-", *flags, "--json", "-")[1])
        assert (found["metrics"], found["counts"]) == (expected["metrics"], expected["counts"])
        assert found["run"]["inputs"][0]["path"] == "-"


@pytest.mark.parametrize(
    ("data", "flags", "message"),
    [
        (b"", [], "standard input, which is empty"),
        (b"prediction,label\n1,1\n2,\n", [], "-, line 3"),
        (b"1\n", ["--labels", "-"], "Only one input"),
        (b"1\n", ["--classes", "-"], "cannot be standard input"),
        (b"1\n", ["--checkpoint", "kept"], "needs files"),
    ],
)
def test_what_is_refused(pipe, cli, data, flags, message):  # noqa: F811
    pipe(data)
    code, _, err = cli("accuracy", "-", *flags)
    assert (code, message in err) == (2, True)


def test_a_real_pipe_leaves_nothing_behind(tmp_path):
    for arguments, expected in ((["accuracy", "-"], "0.5000"), (["inspect", "-"], "evalcli accuracy -")):
        environment = os.environ | {"TMPDIR": str(tmp_path)}
        out = subprocess.check_output(
            [*EVALCLI, *arguments], input="pred;label\n1;1\n0;1\n", text=True, env=environment
        )
        assert expected in out
        assert (str(tmp_path) in out, os.listdir(tmp_path)) == (False, [])


def test_a_piped_column_is_read_as_its_file_is(pipe, cli, tmp_path):  # noqa: F811
    (tmp_path / "p.csv").write_text("guess\ncat\ndog\ncat\n")
    pipe(b"animal\ncat\ndog\ncat\n")
    result = json.loads(cli("accuracy", tmp_path / "p.csv", "--labels", "-", "--json", "-")[1])
    assert (result["counts"]["total"], [doubt["name"] for doubt in result["doubts"]]) == (3, ["header"])


def test_an_output_never_replaces_the_file_behind_it(tmp_path):
    (path := tmp_path / "a.csv").write_text(text := "prediction,label\n1,1\n")
    with path.open() as file:
        done = subprocess.run([*EVALCLI, "accuracy", "-", "--output", path], stdin=file, capture_output=True)
    assert (done.returncode, path.read_text()) == (2, text)
