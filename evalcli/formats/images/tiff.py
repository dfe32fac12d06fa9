"""TIFF: one plain page through Pillow, and stacks, bands, overviews and wide values through tifffile."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, Literal

import numpy as np

from evalcli import limits
from evalcli.errors import InputError
from evalcli.formats.arrays.table import Allocate, ArrayTable, Held, Member, as_column
from evalcli.formats.failures import damaged
from evalcli.formats.images import tiff_tags as tag
from evalcli.formats.images.pillow import decoding, lossy, without_alpha
from evalcli.formats.images.raster import Header, Raster, medical
from evalcli.formats.location import Location
from evalcli.formats.table import ARRAY, Request
from evalcli.ragged import Array

_JPEG = (6, 7, 33007, 34892)
_NEWER = (34925, 50000, 50001)  # LZMA, zstd and WebP
_RGB = 2
_MOST_EXPANSION = 1 << 15  # by which zstd packs zeros


def read_header(path: Location) -> tuple[int, Header]:
    """With about the bytes that its values take."""
    with path.open() as file, decoding(where := str(path)):
        if image := _plain(file, where):
            return 2 * math.prod(image.size), tag.described(image.tag_v2, 2)
        with _scientific(file, where) as stack:
            return math.prod(stack.shape) * stack.page.dtype.itemsize, stack.header


def decode_tiff(data: bytes, where: str) -> Raster:
    if image := _plain(io.BytesIO(data), where):
        # Which of the newer compressions it has depends on its build.
        with suppress(*[OSError] * (image.tag_v2.get(tag.COMPRESSION) in _NEWER)):
            return _from_pillow(image)
    with _scientific(io.BytesIO(data), where) as stack:
        return stack.whole()


def _plain(file: IO[bytes], where: str) -> Any:
    """Pillow's image, if it reads the file rightly."""
    from PIL import Image, UnidentifiedImageError

    size, _, head = file.seek(0, io.SEEK_END), file.seek(0), file.read(8)
    order: Literal["little", "big"] = "little" if head.startswith(b"II") else "big"
    if b"+" in head[2:4] and order == "big":  # BigTIFF, which it knows in one order only
        return None
    if b"*" in head[2:4]:  # it would decode without the tags that were cut off
        start = file.seek(int.from_bytes(head[4:], order))
        if start + 2 + 12 * int.from_bytes(file.read(2), order) > size:
            raise damaged(where, "it ends too soon")
    file.seek(0)
    try:
        image: Any = Image.open(file, formats=["TIFF"])
    except (UnidentifiedImageError, Image.DecompressionBombError):
        return None
    tags, bits = image.tag_v2, max(image.tag_v2.get(tag.BITS, (8,)))
    if tags.get(tag.COMPRESSION) in _JPEG:
        raise lossy(where)
    if image.mode in ("CMYK", "YCbCr", "LAB"):
        raise InputError(f"{where} is {bits}-bit {image.mode}; expected grey, a palette, RGB or bands.")
    swapped = order == "big" and image.mode in ("I", "F") and tags.get(tag.COMPRESSION, 1) != 1
    narrowed = tags.get(tag.BANDS, 1) > len(image.getbands()) or (image.mode.startswith("RGB") and bits != 8)
    sparse = 0 in (*tags.get(tag.STRIP_BYTES, ()), *tags.get(tag.TILE_BYTES, ()))
    return None if image.is_animated or tag.hides_planes(tags) or swapped or narrowed or sparse else image


def _from_pillow(image: Any) -> Raster:
    tags, header = dict(image.tag_v2), tag.described(image.tag_v2, 2)
    pixels, bits = np.asarray(image), max(tags.get(tag.BITS, (8,)))
    if tags.get(tag.PHOTOMETRIC) == 0 and image.mode in ("1", "L"):  # it inverts "white is zero"
        pixels = ~pixels
    signed = tags.get(tag.SAMPLE_FORMAT, (1,))[0] == 2
    if (image.mode, bits, signed) in (("L", 8, True), ("I", 32, False)):  # it has one type of each width
        pixels = pixels.view(np.int8 if signed else np.uint32)
    shown = without_alpha(pixels, bits if image.mode == "L" else 8)
    return Raster(shown, shown.ndim == 3, header, pixels if shown.shape != pixels.shape else None)


class _Stack:
    """A file's planes at full size. Overviews and masks of transparency are left out."""

    def __init__(self, tiff: Any, where: str) -> None:
        self.where, self.size = where, tiff.filehandle.size
        self.series = [
            each for each in tiff.series if not (each.keyframe.is_reduced or each.keyframe.is_mask)
        ]
        if not self.series:
            raise damaged(where, "it holds no image")
        first, kinds = self.series[0], {(each.shape, each.dtype) for each in self.series}
        self.page = page = first.keyframe
        if len(kinds) > 1:
            shapes = " and ".join(sorted(f"{dtype} of {shape}" for shape, dtype in kinds)[:2])
            raise InputError(f"{where} holds {shapes}; expected pages of one size and type.")
        if page.compression in _JPEG:
            raise lossy(where)
        if first.dtype.kind not in "biuf":
            raise InputError(f"{where} holds {first.dtype}; expected real numbers.")
        tags = {each.code: each.value for each in page.tags.values()}
        if tags.get(tag.ORIENTATION, 1) != 1:
            raise InputError(f"{where} is to be turned or flipped for display. Save it as it is to be seen.")
        self.bands: bool = page.samplesperpixel > 1
        self.stored = (len(self.series) * math.prod(first.shape) // page.size, *page.shape)  # by page
        leading = [size for size in first.shape[: max(first.ndim - page.ndim, 0)] if size != 1]
        leading = [len(self.series)] * (len(self.series) > 1) + leading
        if math.prod(leading) != self.stored[0]:
            leading = [self.stored[0]]
        plane = [size for size, axis in zip(page.shape, page.axes, strict=True) if axis != "S"]
        self.shape = (*leading, *plane, *[page.samplesperpixel] * self.bands)
        self.axes = len(leading) + len(plane)
        self.header = tag.described(tags, min(self.axes, 3))._replace(is_stack=self.axes > 2)
        tiff.filehandle.seek(tiff.pages.next_page_offset)  # 0, unless tifffile gave up on the next page
        if tiff.filehandle.read(4) != bytes(4) or tag.planes(tags) > math.prod(self.shape) // math.prod(
            plane[-2:]
        ):
            raise damaged(where, "some of its pages are missing")
        self.pages = [each for series in self.series for each in series.pages]
        for each in self.pages:
            self._check(each)

    def _check(self, page: Any) -> None:
        """tifffile fills what is missing with zeros."""
        if page is None:
            raise damaged(self.where, "a plane that it lists is not in it")
        ends = np.add(page.dataoffsets, page.databytecounts)
        if len(ends) < math.prod(self.page.chunked) or ends.max() > self.size:
            raise damaged(self.where, f"it is too short for the shape {self.shape}")

    def allow(self, count: int) -> None:
        """Refuse so many values, unless the limit and the file's size leave room for them."""
        limits.check(count, limits.PIXELS_PER_IMAGE, "values", self.where)
        packing = 1 if self.page.compression == 1 and all(self.page.databytecounts) else _MOST_EXPANSION
        if count * self.page.bitspersample // 8 > max(packing * self.size, limits.EXPANDED_VALUES):
            raise damaged(self.where, f"it is too short for the shape {self.shape}")

    def whole(self) -> Raster:
        self.allow(math.prod(self.shape))
        parts = [each.asarray(maxworkers=1) for each in self.series]
        values = _bands_last(np.reshape(parts if parts[1:] else parts[0], self.stored), self.page)
        values = values.reshape(self.shape)
        is_opaque = self.page.photometric == _RGB and self.shape[-1] == 4 and (values[..., -1] == 255).all()
        return Raster(values[..., :3] if is_opaque else values, self.bands, self.header)


def _bands_last(pages: Array, page: Any) -> Array:
    pixels: Array = as_column(np.moveaxis(pages, 1, -1) if page.axes[0] == "S" else pages)
    return pixels.view(np.uint8) if pixels.dtype == bool else pixels


@contextmanager
def _scientific(file: IO[bytes], where: str) -> Iterator[_Stack]:
    with _tifffile(file, where) as tiff:
        yield _Stack(tiff, where)


def _tifffile(file: IO[bytes], where: str) -> Any:
    need = f"{where} is a TIFF of several pages or bands, of wide or big-endian values, sparse or very large"
    tifffile, _ = (medical(module, need) for module in ("tifffile", "imagecodecs"))
    file.seek(0)
    return tifffile.TiffFile(file, _multifile=False)


class _Pages(Member):
    """A row for each page, read when it is asked for."""

    def __init__(self, path: Location, stack: _Stack) -> None:
        stack.allow(math.prod(stack.shape[1:]))
        self.path, self.offsets = path, [page.offset for page in stack.pages]
        self.rows, self.shape, self.dtype = stack.shape[0], stack.shape[1:], stack.page.dtype
        self.nbytes = math.prod(stack.shape) * self.dtype.itemsize

    def read(self, start: int, stop: int, allocate: Allocate) -> Array:
        from tifffile import TiffPage

        planes = []
        with self.path.open() as file, decoding(where := str(self.path)), _tifffile(file, where) as tiff:
            for row in range(start, stop):
                tiff.filehandle.seek(self.offsets[row])
                planes.append((page := TiffPage(tiff, row)).asarray(maxworkers=1))
            return _bands_last(np.stack(planes), page)


def open_pages(path: Location, request: Request) -> ArrayTable:
    """As an array with a row for each page."""
    with path.open() as file, decoding(where := str(path)), _scientific(file, where) as stack:
        if (
            stack.axes == 3
            and len(stack.pages) == stack.shape[0]
            and all(page.offset for page in stack.pages)
        ):
            member: Member = _Pages(path, stack)
        else:
            member = Held(stack.whole().values if stack.axes > 2 else stack.whole().values[None])
    return ArrayTable(where, "TIFF", {ARRAY: member}, [path])
