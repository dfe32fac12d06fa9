"""A job as many shards, each scored by itself: on a cluster, or one after another with a checkpoint."""

import hashlib
import os
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import msgspec

from evalcli.engine.saved import pack, unpack
from evalcli.engine.scan import Scan, Writers
from evalcli.engine.settings import Scaling
from evalcli.engine.totals import Totals
from evalcli.errors import EvalError, InputError
from evalcli.formats import stores
from evalcli.formats.failures import writing
from evalcli.formats.frames import frame_writer, read_frames
from evalcli.formats.location import Location
from evalcli.inputs.batch import Shard
from evalcli.options import defaults_of
from evalcli.result import Run
from evalcli.stream import Progress, in_order
from evalcli.urls import is_url

SHARD_BYTES = 1 << 28
LEAST_SHARDS = 8
MOST_SHARDS = 4096
SHARDS_PER_THREAD = 4
GROWING_SHARDS = 64  # at least, for a cluster that may gain workers
_KEY_LENGTH = 16
_PARTS = ".evalcli-parts-"


def run_in_shards(
    scan: Scan, scaling: Scaling, writers: Writers, how: Run, progress: Progress | None
) -> Totals:
    """`how` gets notes on the checkpoint, and a cluster's back end."""
    own, notes = scaling.own_shard(), how.notes
    scan.reading.source.count()  # once here, not in every shard
    size = sum(file.size() for file in scan.reading.files) // own.parts
    count = min(max(size // SHARD_BYTES, LEAST_SHARDS), MOST_SHARDS)
    with ExitStack() as stack:
        if checkpoint := scaling.checkpoint:
            folder = _checkpoint_folder(checkpoint, _key(scan, own), notes)
        else:
            folder = stack.enter_context(_parts_folder(scan))
        executor, shared = None, scan
        if scaling.scheduler:
            from evalcli.engine.cluster import LOCAL, connect

            executor, threads, shared, how.backend = stack.enter_context(connect(scaling.scheduler, scan))
            if not checkpoint:  # whose shards must stay the same when the cluster changes
                count = max(
                    count, SHARDS_PER_THREAD * threads, 0 if scaling.scheduler == LOCAL else GROWING_SHARDS
                )
        shards = [Shard(own.part * count + index, own.parts * count) for index in range(count)]
        finished = {each for each in shards if checkpoint and _is_whole(_paths(folder, each, len(writers)))}
        if finished:
            notes.append(f"Resumed from {checkpoint}: {len(finished)} of {count} shards were finished.")
        waiting = (shard for shard in shards if shard not in finished)
        calls = ((0, partial(score_shard, shared, shard, folder, bool(checkpoint))) for shard in waiting)
        # All at once: a cluster grows by the work that waits, and late workers take from it.
        scored = in_order(executor, calls, count) if executor else (call() for _, call in calls)
        stack.callback(scored.close)
        totals = Totals()
        for done, shard in enumerate(shards, 1):
            state, *parts = _paths(folder, shard, len(writers))
            totals.update(unpack(next(read_frames(state))) if shard in finished else next(scored))
            for write, part in zip(writers, parts, strict=True):
                for rows in read_frames(part):
                    write(rows)
                if not (checkpoint or is_url(part)):
                    os.remove(part)
            if progress:
                progress(done, count)
    return totals


def score_shard(scan: Scan, shard: Shard, folder: str, keep_state: bool) -> Totals:
    """Its output rows go to parts in `folder`. Running it twice, as after a lost worker, does no harm."""
    stores.forget()  # a worker outlives its jobs
    state, *parts = _paths(folder, shard, len(scan.outputs))
    with ExitStack() as stack:
        # A shard can outlive a job that has failed, and must not bring its folder back.
        writers = [stack.enter_context(frame_writer(part, make_folder=False)) for part in parts]
        totals = scan.run(shard, writers, None)
    if keep_state:
        with frame_writer(state) as write:
            write(pack(totals))
    return totals


def _paths(folder: str, shard: Shard, outputs: int) -> list[str]:
    """A shard's state, then its part of each output."""
    stem = os.path.join(folder, f"shard-{shard.part + 1}-of-{shard.parts}")
    return [f"{stem}.state", *(f"{stem}.rows{index}" for index in range(outputs))]


def _is_whole(paths: Sequence[str]) -> bool:
    try:
        for path in paths:
            deque(read_frames(path), maxlen=0)
    except InputError:  # absent or damaged: the shard is scored again
        return False
    return True


@contextmanager
def _parts_folder(scan: Scan) -> Iterator[str]:
    """Beside the output, which is on storage that the workers share."""
    outputs = scan.outputs
    if not outputs:
        yield ""
        return
    beside = Location(outputs[0].path, "").parent.absolute
    if is_url(beside):
        try:
            yield (prefix := f"{beside}/{_PARTS}{os.urandom(6).hex()}")
        finally:
            with suppress(EvalError):
                stores.remove_folder(prefix)
        return
    with writing(outputs[0].path):
        folder = tempfile.mkdtemp(prefix=_PARTS, dir=beside)
    try:
        yield folder
    finally:
        with suppress(OSError):  # out of the reach of shards that are still running
            os.rename(folder, f"{folder}.gone")
            folder += ".gone"
        shutil.rmtree(folder, ignore_errors=True)


def _checkpoint_folder(root: str, key: str, notes: list[str]) -> str:
    """A changed job gets a new folder, so it neither uses the old shards nor destroys them."""
    place = Location(root, "")
    if not (folder := place.child(key)).is_folder():
        others = place.entries() if place.is_folder() else []
        if any(re.fullmatch(f"[0-9a-f]{{{_KEY_LENGTH}}}", name) for name, _ in others):
            notes.append(
                f"The checkpoint in {root} is of other inputs or settings, so this run started afresh."
            )
        if not folder.url:
            with writing(root):
                os.makedirs(folder.path, exist_ok=True)
    return folder.absolute


def _key(scan: Scan, shard: Shard) -> str:
    """A digest of the job. Defaults are left out, so that a release with a new setting finds older ones."""
    given = scan.reading.settings
    try:
        settings = msgspec.to_builtins(given, str_keys=True)
        for name, default in defaults_of(type(given)).items():
            if getattr(given, name) in (default, given.implied().get(name, default)):
                del settings[name]
        slices = scan.slicer and [scan.slicer.names, scan.slicer.side_table]
        keep = scan.keep if scan.task.bootstraps(scan.task.spec) else "nothing"
        job = msgspec.json.encode([scan.task.name, settings, slices, keep, shard], order="sorted")
    except TypeError:
        message = "--checkpoint needs inputs that are files: it could not tell if an array had changed."
        raise InputError(message) from None
    key = hashlib.sha256(job)
    for file in scan.reading.files:
        key.update(ascii((file.absolute, *file.stamp())).encode())
    return key.hexdigest()[:_KEY_LENGTH]
