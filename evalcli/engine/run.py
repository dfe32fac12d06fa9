"""One job, from its opened task to its result and files."""

from collections.abc import Sequence
from contextlib import ExitStack

from evalcli.engine.scan import Scan
from evalcli.engine.settings import Analysis, Execution, Scaling
from evalcli.engine.stream import Progress
from evalcli.engine.totals import WHOLE
from evalcli.result import Result, Run
from evalcli.tasks.task import Task


def run(
    task: Task,
    analysis: Analysis,
    execution: Execution,
    scaling: Scaling,
    reads: Sequence[str] = (),
    progress: Progress | None = None,
) -> Result:
    """`reads` are the job's input files, beside those of the task's source."""
    slicer = None
    if analysis.by:
        from evalcli.inputs.slices import Slicer

        slicer = Slicer(task.source, analysis.by, analysis.by_table)
    bootstraps = analysis.confidence_interval and task.bootstraps(task.spec)
    scan = Scan(task, execution, slicer, "summaries" if bootstraps else "nothing")
    files = list(dict.fromkeys([*task.source.files, *(slicer.files if slicer else ()), *reads]))
    shard = scaling.own_shard()
    about = Run(backend=task.backend.name, workers=scan.workers, inputs=task.source.inputs)
    # The outputs take their names only when this block ends, once nothing more can refuse the input.
    with ExitStack() as outputs:
        writers = [outputs.enter_context(output.writer()).write for output in task.outputs()]
        if scaling.scheduler or scaling.checkpoint:
            from evalcli.engine.shards import run_in_shards

            totals = run_in_shards(scan, scaling, files, writers, about.notes, progress)
        else:
            totals = scan.run(shard, writers, progress)
        totals.warn(task)
        if shard.parts == 1:
            task.verify(task.spec, totals[WHOLE])
        else:
            about.notes.append(
                f"These figures cover shard {scaling.shard} alone; evalcli merge gives the whole."
            )
        result = totals.result(task.spec, analysis if analysis.confidence_interval else None, scan.workers)
        if scaling.save_state:
            from evalcli.engine.saved import Header, save

            save(scaling.save_state, Header.of(task.spec, analysis, shard, files), totals)
    result.run = about
    return result
