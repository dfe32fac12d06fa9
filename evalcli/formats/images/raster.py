"""A decoded mask, with what its file says of where the pixels lie."""

from importlib import import_module
from typing import Any, NamedTuple

from evalcli.errors import InputError
from evalcli.ragged import Array


class Header(NamedTuple):
    spacing: tuple[float, ...] = ()  # along the spatial axes, in the array's order
    unit: str = "pixels"
    affine: Array | None = None  # from indices to the world
    nodata: float | None = None
    is_nifti: bool = False  # then the first axis is the fastest, and the last the slices
    is_stack: bool = False  # of a TIFF's pages


class Raster(NamedTuple):
    values: Array
    bands: bool = False  # whether the last axis holds colours or bands
    header: Header = Header()
    with_alpha: Array | None = None  # of a TIFF, whose writers take any fourth byte for opacity


def medical(module: str, need: str) -> Any:
    """A library of the extra. `need` begins the message that it is missing."""
    try:
        return import_module(module)
    except ImportError:
        message = f"{need}, which needs {module}. Install evalcli with its extra: evalcli[medical]."
        raise InputError(message) from None
