import io
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from evalcli.cli import execute, run

HEAD = "defaults: {command: accuracy, predictions: scores.npy, labels: labels.npy}\njobs:\n"


@pytest.fixture
def evalcli(tmp_path, monkeypatch, capsys):
    """Runs these jobs on four rows, three of them right, from a folder whose name looks like a glob."""
    monkeypatch.chdir(tmp_path)
    os.mkdir("run[1]")
    np.save("run[1]/scores.npy", np.eye(2)[[0, 1, 1, 1]])
    np.save("run[1]/labels.npy", [0, 1, 1, 0])

    def call(jobs, *arguments, head=HEAD):
        Path("run[1]/run.yaml").write_text(head + "".join(f"  {job}\n" for job in jobs))
        return execute(["run", "run[1]/run.yaml", *arguments]), *capsys.readouterr()

    return call


def codes(text):
    return {job["name"]: job["exit_code"] for job in json.loads(text)["jobs"]}


def test_one_failure_loses_nothing_and_bad_input_outranks_a_gate(evalcli):
    jobs = ["gated: {min: {top1: 0.8}}", "broken: {labels: gone.npy}", "fine: {json: fine.json}"]
    code, out, err = evalcli(jobs, "--json", "all.json")
    combined = json.loads(Path("all.json").read_text())
    assert code == combined["exit_code"] == 2
    assert [job["exit_code"] for job in combined["jobs"]] == [3, 2, 0]
    assert combined["jobs"][2]["result"] == json.loads(Path("run[1]/fine.json").read_text())
    assert combined["jobs"][2]["result"]["metrics"]["top1"] == 0.75
    assert "gone.npy" in combined["jobs"][1]["error"]
    assert out.endswith("FAILED: 2 of 3 jobs\n")
    assert "gate failed: gated: top1 is 0.7500" in err
    assert "error: broken: " in err


def test_only(evalcli):
    jobs = ["a: {min: {top1: 0.8}}", "b: {labels: gone.npy}", "c:"]
    code, out, _ = evalcli(jobs, "--only", "c", "--only", "a", "--json", "-")
    assert (code, codes(out)) == (3, {"a": 3, "c": 0})
    code, _, err = evalcli(jobs, "--only", "cc")
    assert (code, "Did you mean 'c'" in err) == (2, True)


def test_a_fault_in_the_last_job_stops_the_first(evalcli):
    code, out, err = evalcli(["a: {json: a.json}", "b: {tiez: last}"], "--only", "a")
    assert (code, out) == (2, "")
    assert "line 4" in err
    assert not Path("run[1]/a.json").exists()


def test_a_jobs_report_on_stdout_is_all_of_stdout(evalcli):
    assert json.loads(evalcli(["a:", "b: {json: '-'}"])[1])["command"] == "accuracy"


SHARDS = [
    "one: {command: accuracy, predictions: scores.npy, labels: labels.npy, shard: 1/2, save_state: s/1.st}",
    "two: {command: accuracy, predictions: scores.npy, labels: labels.npy, shard: 2/2, save_state: s/2.st}",
    "all: {command: merge, states: s/*.st, min: {top1: 0.75, total: 4}}",
]


def test_a_later_job_reads_earlier_outputs_but_never_stale_ones(evalcli):
    code, out, _ = evalcli(SHARDS, "--json", "-", head="jobs:\n")
    assert (code, codes(out)) == (0, {"one": 0, "two": 0, "all": 0})
    code, out, err = evalcli(SHARDS, "--json", "-", "--set", "two.labels=gone.npy", head="jobs:\n")
    assert (code, codes(out)) == (2, {"one": 0, "two": 2, "all": 2})
    assert "which job 'two' failed to write" in err


def test_dry_run(evalcli):
    code, out, _ = evalcli(SHARDS, "--dry-run", "--json", "all.json", head="jobs:\n")
    assert code == 0
    assert "writes run[1]/s/2.st" in out
    assert sorted(path.name for path in Path().rglob("*.*")) == ["labels.npy", "run.yaml", "scores.npy"]
    code, _, err = evalcli(SHARDS, "--dry-run", "--only", "all", head="jobs:\n")
    assert (code, "no such file" in err) == (2, True)


def test_the_combined_json_is_the_next_runs_baseline(evalcli):
    np.save("run[1]/worse.npy", np.eye(2)[[1, 1, 1, 1]])
    assert evalcli(["a:", "b: {predictions: worse.npy}"], "--json", "main.json")[0] == 0
    gates = ["--set", "baseline=main.json", "--set", "max_drop.top1=0.1", "--json", "-"]
    code, out, _ = evalcli(["a:", "b:"], "--set", "predictions=run[1]/worse.npy", *gates)
    assert (code, codes(out)) == (3, {"a": 3, "b": 0})


def test_a_run_whose_baseline_is_refused_can_become_the_baseline(evalcli):
    assert evalcli(["a:"], "--json", "old.json")[0] == 0
    np.save("run[1]/labels.npy", [0, 1, 1, 1])
    jobs = ["a: {max_drop: {top1: 0}}", "added: {max_drop: {top1: 0}}"]
    reports = ["--json", "new.json", "--markdown", "new.md", "--junit", "new.xml"]
    code, out, err = evalcli(jobs, "--set", "baseline=old.json", *reports)
    a, added = json.loads(Path("new.json").read_text())["jobs"]
    assert (code, a["exit_code"], added["exit_code"]) == (2, 2, 2)
    assert "other labels" in a["error"]
    assert "no job 'added'" in added["error"]
    assert a["result"]["metrics"]["top1"] == 1
    assert "Metrics" in out
    assert err.count("other labels") == Path("new.md").read_text().count("other labels") == 1
    assert "PASSED" not in out + Path("new.md").read_text()
    assert evalcli(jobs, "--set", "baseline=new.json")[0] == 0


def test_what_a_job_wrote_before_its_baseline_was_refused_can_be_read(evalcli):
    assert evalcli(["other:"], "--json", "run[1]/old.json")[0] == 0
    first = SHARDS[0].replace("shard: 1/2", "baseline: old.json, max_drop: {top1: 0}")
    code, out, _ = evalcli([first, SHARDS[2]], "--json", "-", head="jobs:\n")
    assert (code, codes(out)) == (2, {"one": 2, "all": 0})


@pytest.mark.parametrize("arguments", [[], ["--dry-run"], ["--csv", "-"]])
def test_a_jobs_name_begins_no_workflow_command(evalcli, arguments):
    code, out, _ = evalcli(["'::error::a':"], *arguments)
    assert (code, "::error::a" in out) == (0, True)
    assert not [line for line in out.splitlines() if line.lstrip().startswith("::")]


def test_a_closed_pipe_costs_no_job_and_no_report(evalcli, monkeypatch):
    class Closed(io.StringIO):
        def write(self, text):
            raise BrokenPipeError

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", Closed())
        code, _, _ = evalcli(["a:", "b:"], "--json", "all.json")
    assert (code, codes(Path("all.json").read_text())) == (4, {"a": 0, "b": 0})


def test_an_interrupted_run_keeps_the_old_report(evalcli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("all.json").write_text("old")
    monkeypatch.setattr(run, "run_job", interrupt)
    assert evalcli(["a:"], "--json", "all.json")[0] == 130
    assert Path("all.json").read_text() == "old"
