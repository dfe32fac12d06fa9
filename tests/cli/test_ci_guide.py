"""The YAML that docs/ci.md and docs/config.md show, run as it stands."""

import json
import os
import re
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from evalcli.cli import execute
from evalcli.formats.text.yaml import parse_yaml
from tests.conftest import ROOT


def blocks(page):
    return re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.S)


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/demo.yaml").write_bytes((ROOT / "configs/demo.yaml").read_bytes())
    return tmp_path


def shell(lines, folder):
    """The exit code of each evalcli line, run by a shell as a CI runner would."""
    define = (
        f"evalcli() {{ {shlex.quote(sys.executable)} -c 'import evalcli.cli; evalcli.cli.main()' \"$@\"; }}"
    )
    env = os.environ | {"GITHUB_STEP_SUMMARY": str(folder / "summary")}
    return [
        subprocess.run(["sh", "-c", f"{define}; {line}"], cwd=folder, env=env).returncode
        for line in lines
        if line.startswith("evalcli ")
    ]


def test_github_actions(checkout):
    steps = parse_yaml(blocks("ci.md")[0]).value["jobs"]["evaluate"]["steps"]
    lines = [step.get("run", "") for step in steps]
    assert shell(lines, checkout) == [0, 0]
    assert "PASSED" in (checkout / steps[-1]["with"]["path"]).read_text(encoding="utf-8")

    swap = {"predictions": "candidate", "candidate": "predictions"}
    worse = [re.sub(r"\w+(?=\.parquet)", lambda match: swap[match[0]], line) for line in lines]
    assert shell(worse, checkout) == [0, 3]
    summary = (checkout / "summary").read_text(encoding="utf-8")
    assert summary.index("PASSED") < summary.index("FAILED")


def test_gitlab(checkout):
    job = parse_yaml(blocks("ci.md")[1]).value["evaluate"]
    assert shell(job["script"], checkout) == [0]
    assert all((checkout / path).exists() for path in job["artifacts"]["paths"])
    suites = ElementTree.parse(checkout / job["artifacts"]["reports"]["junit"]).getroot()
    assert int(suites.get("tests")) >= len(suites) > 1
    assert suites.get("failures") == suites.get("errors") == "0"


def test_the_example_config(checkout):
    (checkout / "configs/example.yaml").write_text(blocks("config.md")[0])
    assert execute(["run", str(checkout / "configs/example.yaml")]) == 0
    assert sorted(os.listdir(checkout / "build")) == ["all.html", "all.json", "current.csv"]
    assert len(json.loads((checkout / "build/all.json").read_text())["jobs"]) == 2


def test_every_example_is_strict():
    text = "".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in ("ci.md", "compare.md"))
    commands = re.findall(r"evalcli \S+ .*(?:sample_data|configs)/.*", text)
    assert len(commands) >= 9
    assert not [line for line in commands if not re.search("--strict|--set strict=true", line)]
