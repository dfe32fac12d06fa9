"""Real files as their authors saved them, against other tools' answers."""

import csv
import json
from xml.etree import ElementTree

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from evalcli import InputError, mean_ap, nms
from tests.tasks.detection.oracles import FIGURES

COCO, VOC, INDOOR = "coco-val2014-100", "voc2012-100", "cartucho-indoor-85"
YOLO = {"labels": "gt_yolo", "classes": "dt.names", "label_classes": "gt_yolo.names"}
XML = {"labels": "gt_voc_xml", "classes": "dt.names"}


def score(data, name, detections, files, **settings):
    folder = data / "detection" / name
    paths = {key: folder / file for key, file in files.items()}
    return mean_ap(folder / detections, **paths, **settings), json.loads(
        (folder / "expected.json").read_text()
    )


def assert_equal(result, run):
    assert result.metrics == pytest.approx(dict(zip(FIGURES, run["stats"].values(), strict=True)), abs=1e-12)
    for key in ("AP", "AP50"):
        expected = {row["name"]: row[key] for row in run["per_class"].values()}
        assert {row["name"]: row[key.lower()] for row in result.per_class} == pytest.approx(
            expected, abs=1e-12
        )
    counts = [result.counts[key] for key in ("images", "objects", "detections")]
    assert counts == [run[key] for key in ("images", "gt_count", "dt_count")]
    assert [text for text in result.warnings if "have no objects of" not in text] == []


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize(
    ("name", "run", "detections", "files"),
    [
        (COCO, "bbox", "dt_bbox.json", {"labels": "gt.json"}),
        (COCO, "segm", "dt_segm.json", {"labels": "gt.json"}),
        (VOC, "voc_xml_vs_abs_xyxy", "dt_abs_xyxy", XML),
        (VOC, "voc_xml_vs_abs_xyxy", "derived/dt.json", {"labels": "derived/gt.json"}),
        (VOC, "yolo_vs_rel", "dt_rel_cxcywh", YOLO | {"image_sizes": "gt_voc_xml"}),
        (VOC, "yolo_vs_rel", "dt_rel_cxcywh", XML),
        (INDOOR, "bbox", "dt", {"labels": "gt"}),
    ],
)
def test_coco_protocol(data, name, run, detections, files):
    result, expected = score(data, name, detections, files, iou_type="segm" if run == "segm" else "bbox")
    assert_equal(result, expected["runs"][run])


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize(("protocol", "key"), [("voc", "all_point"), ("voc07", "eleven_point")])
@pytest.mark.parametrize(
    ("name", "row", "detections", "files"),
    [(VOC, 1, "dt_abs_xyxy", XML), (INDOOR, 0, "dt", {"labels": "gt"})],
)
def test_voc_protocols(data, name, row, detections, files, protocol, key):
    result, expected = score(data, name, detections, files, protocol=protocol)
    assert result.metrics["ap"] == pytest.approx(expected["voc_check"][row][key], abs=1e-12)


def test_yolo_without_sizes_has_no_size_figures(data):
    result, expected = score(data, VOC, "dt_rel_cxcywh", YOLO)
    assert result.metrics["ap50"] == pytest.approx(
        expected["runs"]["yolo_vs_rel"]["stats"]["AP50"], abs=1e-12
    )
    assert [name for name, value in result.metrics.items() if value is None] == [*FIGURES[3:6], *FIGURES[9:]]
    with pytest.raises(InputError, match=r"normalised coordinates.*--image-sizes"):
        score(data, VOC, "dt_abs_xyxy", YOLO)


@pytest.mark.parametrize("kind", ["table", "images"])
def test_sizes_from_a_table_or_the_images(data, tmp_path, kind):
    files = (data / "detection" / VOC / "gt_voc_xml").iterdir()
    sizes = {path.stem: ElementTree.parse(path).find("size") for path in files}
    rows = [
        (f"{stem}.png", int(size.findtext("width")), int(size.findtext("height")))
        for stem, size in sizes.items()
    ]
    if kind == "table":
        with (tmp_path / "sizes.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("file_name", "width", "height"), *rows])
    else:
        for name, *size in rows:
            Image.new("1", size).save(tmp_path / name)
    result, expected = score(data, VOC, "dt_rel_cxcywh", YOLO, image_sizes=tmp_path)
    assert_equal(result, expected["runs"]["yolo_vs_rel"])


def test_the_wrong_class_list_is_named(data):
    result, _ = score(data, VOC, "dt_rel_cxcywh", {"labels": "gt_yolo", "classes": "dt.names"})
    assert "classes may be numbered differently" in result.warnings[0]


def test_the_fingerprint_is_the_same_in_any_format(data):
    from_xml, _ = score(data, VOC, "dt_abs_xyxy", XML)
    from_json, _ = score(data, VOC, "derived/dt.json", {"labels": "derived/gt.json"})
    other, _ = score(data, INDOOR, "dt", {"labels": "gt"})
    assert from_xml.fingerprint == from_json.fingerprint != other.fingerprint


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("mode", ["class_aware", "class_agnostic"])
@pytest.mark.parametrize(
    "name", ["per_box", "per_box_shuffled", "per_box_coco", "coco_json", "nx6", "padded", "hf_per_image"]
)
def test_boxes_from_every_writer(data, tmp_path, name, mode):
    folder = data / "writers"
    manifest = json.loads((folder / "manifest.json").read_text())["detection"]
    (entry,) = (entry for entry in manifest["entries"] if entry["name"] == name)
    files = zip(("detections", "scores", "class_ids", "lengths"), entry["files"], strict=False)
    settings = {key: folder / file for key, file in files} | {"class_agnostic": mode == "class_agnostic"}
    if name in ("per_box_coco", "hf_per_image"):
        settings["box_format"] = "xywh"
    result = nms(**settings, output=tmp_path / "kept.parquet", batch_size=2)
    assert (result.counts["boxes"], result.counts["kept"]) == (entry["boxes"], entry[f"kept_{mode}"])
    assert result.warnings == []

    kept = pq.read_table(tmp_path / "kept.parquet").to_pydict()
    images, scores = np.array(kept["image_id"]), np.array(kept[next(key for key in kept if "score" in key)])
    for place, (image, rows) in enumerate(manifest["expected"][mode]["kept_index_within_image"].items()):
        own = scores[images == (place if name == "padded" else int(image))]
        assert own == pytest.approx(np.load(folder / f"det/nx6/{image}.npy")[rows, 4], abs=1e-6)


@pytest.mark.parametrize(
    ("file", "settings", "message"),
    [
        ("per_box_coco.parquet", {}, "negative width or height as xyxy.*--box-format"),
        ("hf_per_image.parquet", {}, "row 0, box 0.*--box-format"),
        ("padded_boxes.npy", {}, "looks like padding.*--lengths"),
    ],
)
def test_writers_files_are_not_misread(data, file, settings, message):
    with pytest.raises(InputError, match=message):
        nms(data / "writers/det" / file, **settings)
