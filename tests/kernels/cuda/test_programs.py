"""Every kernel that the back end can ask for compiles with NVIDIA's compiler, down to machine code."""

import re
import sys

import pytest

from evalcli.kernels.cuda.programs import CONFUSION, NMS, OPTIONS, RANK, VITERBI
from tests.conftest import unavailable
from tests.kernels.cuda import nvrtc

PROGRAMS = [*RANK.values(), *CONFUSION.values(), *VITERBI.values(), NMS]


@pytest.fixture(scope="module")
def build():
    if sys.platform != "linux":
        pytest.skip("NVRTC is a test dependency on Linux alone")
    if nvrtc.library() is None:
        unavailable("nvidia-cuda-nvrtc is not installed")
    added_by_cupy = ["-ftz=true", "--device-as-default-execution-space"]
    # Turing is the oldest card that CUDA 13 knows.
    return lambda source: nvrtc.build(source, [*OPTIONS, *added_by_cupy, "-arch=sm_75"])


def inexact(ptx):
    """Instructions that flush subnormals, fuse a multiplication or approximate."""
    return re.findall(r"\S*(?:\.ftz|\.approx|\bfma\.|\bmad\.\S*f\d\d)\S*", ptx)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda p: f"{p.file} {re.findall('= (.*?);', p.given)}")
def test_it_compiles_cleanly_and_rounds_as_the_cpu_does(build, program):
    log, ptx = build(program.source)
    assert log == ""
    assert ".entry" in ptx
    assert inexact(ptx) == []
    assert bool(re.search(r"ld\.global\.nc\.v[24]", ptx)) or program.file not in ("rank.cu", "confusion.cu")


def test_plain_float_arithmetic_would_be_caught(build):
    _, ptx = build("__global__ void f(float* x) { x[0] += x[1]; }")
    assert inexact(ptx)
