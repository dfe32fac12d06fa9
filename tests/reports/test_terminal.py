import io
import re
import subprocess
import sys

import pytest
from rich.cells import cell_len

from evalcli.reports import layout, screen, terminal
from evalcli.reports.settings import ReportSettings
from evalcli.result import Decision, Gate, Scale, Slice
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


@pytest.fixture
def show(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(document, columns=80, **settings):
        monkeypatch.setenv("COLUMNS", str(columns))
        for part in [*getattr(document, "jobs", []), document]:
            terminal.show(part, ReportSettings(**settings))
        return capsys.readouterr()

    return run


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_tables_go_to_stdout_and_problems_to_stderr(show):
    out, err = show(gated())
    assert {
        "masks.parquet (label=truth)",
        "images 1,200 pixels 10,000,000,000,000",
        "miou 0.7000 0.6800 to 0.7200",
        "empty n/a",
        "1 person 0.5000",
        "night 300 0.4000",
        "FAIL iou[person] 0.5000 drop <= 0.01 from 0.5500",
        "pass miou 0.7000 >= 0.6",
        "FAILED: 1 of 2 gates",
    } <= set(squeezed(out))
    assert err.splitlines() == [
        "warning: No pixel is of class train.",
        "gate failed: iou[person] is 0.5000; required: drop <= 0.01 from 0.5500",
    ]


@pytest.mark.parametrize("settings", [{"quiet": True}, {"json": "-"}, {"csv": "-"}])
def test_failed_gates_are_told_even_without_tables(show, settings):
    out, err = show(gated(), **settings)
    assert out == ""
    assert "iou[person]" in err


def test_a_near_miss_shows_the_digits_that_matter(show):
    assert "0.759996;" in show(street(gates=[Gate("top1", "min", 0.76, 0.759996, False)])).err


def test_long_lists_are_cut_to_the_worst(show):
    result = street(per_class=[{"id": i, "name": f"c{i}x", "iou": 1 - i / 100} for i in range(100)])
    out = show(result).out
    assert [i for i in range(100) if f"c{i}x" in out] == list(range(80, 100))
    assert "20 of 100 classes; --all-classes" in out
    out = show(result, all_classes=True).out
    assert all(f"c{i}x" in out for i in range(100))


def test_classes_without_labels_do_not_crowd_out_the_worst(show):
    rows = [{"id": i, "name": f"c{i}x", "support": i // 50, "iou": i // 50 * 0.5} for i in range(70)]
    out = show(street(per_class=rows)).out
    assert [i for i in range(70) if f"c{i}x" in out] == list(range(50, 70))


def test_the_scale_says_which_classes_and_slices_are_worst(show):
    rows = [{"id": i, "name": f"c{i}x", "iou": i / 100} for i in range(30)]
    slices = [Slice("site", f"s{i}x", {"miou": i / 100}, {}) for i in range(30)]
    scales = dict.fromkeys(["iou", "miou"], Scale(lower_is_better=True))
    out = show(street(per_class=rows, slices=slices, scales=scales)).out
    for letter in "cs":
        assert [i for i in range(30) if f"{letter}{i}x" in out] == list(range(10, 30))


def test_the_reading_stands_in_for_the_inputs(show):
    out, err = show(doubted())
    assert out.splitlines()[1:4] == READ
    assert "masks.parquet" not in out
    assert "Line 1" not in out
    assert err == show(doubted(), quiet=True).err == f"warning: {DOUBT}\n"


def test_a_long_value_keeps_both_ends():
    columns = ",".join(f"prob_{i}" for i in range(1000))
    (line,) = layout.reading([Decision("predictions", "scores column", columns, "name", "--column")])
    assert line.startswith("predictions: scores column prob_0,prob_1,")
    assert line.endswith(",prob_999")
    assert len(line) < 110


@pytest.mark.parametrize("columns", [1, 12, 20, 31, 47, 80])
def test_no_width_cuts_a_number(show, columns):
    rows = [{"id": 1234567, "name": "a long name " * 5, "iou": 0.4321, "support": 10**15}]
    words = show(street(per_class=rows), columns).out.split()
    assert {"1234567", "0.7000", "10,000,000,000,000", "1,000,000,000,000,000", "0.4321"} <= set(words)


def test_lines_and_a_table_of_strings(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setenv("COLUMNS", "40")
    grid = layout.Grid("", ["column", "type"], [["[unk]", "int"], ["::a\n", ":smile:"]])
    screen.show(["word " * 20 + "end", "", grid, "  ::b\x1b"])
    assert capsys.readouterr().out.splitlines() == [
        "word " * 20 + "end",
        "",
        "column  type",
        "─" * 15,
        "[unk]   int",
        "\\::a\\n   :smile:",
        "  \\::b\\x1b",
    ]


@pytest.mark.parametrize("colour", ["", "1"])
@pytest.mark.parametrize("columns", [30, 80])
def test_no_line_begins_a_workflow_command(show, monkeypatch, colour, columns):
    monkeypatch.setenv("FORCE_COLOR", colour)
    names = ["::error::a", " \u2003::error::b", "x" * 14 + " ::error::c " * 9, ":" * 99]
    out, err = show(run_of(named(names), name=names[0], error="one\n::error::d\n\t::e"), columns)
    assert ("\x1b" in out) == bool(colour)
    for text in (re.sub(r"\x1b\[.*?m", "", out), err):
        assert "::error::" in text
        assert not [line for line in text.splitlines() if line.lstrip().startswith("::")]


def test_a_wide_table_folds_text_and_goes_on_below_with_its_rows_names(show):
    figures = {f"figure_{i}": 123_456_780 + i for i in range(9)}
    out = show(street(per_class=[{"id": 0, "name": "猫" * 60, **figures, "iou": 0.4321}])).out
    assert max(map(cell_len, out.splitlines())) <= 80
    assert out.count("猫") == 60 * out.count("id  name") > 60
    assert all(key in out and f"{value:,}" in out for key, value in figures.items())
    assert "0.4321" in out
    assert "…" not in out


def test_a_comparison_reads_as_one_table(show):
    out, err = show(comparison())
    assert "top1 0.7600 0.7500 -0.0100 -0.0120 -0.0080 1.7e-40" in squeezed(out)
    assert "Metrics" not in out
    assert "top1 changed by -0.0100" in err


def test_a_run_ends_with_a_summary(show):
    out, err = show(run_of(gated()))
    assert squeezed(out)[-4:] == [
        "FAIL streets mean-iou miou 0.7000 1 of 2",
        "ERROR broken mean-iou exit 2",
        "",
        "FAILED: 2 of 2 jobs",
    ]
    assert "error: broken: masks/a.png: not a PNG file." in err


def test_users_text_is_inert(show):
    out, err = show(hostile_run(), columns=400)
    for text in (out, err):
        assert all(name in text for name in SPELT)
        assert text.replace("\n", "").isprintable()


def test_names_outside_the_terminals_encoding(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    terminal.show(named(list(HOSTILE)), ReportSettings())
    assert b"\\u732b" in sys.stdout.buffer.getvalue()


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_errors_are_not_wrapped_on_a_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(sys, "stderr", Terminal())
    terminal.show_error("[red]word " * 30 + "end")
    assert "[red]word " * 30 + "end" in sys.stderr.getvalue()


@pytest.mark.parametrize(
    ("stream", "delay", "drawn"), [(Terminal, 0, True), (Terminal, 3600, False), (io.StringIO, 0, False)]
)
def test_only_long_work_on_a_terminal_gets_a_bar(monkeypatch, stream, delay, drawn):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(terminal, "BAR_DELAY", delay)
    with terminal.progress("[job]") as update:
        update(1, None)
        update(2, 4)
    text = sys.stderr.getvalue()
    assert ("[job]" in text and "50%" in text) if drawn else text == ""


def test_a_quiet_run_imports_nothing_heavy():
    code = """
import sys
from evalcli.reports import gates, settings, terminal, write_reports
from evalcli.result import Result
reports = settings.ReportSettings(json="-")
sys.stderr.isatty = lambda: True
with terminal.progress("job", quiet=True) as update:
    update(1, 1)
write_reports(Result(), reports)
terminal.show(Result(warnings=["w"]), reports)
assert not {"rich", "jinja2", "matplotlib", "pyarrow", "xml"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
