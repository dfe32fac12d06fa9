import pytest

from evalcli.kernels.numpy import NumpyBackend

ISAS = ["baseline", "avx2", "avx512"]


def on_isa(native, isa):
    """The native back end on one instruction set."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVALCLI_ISA", isa)
        backend = native()
    if backend.isa != isa:
        pytest.skip(f"this processor has no {isa}")
    return backend


@pytest.fixture(scope="session", params=["numpy", *ISAS])
def backend(request):
    return (
        NumpyBackend()
        if request.param == "numpy"
        else on_isa(request.getfixturevalue("native"), request.param)
    )
