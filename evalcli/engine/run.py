"""One job, from its reading to its result and files."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from evalcli.engine.scan import Scan
from evalcli.engine.settings import Analysis, Scaling
from evalcli.engine.totals import WHOLE, Totals
from evalcli.errors import ResourceError
from evalcli.inputs.reading import Reading
from evalcli.result import Result, Run
from evalcli.stream import Progress


class Judge(NamedTuple):
    check: Callable[[Result], None]  # may refuse a result, before any file is written
    accepted: Collection[str]  # the names of settled doubts


def run(scan: Scan, analysis: Analysis, scaling: Scaling, judge: Judge, progress: Progress | None) -> Result:
    how = Run(workers=scan.workers)
    # The outputs take their names only when this block ends, once nothing more can refuse the input.
    with ExitStack() as outputs:
        writers = []
        for output in scan.outputs:
            from evalcli.formats.writers.tables import open_writer

            writers.append(outputs.enter_context(open_writer(output.path, output.format)).write)
            if output.empty:
                writers[-1](output.empty)
        with unchanged(scan.reading):
            if scaling.scheduler or scaling.checkpoint:
                from evalcli.engine.shards import run_in_shards

                totals = run_in_shards(scan, scaling, writers, how, progress)
            else:
                totals = scan.run(scaling.own_shard(), writers, progress)
        return conclude(scan, totals, analysis, scaling, judge, how)


def conclude(
    scan: Scan, totals: Totals, analysis: Analysis, scaling: Scaling, judge: Judge, how: Run
) -> Result:
    """The judged result of a scan's totals, with its pictures. Any state file is written last."""
    task, reading, shard = scan.task, scan.reading, scaling.own_shard()
    totals.note(reading, judge.accepted)
    if shard.parts == 1:
        task.verify(task.spec, totals[WHOLE])
    else:
        how.notes.append(f"These figures cover shard {scaling.shard} alone; evalcli merge gives the whole.")
    resampling = analysis if analysis.confidence_interval else None
    result = totals.result(task.spec, resampling, scan.workers, complete=shard.parts == 1)
    backend = how.backend or task.backend.name
    result.run = replace(how, backend=backend, inputs=[*reading.inputs], reading=[*reading.decisions])
    judge.check(result)
    if scan.draws and reading.gallery:
        from evalcli.engine.pictures import worst_pictures

        with unchanged(reading):
            result.pictures.extend(worst_pictures(scan, result, bool(scaling.scheduler)))
        if result.pictures and all(picture.absence for picture in result.pictures):
            result.run.notes.append(f"The report shows no image. {result.pictures[0].absence}")
    if scaling.save_state:
        from evalcli.engine.saved import Header, save

        save(scaling.save_state, Header.of(reading, analysis, shard), totals)
    return result


@contextmanager
def unchanged(reading: Reading) -> Iterator[None]:
    """Refuse an input that was replaced within the block, in place of any fault that this caused."""
    try:
        yield
    except ResourceError:  # a store that has stopped answering is not asked again
        raise
    except Exception:
        reading.check_unchanged()
        raise
    reading.check_unchanged()
