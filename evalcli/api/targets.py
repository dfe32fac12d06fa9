"""Refusing, before any work, an output that cannot be written or that would destroy an input."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

from evalcli.errors import InputError
from evalcli.formats import stores
from evalcli.urls import STANDARD_STREAM, is_url, real_path, tidy


def check_targets(writes: Sequence[str], reads: Iterable[str]) -> None:
    existing = {}
    seen = set()
    for path in writes:
        real = real_path(path)
        if is_device(path):
            continue
        if real in seen:
            raise InputError(f"{path} is named as two outputs; give each its own file.")
        seen.add(real)
        if identity := _identity(path):
            existing[identity] = path
        if not is_url(path):
            _check_folder(path, os.path.dirname(real))
    for path in reads if existing else ():
        if (identity := _identity(path)) in existing:
            output = existing[identity]
            raise InputError(f"The output {output} would replace the input {path}. Choose another path.")


def _check_folder(path: str, folder: str) -> None:
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {path}: {folder} is not a folder that can be written to.")


def check_reachable(writes: Iterable[str]) -> None:
    """A store must answer, and have the bucket. Keys that may write need not be allowed to look."""
    for bucket in {"/".join(path.split("/")[:3]) for path in writes if is_url(path)}:
        absent = False
        with suppress(InputError):
            absent = stores.kind(bucket) is None
        if absent:
            raise InputError(f"{bucket}: no such bucket.")


def is_device(path: str) -> bool:
    """Whether it is a device or a pipe, which any number of outputs may share."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _identity(path: str) -> tuple[int, int] | str | None:
    if is_url(path):
        return tidy(path)
    try:
        status = os.stat(0 if path == STANDARD_STREAM else os.path.expanduser(path))
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
