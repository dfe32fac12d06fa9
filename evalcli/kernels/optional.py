"""Native modules that stand beside a Python version of the same thing."""

from importlib import import_module
from types import ModuleType

from evalcli.kernels import native_allowed


def load_native(name: str) -> ModuleType | None:
    """None if evalcli was installed without a compiler, or with EVALCLI_NATIVE=0."""
    try:
        return import_module(name) if native_allowed() else None
    except ImportError:
        return None
