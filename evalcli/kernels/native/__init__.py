"""The operators' inner loops in C++. Here, arrays are brought to the types and layouts that those take."""

import os

import numpy as np

from evalcli.errors import InputError
from evalcli.kernels.backend import Backend, Confusion, Crf, Decoded, Ranks, Ties, precisions
from evalcli.kernels.native import _confusion, _nms, _rank, _viterbi
from evalcli.ragged import Array, Ragged, offsets_of

ISAS = ("baseline", "avx2", "avx512")
FLOATS: dict[int, type[np.floating]] = {2: np.float16, 4: np.float32, 8: np.float64}


class NativeBackend(Backend):
    """Runs on the widest instruction set that the processor has, or that EVALCLI_ISA allows."""

    name = "native"

    def __init__(self) -> None:
        cap = os.environ.get("EVALCLI_ISA") or ISAS[-1]
        if cap not in ISAS:
            raise InputError(f"EVALCLI_ISA is {cap!r}; expected one of {', '.join(ISAS)}.")
        self.isa = [isa for isa in ISAS[: ISAS.index(cap) + 1] if isa in _rank.paths][-1]

    def rank(self, scores: Array, labels: Array, ties: Ties) -> Ranks:
        exact = _exact_float(scores)
        if exact is None:
            from evalcli.kernels.numpy.rank import rank

            return rank(scores, labels, ties)
        ranks = Ranks.empty(len(scores))
        earlier_wins, later_wins = ties in ("first", "pessimistic"), ties in ("last", "pessimistic")
        scores, labels = _dense(scores, exact), _dense(labels, np.int64)
        _rank.paths[self.isa](scores, labels, earlier_wins, later_wins, *ranks)
        return ranks

    def confusion(self, labels: Array, predictions: Array, classes: int, void: int | None) -> Confusion:
        cells = _confusion.paths[self.isa](_integers(labels), _integers(predictions))
        return Confusion(*np.frombuffer(cells, np.int64).reshape(-1, 4).T.copy())

    def viterbi(
        self, emissions: Array, starts: Array, lengths: Array, transitions: Array, start: Array, end: Array
    ) -> Decoded:
        starts, lengths = _dense(starts, np.int64), _dense(lengths, np.int64)
        offsets = offsets_of(lengths)
        tags, scores = np.zeros(offsets[-1], np.int32), np.zeros(len(lengths))
        for precision, order in precisions(emissions, lengths):
            stored = _exact_float(emissions) or np.float64
            if stored is np.float16 and precision is np.float64:
                stored = np.float32
            crf = Crf.cast(transitions, start, end, precision)
            _viterbi.paths[self.isa](_dense(emissions, stored), starts, offsets, order, *crf, tags, scores)
        return Decoded(Ragged(tags, offsets), scores)

    def nms(
        self, boxes: Array, scores: Array | None, classes: Array | None, offsets: Array, threshold: float
    ) -> Array:
        if scores is None:
            scores = np.zeros(0)
        elif _exact_float(scores) is None:
            scores = _ordinals(scores)
        if classes is None:
            classes = np.zeros(0, np.uint32)
        elif classes.itemsize > 4 and len(classes) and int(classes.max()) - int(classes.min()) >= 1 << 32:
            classes = _ordinals(classes)  # otherwise their low 32 bits tell them apart
        kept = np.empty(len(boxes), np.int64)
        classes, offsets = _dense(classes, np.uint32), _dense(offsets, np.int64)
        count = _nms.paths[self.isa](_floats(boxes), _floats(scores), classes, offsets, threshold, kept)
        return kept[:count].copy()


def _exact_float(array: Array) -> type[np.floating] | None:
    """The narrowest float that holds every value of the array's type, if the loops have one."""
    size = array.itemsize if array.dtype.kind == "f" else max(4, 2 * array.itemsize)
    return FLOATS.get(size)


def _dense(array: Array, dtype: type[np.generic]) -> Array:
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def _integers(masks: Array) -> Array:
    if masks.dtype == bool:  # any byte but 0 is true
        return _dense(masks.view(np.uint8) != 0, np.bool_)
    return _dense(masks, masks.dtype.type)


def _floats(array: Array) -> Array:
    """As float32 or float64. Rows may lie apart, so that columns of a wider array are not copied."""
    array = np.asarray(array, np.float32 if _exact_float(array) in (np.float16, np.float32) else np.float64)
    return array if array.flags.aligned and array[:1].flags.c_contiguous else array.copy()


def _ordinals(values: Array) -> Array:
    """Small integers in the same order."""
    return np.unique(values, return_inverse=True)[1]
