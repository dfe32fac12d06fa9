"""Doubts, and what else must stop a build, on every way to run a job."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evalcli
from evalcli.engine.scan import Scan
from tests.engine.conftest import ROWS

READING, FIGURES = "own-prediction", "equal-scores"


@pytest.fixture(params=[READING, FIGURES])
def doubted(request, job):
    """The name of the one doubt that model.parquet raises."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=ROWS)
    scores = 3 * np.eye(3)[labels] + rng.random((ROWS, 3))
    scores[::4] *= request.param == READING
    columns = {"label": labels, "scores": list(scores)}
    if request.param == READING:
        columns["prediction"] = np.maximum(labels, 1)
    pd.DataFrame(columns).to_parquet("model.parquet")
    return request.param


def names(result):
    return [doubt.name for doubt in result.doubts]


def shards(command, *inputs, **settings):
    return [command(*inputs, shard=f"{n}/2", save_state=f"states/{n}.state", **settings) for n in (1, 2)]


def test_strict_writes_nothing_until_the_doubt_is_accepted(doubted, cli):
    evalcli.accuracy("model.parquet", save_state="first.state")
    entry = "{command: accuracy, predictions: model.parquet, output: out.csv, save_state: out.state}"
    Path("jobs.yaml").write_text(f"jobs:\n  only: {entry}\n")
    for command, strict, accept in (
        ("accuracy model.parquet --output out.csv --save-state out.state", "--strict", "--accept "),
        ("compare accuracy model.parquet model.parquet --output out.csv", "--strict", "--accept "),
        ("merge first.state --save-state out.state", "--strict", "--accept "),
        ("run jobs.yaml", "--set strict=true", "--set accept="),
    ):
        before = set(os.listdir())
        for other in ("", f"{accept}header"):
            code, _, err = cli(*f"{command} {strict} {other}".split())
            assert (code, set(os.listdir())) == (2, before), command
            assert f"[{doubted}]" in err
        code, _, err = cli(*f"{command} {accept}no-such".split())
        assert (code, "no doubt 'no-such'" in err) == (2, True)
        code, _, err = cli(*f"{command} {strict} {accept}{doubted}".split())
        assert (code, err) == (0, "")
        assert set(os.listdir()) > before
        for path in set(os.listdir()) - before:
            os.remove(path)


def test_in_python(doubted):
    result = evalcli.accuracy("model.parquet")
    assert names(result) == [doubted]
    assert result.warnings == [result.doubts[0].message]
    with pytest.raises(evalcli.InputError, match=doubted):
        evalcli.accuracy("model.parquet", strict=True)
    result = evalcli.accuracy("model.parquet", strict=True, accept=doubted)
    assert result.doubts == result.warnings == []


def test_only_doubts_of_the_reading_are_raised_on_a_shard(doubted):
    for result in shards(evalcli.accuracy, "model.parquet", strict=doubted == FIGURES):
        assert names(result) == [READING] * (doubted == READING)
        assert len(result.warnings) == len(result.doubts)
    assert evalcli.merge("states").doubts == evalcli.accuracy("model.parquet").doubts


def test_only_doubts_of_the_reading_stay_accepted_in_a_state(doubted):
    standing = [FIGURES] * (doubted == FIGURES)
    shards(evalcli.accuracy, "model.parquet", strict=True, accept=doubted)
    assert names(evalcli.merge("states")) == standing
    shards(evalcli.accuracy, "model.parquet")
    evalcli.merge("states", accept=doubted, save_state="all.state")
    assert names(evalcli.merge("all.state")) == standing


def test_a_checkpoint_does_not_remember_what_was_accepted(doubted):
    evalcli.accuracy("model.parquet", checkpoint="kept", accept=doubted)
    assert names(evalcli.accuracy("model.parquet", checkpoint="kept")) == [doubted]


NONE = [-100, -100]


@pytest.mark.parametrize(
    ("command", "metric", "predicted", "true", "dropped", "settings"),
    [
        (evalcli.accuracy, "top1", 1, 1, -100, {}),
        (evalcli.accuracy, "top1", 1, 1, None, {"on_invalid": "skip"}),
        (evalcli.accuracy, "top1", [[0.1, 0.9], [0.8, 0.2]], [1, 0], NONE, {}),
        (evalcli.span_f1, "f1", [1, 0], [1, 0], NONE, {"classes": ["O", "B-PER"]}),
        (evalcli.viterbi, "token_accuracy", [[0.1, 0.9], [0.8, 0.2]], [1, 0], NONE, {}),
        (evalcli.mean_iou, "miou", [[0, 1]] * 2, [[0, 1]] * 2, [[255, 255]] * 2, {"num_classes": 2}),
    ],
)
def test_a_slice_without_scored_rows_fails_a_wildcard(
    job, command, metric, predicted, true, dropped, settings
):
    role = "emissions" if command is evalcli.viterbi else "prediction"
    columns = {
        role: [predicted] * 8,
        "label": [true] * 6 + [dropped] * 2,
        "site": ["day"] * 6 + ["night"] * 2,
    }
    pd.DataFrame(columns).to_parquet("model.parquet")
    shards(command, "model.parquet", by="site", **settings)
    gate = {"min": {f"{metric}@site:*": 0}}
    for result in (command("model.parquet", by="site", **settings, **gate), evalcli.merge("states", **gate)):
        assert [part.value for part in result.slices] == ["day", "night"]
        assert [gate.passed for gate in result.gates] == [True, False]


@pytest.mark.parametrize(
    ("settings", "passed"), [({}, False), ({"accept": "ignored-255"}, False), ({"ignore_index": 255}, True)]
)
def test_labels_of_0_and_255_pass_no_gate(job, settings, passed):
    np.save("truth.npy", np.tile(255 * np.eye(5, 6, dtype=np.uint8), (4, 1, 1)))
    np.save("empty.npy", np.zeros((4, 5, 6), np.uint8))
    accept, settings = settings.get("accept", ()), settings | {"num_classes": 2}
    shards(evalcli.mean_iou, "empty.npy", "truth.npy", **settings)
    assert evalcli.mean_iou("empty.npy", "truth.npy", min={"miou": 0.95}, **settings).passed == passed
    assert evalcli.merge("states", min={"miou": 0.95}, accept=accept).passed == passed
    models = "empty.npy", "empty.npy", "truth.npy"
    assert evalcli.compare("mean-iou", *models, fail_if_worse=True, **settings).passed == passed


@pytest.mark.parametrize(
    ("kind", "limit", "doubts"),
    [("max_drop", 5, 1), ("max_drop", 1.5, 0), ("min", -0.5, 0), ("min", -5, 1), ("max", 5, 1)],
)
def test_in_a_comparison_a_limit_has_the_range_of_the_difference(job, kind, limit, doubts):
    arguments = "accuracy", "scores.npy", "scores.npy", "labels.npy"
    baseline = {"baseline": evalcli.compare(*arguments)} if kind == "max_drop" else {}
    result = evalcli.compare(*arguments, **{kind: {"top1": limit}}, **baseline)
    assert names(result) == ["limit-range"] * doubts


@pytest.mark.parametrize(
    "command", ["merge a.state", "compare accuracy scores.npy scores.npy --labels labels.npy"]
)
def test_a_refused_baseline_still_gives_the_next_one(job, cli, command):
    cli(*job, "--save-state", "a.state")
    cli(*job, "--ties", "last", "--json", "old.json")
    gated = [*command.split(), "--max-drop", "top1=0", "--baseline"]
    assert cli(*gated, "old.json", "--json", "new.json")[0] == 2
    assert [gate["passed"] for gate in json.loads(Path("new.json").read_text())["gates"]] == [False]
    assert cli(*gated, "new.json")[0] == 0


@pytest.mark.parametrize(
    ("command", "replaced"),
    [
        ("accuracy scores.npy --save-state out.state", "scores.npy"),
        ("accuracy scores.npy --checkpoint kept", "labels.npy"),
        ("accuracy scores.npy --by site --by-table sites/all.csv", "sites/all.csv"),
        ("accuracy scores.npy --by site --by-table sites", "sites/all.csv"),
        ("accuracy scores.npy --classes names.txt", "names.txt"),
        ("compare accuracy scores.npy other.npy", "scores.npy"),
        ("compare accuracy other.npy scores.npy", "scores.npy"),
        ("compare accuracy other.npy scores.npy", "other.npy"),
    ],
)
def test_an_input_that_is_replaced_in_mid_run(job, cli, monkeypatch, command, replaced):
    np.save("other.npy", np.load("scores.npy"))
    Path("names.txt").write_text("\n".join("abcdef"))
    Path("sites").mkdir()
    pd.DataFrame({"id": range(ROWS), "site": "day"}).to_csv("sites/all.csv", index=False)
    score = Scan.score

    def replacing(scan, pending):
        if scan.reading.inputs[0].path == "scores.npy":
            Path("copy").write_bytes(Path(replaced).read_bytes())
            os.replace("copy", replaced)
        return score(scan, pending)

    monkeypatch.setattr(Scan, "score", replacing)
    code, _, err = cli(
        *command.split(), "--labels", "labels.npy", "--output", "out.csv", "--json", "out.json"
    )
    assert code == 2
    assert f"{replaced} changed while it was being read" in err
    assert not list(Path().glob("*out*"))
