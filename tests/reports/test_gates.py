import json
from contextlib import nullcontext

import pytest

from evalcli.errors import BaselineError, InputError
from evalcli.reports import write_reports
from evalcli.reports.gates import Gates, not_worse
from evalcli.reports.settings import GateSettings, ReportSettings
from evalcli.reports.text import gate_sentence
from evalcli.result import Doubt, JobResult, Result, RunResult, Scale, Slice
from tests.reports.results import classes, comparison, run_of, street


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


@pytest.mark.parametrize(("key", "lower"), [("hd95", True), ("error_free", False)])
def test_the_scale_and_not_the_name_says_which_way_is_worse(key, lower):
    low, high = (Result(metrics={key: x}, scales={key: Scale(0, None, lower)}) for x in (0.1, 0.3))
    assert check(high, max_drop={key: 0.1}, baseline=low) == [(key, not lower)]
    assert check(low, max_drop={key: 0.1}, baseline=high) == [(key, lower)]
    (gate,) = Gates(GateSettings(max_drop={key: 0.1}, baseline=low)).check(high)
    assert gate_sentence(gate, high).endswith(f"{'rise' if lower else 'drop'} <= 0.1 from 0.1000")

    fall = Result(tables={"differences": [{"metric": key, "difference": -0.2, "p_value": 0.001}]})
    fall.scales = low.scales
    assert [gate.passed for gate in not_worse(fall, [key], 0.95)] == [lower]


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
    ],
)
def test_a_baseline_that_measured_something_else(tmp_path, changes, name, message):
    result = street()
    with pytest.raises(BaselineError, match=message) as refusal:
        check(result, min={"miou": 0.5}, max_drop={name: 0.1}, baseline=saved(street(**changes), tmp_path))
    assert {(gate.kind, gate.passed) for gate in result.gates} == {("min", True), ("max_drop", False)}
    assert str(refusal.value) in result.warnings


def test_settings_that_only_one_release_has_are_ignored():
    before = street(settings={"sizes": [1, 5], "retired": 1})
    assert check(street(), max_drop={"miou": 0}, baseline=before.to_dict()) == [("miou", True)]


@pytest.mark.parametrize(
    "content",
    [
        None,
        "",
        "{",
        "[]",
        "{}",
        *(json.dumps({"schema_version": n, "command": "a", "metrics": m}) for n, m in [(1, []), (2, {})]),
    ],
)
def test_a_bad_baseline_fails_before_the_run(tmp_path, content):
    if content is not None:
        (tmp_path / "main.json").write_text(content)
    with pytest.raises(InputError, match=r"main\.json"):
        Gates(GateSettings(max_drop={"miou": 0}, baseline=str(tmp_path / "main.json")))


def test_a_whole_run_as_the_baseline(tmp_path):
    settings = {"max_drop": {"miou": 0}, "baseline": saved(run_of(street()), tmp_path)}
    assert check(street(), "streets", **settings) == check(street(), **settings) == [("miou", True)]
    with pytest.raises(BaselineError, match="Did you mean 'streets'"):
        check(street(), "street", **settings)
    with pytest.raises(BaselineError, match="failed in that run"):
        check(street(), "broken", **settings)

    results = {"a": street(), "b": street(metrics={"miou": 0.9})}
    jobs = [JobResult(name=name, command="mean-iou", exit_code=0, result=r) for name, r in results.items()]
    saved(RunResult(jobs=jobs), tmp_path)
    assert check(street(), "b", **settings) == [("miou", False)]
    with pytest.raises(BaselineError, match="several mean-iou jobs"):
        check(street(), **settings)


def animals(*slices, **support):
    """Each class has a recall of 1 if it is labelled, and else of 0."""
    rows = [
        {"id": "cdf".index(n[0]), "name": n, "support": x, "recall": min(x, 1.0)} for n, x in support.items()
    ]
    counts = {"total": sum(support.values())}
    return Result(metrics={"top1": 1.0}, counts=counts, per_class=rows, slices=list(slices))


def site(value, **support):
    part = animals(**support)
    return Slice("site", value, part.metrics, part.counts, part.per_class)


def failed(result, kind, name, baseline):
    """The gates that fail under a limit that no value could break."""
    limits = {"max_drop": {"top1": 1}, "baseline": baseline} if baseline else {}
    limits[kind] = {name: 0 if kind == "min" else 100}
    return [name for name, passed in check(result, **limits) if not passed]


KINDS = pytest.mark.parametrize("kind", ["min", "max", "max_drop"])


@KINDS
@pytest.mark.parametrize("every", ["site:*", "*"])
def test_a_vanished_slice_fails(kind, every):
    before = animals(site("day", cat=1), site("night", cat=1), cat=2)
    now = animals(site("day", cat=2), cat=2)
    assert failed(before, kind, f"top1@{every}", before) == []
    assert failed(now, kind, f"top1@{every}", before) == ["top1@site:night"]
    assert failed(now, kind, f"recall[*]@{every}", before) == ["recall[cat]@site:night"]
    assert failed(now, kind, f"recall[cat]@{every}", before) == ["recall[cat]@site:night"]
    assert failed(animals(cat=2), kind, f"top1@{every}", before) == ["top1@site:day", "top1@site:night"]
    assert failed(now, kind, "top1@site:day", before) == []


@KINDS
@pytest.mark.parametrize("still_predicted", [{}, {"dog": 0}])
def test_a_vanished_class_fails(kind, still_predicted):
    before = animals(site("day", cat=1, dog=1), site("night", dog=1), cat=1, dog=2)
    moved = animals(site("day", cat=1, **still_predicted), site("night", dog=2), cat=1, dog=2)
    assert failed(moved, kind, "recall[*]@site:*", before) == ["recall[dog]@site:day"]
    assert failed(animals(cat=3, **still_predicted), kind, "recall[*]", before) == ["recall[dog]"]


@KINDS
def test_a_class_that_only_the_old_model_predicted_is_no_loss(kind):
    before, now = animals(site("day", cat=1, fox=0), cat=1, fox=0), animals(site("day", cat=1), cat=1)
    assert failed(now, kind, "recall[*]", before) == failed(now, kind, "recall[*]@site:*", before) == []


@pytest.mark.parametrize("name", ["miou", "missed", "images", "iou[*]", "iou[road]"])
@pytest.mark.parametrize(
    "counts", [{"images": 0}, {"total": 0}, {"images": 2, "pixels": 0, "ignored": 8}, {"tokens": 0}]
)
def test_a_slice_with_no_scored_rows_fails_though_its_figures_are_zero(name, counts):
    def result(*others):
        day = Slice("site", "day", {"miou": 1.0, "missed": 0}, {"images": 1}, classes(road=1.0))
        return street(metrics={"top1": 1.0} | day.metrics, slices=[day, *others])

    now = result(Slice("site", "night", {"miou": 0.0, "missed": 0}, counts, classes(road=0.0)))
    for kind, baseline in [("min", None), ("max", None), ("max_drop", now), ("max_drop", result())]:
        assert failed(now, kind, f"{name}@site:*", baseline) == [f"{name}@site:night"]


def test_an_empty_slice_that_is_named_keeps_only_its_counts():
    now = street(slices=[Slice("site", "night", {"ece": 0.0}, {"pixels": 0})])
    assert [passed for _, passed in check(now, max={"pixels@site:night": 0, "ece@site:night": 1})] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("kind", "name", "limit", "remedy"),
    [
        ("max_drop", "miou", 5, "--max-drop miou=0.05"),
        ("min", "miou", 76, "--min miou=0.76"),
        ("max", "ece", 5, "--max ece=0.05"),
        ("min", "iou[*]@site:*", 57, "--min 'iou[*]@site:*=0.57'"),
        ("min", "pixel_accuracy", -2, "--min pixel_accuracy=-0.02"),
        ("min", "miou", 760, "--accept limit-range"),
        ("min", "miou", -0.5, "--accept limit-range"),
        ("min", "miou", 0, None),
        ("max", "miou", 1, None),
        ("max_drop", "miou", 1, None),
        ("max_drop", "miou", -1, None),
        ("min", "pixel_accuracy", -1, None),
        ("max", "images", 5000, None),
        ("max_drop", "images", -5000, None),
    ],
)
def test_a_limit_out_of_range_is_a_doubt(kind, name, limit, remedy):
    scales = dict.fromkeys(["miou", "iou", "ece"], Scale())
    result = street(scales=scales | {"pixel_accuracy": Scale(-1, 1), "images": Scale(0, None)})
    check(result, **{kind: {name: limit}}, baseline=street() if kind == "max_drop" else None)
    assert [(doubt.name, doubt.remedy) for doubt in result.doubts] == [("limit-range", remedy)] * bool(remedy)
    assert all("fractions, not percentages" in doubt.message for doubt in result.doubts)


def test_a_count_is_not_called_a_fraction():
    result = street(scales={"images": Scale(0, None)})
    check(result, min={"images": -1})
    assert "fraction" not in result.doubts[0].message


@pytest.mark.parametrize(("name", "passed"), [("ignored-255", False), ("header", True)])
def test_no_gate_passes_while_255_is_in_doubt(name, passed):
    result, compared = street(), comparison()
    compared.tables["differences"][0]["p_value"] = 1.0
    result.doubts = compared.doubts = [Doubt(name, "Why.", "--how")]
    gates = check(result, min={"miou": 0}, max={"ece": 1}, max_drop={"miou": 1}, baseline=street())
    assert [outcome for _, outcome in gates] == [passed] * 3
    assert [gate.passed for gate in not_worse(compared, [], 0.95)] == [passed]
    for judged in (result, compared):
        assert any("No gate passes" in warning for warning in judged.warnings) != passed


SPLITMIX_OF_ZERO = 16294208416658607535  # the generator's first output from seed 0


@pytest.mark.parametrize(
    ("images", "changes", "accepted"),
    [
        (0, {}, True),
        (1, {}, True),
        (5, {}, True),
        (5, {"command": "nms"}, True),
        (6, {}, False),
        (-1, {}, False),
        (1, {"scales": {"ap": Scale()}}, False),
        (1, {"counts": {}}, False),
        (1, {"command": "mean-iou"}, False),
        (1, {"fingerprint": None}, False),
    ],
)
def test_an_old_fingerprint_may_count_images_without_labels(images, changes, accepted):
    labels = 0xFEDCBA9876543210
    fields = {"command": changes.get("command", "mean-ap"), "metrics": {"ap": 0.5}, "counts": {"images": 5}}
    old = fields | {"fingerprint": f"{(labels + images * SPLITMIX_OF_ZERO) % 2**64:016x}"} | changes
    now = Result(**fields, fingerprint=f"{labels:016x}")
    with nullcontext() if accepted else pytest.raises(BaselineError, match="other labels"):
        assert check(now, max_drop={"ap": 0}, baseline=Result(**old)) == [("ap", True)]
