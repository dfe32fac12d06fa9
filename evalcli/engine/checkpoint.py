"""Where a job's finished shards are kept: a folder named after its inputs and settings."""

import hashlib
import os
import re
from collections.abc import Sequence

import msgspec

from evalcli.engine.scan import Scan
from evalcli.errors import InputError
from evalcli.formats.failures import writing
from evalcli.formats.location import Location
from evalcli.inputs.batch import Shard
from evalcli.options import defaults_of

_KEY_LENGTH = 16


def checkpoint_folder(
    root: str, scan: Scan, shard: Shard, files: Sequence[Location], notes: list[str]
) -> str:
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
    given = scan.reading.settings
    try:
        settings = msgspec.to_builtins(given, str_keys=True)
        for name, default in defaults_of(type(given)).items():
            if getattr(given, name) == default or (name, getattr(given, name)) == ("iou_type", "bbox"):
                del settings[name]
        slices = scan.slicer and [scan.slicer.names, scan.slicer.side_table]
        job = msgspec.json.encode([scan.task.name, settings, slices, scan.keep, shard], order="sorted")
    except TypeError:
        raise InputError(
            "--checkpoint needs inputs that are files: it could not tell if an array had changed."
        ) from None
    return job.decode()


def _key(scan: Scan, shard: Shard, files: Sequence[Location]) -> str:
    key = hashlib.sha256(_describe(scan, shard).encode())
    for file in files:
        key.update(ascii((os.path.abspath(file.path), *file.stamp())).encode())
    return key.hexdigest()[:_KEY_LENGTH]
