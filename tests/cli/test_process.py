"""One command as its surroundings see it: streams, signals, exit codes and the files left behind."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from evalcli.cli import execute
from tests.conftest import EVALCLI

JOB = ["accuracy", "scores.npy", "--labels", "labels.npy"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs a shell and SIGHUP")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Four rows, three of them right."""
    monkeypatch.chdir(tmp_path)
    np.save("scores.npy", np.eye(2)[[0, 1, 1, 1]])
    np.save("labels.npy", [0, 1, 1, 0])


def without(stream, how, arguments):
    """The exit code, and what the other stream got, when one is closed or is a pipe that nobody reads."""
    reader, writer = os.pipe()
    os.close(reader)
    shell = ["sh", "-c", f'exec "$@" {1 if stream == "stdout" else 2}>&-', "sh"] if how == "closed" else []
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: writer}
    done = subprocess.run([*shell, *EVALCLI, *arguments], text=True, **streams)
    os.close(writer)
    return done.returncode, done.stdout or done.stderr or ""


@posix
@pytest.mark.parametrize("how", ["closed", "pipe"])
class TestClosedStreams:
    @pytest.mark.parametrize("arguments", [JOB, [*JOB, "--json", "-"], ["--version"], ["--help"]])
    def test_stdout_is_exit_4(self, how, arguments):
        message = "error: Standard output was closed before everything was written.\n"
        assert without("stdout", how, arguments) == (4, message)

    def test_a_quiet_run_needs_no_stdout(self, how):
        assert without("stdout", how, [*JOB, "--quiet", "--json", "a.json"]) == (0, "")
        assert json.loads(Path("a.json").read_text())["metrics"]["top1"] == 0.75

    @pytest.mark.parametrize(
        ("arguments", "code"),
        [(["--min", "top1=-1"], 0), (["--min", "top1=0.8"], 3), (["--min", "top=0"], 2), (["--what"], 2)],
    )
    def test_stderr_changes_nothing(self, how, arguments, code):
        assert without("stderr", how, [*JOB, "--quiet", *arguments]) == (code, "")


HANG_UP = """
import os, signal
from evalcli import cli

def replace(*paths, rename=os.replace):
    signal.raise_signal(signal.SIGHUP)
    rename(*paths)

os.replace = replace
signal.signal(signal.SIGHUP, signal.{})
cli.main()
"""


@posix
@pytest.mark.parametrize(("inherited", "code", "files"), [("SIG_DFL", 130, []), ("SIG_IGN", 0, ["a.json"])])
def test_a_hang_up_leaves_no_partial_file_and_is_ignored_under_nohup(inherited, code, files):
    os.mkdir("out")
    command = [sys.executable, "-c", HANG_UP.format(inherited), *JOB, "--quiet", "--json", "out/a.json"]
    assert (subprocess.run(command, capture_output=True).returncode, os.listdir("out")) == (code, files)


@pytest.mark.parametrize("arguments", [["accuracy", "a\n::error::b"], [*JOB, "a\n ::error::b"]])
def test_an_error_begins_no_workflow_command(capsys, arguments):
    assert execute(arguments) == 2
    err = capsys.readouterr().err
    assert "::error::b" in err
    assert not [line for line in err.splitlines() if line.lstrip().startswith("::")]


def test_a_refused_baseline_still_gives_reports_and_none_says_passed(capsys):
    assert execute([*JOB, "--json", "old.json", "--quiet"]) == 0
    np.save("labels.npy", [0, 1, 1, 1])
    gated = [*JOB, "--min", "top1=0.5", "--max-drop", "top1=0.1", "--baseline"]
    kinds = ("json", "markdown", "junit", "csv", "html")
    assert execute([*gated, "old.json", *(f"--{kind}=new.{kind}" for kind in kinds)]) == 2
    out, err = capsys.readouterr()
    assert out.endswith("FAILED: 1 of 2 gates\n")
    assert err.splitlines()[-1].startswith("error: the baseline old.json was made from other labels")
    assert err.count("other labels") == 1
    for kind in kinds:
        text = Path(f"new.{kind}").read_text(encoding="utf-8")
        assert "other labels" in text
        assert "PASSED" not in text
    assert ElementTree.parse("new.junit").getroot().get("failures") == "1"
    assert execute([*gated, "new.json"]) == 0


def test_a_limit_in_per_cent_is_refused_by_strict_and_its_remedy_works(capsys):
    assert execute([*JOB, "--max", "top1=70", "--json", "-"]) == 0
    (doubt,) = json.loads(capsys.readouterr().out)["doubts"]
    assert execute([*JOB, "--strict", "--max", "top1=70"]) == 2
    assert execute([*JOB, "--strict", *doubt["remedy"].split()]) == 3


def test_a_dry_run_loads_no_rich():
    Path("run.yaml").write_text("jobs: {a: {command: accuracy, predictions: scores.npy, labels: labels.npy}}")
    script = "import sys; from evalcli.cli import execute; execute(sys.argv[1:]); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", script, "run", "run.yaml", "--dry-run"]).split()
    assert b"checked;" in words
    assert b"rich" not in words


def test_plain_accuracy_loads_none_of_its_additions():
    script = "import sys; from evalcli.cli import execute; execute(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "accuracy", "scores.npy", "--labels", "labels.npy", "--quiet"]
    loaded = {name.rpartition(".")[2] for name in subprocess.check_output(command, text=True).split()}
    assert "single_label" in loaded
    assert loaded.isdisjoint({"ranking", "multi_label", "calibration", "sets"})


@pytest.mark.parametrize(("entry", "code"), [("script", 3), ("main", 7)])
def test_only_the_installed_command_leaves_at_once(tmp_path, entry, code):
    (tmp_path / "a.csv").write_text("label,prediction\n0,0\n1,0\n")
    wrapper = f"""import atexit, sys
from evalcli import cli
try:
    cli.{entry}()
except SystemExit:
    atexit.register(print, "cleaned up")
    sys.exit(7)
"""
    command = [sys.executable, "-c", wrapper, "accuracy", tmp_path / "a.csv", "--min", "top1=0.9", "--quiet"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONUNBUFFERED": ""})
    assert (done.returncode, done.stdout) == (code, "cleaned up\n")
