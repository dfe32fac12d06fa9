"""The page as a browser sees it: served on loopback inside a frame, whose parent reads its layout."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import pytest

import evalcli
from evalcli.reports import charts, page
from tests.conftest import unavailable
from tests.reports.results import SPELT, comparison, gated, hostile_run, named, run_of, street
from tests.reports.test_passages import hostile_report
from tests.reports.test_pictures import report

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PROBE = """<!DOCTYPE html><meta charset="utf-8"><link rel="icon" href="data:,"><pre></pre>
<script>
onload = () => {
  const frames = [...document.querySelectorAll("iframe")];
  document.querySelector("pre").textContent = JSON.stringify(frames.map(frame => {
    const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
    return {
      title: page.title,
      verdict: page.getElementById("verdict")?.textContent,
      tags: [...new Set(all("body *").map(node => node.localName))],
      cells: all("td").map(node => node.textContent),
      images: all("img").map(node => [node.src.slice(0, 5), node.naturalWidth > 0]),
      bars: all(".bar").map(node => node.getBoundingClientRect().width),
      marks: Object.fromEntries(all(".frame path:not(.under)").map(node => {
        const own = node.getBoundingClientRect(), style = getComputedStyle(node);
        const image = node.closest(".frame").querySelector("img").getBoundingClientRect();
        const box = [own.x - image.x, own.y - image.y, own.width, own.height];
        return [node.className.baseVal, {
          box: box.map((length, axis) => length / (axis % 2 ? image.height : image.width)),
          dashes: style.strokeDasharray, width: style.strokeWidth,
        }];
      })),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      height: page.documentElement.scrollHeight,
    };
  }));
};
</script>
<iframe src="hostile.html" width="1200"></iframe><iframe src="hostile.html" width="400"></iframe>
<iframe src="large.html" width="1200"></iframe>
<iframe src="pictures.html" width="1200"></iframe><iframe src="pictures.html" width="360"></iframe>
<iframe src="passages.html" width="360"></iframe>
"""


@pytest.fixture(scope="module")
def browsed(tmp_path_factory):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if browser is None:
        unavailable("Chromium is not on PATH")
    folder, requests = tmp_path_factory.mktemp("page"), []
    (folder / "probe.html").write_text(PROBE)
    documents = {"hostile": hostile_run(), "large": named([f"class {i}" for i in range(1000)])}
    for name, document in documents.items():
        (folder / f"{name}.html").write_text(page.render(document, False), encoding="utf-8")

    report(folder, "<script>", html=folder / "pictures.html")
    hostile_report(folder / "passages.html")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/probe.html"
        command = [browser, *FLAGS, *root, f"--user-data-dir={folder / 'profile'}", "--dump-dom", url]
        try:
            dom = subprocess.run(command, capture_output=True, check=True, timeout=180).stdout.decode()
        finally:
            server.shutdown()
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.S)[1])), requests


def test_the_page_asks_for_nothing_else(browsed):
    views, requests = browsed
    assert set(requests) == {
        "/probe.html",
        "/hostile.html",
        "/large.html",
        "/pictures.html",
        "/passages.html",
    }
    assert all(image == ["data:", True] for view in views for image in view["images"])


def test_hostile_names_stay_text(browsed):
    view = browsed[0][0]
    assert view["title"] == "evalcli run · FAILED: 2 of 2 jobs"
    assert "script" not in view["tags"]
    assert {"mark", "script", "i"} & set(browsed[0][5]["tags"]) == {"mark"}
    assert len(view["images"]) == 4
    assert set(SPELT) <= set(view["cells"])


def test_nothing_spills_sideways_even_on_a_phone(browsed):
    assert [view["overflow"] for view in browsed[0]] == [0] * 6


def test_a_thousand_classes_fit_a_few_screens_worst_first(browsed):
    view = browsed[0][2]
    assert view["verdict"] == "FAILED: 20 of 20 gates"
    assert len(view["bars"]) == 1000
    assert view["bars"] == sorted(view["bars"])
    assert view["bars"][500] == pytest.approx(view["bars"][-1] / 2, abs=1)
    assert view["height"] < 6000  # as a plain table, the classes alone would take 29,000


def test_marks_lie_on_their_picture_and_differ_in_more_than_colour(browsed):
    for view in browsed[0][3:5]:
        assert view["marks"]["missed"]["box"] == pytest.approx([0.5, 0.5, 0.25, 0.4], abs=0.02)
        assert len({(mark["dashes"], mark["width"]) for mark in view["marks"].values()}) == 4
        assert "script" not in view["tags"]


def chart_texts(text):
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', text)
    return [set(ElementTree.fromstring(base64.b64decode(image)).itertext()) for image in images]


def test_charts_spell_names_as_they_are():
    names = ["$x^2$", "_other", "<b>&", "猫"]
    *_, heat_map, curves = chart_texts(page.render(named(names), False))
    assert set(names) <= heat_map
    assert set(names) <= {text.strip() for text in curves}


def test_the_curves_in_colour_are_those_of_the_lowest_ap():
    """A curve that falls at once has few points, and high ones: their mean says nothing."""
    result = named([f"c{index}" for index in range(12)])
    for row, curve in zip(result.per_class, result.tables["pr_curves"], strict=True):
        row["ap"] = 0.02 if row["id"] < 10 else 0.2
        curve |= {"recall": [0, 0.01, 0.02, 1], "precision": [1, 1, 0, 0] if row["id"] < 10 else [0.2] * 4}
    legend = {text.strip() for text in chart_texts(page.render(result, False))[-1]}
    assert legend & {row["name"] for row in result.per_class} == {f"c{index}" for index in range(10)}


def test_errors_get_bars_and_a_heat_map_with_the_background(tmp_path):
    bars, heat_map, _ = chart_texts(report(tmp_path, errors=True))
    assert {"class", "location", "both", "duplicate", "background", "missed", "0.0000 (0 errors)"} <= bars
    assert {"cat", "(background)"} <= heat_map


@pytest.mark.parametrize("document", [street(), run_of(gated()), comparison()])
def test_the_page_is_the_same_each_time_and_names_no_address(document):
    text = page.render(document, False)
    assert text == page.render(document, False)
    assert "://" not in text


@pytest.mark.parametrize(
    "scores", [[0.1, 0.4, 0.35, 0.8], [[0.9, 0.1], [0.6, 0.4], [0.65, 0.35], [0.2, 0.8]]]
)
def test_ranked_scores_get_both_curves(scores):
    result = evalcli.accuracy(scores, [0, 0, 1, 1], classes=["genuine", "<fraud>"], auc=True)
    drawn = {title: base64.b64decode(url.partition(",")[2]).decode() for title, url in charts.draw(result)}
    assert "false positive rate" in drawn["ROC"]
    assert "&lt;fraud&gt;" in drawn["Precision against recall"]
    assert "Roc curves" not in page.render(result, False)
