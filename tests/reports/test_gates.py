import json

import pytest

from evalcli.errors import InputError
from evalcli.reports import write_reports
from evalcli.reports.gates import Gates
from evalcli.reports.settings import GateSettings, ReportSettings
from evalcli.result import JobResult, Result, RunResult, Slice
from tests.reports.results import classes, run_of, street


def check(result, job=None, **settings):
    return [(gate.name, gate.passed) for gate in Gates(GateSettings(**settings), job).check(result)]


def saved(document, folder):
    write_reports(document, ReportSettings(json=str(folder / "main.json")))
    return folder / "main.json"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("miou", 0.7),
        ("images", 1200),
        ("iou[person]", 0.5),
        ("iou[1]", 0.5),
        ("iou[#1]", 0.5),
        ("miou@site:night", 0.4),
        ("images@site:night", 300),
        ("iou[person]@site:night", 0.1),
    ],
)
def test_a_name_finds_its_figure_and_the_limit_is_inclusive(name, value):
    for kind, step in (("min", 1e-9), ("max", -1e-9)):
        (gate,) = Gates(GateSettings(**{kind: {name: value}})).check(street())
        assert (gate.kind, gate.value, gate.passed) == (kind, value, True)
        assert not check(street(), **{kind: {name: value + step}})[0][1]


def test_rounding_never_fails_a_value_on_its_limit():
    for right in range(1, 100):
        now = Result(metrics={"top1": sum([0.01] * right)})
        before = Result(metrics={"top1": (right + 1) / 100})
        limits = {"top1": right / 100}
        gates = check(now, min=limits, max=limits, max_drop={"top1": 0.01}, baseline=before)
        assert gates == [("top1", True)] * 3
        assert check(now, max_drop={"top1": 0.0099999}, baseline=before) == [("top1", False)]


def test_large_counts_are_exact():
    assert check(street(), min={"pixels": 10**13 + 1}) == [("pixels", False)]


@pytest.mark.parametrize("name", ["empty", "iou[train]", "iou[train]@site:day"])
def test_undefined_fails(name):
    gates = check(street(), min={name: 0}, max={name: 1}, max_drop={name: 1}, baseline=street())
    assert gates == [(name, False)] * 3


def test_a_class_wildcard_passes_over_absent_classes_and_says_so():
    result = street()
    assert check(result, min={"iou[*]": 0.6}) == [("iou[road]", True), ("iou[person]", False)]
    assert "iou[train]" in result.warnings[0]


def test_a_class_that_only_the_predictions_hold_has_no_recall_to_gate():
    rows = [
        {"id": 0, "name": "cat", "support": 4, "recall": 0.75, "precision": 1.0},
        {"id": 1, "name": "dog", "support": 0, "recall": 0.0, "precision": 0.0},
    ]
    gates = check(street(per_class=rows), min={"recall[*]": 0.5, "precision[*]": 0.5})
    assert gates == [("recall[cat]", True), ("precision[cat]", True), ("precision[dog]", False)]


def test_a_wildcard_that_finds_nothing_to_judge_fails():
    assert check(street(per_class=classes(road=None)), min={"iou[*]": 0}) == [("iou[*]", False)]


@pytest.mark.parametrize("every", ["site:*", "*", "*:*"])
def test_slice_wildcards(every):
    assert check(street(), min={f"miou@{every}": 0.5}) == [
        ("miou@site:day", True),
        ("miou@site:night", False),
    ]
    failed = [name for name, passed in check(street(), min={f"iou[*]@{every}": 0.5}) if not passed]
    assert failed == ["iou[person]@site:night"]


@pytest.mark.parametrize("name", ["[unk]", "a]@b:c", "x=1,y", "tench, Tinca tinca", "]", "0", " a "])
def test_names_may_hold_the_syntax(name):
    rows = classes(**{"other": 0.1, name: 0.9})
    result = street(per_class=rows, slices=[Slice(name, name, {"miou": 0.9}, {}, rows)])
    for gate in (f"iou[{name}]", f"miou@{name}:{name}", f"iou[{name}]@{name}:{name}"):
        assert check(result, min={gate: 0.5}) == [(gate, True)]


def test_a_repeated_name_gates_each_of_its_classes():
    rows = [{"id": 134, "name": "crane", "iou": 0.9}, {"id": 517, "name": "crane", "iou": 0.2}]
    result = street(per_class=rows)
    assert check(result, min={"iou[crane]": 0.5}) == [("iou[crane#134]", True), ("iou[crane#517]", False)]
    assert check(result, min={"iou[crane#517]": 0.1, "iou[134]": 0.1}) == [
        ("iou[crane#517]", True),
        ("iou[crane#134]", True),
    ]
    assert all(passed for _, passed in check(result, max_drop={"iou[*]": 0}, baseline=result))


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("mIou", "Did you mean 'miou'"),
        ("iou", r"iou\[\*\]"),
        ("iuo[person]", "Did you mean 'iou'"),
        ("iou[persn]", "Did you mean 'person'"),
        ("iou[9]", "no class has the name or id '9'"),
        ("iou[person", "expected a name such as"),
        ("miou@site:nite", "Did you mean 'site:night'"),
        ("miou@city:*", "no slice 'city:"),
        ("iou[persn]@site:night", "Did you mean 'person'"),
    ],
)
def test_a_misspelt_name_is_bad_input(name, hint):
    with pytest.raises(InputError, match=hint):
        check(street(), min={name: 0.5})


def test_a_slice_gate_without_slices_points_to_by():
    with pytest.raises(InputError, match="--by"):
        check(street(slices=[]), min={"miou@site:*": 0.5})


def test_drops_from_a_saved_baseline(tmp_path):
    now = street(metrics={"miou": 0.69}, per_class=classes(road=0.95, person=0.4, train=None))
    limits = {"miou": 0.02, "iou[*]": 0.05, "miou@site:night": 0}
    gates = Gates(GateSettings(max_drop=limits, baseline=saved(street(), tmp_path))).check(now)
    assert [(gate.name, gate.baseline, gate.passed) for gate in gates] == [
        ("miou", 0.7, True),
        ("iou[road]", 0.9, True),
        ("iou[person]", 0.5, False),
        ("miou@site:night", 0.4, True),
    ]


@pytest.mark.parametrize("key", ["ece", "log_loss", "wrong_type", "missed", "invalid_predicted"])
def test_where_lower_is_better_a_rise_is_the_drop(key):
    low, high = Result(metrics={key: 0.1}), Result(metrics={key: 0.3})
    assert check(high, max_drop={key: 0.1}, baseline=low) == [(key, False)]
    assert check(low, max_drop={key: 0.1}, baseline=high) == [(key, True)]


def test_classes_meet_their_baseline_by_name_or_else_by_id():
    renumbered = street(per_class=classes(spurious=0.0, person=0.5, road=0.9))
    unnamed = street(per_class=classes(**{"0": 0.9, "1": 0.5}))
    for now, before in [(street(), renumbered), (renumbered, street()), (street(), unnamed)]:
        gates = check(now, max_drop={"iou[*]": 0}, baseline=before)
        assert sorted(gates) == [("iou[person]", True), ("iou[road]", True)]


@pytest.mark.parametrize(
    ("changes", "name", "message"),
    [
        ({"command": "accuracy"}, "miou", "'accuracy', not by 'mean-iou'"),
        ({"fingerprint": "xyz"}, "miou", "other labels.*xyz.*abc"),
        ({"fingerprint": None}, "miou", "other labels"),
        ({"settings": {"ignore_index": None}}, "miou", "ignore_index was None and is now 255"),
        ({"metrics": {}}, "miou", "baseline has no 'miou'"),
        ({"slices": []}, "miou@site:*", "baseline has no slice 'site:day'"),
        ({"per_class": classes(street=0.9)}, "iou[*]", r"baseline has no iou\[road\]"),
        ({"schema_version": 2}, "miou", "schema_version 2"),
    ],
)
def test_a_baseline_that_measured_something_else(tmp_path, changes, name, message):
    with pytest.raises(InputError, match=message):
        check(street(), max_drop={name: 0.1}, baseline=saved(street(**changes), tmp_path))


def test_settings_that_only_one_release_has_are_ignored():
    before = street(settings={"sizes": [1, 5], "retired": 1})
    assert check(street(), max_drop={"miou": 0}, baseline=before.to_dict()) == [("miou", True)]


@pytest.mark.parametrize(
    "content", [None, "", "{", "[]", "{}", json.dumps({"schema_version": 1, "command": "a", "metrics": []})]
)
def test_a_bad_baseline_fails_before_the_run(tmp_path, content):
    if content is not None:
        (tmp_path / "main.json").write_text(content)
    with pytest.raises(InputError, match=r"main\.json"):
        Gates(GateSettings(max_drop={"miou": 0}, baseline=str(tmp_path / "main.json")))


def test_a_whole_run_as_the_baseline(tmp_path):
    settings = {"max_drop": {"miou": 0}, "baseline": saved(run_of(street()), tmp_path)}
    assert check(street(), "streets", **settings) == check(street(), **settings) == [("miou", True)]
    with pytest.raises(InputError, match="Did you mean 'streets'"):
        check(street(), "street", **settings)
    with pytest.raises(InputError, match="failed in that run"):
        check(street(), "broken", **settings)

    results = {"a": street(), "b": street(metrics={"miou": 0.9})}
    jobs = [JobResult(name=name, command="mean-iou", exit_code=0, result=r) for name, r in results.items()]
    saved(RunResult(jobs=jobs), tmp_path)
    assert check(street(), "b", **settings) == [("miou", False)]
    with pytest.raises(InputError, match="several mean-iou jobs"):
        check(street(), **settings)
