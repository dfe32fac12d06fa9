"""The readable definition of each operator, and what runs when no compiler was there."""

from evalcli.kernels.backend import Backend
from evalcli.kernels.numpy import confusion, nms, rank, viterbi


class NumpyBackend(Backend):
    name = "numpy"

    rank = staticmethod(rank.rank)
    confusion = staticmethod(confusion.confusion)
    viterbi = staticmethod(viterbi.viterbi)
    nms = staticmethod(nms.nms)
