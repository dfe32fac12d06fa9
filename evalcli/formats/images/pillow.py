"""Opening images with Pillow, and its failures as errors that name the file."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from evalcli.errors import EvalError, InputError
from evalcli.formats.arrays.table import as_column
from evalcli.formats.failures import damaged, reading
from evalcli.ragged import Array

# Pillow warns of large images, which are expected, and of damaged tags, which raise if they matter.
warnings.filterwarnings("ignore", "(?i).*(exif|truncat|bomb|tag)", module=r"PIL\.(TiffImagePlugin|Image)$")


@contextmanager
def decoding(where: str) -> Iterator[None]:
    with reading(where):
        try:
            yield
        except (EvalError, MemoryError):
            raise
        except Exception as error:  # decoders raise whatever a bad header leads them to
            if isinstance(error, OSError) and error.filename is not None:
                raise
            raise damaged(where, error) from error


def open_image(file: Any, where: str, formats: tuple[str, ...]) -> Any:
    from PIL import Image, UnidentifiedImageError

    try:
        return Image.open(file, formats=formats)
    except UnidentifiedImageError as error:
        raise InputError(f"{where} is damaged, or not an image; expected {', '.join(formats)}.") from error
    except Image.DecompressionBombError as error:
        limit = f"in this format the limit is {2 * (Image.MAX_IMAGE_PIXELS or 0):,}"
        raise InputError(f"{where} has too many pixels; {limit}.") from error


def without_alpha(pixels: Array, bits: int) -> Array:
    """And without the stretching to 8 bits that Pillow gives."""
    if pixels.ndim == 3 and pixels[..., -1].max() != 1:  # a last band of 0 and 1 is a class, not opacity
        pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    if pixels.dtype == bool:
        return np.asarray(np.minimum(pixels.view(np.uint8), 1))
    return np.asarray(pixels >> (8 - bits) if bits < 8 else as_column(pixels))


def lossy(where: str) -> InputError:
    fault = "is compressed as JPEG, which blurs class ids into other ids along every edge"
    return InputError(f"{where} {fault}. Save the masks again as PNG, from their source.")
