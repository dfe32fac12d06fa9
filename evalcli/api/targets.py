"""Refusing, before any work, an output that cannot be written or that would destroy an input."""

import os
from collections.abc import Iterable, Sequence

from evalcli.errors import InputError


def check_targets(writes: Sequence[str], reads: Iterable[str]) -> None:
    existing = {}
    seen = set()
    for path in writes:
        real = os.path.realpath(path)
        if is_device(path):
            continue
        if real in seen:
            raise InputError(f"{path} is named as two outputs; give each its own file.")
        seen.add(real)
        if identity := _identity(path):
            existing[identity] = path
        folder = os.path.dirname(real)
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
            raise InputError(f"Cannot write {path}: {folder} is not a folder that can be written to.")
    for path in reads if existing else ():
        if (identity := _identity(path)) in existing:
            output = existing[identity]
            raise InputError(f"The output {output} would replace the input {path}. Choose another path.")


def is_device(path: str) -> bool:
    """Whether it is a device or a pipe, which any number of outputs may share."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
