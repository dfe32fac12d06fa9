import inspect
import re
import subprocess
import sys

import pytest

import evalcli
from evalcli.api.jobs import options_of
from evalcli.tasks import COMMANDS
from tests.api import stub
from tests.conftest import ROOT

PROGRAM = """
from pathlib import Path
import evalcli

result = evalcli.accuracy("p.npy", "l.npy", top_k=[1, 5], ties="first", json=Path("r.json"), min={"top1": 1})
evalcli.accuracy([[0.1]], by="site", ignore_index=None, positive_class=1, decision_threshold={0: 0.3})
evalcli.compare("mean-iou", "a", ["b", "c"], num_classes=3, label_map={255: 1}, shared_ids=True)
evalcli.merge("a.state", "b.state", confidence_interval=True)
metric = evalcli.MeanAP(iou_type="segm").merge(evalcli.MeanAP())
metric.update([], [], scores=None)
logged: dict[str, float] = metric.compute().flat()
evalcli.accuracy("p.npy", topk=1)  # refused
evalcli.accuracy("p.npy", ties="frist")  # refused
evalcli.mean_iou("p.npy", num_classes="many")  # refused
evalcli.compare("accuracy", "a", "b", fail_if_wrose=True)  # refused
evalcli.Accuracy(topk=1)  # refused
evalcli.SpanF1().update([], [], weights=[])  # refused
evalcli.acuracy("p.npy")  # refused
"""


def test_the_stub_is_what_the_settings_give():
    assert stub.PATH.read_text(encoding="utf-8") == stub.text(), "Run: python -m tests.api.stub"


@pytest.mark.parametrize("command", COMMANDS)
def test_a_functions_keywords_are_its_settings(command):
    parameters, options = (
        inspect.signature(getattr(evalcli, command.replace("-", "_"))).parameters,
        options_of(command),
    )
    assert parameters.keys() == options.keys()
    for name, parameter in parameters.items():
        assert parameter.default is parameter.empty or parameter.default == options[name].default


def test_mypy_refuses_wrong_keywords_alone(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--follow-imports=silent",
        "--cache-dir",
        tmp_path,
        program,
    ]
    out = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    refused = {number for number, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# refused")}
    assert set(map(int, re.findall(r"program.py:(\d+): error", out))) == refused, out


def test_every_public_name_is_listed():
    assert set(evalcli.__all__) <= set(dir(evalcli))
