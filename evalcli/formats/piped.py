"""Standard input as a file, since every reader goes over its input more than once."""

import atexit
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import lru_cache
from typing import Any

from evalcli.errors import InputError
from evalcli.formats.failures import writing
from evalcli.formats.location import Location, ending
from evalcli.formats.registry import FORMATS
from evalcli.formats.text.decoding import utf8_chunks
from evalcli.urls import STANDARD_STREAM


class Piped(Location):
    """Its base is the file that holds it."""

    @property
    def path(self) -> str:
        return self.base

    @property
    def ending(self) -> str:
        return ending(self.base)


def standard_input() -> Piped:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("- reads standard input, but nothing is piped into it.")
    return _saved(sys.stdin)


@lru_cache(maxsize=1)
def _saved(stream: Any) -> Piped:
    with writing(tempfile.gettempdir()):
        atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(prefix="evalcli-"), ignore_errors=True)
        with open(path := os.path.join(folder, "input"), "wb") as file:
            shutil.copyfileobj(stream.buffer, file)
            if not file.tell():
                raise InputError("- reads standard input, which is empty.")
        os.rename(path, named := path + _ending(Piped(STANDARD_STREAM, path)))
    return Piped(STANDARD_STREAM, named)


def _ending(file: Piped) -> str:
    """The one that such a file would have. CoNLL is told from CSV by its lines."""
    with file.open() as stream:
        head = stream.read(32)
    for row in (row for row in FORMATS if row.endings and head.startswith(row.signatures)):
        return row.endings[0]
    with suppress(InputError):
        start = next(utf8_chunks(file, 256), b"").lstrip()
        if start.startswith((b"{", b"[")):
            return ".json"
    return ".csv"
