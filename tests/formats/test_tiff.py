import io
import struct
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from evalcli import InputError, mean_iou
from evalcli.formats.images.masks import decode_raster
from tests.damage import damaged_copies

STACK = np.random.default_rng(0).integers(3, size=(5, 20, 35), dtype=np.uint8)
GREY = {"photometric": "minisblack"}


def written(*parts, **options):
    """Each part is an array, or one with its own options."""
    file, kind = (
        io.BytesIO(),
        {key: options.pop(key) for key in ("byteorder", "bigtiff", "imagej", "ome") if key in options},
    )
    with tifffile.TiffWriter(file, **kind) as writer:
        for part in parts:
            values, own = part if isinstance(part, tuple) else (part, {})
            writer.write(values, **GREY | options | own)
    return file.getvalue()


def saved(path, *parts, **options):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(written(*parts, **options))
    return path


def geo(x=500_000, size=10.0, model=1):
    keys = (1, 1, 0, 2, 1024, 0, 1, model, 3076, 0, 1, 9001)
    return [
        (33550, "d", 3, (size, 2 * size, 0)),
        (33922, "d", 6, (0, 0, 0, x, 40, 0)),
        (34735, "H", 12, keys),
    ]


@settings(max_examples=250)
@given(
    st.sampled_from(["u1", "i1", "u2", "i2", "u4", "i4", "i8", "f2", "f4", "f8"]),
    st.sampled_from("<>"),
    st.sampled_from([None, "lzw", "zlib", "zstd", "packbits"]),
    st.sampled_from([{}, {"tile": (16, 16)}, {"predictor": True}, {"bigtiff": True}, {"rowsperstrip": 3}]),
    st.sampled_from([0, slice(None)]),
)
def test_every_type_order_and_layout(dtype, order, compression, options, pages):
    assume("predictor" not in options or (compression and compression != "packbits" and dtype != "i8"))
    kind = np.dtype(dtype)
    ends = [0.25, -3, 7] if kind.kind == "f" else [np.iinfo(kind).min, 2, np.iinfo(kind).max]
    values = np.array(ends, kind)[STACK[pages]]
    found = decode_raster(written(values, byteorder=order, compression=compression, **options), "a")
    assert (found.values.tolist(), found.bands) == (values.tolist(), False)


STACKS = {
    "shaped": lambda: written(STACK),
    "bare": lambda: written(STACK, metadata=None, compression="lzw"),
    "appended": lambda: written(*STACK),
    "imagej": lambda: written(STACK, imagej=True, metadata={"axes": "ZYX"}),
    "one page for all": lambda: written(STACK, imagej=True, truncate=True),
    "ome": lambda: written(STACK, ome=True, metadata={"axes": "ZYX"}),
    "leftover axes": lambda: written(STACK[None, :, None]),
    "in depth": lambda: written(STACK, volumetric=True, tile=(2, 16, 16)),
    "with overviews": lambda: written(STACK, (STACK[:, ::2, ::2], {"subfiletype": 1})),
}


@pytest.mark.parametrize("name", STACKS)
def test_a_stack_is_an_image_a_page_or_one_volume(tmp_path, name):
    (path := tmp_path / "a.tif").write_bytes(STACKS[name]())
    for settings_, images in (({"batch_size": 2}, 5), ({"volumes": True}, 1)):
        result = mean_iou(path, STACK, num_classes=3, **settings_)
        assert (result.metrics["miou"], result.counts["images"]) == (1, images)


def test_folders_of_stacks_are_paired_by_name(tmp_path):
    for name, pages in (("a", STACK), ("b", STACK[:2]), ("c", STACK[3])):
        saved(tmp_path / f"gt/{name}.tif", pages)
        saved(tmp_path / f"pred/pred_{name}.tif", pages)
    for settings_, images in (({}, 8), ({"volumes": True}, 3)):
        result = mean_iou(tmp_path / "pred", tmp_path / "gt", num_classes=3, **settings_)
        assert (result.metrics["miou"], result.counts["images"]) == (1, images)


def test_a_stack_among_single_images_is_refused(tmp_path):
    for name, pages in (("a", STACK[0]), ("b", STACK)):
        saved(tmp_path / f"gt/{name}.tif", pages)
    with pytest.raises(InputError, match=r"b.tif.*--volumes"):
        mean_iou(tmp_path / "gt", tmp_path / "gt", num_classes=3)


@pytest.mark.parametrize("metadata", [{}, None])
def test_overviews_and_masks_of_transparency_are_left_out(metadata):
    image, valid = STACK[0], {"subfiletype": 4, "photometric": "mask"}
    parts = image, (image < 9, valid), (image[::2, ::2], {"subfiletype": 1})
    found = decode_raster(written(*parts, tile=(16, 16), metadata=metadata), "a")
    assert found.values.tolist() == image.tolist()


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize(("classes", "dtype"), [(3, "u1"), (3, "f4"), (4, "u1"), (6, "u2"), (20, "f4")])
def test_a_band_for_each_class(tmp_path, classes, dtype, planar):
    bands = np.eye(classes, dtype=dtype)[STACK[0]]
    path = saved(
        tmp_path / "a.tif", bands if planar == "contig" else bands.transpose(2, 0, 1), planarconfig=planar
    )
    for pair in ((path, STACK[:1]), (STACK[:1], path)):
        result = mean_iou(*pair, num_classes=classes)
        assert (result.metrics["miou"], result.counts["pixels"]) == (1, STACK[0].size)


def test_labels_of_unrelated_bands_are_refused(tmp_path):
    path = saved(tmp_path / "a.tif", STACK, planarconfig="separate")
    with pytest.raises(InputError, match="5 bands"):
        mean_iou(path, path, num_classes=3)


OME = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2, "axes": "ZYX"}
IMAGEJ = {"imagej": True, "resolution": (2, 4)}


@pytest.mark.parametrize(
    ("values", "options", "spacing", "unit"),
    [
        (STACK, IMAGEJ | {"metadata": {"spacing": 2, "unit": "micron", "axes": "ZYX"}}, (2, 0.25, 0.5), "um"),
        (STACK[0], IMAGEJ | {"metadata": {"unit": "mm"}}, (0.25, 0.5), "mm"),
        (STACK, IMAGEJ, (), "pixels"),
        (STACK, {"ome": True, "metadata": OME}, (2, 0.25, 0.5), "um"),
        (STACK[0], {"resolution": (300, 300), "resolutionunit": "inch"}, (), "pixels"),
        (STACK[0], {"extratags": geo()}, (20, 10), "m"),
        (STACK[0].astype("f8"), {"extratags": geo()}, (20, 10), "m"),
        (STACK[0], {"extratags": geo(model=2)}, (), "pixels"),
    ],
)
def test_the_spacing_that_a_file_declares(values, options, spacing, unit):
    assert decode_raster(written(values, **options), "a").header[:2] == (spacing, unit)


@pytest.mark.parametrize(("x", "size"), [(500_000, 10), (12.5, 1e-4)])
def test_tiles_of_different_ground_are_refused(tmp_path, x, size):
    true, other = (
        saved(tmp_path / f"{at}.tif", STACK[0], extratags=geo(x + at * size, size)) for at in (0, 1)
    )
    with pytest.raises(InputError, match="--no-check-affines"):
        mean_iou(other, true, num_classes=3)
    assert mean_iou(saved(tmp_path / "bare.tif", STACK[0]), true, num_classes=3).metrics["miou"] == 1


def test_spacings_in_different_units_are_not_averaged(tmp_path):
    saved(tmp_path / "gt/a.tif", STACK[0], extratags=geo())
    saved(tmp_path / "gt/b.tif", STACK[1])
    with pytest.raises(InputError, match=r"b.tif has its spacing in pixels.*in m"):
        mean_iou(tmp_path / "gt", tmp_path / "gt", num_classes=3, surface=True)


def enlarged(data, side):
    """With another width and height in its tags."""
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        places = [tiff.pages[0].tags[code].valueoffset for code in (256, 257, 278)]
    data = bytearray(data)
    for place in places:
        struct.pack_into("<I", data, place, side)
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (written(STACK[0], STACK[0, :7]), "pages of one size"),
        (written(STACK, compression="jpeg"), "JPEG"),
        (written(STACK[0].astype("c8")), "real numbers"),
        (written(STACK, extratags=[(274, "H", 1, 3)]), "turned or flipped"),
        (enlarged(written(STACK[0], metadata=None, compression="zlib"), 1 << 20), "the limit is"),
        (enlarged(written(STACK[0], metadata=None, compression="zlib"), 30_000), "too short"),
        (enlarged(written(STACK[0].astype("f8"), metadata=None), 30_000), "too short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(data, message):
    with pytest.raises(InputError, match=f"a.tif.*{message}"):
        decode_raster(data, "a.tif")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["shaped", "bare", "imagej"])
def test_a_damaged_stack_gives_pixels_or_an_input_error(name):
    data, refused = STACKS[name](), 0
    for damaged in damaged_copies(data, 200):
        try:
            values = decode_raster(damaged, "a").values
        except InputError:
            refused += 1
        else:
            assert not data.startswith(damaged) or np.array_equal(values, STACK)
    assert refused > 40


@pytest.mark.parametrize("module", ["tifffile", "imagecodecs"])
def test_a_missing_extra_is_named(monkeypatch, module):
    data = written(STACK)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"needs {module}.*evalcli\[medical\]"):
        decode_raster(data, "a")


def test_plain_masks_load_no_library_of_the_extra(tmp_path):
    for at, (dtype, order) in enumerate([("u1", ">"), ("u2", ">"), ("i1", "<"), ("i2", "<"), ("f4", "<")]):
        saved(
            tmp_path / f"{at}.tif", STACK[0].astype(dtype), byteorder=order, compression="lzw", tile=(16, 16)
        )
    script = f"""
import sys, evalcli
folder = {str(tmp_path)!r}
assert evalcli.mean_iou(folder, folder, num_classes=3, surface=True).metrics["hd95"] == 0
assert not sys.modules.keys() & {{"nibabel", "tifffile", "imagecodecs", "scipy"}}
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_tiles_that_were_not_written_are_empty(compression):
    file, tile = io.BytesIO(), STACK[0, :16, :16]
    own = {"shape": (16, 32), "dtype": "u1", "tile": (16, 16), "compression": compression}
    tifffile.imwrite(file, iter([tile, None]), **own)
    assert decode_raster(file.getvalue(), "a").values.tolist() == np.hstack([tile, 0 * tile]).tolist()


@pytest.mark.parametrize("tags", [geo(500_000.01), [(34264, "d", 16, tuple(np.eye(4).ravel()))]])
def test_a_rounded_or_empty_georeference_is_no_other_place(tmp_path, tags):
    pair = (saved(tmp_path / f"{at}.tif", STACK[0], extratags=own) for at, own in enumerate((tags, geo())))
    assert mean_iou(*pair, num_classes=3).metrics["miou"] == 1


def test_four_bytes_that_were_saved_as_colours_and_opacity(tmp_path):
    scores = np.uint8(20 + 100 * np.eye(4)[labels := STACK[0] + STACK[1] // 2])
    path = saved(tmp_path / "a.tif", scores, photometric="rgb")
    assert mean_iou(path, labels[None], num_classes=4, class_axis="last").metrics["miou"] == 1


@pytest.mark.parametrize("nodata", [np.nan, -9999])
def test_scores_with_no_data(tmp_path, nodata):
    def marked(name, values, value):
        return saved(tmp_path / name, np.float32([values] * 2), extratags=[(42113, "s", 0, str(value))])

    scores = marked("p.tif", [0.9, 0.2, nodata], nodata)
    void = mean_iou(scores, marked("l.tif", [1, 0, np.nan], np.nan), preset="binary", strict=True)
    assert (void.metrics["foreground_iou"], void.counts["ignored"]) == (1, 2)
    missed = mean_iou(scores, marked("l.tif", [1, 0, 1], np.nan), preset="binary")
    assert (missed.metrics["foreground_iou"], [each.name for each in missed.doubts]) == (0.5, ["nodata"])
