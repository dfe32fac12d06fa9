import io
import json
import os
import signal
import subprocess

import numpy as np
import pytest

import evalcli
from evalcli.formats.writers.atomic import replacing
from tests.conftest import EVALCLI, ROOT
from tests.engine.conftest import cli, correct_rows, job  # noqa: F401
from tests.test_docs import blocks, run_script

pytestmark = pytest.mark.usefixtures("bucket")


def test_reports_and_a_baseline(bucket, job, cli):  # noqa: F811
    names = ["r.csv", "r.html", "r.json", "r.md", "r.npy", "r.xml"]
    flags = ["--csv", "--html", "--json", "--markdown", "--output", "--junit"]
    assert (
        cli(*job, *(f"{flag}={bucket.url}/out/{name}" for flag, name in zip(flags, names, strict=True)))[0]
        == 0
    )
    assert bucket.keys() == [f"out/{name}" for name in names]
    assert json.loads(bucket.get("out/r.json"))["counts"]["correct_top1"] == correct_rows().sum()
    assert np.array_equal(np.load(io.BytesIO(bucket.get("out/r.npy"))), correct_rows())
    np.save("scores.npy", -np.load("scores.npy"))
    assert cli(*job, "--baseline", f"{bucket.url}/out/r.json", "--max-drop", "top1=0.01")[0] == 3
    assert sorted(os.listdir()) == ["labels.npy", "scores.npy"]


def test_shards_and_merge(bucket, job, tmp_path):  # noqa: F811
    url = bucket.copy(tmp_path, "in")
    for part in (1, 2, 3):
        evalcli.accuracy(
            f"{url}/scores.npy",
            f"{url}/labels.npy",
            shard=f"{part}/3",
            save_state=f"{bucket.url}/states/{part}",
        )
    assert evalcli.merge(f"{bucket.url}/states").counts["correct_top1"] == correct_rows().sum()
    with pytest.raises(evalcli.InputError, match="1 of 3 shards are missing"):
        evalcli.merge(f"{bucket.url}/states/[12]")


def test_a_checkpoint(bucket, job):  # noqa: F811
    for _ in range(2):
        result = evalcli.accuracy(
            "scores.npy", "labels.npy", checkpoint=f"{bucket.url}/kept", output="rows.npy"
        )
    assert "8 of 8 shards were finished" in result.run.notes[0]
    assert np.array_equal(np.load("rows.npy"), correct_rows())


def test_a_cluster_reads_and_writes_there(bucket, job, tmp_path):  # noqa: F811
    url = bucket.copy(tmp_path, "in")
    inputs = [f"{url}/scores.npy", "--labels", f"{url}/labels.npy", "--output", f"{bucket.url}/rows.npy"]
    subprocess.run(
        [*EVALCLI, "accuracy", *inputs, "--scheduler", "local", "--workers", "1", "--quiet"], check=True
    )
    assert np.array_equal(np.load(io.BytesIO(bucket.get("rows.npy"))), correct_rows())
    assert bucket.keys() == ["in/labels.npy", "in/scores.npy", "rows.npy"]


@pytest.mark.parametrize("output", ["in/a.csv", "in/../in//a.csv"])
def test_an_output_never_replaces_an_input(bucket, output):
    bucket.put("in/a.csv", b"prediction,label\n1,1\n")
    with pytest.raises(evalcli.InputError, match="would replace the input"):
        evalcli.accuracy(f"{bucket.url}/in", output=f"{bucket.url}/{output}")


def test_bad_input_leaves_the_old_object(bucket, job, cli):  # noqa: F811
    np.save("labels.npy", np.r_[np.load("labels.npy")[:-1], 6])
    assert cli(*job, "--batch-size", 5, "--output", bucket.put("rows.csv", b"old"))[0] == 2
    assert bucket.get("rows.csv") == b"old"


@pytest.mark.parametrize(
    ("megabytes", "request_cut"),
    [(0, "PUT"), (25, "partNumber=1"), (25, "partNumber=2"), (25, "partNumber=3"), (25, "POST")],
)
def test_a_failed_upload_leaves_the_old_object(bucket, relay, megabytes, request_cut):
    url, relay.cuts = bucket.put("a", b"old"), lambda head: request_cut in head.partition("\r")[0]
    with pytest.raises(evalcli.ResourceError, match="cannot write it"), replacing(url) as file:
        file.write(b"new" + bytes(megabytes << 20))
    assert bucket.get("a") == b"old"


def test_an_interrupted_upload_leaves_no_part_of_a_file(bucket, relay):
    url, content = bucket.put("a", b"old"), np.random.default_rng(0).bytes(25 << 20)
    relay.cuts = lambda head: "partNumber=1" in head and os.kill(os.getpid(), signal.SIGINT)
    with pytest.raises(KeyboardInterrupt), replacing(url) as file:
        file.write(content)
    assert bucket.get("a") == content


def test_the_manuals_examples(bucket, tmp_path):
    for key, name in (("main", "predictions"), ("branch", "candidate")):
        bucket.copy(ROOT / f"sample_data/classification/{name}.parquet", f"{key}/predictions.parquet")
    run_script(
        [text.replace("s3://models", bucket.url) for text in blocks(ROOT / "docs/storage.md", "sh")], tmp_path
    )
    assert {"main/result.json", "states/2.state"} < set(bucket.keys())
