"""One HTML page that needs no script, no other file and no network."""

from importlib.resources import files
from typing import Any

import jinja2

from evalcli.reports import charts, layout
from evalcli.reports.figures import defined
from evalcli.reports.text import cell, number, passed, plain, plain_lines, verdict
from evalcli.result import JobResult, Result, RunResult

CLASSES = 2000  # rows that a browser still lays out at once
ROWS = 100
CARDS = 5


def render(document: Result | RunResult, all_classes: bool) -> str:
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    return environment.from_string(source).render(
        command=plain(document.command),
        verdict=verdict(document),
        passed=passed(document),
        summary=layout.jobs(document) if isinstance(document, RunResult) else None,
        jobs=[_job(job, None if all_classes else CLASSES) for job in layout.as_jobs(document)],
    )


def _job(job: JobResult, limit: int | None) -> dict[str, Any]:
    return {
        "title": layout.job_title(job),
        "status": layout.job_status(job),
        "error": plain_lines(job.error or ""),
        "result": job.result and _result(job.result, limit),
    }


def _result(result: Result, limit: int | None) -> dict[str, Any]:
    keys = sorted(result.metrics, key=lambda key: key != layout.headline(result))[:CARDS]
    facts = {**result.settings, "fingerprint": result.fingerprint, "evalcli": result.run.version}
    return {
        "cards": [
            (
                layout.metric_title(result, key),
                number(result.metrics[key]),
                layout.interval(result.intervals.get(key)),
            )
            for key in keys
        ],
        "counts": layout.counts(result),
        "warnings": list(map(plain, result.warnings)),
        "gates": layout.gates(result, limit),
        "charts": charts.draw(result),
        "classes": _classes(result, limit),
        "tables": [
            layout.metrics(result),
            *(layout.slices(result, column, limit) for column in layout.slice_columns(result)),
            *(layout.named(result, name, ROWS) for name in layout.other_tables(result)),
        ],
        "inputs": layout.inputs(result),
        "facts": [f"{plain(key)} {cell(value)}" for key, value in facts.items() if value not in (None, "")],
    }


def _classes(result: Result, limit: int | None) -> dict[str, Any]:
    """The table of classes, worst first, and the length of each one's bar in per cent."""
    key = result.headline.per_class
    rows = layout.worst_classes(result)[:limit]
    table = layout.from_rows(f"Classes, worst {key} first" if key else "Classes", rows, lead=key)
    table.note = layout.classes_note(len(rows), result)
    values = [abs(defined(row.get(key)) or 0) for row in rows]
    longest = max([1, *values])
    bars = {plain(key): [round(100 * value / longest, 1) for value in values]}
    return {"table": table, "bars": bars}
