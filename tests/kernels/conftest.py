import pytest

from evalcli.kernels.numpy import NumpyBackend
from tests.conftest import unavailable


@pytest.fixture(scope="session")
def native():
    """The native back end's class."""
    try:
        from evalcli.kernels.native import NativeBackend
    except ImportError as error:
        unavailable(f"the native kernels were not built: {error}")
    return NativeBackend


@pytest.fixture(scope="session", params=["numpy", "native"])
def backend(request):
    return NumpyBackend() if request.param == "numpy" else request.getfixturevalue("native")()
