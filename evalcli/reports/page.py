"""One HTML page that needs no script, no other file and no network."""

from functools import partial
from importlib.resources import files

import jinja2

from evalcli.figures import defined
from evalcli.reports import charts, layout, mask_pictures, passages, pictures, runs, text
from evalcli.result import Result, RunResult

CLASSES = 2000  # rows that a browser still lays out at once
ROWS = 100
CARDS = 5


def render(document: Result | RunResult, all_classes: bool) -> str:
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.finalize = lambda value: text.plain(value) if type(value) is str else value  # not a macro's
    environment.globals.update(
        layout=layout, runs=runs, text=text, charts=charts.draw, cards=_cards, bars=_bars
    )
    shown = sum(
        not each.passage for job in runs.as_jobs(document) if job.result for each in job.result.pictures
    )
    room = pictures.PAGE_BYTES // max(shown, 1)
    environment.globals.update(drawing=partial(pictures.draw, room=room), verdicts=mask_pictures.LEGEND)
    environment.globals.update(panels=partial(mask_pictures.draw, room=room), marked=passages.draw)
    return environment.from_string(source).render(
        document=document,
        summary=runs.summaries(document) if isinstance(document, RunResult) else None,
        classes=None if all_classes else CLASSES,
        rows=ROWS,
    )


def _cards(result: Result) -> list[str]:
    return sorted(result.metrics, key=lambda key: key != layout.headline(result))[:CARDS]


def _bars(result: Result, limit: int | None) -> dict[str, list[float]]:
    """By the column that they follow, the lengths of the classes' bars in per cent, worst class first."""
    key = result.headline.per_class
    values = [abs(defined(row.get(key)) or 0) for row in layout.worst_classes(result)[:limit]]
    longest = max([1, *values])
    return {key: [round(100 * value / longest, 1) for value in values]}
