"""The checked contents of a PNG, and a fast way to the pixels of the usual mask."""

import struct
import zlib

import deflate
import numpy as np
from msgspec import Struct

from evalcli import limits
from evalcli.errors import InputError
from evalcli.formats.failures import damaged
from evalcli.optional import load_native
from evalcli.ragged import Array

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNELS = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
PASSES = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))
BEST_RATIO = 1032  # that deflate can reach
HEADER = struct.Struct(">IIBBxxB")


class Png(Struct, frozen=True):
    width: int
    height: int
    bits: int
    colour: int
    interlaced: int
    compressed: bytes
    palette: bytes  # red, green and blue for each index

    def inflate(self, where: str) -> Array:
        """The filtered rows. Pillow would leave missing ones black and say nothing."""
        size = 0
        for left, top, across, down in PASSES if self.interlaced else [(0, 0, 1, 1)]:
            if width := len(range(left, self.width, across)):
                row = 1 + (width * self.bits * CHANNELS[self.colour] + 7) // 8
                size += row * len(range(top, self.height, down))
        possible = size <= BEST_RATIO * len(self.compressed)
        try:
            rows = deflate.zlib_decompress(self.compressed, size) if possible else b""
        except deflate.DeflateError as error:
            raise damaged(where, "its pixels do not decompress") from error
        if len(rows) != size:
            raise damaged(where, f"it holds fewer pixels than its {self.width} x {self.height}")
        return np.frombuffer(rows, np.uint8)

    def fast_pixels(self, rows: Array, where: str) -> Array | None:
        """(H, W) values, if the image has one byte a pixel and the native module is there."""
        native = load_native("evalcli.formats.images._unfilter")
        if native is None or self.interlaced or self.bits != 8 or CHANNELS[self.colour] != 1:
            return None
        pixels = np.empty((self.height, self.width), np.uint8)
        if not native.unfilter(rows.reshape(self.height, -1), pixels):
            raise damaged(where, "a row has an unknown filter")
        return pixels

    def encode(self) -> bytes:
        """The image alone, without the metadata that a decoder could trip over."""
        header = HEADER.pack(self.width, self.height, self.bits, self.colour, self.interlaced)
        chunks = (b"IHDR" + header, b"IDAT" + self.compressed, b"IEND")
        framed = ((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks)
        return SIGNATURE + b"".join(framed)


def parse_png(data: bytes, where: str) -> Png:
    view, position = memoryview(data), len(SIGNATURE)
    parts = []
    kind = palette = b""
    while kind != b"IEND":
        end = position + 8 + int.from_bytes(view[position : position + 4])
        if end + 4 > len(data):
            raise damaged(where, "it ends too soon")
        kind = data[position + 4 : position + 8]
        if zlib.crc32(view[position + 4 : end]) != int.from_bytes(view[end : end + 4]):
            raise damaged(where, f"the checksum of the chunk at byte {position:,} is wrong")
        if kind == b"IDAT":
            parts.append(view[position + 8 : end])
        elif kind == b"PLTE":
            palette = data[position + 8 : end]
        elif kind == b"acTL" and int.from_bytes(view[position + 8 : position + 12]) > 1:
            raise InputError(f"{where} is animated; expected one mask in each file.")
        position = end + 4
    if data[8:16] != b"\0\0\0\rIHDR":
        raise damaged(where, "it has no header")
    width, height, bits, colour, interlaced = HEADER.unpack_from(data, 16)
    depths = {GREY: (1, 2, 4, 8, 16), PALETTE: (1, 2, 4, 8)}.get(colour, (8, 16))
    if not width or not height or colour not in CHANNELS or bits not in depths or interlaced > 1:
        raise damaged(where, "its header is not valid")
    limits.check(width * height, limits.PIXELS_PER_IMAGE, "pixels", where)
    palette = palette if colour == PALETTE else b""
    return Png(width, height, bits, colour, interlaced, b"".join(parts), palette)
