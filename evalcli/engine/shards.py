"""A job as many shards, each scored by itself: on a cluster, or one after another with a checkpoint."""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from evalcli.columns import Columns
from evalcli.engine.checkpoint import checkpoint_folder
from evalcli.engine.saved import pack, unpack
from evalcli.engine.scan import Scan
from evalcli.engine.settings import Scaling
from evalcli.engine.stream import Progress, in_order
from evalcli.engine.totals import Totals
from evalcli.errors import InputError
from evalcli.formats.failures import writing
from evalcli.formats.frames import frame_writer, read_frames
from evalcli.formats.location import Location
from evalcli.inputs.batch import Shard

SHARD_BYTES = 1 << 28
LEAST_SHARDS = 8
MOST_SHARDS = 4096
SHARDS_PER_THREAD = 4


def run_in_shards(
    scan: Scan,
    scaling: Scaling,
    files: Sequence[Location],
    writers: Sequence[Callable[[Columns], None]],
    notes: list[str],
    progress: Progress | None,
) -> Totals:
    own = scaling.own_shard()
    scan.reading.source.count()  # once here, not in every shard
    count = _shard_count(files, own)
    with ExitStack() as stack:
        if checkpoint := scaling.checkpoint:
            folder = checkpoint_folder(checkpoint, scan, own, files, notes)
        else:
            folder = stack.enter_context(_parts_folder(scan))
        executor, threads, shared = None, 1, scan
        if scaling.scheduler:
            from evalcli.engine.cluster import connect

            executor, threads, shared = stack.enter_context(connect(scaling.scheduler, scan))
            # A checkpoint's shards must stay the same when the cluster changes.
            count = count if checkpoint else max(count, SHARDS_PER_THREAD * threads)
        shards = [Shard(own.part * count + index, own.parts * count) for index in range(count)]
        finished = {
            shard for shard in shards if checkpoint and _is_whole(_paths(folder, shard, len(writers)))
        }
        if finished:
            notes.append(f"Resumed from {checkpoint}: {len(finished)} of {count} shards were finished.")
        calls = (
            partial(score_shard, shared, shard, folder, bool(checkpoint))
            for shard in shards
            if shard not in finished
        )
        scored = (
            in_order(executor, ((0, call) for call in calls), 2 * SHARDS_PER_THREAD * threads)
            if executor
            else (call() for call in calls)
        )
        stack.callback(scored.close)
        totals = Totals()
        for done, shard in enumerate(shards, 1):
            state, *parts = _paths(folder, shard, len(writers))
            totals.update(unpack(next(read_frames(state))) if shard in finished else next(scored))
            for write, part in zip(writers, parts, strict=True):
                for rows in read_frames(part):
                    write(rows)
                if not checkpoint:
                    os.remove(part)
            if progress:
                progress(done, count)
    return totals


def score_shard(scan: Scan, shard: Shard, folder: str, keep_state: bool) -> Totals:
    """Its output rows go to parts in `folder`. Running it twice, as after a lost worker, does no harm."""
    state, *parts = _paths(folder, shard, len(scan.outputs))
    with ExitStack() as stack:
        totals = scan.run(shard, [stack.enter_context(frame_writer(part)) for part in parts], None)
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


def _shard_count(files: Sequence[Location], own: Shard) -> int:
    size = sum(file.size() for file in files) // own.parts
    return min(max(size // SHARD_BYTES, LEAST_SHARDS), MOST_SHARDS)


@contextmanager
def _parts_folder(scan: Scan) -> Iterator[str]:
    """Beside the output, which is on storage that the workers share."""
    outputs = scan.outputs
    if not outputs:
        yield ""
        return
    with writing(outputs[0].path):
        beside = os.path.dirname(os.path.abspath(outputs[0].path))
        folder = tempfile.TemporaryDirectory(prefix=".evalcli-parts-", dir=beside, ignore_cleanup_errors=True)
    with folder as name:
        yield name
