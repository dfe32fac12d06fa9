"""NIfTI-1 and NIfTI-2 volumes, through nibabel, with their axes as it gives them: (i, j, k)."""

import gzip
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from evalcli import limits
from evalcli.errors import InputError
from evalcli.formats.failures import damaged
from evalcli.formats.images.pillow import decoding
from evalcli.formats.images.png import BEST_RATIO
from evalcli.formats.images.raster import Header, Raster, medical
from evalcli.formats.location import Location
from evalcli.ragged import Array

_MILLIMETRES = {1: 1e3, 3: 1e-3}  # by the code of the unit; any other is millimetres, or unset


def read_header(path: Location) -> tuple[int, Header]:
    """With the bytes that its values take."""
    with _opened(path) as (_, _, header):
        return math.prod(_shape(header)) * header.get_data_dtype().itemsize, _described(header)


def read_nifti(path: Location) -> Raster:
    with _opened(path) as (nibabel, stream, header):
        proxy = nibabel.arrayproxy.ArrayProxy(stream, header, mmap=False)
        values = np.asanyarray(proxy).reshape(_shape(header), order="F")
        stream.seek(0, io.SEEK_END)  # where gzip compares its checksum
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        is_scaled = header.get_data_dtype().kind in "iu" and values.dtype.kind == "f"
        return Raster(_unquantised(values, proxy.slope) if is_scaled else values, False, _described(header))


@contextmanager
def _opened(path: Location) -> Iterator[tuple[Any, Any, Any]]:
    """nibabel, the unpacked stream, and a header that claims no more than the file can hold."""
    nibabel = medical("nibabel", f"{path} is NIfTI")
    with path.open() as file, decoding(str(path)):
        packed = file.peek(2).startswith(b"\x1f\x8b")
        stream: Any = gzip.GzipFile(fileobj=file) if packed else file
        head = stream.read(540)
        if head[344:348] != b"n+1\0" and head[4:8] != b"n+2\0":
            raise InputError(f"{path} does not begin as a NIfTI file does, but with {head[:24]!r}.")
        kind = nibabel.Nifti2Header if head[4:8] == b"n+2\0" else nibabel.Nifti1Header
        header = kind(head[: kind.sizeof_hdr], check=False)  # its checks would mend a spacing in silence
        shape, dtype, start = header.get_data_shape(), header.get_data_dtype(), header.get_data_offset()
        if dtype.kind not in "iuf":
            raise InputError(f"{path} holds {header.get_value_label('datatype')}; expected real numbers.")
        if min(shape, default=0) < 1 or start < kind.single_vox_offset:
            raise damaged(path, f"its header gives the shape {shape}, from byte {start}")
        limits.check(count := math.prod(shape), limits.PIXELS_PER_IMAGE, "voxels", path)
        if (claimed := start + count * dtype.itemsize) > path.size() * (BEST_RATIO if packed else 1):
            raise damaged(path, f"its header claims {claimed:,} bytes, for the shape {shape}")
        yield nibabel, stream, header


def _shape(header: Any) -> tuple[int, ...]:
    """Without the unused axes beyond those of space."""
    shape = header.get_data_shape()
    return (*shape[:3], *(size for size in shape[3:] if size != 1))


def _described(header: Any) -> Header:
    scale = _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    spacing = tuple(abs(float(zoom)) * scale for zoom in header.get_zooms()[:3])
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1  # the standard reads 0 as 1
    header["pixdim"][1:4] = np.abs(header["pixdim"][1:4])
    return Header(spacing, "mm", header.get_best_affine()[:3] * scale, is_nifti=True)


def _unquantised(values: Array, slope: float) -> Array:
    """Writers stretch float labels over an integer type's range, so that 1 comes back as 1.00002."""
    whole = np.rint(values)
    return whole if abs(slope) < 0.5 and np.abs(values - whole).max() <= abs(slope) * 0.51 else values
