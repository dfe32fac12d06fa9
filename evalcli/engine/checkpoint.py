"""Where a job's finished shards are kept: a folder named after its inputs and settings."""

import hashlib
import os
import re
from collections.abc import Sequence

import msgspec

from evalcli.engine.anchor import unanchored
from evalcli.engine.scan import Scan
from evalcli.errors import InputError
from evalcli.formats.failures import reading, writing
from evalcli.inputs.source import Shard
from evalcli.version import __version__

_KEY_LENGTH = 16


def checkpoint_folder(root: str, scan: Scan, shard: Shard, files: Sequence[str], notes: list[str]) -> str:
    """A changed job gets a new folder, so it neither uses the old shards nor destroys them."""
    folder = os.path.join(os.path.abspath(root), _key(scan, shard, files))
    if not os.path.isdir(folder):
        with writing(root):
            os.makedirs(root, exist_ok=True)
            if any(re.fullmatch(f"[0-9a-f]{{{_KEY_LENGTH}}}", name) for name in os.listdir(root)):
                notes.append(
                    f"The checkpoint in {root} is of other inputs or settings, so this run started afresh."
                )
            os.makedirs(folder, exist_ok=True)
    return folder


def _key(scan: Scan, shard: Shard, files: Sequence[str]) -> str:
    slices = scan.slicer and [scan.slicer.names, scan.slicer.side_table]
    job = [__version__, shard, scan.task.given, scan.task.spec, slices, scan.keep]
    try:
        # A path reads the same whether or not it was anchored for a cluster.
        key = hashlib.sha256(unanchored(msgspec.json.encode(job, order="sorted").decode()).encode())
    except TypeError:
        raise InputError(
            "--checkpoint needs inputs that are files: it could not tell if an array had changed."
        ) from None
    for path in files:
        with reading(path):
            status = os.stat(path)
        # The change time also moves when a copy brings its old modification time along.
        stamp = os.path.abspath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
        key.update(ascii(stamp).encode())
    return key.hexdigest()[:_KEY_LENGTH]
