"""Files that earlier releases stored. They were made from sample_data/, and are never made again."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

import evalcli
from evalcli.cli import execute
from tests.conftest import ROOT

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
RESULTS = [
    pytest.param(path, id=f"{folder.name}-{path.stem}")
    for folder in FORMATS
    for path in sorted(folder.glob("*.json"))
]


def assert_kept(new, old, path="result"):
    """A later release may add keys, but changes none."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_kept(new[key], value, f"{path}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), path
        for index, value in enumerate(old):
            assert_kept(new[index], value, f"{path}[{index}]")
    else:
        assert new == (pytest.approx(old, abs=1e-9) if isinstance(old, float) else old), path


def figures(path):
    """Without the bootstrap's ends, since NumPy may change its random streams."""
    result = json.loads(path.read_text(encoding="utf-8"))
    for scope in (result, *result["slices"]):
        scope["intervals"] = {name: {"method": kept["method"]} for name, kept in scope["intervals"].items()}
    return {key: value for key, value in result.items() if key != "run"}


def command_of(path):
    lines = (path.parent / "commands.txt").read_text().splitlines()
    return next(line.split() for line in lines if line.startswith(f"{path.stem} "))


@pytest.mark.parametrize("stored", RESULTS)
def test_a_state_gives_the_result_that_was_stored_with_it(stored):
    assert_kept(evalcli.merge(stored.with_suffix(".state")).to_dict(), figures(stored))


@pytest.mark.parametrize("stored", RESULTS)
def test_a_result_is_a_baseline_and_a_state_merges_with_a_new_one(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT / "sample_data")
    old, state = figures(stored), tmp_path / "new.state"
    gate = ["--baseline", str(stored), "--max-drop", f"{old['headline']['metric']}=0"]
    assert execute([*command_of(stored), *gate, "--save-state", str(state), "--quiet"]) == 0
    both = evalcli.merge(stored.with_suffix(".state"), state)
    name, count = next(iter(old["counts"].items()))
    assert both.counts[name] == 2 * count


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_checkpoint_resumes(folder, tmp_path, monkeypatch):
    """Its folder's name holds the inputs' paths and times, so it is spelt out here."""
    monkeypatch.chdir(ROOT / "sample_data/classification")
    key = hashlib.sha256(
        b'["accuracy",{"labels":"labels.npy","predictions":"scores.npy"},null,"nothing",[0,1]]'
    )
    for path in ("scores.npy", "labels.npy"):
        status = os.stat(path)
        key.update(
            ascii((os.path.abspath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode()
        )
    shutil.copytree(folder / "checkpoint", tmp_path / key.hexdigest()[:16])
    result = evalcli.accuracy("scores.npy", "labels.npy", checkpoint=tmp_path)
    assert "2 of 8 shards were finished" in result.run.notes[0]
    assert result.metrics == evalcli.accuracy("scores.npy", "labels.npy").metrics
