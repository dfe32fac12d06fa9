"""The bootstrap of a task's metrics, for one model or for several on the same draws."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from evalcli.columns import Columns, take
from evalcli.engine.settings import Resampling
from evalcli.engine.stream import in_order
from evalcli.kernels.digest import digest
from evalcli.ragged import Array
from evalcli.result import Interval
from evalcli.stats import bootstrap
from evalcli.tasks.task import Spec, Statistic, Task

MOST_THREADS = 4  # each holds a block of resamples, and one thread draws them all


def draw(
    task: type[Task], models: Sequence[tuple[Spec, Columns]], resampling: Resampling, workers: int
) -> list[dict[str, Array]]:
    """Each model's metrics on every resample. Row i of each model's summaries is the same sample."""
    # Sorting by content makes the draws independent of batches, shards and row order.
    digests = digest(*(summaries[name] for _, summaries in models for name in sorted(summaries)))
    _, distinct, multiplicity = np.unique(digests, return_index=True, return_counts=True)
    statistics = [task.statistic(spec, take(summaries, distinct)) for spec, summaries in models]
    calls = (
        (0, partial(_evaluate, statistics, weights))
        for weights in bootstrap.weights(multiplicity, resampling.resamples, resampling.seed)
    )
    threads = min(workers, MOST_THREADS)
    with ThreadPoolExecutor(threads) as executor:
        blocks = list(in_order(executor, calls, threads + 1))
    return [
        {name: np.concatenate([block[name] for block in model]) for name in model[0]}
        for model in zip(*blocks, strict=True)
    ]


def _evaluate(statistics: Sequence[Statistic], weights: Array) -> list[dict[str, Array]]:
    return [statistic(weights) for statistic in statistics]


def bootstrap_interval(draws: Array, resampling: Resampling) -> Interval:
    level = resampling.confidence_level
    return Interval(
        *bootstrap.interval(draws, level), level, "bootstrap", resampling.resamples, resampling.seed
    )
