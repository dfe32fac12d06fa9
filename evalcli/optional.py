"""Native modules that stand beside a Python version of the same thing."""

import os
from importlib import import_module
from types import ModuleType


def load_native(name: str) -> ModuleType | None:
    """None if evalcli was installed without a compiler, or with EVALCLI_NATIVE=0."""
    try:
        return None if os.environ.get("EVALCLI_NATIVE") == "0" else import_module(name)
    except ImportError:
        return None
