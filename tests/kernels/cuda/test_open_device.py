import subprocess
import sys

import pytest

from evalcli.errors import InputError, ResourceError
from evalcli.kernels import select
from tests.conftest import ROOT
from tests.kernels.cuda.conftest import installed
from tests.kernels.cuda.shim.cupy import CudaError, Gpu


def failing(error):
    def fail(*args, **keywords):
        raise error

    return fail


def refused(device, message):
    with pytest.raises(InputError, match=message):
        select(device)


def test_without_cupy_the_extras_are_named():
    with installed(None):
        refused("cuda", r"needs CuPy.*evalcli\[cuda13\].*evalcli\[cuda12\]")
        assert select("auto").name == select("cpu").name


def test_without_a_driver(gpu):
    gpu.cuda.runtime.getDeviceCount = failing(CudaError(35, "cudaErrorInsufficientDriver: too old"))
    refused("cuda", "cudaErrorInsufficientDriver.*Install NVIDIA's driver")
    assert select("auto").name == select("cpu").name


def test_without_that_card(gpu):
    refused("cuda:2", "no such GPU. Visible: cuda:0, cuda:1")


def test_without_a_compiler(gpu):
    gpu.RawKernel = failing(OSError("\n=====\nlibnvrtc.so.13 was not found.\n====="))
    refused("cuda", r"\(libnvrtc.so.13 was not found\).*cupy-cuda13x\[ctk\]")


def test_a_card_that_cannot_be_had_is_the_environments_failure(gpu):
    gpu.cuda.Device = failing(CudaError(46, "cudaErrorDevicesUnavailable"))
    with pytest.raises(ResourceError, match="busy or full"):
        select("cuda")


def test_names(gpu):
    assert [select(device).name for device in ("auto", "cuda", "cuda:1")] == ["cuda:0", "cuda:0", "cuda:1"]


@pytest.mark.parametrize(("free", "batch"), [(1 << 24, 1 << 20), (3 << 28, 1 << 23), (80 << 30, 1 << 26)])
def test_batches_suit_the_free_memory(build_folder, free, batch):
    with installed(Gpu(build_folder, memory=free)):
        assert select("cuda").batch_bytes == batch


def test_the_default_device_never_imports_cupy(tmp_path):
    (tmp_path / "cupy.py").write_text("raise SystemExit('CuPy was imported')")
    script = f"""
import sys
sys.path.insert(0, {str(tmp_path)!r})
import evalcli, evalcli.kernels.cuda
evalcli.accuracy([[0.1, 0.9]], [1])
evalcli.mean_iou([[0, 1]], [[0, 1]], num_classes=2)
evalcli.viterbi([[[0.0, 1.0]]], transitions=[[0.0, 0.0], [0.0, 0.0]])
evalcli.nms([[0.0, 0.0, 1.0, 1.0]])
print("done", flush=True)
evalcli.kernels.select("auto")
"""
    ran = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("done\n", "CuPy was imported\n")
