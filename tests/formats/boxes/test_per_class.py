"""A file for each class, as the VOC devkit and darknet write results."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalcli import InputError, mean_ap
from tests.formats.boxes.files import SCENES, listed, read_back, scratch, write

PREFIXES = ["comp4_det_test_", "comp3_det_val_", "comp4_6f1c-4a_det_test_", "det_test_", ""]


@settings(max_examples=40)
@given(SCENES, st.sampled_from(PREFIXES))
def test_any_results_are_read_back(scenes, prefix):
    scenes = [[(name.replace(" ", "_"), box) for name, box in objects] for objects in scenes]
    with scratch():
        for name in {name for _, name, _ in listed(scenes)}:
            lines = [
                f"{image} 0.5 {' '.join(map(str, box))}\n"
                for image, own, box in listed(scenes)
                if own == name
            ]
            write(f"results/{prefix}{name}.txt", "".join(lines[::-1]))
        write(f"results/{prefix}unseen.txt", "")
        for at in range(len(scenes)):
            write(f"truth/im{at}.xml", "<annotation/>")
        assert read_back("results", "truth") == listed(scenes)


def test_real_results_score_as_their_file_for_each_image_does(data):
    folder, by_class = data / "detection" / "voc2012-100", {}
    names = (folder / "dt.names").read_text().split()
    for file in sorted((folder / "dt_abs_xyxy").iterdir()):
        for key, *numbers in map(str.split, file.read_text().splitlines()):
            by_class.setdefault(names[int(key)], []).append(" ".join([file.stem, *numbers]))
    for name, lines in by_class.items():
        write(f"results/comp4_det_test_{name}.txt", "\n".join(lines))
    expected = mean_ap(
        folder / "dt_abs_xyxy", folder / "gt_voc_xml", classes=folder / "dt.names", protocol="voc"
    )
    assert mean_ap("results", folder / "gt_voc_xml", protocol="voc", strict=True).metrics == pytest.approx(
        expected.metrics
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"comp4_det_test_a": "x 0.5 0 0 9 9\n\nx 0 0 9 9"},
            "a.txt, line 3: 'x 0 0 9 9' ends with 4 numbers",
        ),
        ({"comp4_det_test_a": "x 0.5 0 0 9 9\n\nx 0.5 9 9 0 0"}, "a.txt, line 3: .* negative width"),
        ({"comp4_det_test_a": "", "comp3_det_test_a": ""}, "both hold the class 'a'"),
    ],
)
def test_bad_results(files, message):
    for name, text in files.items():
        write(f"results/{name}.txt", text)
    with pytest.raises(InputError, match=message):
        mean_ap("results", write("truth/x.xml", "<annotation/>"))
