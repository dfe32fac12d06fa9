"""Every case again, from memory, a batch at a time."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import evalcli
from tests.contract.conftest import assert_same, figures

METRICS = {
    metric.command: metric
    for metric in (evalcli.Accuracy, evalcli.MeanIoU, evalcli.MeanAP, evalcli.SpanF1, evalcli.Panoptic)
}
IN_FILES_ALONE = {
    "mean-iou-nifti": "each file has its own spacing",
    "panoptic-json": "its pixels lie in PNGs",
    "span-f1-conll": "its rows are those of the case span-f1",
}
# Some images have only angles that could be radians, which is a doubt; some records are all rejected.
NOT_ONE_BY_ONE = ("mean-ap-rotated", "mean-ap-dota", "span-f1-offsets", "span-f1-strings")
READERS = {
    ".parquet": pd.read_parquet,
    ".csv": pd.read_csv,
    ".npy": np.load,
    ".tif": tifffile.imread,
    ".json": lambda path: json.loads(path.read_text()),
    ".jsonl": lambda path: list(map(json.loads, path.read_bytes().splitlines())),
}


def loaded(source):
    files = sorted(Path(source).rglob("*.*")) or [Path(source)]
    if files[0].suffix == ".png":
        return {"id": np.array([file.stem for file in files]), "mask": np.stack(list(map(Image.open, files)))}
    (file,) = files
    return READERS[file.suffix](file)


def cut_boxes(found, truth, rows):
    images = truth["images"][rows]
    ids = {image["id"] for image in images}
    records = found if isinstance(found, list) else json.loads(found.to_json(orient="records"))
    objects = [each for each in truth["annotations"] if each["image_id"] in ids]
    return [each for each in records if each["image_id"] in ids], truth | {
        "images": images,
        "annotations": objects,
    }


def cut(found, truth, rows):
    """Some samples' predictions and labels, the latter in the order of their own file."""
    if isinstance(truth, dict) and "annotations" in truth:
        return cut_boxes(found, truth, rows)
    if isinstance(found, dict):
        return [{name: column[rows] for name, column in side.items()} for side in (found, truth)]
    if isinstance(truth, pd.DataFrame):
        return found[rows], truth[truth["id"].isin(found[rows]["id"])]
    if isinstance(truth, list):
        return [each for each in found if each["text"] in {own["text"] for own in truth[rows]}], truth[rows]
    return found[rows], None if truth is None else truth[rows]


@pytest.fixture
def fed(case):
    """A function that feeds a new metric some of the case's samples, and the number of those."""
    if case.command not in METRICS or case.name in IN_FILES_ALONE:
        pytest.skip(IN_FILES_ALONE.get(case.name, "the command has no metric class"))
    settings = case.inputs | case.analysis
    found = loaded(settings.pop("predictions", None) or settings.pop("detections"))
    truth = loaded(settings.pop("labels")) if "labels" in settings else None
    if isinstance(found, np.ndarray):  # without ids, by which parts could look up their sites
        found = {"prediction": found, "site": pd.read_csv(settings.pop("by_table"))["site"].to_numpy()}
        truth = {"label": truth}

    def feed(start, stop, step):
        metric = METRICS[case.command](**settings)
        for first in range(start, stop, step):
            metric.update(*cut(found, truth, slice(first, min(first + step, stop))))
        return metric

    return feed, len(
        truth.get("images", truth.get("label", truth.get("id"))) if isinstance(truth, dict) else found
    )


@pytest.fixture(params=["waiting", "settled"])
def reading(request, monkeypatch):
    """The cases are so small that their batches would otherwise all be read as one."""
    if request.param == "settled":
        monkeypatch.setattr("evalcli.api.running.DECIDING_BYTES", 600)


@pytest.mark.parametrize("step", [1, 7])
@pytest.mark.usefixtures("reading")
def test_any_batching_gives_the_files_result(case, fed, step):
    feed, count = fed
    assert_same(
        figures(feed(0, count, max(step, 4) if case.name in NOT_ONE_BY_ONE else step).compute()),
        figures(case.result),
    )


@pytest.mark.usefixtures("reading")
def test_pickled_parts_merge_into_the_files_result(case, fed):
    feed, count = fed
    first, *others = (feed(count * part // 3, count * (part + 1) // 3, 5) for part in range(3))
    for other in others:
        first.compute()
        first.merge(pickle.loads(pickle.dumps(other)))
    assert_same(figures(first.compute()), figures(case.result))
