import os
import subprocess
import sys

import numpy as np
import pytest

import evalcli
from evalcli.api.jobs import options_of, parse_job
from evalcli.cli import execute
from evalcli.options import flag
from evalcli.tasks import COMMANDS

SCORES, LABELS = np.eye(3)[[0, 1, 2, 2]], np.array([0, 1, 2, 0])


def test_text_and_typed_values_are_one_setting():
    typed = {"top_k": (1, 2), "min": {"top1": 0.5, "recall[a,b]": 1}, "ignore_index": None, "ranked": False}
    text = {"top_k": "1,2", "min": "top1=0.5,recall[a,b]=1", "ignore_index": "none", "ranked": "no"}
    jobs = [parse_job("accuracy", {"predictions": "p"} | values) for values in (typed, text)]
    assert jobs[0] == jobs[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"topk": 1}, "no setting 'topk'. Did you mean 'top_k'"),
        ({"top_k": 0}, "--top-k is 0"),
        ({"top_k": 1.5}, "expected a whole number"),
        ({"ties": "random"}, "expected first, last"),
        ({"workers": 0}, "--workers is 0"),
        ({"device": "tpu"}, "expected cpu, cuda"),
        ({"min": {"top1": "nan"}}, "expected a number"),
        ({"by_table": "sites.csv"}, "needs --by"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(evalcli.InputError, match=message):
        evalcli.accuracy(SCORES, LABELS, **settings)


def test_the_functions_print_nothing_and_change_no_array(capsys):
    scores, labels = SCORES.copy(), LABELS.copy()
    result = evalcli.accuracy(scores, labels, min={"top1": 0.9})
    assert (result.metrics["top1"], result.passed) == (0.75, False)
    assert capsys.readouterr() == ("", "")
    assert np.array_equal(scores, SCORES)
    assert np.array_equal(labels, LABELS)


@pytest.mark.parametrize("output", ["json", "output", "save_state"])
def test_an_output_never_replaces_an_input(tmp_path, output):
    (tmp_path / "parts").mkdir()
    np.save(tmp_path / "parts/scores.npy", SCORES)
    os.symlink(tmp_path / "parts/scores.npy", tmp_path / "link.npy")
    with pytest.raises(evalcli.InputError, match="would replace the input"):
        evalcli.accuracy(tmp_path / "parts", LABELS, **{output: tmp_path / "link.npy"})
    assert np.array_equal(np.load(tmp_path / "parts/scores.npy"), SCORES)


@pytest.mark.parametrize("command", [*COMMANDS, "merge", *(f"compare {name}" for name in COMMANDS)])
def test_help_has_every_flag_and_an_example(command, capsys):
    assert execute([*command.split(), "--help"]) == 0
    text = capsys.readouterr().out
    assert "Example: evalcli " in text
    assert [
        name for name, option in options_of(command).items() if not option.required and flag(name) not in text
    ] == []


@pytest.mark.parametrize(("allowed", "backend"), [("0", "numpy"), ("1", "native")])
def test_version_names_the_back_end(allowed, backend, request):
    if backend == "native":
        request.getfixturevalue("native")
    command = [sys.executable, "-m", "evalcli", "--version"]
    out = subprocess.check_output(command, env=os.environ | {"EVALCLI_NATIVE": allowed}, text=True)
    assert out.startswith(f"evalcli {evalcli.__version__} (back end: {backend}")


@pytest.mark.parametrize(
    "arguments", [[], ["acuracy"], ["accuracy"], ["accuracy", "x", "--topk", "1"], ["compare"]]
)
def test_bad_usage_is_exit_2(arguments, capsys):
    assert execute(arguments) == 2
    assert "Usage: evalcli" in "".join(capsys.readouterr())
