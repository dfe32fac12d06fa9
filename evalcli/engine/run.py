"""One job, from its reading to its result and files."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from evalcli.engine.scan import Scan
from evalcli.engine.settings import Analysis, Scaling
from evalcli.engine.stream import Progress
from evalcli.engine.totals import WHOLE
from evalcli.formats.location import Location
from evalcli.inputs.reading import Reading
from evalcli.result import Result, Run

Judge = Callable[[Result], None]  # may refuse a result, before any file is written


def run(
    scan: Scan,
    analysis: Analysis,
    scaling: Scaling,
    reads: Sequence[Location],
    accepted: Collection[str],
    judge: Judge,
    progress: Progress | None,
) -> Result:
    """`reads` are the job's input files, beside those of its reading."""
    task, reading, shard = scan.task, scan.reading, scaling.own_shard()
    scan = (
        replace(scan, keep="summaries")
        if analysis.confidence_interval and task.bootstraps(task.spec)
        else scan
    )
    files = list(dict.fromkeys([*reading.files, *(scan.slicer.files if scan.slicer else ()), *reads]))
    about = Run(
        backend=task.backend.name,
        workers=scan.workers,
        inputs=[*reading.inputs],
        reading=[*reading.decisions],
    )
    # The outputs take their names only when this block ends, once nothing more can refuse the input.
    with ExitStack() as outputs:
        writers = []
        for output in scan.outputs:
            from evalcli.formats.writers.tables import open_writer

            writers.append(outputs.enter_context(open_writer(output.path, output.format)).write)
            if output.empty:
                writers[-1](output.empty)
        with unchanged(reading):
            if scaling.scheduler or scaling.checkpoint:
                from evalcli.engine.shards import run_in_shards

                totals = run_in_shards(scan, scaling, files, writers, about.notes, progress)
            else:
                totals = scan.run(shard, writers, progress)
        totals.note(reading, accepted)
        if shard.parts == 1:
            task.verify(task.spec, totals[WHOLE])
        else:
            about.notes.append(
                f"These figures cover shard {scaling.shard} alone; evalcli merge gives the whole."
            )
        resampling = analysis if analysis.confidence_interval else None
        result = totals.result(task.spec, resampling, scan.workers, complete=shard.parts == 1)
        result.run = about
        judge(result)
        if scaling.save_state:
            from evalcli.engine.saved import Header, save

            save(scaling.save_state, Header.of(task.spec, analysis, shard, files), totals)
    return result


@contextmanager
def unchanged(reading: Reading) -> Iterator[None]:
    """Refuse an input that was replaced within the block, in place of any fault that this caused."""
    try:
        yield
    except Exception:
        reading.check_unchanged()
        raise
    reading.check_unchanged()
