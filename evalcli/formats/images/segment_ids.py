"""The PNGs of COCO's panoptic format, in which a pixel's segment id is R + 256 G + 65536 B."""

from typing import NamedTuple

import numpy as np

from evalcli.errors import InputError
from evalcli.formats.failures import damaged
from evalcli.formats.images import png
from evalcli.formats.images.masks import decode_png
from evalcli.formats.images.pillow import decoding
from evalcli.formats.location import Location
from evalcli.optional import load_native
from evalcli.ragged import Array


class SegmentIds(NamedTuple):
    pixels: Array  # (H, W)
    ids: Array | None = None  # the id that each value of a pixel stands for, if not itself


def read_segment_ids(path: Location) -> SegmentIds:
    """A palette counts by its colours, and a grey level is an id as it is. Alpha is dropped."""
    with path.open() as file:
        data, where = file.read(), str(path)
    if not data.startswith(png.SIGNATURE):
        raise InputError(f"{where} is not a PNG; expected one whose colours are segment ids.")
    with decoding(where):
        image = png.parse_png(data, where)
        if found := _natively(image, where):
            return found
        pixels = decode_png(image, where)
    if image.colour == png.PALETTE:
        palette = np.frombuffer(image.palette, np.uint8, len(image.palette) // 3 * 3).reshape(-1, 3)
        if pixels.max() >= len(palette):
            raise damaged(where, "a pixel lies beyond its palette")
        return SegmentIds(pixels, _ids(palette))
    return SegmentIds(
        pixels if pixels.ndim == 2 else pixels[..., 0] if pixels.shape[2] == 2 else _ids(pixels)
    )


def _natively(image: png.Png, where: str) -> SegmentIds | None:
    native = load_native("evalcli.formats.images._segment_ids")
    if native is None or image.interlaced or image.bits != 8 or image.colour not in (png.RGB, png.RGBA):
        return None
    rows, shape = image.inflate(where).reshape(image.height, -1), (image.height, image.width)
    if len(ids := native.indexed(rows, indices := np.empty(shape, np.uint8))):
        return SegmentIds(indices, ids)
    if not native.direct(rows, pixels := np.empty(shape, np.uint32)):
        raise damaged(where, "a row has an unknown filter")
    return SegmentIds(pixels)


def _ids(colours: Array) -> Array:
    ids = colours[..., 2].astype(np.uint32)
    for channel in (1, 0):
        ids <<= 8
        ids |= colours[..., channel]
    return ids
