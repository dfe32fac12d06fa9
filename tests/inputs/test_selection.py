"""--ids gives the figures of an input that held only the listed samples."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import jaccard_score

import evalcli
from evalcli import InputError
from evalcli.cli import execute
from tests.tasks.detection.oracles import data_set, found
from tests.tasks.panoptic import scenes
from tests.tasks.segmentation.oracles import save_nifti

RNG = np.random.default_rng(0)
TRUE, GUESS = RNG.integers(3, size=(2, 30))
NAMES = [f"s{at:02}" for at in range(30)]
MASKS = RNG.integers(3, size=(2, 6, 4, 5), dtype=np.uint8)
BOX, OTHER = [10, 10, 20, 20], [50, 50, 20, 20]


def lines(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{row}\n" for row in rows))
    return path


@settings(max_examples=40)
@given(
    st.lists(st.integers(0, 29), min_size=1),
    st.integers(1, 9),
    st.sampled_from(["one", "two", "half", "none"]),
)
def test_rows(listed, batch_size, layout):
    listed = list(dict.fromkeys(listed))
    rows, order = sorted(listed), np.random.default_rng(0).permutation(30)
    inputs = {
        "one": [{"id": NAMES, "label": TRUE, "prediction": GUESS}],
        "two": [
            {"id": [*np.array(NAMES)[rows], "stray"], "prediction": [*GUESS[rows], 0]},
            {"id": np.array(NAMES)[order], "label": TRUE[order]},
        ],
        "half": [GUESS, {"id": NAMES, "label": TRUE}],
        "none": [GUESS, TRUE],
    }[layout]
    ids = listed if layout == "none" else [NAMES[at] for at in listed]
    result = evalcli.accuracy(*inputs, ids=ids, batch_size=batch_size)
    assert result.counts["total"] == len(rows)
    assert result.metrics["top1"] == pytest.approx(np.mean(TRUE[rows] == GUESS[rows]))


def test_rows_without_ids_keep_their_numbers(tmp_path):
    evalcli.accuracy(GUESS, TRUE, ids=[7, 3], output=tmp_path / "rows.csv")
    assert pd.read_csv(tmp_path / "rows.csv")["id"].tolist() == [3, 7]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("val.txt", "s03\ns07\n"),
        ("val", "\ufeff s03 \r\n\r\ns07\r\ns03"),
        ("val.txt", "./images/s03.jpg\n./images/s07.jpg\n"),
        ("val.csv", "s03\ns07\n"),
        ("val.csv", "Image ID\ns03\ns07\n"),
        ("val.csv", "Fold 1\n\nid\ns03\ns07\n"),
        ("val.csv", "fold;id\n1;s03\n1;s07\n"),
        ("val.json", '["s03", "s07"]'),
    ],
)
def test_the_forms_of_a_list(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    result = evalcli.accuracy({"id": NAMES, "label": TRUE, "prediction": GUESS}, ids=tmp_path / name, by="id")
    assert [part.value for part in result.slices] == ["s03", "s07"]


@pytest.mark.parametrize(
    ("inputs", "ids", "message"),
    [
        (
            [{"id": NAMES, "label": TRUE, "prediction": GUESS}],
            ["s01", "x"],
            "1 of the 2 ids .*'x'. It has 's00'",
        ),
        (
            [{"id": NAMES[1:], "pred": GUESS[1:]}, {"id": NAMES, "label": TRUE}],
            NAMES[:2],
            "not in predictions",
        ),
        ([GUESS, TRUE], ["s01"], "go by their numbers"),
        ([GUESS[:9], {"id": NAMES, "label": TRUE}], NAMES[:2], "9 rows"),
        ([{"id": ["x"], "pred": [0]}, {"id": NAMES, "label": TRUE}], ["id", "s01", "y"], "2 of the 2 ids"),
        ([GUESS, TRUE], [], "lists no sample"),
    ],
)
def test_refusals(inputs, ids, message):
    with pytest.raises(InputError, match=message):
        evalcli.accuracy(*inputs, ids=ids)


def save_masks(folder, masks, rows, ending):
    folder.mkdir(exist_ok=True)
    for row in rows:
        path = folder / f"{NAMES[row]}{ending}"
        if ending == ".png":
            Image.fromarray(masks[row]).save(path)
        else:
            np.save(path, masks[row]) if ending == ".npy" else save_nifti(path, masks[row][..., None])
    return folder


@pytest.mark.parametrize("labels", [".png", ".npy", "table"])
@pytest.mark.parametrize("predictions", [".png", ".npy", ".nii.gz", "table", "stack", "listed stack"])
def test_masks(tmp_path, predictions, labels):
    sides, rows = [], [4, 1, 2]
    for masks, kind, held in zip(MASKS, (predictions, labels), ([0, *rows], range(6)), strict=True):
        table = {"id": [NAMES[row] for row in held], "mask": masks[held]}
        own = {"table": table, "stack": masks, "listed stack": masks[rows]}
        sides.append(own[kind] if kind in own else save_masks(tmp_path / str(len(sides)), masks, held, kind))
    result = evalcli.mean_iou(
        *sides, num_classes=3, ids=lines(tmp_path / "val.txt", [NAMES[at] for at in rows])
    )
    assert result.metrics["miou"] == pytest.approx(
        jaccard_score(*MASKS[:, rows].reshape(2, -1), average="macro")
    )
    assert {row["id"] for row in result.tables["worst_images"]} == {"s01", "s02", "s04"}
    assert "row-order" in [doubt.name for doubt in result.doubts] or predictions != "listed stack"


def test_a_listed_mask_needs_both_files(tmp_path):
    sides = (
        save_masks(tmp_path / "p", MASKS[0], [0, 1], ".png"),
        save_masks(tmp_path / "l", MASKS[1], range(4), ".png"),
    )
    with pytest.raises(InputError, match=r"not in .*p: 's02'"):
        evalcli.mean_iou(*sides, num_classes=3, ids=NAMES[:3])


def test_sentences():
    gold, tags = [["B-X", "O"], ["B-X"], ["O", "B-Y"]], [["B-X", "O"], ["O"], ["B-Y", "B-Y"]]
    assert evalcli.span_f1(tags, gold, ids=[0, 2]).metrics["f1"] == pytest.approx(4 / 5)
    emissions = np.eye(2)[[[0, 1], [1, 1], [0, 0]]]
    own = {"labels": [[0, 1], [0, 0], [0, 1]], "lengths": [2, 2, 1], "ids": [0, 2]}
    assert evalcli.viterbi(emissions, **own).metrics["token_accuracy"] == 1


@pytest.mark.parametrize("ids", [[1, 3], ["a1.jpg", "a3.jpg"]])
def test_coco(ids):
    truth = data_set([BOX], [BOX], [])
    for image in truth["images"]:
        image["file_name"] = f"a{image['id']}.jpg"
    detections = [found(BOX, 0.5, 1), found(OTHER, 0.9, 2), found(OTHER, 0.9, 77)]
    for score in (evalcli.mean_ap, evalcli.nms):
        result = score(detections, labels=truth, ids=ids)
        assert (result.metrics["ap"], result.counts["images"]) == (pytest.approx(1), 2)
    for missing in (9, 77):
        with pytest.raises(InputError, match=str(missing)):
            evalcli.mean_ap(detections, truth, ids=[1, missing])


def test_yolo_images_may_lack_either_file(tmp_path):
    box = "0 0.5 0.5 0.2 0.2"
    for name in ("both", "missed", "unlisted"):
        lines(tmp_path / f"labels/{name}.txt", [box])
    for name, score in (("both", 0.5), ("false", 0.9), ("stray", 0.95)):
        lines(tmp_path / f"pred/{name}.txt", [f"{box} {score}"])
    sides = tmp_path / "pred", tmp_path / "labels"
    result = evalcli.mean_ap(*sides, ids=["both", "missed", "false", "empty"])
    assert (result.metrics["ap50"], result.counts["images"]) == (pytest.approx(51 / 101 / 2), 4)
    assert any("'empty'" in warning for warning in result.warnings)
    with pytest.raises(InputError, match="not in"):
        evalcli.mean_ap(*sides, ids=["other"])


def test_kept_boxes(tmp_path):
    detections = [found(BOX, 0.5, image) for image in (1, 2, 3, 3)]
    evalcli.nms(detections, ids=[3, 1, 9], output=tmp_path / "kept.json")
    assert [row["image_id"] for row in json.loads((tmp_path / "kept.json").read_text())] == [1, 3]


def test_panoptic(tmp_path):
    rng = np.random.default_rng(0)
    truth, guess = zip(*(scenes.random_pair(rng, rng) for _ in range(5)), strict=True)

    def score(name, true_rows, found_rows, **settings):
        images = [{"id": row} for row in true_rows]
        own = {"images": images, "categories": scenes.CATEGORIES}
        labels = scenes.write_side(
            tmp_path / f"{name}-gt.json", [truth[at] for at in true_rows], true_rows, **own
        )
        model = scenes.write_side(tmp_path / f"{name}.json", [guess[at] for at in found_rows], found_rows)
        return evalcli.panoptic(model, labels, **settings)

    chosen = score("all", range(5), [3, 0, 1], ids=[1, 3], strict=True)
    assert (
        chosen.metrics == score("cut", [1, 3], [1, 3]).metrics != score("whole", range(5), range(5)).metrics
    )


def scored(names, ids, **columns):
    """The places among `names` of the samples that were scored."""
    table = {"id": names, "label": [0] * len(names), "pred": [0] * len(names), "at": range(len(names))}
    return [int(part.value) for part in evalcli.accuracy(table | columns, ids=ids, by="at").slices]


@pytest.mark.parametrize(
    ("names", "ids", "expected"),
    [
        (["Madrid", "Paris", "Rome"], ["Madrid", "Rome"], [0, 2]),
        (["a", "b", "c"], ["patient", "c"], [2]),
        (["a", "b", "c"], ["a", "a.jpg", "c.wav"], [0, 2]),
        (["bear/0", "cow/0", "cow/1"], ["/Annotations/480p/cow/00000.png"], [1]),
        (["cat_1_pred", "cat_2_pred", "dog_1_pred"], ["cat_1", "cat_2"], [0, 1]),
        (["7", "007", "a.v1", "a.v2"], ["007.png", "a.v2.nii.gz"], [1, 3]),
        ([5, 6, 7], ["0007.jpg", "5.000000000000000000e+00"], [0, 2]),
        (
            ["x/bonn_000001_000019_gtFine_labelIds", "x/bonn_000002_000019_gtFine_labelIds"],
            ["bonn_000002_000019_leftImg8bit.png"],
            [1],
        ),
    ],
)
def test_spellings_that_find_a_sample(names, ids, expected):
    assert scored(names, ids) == expected


@pytest.mark.parametrize(
    ("names", "ids", "message"),
    [
        (["val/1.jpg", "train/2.jpg"], ["val/1.jpg", "val/2.jpg"], "not in"),
        (["cat_1", "cat_2"], ["dog_1", "dog_2"], "not in"),
        ([1, 2], ["horse_1.jpg"], "not in"),
        (["a.v1", "b"], ["a.v2"], "not in"),
        (["Paris", "Rome"], ["Madrid", "Rome"], "not in"),
        (["cat/1", "dog/1"], ["1"], "several"),
        ([0, 1, 2], [0, 1, 1], "a flag for each row"),
    ],
)
def test_spellings_that_do_not(names, ids, message):
    with pytest.raises(InputError, match=message):
        scored(names, ids)


def test_a_file_name_goes_before_the_number_in_it():
    assert scored([1, 2, 3], ["3.jpg"], file_name=["2.jpg", "3.jpg", "1.jpg"]) == [1]
    truth = data_set([BOX], [OTHER])
    for image, name in zip(truth["images"], ("002.jpg", "001.jpg"), strict=True):
        image["file_name"] = name
    assert evalcli.mean_ap([found(BOX, 0.5, 1)], truth, ids=["002"]).metrics["ap"] == pytest.approx(1)


@pytest.mark.parametrize(
    "text", ["1.10\n8\n", "id,\n1.10,\n8,\n", ",0\n0,1.10\n1,8\n", "# a fold\nid\n1.10\n8.0\n"]
)
def test_a_csv_of_ids_stays_as_typed(tmp_path, text):
    (tmp_path / "val.csv").write_text(text)
    assert scored(["1.1", "1.10", "8", "x"], tmp_path / "val.csv") == [1, 2]


def test_the_list_may_follow_one_sides_spelling():
    found = {"id": ["a_pred", "b_pred", "c_pred"], "pred": [0, 1, 1]}
    true = {"id": ["c_gt", "b_gt", "a_gt"], "label": [0, 1, 0]}
    assert evalcli.accuracy(found, true, ids=["a_gt", "b_gt"]).metrics["top1"] == 1


@pytest.mark.parametrize(("rows", "doubted"), [(range(30), False), (range(29, -1, -1), True), ([4, 2], True)])
def test_rows_without_ids_could_follow_the_list(rows, doubted):
    result = evalcli.accuracy(TRUE[list(rows)], {"id": NAMES, "label": TRUE}, ids=[NAMES[at] for at in rows])
    assert ("row-order" in [doubt.name for doubt in result.doubts]) == doubted


def test_either_side_may_hold_just_the_listed_rows():
    for sides in ((GUESS[[2, 5, 9]], TRUE), (GUESS, TRUE[[2, 5, 9]])):
        result = evalcli.accuracy(*sides, ids=[2, 5, 9], strict=True)
        assert result.metrics["top1"] == pytest.approx(np.mean((GUESS == TRUE)[[2, 5, 9]]))


def test_a_list_in_yaml(tmp_path):
    lines(tmp_path / "a.csv", ["id,label,prediction", "a,0,0", "b,1,1", "c,0,1"])
    job = "{command: accuracy, predictions: a.csv, ids: [a, b], strict: true, min: {top1: 1}}"
    assert execute(["run", str(lines(tmp_path / "jobs.yaml", [f"jobs: {{only: {job}}}"])), "--quiet"]) == 0
