import csv
import html
import io
import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from evalcli.errors import InputError
from evalcli.reports import check_available, write, write_reports
from evalcli.reports.markdown import escape
from evalcli.reports.settings import ReportSettings
from tests.reports.results import (
    DOUBT,
    HOSTILE,
    READ,
    SPELT,
    comparison,
    doubted,
    gated,
    hostile_run,
    named,
    run_of,
    street,
)

MIB = 1 << 20


@pytest.fixture
def report(tmp_path):
    def make(kind, document, **settings):
        write_reports(document, ReportSettings(**{kind: str(tmp_path / "report")}, **settings))
        return (tmp_path / "report").read_text(encoding="utf-8")

    return make


def test_json_keeps_every_name_and_digit(report):
    text = report("json", street(metrics={"miou": 1 / 3, "nan": float("nan")}))
    assert json.loads(text)["metrics"] == {"miou": 1 / 3, "nan": None}
    for names in (list(HOSTILE), list(HOSTILE)[:-1]):  # with and without one that UTF-8 cannot hold
        text = report("json", named(names))
        assert text.isascii()
        assert [row["name"] for row in json.loads(text)["per_class"]] == names


def test_a_dash_is_standard_output(capsys, tmp_path):
    write_reports(street(), ReportSettings(json="-", csv=str(tmp_path / "a.csv")))
    assert json.loads(capsys.readouterr().out)["command"] == "mean-iou"
    assert (tmp_path / "a.csv").exists()


def test_the_html_extra_is_asked_for_only_when_needed(monkeypatch):
    monkeypatch.setattr(write, "find_spec", lambda name: name != "matplotlib")
    check_available(ReportSettings(json="a.json"))
    with pytest.raises(InputError, match=r"needs matplotlib.*evalcli\[html\]"):
        check_available(ReportSettings(html="a.html"))


def parsed(markdown):
    """The inline tokens of each cell, heading and paragraph."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    assert not {"html_block", "fence", "code_block"} & {token.type for token in tokens}
    return [token.children for token in tokens if token.type == "inline"]


def test_markdown_leads_with_the_verdict_and_gates(report):
    text = report("markdown", gated())
    order = [
        "FAILED: 1 of 2 gates",
        r"iou\[person\]",
        "| miou | 0.7000 | 0.6800 to 0.7200 |",
        "| night | 300 |",
    ]
    places = [text.index(part) for part in order]
    assert places == sorted(places)


def test_markdown_keeps_users_text_as_text(report):
    spans = parsed(report("markdown", hostile_run()))
    assert {token.type for span in spans for token in span} <= {
        *("text", "strong_open", "strong_close", "em_open", "em_close")
    }
    cells = {span[0].content.replace("\u2060", "") for span in spans if len(span) == 1}
    assert set(SPELT) <= cells


@pytest.mark.parametrize("text", ["https://a.example", "www.a.example", "a@b.example", "@team", "#12", "$x$"])
def test_markdown_breaks_what_github_would_link(text):
    assert text not in escape(text)
    assert parsed(f"a {escape(text)}")[0][0].content.replace("\u2060", "") == f"a {text}"


def test_markdown_is_added_to_the_step_summary_alone(report, tmp_path, monkeypatch):
    once = report("markdown", gated())
    assert report("markdown", gated()) == once
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "report"))
    assert report("markdown", gated()) == f"{once}\n\n{once}"


@pytest.mark.parametrize("used", [0, MIB - 2000, MIB - 10])
def test_the_step_summary_stays_under_its_limit(report, tmp_path, monkeypatch, used):
    (tmp_path / "report").write_text("x" * used)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "report"))
    text = report("markdown", named([f"{i}{'猫' * 200}" for i in range(2000)]), all_classes=True)
    assert text.startswith("x" * used)
    assert len(text.encode()) < MIB
    assert ("FAILED" in text and "Cut short" in text) == (used != MIB - 10)


def test_junit_has_a_case_for_each_gate_and_each_broken_job(report):
    root = ElementTree.fromstring(report("junit", run_of(gated())))
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    cases = [(case.get("classname"), case.get("name"), case[0].tag) for case in root.iter("testcase")]
    assert cases == [
        ("evalcli.streets", "min miou", "system-out"),
        ("evalcli.streets", "max_drop iou[person]", "failure"),
        ("evalcli.broken", "mean-iou", "error"),
    ]
    assert "0.5500" in root.find(".//failure").get("message")


def test_junit_without_gates_has_one_passing_case(report):
    root = ElementTree.fromstring(report("junit", street()))
    assert (root.get("tests"), root.get("failures")) == ("1", "0")


def test_junit_is_well_formed_whatever_the_names(report):
    root = ElementTree.fromstring(report("junit", hostile_run()))
    assert [case.get("name") for case in root[0].iter("testcase")] == [f"min iou[{name}]" for name in SPELT]


def test_csv_has_a_row_for_each_figure(report):
    assert {
        "streets,metric,,,,,miou,0.7,0.68,0.72,,,",
        "streets,metric,,,,,empty,,,,,,",
        "streets,count,,,,,pixels,10000000000000,,,,,",
        "streets,class,site,night,1,person,iou,0.1,,,,,",
        "streets,gate_max_drop,,,,,iou[person],0.5,,,0.01,0.55,false",
        "broken,error,,,,,masks/a.png: not a PNG file.,2,,,,,false",
    } <= set(report("csv", run_of(gated())).splitlines())
    assert {"compare,metric,,,,,top1,-0.01,-0.012,-0.008,,,", "compare,p_value,,,,,top1,1.7e-40,,,,,"} <= set(
        report("csv", comparison()).splitlines()
    )


def test_csv_holds_no_formula(report):
    rows = list(csv.DictReader(io.StringIO(report("csv", hostile_run()))))
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "@", "+", "-"))]
    assert [row["class_name"].removeprefix("'") for row in rows if row["kind"] == "class"] == SPELT


def as_read(kind, text):
    if kind == "markdown":
        return "\n".join("".join(token.content for token in span) for span in parsed(text))
    return html.unescape(text)


@pytest.mark.parametrize("kind", ["markdown", "html", "junit", "csv"])
@pytest.mark.parametrize("whole", [lambda result: result, run_of])
def test_every_report_has_the_reading_and_each_doubt_once(report, kind, whole):
    text = as_read(kind, report(kind, whole(doubted(warnings=["No train."]))))
    assert [text.count(part) for part in (*READ, DOUBT, "Line 1", "No train.")] == [1] * 6
    assert "masks.parquet" not in text
    assert "masks.parquet (label=truth)" in report(kind, street())


@pytest.mark.parametrize("kind", ["markdown", "html"])
def test_strict_f1_is_told_from_the_flag(report, kind):
    assert report(kind, street(metrics={"strict_f1": 0.5})).count("--strict concerns doubts") == 1
    assert "--strict" not in report(kind, street())


def test_the_page_keeps_users_text_as_text(report):
    text = report("html", hostile_run())
    assert set(SPELT) <= set(map(html.unescape, re.findall("<bdi>([^<]*)</bdi>", text)))
    assert "<script" not in text
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("kind", ["json", "markdown", "html", "junit", "csv"])
def test_no_line_of_a_report_on_stdout_begins_a_workflow_command(capsys, kind):
    result = street(warnings=["one", "::error::a"], slices=named(["::error::b"]).slices)
    write_reports(run_of(result, "::error::c", "two\n  ::error::d"), ReportSettings(**{kind: "-"}))
    out = capsys.readouterr().out
    assert "error" in out
    assert not [line for line in out.splitlines() if line.lstrip().startswith("::")]
