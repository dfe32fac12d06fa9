import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import evalcli
from evalcli.engine import saved
from tests.engine.conftest import ROWS, correct_rows


@pytest.fixture
def shards(job, cli):
    for index in (1, 2, 3):
        assert cli(*job, "--shard", f"{index}/3", "--save-state", f"states/{index}.state")[0] == 0
    return [f"states/{index}.state" for index in (1, 2, 3)]


def test_merge_takes_files_folders_globs_gates_and_reports(shards, cli):
    for given in (shards, ["states"], ["states/*.state"]):
        code, out, _ = cli("merge", *given, "--json", "-", "--min", "top1=0.99", "--junit", "gates.xml")
        assert code == 3
        assert json.loads(out)["counts"]["correct_top1"] == correct_rows().sum()
    assert "<failure" in Path("gates.xml").read_text()


def test_runs_accumulate(job, cli):
    for name in "ab":
        cli(*job, "--save-state", f"{name}.state")
    assert cli("merge", "a.state", "b.state", "--save-state", "both.state")[0] == 0
    assert evalcli.merge("both.state").counts["total"] == 2 * ROWS
    code, _, err = cli("merge", "both.state", "a.state")
    assert code == 2
    assert "given twice" in err


def test_a_shard_given_twice(shards, cli):
    shutil.copy(shards[1], "copy.state")
    code, _, err = cli("merge", *shards, "copy.state")
    assert code == 2
    assert "Shard 2/3 is given twice: in states/2.state and in copy.state" in err


def test_an_incomplete_set(shards, cli):
    code, _, err = cli("merge", shards[1])
    assert code == 2
    assert "2 of 3 shards are missing: '1/3', '3/3'" in err


def test_shards_of_another_model_or_cut(job, shards, cli):
    for index in (1, 2):
        cli(*job, "--shard", f"{index}/2", "--save-state", f"halves/{index}.state")
    assert "cut into shards twice" in cli("merge", "states", "halves")[2]
    np.save("scores.npy", -np.load("scores.npy"))
    cli(*job, "--shard", "3/3", "--save-state", shards[2])
    assert "shards of different inputs" in cli("merge", *shards)[2]


@pytest.mark.parametrize(
    ("flags", "what"),
    [(["--ties", "last"], "ties"), (["--top-k", "2"], "top_k"), (["--classes", "names.txt"], "class names")],
)
def test_other_settings_or_classes(job, cli, flags, what):
    Path("names.txt").write_text("\n".join("abcdef"))
    cli(*job, "--save-state", "a.state")
    cli(*job, *flags, "--save-state", "b.state")
    code, _, err = cli("merge", "a.state", "b.state")
    assert code == 2
    assert f"a.state and b.state differ in {what}" in err


def test_every_damage_is_noticed(job, cli):
    cli(*job, "--save-state", "good.state")
    good = Path("good.state").read_bytes()
    damaged = [good[:size] for size in range(0, len(good), 13)] + [good + b"\0", pickle.dumps({})]
    damaged += [good[:at] + bytes([good[at] ^ 4]) + good[at + 1 :] for at in range(0, len(good), 5)]
    for content in damaged:
        Path("bad.state").write_bytes(content)
        with pytest.raises(evalcli.InputError, match=r"bad\.state"):
            evalcli.merge("bad.state")


def test_a_merge_never_replaces_its_input(shards, cli):
    code, _, err = cli("merge", "states", "--save-state", shards[0])
    assert code == 2
    assert "would replace the input" in err


def test_intervals_at_merge_time(shards, cli):
    assert evalcli.merge(shards, confidence_interval=True).intervals["top1"].method == "wilson"
    evalcli.mean_iou(np.eye(2, dtype=int), np.eye(2, dtype=int), num_classes=2, save_state="masks.state")
    assert (
        "save the states with --confidence-interval"
        in cli("merge", "masks.state", "--confidence-interval")[2]
    )


@pytest.mark.parametrize("shard", ["0/3", "4/3", "1", "a/b", "1/0"])
def test_a_bad_shard(job, cli, shard):
    code, _, err = cli(*job, "--shard", shard)
    assert code == 2
    assert "expected I/N" in err


def test_a_gate_on_one_shard_is_refused(job, cli):
    assert "give it to evalcli merge" in cli(*job, "--shard", "1/2", "--min", "top1=0.1")[2]


def test_a_state_that_lacks_a_setting_has_it_at_its_default(job, cli):
    for name, ties in (("old", "first"), ("same", "first"), ("other", "last")):
        cli(*job, "--ties", ties, "--save-state", name)
    header, totals = saved.load("old")
    del header.spec.settings["ties"]
    saved.save("old", header, totals)
    for order in (list, reversed):
        assert evalcli.merge(*order(["old", "same"])).counts["total"] == 2 * ROWS
        assert "differ in ties" in cli("merge", *order(["old", "other"]))[2]


@pytest.mark.parametrize(
    ("columns", "flags", "what"),
    [
        ("label,score\n0,0.2\n1,0.9", ["--positive-class", "1"], None),
        ("label,score\n0,0.2\n1,0.9", ["--positive-class", "0"], "positive_class"),
        ("label,prediction,confidence\n0,0,0.7\n1,1,0.9", ["--calibration"], "bins"),
    ],
)
def test_settings_that_a_state_holds_only_when_they_are_given(job, cli, columns, flags, what):
    Path("model.csv").write_text(columns)
    assert cli("accuracy", "model.csv", "--save-state", "a")[0] == 0
    assert cli("accuracy", "model.csv", "--save-state", "b", *flags)[0] == 0
    for order in ("ab", "ba"):
        code, _, err = cli("merge", *order)
        assert (code, f"differ in {what}" in err) == ((2, True) if what else (0, False))
