"""Running calls on an executor, in order and within a budget: batches on threads, or shards on a cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice
from typing import TypeAlias, TypeVar

A = TypeVar("A")
T = TypeVar("T")

Progress: TypeAlias = Callable[[int, int | None], None]  # done, total


def in_order(
    executor: Executor, calls: Iterable[tuple[int, "partial[T]"]], most: int, budget: float = float("inf")
) -> Generator[T, None, None]:
    """The results of (cost, call) pairs, with at most `most` calls and `budget` of cost in flight.

    One call runs whatever it costs.
    """
    flying: deque[tuple[int, Future[T]]] = deque()
    spent = 0
    try:
        for cost, call in calls:
            while flying and (len(flying) >= most or spent + cost > budget):
                spent -= flying[0][0]
                yield flying.popleft()[1].result()
            # With its arguments in sight, so that a cluster can send those that it already holds.
            flying.append((cost, executor.submit(call.func, *call.args)))
            spent += cost
        while flying:
            yield flying.popleft()[1].result()
    finally:
        for _, future in flying:
            future.cancel()


def on_threads(function: Callable[[A], T], items: Iterable[A]) -> Generator[T, None, None]:
    """As `map`, a few items ahead. For the first pass over a file, which `--workers` has no say in."""
    first = list(islice(items := iter(items), 2))
    if len(first) < 2:
        yield from map(function, first)
        return
    with ThreadPoolExecutor(count := min(usable_cores(), 4)) as threads:
        yield from in_order(
            threads, ((0, partial(function, item)) for item in chain(first, items)), 2 * count
        )


@cache
def reuse_memory() -> None:
    """Once glibc has freed so large a block, it keeps a batch's memory for the next, and maps none anew."""
    bytes(16 << 20)


def usable_cores() -> int:
    """The cores that this process may run on, or its container's quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join(_read(f"/sys/fs/cgroup/{name}") for name in files).split())
            if quota > 0:
                return min(cores, -(-quota // period))
    return cores


def _read(path: str) -> str:
    with open(path) as file:
        return file.read()
