"""Panoptic inputs as their writers save them, and their faults."""

import gzip
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import evalcli
from evalcli.cli import execute
from tests.tasks.panoptic.scenes import (
    CATEGORIES,
    KINDS,
    as_array,
    as_arrays,
    assert_right,
    colours,
    edit,
    merged,
    random_pair,
    random_pairs,
    scene,
    write,
    write_side,
)

PAIRS = random_pairs(0, 6, crowds=0)
TRUTH, FOUND = zip(*PAIRS, strict=True)
MERGED = [(merged(truth), merged(found)) for truth, found in PAIRS]
PREDICTIONS, LABELS = as_arrays(PAIRS)
FILES = "pred.json", "gt.json"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("", PAIRS)


def right(predictions="pred.json", labels="gt.json", pairs=PAIRS, **options):
    result = evalcli.panoptic(predictions, labels, **{"strict": True} | options)
    assert_right(result, pairs)
    return result


def refused(message, predictions="pred.json", labels="gt.json", **options):
    with pytest.raises(evalcli.InputError, match=message):
        evalcli.panoptic(predictions, labels, **options)


def segments(document, image=1):
    return document["annotations"][image]["segments_info"]


def test_cityscapes_names_in_sub_folders():
    ids = [f"ulm_{at:06}_000019" for at in range(6)]
    write_side("val.json", TRUTH, ids, "ulm/{}_gtFine_panoptic.png", categories=CATEGORIES)
    write_side("out.json", FOUND[::-1], ids[::-1], "{}_leftImg8bit.png")
    edit(
        "val.json",
        lambda document: document["annotations"][0].update(file_name=f"ulm\\{ids[0]}_gtFine_panoptic.png"),
    )
    assert right("out.json", "val.json").tables["worst_images"][0]["id"] in ids


def test_ids_in_another_spelling_keep_the_labels_fingerprint():
    write_side("out.json", FOUND, [f"{at:012}" for at in range(6)], "{}.png")
    assert right("out.json").id_fingerprint == right().id_fingerprint


@pytest.mark.parametrize("folder", ["run/results.panoptic", "run/panoptic", "run"])
def test_the_folders_of_mmdetection_and_detectron2(folder):
    shutil.copytree("pred", folder)
    right(shutil.copy("pred.json", "run/results.panoptic.json"))


def test_folders_by_flag_and_documents_in_memory():
    Path("pred").rename("a")
    Path("gt").rename("b")
    refused("needs its folder of PNGs, and there is none at pred. Name it with --prediction-folder")
    right(prediction_folder="a", label_folder="b")
    predicted, true = (json.loads(Path(name).read_text()) for name in FILES)
    segments(predicted)[0]["id"] = np.int32(segments(predicted)[0]["id"])
    right(predicted["annotations"], true, prediction_folder="a", label_folder=Path("b"))
    refused("in memory, so say where their PNGs are", predicted, true)
    refused("--label-folder c: no such folder", prediction_folder="a", label_folder="c")


def test_a_comparison_takes_no_folder_that_both_models_would_share():
    with pytest.raises(evalcli.InputError, match="no setting 'prediction_folder'"):
        evalcli.compare("panoptic", "pred.json", "gt.json", "gt.json", prediction_folder="pred")


def test_json_as_other_writers_save_it():
    def loosen(document):
        for at, segment in enumerate(
            each for row in document["annotations"] for each in row["segments_info"]
        ):
            segment |= {"iscrowd": [False, None][at % 2], "area": [None, float(segment["area"])][at % 2]}
            segment |= {
                "score": float("nan"),
                "id": float(segment["id"]),
                "category_id": str(segment["category_id"]),
            }

    for name in FILES:
        edit(name, loosen)
    Path("pred.json.gz").write_bytes(gzip.compress(Path("pred.json").read_bytes()))
    Path("gt.json").write_text(Path("gt.json").read_text(), encoding="utf-16")
    right("pred.json.gz")


def test_a_predictions_own_areas_and_crowds_do_not_count():
    edit("pred.json", lambda document: [each.update(area=0, iscrowd=1) for each in segments(document)])
    right()


@pytest.mark.parametrize(
    "name", ["../gt/001.png", "a/../../gt/001.png", "..\\gt\\001.png", "/001.png", "C:1.png", "", "\0"]
)
def test_a_file_name_stays_within_its_folder(name):
    edit("pred.json", lambda document: document["annotations"][1].update(file_name=name))
    refused(r"pred.json, annotation 1 \(image 1\): the file_name .* expected a path within the folder")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.pop(), r"001.png has \d+ pixels of the segment id \d+, .* of {}, annotation 1 "),
        (
            lambda rows: rows.append({"id": 3, "category_id": 1}),
            r"{}, annotation 1 .* id 3, which no pixel of",
        ),
        (lambda rows: rows.append(rows[0]), r"{}, annotation 1 \(image 1\): two segments have the id"),
        (lambda rows: rows[0].update(id=0), "{}, annotation 1 .* id is 0; .* 0 is void"),
        (lambda rows: rows[0].update(id=2**24), "{}, annotation 1 .* id is 16777216"),
        (lambda rows: rows[0].update(id=1.5), r"{}, annotation 1: .*segments_info\[0\].id"),
        (
            lambda rows: rows[0].update(category_id=3),
            "{}, annotation 1 .* class is 3; expected .* 1-2,5,7,90",
        ),
        (lambda rows: rows[0].pop("category_id"), "{}, annotation 1: .*`category_id`"),
    ],
)
def test_a_bad_segment_is_refused_with_its_place(capsys, name, change, message):
    edit(name, lambda document: change(segments(document)))
    refused(message.format(name))
    assert execute(["panoptic", "pred.json", "--labels", "gt.json"]) == 2


def test_true_segments_that_one_file_lacks_can_be_scored_as_in_panopticapi():
    pairs = [
        (each._replace(segments=[*each.segments[1:], *scene([3], {3: 2}).segments]), found)
        for each, found in PAIRS
    ]
    write("", pairs)
    refused("pass --on-mismatch allow")
    counts = right(pairs=pairs, on_mismatch="allow").counts
    assert counts["mismatched_segments"] == 6 + sum(bool(each.segments) for each in TRUTH)


def test_bad_pngs():
    Image.fromarray(colours(FOUND[1].ids)[..., ::-1]).save("pred/001.png")
    refused("red and blue swapped")
    Image.fromarray(np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype=np.uint8)).save(
        "pred/001.png"
    )
    refused(r"pred/001.png has shape \(200, 200\) but gt/001.png has \(4, 6\)")
    shutil.copy("pred/001.png", "gt/001.png")
    refused("gt/001.png has 1 pixels of the segment id")
    Path("pred/001.png").unlink()
    refused("pred/001.png: no such file")


def test_an_area_of_nothing():
    edit("gt.json", lambda document: segments(document)[0].update(area=0))
    refused(r"gt.json, annotation 1 .* has the area 0, .* --areas pixels")
    right(areas="pixels")


def test_missing_extra_and_repeated_images():
    write_side("few.json", FOUND[:4])
    refused("2 of 6 images in gt.json have no partner in few.json: '4', '5'", "few.json")
    write_side("more.json", [FOUND[0], *FOUND], [9, *range(6)])
    assert [doubt.name for doubt in right("more.json", strict=False).doubts] == ["extra-images"]
    for name in FILES:
        edit(
            name,
            lambda document: document["annotations"].append(
                document["annotations"][0] | {"segments_info": []}
            ),
        )
        refused("repeat an earlier id .* pred.json, annotation 6")
        assert right(on_duplicate="first").counts["duplicates"] == 1


def test_two_images_in_one_png():
    edit("pred.json", lambda document: document["annotations"][1].update(file_name="002.png"))
    refused(r"annotation 1 \(image 1\) and .* annotation 2 \(image 2\) both name pred/002.png")


def test_other_files_are_refused_with_advice():
    refused("is one side alone", labels=None)
    refused("pred holds pictures alone.* --prediction-folder", "pred")
    Path("boxes.json").write_text('[{"image_id": 0, "category_id": 1, "bbox": [0, 0, 1, 1], "score": 1}]')
    refused("boxes.json has no `segments_info`", "boxes.json")
    refused("--prediction-folder goes with a panoptic JSON", PREDICTIONS, prediction_folder="pred")
    refused("--crowd-instance is for labels in arrays", crowd_instance=0)
    with pytest.raises(evalcli.InputError, match="Score it with evalcli panoptic"):
        evalcli.mean_iou(*FILES, num_classes=91)


def test_flags_overrule_and_complete_the_categories():
    expected = right()
    edit("gt.json", lambda document: [each.pop("isthing") for each in document["categories"]])
    refused("'class 1' has no `isthing`")
    for kinds in ({"things": "1-5"}, {"stuff": ["class 7", 90]}, KINDS):
        assert right(**kinds).settings == expected.settings
    Path("categories.json").write_text(json.dumps(CATEGORIES))
    edit("gt.json", lambda document: document.pop("categories"))
    assert (
        right(classes="categories.json").per_class
        == right(classes=CATEGORIES).per_class
        == expected.per_class
    )


def test_a_void_class_in_json():
    def without(each):
        classes = {own["id"]: own["category_id"] for own in each.segments if own["category_id"] != 1}
        return scene(np.where(np.isin(each.ids, list(classes)), each.ids, 0), classes)

    right(pairs=[tuple(map(without, pair)) for pair in PAIRS], void="class 1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"things": "1,2", "stuff": "2-90"}, "2 are given as both things and stuff"),
        ({"things": "1,2", "void": 2}, "both things and void"),
        ({"things": "1,2", "stuff": "7,90"}, "'class 5' are neither things nor stuff.* --void 5"),
        ({"things": "1,3"}, "--things: no class has the id 3"),
        ({"things": "5-1"}, "range 5-1 is empty"),
        ({"things": "0-999999999"}, "the limit is"),
        ({"stuff": "clas 7"}, "Did you mean 'class 7'"),
        ({"classes": ["a", "b"]}, "--classes names the ids 0 to 1, but the categories include 2"),
        ({"prediction_map": "1=3"}, "class is 3.* made it from 1"),
    ],
)
def test_bad_classes(options, message):
    refused(message, **options)


def right_arrays(predictions, labels, pairs=MERGED, **options):
    return right(predictions, labels, pairs, **KINDS | options)


def save_each(folder, arrays, save=np.save):
    Path(folder).mkdir()
    for at, array in enumerate(arrays):
        save(f"{folder}/{at:03}", array)
    return folder


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    types=st.lists(
        st.sampled_from(["u1", "i2", ">u2", "i4", "u4", "i8", "u8", "f4", "f8"]), min_size=2, max_size=2
    ),
    order=st.sampled_from("CF"),
    batch_size=st.integers(1, 7),
)
def test_arrays_of_any_type_and_order(types, order, batch_size):
    predictions, labels = (
        array.astype(kind, order) for array, kind in zip((PREDICTIONS, LABELS), types, strict=True)
    )
    np.save("labels.npy", labels)
    right_arrays(predictions, "labels.npy", batch_size=batch_size)


@pytest.mark.parametrize(("kind", "factor"), [("i8", -(2**40)), ("u8", 2**60), ("u4", 2**29), ("i2", -1)])
def test_instance_numbers_of_any_size(kind, factor):
    right_arrays(PREDICTIONS.astype(kind) * np.array([1, factor], kind), LABELS)


def test_layouts_of_arrays():
    right_arrays(PREDICTIONS.tolist(), list(LABELS))
    right_arrays(PREDICTIONS[:, None], LABELS)
    np.savez("both.npz", preds=PREDICTIONS, target=LABELS)
    right_arrays("both.npz", None)
    right_arrays("both.npz:preds", "both.npz:target")
    pq.write_table(pa.table({"prediction": PREDICTIONS.tolist(), "label": LABELS.tolist()}), "both.parquet")
    right_arrays("both.parquet", None)
    right_arrays(save_each("batches", np.split(PREDICTIONS, [4])), LABELS)
    right_arrays(save_each("ones", PREDICTIONS[:, None]), save_each("each", LABELS, np.savez_compressed))
    both = zip(PREDICTIONS, LABELS, strict=True)
    right_arrays(save_each("pairs", both, lambda name, own: np.savez(name, pred=own[0], gt=own[1])), None)


@pytest.mark.parametrize("shapes", [[(3, 5), (4, 5)], [(3, 5), (4, 2), (1, 7)]])
def test_images_of_unequal_sizes(shapes):
    rng = np.random.default_rng(1)
    pairs = [tuple(map(merged, random_pair(rng, shape=shape, crowds=0))) for shape in shapes]
    labels, predictions = ([as_array(each) for each in side] for side in zip(*pairs, strict=True))
    right_arrays(predictions, labels, pairs)
    right_arrays([each.tolist() for each in predictions], labels, pairs)
    right_arrays(save_each("p", predictions), save_each("l", labels), pairs)


def test_points_one_image_and_volumes():
    right_arrays(PREDICTIONS.reshape(6, -1, 2), LABELS.reshape(6, -1, 2), spatial_axes=1)
    right_arrays(PREDICTIONS[1], LABELS[1], MERGED[1:2], spatial_axes=2)
    right_arrays(PREDICTIONS[1].reshape(-1, 2), LABELS[1].reshape(-1, 2), MERGED[1:2])
    assert right_arrays(PREDICTIONS[1], LABELS[1], MERGED[1:2], strict=False).doubts[0].name == "image-axes"
    volumes = [array.reshape(6, 2, 2, 6, 2) for array in (PREDICTIONS, LABELS)]
    assert right_arrays(*volumes, strict=False).doubts[0].name == "image-axes"
    right_arrays(save_each("p", volumes[0]), save_each("l", volumes[1]), spatial_axes=3)


def test_arrays_against_json():
    pairs = [(truth, merged(found)) for truth, found in PAIRS]
    right(save_each("p", PREDICTIONS), pairs=pairs)
    assert right(PREDICTIONS, pairs=pairs, strict=False).doubts[0].name == "row-order"
    np.savez("p.npz", image_id=np.arange(6)[::-1], prediction=PREDICTIONS[::-1])
    right("p.npz", pairs=pairs)
    right_arrays("pred.json", save_each("l", LABELS), PAIRS, merge_stuff="none")
    edit(
        "gt.json",
        lambda document: [row.update(image_id=5 - row["image_id"]) for row in document["annotations"]],
    )
    refused(r"\[image-ids\] .* Remedy: --labels-column id=file_name", "p", strict=True)
    right("p", pairs=pairs, labels_column="id=file_name")


def test_void_and_crowds_in_arrays():
    truth = scene([[1, 1, 2, 2], [3, 3, 0, 0]], {1: 1, 2: 1, 3: 7}, [2])
    pairs = [(truth, scene([[1, 1, 2, 2], [3, 0, 4, 4]], {1: 1, 2: 1, 3: 7, 4: 2}))]
    for value, void in ((255, ()), (-1, "-1"), (0, 0), (44, "unlisted")):
        labels, predictions = (as_array(each, value)[None] for each in pairs[0])
        right_arrays(predictions, labels, pairs, void=void, crowd_instance=0)
    refused("labels, row 0: a label's class is 44.* --void 44,255", predictions, labels, **KINDS)
    refused("class is 255", PREDICTIONS, LABELS, void="none", **KINDS)


def test_names_and_one_kind_alone():
    names = [f"class {id}" for id in range(91)]
    result = right(PREDICTIONS, LABELS, MERGED, classes=names, things=["class 1", "class 2", "class 5"])
    assert [row["name"] for row in result.per_class] == names
    assert evalcli.panoptic(PREDICTIONS, LABELS, things="0-90", stuff="none").metrics["pq_stuff"] is None


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (PREDICTIONS[..., 0], "For masks of classes alone, use mean-iou"),
        (np.moveaxis(PREDICTIONS, 3, 1), "Move that axis last"),
        (PREDICTIONS[:, :3], r"has shape \(3, 6\) but .* has \(4, 6\)"),
        (PREDICTIONS.swapaxes(1, 2), r"has shape \(6, 4\) but"),
        (PREDICTIONS[:5], "5 rows but"),
        (np.add(PREDICTIONS, [0, 0.5]), r"row 0, pixel \(0, 0\): .* expected whole numbers"),
        (PREDICTIONS * [np.nan, 1], "holds nan"),
        (np.add(PREDICTIONS, [2**32, 0]), "row 0: a class is 42949"),
        (PREDICTIONS.astype(str), "holds text"),
        (PREDICTIONS[:, :0], "has no pixels"),
    ],
)
def test_bad_arrays(predictions, message):
    refused(message, predictions, LABELS, **KINDS)


def test_a_batch_among_single_images_and_arrays_without_kinds():
    folders = [save_each(name, np.split(own, [1])) for name, own in (("p", PREDICTIONS), ("l", LABELS))]
    refused(r"001.npy: a sample has shape \(5, 4, 6, 2\)", *folders, **KINDS)
    refused("Say which classes are things and which are stuff", PREDICTIONS, LABELS)


@pytest.mark.parametrize("path", ["pred.json", "gt.json", "pred", "arrays/preds.npy", "arrays/each_pred"])
def test_inspect_suggests_the_command(capsys, path):
    Path("arrays").mkdir()
    np.save("arrays/preds.npy", PREDICTIONS)
    np.save("arrays/target.npy", LABELS)
    if "each" in path:
        save_each(path, PREDICTIONS)
        save_each("arrays/each_gt", LABELS)
        Path("arrays/categories.json").write_text(json.dumps(CATEGORIES))
    assert execute(["inspect", path, "--json", "-"]) == 0
    suggestion = json.loads(capsys.readouterr().out)["suggestion"]
    assert execute([*shlex.split(suggestion["command"])[1:], "--json", "-"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["command"], result["counts"]["images"]) == ("panoptic", 6)
    if path == "arrays/preds.npy":
        assert "are a guess" in suggestion["notes"][0]
    else:
        assert result["metrics"] == (right_arrays(PREDICTIONS, LABELS) if "each" in path else right()).metrics
