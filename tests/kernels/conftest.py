import pytest

from evalcli.kernels.numpy import NumpyBackend


@pytest.fixture(scope="session", params=["numpy", "native"])
def backend(request):
    return NumpyBackend() if request.param == "numpy" else request.getfixturevalue("native")()
