"""COCO JSON, VOC XML and text files in their many spellings, and damaged."""

import gzip
import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalcli import InputError, mean_ap, nms
from evalcli.formats.boxes import coco_chunks
from evalcli.formats.boxes import table as box_table
from tests.tasks.detection.oracles import corners, pycocotools, scenes

XML = """<annotation><filename>a.jpg</filename><size><width>200</width><height>100</height></size>
<object><name>traffic light</name><difficult>0</difficult>
<part><name>lamp</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>
<bndbox><xmin>20</xmin><ymin>10</ymin><xmax>60.0</xmax><ymax>50</ymax></bndbox></object></annotation>"""


def write(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


@pytest.mark.parametrize(
    "text",
    [
        "traffic light 0.9 20 10 60 50",
        "traffic light 20 10 60 50 0.9\r\n\r\n",
        "traffic light,0.9,20,10,60,50",
        "traffic light;0,9;20;10;60,0;50",
        "0\t0.9\t20\t10\t60\t50\n".encode("utf-16"),
        "\ufeff0.0 9e-1 20 10 60 50",
        "0 0.2 0.3 0.2 0.4 0.9",
        "0 0.9 0.2 0.3 0.2 0.4",
    ],
)
def test_lines_of_detections(tmp_path, text):
    detections, labels = write(tmp_path / "found", a_txt=text), write(tmp_path / "truth", a_xml=XML)
    result = mean_ap(detections, labels, classes=["traffic light"])
    assert (result.metrics["ap_medium"], result.tables["best_f1"][0]["threshold"]) == (1, 0.9)


def test_an_empty_or_missing_file_has_no_detections(tmp_path):
    labels = write(
        tmp_path / "truth", a_txt="x 0 0 9 9", b_txt="x 0 0 9 9", c_txt="x 0 0 9 9", d_txt="x 0 0 9 9"
    )
    detections = write(tmp_path / "found", a_txt="x 0.5 0 0 9 9", b_txt="", d_txt="x 0.5 0 0 9 9")
    assert mean_ap(detections, labels, protocol="voc").metrics["ap"] == 0.5
    assert mean_ap(write(tmp_path / "none", a_txt=""), labels).metrics["ap"] == 0


def test_yolo_gives_an_image_without_objects_no_file(tmp_path):
    labels = write(tmp_path / "truth", a_txt="0 0.5 0.5 0.2 0.2", classes_txt="cat")
    detections = write(tmp_path / "found", a_txt="0 0.5 0.5 0.2 0.2 0.8", b_txt="0 0.5 0.5 0.2 0.2 0.9")
    result = mean_ap(detections, labels)
    assert result.metrics["ap"] == 0.5
    assert any("scored as having no objects: 'b'" in text for text in result.warnings)


def test_difficult_objects_count_only_under_coco(tmp_path):
    labels = write(tmp_path / "truth", a_txt="x 0 0 9 9\nx 20 20 29 29 difficult")
    detections = write(tmp_path / "found", a_txt="x 0.5 0 0 9 9")
    assert mean_ap(detections, labels, protocol="voc").metrics["ap"] == 1
    assert mean_ap(detections, labels).metrics["ap"] == pytest.approx(51 / 101)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a_txt": "x 0 0 9 9\n\nx 0 0 9"}, "a.txt, line 3: 'x 0 0 9' ends with 3 numbers"),
        ({"a_txt": "x 0 0 9 9\n\nx 9 9 0 0"}, "a.txt, line 3: .* negative width"),
        ({"a_txt": "x 0 0 9 9\n" * 8 + "x 0 0 9 9 1\n"}, "a.txt, line 9: .* ends with 5 numbers"),
        ({"a_txt": "x 0 0 nan 9"}, "a.txt, line 1: the box is"),
        ({"a_txt": "0 10 10 50 10 50 50 10 50"}, "a.txt, line 1: .* ends with 8 numbers"),
        ({"a_xml": XML[:-9]}, "a.xml: not valid XML"),
        ({"a_xml": ""}, "a.xml: not valid XML"),
        ({"a_xml": "<html/>"}, "expected VOC's <annotation>"),
        ({"a_xml": XML.replace(">20<", ">left<")}, "a.xml, object 0: <xmin> is 'left'"),
        ({"a_xml": XML.replace("<xmin>20</xmin>", "")}, "a.xml, object 0: the box is"),
        ({"a_xml": '<!DOCTYPE a [<!ENTITY e "x">]>' + XML}, "'e' is never expanded"),
    ],
)
def test_broken_files(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        mean_ap(write(tmp_path / "found", a_txt="x 0.5 0 0 9 9"), write(tmp_path / "truth", **files))


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(coco_chunks, "CHUNK_BYTES", 3000)
    monkeypatch.setattr(box_table, "HELD_BYTES", 2000)


@pytest.fixture(scope="module")
def masked():
    truth, results = scenes(2, masks=True)
    results = sorted(results, key=lambda each: each["image_id"])
    return truth, results, {kind: pycocotools(truth, results, kind)[0] for kind in ("bbox", "segm")}


SAVERS = {
    "compact": lambda value: json.dumps(value, separators=(",", ":")).encode(),
    "indented": lambda value: json.dumps(value, indent=2, sort_keys=True).replace("\n", "\r\n").encode(),
    "bom": lambda value: json.dumps(value).encode("utf-8-sig"),
    "utf-16": lambda value: json.dumps(value).encode("utf-16-le"),
    "gzip": lambda value: gzip.compress(json.dumps(value).encode()),
    "false borders": lambda value: (
        json.dumps(value).replace('"bbox"', f'"x": "{"},{" * 99}", "bbox"').encode()
    ),
    "nan": lambda value: json.dumps(value).replace('"bbox"', '"x": NaN, "bbox"').encode(),
}


@pytest.mark.usefixtures("either_backend", "small_chunks")
@pytest.mark.parametrize("saver", SAVERS)
def test_json_however_it_was_saved(tmp_path, masked, saver):
    truth, results, expected = masked
    write(tmp_path, truth_json=SAVERS[saver](truth), found_json=SAVERS[saver](results))
    for iou_type, figures in expected.items():
        result = mean_ap(tmp_path / "found.json", tmp_path / "truth.json", iou_type=iou_type)
        assert result.metrics == pytest.approx(figures, abs=1e-12)


@pytest.mark.usefixtures("small_chunks")
def test_a_fault_in_a_late_chunk_has_its_place_in_the_file(tmp_path):
    results = scenes(1)[1]
    write(tmp_path, found_json=json.dumps([*results, results[0] | {"bbox": [0, 0, -1, 1]}]))
    with pytest.raises(InputError, match=f"found.json, result {len(results)}:"):
        nms(tmp_path / "found.json")


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("spell", [dict, json.dumps, lambda rle: rle | {"counts": rle["counts"].encode()}])
def test_masks_in_parquet(tmp_path, masked, spell):
    truth, results, expected = masked
    rows = [each | {"segmentation": spell(each["segmentation"])} for each in results]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "found.parquet")
    result = mean_ap(tmp_path / "found.parquet", truth, iou_type="segm", box_format="xywh")
    assert result.metrics == pytest.approx(expected["segm"], abs=1e-12)


@pytest.mark.parametrize("layout", ["rows", "nested", "npy"])
def test_labels_in_tables_and_arrays(tmp_path, layout):
    truth, results = scenes(6)
    objects = [
        each | {"area": each["bbox"][2] * each["bbox"][3], "iscrowd": 0} for each in truth["annotations"]
    ]
    images = {
        image["id"]: [each for each in objects if each["image_id"] == image["id"]]
        for image in truth["images"]
    }
    path = tmp_path / "truth.parquet"
    if layout == "npy":
        path = tmp_path
        for image, own in images.items():
            rows = [[*corners(each["bbox"]), each["category_id"]] for each in own]
            np.save(tmp_path / f"{image:012}.npy", np.reshape(rows, (-1, 5)))
    else:
        nested = [
            {
                "image_id": image,
                "objects": {key: [each[key] for each in own] for key in ("id", "bbox", "category_id")},
            }
            for image, own in images.items()
        ]
        pq.write_table(pa.Table.from_pylist(objects if layout == "rows" else nested), path)
    result = mean_ap(results, path, label_box_format="xyxy" if layout == "npy" else "xywh")
    assert result.metrics == pytest.approx(
        pycocotools(truth | {"annotations": objects}, results)[0], abs=1e-12
    )


def damaged(data, rng):
    at = rng.randrange(len(data))
    insert = rng.choice(
        [b"", b"-", b"9e999", b"99999999999999999999", b"null", b'"', b"[]", b"{}", b"\n", rng.randbytes(1)]
    )
    return data[:at] if rng.random() < 0.15 else data[:at] + insert + data[at + rng.choice([0, 1, 1, 4]) :]


@pytest.mark.parametrize("kind", ["results", "data set", "masks", "polygons", "xml", "yolo", "text"])
def test_damage_gives_a_result_or_a_refusal(tmp_path, kind):
    truth, results = scenes(0, kind in ("masks", "polygons"))
    truth = truth | {"annotations": truth["annotations"][:4], "images": truth["images"]}
    coco_files = {"found_json": json.dumps(results[:4]), "truth_json": json.dumps(truth)}
    files, victim = {
        "results": (coco_files, "found_json"),
        "data set": (coco_files, "truth_json"),
        "masks": (coco_files, "found_json"),
        "polygons": (coco_files, "truth_json"),
        "xml": ({"a_txt": "traffic light 0.9 20 10 60 50", "a_xml": XML}, "a_xml"),
        "yolo": ({"a_txt": "0 0.2 0.3 0.2 0.4 0.9\n" * 3, "a_xml": XML}, "a_txt"),
        "text": ({"a_txt": "traffic light 0.9 20 10 60 50\n" * 3, "a_xml": XML}, "a_txt"),
    }[kind]
    paths = [write(tmp_path, **files) / name.replace("_", ".") for name in files]
    settings = {"classes": ["traffic light"]} if kind == "yolo" else {}
    settings["iou_type"] = "segm" if kind in ("masks", "polygons") else "bbox"
    rng, outcomes = random.Random(kind), set()
    for _ in range(80):
        write(tmp_path, **{victim: damaged(files[victim].encode(), rng)})
        try:
            outcomes.add(0 <= (mean_ap(*paths, **settings).metrics["ap"] or 0) <= 1)
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
