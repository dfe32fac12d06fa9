import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from evalcli.errors import InputError
from evalcli.formats.images.masks import decode_raster, read_raster
from evalcli.formats.images.photos import image_size
from evalcli.formats.location import Location
from tests.damage import damaged_copies

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]


def decode_mask(*arguments):
    return decode_raster(*arguments).values


def mask(values, channels=(), height=11, width=70):
    """Long runs, broken by noise."""
    rng = np.random.default_rng(0)
    pixels = rng.integers(values, size=(height // 4 + 1, 2, *channels)).repeat(4, 0).repeat(width, 1)
    pixels = pixels[:height, width // 3 : width // 3 + width]
    return np.where(rng.random(pixels.shape) < 0.02, values - 1, pixels)


def filtered(pixels, bits, filters):
    """Rows as the PNG specification stores them."""
    samples = pixels.reshape(len(pixels), -1, 1) >> np.arange(bits)[::-1] & 1
    rows = np.packbits(samples.reshape(len(pixels), -1).astype(np.uint8), axis=1).astype(int)
    step = max(1, bits * pixels[0, 0].size // 8)
    padded = np.pad(rows, [(1, 0), (step, 0)])
    left, up, corner = padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]
    near = np.stack([left, up, corner])
    paeth = np.choose(np.abs(left + up - corner - near).argmin(axis=0), near)
    guesses = [0 * rows, left, up, (left + up) // 2, paeth]
    kinds = np.resize(filters, len(rows))
    return b"".join(bytes([kind, *(rows[y] - guesses[kind % 5][y]) % 256]) for y, kind in enumerate(kinds))


def chunks(*named):
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in named
    )


def png(pixels, bits=8, colour=GREY, interlaced=False, filters=(4, 0, 1, 2, 3), size=None, palette=None):
    passes = [pixels[y::down, x::across] for y, x, down, across in ADAM7] if interlaced else [pixels]
    data = zlib.compress(b"".join(filtered(part, bits, filters) for part in passes if part.size))
    header = struct.pack(">IIBBBBB", *(size or pixels.shape[1::-1]), bits, colour, 0, 0, interlaced)
    colours = [b"PLTE" + (palette or bytes(range(255, 207, -1)))] * (colour == PALETTE)
    return chunks(b"IHDR" + header, *colours, b"IDAT" + data[:9], b"IDAT" + data[9:], b"IEND")


def saved(pixels, format, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


@pytest.fixture(params=["1", "0"], ids=["native", "pillow"])
def either_decoder(request, monkeypatch):
    monkeypatch.setenv("EVALCLI_NATIVE", request.param)


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("colour", "bits"), [(GREY, 16), *((kind, bits) for kind in (GREY, PALETTE) for bits in (1, 2, 4, 8))]
)
def test_png_values_are_neither_scaled_nor_coloured(colour, bits, interlaced):
    for pixels in (mask(1 << bits), mask(1 << bits, height=1, width=3)):
        assert decode_mask(png(pixels, bits, colour, interlaced), "a").tolist() == pixels.tolist()


@pytest.mark.parametrize("filters", [*range(5), (4, 1, 4, 3, 4, 2)])
def test_every_row_filter(either_decoder, filters):
    for pixels in (mask(256), mask(2, height=40), mask(3, width=16)):
        assert decode_mask(png(pixels, filters=filters), "a").tolist() == pixels.tolist()


@pytest.mark.parametrize(
    ("colour", "bits", "channels", "kept"),
    [(RGB, 8, 3, slice(3)), (RGBA, 8, 4, slice(3)), (GREY_ALPHA, 8, 2, 0), (GREY_ALPHA, 16, 2, 0)],
)
def test_alpha_is_dropped(colour, bits, channels, kept):
    pixels = mask(1 << bits, [channels])
    assert decode_mask(png(pixels, bits, colour), "a").tolist() == pixels[..., kept].tolist()


@pytest.mark.parametrize(
    ("palette", "expected"),
    [("ff0000 000000", [[[0, 0, 0], [255, 0, 0]]]), ("ff0000 00ff00", [[1, 0]]), ("000000 000000", [[1, 0]])],
)
def test_a_palette_of_distinct_known_colours_outranks_its_indices(palette, expected):
    data = png(np.array([[1, 0]]), 1, PALETTE, palette=bytes.fromhex(palette))
    assert decode_mask(data, "a", {0, 0xFF0000}).tolist() == expected


@pytest.mark.parametrize("compression", [None, "tiff_lzw", "tiff_adobe_deflate", "packbits"])
@pytest.mark.parametrize(
    ("dtype", "values"), [("?", 2), ("u1", 256), ("u2", 65536), ("i4", 1 << 20), ("f4", 9)]
)
def test_tiff(compression, dtype, values):
    pixels = mask(values)
    assert (
        decode_mask(saved(pixels.astype(dtype), "TIFF", compression=compression), "a").tolist()
        == pixels.tolist()
    )


def tiff(bits, photometric, data, order="<"):
    """One row of two pixels."""
    tags = {256: 2, 257: 1, 258: bits, 259: 1, 262: photometric, 273: 8, 277: 1, 278: 1, 279: len(data)}
    entries = b"".join(struct.pack(order + "HHIHxx", tag, 3, 1, value) for tag, value in tags.items())
    start = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 24) + data.ljust(16, b"\0")
    return start + struct.pack(order + "H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize(
    "data", [tiff(4, 1, b"\x12"), tiff(8, 0, b"\1\2"), tiff(2, 0, b"\x60"), tiff(16, 1, b"\0\1\0\2", ">")]
)
def test_tiff_values_are_neither_scaled_nor_inverted(data):
    assert decode_mask(data, "a").tolist() == [[1, 2]]


BYTES = mask(256).astype(np.uint8)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"<html>", "not an image"),
        (saved(BYTES, "JPEG"), "JPEG, which blurs"),
        (saved(BYTES, "TIFF", compression="jpeg"), "JPEG, which blurs"),
        (saved(BYTES, "GIF", save_all=True, append_images=[Image.fromarray(~BYTES)]), "several frames"),
        (tiff(8, 1, b"\1\2")[:-10], "ends too soon"),
        (png(mask(9, [3]), 16, RGB), "16-bit colours"),
        (png(BYTES, size=(70, 12)), "fewer pixels"),
        (png(BYTES, 4, size=(70, 12)), "fewer pixels"),
        (png(BYTES, size=(70, 10)), "damaged"),
        (png(BYTES, filters=[7]), "damaged"),
        (png(BYTES, size=(30_000, 30_000)), "fewer pixels"),
        (png(BYTES, size=(1 << 20, 1 << 20)), "the limit is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(either_decoder, tmp_path, data, message):
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match=f"a.png.*{message}"):
        read_raster(Location.of(tmp_path / "a.png"))


@pytest.mark.parametrize("data", [png(BYTES), png(mask(4), 2, PALETTE, True)], ids=["grey", "interlaced"])
def test_every_damage_to_a_png_is_noticed(data):
    for damaged in set(damaged_copies(data, 300)) - {data}:
        with pytest.raises(InputError):
            decode_mask(damaged, "a")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("compression", [None, "tiff_lzw", "tiff_adobe_deflate"])
def test_a_damaged_tiff_gives_pixels_or_an_input_error(compression):
    """It has no checksum, so only a cut can always be told."""
    data, refused = saved(BYTES, "TIFF", compression=compression), 0
    for damaged in damaged_copies(data, 300):
        try:
            pixels = decode_mask(damaged, "a")
        except InputError:
            refused += 1
        else:
            assert not data.startswith(damaged) or np.array_equal(pixels, BYTES)
    assert refused > 70


def bmp(pixels, bits, palette):
    rows = np.packbits((pixels[::-1, :, None] >> np.arange(bits)[::-1] & 1).reshape(len(pixels), -1), axis=1)
    data = np.pad(rows, [(0, 0), (0, -rows.shape[1] % 4)]).tobytes()
    colours = b"".join(bytes([grey, grey, grey, 0]) for grey in palette)
    info = struct.pack("<IiiHHIIiiII", 40, *pixels.shape[::-1], 1, bits, 0, len(data), 0, 0, len(palette), 0)
    start = 54 + len(colours)
    return b"BM" + struct.pack("<III", start + len(data), 0, start) + info + colours + data


@pytest.mark.parametrize("palette", [(0, 255), (255, 0), range(3), range(16), range(0, 256, 17)], ids=str)
@pytest.mark.parametrize("bits", [4, 8])
def test_a_bmp_with_a_grey_palette_gives_its_indices(bits, palette):
    pixels = mask(len(palette))
    assert decode_mask(bmp(pixels, bits, palette), "a").tolist() == pixels.tolist()


@pytest.mark.parametrize("orientation", [1, 3, 5, 6, 8])
@pytest.mark.parametrize("format", ["JPEG", "WEBP", "PNG", "TIFF"])
def test_the_size_of_a_photo_is_as_it_is_shown(tmp_path, format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    profile = np.random.default_rng(0).bytes(20_000)
    (path := tmp_path / "photo").write_bytes(
        saved(mask(9).astype("u1"), format, exif=exif, icc_profile=profile)
    )
    assert image_size(Location.of(path)) == ((11, 70) if orientation > 4 else (70, 11))


@pytest.mark.parametrize("photometric", [1, 2], ids=["grey", "rgb"])
@pytest.mark.parametrize("planar", [1, 2])
@pytest.mark.parametrize("bands", [4, 5, 6])
def test_a_tiff_with_more_bands_than_pillow_gives_keeps_them_all(bands, planar, photometric):
    strips, extra = bands if planar == 2 else 1, bands - (3 if photometric == 2 else 1)
    size = 4 * bands // strips
    tags = {256: [2], 257: [2], 258: [8] * bands, 259: [1], 262: [photometric]}
    tags |= {273: [8 + size * strip for strip in range(strips)], 277: [bands], 278: [2]}
    tags |= {279: [size] * strips, 284: [planar], 338: [0] * extra}
    data, entries = bytes([0, 1, 1, 0] * bands), b""
    for tag, values in tags.items():
        entries += struct.pack("<HHII", tag, 4, len(values), 8 + len(data) if values[1:] else values[0])
        data += struct.pack(f"<{len(values)}I", *values)
    file = b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", len(tags)) + entries
    stored = np.array([0, 1, 1, 0] * bands)
    expected = np.moveaxis(stored.reshape(bands, 2, 2), 0, -1) if planar == 2 else stored.reshape(2, 2, bands)
    assert decode_mask(file + bytes(4), "a").tolist() == expected.tolist()
