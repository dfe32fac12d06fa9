"""Opening images with Pillow, and its failures as errors that name the file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from evalcli.errors import EvalError, InputError
from evalcli.formats.failures import damaged, reading

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# Pillow warns of large images, which are expected, and of damaged tags, which raise if they matter.
warnings.filterwarnings("ignore", "(?i).*(exif|truncat|bomb|tag)", module=r"PIL\.(TiffImagePlugin|Image)$")


@contextmanager
def decoding(where: str) -> Iterator[None]:
    with reading(where):
        try:
            yield
        except (EvalError, MemoryError):
            raise
        except Exception as error:  # Pillow's plug-ins raise whatever a bad header leads them to
            if isinstance(error, OSError) and error.filename is not None:
                raise
            raise damaged(where, error) from error


def open_image(file: Any, where: str, formats: tuple[str, ...]) -> Any:
    from PIL import Image, UnidentifiedImageError

    try:
        return Image.open(file, formats=formats)
    except UnidentifiedImageError as error:
        file.seek(0)
        if file.read(4) in TIFF_SIGNATURES:
            fault = "is a damaged TIFF, or has 64-bit or several samples a pixel"
            raise InputError(f"{where} {fault}. Save masks with 8, 16 or 32 bits.") from error
        raise InputError(f"{where} is damaged, or not an image; expected {', '.join(formats)}.") from error
    except Image.DecompressionBombError as error:
        limit = f"outside PNG and .npy the limit is {2 * (Image.MAX_IMAGE_PIXELS or 0):,}"
        raise InputError(f"{where} has too many pixels; {limit}.") from error
