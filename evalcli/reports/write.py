"""Reports written to their files, or to standard output."""

import sys
from importlib.util import find_spec

import msgspec

from evalcli.errors import InputError
from evalcli.reports.settings import STDOUT, ReportSettings, is_step_summary
from evalcli.result import Result, RunResult

STEP_SUMMARY_BYTES = 1 << 20  # GitHub drops a larger summary whole


def check_available(settings: ReportSettings) -> None:
    """Called before a run, so that no work is done for a report that cannot be written."""
    if settings.html is not None and (missing := [n for n in ("jinja2", "matplotlib") if not find_spec(n)]):
        raise InputError(
            f"--html needs {' and '.join(missing)}. Install evalcli with its extra: evalcli[html]."
        )


def write_reports(document: Result | RunResult, settings: ReportSettings) -> None:
    from evalcli.formats.atomic import replacing

    # Standard output comes last, so that a closed pipe loses no file.
    for kind, path in sorted(settings.targets().items(), key=lambda target: target[1] == STDOUT):
        if path == STDOUT:
            _print(_render(kind, document, settings.all_classes))
        elif kind == "markdown" and is_step_summary(path):
            _add_to_summary(path, document, settings.all_classes)
        else:
            content = _render(kind, document, settings.all_classes)
            with replacing(path) as file:
                file.write(content)


def _render(kind: str, document: Result | RunResult, all_classes: bool) -> bytes:
    if kind == "json":
        return _json(document)
    if kind == "markdown":
        from evalcli.reports import markdown

        return markdown.render(document, all_classes).encode()
    if kind == "junit":
        from evalcli.reports import junit

        return junit.render(document).encode()
    if kind == "csv":
        from evalcli.reports import spreadsheet

        return spreadsheet.render(document).encode()
    from evalcli.reports import page

    return page.render(document, all_classes).encode()


def _json(document: Result | RunResult) -> bytes:
    """In ASCII, so that it reads the same in any locale and a terminal acts on none of it."""
    try:
        content = msgspec.json.format(msgspec.json.encode(document), indent=2)
        if content.isascii() and b"\x7f" not in content:
            return content + b"\n"
        values = msgspec.json.decode(content)
    except UnicodeEncodeError:  # a file name that is not UTF-8
        values = msgspec.to_builtins(document)
    import json

    return json.dumps(values, indent=2).encode() + b"\n"


def _print(content: bytes) -> None:
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(content)
    else:  # a notebook, or a redirection within Python
        sys.stdout.write(content.decode())
    sys.stdout.flush()


def _add_to_summary(path: str, document: Result | RunResult, all_classes: bool) -> None:
    from evalcli.reports import markdown

    with open(path, "ab") as file:
        gap = "\n\n" if file.tell() else ""
        room = STEP_SUMMARY_BYTES - 1 - file.tell() - len(gap)
        if text := markdown.render_within(document, all_classes, room):
            file.write((gap + text).encode())
