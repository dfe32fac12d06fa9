"""One ordinary batch for each operator."""

import numpy as np

from evalcli.ragged import Ragged, offsets_of
from tests.kernels.test_nms import clustered
from tests.kernels.test_viterbi import random_crf

OPERATORS = ["rank", "confusion", "viterbi", "nms"]


def batch(operator, seed=0):
    """The arguments. The first is the large one, and is float32 or uint8."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, 40, 50)
    total = lengths.sum()
    if operator == "rank":
        return rng.normal(size=(200, 37)).round(1).astype(np.float32), rng.integers(37, size=200), "first"
    if operator == "confusion":
        return *rng.integers(4, size=(2, 20, 1001), dtype=np.uint8), 3, 255
    if operator == "viterbi":
        crf = (part.astype(np.float32) for part in random_crf(rng, 9))
        return rng.normal(size=(total, 9)).astype(np.float32), offsets_of(lengths)[:-1], lengths, *crf
    boxes, scores = clustered(rng, total, 5).astype(np.float32), rng.random(total, np.float32)
    return boxes, scores, rng.integers(2, size=total, dtype=np.uint8), offsets_of(lengths), 0.4


def resident(cupy, args):
    return [cupy.asarray(arg) if isinstance(arg, np.ndarray) else arg for arg in args]


def plain(found):
    """Any operator's result as Python values."""
    assert isinstance(found, tuple | np.ndarray | Ragged)
    return [plain(part) for part in found] if isinstance(found, tuple) else found.tolist()
