"""What a model makes of the true paths: whether they are among its best, and how likely it finds them."""

from collections.abc import Sequence

import numpy as np

from evalcli.kernels.backend import Crf
from evalcli.ragged import Array, Ragged, ranges
from evalcli.samples import Tags


def among(paths: Ragged, names: Sequence[str], gold: Tags) -> Array:
    """Flags the sequences whose list of `paths` holds the true one."""
    each: Ragged = paths.values
    wrong = ~Tags(gold.codes[paths.owners()], gold.names).equals(Tags(each, names))
    return paths.sums(each.sums(wrong) == 0) > 0


def log_odds(
    emissions: Array, starts: Array, best: Ragged, crf: Crf, names: Sequence[str], gold: Tags
) -> Array:
    """The true path's score less the best one's; -inf if it is forbidden, or has a tag that `names` lack."""
    ids = {name: index for index, name in reversed(list(enumerate(names)))}
    true = np.array([ids.get(name, -1) for name in gold.names], np.int32)[gold.codes.values]
    rows, owners = ranges(starts, best.lengths), best.owners()
    first, last = best.offsets[:-1][best.lengths > 0], best.offsets[1:][best.lengths > 0] - 1

    def gains(tags: Array) -> Array:
        moves: Array = crf.transitions[np.roll(tags, 1), tags]
        moves[first] = crf.start[tags[first]]
        moves[last] += crf.end[tags[last]]
        return np.asarray(moves + emissions[rows, tags])

    differences = np.where(true < 0, -np.inf, gains(true) - gains(best.values))
    return np.bincount(owners, differences, len(best)).astype(np.float64)
