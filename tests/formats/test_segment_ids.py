import contextlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalcli.errors import InputError
from evalcli.formats.images.segment_ids import read_segment_ids
from evalcli.formats.location import Location
from tests.damage import damaged_copies
from tests.formats.test_images import GREY, GREY_ALPHA, PALETTE, RGB, RGBA, either_decoder, mask, png, saved  # noqa: F401

WEIGHTS = [1, 256, 65536]


@pytest.fixture
def read(tmp_path, either_decoder):  # noqa: F811
    def read(data):
        (tmp_path / "a.png").write_bytes(data)
        pixels, ids = read_segment_ids(Location.of(tmp_path / "a.png"))
        return pixels if ids is None else ids[pixels]

    return read


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 999),
    width=st.integers(1, 90),
    channels=st.sampled_from([3, 4]),
    levels=st.sampled_from([2, 256]),
    filters=st.lists(st.integers(0, 4), min_size=1, max_size=5),
    interlaced=st.booleans(),
)
def test_colours_under_any_filters(read, seed, width, channels, levels, filters, interlaced):
    rng = np.random.default_rng(seed)
    edges = np.sort(rng.integers(width + 1, size=4) + rng.integers(-2, 3, (9, 4)).cumsum(axis=0))
    pixels = rng.integers(levels, size=(5, channels))[
        (np.arange(width)[:, None] >= edges[:, None]).sum(axis=2)
    ]
    data = png(pixels, colour=RGB if channels == 3 else RGBA, filters=filters, interlaced=interlaced)
    assert np.array_equal(read(data), pixels[..., :3] @ WEIGHTS)


@pytest.mark.parametrize("count", [254, 255, 256, 257, 600])
def test_more_colours_than_a_byte_can_number(read, count):
    ids = np.resize(1 + np.random.default_rng(0).choice(2**24 - 1, count, replace=False), (20, 30)).repeat(
        3, 1
    )
    assert np.array_equal(read(png(ids[..., None] // WEIGHTS % 256, colour=RGB)), ids)


def test_a_palette_counts_by_its_colours(read):
    palette = np.random.default_rng(0).integers(256, size=(16, 3), dtype=np.uint8)
    for bits in (4, 8):
        found = read(png(mask(16), bits, PALETTE, palette=palette.tobytes()))
        assert np.array_equal(found, (palette @ WEIGHTS)[mask(16)])
    with pytest.raises(InputError, match="beyond its palette"):
        read(png(mask(16), 8, PALETTE, palette=palette[:15].tobytes()))


def test_grey_levels_are_ids(read):
    assert np.array_equal(read(png(mask(60000), 16, GREY)), mask(60000))
    assert np.array_equal(read(png(mask(2, [2]), 8, GREY_ALPHA)), mask(2, [2])[..., 0])


def test_faults(read):
    with pytest.raises(InputError, match=r"a\.png is not a PNG"):
        read(saved(np.zeros((4, 4, 3), np.uint8), "JPEG"))
    with pytest.raises(InputError, match="damaged"):
        read(png(mask(9, [3]), colour=RGB, filters=(0, 5)))
    with pytest.raises(InputError, match="16-bit colours"):
        read(png(mask(9, [3]), 16, RGB))
    for data in damaged_copies(png(mask(9, [3]), colour=RGB), 40):
        with contextlib.suppress(InputError):
            assert np.array_equal(read(data), mask(9, [3]) @ WEIGHTS)
