import json
import os
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import ROOT
from tests.engine.conftest import cli  # noqa: F401
from tests.test_docs import blocks

RIGHT = {("old", "day"): 1, ("old", "night"): 2, ("1.10", "day"): 3, ("1.10", "night"): 4}  # of four rows
JOB = """\
jobs:
  NAME:
    command: accuracy
    matrix:
      model: [old, 1.10]
      data: [day, night]
    predictions: "{model}/{data}.csv"
"""


@pytest.fixture
def run(cli, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    for (model, data), right in RIGHT.items():
        Path(model).mkdir(exist_ok=True)
        Path(model, f"{data}.csv").write_text("prediction,label\n" + "1,1\n" * right + "0,1\n" * (4 - right))

    def call(text, *arguments, name="grid"):
        Path("run.yaml").write_text(text.replace("NAME", name))
        return cli("run", "run.yaml", *arguments)

    return call


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines() if "─" not in line]


def figures(out):
    return {job["name"]: job["result"]["metrics"]["top1"] for job in json.loads(out)["jobs"]}


def test_the_summary_is_one_table_of_models_by_data_sets(run):
    code, out, _ = run(JOB + "    json: out/{model}-{data}.json", "--markdown", "r.md", "--html", "r.html")
    table = ["model day night", "old 0.2500 0.5000", "1.10 0.7500 1.0000"]
    assert (code, squeezed(out)) == (
        0,
        ["Summary of grid: top1 by model and data", *table, "", "PASSED: 4 jobs"],
    )
    assert "| 1.10 | 0.7500 | 1.0000 |" in Path("r.md").read_text()
    assert "Summary of grid" in Path("r.html").read_text()
    assert json.loads(Path("out/1.10-day.json").read_text())["metrics"]["top1"] == 0.75


def test_failures_show_in_their_cells_and_stop_no_other_job(run):
    Path("old/night.csv").unlink()
    code, out, err = run(JOB + "    min: {top1: 0.5}\n  one: {command: accuracy, predictions: old/day.csv}")
    assert (code, "old FAIL 0.2500 ERROR" in squeezed(out), "1.10 0.7500 1.0000" in squeezed(out)) == (
        2,
        True,
        True,
    )
    assert "pass one accuracy top1 0.2500 none" in squeezed(out)
    assert "grid-old-night: old/night.csv: no such file" in err


@pytest.mark.parametrize(
    ("name", "first"),
    [("grid", "grid-old-day"), ('"{data} of {model}"', "day of old"), ("by-{data}", "by-day-old")],
)
def test_names(run, name, first):
    jobs = json.loads(run(JOB, "--json", "-", name=name)[1])["jobs"]
    assert (jobs[0]["name"], jobs[0]["matrix"]["values"]) == (first, {"model": "old", "data": "day"})
    assert [job["result"]["counts"]["correct_top1"] for job in jobs] == list(RIGHT.values())


def test_values_reach_defaults_and_any_setting(run):
    text = "defaults: {predictions: 'old/{data}.csv'}\njobs:\n  NAME:\n    command: accuracy\n"
    text += "    matrix: {data: [night], skip: [0, 1]}\n    ignore_index: {skip}"
    jobs = json.loads(run(text, "--json", "-")[1])["jobs"]
    assert (jobs[0]["result"]["metrics"]["top1"], "nothing to score" in jobs[1]["error"]) == (0.5, True)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--only", "grid-old-night"], {"grid-old-night": 0.5}),
        (["--only", "grid", "--set", "matrix.model=old"], {"grid-old-day": 0.25, "grid-old-night": 0.5}),
        (["--set", "grid.matrix.data=[day]"], {"grid-old-day": 0.25, "grid-1.10-day": 0.75}),
        (["--set", "matrix.data=day", "--set", "grid-old-day.predictions=old/night.csv"], None),
    ],
)
def test_choosing_and_overriding(run, arguments, expected):
    expected = expected or {"grid-old-day": 0.5, "grid-1.10-day": 0.75}
    assert figures(run(JOB, *arguments, "--json", "-")[1]) == expected


def test_a_run_is_the_baseline_of_its_own_matrix(run):
    run(JOB, "--json", "main.json")
    Path("1.10/day.csv").write_text(Path("old/day.csv").read_text())
    out = run(JOB, "--set", "grid.baseline=main.json", "--set", "grid.max_drop=top1=0.1", "--json", "-")[1]
    assert [job["exit_code"] for job in json.loads(out)["jobs"]] == [0, 0, 3, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JOB.replace("{data}.csv", "{dat}.csv"), "line 7: the matrix has no key 'dat'. Did you mean 'data'"),
        (
            JOB.replace("{data}.csv", "day.csv") + "    json: '{data}{model}.json'",
            "matrix.data changes nothing",
        ),
        (JOB + "    json: '{model}.json'", "both write old.json"),
        (JOB.replace("[day, night]", "[]"), "line 4: matrix.data is []"),
        (JOB.replace("[day, night]", "[day, [a]]"), "expected a list of words"),
        (JOB.replace("[day, night]", "[day, day]"), "lists a value twice"),
        (JOB.replace("[day, night]", str(list(range(501)))), "1,002 jobs in one matrix; the limit is 1,000"),
        (JOB + "  grid-old-day: {command: accuracy, predictions: a.csv}", "two jobs would be named"),
        (JOB + "    top_k: 0", "line 8: job 'grid-old-day': --top-k"),
        ("defaults: {matrix: {a: [b]}}\n" + JOB, "a matrix goes in a job"),
    ],
)
def test_refused(run, text, message):
    code, _, err = run(text)
    assert (code, err.count("\n")) == (2, 1)
    assert message in err


def test_the_manuals_example(run):
    models = iter(["predictions", "predictions", "candidate", "predictions", "candidate", "candidate"])
    for epoch, data in product((10, 20, 30), ("indoor", "outdoor")):
        Path(f"runs/epoch-{epoch}").mkdir(parents=True, exist_ok=True)
        shutil.copy(
            ROOT / f"sample_data/classification/{next(models)}.parquet", f"runs/epoch-{epoch}/{data}.parquet"
        )
    code, out, _ = run(blocks(ROOT / "docs/config.md", "yaml")[1])
    assert (code, len(os.listdir("results"))) == (0, 6)
    assert out.startswith(blocks(ROOT / "docs/config.md", "text")[0])


def test_a_default_for_a_preset_follows_the_matrix(run):
    np.save("p.npy", [[0.6, 0.9]])
    np.save("l.npy", [[0, 1]])
    text = (
        "defaults: {command: mean-iou, predictions: p.npy, labels: l.npy, decision_threshold: 0.8}\njobs:\n"
    )
    text += "  plain: {preset: binary}\n  NAME: {matrix: {p: [binary]}, preset: '{p}'}"
    assert [job["result"]["metrics"]["miou"] for job in json.loads(run(text, "--json", "-")[1])["jobs"]] == [
        1,
        1,
    ]
