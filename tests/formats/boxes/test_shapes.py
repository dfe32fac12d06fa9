"""What people draw in CVAT and LabelMe."""

import base64
import io
from itertools import groupby
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask

from evalcli import InputError, mean_ap
from tests.formats.boxes.files import SCENES, listed, picture, read_back, scratch, write

LEFT, RIGHT = [[10, 10], [30, 10], [10, 40]], [[50, 10], [70, 10], [70, 40]]
PATCH = np.array([[1, 1, 1, 0], [0, 0, 1, 0], [0, 0, 1, 1]], np.uint8)


def cvat(*images):
    body = "".join(
        f'<image id="{at}" name="im{at}.jpg" width="200" height="100">\n{each}\n</image>\n'
        for at, each in enumerate(images)
    )
    return write(
        "annotations.xml",
        f'<?xml version="1.0"?>\n<annotations><version>1.1</version><meta/>\n{body}</annotations>',
    )


def polygon(points, label="cat", more=""):
    return f'<polygon label={quoteattr(label)} points="{";".join(f"{x},{y}" for x, y in points)}" {more}/>'


def labelme(*images):
    for at, shapes in enumerate(images):
        sized = {
            "imagePath": f"..\\photos\\im{at}.jpg",
            "imageData": None,
            "imageHeight": 100,
            "imageWidth": 200,
        }
        write(f"drawn/im{at}.json", {"version": "5.5.0", "flags": {}, "shapes": shapes} | sized)
    return "drawn"


def shape(kind, points, label="cat", **more):
    return {"label": label, "points": points, "shape_type": kind, "group_id": None, "flags": {}} | more


@settings(max_examples=40)
@given(SCENES, st.booleans())
def test_any_cvat_export_is_read_back(scenes, polygons):
    def drawn(name, box):
        if polygons:
            return polygon([box[:2], box[2:], [box[0], box[3]]], name)
        return '<box label={} xtl="{}" ytl="{}" xbr="{}" ybr="{}" occluded="0"/>'.format(
            quoteattr(name), *box
        )

    with scratch():
        labels = cvat(*("".join(drawn(*each) for each in objects) for objects in scenes))
        assert read_back([], labels) == listed(scenes, ".jpg")
        assert mean_ap([], labels).counts["images"] == len(scenes)


@settings(max_examples=40)
@given(SCENES, st.sampled_from([[0, 1, 2, 3], [2, 3, 0, 1], [0, 3, 2, 1], [0, 1, 2, 1, 2, 3, 0, 3]]))
def test_any_labelme_folder_is_read_back(scenes, order):
    """A rectangle is saved as it was dragged, and the images lie beside the files."""
    with scratch():
        picture("drawn/im0.jpg")
        images = [
            [shape("rectangle", np.take(box, order).reshape(-1, 2).tolist(), name) for name, box in objects]
            for objects in scenes
        ]
        assert read_back([], labelme(*images)) == listed(scenes)


def test_cvats_other_shapes():
    box = 'label="cat" xtl="10" ytl="20" xbr="50" ybr="30"'
    labels = cvat(
        f'<box {box} rotation="90"/><ellipse label="dog" cx="50" cy="50" rx="20" ry="10"/><tag label="day"/>'
        f'<box {box}><attribute name="is_crowd">True</attribute></box><points label="eye" points="1,1"/>'
    )
    assert read_back([], labels) == [
        ("im0.jpg", "cat", [25, 5, 35, 45]),
        ("im0.jpg", "dog", [30, 40, 70, 60]),
    ]
    result = mean_ap([], labels, strict=True)
    assert result.counts["ignored_objects"] == 1
    assert "<points> (1), <tag> (1)" in [each.value for each in result.run.reading]
    assert [doubt.name for doubt in mean_ap([], cvat(f'<box {box} rotation="30"/>')).doubts] == [
        "rotated-boxes"
    ]


def test_labelmes_other_shapes():
    grouped = [
        shape("rectangle", corners, "dog", group_id=1) for corners in ([[0, 0], [5, 5]], [[6, 6], [9, 9]])
    ]
    labels = labelme(
        [
            shape("circle", [[50, 50], [53, 54]]),
            shape("point", [[1, 1]]),
            shape("polygon", LEFT, "__ignore__"),
            *grouped,
        ]
    )
    assert [row[2] for row in read_back([], labels)] == [[45, 45, 55, 55], [0, 0, 5, 5], [6, 6, 9, 9]]
    for name in ("im0", "undrawn"):
        write(f"found/{name}.txt", "cat 0.9 0 0 9 9")
    assert "scored as having no objects: 'undrawn'" in mean_ap("found", labels).warnings[0]


def in_cvat():
    runs = ", ".join(["0", *(str(len(list(run))) for _, run in groupby(PATCH.ravel()))])
    mask = f'<mask label="cat" rle="{runs}" left="100" top="60" width="4" height="3"/>'
    return cvat(polygon(LEFT, more='group_id="1"') + polygon(RIGHT, more='group_id="1"') + mask)


def in_labelme():
    Image.fromarray(PATCH).save(png := io.BytesIO(), "PNG")
    mask = shape("mask", [[100.0, 60.0], [103.0, 62.0]], mask=base64.b64encode(png.getvalue()).decode())
    return labelme([shape("polygon", LEFT, group_id=0), shape(None, RIGHT, group_id=0), mask])


@pytest.mark.parametrize("make", [in_cvat, in_labelme])
def test_grouped_polygons_and_painted_masks(make):
    parts = coco_mask.merge(
        coco_mask.frPyObjects([np.ravel(each).tolist() for each in (LEFT, RIGHT)], 100, 200)
    )
    painted = coco_mask.encode(np.asfortranarray(np.pad(PATCH, ((60, 37), (100, 96)))))
    results = [
        {"image_id": "im0", "category_id": "cat", "segmentation": each, "score": 1}
        for each in (parts, painted)
    ]
    assert mean_ap(results, make(), iou_type="segm", match_iou=1).metrics["ap"] == 1
    assert [row[2] for row in read_back([], make())] == [[10, 10, 70, 40], [100, 60, 104, 63]]


def test_they_can_hold_detections():
    found = cvat(polygon(LEFT)[:-2] + '><attribute name="Score">0.75</attribute></polygon>')
    truth = labelme([shape("polygon", LEFT, score=0.25)])
    assert mean_ap(found, truth).tables["best_f1"][0]["threshold"] == 0.75
    assert mean_ap(truth, found).tables["best_f1"][0]["threshold"] == 0.25


@pytest.mark.parametrize(
    ("make", "iou_type", "message"),
    [
        (lambda: cvat("", '<box label="a" xtl="x"/>'), "bbox", "annotations.xml, line 7: xtl is 'x'"),
        (lambda: cvat('<box label="a" xtl="1"/>'), "bbox", "annotations.xml, line 4: the box is"),
        (lambda: cvat('<polygon label="a" points="1,2;3"/>'), "bbox", "line 4: points is '1,2;3'"),
        (lambda: cvat('<polygon points="1,2;3,4"/>'), "bbox", "line 4: the class is missing"),
        (
            lambda: cvat('<box label="a" xtl="1" ytl="1" xbr="5" ybr="5"/>'),
            "segm",
            "line 4: the segmentation .* missing",
        ),
        (
            lambda: cvat('<mask label="a" rle="1, 2" left="0" top="0" width="2" height="2"/>'),
            "segm",
            "line 4: .* not the runs",
        ),
        (
            lambda: cvat('<mask label="a" rle="1, 2" width="1e9" height="1e9"/>'),
            "segm",
            "line 4: the mask cannot be read",
        ),
        (
            lambda: write("a.xml", '<annotations>\n<track id="0"/></annotations>'),
            "bbox",
            "line 2: .*CVAT for images",
        ),
        (
            lambda: write("a.xml", '<annotations><image name="a"/>\n<image name="a"/></annotations>'),
            "bbox",
            "line 2: .*line 1",
        ),
        (
            lambda: labelme([shape("rectangle", [[1, 1]])]),
            "bbox",
            "im0.json, shape 0: the rectangle has 1 points",
        ),
        (lambda: labelme([shape("polygon", [[1, 1, 1]])]), "bbox", r"im0.json: .*shapes\[0\].points\[0\]"),
        (
            lambda: labelme([shape("point", []), shape("polygon", LEFT, "")]),
            "bbox",
            "shape 1: the class is missing",
        ),
        (lambda: labelme([shape("mask", LEFT[:2], mask="AAAA")]), "segm", "shape 0: its mask is damaged"),
    ],
)
def test_bad_files(make, iou_type, message):
    with pytest.raises(InputError, match=message):
        mean_ap([], make(), iou_type=iou_type)
