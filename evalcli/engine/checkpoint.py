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


def _describe(scan: Scan, shard: Shard) -> str:
    """Defaults are left out, so that a release that adds a setting still finds older checkpoints."""
    given = scan.task.given
    try:
        settings = msgspec.to_builtins(given)
        for field in msgspec.structs.fields(given):
            default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
            if getattr(given, field.name) == default:
                del settings[field.name]
        slices = scan.slicer and [scan.slicer.names, scan.slicer.side_table]
        job = msgspec.json.encode([scan.task.name, settings, slices, scan.keep, shard], order="sorted")
    except TypeError:
        raise InputError(
            "--checkpoint needs inputs that are files: it could not tell if an array had changed."
        ) from None
    return unanchored(job.decode())  # a cluster may come or go between tries


def _key(scan: Scan, shard: Shard, files: Sequence[str]) -> str:
    key = hashlib.sha256(_describe(scan, shard).encode())
    for path in files:
        with reading(path):
            status = os.stat(path)
        # The change time also moves when a copy brings its old modification time along.
        stamp = os.path.abspath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
        key.update(ascii(stamp).encode())
    return key.hexdigest()[:_KEY_LENGTH]
