"""Output files that appear whole or not at all."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from evalcli.errors import InputError
from evalcli.formats import stores
from evalcli.formats.failures import writing
from evalcli.formats.location import Location
from evalcli.urls import is_url, real_path, tidy

# These can lead to a regular file that the shell opened, which a rename would take from under it.
DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+")


@contextmanager
def replacing(name: str, make_folder: bool = True) -> Iterator[BinaryIO]:
    """A new file that takes the place of `name` if the block succeeds, and is removed if not."""
    with writing(name):
        if not os.path.basename(name) or Location(name, "").is_folder():
            raise InputError(f"{name or repr(name)} is a folder; expected the name of a file to write.")
        if is_url(name):
            import tempfile

            with tempfile.TemporaryFile() as spool:
                yield spool
                stores.upload(spool, tidy(name))
            return
        if DESCRIPTOR.fullmatch(name) or (os.path.exists(name) and not os.path.isfile(name)):
            with open(name, "ab") as stream:
                yield stream
            return
        target = real_path(name)
        if os.path.exists(target) and not os.access(target, os.W_OK):
            raise InputError(f"{name}: cannot write it: the file is read-only.")
        folder, base = os.path.split(target)
        if make_folder:
            os.makedirs(folder, exist_ok=True)
        partial = os.path.join(folder, f".{base[:48]}.{os.urandom(6).hex()}.partial")
        try:
            with open(partial, "x+b") as file:
                with suppress(OSError):  # no old file, or a file system without modes
                    os.chmod(partial, stat.S_IMODE(os.stat(target).st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, target)
        except BaseException:
            with suppress(OSError):
                os.unlink(partial)
            raise
