"""How a job is cut up and where it runs never changes its result or its rows."""

import sys
from importlib.machinery import EXTENSION_SUFFIXES

import numpy as np
import pytest

import evalcli
from evalcli import kernels
from evalcli.engine import scan, slices
from evalcli.tasks import COMMANDS
from tests.contract.conftest import CASES, assert_same, assert_within_scales, figures, run


def test_every_command_has_a_case(tmp_path_factory):
    assert {make(tmp_path_factory.mktemp("made"), 1)[0] for make in CASES.values()} == set(COMMANDS)


def test_the_case_can_tell_results_apart(case, tmp_path):
    other, rows = case.run(tmp_path / "rows.parquet", case.make(tmp_path, 1, model=1)[1])
    assert other.metrics != case.result.metrics
    assert rows != case.rows or not case.writes
    assert other.fingerprint == case.result.fingerprint
    assert case.result.intervals
    assert len(case.result.slices) > 1 or "by" not in case.analysis


@pytest.mark.parametrize(("batch_size", "workers"), [(1, 1), (7, 3)])
def test_batch_size_and_workers(case, tmp_path, batch_size, workers):
    case.assert_unchanged(tmp_path / "rows.parquet", batch_size=batch_size, workers=workers)


@pytest.mark.parametrize("room", [0, 2000, 1 << 20])
def test_slices_that_wait_for_more_rows(case, tmp_path, monkeypatch, room):
    monkeypatch.setattr(scan, "FEW", 0)
    monkeypatch.setattr(slices, "HELD_BYTES", room)
    monkeypatch.setattr(slices, "SHARES", 1 + (room > 0))
    case.assert_unchanged(tmp_path / "rows.parquet", batch_size=5)


def test_file_splits(case, tmp_path):
    case.assert_unchanged(tmp_path / "rows.parquet", case.make(tmp_path, 4)[1])


def test_the_numpy_back_end(case, tmp_path, monkeypatch, without_native):
    """Any call into a native module fails, wherever it is held."""
    for name, module in list(sys.modules.items()):
        if name.startswith("evalcli.") and (module.__file__ or "").endswith(tuple(EXTENSION_SUFFIXES)):
            for key in [key for key in vars(module) if not key.startswith("__")]:
                monkeypatch.delattr(module, key)
    assert case.assert_unchanged(tmp_path / "rows.parquet").run.backend == "numpy"


@pytest.mark.gpu
def test_the_cuda_back_end(case, tmp_path):
    try:
        kernels.select("cuda")
    except evalcli.InputError as error:
        pytest.skip(str(error))
    result = case.assert_unchanged(tmp_path / "rows.parquet", device="cuda", batch_size=7)
    assert result.run.backend.startswith("cuda")


@pytest.mark.parametrize("count", [3, 25])
def test_shards_merge_in_any_order(case, tmp_path, count):
    """Many shards leave some with one sample, or none."""
    inputs = case.make(tmp_path, 2)[1]
    states, rows = [tmp_path / f"{index}.state" for index in range(count)], []
    for index, state in enumerate(states):
        rows += case.run(tmp_path / "rows.parquet", inputs, shard=f"{index + 1}/{count}", save_state=state)[1]
    assert_same(rows, case.rows, "rows")
    for order in (states, np.random.default_rng(0).permutation(states)):
        assert_same(figures(evalcli.merge(*order)), figures(case.result))


def test_a_checkpoint(case, tmp_path):
    first = case.assert_unchanged(tmp_path / "rows.parquet", checkpoint=tmp_path / "kept")
    for state in sorted(tmp_path.glob("kept/*/*.state"))[::3]:
        state.unlink()
    second = case.assert_unchanged(tmp_path / "rows.parquet", checkpoint=tmp_path / "kept")
    assert not first.run.notes
    assert "5 of 8 shards were finished" in second.run.notes[0]


def test_slices_add_up(case):
    if not case.result.slices:
        pytest.skip("the format has no further columns")
    name, total = next(iter(case.result.counts.items()))
    assert sum(part.counts[name] for part in case.result.slices) == total


def test_intervals_hold_the_main_metric(case):
    name = case.result.headline.metric
    interval = case.result.intervals[name]
    assert interval.low <= case.result.metrics[name] <= interval.high
    assert interval.low < interval.high


def test_a_result_is_its_own_baseline(case, tmp_path):
    name, baseline = case.result.headline.metric, tmp_path / "main.json"
    run(case.command, case.inputs | case.analysis | {"json": baseline})
    gated = case.make(tmp_path, 3)[1] | case.analysis | {"baseline": baseline, "max_drop": {name: 0}}
    assert [gate.passed for gate in run(case.command, gated).gates] == [True]


def test_every_metric_is_declared_and_within_its_scale(case):
    assert_within_scales(case.result)
