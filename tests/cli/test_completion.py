import os
import subprocess
import sys
from pathlib import Path

import pytest

from evalcli.cli import execute
from evalcli.tasks import COMMANDS


def offered(line, home):
    """What bash offers after `line`, once completion has been installed from it."""
    words = line.split(" ")
    script = f"""evalcli --install-completion >/dev/null; source ~/.bashrc
    COMP_WORDS=({" ".join(f"'{word}'" for word in words)}); COMP_CWORD={len(words) - 1}
    _evalcli_completion evalcli; echo "${{COMPREPLY[@]}}"
    """
    environment = os.environ | {
        "HOME": str(home),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    return subprocess.check_output(["bash", "-c", script], env=environment, text=True).split()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("evalcli me", ["mean-iou", "mean-ap", "merge"]),
        ("evalcli compare accuracy a b --sha", ["--shared-ids"]),
        ("evalcli accuracy a --ties p", ["pessimistic"]),
    ],
)
def test_completion_in_bash(line, expected, tmp_path):
    assert offered(line, tmp_path) == expected


@pytest.mark.parametrize(
    "command", [*COMMANDS, "merge", "run", "inspect", *(f"compare {name}" for name in COMMANDS)]
)
def test_help_opens_with_an_example_of_its_own_and_groups_the_options(command, capsys):
    execute([*command.split(), "--help"])
    _, example, *sections = capsys.readouterr().out.split("\n\n")
    assert example.startswith(f"  Example: evalcli {command} ")
    assert max(map(len, example.split("\n"))) <= 80
    assert max(section.count("\n  --") for section in sections) <= 25
