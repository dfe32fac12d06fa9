"""Many slices are counted and reported together, and each still gets the figures of its own rows."""

import tempfile

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

import evalcli
from evalcli.engine import slices
from evalcli.tasks.accuracy.task import Accuracy

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def answers(rows, classes, users, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    predicted = np.where(rng.random(rows) < 0.6, labels, rng.integers(classes, size=rows))
    return {
        "label": labels,
        "prediction": predicted,
        "user": rng.integers(users, size=rows) ** 2 // users - 5,
    }


@pytest.mark.parametrize(("rows", "classes"), [(3000, 3), (400, 20), (400, 5000)])
def test_each_slice_has_scikit_learns_figures(rows, classes):
    columns = answers(rows, classes, 30)
    result = evalcli.accuracy(pa.table(columns), by="user", batch_size=150)
    assert {part.value for part in result.slices} == set(map(str, columns["user"]))
    for part in result.slices:
        true, predicted = (
            columns[key][columns["user"] == int(part.value)] for key in ("label", "prediction")
        )
        assert part.counts["total"] == len(true)
        assert part.metrics["top1"] == pytest.approx(metrics.accuracy_score(true, predicted))
        assert part.metrics["macro_f1"] == pytest.approx(metrics.f1_score(true, predicted, average="macro"))
        assert part.metrics["mcc"] == pytest.approx(metrics.matthews_corrcoef(true, predicted))
        supports = {row["id"]: row["support"] for row in part.per_class if row["support"]}
        assert supports == dict(zip(*np.unique(true, return_counts=True), strict=True))


@pytest.mark.parametrize("form", ["ids", "scores", "one score"])
def test_a_slice_has_the_very_bits_of_its_rows_alone(form):
    columns, rng = answers(4000, 2 if form == "one score" else 40, 25), np.random.default_rng(1)
    if form != "ids":
        scores = rng.random((4000, 40)).round(1).tolist() if form == "scores" else rng.random(4000).round(2)
        columns = {"label": columns["label"], "user": columns["user"], "scores": scores}
    table = pa.table(columns)
    for part in evalcli.accuracy(table, by="user").slices:
        alone = evalcli.accuracy(table.filter(columns["user"] == int(part.value)).drop_columns("user"))
        assert (part.metrics, part.per_class) == (alone.metrics, alone.per_class)
        assert part.counts.items() <= alone.counts.items()
        assert list(part.metrics) == list(alone.metrics)


@pytest.mark.parametrize("has_disk", [True, False])
def test_a_slice_is_tallied_once_if_its_rows_can_wait(monkeypatch, tmp_path, has_disk):
    table = pa.table(answers(20_000, 3, 400))
    expected = evalcli.accuracy(table, by="user").slices
    tallied, real = [], Accuracy.tally_slices
    monkeypatch.setattr(Accuracy, "tally_slices", lambda *given: tallied.append(given[-1]) or real(*given))
    monkeypatch.setattr(slices, "HELD_BYTES", 50_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path if has_disk else tmp_path / "absent"))
    assert evalcli.accuracy(table, by="user", batch_size=400).slices == expected
    assert (sum(tallied) == len(expected)) == has_disk
    assert len(tallied) > 1  # the rows are never all in memory
