"""Every task's small jobs, from the `CASES` of the cases_*.py files here.

A case is `make(folder, parts, model=0) -> (command, settings)`. It writes the same samples as `parts` files;
`model` changes the predictions alone.
"""

from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from evalcli.api.jobs import options_of, parse_job, run_job
from evalcli.tasks import task_type
from tests.tasks.detection.conftest import without_native  # noqa: F401

CASES = {
    name: make
    for path in sorted(Path(__file__).parent.glob("cases_*.py"))
    for name, make in import_module(f"{__package__}.{path.stem}").CASES.items()
}
WITHOUT_SITES = {"span-f1-conll"}
WITHOUT_OUTPUT = {"nms-soft-sweep"}


def run(command, settings):
    return run_job(parse_job(command, settings))


def figures(result):
    """Everything outside `run`."""
    return {key: value for key, value in result.to_dict().items() if key != "run"}


def assert_same(found, expected, path="result"):
    """Exactly, but for the rounding that exp, log and the order of a resample's sums may bring."""
    assert type(found) is type(expected), path
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), path
        for key, value in expected.items():
            assert_same(found[key], value, f"{path}.{key}")
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected), path
        for index, value in enumerate(expected):
            assert_same(found[index], value, f"{path}[{index}]")
    elif isinstance(expected, float) and ("intervals" in path or "log_loss" in path):
        assert found == pytest.approx(expected, abs=1e-9), path
    elif expected != expected:
        assert found != found, path
    else:
        assert found == expected, path


def assert_within_scales(result):
    patterns = task_type(result.command).scales
    for name in result.metrics:
        assert any(fnmatchcase(name, pattern) for pattern in patterns), f"{name} has no scale"
    for scope in (result, *result.slices):
        for row in (scope.metrics, scope.counts, *scope.per_class):
            for name, value in row.items():
                if name not in ("id", "name") and value is not None:
                    scale = result.scales[name]
                    assert scale.low is None or value >= scale.low, name
                    assert scale.high is None or value <= scale.high, name


def read_rows(path):
    """Without the file and line that a row came from."""
    table = pq.read_table(path)
    return table.drop_columns(list({"file", "line"} & set(table.column_names))).to_pylist()


class Case:
    def __init__(self, name, folder):
        self.name, self.folder, self.make = name, folder, CASES[name]
        self.command, self.inputs = self.make(folder / "whole", 1)
        self.analysis = {"confidence_interval": True, "resamples": 40}
        self.analysis |= {} if name in WITHOUT_SITES else {"by": "site"}
        self.writes = "output" in options_of(self.command) and name not in WITHOUT_OUTPUT
        self.result, self.rows = self.run(folder / "rows.parquet")

    def run(self, output, inputs=None, **settings):
        """The result with slices and intervals, and the rows of --output."""
        settings |= {"output": output} if self.writes else {}
        result = run(self.command, (inputs or self.inputs) | self.analysis | settings)
        return result, read_rows(output) if self.writes else []

    def assert_unchanged(self, output, inputs=None, **settings):
        result, rows = self.run(output, inputs, **settings)
        assert_same(figures(result), figures(self.result))
        assert_same(rows, self.rows, "rows")
        return result


@pytest.fixture(scope="session", params=list(CASES))
def case(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    (folder / "whole").mkdir()
    return Case(request.param, folder)
