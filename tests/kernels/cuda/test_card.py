"""Memory, streams and threads, as the stand-in for CuPy sees them."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evalcli.errors import InputError, ResourceError
from evalcli.kernels import select
from evalcli.kernels.numpy import NumpyBackend
from tests.kernels.cuda.batches import OPERATORS, batch, plain, resident
from tests.kernels.cuda.shim.cupy import CudaError
from tests.kernels.cuda.test_open_device import failing


def agrees(backend, operator, args, host_args=None):
    expected = getattr(NumpyBackend(), operator)(*(host_args or args))
    return plain(getattr(backend, operator)(*args)) == plain(expected)


@pytest.mark.parametrize("operator", OPERATORS)
def test_a_batch_that_does_not_fit_is_split(gpu, operator):
    args = batch(operator)
    gpu.memory = args[0].nbytes // 2
    assert agrees(select("cuda"), operator, args)
    assert gpu.used == 0


@pytest.mark.parametrize("operator", OPERATORS)
def test_a_sample_that_does_not_fit_is_an_error(gpu, operator):
    gpu.memory = 100
    with pytest.raises(ResourceError, match=r"cuda:0 has too little free memory for one .* --device cpu"):
        getattr(select("cuda"), operator)(*batch(operator))


def test_a_sample_waits_for_memory_that_another_thread_holds(gpu):
    card, holding, refused = select("cuda").card, threading.Event(), threading.Event()
    gpu.memory = 1000

    def hog(call, _):
        held = call.empty(1000, np.uint8)
        holding.set()
        assert refused.wait(30)
        threading.Event().wait(0.05)  # long enough for a retry that does not wait to fail
        return held.size

    def modest(call, _):
        try:
            return call.empty(10, np.uint8).size
        finally:
            refused.set()

    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(card.in_parts, hog, slice(0, 1), "row")
        assert holding.wait(30)
        assert card.in_parts(modest, slice(0, 1), "row") == [10]
        assert first.result() == [1000]


def test_other_failures_are_not_taken_for_want_of_memory(gpu):
    with pytest.raises(CudaError, match="illegal"):
        select("cuda").card.in_parts(failing(CudaError(700, "illegal address")), slice(0, 8), "row")


def test_calls_at_once_have_their_own_streams_and_later_calls_reuse_them(gpu):
    card, together = select("cuda").card, threading.Barrier(3, timeout=30)
    for _ in range(2):
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(lambda _: card.in_parts(lambda *_: together.wait(), slice(0, 1), ""), range(3)))
        assert len(gpu.streams) == 3


def test_what_a_reader_filled_is_sent_as_it_is_and_the_rest_is_staged(gpu):
    backend, (scores, labels, ties) = select("cuda"), batch("rank")
    pinned = backend.allocate(scores.nbytes).view(scores.dtype).reshape(scores.shape)
    pinned[:] = scores
    assert agrees(backend, "rank", (pinned, labels, ties))
    assert pinned.ctypes.data in gpu.sent
    assert labels.ctypes.data not in gpu.sent
    del pinned
    assert not gpu.pinned


def test_memory_that_cannot_be_pinned_still_works(gpu):
    gpu.pin = failing(CudaError(2, "cudaErrorMemoryAllocation"))
    assert agrees(select("cuda"), "rank", batch("rank"))


@pytest.mark.parametrize("operator", OPERATORS)
def test_only_results_come_back_from_the_card(gpu, operator):
    args = batch(operator)
    assert agrees(select("cuda:0"), operator, resident(gpu, args), args)
    assert {dtype.name for dtype, _ in gpu.fetched} <= {"bool", "int32", "int64", "uint64", "float64"}
    assert args[0].dtype.name in ("float32", "uint8")


def test_the_producers_stream_finishes_first(gpu):
    scores, *rest = batch("rank")
    backend, sent = select("cuda"), gpu.empty(scores.shape, scores.dtype)
    with gpu.cuda.Stream():
        sent.set(scores)
    assert agrees(backend, "rank", (sent, *rest), (scores, *rest))


def test_arrays_must_be_on_the_chosen_card(gpu):
    args = batch("rank")
    with gpu.cuda.Device(1):
        sent = resident(gpu, args)
    assert agrees(select("cuda:1"), "rank", sent, args)
    with pytest.raises(InputError, match="pass device='cuda:1'"):
        select("cuda:0").rank(*sent)
