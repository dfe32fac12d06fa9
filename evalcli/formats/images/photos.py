"""The images that a model looked at: their sizes, and small copies for a report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evalcli.formats.images import png
from evalcli.formats.images.pillow import decoding, open_image
from evalcli.formats.location import Location
from evalcli.ragged import Array

EXIF_ORIENTATION = 274
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "JPEG2000", "AVIF")  # none runs another program


def image_size(path: Location) -> tuple[int, int]:
    """The width and height as shown, which is how boxes are drawn on a photo taken sideways."""
    with path.open() as file, decoding(path.name):
        head = file.read(1 << 16)  # EXIF data can follow a colour profile
        if head.startswith(png.SIGNATURE + b"\0\0\0\rIHDR") and len(head) >= 24 and b"eXIf" not in head:
            return int.from_bytes(head[16:20]), int.from_bytes(head[20:24])
        return _shown_size(_open(file, path.name))


def thumbnail(path: Location, side: int, labelled: Sequence[float] | None) -> tuple[Any, tuple[int, int]]:
    """In RGB and at most `side` pixels each way, with its whole size.

    It is turned as EXIF says, unless only the stored pixels have the size that was `labelled`.
    """
    from PIL import ImageOps

    with path.open() as file, decoding(path.name):
        image = _open(file, path.name)
        size = _shown_size(image)
        if as_stored := size != image.size == tuple(labelled or ()):
            size = image.size
        image.draft("RGB", (side, side))
        image = image if as_stored else ImageOps.exif_transpose(image)
        if image.mode.startswith(("I", "F")):
            image = in_grey(np.asarray(image))
        image = image.convert("RGBA" if "transparency" in image.info else image.mode).convert("RGB")
        image.thumbnail((side, side))
        image.info.clear()  # a comment could hold anything
        return image, size


def in_grey(values: Array) -> Any:
    """An 8-bit image of values with more bits, of which few may be used. Outliers, such as metal, are cut."""
    from PIL import Image

    values = np.nan_to_num(np.asarray(values, np.float32), posinf=0, neginf=0)
    low, high = np.percentile(values, [0.5, 99.5])
    low, high = (low, high) if low < high else (values.min(), values.max())
    return Image.fromarray(
        (np.clip((values - low) / ((high - low) or 1), 0, 1) * 255).astype(np.uint8, order="C")
    )


def _open(file: Any, where: str) -> Any:
    from PIL import Image

    file.seek(0)
    Image.preinit()
    if not file.read(2).startswith(b"\xff\xd8"):  # loading the other plug-ins takes time
        Image.init()
    return open_image(file, where, tuple(name for name in _FORMATS if name in Image.OPEN))


def _shown_size(image: Any) -> tuple[int, int]:
    # Pillow turns a TIFF itself.
    sideways = image.format != "TIFF" and image.getexif().get(EXIF_ORIENTATION) in (5, 6, 7, 8)
    return (image.height, image.width) if sideways else (image.width, image.height)
