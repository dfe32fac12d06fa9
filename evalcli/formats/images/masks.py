"""Masks as the numbers that their files store, never scaled or turned into colours."""

import io
from collections.abc import Collection
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalcli import limits
from evalcli.errors import InputError, examples
from evalcli.formats.arrays.npy import MAGIC, stored_arrays
from evalcli.formats.arrays.table import as_column
from evalcli.formats.images import png
from evalcli.formats.images.pillow import decoding, lossy, open_image, without_alpha
from evalcli.formats.images.raster import Raster
from evalcli.formats.location import Location
from evalcli.formats.registry import NIFTI, TIFF_SIGNATURES
from evalcli.ragged import Array


def read_raster(path: Location, member: str | None = None, colours: Collection[int] = ()) -> Raster:
    """(H, W) values or palette indices, (H, W, 3) colours, a volume, or a NumPy file's array as it is.

    A PNG whose palette holds only distinct `colours` (0xRRGGBB) gives colours: optimisers reorder indices.
    """
    if path.ending == NIFTI:
        from evalcli.formats.images.nifti import read_nifti

        return read_nifti(path)
    with path.open() as file:
        if (head := file.peek(8)).startswith((MAGIC, b"PK")):
            return Raster(_read_array(path, member, zipped=head.startswith(b"PK")))
        data = file.read()
    return decode_raster(data, str(path), colours)


def decode_raster(data: bytes, where: str, colours: Collection[int] = ()) -> Raster:
    if not data:
        raise InputError(f"{where} is empty; expected an image.")
    if data.startswith(b"\xff\xd8\xff"):
        raise lossy(where)
    with decoding(where):
        if data.startswith(TIFF_SIGNATURES):
            from evalcli.formats.images.tiff import decode_tiff

            return decode_tiff(data, where)
        is_png = data.startswith(png.SIGNATURE)
        pixels = _indices_or_colours(data, where, colours) if is_png else _decode_other(data, where)
    return Raster(pixels, bands=pixels.ndim == 3)


def _indices_or_colours(data: bytes, where: str, colours: Collection[int]) -> Array:
    pixels = decode_png(image := png.parse_png(data, where), where)
    palette = image.palette[: len(image.palette) // 3 * 3] if colours else b""
    listed = [int.from_bytes(palette[at : at + 3]) for at in range(0, len(palette), 3)]
    if listed and len(set(listed).intersection(colours)) == len(listed) > pixels.max():
        return np.asarray(np.frombuffer(palette, np.uint8).reshape(-1, 3)[pixels])
    return pixels


def _read_array(path: Location, member: str | None, zipped: bool) -> Array:
    if zipped:
        from evalcli.formats.arrays.archives import zipped_arrays

        named = zipped_arrays(path)
        arrays: list[Any] = [array for array in named.values() if array.shape] or list(named.values())
        if member is not None:
            arrays = [named[member]] if member in named else []
        if len(arrays) != 1:
            wanted = "one mask" if member is None else repr(member)
            raise InputError(f"{path} holds the arrays {examples(named)}; expected {wanted} in each file.")
    else:
        arrays = stored_arrays(path)
        if len(arrays) > 1:
            raise InputError(f"{path} holds {len(arrays):,} arrays; expected one mask in each file.")
    (array,) = arrays
    if array.dtype.kind not in "biuf":
        raise InputError(f"{path} holds {array.dtype}; expected numbers.")
    limits.check(array.nbytes // array.dtype.itemsize, limits.PIXELS_PER_IMAGE, "values", path)
    return np.asarray(as_column(array.whole()))


def decode_png(image: png.Png, where: str) -> Array:
    if (pixels := image.fast_pixels(image.inflate(where), where)) is not None:
        return pixels
    from PIL.PngImagePlugin import PngImageFile

    def decode(image: png.Png) -> Array:
        return np.asarray(PngImageFile(io.BytesIO(image.encode())))

    if image.bits == 16 and image.colour == png.GREY_ALPHA:  # of which Pillow keeps the high bytes alone
        return decode(replace(image, bits=8, colour=png.RGBA)).view(">u2")[..., 0].astype(np.uint16)
    if image.bits == 16 and image.colour != png.GREY:
        raise InputError(f"{where} has 16-bit colours; expected grey, a palette or 8-bit colours.")
    # Indices are stored as grey levels are.
    pixels = decode(replace(image, colour=png.GREY) if image.colour == png.PALETTE else image)
    return without_alpha(pixels, image.bits)


def _decode_other(data: bytes, where: str) -> Array:
    if data.startswith(b"BM") and data[28:30] in (b"\4\0", b"\x08\0") and data[14] >= 40:
        # Pillow takes a grey palette to say how many bits a pixel has, so its first colour is made blue.
        data = data[: 14 + data[14]] + b"\1\0\0" + data[17 + data[14] :]
    image = open_image(io.BytesIO(data), where, ("PNG", "TIFF", "BMP", "GIF"))
    if getattr(image, "is_animated", False):
        raise InputError(f"{where} holds several frames; expected one mask a file. Save a volume as .npy.")
    if image.format == "GIF":  # writers drop unused entries from its palette, and renumber the rest
        colours = np.asarray(image.convert("RGB"))
        return colours[..., 0] if (colours == colours[..., :1]).all() else colours
    return without_alpha(np.asarray(image), 8)
