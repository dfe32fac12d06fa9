"""The bootstrap of a task's metrics, for one model or for several on the same draws."""

from collections.abc import Sequence

import numpy as np

from evalcli.columns import Columns, take
from evalcli.engine.settings import Resampling
from evalcli.kernels.digest import digest
from evalcli.ragged import Array
from evalcli.result import Interval
from evalcli.stats import bootstrap
from evalcli.tasks.task import Spec, Task


def draw(
    task: type[Task], models: Sequence[tuple[Spec, Columns]], resampling: Resampling
) -> list[dict[str, Array]]:
    """Each model's metrics on every resample. Row i of each model's summaries is the same sample."""
    # Sorting by content makes the draws independent of batches, shards and row order.
    digests = digest(*(summaries[name] for _, summaries in models for name in sorted(summaries)))
    _, distinct, multiplicity = np.unique(digests, return_index=True, return_counts=True)
    statistics = [task.statistic(spec, take(summaries, distinct)) for spec, summaries in models]
    blocks = [
        [statistic(weights) for statistic in statistics]
        for weights in bootstrap.weights(multiplicity, resampling.resamples, resampling.seed)
    ]
    return [
        {name: np.concatenate([block[name] for block in model]) for name in model[0]}
        for model in zip(*blocks, strict=True)
    ]


def bootstrap_interval(draws: Array, resampling: Resampling) -> Interval:
    level = resampling.confidence_level
    return Interval(
        *bootstrap.interval(draws, level), level, "bootstrap", resampling.resamples, resampling.seed
    )
