"""The percentile bootstrap, as weights on samples rather than copies of them."""

from collections.abc import Iterator

import numpy as np

from evalcli.ragged import Array

_BLOCK_WEIGHTS = 1 << 20
_BLOCK_RESAMPLES = 64


def block_size(kinds: int) -> int:
    return max(1, min(_BLOCK_RESAMPLES, _BLOCK_WEIGHTS // kinds))


def weights(multiplicity: Array, resamples: int, seed: int) -> Iterator[Array]:
    """Blocks of (resamples, kinds) float64: how often each kind of sample is drawn.

    `multiplicity` is how many samples there are of each kind.
    """
    generator = np.random.default_rng(seed)
    kinds, samples = len(multiplicity), int(multiplicity.sum())
    # A multinomial costs about eight plain draws a kind, so the rarer kinds share one of its cells.
    common = np.flatnonzero(multiplicity >= 8)
    rare = np.repeat(np.arange(kinds), np.where(multiplicity < 8, multiplicity, 0))  # each sample's kind
    shares = np.append(len(rare), multiplicity[common]) / samples
    step = block_size(kinds)
    for start in range(0, resamples, step):
        block = np.empty((min(step, resamples - start), kinds))
        for row in block:
            drawn = generator.multinomial(samples, shares)
            picked = generator.integers(len(rare) or 1, size=drawn[0])
            row[:] = np.bincount(rare.take(picked), minlength=kinds)
            row[common] = drawn[1:]
        yield block


def interval(draws: Array, level: float) -> tuple[float | None, float | None]:
    """Over the resamples in which the figure is defined."""
    draws = draws[~np.isnan(draws)]
    if not len(draws):
        return None, None
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)
