import os
import re

import pytest

from evalcli.cli.config import load_config
from evalcli.cli.config_files import check_files
from evalcli.engine.settings import Analysis, CompareSettings, MergeSettings
from evalcli.errors import InputError
from evalcli.reports.settings import GateSettings

TWO = """\
defaults:
  workers: 1
  top_k: [1, 2]
jobs:
  pets:
    command: accuracy
    predictions: pets.npy
    min: {top1: 0.5, top2: 0.6}
  v1.2:
    command: mean-iou
    predictions: ../masks
    labels: /truth
    num_classes: 3
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("conf")

    def run(text, *overrides, **flags):
        (tmp_path / "conf/run.yaml").write_text(text)
        config = load_config("conf/run.yaml", overrides, flags)
        check_files(config)
        return config

    return run


def one(settings, top=""):
    return f"jobs:\n  a:\n    command: accuracy\n    predictions: p.npy\n    {settings}\n{top}"


def tasks(config):
    return [planned.job.settings[0] for planned in config.jobs]


def test_defaults_reach_the_jobs_that_have_the_key_and_paths_follow_the_file(load):
    config = load(TWO)
    assert tasks(config)[0].top_k == (1, 2)
    assert [planned.job.reads for planned in config.jobs] == [["conf/pets.npy"], ["masks", "/truth"]]


def test_jobs_as_a_list(load):
    config = load(
        "defaults: {command: merge}\njobs:\n- {name: 007, states: [a, 'b*']}\n- {name: no, states: c}"
    )
    assert [planned.name for planned in config.jobs] == ["007", "no"]
    assert config.jobs[0].job[MergeSettings].states == ("conf/a", "conf/b*")


def test_text_stays_as_typed(load):
    config = load(one("classes: [no, 007, 1.10, null, true]\n    labels: 1.10\n    by: 1e3"))
    assert tasks(config)[0].classes == ["no", "007", "1.10", "null", "true"]
    assert tasks(config)[0].labels == "conf/1.10"
    assert config.jobs[0].job[Analysis].by == ("1e3",)


def test_null_undoes_a_default(load):
    config = load(one("min: null\n    labels: ~", "defaults: {min: top1=0.5, labels: l.npy}"))
    assert (config.jobs[0].job[GateSettings].min, tasks(config)[0].labels) == ({}, None)


@pytest.mark.parametrize(
    "text", ["top_k=1,3", "pets.top-k=[1, 3]", "jobs.pets.top_k=1,3", "defaults.top_k=1,3"]
)
def test_ways_to_override(load, text):
    assert tasks(load(TWO, text))[0].top_k == (1, 3)


def test_overrides_of_items_dotted_jobs_paths_and_reports(load):
    changes = ["pets.min.top1=0.9", "pets.min.top2=null", "pets.min.recall[a.b]=0.1", "v1.2.labels=here"]
    config = load(TWO + "json: a.json\ncsv: a.csv\nhtml: a.html", *changes, "csv=b.csv", html="c.html")
    assert config.jobs[0].job[GateSettings].min == {"top1": 0.9, "recall[a.b]": 0.1}
    assert tasks(config)[1].labels == "here"
    assert config.reports.targets() == {"json": "conf/a.json", "csv": "b.csv", "html": "c.html"}


def test_a_shared_output_goes_to_mean_ap_only_if_no_other_job_takes_it(load):
    scoring = "jobs:\n  ap: {command: mean-ap, detections: a.json, labels: b.json}\n"
    both = scoring + "  kept: {command: nms, detections: a.json}\n"
    assert [planned.job.writes for planned in load(both, "output=rows.csv").jobs] == [[], ["rows.csv"]]
    assert [planned.job.writes for planned in load(scoring, "output=rows.csv").jobs] == [["rows.csv"]]


def test_a_shared_baseline_goes_to_the_jobs_with_max_drop(load):
    config = load(TWO, "defaults.baseline=main.json", "pets.max_drop=top1=0")
    assert [planned.job[GateSettings].baseline for planned in config.jobs] == ["main.json", None]
    assert {planned.job[GateSettings].baseline for planned in load(TWO, "baseline=m.json").jobs} == {"m.json"}


def test_a_comparison_has_slices_only_if_it_asks(load):
    jobs = (
        "defaults: {by: site, by_table: t.csv}\njobs:\n  test: {command: compare accuracy, a: a.csv, b: "
        "[b.csv, c.csv]}\n"
    )
    settings = load(jobs, "test.by=site").jobs[0].job[CompareSettings]
    assert (settings.by, list(map(os.path.basename, settings.models))) == (
        ("site",),
        ["a.csv", "b.csv", "c.csv"],
    )
    assert settings.by_table.endswith("t.csv")
    assert load(jobs).jobs[0].job[CompareSettings].by == ()
    assert (
        load(jobs + "  own: {command: accuracy, predictions: a.csv}", "by=site")
        .jobs[0]
        .job[CompareSettings]
        .by
        == ()
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: expected `jobs:`"),
        ("- a", "line 1: the file is"),
        ("jobs: {}", "at least one job"),
        ("jobs:\n  a: 3", "line 2: a job is 3"),
        ("jobs:\n  a:", "line 2: the job 'a' needs a `command`"),
        ("jobs:\n  a:\n    comand: nms", "line 3: unknown key 'comand'. Did you mean 'command'"),
        ("jobs:\n  a:\n    command: acuracy", "line 3: unknown command 'acuracy'. Did you mean 'accuracy'"),
        ("jobs:\n  a:\n    command: compare", "line 3: compare needs the command"),
        ("jobs:\n  a:\n    command: accuracy", "line 2: job 'a': predictions is required"),
        ("jobs:\n- command: nms", "line 2: this job has no name"),
        ("jobs:\n- {name: a, command: nms}\n- {name: a}", "line 3: the job 'a' is given twice"),
        (one("topk: 1"), "line 5: job 'a': accuracy has no setting 'topk'. Did you mean 'top_k'"),
        (one("top_k: many"), "line 5: job 'a': --top-k is 'many'"),
        (one("top_k: 1\n    top-k: 2"), "line 6: 'top-k' is given twice"),
        (one("min: {top1: }"), "line 5: job 'a': --min is"),
        (one("max_drop: {top1: 0}"), "line 5: job 'a': --max-drop needs --baseline"),
        (one("labels: [a.npy, b.npy]"), "line 5: labels is ['a.npy', 'b.npy']; expected one path"),
        (one("", "default: {}"), "line 6: unknown key 'default'. Did you mean 'defaults'"),
        (one("", "workers: 2"), "line 6: unknown key 'workers'. It goes in a job"),
        (one("", "quiet: maybe"), "line 6: --quiet is 'maybe'"),
        (
            one("", "defaults:\n  wokers: 2"),
            "line 7: no command has a setting 'wokers'. Did you mean 'workers'",
        ),
        (one("", "defaults:\n  workers: 0"), "line 7: job 'a': --workers is '0'"),
    ],
)
def test_faults_are_named_with_their_line(load, text, message):
    with pytest.raises(InputError, match=r"^conf/run\.yaml.*" + re.escape(message)):
        load(text)


def test_every_faulty_job_is_named(load):
    with pytest.raises(InputError, match=r"(?s)line 7: job 'pets'.*line 13: job 'v1\.2'"):
        load(TWO.replace("predictions: pets", "prediction: pets").replace("num_classes", "classes_num"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("top_k", "expected KEY=VALUE"),
        ("topk=1", "no job has a setting 'topk'. Did you mean 'top_k'"),
        ("pet.top_k=1", "no job is named 'pet'. Did you mean 'pets'"),
        ("v1.2.top_k=1", "the job 'v1.2' has no setting 'top_k'"),
        ("pets.workers.x=1", "workers is no mapping"),
        ("workers=-1", "job 'pets': --workers is '-1'"),
    ],
)
def test_bad_overrides(load, text, message):
    with pytest.raises(InputError, match=re.escape(f"--set {text}: {message}")):
        load(TWO, text)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["defaults.json=a"], "job 'pets' and job 'v1.2' both write a"),
        (["pets.csv=a", "html=conf/../a"], "job 'pets' and the whole run both write a"),
        (["pets.json=-", "csv=-"], "both write to standard output"),
        (["json=conf/run.yaml"], "would overwrite conf/run.yaml, this file"),
        (["pets.json=conf/pets.npy"], "an input of job 'pets'"),
        (["v1.2.json=conf/pets.npy"], "an input of job 'pets'"),
        (["json=masks/a.png"], "an input of job 'v1.2'"),
        (["json=masks/a.png", "v1.2.predictions=m*/*.png"], "an input of job 'v1.2'"),
        (["json=link.png"], "an input of job 'v1.2'"),
        (["json=b.json", "pets.baseline=b.json", "pets.max_drop=top1=0"], "an input of job 'pets'"),
    ],
)
def test_outputs_that_would_lose_a_file(load, tmp_path, overrides, message):
    os.mkdir("masks")
    (tmp_path / "masks/a.png").touch()
    os.symlink("masks/a.png", "link.png")
    with pytest.raises(InputError, match=re.escape(message)):
        load(TWO, *overrides)


def test_outputs_that_may_meet(load, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary")
    changes = ["defaults.markdown=summary", "pets.output=a.npy", "v1.2.labels=a.npy", "json=masks/a.json"]
    assert [planned.job.writes for planned in load(TWO, *changes).jobs] == [["a.npy", "summary"], ["summary"]]
