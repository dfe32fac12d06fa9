"""GitHub-flavoured Markdown, for job summaries and comments on pull requests."""

import re
from collections.abc import Iterator

from evalcli.reports import layout
from evalcli.reports.text import passed, plain, verdict
from evalcli.result import JobResult, Result, RunResult

CLASSES = 30
ROWS = 10
CUT = "\n\n*Cut short to fit the summary's size limit.*\n"

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8288;", "#": "#&#8288;"}
_ACTIVE = re.compile(
    r"""[\\`*\[\]|~$<>&]
    | (?<![^\W_])_ | _(?![^\W_])            # within a word, an underscore is plain
    | :(?=//|[\w+-]+:) | (?<=www)\.         # bare links and emoji
    | (?<!\w)@(?=\w) | @(?=[\w-]+\.) | \#   # mentions, addresses and issues: a word joiner parts them
    """,
    re.VERBOSE | re.IGNORECASE,
)


def escape(text: str) -> str:
    """For text within a line; none is ever put at a line's start, where more characters have a meaning."""
    return _ACTIVE.sub(lambda match: _ENTITIES.get(match[0], "\\" + match[0]), text)


def render(document: Result | RunResult, all_classes: bool) -> str:
    return "\n\n".join(_blocks(document, None if all_classes else CLASSES)) + "\n"


def render_within(document: Result | RunResult, all_classes: bool, room: int) -> str:
    """At most `room` bytes. The verdict and the gates come first, so they are the last to be cut."""
    content = render(document, all_classes).encode()
    if len(content) > room and all_classes:
        content = (render(document, False).rstrip() + CUT).encode()
    if len(content) <= room:
        return content.decode()
    kept = content[: max(0, room - len(CUT))].rpartition(b"\n")[0]
    return kept.decode().rstrip() + CUT if kept else ""


def _blocks(document: Result | RunResult, classes: int | None) -> Iterator[str]:
    yield f"## evalcli {escape(plain(document.command))}"
    if outcome := verdict(document):
        yield f"{'✅' if passed(document) else '❌'} **{outcome}**"
    if isinstance(document, Result):
        yield from _result(document, classes)
        return
    yield from _table(layout.jobs(document))
    for job in sorted(document.jobs, key=lambda job: job.exit_code == 0):
        yield from _job(job, classes)


def _job(job: JobResult, classes: int | None) -> Iterator[str]:
    yield f"### {escape(layout.job_title(job))}"
    if job.error is not None:
        yield f"> **Error:** {escape(plain(' '.join(job.error.splitlines())))}"
    if job.result is not None:
        yield from _result(job.result, classes)


def _result(result: Result, classes: int | None) -> Iterator[str]:
    tables = layout.tables(result, classes, ROWS)
    for table in sorted(tables, key=lambda table: not table.status):
        yield from _table(table)
    for warning in result.warnings:
        yield f"> **Warning:** {escape(plain(warning))}"
    if result.counts:
        yield f"**Counts:** {escape(' · '.join(layout.counts(result)))}"
    if result.run.inputs:
        yield f"**Inputs:** {escape(' · '.join(layout.inputs(result)))}"


def _table(table: layout.Table) -> Iterator[str]:
    rule = ["---:" if numeric else ":---" for numeric in table.numeric]
    rows = [list(map(escape, row)) for row in table.rows]
    if table.status:
        for row in rows:
            row[0] = f"✅ {row[0]}" if row[0] == layout.PASS else f"❌ **{row[0]}**"
    yield f"#### {escape(table.title)}"
    yield "\n".join(f"| {' | '.join(row)} |" for row in [list(map(escape, table.header)), rule, *rows])
    if table.note:
        yield f"*({escape(table.note)})*"
