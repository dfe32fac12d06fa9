"""The operators on an NVIDIA GPU, through CuPy, which is imported only when a device is opened."""

from evalcli.errors import InputError, ResourceError
from evalcli.kernels.backend import Backend
from evalcli.kernels.cuda.backend import CudaBackend
from evalcli.kernels.cuda.card import Card
from evalcli.kernels.cuda.programs import OPTIONS

_EXTRAS = "pip install 'evalcli[cuda13]', or 'evalcli[cuda12]' where nvidia-smi shows CUDA 12"


def open_device(index: int) -> Backend:
    """The back end for one GPU, or an error that says what is missing."""
    flag = f"--device cuda:{index}"
    try:
        import cupy
    except ImportError as error:
        raise InputError(f"{flag} needs CuPy ({_reason(error)}). Run {_EXTRAS}.") from None
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise InputError(
            f"{flag} found no GPU ({_reason(error)}). Install NVIDIA's driver, check that nvidia-smi lists "
            f"the card and that CUDA_VISIBLE_DEVICES does not hide it, and match CuPy to it: {_EXTRAS}."
        ) from None
    if index >= count:
        visible = ", ".join(f"cuda:{other}" for other in range(count)) or "none"
        raise InputError(f"{flag}: there is no such GPU. Visible: {visible}; see CUDA_VISIBLE_DEVICES.")

    try:
        backend = CudaBackend(Card(cupy, index))
    except RuntimeError as error:
        raise ResourceError(f"{flag} is busy or full ({_reason(error)}). Try another, or cpu.") from None
    try:
        with backend.card.device:
            cupy.RawKernel('extern "C" __global__ void ready() {}', "ready", options=OPTIONS).compile()
    except Exception as error:  # a missing library or header comes as many kinds of error
        raise InputError(
            f"{flag} cannot compile kernels ({_reason(error)}). Install a CUDA Toolkit that supports the "
            "card, or pip install 'cupy-cuda13x[ctk]' ('cupy-cuda12x[ctk]' for CUDA 12)."
        ) from None
    return backend


def _reason(error: Exception) -> str:
    """The first line with words in it: CuPy frames some messages with rules."""
    lines = (line.strip("= .") for line in str(error).splitlines())
    return next(filter(None, lines), type(error).__name__)
