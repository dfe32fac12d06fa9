import numpy as np
import pytest

from evalcli.cli import execute

ROWS = 400


@pytest.fixture
def job(tmp_path, monkeypatch):
    """The arguments of a small accuracy job in the working folder."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    labels = rng.integers(6, size=ROWS)
    np.save("labels.npy", labels)
    np.save("scores.npy", np.eye(6)[labels] + rng.normal(size=(ROWS, 6)))
    return ["accuracy", "scores.npy", "--labels", "labels.npy"]


@pytest.fixture
def cli(capsys):
    """Runs a command line, and gives its exit code, standard output and standard error."""
    return lambda *arguments: (execute(list(map(str, arguments))), *capsys.readouterr())


def correct_rows():
    return np.load("scores.npy").argmax(axis=1) == np.load("labels.npy")
