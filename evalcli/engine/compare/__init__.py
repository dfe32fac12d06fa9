"""Models on the same samples, each tested against the first: as a whole, and in each slice."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from evalcli import limits
from evalcli.columns import Columns, row_count
from evalcli.engine.compare.models import Opener, score_all
from evalcli.engine.compare.pair import Tests, compare_pair
from evalcli.engine.compare.several import combined
from evalcli.engine.run import Judge
from evalcli.engine.settings import CompareSettings
from evalcli.errors import InputError
from evalcli.names import short_names
from evalcli.ragged import Strings
from evalcli.result import Result, Row
from evalcli.stats import holm
from evalcli.stream import Progress


def compare(
    openers: Sequence[Opener], settings: CompareSettings, judge: Judge, progress: Progress | None
) -> Result:
    first, *others = score_all(openers, settings.shared_ids, progress)
    corrected = len(others) > 1 or bool(first.slices)
    permutations = _permutations(len(others) * max(len(first.slices), 1), settings) if corrected else 0
    tests = Tests(settings, permutations, first.scan.workers)
    pairs, worse = zip(*(compare_pair(first, other, tests) for other in others), strict=True)
    if others[1:]:
        _correct(row for pair in pairs for row in pair.tables["differences"])
    _correct(row for pair in pairs for part in pair.slices for row in part.differences or ())
    for pair in pairs:
        pair.settings |= {"correction": "holm", "resamples": permutations} if corrected else {}
        judge.check(pair)
    names = _names(settings)
    if settings.output:
        _write(settings.output, worse, names[1:])
    return combined(pairs, names) if others[1:] else pairs[0]


def _permutations(tests: int, settings: CompareSettings) -> int:
    """Enough that the least p-value, once corrected, lies well below the level."""
    needed = round(2 * tests / (1 - settings.confidence_level))
    if needed > limits.RESAMPLES:
        raise InputError(
            f"Holm's correction for {tests:,} tests needs {needed:,} resamples, and the limit is "
            f"{limits.RESAMPLES:,}. Compare fewer slices or models, or lower --confidence-level."
        )
    return max(needed, settings.resamples)


def _correct(rows: Iterable[Row]) -> None:
    """Give each its `p_adjusted`, among those of the same metric."""
    families = defaultdict(list)
    for row in rows:
        families[row["metric"]].append(row)
    for family in families.values():
        for row, p_value in zip(family, holm.adjusted([row["p_value"] for row in family]), strict=True):
            row["p_adjusted"] = p_value


def _names(settings: CompareSettings) -> list[str]:
    """The ends of the models' paths; for data in memory, their places in the call."""
    places = ["a", *(f"b{index}" for index in range(len(settings.models) - 1))]
    given = zip(settings.models, places, strict=True)
    return short_names(
        [os.fspath(own) if isinstance(own, str | os.PathLike) else place for own, place in given]
    )


def _write(path: str, worse: Sequence[Columns], names: Sequence[str]) -> None:
    from evalcli.formats.writers.tables import open_writer

    with open_writer(path) as writer:
        for name, rows in zip(names, worse, strict=True):
            owner = {"model": Strings.of([name])[np.zeros(row_count(rows), int)]} if names[1:] else {}
            writer.write(owner | rows)
