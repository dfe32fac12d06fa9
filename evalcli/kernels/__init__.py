"""Arrays in, arrays out. The four operators have three back ends, which agree to the bit."""

import re
from functools import cache
from typing import cast

from evalcli.errors import InputError
from evalcli.kernels.backend import Backend
from evalcli.optional import load_native


@cache
def select(device: str = "cpu") -> Backend:
    """The back end for `cpu`, `cuda`, `cuda:N` or `auto`."""
    if device == "cpu":
        return _cpu()
    check_device(device)
    from evalcli.kernels.cuda import open_device

    try:
        return open_device(int(device.partition(":")[2] or 0))
    except InputError:
        if device == "auto":
            return _cpu()
        raise


def check_device(device: str) -> None:
    if not re.fullmatch(r"cpu|auto|cuda(:[0-9]{1,4})?", device):
        raise InputError(f"--device is {device!r}; expected cpu, cuda, cuda:N or auto.")


def _cpu() -> Backend:
    if native := load_native("evalcli.kernels.native"):
        return cast(Backend, native.NativeBackend())
    from evalcli.kernels.numpy import NumpyBackend

    return NumpyBackend()
