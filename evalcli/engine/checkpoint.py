"""Where a job's finished shards are kept: a folder named after its inputs and settings."""

import hashlib
import os
import re
from collections.abc import Sequence

import msgspec

from evalcli.engine.scan import Scan
from evalcli.errors import InputError
from evalcli.formats.failures import reading, writing
from evalcli.inputs.source import Shard
from evalcli.version import __version__

_KEY_LENGTH = 16


def checkpoint_folder(root: str, scan: Scan, shard: Shard, notes: list[str]) -> str:
    """A job whose inputs or settings changed gets a new folder, so it neither uses nor destroys the old one."""
    files = scan.files
    if scan.reads_memory:
        raise InputError(
            "--checkpoint needs inputs that are files: it could not tell if an array had changed."
        )
    key = hashlib.sha256(msgspec.json.encode([__version__, shard, scan.describe()], order="sorted"))
    for path in files:
        with reading(path):
            status = os.stat(path)
        key.update(repr((os.path.abspath(path), status.st_size, status.st_mtime_ns, status.st_ino)).encode())
    folder = os.path.join(os.path.abspath(root), key.hexdigest()[:_KEY_LENGTH])
    if not os.path.isdir(folder):
        with writing(root):
            os.makedirs(root, exist_ok=True)
            if any(re.fullmatch(f"[0-9a-f]{{{_KEY_LENGTH}}}", name) for name in os.listdir(root)):
                notes.append(
                    f"The checkpoint in {root} is of other inputs or settings, so this run started afresh."
                )
            os.makedirs(folder, exist_ok=True)
    return folder
