"""Real processes that are killed, interrupted, or lose their disk or their pipe."""

import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import EVALCLI
from tests.engine.conftest import correct_rows

OLD = b"from an earlier run"
OUTPUTS = ["--output", "rows.npy", "--json", "result.json", "--save-state", "run.state"]


@pytest.fixture
def slow_job(job):
    """Batches of one row make it last."""
    for name in ("scores.npy", "labels.npy"):
        np.save(name, np.concatenate([np.load(name)] * 10))
    for name in OUTPUTS[1::2]:
        Path(name).write_bytes(OLD)
    return [*EVALCLI, *job, *OUTPUTS, "--batch-size", "1"]


def stop(command, sign, number):
    """Sends the signal once a file matches `sign`."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not any(Path().glob(sign)):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.002)
        process.send_signal(number)
        err = process.communicate(timeout=60)[1]
    return process.returncode, err


def assert_old_outputs():
    assert [Path(name).read_bytes() for name in OUTPUTS[1::2]] == [OLD] * 3


def test_a_killed_run_resumes(slow_job):
    command = [*slow_job, "--checkpoint", "kept"]
    assert stop(command, "kept/*/shard-2-*.state", signal.SIGKILL)[0] == -signal.SIGKILL
    assert_old_outputs()
    finished = {path: path.stat().st_mtime_ns for path in Path("kept").glob("*/*.state")}
    assert 2 <= len(finished) < 8

    subprocess.run([*command, "--batch-size", "500"], check=True)
    result = json.loads(Path("result.json").read_text())
    assert f"{len(finished)} of 8 shards" in result["run"]["notes"][0]
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert result["counts"]["correct_top1"] == correct_rows().sum()
    assert np.array_equal(np.load("rows.npy"), correct_rows())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing_behind(slow_job, number):
    before = sorted(os.listdir())
    code, err = stop(slow_job, ".rows.npy.*", number)
    assert (code, err) == (130, "error: Interrupted. No unfinished output was written.\n")
    assert_old_outputs()
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize(
    "output",
    [
        *(["--output", f"rows.{ending}"] for ending in ("npy", "parquet", "csv")),
        ["--json", "result.json"],
        ["--save-state", "run.state"],
        ["--checkpoint", "kept"],
    ],
)
def test_a_full_disk(job, output):
    """A limit on file size makes writes fail part of the way through, as a full disk does."""
    is_file = output[0] != "--checkpoint"
    if is_file:
        Path(output[1]).write_bytes(OLD)
    before = sorted(path for path in Path().rglob("*") if path.is_file())
    done = subprocess.run(
        [*EVALCLI, *job, *output],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert done.returncode == 4
    assert "cannot write it" in done.stderr
    assert "Traceback" not in done.stderr
    assert not is_file or Path(output[1]).read_bytes() == OLD
    assert sorted(path for path in Path().rglob("*") if path.is_file()) == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_standard_output_on_a_full_disk(job):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*EVALCLI, *job, "--json", "-"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 4
    assert done.stderr.count("\n") == 1
    assert "No space left" in done.stderr


@pytest.mark.parametrize("flags", [[], ["--json", "-"]])
def test_a_closed_pipe_loses_no_file(job, flags):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*EVALCLI, *job, *flags, "--output", "rows.npy", "--csv", "figures.csv"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (
        4,
        "error: Standard output was closed before everything was written.\n",
    )
    assert np.array_equal(np.load("rows.npy"), correct_rows())
    assert "top1" in Path("figures.csv").read_text()
