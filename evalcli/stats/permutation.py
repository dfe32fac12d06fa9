"""The paired permutation test: if two models are alike, it does not matter whose answer is whose."""

from collections.abc import Iterator

import numpy as np

from evalcli.ragged import Array
from evalcli.stats.bootstrap import block_size

EXACT = 12  # differing samples, up to which every way to swap them is tried
_ROUNDING = 1e-12


def swaps(counts: Array, resamples: int, seed: int, width: int) -> Iterator[Array]:
    """Blocks of (draws, kinds): how many of each kind's `counts` are swapped. The first draw swaps none.

    `width` is the number of weights that a draw becomes.
    """
    samples, step = int(counts.sum()), block_size(2 * width)
    if samples <= EXACT:  # the last stays, since swapping every sample only changes the sign
        bits = np.arange(1 << max(samples - 1, 0))[:, None] >> np.arange(samples) & 1
        every = bits @ np.repeat(np.eye(len(counts), dtype=np.int64), counts, axis=0)
        yield from (every[start : start + step] for start in range(0, len(every), step))
        return
    yield np.zeros((1, len(counts)), np.int64)
    generator, several = np.random.default_rng(seed), np.flatnonzero(counts > 1)
    for start in range(0, resamples, step):
        # Most kinds are one sample, and a coin costs far less than a binomial.
        block = generator.integers(2, size=(min(step, resamples - start), len(counts)), dtype=np.int32)
        block[:, several] = generator.binomial(counts[several], 0.5, (len(block), len(several)))
        yield block


def p_value(differences: Array) -> float | None:
    """Two-sided: the share of the draws whose difference is as large as the first one's."""
    sizes = np.abs(differences)
    return None if np.isnan(sizes[0]) else float(np.mean(sizes[~np.isnan(sizes)] >= sizes[0] - _ROUNDING))
