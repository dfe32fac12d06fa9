"""The demo, as the README gives it, in a folder that holds only configs/ and sample_data/."""

import re
import shlex
import shutil

from evalcli.cli import execute
from tests.conftest import ROOT
from tests.test_docs import blocks


def test_the_demo_runs_every_command_and_writes_nothing(tmp_path, capsys, monkeypatch):
    for name in ("configs", "sample_data"):
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    commands, printed = set(), {}
    for line in re.findall(r"bin/evalcli (.*)", blocks(ROOT / "README.md", "text")[0]):
        command, *arguments = shlex.split(line)
        assert execute([command, *arguments]) == 0
        printed[command], errors = capsys.readouterr()
        assert errors == ""
        commands.add(command)
    commands.update(re.findall(r"^pass +\S+ +(\S+)", printed["run"].rpartition("\nSummary\n")[2], re.M))

    assert execute(["--help"]) == 0
    assert commands == set(re.findall(r"^  (\S+)", capsys.readouterr().out.partition("Commands:")[2], re.M))
    assert max(map(len, printed["run"].splitlines())) <= 80
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
