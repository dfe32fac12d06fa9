import pyarrow.parquet as pq
import pytest

import evalcli
from evalcli.api.jobs import options_of
from tests.contract.conftest import assert_same, figures, run


def compare(case, first, second, **settings):
    argument = next(iter(options_of(case.command)))
    shared = {name: value for name, value in first.items() if name not in (argument, "by_table")}
    models = {"a": first[argument], "b": second[argument]}
    return evalcli.compare(case.command, **shared | models | {"resamples": 60} | settings)


def test_a_model_does_not_differ_from_itself(case, tmp_path):
    result = compare(case, case.inputs, case.make(tmp_path, 1)[1], fail_if_worse=True)
    tested = [row for row in result.tables["differences"] if row["p_value"] is not None]
    assert case.result.headline.metric in [row["metric"] for row in tested]
    assert {(row["difference"], row["p_value"]) for row in tested} == {(0, 1)}
    assert result.counts["better"] == result.counts["worse"] == 0
    assert result.tables["moved_classes"] == []
    assert [gate.passed for gate in result.gates] == [True]


def test_differences_are_those_of_two_runs(case, tmp_path):
    other = case.make(tmp_path, 1, model=1)[1]
    result = compare(case, case.inputs, other, output=tmp_path / "worse.parquet")
    a, b = case.result.metrics, run(case.command, other | case.analysis).metrics
    assert result.metrics == {name: None if None in (a[name], b[name]) else b[name] - a[name] for name in a}

    worse = pq.read_table(tmp_path / "worse.parquet").to_pylist()
    assert len(worse) == result.counts["worse"]
    assert bool(worse) == bool(result.fingerprint), "without labels, no sample can get worse"
    assert all(row["b"] < row["a"] for row in worse)

    swapped = compare(case, other, case.inputs)
    assert (swapped.counts["better"], swapped.counts["worse"]) == (len(worse), result.counts["better"])
    name = result.headline.metric
    assert swapped.metrics[name] == pytest.approx(-result.metrics[name])

    batched = compare(case, case.inputs, other, batch_size=5, workers=3)
    assert_same(figures(batched), figures(result))
