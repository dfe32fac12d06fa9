"""The shim notices the mistakes that a GPU would punish."""

import numpy as np
import pytest

from tests.kernels.cuda.shim.kernel import KernelFault

SOURCE = """
extern "C" __global__ void mistake(long long* out, long long which) {
  auto* shared = (long long*)dynamic_shared;
  const int t = threadIdx.x;
  shared[t] = t;
  if (which != 1 && (which != 2 || t < 32)) __syncthreads();
  long long mirrored = shared[63 - t];
  if (which != 3 || t % 2) mirrored = __shfl_xor_sync(~0u, mirrored, 1);
  *(long long*)((char*)(out + t) + (which == 4)) = mirrored;
}
"""
RIGHT = [63 - (t ^ 1) for t in range(64)]


def run(gpu, which):
    out = gpu.empty(64, np.int64)
    gpu.RawKernel(SOURCE, "mistake", options=())((1,), (64,), (out, which), shared_mem=512)
    return out.get().tolist()


def test_a_missing_barrier_gives_wrong_answers(gpu):
    assert run(gpu, 0) == RIGHT
    assert run(gpu, 1) != RIGHT


@pytest.mark.parametrize(("which", "fault"), [(2, "block diverged"), (3, "warp diverged"), (4, "misaligned")])
def test_faults_are_reported(gpu, which, fault):
    with pytest.raises(KernelFault, match=fault):
        run(gpu, which)
    assert run(gpu, 0) == RIGHT


def test_an_argument_of_the_wrong_type_is_refused(gpu):
    with pytest.raises(AssertionError):
        run(gpu, 0.0)


def test_device_arrays_do_not_pass_for_host_arrays(gpu):
    array = gpu.zeros(3)
    for misuse in (np.asarray, np.zeros(3).__getitem__, lambda x: x + np.zeros(3)):
        with pytest.raises((TypeError, IndexError)):
            misuse(array)
