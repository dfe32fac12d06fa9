import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalcli import InputError, mean_ap, nms
from evalcli.formats.opening import open_table
from evalcli.formats.table import Request
from tests.formats.boxes.files import write

DIAMOND, SQUARE = "50 10 90 50 50 90 10 50", "10 10 90 10 90 90 10 90"
OBJECTS = st.lists(
    st.tuples(
        st.lists(st.floats(-1e4, 1e4), min_size=8, max_size=8),
        st.sampled_from(["ship", "small-vehicle", "tennis court", "B747", "船"]),
        st.sampled_from(["", "0", "1", "2"]),
    ),
    min_size=1,
    max_size=5,
)


@settings(max_examples=40)
@given(OBJECTS, st.booleans(), st.sampled_from([" ", "\t"]), st.sampled_from(["\n", "\r\n", "\n\n"]))
def test_labels_are_read_as_written(objects, header, space, newline):
    lines = [space.join([*map(repr, corners), name, flag]) for corners, name, flag in objects]
    write("labelTxt/P1.txt", newline.join(["imagesource:GoogleEarth", "gsd:null"] * header + lines))
    table = open_table("labelTxt", Request("labels", ("boxes",), geometry="rotated"))
    names, *numbers = table.read(list(table.fields)).values()
    assert names.tolist() == [name for _, name, _ in objects]
    assert np.transpose(numbers).tolist() == [[*corners, int(flag or 0)] for corners, _, flag in objects]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("Task1_ship.txt", f"P1 0.9 {DIAMOND}"),
        ("ship.txt", f"P1 0.9 {DIAMOND}"),
        ("P1.txt", f"{DIAMOND} ship 0.9"),
        ("P1.txt", f"ship {DIAMOND} 0.9"),
        ("P1.txt", f"ship 0.9 {DIAMOND}"),
    ],
)
def test_the_forms_of_detections(name, line):
    write("labelTxt/P1.txt", f"gsd:0.1\n{DIAMOND} ship 0\n{SQUARE} ship 1")
    write("labelTxt/P2.txt", "imagesource:GoogleEarth\ngsd:0.1\n")
    write(f"found/{name}", line)
    result = mean_ap("found", "labelTxt", protocol="dota", match_iou=0.99, strict=True)
    assert (result.metrics["ap"], result.counts["images"], result.counts["ignored_objects"]) == (1, 2, 1)


def test_the_second_task_compares_the_upright_boxes():
    write("labelTxt/P1.txt", f"{DIAMOND} ship 0")
    write("found/Task2_ship.txt", "P1 0.9 10 10 90 90")
    write("found/Task2_plane.txt", "")
    assert mean_ap("found", "labelTxt", protocol="dota", iou_type="bbox", strict=True).metrics["ap"] == 1
    assert [doubt.remedy for doubt in mean_ap("found", "labelTxt").doubts] == ["--iou-type rotated"]
    with pytest.raises(InputError, match="no angle column"):
        mean_ap("found", "labelTxt", protocol="dota")


def test_images_named_like_the_devkits_files_stay_images():
    write("found/task1_a.txt", "0 0.5 0.5 0.2 0.2 0.9")
    assert [row["name"] for row in nms("found").per_class] == ["0"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("50 10 90 50 50 90 ship 0", "P1.txt, line 3: found .* four corners"),
        (f"{DIAMOND} 7 ship 0", "P1.txt, line 3: found"),
        ("10 10 90 90 90 10 10 90 ship 0", "P1.txt, line 3: .* crosses itself"),
    ],
)
def test_bad_labels(line, message):
    write("labelTxt/P1.txt", f"gsd:0.1\n{DIAMOND} ship 0\n{line}")
    write("found/Task1_ship.txt", f"P1 0.9 {DIAMOND}")
    with pytest.raises(InputError, match=message):
        mean_ap("found", "labelTxt", protocol="dota")


def test_bad_results():
    write("found/Task1_ship.txt", f"P1 0.9 {DIAMOND}\n\nP1 0.9 10 10 90 90")
    with pytest.raises(InputError, match=r"Task1_ship.txt, line 3: .* expected an image and 9"):
        nms("found", iou_type="rotated")
