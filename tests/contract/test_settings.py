"""Every setting works everywhere: in YAML, in saved states, with a checkpoint and on Dask."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import evalcli
from evalcli.api.jobs import options_of
from evalcli.cli import execute
from evalcli.doubts import NAMES
from evalcli.engine.settings import Scaling
from evalcli.reports.settings import GateSettings
from evalcli.tasks import COMMANDS, task_type
from tests.contract.conftest import assert_same, assert_within_scales, run
from tests.inputs.entities.test_offsets import counted
from tests.tasks.detection.oracles import scenes
from tests.tasks.entity_oracles import corpus
from tests.tasks.panoptic import every_setting
from tests.tasks.segmentation.oracles import blobs, near, save_nifti
from tests.tasks.tag_oracles import encode, random_spans, tag_names

ROWS = 24
TAGS = tag_names("bio", ["PER", "LOC"])


def table(name, **columns):
    rows = pd.DataFrame({key: list(each) for key, each in columns.items()})
    rows.to_csv(name, index=False) if name.endswith(".csv") else rows.to_parquet(name)
    return name


def array(name, values):
    np.save(name, values)
    return name


def text(name, lines):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(f"{line}\n" for line in lines))
    return name


def two_tables(argument, role, predicted, true):
    """With columns that only the flags can find, and one id that is repeated."""
    ids = [*range(ROWS - 1), 0]
    return {
        argument: table("model.parquet", key=ids, said=predicted.tolist()),
        "labels": table("truth.parquet", key=ids, meant=true.tolist()),
        "column": {role: "said", "id": "key"},
        "labels_column": {"label": "meant", "id": "key"},
        "read": {"labels.format": "parquet"},
        "on_duplicate": "first",
        "ids": text("val.txt", [key for key in ids if key % 5 != 3]),
        "output": "rows.csv",
    }


def class_scores(rng):
    labels = rng.integers(4, size=ROWS)
    scores = (np.eye(4)[labels] + rng.normal(size=(ROWS, 4))).round()
    return two_tables("predictions", "scores", scores, labels) | {
        "classes": text("classes.txt", "abcd"),
        "top_k": [1, 2],
        "ties": "last",
        "ranked": False,
        "ignore_index": 3,
        "on_invalid": "skip",
        "calibration": True,
        "bins": 4,
        "score_type": "logits",
    }


def one_score(rng):
    """It also takes the settings that all commands share, which the same code handles for each."""
    labels = rng.integers(2, size=ROWS)
    model = table(
        "model.csv", id=range(ROWS), label=labels, score=rng.random(ROWS) * 0.7 + 0.3 * (1 - labels)
    )
    own = {"predictions": model, "decision_threshold": 0.3, "positive_class": "0"}
    own |= {"auc": True, "at_precision": 0.7, "at_recall": 0.7, "at_specificity": 0.7}
    run("accuracy", own | {"json": "main.json"})
    return own | {
        "by": ["site"],
        "by_table": table("sites.csv", id=range(ROWS), site=["day", "night"] * (ROWS // 2)),
        "min": {"top1": 0.1},
        "max": {"total": 99},
        "max_drop": {"top1": 0},
        "baseline": "main.json",
        **{kind: f"report.{kind}" for kind in ("markdown", "junit", "csv", "html")},
        "all_classes": True,
        "device": "auto",
    }


def label_sets(rng):
    labels = rng.integers(2, size=(ROWS, 3))
    return {
        "predictions": array("scores.npy", rng.normal(labels)),
        "labels": array("labels.npy", labels),
        "multi_label": True,
        "decision_threshold": {"1": 0.2, "*": 0.6},
        "weights": array("weights.npy", rng.random(ROWS)),
    }


def padded_scores(rng):
    labels = rng.integers(3, size=(ROWS, 5))
    return {
        "predictions": array("scores.npy", np.eye(3)[labels] + rng.normal(size=(ROWS, 5, 3))),
        "labels": array("labels.npy", labels),
        "lengths": array("lengths.npy", rng.integers(1, 6, size=ROWS)),
    }


def masks_of_255(rng):
    predicted, true = rng.choice([0, 255], (ROWS, 4, 5)), rng.choice([0, 7, 255], (ROWS, 4, 5))
    return two_tables("predictions", "prediction", predicted, true) | {
        "num_classes": 2,
        "classes": text("classes.txt", ["ground", "object"]),
        "class_axis": "none",
        "label_map": {255: 1},
        "prediction_map": {255: 1},
        "ignore_index": 7,
    }


def preset_masks(rng):
    return {
        "predictions": array("model.npy", rng.integers(3, size=(ROWS, 4, 5))),
        "labels": array("truth.npy", rng.choice([0, 7, 8, 11], (ROWS, 4, 5))),
        "preset": "cityscapes",
        "prediction_ids": "train",
        "label_ids": "dataset",
    }


def coloured_masks(rng):
    colours = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0]], np.uint8)
    for folder, values in (("model", colours), ("truth", np.arange(4, dtype=np.uint8))):
        Path(folder).mkdir()
        for index in range(ROWS):
            Image.fromarray(values[rng.integers(len(values), size=(4, 5))]).save(f"{folder}/{index}.png")
    return {
        "predictions": "model",
        "labels": "truth",
        "preset": "voc",
        "palette": "voc",
        "reduce_zero_label": True,
    }


def object_scores(rng):
    true = rng.random((ROWS, 6, 8)) < 0.5
    Path("photos").mkdir()
    return {
        "predictions": array("model.npy", rng.normal(2 * true - 1)),
        "labels": array("truth.npy", true),
        "preset": "binary",
        "score_type": "logits",
        "decision_threshold": 0.42,
        "boundary": True,
        "images": "photos",
        "output": "rows.csv",
    }


def volumes(rng):
    for index in range(ROWS):
        save_nifti(f"truth/{index}.nii.gz", true := blobs(rng, (5, 6, 7), 4))
        save_nifti(f"model/{index}.nii.gz", near(rng, true, 4), (2, 2, 2))
    own = {"volumes": True, "region": {"core": "1+3"}, "check_affines": False, "output": "rows.csv"}
    own |= {"surface": True, "surface_tolerance": 1.5, "spacing": [1, 2, 0.5]}
    return {"predictions": "model", "labels": "truth", "num_classes": 4} | own


def tagged(rng, argument, role):
    true = np.array(
        [
            [TAGS.index(tag) for tag in encode(random_spans(rng, 6, ["PER", "LOC"]), 6, "bio")]
            for _ in range(ROWS)
        ]
    )
    scores = 2 * np.eye(len(TAGS))[true] + rng.normal(size=(*true.shape, len(TAGS)))
    true[::5, -1] = -1
    predicted = scores if role == "emissions" else scores.argmax(axis=2)
    own = {"classes": text("tags.txt", TAGS), "scheme": "bio", "ignore_index": -1}
    return two_tables(argument, role, predicted, true) | own


def cut_short(rng):
    return {"lengths": array("lengths.npy", rng.integers(3, 7, size=ROWS))}


def masked(rng):
    return {"token_mask": array("mask.npy", (np.arange(6) < rng.integers(3, 7, size=(ROWS, 1))).astype(int))}


def entities(rng):
    gold, predicted = corpus(count=ROWS)
    return {
        "predictions": text("model.jsonl", map(json.dumps, counted(predicted, "utf16", True))),
        "labels": text("truth.jsonl", map(json.dumps, counted(gold, "bytes", True))),
        "offset_unit": "utf16",
        "label_offset_unit": "bytes",
        "ends": "inclusive",
        "label_ends": "inclusive",
        "match": "offsets",
        "partial": True,
        "trim_spans": True,
        "tag_map": {"ORG": "LOC"},
        "output": "rows.csv",
    }


def moves(rng):
    return {"transitions": array("moves.npy", rng.normal(size=(len(TAGS), len(TAGS))))}


def crf(rng):
    ends = {f"{end}_transitions": array(f"{end}.npy", rng.normal(size=len(TAGS))) for end in ("start", "end")}
    own = {"transitions_layout": "to-from", "marginals": True, "output_scores": "rows.scores.csv"}
    return tagged(rng, "emissions", "emissions") | cut_short(rng) | moves(rng) | ends | own


def crf_with_ends(rng):
    emissions = array("emissions.npy", rng.normal(size=(ROWS, 6, len(TAGS))))
    return {"emissions": emissions, "include_bos_eos_tag": True} | masked(rng) | moves(rng)


def boxes(rng):
    """True and detected (images, 3, 4) as cxcywh, in images of 100 by 100, and their classes."""
    true = np.concatenate([rng.uniform(30, 70, (ROWS, 3, 2)), rng.uniform(20, 40, (ROWS, 3, 2))], axis=2)
    return true, true + rng.normal(0, 3, true.shape), rng.integers(2, size=(ROWS, 3))


def box_arrays(rng):
    true, found, classes = boxes(rng)
    np.savez("truth.npz", boxes=true, labels=classes)
    return {
        "detections": array("boxes.npy", found),
        "scores": array("scores.npy", rng.random((ROWS, 3))),
        "class_ids": array("classes.npy", classes),
        "lengths": array("lengths.npy", rng.integers(1, 4, size=ROWS)),
        "label_lengths": array("label_lengths.npy", rng.integers(1, 4, size=ROWS)),
        "labels": "truth.npz",
        "box_format": "cxcywh",
        "label_box_format": "cxcywh",
    }


def box_texts(rng):
    true, found, classes = boxes(rng)
    for image in range(ROWS):
        rows = list(zip(classes[image], true[image] / 100, found[image] / 100, strict=True))
        text(f"truth/im{image}.txt", [" ".join(map(str, [1 - key, *box])) for key, box, _ in rows])
        text(f"model/im{image}.txt", [" ".join(map(str, [key, rng.random(), *box])) for key, _, box in rows])
    sides = [100] * ROWS
    return {
        "detections": "model",
        "labels": "truth",
        "score_position": "first",
        "normalized": "both",
        "classes": text("ours.txt", ["cat", "dog"]),
        "label_classes": text("theirs.txt", ["dog", "cat"]),
        "image_sizes": table(
            "sizes.csv", image_id=[f"im{n}" for n in range(ROWS)], width=sides, height=sides
        ),
        "protocol": "voc",
        "match_iou": [0.6],
        "box_format": "cxcywh",
    }


def box_tables(rng):
    true, found, classes = boxes(rng)
    found[0, 0, 2] = -1
    owners = {"image_id": np.repeat(np.arange(ROWS), 3), "category_id": classes.ravel()}
    return {
        "detections": table("model.parquet", **owners, said=found.reshape(-1, 4), score=rng.random(3 * ROWS)),
        "labels": table("truth.parquet", **owners, meant=true.reshape(-1, 4)),
        "column": {"box": "said"},
        "labels_column": {"box": "meant"},
        "read": {"format": "parquet"},
        "box_format": "cxcywh",
        "on_invalid": "skip",
        "recall_at": [1, 2],
        "ids": text("val.txt", [key for key in range(ROWS) if key % 5 != 3]),
    }


def coco_masks(rng):
    truth, results = scenes(0, masks=True)
    files = text("results.json", [json.dumps(results)]), text("truth.json", [json.dumps(truth)])
    return {"detections": files[0], "labels": files[1], "iou_type": "segm"}


def yolo_run(rng):
    true, found, classes = boxes(rng)
    Path("images/test").mkdir(parents=True)
    Path("labels").mkdir()
    results = []
    for image in range(ROWS):
        Image.new("L", (100, 100)).save(f"images/test/{image}.png")
        rows = list(zip(classes[image].tolist(), true[image] / 100, found[image].tolist(), strict=True))
        text(f"labels/test/{image}.txt", [" ".join(map(str, [key, *box])) for key, box, _ in rows])
        for key, _, (x, y, w, h) in rows:
            own = {"image_id": image, "category_id": key + 5, "score": rng.random()}
            results.append(own | {"bbox": [x - w / 2, y - h / 2, w, h]})
    text("run/predictions.json", [json.dumps(results)])
    return {
        "detections": "run",
        "labels": text("data.yaml", ["names: [cat, dog]", "test: images/test"]),
        "split": "test",
        "class_offset": 5,
        "images": "images",
        "errors": True,
        "at_precision": 0.9,
        "at_recall": 0.5,
        "score_threshold": 0.3,
        "output": "rows.csv",
    }


def poses(rng):
    true, found, classes = boxes(rng)
    owners = {"image_id": np.repeat(np.arange(ROWS), 3), "category_id": classes.ravel()}
    return {  # each box's numbers stand for two points
        "detections": table(
            "model.parquet", **owners, keypoints=found.reshape(-1, 4), score=rng.random(3 * ROWS)
        ),
        "labels": table("truth.parquet", **owners, keypoints=true.reshape(-1, 4), area=[900] * 3 * ROWS),
        "iou_type": "keypoints",
        "oks_sigmas": [0.1, 0.2],
    }


def rotated(rng):
    true, found, classes = boxes(rng)
    owners = {"image_id": np.repeat(np.arange(ROWS), 3), "category_id": classes.ravel()}
    owners["angle"] = rng.uniform(-90, 90, 3 * ROWS)
    return {
        "detections": table(
            "model.parquet", **owners, cxcywh=found.reshape(-1, 4), score=rng.random(3 * ROWS)
        ),
        "labels": table("truth.parquet", **owners, cxcywh=true.reshape(-1, 4)),
        "protocol": "dota",
        "angle_unit": "degrees",
        "counterclockwise": True,
        "output": "rows.csv",
    }


def ensemble(rng):
    own = box_tables(rng)
    other = pd.read_parquet(own["detections"]).assign(score=rng.random(3 * ROWS))[::2]
    other = other.assign(category_id=other["category_id"] + 1)
    models = [own["detections"], table("other.parquet", **other)]
    own |= {"class_offset": 1, "for_models": {"class_offset": 2}}
    return own | {"detections": models, "method": "wbf", "model_weights": [2, 1], "output": "rows.csv"}


def soft(rng):
    own = {"method": "soft-gaussian", "sigma": 0.2, "score_threshold": 0.1, "output": "rows.csv"}
    return box_tables(rng) | own | {"class_agnostic": True, "max_detections": 2}


JOBS = {
    "accuracy scores": class_scores,
    "accuracy binary": one_score,
    "accuracy sets": label_sets,
    "accuracy tokens": padded_scores,
    "mean-iou 255": masks_of_255,
    "mean-iou preset": preset_masks,
    "mean-iou colours": coloured_masks,
    "mean-iou binary": object_scores,
    "mean-iou volumes": volumes,
    "panoptic json": every_setting.documents,
    "panoptic arrays": lambda rng: every_setting.arrays(rng, two_tables, ROWS),
    "span-f1 lengths": lambda rng: tagged(rng, "predictions", "prediction") | cut_short(rng),
    "span-f1 mask": lambda rng: tagged(rng, "predictions", "prediction") | masked(rng),
    "span-f1 entities": entities,
    "viterbi crf": crf,
    "viterbi ends": lambda rng: crf_with_ends(rng) | {"n_best": 3},
    "mean-ap arrays": box_arrays,
    "mean-ap texts": box_texts,
    "mean-ap tables": box_tables,
    "mean-ap masks": coco_masks,
    "mean-ap yolo": yolo_run,
    "mean-ap poses": poses,
    "mean-ap rotated": rotated,
    "nms poses": poses,
    "nms rotated": rotated,
    "nms ensemble": ensemble,
    "nms yolo": yolo_run,
    "nms arrays": lambda rng: box_arrays(rng) | {"iou_threshold": [0.1, 0.6]},
    "nms texts": box_texts,
    "nms tables": soft,
    "nms masks": coco_masks,
}
ALWAYS = {
    "strict": True,
    "accept": list(NAMES),
    "workers": 1,
    "batch_size": 5,
    "quiet": True,
    "json": "result.json",
    "confidence_interval": True,
    "confidence_level": 0.9,
    "resamples": 20,
    "seed": 1,
}


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Writes a job's files into a new working folder, and gives its command and settings."""

    def made(name):
        (folder := tmp_path / name).mkdir()
        monkeypatch.chdir(folder)
        return name.split()[0], ALWAYS | JOBS[name](np.random.default_rng(0))

    return made


def test_every_setting_has_a_value_below(make):
    changed = {command: set() for command in COMMANDS}
    for name in JOBS:
        command, settings = make(name)
        options = options_of(command)
        changed[command] |= {
            key for key, value in settings.items() if options[key].parse(value) != options[key].default
        }
    anywhere = set.union(*changed.values(), Scaling.__struct_fields__)  # those are the ways to run a job
    for command in COMMANDS:
        assert set(task_type(command).Settings.__struct_fields__) - changed[command] == set(), command
        assert set(options_of(command)) - anywhere == set(), command


def written():
    """The figures and the rows of the last run, whose files are then removed."""
    paths = [Path("result.json"), *sorted(Path().glob("rows.*"))]
    result, *rows = (path.read_text() for path in paths)
    for path in paths:
        path.unlink()
    # The last bits of a marginal vary with the batch.
    rows = [re.sub(r"\d\.\d+", lambda number: f"{float(number[0]):.9f}", each) for each in rows]
    return json.loads(result) | {"run": None}, rows


@pytest.mark.parametrize("name", JOBS)
def test_every_setting_works_everywhere(name, make, cluster):
    command, settings = make(name)
    assert_within_scales(run(command, settings))
    expected = written()
    assert expected[0]["metrics"][expected[0]["headline"]["metric"]] not in (None, 0, 1)

    text("jobs.yaml", [json.dumps({"jobs": {"only": {"command": command, **settings}}})])
    assert execute(["run", "jobs.yaml", "--quiet"]) == 0
    assert_same(written(), expected)

    run(command, settings | {"scheduler": cluster.scheduler_address})
    assert_same(written(), expected)

    run(command, settings | {"checkpoint": "kept"})
    assert_same(written(), expected)
    for state in sorted(Path("kept").glob("*/*.state"))[::3]:
        state.unlink()
    assert "5 of 8 shards" in run(command, settings | {"checkpoint": "kept"}).run.notes[0]
    assert_same(written(), expected)

    ungated = {key: value for key, value in settings.items() if key not in GateSettings.__struct_fields__}
    for index in (1, 2):
        run(command, ungated | {"shard": f"{index}/2", "save_state": f"states/{index}.state"})
    evalcli.merge("states", **{key: value for key, value in settings.items() if key in options_of("merge")})
    assert_same(written()[0], expected[0])
