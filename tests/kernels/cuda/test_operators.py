"""The suites that every back end passes, on the shim and on a real card."""

from tests.kernels import test_confusion, test_nms, test_rank, test_viterbi


def suite(module):
    tests = {name: staticmethod(test) for name, test in vars(module).items() if name.startswith("test_")}
    return type("Suite", (), tests)


TestRank = suite(test_rank)
TestConfusion = suite(test_confusion)
TestViterbi = suite(test_viterbi)
TestNms = suite(test_nms)
