"""Each doubt is raised, stops a strict run, and is mended by its own remedy."""

import json
import shlex

import pytest

from evalcli.cli import execute
from evalcli.doubts import NAMES
from tests.conftest import ROOT
from tests.inputs.doubtful import SAMPLES


@pytest.fixture
def run(capsys):
    def run(*arguments):
        code = execute([*arguments, "--json", "-"])
        out, err = capsys.readouterr()
        return code, json.loads(out) if out else err

    return run


@pytest.fixture(params=SAMPLES)
def doubted(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, make = SAMPLES[request.param]
    return name, make()


def test_a_doubt_is_a_warning_and_stops_a_strict_run(doubted, run):
    name, sample = doubted
    code, result = run(*sample.command.split())
    assert code == 0, result
    doubts = [doubt for doubt in result["doubts"] if doubt["name"] == name]
    assert doubts
    assert all(doubt["message"] in result["warnings"] for doubt in doubts)
    code, error = run(*sample.command.split(), "--strict")
    assert code == 2
    assert f"[{name}]" in error
    names = ",".join(doubt["name"] for doubt in result["doubts"])
    code, accepted = run(*sample.command.split(), "--strict", "--accept", names)
    assert (code, accepted["doubts"], accepted["metrics"]) == (0, [], result["metrics"])


def test_the_remedy_gives_the_right_figure(doubted, run):
    name, sample = doubted
    arguments = sample.command.split()
    for doubt in run(*arguments)[1]["doubts"]:
        if doubt["name"] == name:
            words = [sample.supplied.get(word, word) for word in shlex.split(doubt["remedy"])]
            arguments = (
                arguments[:-2] if name == "limit-range" else arguments
            ) + words  # in the limit's place
    code, result = run(*arguments, "--strict")
    assert code == 0, result
    figures = result["counts"] | result["metrics"]
    assert {key: figures[key] for key in sample.right} == pytest.approx(sample.right)


def test_every_doubt_has_a_sample_and_a_row_in_the_docs():
    assert {name for name, _ in SAMPLES.values()} == set(NAMES)
    page = (ROOT / "docs/reading.md").read_text()
    assert [name for name in NAMES if f"| `{name}` |" not in page] == []


def test_the_demo_raises_no_doubt():
    assert execute(["run", str(ROOT / "configs/demo.yaml"), "--set", "strict=true", "--quiet"]) == 0


YOLO = "--labels coco8/labels/val --image-sizes coco8/images/val"
RIGHT_JOBS = [
    ("detection/coco-val2014-100", "mean-ap dt_bbox.json --labels gt.json"),
    ("detection/coco-val2014-100", "mean-ap dt_segm.json --labels gt.json --iou-type segm"),
    ("detection/coco-val2014-100", "mean-ap dt_segm.json --labels gt.json --iou-type bbox"),
    ("detection/cartucho-indoor-85", "mean-ap dt --labels gt --protocol voc"),
    ("detection/voc2012-100", "mean-ap dt_rel_cxcywh --labels gt_voc_xml --classes dt.names"),
    ("detection/yolo-ultralytics-8", f"mean-ap predictions/coco8-val/labels {YOLO}"),
    ("detection/yolo-ultralytics-8", "mean-ap predictions/coco8-val --labels coco8/coco8.yaml"),
    (
        "detection/yolo-ultralytics-8",
        "mean-ap predictions/coco8-seg-val/labels --labels coco8-seg/coco8-seg.yaml",
    ),
    ("detection/yolo-ultralytics-8", "nms predictions/coco8-val/labels"),
    ("segmentation/voc-rgb-deeplab", "mean-iou pred --labels gt --preset voc"),
    ("tagging/wnut17-crf", "span-f1 crfsuite.conll"),
    ("tagging/wnut17-crf", "viterbi emissions.parquet --transitions transitions.npy"),
    ("tagging/wnut17-bert", "viterbi predictions.npy --labels label_ids.npy --classes tags.txt --scheme bio"),
]


@pytest.mark.parametrize(("folder", "command"), RIGHT_JOBS)
def test_real_files_raise_no_doubt(data, monkeypatch, run, folder, command):
    monkeypatch.chdir(data / folder)
    code, result = run(*command.split(), "--strict")
    assert code == 0, result
