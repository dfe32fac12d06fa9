"""The worst masks in the HTML report."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

from evalcli import mean_iou
from evalcli.reports import mask_pictures as colours
from evalcli.reports import pictures
from tests.tasks.segmentation.oracles import save_nifti

TRUE = np.array([[0, 1, 1, 2, 0, 255]] * 4, np.uint8)
FOUND = np.array([[0, 1, 0, 1, 2, 0]] * 4, np.uint8)


def report(folder, *inputs, **settings):
    mean_iou(*inputs, html=folder / "report.html", **{"num_classes": 3} | settings)
    return (folder / "report.html").read_text(encoding="utf-8")


def panels(page):
    encoded = re.findall(r'src="data:image/(?:png|jpeg);base64,([^"]*)"', page)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(each)))) for each in encoded]


def hexadecimal(pixels):
    return [f"#{bytes(pixel).hex()}" for pixel in pixels]


@pytest.mark.parametrize("inputs", [(FOUND, TRUE), (np.stack([TRUE, FOUND]), np.stack([TRUE, TRUE]))])
def test_truth_prediction_and_difference_of_the_images_with_faults(tmp_path, inputs):
    page = report(tmp_path, *inputs, classes=["sky", "<b>cat", "dog"])
    truth, prediction, difference = (hexadecimal(panel[0]) for panel in panels(page))
    assert difference[1:] == [colours.RIGHT, colours.MISSED, colours.CONFUSED, colours.FALSE, colours.IGNORED]
    key = {name: colour for colour, name in re.findall(r'background:(#\w+)"></i><bdi>([^<]*)', page)}
    cat, dog = key["&lt;b&gt;cat"], key["dog"]
    assert (truth[1:4], prediction[3:5]) == ([cat, cat, dog], [cat, dog])
    assert "12 wrong pixels" in page


def test_flat_pixels_have_no_picture(tmp_path):
    assert panels(report(tmp_path, FOUND.ravel(), TRUE.ravel())) == []


def test_over_the_photograph(tmp_path):
    for folder, values in (("pred", FOUND), ("gt", TRUE)):
        (tmp_path / folder).mkdir()
        for name in "ab":
            Image.fromarray(values.repeat(16, 0).repeat(16, 1)).save(tmp_path / folder / f"{name}.png")
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (192, 128), "red").save(tmp_path / "photos/a.jpg")
    page = report(tmp_path, tmp_path / "pred", tmp_path / "gt", images=tmp_path / "photos")
    assert [panel[30, 4, 0] > 200 for panel in panels(page)] == [True] * 3 + [False] * 3
    assert page.count("The image is not shown. It was not found") == 1


def test_a_volume_shows_its_worst_slice_over_its_scan(tmp_path):
    true, scan = np.zeros((2, 48, 32, 9), np.int16)
    true[8:24, :16, 2:8], scan[24:, :, 6] = 1, 900
    found = np.where(np.arange(9) == 6, 0, true).astype(np.int16)
    found[0, 0, 1] = 2
    for name, values in (
        ("gt/a", true),
        ("pred/a", found),
        ("scans/a_0000", scan),
        ("scans/a_0001", 0 * scan),
    ):
        save_nifti(tmp_path / f"{name}.nii.gz", values)
    page = report(tmp_path, tmp_path / "pred", tmp_path / "gt", images=tmp_path / "scans")
    assert "256 wrong pixels in slice 6 (0 to 8)" in page
    _, prediction, _ = panels(page)
    assert prediction.shape == (32, 48, 3)
    assert prediction[:, :20].max() < 20 < 230 < prediction[:, 28:].min()


def test_large_noisy_masks_keep_within_the_pages_size(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "PAGE_BYTES", 300_000)
    found, true = np.random.default_rng(0).integers(200, size=(2, 2, 520, 700), dtype=np.uint8)
    page = report(tmp_path, found, true, num_classes=200)
    assert len(panels(page)) == 6
    assert len(page) < 600_000
