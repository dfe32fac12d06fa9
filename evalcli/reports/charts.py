"""The page's charts, drawn with matplotlib as SVG images."""

import base64
import io
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evalcli.figures import class_labels, defined, slice_label
from evalcli.reports import layout
from evalcli.reports.text import abridged, counted, number, plain
from evalcli.result import Interval, Result

Chart: TypeAlias = tuple[str, Axes]  # with its title

BLUE, GREY = "#2563a8", "#9aa4b1"
HEAT_MAP_CLASSES = 20
NAMED_CURVES = 10
FAINT_CURVES = 200
MANY_CLASSES = 30
POINTS = 24

_STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "evalcli",
    "font.family": "sans-serif",
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "grid.color": "#e6e9ee",
    "axes.axisbelow": True,
}


def draw(result: Result) -> list[tuple[str, str]]:
    """Each chart's title, and its image as a data: URL."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Glyph|Matplotlib currently does not support)")
        charts = (
            make(result)
            for make in (_intervals, _slices, _spread, _errors, _confusions, _roc, _precision_recall)
        )
        return [(title, _url(axes)) for title, axes in filter(None, charts)]


def _axes(height: float) -> Axes:
    return Figure(figsize=(5.6, height), layout="constrained").add_subplot()


def _url(axes: Axes) -> str:
    svg = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _label(text: str) -> str:
    return abridged(plain(text), 24)


def _points(points: Sequence[tuple[str, float | None, Interval | None]]) -> Axes:
    axes = _axes(0.8 + 0.24 * len(points))
    for place, (_, value, bounds) in enumerate(points):
        if bounds is not None and bounds.low is not None and bounds.high is not None:
            axes.hlines(place, bounds.low, bounds.high, color=BLUE, linewidth=2, alpha=0.5)
        if value is not None:
            axes.plot(value, place, "o", color=BLUE, markersize=5)
    axes.set_yticks(range(len(points)), [_label(name) for name, _, _ in points])
    axes.set_ylim(len(points) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.grid()
    return axes


def _intervals(result: Result) -> Chart | None:
    # A figure that is no fraction, such as a path's score, would flatten the rest.
    points = [
        (key, value, result.intervals.get(key))
        for key, value in result.metrics.items()
        if key in result.intervals and value is not None and abs(value) <= 1
    ]
    if not points:
        return None
    axes = _points(points[:POINTS])
    if layout.differences(result):
        axes.axvline(0, color=GREY)
        return "Differences, with their intervals", axes
    return "Metrics, with their intervals", axes


def _slices(result: Result) -> Chart | None:
    key, parts = layout.slice_lead(result), result.slices
    if not parts:
        return None
    title = f"{layout.metric_title(result, key)} by slice"
    if len(parts) > POINTS:
        title = f"{layout.metric_title(result, key)} in the {POINTS} worst of {len(parts):,} slices"
        parts = layout.worst_slices(result)[:POINTS]
    named = ((f"{part.model or ''} {slice_label(part)}".lstrip(), part) for part in parts)
    axes = _points([(name, part.metrics.get(key), part.intervals.get(key)) for name, part in named])
    if (overall := result.metrics.get(key)) is not None:
        axes.axvline(overall, color=GREY, linestyle="--")
    axes.set_xlabel(f"{plain(key)} (dashed: the whole input)")
    return title, axes


def _spread(result: Result) -> Chart | None:
    """With many classes, a table shows only its end: this shows them all."""
    key = result.headline.per_class
    values = sorted(value for row in result.per_class if (value := defined(row.get(key))) is not None)
    if len(values) <= MANY_CLASSES:
        return None
    axes = _axes(2.8)
    sampled = np.asarray(values)[np.linspace(0, len(values) - 1, min(len(values), 1000)).astype(int)]
    axes.stairs(sampled, np.linspace(0, len(values), len(sampled) + 1), fill=True, color=BLUE, alpha=0.8)
    axes.set(xlim=(0, len(values)), xlabel="classes, lowest first", ylabel=plain(key))
    axes.grid(axis="y")
    return f"{key} across {len(values):,} classes", axes


def _errors(result: Result) -> Chart | None:
    rows = [row for row in result.tables.get("errors", []) if "gain" in row]  # a tagger's have no gain
    if not rows:
        return None
    axes, gains = _axes(2.8), [row["gain"] or 0 for row in rows]
    bars = axes.barh([_label(row["type"]) for row in rows], gains, color=BLUE, height=0.65)
    axes.bar_label(
        bars, [f"{number(row['gain'])} ({counted(row['count'], 'error')})" for row in rows], padding=4
    )
    axes.set(xlim=(0, 1.5 * max(gains) or 1), xlabel="AP gained if that type alone were fixed")
    axes.invert_yaxis()
    axes.grid(axis="x")
    return "What each type of error costs", axes


def _confusions(result: Result) -> Chart | None:
    rows = [row for row in result.tables.get("confusions", []) if row["label"] != row["prediction"]]
    if not rows:
        return None
    names = layout.sides(rows, "label", "prediction")
    chosen: Counter[Any] = Counter()
    for row in sorted(rows, key=lambda row: -row["count"]):
        if len(chosen.keys() | {row["label"], row["prediction"]}) <= HEAT_MAP_CLASSES:
            chosen.update([row["label"], row["prediction"]])
    # Among few classes, ids give the usual order; among many, the worst pairs sit together at the top.
    order = [class_id for class_id in chosen if class_id is not None]
    order = sorted(order) if len(result.per_class) <= HEAT_MAP_CLASSES else order
    order += [None] * (None in chosen)
    place = {class_id: index for index, class_id in enumerate(order)}
    grid = np.zeros((len(order), len(order)))
    for row in rows:
        if row["label"] in place and row["prediction"] in place:
            grid[place[row["label"]], place[row["prediction"]]] = row["count"]

    axes = _axes(min(5.6, 2.4 + 0.25 * len(order)))
    axes.pcolormesh(grid, cmap="Blues", norm=PowerNorm(0.6, vmin=0), edgecolors="white", linewidth=0.5)
    for y, x in np.argwhere(grid):
        colour = "white" if grid[y, x] > 0.45 * grid.max() else "black"
        size = 8 if len(order) <= 12 else 6
        axes.text(x + 0.5, y + 0.5, _short(grid[y, x]), ha="center", va="center", color=colour, size=size)
    ticks, labels = np.arange(len(order)) + 0.5, [_label(names[class_id]) for class_id in order]
    axes.set_xticks(ticks, labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(ticks, labels)
    axes.set(xlabel="predicted", ylabel="true", ylim=(len(order), 0))
    return "The most frequent confusions", axes


def _short(count: float) -> str:
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= size:
            return f"{count / size:.{int(count < 9.95 * size)}f}{unit}"
    return f"{count:.0f}"


def _precision_recall(result: Result) -> Chart | None:
    return _curves(
        result, "pr_curves", "Precision against recall", {"recall": "recall", "precision": "precision"}
    )


def _roc(result: Result) -> Chart | None:
    labels = {"fpr": "false positive rate", "tpr": "true positive rate"}
    if chart := _curves(result, "roc_curves", "ROC", labels):
        chart[1].plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    return chart


def _curves(result: Result, table: str, title: str, axis_labels: dict[str, str]) -> Chart | None:
    """`axis_labels` are by the keys of x and of y."""
    x, y = axis_labels
    curves = [item for item in class_labels(result.tables.get(table, [])).items() if item[1][x]]
    if not curves:
        return None
    ap = {row["id"]: row.get("ap", row.get("average_precision")) for row in result.per_class}
    curves.sort(key=lambda item: ap.get(item[1]["id"]) or 0)
    axes = _axes(4.4)
    named = curves[:NAMED_CURVES]
    if others := curves[NAMED_CURVES:]:
        count = max(len(curves), sum(value is not None for value in ap.values()))  # not all have a curve
        title += f": the {NAMED_CURVES} of {count:,} classes with the lowest AP in colour"
        for _, row in others[:: -(-len(others) // FAINT_CURVES)]:
            axes.plot(row[x], row[y], color=GREY, linewidth=0.6, alpha=0.35)
    lines = [axes.plot(row[x], row[y], linewidth=1.5)[0] for _, row in named]
    # The space keeps a name that starts with an underscore in the legend.
    labels = [f" {_label(name)}" for name, _ in named]
    columns = min(4, 64 // (max(map(len, labels)) + 4))
    axes.figure.legend(
        lines, labels, loc="outside lower center", ncols=columns, frameon=False, handletextpad=0.3
    )
    axes.set(xlim=(-0.01, 1.01), ylim=(0, 1.02), xlabel=axis_labels[x], ylabel=axis_labels[y])
    axes.grid()
    return title, axes
