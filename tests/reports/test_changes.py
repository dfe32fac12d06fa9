import csv
from pathlib import Path

import pytest

from tests.engine.conftest import cli  # noqa: F401


@pytest.fixture
def against(cli, tmp_path, monkeypatch):  # noqa: F811
    """The new model mends both cats of the night, and loses a dog of the day to a class of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    truth = ["cat,night", "cat,night", "dog,day", "dog,day"]
    for name, predicted in (("old", "dog dog dog dog"), ("new", "cat cat ant dog")):
        rows = map("{},{}\n".format, predicted.split(), truth)
        Path(f"{name}.csv").write_text("prediction,label,site\n" + "".join(rows))
    cli("accuracy", "old.csv", "--by", "site", "--json", "main.json")
    return lambda *flags: cli("accuracy", "new.csv", "--by", "site", "--baseline", "main.json", *flags)


def test_each_figure_has_its_old_value_and_its_change(against):
    code, out, err = against()
    lines = [" ".join(line.split()) for line in out.splitlines()]
    for start in (
        "top1 0.7500 0.5000 +0.2500",
        "1 cat 1.0000 0.0000 +1.0000",
        "2 dog 0.5000 1.0000 -0.5000",
        "0 ant 0.0000 n/a n/a",
        "day 2 0.5000 1.0000 -0.5000",
        "night 2 1.0000 0.0000 +1.0000",
        "total 4 correct_top1 3 (was 2)",
    ):
        assert any(line.startswith(start) for line in lines), start
    assert (code, max(map(len, out.splitlines())) <= 80, "add --max-drop" in err) == (0, True, True)


def test_the_files_have_them_too(against):
    assert (
        "max-drop"
        not in against("--max-drop", "top1=0", "--markdown", "r.md", "--html", "r.html", "--csv", "r.csv")[2]
    )
    assert "| top1 | 0.7500 | 0.5000 | +0.2500 |" in Path("r.md").read_text()
    assert ">-0.5000<" in Path("r.html").read_text()
    rows = csv.DictReader(Path("r.csv").read_text().splitlines())
    old = {(row["name"], row["class_name"], row["slice_value"]): row["baseline"] for row in rows}
    assert (old["recall", "dog", ""], old["top1", "", "night"], old["recall", "ant", ""]) == (
        "1.0",
        "0.0",
        "",
    )


def test_a_baseline_of_other_labels_is_not_shown(against):
    Path("new.csv").write_text("prediction,label,site\ncat,cat,day\n")
    code, out, _ = against()
    assert (code, "change" in out) == (2, False)
