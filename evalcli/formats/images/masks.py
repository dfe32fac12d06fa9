"""Masks as the numbers that their files store, never scaled or turned into colours."""

import io
from collections.abc import Collection
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from evalcli import limits
from evalcli.errors import InputError, examples
from evalcli.formats.arrays.npy import MAGIC, stored_arrays
from evalcli.formats.arrays.table import as_column
from evalcli.formats.failures import damaged
from evalcli.formats.images import png
from evalcli.formats.images.pillow import TIFF_SIGNATURES, decoding, open_image
from evalcli.formats.location import Location
from evalcli.ragged import Array

TIFF_BITS, TIFF_PHOTOMETRIC, TIFF_BANDS = 258, 262, 277


def read_mask(path: Location, member: str | None = None, colours: Collection[int] = ()) -> Array:
    """(H, W) values or palette indices, (H, W, 3) colours, or a NumPy file's array as it is.

    A PNG whose palette holds only distinct `colours` (0xRRGGBB) gives colours: optimisers reorder indices.
    """
    with path.open() as file:
        if (head := file.peek(8)).startswith((MAGIC, b"PK")):
            return _read_array(path, member, zipped=head.startswith(b"PK"))
        data = file.read()
    return decode_mask(data, str(path), colours)


def decode_mask(data: bytes, where: str, colours: Collection[int] = ()) -> Array:
    if not data:
        raise InputError(f"{where} is empty; expected an image.")
    if data.startswith(b"\xff\xd8\xff"):
        raise _lossy(where)
    with decoding(where):
        if not data.startswith(png.SIGNATURE):
            return _decode_other(data, where)
        image = png.parse_png(data, where)
        pixels = decode_png(image, where)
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


def _lossy(where: str) -> InputError:
    fault = "is compressed as JPEG, which blurs class ids into other ids along every edge"
    return InputError(f"{where} {fault}. Save the masks again as PNG, from their source.")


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
    return _raw(decode(replace(image, colour=png.GREY) if image.colour == png.PALETTE else image), image.bits)


def _decode_other(data: bytes, where: str) -> Array:
    if data.startswith(TIFF_SIGNATURES[:2]):  # Pillow would decode without the tags that were cut off
        order: Literal["little", "big"] = "little" if data.startswith(b"II") else "big"
        start = int.from_bytes(data[4:8], order)
        if start + 2 + 12 * int.from_bytes(data[start : start + 2], order) > len(data):
            raise damaged(where, "it ends too soon")
    if data.startswith(b"BM") and data[28:30] in (b"\4\0", b"\x08\0") and data[14] >= 40:
        # Pillow takes a grey palette to say how many bits a pixel has, so its first colour is made blue.
        data = data[: 14 + data[14]] + b"\1\0\0" + data[17 + data[14] :]
    image = open_image(io.BytesIO(data), where, ("PNG", "TIFF", "BMP", "GIF"))
    if getattr(image, "is_animated", False):
        raise InputError(f"{where} holds several frames; expected one mask a file. Save a volume as .npy.")
    if "jpeg" in str(image.info.get("compression")):
        raise _lossy(where)
    if image.format == "GIF":  # writers drop unused entries from its palette, and renumber the rest
        colours = np.asarray(image.convert("RGB"))
        return colours[..., 0] if (colours == colours[..., :1]).all() else colours
    tags = getattr(image, "tag_v2", {})
    bits = max(tags.get(TIFF_BITS, (8,)))
    if image.mode in ("CMYK", "YCbCr", "LAB") or (image.mode.startswith("RGB") and bits != 8):
        raise InputError(f"{where} is {bits}-bit {image.mode}; expected grey, a palette or 8-bit RGB.")
    if (bands := tags.get(TIFF_BANDS, 1)) > len(image.getbands()):  # Pillow would drop the others
        raise InputError(f"{where} has {bands} bands; expected one class a pixel. Save bands as .npy.")
    pixels = np.asarray(image)
    if tags.get(TIFF_PHOTOMETRIC) == 0 and image.mode in ("1", "L"):  # Pillow inverts "white is zero"
        pixels = ~pixels
    return _raw(pixels, bits if image.mode == "L" else 8)


def _raw(pixels: Array, bits: int) -> Array:
    """Without the alpha channel and the stretching to 8 bits that Pillow gives."""
    if pixels.ndim == 3 and pixels[..., -1].max() != 1:  # a last band of 0 and 1 is a class, not opacity
        pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    if pixels.dtype == bool:
        return np.asarray(np.minimum(pixels.view(np.uint8), 1))
    return np.asarray(pixels >> (8 - bits) if bits < 8 else as_column(pixels))
