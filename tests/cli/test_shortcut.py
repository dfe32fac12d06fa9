import random
import subprocess
import sys

import pytest

from evalcli import cli
from evalcli.api import shortcut
from evalcli.api.jobs import options_of
from evalcli.cli import job
from evalcli.options import flag
from evalcli.tasks import COMMANDS
from tests.conftest import ROOT

VALUES = ["x", "", "-", "-1", "a=b", "a b", "--", "--quiet", "--help", "--no-ranked", "-h", "é"]


@pytest.mark.parametrize("command", [*COMMANDS, "compare accuracy", "compare mean-ap"])
def test_it_reads_what_typer_reads(command, monkeypatch):
    by_typer, rng, taken = [], random.Random(0), 0
    monkeypatch.setattr(job, "run_command", lambda *read: by_typer.append(read))
    flags = [flag(name) for name in options_of(command)]
    for _ in range(150):
        pieces = [["p"]] * (len(command.split()) + rng.choice([0, 0, 0, 2]))
        for name in rng.choices(rng.sample(flags, 4), k=rng.randrange(5)):
            value = rng.choice(VALUES)
            pieces.append(rng.choice([[name], [name, value], [name, value], [f"{name}={value}"]]))
        words = command.split() + [word for piece in rng.sample(pieces, len(pieces)) for word in piece]
        if taken < 25 and (read := shortcut.read(words)):
            cli.run_with_typer(words)
            assert by_typer.pop() == read, words
            taken += 1
    assert taken == 25


def test_a_plain_job_on_arrays_loads_no_library_that_it_does_not_need():
    script = "import sys; from evalcli.cli import execute; execute(sys.argv[1:]); print(*sys.modules)"
    words = ["accuracy", "scores.npy", "--labels", "labels.npy", "--quiet"]
    loaded = subprocess.check_output(
        [sys.executable, "-c", script, *words], cwd=ROOT / "sample_data/classification"
    )
    assert {b"numpy", b"typer", b"rich", b"pyarrow", b"PIL", b"cupy", b"ruamel"} & set(loaded.split()) == {
        b"numpy"
    }
