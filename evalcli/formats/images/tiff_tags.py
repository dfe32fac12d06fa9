"""What ImageJ, OME and GeoTIFF say of an image in a TIFF's tags."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from evalcli.formats.images.raster import Header
from evalcli.ragged import Array

Tags: TypeAlias = Mapping[int, Any]  # as Pillow or tifffile gives them

BITS, COMPRESSION, PHOTOMETRIC, DESCRIPTION, BANDS, SAMPLE_FORMAT = 258, 259, 262, 270, 277, 339
STRIP_BYTES, TILE_BYTES = 279, 325
ORIENTATION, X_RESOLUTION, Y_RESOLUTION, DEPTH = 274, 282, 283, 32997
_PIXEL_SCALE, _TIE_POINTS, _TRANSFORM, _GEO_KEYS, _NODATA = 33550, 33922, 34264, 34735, 42113
_MODEL, _RASTER, _LINEAR_UNIT = 1024, 1025, 3076  # GeoTIFF's keys
_MICRONS = ("micron", "microns", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m", "\\u00b5m", "\xe2\xb5m")


def planes(tags: Tags) -> int:
    """How many ImageJ says that there are; 1 for other writers."""
    return int(_imagej(str(tags.get(DESCRIPTION, ""))).get("images", 1))


def hides_planes(tags: Tags) -> bool:
    """Whether one page stands for several planes, as in ImageJ's large stacks."""
    is_truncated = '"truncated": true' in str(tags.get(DESCRIPTION, ""))
    return planes(tags) > 1 or is_truncated or bool(tags.get(DEPTH, 1) > 1)


def described(tags: Tags, axes: int) -> Header:
    """For an image of 2 or 3 spatial `axes`. A resolution for printing is no spacing."""
    header, description = Header(), str(tags.get(DESCRIPTION, ""))
    with suppress(ValueError, TypeError, LookupError, ZeroDivisionError):  # the pixels are sound without
        if _TRANSFORM in tags or _PIXEL_SCALE in tags:
            header = _georeference(tags)
        elif "PhysicalSizeX" in description:
            sizes = dict(re.findall(r'PhysicalSize([XYZ](?:Unit)?)="([^"]*)"', description))
            names = "ZYX"[-axes:]
            (unit,) = {_unit(sizes.get(f"{name}Unit", "um")) for name in names}
            header = Header(tuple(float(sizes[name]) for name in names), unit)
        elif (unit := _unit((own := _imagej(description)).get("unit", "pixel"))) not in ("pixel", "pixels"):
            plane = (1 / _number(tags[code]) for code in (Y_RESOLUTION, X_RESOLUTION))
            if {_unit(own.get(key, unit)) for key in ("yunit", "zunit")} == {unit}:
                header = Header((abs(float(own.get("spacing", 1))), *plane)[-axes:], unit)
    with suppress(ValueError, KeyError):
        header = header._replace(nodata=float(tags[_NODATA]))
    return header


def _imagej(description: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^(\w+)=(.*)$", description)) if description.startswith("ImageJ=") else {}


def _unit(name: str) -> str:
    return "um" if (name := name.strip().lower()) in _MICRONS else name


def _number(rational: Any) -> float:
    return float(rational[0] / rational[1] if isinstance(rational, tuple) else rational)


def _georeference(tags: Tags) -> Header:
    """Degrees are no spacing: those of longitude shrink toward the poles."""
    keys = {row[0]: row[3] for row in np.reshape(tags.get(_GEO_KEYS, ()), (-1, 4))[1:].tolist()}
    affine: Array
    if _TRANSFORM in tags:
        affine = np.reshape(tags[_TRANSFORM], (4, 4))[:2, [0, 1, 3]].astype(float)
    else:
        (width, height), (column, row, _, x, y) = tags[_PIXEL_SCALE][:2], tags[_TIE_POINTS][:5]
        affine = np.array([[width, 0, x - column * width], [0, -height, y + row * height]], float)
    if keys.get(_RASTER) == 2:  # the tie is to a pixel's centre, not its corner
        affine[:, 2] -= affine[:, :2].sum(axis=1) / 2
    if np.array_equal(abs(affine), np.eye(2, 3)):  # what writers put where there is no georeference
        return Header()
    if keys.get(_MODEL) != 1:
        return Header(affine=affine)
    unit = "m" if keys.get(_LINEAR_UNIT) == 9001 else "map units"
    return Header(tuple(np.hypot(*affine[:, 1::-1]).tolist()), unit, affine)
