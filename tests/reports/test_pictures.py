"""The worst images in the HTML report."""

import base64
import io
import json
import re

import numpy as np
import pytest
from PIL import Image

from evalcli import mean_ap, nms
from evalcli.cli import execute
from tests.tasks.detection.oracles import data_set, found

FOUND, MISSED = [20, 10, 40, 30], [100, 50, 50, 40]


def scene(folder, name="cat", count=1):
    """Images of 200 by 100, each with a hit, a false positive and a missed object."""
    truth = data_set(*[[FOUND, MISSED]] * count)
    truth["categories"][0]["name"] = name
    (folder / "photos").mkdir(exist_ok=True)
    for image in truth["images"]:
        image |= {"file_name": f"photo{image['id']}.jpg", "width": 200, "height": 100}
        if not (path := folder / "photos" / image["file_name"]).exists():
            Image.new("RGB", (200, 100), "red").save(path)
    boxes = ((FOUND, 0.5), ([150, 5, 20, 20], 0.9), ([5, 70, 9, 9], 0.1))
    return [found(box, score, image["id"]) for image in truth["images"] for box, score in boxes], truth


def report(folder, name="cat", count=1, **settings):
    settings = {"html": folder / "report.html", "images": folder / "photos"} | settings
    mean_ap(*scene(folder, name, count), **settings)
    return settings["html"].read_text(encoding="utf-8")


def photos(page):
    encoded = re.findall(r'src="data:image/jpeg;base64,([^"]*)"', page)
    return [Image.open(io.BytesIO(base64.b64decode(each))) for each in encoded]


def marks(page):
    return dict(re.findall(r'<title>([^<]*)</title><path class="under" d="([^"]*)"', page))


def test_each_mark_at_the_best_threshold(tmp_path):
    page = report(tmp_path)
    assert marks(page) == {
        "found: cat": "M100 50 300 50 300 200 100 200Z",
        "true positive: cat 0.50": "M100 50 300 50 300 200 100 200Z",
        "false positive: cat 0.90 (background)": "M750 25 850 25 850 125 750 125Z",
        "false negative: cat": "M500 250 750 250 750 450 500 450Z",
    }
    assert "1 missed, 1 false positive, 1 hit" in page
    assert "1 missed, 2 false positives, 1 hit" in report(tmp_path, score_threshold=0.05)
    assert photos(page)[0].getpixel((0, 0)) == pytest.approx((255, 0, 0), abs=3)


def test_masks_are_drawn_by_their_outlines(tmp_path):
    truth = scene(tmp_path)[1]
    truth["annotations"] = [
        truth["annotations"][0] | {"segmentation": [[0, 0, 80, 0, 80, 20, 20, 20, 20, 60, 0, 60]]}
    ]
    mean_ap([], truth, iou_type="segm", images=tmp_path / "photos", html=tmp_path / "report.html")
    (path,) = marks((tmp_path / "report.html").read_text()).values()
    x, y = np.array(re.findall(r"-?\d+", path), float).reshape(-1, 2).T / 5
    assert abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 == pytest.approx(80 * 20 + 20 * 40, rel=0.02)


def test_a_rotated_box_is_drawn_by_its_corners(tmp_path):
    truth = scene(tmp_path)[1]
    truth["annotations"] = [truth["annotations"][0] | {"poly": [40, 10, 60, 30, 40, 50, 20, 30]}]
    mean_ap([], truth, iou_type="rotated", images=tmp_path / "photos", html=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert marks(page) == {"false negative: cat": "M200 50 300 150 200 250 100 150Z"}


def test_a_pose_is_drawn_by_its_labelled_points_and_their_limbs(tmp_path):
    truth = scene(tmp_path)[1]
    truth["categories"][0] |= {"keypoints": ["nose", "tail", "paw"], "skeleton": [[1, 2], [2, 3]]}
    truth["annotations"] = [truth["annotations"][0] | {"keypoints": [20, 10, 2, 60, 40, 1, 0, 0, 0]}]
    report = {"images": tmp_path / "photos", "html": tmp_path / "report.html"}
    mean_ap([], truth, iou_type="keypoints", oks_sigmas=[0.1] * 3, **report)
    page = report["html"].read_text()
    assert marks(page) == {"false negative: cat": "M100 50 300 200"}
    assert 'd="M100 50h0M300 200h0"' in page


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (None, "It was not found in"),
        (b"", "photo1.jpg is damaged"),
        ("cut", "photo1.jpg: the file is damaged"),
    ],
)
def test_a_missing_or_broken_picture_is_noted(tmp_path, content, note):
    inputs, path = scene(tmp_path, count=2), tmp_path / "photos" / "photo1.jpg"
    whole = path.read_bytes()
    path.unlink() if content is None else path.write_bytes(whole[:-200] if content == "cut" else content)
    result = mean_ap(*inputs, images=tmp_path / "photos", html=tmp_path / "report.html", strict=True)
    page = (tmp_path / "report.html").read_text()
    assert (page.count(note), len(photos(page)), page.count("false negative: cat"), result.warnings) == (
        1,
        1,
        2,
        [],
    )


def test_a_missing_folder_is_noted(tmp_path):
    assert "no such file or folder" in report(tmp_path, images=tmp_path / "gone")


def test_labels_cannot_name_a_file_outside_the_folder(tmp_path):
    results, truth = scene(tmp_path)
    (tmp_path / "photos" / "photo1.jpg").rename(tmp_path / "private.jpg")
    truth["images"][0]["file_name"] = "../private.jpg"
    mean_ap(results, truth, images=tmp_path / "photos", html=tmp_path / "report.html")
    assert not photos((tmp_path / "report.html").read_text())


@pytest.mark.parametrize("stored", [(100, 200), (200, 100)])
def test_a_photo_taken_sideways_lies_as_it_was_labelled(tmp_path, stored):
    scene(tmp_path)
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", stored).save(tmp_path / "photos" / "photo1.jpg", exif=exif)
    assert photos(page := report(tmp_path))[0].size == (200, 100)
    assert "stretched" not in page


@pytest.mark.parametrize(
    ("mode", "format"),
    [("I;16", "PNG"), ("F", "TIFF"), ("P", "GIF"), ("RGBA", "WEBP"), ("CMYK", "JPEG"), ("1", "BMP")],
)
def test_any_kind_of_image(tmp_path, mode, format):
    scene(tmp_path)
    Image.new(mode, (50, 50)).save(tmp_path / "photos" / "photo1.jpg", format)
    assert photos(page := report(tmp_path))[0].size == (50, 50)
    assert "The file is 50 by 50 pixels, but the labels say 200 by 100" in page


def test_a_run_of_many_jobs_on_noise_stays_under_10_mb(tmp_path):
    results, truth = scene(tmp_path, count=10)
    noise = Image.fromarray(np.random.default_rng(0).integers(2, size=(960, 960, 3), dtype=np.uint8) * 255)
    for path in (tmp_path / "photos").iterdir():
        noise.save(path, "BMP")
    truth["annotations"] *= 200
    for name, content in (("results", results), ("truth", truth)):
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    job = {"command": "mean-ap", "detections": "results.json", "labels": "truth.json", "images": "photos"}
    (tmp_path / "jobs.yaml").write_text(json.dumps({"jobs": dict.fromkeys("abc", job)}))
    assert (
        execute(["run", str(tmp_path / "jobs.yaml"), "--quiet", "--html", str(tmp_path / "report.html")]) == 0
    )
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    assert len(photos(page := (tmp_path / "report.html").read_text())) == 30
    assert "marks are drawn, the mistakes first" in page


def test_a_data_yaml_brings_its_own_and_they_stay_out_of_the_json(data, tmp_path):
    folder, files = (
        data / "detection" / "yolo-ultralytics-8",
        {kind: tmp_path / kind for kind in ("html", "json")},
    )
    result = mean_ap(folder / "predictions/coco8-val", folder / "coco8/coco8.yaml", **files)
    page = files["html"].read_text()
    assert photos(page)[0].size == (381, 500)
    assert re.findall(r"(\d+) missed, (\d+) false", page)[::2] == [
        (str(row["missed"]), str(row["false_positives"])) for row in result.tables["worst_images"]
    ]
    assert "pictures" not in files["json"].read_text()


def test_nms_draws_what_it_keeps(tmp_path):
    results, truth = scene(tmp_path)
    settings = {"labels": truth, "images": tmp_path / "photos", "html": tmp_path / "report.html"}
    nms(results * 2, iou_threshold=[0.5, 1], **settings)
    assert "1 missed, 1 false positive, 1 hit" in settings["html"].read_text()
