"""Reports written to their files, or to standard output."""

import re
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import TextIO

import msgspec

from evalcli.errors import InputError
from evalcli.reports.settings import STDOUT, ReportSettings, is_step_summary
from evalcli.result import Result, RunResult

STEP_SUMMARY_BYTES = 1 << 20  # GitHub drops a larger summary whole
_MODULES = {"markdown": "markdown", "junit": "junit", "csv": "spreadsheet", "html": "page"}
_COMMAND = re.compile(r"^(?:[^\S\n]|\x1b\[[\d;]*m)*(?=::)", re.MULTILINE)  # after any blanks and colours


def check_available(settings: ReportSettings) -> None:
    """Called before a run, so that no work is done for a report that cannot be written."""
    missing = [name for name in ("jinja2", "matplotlib") if settings.html and not find_spec(name)]
    if missing:
        raise InputError(f"--html needs {' and '.join(missing)}. Install evalcli's extra: evalcli[html].")


def write_reports(document: Result | RunResult, settings: ReportSettings) -> None:
    from evalcli.formats.writers.atomic import replacing

    # Standard output comes last, so that a closed pipe loses no file.
    for kind, path in sorted(settings.targets().items(), key=lambda target: target[1] == STDOUT):
        if path == STDOUT:
            emit(b"".join(_rendered(kind, document, settings.all_classes)).decode(), sys.stdout, "utf-8")
        elif kind == "markdown" and is_step_summary(path):
            _add_to_summary(path, document, settings.all_classes)
        else:
            content = _rendered(kind, document, settings.all_classes)
            with replacing(path) as file:
                file.writelines(content)


def emit(text: str, stream: TextIO, encoding: str | None = None) -> None:
    """All printing goes through here, so that no line begins with `::`, which GitHub Actions would run."""
    encoding = encoding or stream.encoding or "utf-8"
    content = (_COMMAND.sub(r"\g<0>\\", text) if "::" in text else text).encode(encoding, "backslashreplace")
    stream.flush()
    if hasattr(stream, "buffer"):
        stream.buffer.write(content)
    else:  # a notebook, or a redirection within Python
        stream.write(content.decode(encoding))
    stream.flush()


def _rendered(kind: str, document: Result | RunResult, all_classes: bool) -> list[bytes]:
    """In pieces, since the JSON of many slices is too large to copy for a line's end."""
    if kind == "json":
        return [_json(document), b"\n"]
    text: str = import_module(f"evalcli.reports.{_MODULES[kind]}").render(document, all_classes)
    return [text.encode(errors="backslashreplace")]


def _json(document: Result | RunResult) -> bytes:
    """In ASCII, so that it reads the same in any locale and a terminal acts on none of it."""
    try:
        content = msgspec.json.format(msgspec.json.encode(document), indent=2)
        if content.isascii() and b"\x7f" not in content:
            return content
        values = msgspec.json.decode(content)
    except UnicodeEncodeError:  # a file name that is not UTF-8
        values = msgspec.to_builtins(document)
    import json

    return json.dumps(values, indent=2).encode()


def _add_to_summary(path: str, document: Result | RunResult, all_classes: bool) -> None:
    from evalcli.reports import markdown

    with open(path, "ab") as file:
        gap = "\n\n" if file.tell() else ""
        room = STEP_SUMMARY_BYTES - 1 - file.tell() - len(gap)
        if text := markdown.render_within(document, all_classes, room):
            file.write((gap + text).encode())
