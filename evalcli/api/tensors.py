"""Tensors on a GPU, given to a job that may run on the CPU."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct, structs

from evalcli.columns import to_host
from evalcli.kernels.backend import Backend
from evalcli.tasks import task_type

S = TypeVar("S", bound=Struct)

_CUDA = 2  # DLPack's device type


def reads_on_card(command: str, backend: Backend) -> bool:
    """Whether the command's tensors can stay where they are."""
    return backend.on_gpu and task_type(command).has_gpu_kernels


def with_host_arrays(settings: S) -> S:
    """The settings, with copies in place of any tensors on a GPU."""
    return structs.replace(settings, **{key: on_host(each) for key, each in structs.asdict(settings).items()})


def on_host(value: Any) -> Any:
    """An array, or lists and mappings of them, likewise."""
    if not _holds_tensors(value):
        return value
    if isinstance(value, Mapping):
        return {key: on_host(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(on_host, value))
    return value.cpu() if hasattr(value, "cpu") else np.asarray(to_host(value))


def _holds_tensors(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_holds_tensors, value.values()))
    if isinstance(value, list | tuple):
        return bool(value) and _holds_tensors(value[0])
    try:
        return bool(value.__dlpack_device__()[0] == _CUDA)
    except (AttributeError, TypeError):
        return False
