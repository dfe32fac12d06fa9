import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalcli import InputError, nms
from evalcli.inputs.boxes import grouping
from tests.tasks.detection.oracles import A, B, corners, found, pycocotools, scenes, suppress

pytestmark = pytest.mark.usefixtures("either_backend")

BOX = [0, 0, 10, 10]


@pytest.fixture
def kept(tmp_path):
    def indices(detections, **settings):
        nms(detections, **settings, output=tmp_path / "kept.npy")
        return np.load(tmp_path / "kept.npy").tolist()

    return indices


def indices_of(records):
    return [each["index"] for each in records]


@pytest.mark.parametrize(
    ("rows", "settings", "expected"),
    [
        ([[*BOX, 0.1], [1, 1, 10, 10, 0.9], [20, 20, 30, 30, 0.5]], {}, [1, 2]),
        ([[*BOX, 0.5]] * 100, {}, [0]),
        (np.array([[0, 0, 300, 300]] * 2, np.float16), {}, [0]),
        ([BOX, [0, 0, 10, 3]], {"iou_threshold": 0.3}, [0, 1]),
        ([BOX, [0, 0, 10, 7]], {"iou_threshold": 0.7}, [0, 1]),
        ([[*BOX, 1, 0], [-11, -11, -1, -1, 1, 1], [*BOX, 1, 100_000], [*BOX, 1, 100_000]], {}, [0, 1, 2]),
        ([[*BOX, 1, 0], [*BOX, 2, 1]], {"class_agnostic": True}, [1]),
        ([[5, 5, 5, 5]] * 2, {}, [0, 1]),
        (np.array([[*BOX, 0.7], [20, 20, 30, 30, 0.6]], np.float32), {"score_threshold": 0.7}, [0]),
        ([[*BOX, 1, 0], [*BOX, 3, 1], [*BOX, 2, 2]], {"max_detections": 2}, [1, 2]),
        (np.zeros((0, 6)), {}, []),
    ],
)
def test_small_cases(kept, rows, settings, expected):
    assert kept(np.array(rows), **settings) == expected


@pytest.mark.parametrize("box_format", ["xyxy", "xywh", "cxcywh", "yxyx", "xxyy"])
def test_box_formats(kept, box_format):
    results = [each | {"image_id": 0, "bbox": np.round(each["bbox"]).tolist()} for each in scenes(1)[1]]
    x, y, w, h = np.array([each["bbox"] for each in results]).T
    columns = {
        "xyxy": [x, y, x + w, y + h],
        "xywh": [x, y, w, h],
        "cxcywh": [x + w / 2, y + h / 2, w, h],
        "yxyx": [y, x, y + h, x + w],
        "xxyy": [x, x + w, y, y + h],
    }[box_format] + [[each[key] for each in results] for key in ("score", "category_id")]
    assert kept(np.stack(columns, axis=1), box_format=box_format) == indices_of(suppress(results))


@pytest.mark.parametrize("agnostic", [False, True])
@pytest.mark.parametrize("method", ["hard", "soft-linear", "soft-gaussian"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_coco_results_in_and_out(tmp_path, seed, method, agnostic):
    results = [each | {"note": "é", "track": {"id": row}} for row, each in enumerate(scenes(seed)[1][:150])]
    (tmp_path / "in.json").write_text(json.dumps(results))
    settings = {"method": method, "class_agnostic": agnostic, "sigma": 0.3, "score_threshold": 0.1}
    nms(tmp_path / "in.json", iou_threshold=0.4, **settings, output=tmp_path / "out.json", batch_size=5)
    expected = suppress(results, 0.4, method, 0.3, 0.1, agnostic)
    assert json.loads((tmp_path / "out.json").read_text()) == [
        results[each["index"]] | {"score": pytest.approx(each["score"], abs=1e-12)} for each in expected
    ]


@pytest.mark.parametrize("method", ["hard", "soft-linear"])
def test_the_sweep_scores_each_threshold(method):
    truth, results = scenes(2)
    result = nms(results, labels=truth, method=method, iou_threshold=(0.9, 0.2, 0.6))
    survivors = [suppress(results, threshold, method) for threshold in (0.2, 0.6, 0.9)]
    expected = [pycocotools(truth, each)[0] for each in survivors]
    best = int(np.argmax([figures["ap"] for figures in expected]))
    sweep = result.tables["sweep"]
    assert [row["ap"] for row in sweep] == pytest.approx([each["ap"] for each in expected], abs=1e-12)
    assert [(row["kept"], row["best"]) for row in sweep] == [
        (len(each), place == best) for place, each in enumerate(survivors)
    ]
    assert result.metrics == pytest.approx(
        expected[best] | {"kept_fraction": len(survivors[best]) / len(results)}
    )


def test_masks_are_scored_after_suppressing_their_boxes():
    truth, results = scenes(2, masks=True)
    metrics = nms(results, labels=truth, iou_type="segm").metrics
    assert metrics["ap"] == pytest.approx(pycocotools(truth, suppress(results), "segm")[0]["ap"], abs=1e-12)


def test_interleaved_images_pass_through_the_disk_with_all_their_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(grouping, "HELD_BYTES", 2000)
    results = [each | {"tag": f"t{row}", "extra": [row, None]} for row, each in enumerate(scenes(1)[1])]
    (tmp_path / "in").mkdir()
    for name, part in (("a", results[:40]), ("b", results[40:])):
        pq.write_table(pa.Table.from_pylist(part), tmp_path / f"in/{name}.parquet", row_group_size=16)
    nms(tmp_path / "in", box_format="xywh", output=tmp_path / "out.parquet", batch_size=2)
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == suppress(results)


def by_image(results):
    images = dict.fromkeys(each["image_id"] for each in results)
    return {image: [each for each in results if each["image_id"] == image] for image in images}


NESTINGS = {
    "struct of lists": lambda boxes, scores, labels: {
        "pred": {"boxes": boxes, "scores": scores, "labels": labels}
    },
    "lists": lambda boxes, scores, labels: {
        "boxes": boxes,
        "scores": scores,
        "labels": list(map(str, labels)),
    },
    "list of structs": lambda *lists: {
        "objects": [
            {"bbox": box, "score": score, "label": f"c{key}"} for box, score, key in zip(*lists, strict=True)
        ]
    },
    "list of structs with named corners": lambda *lists: {
        "detections": [
            {
                "score": score,
                "label": key,
                "box": dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)),
            }
            for box, score, key in zip(*lists, strict=True)
        ]
    },
    "rows of six": lambda *lists: {
        "boxes": [[*box, score, key] for box, score, key in zip(*lists, strict=True)]
    },
}


@pytest.mark.parametrize("ending", [".parquet", ".jsonl", ".json"])
@pytest.mark.parametrize("nesting", NESTINGS)
def test_boxes_nested_by_image(tmp_path, kept, nesting, ending):
    images, path = {-1: []} | by_image(scenes(1)[1]), tmp_path / f"in{ending}"
    rows = [
        {"image_id": image}
        | NESTINGS[nesting](
            [corners(each["bbox"]) for each in own],
            *([each[key] for each in own] for key in ("score", "category_id")),
        )
        for image, own in images.items()
    ]
    if ending == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=3)
    else:
        path.write_text(json.dumps(rows) if ending == ".json" else "\n".join(map(json.dumps, rows)))
    expected = suppress([each for own in images.values() for each in own])
    assert kept(path, batch_size=4) == indices_of(expected)
    assert nms(path, output=tmp_path / "out.parquet").counts["images"] == len(images)
    written = pq.read_table(tmp_path / "out.parquet")
    assert written["image_id"].to_pylist() == [each["image_id"] for each in expected]


@pytest.mark.parametrize("ending", [".json", ".parquet", ".csv", ".jsonl"])
def test_what_is_written_scores_as_what_was_kept(tmp_path, ending):
    truth, results = scenes(3)
    (tmp_path / "in").mkdir()
    for image, own in by_image(results).items():
        np.save(
            tmp_path / f"in/{image}.npy",
            [[*each["bbox"], each["score"], each["category_id"]] for each in own],
        )
    nms(tmp_path / "in", box_format="xywh", method="soft-gaussian", output=tmp_path / f"out{ending}")
    expected = pycocotools(truth, suppress(results, method="soft-gaussian"))[0]
    metrics = nms(tmp_path / f"out{ending}", labels=truth, iou_threshold=1).metrics
    assert metrics == pytest.approx(expected | {"kept_fraction": 1}, abs=1e-12)


@pytest.mark.parametrize("ending", [".json", ".parquet", ".csv"])
def test_nothing_kept_still_writes_a_readable_file(tmp_path, ending):
    nms(scenes(1)[1], score_threshold=2, output=tmp_path / f"out{ending}")
    assert nms(tmp_path / f"out{ending}", box_format="xywh").counts["boxes"] == 0


def test_the_padding_never_matters(kept):
    boxes = np.array([[BOX, BOX, [np.nan] * 4], [[9, 9, 1, 1]] * 3, [BOX] * 3])
    assert kept(boxes, scores=np.array([[1, 2, np.nan], [0, 0, 0], [1, 1, 5]]), lengths=[2, 0, 2]) == [1, 2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"iou_threshold": 1.5}, "iou.threshold"),
        ({"iou_threshold": (0.4, 0.5)}, "pass --labels"),
        ({"method": "soft-linear"}, "soft NMS needs them"),
        ({"score_threshold": 0.5}, "--score-threshold needs them"),
        ({"method": "soft-linear", "scores": [-2.0]}, "row 0: the score is -2.0.*logits"),
        ({"scores": [1.0, 2.0]}, "1 rows but .* has 2"),
        ({"lengths": [1, 1]}, "adds up to 2"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message):
        nms(np.array([BOX]), **settings)


def test_a_scored_box_of_no_size_is_not_padding(kept):
    assert kept(np.array([[[*BOX, 0.5], [0, 0, 0, 0, 0.6]]])) == [1, 0]


def test_cocos_own_keys_come_first(kept):
    others = {"x": 0, "y": 0, "width": 640, "height": 480, "confidence": 1, "class_id": 0}
    assert kept([found(A, 0.1) | others, found(B, 0.2) | others]) == [1, 0]


def test_yolo_boxes_become_coco_results_in_pixels(tmp_path):
    (tmp_path / "a.txt").write_text("3 0.5 0.5 0.25 0.5 0.99")
    sizes = {"image_id": ["a.jpg"], "width": [200], "height": [100]}
    nms(tmp_path / "a.txt", image_sizes=sizes, output=tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == [found([75, 25, 50, 50], 0.99, "a", 3)]


@pytest.mark.parametrize("method", ["soft-linear", "soft-gaussian"])
def test_soft_nms_of_a_crowded_scene(tmp_path, method):
    rng = np.random.default_rng(0)
    boxes = np.hstack([rng.uniform(0, 300, (400, 2)), rng.uniform(0, 60, (400, 2))]).tolist()
    results = [found(box, int(rng.integers(9)) / 8) for box in boxes]
    nms(results, method=method, iou_threshold=0.1, output=tmp_path / "out.parquet")
    written, expected = pq.read_table(tmp_path / "out.parquet").to_pydict(), suppress(results, 0.1, method)
    assert written["index"] == indices_of(expected)
    assert written["score"] == pytest.approx([each["score"] for each in expected], abs=1e-12)
