"""Rows out to a file, a batch at a time, in the format that its ending names."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from evalcli.errors import InputError
from evalcli.formats.writers.arrow import ArrowWriter
from evalcli.formats.writers.atomic import replacing
from evalcli.formats.writers.npy import NpyWriter
from evalcli.formats.writers.text import CocoWriter, ConllWriter, TextWriter
from evalcli.formats.writers.writer import Writer

ENDINGS = (".parquet", ".arrow", ".feather", ".csv", ".tsv", ".jsonl", ".npy")


def check_ending(path: str) -> str:
    ending = os.path.splitext(path)[1].lower()
    if ending not in ENDINGS:
        raise InputError(f"{path}: cannot tell what format to write. End the name with {', '.join(ENDINGS)}.")
    return ending


@contextmanager
def open_writer(path: str, format: str = "table") -> Iterator[Writer]:
    """A table is written as its ending says. The other formats are conll and coco."""
    kinds: dict[str, Any] = {"conll": ConllWriter, "coco": CocoWriter, ".npy": NpyWriter}
    kinds |= dict.fromkeys((".csv", ".tsv", ".jsonl"), TextWriter)
    kind = kinds.get(check_ending(path) if format == "table" else format, ArrowWriter)
    with replacing(path) as file, closing(kind(file, path)) as writer:
        yield writer
        writer.finish()
