import shutil
import sys
from contextlib import contextmanager

import pytest

from evalcli import kernels
from evalcli.errors import InputError
from evalcli.kernels.cuda import open_device
from tests.conftest import unavailable
from tests.kernels.cuda.shim.cupy import Gpu


@pytest.fixture(scope="session")
def build_folder(request, tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the CUDA shim needs Linux")
    if not shutil.which("g++"):
        unavailable("the CUDA shim needs g++")
    cache = getattr(request.config, "cache", None)
    return cache.mkdir("cuda-shim") if cache else tmp_path_factory.mktemp("cuda-shim")


@contextmanager
def installed(cupy):
    """Have `import cupy` give this."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", cupy)
        kernels.select.cache_clear()
        try:
            yield cupy
        finally:
            kernels.select.cache_clear()


@pytest.fixture
def gpu(build_folder):
    """Two make-believe cards, for the length of a test."""
    with installed(Gpu(build_folder, cards=2)) as cupy:
        yield cupy


@pytest.fixture(scope="session", params=["shim", pytest.param("card", marks=pytest.mark.gpu)])
def backend(request):
    if request.param == "shim":
        with installed(Gpu(request.getfixturevalue("build_folder"))):
            return open_device(0)
    try:
        return open_device(0)
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture
def cupy(backend):
    """The module behind `backend`, real or not."""
    with installed(backend.card.cupy) as module:
        yield module
