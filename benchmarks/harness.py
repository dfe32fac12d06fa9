"""What a benchmark job is, where its files live, and how one process is measured.

A module in jobs/ lists its jobs in `JOBS`. A job's `prepare(scale)` makes the files and returns the
two commands to race. The peer prints a JSON object whose keys are evalcli's metrics or counts.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("EVALCLI_BENCH_DATA", HERE / "data")).resolve()

Command: TypeAlias = Sequence[str | int | float | Path]
Answer: TypeAlias = Mapping[str, float]


@dataclass(frozen=True)
class Race:
    arguments: Command  # evalcli's
    peer: Command  # run at scale 1 alone
    answer: Callable[[str], Answer] = json.loads  # the right figures, from what the peer printed
    tolerance: float = 1e-9  # relative


@dataclass(frozen=True)
class Job:
    name: str
    peer: str
    target: float | None  # evalcli's time over the peer's, at most
    prepare: Callable[[int], Race]  # given how many times the usual size to make the input


class Measurement(NamedTuple):
    seconds: float
    peak_mib: float
    stdout: str


class Failure(Exception):
    """A command failed, or the answers differ."""


class Absent(Exception):
    """A job's real data is not here."""


def reference(name: str) -> Path:
    """A folder of the real files that the tests read too."""
    folder = Path(os.environ.get("EVALCLI_TEST_DATA", HERE.parents[1] / "shared" / "data"), name)
    if not folder.is_dir():
        raise Absent(f"{folder} is absent; set EVALCLI_TEST_DATA")
    return folder


def peer(script: str, *arguments: str | int | float | Path) -> Command:
    """The command that runs peers/`script`.py."""
    return [sys.executable, HERE / "peers" / f"{script}.py", *arguments]


def installed(program: str) -> Path:
    """A program of this Python environment."""
    return Path(sys.executable).with_name(program)


def cached(name: str, write: Callable[[Path], None]) -> Path:
    """A folder of workload files, which `write` fills the first time."""
    folder = DATA / name
    if not folder.exists():
        print(f"Making {folder}", file=sys.stderr)
        partial = DATA / f"{name}.{os.getpid()}.partial"
        partial.mkdir(parents=True)
        try:
            write(partial)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder


def repeated(path: Path, scale: int) -> Path:
    """A folder that holds a file, or each file of a folder, `scale` times.

    The copies are hard links. evalcli reads and scores every one, so its time and memory are those of
    the larger input, but the disk and the page cache hold the bytes once.
    """

    def link(folder: Path) -> None:
        for copy in range(scale):
            if path.is_file():
                os.link(path, folder / f"{copy:03}{path.suffix}")
            else:
                for file in path.iterdir():
                    os.link(file, folder / f"{copy:03}-{file.name}")

    return path if scale == 1 else cached(f"{path.parent.name}-{path.stem}-x{scale}", link)


def measure(command: Command, environment: Mapping[str, str] | None = None) -> Measurement:
    words = list(map(str, command))
    done = subprocess.run(
        [sys.executable, "-IS", HERE / "launch.py", *words],
        capture_output=True,
        text=True,
        env={**os.environ, **(environment or {})},
        check=False,
    )
    if done.returncode:
        raise Failure(f"{' '.join(words)} ended with {done.returncode}:\n{done.stderr}")
    seconds, peak = map(float, done.stderr.splitlines()[-1].split())
    return Measurement(seconds, peak / 2**20, done.stdout)


def answer_of(command: Command) -> Callable[[str], Answer]:
    """For a peer that is only a floor and computes nothing: take the right figures from another command."""
    return lambda _: json.loads(measure(command).stdout)


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))
