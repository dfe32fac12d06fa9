"""A small input for each kind of doubt, made in the current folder, with its right figures."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import tifffile
from PIL import Image
from sklearn.metrics import log_loss

from tests.classifier import frame
from tests.tasks.panoptic import scenes
from tests.tasks.segmentation.oracles import save_nifti

ROWS = 60
TRUTH = np.arange(ROWS) % 2
GUESS = np.where(np.arange(ROWS) < 6, 1 - TRUTH, TRUTH)
POSITIVE = np.where(GUESS, 0.8, 0.3)
RIGHT = {"top1": 0.9, "total": ROWS}
SHUFFLE = np.random.default_rng(0).permutation(ROWS)
CORNERS = np.array([[40 * place + 5, 10, 40 * place + 25, 30] for place in range(4)])
SAMPLES = {}


class Sample(NamedTuple):
    command: str
    right: dict  # after the remedy
    supplied: dict = {}  # noqa: RUF012 (for the capitals in the remedy)


def sample(doubt):
    def register(make):
        SAMPLES[make.__name__] = doubt, make
        return make

    return register


def csv(name, header=True, **columns):
    frame(**columns).to_csv(name, index=False, header=header)


def lines(name, rows):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(f"{row}\n" for row in rows))


def boxes(name, corners=CORNERS, names=("x1", "y1", "x2", "y2"), **columns):
    pd.DataFrame(corners, columns=names).assign(**columns).to_csv(name, index=False)


def coco(images=None, truth=None, found=None, **keys):
    """An object in each of four images, and its detection."""
    objects = [{"image_id": at, "category_id": 1, "bbox": [40 * at, 10, 20, 20]} for at in range(1, 5)]
    listed = [{"id": at, "width": 400, "height": 100} | (images(at) if images else {}) for at in range(1, 5)]
    results = [each | {"score": each["image_id"] / 5} | keys for each in objects]
    categories = [{"id": 1, "name": "a"}]
    data_set = {"images": listed, "categories": categories, "annotations": list(map(truth or dict, objects))}
    Path("l.json").write_text(json.dumps(data_set))
    Path("p.json").write_text(json.dumps(list(filter(None, map(found or dict, results)))))
    return "mean-ap p.json --labels l.json"


@sample("header")
def pandas_header_of_zero():
    for name, values in (("p.csv", GUESS), ("l.csv", TRUTH)):
        pd.Series(values).to_csv(name, index=False)
    return Sample("accuracy p.csv --labels l.csv", RIGHT)


@sample("header")
def first_names_occur_once():
    lines("p.csv", ["emu", "cat", "dog", "dog"])
    lines("l.csv", ["yak", "cat", "dog", "cat"])
    return Sample("accuracy p.csv --labels l.csv", {"top1": 0.5, "total": 4})


@sample("header")
def ids_without_a_header():
    csv("p.csv", header=False, id=500 + np.arange(ROWS), pred=GUESS)
    csv("l.csv", header=False, id=500 + np.arange(ROWS), label=TRUTH)
    return Sample("accuracy p.csv --labels l.csv", RIGHT)


@sample("quotes")
def a_quote_swallows_rows():
    texts = ["well"] * ROWS
    texts[3], texts[20] = '"so it begins', 'and ends"'
    lines("p.tsv", ["text\tlabel\tpred", *map("{}\t{}\t{}".format, texts, TRUTH, GUESS)])
    return Sample("accuracy p.tsv", RIGHT)


@sample("empty-file")
def an_empty_part():
    lines("parts/b.csv", [])
    csv("parts/a.csv", label=TRUTH, pred=GUESS)
    return Sample("accuracy parts", RIGHT)


@sample("table-log")
def a_glob_in_a_delta_table():
    Path("t/_delta_log").mkdir(parents=True)
    frame(label=TRUTH, pred=GUESS).to_parquet("t/part.parquet")
    return Sample("accuracy t/*.parquet", RIGHT)


@sample("unused-column")
def the_label_is_the_prediction():
    csv("p.csv", Churned=TRUTH, Label=GUESS, Score=POSITIVE)
    return Sample("accuracy p.csv", RIGHT)


@sample("unused-column")
def gold_after_the_prediction():
    lines("p.conll", ["Ann B-PER B-PER", "Oslo O B-LOC"])
    lines("l.conll", ["Ann B-PER", "Oslo B-LOC"])
    return Sample("span-f1 p.conll --labels l.conll", {"recall": 0.5})


@sample("unused-column")
def gold_and_two_models():
    lines("p.conll", ["Ann B-PER B-PER B-PER", "Oslo B-LOC O O", "Rome B-LOC O B-LOC"])
    return Sample("span-f1 p.conll", {"recall": 2 / 3})


@sample("unused-column")
def two_pairs_of_sizes():
    sizes = {"width": 900, "height": 600, "box_width": 20, "box_height": 20, "image": "a"}
    boxes("l.csv", CORNERS[:, :2], ["x", "y"], **sizes)
    boxes("p.csv", CORNERS[:, :2] + [0, 30], ["x", "y"], score=[0.9, 0.8, 0.7, 0.6], **sizes)
    return Sample("mean-ap p.csv --labels l.csv", {"ap": 0})


@sample("unused-column")
def an_image_column_of_another_name():
    boxes("p.csv", CORNERS[[0, 0]], score=[0.9, 0.8], scan=["a", "b"], **{"class": 1})
    return Sample("nms p.csv", {"kept": 2, "images": 2})


@sample("unused-column")
def pages_of_one_file():
    boxes("p.csv", CORNERS[[0, 0]], score=[0.9, 0.8], file="a.pdf", page=[1, 2], **{"class": 1})
    return Sample("nms p.csv", {"kept": 2, "images": 2})


@sample("unused-column")
def objects_to_ignore():
    boxes("l.csv", image="a", ignore=[0, 0, 1, 1], **{"class": 1})
    boxes("p.csv", CORNERS[:2], image="a", score=[0.9, 0.8], **{"class": 1})
    return Sample("mean-ap p.csv --labels l.csv", {"ap": 1})


@sample("row-order")
def an_index_that_was_reset():
    csv("p.csv", index=np.arange(ROWS), pred=GUESS)
    csv("l.csv", index=SHUFFLE, label=TRUTH)
    return Sample("accuracy p.csv --labels l.csv", RIGHT)


@sample("row-order")
def ids_that_were_given_out_afresh():
    csv("p.csv", id=np.arange(ROWS), pred=GUESS)
    csv("l.csv", id=SHUFFLE, label=TRUTH)
    return Sample("accuracy p.csv --labels l.csv", RIGHT)


@sample("row-order")
def ids_on_one_side():
    csv("p.csv", id=SHUFFLE, pred=GUESS)
    csv("l.csv", label=TRUTH)
    return Sample("accuracy p.csv --labels l.csv", RIGHT)


@sample("row-order")
def names_of_two_splits():
    csv("p.csv", id=[f"test_{row}" for row in range(ROWS)], pred=GUESS)
    csv("l.csv", id=[f"train_{row}" for row in range(ROWS)], label=TRUTH)
    return Sample("accuracy p.csv --labels l.csv", RIGHT)


@sample("own-labels")
def the_truth_against_itself():
    csv("p.csv", label=TRUTH[:10], verdict=GUESS[:10])
    csv("l.csv", label=TRUTH[:10])
    return Sample("accuracy p.csv --labels l.csv", {"top1": 0.4})


@sample("class-order")
def the_score_of_class_0():
    csv("p.csv", label=TRUTH, score=1 - POSITIVE)
    return Sample("accuracy p.csv", RIGHT)


@sample("class-order")
def masks_numbered_from_1():
    np.save("l.npy", np.arange(12).reshape(1, 3, 4) % 3)
    np.save("p.npy", np.load("l.npy") + 1)
    return Sample("mean-iou p.npy --labels l.npy --num-classes 4", {"miou": 1}, {"OLD=NEW": "1=0,2=1,3=2"})


@sample("class-names")
def ids_against_names():
    lines("names.txt", ["ham", "spam"])
    rows = zip(np.array(["ham", "spam"])[TRUTH], GUESS, strict=True)
    lines("p.jsonl", [json.dumps({"label": label, "pred": f"LABEL_{guess}"}) for label, guess in rows])
    return Sample("accuracy p.jsonl", RIGHT, {"FILE": "names.txt"})


@sample("one-score")
def a_confidence_in_few_rows():
    csv("p.csv", label=TRUTH[:10], verdict=GUESS[:10], score=0.9)
    return Sample("accuracy p.csv", {"top1": 0.4})


@sample("own-prediction")
def a_tuned_threshold():
    names = np.array(["cat", "dog"])
    csv("p.csv", label=names[TRUTH], prob_cat=1 - POSITIVE / 2, prob_dog=POSITIVE / 2, pred=names[GUESS])
    return Sample("accuracy p.csv", RIGHT)


@sample("ranked")
def ranks_as_floats():
    np.save("p.npy", np.c_[GUESS, 1 - GUESS, np.full(ROWS, 2.0)])
    np.save("l.npy", TRUTH)
    return Sample("accuracy p.npy --labels l.npy", RIGHT)


@sample("unknown-classes")
def whole_percentages():
    csv("p.csv", risk=(100 * POSITIVE).astype(int))
    csv("l.csv", label=TRUTH)
    return Sample("accuracy p.csv --labels l.csv", RIGHT)


@sample("unnormalised")
def small_logits():
    logits = np.c_[np.full(ROWS, 0.5), POSITIVE]
    frame(label=TRUTH, logits=logits).to_parquet("p.parquet")
    loss = log_loss(TRUTH, np.exp(logits) / np.exp(logits).sum(1, keepdims=True))
    return Sample("accuracy p.parquet --calibration", {"log_loss": loss})


@sample("equal-scores")
def a_dead_classifier():
    frame(label=TRUTH, logits=np.zeros((ROWS, 10))).to_parquet("p.parquet")
    return Sample("accuracy p.parquet", {"top5": 0})


def masks(true, predicted):
    for name, values in (("l.png", true), ("p.png", predicted)):
        Image.fromarray(np.array([values], np.uint8)).save(name)
    return "mean-iou p.png --labels l.png --num-classes 2"


@sample("ignored-255")
def the_object_is_255():
    return Sample(masks([0, 0, 255, 255], [0, 0, 0, 255]), {"miou": (2 / 3 + 1 / 2) / 2})


@sample("predicted-255")
def the_predicted_object_is_255():
    return Sample(masks([0, 0, 1, 1], [0, 0, 255, 255]), {"miou": 1})


def arrays(true, found, flags):
    np.save("l.npy", true)
    np.save("p.npy", found)
    return f"mean-iou p.npy --labels l.npy {flags}"


@sample("object-255")
def a_void_border_round_the_object():
    return Sample(arrays([0, 255, 1, 1], [0, 0, 1, 1], "--preset binary"), {"foreground_iou": 1})


@sample("mask-scores")
def class_ids_taken_for_grey_levels():
    return Sample(
        arrays([0, 1, 1, 1], [0, 255, 1, 2], "--preset binary"), {"foreground_iou": 1}, {"OLD=NEW": "2=1"}
    )


@sample("mask-scores")
def probabilities_taken_for_logits():
    return Sample(
        arrays([0, 0, 1], [0, 0.2, 0.8], "--preset binary --score-type logits"), {"foreground_iou": 1}
    )


@sample("nodata")
def a_class_that_marks_no_data():
    tifffile.imwrite("l.tif", np.array([[0, 1], [2, 2]], np.uint8), extratags=[(42113, "s", 0, "0")])
    np.save("p.npy", [[1, 1], [2, 2]])
    return Sample("mean-iou p.npy --labels l.tif --num-classes 3", {"miou": 1, "ignored": 1})


def two_voxels(shape=(4, 5, 6)):
    """The truth, and a prediction one step along the first axis."""
    true = np.zeros(shape, np.uint8)
    true[1, 2, 0] = 1
    return true, np.roll(true, 1, axis=0)


@sample("spacing")
def a_volume_without_a_spacing():
    command = arrays(*two_voxels(), "--num-classes 2 --volumes --surface")
    return Sample(command, {"hd95": 2.5}, {"A,B,C": "2.5,1,1"})


@sample("spacing")
def a_stack_measured_page_by_page():
    for name, values in zip("lp", two_voxels(), strict=True):
        tifffile.imwrite(
            f"{name}.tif", values, imagej=True, metadata={"unit": "um", "spacing": 3, "axes": "ZYX"}
        )
    return Sample("mean-iou p.tif --labels l.tif --num-classes 2 --surface", {"hd95": 3, "images": 1})


@sample("spacing")
def a_plane_saved_as_a_volume():
    true, found = np.zeros((2, 9, 9, 1), np.uint8)
    true[1:8, 1:8], found[3:6, 3:6] = 1, 1
    files = save_nifti("p.nii", found), save_nifti("l.nii", true)
    command = "mean-iou {} --labels {} --num-classes 2 --surface-tolerance 1".format(*files)
    return Sample(command, {"surface_dice": 0}, {"A,B": "1,1"})


@sample("image-axes")
def volumes_in_arrays_taken_for_batches():
    for folder in "lp":
        Path(folder).mkdir()
        for name in "ab":
            np.save(f"{folder}/{name}.npy", two_voxels()[0])
    return Sample("mean-iou p --labels l --num-classes 2 --region all=1", {"images": 2})


@sample("nodata")
def a_prediction_that_marks_no_data():
    tifffile.imwrite("p.tif", np.array([[0, 1], [255, 0]], np.uint8), extratags=[(42113, "s", 0, "255")])
    np.save("l.npy", [[0, 1], [0, 0]])
    return Sample("mean-iou p.tif --labels l.npy --preset binary", {"foreground_iou": 1})


@sample("header")
def a_list_of_ids_from_pandas():
    csv("a.csv", id=range(ROWS), label=TRUTH, pred=GUESS)
    pd.Series([7, 8]).to_csv("ids.csv", index=False)
    return Sample("accuracy a.csv --ids ids.csv", {"total": 2, "top1": 1})


@sample("axis-order")
def an_array_beside_a_cube():
    true, _ = two_voxels((5, 5, 5))
    np.save("p.npy", true)
    return Sample(f"mean-iou p.npy --labels {save_nifti('l.nii', true)} --num-classes 2", {"case_dice": 1})


@sample("one-side-empty")
def an_object_that_is_never_predicted():
    true, _ = two_voxels()
    return Sample(arrays(true, 0 * true, "--num-classes 2 --surface"), {"one_side_empty": 1})


def panoptic(images=2):
    """A thing and some stuff in each image, in other shares, and a perfect prediction."""
    own = [scenes.scene([1] * (1 + 8 * at) + [2] * (9 - 8 * at), {1: 1, 2: 7}) for at in range(images)]
    scenes.write("", list(zip(own, own, strict=True)))
    return "panoptic pred.json --labels gt.json"


@sample("segment-areas")
def areas_from_before_resizing():
    command = panoptic()
    scenes.edit("gt.json", lambda whole: whole["annotations"][0]["segments_info"][1].update(area=36))
    return Sample(command, {"pq": 1})


@sample("extra-images")
def labels_of_some_images():
    command = panoptic()
    scenes.edit("gt.json", lambda whole: whole["annotations"].pop())
    return Sample(command, {"pq": 1, "images": 1})


@sample("image-ids")
def panoptic_images_numbered_afresh():
    command = panoptic()
    scenes.edit(
        "pred.json", lambda whole: [row.update(image_id=1 - row["image_id"]) for row in whole["annotations"]]
    )
    return Sample(command, {"pq": 1})


@sample("own-labels")
def the_true_pngs_on_both_sides():
    return Sample(panoptic() + " --prediction-folder gt", {"pq": 1}, {"PATH": "pred"})


@sample("class-order")
def categories_with_other_ids():
    def swap(whole):
        whole["categories"] = [{"id": 2, "name": "class 1"}, {"id": 1, "name": "class 2"}]
        for row in whole["annotations"]:
            row["segments_info"][0]["category_id"] = 2

    command = panoptic()
    scenes.edit("pred.json", swap)
    return Sample(command, {"pq": 1})


@sample("class-order")
def segments_one_class_up():
    labels = np.stack([np.arange(ROWS * 3).reshape(ROWS, 1, 3) % 3, np.zeros((ROWS, 1, 3), int)], axis=-1)
    np.savez("both.npz", label=labels, prediction=labels + np.array([1, 0]))
    return Sample("panoptic both.npz --things 0-3", {"pq": 1}, {"OLD=NEW": "1=0,2=1,3=2"})


@sample("image-axes")
def samples_of_points():
    np.save("points.npy", np.ones((3, 5, 2), int))
    return Sample("panoptic points.npy --labels points.npy --things 1", {"images": 3, "tp": 3})


@sample("void-255")
def only_the_background_and_255():
    np.save("masks.npy", [[[[0, 0], [255, 1]]]])
    return Sample("panoptic masks.npy --labels masks.npy --things 1 --stuff 0", {"void_pixels": 1})


@sample("box-format")
def corners_in_coco_results():
    corners = lambda each: each | {"bbox": [each["bbox"][0], 10, each["bbox"][0] + 20, 30]}  # noqa: E731
    return Sample(coco(found=corners), {"ap": 1})


@sample("box-format")
def a_flag_against_the_columns_names():
    boxes("p.csv", [[10, 10, 20, 20], [21, 10, 22, 20]], score=[0.9, 0.8], image="a", **{"class": 1})
    return Sample("nms p.csv --box-format xywh --iou-threshold 0.2", {"kept": 1})


@sample("box-units")
def fractions_on_both_sides():
    shrunk = lambda each: each | {"bbox": [each["bbox"][0] / 400, 0.1, 0.2, 0.6]}  # noqa: E731
    return Sample(coco(truth=shrunk, found=shrunk), {"ap_medium": 1})


@sample("score-position")
def a_score_that_could_stand_anywhere():
    lines("p/a.txt", ["0 0.5 0.5 0.5 0.2 0.2", "0 0.3 0.5 0.5 0.2 0.2"])
    return Sample("nms p", {"kept": 1})


@sample("image-ids")
def ids_from_the_files_names():
    named = lambda at: {"file_name": f"{at % 4 + 1}.jpg"}  # noqa: E731
    return Sample(coco(named, found=lambda each: each | {"image_id": each["image_id"] % 4 + 1}), {"ap": 1})


@sample("missing-images")
def detections_for_one_image():
    return Sample(coco(found=lambda each: each if each["image_id"] == 1 else None), {"ar100": 0.25})


@sample("masks-as-boxes")
def masks_alone():
    def triangle(each, third):
        x = each["bbox"][0]
        return each | {"segmentation": [[x, 10, x + 20, 30, x + third, 30 - third]]}

    def without_box(each):
        return {key: value for key, value in triangle(each, 20).items() if key != "bbox"}

    return Sample(coco(truth=lambda each: triangle(each, 0), found=without_box), {"ap": 0})


@sample("tokens")
def other_tokens():
    lines("p.conll", ["w1 B-PER", "w2 O"])
    lines("l.conll", ["Ann B-PER", "Oslo B-LOC"])
    return Sample("span-f1 p.conll --labels l.conll", {"recall": 0.5})


@sample("padding")
def unmarked_padding():
    np.save("e.npy", np.array([[[1.0, 0], [-100, -100]], [[0, 2], [3, 0]]]))
    np.save("n.npy", [1, 2])
    return Sample("viterbi e.npy", {"tokens": 3, "mean_score": 3}, {"FILE": "n.npy"})


@sample("unused-scores")
def transitions_beside_the_emissions():
    np.savez("e.npz", emissions=np.ones((3, 2, 2)), transitions=np.full((2, 2), 5.0))
    return Sample("viterbi e.npz", {"mean_score": 7})


@sample("multi-label")
def several_labels_a_row():
    np.save("p.npy", np.c_[POSITIVE, POSITIVE, POSITIVE])
    np.save("l.npy", np.c_[TRUTH, TRUTH, TRUTH])
    return Sample("accuracy p.npy --labels l.npy --decision-threshold 0.5", {"subset_accuracy": 0.9})


@sample("multi-label")
def names_joined_in_a_cell():
    csv("p.csv", label=["a|b", "a", "b"], prediction=["b|a", "a", "a"])
    return Sample("accuracy p.csv", {"subset_accuracy": 2 / 3})


@sample("empty-rows")
def a_sample_without_classes_or_an_id():
    lines("p.csv", ["label,prediction", "a|b,a", ",", "b,b"])
    return Sample("accuracy p.csv --multi-label", {"total": 2})


@sample("threshold")
def margins_without_a_threshold():
    csv("p.csv", label=TRUTH, score=np.where(GUESS, 0.4, -2))
    return Sample("accuracy p.csv --auc", RIGHT, {"X": "0"})


@sample("class-order")
def the_score_of_the_other_class():
    csv("p.csv", label=TRUTH, score=1 - POSITIVE)
    return Sample("accuracy p.csv --auc", {"auroc": 0.9})


@sample("class-order")
def scores_that_do_not_name_their_classes():
    np.save("p.npy", np.c_[1 - POSITIVE, POSITIVE])
    csv("l.csv", toxic=TRUTH, adult=1 - TRUTH)
    lines("names.txt", ["adult", "toxic"])
    return Sample("accuracy p.npy --labels l.csv --multi-label", {"micro_f1": 0.9}, {"FILE": "names.txt"})


@sample("offsets")
def entities_as_offsets():
    for name, start in (("p.jsonl", 0), ("l.jsonl", 5)):
        spans = [{"start": start + 9 * at, "end": start + 9 * at + 3, "label": "PER"} for at in range(2)]
        lines(name, [json.dumps({"spans": spans})])
    return Sample("accuracy p.jsonl --labels l.jsonl", {"total": 2})


def two_names(*spans):
    """The predictions have these offsets, and any stored texts."""
    true = [{"start": start, "end": start + 3, "label": "PER"} for start in (2, 10)]
    found = [dict(zip(("start", "end", "text"), span, strict=False), label="PER") for span in spans]
    for name, own in (("l.jsonl", true), ("p.jsonl", found)):
        lines(name, [json.dumps({"text": "😀 Ann met Bob today", "spans": own})])
    return Sample("span-f1 p.jsonl --labels l.jsonl", {"f1": 1})


@sample("offset-units")
def offsets_from_a_browser():
    return two_names((3, 6), (11, 14))


@sample("inclusive-ends")
def ends_on_the_last_character():
    return two_names((2, 4), (10, 12))


@sample("span-text")
def normal_forms_as_stored_text():
    return two_names((2, 5, "Anne"), (10, 13, "Robert"))


@sample("span-space")
def spans_with_their_leading_space():
    return two_names((1, 5), (9, 13))


@sample("keypoints")
def keypoints_beside_boxes():
    """The boxes are right, and the poses far away."""
    pose = {"keypoints": [10, 10, 2] * 17, "area": 400}
    return Sample(coco(truth=lambda each: each | pose, keypoints=[300, 90, 1] * 17), {"ap": 0})


@sample("rotated-boxes")
def an_angle():
    planks = [[10, 45, 90, 55]] * 2
    boxes("p.csv", planks, image="a", score=[0.5, 0.4], theta_deg=[45, -45], **{"class": 1})
    return Sample("nms p.csv", {"kept": 2})


@sample("unused-column")
def classes_as_floats_under_an_unusual_name():
    boxes("p.csv", [CORNERS[0]] * 2, image="a", score=[0.5, 0.4], species=[0.0, 1.0])
    return Sample("nms p.csv", {"kept": 2})


@sample("lvis")
def federated_labels():
    return Sample(coco(lambda at: {"neg_category_ids": [], "not_exhaustive_category_ids": []}), {"ar300": 1})


@sample("file-per-class")
def the_devkits_results():
    lines("p/cat.txt", ["2007_000027 0.9 10 10 30 30", "2007_000032 0.8 10 10 30 30"])
    return Sample("nms p", {"kept": 2, "images": 2})


@sample("several-runs")
def the_best_and_the_last_weights():
    coco()
    for name in ("best", "last"):
        lines(f"run/{name}_predictions.json", [Path("p.json").read_text()])
    return Sample("mean-ap run --labels l.json", {"ap": 1, "detections": 4})


@sample("data-set")
def a_folder_of_backgrounds():
    lines("labels/a.txt", ["0 0.5 0.5 0.2 0.2"])
    lines("p/a.txt", ["0 0.5 0.5 0.2 0.2 0.9"])
    lines("data.yaml", ["nc: 1", "val: [images, empty]"])
    for name in ("images/a.png", "empty/b.png"):
        Path(name).parent.mkdir()
        Image.new("L", (9, 9)).save(name)
    return Sample("mean-ap p --labels data.yaml", {"ap": 1, "images": 2})


@sample("class-offset")
def ids_that_could_count_from_1():
    """Counted from 0, the first detection is right; counted from 1, the second."""
    lines("l/a.txt", ["1 0.2 0.2 0.2 0.2", "0 0.6 0.6 0.2 0.2"])
    lines("sizes.csv", ["image_id,width,height", "a,100,100"])
    found = [{"bbox": [corner, corner, 20, 20], "score": corner / 100} for corner in (10, 50)]
    lines("p.json", [json.dumps([each | {"image_id": "a", "category_id": 1} for each in found])])
    return Sample("mean-ap p.json --labels l --image-sizes sizes.csv", {"ap": 0.5})


@sample("rotated-boxes")
def four_corners_in_yolos_text():
    lines("l/a.txt", ["0 0.5 0.1 0.9 0.5 0.5 0.9 0.1 0.5"])
    lines("p/a.txt", ["0 0.1 0.1 0.9 0.1 0.9 0.9 0.1 0.9 0.9"])  # the square around it, of twice the area
    return Sample("mean-ap p --labels l --match-iou 0.6", {"ap": 0})


@sample("keypoints")
def poses_without_their_data_yaml():
    lines("l/a.txt", ["0 0.5 0.5 0.2 0.2 0.45 0.45 0.55 0.45 0.5 0.55"])
    lines("p/a.txt", ["0 0.5 0.5 0.2 0.2 0.9"])
    return Sample("mean-ap p --labels l", {})


@sample("limit-range")
def a_limit_in_per_cent():
    csv("p.csv", label=TRUTH, pred=GUESS)
    return Sample("accuracy p.csv --max top1=95", RIGHT)


@sample("unlike-settings")
def scores_against_classes():
    frame(label=TRUTH, logits=np.eye(8)[GUESS]).to_parquet("a.parquet")
    csv("b.csv", label=TRUTH, pred=TRUTH)
    return Sample("compare accuracy a.parquet b.csv", {"top1": 0.1})
