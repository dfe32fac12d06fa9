"""GitHub-flavoured Markdown, for job summaries and comments on pull requests."""

import re
from collections.abc import Iterator

from evalcli.reports import layout, runs
from evalcli.reports.text import passed, plain, verdict, warnings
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
    return _ACTIVE.sub(lambda match: _ENTITIES.get(match[0], "\\" + match[0]), plain(text))


def render(document: Result | RunResult, all_classes: bool) -> str:
    blocks = [f"## evalcli {escape(document.command)}"]
    if outcome := verdict(document):
        blocks.append(f"{'✅' if passed(document) else '❌'} **{outcome}**")
    if isinstance(document, RunResult):
        blocks += (block for grid in runs.summaries(document) for block in _table(grid))
    for job in sorted(runs.as_jobs(document), key=lambda job: job.exit_code == 0):
        if isinstance(document, RunResult):
            blocks.append(f"### {escape(runs.job_title(job))}")
        blocks += _job(job, None if all_classes else CLASSES)
    return "\n\n".join(blocks) + "\n"


def render_within(document: Result | RunResult, all_classes: bool, room: int) -> str:
    """At most `room` bytes. The verdict and the gates come first, so they are the last to be cut."""
    content = render(document, all_classes).encode()
    if len(content) > room and all_classes:
        content = (render(document, False).rstrip() + CUT).encode()
    if len(content) <= room:
        return content.decode()
    kept = content[: max(0, room - len(CUT))].rpartition(b"\n")[0]
    return kept.decode().rstrip() + CUT if kept else ""


def _job(job: JobResult, classes: int | None) -> Iterator[str]:
    if job.error is not None:
        yield f"> **Error:** {escape(' '.join(job.error.splitlines()))}"
    if (result := job.result) is None:
        return
    for grid in sorted(layout.tables(result, classes, ROWS), key=lambda grid: not grid.status):
        yield from _table(grid)
    yield from (f"> **Warning:** {escape(warning)}" for warning in warnings(result, job.error))
    if result.counts:
        yield f"**Counts:** {escape(' · '.join(layout.counts(result)))}"
    yield from (f"**Read:** {escape(line)}" for line in layout.inputs(result))


def _table(grid: layout.Grid) -> Iterator[str]:
    header, *rows = (list(map(escape, row)) for row in (grid.header, *grid.rows))
    rule = ["---:" if column in grid.numeric else ":---" for column in range(len(header))]
    for row in rows if grid.status else ():
        row[0] = f"✅ {row[0]}" if row[0] == layout.PASS else f"❌ **{row[0]}**"
    yield f"#### {escape(grid.title)}"
    yield "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])
    yield from (f"*({escape(note)})*" for note in grid.notes)
