"""A task's metrics under the bootstrap, for one model or several on the same draws, and under permutation."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from evalcli.columns import Columns, take
from evalcli.engine.settings import Resampling
from evalcli.kernels.digest import digest
from evalcli.ragged import Array
from evalcli.result import Interval, Metrics
from evalcli.samples import Spec
from evalcli.stats import bootstrap, permutation
from evalcli.stream import in_order
from evalcli.tasks.task import Statistic, Task

Models = Sequence[tuple[Spec, Columns]]  # row i of each one's summaries is the same sample

MOST_THREADS = 4  # each holds a block of resamples, and one thread draws them all


def draw(
    task: type[Task], models: Models, resampling: Resampling, workers: int, counts: Array | None = None
) -> list[dict[str, Array]]:
    """Each model's metrics on every resample. With `counts`, each row is a kind, and stands for so many."""
    distinct, multiplicity = _kinds(models) if counts is None else (np.arange(len(counts)), counts)
    statistics = [task.statistic(spec, take(summaries, distinct)) for spec, summaries in models]
    weights = bootstrap.weights(multiplicity, resampling.resamples, resampling.seed)
    return _evaluated(statistics, weights, workers)


def permutation_test(task: type[Task], models: Models, resampling: Resampling, workers: int) -> Metrics:
    """Each metric's p-value for no difference between two models, from swapping their answers by sample."""
    distinct, multiplicity = _kinds(models)
    spec, both = task.pooled(*models)
    digests = digest(*(both[name] for name in sorted(both))).reshape(2, -1)
    differ = digests[0, distinct] != digests[1, distinct]
    # The kinds on which the models agree, then the others with A's answer, and then with B's.
    rows = np.concatenate([distinct[~differ], distinct[differ], digests.shape[1] + distinct[differ]])
    statistic = task.statistic(spec, take(both, rows))
    agreed, counts = multiplicity[~differ], multiplicity[differ]

    def differences(swapped: Array) -> dict[str, Array]:
        common, kept = np.broadcast_to(agreed, (len(swapped), len(agreed))), counts - swapped
        a = statistic(np.hstack([common, kept, swapped], dtype=np.float64))
        b = statistic(np.hstack([common, swapped, kept], dtype=np.float64))
        return {name: b[name] - a[name] for name in a}

    swaps = permutation.swaps(counts, resampling.resamples, resampling.seed, len(rows))
    (draws,) = _evaluated([differences], swaps, workers)
    return {name: permutation.p_value(values) for name, values in draws.items()}


def _kinds(models: Models) -> tuple[Array, Array]:
    """A row for each kind of sample, and how many there are of it."""
    # Sorting by content makes the draws independent of batches, shards and row order.
    digests = digest(*(summaries[name] for _, summaries in models for name in sorted(summaries)))
    return np.unique(digests, return_index=True, return_counts=True)[1:]


def _evaluated(statistics: list[Statistic], draws: Iterable[Array], workers: int) -> list[dict[str, Array]]:
    def evaluate(weights: Array) -> list[dict[str, Array]]:
        return [statistic(weights) for statistic in statistics]

    threads = min(workers, MOST_THREADS)
    with ThreadPoolExecutor(threads) as executor:
        blocks = list(in_order(executor, ((0, partial(evaluate, block)) for block in draws), threads + 1))
    return [
        {name: np.concatenate([block[name] for block in model]) for name in model[0]}
        for model in zip(*blocks, strict=True)
    ]


def bootstrap_interval(draws: Array, resampling: Resampling) -> Interval:
    level = resampling.confidence_level
    low, high = bootstrap.interval(draws, level)
    return Interval(low, high, level, "bootstrap", resampling.resamples, resampling.seed)
